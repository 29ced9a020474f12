"""Closed convex regularisers ψ, each with its exact prox."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from flint import arb, fmpq

from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array, Real, dot, is_exact, lift, positive_part
from shufflecheck_problems.reading import exact_number


class Regulariser(ABC):
    convexity: Real = 0
    """A lower bound on its curvature."""
    lower_bound: Real = -math.inf
    """On its values."""

    @abstractmethod
    def value(self, z: Array) -> Array: ...

    @abstractmethod
    def prox(self, h: Array, z: Array) -> Array:
        """For h ≥ 0, whose axes are the leading axes of z."""

    @abstractmethod
    def arguments(self) -> Mapping[str, object]: ...

    def movable(self, z: Array, gradient: Array) -> Array:
        """Given a minimiser z of F + ψ and ∇F there, the coordinates in which another minimiser may differ."""
        return np.ones(len(z), dtype=bool)

    def excess(self, z: Array, minimiser: Array, gradient: Array) -> Array:
        """ψ(z) − ψ(w*) + ⟨∇F(w*), z − w*⟩."""
        w, g = lift(minimiser, is_exact(z)), lift(gradient, is_exact(z))
        return np.asarray(self.value(z) - self.value(w) + dot(g, z - w))


def _outside(distance: fmpq | arb) -> fmpq | arb:
    """The indicator of distance ≤ 0. An interval that leaves it open has no known value."""
    if distance <= 0:
        return fmpq(0)
    return arb("inf") if distance > 0 else arb("nan")


def _exact_max(value: fmpq | arb, bound: fmpq) -> fmpq | arb:
    if value >= bound:
        return value
    return bound if value <= bound else arb(value).max(arb(bound))


class Penalty(Regulariser):
    """ψ(z) = l1·‖z‖₁ + (ridge/2)‖z‖² where every coordinate is between `low` and `high`, and infinite elsewhere.

    It is a sum over coordinates, and a convex function of one variable is least on an interval at the point nearest
    its free minimiser. So the prox shrinks by h·l1, divides by 1 + h·ridge, and clips."""

    lower_bound = 0

    def __init__(self, l1: Real = 0, ridge: Real = 0, low: Real | None = None, high: Real | None = None) -> None:
        self.l1, self.ridge = exact_number(l1, "l1"), exact_number(ridge, "ridge")
        self.low = None if low is None else exact_number(low, "low")
        self.high = None if high is None else exact_number(high, "high")
        if self.l1 < 0 or self.ridge < 0:
            raise InputError("l1 and ridge must not be negative")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError("the box is empty: low is above high")
        self.convexity = self.ridge

    def arguments(self) -> Mapping[str, object]:
        return {"l1": self.l1, "ridge": self.ridge, "low": self.low, "high": self.high}

    def _walls(self, exact: bool) -> list[tuple[int, Array]]:
        """(s, b) for each constraint s·z ≥ b."""
        walls = ((1, self.low), (-1, self.high))
        return [(sign, lift(sign * bound, exact)) for sign, bound in walls if bound is not None]

    def _indicator(self, z: Array) -> Array:
        result = lift(np.zeros(z.shape[:-1]), is_exact(z))
        for sign, bound in self._walls(is_exact(z)):
            distance = bound - sign * z
            if is_exact(z):
                result = result + np.frompyfunc(_outside, 1, 1)(distance).sum(axis=-1)
            else:
                # A mean of points on a wall may be rounded to just outside it.
                result = result + np.where(distance > 1e-14 * np.abs(bound), np.inf, 0).sum(axis=-1)
        return np.asarray(result)

    def value(self, z: Array) -> Array:
        l1, ridge = lift([self.l1, self.ridge], is_exact(z))
        return np.asarray((l1 * np.abs(z) + ridge * z * z / 2).sum(axis=-1) + self._indicator(z))

    def prox(self, h: Array, z: Array) -> Array:
        l1, ridge = lift([self.l1, self.ridge], is_exact(z))
        step = h[..., None]
        if self.l1:
            z = positive_part(z - step * l1) - positive_part(-z - step * l1)
        z = z / (1 + step * ridge)
        larger = np.frompyfunc(_exact_max, 2, 1) if is_exact(z) else np.maximum
        for sign, bound in self._walls(is_exact(z)):
            z = sign * larger(sign * z, bound)
        return np.asarray(z)

    def movable(self, z: Array, gradient: Array) -> Array:
        """A coordinate stays if the objective's one-sided slopes in it are both positive, or meet a wall."""
        l1 = lift(self.l1, is_exact(z))
        free = np.zeros(len(z), dtype=bool)
        for sign, wall in ((1, self.high), (-1, self.low)):
            slope = sign * gradient + np.where(sign * z >= 0, l1, -l1)
            blocked = np.zeros(len(z), dtype=bool) if wall is None else z == lift(wall, is_exact(z))
            free |= (slope <= 0) & ~blocked
        return free

    def excess(self, z: Array, minimiser: Array, gradient: Array) -> Array:
        """In a form whose terms vanish exactly in a coordinate that has the sign of w*."""
        exact = is_exact(z)
        l1, ridge = lift([self.l1, self.ridge], exact)
        slope = lift(gradient + lift(self.ridge, is_exact(minimiser)) * minimiser, exact)
        w = lift(minimiser, exact)
        linear = (l1 * np.abs(z) + slope * z) - (l1 * np.abs(w) + slope * w)
        return np.asarray((linear + ridge * (z - w) * (z - w) / 2).sum(axis=-1) + self._indicator(z))
