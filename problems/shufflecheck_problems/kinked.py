"""Piecewise quadratics in one variable whose gradients jump upwards at knots, such as |w|.

At a knot every component takes the same mixture (1 − θ)·left + θ·right of its one-sided gradients, with the θ in
[0, 1] that makes the mean smallest in size. So each is a subgradient, and their mean is 0 at a minimiser. On an
interval that holds a knot, the gradient is an interval that holds every mixture.

The constants are those of `pieces.py`, which covers the one-sided gradients, together with the gradients at the knots.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from flint import arb, fmpq

from shufflecheck_problems.base import Index, Region
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.pieces import mean, total
from shufflecheck_problems.piecewise import OneVariable
from shufflecheck_problems.rational import Array, Real, is_exact, lift, positive_part


def _exact_step(distance: fmpq | arb, at_zero: fmpq) -> fmpq | arb:
    if distance > 0:
        return fmpq(1)
    if distance < 0:
        return fmpq(0)
    if distance == 0:
        return at_zero
    return arb(0).union(arb(1))


def _step(distance: Array, at_zero: Real) -> Array:
    """1 to the right of 0, and 0 to its left."""
    if is_exact(distance):
        return np.asarray(np.frompyfunc(_exact_step, 2, 1)(distance, lift(at_zero, True)), dtype=object)
    return np.asarray(np.heaviside(distance, float(at_zero)))


class Kinked(OneVariable):
    """As `Piecewise`, but the gradient of kind i rises by `jumps[i][j]` ≥ 0 at knot j. If 0 is a knot, `offsets` are
    the gradients just to its right."""

    jumps: list[list[Real]]

    def __init__(
        self,
        slopes: Sequence[Sequence[Real]],
        offsets: Sequence[Real],
        start: Real,
        *,
        knots: Sequence[Real],
        jumps: Sequence[Sequence[Real]],
        counts: Sequence[int] | None = None,
        name: str = "kinked",
        rounded: bool = False,
    ) -> None:
        super().__init__(slopes, offsets, start, knots=knots, counts=counts, name=name, rounded=rounded)
        if len(jumps) != len(offsets) or any(len(row) != len(knots) for row in jumps):
            raise InputError("each kind of component needs one jump for each knot")
        self.jumps = [self._read(row, "jumps") for row in jumps]
        if any(jump < 0 for row in self.jumps for jump in row):
            raise InputError("a gradient may only jump upwards: at a downward jump there is no subgradient")

    def arguments(self) -> dict[str, object]:
        return {**super().arguments(), "jumps": self.jumps}

    @cached_property
    def _mean_jumps(self) -> list[Real]:
        return [mean(self.weights, column) for column in zip(*self.jumps, strict=True)]

    @cached_property
    def mixtures(self) -> list[Real]:
        """θ at each knot."""
        mixtures = []
        for knot, left, jump in zip(self.knots, self.pieces.pieces, self._mean_jumps, strict=False):
            zero = 0 * jump
            wanted = -left.gradient(knot) / jump if jump else zero
            mixtures.append(min(max(wanted, zero), zero + 1))
        return mixtures

    def _jump_table(self, exact: bool) -> Array:
        return lift([*self.jumps, self._mean_jumps], exact)

    def _gradient(self, row: Index, w: Array) -> Array:
        result, jumps = super()._gradient(row, w), self._jump_table(is_exact(w))
        for j, knot in enumerate(self.knots):
            crossed = _step(np.asarray(w - lift(knot, is_exact(w))), self.mixtures[j])
            # The offsets already hold the jumps at and to the left of 0.
            result = result + jumps[row, j] * (crossed - int(knot <= 0))
        return np.asarray(result)

    def _rise(self, row: Index, w: Array, around: Real = 0) -> Array:
        result, jumps = super()._rise(row, w, around), self._jump_table(is_exact(w))
        for j, knot in enumerate(self.knots):
            side = 1 if knot > around else -1
            result = result + jumps[row, j] * positive_part(side * (w - lift(knot, is_exact(w))))
        return np.asarray(result)

    def gradients_at(self, w: Real) -> list[Real]:
        left = super().gradients_at(w)
        if w not in self.knots:
            return left
        j = self.knots.index(w)
        return [total(g, self.mixtures[j] * row[j]) for g, row in zip(left, self.jumps, strict=True)]

    def _constants(self) -> dict[str, Real]:
        found = super()._constants()
        if any(self._mean_jumps):
            del found["L"], found["L_F"]
        # At a knot the mean gradient is a one-sided one, which is covered, or else 0.
        if self.minimum is not None:
            for knot, mixture in zip(self.knots, self.mixtures, strict=True):
                if 0 < mixture < 1 and total(self.pieces.at(knot).value(knot), -self.minimum[0]) > 0:
                    found.pop("mu_pl", None)
        return found

    def noise_sq(self, theta: Real) -> Real:
        peak = super().noise_sq(theta)
        for knot in self.knots if peak < math.inf else ():
            gradients = self.gradients_at(knot)
            square = mean(self.weights, gradients) ** 2
            peak = max(peak, total(mean(self.weights, gradients, gradients), -square, -theta * square))
        return peak

    def regions(self, exact: bool) -> Sequence[Region]:
        """The pieces, and each knot on its own."""
        regions = list(super().regions(exact))
        for knot in self.knots:
            point, gradients = lift([knot], exact), lift(self.gradients_at(knot), exact)
            levels = self.value(self.kind_starts, point) - gradients * point
            regions.append(Region(lift([[[0]]], exact), gradients[:, None], levels, (knot, knot)))
        return regions
