"""Piecewise-quadratic components in one variable: quadratics, Huber functions and nonconvex shapes.

Every constant is the best possible and exact; `pieces.py` derives them. The oracles are sums of ramps. Around any
point p, with the knots k_j and with side_j = ±1 pointing from p towards k_j,

    f'(w) = f'(p) + f''(p)·(w − p) + Σ_j side_j·bend_j·max(side_j·(w − k_j), 0),

where bend_j is the change of f'' on crossing k_j away from p. This has no branch, so it is valid on an interval that
holds a knot. Values and gradients are expanded around 0. The gap is expanded around the minimiser, where F − F*
and F' vanish, so that nothing cancels near it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shufflecheck_problems.base import AffineField, Index, Region
from shufflecheck_problems.closed_form import ClosedForm, at_a_minimiser
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.pieces import Piece, Pieces, increasing, mean, total
from shufflecheck_problems.rational import Array, Real, is_exact, lift, positive_part, size, sqrt_up
from shufflecheck_problems.reading import exact_number, read_counts

MAX_TABLE = 10**5
MEAN = -1
"""The row of a table that holds the mean of the kinds."""


class Ramps(NamedTuple):
    """An expansion around a point. The first three have one row for each kind, and a last one for the mean."""

    offsets: Array
    slopes: Array
    bends: Array
    knots: Array
    sides: Array

    def gradient(self, row: Index, w: Array) -> Array:
        """At the distance w from the point."""
        result = self.offsets[row] + self.slopes[row] * w
        if is_exact(self.knots):
            # Exact runs have few points and may have many knots, so all knots are taken at once.
            ramps = positive_part(self.sides * (np.asarray(w)[..., None] - self.knots))
            return np.asarray(result + (self.sides * self.bends[row] * ramps).sum(axis=-1))
        for j, (knot, side) in enumerate(zip(self.knots, self.sides, strict=True)):
            result = result + side * self.bends[row, j] * positive_part(side * (w - knot))
        return np.asarray(result)

    def rise(self, row: Index, w: Array) -> Array:
        """The value at the distance w from the point, less the value at the point."""
        result = self.offsets[row] * w + self.slopes[row] * w * w / 2
        for j, (knot, side) in enumerate(zip(self.knots, self.sides, strict=True)):
            ramp = positive_part(side * (w - knot))
            result = result + self.bends[row, j] * ramp * ramp / 2
        return np.asarray(result)


class OneVariable(ClosedForm):
    """What `Piecewise` and `Kinked` share."""

    how = "closed form on each piece, in exact arithmetic"
    why_not = {  # noqa: RUF012
        "smooth": "a gradient jumps",
        "mean-smooth": "the mean gradient jumps",
        "bounded-below": "the function is not bounded below",
        "variance": "the variance grows where the mean gradient does not",
        "bounded-gradient": "a gradient grows without bound",
        "pl": "the gradient vanishes, or stays bounded, away from the minimum",
        "primal-pl": "Φ's gradient vanishes, or stays bounded, away from its minimum",
        "convex": "a component is not convex, or there is no minimiser",
        "strongly-convex": "a component is not strongly convex",
        "mean-convex": "the mean is not convex, or has no minimiser",
        "mean-strongly-convex": "the mean is not strongly convex",
        "monotone": "the mean is not convex in x, or has no saddle point",
        "strongly-monotone": "the mean is not strongly convex in x and strongly concave in y",
    }
    jumps: list[list[Real]] | None = None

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
        if not len(slopes) == len(offsets) > 0:
            raise InputError("each kind of component needs its slopes, an offset and a positive count")
        if len(slopes) * (len(knots) + 1) > MAX_TABLE:
            raise TooLarge(f"the limit is {MAX_TABLE:,} slopes")
        self.knots = self._read(knots, "knots")
        self.offsets = self._read(offsets, "offsets")
        self.slopes = [self._read(row, "slopes") for row in slopes]
        self._given_counts = read_counts(counts, len(offsets))
        self.n = sum(self._given_counts)
        self.start = np.array(self._read([start], "the start"), dtype=float if rounded else object)
        if any(len(row) != len(self.knots) + 1 for row in self.slopes) or not increasing(self.knots):
            raise InputError("knots must increase, and each kind needs one more slope than there are knots")
        self.weights: list[Real] = [c / self.n if rounded else Fraction(c, self.n) for c in self._given_counts]

    def _read(self, values: Sequence[Real], name: str) -> list[Real]:
        if self.rounded:
            return [float(value) for value in values]
        return [exact_number(value, name) for value in values]

    def _counts(self) -> list[int]:
        return self._given_counts

    def arguments(self) -> dict[str, object]:
        tables = {"knots": self.knots, "slopes": self.slopes, "offsets": self.offsets}
        return {"counts": self.counts, **tables, "start": self.point[0]}

    @cached_property
    def point(self) -> list[Real]:
        """The start, as the kind of number that the rest is."""
        return self._read(self.start.tolist(), "the start")

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.knots, self.slopes, self.offsets, self.weights, self.jumps)

    @cached_property
    def minimum(self) -> tuple[Real, Real] | None:
        """F*, and the minimiser nearest the start."""
        return self.pieces.minimum(self.point[0])

    def _known_minimum(self) -> tuple[Real, Real]:
        if self.minimum is None:
            raise self._lacks("a least value: it is not bounded below")
        return self.minimum

    # Oracles.

    @cached_property
    def _expansions(self) -> dict[tuple[Real, bool], Ramps]:
        return {}

    def ramps(self, exact: bool, around: Real = 0) -> Ramps:
        """The expansion around a point, with the gradient just to its right."""
        if (around, exact) not in self._expansions:
            home = sum(knot <= around for knot in self.knots)
            piece = self.pieces.pieces[home]
            table = lift([*self.slopes, [each.a for each in self.pieces.pieces]], exact)
            sides = np.where(np.arange(len(self.knots)) >= home, 1, -1).astype(table.dtype)
            self._expansions[around, exact] = Ramps(
                offsets=lift([*piece.gradients(around), piece.gradient(around)], exact),
                slopes=table[:, home].copy(),
                bends=np.diff(table, axis=1) * sides,
                knots=lift([knot - around for knot in self.knots], exact),
                sides=sides,
            )
        return self._expansions[around, exact]

    def _gradient(self, row: Index, w: Array) -> Array:
        return self.ramps(is_exact(w)).gradient(row, w)

    def _rise(self, row: Index, w: Array, around: Real = 0) -> Array:
        """The value at w less the value at `around`."""
        exact = is_exact(w)
        return self.ramps(exact, around).rise(row, np.asarray(w - lift(around, exact)))

    def gradient(self, i: Index, z: Array) -> Array:
        return self._gradient(self.kind(i), z[..., 0])[..., None]

    def value(self, i: Index, z: Array) -> Array:
        return self._rise(self.kind(i), z[..., 0])

    def mean_gradient(self, z: Array) -> Array:
        return self._gradient(MEAN, z[..., 0])[..., None]

    def mean_value(self, z: Array) -> Array:
        return self._rise(MEAN, z[..., 0])

    def solution(self, exact: bool) -> Array:
        return lift([self._known_minimum()[1]], exact)

    def least_value(self, exact: bool) -> Array:
        return lift(self._known_minimum()[0], exact)

    def gap(self, z: Array) -> Array:
        return self._rise(MEAN, z[..., 0], around=self._known_minimum()[1])

    # Constants.

    def _gap_at_start(self, least: Real) -> Real:
        return total(self.pieces.at(self.point[0]).value(self.point[0]), -least)

    def gradients_at(self, w: Real) -> list[Real]:
        return self.pieces.at(w).gradients(w)

    def convexity(self) -> dict[str, Real]:
        least = {"mu": min(map(min, self.slopes)), "mu_F": min(piece.a for piece in self.pieces.pieces)}
        return {name: slope for name, slope in least.items() if slope >= 0}

    def _constants(self) -> dict[str, Real]:
        slopes = [slope for row in self.slopes for slope in row]
        mean_slopes = [piece.a for piece in self.pieces.pieces]
        found = {"L": max(map(size, slopes)), "L_F": max(map(size, mean_slopes))}
        largest = self.pieces.largest_gradient()
        if largest < math.inf:
            found["G"] = largest
        if self.minimum is None:
            return found
        least, where = self.minimum
        start = self.point[0]
        found["Delta"] = self._gap_at_start(least)
        found["g0"] = size(mean(self.weights, self.gradients_at(start)))
        mu_pl = self.pieces.pl_constant(least)
        if mu_pl > 0:
            found["mu_pl"] = mu_pl
        at_minimiser = self.gradients_at(where)
        sigma_star = sqrt_up(mean(self.weights, at_minimiser, at_minimiser))
        return found | at_a_minimiser(self.convexity(), size(start - where), sigma_star)

    def least_theta(self) -> Real:
        return self.pieces.least_theta()

    def noise_sq(self, theta: Real) -> Real:
        return self.pieces.noise_sq(theta)

    def regions(self, exact: bool) -> Sequence[Region]:
        return [
            Region(
                hessians=lift(piece.slopes, exact)[:, None, None],
                offsets=lift(piece.intercepts, exact)[:, None],
                levels=lift(levels, exact),
                interval=(piece.low, piece.high),
            )
            for piece, levels in zip(self.pieces.pieces, self.pieces.levels(), strict=True)
        ]


class Piecewise(OneVariable):
    """`counts[i]` components of kind i, in that order. Kind i has the value 0 and the gradient `offsets[i]` at 0, and
    the second derivative `slopes[i][j]` on the j-th of the pieces into which `knots` cut the line.

    Numbers are read as decimals and kept exact. With `rounded`, they are floats that are taken on
    trust: that is for searching, and gives no certificate."""

    def _stretch(self) -> tuple[Piece, Real, Real]:
        """The piece of the start, and its ends once it is joined with the neighbours that have the same slopes."""
        pieces, start = self.pieces.pieces, self.point[0]
        # A start on a knot belongs to both sides. The run heads for the minimiser.
        rightwards = self.minimum is not None and self.minimum[1] > start
        first = last = sum(knot < start or (knot == start and rightwards) for knot in self.knots)
        piece = pieces[first]
        while first > 0 and pieces[first - 1].slopes == piece.slopes:
            first -= 1
        while last + 1 < len(pieces) and pieces[last + 1].slopes == piece.slopes:
            last += 1
        return piece, pieces[first].low, pieces[last].high

    def _affine_parts(self, piece: Piece, centre: Real, exact: bool) -> tuple[Array, Array, Array, dict[str, Array]]:
        """Hessians and offsets (the mean's last), the centre and the forms, all in centred coordinates."""
        a, b, c = piece.a, piece.gradient(centre), piece.value(centre)
        forms = {"loss": [[a / 2, b / 2], [b / 2, c]], "grad_sq": [[a * a, a * b], [a * b, b * b]]}
        if self.minimum is not None:
            least, where = self.minimum
            away = where - centre
            forms["gap"] = [[a / 2, b / 2], [b / 2, total(c, -least)]]
            forms["dist_sq"] = [[1, -away], [-away, away * away]]
        hessians = lift([*piece.slopes, a], exact)[:, None, None]
        offsets = lift([*piece.gradients(centre), b], exact)[:, None]
        return hessians, offsets, lift([centre], exact), {name: lift(form, exact) for name, form in forms.items()}

    def affine_piece(self, exact: bool) -> AffineField | None:
        piece, low, high = self._stretch()
        target = self.point[0] if self.minimum is None else self.minimum[1]
        middle = target if low <= target <= high else self.point[0]
        hessians, offsets, centre, forms = self._affine_parts(piece, middle, exact)
        spread = offsets[:-1] - offsets[MEAN]
        shared = bool((hessians[:-1] == hessians[0]).all())
        everywhere = (low, high) == (-math.inf, math.inf)
        return AffineField(
            components=lambda: (hessians[:-1], offsets[:-1]),
            counts=np.array(self.counts),
            mean_hessian=hessians[MEAN],
            mean_offset=offsets[MEAN],
            covariance=spread.T * lift(self.weights, exact) @ spread if shared else None,
            centre=centre,
            start=self._from_centre(middle, exact),
            forms=forms,
            valid=None if everywhere else (low - middle, high - middle),
        )

    def _from_centre(self, centre: Real, exact: bool) -> Array:
        return lift([self.point[0] - centre], exact)
