"""What the families share: a candidate's numbers, and kinds of component with their counts.

A *kind* is a run of identical components. The kinds follow one another in file order, so it is the family that
decides whether that order is sorted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from shufflecheck.search.coordinates import Candidate, Coordinate, as_fraction
from shufflecheck.search.demands import Demands
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, Real

NOISE = Coordinate("signed", (0.0, 1.0), 1e-4, 1e4, 0.6, minor=False)
START = Coordinate("signed", (0.0, 1.0, 1.0), 1e-12, 1e4, 0.4, minor=False)
SPREAD = Coordinate("signed", (0.0, 0.0, 0.0, 1.0), 1e-2, 1e3, 0.8)
WIDTH = Coordinate("log", (1.0,), 1e-4, 1e4, 0.3)
ENTRY = Coordinate("linear", (0.0, 1.0, -1.0), -1.0, 1.0, 0.4, minor=False)
"""Of a vector or a matrix."""


@dataclass(frozen=True)
class Values:
    """A candidate's values, as floats or as rationals. A coordinate that it lacks is 0."""

    candidate: Candidate
    exact: bool

    def number(self, value: float) -> Real:
        return as_fraction(value) if self.exact else float(value)

    def __call__(self, name: str) -> Real:
        return self.number(self.candidate.get(name, 0))

    def whole(self, name: str) -> int:
        return int(self.candidate.get(name, 0))

    def length(self, name: str) -> Real:
        """Of a coordinate that is measured in the instance's unit of length."""
        return self(name) * self("length")

    def array(self, entries: Sequence[Real] | Sequence[Sequence[Real]] | Array) -> Array:
        if not self.exact:
            return np.array(entries, dtype=float)
        return np.asarray(np.frompyfunc(Fraction, 1, 1)(np.array(entries, dtype=object)))

    def vector(self, name: str, d: int) -> Array:
        """Of the coordinates "name 0", "name 1" and so on."""
        return self.array([self(f"{name} {j}") for j in range(d)])

    def identity(self, d: int) -> Array:
        return self.array(np.eye(d, dtype=int).tolist())

    def counts(self, kinds: int) -> list[int]:
        """Of at most so many kinds. The odds of `share` say how much rarer the first is than each of the rest."""
        n = self.whole("n")
        kinds = min(kinds, n)
        if kinds == 1:
            return [n]
        share = self.candidate["share"]
        weight = share / (share + (1 - share) * (kinds - 1))
        first = min(max(int(n * weight + 1e-9), 1), n - kinds + 1)
        each, extra = divmod(n - first, kinds - 1)
        return [first, *(each + (k < extra) for k in range(kinds - 1))]

    def mean(self, rows: Array, counts: Sequence[int]) -> Array:
        """Over the components, of one row for each kind."""
        total = self.array(counts) @ rows.reshape(len(counts), -1)
        return np.asarray(total / sum(counts)).reshape(rows.shape[1:])

    def centred(self, rows: Array, counts: Sequence[int]) -> Array:
        return np.asarray(rows - self.mean(rows, counts))


class Family(ABC):
    """Its curvatures are multiples of the coordinate "scale", and its lengths of "length". "centre" moves it."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    def least_n(self) -> int:
        """With fewer components, some of its coordinates do nothing."""
        return 1

    @property
    def quadratic(self) -> bool:
        """Whether the gradients are affine. A run is then a smooth function of the coordinates."""
        return False

    @abstractmethod
    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        """In the order in which they are shrunk."""

    @abstractmethod
    def build(self, demands: Demands, values: Values) -> Problem: ...

    def smaller(self) -> Iterator["Family"]:
        """Families with fewer dimensions, kinds or pieces, whose coordinates are among this one's."""
        return iter(())


def entries(name: str, count: int, coordinate: Coordinate = ENTRY) -> dict[str, Coordinate]:
    return {f"{name} {j}": coordinate for j in range(count)}
