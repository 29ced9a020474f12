"""Functions in any dimension whose curvature lies in [μ, L] by construction. They interpolate given gradients.

Let e_k be the Moreau envelope, with M = L − μ, of a maximum of affine functions (`max_affine.py`), or that maximum
itself if L is infinite. Its curvature lies in [0, M]. Kind k of component is one of

    lower:  f(z) = (μ/2)‖z‖² + e_k(z) + u_k·z,        upper:  f(z) = (L/2)‖z‖² − e_k(z) + u_k·z.

So L and μ need no test. The other constants are known as follows.

- ∇e_k lies in the hull of its slopes, which bounds the variance, and for a lower function with μ = 0 the gradient.
- If μ ≥ 0, a given point is a minimiser if the mean gradient is exactly 0 there. If μ > 0 it is the only one.
- If μ = 0, the gradient s_k of each e_k at one minimiser z* is a subgradient at every other. For lower functions the
  minimisers are therefore the z with (a − s_k)·(z − z*) ≤ the slack of piece a at z* − s_k/M, for each piece of each
  kind, and the nearest is a projection on that polyhedron. For upper functions, z − s_k/L is the same at all
  minimisers, so z* is the only one if in some kind a single slope is largest there.
- An upper function is the minimum over weights λ of (L/2)‖z‖² + (u − s)·z − λ·b + ‖s‖²/(2M), where s = Σ λ_j a_j. The
  least value over z, at z = (s − u)/L, is concave in λ if μ ≤ 0, and so is least at one piece. That gives F* if all
  kinds share e, and otherwise a lower bound on it.
"""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import Index, Region, each_point
from shufflecheck_problems.closed_form import ClosedForm
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.max_affine import MAX_PIECES, MaxAffine
from shufflecheck_problems.projection import projection
from shufflecheck_problems.rational import Array, Numbers, Real, as_real, dot, is_exact, lift, size, sqrt_up
from shufflecheck_problems.reading import exact_number, rationals, read_counts


