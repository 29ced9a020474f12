"""The set of parameters that a proof must cover, and changes of variables that put it inside a box.

A `Region` stands for a set of *allowed points*. Its one promise is that each allowed point lies in its box and meets
its conditions. Forgetting a condition keeps that promise, and so does a `Change`:

- If low ≤ p ≤ high at each allowed point, then p = low + x·(high − low) for some x in [0, 1].
- If low ≤ p and unit > 0, then p = low + unit·x/(1 − x) for some x in [0, 1).
- If low ≤ p, then p = low + x for some x in [0, ∞).

The end x = 0 is left out if low < p, and x = 1 if p < high. The limits may depend on the other variables, so x is a
function of p and of those; `origins` keeps track of that. Whatever holds on the last box holds at each allowed
point."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flint import fmpq

from shufflecheck.kernel.whole.box import Box, Interval
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck_problems.errors import InvalidEvidence


@dataclass(frozen=True)
class Condition:
    """`value` ≥ 0, or > 0 if `strict`. It is defined at each allowed point."""

    value: Ratio
    strict: bool = False


@dataclass(frozen=True)
class Limit:
    """One side of a variable. Its distance from the variable is at least `multiplier` times a condition."""

    value: Ratio
    condition: int | None = None
    multiplier: Ratio = ZERO


@dataclass(frozen=True)
class Change:
    symbol: str
    low: Limit
    high: Limit | None = None
    unit: Ratio | None = ONE
    """Used if there is no upper limit. Without it, the new variable has none either."""

    @property
    def variable(self) -> str:
        return f"{self.symbol}_"


@dataclass(frozen=True)
class Region:
    box: Box
    conditions: tuple[Condition, ...] = ()
    values: tuple[tuple[str, Ratio], ...] = ()
    """The substitutions so far, in their order."""
    origins: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For a new variable, the first region's symbols that it is a function of."""

    def with_conditions(self, *conditions: Condition) -> "Region":
        return replace(self, conditions=self.conditions + conditions)

    def express(self, ratio: Ratio) -> Ratio:
        """A function of earlier variables, in those of the box."""
        for symbol, value in self.values:
            ratio = ratio.at(symbol, value)
        return ratio

    def depends_on(self, ratio: Ratio) -> frozenset[str]:
        """The first region's symbols that a function of the box's variables may depend on."""
        return frozenset[str]().union(*(self.origins.get(name, {name}) for name in ratio.variables))

    def follows(self, wanted: Ratio, condition: int | None, multiplier: Ratio) -> Condition | None:
        """`wanted` ≥ 0 or > 0, if it exceeds a nonnegative multiple of a condition."""
        used = Condition(ZERO) if condition is None else self.conditions[condition]
        rest = wanted - multiplier * used.value
        if used.value and -(wanted**2) == multiplier * used.value:
            rest, used = ZERO, Condition(used.value)  # −wanted² ≥ 0, so it is 0.
        if not (self.box.defined(wanted) and self.box.nonnegative(multiplier) and self.box.nonnegative(rest)):
            return None
        return Condition(wanted, self.box.positive(rest) or (used.strict and self.box.positive(multiplier)))

    def is_empty(self) -> bool:
        for condition in self.conditions:
            if self.box.positive(-condition.value) or (condition.strict and self.box.nonnegative(-condition.value)):
                return True
        return False

    def changed(self, change: Change) -> "Region":
        name, low = change.symbol, change.low.value
        symbol, x = Ratio.symbol(name), Ratio.symbol(change.variable)
        taken = self.box.intervals.keys() | dict(self.values).keys()
        if name not in self.box.intervals or change.variable in taken:
            raise InvalidEvidence(f"{name} is not a variable that can be changed")
        above = self._limited(symbol - low, change.low)
        interval = Interval(fmpq(0), fmpq(1), not above.strict, has_high=False)
        if change.high is not None:
            width = change.high.value - low
            value = low + width * x
            interval = replace(interval, has_high=not self._limited(change.high.value - symbol, change.high).strict)
        elif change.unit is None:
            width, value, interval = ONE, low + x, replace(interval, high=None)
        else:
            width, value = change.unit, low + change.unit * x / (1 - x)
            if not self.box.positive(change.unit):
                raise InvalidEvidence(f"the unit of {name} is not shown to be positive")
        if name in low.variables | width.variables:
            raise InvalidEvidence(f"a limit of {name} depends on {name}")

        intervals = {other: interval for other, interval in self.box.intervals.items() if other != name}
        if width:
            intervals[change.variable] = interval
        known = self.conditions + _conditions_of(symbol, self.box.intervals[name])
        origins = self.depends_on(symbol) | self.depends_on(low) | self.depends_on(width)
        return Region(
            Box(intervals),
            tuple(Condition(condition.value.at(name, value), condition.strict) for condition in known),
            (*self.values, (name, value)),
            {**self.origins, change.variable: origins},
        )

    def _limited(self, distance: Ratio, limit: Limit) -> Condition:
        found = self.follows(distance, limit.condition, limit.multiplier)
        if found is None:
            raise InvalidEvidence(f"the requirements are not shown to give {distance} ≥ 0")
        return found


def _conditions_of(symbol: Ratio, interval: Interval) -> tuple[Condition, ...]:
    above = Condition(symbol - interval.low, not interval.has_low)
    if interval.high is None:
        return (above,)
    return above, Condition(-symbol + interval.high, not interval.has_high)
