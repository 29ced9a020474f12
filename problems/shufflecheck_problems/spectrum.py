"""What a symmetric rational matrix implies, exactly: its null space, solutions, and bounds on its eigenvalues.

Floats propose each bound, and a test of semidefiniteness decides: all eigenvalues of M are at least μ exactly if
M − μI is positive semidefinite. To bound only the nonzero ones, the null space is first lifted out of the way.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from shufflecheck_problems.certificate import Constant, confirmed
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.matrices import ALL, Matrix, exact, floats, identity, is_psd, is_zero, null_space, part
from shufflecheck_problems.rational import round_up, to_fmpq


def at_least(matrix: Matrix, bound: Fraction) -> bool:
    """Whether no eigenvalue is below `bound`."""
    return is_psd(matrix - identity(matrix.nrows()) * to_fmpq(bound))


def largest_eigenvalue_size(matrix: Matrix) -> float:
    return float(np.abs(np.linalg.eigvalsh(floats(matrix))).max())


def norm_bound(matrices: Sequence[Matrix], how: str) -> Constant:
    """A bound on the norm of each of these symmetric matrices."""
    if all(map(is_zero, matrices)):
        return Constant(Fraction(1), "the gradient is constant, so any value is valid", free=True)

    def valid(bound: Fraction) -> bool:
        return all(at_least(matrix, -bound) and at_least(-matrix, -bound) for matrix in matrices)

    bound = confirmed(max(map(largest_eigenvalue_size, matrices)), valid)
    if bound is None:
        raise InputError("the Hessians are too small for float64: rescale the problem")
    return Constant(bound, how, test=valid)


def lower_bound(estimate: float, valid: Callable[[Fraction], bool], how: str) -> Constant | None:
    """A positive constant just below the estimate that passes the exact test."""
    bound = confirmed(estimate, valid, lower=True)
    return Constant(bound, how, test=valid) if bound else None


def least_eigenvalue(matrices: Sequence[Matrix], how: str) -> Constant | None:
    """A positive lower bound on the eigenvalues of each of these symmetric matrices, if they are definite."""
    if any(matrix.rank() < matrix.nrows() for matrix in matrices):
        return None
    # Floats resolve the largest eigenvalue of the inverse, however small the least one of the matrix is.
    estimate = 1 / max(largest_eigenvalue_size(matrix.inv()) for matrix in matrices)
    return lower_bound(estimate, lambda bound: all(at_least(matrix, bound) for matrix in matrices), how)


class Spectrum:
    tolerant = False
    """Whether anything was taken for 0 that is not. Only `TolerantSpectrum` does that."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._pivots, self.null = null_space(matrix)

    @property
    def singular(self) -> bool:
        return bool(self.null.ncols())

    @cached_property
    def semidefinite(self) -> bool:
        return is_psd(self.matrix)

    def null_part(self, columns: Matrix) -> Matrix:
        """The orthogonal projection on the null space."""
        if not self.singular:
            return columns * 0
        return self.null * (self.null.transpose() * self.null).solve(self.null.transpose() * columns)

    def solve(self, columns: Matrix, scale: float = 0.0) -> Matrix | None:
        """matrix⁺·columns, or None if they are outside its range. `scale` matters only with a tolerance."""
        if not is_zero(self.null_part(columns)):
            return None
        if not self._pivots:
            return columns * 0
        on_pivots = part(self.matrix, self._pivots, self._pivots).solve(part(columns, self._pivots, ALL))
        solution = exact(np.eye(self.matrix.nrows())[:, self._pivots]) * on_pivots
        return solution - self.null_part(solution)

    @cached_property
    def _lifted(self) -> Matrix:
        """The matrix with its zero eigenvalues raised above the others. The null basis has NᵀN ⪰ I."""
        height = round_up(2 * largest_eigenvalue_size(self.matrix), 1)
        return self.matrix + self.null * self.null.transpose() * to_fmpq(height)

    @cached_property
    def least_nonzero(self) -> Constant | None:
        """A positive lower bound on the nonzero eigenvalues, if there are any and they are positive."""
        return least_eigenvalue([self._lifted], "least nonzero eigenvalue, re-checked exactly")

    def pl_constant(self, smoothness: Fraction) -> Constant | None:
        """The PŁ constant of a convex quadratic that has this Hessian and a minimiser."""
        if not self._pivots:
            return Constant(smoothness, "the matrix is 0, so any value is valid", free=True)
        return self.least_nonzero
