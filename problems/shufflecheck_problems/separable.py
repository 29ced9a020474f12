"""Sums over coordinates of one smooth shape φ, with bounded gradients or true nonconvexity.

The mean is F = h·Σφ(w_j), where h is the mean scale, so F* = 0 at w = 0, and L, μ and convexity are φ's, scaled. With
p = φ'(w_j), coordinate j adds the mean of ((s_i − h)·p + u_ij)² to the variance and h²p² to ‖∇F‖². Both are quadratic
in p, which ranges over an interval, so σ² is a sum of suprema of quadratics.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shufflecheck_problems.base import Index, Problem, run_lengths
from shufflecheck_problems.boxes import quadratic_max
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, root, tidy
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.float_matrices import exact_mean
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import (
    Array,
    Numbers,
    Real,
    balls,
    dot,
    from_fmpq,
    is_exact,
    lift,
    sqrt_up,
    to_arb,
    upper_end,
)
from shufflecheck_problems.reading import numbers

MAX_ENTRIES = 10**6
_CLOSED = "closed form, rounded up"
Points: TypeAlias = NDArray[np.float64]
"""Or rationals and intervals, which behave alike."""


@dataclass(frozen=True)
class Shape:
    """φ, whose minimum is φ(0) = 0. Its two functions run on arrays and intervals, and under numba."""

    value: Callable[[Points], Points]
    slope: Callable[[Points], Points]
    smoothness: int
    steepest: Real
    pl: Fraction | None = None
    convex: bool = False


def _huber_slope(w: Points) -> Points:
    above, below = w - 1, -w - 1
    return w - (above + abs(above)) / 2 + (below + abs(below)) / 2


def _huber(w: Points) -> Points:
    slope = _huber_slope(w)
    return slope * (w - slope / 2)


def _cosine(w: Points) -> Points:
    half: Points = np.sin(w / 2)
    return 2 * half * half


def _cosine_slope(w: Points) -> Points:
    slope: Points = np.sin(w)
    return slope


def _wavy(w: Points) -> Points:
    sine: Points = np.sin(w)
    return w * w + 3 * sine * sine


def _wavy_slope(w: Points) -> Points:
    wave: Points = np.sin(2 * w)
    return 2 * w + 3 * wave


SHAPES = {
    "huber": Shape(_huber, _huber_slope, 1, 1, convex=True),
    "cosine": Shape(_cosine, _cosine_slope, 1, 1),
    # The infimum of φ'²/2φ is 0.1755; a test proves 0.17 by interval arithmetic.
    "wavy": Shape(_wavy, _wavy_slope, 8, math.inf, pl=Fraction(17, 100)),
}


class Separable(Problem):
    """f_i(w) = Σ_j s_i·φ(w_j) + u_ij·w_j, for φ in `SHAPES`: Huber's function, 1 − cos w, or w² + 3 sin² w.

    The `scales` s_i have a positive mean, and the `tilts` u_i average to exactly 0."""

    def __init__(self, shape: str, scales: Numbers, tilts: Numbers, w0: Numbers, *, name: str | None = None) -> None:
        if shape not in SHAPES:
            raise unknown("shape", shape, SHAPES)
        self.name, self.shape_name, self.shape = name or shape, shape, SHAPES[shape]
        self.scales = numbers(scales, "scales", (None,))
        self.n = len(self.scales)
        self.tilts = numbers(tilts, "tilts", (self.n, None))
        if self.tilts.size > MAX_ENTRIES:
            raise TooLarge(f"n times d is limited to {MAX_ENTRIES:,} for this family")
        self.start = numbers(w0, "w0", (self.tilts.shape[1],))
        self.height = from_fmpq(exact_mean(self.scales[:, None])[0])
        if self.height <= 0 or exact_mean(self.tilts).any():
            raise InputError("scales must have a positive mean, and tilts must average to exactly 0")

    def arguments(self) -> dict[str, object]:
        return {"shape": self.shape_name, "scales": self.scales, "tilts": self.tilts, "w0": self.start}

    def _counts(self) -> list[int]:
        return run_lengths((self.scales[1:] != self.scales[:-1]) | (self.tilts[1:] != self.tilts[:-1]).any(axis=1))

    def _scale(self, i: Index, z: Array) -> Array:
        return lift(self.scales[i], is_exact(z))

    def _shape_value(self, scale: Array, z: Array) -> Array:
        """A component without its tilt."""
        return np.asarray(scale * self.shape.value(balls(z)).sum(axis=-1))

    def _shape_gradient(self, scale: Array, z: Array) -> Array:
        return np.asarray(scale[..., None] * self.shape.slope(balls(z)))

    def gradient(self, i: Index, z: Array) -> Array:
        return np.asarray(self._shape_gradient(self._scale(i, z), z) + lift(self.tilts[i], is_exact(z)))

    def value(self, i: Index, z: Array) -> Array:
        return np.asarray(self._shape_value(self._scale(i, z), z) + dot(lift(self.tilts[i], is_exact(z)), z))

    def mean_gradient(self, z: Array) -> Array:
        return self._shape_gradient(lift(self.height, is_exact(z)), z)

    def mean_value(self, z: Array) -> Array:
        return self._shape_value(lift(self.height, is_exact(z)), z)

    def least_value(self, exact: bool) -> Array:
        return lift(0, exact)

    def solution(self, exact: bool) -> Array:
        if not (self.shape.convex or self.shape.pl):
            raise self._lacks("the solution nearest the start: it has many")
        return lift(np.zeros(self.d), exact)

    def _at_start(self) -> dict[str, Fraction]:
        with working_precision(128):
            return {name: upper_end(to_arb(v[0])) for name, v in self.measures(lift(self.start, True)[None]).items()}

    def _certify(self) -> Certificate:
        shape, at_start = self.shape, self._at_start()
        scales, tilts = lift(self.scales, True), lift(self.tilts, True)
        spread = scales - scales.mean()
        scale_variance = from_fmpq((spread * spread).mean())
        moments = [(from_fmpq((spread * u).mean()), from_fmpq((u * u).mean())) for u in tilts.T]

        def noise_sq(theta: Fraction) -> Real:
            a = scale_variance - theta * self.height**2
            return sum(quadratic_max(a, b, c, -shape.steepest, shape.steepest) for b, c in moments)

        curve = VarianceCurve(
            float(scale_variance / self.height**2) if shape.steepest == math.inf else 0.0,
            lambda theta: float(noise_sq(Fraction(theta))),
            lambda theta, sigma_sq: noise_sq(theta) <= sigma_sq,
            "closed form, in exact arithmetic",
        )
        constants = {
            "L": Constant(tidy(Fraction(np.abs(self.scales).max()) * shape.smoothness), _CLOSED),
            "L_F": Constant(tidy(self.height * shape.smoothness), _CLOSED),
            "Delta": Constant(tidy(at_start["gap"]), _CLOSED),
            "g0": root(at_start["grad_sq"], _CLOSED),
        }
        failures = dict.fromkeys(("strongly-convex", "mean-strongly-convex"), "the shape is not strongly convex")
        if shape.steepest == math.inf:
            failures["bounded-gradient"] = "the gradient grows without bound"
        else:
            largest = np.abs(scales)[:, None] * shape.steepest + np.abs(tilts)
            constants["G"] = root(from_fmpq((largest * largest).sum(axis=1).max()), _CLOSED)
        if shape.pl:
            constants["mu_pl"] = Constant(tidy(shape.pl * self.height, lower=True), "interval arithmetic")
        else:
            failures["pl"] = "the gradient vanishes, or stays bounded, away from the minimum"
        if shape.convex:
            constants["R_F"] = root(at_start["dist_sq"], _CLOSED)
            constants["sigma_star_F"] = root(sum(c for _, c in moments), _CLOSED)
        else:
            failures["mean-convex"] = "the shape is not convex"
        if shape.convex and self.scales.min() >= 0:
            constants["R"], constants["sigma_star"] = constants["R_F"], constants["sigma_star_F"]
        else:
            failures["convex"] = "a component is not convex"
        return Certificate(False, constants, curve, failures)


class SeparableGame(Separable):
    """f_i(x, y) = Σ_j s·φ(x_j) − (c/2)·‖y − kx‖² + u_iᵀx + v_iᵀy, so Φ = s·Σφ. `tilts` is [u v]."""

    def __init__(
        self, shape: str, scale: float, curvature: float, response: float, tilts: Numbers, start: Numbers, *, name: str
    ) -> None:
        super().__init__(shape, np.full(len(numbers(tilts, "tilts", (None, None))), scale), tilts, start, name=name)
        self.curvature, self.response = numbers([curvature, response], "the coupling", (2,)).tolist()
        if self.d % 2 or curvature <= 0:
            raise InputError("x and y need the same length, and the curvature must be positive")
        self.split = self.d // 2

    def arguments(self) -> dict[str, object]:
        coupling = {"scale": self.scales[0], "curvature": self.curvature, "response": self.response}
        return {"shape": self.shape_name, **coupling, "tilts": self.tilts, "start": self.start}

    def _miss(self, z: Array) -> Array:
        """y − kx."""
        return np.asarray(z[..., self.split :] - self.best_response(z[..., : self.split]))

    def _shape_value(self, scale: Array, z: Array) -> Array:
        return np.asarray(super()._shape_value(scale, z[..., : self.split]) - self.dual_gap(z))

    def _shape_gradient(self, scale: Array, z: Array) -> Array:
        in_y = -lift(self.curvature, is_exact(z)) * self._miss(z)
        in_x = super()._shape_gradient(scale, z[..., : self.split]) - lift(self.response, is_exact(z)) * in_y
        return np.concatenate(np.broadcast_arrays(in_x, in_y), axis=-1)

    def best_response(self, x: Array) -> Array:
        return np.asarray(lift(self.response, is_exact(x)) * x)

    def primal_value(self, x: Array) -> Array:
        return super()._shape_value(lift(self.height, is_exact(x)), x)

    def primal_gradient(self, x: Array) -> Array:
        return super()._shape_gradient(lift(self.height, is_exact(x)), x)

    def dual_gap(self, z: Array) -> Array:
        miss = self._miss(z)
        return np.asarray(lift(self.curvature, is_exact(z)) / 2 * dot(miss, miss))

    def _certify(self) -> Certificate:
        c, k, bend = Fraction(self.curvature), Fraction(self.response), self.height * self.shape.smoothness
        # The Hessian of a coordinate pair is [[φ'' − ck², ck], [ck, −c]], largest in norm at φ'' = −bend.
        smoothness = (bend + c * k * k + c) / 2 + sqrt_up((bend + c * k * k - c) ** 2 / 4 + (c * k) ** 2)
        tilts = lift(self.tilts, True)
        noise_sq = max(from_fmpq((tilts[:, b] * tilts[:, b]).sum() / self.n) for b in self.blocks)
        constants = {
            "L": Constant(tidy(smoothness), _CLOSED),
            "V0": Constant(tidy(self._at_start()["potential"]), _CLOSED),
            "mu2": Constant(tidy(c, lower=True), "closed form, rounded down"),
        }
        failures = {} if self.shape.pl else {"primal-pl": "Φ's gradient vanishes, or stays bounded, off its minimum"}
        if self.shape.pl:
            constants["mu1"] = Constant(tidy(self.shape.pl * self.height, lower=True), "interval arithmetic")
        return Certificate(True, constants, VarianceCurve.flat(root(noise_sq, "").value, _CLOSED), failures)
