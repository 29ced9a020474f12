"""Finds a solution of a system over its region. `shufflecheck.whole` describes the stages."""

import heapq
import logging
import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TypeAlias, TypeVar

from flint import fmpq

from shufflecheck.kernel.gram.linear import UNIT
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change
from shufflecheck.kernel.whole.system import KNOWN, Inequality, Layout, Solution, System
from shufflecheck.whole import charts
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.homogeneity import Weights, weights
from shufflecheck.whole.pointwise import (
    Face,
    Infeasible,
    Orders,
    Point,
    Pointwise,
    Reduced,
    Sizes,
    value_at,
    with_interior,
)
from shufflecheck.whole.polynomials import MAX_FLOATS, NotJoined, Program
from shufflecheck_problems.errors import Unsupported

log = logging.getLogger(__name__)

MAX_DEGREE = 4

Values: TypeAlias = tuple[dict[str, Ratio], dict[str, Layout]]
Found = TypeVar("Found")
Search: TypeAlias = Generator[float, None, Found]
"""Before each stage it yields about how many seconds that will take. It returns what it found, or raises `NoProof`."""


def solve(system: System, pieces: int = 1) -> Solution:
    """A solution for the kernel to check."""
    stages = search(system, pieces)
    try:
        while True:
            next(stages)
    except StopIteration as stop:
        found: Solution = stop.value
        return found


def first_to_succeed(searches: Sequence[tuple[float, Search[Found]]]) -> Search[Found]:
    """The searches take turns. Next is the one that will have had the least work, counted from its handicap."""
    queue = sorted((handicap, rank, 0.0) for rank, (handicap, _) in enumerate(searches))
    failures = [NoProof("no proof method takes this order and clock", progress=-1)]
    while queue:
        work, rank, stage = heapq.heappop(queue)
        yield stage
        try:
            stage = next(searches[rank][1])
        except StopIteration as stop:
            found: Found = stop.value
            return found
        except NoProof as failure:
            log.debug("  %s", failure)
            failures.append(failure)
        else:
            heapq.heappush(queue, (work + stage, rank, stage))
    raise max(failures, key=lambda failure: failure.progress)


def search(system: System, pieces: int = 1, may_split: bool = False) -> Search[Solution]:
    """The position in an epoch is cut into `pieces`. Raises `charts.Crossing` if the region should be split."""
    intervals = system.region.box.intervals
    expansions = {name: 1 if intervals[name].high is None else pieces for name in expandable(system)}
    changes, pivot = _chart(system, expansions, may_split)
    expansions |= {change.variable: 1 for change in changes if change.unit is None}
    boxed = system.on_box(changes, expansions)
    powers = None
    if pivot is not None:
        powers = weights(boxed, pivot, set())
        if powers is None:
            raise NoProof(f"the region does not keep its form when {pivot} is scaled")
        boxed = replace(boxed, inequalities=tuple(_at_one(old, pivot) for old in boxed.inequalities))
    try:
        values, layouts = yield from _on_unit_box(boxed)
    except Infeasible as error:
        raise located(error, boxed, pivot) from None
    if pivot is not None and powers is not None:
        scale = Ratio.symbol(pivot)
        values = {name: value * scale ** powers.unknowns[name] for name, value in values.items()}
        layouts = {name: _scaled(layout, name, scale, powers) for name, layout in layouts.items()}
    return Solution(changes, expansions, values, layouts)


def expandable(system: System) -> list[str]:
    """The symbols that no unknown needs to follow: the position in an epoch, and constants like σ and Δ."""
    limited = {name for condition in system.region.conditions for name in condition.value.variables}
    return sorted(_needed_by_no_unknown(system) - limited)


def _needed_by_no_unknown(system: System) -> set[str]:
    everywhere, in_denominators, in_matrices = set[str](), set[str](), set[str]()
    for old in system.inequalities:
        for coefficient in old.coefficients:
            everywhere |= coefficient.variables
            in_denominators |= coefficient.denominator.variables
            if old.rows != (repr(UNIT),):
                in_matrices |= coefficient.variables
    if everywhere - system.region.box.intervals.keys():
        raise Unsupported("a function of the parameters whose sign is not known")
    ignored = {name for name in everywhere if all(name in u.independent_of for u in system.unknowns.values())}
    unbounded = {name for name in everywhere if system.region.box.intervals[name].high is None}
    counts = {name for name in unbounded if system.region.box.intervals[name].low > 0}
    return ((unbounded - in_matrices - counts) | (ignored - unbounded)) - in_denominators


