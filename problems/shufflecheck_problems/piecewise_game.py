"""Games in one variable each, whose primal function is any piecewise quadratic.

The mean is F(x, y) = h(x) − (c/2)·(y − kx)², where h is the mean of the h_i. So y = kx is a best response, Φ = h, and
‖∇ᵧF‖² = 2c·(Φ − F) gives μ₂ = c. The Hessian of a component is constant on each piece and its norm is convex in
h_i'', so L is reached at a least or a largest slope. The symmetric part of the field's Jacobian is
diag(h'' − ck², c), which decides monotonicity.
"""

import math
from collections.abc import Sequence

import numpy as np

from shufflecheck_problems.base import Index, Region
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.pieces import Piece, mean, total
from shufflecheck_problems.piecewise import MEAN, Piecewise
from shufflecheck_problems.rational import Array, Real, is_exact, lift, size, sqrt_up


def symmetric_norm(p: Real, q: Real, r: Real) -> Real:
    """The norm of [[p, q], [q, r]], rounded up."""
    return size(p + r) / 2 + sqrt_up((p - r) ** 2 / 4 + q * q)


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
        self.split, self.start = 1, np.array(self._read(start, "the start"), dtype=self.start.dtype)
        self.curvature, self.response = self._read([curvature, response], "the coupling")
        self.scales, self.pulls = self._read(scales, "scales"), self._read(pulls, "pulls")
        balanced = rounded or (mean(self.weights, self.scales) == 1 and mean(self.weights, self.pulls) == 0)
        if self.curvature < 0 or not balanced:
            raise InputError("the curvature must not be negative, scales must average to 1 and pulls to 0")

    def arguments(self) -> dict[str, object]:
        coupling = {"curvature": self.curvature, "response": self.response, "scales": self.scales, "pulls": self.pulls}
        return {**super().arguments(), "start": self.point, **coupling}

    def _coupling(self, row: Index, z: Array) -> tuple[Array, Array, Array]:
        """s·c, v and y − kx, for a kind or for the mean."""
        exact = is_exact(z)
        curvatures = lift([scale * self.curvature for scale in (*self.scales, 1)], exact)
        miss = z[..., 1] - lift(self.response, exact) * z[..., 0]
        return curvatures[row], lift([*self.pulls, 0], exact)[row], miss

    def _joint_gradient(self, row: Index, z: Array) -> Array:
        curvature, pull, miss = self._coupling(row, z)
        in_x = self._gradient(row, z[..., 0]) + lift(self.response, is_exact(z)) * curvature * miss
        return np.stack([in_x, -curvature * miss - pull], axis=-1)

    def _joint_value(self, row: Index, z: Array) -> Array:
        curvature, pull, miss = self._coupling(row, z)
        return np.asarray(self._rise(row, z[..., 0]) - curvature * miss * miss / 2 - pull * z[..., 1])

    def gradient(self, i: Index, z: Array) -> Array:
        return self._joint_gradient(self.kind(i), z)

    def value(self, i: Index, z: Array) -> Array:
        return self._joint_value(self.kind(i), z)

    def mean_gradient(self, z: Array) -> Array:
        return self._joint_gradient(MEAN, z)

    def mean_value(self, z: Array) -> Array:
        return self._joint_value(MEAN, z)

    def best_response(self, x: Array) -> Array:
        return np.asarray(lift(self.response, is_exact(x)) * x)

    def primal_value(self, x: Array) -> Array:
        return self._rise(MEAN, x[..., 0])

    def primal_gradient(self, x: Array) -> Array:
        return self._gradient(MEAN, x[..., 0])[..., None]

    def dual_gap(self, z: Array) -> Array:
        curvature, _, miss = self._coupling(MEAN, z)
        return np.asarray(curvature * miss * miss / 2)

    def _saddle(self) -> tuple[Real, Real]:
        """Of the points where x minimises Φ and y is a best response, the one nearest the start."""
        (x0, y0), k = self.point, self.response
        if not self.curvature:
            return self._known_minimum()[1], y0
        # They lie on the line y = kx, so they are compared by their distance from the start's projection on it.
        _, x = self.pieces.minimum((x0 + k * y0) / (1 + k * k)) or self._known_minimum()
        return x, k * x

    def solution(self, exact: bool) -> Array:
        return lift(self._saddle(), exact)

    def _hessian(self, slope: Real, scale: Real) -> list[list[Real]]:
        c, k = scale * self.curvature, self.response
        return [[slope - c * k * k, c * k], [c * k, -c]]

    def _smoothness(self, slopes: Sequence[Real], scale: Real) -> Real:
        hessians = (self._hessian(slope, scale) for slope in (min(slopes), max(slopes)))
        return max(symmetric_norm(p, q, r) for (p, q), (_, r) in hessians)

    def _constants(self) -> dict[str, Real]:
        mean_slopes = [piece.a for piece in self.pieces.pieces]
        found = {
            "L": max(map(self._smoothness, self.slopes, self.scales)),
            "L_F": self._smoothness(mean_slopes, 1),
            "mu2": self.curvature or math.inf,
        }
        if self.minimum is None:
            return found
        (x0, y0), least = self.point, self.minimum[0]
        found["V0"] = 4 * self._gap_at_start(least) + self.curvature * (y0 - self.response * x0) ** 2 / 2
        mu1 = self.pieces.pl_constant(least)
        if mu1 > 0:
            found["mu1"] = mu1
        monotonicity = min(total(min(mean_slopes), -self.curvature * self.response**2), self.curvature)
        if monotonicity >= 0:
            x, y = self._saddle()
            in_x = self.gradients_at(x)
            found["R"] = sqrt_up((x0 - x) ** 2 + (y0 - y) ** 2)
            found["sigma_star"] = sqrt_up(mean(self.weights, in_x, in_x) + mean(self.weights, self.pulls, self.pulls))
        if monotonicity > 0:
            found["mu"] = monotonicity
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
            return mean(self.weights, errors, errors) + (cross * cross / room if cross else 0)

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

    def _on_piece(self, piece: Piece, gradients: Sequence[Real], exact: bool) -> tuple[Array, Array]:
        """The Hessians, and the gradients at a point of the line y = kx where the h_i' are these; the mean's last."""
        hessians = map(self._hessian, [*piece.slopes, piece.a], [*self.scales, 1])
        offsets = [[g, -pull] for g, pull in zip(gradients, [*self.pulls, 0], strict=True)]
        return lift(list(hessians), exact), lift(offsets, exact)

    def regions(self, exact: bool) -> Sequence[Region]:
        regions = []
        for piece, levels in zip(self.pieces.pieces, self.pieces.levels(), strict=True):
            hessians, offsets = self._on_piece(piece, [*piece.intercepts, piece.b], exact)
            regions.append(Region(hessians[:-1], offsets[:-1], lift(levels, exact), (piece.low, piece.high)))
        return regions

    def _affine_parts(self, piece: Piece, centre: Real, exact: bool) -> tuple[Array, Array, Array, dict[str, Array]]:
        *_, primal = super()._affine_parts(piece, centre, exact)
        without_y = lift([[1, 0, 0], [0, 0, 1]], exact)
        forms = {name: without_y.T @ form @ without_y for name, form in primal.items() if name in ("grad_sq", "gap")}
        if "gap" in forms:
            miss = lift([-self.response, 1, 0], exact)
            forms["potential"] = 4 * forms["gap"] + np.outer(miss, miss) * lift(self.curvature / 2, exact)
        hessians, offsets = self._on_piece(piece, [*piece.gradients(centre), piece.gradient(centre)], exact)
        return hessians, offsets, lift([centre, self.response * centre], exact), forms

    def _from_centre(self, centre: Real, exact: bool) -> Array:
        x0, y0 = self.point
        return lift([x0 - centre, y0 - self.response * centre], exact)
