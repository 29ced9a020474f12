"""The coordinates of the search. A genome gives each a value, in the units that a person would use."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, TypeAlias

from shufflecheck_problems.rational import round_down, round_near, round_up

Genome: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Gene:
    """A value between `low` and `high`, or one of the `plain` ones, of which the first is the simplest.

    "log" and "count" vary by factors, "signed" does so with either sign, "odds" by factors of
    x/(1 − x), and "linear" by amounts. A "choice" has only plain values."""

    scale: Literal["log", "signed", "count", "odds", "linear", "choice"]
    plain: tuple[Any, ...]
    low: float = 0.0
    high: float = 0.0
    plainness: float = 0.5
    """How often a fresh value is a plain one."""
    minor: bool = True
    """Whether its simplest value is usually as good as any."""

    def position(self, value: float) -> float:
        if self.scale == "linear":
            return 3 * value
        size = min(max(abs(value), self.low), self.high)
        return math.log(size / (1 - size) if self.scale == "odds" else size)

    def at(self, position: float, like: float = 1.0) -> Any:
        """The value at a position, with the sign of `like`."""
        position = min(max(position, self.position(self.low)), self.position(self.high))
        if self.scale == "linear":
            return position / 3
        size = min(
            max(1 / (1 + math.exp(-position)) if self.scale == "odds" else math.exp(position), self.low), self.high
        )
        return round(size) if self.scale == "count" else math.copysign(size, like)

    def fresh(self, random: Random) -> Any:
        """Plain, near 1, or anywhere."""
        if self.scale == "choice" or random.random() < self.plainness:
            return random.choice(self.plain)
        low, high = self.position(self.low), self.position(self.high)
        if random.random() < 0.5:
            low, high = max(low, -3.0), min(high, 3.0)
        return self.at(random.uniform(low, high), random.choice((1, -1)) if self.scale == "signed" else 1)

    def moved(self, value: Any, distance: float, random: Random) -> Any:
        if self.scale == "choice" or (value == 0 and self.scale != "linear"):
            return self.fresh(random)
        new = self.at(self.position(value) + distance, value)
        if self.scale == "count" and new == value:
            return int(min(max(value + math.copysign(1, distance), self.low), self.high))
        return new

    def simpler(self, value: Any) -> Iterator[Any]:
        """Values that a person would rather check, simplest first."""
        if self.scale == "count":
            ladder = [1, 2, 3, 4, *(m * 10**e for e in range(13) for m in (5, 10, 20))]
            yield from (count for count in ladder if self.low <= count < value)
            yield from (int(to(value, digits)) for digits in (1, 2, 3) for to in (round_down, round_up))
            return
        yield from self.plain
        if self.scale == "choice" or value == 0:
            return
        exponent = round(math.log10(abs(value)))
        powers = (
            math.copysign(10.0**e, value)
            for e in range(0, exponent + (1 if exponent >= 0 else -1), 1 if exponent >= 0 else -1)
        )
        rounded = (float(to(value, digits)) for digits in (1, 2, 3, 4, 6) for to in (round_near, round_down, round_up))
        yield from (
            x for x in (*powers, *rounded) if self.low <= (x if self.scale == "linear" else abs(x)) <= self.high
        )
