"""Where along one positive parameter a condition holds, in floats, and rationals near the ends."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from shufflecheck.language.formula import TOLERANCE
from shufflecheck_problems.rational import Real, round_down, round_near, round_up

Excess = Callable[[float], float]
"""By how much a condition fails at a value. It holds where this is at most 0."""


def crossing(excess: Excess, inside: float, outside: float) -> float:
    """Where `excess` changes sign. A secant in log scale finds that of a power law in one step, which no
    general root finder does, and the search calls this for every trial."""
    a, b = math.log(inside), math.log(outside)
    at_a, at_b = excess(inside), excess(outside)
    for attempt in range(120):
        secant = attempt % 3 == 0 and math.isfinite(at_b - at_a) and at_a < 0
        middle = a - at_a * (b - a) / (at_b - at_a) if secant else (a + b) / 2
        at_middle = excess(math.exp(middle))
        if secant and abs(at_middle) < 1e-13 and excess(math.exp(middle + 1e-9 * (b - a))) > 1e-13:
            return math.exp(middle) * (1 - at_middle * (b - a) / (at_b - at_a))
        if at_middle <= 0:
            a, at_a = middle, at_middle
        else:
            b, at_b = middle, at_middle
        if abs(b - a) < 1e-14 + 4e-16 * abs(a):
            break
    return math.exp(a)


def _grid(low: float, high: float) -> list[float]:
    """Fine where values usually lie, and coarse beyond."""
    if low == high:
        return [low]
    usual_low, usual_high = np.clip([1e-12, 1e12], low, high)
    return [*np.geomspace(usual_low, usual_high, 97).tolist(), *np.geomspace(low, high, 25).tolist()]


def nearest_miss(excess: Excess, low: float, high: float, whole: bool) -> float:
    """Where a condition that fails throughout the interval fails least."""
    best = min(_grid(low, high), key=excess)
    return round(best) if whole else best


def narrowed(excess: Excess, low: float, high: float, *, equation: bool = False) -> tuple[float, float] | None:
    """The part of [low, high], both positive, in which the condition holds. None if no such part is found."""
    low_fits, high_fits = excess(low) <= TOLERANCE, excess(high) <= TOLERANCE
    if low_fits and high_fits:
        return low, high
    if low_fits or high_fits:
        edge = crossing(excess, low, high) if low_fits else crossing(excess, high, low)
        if equation:
            return edge, edge
        return (low, edge) if low_fits else (edge, high)
    inside = next((x for x in _grid(low, high) if excess(x) <= 0), None)
    if inside is None:
        return None
    return crossing(excess, inside, low), crossing(excess, inside, high)


def rationals_near(value: float, *, below: bool, unit: Real = 1, digits: int = 7) -> Iterator[Fraction]:
    """Candidates for a limit known in floats: itself if it is simple in `unit`s, then the safe side."""
    for size in (Fraction(float(unit)) if isinstance(unit, float) else Fraction(unit), Fraction(1)):
        units = Fraction(value) / size
        small = min(units, 1 / units).limit_denominator(10**5)
        simple = small if units <= 1 or not small else 1 / small
        if abs(simple / units - 1) < 1e-13:
            yield simple * size
    for places in dict.fromkeys((digits, 7, 11)):
        yield round_down(value * (1 - 1e-11), places) if below else round_up(value * (1 + 1e-11), places)
    yield round_near(value, 12)
