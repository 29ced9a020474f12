"""What a quadratic's mean Hessian implies: rank, minimisers and the least nonzero eigenvalue."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from shufflecheck_problems.certificate import RANK_TOLERANCE, Constant, confirmed
from shufflecheck_problems.matrices import Matrix, exact, floats, identity, is_psd, is_zero, null_space, part
from shufflecheck_problems.rational import round_up, to_fmpq


class Spectrum:
    """A symmetric rational matrix. If it is singular only to within rounding, `matrix` is a nearby
    one that is singular exactly, and `tolerant` is set."""

    def __init__(self, matrix: Matrix, scale: float = 0.0) -> None:
        eigenvalues, vectors = np.linalg.eigh(floats(matrix))
        self.scale = max(scale, float(np.abs(eigenvalues).max()))
        kept = np.abs(eigenvalues) > RANK_TOLERANCE * self.scale
        self.eigenvalues, self._range = eigenvalues[kept], vectors[:, kept]
        self.matrix, self.tolerant = matrix, False
        self._pivots, self.null = null_space(matrix)
        if len(self._pivots) != len(self.eigenvalues):
            basis = exact(self._range)
            self.matrix = basis * exact(np.diag(self.eigenvalues)) * basis.transpose()
            self._pivots, self.null = null_space(self.matrix)
            self.tolerant = True

    @property
    def singular(self) -> bool:
        return bool(self.null.ncols())

    def null_part(self, columns: Matrix) -> Matrix:
        """The orthogonal projection on the null space."""
        if not self.singular:
            return columns * 0
        return self.null * (self.null.transpose() * self.null).solve(self.null.transpose() * columns)

    def solve(self, columns: Matrix, scale: float = 0.0) -> Matrix | None:
        """matrix⁺·columns, or None if they are outside its range by more than the tolerance."""
        outside = self.null_part(columns)
        if not is_zero(outside):
            size = max(scale, np.abs(floats(columns)).max())
            # Rounding a matrix turns its range by up to its condition number times the rounding.
            turn = self.scale / np.abs(self.eigenvalues).min(initial=np.inf) * 1e-15
            if np.abs(floats(outside)).max() > max(RANK_TOLERANCE, min(turn, 1e-8)) * size:
                return None
            self.tolerant = True
        if not self._pivots:
            return columns * 0
        inside = part(columns - outside, self._pivots, slice(None))
        on_pivots = part(self.matrix, self._pivots, self._pivots).solve(inside)
        solution = exact(np.eye(self.matrix.nrows())[:, self._pivots]) * on_pivots
        return solution - self.null_part(solution)

    @cached_property
    def least_nonzero(self) -> Fraction | None:
        """A positive lower bound on the nonzero eigenvalues. It proves that none is negative."""
        if not len(self.eigenvalues) or self.eigenvalues[0] < 0:
            return None
        lifted = self.matrix + self.null * self.null.transpose() * to_fmpq(round_up(2 * self.scale, 1))
        unit = identity(lifted.nrows())
        return confirmed(self.eigenvalues[0], lambda mu: is_psd(lifted - unit * to_fmpq(mu)), lower=True)

    @property
    def semidefinite(self) -> bool:
        return not len(self.eigenvalues) or self.least_nonzero is not None

    def pl_constant(self, smoothness: Fraction) -> Constant:
        if self.least_nonzero is None:
            return Constant(smoothness, "the matrix is 0, so any value is valid", free=True)
        return Constant(self.least_nonzero, "least nonzero eigenvalue, re-checked exactly")
