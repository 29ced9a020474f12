"""Least squares: a quadratic whose Hessians x_i·x_iᵀ have rank one, so L = max ‖x_i‖².

Its mean is an exact Gram matrix of the data. Past `MAX_DIMENSION` features that is too large, and only F* ≥ 0 is used.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from shufflecheck_problems.base import AffineField, Region
from shufflecheck_problems.certificate import Certificate, Constant, known
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.float_matrices import gram
from shufflecheck_problems.linear_models import CLOSED, MARGIN, Data, LinearModel
from shufflecheck_problems.matrices import ALL, LAST, LINEAR, Matrix, exact, part
from shufflecheck_problems.quadratic_analysis import Analysis
from shufflecheck_problems.quadratic_base import MAX_DIMENSION, AffineProblem
from shufflecheck_problems.rational import Array, Numbers, Real, from_fmpq, lift, round_up

# The variance holds fourth powers of the data, and their sums must stay within float64.
MAX_SCALE = 1e70
MAX_HESSIAN_ENTRIES = 10**7


class LeastSquares(LinearModel, AffineProblem):
    """f_i = ½(x_iᵀw − y_i)²."""

    def __init__(self, X: Data, y: Numbers, w0: Numbers | None = None, *, name: str = "data") -> None:
        super().__init__(X, y, w0, name=name)
        features = np.abs(self.X.data).max(initial=0)
        largest = max(features, np.abs(self.y).max())
        if largest > MAX_SCALE:
            raise TooLarge(f"least squares takes numbers up to {MAX_SCALE:g}, not {largest:g}: rescale the data")
        if 0 < features < 1 / MAX_SCALE:
            raise TooLarge(f"least squares needs a feature of at least {1 / MAX_SCALE:g} in size: rescale the data")

    def _loss(self, score: Array, label: Array) -> Array:
        return np.asarray((score - label) * (score - label) / 2)

    def _slope(self, score: Array, label: Array) -> Array:
        return np.asarray(score - label)

    def mean_gradient(self, z: Array) -> Array:
        family = AffineProblem if self.optimum_known else LinearModel
        return family.mean_gradient(self, z)

    def mean_value(self, z: Array) -> Array:
        family = AffineProblem if self.optimum_known else LinearModel
        return family.mean_value(self, z)

    @cached_property
    def analysis(self) -> Analysis:
        if not self.optimum_known:
            raise self._lacks(f"its minimiser: finding that exactly is limited to {MAX_DIMENSION} features")
        return super().analysis

    @property
    def optimum_known(self) -> bool:  # type: ignore[override]
        return self.features <= MAX_DIMENSION

    @cached_property
    def _rows(self) -> sparse.csr_array:
        """(x_i, −y_i), so that f_i = ½(row·(w, 1))²."""
        return sparse.hstack([self.X, sparse.csr_array(-self.y[:, None])], format="csr")

    def measures(self, points: Array) -> dict[str, Array]:
        if self.optimum_known:
            return AffineProblem.measures(self, points)
        residuals = (self.X @ group.T - self.y[:, None] for group in self._in_groups(points))
        parts = [[(r * r).mean(axis=0) / 2, ((self.X.T @ r / self.n) ** 2).sum(axis=0)] for r in residuals]
        loss, grad_sq = np.concatenate(parts, axis=1)
        return {"loss": loss, "grad_sq": grad_sq, "gap": loss}

    @property
    def rigorous(self) -> bool:  # type: ignore[override]
        return self.optimum_known

    def _certify(self) -> Certificate:
        if self.optimum_known:
            return super()._certify()
        sizes = abs(self.X) @ np.abs(self.start) + np.abs(self.y)
        residuals = np.abs(self.X @ self.start - self.y) + 1e-8 * sizes
        gradient = np.abs(self.X.T @ (self.X @ self.start - self.y)) + 2e-8 * (abs(self.X).T @ sizes)
        constants = {
            "L": self.smoothness,
            "Delta": Constant(round_up(np.mean(residuals**2) / 2 * MARGIN), "F(w₀), since F* ≥ 0"),
            "g0": Constant(round_up(float(np.linalg.norm(gradient)) / self.n * MARGIN), CLOSED),
        }
        reason = f"certifying it is limited to {MAX_DIMENSION} features"
        failures = dict.fromkeys(("variance", "bounded-gradient", "pl", "convex", "strongly-convex"), reason)
        return Certificate(False, constants, None, failures)

    def on_ball(self, radius: Real) -> Certificate:
        return super().on_ball(radius) if self.optimum_known else self.certificate

    @property
    def _small(self) -> bool:
        hessians = 1 if self._row_signs is not None else len(self.counts)
        return self.optimum_known and (hessians * self.d + len(self.counts)) * self.d <= MAX_HESSIAN_ENTRIES

    def convexity(self) -> dict[str, Real]:
        return super().convexity() if self.optimum_known else {"mu": 0, "mu_F": 0}

    def mean_hessian(self, exact: bool) -> Array | None:
        return super().mean_hessian(exact) if self.optimum_known else None

    def affine_piece(self, exact: bool) -> AffineField | None:
        return super().affine_piece(exact) if self._small else None

    def regions(self, exact: bool) -> Sequence[Region]:
        if not self._small:
            raise Unsupported(f"{self.name} has too many distinct rows and features to form each Hessian")
        return super().regions(exact)

    def components(self, exact: bool) -> tuple[Array, Array]:
        rows = lift(self._rows[self.kind_starts].toarray(), exact)
        distinct = rows[:1] if self._row_signs is not None else rows
        return distinct[:, :-1, None] * distinct[:, None, :-1], rows[:, :-1] * rows[:, -1:]

    @cached_property
    def _row_signs(self) -> Array | None:
        """If every x_i is ±x_0, so that all Hessians are the same, those signs."""
        first = self.X[[0]]
        if self.X.count_nonzero() != self.n * first.count_nonzero():
            return None
        signs = np.sign((self.X @ first.T).toarray())
        return signs[:, 0] if not (sparse.csr_array(signs) @ first != self.X).nnz else None

    def _covariance(self) -> Matrix | None:
        if self._row_signs is None:
            return None
        # c_i = −y_i·x_i, so the mean of c_i·c_iᵀ is the mean of y_i² times x_0·x_0ᵀ.
        row, mean = exact(self.X[[0]].toarray()[0]), part(self.mean, ALL, LAST)
        return row * row.transpose() * self._gram[self.d, self.d] - mean * mean.transpose()

    @cached_property
    def _gram(self) -> Matrix:
        return gram(self._rows, self._rows) / self.n

    def _mean(self) -> Matrix:
        return part(self._gram, LINEAR, ALL)

    def _loss_at_zero(self) -> Fraction:
        return from_fmpq(self._gram[self.d, self.d]) / 2

    def _second_moment(self, rows: slice) -> Matrix:
        # Weights rounded up to 26 bits, times half of a float's digits, are products without rounding.
        mantissas, exponents = np.frexp(self._row_norms_sq * (1 if self._norms_are_exact else 1 + 1e-12))
        weights = np.repeat(np.ldexp(np.ceil(np.ldexp(mantissas, 26)), exponents - 26), np.diff(self._rows.indptr))
        mantissas, exponents = np.frexp(self._rows.data)
        high = np.ldexp(np.trunc(np.ldexp(mantissas, 26)), exponents - 26)
        structure = self._rows.indices, self._rows.indptr
        halves = (sparse.csr_array((weights * h, *structure), self._rows.shape) for h in (high, self._rows.data - high))
        return (gram(next(halves), self._rows) + gram(next(halves), self._rows)) / self.n

    def _smoothness(self) -> Constant:
        largest = self._largest_row_sq()
        if not largest:
            return Constant(Fraction(1), "closed form: max ‖x‖²", free=True)
        return known(largest, "closed form: max ‖x‖²")

    def _nonconvex_component(self) -> str | None:
        return None

    def _strong_convexity(self) -> Constant | None:
        if self.d > 1:
            return None
        least = Fraction(float(np.abs(self.X.toarray()).min())) ** 2
        return known(least, "closed form: min x²", lower=True) if least else None

    def largest_gradient(self) -> float:
        slip = 1e-12 * (abs(self.X) @ np.abs(self.start) + np.abs(self.y))
        return float(((np.abs(self.X @ self.start - self.y) + slip) * np.sqrt(self._row_norms_sq)).max()) * MARGIN
