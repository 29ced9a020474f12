"""A maximum of affine functions, m(z) = max_k a_k·z + b_k, and its Moreau envelope.

The subgradient of m is the slope of the first piece that is largest. There is one exception: a piece may name a
point of its own, and is preferred there if it is among the largest. On intervals, the subgradient is the hull of
all the slopes that this rule could choose.

For M > 0 the envelope e(z) = min_p m(p) + (M/2)‖z − p‖² is convex with an M-Lipschitz gradient. Take weights λ in the
simplex, s = Σ λ_k a_k and p = z − s/M. If every piece with a positive weight is largest at p, then s is a subgradient
of m at p, so p is the minimiser, ∇e(z) = s and e(z) = m(p) + ‖s‖²/(2M). That condition is verified exactly. At a
distance r from such a point, the gradient differs by at most Mr and the value by at most ‖s‖r + Mr²/2.
"""

from functools import cached_property, reduce

import numpy as np
from flint import arb, fmpq

from shufflecheck_problems.active_set import best_weights
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array, Numbers, Real, balls, dot, is_exact, lift, middles_and_radii
from shufflecheck_problems.reading import rationals

MAX_PIECES = 1000
TIE = 1e-12
"""In floats, pieces that agree to this share of their size are tied."""


def centre_and_radius(z: Array) -> tuple[Array, arb]:
    """A rational point, and a bound on its distance from every point of z."""
    centre, radii = middles_and_radii(z)
    return centre, norm_ball(radii).upper()


def widened(values: Array, radius: arb) -> Array:
    """Rationals stay exact if the radius is 0."""
    if radius == 0:
        return values
    return np.asarray(values + np.array(arb(0, radius.upper()), dtype=object))


def norm_ball(vector: Array) -> arb:
    """Of a rational vector."""
    return arb(vector @ vector).sqrt()


class MaxAffine:
    def __init__(
        self, slopes: Numbers, levels: Numbers, points: Numbers | None = None, *, d: int, rounded: bool = False
    ) -> None:
        self.slopes = rationals(slopes, "slopes", (None, d), rounded=rounded)
        if len(self.slopes) > MAX_PIECES:
            raise TooLarge(f"a maximum is limited to {MAX_PIECES} affine pieces")
        self.levels = rationals(levels, "levels", (len(self.slopes),), rounded=rounded)
        self.points = None if points is None else rationals(points, "points", self.slopes.shape, rounded=rounded)
        self._lifted: dict[bool, tuple[Array, Array]] = {}
        self._grams: dict[bool, Array] = {}

    def tables(self, exact: bool) -> tuple[Array, Array]:
        if exact not in self._lifted:
            self._lifted[exact] = lift(self.slopes, exact), lift(self.levels, exact)
        return self._lifted[exact]

    def at(self, z: Array, M: Real | None) -> tuple[Array, Array]:
        """The value and the gradient at one point: of the envelope, or of the maximum itself if M is None."""
        if M is None:
            return self._maximum(z) if is_exact(z) else self._maximum_in_floats(z)
        if not is_exact(z):
            return self._envelope(z, M)
        centre, radius = centre_and_radius(z)
        value, slope = self._envelope(centre, M)
        change = lift(M, True)[()] * radius
        return widened(value, (norm_ball(slope) + change / 2) * radius), widened(slope, change)

    def _envelope(self, z: Array, M: Real) -> tuple[Array, Array]:
        exact = is_exact(z)
        (slopes, levels), smoothness = self.tables(exact), lift(M, exact)
        if exact not in self._grams:
            self._grams[exact] = slopes @ slopes.T
        weights = best_weights(self._grams[exact], smoothness * (slopes @ z + levels), simplex=True)
        slope = weights @ slopes
        heights = slopes @ (z - slope / smoothness) + levels
        if exact and not (weights.min() >= 0 and weights.sum() == 1 and weights @ heights == heights.max()):
            raise Unsupported("the envelope's quadratic program was not solved")
        return np.asarray(heights.max() + dot(slope, slope) / (2 * smoothness)), slope

    @cached_property
    def _own_points(self) -> dict[int, Array]:
        """Of the pieces that are largest at theirs."""
        if self.points is None:
            return {}
        slopes, levels = self.tables(True)
        points = lift(self.points, True)
        heights = points @ slopes.T + levels
        return {k: points[k] for k in range(len(points)) if heights[k, k] == heights[k].max()}

    def _maximum(self, z: Array) -> tuple[Array, Array]:
        slopes, levels = self.tables(True)

        def lead(k: int, other: int) -> fmpq | arb:
            # As one difference, so that what the two pieces share cancels exactly.
            result: fmpq | arb = (slopes[k] - slopes[other]) @ z + (levels[k] - levels[other])
            return result

        best = 0
        for k in range(1, len(levels)):
            if lead(k, best) > 0:
                best = k
        leads = [lead(k, best) for k in range(len(levels))]
        rivals = [k for k, ahead in enumerate(leads) if not (ahead < 0 or (k >= best and ahead <= 0))]
        value = slopes[best] @ z + levels[best]
        if rivals:
            value += reduce(arb.max, (arb(leads[k]) for k in rivals), arb(0))
        candidates = [best, *rivals]
        for k, point in self._own_points.items():
            if (z == point).all():
                return np.asarray(value), slopes[k]
            if not any(a < b or a > b for a, b in zip(z, point, strict=True)):
                candidates.append(k)
        if len(candidates) == 1:
            return np.asarray(value), slopes[best]
        hull = [reduce(arb.union, column) for column in balls(slopes[candidates]).T]
        return np.asarray(value), np.array(hull, dtype=object)

    def _maximum_in_floats(self, z: Array) -> tuple[Array, Array]:
        """This one takes leading axes."""
        slopes, levels = self.tables(False)
        heights = z @ slopes.T + levels
        value = heights.max(axis=-1)
        largest = heights >= value[..., None] - TIE * (np.abs(z) @ np.abs(slopes).T + np.abs(levels))
        rank = largest.astype(int)
        if self.points is not None:
            points = lift(self.points, False)
            rank += largest & (np.abs(z[..., None, :] - points).max(axis=-1) <= TIE * np.abs(points).max())
        return np.asarray(value), slopes[rank.argmax(axis=-1)]
