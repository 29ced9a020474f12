"""The coordinates of the search. A candidate gives each a value, in the units that a person would use."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Literal, TypeAlias

from shufflecheck_problems.rational import round_down, round_near, round_up

Candidate: TypeAlias = dict[str, float]

_ROUND_COUNTS = (1, 2, 3, 4, *(multiple * 10**exponent for exponent in range(13) for multiple in (5, 10, 20)))
_LINEAR_STRETCH = 3
"""It makes a distance of 1 a large move on a linear scale, as it is on a logarithmic one."""


@dataclass(frozen=True)
class Coordinate:
    """A value between `low` and `high`, or one of the `plain` ones, of which the first is the simplest.

    "log" and "count" vary by factors, "signed" does so with either sign, "odds" by factors of x/(1 − x), and
    "linear" by amounts. A "choice" has only plain values."""

    scale: Literal["log", "signed", "count", "odds", "linear", "choice"]
    plain: tuple[float, ...]
    low: float = 0.0
    high: float = 0.0
    plainness: float = 0.5
    """How often a fresh value is a plain one."""
    minor: bool = True
    """Whether its simplest value is usually as good as any."""

    @property
    def continuous(self) -> bool:
        return self.scale not in ("choice", "count")

    def position(self, value: float) -> float:
        """Where a value lies on the line along which the search moves."""
        if self.scale == "linear":
            return _LINEAR_STRETCH * value
        size = self._clipped(abs(value))
        if self.scale == "odds":
            return math.log(size / (1 - size))
        return math.log(size)

    def at(self, position: float, like: float = 1.0) -> float:
        """The value at a position, with the sign of `like`."""
        if self.scale == "linear":
            return self._clipped(position / _LINEAR_STRETCH)
        size = math.exp(min(position, 100))
        if self.scale == "odds":
            size = size / (1 + size)
        if self.scale == "count":
            return round(self._clipped(size))
        return math.copysign(self._clipped(size), like)

    def _clipped(self, size: float) -> float:
        return min(max(size, self.low), self.high)

    def fresh(self, random: Random) -> float:
        """Plain, near 1, or anywhere."""
        if self.scale == "choice" or random.random() < self.plainness:
            return random.choice(self.plain)
        low, high = self.position(self.low), self.position(self.high)
        if random.random() < 0.5:
            middle = min(max(0.0, low), high)
            low, high = max(low, middle - 3), min(high, middle + 3)
        sign = random.choice((1, -1)) if self.scale == "signed" else 1
        return self.at(random.uniform(low, high), sign)

    def moved(self, value: float, distance: float, random: Random) -> float:
        if self.scale == "choice" or (value == 0 and self.scale != "linear"):
            return self.fresh(random)
        new = self.at(self.position(value) + distance, value)
        if self.scale == "count" and new == value:
            return round(self._clipped(value + math.copysign(1, distance)))
        return new

    def simpler(self, value: float) -> Iterator[float]:
        """Values that a person would rather check, simplest first."""
        if self.scale == "count":
            yield from (count for count in _ROUND_COUNTS if self.low <= count < value)
            yield from (count for count in range(6, 10) if self.low <= count < value)
            for digits in (1, 2, 3):
                yield from (int(rounded(value, digits)) for rounded in (round_down, round_up))
            return
        yield from self.plain
        if self.scale == "choice" or value == 0:
            return
        for near in _round_numbers(value):
            if self.low <= (near if self.scale == "linear" else abs(near)) <= self.high:
                yield near


def _round_numbers(value: float) -> Iterator[float]:
    """The powers of 10 from 1 to the value, and then the value with more and more digits."""
    exponent = round(math.log10(abs(value)))
    direction = 1 if exponent >= 0 else -1
    for power in range(0, exponent + direction, direction):
        yield math.copysign(10.0**power, value)
    for digits in (1, 2, 3, 4, 6):
        for rounded in (round_near, round_down, round_up):
            yield float(rounded(value, digits))


def choice(options: int) -> Coordinate:
    """The number of an option, from 0."""
    return Coordinate("choice", tuple(range(options)))


def simple_fraction(value: float) -> Fraction | None:
    """The fraction that a float stands for, such as 1/3, if it has a small denominator."""
    simple = Fraction(value).limit_denominator(10**5)
    return simple if math.isclose(simple, value, rel_tol=1e-13) else None


def as_fraction(value: float) -> Fraction:
    return simple_fraction(value) or round_near(value, 10)


def safely(value: float, *, below: bool) -> float:
    """A value whose `as_fraction` is not on the wrong side of this one."""
    if simple_fraction(value) is not None:
        return value
    return value * (1 - 1e-8 if below else 1 + 1e-8)
