"""Sums over coordinates of one smooth shape, with bounded gradients or true nonconvexity."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from shufflecheck_problems.base import Problem, numbers
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, quadratic_max, root, tidy
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.matrices import exact_mean
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, Real, from_fmpq, lift, sqrt_up, to_arb, upper_end

MAX_ENTRIES = 10**6
_CLOSED = "closed form, rounded up"


@dataclass(frozen=True)
class Shape:
    """φ, whose minimum is φ(0) = 0. Its two functions run on arrays and intervals, and under numba."""

    value: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    smoothness: int
    steepest: Real
    pl: Fraction | None = None
    convex: bool = False


def _huber_slope(w: Any) -> Any:
    above, below = w - 1, -w - 1
    return w - (above + abs(above)) / 2 + (below + abs(below)) / 2


def _huber(w: Any) -> Any:
    slope = _huber_slope(w)
    return slope * (w - slope / 2)


def _cosine(w: Any) -> Any:
    half = np.sin(w / 2)
    return 2 * half * half


def _cosine_slope(w: Any) -> Any:
    return np.sin(w)


def _wavy(w: Any) -> Any:
    sine = np.sin(w)
    return w * w + 3 * sine * sine


def _wavy_slope(w: Any) -> Any:
    return 2 * w + 3 * np.sin(2 * w)


SHAPES = {
    "huber": Shape(_huber, _huber_slope, 1, 1, convex=True),
    "cosine": Shape(_cosine, _cosine_slope, 1, 1),
    # The infimum of φ'²/2φ is 0.1755; a test proves 0.17 by interval arithmetic.
    "wavy": Shape(_wavy, _wavy_slope, 8, math.inf, pl=Fraction(17, 100)),
}


def _balls(points: Array) -> Array:
    return np.asarray(np.frompyfunc(to_arb, 1, 1)(points)) if points.dtype == object else points


class Separable(Problem):
    """f_i(w) = Σ_j s_i·φ(w_j) + u_ij·w_j, for φ in `SHAPES`: Huber's function, 1 − cos w, or w² + 3 sin² w.

    The `scales` s_i have a positive mean, and the `tilts` u_i average to exactly 0."""

    def __init__(self, shape: str, scales: Any, tilts: Any, w0: Any, *, name: str | None = None) -> None:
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

    def gradient(self, i: int, z: Array) -> Array:
        return np.asarray(self.shape.slope(_balls(z)) * float(self.scales[i]) + self.tilts[i])

    def measures(self, points: Array) -> dict[str, Array]:
        w, height = _balls(points), lift([self.height], points.dtype == object)[0]
        gradient, loss = height * self.shape.slope(w), height * self.shape.value(w).sum(axis=1)
        result = {"loss": loss, "gap": loss, "grad_sq": (gradient * gradient).sum(axis=1)}
        if self.shape.convex or self.shape.pl:
            result["dist_sq"] = (w * w).sum(axis=1)
        return result

    def _at_start(self) -> dict[str, Fraction]:
        with working_precision(128):
            return {name: upper_end(v[0]) for name, v in self.measures(lift(self.start, True)[None]).items()}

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
            "Delta": Constant(tidy(at_start["gap"]), _CLOSED),
            "g0": root(at_start["grad_sq"], _CLOSED),
        }
        failures = {"strongly-convex": "the shape is not strongly convex"}
        if shape.steepest == math.inf:
            failures["bounded-gradient"] = "the gradient grows without bound"
        else:
            largest = np.abs(scales)[:, None] * shape.steepest + np.abs(tilts)
            constants["G"] = root(from_fmpq((largest * largest).sum(axis=1).max()), _CLOSED)
        if shape.pl:
            constants["mu_pl"] = Constant(tidy(shape.pl * self.height, lower=True), "interval arithmetic")
        else:
            failures["pl"] = "the gradient vanishes, or stays bounded, away from the minimum"
        if shape.convex and self.scales.min() >= 0:
            constants["R"] = root(at_start["dist_sq"], _CLOSED)
            constants["sigma_star"] = root(sum(c for _, c in moments), _CLOSED)
        else:
            failures["convex"] = "a component is not convex"
        return Certificate(False, constants, curve, failures)


class SeparableGame(Separable):
    """f_i(x, y) = Σ_j s·φ(x_j) − (c/2)·‖y − kx‖² + u_iᵀx + v_iᵀy, so Φ = s·Σφ. `tilts` is [u v]."""

    def __init__(
        self, shape: str, scale: float, curvature: float, response: float, tilts: Any, start: Any, *, name: str
    ) -> None:
        super().__init__(shape, np.full(len(tilts), scale), tilts, start, name=name)
        self.curvature, self.response = numbers([curvature, response], "the coupling", (2,)).tolist()
        if self.d % 2 or curvature <= 0:
            raise InputError("x and y need the same length, and the curvature must be positive")
        self.split = self.d // 2

    def gradient(self, i: int, z: Array) -> Array:
        x, y = np.split(_balls(z), 2)
        spring = self.curvature * (y - self.response * x)
        primal = self.shape.slope(x) * float(self.scales[i])
        return np.asarray(np.concatenate([primal + self.response * spring, -spring]) + self.tilts[i])

    def measures(self, points: Array) -> dict[str, Array]:
        x, y = np.split(_balls(points), 2, axis=1)
        primal, miss = super().measures(x), y - self.response * x
        potential = 4 * primal["gap"] + self.curvature / 2 * (miss * miss).sum(axis=1)
        return {"grad_sq": primal["grad_sq"], "gap": primal["gap"], "potential": potential}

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
