"""f_i(w) = ½wᵀA_i w + b_iᵀw, with a user's float64 entries, each taken at its exact value.

L and μ are extreme eigenvalues of the A_i. Floats propose them. A component that is clearly inside the bound is
confirmed by a Cholesky factorisation with a proven margin, and each of the others exactly.
"""

from fractions import Fraction
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import Index, run_lengths
from shufflecheck_problems.certificate import RANK_TOLERANCE, Constant, confirmed
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.float_matrices import clearly_definite, exact_mean, gram, norms_within
from shufflecheck_problems.matrices import Matrix, entries, exact
from shufflecheck_problems.quadratic_base import MAX_DIMENSION, AffineProblem, apply
from shufflecheck_problems.rational import Array, Numbers, dot, is_exact, lift, to_fmpq
from shufflecheck_problems.reading import numbers, real_array
from shufflecheck_problems.spectrum import at_least, lower_bound


def matrix_stack(values: Numbers, name: str, n: int, shape: tuple[int, int]) -> Array:
    """n matrices, or one that all components share, as a stack of n or of 1."""
    array = real_array(values, name)
    stack = numbers(array, name, shape)[None] if array.ndim == 2 else numbers(array, name, (n, *shape))
    return stack[:1].copy() if (stack == stack[0]).all() else stack


def symmetric(stack: Array) -> Array:
    return np.asarray((stack + stack.swapaxes(1, 2)) / 2)


class Quadratic(AffineProblem):
    """A is (n, d, d), or (d, d) if it is shared; only its symmetric part counts. b is (n, d)."""

    def __init__(self, A: Numbers, b: Numbers, w0: Numbers, *, name: str = "quadratic") -> None:
        self.name, self.offsets = name, numbers(b, "b", (None, None))
        self.n, d = self.offsets.shape
        if d > MAX_DIMENSION:
            raise TooLarge(f"a quadratic is limited to {MAX_DIMENSION} dimensions, and this has {d}")
        self.hessians = symmetric(matrix_stack(A, "A", self.n, (d, d)))
        self.start = numbers(w0, "w0", (d,))

    @property
    def shared(self) -> bool:
        return len(self.hessians) == 1

    def arguments(self) -> dict[str, object]:
        return {"A": self.hessians[0] if self.shared else self.hessians, "b": self.offsets, "w0": self.start}

    def _counts(self) -> list[int]:
        changes = (self.offsets[1:] != self.offsets[:-1]).any(axis=1)
        if not self.shared:
            changes |= (self.hessians[1:] != self.hessians[:-1]).any(axis=(1, 2))
        return run_lengths(changes)

    def _component(self, i: Index, exact: bool) -> tuple[Array, Array]:
        hessian, offset = self.hessians[0 if self.shared else i], self.offsets[i]
        if exact:
            return lift(hessian, True), lift(offset, True)
        return hessian, offset

    def gradient(self, i: Index, z: Array) -> Array:
        hessian, offset = self._component(i, is_exact(z))
        return np.asarray(apply(hessian, z) + offset)

    def value(self, i: Index, z: Array) -> Array:
        hessian, offset = self._component(i, is_exact(z))
        return dot(apply(hessian, z) / 2 + offset, z)

    def gradients(self, z: Array) -> Array:
        return np.asarray(self.hessians @ z + self.offsets)

    def components(self, exact: bool) -> tuple[Array, Array]:
        hessians = self.hessians if self.shared else self.hessians[self.kind_starts]
        return lift(hessians, exact), lift(self.offsets[self.kind_starts], exact)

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
        return Constant(bound, "largest eigenvalue of any component, re-checked by factorisation", test=valid)

    def _at_least(self, bound: Fraction) -> bool:
        """Whether no component has an eigenvalue below `bound`."""
        scale = np.abs(self._eigenvalues).max(axis=1)
        near = self._eigenvalues[:, 0] < float(bound) + 1e-10 * scale + 1e-200
        shift = np.nextafter(float(bound), np.inf) * np.eye(self.d)
        return clearly_definite(self.hessians[~near] - shift) and all(
            at_least(exact(hessian), bound) for hessian in np.unique(self.hessians[near], axis=0)
        )

    def _nonconvex_component(self) -> str | None:
        least = self._eigenvalues[:, 0]
        if least.min() < -RANK_TOLERANCE * np.abs(self._eigenvalues).max():
            return f"component {least.argmin()} has the eigenvalue {least.min():.3g}"
        return None

    def _convex_exactly(self) -> bool:
        return self._at_least(Fraction(0))

    def _strong_convexity(self) -> Constant | None:
        least = float(self._eigenvalues[:, 0].min())
        if least <= RANK_TOLERANCE * np.abs(self._eigenvalues).max():
            return None
        return lower_bound(least, self._at_least, "least eigenvalue of any component, re-checked exactly")

    def largest_gradient(self) -> float:
        terms = np.abs(self.hessians) @ np.abs(self.start) + np.abs(self.offsets)
        return float(np.linalg.norm(np.abs(self.gradients(self.start)) + 1e-12 * terms, axis=1).max())
