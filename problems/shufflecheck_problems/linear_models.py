"""What logistic regression and least squares share. Sparse data stays sparse."""

import copy
import math
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from shufflecheck_problems.base import Problem, numbers
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import Array, lift, round_up, to_fmpq

MAX_FEATURES = 10**7
# Covers the rounding of a sum of up to MAX_FEATURES positive terms.
MARGIN = 1 + 1e-8
# Fewer unused features than this cost too little to be worth merging.
_MANY_UNUSED = 1000
CLOSED = "closed form, rounded up"


class LinearModel(Problem):
    """f_i depends on w through x_iᵀw."""

    copies: Array | float = 1.0
    """How many features each column stands for. See `condensed`."""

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

    @cached_property
    def condensed(self) -> Self:
        """The same problem, with one column for all the features that never occur and have the same start.

        A method that treats each coordinate on its own moves those features alike, so `measures` is the same on both.
        Distances and the certificate are not, but the problem is then too wide for constants that hold on a ball."""
        occurring = np.unique(self.X.indices)
        if self.d - len(occurring) < max(len(occurring), _MANY_UNUSED):
            return self
        if self.start.min() == self.start.max():
            starts, counts = self.start[:1], np.array([self.d - len(occurring)])
        else:
            starts, counts = np.unique(np.delete(self.start, occurring), return_counts=True)
        other = copy.copy(self)
        other.start = np.concatenate([self.start[occurring], starts])
        other.copies = np.concatenate([np.ones(len(occurring)), counts])
        columns = occurring.searchsorted(self.X.indices)
        other.X = sparse.csr_array((self.X.data, columns, self.X.indptr), shape=(self.n, len(other.start)))
        return other

    @property
    def features(self) -> int:
        """The dimension, with every feature that a column stands for."""
        return self.d if isinstance(self.copies, float) else int(self.copies.sum())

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
