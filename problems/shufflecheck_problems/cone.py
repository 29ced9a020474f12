"""A maximum of quadratic forms, f(z) = max_k ½zᵀH_k z. It grows quadratically, and need be neither smooth nor convex.

Such functions are the worst cases of assumptions that tie each gradient to the minimiser alone, as the restricted
secant inequality does. H_0 is positive definite, so 0 is the only minimiser and f* = 0. The function is a maximum of
linear functions of zzᵀ, so `max_affine.py` chooses the piece, by its rule for ties, and the gradient is H_k z.
"""

import math
from collections.abc import Sequence

import numpy as np

from shufflecheck_problems.base import Index, Region, each_point
from shufflecheck_problems.closed_form import ClosedForm
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.matrices import exact as exact_matrix
from shufflecheck_problems.matrices import is_psd
from shufflecheck_problems.max_affine import MaxAffine
from shufflecheck_problems.rational import Array, Numbers, Real, as_real, dot, lift, sqrt_up
from shufflecheck_problems.reading import rationals, read_counts

MAX_PIECES = 40
MAX_DIMENSION = 24


class Cone(ClosedForm):
    """n identical components. `hessians` is (pieces, d, d), and only the symmetric part of each counts."""

    def __init__(self, hessians: Numbers, start: Numbers, *, n: int = 1, name: str = "cone") -> None:
        self.name, (self.n,) = name, read_counts([n], 1)
        self.start = rationals(start, "the start", (None,))
        given = rationals(hessians, "hessians", (None, self.d, self.d))
        if len(given) > MAX_PIECES or self.d > MAX_DIMENSION:
            raise TooLarge(f"the limits are {MAX_PIECES} pieces and {MAX_DIMENSION} dimensions")
        self.hessians = (given + given.swapaxes(1, 2)) / 2
        first = exact_matrix(self.hessians[0])
        if not is_psd(first) or first.rank() < self.d:
            raise InputError("the first Hessian must be positive definite")
        self._maximum = MaxAffine(self.hessians.reshape(len(given), -1), [0] * len(given), d=self.d**2)

    def arguments(self) -> dict[str, object]:
        return {"hessians": self.hessians, "start": self.start, "n": self.n}

    def _counts(self) -> list[int]:
        return [self.n]

    def _at(self, z: Array) -> tuple[Array, Array]:
        twice, hessian = self._maximum.at(np.outer(z, z).ravel(), None)
        return twice / 2, hessian.reshape(self.d, self.d) @ z

    def gradient(self, i: Index, z: Array) -> Array:
        return each_point(lambda _, point: self._at(point)[1], i, z, (self.d,))

    def value(self, i: Index, z: Array) -> Array:
        return each_point(lambda _, point: self._at(point)[0], i, z, ())

    def solution(self, exact: bool) -> Array:
        return lift(np.zeros(self.d), exact)

    def gap(self, z: Array) -> Array:
        return self.value(0, z)

    def _constants(self) -> dict[str, Real]:
        value, gradient = self._at(lift(self.start, True))
        return {"Delta": as_real(value), "g0": sqrt_up(as_real(dot(gradient, gradient)))}

    def least_theta(self) -> Real:
        return 0

    def noise_sq(self, theta: Real) -> Real:
        return 0

    def regions(self, exact: bool) -> Sequence[Region]:
        """Where a piece is chosen, it is at least as large as the first."""
        hessians, zeros = lift(self.hessians, exact), lift(np.zeros((1, self.d)), exact)
        line = (-math.inf, math.inf)
        return [Region(hessian[None], zeros, zeros[:, 0], line, hessian - hessians[0]) for hessian in hessians]