def _chart(system: System, expansions: dict[str, int], may_split: bool) -> tuple[tuple[Change, ...], str | None]:
    """The changes of variables, and the symbol that is left out of them because it only sets the scale."""
    region, intervals = system.region, system.region.box.intervals
    used = {name for old in system.inequalities for c in old.coefficients for name in c.variables}
    ranges = charts.ranges(region, used - expansions.keys(), may_split)
    limiting = {name for item in ranges for limit in (item.low, item.high) if limit for name in limit.variables}
    unbounded = {item.symbol for item in ranges if item.high is None}
    shifted: dict[str, Ratio | None] = dict.fromkeys(_needed_by_no_unknown(system) & unbounded - limiting)
    scalable = {
        item.symbol for item in ranges if intervals[item.symbol].high is None and not intervals[item.symbol].low
    }
    for item in ranges:
        if item.symbol in scalable & unbounded and not item.low and not intervals[item.symbol].has_low:
            powers = weights(system, item.symbol, scalable | expansions.keys())
            if powers is not None:
                units = {name: Ratio.symbol(item.symbol) ** power for name, power in powers.symbols.items()}
                others = [other for other in ranges if other != item]
                return charts.changes_for(region, others, {**units, **shifted}), item.symbol
    return charts.changes_for(region, ranges, shifted), None


def _at_one(old: Inequality, pivot: str) -> Inequality:
    entries = {at: {name: c.at(pivot, 1) for name, c in entry.items()} for at, entry in old.entries.items()}
    return replace(old, entries=entries)


def _scaled(layout: Layout, name: str, scale: Ratio, powers: Weights) -> Layout:
    rows = powers.rows[name]
    basis = tuple({column: c / scale ** rows[column] for column, c in row.items()} for row in layout.basis)
    return Layout(basis, layout.factor / scale ** powers.factors[name], layout.degrees)


def located(error: Infeasible, boxed: System, pivot: str | None = None) -> NoProof:
    """The failure, with the parameters at which it happened."""
    near = _where(boxed, error.point) | ({} if pivot is None else {pivot: 1.0})
    near = {name: float(value) for name, value in error.point.items()} | near
    near = {name: value for name, value in near.items() if not name.endswith("_")}
    listed = ", ".join(f"{name} = {value:.3g}" for name, value in near.items() if not name.startswith("_"))
    return NoProof(f"{error} near {listed}" if listed else str(error), error.progress, near)


def _where(boxed: System, point: Point) -> dict[str, float]:
    values = {name: boxed.region.express(Ratio.symbol(name)) for name, _ in boxed.region.values}
    middle = {name: fmpq(1, 2) for name in boxed.region.box.intervals if name.endswith("_")}
    return {name: float(value_at(value, {**middle, **point})) for name, value in values.items()}


def _on_unit_box(system: System) -> Search[Values]:
    """If some facts bring in a variable of their own, such as μ, it first does without them."""
    searches = [(0.0, _reduce_and_join(system, optional)) for optional in _optional_facts(system)]
    return (yield from first_to_succeed([*searches, (1.0 if searches else 0.0, _reduce_and_join(system, set()))]))


def _optional_facts(system: System) -> Iterator[set[str]]:
    users: dict[str, set[str]] = {}
    for old in system.inequalities:
        for entry in old.entries.values():
            for name, coefficient in entry.items():
                for variable in coefficient.variables:
                    users.setdefault(variable, set()).add(name)
    for names in users.values():
        if all(name != KNOWN and system.unknowns[name].nonnegative for name in names):
            yield names


