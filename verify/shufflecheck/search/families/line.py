"""Piecewise-quadratic components in one variable, and the games that are made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from shufflecheck.search.coordinates import Coordinate, choice
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import ENTRY, NOISE, SPREAD, START, WIDTH, Family, Values, entries
from shufflecheck_problems.base import Problem
from shufflecheck_problems.coupled_game import CoupledGame
from shufflecheck_problems.kinked import Kinked
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Real, size

_FREE_PIECES = 5
_JUMP = Coordinate("log", (1.0, 0.0), 1e-3, 1e3, 0.6, minor=False)
_COUPLING = {
    "curvature": Coordinate("log", (1.0, 1.0, 0.0), 1e-3, 1e3, 0.3, minor=False),
    "response": Coordinate("signed", (0.0, 1.0), 1e-3, 1e2, 0.3, minor=False),
    "pull": Coordinate("signed", (0.0, 1.0), 1e-4, 1e4, 0.6),
    "miss": Coordinate("signed", (0.0, 1.0), 1e-4, 1e4, minor=False),
}
"""The game's c and k, the noise in y, and the start's y − kx."""


@dataclass(frozen=True)
class _Table:
    """The arguments of `Kinked`, with one row for each kind."""

    knots: list[Real]
    slopes: list[list[Real]]
    offsets: list[Real]
    jumps: list[list[Real]]
    counts: list[int]

    def without_idle_knots(self) -> "_Table":
        rows = list(zip(self.slopes, self.jumps, strict=True))
        kept = [j for j in range(len(self.knots)) if any(a[j] != a[j + 1] or jumps[j] for a, jumps in rows)]
        return replace(
            self,
            knots=[self.knots[j] for j in kept],
            slopes=[[row[0], *(row[j + 1] for j in kept)] for row in self.slopes],
            jumps=[[row[j] for j in kept] for row in self.jumps],
        )

    def _gradient(self, kind: int, w: Real) -> Real:
        """Just to the right of w."""
        slopes = self.slopes[kind]
        gradient = self.offsets[kind] + slopes[0] * w
        for j, knot in enumerate(self.knots):
            gradient += (slopes[j + 1] - slopes[j]) * (max(w - knot, 0) - max(-knot, 0))
            gradient += self.jumps[kind][j] * ((knot <= w) - (knot <= 0))
        return gradient

    def moved(self, distance: Real) -> "_Table":
        if not distance:
            return self
        offsets = [self._gradient(kind, -distance) for kind in range(len(self.counts))]
        return replace(self, knots=[knot + distance for knot in self.knots], offsets=offsets)

    def steeper(self, extras: Sequence[Real]) -> "_Table":
        """With more curvature everywhere, by one amount for each kind."""
        rows = zip(self.slopes, extras, strict=True)
        return replace(self, slopes=[[slope + extra for slope in row] for row, extra in rows])

    def smooth(self, start: Real, exact: bool) -> Piecewise:
        return Piecewise(self.slopes, self.offsets, start, knots=self.knots, counts=self.counts, rounded=not exact)


def _problem(demands: Demands, values: Values, table: _Table, sides: Sequence[Real]) -> Problem:
    """`sides` average to 0. In a game they say how each kind's coupling deviates from the mean's."""
    centre, scale, rounded = values.length("centre"), values("scale"), not values.exact
    scales = [1 + values("spread") * side for side in sides]
    if demands.game and demands.mean_convex:
        # The coupling takes this much curvature from x, and a monotone game is convex in x.
        table = table.steeper([each * scale * values("curvature") * values("response") ** 2 for each in scales])
    table = table.without_idle_knots().moved(centre)
    x = values.length("start") + centre
    if demands.game:
        return PiecewiseGame(
            table.slopes,
            table.offsets,
            (x, values("response") * x + values.length("miss")),
            curvature=scale * values("curvature"),
            response=values("response"),
            scales=scales,
            pulls=[scale * values.length("pull") * side for side in sides],
            knots=table.knots,
            counts=table.counts,
            rounded=rounded,
        )
    if any(map(any, table.jumps)):
        return Kinked(
            table.slopes, table.offsets, x, knots=table.knots, jumps=table.jumps, counts=table.counts, rounded=rounded
        )
    return table.smooth(x, values.exact)


def _sides(values: Values, counts: Sequence[int], pattern: int = 0) -> list[Real]:
    """Each kind's deviation from the mean: falling evenly, falling and rising again, or up and down in turn.

    They average to 0, and the least is −1."""
    kinds = len(counts)
    if kinds == 1:
        return [values.number(0)]
    heights = [kinds - 1 - k for k in range(kinds)]
    if pattern == 1 and kinds > 2:
        heights = [abs(2 * k + 1 - kinds) // 2 for k in range(kinds)]
    if pattern == 2:
        heights = [1 - k % 2 for k in range(kinds)]
    total = sum(count * height for count, height in zip(counts, heights, strict=True))
    return [values.number(height * sum(counts) - total) / total for height in heights]


class Shape(Enum):
    QUADRATIC = "quadratics"
    HUBER = "Huber functions"
    HILL = "a maximum between two wells"
    FREE = "five free pieces"
    FLAT = "a constant mean"
    KINK = "a change of curvature at the minimiser"
    CORNER = "a corner at the minimiser"
    WELLS = "a row of wells"

    def suits(self, demands: Demands) -> bool:
        match self:
            case Shape.QUADRATIC | Shape.KINK:
                return not demands.bounded_gradient
            case Shape.HILL | Shape.WELLS:
                return not demands.one_well
            case Shape.FLAT:
                return not demands.strongly_convex
            case Shape.CORNER:
                return not demands.smooth and not demands.game
        return True


@dataclass(frozen=True)
class AroundAMean(Family):
    """The mean has a given shape. The kinds deviate from it in their gradient at 0, by `noise`, and in their
    curvature, by `spread`."""

    shape: Shape

    @property
    def description(self) -> str:
        return self.shape.value

    @property
    def quadratic(self) -> bool:
        return self.shape in (Shape.QUADRATIC, Shape.FLAT)

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = {
            "kinds": Coordinate("count", (2, 2, 3), 2, 100, 0.85),
            "pattern": choice(3),
            "spread's pattern": choice(3),
            "spread": SPREAD,
            "noise": NOISE,
            "start": START,
        }
        if demands.game:
            found |= _COUPLING
        return found | self._of_the_shape(demands)

    def _of_the_shape(self, demands: Demands) -> dict[str, Coordinate]:
        tail: dict[str, Coordinate] = {}
        if not demands.bounded_gradient:
            least = demands.least_curvature
            tail["tail"] = Coordinate("log", (least,), least or 1e-4, 1e2, 0.1 if demands.strongly_convex else 0.5)
        match self.shape:
            case Shape.HUBER:
                return {"width": WIDTH, **tail}
            case Shape.HILL:
                heights = {"dip": Coordinate("log", (1.0,), 1e-3, 1e3), "climb": Coordinate("log", (1, 0), 1e-3, 1e3)}
                return {"width": WIDTH, **heights, **{name: Coordinate("log", (1, 0), 1e-4, 1e2) for name in tail}}
            case Shape.FREE:
                slope = demands.mean_curvature if demands.mean_convex else demands.curvature
                bends = entries("bend", _FREE_PIECES - 2, Coordinate("linear", (0.0,), -1.0, 1.0, 0.7))
                return entries("width", _FREE_PIECES - 1, WIDTH) | entries("slope", _FREE_PIECES, slope) | bends
            case Shape.KINK:
                least = demands.least_curvature
                return {"tail": Coordinate("log", (least or 0.5,), least or 1e-3, 1.0, 0.3, minor=False)}
            case Shape.CORNER:
                return {"balance": Coordinate("odds", (0.5,), 1e-3, 0.999), **tail}
            case Shape.WELLS:
                # With a dip of at most 2, no well is deeper than the one at 0.
                dip = Coordinate("log", (1.0, 1.5), 0.1, 2.0, minor=False)
                return {"wells": Coordinate("count", (2, 10), 1, 40, 0.3, minor=False), "width": WIDTH, "dip": dip}
        return {}

    def _mean(self, demands: Demands, values: Values) -> tuple[list[Real], list[Real]]:
        """Its knots and second derivatives."""
        width, tail, dip = values.length("width"), values("tail"), values("dip")
        zero, one = values.number(0), values.number(1)
        match self.shape:
            case Shape.HUBER:
                return [-width, width], [tail, one, tail]
            case Shape.HILL:
                edge = width * (1 + dip * (1 + values("climb")))
                return [-edge, -width, width, edge], [tail, one, -dip, one, tail]
            case Shape.FREE:
                return self._free_pieces(demands, values)
            case Shape.KINK:
                return [zero], [one, tail]
            case Shape.CORNER:
                return [zero], [tail, tail]
            case Shape.WELLS:
                # Away from 0, F' rises to `width` and falls back by `dip` times as much, again and again.
                knots = [width]
                for _ in range(values.whole("wells")):
                    knots += [knots[-1] + width * dip, knots[-1] + 2 * width * dip]
                slopes = [(-one) ** (j + 1) for j in range(len(knots))]
                slopes[-1] = zero
                return [*(-knot for knot in knots[::-1]), *knots], [*slopes[::-1], one, *slopes]
        return [], [one if self.shape is Shape.QUADRATIC else zero]

    def _free_pieces(self, demands: Demands, values: Values) -> tuple[list[Real], list[Real]]:
        outer_left, left, right, outer_right = (values.length(f"width {j}") for j in range(_FREE_PIECES - 1))
        slopes = [values(f"slope {j}") for j in range(_FREE_PIECES)]
        for end in (0, -1):
            slopes[end] = _outer_slope(demands, slopes[end])
        return [-left - outer_left, -left, right, right + outer_right], slopes

    def table(self, demands: Demands, values: Values) -> tuple[_Table, list[Real]]:
        knots, mean = self._mean(demands, values)
        scale, spread, noise = values("scale"), values("spread"), values.length("noise")
        bends = [values(f"bend {j - 1}") for j in range(len(mean))]
        alike = not (spread or noise or values("pull") or any(bends))
        counts = values.counts(1 if alike else values.whole("kinds"))
        sides = _sides(values, counts, values.whole("pattern"))
        slopes: list[list[Real]] = []
        for side in _sides(values, counts, values.whole("spread's pattern")) if spread or any(bends) else sides:
            slopes.append([scale * (a * (1 + spread * side) + side * b) for a, b in zip(mean, bends, strict=True)])
        jump = scale * values("length") * (2 if self.shape is Shape.CORNER else 0)
        offsets = [scale * noise * side + jump * values("balance") for side in sides]
        return _Table(knots, slopes, offsets, [[jump] * len(knots) for _ in counts], counts), sides

    def build(self, demands: Demands, values: Values) -> Problem:
        table, sides = self.table(demands, values)
        if demands.game and values("spread"):
            sides = _sides(values, table.counts, values.whole("spread's pattern"))
        return _problem(demands, values, table, sides)


def _outer_slope(demands: Demands, slope: Real) -> Real:
    if demands.bounded_gradient:
        return 0 * slope
    if demands.one_well or demands.assumes("bounded-below"):
        return size(slope)
    return slope


@dataclass(frozen=True)
class SeparateKinds(Family):
    """Each kind has its own curvature on each piece, and its own jumps if the claim allows them. Without noise they
    are all stationary at 0."""

    kinds: int
    pieces: int

    @property
    def description(self) -> str:
        return "kinds with curvatures of their own"

    @property
    def least_n(self) -> int:
        return self.kinds

    @property
    def quadratic(self) -> bool:
        return self.pieces == 1

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = {"noise": NOISE, **entries("offset", self.kinds, ENTRY)} if self.kinds > 1 else {}
        found["start"] = START
        if demands.game:
            found |= _COUPLING
        if self.pieces > 1:
            found["first knot"] = Coordinate("signed", (-1.0, 0.0, 1.0), 1e-3, 1e3, 0.4, minor=False)
            found |= entries("width", self.pieces - 2, WIDTH)
        for kind in range(self.kinds):
            found |= entries(f"slope {kind}", self.pieces, demands.curvature)
            if not demands.smooth and not demands.game:
                found |= entries(f"jump {kind}", self.pieces - 1, _JUMP)
        return found

    def build(self, demands: Demands, values: Values) -> Problem:
        counts, scale = values.counts(self.kinds), values("scale")
        knots = [values.length("first knot")][: self.pieces - 1]
        for j in range(self.pieces - 2):
            knots.append(knots[-1] + values.length(f"width {j}"))
        slopes, jumps = [], []
        for kind in range(len(counts)):
            row = [scale * values(f"slope {kind} {j}") for j in range(self.pieces)]
            if demands.bounded_gradient or len(counts) == 1:
                row[0], row[-1] = _outer_slope(demands, row[0]), _outer_slope(demands, row[-1])
            slopes.append(row)
            jumps.append([scale * values.length(f"jump {kind} {j}") for j in range(self.pieces - 1)])
        offsets = values.centred(values.vector("offset", len(counts)), counts) * scale * values.length("noise")
        return _problem(demands, values, _Table(knots, slopes, offsets.tolist(), jumps, counts), _sides(values, counts))

    def smaller(self) -> Iterator[Family]:
        if self.pieces > 1:
            yield replace(self, pieces=self.pieces - 1)
        if self.kinds > 1:
            yield replace(self, kinds=self.kinds - 1)


@dataclass(frozen=True)
class NonlinearCoupling(Family):
    """The game h(x) − q(y − kx), where q has one curvature near 0 and another beyond, or two wells."""

    primal: AroundAMean

    @property
    def description(self) -> str:
        return "a nonlinear coupling"

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        slope = demands.mean_curvature if demands.mean_convex else demands.curvature
        return self.primal.coordinates(demands) | entries("dual width", 2, WIDTH) | entries("dual slope", 3, slope)

    def build(self, demands: Demands, values: Values) -> Problem:
        table, sides = self.primal.table(demands, values)
        inner, outer = values.length("dual width 0"), values.length("dual width 0") + values.length("dual width 1")
        near, middle, far = (values("scale") * values("curvature") * values(f"dual slope {j}") for j in range(3))
        dual = _Table(
            knots=[-outer, -inner, inner, outer],
            slopes=[[size(far), middle, near, middle, size(far)] for _ in sides],
            offsets=[values("scale") * values.length("pull") * side for side in sides],
            jumps=[[0] * 4 for _ in sides],
            counts=table.counts,
        )
        if demands.mean_convex:
            table = table.steeper([values("response") ** 2 * max(near, middle, far)] * len(sides))
        h, q = (part.without_idle_knots().smooth(0, values.exact) for part in (table, dual))
        x, response = values.length("start"), values("response")
        return CoupledGame(h, q, [x, response * x + values.length("miss")], response=response)
