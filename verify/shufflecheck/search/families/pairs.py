"""Two unequal copies of an instance, side by side. A method that takes norms couples them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shufflecheck.search.coordinates import Coordinate
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import Family, Values
from shufflecheck_problems.base import Problem
from shufflecheck_problems.copies import Copies


@dataclass(frozen=True)
class Pair(Family):
    """The second copy is flatter, and starts elsewhere."""

    base: Family

    @property
    def description(self) -> str:
        return "two unequal copies"

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        least = demands.least_curvature
        return self.base.coordinates(demands) | {
            "second scale": Coordinate("log", (1.0, least or 0.1), least or 1e-4, 1.0, 0.3, minor=False),
            "second start": Coordinate("signed", (0.0, 1.0), 1e-4, 1e4, 0.3, minor=False),
        }

    def build(self, demands: Demands, values: Values) -> Problem:
        first = self.base.build(demands, values)
        second = values.array([values.length("centre") + values.length("second start")] * first.d)
        return Copies(first, np.array([first.start, second]), values.array([1, values("second scale")]))

    def smaller(self) -> Iterator[Family]:
        yield self.base
