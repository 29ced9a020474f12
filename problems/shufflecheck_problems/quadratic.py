"""f_i(w) = ½wᵀA_i w + b_iᵀw."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from shufflecheck_problems.base import numbers
from shufflecheck_problems.certificate import RANK_TOLERANCE, Constant, confirmed
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.matrices import (
    Matrix,
    clearly_definite,
    entries,
    exact,
    exact_mean,
    gram,
    identity,
    is_psd,
    norms_within,
)
from shufflecheck_problems.quadratic_base import AffineProblem
from shufflecheck_problems.rational import Array, lift, to_fmpq

MAX_DIMENSION = 400


def matrix_stack(values: Any, name: str, n: int, shape: tuple[int, int]) -> Array:
    """n matrices, or one that all components share, as a stack of n or of 1."""
    stack = numbers(values, name, shape)[None] if np.ndim(values) == 2 else numbers(values, name, (n, *shape))
    return stack[:1].copy() if (stack == stack[0]).all() else stack


def symmetric(stack: Array) -> Array:
    return np.asarray((stack + stack.swapaxes(1, 2)) / 2)


class Quadratic(AffineProblem):
    """A is (n, d, d), or (d, d) if it is shared; only its symmetric part counts. b is (n, d)."""

    def __init__(self, A: Any, b: Any, w0: Any, *, name: str = "quadratic") -> None:
        self.name, self.offsets = name, numbers(b, "b", (None, None))
        self.n, d = self.offsets.shape
        if d > MAX_DIMENSION:
            raise TooLarge(f"a quadratic is limited to {MAX_DIMENSION} dimensions, and this has {d}")
        self.hessians = symmetric(matrix_stack(A, "A", self.n, (d, d)))
        self.start = numbers(w0, "w0", (d,))

    @property
    def shared(self) -> bool:
        return len(self.hessians) == 1

    def gradient(self, i: int, z: Array) -> Array:
        hessian, offset = self.hessians[0 if self.shared else i], self.offsets[i]
        if z.dtype == object:
            hessian, offset = lift(hessian, True), lift(offset, True)
        return np.asarray(hessian @ z + offset)

    def gradients(self, z: Array) -> Array:
        return np.asarray(self.hessians @ z + self.offsets)

    def components(self, exact: bool) -> tuple[Array, Array]:
        return lift(self.hessians, exact), lift(self.offsets, exact)

    def _mean(self) -> Matrix:
        return exact(np.column_stack([exact_mean(self.hessians), exact_mean(self.offsets)]))

    def _second_moment(self, rows: slice) -> Matrix:
        if not self.shared:
            stacked = np.concatenate([self.hessians, self.offsets[..., None]], axis=2)[:, rows]
            flat = stacked.reshape(-1, self.d + 1)
            return gram(flat, flat) / self.n
        mean = exact(entries(self.mean)[rows])
        second = mean.transpose() * mean
        second[self.d, self.d] = entries(self._offset_moment).diagonal()[rows].sum()
        return second

    @cached_property
    def _offset_moment(self) -> Matrix:
        return gram(self.offsets, self.offsets) / self.n

    def _covariance(self) -> Matrix | None:
        mean = exact(entries(self.mean)[:, -1])
        return self._offset_moment - mean * mean.transpose() if self.shared else None

    def _offset_scale(self) -> float:
        return float(np.abs(self.offsets).max())

    @cached_property
    def _eigenvalues(self) -> Array:
        return np.asarray(np.linalg.eigvalsh(self.hessians))

    def _smoothness(self) -> Constant:
        norms = np.abs(self._eigenvalues).max(axis=1)
        if not self.hessians.any():
            return Constant(Fraction(1), "the gradients are constant, so any value is valid", free=True)

        def valid(bound: Fraction) -> bool:
            suspects = np.flatnonzero(norms > float(bound) * (1 - 1e-10))
            # A slightly larger bound is cheaper than thousands of exact tests.
            cheap = len(np.unique(self.hessians[suspects], axis=0)) * self.d**2 <= 50_000
            return cheap and norms_within(self.hessians, to_fmpq(bound), suspects)

        bound = confirmed(float(norms.max()), valid)
        if bound is None:
            raise InputError("the Hessians are too small for float64: rescale the problem")
        return Constant(bound, "largest eigenvalue of any component, re-checked by factorisation")

    def _at_least(self, bound: Fraction) -> bool:
        """Whether no component has an eigenvalue below `bound`."""
        scale = np.abs(self._eigenvalues).max(axis=1)
        near = self._eigenvalues[:, 0] < float(bound) + 1e-10 * scale + 1e-200
        shift = np.nextafter(float(bound), np.inf) * np.eye(self.d)
        return clearly_definite(self.hessians[~near] - shift) and all(
            is_psd(exact(hessian) - identity(self.d) * to_fmpq(bound))
            for hessian in np.unique(self.hessians[near], axis=0)
        )

    def _nonconvex_component(self) -> str | None:
        least = self._eigenvalues[:, 0]
        if least.min() < -RANK_TOLERANCE * np.abs(self._eigenvalues).max():
            return f"component {least.argmin()} has the eigenvalue {least.min():.3g}"
        return None

    def _convex_exactly(self) -> bool:
        return self._at_least(Fraction(0))

    def _strong_convexity(self) -> Fraction | None:
        least = float(self._eigenvalues[:, 0].min())
        singular = least <= RANK_TOLERANCE * np.abs(self._eigenvalues).max()
        return None if singular else confirmed(least, self._at_least, lower=True)

    def _largest_gradient(self) -> float:
        terms = np.abs(self.hessians) @ np.abs(self.start) + np.abs(self.offsets)
        return float(np.linalg.norm(np.abs(self.gradients(self.start)) + 1e-12 * terms, axis=1).max())
