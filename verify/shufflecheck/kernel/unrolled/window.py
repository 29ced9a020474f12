"""Some steps of the method, run on unknown vectors against an unknown problem.

A window starts either where the run does, or from an unknown state, of which only its `Boundary` is known. Windows meet
in their *links*: the vectors and values that describe the state between them. The last link of one window and the
first of the next are the same things, so their inner products are equal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from flint import fmpq

from shufflecheck.kernel.gram.interpret import Value, as_form, as_number, as_vector
from shufflecheck.kernel.gram.linear import ONE, Basis, Form, Vector, combination, mean_vector, same_vector
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.expressions import is_moment, steps_of
from shufflecheck.kernel.unrolled.functions import Point
from shufflecheck.kernel.unrolled.links import Link
from shufflecheck.kernel.unrolled.orders import Numbering
from shufflecheck.kernel.unrolled.positions import from_one_position
from shufflecheck.kernel.unrolled.problem import Component, Problem
from shufflecheck.kernel.unrolled.statement import GRAM, Layout, Statement
from shufflecheck.language.arithmetic import Operation
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope, evaluator, table_entry
from shufflecheck.language.expr import Expr, Shape, nodes, words_in
from shufflecheck.language.orders import Law
from shufflecheck.language.program import State, Tick
from shufflecheck_problems.errors import TooLarge, Unsupported

MAX_PATHS = 1_000


class Held(NamedTuple):
    """What is known of a vector in the state, where a window starts."""

    weight: fmpq
    """It is written as weight·w plus an unknown. So a position has the weight 1, and a direction 0."""
    exact: bool
    """Whether that unknown is 0."""
    proximal: bool
    """Whether the regulariser has a subgradient there."""


Boundary: TypeAlias = Mapping[tuple[str, int], Held | Value]
"""For each slot and entry. A scalar is known by its value."""


def weaker(one: Boundary, other: Boundary) -> Boundary:
    """What is known of a state that may be of either kind."""
    both: dict[tuple[str, int], Held | Value] = {}
    for key, first in one.items():
        second = other[key]
        if isinstance(first, Held) and isinstance(second, Held):
            exact = first.exact and second.exact and first.weight == second.weight
            both[key] = Held(max(first.weight, second.weight), exact, first.proximal and second.proximal)
        elif first is second or first == second:
            both[key] = first
        else:
            raise Unsupported(f"the number {key[0]} in the method's state is not the same wherever a window starts")
    return both


class Moment(NamedTuple):
    state: State[Value]
    before_end: State[Value]
    """The state before the lines that end an epoch."""
    batch: tuple[Component, ...]
    """That of the step that led here."""


@dataclass(frozen=True)
class Path:
    probability: fmpq
    moments: tuple[Moment, ...]
    """After 0, 1, … steps of the window."""


class _Asked(Exception):
    def __init__(self, point: Point) -> None:
        self.point = point


class Window:
    def __init__(
        self, statement: Statement, layout: Layout, steps: range, law: Callable[[int], Law], before: Boundary | None
    ) -> None:
        """The steps count from 0. `law` is that of an epoch, from 1. Without `before` the window starts the run."""
        self.statement, self.steps, self._layout = statement, steps, layout
        self._interpreter = statement.interpreter
        self._iterates = [slot.name for slot in statement.program.slots[: 1 + statement.claim.game]]
        self.space = Space(len(self._iterates))
        start = self.space.vector("w")
        self.problem = Problem(statement, self.space, start, minimiser=layout.minimiser)
        self._first_query: Point | None = None

        point = tuple(start.block(block) for block in self.space.blocks)
        state = None if before is None else self._unknown_state(point, before)
        self.numbering = Numbering(self.problem, law, enumerated=layout.enumerated, first=before is None)
        self.numbering.begin(self.problem.point(start))
        if state is None:
            state = self._interpreter.start(point, self._method_scope(0), self._tick(0))
        self.paths = [Path(ONE, (Moment(state, state, ()),))]
        for step in steps:
            self.paths = [longer for path in self.paths for longer in self._continued(path, step)]

    # The run.

    def _unknown_state(self, point: tuple[Vector, ...], boundary: Boundary) -> State[Value]:
        entries: dict[str, list[Value]] = {}
        for (name, entry), held in boundary.items():
            value = held
            if isinstance(held, Held):
                block = self._block(name)
                value = point[block] * held.weight
                if not held.exact:
                    value += self.space.vector(f"{name}[{entry}]", range(block, block + 1))
                if held.proximal and self.problem.regulariser is not None:
                    self.problem.regulariser.at(self.problem.point(value))
            entries.setdefault(name, []).append(value)
        slots = self.statement.program.slots
        return {slot.name: tuple(entries[slot.name]) if slot.table else entries[slot.name][0] for slot in slots}

    def _block(self, name: str) -> int:
        [slot] = [slot for slot in self.statement.program.slots if slot.name == name]
        return int(slot.shape is Shape.DUAL)

    def _tick(self, step: int) -> Tick[Value]:
        setting, epoch = self.statement.setting, step // self.statement.steps_per_epoch
        return Tick(self.statement.step_size(step + 1), fmpq(setting.batch, setting.n), fmpq(step + 1), fmpq(epoch + 1))

    def _scope(self, oracles: Mapping[str, Operation[Value]]) -> Scope[Value]:
        return self.statement.scope.with_oracles(oracles)

    def _method_scope(self, step: int, batch_gradient: Operation[Vector] | None = None) -> Scope[Value]:
        oracles = self.problem.oracles(lambda number: self.numbering.component(number, step))
        if batch_gradient is not None:
            oracles["grad"] = batch_gradient
            oracles["batch_x"] = lambda x, y: batch_gradient(x, y).block(0)
            oracles["batch_y"] = lambda x, y: batch_gradient(x, y).block(1)
        # A method's sequences speak only of parameters, so their terms are the same in every step.
        return replace(self._scope(oracles), terms=self.statement.scope.terms)

    def _continued(self, path: Path, step: int) -> Iterator[Path]:
        check_time()
        drawn = [moment.batch for moment in path.moments[1:]]
        batches = self.numbering.batches(step, drawn)
        if len(self.paths) * len(batches) > MAX_PATHS:
            raise TooLarge(f"the program is too large: a window has more than {MAX_PATHS:,} paths")
        for batch in batches:
            self.problem.label = f"step {len(drawn) + 1}"
            if len(self.paths) * len(batches) > 1:
                self.problem.label += f" of {[[index + 1 for _, index in one] for one in (*drawn, batch)]}"
            moment = self._step(path.moments[-1].state, step, batch)
            yield Path(path.probability / len(batches), (*path.moments, moment))

    def _step(self, state: State[Value], step: int, batch: tuple[Component, ...]) -> Moment:
        problem, asked = self.problem, list[Point]()

        def batch_gradient(*parts: Value) -> Vector:
            point = problem.point(*parts)
            if not asked and self.numbering.starts_round(step):
                problem.sample(point)
            asked.append(point)
            self._first_query = self._first_query or (point if step == self.steps.start else None)
            gradients = [problem.gradient(problem.component_sample(component, point)) for component in batch]
            self.numbering.reveal(step, batch, point)
            return mean_vector(gradients)

        tick = self._tick(step)
        if len(batch) == 1:
            tick = replace(tick, i=fmpq(self.numbering.number(batch[0])))
        after = before_end = self._interpreter.step(state, self._method_scope(step, batch_gradient), tick)
        if (step + 1) % self.statement.steps_per_epoch == 0:
            after = self._interpreter.end_epoch(before_end, self._method_scope(step), self._tick(step))
        return Moment(after, before_end, batch)

    # Readings.

    def read(self, expr: Expr, offset: int = 0) -> Form:
        """The expectation of a reading, if this window lies `offset` steps later in the run than its own `steps`."""
        begin = self.steps.start + offset
        low, high = steps_of(expr, self.statement) or (begin, begin)
        if not begin <= low <= high <= begin + len(self.steps):
            raise Unsupported("a term looks at more of the run than one window holds")
        if "Expect" in words_in(expr) and self._has_random_number(expr):
            raise Unsupported("Expect(...) stands beside a number that depends on the order")
        self.problem.label = "reading"
        value = evaluator(from_one_position(expr, self.statement.weights), GRAM)
        oracles = self.problem.oracles(lambda number: self.numbering.component(number, low - offset))
        scopes = [self._scope(oracles | self._oracles_of_run(path, begin)) for path in self.paths]
        return combination(
            (path.probability, as_form(value(scope))) for path, scope in zip(self.paths, scopes, strict=True)
        )

    def _has_random_number(self, expr: Expr) -> bool:
        """Such as pick(t, i). Each path is read alone, which would move that factor inside an expectation.

        A table gives such numbers even if all components are treated alike: it can record which have been drawn."""
        claim = self.statement.claim
        if not claim.method.tables and (len(self.paths) == 1 or claim.symmetric):
            return False
        return any(is_moment(node) and node.shape is Shape.SCALAR for node in nodes(expr))

    def _oracles_of_run(self, path: Path, begin: int) -> dict[str, Operation[Value]]:
        per_epoch = self.statement.steps_per_epoch

        def moment(steps: int) -> Moment:
            if not 0 <= steps - begin < len(path.moments):
                raise Unsupported("a term looks at more of the run than one window holds")
            return path.moments[steps - begin]

        def inside_epoch(epochs: Value, inner: Value, least: int) -> Moment:
            if not least <= GRAM.whole(inner) <= per_epoch:
                raise Unsupported(f"an epoch has no step {inner}")
            return moment(GRAM.whole(epochs) * per_epoch + GRAM.whole(inner))

        def past(slot: str, tick: Value, inner: Value | None, entry: Value | None) -> Value:
            if inner is None:
                state = moment(GRAM.whole(tick) * self.statement.steps_per_tick).state
            elif inner == 0:
                state = inside_epoch(tick, inner, 0).state
            else:
                state = inside_epoch(tick, inner, 1).before_end
            held = state[slot]
            if entry is None or not isinstance(held, tuple):
                assert entry is None and not isinstance(held, tuple)
                return held
            return table_entry(held, GRAM.whole(entry))

        def pick(epochs: Value, inner: Value) -> Value:
            batch = inside_epoch(epochs, inner, 1).batch
            if len(batch) != 1:
                raise Unsupported("pick(t, i) names one component, so it has no meaning with a batch")
            return fmpq(self.numbering.number(batch[0]))

        return {PAST: past, "pick": pick}

    # Links.

    def _entries(self, state: State[Value]) -> Iterator[tuple[tuple[str, int], Value]]:
        for name, held in state.items():
            for entry, value in enumerate(held if isinstance(held, tuple) else (held,), 1):
                yield (name, entry), value

    def _iterate(self, state: State[Value], block: int) -> Vector:
        iterate = state[self._iterates[block]]
        assert isinstance(iterate, Vector)
        return iterate

    def _held(self, state: State[Value], name: str, value: Value) -> Held | Value:
        if not isinstance(value, Vector):
            return as_number(value)
        block = self._block(name)
        weight = value.terms.get(Basis("w", block), fmpq(0))
        if name in self._iterates or not isinstance(weight, fmpq):
            weight = ONE
        regulariser, proximal = self.problem.regulariser, False
        if regulariser is not None:
            with_gradient = (s for s in regulariser.samples.values() if s.name not in regulariser.without_gradient)
            proximal = any(same_vector(sample.point, value) for sample in with_gradient)
        iterate = self._iterate(state, block)
        return Held(weight, same_vector(value, iterate if weight == 1 else iterate * weight), proximal)

    @property
    def boundary(self) -> Boundary:
        """What is known of the state at the end, on every path."""
        found: Boundary | None = None
        for path in self.paths:
            state = path.moments[-1].state
            own = {key: self._held(state, key[0], value) for key, value in self._entries(state)}
            found = own if found is None else weaker(found, own)
        assert found is not None
        return found

    def first_link(self, boundary: Boundary) -> dict[str, Form]:
        """`boundary` is the one that the window was started from."""
        self.problem.label = "first link"
        state = self.paths[0].moments[0].state
        query = self._first_query if self.steps else self._next_query(state, self.steps.start)
        if query is self.problem.point(*self._position(state)):
            query = None
        return self._link(state, query, boundary)

    def last_link(self, boundary: Boundary) -> dict[str, Form]:
        """`boundary` is the one that the next window starts from."""
        self.problem.label = "last link"
        states = [path.moments[-1].state for path in self.paths]
        step = self.steps.stop
        links = [self._link(state, self._next_query(state, step), boundary) for state in states]
        shared = [name for name in links[0] if all(name in link for link in links)]
        return {
            name: combination((path.probability, link[name]) for path, link in zip(self.paths, links, strict=True))
            for name in shared
        }

    def _position(self, state: State[Value]) -> list[Vector]:
        return [self._iterate(state, block) for block in self.space.blocks]

    def _next_query(self, state: State[Value], step: int) -> Point | None:
        """Where the next step first takes a gradient, if that does not depend on which component it draws."""

        def stop(*parts: Value) -> Vector:
            raise _Asked(self.problem.point(*parts))

        scope = self._method_scope(step, stop)
        own = {"f", "grad_f", "f_xy", "grad_f_x", "grad_f_y"}
        scope = replace(scope, oracles={word: oracle for word, oracle in scope.oracles.items() if word not in own})
        try:
            self._interpreter.step(state, scope, self._tick(step))
        except _Asked as asked:
            return asked.point
        except Unsupported:
            pass
        return None

    def _link(self, state: State[Value], query: Point | None, boundary: Boundary) -> dict[str, Form]:
        problem = self.problem
        link = Link(problem, self.numbering.kept, problem.point(*self._position(state)))
        link.add_points(query, origin=self._layout.origin)
        tables = {slot.name for slot in self.statement.program.slots if slot.table}
        for (name, entry), value in self._entries(state):
            held, label = boundary[name, entry], f"{name}[{entry}]"
            if not isinstance(held, Held):
                continue
            if not held.exact:
                link.vectors[label] = as_vector(value) - self._iterate(state, self._block(name)) * held.weight
            if held.proximal:
                link.add_regulariser(problem.point(value), label)
            if name in tables and held.weight == 1 and len(self._iterates) == 1:
                link.add_table_entry(entry - 1, problem.point(value), label)
        return link.forms()
