"""Piecewise-quadratic components in one variable: quadratics, Huber functions and nonconvex shapes.

Every constant is the best possible and exact, so these are the instances that counterexamples use."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions
from shufflecheck_problems.base import AffineField, Problem
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, tidy
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.pieces import Pieces, increasing, mean, total
from shufflecheck_problems.rational import Array, Real, lift, rational, size, sqrt_up

MAX_COMPONENTS = 10**7
MAX_TABLE = 10**5
_HOW = "closed form on each piece, in exact arithmetic"
_WHY_NOT = {
    "bounded-below": "the function is not bounded below",
    "variance": "the variance grows where the mean gradient does not",
    "bounded-gradient": "a gradient grows without bound",
    "pl": "the gradient vanishes, or stays bounded, away from the minimum",
    "primal-pl": "Φ's gradient vanishes, or stays bounded, away from its minimum",
    "convex": "a component is not convex, or there is no minimiser",
    "strongly-convex": "a component is not strongly convex",
}


class Piecewise(Problem):
    """`counts[i]` components of kind i, in that order. Kind i has the gradient `offsets[i]` at 0, and
    the second derivative `slopes[i][j]` on the j-th of the pieces into which `knots` cut the line.

    Numbers are read as decimals and kept exact. With `rounded`, they are floats that are taken on
    trust: that is for searching, and gives no certificate."""

    def __init__(
        self,
        slopes: Sequence[Sequence[Real]],
        offsets: Sequence[Real],
        start: Real,
        *,
        knots: Sequence[Real] = (),
        counts: Sequence[int] | None = None,
        name: str = "piecewise",
        rounded: bool = False,
    ) -> None:
        self.name, self.rounded = name, rounded
        self.knots, self.offsets = self._read(knots), self._read(offsets)
        self.slopes = [self._read(row) for row in slopes]
        self.counts = [1] * len(self.offsets) if counts is None else [int(count) for count in counts]
        self.n = sum(self.counts)
        self.start = np.array(self._read([start]), dtype=float if rounded else object)
        if not len(self.slopes) == len(self.offsets) == len(self.counts) > 0 or min(self.counts) < 1:
            raise InputError("each kind of component needs its slopes, an offset and a positive count")
        if any(len(row) != len(self.knots) + 1 for row in self.slopes) or not increasing(self.knots):
            raise InputError("knots must increase, and each kind needs one more slope than there are knots")
        if self.n > MAX_COMPONENTS or len(self.slopes) * len(self.slopes[0]) > MAX_TABLE:
            raise TooLarge(f"the limits are {MAX_COMPONENTS:,} components and {MAX_TABLE:,} slopes")
        self.weights: list[Real] = [c / self.n if rounded else Fraction(c, self.n) for c in self.counts]

    def _read(self, values: Sequence[Real]) -> list[Real]:
        return [float(x) if self.rounded else rational(x) for x in values]

    @cached_property
    def point(self) -> list[Real]:
        """The start, as the kind of number that the rest is."""
        return self._read(self.start.tolist())

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.knots, self.slopes, self.offsets, self.weights)

    @cached_property
    def minimum(self) -> tuple[Real, Real] | None:
        return self.pieces.minimum(self.point[0])

    @cached_property
    def kind_ends(self) -> Array:
        return np.cumsum(self.counts)

    def ramps(self, exact: bool) -> tuple[Array, Array, Array, Array, Array]:
        """f_i'(w) = offset_i + slope_i·w + Σ_j side_j·bend_ij·max(side_j·(w − knot_j), 0).

        Gives offsets, slopes, bends, knots and sides; the first three end with a row for the mean."""
        if exact not in self._ramps:
            pieces, home = self.pieces.pieces, self.pieces.home
            table = lift([*self.slopes, [piece.a for piece in pieces]], exact)
            sides = np.where(np.arange(len(self.knots)) >= home, 1, -1).astype(table.dtype)
            offsets = lift([*self.offsets, pieces[home].b], exact)
            bends = np.diff(table, axis=1) * sides
            self._ramps[exact] = offsets, table[:, home].copy(), bends, lift(self.knots, exact), sides
        return self._ramps[exact]

    @cached_property
    def _ramps(self) -> dict[bool, tuple[Array, Array, Array, Array, Array]]:
        return {}

    def _curve(self, kind: Any, w: Array, *, integrated: bool = False) -> Array:
        """The gradient, or the value, of a kind (-1: of the mean) at each w."""
        offsets, slopes, bends, knots, sides = self.ramps(w.dtype == object)
        result = offsets[kind] * w + slopes[kind] * w * w / 2 if integrated else offsets[kind] + slopes[kind] * w
        for j, knot in enumerate(knots):
            beyond = sides[j] * (w - knot)
            # A maximum written with abs is exact in floats and rigorous on intervals.
            ramp = (beyond + abs(beyond)) / 2
            result = result + bends[kind, j] * (ramp * ramp / 2 if integrated else sides[j] * ramp)
        return np.asarray(result)

    def kind(self, i: Any) -> Any:
        return self.kind_ends.searchsorted(i, side="right")

    def gradient(self, i: int, z: Array) -> Array:
        return self._curve(self.kind(i), z)

    def measures(self, points: Array) -> dict[str, Array]:
        w = points[:, 0]
        gradient, loss = self._curve(-1, w), self._curve(-1, w, integrated=True)
        result = {"loss": loss, "grad_sq": gradient * gradient}
        if self.minimum is not None:
            least, where = lift(self.minimum, w.dtype == object)
            result |= {"gap": loss - least, "dist_sq": (w - where) * (w - where)}
        return result

    def _gap_at_start(self, least: Real) -> Real:
        return total(self.pieces.at(self.point[0]).value(self.point[0]), -least)

    def best_constants(self) -> dict[str, Real]:
        """All that exist but Θ and σ. A μ that is inf, or an L that is 0, may be any positive number."""
        slopes = [slope for row in self.slopes for slope in row]
        found = {"L": max(map(size, slopes))}
        if (largest := self.pieces.largest_gradient()) < math.inf:
            found["G"] = largest
        if self.minimum is None:
            return found
        (least, where), w = self.minimum, self.point[0]
        found |= {"Delta": self._gap_at_start(least), "g0": size(self.pieces.at(w).gradient(w))}
        if (mu := self.pieces.pl_constant(least)) > 0:
            found["mu_pl"] = mu
        if min(slopes) >= 0:
            gradients = self.pieces.at(where).gradients(where)
            found |= {"R": size(w - where), "sigma_star": sqrt_up(mean(self.weights, gradients, gradients))}
        if min(slopes) > 0:
            found["mu"] = min(slopes)
        return found

    def least_theta(self) -> Real:
        return self.pieces.least_theta()

    def noise_sq(self, theta: Real) -> Real:
        return self.pieces.noise_sq(theta)

    def _certify(self) -> Certificate:
        if self.rounded:
            raise InputError("a rounded instance has no certificate")
        best, constants = self.best_constants(), {}
        for name, value in best.items():
            if value == math.inf or (name == "L" and not value):
                constants[name] = Constant(tidy(best["L"] or 1), "any positive value is valid", free=True)
            else:
                constants[name] = Constant(tidy(value, lower=name in LOWER_BOUNDS), _HOW, unrounded=Fraction(value))
        curve = None
        if self.least_theta() < math.inf:
            curve = VarianceCurve(
                float(self.least_theta()),
                lambda theta: float(self.noise_sq(rational(theta))),
                lambda theta, sigma_sq: self.noise_sq(theta) <= sigma_sq,
                _HOW,
            )
        failures = {
            name: _WHY_NOT[name]
            for name, needed in assumptions(self.game).items()
            if (curve is None if name == "variance" else not set(needed) <= set(constants))
        }
        return Certificate(self.game, constants, curve, failures)

    def _affine_parts(self) -> tuple[list[Any], list[Any], dict[str, Any]]:
        """Hessians and offsets (the mean's last) and forms, on the piece that holds the start."""
        piece = self.pieces.at(self.point[0])
        a, b, c = piece.a, piece.b, piece.c
        forms = {"loss": [[a / 2, b / 2], [b / 2, c]], "grad_sq": [[a * a, a * b], [a * b, b * b]]}
        if self.minimum is not None:
            least, where = self.minimum
            forms["gap"] = [[a / 2, b / 2], [b / 2, total(c, -least)]]
            forms["dist_sq"] = [[1, -where], [-where, where * where]]
        return [[[s]] for s in (*piece.slopes, a)], [[g] for g in (*piece.intercepts, b)], forms

    def affine(self, exact: bool) -> AffineField | None:
        piece = self.pieces.at(self.point[0])
        hessian_rows, offset_rows, forms = self._affine_parts()
        hessians, offsets = lift(hessian_rows, exact), lift(offset_rows, exact)
        shared = all(hessian == hessian_rows[0] for hessian in hessian_rows[:-1])
        if self.knots and not shared:
            return None
        spread = offsets[:-1] - offsets[-1]
        return AffineField(
            lambda: (hessians[:-1], offsets[:-1]),
            np.array(self.counts),
            hessians[-1],
            offsets[-1],
            spread.T * lift(self.weights, exact) @ spread if shared else None,
            0 * offsets[-1],
            lift(self.point, exact),
            {name: lift(form, exact) for name, form in forms.items()},
            (piece.low, piece.high) if self.knots else None,
        )
