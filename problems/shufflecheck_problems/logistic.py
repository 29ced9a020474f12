"""Nonconvex logistic regression."""

import math
from fractions import Fraction

import numpy as np
from scipy.special import expit

from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, tidy
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.linear_models import CLOSED, MARGIN, Data, LinearModel
from shufflecheck_problems.rational import Array, Numbers, Real, balls, is_exact, lift, rational, round_up


class Logistic(LinearModel):
    """f_i = log(1 + exp(−y_i x_iᵀw)) + (λ/2) Σ w_j²/(1 + w_j²). Of two label values, the larger is +1."""

    optimum_known = False

    def __init__(
        self, X: Data, y: Numbers, w0: Numbers | None = None, *, penalty: Real = 0.01, name: str = "logistic"
    ) -> None:
        super().__init__(X, y, w0, name=name)
        labels = np.unique(self.y)
        if len(labels) > 2:
            shown = ", ".join(f"{label:g}" for label in labels[:4])
            raise InputError(
                f"logistic loss needs two labels, and there are {len(labels)} ({shown}...): "
                "for regression, use --loss squared"
            )
        if len(labels) == 2:
            self.y = np.where(self.y == labels[1], 1.0, -1.0)
        elif abs(labels[0]) != 1:
            raise InputError(f"every label is {labels[0]:g}, so its class is unclear: use +1 or -1")
        self.penalty = rational(penalty, "penalty")
        if self.penalty < 0:
            raise InputError("the penalty must not be negative")

    def arguments(self) -> dict[str, object]:
        return {**super().arguments(), "penalty": self.penalty}

    def _loss(self, score: Array, label: Array) -> Array:
        margin = np.asarray(label * score)
        if is_exact(margin):
            return np.asarray(np.log1p(np.asarray(np.exp(-balls(margin)))))
        return np.asarray(np.logaddexp(0, -margin))

    def _slope(self, score: Array, label: Array) -> Array:
        margin = np.asarray(label * score)
        if is_exact(margin):
            return np.asarray(-label / (1 + np.exp(balls(margin))))
        return np.asarray(-label * expit(-margin))

    def _common_value(self, z: Array) -> Array:
        return np.asarray(
            lift(self.penalty, is_exact(z)) / 2 * (lift(self.copies, is_exact(z)) * z * z / (1 + z * z)).sum(axis=-1)
        )

    def _common_gradient(self, z: Array) -> Array:
        damping = 1 + z * z
        return np.asarray(lift(self.penalty, is_exact(z)) * z / (damping * damping))

    def measures(self, points: Array) -> dict[str, Array]:
        with np.errstate(over="ignore"):
            if points.dtype == object:
                means = np.array([sum(self.gradient(i, z) for i in range(self.n)) / self.n for z in points])
                return {"grad_sq": (means * means).sum(axis=1)}
            loss, grad_sq = np.concatenate([self._measure(group) for group in self._in_groups(points)], axis=1)
        return {"loss": loss, "grad_sq": grad_sq, "gap": loss}

    def _measure(self, points: Array) -> Array:
        # One point a row, so that every operation runs along the many components.
        margins = np.multiply(points @ self.compact.T, self.y, order="C")
        small = np.exp(-np.abs(margins))
        losses = (np.log1p(small) - np.minimum(margins, 0)).mean(axis=1)
        slopes = np.where(margins > 0, small, 1.0) / (1 + small) * self.y
        gradients = self._common_gradient(points) - slopes @ self.compact / self.n
        squares = points * points
        penalty = float(self.penalty) / 2 * (self.copies * squares / (1 + squares)).sum(axis=1)
        return np.array([losses + penalty, (self.copies * gradients * gradients).sum(axis=1)])

    def _certify(self) -> Certificate:
        at_start, largest = self.condensed.measures(self.condensed.start[None]), self._largest_row_sq()
        steepest_penalty = float(self.penalty) * 3 * math.sqrt(3) / 16 * math.sqrt(self.d)
        G = (math.sqrt(largest) + steepest_penalty) * MARGIN
        # The rounding of a score, which both the loss and its slope pass on at most unchanged.
        slip = 2.0**-50 * float(np.mean((np.diff(self.X.indptr) + 1) * (abs(self.X) @ np.abs(self.start))))
        g0 = math.sqrt(at_start["grad_sq"][0]) * MARGIN + G * (slip + 2.0**-50 * self.n)
        smoothness = tidy(largest / 4 + self.penalty)
        constants = {
            "L": Constant(smoothness or Fraction(1), "closed form: max ‖x‖²/4 + λ", free=not smoothness),
            "Delta": Constant(round_up(at_start["loss"][0] * MARGIN + slip), "F(w₀), since F* ≥ 0"),
            "g0": Constant(round_up(g0), CLOSED),
            "G": Constant(round_up(G), "closed form: max ‖x‖ + λ(3√3/16)√d"),
        }
        sigma = round_up(math.sqrt(self._row_norms_sq.mean()) * MARGIN)
        reason = "the penalty is not convex" if self.penalty else "a minimiser need not exist"
        failures = dict.fromkeys(("convex", "strongly-convex", "mean-convex", "mean-strongly-convex"), reason)
        failures["pl"] = "no PŁ constant is known for logistic loss"
        return Certificate(False, constants, VarianceCurve.flat(sigma, "closed form: σ² = mean ‖x‖²"), failures)
