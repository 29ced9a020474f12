"""What logistic regression and least squares share. Sparse data stays sparse."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from shufflecheck_problems.base import Problem, numbers
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import Array, lift, round_up, to_fmpq

MAX_FEATURES = 10**7
# Covers the rounding of a sum of up to MAX_FEATURES positive terms.
MARGIN = 1 + 1e-8
CLOSED = "closed form, rounded up"


class LinearModel(Problem):
    """f_i depends on w through x_iᵀw."""

    def __init__(self, X: Any, y: Any, w0: Any = None, *, name: str = "data") -> None:
        rows: Any = X if sparse.issparse(X) else numbers(X, "X", (None, None))
        self.X: Any = sparse.csr_array(rows, dtype=np.float64)
        self.name, (self.n, d) = name, self.X.shape
        if d > MAX_FEATURES:
            raise TooLarge(f"the data has {d:,} features; the limit is {MAX_FEATURES:,}")
        if not self.X.has_canonical_format:
            self.X = self.X.copy()
            self.X.sum_duplicates()
        if self.X.nnz:
            numbers(self.X.data, "X's stored values", (None,))
        self.y = numbers(np.ravel(y) if np.shape(y) == (self.n, 1) else y, "y", (self.n,))
        self.start = numbers(np.zeros(d) if w0 is None else w0, "w0", (d,))

    @cached_property
    def compact(self) -> Any:
        """X as an array if more than half of it is nonzero: that is about as small, and faster."""
        return self.X.toarray() if 2 * self.X.nnz > self.n * self.d else self.X

    def _slope(self, score: Any, label: Any) -> Any:
        """The derivative of a row's loss by its score."""
        raise NotImplementedError

    def _common_gradient(self, z: Array) -> Array:
        return 0 * z

    def gradient(self, i: int, z: Array) -> Array:
        span = slice(self.X.indptr[i], self.X.indptr[i + 1])
        columns, row, label = self.X.indices[span], self.X.data[span], self.y[i]
        if z.dtype == object:
            row, label = lift(row, True), to_fmpq(label)
        gradient = self._common_gradient(z)
        if len(columns):
            gradient[columns] += self._slope(row @ z[columns], label) * row
        return gradient

    def projections(self, z: Array, direction: Array) -> Array:
        return np.asarray(self._slope(self.X @ z, self.y) * (self.X @ direction))

    @cached_property
    def _row_norms_sq(self) -> Array:
        return np.asarray(self.X.power(2).sum(axis=1))

    @cached_property
    def _norms_are_exact(self) -> bool:
        return bool((self.X.data == np.round(self.X.data)).all() and self._row_norms_sq.max() < 2**26)

    def _largest_row_sq(self) -> Fraction:
        """max ‖x_i‖², exactly if few rows come near it."""
        if self._norms_are_exact:
            return Fraction(self._row_norms_sq.max())
        near = np.flatnonzero(self._row_norms_sq * MARGIN >= self._row_norms_sq.max())
        rows = self.X[near]
        if rows.nnz > 20_000:
            return round_up(self._row_norms_sq.max() * MARGIN)
        return max(sum((Fraction(x) ** 2 for x in row), Fraction(0)) for row in np.split(rows.data, rows.indptr[1:-1]))

    def _in_groups(self, points: Array) -> list[Array]:
        """Few enough points at once that their scores fit in memory."""
        return np.array_split(points, min(len(points), math.ceil(len(points) * self.n / 2**19)))
