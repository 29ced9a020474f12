"""What logistic regression and least squares share. Sparse data stays sparse."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Self, TypeAlias, cast

import numpy as np
from scipy import sparse

from shufflecheck_problems.base import Index, Problem, each_point, run_lengths
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import Array, Numbers, is_exact, lift, round_up
from shufflecheck_problems.reading import numbers, real_array

MAX_FEATURES = 10**7
# Covers the rounding of a sum of up to MAX_FEATURES positive terms.
MARGIN = 1 + 1e-8
# Fewer unused features than this cost too little to be worth merging.
_MANY_UNUSED = 1000
CLOSED = "closed form, rounded up"

Data: TypeAlias = Numbers | sparse.sparray | sparse.spmatrix


class LinearModel(Problem):
    """f_i depends on w through x_iᵀw."""

    copies: Array | float = 1.0
    """How many features each column stands for. See `condensed`."""

    def __init__(self, X: Data, y: Numbers, w0: Numbers | None = None, *, name: str = "data") -> None:
        rows = X if isinstance(X, sparse.sparray | sparse.spmatrix) else numbers(X, "X", (None, None))
        self.X: sparse.csr_array = sparse.csr_array(cast(Array, rows), dtype=np.float64)
        self.name, (self.n, d) = name, self.X.shape
        if d > MAX_FEATURES:
            raise TooLarge(f"the data has {d:,} features; the limit is {MAX_FEATURES:,}")
        if not self.X.has_canonical_format:
            self.X = self.X.copy()
            self.X.sum_duplicates()
        if self.X.nnz:
            numbers(self.X.data, "X's stored values", (None,))
        labels = real_array(y, "y")
        self.y = numbers(labels[:, 0] if labels.shape == (self.n, 1) else labels, "y", (self.n,))
        self.start = numbers(np.zeros(d) if w0 is None else w0, "w0", (d,))

    @cached_property
    def compact(self) -> Array | sparse.csr_array:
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

    def arguments(self) -> dict[str, object]:
        return {"X": self.X.toarray(), "y": self.y, "w0": self.start}

    def _counts(self) -> list[int]:
        # Rows whose scores at some point differ are different, so only the other neighbours need comparing.
        scores = self.X @ np.cos(np.arange(self.d))
        changes = (scores[1:] != scores[:-1]) | (self.y[1:] != self.y[:-1])
        doubtful = np.flatnonzero(~changes)
        differences = self.X[doubtful + 1] - self.X[doubtful]
        differences.eliminate_zeros()
        changes[doubtful] = np.diff(differences.indptr) > 0
        return run_lengths(changes)

    @abstractmethod
    def _loss(self, score: Array, label: Array) -> Array:
        """A row's loss, from its score x_iᵀw."""

    @abstractmethod
    def _slope(self, score: Array, label: Array) -> Array:
        """The derivative of a row's loss by its score."""

    def _common_value(self, z: Array) -> Array:
        """Of the term that all components share."""
        return lift(np.zeros(z.shape[:-1]), is_exact(z))

    def _common_gradient(self, z: Array) -> Array:
        return np.asarray(0 * z)

    def _row(self, i: int, z: Array) -> tuple[Array, Array, Array, Array]:
        """Its columns, its entries, its score and its label."""
        span = slice(self.X.indptr[i], self.X.indptr[i + 1])
        columns, row, label = self.X.indices[span], self.X.data[span], self.y[i]
        if is_exact(z):
            row, label = lift(row, True), lift(label, True)
        return columns, row, row @ z[columns], label

    def _one_gradient(self, i: int, z: Array) -> Array:
        columns, row, score, label = self._row(i, z)
        gradient = self._common_gradient(z)
        gradient[columns] += self._slope(score, label) * row
        return gradient

    def _one_value(self, i: int, z: Array) -> Array:
        _, _, score, label = self._row(i, z)
        return np.asarray(self._loss(score, label) + self._common_value(z))

    def gradient(self, i: Index, z: Array) -> Array:
        if z.ndim == 1 and not isinstance(i, np.ndarray):
            return self._one_gradient(int(i), z)
        return each_point(self._one_gradient, i, z, (self.d,))

    def value(self, i: Index, z: Array) -> Array:
        return each_point(self._one_value, i, z, ())

    def _scores(self, z: Array) -> Iterator[Array]:
        """Of all rows, at the points of z in groups, one point a row."""
        return (group @ self.compact.T for group in self._in_groups(z.reshape(-1, self.d)))

    def mean_gradient(self, z: Array) -> Array:
        if is_exact(z):
            return Problem.mean_gradient(self, z)
        sums = np.concatenate([self._slope(scores, self.y) @ self.compact for scores in self._scores(z)])
        return np.asarray(sums.reshape(z.shape) / self.n + self._common_gradient(z))

    def mean_value(self, z: Array) -> Array:
        if is_exact(z):
            return Problem.mean_value(self, z)
        means = np.concatenate([self._loss(scores, self.y).mean(axis=1) for scores in self._scores(z)])
        return np.asarray(means.reshape(z.shape[:-1]) + self._common_value(z))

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
