"""Games in one variable each with a nonlinear coupling: f_i(x, y) = h_i(x) − q_i(y − kx).

Both h and q are piecewise quadratic, with the means H and Q. In the coordinates x and s = y − kx the game separates. A
best response makes s minimise Q, so Φ = H − Q* and Φ − F = Q(s) − Q*: μ₁ is the PŁ constant of H, and μ₂ that of Q,
which need not be convex. With a = h'' and c = q'' the Hessian is [[a − ck², ck], [ck, −c]]. Its norm is convex in (a,
c), so L is reached at extreme slopes, and the field is monotone if H'' − k²Q'' and Q'' are never negative. On a pair of
pieces, the variance of ∇ₓf_i = h_i'(x) + k·q_i'(s) is a quadratic in (x, s) on a box.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from shufflecheck_problems.base import Index
from shufflecheck_problems.boxes import quadratic_max_on_box
from shufflecheck_problems.closed_form import ClosedForm
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.pieces import Piece, mean, total
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import symmetric_norm
from shufflecheck_problems.rational import Array, Numbers, Real, is_exact, lift, sqrt_up
from shufflecheck_problems.reading import rationals


def _mean_slopes(function: Piecewise) -> list[Real]:
    return [piece.a for piece in function.pieces.pieces]


class CoupledGame(ClosedForm):
    """`primal` is h and `dual` is q. They have the same counts, and their own starts are not used. `response` is k."""

    split = 1
    why_not = {  # noqa: RUF012
        "bounded-below": "Φ is infinite, or not bounded below",
        "variance": "the variance grows where the mean gradient does not",
        "dual-pl": "the gradient in y vanishes, or stays bounded, away from the best response",
        "primal-pl": "Φ's gradient vanishes, or stays bounded, away from its minimum",
        "monotone": "the mean is not convex in x and concave in y, or its nearest saddle point is not known",
        "strongly-monotone": "the mean is not strongly convex in x and strongly concave in y",
    }

    def __init__(
        self, primal: Piecewise, dual: Piecewise, start: Numbers, *, response: Real, name: str = "coupled-game"
    ) -> None:
        if type(primal) is not Piecewise or type(dual) is not Piecewise:
            raise InputError("both parts of a coupled game must be of the family Piecewise")
        if primal.counts != dual.counts or primal.rounded != dual.rounded:
            raise InputError("the two parts need the same counts, and must both be exact or both be rounded")
        self.name, self.n, self.rounded = name, primal.n, primal.rounded
        self._parts = primal, dual
        self.start = rationals(start, "the start", (2,), rounded=self.rounded)
        self.response: Real = rationals(response, "response", (), rounded=self.rounded).item()

    @cached_property
    def primal(self) -> Piecewise:
        return self._parts[0].with_start(self.start[0])

    @cached_property
    def dual(self) -> Piecewise:
        return self._parts[1].with_start(self.start[1] - self.response * self.start[0])

    def arguments(self) -> dict[str, object]:
        return {"primal": self.primal, "dual": self.dual, "start": self.start, "response": self.response}

    def _counts(self) -> list[int]:
        return self.primal.counts

    def _miss(self, z: Array) -> Array:
        return np.asarray(z[..., 1:] - lift(self.response, is_exact(z)) * z[..., :1])

    def gradient(self, i: Index, z: Array) -> Array:
        pull = self.dual.gradient(i, self._miss(z))
        in_x = self.primal.gradient(i, z[..., :1]) + lift(self.response, is_exact(z)) * pull
        return np.concatenate([in_x, -pull], axis=-1)

    def value(self, i: Index, z: Array) -> Array:
        return np.asarray(self.primal.value(i, z[..., :1]) - self.dual.value(i, self._miss(z)))

    def best_response(self, x: Array) -> Array:
        return np.asarray(lift(self.response, is_exact(x)) * x + self.dual.solution(is_exact(x)))

    def primal_value(self, x: Array) -> Array:
        return np.asarray(self.primal.mean_value(x) - self.dual.least_value(is_exact(x)))

    def primal_gradient(self, x: Array) -> Array:
        self.dual.least_value(is_exact(x))  # which raises if Φ is infinite
        return self.primal.mean_gradient(x)

    def least_value(self, exact: bool) -> Array:
        return np.asarray(self.primal.least_value(exact) - self.dual.least_value(exact))

    def gap(self, z: Array) -> Array:
        self.dual.least_value(is_exact(z))
        return self.primal.gap(z[..., :1])

    def dual_gap(self, z: Array) -> Array:
        return self.dual.gap(self._miss(z))

    @cached_property
    def _saddle(self) -> tuple[Real, Real] | None:
        """(x*, s*), if that is known to be the saddle point nearest the start."""
        if self.primal.minimum is None or self.dual.minimum is None:
            return None
        if self.response and not (_has_one_minimiser(self.primal) and _has_one_minimiser(self.dual)):
            return None
        return self.primal.minimum[1], self.dual.minimum[1]

    def solution(self, exact: bool) -> Array:
        if self._saddle is None:
            raise self._lacks("the saddle point nearest the start")
        x, s = self._saddle
        return lift([x, self.response * x + s], exact)

    def _smoothness(self, primal_slopes: Sequence[Real], dual_slopes: Sequence[Real]) -> Real:
        k = self.response
        extremes = product((min(primal_slopes), max(primal_slopes)), (min(dual_slopes), max(dual_slopes)))
        return max(symmetric_norm(a - c * k * k, c * k, -c) for a, c in extremes)

    def _constants(self) -> dict[str, Real]:
        h, q, k = self.primal, self.dual, self.response
        of_h, of_q = h.best_constants(), q.best_constants()
        found = {
            "L": max(map(self._smoothness, h.slopes, q.slopes)),
            "L_F": self._smoothness(_mean_slopes(h), _mean_slopes(q)),
        }
        if "mu_pl" in of_q:
            found["mu2"] = of_q["mu_pl"]
        if "Delta" in of_h and "Delta" in of_q:
            found["V0"] = 4 * of_h["Delta"] + of_q["Delta"]
            if "mu_pl" in of_h:
                found["mu1"] = of_h["mu_pl"]
        monotonicity = min(total(min(_mean_slopes(h)), -k * k * max(_mean_slopes(q))), min(_mean_slopes(q)))
        if monotonicity >= 0 and self._saddle is not None:
            saddle = self.solution(not self.rounded)
            (x0, y0), (x, s) = self.start.tolist(), self._saddle
            found["R"] = sqrt_up((x0 - x) ** 2 + (y0 - k * x - s) ** 2)
            found["sigma_star"] = sqrt_up(self.second_moment(saddle))
            if monotonicity > 0:
                found["mu"] = monotonicity
        return found

    def least_theta(self) -> Real:
        """An estimate. `noise_sq` decides."""
        least = self.dual.least_theta()
        if not self.response or least == math.inf:
            return max(least, self.primal.least_theta())
        for theta in (least, max(least, self.primal.least_theta())):
            if theta < math.inf and self.noise_sq(2 * theta) < math.inf:
                return theta
        return math.inf

    def _noise_in_x(self, left: Piece, right: Piece, theta: Real) -> Real:
        k, weights = self.response, self.primal.weights
        (p, u), (r, v) = self.primal.pieces.deviations(left), self.dual.pieces.deviations(right)
        # The deviations and the mean, as coefficients of (x, s, 1).
        spread = p, [k * each for each in r], [total(a, k * b) for a, b in zip(u, v, strict=True)]
        middle = left.a, k * right.a, total(left.b, k * right.b)
        form = [
            [total(mean(weights, spread[i], spread[j]), -theta * middle[i] * middle[j]) for j in range(3)]
            for i in range(3)
        ]
        return quadratic_max_on_box(form, (left.low, left.high), (right.low, right.high))

    def noise_sq(self, theta: Real) -> Real:
        pairs = product(self.primal.pieces.pieces, self.dual.pieces.pieces)
        return max(self.dual.noise_sq(theta), *(self._noise_in_x(left, right, theta) for left, right in pairs))


def _has_one_minimiser(function: Piecewise) -> bool:
    """Whether exactly one point of all the pieces' ends and vertices is least, and no piece is flat there."""
    assert function.minimum is not None
    least, where = function.minimum
    for piece in function.pieces.pieces:
        if not piece.a and not piece.b and piece.c == least:
            return False
        for w in piece.landmarks():
            if total(piece.value(w), -least) == 0 and total(w, -where) != 0:
                return False
    return True
