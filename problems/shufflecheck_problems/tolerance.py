"""A user's matrix in floats, which may be singular only to within rounding. What rests on this never refutes."""

from functools import cached_property

import numpy as np

from shufflecheck_problems.certificate import RANK_TOLERANCE, Constant
from shufflecheck_problems.matrices import Matrix, exact, floats, is_zero
from shufflecheck_problems.spectrum import Spectrum, at_least, lower_bound


class TolerantSpectrum(Spectrum):
    """If the matrix is singular only to within rounding, `matrix` is a nearby one that is singular exactly, and
    `tolerant` is set."""

    def __init__(self, matrix: Matrix, scale: float = 0.0) -> None:
        eigenvalues, vectors = np.linalg.eigh(floats(matrix))
        self._scale = max(scale, float(np.abs(eigenvalues).max()))
        kept = np.abs(eigenvalues) > RANK_TOLERANCE * self._scale
        self._eigenvalues = eigenvalues[kept]
        super().__init__(matrix)
        if len(self._pivots) != len(self._eigenvalues):
            basis = exact(vectors[:, kept])
            super().__init__(basis * exact(np.diag(self._eigenvalues)) * basis.transpose())
            self.tolerant = True

    def solve(self, columns: Matrix, scale: float = 0.0) -> Matrix | None:
        outside = self.null_part(columns)
        if not is_zero(outside):
            size = max(scale, np.abs(floats(columns)).max())
            # Rounding a matrix turns its range by up to its condition number times the rounding.
            turn = self._scale / np.abs(self._eigenvalues).min(initial=np.inf) * 1e-15
            if np.abs(floats(outside)).max() > max(RANK_TOLERANCE, min(turn, 1e-8)) * size:
                return None
            self.tolerant = True
        return super().solve(columns - outside)

    @cached_property
    def least_nonzero(self) -> Constant | None:
        if not self._pivots or self._eigenvalues[0] < 0:
            return None
        how = "least nonzero eigenvalue, re-checked exactly"
        return lower_bound(self._eigenvalues[0], lambda mu: at_least(self._lifted, mu), how)

    @cached_property
    def semidefinite(self) -> bool:
        return not self._pivots or self.least_nonzero is not None
