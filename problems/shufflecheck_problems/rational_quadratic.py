"""Quadratics and quadratic games with rational entries. Ranks are exact, so nothing rests on a tolerance.

Every constant is confirmed by an exact test of semidefiniteness, and any valid value passes that test, however near
the best it is. `quadratic_analysis.py` has what follows from the mean, and `variance.py` the variance.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import Index, Problem
from shufflecheck_problems.certificate import Constant
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.matrices import Matrix, exact, is_psd
from shufflecheck_problems.quadratic_base import AffineProblem, apply
from shufflecheck_problems.rational import Array, Numbers, Real, dot, from_fmpq, is_exact, lift, sqrt_up
from shufflecheck_problems.reading import rationals, read_counts
from shufflecheck_problems.spectrum import least_eigenvalue, norm_bound

MAX_DIMENSION = 64
MAX_ENTRIES = 10**5


class QuadraticKinds(Problem):
    """`counts[k]` components of kind k, in that order, each ½zᵀ·hessians[k]·z + offsets[k]ᵀz + levels[k].

    Only the symmetric part of a Hessian counts. With `split` it is a game, in which x is the first `split`
    coordinates of z and y is the rest."""

    def __init__(
        self,
        hessians: Numbers,
        offsets: Numbers,
        start: Numbers,
        *,
        counts: Sequence[int] | None = None,
        levels: Numbers | None = None,
        split: int | None = None,
        name: str = "quadratic",
    ) -> None:
        self.name, self.split = name, split
        self.offsets = rationals(offsets, "offsets", (None, None), rounded=self.rounded)
        kinds, d = self.offsets.shape
        if d > MAX_DIMENSION or kinds * d * d > MAX_ENTRIES:
            raise TooLarge(f"the limits are {MAX_DIMENSION} dimensions and {MAX_ENTRIES:,} entries of Hessians")
        if split is not None and not (isinstance(split, int) and 0 < split < d):
            raise InputError(f"split, the length of x, must be a whole number between 0 and {d}")
        given = rationals(hessians, "hessians", (kinds, d, d), rounded=self.rounded)
        self.hessians = (given + given.swapaxes(1, 2)) / 2
        self.levels = rationals([0] * kinds if levels is None else levels, "levels", (kinds,), rounded=self.rounded)
        self.start = rationals(start, "the start", (d,), rounded=self.rounded)
        self._given_counts = read_counts(counts, kinds)
        self.n = sum(self._given_counts)

    def _counts(self) -> list[int]:
        return self._given_counts

    @cached_property
    def shared(self) -> bool:
        return bool((self.hessians == self.hessians[0]).all())

    @cached_property
    def _lifted(self) -> dict[bool, tuple[Array, Array, Array]]:
        return {}

    def _tables(self, exact: bool) -> tuple[Array, Array, Array]:
        if exact not in self._lifted:
            self._lifted[exact] = lift(self.hessians, exact), lift(self.offsets, exact), lift(self.levels, exact)
        return self._lifted[exact]

    def gradient(self, i: Index, z: Array) -> Array:
        hessians, offsets, _ = self._tables(is_exact(z))
        kind = self.kind(i)
        return np.asarray(apply(hessians[kind], z) + offsets[kind])

    def value(self, i: Index, z: Array) -> Array:
        hessians, offsets, levels = self._tables(is_exact(z))
        kind = self.kind(i)
        return np.asarray(dot(apply(hessians[kind], z) / 2 + offsets[kind], z) + levels[kind])

    def components(self, exact: bool) -> tuple[Array, Array]:
        hessians, offsets, _ = self._tables(exact)
        return hessians[:1] if self.shared else hessians, offsets

    def _rows(self, exact: bool) -> Array:
        """[H_k c_k] for each kind."""
        hessians, offsets, _ = self._tables(exact)
        return np.concatenate([hessians, offsets[..., None]], axis=2)

    def _offset_covariance(self, exact: bool) -> Array:
        offsets, shares = self._tables(exact)[1], self.shares(exact)
        spread = offsets - shares @ offsets
        return np.asarray(spread.T * shares @ spread)


class RationalQuadratic(QuadraticKinds, AffineProblem):
    """See `QuadraticKinds`. Numbers are read as decimals and kept exact."""

    tolerate = False

    def arguments(self) -> dict[str, object]:
        tables = {"hessians": self.hessians, "offsets": self.offsets, "levels": self.levels}
        return {"counts": self.counts, **tables, "start": self.start, "split": self.split}

    @cached_property
    def _distinct_hessians(self) -> list[Matrix]:
        return [exact(hessian) for hessian in self.components(exact=True)[0]]

    def _mean(self) -> Matrix:
        return exact(np.tensordot(self.shares(True), self._rows(True), axes=1))

    def _second_moment(self, rows: slice) -> Matrix:
        block = self._rows(True)[:, rows]
        weighted = block * self.shares(True)[:, None, None]
        return exact(weighted.reshape(-1, self.d + 1)).transpose() * exact(block.reshape(-1, self.d + 1))

    def _loss_at_zero(self) -> Fraction:
        return from_fmpq(self.shares(True) @ self._tables(True)[2])

    def _covariance(self) -> Matrix | None:
        return exact(self._offset_covariance(True)) if self.shared else None

    def _smoothness(self) -> Constant:
        return norm_bound(self._distinct_hessians, "largest eigenvalue of any component, re-checked exactly")

    def _nonconvex_component(self) -> str | None:
        for kind, hessian in enumerate(self._distinct_hessians):
            if not is_psd(hessian):
                return f"component {self.kind_starts[kind]} has a negative eigenvalue"
        return None

    def _strong_convexity(self) -> Constant | None:
        return least_eigenvalue(self._distinct_hessians, "least eigenvalue of any component, re-checked exactly")

    def largest_gradient(self) -> Real:
        gradients = self.gradient(self.kind_starts, lift(self.start, True))
        return sqrt_up(from_fmpq(dot(gradients, gradients).max()))
