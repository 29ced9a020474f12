"""Running a Python method itself, on float64 arrays, with all that `p` offers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.evaluate import Scope, table_entry
from shufflecheck.language.method import Method, State, Value
from shufflecheck.language.program import State as Slots
from shufflecheck.language.program import Tick
from shufflecheck.language.words import ORACLES, Place, Word
from shufflecheck_problems.errors import InputError


def powers(game: bool) -> dict[str, list[Word]]:
    """The oracles that `p` offers, by the names that are typed."""
    words: dict[str, list[Word]] = {}
    for word in ORACLES:
        if word.place is Place.PROBLEM and word.game in (None, game):
            words.setdefault(word.typed, []).append(word)
    return words


@dataclass(frozen=True)
class Table:
    """One entry for each component, numbered from 1 as `p.i` is."""

    entries: tuple[Float, ...]

    def __getitem__(self, component: Value) -> Float:
        return table_entry(self.entries, FLOATS.whole(component))

    def replace(self, component: Value, value: Value) -> "Table":
        return Table(FLOATS.with_entry(self.entries, component, value))


class Step:
    """The `p` of a step: its scalars, the parameters and the oracles."""

    def __init__(self, game: bool, scope: Scope[Float], tick: Tick[Float]) -> None:
        self._words, self._scope, self._tick = powers(game), scope, tick

    def __getattr__(self, name: str) -> Value:
        if (value := getattr(self._tick, name, None)) is not None:
            return int(value) if name in ("k", "t", "i") else value
        if name == "eta":
            return self._tick.lr / self._tick.share
        if name in self._scope.names:
            return self._scope[name]
        if name not in self._words:
            raise AttributeError(f"p has no {name} here")
        by_count = {len(word.arguments): word.name for word in self._words[name]}

        def call(*arguments: Value) -> Value:
            return self._scope.oracle(by_count[len(arguments)])(*arguments)

        return call() if 0 in by_count else call

    def Mean(self, term: Callable[[int], Value]) -> Value:
        n = FLOATS.whole(self._scope["n"])
        return sum(term(j) for j in range(1, n + 1)) / n


class PythonInterpreter:
    """What `Interpreter` is to a program, for a method that has none."""

    def __init__(self, method: Method) -> None:
        self._method = method

    def start(self, point: tuple[Float, ...], scope: Scope[Float], first: Tick[Float]) -> Slots[Float]:
        method = self._method
        state = self._slots(method.init(*map(np.copy, point)), scope)
        state = self._slots(method.before_run(self._state(state), Step(method.game, scope, first)), scope)
        if not all(np.array_equal(state[name], block) for name, block in zip(method.iterates, point, strict=True)):
            raise InputError(f"method {method.name!r} must start its iterate where it is told to")
        return state

    def step(self, state: Slots[Float], scope: Scope[Float], tick: Tick[Float]) -> Slots[Float]:
        def grad(*point: Float) -> Value:
            if self._method.game:
                return scope.oracle("batch_x")(*point), scope.oracle("batch_y")(*point)
            return scope.oracle("grad")(*point)

        return self._slots(self._method.step(self._state(state), grad, Step(self._method.game, scope, tick)), scope)

    def end_epoch(self, state: Slots[Float], scope: Scope[Float], last: Tick[Float]) -> Slots[Float]:
        return self._slots(self._method.end_epoch(self._state(state), Step(self._method.game, scope, last)), scope)

    def _state(self, state: Slots[Float]) -> State:
        return State(**{name: Table(value) if isinstance(value, tuple) else value for name, value in state.items()})

    def _slots(self, state: State, scope: Scope[Float]) -> Slots[Float]:
        slots = returned_slots(self._method, state)
        for name in self._method.tables:
            table = slots[name]
            slots[name] = table.entries if isinstance(table, Table) else (table,) * FLOATS.whole(scope["n"])
        return slots


def returned_slots(method: Method, state: State) -> dict[str, Value]:
    names = [*method.slots, *method.scalars, *method.tables]
    if not isinstance(state, State) or set(vars(state)) != set(names):
        raise InputError(f"method {method.name!r} must return s.replace(...) of {', '.join(names)}")
    return {name: getattr(state, name) for name in names}
