"""Least squares."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from shufflecheck_problems.base import AffineField
from shufflecheck_problems.certificate import Certificate, Constant, confirmed, tidy
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.linear_models import CLOSED, MARGIN, LinearModel
from shufflecheck_problems.matrices import Matrix, gram, part
from shufflecheck_problems.quadratic import MAX_DIMENSION
from shufflecheck_problems.quadratic_base import AffineProblem
from shufflecheck_problems.rational import Array, Real, from_fmpq, lift, round_up

# The variance holds fourth powers of the data, and their sums must stay within float64.
MAX_SCALE = 1e70


class LeastSquares(LinearModel, AffineProblem):
    """f_i = ½(x_iᵀw − y_i)²."""

    def __init__(self, X: Any, y: Any, w0: Any = None, *, name: str = "data") -> None:
        super().__init__(X, y, w0, name=name)
        features = np.abs(self.X.data).max(initial=0)
        largest = max(features, np.abs(self.y).max())
        if largest > MAX_SCALE:
            raise TooLarge(f"least squares takes numbers up to {MAX_SCALE:g}, not {largest:g}: rescale the data")
        if 0 < features < 1 / MAX_SCALE:
            raise TooLarge(f"least squares needs a feature of at least {1 / MAX_SCALE:g} in size: rescale the data")

    def _slope(self, score: Any, label: Any) -> Any:
        return score - label

    @property
    def optimum_known(self) -> bool:  # type: ignore[override]
        return self.features <= MAX_DIMENSION

    @cached_property
    def _rows(self) -> Any:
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

    def affine(self, exact: bool) -> AffineField | None:
        return super().affine(exact) if self.optimum_known and self.n * self.d**2 <= 10**7 else None

    def components(self, exact: bool) -> tuple[Array, Array]:
        rows = lift(self._rows.toarray(), exact)
        return rows[:, :-1, None] * rows[:, None, :-1], rows[:, :-1] * rows[:, -1:]

    @cached_property
    def _gram(self) -> Matrix:
        return gram(self._rows, self._rows) / self.n

    def _mean(self) -> Matrix:
        return part(self._gram, slice(0, -1), slice(None))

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
        largest = tidy(self._largest_row_sq())
        return Constant(largest or Fraction(1), "closed form: max ‖x‖²", free=not largest)

    def _nonconvex_component(self) -> str | None:
        return None

    def _strong_convexity(self) -> Fraction | None:
        if self.d > 1:
            return None
        least = Fraction(float(np.abs(self.X.toarray()).min())) ** 2
        return confirmed(float(least), lambda mu: mu <= least, lower=True) or None

    def _largest_gradient(self) -> float:
        slip = 1e-12 * (abs(self.X) @ np.abs(self.start) + np.abs(self.y))
        return float(((np.abs(self.X @ self.start - self.y) + slip) * np.sqrt(self._row_norms_sq)).max()) * MARGIN
