"""An unknown function of a class, known only through the points at which it was evaluated."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flint import fmpq

from shufflecheck.proofs.linear import Form, Space, Vector, dot, square


class Sample(NamedTuple):
    point: Vector
    gradient: Vector
    value: Form


@dataclass
class Function:
    """Its curvature lies in [low, high]; `high` is None if it need not be smooth.

    Each pair of samples obeys the interpolation inequalities, which say that f - low·|w|²/2 is convex
    and (high - low)-smooth."""

    space: Space
    low: Any
    high: Any
    block: int | None = None
    """The only block that it depends on, if there is one."""
    samples: list[Sample] = field(default_factory=list)

    def _rise(self, move: Vector, turn: Vector) -> Form:
        """The least height above a tangent after `move`, if the gradient changes by `turn`."""
        rise: Form = square(move) * (self.low / 2)
        if self.high is not None:
            rise += square(turn - move * self.low) / (2 * (self.high - self.low))
        return rise

    def add(self, sample: Sample) -> Sample:
        for other in self.samples:
            move = sample.point - other.point
            rise = self._rise(move, sample.gradient - other.gradient)
            self.space.at_most(other.value + dot(other.gradient, move) + rise, sample.value)
            self.space.at_most(sample.value - dot(sample.gradient, move) + rise, other.value)
        self.samples.append(sample)
        return sample

    def at(self, point: Vector, gradient: Vector | None = None) -> Sample:
        """The sample at `point`, with an unknown value and, unless it is given, an unknown gradient.

        The unknowns are the changes from the nearest sample, in units of the distance to it. That keeps
        them all of one size however small the step is, which the solver needs."""
        near = min(reversed(self.samples), key=lambda sample: (point - sample.point).size())
        move = point - near.point
        if not move and gradient is None:
            return near
        distance = fmpq(2) ** math.frexp(move.size())[1]
        change = fmpq(1) if self.high is None else self.high * distance
        if gradient is None:
            gradient = near.gradient + self.space.vector(self.block) * change
        least = near.value + dot(near.gradient, move) + self._rise(move, gradient - near.gradient)
        return self.add(Sample(point, gradient, least + self.space.scalar() * (change * distance)))
