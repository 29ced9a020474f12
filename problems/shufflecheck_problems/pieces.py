"""The best constants of piecewise-quadratic functions of one variable.

Knots cut the line into pieces, and on each piece every component is a quadratic. Values are continuous. A gradient is
continuous too, unless it jumps upwards at a knot. Each constant is a supremum or an infimum over the line of a ratio
or a difference of quadratics, and so is found piece by piece, at the ends and the vertices. Pieces are closed, so at
a jump both one-sided gradients are covered.

Only arithmetic and comparisons are used, so rationals give exact answers and floats give fast ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from shufflecheck_problems.boxes import quadratic_max
from shufflecheck_problems.rational import Real, size


def total(*terms: Real) -> Real:
    """A sum that, in floats, is 0 if all that is left of it is rounding."""
    result: Real = sum(terms)
    return 0.0 if isinstance(result, float) and abs(result) <= 1e-14 * sum(map(size, terms)) else result


def mean(weights: Sequence[Real], *factors: Sequence[Real]) -> Real:
    return total(*map(math.prod, zip(weights, *factors, strict=True)))


@dataclass(frozen=True)
class Piece:
    """On [low, high], kind i has the gradient slopes[i]·w + intercepts[i], and F = ½aw² + bw + c."""

    low: Real
    high: Real
    slopes: Sequence[Real]
    intercepts: Sequence[Real]
    a: Real
    b: Real
    c: Real

    def value(self, w: Real) -> Real:
        return total(self.a * w * w / 2, self.b * w, self.c)

    def gradient(self, w: Real) -> Real:
        return total(self.a * w, self.b)

    def gradients(self, w: Real) -> list[Real]:
        return [total(a * w, b) for a, b in zip(self.slopes, self.intercepts, strict=True)]

    def landmarks(self, *also: Real) -> Iterator[Real]:
        """Its finite ends, its stationary point, and those of `also` that it holds."""
        points = (self.low, self.high, *also, *([-self.b / self.a] if self.a else []))
        return (w for w in points if self.low <= w <= self.high and abs(w) != math.inf)


class Pieces:
    def __init__(
        self,
        knots: Sequence[Real],
        slopes: Sequence[Sequence[Real]],
        offsets: Sequence[Real],
        weights: Sequence[Real],
        jumps: Sequence[Sequence[Real]] | None = None,
    ) -> None:
        """`slopes[i]` has one entry a piece and `jumps[i]` one a knot. `offsets[i]` is kind i's gradient just to
        the right of 0, and F(0) = 0."""
        self.weights = weights
        self.home = sum(knot <= 0 for knot in knots)
        """The index of the piece that holds 0. The others are built outwards from it."""
        ends: list[Real] = [-math.inf, *knots, math.inf]
        zero: Real = 0 * weights[0]
        built: dict[int, Piece] = {}
        for index in (*range(self.home, len(knots) + 1), *range(self.home - 1, -1, -1)):
            own = [row[index] for row in slopes]
            a = mean(weights, own)
            if index == self.home:
                built[index] = Piece(ends[index], ends[index + 1], own, offsets, a, mean(weights, offsets), zero)
                continue
            if index > self.home:
                inner, knot, side = built[index - 1], index - 1, 1
            else:
                inner, knot, side = built[index + 1], index, -1
            joint = knots[knot]
            gradients = inner.gradients(joint)
            if jumps is not None:
                gradients = [total(g, side * row[knot]) for g, row in zip(gradients, jumps, strict=True)]
            intercepts = [total(g, -slope * joint) for g, slope in zip(gradients, own, strict=True)]
            b = mean(weights, intercepts)
            if jumps is None and not a and not inner.gradient(joint):
                b = zero  # which in floats it is only to within rounding
            c = total(inner.value(joint), -a * joint * joint / 2, -b * joint)
            built[index] = Piece(ends[index], ends[index + 1], own, intercepts, a, b, c)
        self.pieces = [built[index] for index in range(len(built))]

    def at(self, w: Real) -> Piece:
        return next(piece for piece in self.pieces if w <= piece.high)

    def levels(self) -> list[list[Real]]:
        """For each piece and kind, the constant term that makes f_i continuous with f_i(0) = 0."""
        rows: list[list[Real]] = [[0 * weight for weight in self.weights]]
        for left, right in pairwise(self.pieces):
            w = left.high
            terms = zip(rows[-1], left.slopes, right.slopes, left.intercepts, right.intercepts, strict=True)
            rows.append([c + (a0 - a1) * w * w / 2 + (b0 - b1) * w for c, a0, a1, b0, b1 in terms])
        return [[total(c, -at_zero) for c, at_zero in zip(row, rows[self.home], strict=True)] for row in rows]

    def minimum(self, near: Real) -> tuple[Real, Real] | None:
        """F*, and the minimiser nearest `near`; None if F is not bounded below."""
        left, right = self.pieces[0], self.pieces[-1]
        if min(left.a, right.a) < 0 or (left.a == 0 and left.b > 0) or (right.a == 0 and right.b < 0):
            return None
        points = ((piece.value(w), abs(w - near), w) for piece in self.pieces for w in piece.landmarks(near))
        least, _, where = min(points)
        return least, where

    def pl_constant(self, least: Real) -> Real:
        """The infimum of F'²/(2(F − F*)) over the one-sided gradients.

        On a piece F'² = 2a(F − F*) + a constant, so the ratio is monotone in F, tends to a far out, and has its
        extremes at landmarks. Towards a minimiser it is a if F' vanishes there, and else grows without bound."""
        ratios: list[Real] = [math.inf]
        for piece in self.pieces:
            if not piece.a and not piece.b and piece.c == least:
                continue
            if math.inf in (-piece.low, piece.high):
                ratios.append(piece.a)
            for w in piece.landmarks():
                gap = total(piece.value(w), -least)
                if gap > 0:
                    ratios.append(piece.gradient(w) ** 2 / (2 * gap))
                elif not piece.gradient(w):
                    ratios.append(piece.a)
        return min(ratios)

    def largest_gradient(self) -> Real:
        if any(self.pieces[0].slopes) or any(self.pieces[-1].slopes):
            return math.inf
        return max(size(g) for piece in self.pieces for w in piece.landmarks(0 * piece.a) for g in piece.gradients(w))

    def deviations(self, piece: Piece, scales: Sequence[Real] | None = None) -> tuple[list[Real], list[Real]]:
        """Slopes and intercepts of f_i' − s_i·F', where s_i is 1 unless given."""
        scales = scales or [1] * len(self.weights)
        return (
            [total(a, -s * piece.a) for a, s in zip(piece.slopes, scales, strict=True)],
            [total(b, -s * piece.b) for b, s in zip(piece.intercepts, scales, strict=True)],
        )

    def least_theta(self) -> Real:
        """Far out, the variance grows as the spread of the slopes times w², and F'² as a²w²."""
        needs: list[Real] = []
        for tail in (self.pieces[0], self.pieces[-1]):
            slopes, _ = self.deviations(tail)
            spread = mean(self.weights, slopes, slopes)
            if not spread:
                needs.append(spread)
            elif tail.a:
                needs.append(spread / tail.a**2)
            else:
                return math.inf
        return max(needs)

    def noise_sq(self, theta: Real) -> Real:
        """The supremum of the variance less Θ·F'²."""
        peaks: list[Real] = [0 * theta]
        for piece in self.pieces:
            p, q = self.deviations(piece)
            a = total(mean(self.weights, p, p), -theta * piece.a**2)
            b = total(mean(self.weights, p, q), -theta * piece.a * piece.b)
            c = total(mean(self.weights, q, q), -theta * piece.b**2)
            peaks.append(quadratic_max(a, b, c, piece.low, piece.high))
        return max(peaks)


def increasing(values: Sequence[Real]) -> bool:
    return all(a < b for a, b in pairwise(values))
