"""Finds a solution of a system over its region. `shufflecheck.whole` describes the stages."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from flint import fmpq

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Region
from shufflecheck.kernel.whole.system import KNOWN, Inequality, Layout, Solution, System
from shufflecheck.whole import charts
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.homogeneity import Weights, weights
from shufflecheck.whole.pointwise import Infeasible, Point, Reduced, value_at, with_interior
from shufflecheck.whole.polynomials import Program, TooMany

log = logging.getLogger(__name__)

EFFORTS = 3
"""The number of levels of effort. Each tries polynomials of higher degrees than the one before."""


def solve(system: System, effort: int = 0, may_split: bool = False) -> Solution:
    """A solution for the kernel to check. Raises `NoProof`, or `charts.Crossing` if the region should be split."""
    expansions = dict.fromkeys(_expandable(system), 1)
    changes, pivot = _chart(system, expansions, may_split)
    boxed = system.on_box(changes, expansions)
    powers = None
    if pivot is not None:
        powers = weights(boxed, pivot, set())
        if powers is None:
            raise NoProof(f"the region does not keep its form when {pivot} is scaled")
        boxed = replace(boxed, inequalities=tuple(_at_one(old, pivot) for old in boxed.inequalities))
    try:
        values, layouts = _on_unit_box(boxed, effort)
    except Infeasible as error:
        near = _where(boxed, error.point) | ({} if pivot is None else {pivot: 1.0})
        listed = ", ".join(f"{name} = {value:.3g}" for name, value in near.items() if not name.startswith("_"))
        raise NoProof(f"{error} near {listed}" if listed else str(error), error.progress, near) from None
    if pivot is not None and powers is not None:
        scale = Ratio.symbol(pivot)
        values = {name: value * scale ** powers.unknowns[name] for name, value in values.items()}
        layouts = {name: _scaled(layout, name, scale, powers) for name, layout in layouts.items()}
    return Solution(changes, expansions, values, layouts)


def _expandable(system: System) -> list[str]:
    """The symbols that no unknown needs to follow: the position in an epoch, and constants like σ and Δ."""
    limited = {name for condition in system.region.conditions for name in condition.value.variables}
    everywhere, in_denominators, in_matrices = set(), set(), set()
    for old in system.inequalities:
        for coefficient in old.coefficients:
            everywhere |= coefficient.variables
            in_denominators |= coefficient.denominator.variables
            if old.rows != ("'1'",):
                in_matrices |= coefficient.variables
    ignored = {name for name in everywhere if all(name in u.independent_of for u in system.unknowns.values())}
    unbounded = {name for name in everywhere if system.region.box.intervals[name].high is None}
    return sorted(((unbounded - in_matrices) | (ignored - unbounded)) - limited - in_denominators)


def _chart(system: System, expansions: dict[str, int], may_split: bool) -> tuple[tuple[Change, ...], str | None]:
    """The changes of variables, and the symbol that is left out of them because it only sets the scale."""
    region = system.region
    used = {name for old in system.inequalities for c in old.coefficients for name in c.variables}
    ranges = charts.ranges(region, used - expansions.keys(), may_split)
    scalable = {item.symbol for item in ranges if region.box.intervals[item.symbol].high is None}
    scalable = {name for name in scalable if not region.box.intervals[name].low}
    for item in ranges:
        if item.symbol in scalable and not item.low and item.high is None:
            powers = weights(system, item.symbol, scalable | expansions.keys())
            if powers is not None and not region.box.intervals[item.symbol].has_low:
                units = {name: Ratio.symbol(item.symbol) ** power for name, power in powers.symbols.items()}
                return charts.changes_for(region, [other for other in ranges if other != item], units), item.symbol
    return charts.changes_for(region, ranges, {}), None


def _at_one(old: Inequality, pivot: str) -> Inequality:
    entries = {at: {name: c.at(pivot, 1) for name, c in entry.items()} for at, entry in old.entries.items()}
    return replace(old, entries=entries)


def _scaled(layout: Layout, name: str, scale: Ratio, powers: Weights) -> Layout:
    rows = powers.rows[name]
    basis = tuple({column: c / scale ** rows[column] for column, c in row.items()} for row in layout.basis)
    return Layout(basis, layout.factor / scale ** powers.factors[name], layout.degrees)


def _where(boxed: System, point: Point) -> dict[str, float]:
    values = {name: boxed.region.express(Ratio.symbol(name)) for name, _ in boxed.region.values}
    middle = {name: fmpq(1, 2) for name in boxed.region.box.intervals if name.endswith("_")}
    return {name: float(value_at(value, {**middle, **point})) for name, value in values.items()}


def meets_conditions_somewhere(region: Region, changes: tuple[Change, ...]) -> bool:
    """Whether one of a few points of the box is seen to be an allowed point, apart from being whole."""
    for change in changes:
        region = region.changed(change)
    for share in (fmpq(1, 2), fmpq(1, 1000), fmpq(999, 1000)):
        point = {change.variable: share for change in changes}
        values = [(value_at(condition.value, point), condition.strict) for condition in region.conditions]
        if all(value > 0 or (value == 0 and not strict) for value, strict in values):
            return True
    return False


def _on_unit_box(system: System, effort: int) -> tuple[dict[str, Ratio], dict[str, Layout]]:
    reduced = Reduced(system)
    pointwise, middle = with_interior(reduced)
    log.debug("%d unknowns in %s", len(reduced.unknowns), reduced.variables)
    orders = {(name, end): pointwise.orders((name, end), middle) for name in reduced.variables for end in (0, 1)}
    failure: NoProof = TooMany()
    for degrees, elevation in _degrees(reduced.variables, effort):
        program = Program(pointwise, middle, orders, degrees, elevation)
        log.debug("degrees %s + %d: %d columns, %d floats", degrees, elevation, len(program.scales), program.floats)
        try:
            values, layouts = program.solve()
        except NoProof as error:
            failure = error
            continue
        for name, combination in reduced.elimination.solved.items():
            values[name] = sum((weight * values.get(other, ZERO) for other, weight in combination.items()), ZERO)
        for old in system.inequalities:
            if not old.equation and old.name not in layouts:
                layouts[old.name] = Layout(tuple({row: ONE} for row in range(len(old.rows))), ONE, {})
        return {name: value for name, value in values.items() if value and name != KNOWN}, layouts
    raise failure


def _degrees(variables: list[str], effort: int) -> Iterator[tuple[dict[str, int], int]]:
    yield dict.fromkeys(variables, effort), 0
