"""Games in one variable each, whose primal function is any piecewise quadratic."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from shufflecheck_problems.errors import InputError
from shufflecheck_problems.pieces import mean, total
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import Array, Real, lift, size, sqrt_up


class PiecewiseGame(Piecewise):
    """f_i(x, y) = h_i(x) − s_i·(c/2)·(y − kx)² − v_i·y, where h_i is as in `Piecewise`.

    `curvature` is c ≥ 0 and `response` is k. The `scales` s_i average to 1 and the `pulls` v_i to 0,
    so Φ is the mean of the h_i."""

    def __init__(
        self,
        slopes: Sequence[Sequence[Real]],
        offsets: Sequence[Real],
        start: Sequence[Real],
        *,
        curvature: Real,
        response: Real,
        scales: Sequence[Real] | None = None,
        pulls: Sequence[Real] | None = None,
        knots: Sequence[Real] = (),
        counts: Sequence[int] | None = None,
        name: str = "piecewise-game",
        rounded: bool = False,
    ) -> None:
        kinds = len(offsets)
        scales, pulls = [1] * kinds if scales is None else scales, [0] * kinds if pulls is None else pulls
        if len(start) != 2 or not len(scales) == len(pulls) == kinds:
            raise InputError("the start is (x, y), and each kind of component needs a scale and a pull")
        super().__init__(slopes, offsets, start[0], knots=knots, counts=counts, name=name, rounded=rounded)
        self.split, self.start = 1, np.array(self._read(start), dtype=self.start.dtype)
        self.curvature, self.response = self._read([curvature, response])
        self.scales, self.pulls = self._read(scales), self._read(pulls)
        balanced = rounded or (mean(self.weights, self.scales) == 1 and mean(self.weights, self.pulls) == 0)
        if self.curvature < 0 or not balanced:
            raise InputError("the curvature must not be negative, scales must average to 1 and pulls to 0")

    def gradient(self, i: int, z: Array) -> Array:
        kind = self.kind(i)
        c, k, s, v = lift([self.curvature, self.response, self.scales[kind], self.pulls[kind]], z.dtype == object)
        spring = s * c * (z[1] - k * z[0])
        return np.array([self._curve(kind, z[:1])[0] + k * spring, -spring - v], dtype=z.dtype)

    def measures(self, points: Array) -> dict[str, Array]:
        primal = super().measures(points)
        if "gap" not in primal:
            return {"grad_sq": primal["grad_sq"]}
        c, k = lift([self.curvature, self.response], points.dtype == object)
        miss = points[:, 1] - k * points[:, 0]
        potential = 4 * primal["gap"] + c * miss * miss / 2
        return {"grad_sq": primal["grad_sq"], "gap": primal["gap"], "potential": potential}

    def _hessian(self, slope: Real, scale: Real) -> list[list[Real]]:
        c, k = scale * self.curvature, self.response
        return [[slope - c * k * k, c * k], [c * k, -c]]

    def best_constants(self) -> dict[str, Real]:
        norms = []
        for row, scale in zip(self.slopes, self.scales, strict=True):
            for slope in {min(row), max(row)}:
                (p, q), (_, r) = self._hessian(slope, scale)
                norms.append(size(p + r) / 2 + sqrt_up((p - r) ** 2 / 4 + q * q))
        found = {"L": max(norms), "mu2": self.curvature or math.inf}
        if self.minimum is not None:
            (x, y), least = self.point, self.minimum[0]
            found["V0"] = 4 * self._gap_at_start(least) + self.curvature * (y - self.response * x) ** 2 / 2
            if (mu := self.pieces.pl_constant(least)) > 0:
                found["mu1"] = mu
        return found

    def _scale_spread(self) -> tuple[list[Real], Real]:
        spread = [total(s, -1) if self.curvature else 0 * s for s in self.scales]
        return spread, mean(self.weights, spread, spread)

    def least_theta(self) -> Real:
        least = self._scale_spread()[1]
        if not self.curvature * self.response:
            return max(least, self.pieces.least_theta())
        tails = self.pieces.pieces[0], self.pieces.pieces[-1]
        return math.inf if any(any(self.pieces.deviations(t, self.scales)[0]) for t in tails) else least

    def noise_sq(self, theta: Real) -> Real:
        """A block's deviations are (s_i − 1)·g + e_i, where g, the mean gradient, can be anything."""
        spread, least = self._scale_spread()

        def peak(errors: Sequence[Real]) -> Real:
            cross, room = mean(self.weights, spread, errors), total(theta, -least)
            if room < 0 or (cross and not room):
                return math.inf
            return mean(self.weights, errors, errors) + (cross and cross * cross / room)

        if not self.curvature * self.response:
            return max(peak(self.pulls), self.pieces.noise_sq(theta))
        if self.least_theta() == math.inf:
            return math.inf
        peaks = [peak(self.pulls)]
        for piece in self.pieces.pieces:
            slopes, intercepts = self.pieces.deviations(piece, self.scales)
            # The peak is convex in x, and constant on the outer pieces.
            for x in piece.landmarks(0 * piece.a):
                peaks.append(peak([a * x + b for a, b in zip(slopes, intercepts, strict=True)]))
        return max(peaks)

    def _affine_parts(self) -> tuple[list[Any], list[Any], dict[str, Any]]:
        hessians, offsets, primal = super()._affine_parts()
        forms = {
            name: np.array([[xx, 0, x1], [0, 0, 0], [x1, 0, one]], dtype=object)
            for name, ((xx, x1), (_, one)) in primal.items()
            if name in ("grad_sq", "gap")
        }
        if "gap" in forms:
            miss = np.array([-self.response, 1, 0], dtype=object)
            forms["potential"] = 4 * forms["gap"] + np.outer(miss, miss) * (self.curvature * Fraction(1, 2))
        return (
            [self._hessian(h[0][0], s) for h, s in zip(hessians, [*self.scales, 1], strict=True)],
            [[g[0], -v] for g, v in zip(offsets, [*self.pulls, 0], strict=True)],
            forms,
        )
