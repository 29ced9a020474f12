"""Maxima of affine functions in several dimensions: convex, with corners at which a subgradient method is misled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.search.coordinates import Coordinate
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import ENTRY, NOISE, START, Family, Values, entries
from shufflecheck_problems.base import Problem
from shufflecheck_problems.envelope import Envelope

_DEPTH = Coordinate("log", (0.0,), 1e-3, 1e1, 0.7)


@dataclass(frozen=True)
class Maximum(Family):
    """max(0, a_1·w − b_1, ..., a_m·w − b_m) with every b_j ≥ 0, so 0 is a minimiser. Two kinds tilt it oppositely.

    A rotation makes a_j vanish beyond coordinate j, so only the entries up to that one vary, unless axes matter."""

    d: int
    pieces: int

    @property
    def description(self) -> str:
        return "maxima of affine functions"

    def _entries(self, demands: Demands, piece: int) -> int:
        return self.d if demands.axes_matter else min(piece + 1, self.d)

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = {"noise": replace(NOISE, minor=True), **entries("tilt", self.d), "start": START}
        found |= entries("towards", self.d, replace(ENTRY, plain=(1.0, 0.0, -1.0)))
        if demands.strongly_convex:
            found["mu"] = Coordinate("log", (1.0,), 1e-3, 1e3)
        for piece in range(self.pieces):
            found |= entries(f"slope {piece}", self._entries(demands, piece), replace(ENTRY, plainness=0.2))
            found[f"depth {piece}"] = _DEPTH
        return found

    def build(self, demands: Demands, values: Values) -> Problem:
        size, d = values("scale") * values("length"), self.d
        slopes = size * np.array(
            [values.vector("zero", d), *(values.vector(f"slope {j}", d) for j in range(self.pieces))]
        )
        levels = -size * values("length") * values.array([0, *values.vector("depth", self.pieces)])
        counts = values.counts(2 if values("noise") else 1)
        tilts = np.array([values.vector("tilt", d), values.vector("zero", d)])[: len(counts)]
        tilts = size * values("noise") * values.centred(tilts, counts)
        mu, centre = values("scale") * values("mu"), values.array([values.length("centre")] * d)
        return Envelope(
            [slopes],
            [levels - slopes @ centre],
            centre + values.length("start") * values.vector("towards", d),
            mu=mu,
            tilts=tilts - mu * centre,
            counts=counts,
            minimiser=centre,
            name="maximum of affine functions",
            rounded=not values.exact,
        )

    def smaller(self) -> Iterator[Family]:
        if self.d > 1:
            yield replace(self, d=self.d - 1)
        if self.pieces > 1:
            yield replace(self, pieces=self.pieces - 1)
