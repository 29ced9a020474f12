"""Proposes changes of variables that put a region inside the unit box, with as little to spare as possible.

Symbols are taken out one at a time, innermost first, as in Fourier–Motzkin elimination. A symbol in which its
conditions are linear gets its exact limits. One that is limited by a root, as in η²K ≤ 1, gets a rational limit a
little further out. Where two limits cross, the region is split."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations
from math import ceil, floor, log10

from flint import fmpq

from shufflecheck.kernel.whole.box import Box
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit, Region
from shufflecheck_problems.errors import InvalidEvidence

_INNERMOST = ("eta", "r", "mu1", "Theta")
_OUTERMOST = ("mu_pl", "mu2", "mu", "beta", "t", "T", "n", "b", "L_F", "L")


class Crossing(Exception):
    """Two limits of a symbol cross where `difference` is 0."""

    def __init__(self, difference: Ratio) -> None:
        self.difference = difference


@dataclass(frozen=True)
class Range:
    symbol: str
    low: Ratio
    high: Ratio | None


def rank(symbol: str) -> tuple[int, str]:
    if symbol in _INNERMOST:
        return _INNERMOST.index(symbol) - len(_INNERMOST), symbol
    return (_OUTERMOST.index(symbol) + 1 if symbol in _OUTERMOST else 0), symbol


def ranges(region: Region, symbols: set[str], may_split: bool) -> list[Range]:
    """A range for each of the symbols, and for those that limit them. Each depends only on the ones before it."""
    box = _with_open_ends(region)
    fixed, conditions = _fixed_symbols(box, [condition.value for condition in region.conditions])
    symbols = symbols - {item.symbol for item in fixed}
    conditions = [essential(box, condition) for condition in conditions]
    conditions = [condition for condition in conditions if not box.nonnegative(condition)]
    waiting = sorted(symbols.union(*(condition.variables for condition in conditions)), key=rank)
    found: list[Range] = []
    while waiting:
        symbols = symbols.union(*(limit.variables for item in found for limit in (item.low, item.high) if limit))
        options = [_Limits(box, symbol, conditions) for symbol in waiting]
        idle = next((option for option in options if option.symbol not in symbols and option.is_free), None)
        if idle is not None:
            conditions = [condition for condition in conditions if idle.symbol not in condition.variables]
            gaps = [essential(box, high - low) for low in idle.lows for high in idle.highs]
            conditions += [gap for gap in gaps if not box.nonnegative(gap)]
            waiting.remove(idle.symbol)
            continue
        # A maximum with no upper limit goes inside its arguments, which then keep their own scale.
        options.sort(key=lambda option: not (option.symbol.startswith("_Max") and option.is_free))
        # A size is taken out last, because its own range is what makes 1/n a good coordinate.
        best = min(options, key=lambda option: option.trouble + 1.5 * (rank(option.symbol) >= rank("beta")))
        for limits in (best.lows, best.highs):
            if len(limits) > 1 and may_split and _lasts(limits[0] - limits[1]):
                raise Crossing(essential(box, limits[0] - limits[1]))
        low, high = best.lows[0], next(iter(best.highs), None)
        conditions = [condition for condition in conditions if best.symbol not in condition.variables]
        if high is not None and not box.nonnegative_where_defined(high - low):
            conditions.append(essential(box, high - low))
        waiting.remove(best.symbol)
        found.insert(0, Range(best.symbol, low, high))
    return fixed + found


def _fixed_symbols(box: Box, conditions: list[Ratio]) -> tuple[list[Range], list[Ratio]]:
    """The symbols that can have only one value, and the conditions at those values. They are put in first."""
    for name in sorted({name for condition in conditions for name in condition.variables}):
        limits = _Limits(
            box,
            name,
            [condition for condition in conditions if condition.variables == {name} and condition.bottom.is_one()],
        )
        for value in set(limits.lows) & set(limits.highs):
            with suppress(ZeroDivisionError):
                others, rest = _fixed_symbols(box, [condition.at(name, value) for condition in conditions])
                return [Range(name, value, value), *others], rest
    return [], conditions


def _with_open_ends(region: Region) -> Box:
    """The box, without the lower ends that one condition rules out."""
    intervals = dict(region.box.intervals)
    for name, interval in region.box.intervals.items():
        for value in (condition.value for condition in region.conditions if name in condition.value.variables):
            if name not in value.denominator.variables and region.box.positive(-value.at(name, interval.low)):
                intervals[name] = replace(interval, has_low=False)
    return Box(intervals)


def without_horizon(region: Region) -> Region:
    """With 0 ≥ 0 in place of each condition on T. The others keep their numbers, by which a `Limit` names them."""
    on_horizon = [c for c in region.conditions if "T" in essential(region.box, c.value).variables]
    return replace(region, conditions=tuple(Condition(ZERO) if c in on_horizon else c for c in region.conditions))


def essential(box: Box, condition: Ratio) -> Ratio:
    """A polynomial with the same sign, without the factors whose sign is evident."""
    if not condition:
        return ZERO
    constant, factors = (condition.numerator * condition.denominator).top.factor()
    result = ONE if constant > 0 else -ONE
    for polynomial, power in factors:
        factor = Ratio(polynomial)
        if power % 2 == 1 and not box.nonnegative(factor):
            result *= -ONE if box.nonnegative(-factor) else factor
    # If the condition can only hold where it is 0, then a factor that may vanish is all that it says.
    return condition.numerator if result == -1 and condition.bottom.is_one() else result


class _Limits:
    """The lower and upper limits that the conditions put on one symbol, without those that another implies."""

    def __init__(self, box: Box, symbol: str, conditions: list[Ratio]) -> None:
        self.symbol = symbol
        self.trouble = 0
        interval = box.intervals[symbol]
        lows, highs = list[Ratio](), list[Ratio]()
        for condition in conditions:
            if symbol not in condition.variables:
                continue
            constant, *middle, leading = condition.coefficients(symbol)
            upper = box.nonnegative(-leading)
            limit: Ratio | None = None
            if not any(middle) and (upper or box.nonnegative(leading)):
                limit = outer_root(box, -constant / leading, len(middle) + 1, upper)
            if limit is None:
                self.trouble += 8
                continue
            self.trouble += (limit ** (len(middle) + 1) != -constant / leading) + 3 * (not box.defined(limit))
            (highs if upper else lows).append(limit)
        self.is_free = not self.trouble and not (lows and highs)
        """Whether the conditions are all weakest at one end of its interval, so that it can be left at that end."""
        equal = [limit for limit in lows if limit in highs]
        if equal:
            self.lows, self.highs, self.trouble = equal[:1], equal[:1], self.trouble - 2
            return
        own_high = [] if interval.high is None else [Ratio.of(interval.high)]
        self.lows = _tightest(box, [*lows, Ratio.of(interval.low)], 1, conditions, symbol)
        self.highs = _tightest(box, [*highs, *own_high], -1, conditions, symbol)
        self.trouble += 2 * (len(self.lows) > 1) + 2 * (len(self.highs) > 1)


def _tightest(box: Box, limits: list[Ratio], sign: int, conditions: list[Ratio], symbol: str) -> list[Ratio]:
    kept = list(dict.fromkeys(limits))
    for tight, loose in permutations(list(kept), 2):
        gap = essential(box, (tight - loose) * sign)
        if tight in kept and loose in kept and (box.nonnegative(gap) or gap in conditions):
            kept.remove(loose)
    return kept


def outer_root(box: Box, power: Ratio, degree: int, upper: bool) -> Ratio | None:
    """A rational function above or below power^(1/degree): the exact root of some factors, times a number."""
    if degree == 1:
        return power
    exact = ONE
    for part, sign in ((power.top, 1), (power.bottom, -1)):
        for polynomial, times in part.factor()[1]:
            factor = Ratio(polynomial) if box.nonnegative(Ratio(polynomial)) else -Ratio(polynomial)
            exact *= factor ** (sign * (int(times) // degree))
    # What is left may grow with a size, as in sqrt(n), and is then at most that size itself.
    for spare in (ONE, *(Ratio.symbol(name) ** (1 if upper else -1) for name in sorted(power.variables))):
        extreme = extreme_value(box, power / (exact * spare) ** degree, upper)
        if extreme is not None and extreme > 0:
            return exact * spare * Ratio.of(_rational_root(extreme, degree, upper))
    return None


def extreme_value(box: Box, ratio: Ratio, upper: bool) -> fmpq | None:
    """A number above or below the ratio on the whole box: the extreme quotient of Bernstein coefficients."""
    top, bottom = ratio.numerator, ratio.denominator
    if box.nonnegative(-bottom):
        top, bottom = -top, -bottom
    pairs = box.bernstein([top, bottom], ratio.degrees).reshape(-1, 2)
    if any(below < 0 or (below == 0 and (above > 0 if upper else above < 0)) for above, below in pairs):
        return None
    quotients: list[fmpq] = [above / below for above, below in pairs if below]
    return max(quotients) if upper else min(quotients)


def _rational_root(power: fmpq, degree: int, upper: bool) -> fmpq:
    root = float(power) ** (1 / degree)
    simple = Fraction(root).limit_denominator(1000)
    if fmpq(simple.numerator, simple.denominator) ** degree == power:
        return fmpq(simple.numerator, simple.denominator)
    unit = fmpq(10) ** (floor(log10(root)) - 2)
    return unit * (ceil(root / float(unit) + 1e-9) if upper else floor(root / float(unit) - 1e-9))


def changes_for(region: Region, found: list[Range], units: Mapping[str, Ratio | None]) -> tuple[Change, ...]:
    """The kernel's steps for these ranges. A limit for which no evidence is found is left out."""
    changes = []
    for item in found:
        symbol, interval = Ratio.symbol(item.symbol), region.box.intervals[item.symbol]
        low = _evidence(region, symbol, region.express(item.low), -1) or Limit(Ratio.of(interval.low))
        high = None if item.high is None else _evidence(region, symbol, region.express(item.high), 1)
        if high is None and interval.high is not None:
            high = Limit(Ratio.of(interval.high))
        unit = units.get(item.symbol, ONE)
        if unit is not None and region.box.positive(low.value):
            unit = low.value
        changes.append(Change(item.symbol, low, high, ONE if high else unit))
        try:
            region = region.changed(changes[-1])
        except ZeroDivisionError:
            raise InvalidEvidence(f"a requirement is undefined at the limit of {item.symbol}") from None
    return tuple(changes)