class Envelope(ClosedForm):
    """`slopes[k]` (pieces, d) and `levels[k]` give e_k. If there is only one entry, all kinds share it, and differ by
    their `tilts` u_k. L = None is infinite; `points[k]` then names, for each piece, a point where it wins ties.
    `minimiser` is verified, and without it F* is known only for upper functions with μ ≤ 0."""

    why_not = {  # noqa: RUF012
        "smooth": "a gradient jumps",
        "bounded-below": "no least value is known",
        "bounded-gradient": "a gradient grows without bound",
        "pl": "a PŁ constant is known only if it is strongly convex",
        "convex": "its curvature may be negative, or no minimiser is known",
        "strongly-convex": "its curvature may fall to 0, or no minimiser is known",
    }

    def __init__(
        self,
        slopes: Sequence[Numbers],
        levels: Sequence[Numbers],
        start: Numbers,
        *,
        mu: Real = 0,
        L: Real | None = None,
        upper: bool = False,
        tilts: Numbers | None = None,
        counts: Sequence[int] | None = None,
        points: Sequence[Numbers] | None = None,
        minimiser: Numbers | None = None,
        name: str = "envelope",
        rounded: bool = False,
    ) -> None:
        self.name, self.rounded, self.upper = name, rounded, bool(upper)
        self.start = rationals(start, "the start", (None,), rounded=rounded)
        self.mu = float(mu) if rounded else exact_number(mu, "mu")
        self.L = L if L is None or rounded else exact_number(L, "L")
        if self.L is None and upper:
            raise InputError("an upper function needs a finite L")
        if self.L is not None and not max(self.mu, 0) < self.L:
            raise InputError("L must be positive and larger than mu")
        own_points = [None] * len(slopes) if points is None else points
        if not len(slopes) == len(levels) == len(own_points) > 0:
            raise InputError("slopes, levels and points need one entry for each maximum")
        parts = zip(slopes, levels, own_points, strict=True)
        self.maxima = [MaxAffine(*part, d=self.d, rounded=rounded) for part in parts]
        if sum(len(maximum.levels) for maximum in self.maxima) > MAX_PIECES:
            raise TooLarge(f"the maxima are limited to {MAX_PIECES} affine pieces in all")
        if tilts is None:
            tilts = np.zeros((len(slopes), self.d), dtype=int)
        self.tilts = rationals(tilts, "tilts", (None if self.shared else len(slopes), self.d), rounded=rounded)
        self.minimiser = None if minimiser is None else rationals(minimiser, "minimiser", (self.d,), rounded=rounded)
        self._given_counts = read_counts(counts, len(self.tilts))
        self.n = sum(self._given_counts)

    def _counts(self) -> list[int]:
        return self._given_counts

    def arguments(self) -> dict[str, object]:
        points = [maximum.points for maximum in self.maxima]
        return {
            "counts": self.counts,
            "mu": self.mu,
            "L": self.L,
            "upper": self.upper,
            "slopes": [maximum.slopes for maximum in self.maxima],
            "levels": [maximum.levels for maximum in self.maxima],
            "points": None if points[0] is None else points,
            "tilts": self.tilts,
            "start": self.start,
            "minimiser": self.minimiser,
        }

    def with_minimiser(self, point: Numbers) -> "Envelope":
        """The problem with one tilt added to all components, so that the mean gradient is 0 at this point."""
        other = copy.copy(self)
        other.minimiser = rationals(point, "minimiser", (self.d,), rounded=self.rounded)
        tilts = self._own(self.tilts) - self.mean_gradient(self._own(other.minimiser))
        other.tilts = rationals(tilts, "tilts", tilts.shape, rounded=self.rounded)
        return other

    @property
    def shared(self) -> bool:
        return len(self.maxima) == 1

    @property
    def plain_maximum(self) -> bool:
        """Whether all kinds share one maximum, which is not smoothed and gives a tie to its first piece."""
        return self.shared and self.L is None and self.maxima[0].points is None

    @property
    def M(self) -> Real | None:
        return None if self.L is None else self.L - self.mu

    @property
    def curvature(self) -> Real:
        """Of the quadratic term."""
        return self.L if self.upper and self.L is not None else self.mu

    # Oracles.

    def _envelope(self, i: Index, z: Array) -> Array:
        """±e(z), followed by its gradient."""

        def one(component: int, point: Array) -> Array:
            value, slope = self.maxima[0 if self.shared else self.kind(component)].at(point, self.M)
            return np.concatenate([value[None], slope])

        if self.shared and self.L is None and not is_exact(z):
            value, slope = self.maxima[0].at(z, None)
            return np.concatenate([value[..., None], slope], axis=-1)
        both = each_point(one, 0 if self.shared else i, z, (self.d + 1,))
        return -both if self.upper else both

    def gradient(self, i: Index, z: Array) -> Array:
        curvature, tilt = lift(self.curvature, is_exact(z)), lift(self.tilts[self.kind(i)], is_exact(z))
        return np.asarray(curvature * z + tilt + self._envelope(i, z)[..., 1:])

    def value(self, i: Index, z: Array) -> Array:
        curvature, tilt = lift(self.curvature, is_exact(z)), lift(self.tilts[self.kind(i)], is_exact(z))
        return np.asarray(dot(curvature * z / 2 + tilt, z) + self._envelope(i, z)[..., 0])

    # Minimisers, in the kind of number that the problem has.

    def _own(self, values: Numbers) -> Array:
        return lift(values, not self.rounded)

    def _stationary(self, z: Array) -> bool:
        gradients = self.gradient(self.kind_starts, z)
        mean = self.shares(not self.rounded) @ gradients
        if self.rounded:
            return bool(np.abs(mean).max() <= 1e-9 * max(np.abs(maximum.slopes).max() for maximum in self.maxima))
        return not mean.any()

    @cached_property
    def _wells(self) -> list[tuple[Array, Array]]:
        """For upper functions with μ ≤ 0: the least value that each piece of each maximum allows, and where."""
        if not self.upper or self.mu > 0:
            return []
        L, M = self._own([self.curvature, self.curvature - self.mu])
        tilt = self.shares(not self.rounded) @ self._own(self.tilts)
        wells = []
        for maximum in self.maxima:
            slopes, levels = maximum.tables(not self.rounded)
            places = (slopes - tilt) / L
            wells.append((dot(slopes, slopes) / (2 * M) - levels - L * dot(places, places) / 2, places))
        return wells

    @cached_property
    def _a_minimiser(self) -> Array | None:
        if self._wells and self.shared:
            values, places = self._wells[0]
            lowest = places[values == values.min()]
            errors = lowest - self._own(self.start)
            return np.asarray(lowest[np.argmin(dot(errors, errors))])
        if self.minimiser is None or self.mu < 0 or not self._stationary(self._own(self.minimiser)):
            return None
        return self._own(self.minimiser)

    @cached_property
    def _nearest_minimiser(self) -> Array | None:
        z = self._a_minimiser
        # If μ < 0 the wells are all the minimisers, since the least value is strictly concave in s.
        if z is None or self.mu != 0:
            return z
        normals, slacks, alone = [], [], False
        for maximum in self.maxima:
            slopes, levels = maximum.tables(not self.rounded)
            _, slope = maximum.at(z, self.M)
            heights = slopes @ (z if self.M is None else z - slope / self._own(self.M)) + levels
            normals.append(slopes - slope)
            slacks.append(heights.max() - heights)
            alone = alone or not normals[-1][slacks[-1] == 0].any()
        if self.upper:
            return z if alone else None
        nearest = projection(self._own(self.start), z, np.concatenate(normals), np.concatenate(slacks))
        # At a kink, the gradient that the rule chooses must also be the one that vanishes.
        return nearest if nearest is not None and self._stationary(nearest) else None

    @property
    def optimum_known(self) -> bool:  # type: ignore[override]
        return self._a_minimiser is not None

    def solution(self, exact: bool) -> Array:
        if self._nearest_minimiser is None:
            raise self._lacks("the minimiser nearest the start")
        return lift(self._nearest_minimiser, exact)

    def least_value(self, exact: bool) -> Array:
        if self._a_minimiser is None:
            raise self._lacks("a least value")
        return lift(self.mean_value(self._a_minimiser), exact)

    # Constants.

    def convexity(self) -> dict[str, Real]:
        return {"mu": self.mu, "mu_F": self.mu} if self.mu >= 0 else {}

    def _gradient_hulls(self) -> list[Array]:
        """For each kind, points whose hull holds its gradient less that of the quadratic term."""
        sign, tilts = (-1 if self.upper else 1), self._own(self.tilts)
        maxima = self.maxima * len(tilts) if self.shared else self.maxima
        return [sign * maximum.tables(not self.rounded)[0] + tilt for maximum, tilt in zip(maxima, tilts, strict=True)]

    def _constants(self) -> dict[str, Real]:
        exact, start = not self.rounded, self._own(self.start)
        found: dict[str, Real] = {}
        if self.L is not None:
            found["L"] = max(self.L, size(self.mu))
        if self.curvature == 0:
            found["G"] = sqrt_up(max(as_real(dot(hull, hull).max()) for hull in self._gradient_hulls()))
        if self._a_minimiser is not None:
            least = self.least_value(exact)
        elif self._wells:
            least = self.shares(exact) @ np.array([values.min() for values, _ in self._wells])
        else:
            return found
        gradient = self.mean_gradient(start)
        found["Delta"] = as_real(self.mean_value(start) - least)
        found["g0"] = sqrt_up(as_real(dot(gradient, gradient)))
        if self.mu > 0:
            found["mu"] = found["mu_pl"] = self.mu
        z = self._nearest_minimiser
        if z is None and self.L is not None:
            # Any minimiser bounds R, and smooth convex components have the same gradients at all of them.
            z = self._a_minimiser
        if self.mu >= 0 and z is not None:
            gradients = self.gradient(self.kind_starts, z)
            found["R"] = sqrt_up(as_real(dot(start - z, start - z)))
            found["sigma_star"] = sqrt_up(as_real(self.shares(exact) @ dot(gradients, gradients)))
        return found

    def regions(self, exact: bool) -> Sequence[Region]:
        """With one maximum and no smoothing: the sets on which each piece is chosen. Their shapes are left out."""
        if self.L is not None or not self.shared:
            return super().regions(exact)
        hessian, tilts = lift(np.eye(self.d), exact)[None] * lift(self.mu, exact), lift(self.tilts, exact)
        pieces = zip(*self.maxima[0].tables(exact), strict=True)
        return [Region(hessian, tilts + a, np.full(len(tilts), b), (-math.inf, math.inf)) for a, b in pieces]

    def least_theta(self) -> Real:
        return 0 * self.mu

    def noise_sq(self, theta: Real) -> Real:
        """The variance is at most the mean squared distance from any one point."""
        shares = self.shares(not self.rounded)
        hulls = [tilt[None] for tilt in self._own(self.tilts)] if self.shared else self._gradient_hulls()
        middle = shares @ np.array([(hull.min(axis=0) + hull.max(axis=0)) / 2 for hull in hulls])
        return as_real(shares @ np.array([dot(hull - middle, hull - middle).max() for hull in hulls]))
