"""The plainest instances at the ends of the ranges, which the first rounds try before they draw anything.

A bound is a sum of products of powers. If a term is missing or has a wrong power, that shows where the term stands
alone, and where n, T or the step is as large or as small as it can be."""

import math
from collections.abc import Iterator
from itertools import product

from shufflecheck.search import space
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import Family
from shufflecheck.search.families.line import AroundAMean, Shape
from shufflecheck.search.regions import regions
from shufflecheck.search.trial import SUSPECT, Judge, Trial

Extreme = tuple[Family, Candidate]

_STARTS: tuple[Candidate, ...] = (
    {"start": 1.0},
    {"miss": 1.0, "response": 1.0},
    {"miss": 1.0, "response": 10.0, "curvature": 0.01},
)
_NOISES: tuple[Candidate, ...] = ({"noise": 0.5}, {"pull": 0.5, "response": 1.0})
"""All but the first of each are a game's. A noise below 1 keeps a Huber function on one piece, where moments apply."""
_FEW, _MANY_COMPONENTS, _SOME_TICKS, _MANY_TICKS = 2, 10**6, 1000, 10**10
_SMALL_STEP, _VERY_LOOSE = 1e-5, 1e3


def _one_cause_at_a_time(demands: Demands) -> Iterator[Extreme]:
    """An error comes from the start or from the noise."""
    family = regions(demands)[0].family
    for T, cause in product((_FEW, _SOME_TICKS), _STARTS):
        yield family, cause | {"n": 1, "T": T}
    corners = list(product((_FEW, _MANY_COMPONENTS), (1.0, _SMALL_STEP)))
    for T, (n, step), cause in product((_FEW, _MANY_TICKS), corners, (*_STARTS[:2], *_NOISES)):
        yield family, cause | {"n": n, "T": T, "step": step}
    # Under reshuffling, components of one curvature hide the leading term.
    for (n, step), cause in product(corners, _NOISES):
        yield family, cause | {"n": n, "T": _MANY_TICKS, "step": step, "spread": 1.0}
    # All of the noise is in the last component.
    yield family, _NOISES[0] | {"n": _MANY_COMPONENTS, "T": 1, "share": 1 - 1 / _MANY_COMPONENTS}


def _constant_functions(demands: Demands) -> Iterator[Extreme]:
    """They meet the PŁ inequality with any constant."""
    brief = {"n": 1, "T": _FEW}
    if demands.assumes("dual-pl"):
        yield regions(demands)[0].family, brief | {"start": 1.0, "curvature": 0.0, "loose mu2": _VERY_LOOSE}
    if demands.assumes("primal-pl"):
        yield AroundAMean(Shape.FLAT), brief | {"miss": 1.0, "loose mu1": _VERY_LOOSE}


def _beside_a_maximum(demands: Demands) -> Iterator[Extreme]:
    """From there the gradient is largest late in the run."""
    if Shape.HILL.suits(demands):
        for T in (30, 300, 3000):
            yield AroundAMean(Shape.HILL), {"start": 1e-9, "n": 1, "T": T}


EXTREMES = ((_one_cause_at_a_time, _constant_functions), (_beside_a_maximum,))
"""For each of the first rounds. The second needs the compiler, which is slow to load."""


def extremes(demands: Demands, index: int) -> list[Extreme]:
    """For the round with this index. Each is plain in all other coordinates, and the smallest come first."""
    if index >= len(EXTREMES):
        return []
    changes = [change for source in EXTREMES[index] for change in source(demands)]
    found: list[Extreme] = []
    for family, change in changes:
        coordinates = space.coordinates(demands, family)
        candidate = {name: change.get(name, coordinate.plain[0]) for name, coordinate in coordinates.items()}
        candidate |= {name: coordinates[name].at(math.log(candidate[name])) for name in ("n", "T")}
        moves = any(candidate.get(name) for name in ("start", "miss", "noise", "pull"))
        if moves and (family, candidate) not in found:
            found.append((family, candidate))
    return found


def violation_among(judge: Judge, candidates: list[Extreme]) -> Trial | None:
    """The first that is plainly one, or else the largest."""
    violations = []
    for family, candidate in candidates:
        if judge.spent >= 1:
            break
        trial = judge.at_its_peak(family, candidate, to_beat=0.0)
        if trial is not None and trial.score > SUSPECT:
            if trial.enough:
                return trial
            violations.append(trial)
    return max(violations, key=lambda trial: trial.score, default=None)