def _evidence(region: Region, symbol: Ratio, limit: Ratio, side: int) -> Limit | None:
    """The best evidence that side·(limit − symbol) ≥ 0, which is one that shows it to be positive."""
    distance = (limit - symbol) * side
    best = None
    for candidate in _candidates(region, symbol, limit, distance):
        found = region.follows(distance, candidate.condition, candidate.multiplier)
        if found is not None and found.strict:
            return candidate
        if found is not None and best is None:
            best = candidate
    return best


def _candidates(region: Region, symbol: Ratio, limit: Ratio, distance: Ratio) -> Iterator[Limit]:
    yield Limit(limit)
    (name,) = symbol.variables
    for index, condition in enumerate(region.conditions):
        if name not in condition.value.variables:
            continue
        # The condition at the limit is at most 0, so it is at most the distance times its mean slope.
        try:
            slope = (condition.value - condition.value.at(name, limit)) / distance
        except ZeroDivisionError:
            continue
        yield Limit(limit, index, 1 / slope)
        if not region.box.defined(1 / slope):
            yield Limit(limit, index, -(distance**2) / condition.value)


def _lasts(difference: Ratio) -> bool:
    """Whether a split may use it: it has no step, and no atom or other symbol of the kernel's own."""
    return not any(name == "eta" or name.startswith("_") for name in difference.variables)
