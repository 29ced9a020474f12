"""Linear models with a squared hinge or a Huber loss: smooth and convex, and not quadratic. Kind k of component is

    f(z) = c_k·φ(a_k·z − b_k) + (μ/2)‖z‖² + u·z,        φ(0) = 0,        φ′(r) = r, clipped to [−below, above].

With below = 0 and no limit above, φ is the squared hinge, and the minimisers solve a system of inequalities. With
below = above it is Huber's loss. The curvature of φ lies in [0, 1], so that of f lies in [μ, μ + c_k‖a_k‖²].

- A given point is a minimiser if the mean gradient is exactly 0 there. If μ > 0 it is the only one.
- Smooth convex components have the same gradients at all minimisers. So if μ = 0, the minimisers are the z at which
  each φ′(a_k·z − b_k) has the value that it has at the given one. They form a polyhedron.
- For squared hinges with μ = 0 and u = 0, let r_k ≥ 0 be the residuals, and q_k be c_k times the kind's share.
  Then 2F = Σ q_k r_k² and ‖∇F‖² = Σ q_j q_k r_j r_k a_j·a_k. Dropping the positive terms with j ≠ k, and using
  2 r_j r_k ≤ r_j² + r_k² in the negative ones, gives ‖∇F‖² ≥ 2mF with

      m = min over k of  q_k‖a_k‖² + Σ_j q_j·min(a_j·a_k, 0).

  As F* ≥ 0, a positive m is a PŁ constant.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import Index
from shufflecheck_problems.closed_form import ClosedForm
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.projection import projection
from shufflecheck_problems.rational import Array, Numbers, Real, as_real, dot, is_exact, lift, positive_part, sqrt_up
from shufflecheck_problems.reading import exact_number, rationals, read_counts

MAX_KINDS = 64
MAX_DIMENSION = 64


def _slope(r: Array, limit: Real | None) -> Array:
    """r, clipped to [0, limit]."""
    if limit is None:
        return positive_part(r)
    if limit == 0:
        return lift(np.zeros(np.shape(r)), is_exact(r))
    return np.asarray(positive_part(r) - positive_part(r - lift(limit, is_exact(r))))


def _loss(r: Array, limit: Real | None) -> Array:
    """The integral of `_slope` from 0."""
    slope = _slope(r, limit)
    return np.asarray(slope * (r - slope / 2))


class Hinges(ClosedForm):
    """`rows` are the a_k, `targets` the b_k, `weights` the c_k, and `tilt` is u. A limit of None is infinite."""

    why_not = {  # noqa: RUF012
        "variance": "it is bounded only if the slope of the loss is",
        "bounded-gradient": "a gradient grows without bound",
        "pl": "a PŁ constant is known only if it is strongly convex, or for squared hinges that are not opposed",
        "strongly-convex": "its curvature may fall to 0",
    }

    def __init__(
        self,
        rows: Numbers,
        targets: Numbers,
        start: Numbers,
        *,
        minimiser: Numbers,
        below: Real | None = 0,
        above: Real | None = None,
        mu: Real = 0,
        weights: Numbers | None = None,
        tilt: Numbers | None = None,
        counts: Sequence[int] | None = None,
        name: str = "hinges",
        rounded: bool = False,
    ) -> None:
        self.name, self.rounded = name, rounded
        self.start = rationals(start, "the start", (None,), rounded=rounded)
        self.rows = rationals(rows, "rows", (None, self.d), rounded=rounded)
        kinds = len(self.rows)
        if kinds > MAX_KINDS or self.d > MAX_DIMENSION:
            raise TooLarge(f"the limits are {MAX_KINDS} kinds and {MAX_DIMENSION} dimensions")
        self.targets = rationals(targets, "targets", (kinds,), rounded=rounded)
        self.weights = rationals([1] * kinds if weights is None else weights, "weights", (kinds,), rounded=rounded)
        self.tilt = rationals([0] * self.d if tilt is None else tilt, "the tilt", (self.d,), rounded=rounded)
        self.minimiser = rationals(minimiser, "the minimiser", (self.d,), rounded=rounded)
        self.mu = self._not_negative(mu, "mu")
        self.below = None if below is None else self._not_negative(below, "below")
        self.above = None if above is None else self._not_negative(above, "above")
        if self.weights.min() <= 0 or self.above == 0:
            raise InputError("the weights and the limit above must be positive")
        self._given_counts = read_counts(counts, kinds)
        self.n = sum(self._given_counts)
        if not rounded and self.mean_gradient(self._own(self.minimiser)).any():
            raise InputError("the mean gradient is not 0 at the minimiser")

    def _not_negative(self, value: Real, name: str) -> Real:
        number = float(value) if self.rounded else exact_number(value, name)
        if number < 0:
            raise InputError(f"{name} must not be negative")
        return number

    def _own(self, values: Numbers) -> Array:
        """In the kind of number that the problem has."""
        return lift(values, not self.rounded)

    def _counts(self) -> list[int]:
        return self._given_counts

    def arguments(self) -> dict[str, object]:
        names = ("counts", "rows", "targets", "weights", "below", "above", "mu", "tilt", "start", "minimiser")
        return {name: getattr(self, name) for name in names}

    # Oracles.

    def _residual(self, i: Index, z: Array) -> Array:
        kind, exact = self.kind(i), is_exact(z)
        return np.asarray(dot(lift(self.rows[kind], exact), z) - lift(self.targets[kind], exact))

    def _loss_slope(self, r: Array) -> Array:
        """φ′(r)."""
        return np.asarray(_slope(r, self.above) - _slope(np.asarray(-r), self.below))

    def gradient(self, i: Index, z: Array) -> Array:
        kind, exact = self.kind(i), is_exact(z)
        slope = np.asarray(lift(self.weights[kind], exact) * self._loss_slope(self._residual(i, z)))
        common = lift(self.mu, exact) * z + lift(self.tilt, exact)
        return np.asarray(slope[..., None] * lift(self.rows[kind], exact) + common)

    def value(self, i: Index, z: Array) -> Array:
        r, exact = self._residual(i, z), is_exact(z)
        loss = _loss(r, self.above) + _loss(np.asarray(-r), self.below)
        common = dot(lift(self.mu, exact) * z / 2 + lift(self.tilt, exact), z)
        return np.asarray(lift(self.weights[self.kind(i)], exact) * loss + common)

    @cached_property
    def _nearest_minimiser(self) -> Array | None:
        z, rows = self._own(self.minimiser), self._own(self.rows)
        if self.mu > 0:
            return z
        residuals = self._residual(self.kind_starts, z)
        normals, slacks = [], []
        for row, residual, slope in zip(rows, residuals, self._loss_slope(residuals), strict=True):
            # The residual must equal the slope, but it may go beyond a slope that is at a limit.
            if self.above is None or residual < self._own(self.above):
                normals.append(row)
                slacks.append(slope - residual)
            if self.below is None or residual > -self._own(self.below):
                normals.append(-row)
                slacks.append(residual - slope)
        return projection(self._own(self.start), z, np.array(normals), np.array(slacks))

    def solution(self, exact: bool) -> Array:
        if self._nearest_minimiser is None:
            raise self._lacks("the minimiser nearest the start")
        return lift(self._nearest_minimiser, exact)

    def least_value(self, exact: bool) -> Array:
        return self.mean_value(lift(self.minimiser, exact))

    # Constants.

    def convexity(self) -> dict[str, Real]:
        return {"mu": self.mu, "mu_F": self.mu}

    def _pl_of_squared_hinges(self) -> Real:
        """The m of the module's text."""
        rows, q = self._own(self.rows), self.shares(not self.rounded) * self._own(self.weights)
        opposed = positive_part(-(rows @ rows.T))
        return as_real((q * dot(rows, rows) - opposed @ q).min())

    def _pushes(self) -> Array | None:
        """(2, kinds, d): the two ends of the segment in which the gradient of c_k·φ lies. None if it is unbounded."""
        if self.below is None or self.above is None:
            return None
        weighted = self._own(self.weights)[:, None] * self._own(self.rows)
        return np.array([self._own(end) * weighted for end in (-self.below, self.above)])

    def _constants(self) -> dict[str, Real]:
        exact, start, rows = not self.rounded, self._own(self.start), self._own(self.rows)
        # Any minimiser bounds R, and the components have the same gradients at all of them.
        z = self._own(self.minimiser) if self._nearest_minimiser is None else self._nearest_minimiser
        gradient, gradients = self.mean_gradient(start), self.gradient(self.kind_starts, z)
        found = {
            "L": self.mu + as_real((self._own(self.weights) * dot(rows, rows)).max()),
            "Delta": max(as_real(self.gap(start)), 0 * self.mu),
            "g0": sqrt_up(as_real(dot(gradient, gradient))),
            "R": sqrt_up(as_real(dot(start - z, start - z))),
            "sigma_star": sqrt_up(as_real(self.shares(exact) @ dot(gradients, gradients))),
        }
        if self.mu > 0:
            return found | {"mu": self.mu, "mu_pl": self.mu}
        if (pushes := self._pushes()) is not None:
            ends = pushes + self._own(self.tilt)
            found["G"] = sqrt_up(as_real(dot(ends, ends).max()))
        squared_hinges = self.below == 0 and self.above is None and not self.tilt.any()
        if squared_hinges and (pl := self._pl_of_squared_hinges()) > 0:
            found["mu_pl"] = pl
        return found

    def least_theta(self) -> Real:
        return math.inf if self.noise_sq(0) == math.inf else 0 * self.mu

    def noise_sq(self, theta: Real) -> Real:
        """The variance is at most the mean squared distance from the part of the gradient that the kinds share."""
        if len(self.counts) == 1:
            return 0 * self.mu
        if (pushes := self._pushes()) is None:
            return math.inf
        return as_real(self.shares(not self.rounded) @ dot(pushes, pushes).max(axis=0))
