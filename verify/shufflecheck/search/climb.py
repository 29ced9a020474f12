"""One round of the search: fresh candidates in a region, and then numerical optimisation from the best.

Most coordinates of a counterexample have plain values, such as 0 or 1, and sizes are whole numbers. So the main
optimiser mutates a few coordinates at a time. SciPy then tunes those that are not plain."""

import math
from collections.abc import Iterable
from contextlib import suppress
from random import Random

import numpy as np

from shufflecheck.search import space
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.families.base import Family
from shufflecheck.search.proposals import TOGETHER, Coordinates, fresh, mutated, varied
from shufflecheck.search.regions import Region
from shufflecheck.search.sides import WORST_SCORE
from shufflecheck.search.trial import SUSPECT, Judge, Trial

_POLISH_FROM = math.log(0.5)
_PATIENCE = 20
"""How many trials are spent beside one that attains the bound."""


def _judged(judge: Judge, family: Family, candidate: Candidate, free: Coordinates, to_beat: float) -> Trial | None:
    if "T" in free and judge.seed is None:
        return judge.at_its_peak(family, candidate, to_beat)
    return judge(family, candidate)


def _is_a_tie(trial: Trial) -> bool:
    """A bound is often attained on a large set, in which the search would only wander."""
    return abs(trial.score) < 1e-7


def ascend(judge: Judge, trial: Trial, coordinates: Coordinates, random: Random, until: float, finest: float) -> Trial:
    """Until that share of the judge's allowance is spent."""

    def merit(trial: Trial) -> float:
        # Without a small price on every odd value, coordinates that do not matter drift.
        odd = sum(trial.candidate[name] not in coordinate.plain for name, coordinate in coordinates.items())
        return trial.promise - 1e-4 * odd

    at_a_tie = 0
    while judge.spent < until and not trial.enough and at_a_tie < _PATIENCE:
        at_a_tie += _is_a_tie(trial)
        mutant = mutated(trial.candidate, coordinates, random, finest)
        child = _judged(judge, trial.family, mutant, coordinates, trial.promise)
        if child is not None and merit(child) >= merit(trial):
            trial = child
    return trial


class _Finished(Exception):
    pass


def polish(judge: Judge, trial: Trial, coordinates: Coordinates, until: float) -> Trial:
    """On quadratics the score has derivatives, which L-BFGS takes by differences. Elsewhere Nelder–Mead follows the
    ridges that kinks make."""
    from scipy.optimize import minimize

    start, best = trial.candidate, trial
    tuned = {name: c for name, c in coordinates.items() if c.continuous and start[name] not in c.plain}

    def loss(positions: Iterable[float]) -> float:
        nonlocal best
        if judge.spent >= until or best.enough:
            raise _Finished
        moved = {name: c.at(x, start[name]) for (name, c), x in zip(tuned.items(), positions, strict=True)}
        result = judge(trial.family, start | moved)
        if result is not None and result.promise > best.promise:
            best = result
        return -max(WORST_SCORE if result is None else result.promise, trial.promise - 10)

    def origin() -> list[float]:
        return [coordinate.position(best.candidate[name]) for name, coordinate in tuned.items()]

    with suppress(_Finished):
        if tuned and trial.family.quadratic:
            ends = [(c.position(c.low), c.position(c.high)) for c in tuned.values()]
            minimize(loss, origin(), method="L-BFGS-B", bounds=ends, options={"eps": 1e-6, "ftol": 1e-7, "maxls": 6})
        if tuned:
            simplex = np.vstack([origin(), origin() - 0.1 * np.eye(len(tuned))])
            minimize(loss, origin(), method="Nelder-Mead", options={"initial_simplex": simplex, "fatol": 1e-6})
    return best


def _extended(judge: Judge, trial: Trial, coordinates: Coordinates) -> Trial:
    """A round that may spend more on a trial first tries the same run at twice the size."""
    for direction in ({"n": 1}, {"T": 1}, *TOGETHER[:3]):
        while judge.spent < 0.3 and not trial.enough and direction.keys() <= coordinates.keys():
            doubled = {name: trial.candidate[name] * 2.0**sign for name, sign in direction.items()}
            moved = {name: coordinates[name].at(math.log(value)) for name, value in doubled.items()}
            larger = judge(trial.family, trial.candidate | moved)
            if larger is None or larger.promise < trial.promise + 0.01:
                break
            trial = larger
    return trial


def _refine(judge: Judge, trial: Trial, region: Region, random: Random) -> Trial:
    coordinates = varied(space.coordinates(judge.demands, region.family), region.regime)
    began = judge.spent
    trial = ascend(judge, trial, coordinates, random, began + 0.5 * (1 - began), 0.05)
    if trial.score > _POLISH_FROM and not (trial.enough or trial.sampled or _is_a_tie(trial)):
        trial = polish(judge, trial, coordinates, began + 0.8 * (1 - began))
    return ascend(judge, trial, coordinates, random, 1.0, 0.01)


def _from_fresh_candidates(judge: Judge, region: Region, random: Random) -> Trial | None:
    """The best three are improved a little, and the best of those further."""
    coordinates, found = space.coordinates(judge.demands, region.family), list[Trial]()
    free = varied(coordinates, region.regime)
    began, left = judge.spent, 1 - judge.spent
    while judge.spent < began + left * (0.25 if found else 0.6):
        if trial := _judged(judge, region.family, fresh(coordinates, region, random), free, WORST_SCORE):
            found.append(trial)
            if trial.enough:
                return trial
    if not found:
        return None
    found.sort(key=lambda trial: -trial.promise)
    rivals = []
    for trial in found[:3]:
        rivals.append(ascend(judge, trial, free, random, judge.spent + 0.08 * left, 0.2))
        if rivals[-1].enough:
            break
    return _refine(judge, max(rivals, key=lambda trial: trial.promise), region, random)


def climb(judge: Judge, region: Region, random: Random, start: Candidate | None = None) -> Trial | None:
    """The best trial within the judge's allowance, from `start` or else from fresh candidates."""
    found = []
    if start is not None and (trial := judge(region.family, start)):
        coordinates = varied(space.coordinates(judge.demands, region.family), region.regime)
        found.append(_refine(judge, _extended(judge, trial, coordinates), region, random))
    while judge.spent < 0.6 and not any(trial.score > SUSPECT for trial in found):
        found += filter(None, [_from_fresh_candidates(judge, region, random)])
    return max(found, key=lambda trial: trial.promise, default=None)
