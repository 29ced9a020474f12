"""A method as lines of the language, and how a back end runs them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Generic, TypeAlias

from shufflecheck.language.arithmetic import Arithmetic, V
from shufflecheck.language.evaluate import Evaluator, Scope, evaluator
from shufflecheck.language.expr import EVERY_COMPONENT, OF_THE_STEP, Expr, Local, Name, free_names, substitute, words_in
from shufflecheck.language.vocabulary import Slot


@dataclass(frozen=True)
class Assignment:
    """If the target is the entry `EVERY_COMPONENT` of a table, every entry j gets the value at j."""

    target: Local
    value: Expr

    @property
    def fills_table(self) -> bool:
        return self.target.entry == Name(EVERY_COMPONENT)


Line: TypeAlias = tuple[Assignment, ...]
"""Its assignments happen at once."""


@dataclass(frozen=True)
class Program:
    game: bool
    slots: tuple[Slot, ...]
    """The iterates, then the buffers and tables. Any other target is a temporary."""
    start: tuple[Line, ...]
    """They give the buffers their first values, and leave the iterates alone."""
    step: tuple[Line, ...]
    end_epoch: tuple[Line, ...]
    """They run after an epoch's last step, with that step's lr, k and t."""
    fixes: tuple[tuple[str, Fraction], ...] = ()

    @property
    def assignments(self) -> list[Assignment]:
        return [assignment for line in (*self.start, *self.step, *self.end_epoch) for assignment in line]

    @property
    def targets(self) -> set[str]:
        return {assignment.target.name for assignment in self.assignments}

    def expressions(self) -> Iterator[Expr]:
        for assignment in self.assignments:
            yield assignment.target
            yield assignment.value

    @cached_property
    def names(self) -> frozenset[str]:
        """The parameters that it uses, and those of `OF_THE_STEP`."""
        return frozenset[str]().union(*map(free_names, self.expressions())) - {EVERY_COMPONENT}

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset[str]().union(*map(words_in, self.expressions()))

    @property
    def parameters(self) -> frozenset[str]:
        return self.names - set(OF_THE_STEP.values())

    def with_names(self, values: Mapping[str, Expr]) -> "Program":
        def changed(lines: tuple[Line, ...]) -> tuple[Line, ...]:
            return tuple(tuple(replace(a, value=substitute(a.value, values)) for a in line) for line in lines)

        return replace(self, start=changed(self.start), step=changed(self.step), end_epoch=changed(self.end_epoch))


@dataclass(frozen=True)
class Tick(Generic[V]):
    """What a method knows of one step. A back end leaves out what it cannot give, and is refused a method that asks."""

    lr: V
    """η·b/n, for a batch of b."""
    share: V
    """b/n."""
    k: V | None = None
    """The step's number in the whole run, from 1."""
    t: V | None = None
    """The epoch's number, from 1."""
    i: V | None = None
    """The present component, from 1, if the batch has only one."""

    def names(self) -> dict[str, V]:
        return {OF_THE_STEP[name]: value for name, value in vars(self).items() if value is not None}


State: TypeAlias = Mapping[str, V | tuple[V, ...]]
"""The value of each slot. A table is a tuple."""


class Interpreter(Generic[V]):
    """Runs a program in one arithmetic. The scope holds the parameters, n among them, and the oracles."""

    def __init__(self, program: Program, arithmetic: Arithmetic[V]) -> None:
        self.program = program
        self._arithmetic = arithmetic
        self._start = self._prepared(program.start)
        self._step = self._prepared(program.step)
        self._end_epoch = self._prepared(program.end_epoch)

    def start(self, point: tuple[V, ...], scope: Scope[V], first: Tick[V]) -> State[V]:
        """The state at the start w, or x and y."""
        state = {slot.name: block for slot, block in zip(self.program.slots, point, strict=False)}
        return self._run(self._start, state, scope, first)

    def step(self, state: State[V], scope: Scope[V], tick: Tick[V]) -> State[V]:
        """The scope must also hold the batch's gradient: the oracle grad, or batch_x and batch_y."""
        return self._run(self._step, state, scope, tick)

    def end_epoch(self, state: State[V], scope: Scope[V], last: Tick[V]) -> State[V]:
        return self._run(self._end_epoch, state, scope, last)

    def _prepared(self, lines: tuple[Line, ...]) -> list[dict[str, Callable[[Scope[V]], V | tuple[V, ...]]]]:
        return [{assignment.target.name: self._new_value(assignment) for assignment in line} for line in lines]

    def _new_value(self, assignment: Assignment) -> Callable[[Scope[V]], V | tuple[V, ...]]:
        arithmetic, target = self._arithmetic, assignment.target
        value = evaluator(assignment.value, arithmetic)
        if target.entry is None:
            return value
        position: Evaluator[V] = evaluator(target.entry, arithmetic)

        def filled(scope: Scope[V]) -> tuple[V, ...]:
            components = map(arithmetic.number, range(1, arithmetic.whole(scope["n"]) + 1))
            return tuple(value(scope.with_indices({EVERY_COMPONENT: j})) for j in components)

        def changed(scope: Scope[V]) -> tuple[V, ...]:
            table = scope.state[target.name]
            assert isinstance(table, tuple)
            return arithmetic.with_entry(table, position(scope), value(scope))

        return filled if assignment.fills_table else changed

    def _run(
        self,
        lines: list[dict[str, Callable[[Scope[V]], V | tuple[V, ...]]]],
        state: State[V],
        scope: Scope[V],
        tick: Tick[V],
    ) -> State[V]:
        values = dict(state)
        scope = scope.with_indices(tick.names()).with_state(values)
        for line in lines:
            values.update({name: new_value(scope) for name, new_value in line.items()})
        return {slot.name: values[slot.name] for slot in self.program.slots}