def _reduce_and_join(system: System, zero: set[str]) -> Search[Values]:
    values: dict[str, Ratio] = {KNOWN: ONE}
    layouts: dict[str, Layout] = {}
    try:
        reduced = Reduced(system, zero)
        interior = with_interior(reduced)
        log.debug("%d unknowns in %s", len(reduced.unknowns), reduced.variables)
        if interior is not None:
            yield len(reduced.variables) * len(reduced.unknowns) / 800
            values, layouts = yield from _join(*interior)
    except NoProof:
        if zero:
            raise NoProof("the facts that were left out are needed", progress=-1) from None
        raise
    for name, combination in reduced.elimination.solved.items():
        values[name] = sum((weight * values.get(other, ZERO) for other, weight in combination.items()), ZERO)
    for old in system.inequalities:
        if not old.equation and old.name not in layouts:
            layouts[old.name] = Layout(tuple({row: ONE} for row in range(len(old.rows))), ONE, {})
    return {name: value for name, value in values.items() if value and name != KNOWN}, layouts


def _join(pointwise: Pointwise, middle: Sizes) -> Search[Values]:
    """Polynomials that join the solutions at single points. Constants, times the right powers, usually do."""
    reduced = pointwise.reduced
    orders = {face: pointwise.orders(face, reduced.middle, middle) for face in product(reduced.variables, (0, 1))}
    constants = Program(pointwise, middle, orders, {}, 0)
    if constants.floats <= MAX_FLOATS:
        with suppress(NotJoined):
            return constants.solve()
    yield 2 ** len(reduced.variables) * len(reduced.unknowns) / 2000
    pointwise.try_corners(orders, middle)

    def with_orders(chosen: Mapping[Face, Orders]) -> Search[Values]:
        return _raise_degrees(partial(Program, pointwise, middle, chosen), reduced.variables)

    def refined() -> Search[Values]:
        yield 0.2 + len(orders) * len(reduced.unknowns) / 300
        smaller = pointwise.orders_for_corners(orders, middle)
        searches = [] if smaller == orders else [(0.0, with_orders(smaller))]
        return (yield from first_to_succeed([*searches, (0.7, with_poles(smaller))]))

    def with_poles(smaller: Mapping[Face, Orders]) -> Search[Values]:
        yield len(reduced.unknowns) / 300
        higher = pointwise.orders_with_poles(smaller, middle)
        if higher == smaller:
            raise NotJoined(1.0)
        return (yield from with_orders(higher))

    return (yield from first_to_succeed([(0.3, with_orders(orders)), (0, refined())]))


_ELEVATION = "of the inequalities"
_HIGH_ELEVATIONS = (16, 40)


def _elevated(
    program_for: Callable[[Mapping[str, int], int], Program], variables: list[str], failure: NotJoined
) -> Search[Values]:
    """A slack that dips in a small part of the box shows only in Bernstein coefficients of a high degree."""
    for elevation in _HIGH_ELEVATIONS:
        program = program_for(dict.fromkeys(variables, 2), elevation)
        if program.floats > MAX_FLOATS / 8:
            break
        yield program.work
        with suppress(NotJoined):
            return program.solve()
    raise failure


def _raise_degrees(program_for: Callable[[Mapping[str, int], int], Program], variables: list[str]) -> Search[Values]:
    """From constants, raises whichever degree brings a solution nearest, or all the lowest if none helps."""
    degrees = dict.fromkeys([*variables, _ELEVATION], 0)
    candidates, failure = [degrees], NotJoined(math.inf)
    while True:
        failures = []
        for candidate in candidates:
            program = program_for(candidate, 2 * candidate[_ELEVATION])
            if program.floats > MAX_FLOATS or max(candidate.values()) > MAX_DEGREE:
                continue
            yield program.work
            try:
                return program.solve()
            except NotJoined as error:
                log.debug("degrees %s, %d floats: error %.2g", candidate, program.floats, error.error)
                failures.append((error, candidate))
                if error.error < failure.error / 3:
                    break
        if not failures:
            return (yield from _elevated(program_for, variables, failure))
        best, raised = min(failures, key=lambda pair: pair[0].error)
        if best.error < 0.8 * failure.error or len(candidates) == 1:
            failure, degrees = best, raised
            candidates = [degrees | {name: degrees[name] + 1} for name in sorted(degrees, key=degrees.__getitem__)]
        else:
            lowest = min((degrees[name] for name in variables), default=MAX_DEGREE)
            candidates = [degrees | {name: max(degrees[name], lowest + 1) for name in variables}]
