"""One round of the search: fresh candidates in a region, and then numerical optimisation from the best.

Most coordinates of a counterexample have plain values, such as 0 or 1, and sizes are whole numbers. So the main
optimiser mutates a few coordinates at a time. SciPy then tunes those that are not plain."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from shufflecheck.search import space
from shufflecheck.search.coordinates import Candidate, Coordinate
from shufflecheck.search.families.base import Family
from shufflecheck.search.regions import Regime, Region, Run
from shufflecheck.search.sides import WORST_SCORE
from shufflecheck.search.trial import SUSPECT, Judge, Trial

_POLISH_FROM = math.log(0.5)
_PATIENCE = 20
"""How many trials are spent beside one that attains the bound."""
_BRIEF = 30
_NOT_IN_A_SAMPLE = ("loose ", "kinds", "pattern", "spread", "copies", "centre", "length")
_SIZES = ("n", "T", "step")
_TOGETHER = (
    {"step": -1, "T": 1},
    {"step": -1, "T": 1, "n": 1},
    {"step": -1, "n": 1},
    {"n": 1, "T": -1, "step": 1},
    {"n": 1, "share": -1},
    {"T": 1, "start": 1},
)
"""Directions along which a run keeps its character, such as more and smaller steps."""
Coordinates = Mapping[str, Coordinate]


def _fresh_sizes(coordinates: Coordinates, region: Region, random: Random) -> Candidate:
    n, T = coordinates["n"], coordinates["T"]
    match region.regime.run:
        case Run.BRIEF:
            few = n.low + random.choice((0, 0, 1, 1, 2, 4))
            return {"n": n.at(math.log(few)), "T": T.at(math.log(T.low + random.choice((0, 0, 1, 1, 2, 3, 5))))}
        case Run.LARGE if region.family.quadratic:
            sizes = {"n": n, "T": T}
            far = {name: size.at(random.uniform(0.4, 1) * math.log(size.high)) for name, size in sizes.items()}
            return {name: value for name, value in far.items() if random.random() < 0.7}
        case Run.SAMPLED:
            # Long enough to settle, if the largest step is about 1/L.
            step = math.exp(random.uniform(-5, 0))
            settled = T.at(random.uniform(0, 4) - math.log(step))
            return {"n": n.at(random.uniform(0.7, 8)), "T": settled, "step": step}
    return {} if region.family.quadratic else {"T": T.at(math.log(T.low) + random.uniform(0, 7))}


def _raised(coordinate: Coordinate, random: Random) -> float:
    """Any value but the simplest."""
    if coordinate.scale == "count":
        return coordinate.at(random.uniform(0, 1.2) * math.log(coordinate.high))
    drawn = (coordinate.fresh(random) for _ in range(20))
    return next((value for value in drawn if value != coordinate.plain[0]), coordinate.plain[0])


def fresh(coordinates: Coordinates, region: Region, random: Random) -> Candidate:
    """Most counterexamples are plain in all but a few coordinates, so how plain a candidate is varies too."""
    restraint, regime = random.choice((0.0, 0.5, 0.9)), region.regime
    free = varied(coordinates, regime)
    candidate = {}
    for name, coordinate in coordinates.items():
        if name in regime.raised:
            candidate[name] = _raised(coordinate, random)
        elif name not in free or (coordinate.minor and random.random() < restraint):
            candidate[name] = coordinate.plain[0]
        else:
            candidate[name] = coordinate.fresh(random)
    candidate |= {name: size for name, size in _fresh_sizes(coordinates, region, random).items() if name in free}
    if "kinds" in candidate and (regime.raised or region.family.least_n > 1):
        candidate["n"] = coordinates["n"].at(math.log(max(candidate["n"], candidate["kinds"])))
    return candidate | held(coordinates, regime)


def varied(coordinates: Coordinates, regime: Regime) -> Coordinates:
    """A sampled trial is costly and noisy, so it varies few."""
    free = {name: coordinate for name, coordinate in coordinates.items() if name not in regime.held}
    if regime.run is Run.SAMPLED:
        return {name: coordinate for name, coordinate in free.items() if not name.startswith(_NOT_IN_A_SAMPLE)}
    if regime.run is Run.BRIEF:
        for name in free.keys() & {"n", "T"}:
            free[name] = replace(free[name], high=min(free[name].high, free[name].low + _BRIEF))
    return free


def held(coordinates: Coordinates, regime: Regime) -> Candidate:
    """The regime's values, as far as the claim allows them."""
    values = {name: value for name, value in regime.held.items() if name in coordinates}
    return values | {name: coordinates[name].at(math.log(values[name])) for name in ("n", "T") if name in values}


def _judged(judge: Judge, family: Family, candidate: Candidate, free: Coordinates, to_beat: float) -> Trial | None:
    if "T" in free:
        return judge.at_its_peak(family, candidate, to_beat)
    return judge(family, candidate)


def _mutated(candidate: Candidate, coordinates: Coordinates, random: Random, finest: float) -> Candidate:
    """Coordinates often have to move together, as a step and a horizon do, so several share one distance."""
    child, names = dict(candidate), list(coordinates)
    distance = math.exp(random.uniform(math.log(finest), math.log(6)))
    if random.random() < 0.15:
        distance *= random.choice((-1, 1, 1))
        for name, sign in random.choice(_TOGETHER).items():
            if child.get(name) and name in coordinates:
                child[name] = coordinates[name].moved(child[name], sign * distance, random)
        return child
    weights = [_weight(name, candidate[name], coordinates[name]) for name in names]
    for name in random.choices(names, weights, k=random.choice((1, 1, 2, 2, 3, 4))):
        if random.random() < 0.2:
            child[name] = coordinates[name].fresh(random)
        else:
            child[name] = coordinates[name].moved(child[name], distance * random.choice((-2, -1, -1, 1, 1, 2)), random)
    return child


def _weight(name: str, value: float, coordinate: Coordinate) -> float:
    """A coordinate at a plain value is usually right. One that is not is usually being tuned."""
    if name in _SIZES:
        return 4
    if coordinate.scale == "choice":
        return 0.5
    if value not in coordinate.plain:
        return 3
    return 0.7 if coordinate.minor else 1.5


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
        mutant = _mutated(trial.candidate, coordinates, random, finest)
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
    for direction in ({"n": 1}, {"T": 1}, *_TOGETHER[:3]):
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
