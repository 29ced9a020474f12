"""Linear models in the plane with a squared hinge or a Huber loss. Their minimisers may fill a wedge or a strip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.search.coordinates import Coordinate
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import ENTRY, NOISE, START, WIDTH, Family, Values, entries
from shufflecheck_problems.base import Problem
from shufflecheck_problems.hinges import Hinges
from shufflecheck_problems.rational import Array

_HALF_TURN = Coordinate("signed", (0.0, 1.0, 0.5, -0.5, 2.0), 1e-2, 1e2, 0.3, minor=False)
"""The tangent of half of an angle, which makes the sine and the cosine rational."""
_WEIGHT = Coordinate("log", (1.0,), 1e-4, 1.0, 0.8)


def _direction(values: Values, kind: int) -> Array:
    t = values(f"half turn {kind}")
    return values.array([(1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)])


@dataclass(frozen=True)
class LinearModel(Family):
    """Each kind sees the iterate along one direction. `noise` gives the kinds residuals at the minimiser."""

    kinds: int
    huber: bool
    """Or else the loss is a squared hinge."""

    @property
    def description(self) -> str:
        return "Huber regression" if self.huber else "squared hinges"

    @property
    def least_n(self) -> int:
        return self.kinds

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = {"noise": NOISE, **entries("residual", self.kinds), "start": START}
        found |= entries("towards", 2, replace(ENTRY, plain=(1.0, 0.0, -1.0)))
        found |= entries("half turn", self.kinds, _HALF_TURN) | entries("weight", self.kinds, _WEIGHT)
        if self.huber:
            found |= {"width": WIDTH, "lean": Coordinate("log", (1.0, 0.0), 1e-3, 1e3, 0.7)}
        if demands.strongly_convex or (self.huber and demands.assumes("pl")):
            found["ridge of the model"] = replace(demands.mean_curvature, plain=(demands.least_curvature or 0.1,))
        return found

    def build(self, demands: Demands, values: Values) -> Problem:
        counts, scale = values.counts(self.kinds), values("scale")
        rows = np.array([_direction(values, kind) for kind in range(len(counts))])
        ridge, centre = scale * values("ridge of the model"), values.array([values.length("centre")] * 2)
        weights = (scale - ridge) * values.vector("weight", len(counts))
        residuals = values.length("noise") * values.vector("residual", len(counts))
        below = values.length("width") * values("lean")
        above = values.length("width") if self.huber else None
        slopes = values.array([max(-below, r if above is None else min(r, above)) for r in residuals.tolist()])
        return Hinges(
            rows,
            rows @ centre - residuals,
            centre + values.length("start") * values.vector("towards", 2),
            minimiser=centre,
            below=below,
            above=above,
            mu=ridge,
            weights=weights,
            tilt=-values.mean((weights * slopes)[:, None] * rows, counts) - ridge * centre,
            counts=counts,
            name=self.description,
            rounded=not values.exact,
        )

    def smaller(self) -> Iterator[Family]:
        if self.kinds > 1:
            yield replace(self, kinds=self.kinds - 1)
