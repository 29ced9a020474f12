"""New candidates: fresh ones in a region, and mutations of one."""

import math
from collections.abc import Mapping
from dataclasses import replace
from random import Random

from shufflecheck.search.coordinates import Candidate, Coordinate
from shufflecheck.search.regions import Regime, Region, Run

_BRIEF = 30
_NOT_IN_A_SAMPLE = ("loose ", "kinds", "pattern", "spread", "copies", "centre", "length")
_SIZES = ("n", "T", "step")
TOGETHER = (
    {"step": -1, "T": 1},
    {"step": -1, "T": 1, "n": 1},
    {"step": -1, "n": 1},
    {"n": 1, "T": -1, "step": 1},
    {"n": 1, "share": -1},
    {"T": 1, "start": 1},
    {"n": 1, "beta": 1},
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
            step = random.choice((1.0, math.exp(random.uniform(-5, 0)), math.exp(random.uniform(-5, 0))))
            settled = T.at(random.uniform(0, 4) - math.log(step))
            return {"n": n.at(random.uniform(0.7, 10)), "T": settled, "step": step}
    if region.family.quadratic:
        return {}
    longest = 10 if "n" in region.regime.held else 7
    return {"T": T.at(math.log(T.low) + random.uniform(0, longest))}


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
    candidate |= {
        name: size for name, size in _fresh_sizes({**coordinates, **free}, region, random).items() if name in free
    }
    if "kinds" in candidate and (regime.raised or region.family.least_n > 1):
        candidate["n"] = coordinates["n"].at(math.log(max(candidate["n"], candidate["kinds"])))
    return candidate | held(coordinates, regime)


def varied(coordinates: Coordinates, regime: Regime) -> Coordinates:
    """A sampled trial is costly and noisy, so it varies few."""
    free = {name: coordinate for name, coordinate in coordinates.items() if name not in regime.held}
    if regime.run is Run.SAMPLED:
        for name, wanted in (("n", 2), ("T", regime.least_T)):
            least = min(max(free[name].low, wanted), free[name].high)
            free[name] = replace(free[name], low=least, plain=(least,))
        return {name: coordinate for name, coordinate in free.items() if not name.startswith(_NOT_IN_A_SAMPLE)}
    if regime.run is Run.BRIEF:
        for name in free.keys() & {"n", "T"}:
            free[name] = replace(free[name], high=min(free[name].high, free[name].low + _BRIEF))
    return free


def held(coordinates: Coordinates, regime: Regime) -> Candidate:
    """The regime's values, as far as the claim allows them."""
    values = {name: value for name, value in regime.held.items() if name in coordinates}
    return values | {name: coordinates[name].at(math.log(values[name])) for name in ("n", "T") if name in values}


def mutated(candidate: Candidate, coordinates: Coordinates, random: Random, finest: float) -> Candidate:
    """Coordinates often have to move together, as a step and a horizon do, so several share one distance."""
    child, names = dict(candidate), list(coordinates)
    distance = math.exp(random.uniform(math.log(finest), math.log(6)))
    if random.random() < 0.15:
        distance *= random.choice((-1, 1, 1))
        for name, sign in random.choice(TOGETHER).items():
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
