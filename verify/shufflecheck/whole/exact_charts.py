"""Proposes changes of variables after which the box is the region itself, with nothing to spare.

A tight claim is false just outside its region, so no condition may be loosened or forgotten. Each condition in turn is
solved for a variable in which it is linear. If no order of doing so uses them all, the region is split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shufflecheck.kernel.whole.box import Box
from shufflecheck.kernel.whole.ratio import ONE, Ratio, polynomial_terms
from shufflecheck.kernel.whole.region import Change, Condition, Region
from shufflecheck.language.deadline import check_time
from shufflecheck.whole.charts import Range, changes_for, outer_root, rank
from shufflecheck_problems.errors import InvalidEvidence

MAX_CHANGES = 14
MAX_TRIES = 40


@dataclass(frozen=True)
class Chart:
    region: Region
    changes: tuple[Change, ...] = ()
    exact: bool = True
    splits: tuple[Ratio, ...] = ()
    """In the first region's symbols: where a split would let a further condition be used."""


def in_symbols(ratio: Ratio, changes: tuple[Change, ...]) -> Ratio:
    """A function of the variables that the changes bring, in the symbols that they replace."""
    for change in reversed(changes):
        above = Ratio.symbol(change.symbol) - change.low.value
        width = ONE if change.unit is None else above + change.unit
        if change.high is not None:
            width = change.high.value - change.low.value
        if width:
            ratio = ratio.at(change.variable, above / width)
    return ratio


def factors_of(ratio: Ratio) -> list[tuple[Ratio, int]]:
    both = (ratio.numerator * ratio.denominator).top
    return [(Ratio(factor), int(power)) for factor, power in both.factor()[1]]


def vanishing_factors(box: Box, ratio: Ratio) -> list[Ratio]:
    """Those that keep one sign but may be 0, each with the sign for which it is at most 0."""
    signed = (sign * factor for factor, _ in factors_of(ratio) for sign in (ONE, -ONE))
    return [-factor for factor in signed if box.nonnegative(factor) and not box.positive(factor)]


def _holds(box: Box, condition: Condition) -> bool:
    return box.positive(condition.value) if condition.strict else box.nonnegative(condition.value)


def _core(box: Box, condition: Condition) -> Ratio | None:
    """The one factor that decides the condition."""
    open_signs = [f for f, _ in factors_of(condition.value) if not box.nonnegative(f) and not box.nonnegative(-f)]
    deciding = open_signs or vanishing_factors(box, condition.value)
    return deciding[0] if len(deciding) == 1 or (deciding and condition.strict and not open_signs) else None


class _Search:
    def __init__(self, changing: frozenset[str], may_cross: bool) -> None:
        self.changing, self.may_cross = changing, may_cross
        self.tries = 0
        self.best: tuple[int, Chart] | None = None

    def extend(self, chart: Chart) -> bool:
        """Whether a chart has been found that uses every condition."""
        region, box = chart.region, chart.region.box
        self.tries += 1
        check_time()
        left = [condition for condition in region.conditions if not _holds(box, condition)]
        # An equation for a constant such as √2 cannot be solved, and its interval says enough.
        left = [condition for condition in left if region.depends_on(condition.value)]
        cores = list(dict.fromkeys(filter(None, (_core(box, condition) for condition in left if condition.value))))
        splits: list[Ratio] = []
        options = sorted(
            (option for core in cores for option in self._options(region, core, left, splits)), key=lambda o: o[0]
        )
        if self.best is None or len(left) < self.best[0]:
            self.best = (
                len(left),
                Chart(region, chart.changes, False, tuple(in_symbols(split, chart.changes) for split in splits)),
            )
        if not left or region.is_empty():
            self.best = 0, chart
            return True
        for _, limits in options[:3]:
            if self.tries > MAX_TRIES or len(chart.changes) >= MAX_CHANGES:
                break
            try:
                [change] = changes_for(region, [limits], {})
                change = change if change.high else replace(change, unit=None)
                further = Chart(region.changed(change), (*chart.changes, change))
            except (InvalidEvidence, ZeroDivisionError):
                continue
            if (
                change.low.condition is not None or (change.high and change.high.condition is not None)
            ) and self.extend(further):
                return True
        return False

    def _options(
        self, region: Region, core: Ratio, left: list[Condition], splits: list[Ratio]
    ) -> Iterator[tuple[tuple[object, ...], Range]]:
        """The ways to solve one condition, each after a key by which the best comes first."""
        box = region.box
        moving = [name for name in core.variables if region.depends_on(Ratio.symbol(name)) & self.changing]
        for name in sorted(moving or core.variables):
            if core.degrees[name] == 2 and self.may_cross and len(core.variables) > 1:
                yield from _asymptote(box, core, name)
            if core.degrees[name] > 1 or not region.depends_on(Ratio.symbol(name)):
                continue
            constant, slope = core.coefficients(name)
            if not box.defined(1 / slope):
                splits += vanishing_factors(box, slope)
                continue
            limit, interval = -constant / slope, box.intervals[name]
            sides = {_side(box, condition, name, limit) for condition in left}
            low, high = Ratio.of(interval.low), None if interval.high is None else Ratio.of(interval.high)
            margins = [limit - low, *([] if high is None else [high - limit])]
            crossings = [margin for margin in margins if not box.nonnegative(margin)]
            splits += crossings
            if sides & {1, -1} and (self.may_cross or not crossings):
                limits = Range(name, limit if 1 in sides else low, limit if -1 in sides else high)
                is_equation = {1, -1} <= sides
                yield (len(crossings), len(core.variables) > 2, not is_equation, rank(name.rstrip("_"))), limits


def _asymptote(box: Box, core: Ratio, name: str) -> Iterator[tuple[tuple[object, ...], Range]]:
    """z² = 1 + 4a² is linear in a once z is measured from 2a."""
    constant, middle, leading = core.coefficients(name)
    square = -constant / leading
    if not middle and box.intervals[name].high is None and square.bottom.is_one():
        highest = Ratio.from_terms(polynomial_terms(square.top)[:1])
        root = outer_root(box, highest, 2, upper=False)
        if root is not None and root**2 == highest and box.positive(square - highest):
            yield (3,), Range(name, root, None)


def _side(box: Box, condition: Condition, name: str, limit: Ratio) -> int:
    """1 if the condition says that the variable is above the limit, −1 if below, and 0 if it says something else."""
    if name not in condition.value.variables:
        return 0
    distance = Ratio.symbol(name) - limit
    rest = condition.value / distance
    if not any((distance.numerator / factor).number is not None for factor, _ in factors_of(condition.value)):
        return 0
    return 1 if box.nonnegative_where_defined(rest) else -1 if box.nonnegative_where_defined(-rest) else 0


def exact_chart(region: Region, changing: frozenset[str], may_cross: bool) -> Chart:
    """The chart that forgets the fewest conditions. What `changing` names is never used to limit anything else.

    With `may_cross`, a variable may be given a limit that lies outside its interval, which then is a new condition."""
    search = _Search(changing, may_cross)
    search.extend(Chart(region))
    assert search.best is not None
    return search.best[1]
