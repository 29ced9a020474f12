"""The power of `falsify`: against plain random instances, and its optimiser against SciPy's.

Usage: python benchmarks/search_power.py [--optimisers] [CLAIM.toml ...]"""

import random
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from command_speed import command
from scipy.optimize import differential_evolution

from shufflecheck import check, load_claim
from shufflecheck.search import space
from shufflecheck.search.climb import climb
from shufflecheck.search.demands import Demands, Pins
from shufflecheck.search.proposals import held, varied
from shufflecheck.search.regions import Run, regions
from shufflecheck.search.trial import SUSPECT, Judge
from shufflecheck_problems import generators

SECONDS = 20
REGIONS, TRIALS = 12, 150
"""What each optimiser gets for a claim."""


def at_random(claim):
    """Seconds until `check` refutes the claim on generated problems at its largest step; None if it does not."""
    began, draw = time.perf_counter(), random.Random(0)
    while (spent := time.perf_counter() - began) < SECONDS:
        size = {"n": draw.choice([1, 2, 4, 8, 32]), "noise": draw.uniform(0, 2), "seed": draw.randrange(10**6)}
        if claim.game:
            problem = draw.choice([generators.quadratic_game, generators.nonconvex_game])(**size)
        elif shape := draw.choice([None, None, "huber", "cosine"]):
            problem = generators.separable(shape, **size)
        else:
            problem = generators.quadratic(spread=draw.choice([0, 0.5]) * (size["n"] < 8), **size)
        options = {"epochs": draw.choice([2, 10, 100]), "beta": draw.choice([0, 0.5, 0.9]) * claim.has_momentum}
        if check(claim, problem, **options).verdict == "refuted":
            return spent
    return None


def searched(path):
    """Seconds for the whole command; None if it does not refute."""
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = command(f"falsify '{path}' --seconds {SECONDS} --out '{out}'")
        return seconds if any(Path(out).iterdir()) else None


def value_at(coordinate, place):
    """The unit interval holds a coordinate's plain values first, and then its range, once for each sign."""
    plain = 1.0 if coordinate.scale == "choice" else coordinate.plainness
    if place <= plain:
        return coordinate.plain[min(int(place / plain * len(coordinate.plain)), len(coordinate.plain) - 1)]
    share, sign = (place - plain) / (1 - plain), 1
    if coordinate.scale == "signed":
        share, sign = abs(2 * share - 1), 2 * share - 1
    low, high = coordinate.position(coordinate.low), coordinate.position(coordinate.high)
    return coordinate.at(low + share * (high - low), sign)


class Finished(Exception):
    pass


class UntilAViolation(Judge):
    def __call__(self, family, candidate):
        trial = super().__call__(family, candidate)
        if trial is not None and trial.score > SUSPECT:
            raise Finished
        return trial


def evolve(judge, region, draw):
    """Differential evolution in the place of `climb`, on the same coordinates and with the same judge."""
    coordinates = space.coordinates(judge.demands, region.family)
    free = varied(coordinates, region.regime)
    fixed = {name: coordinate.plain[0] for name, coordinate in coordinates.items()} | held(coordinates, region.regime)

    def loss(places):
        if judge.spent >= 1:
            raise Finished
        candidate = {name: value_at(free[name], place) for name, place in zip(free, places, strict=True)}
        trial = judge.at_its_peak(region.family, fixed | candidate, -1000)
        return 1000 if trial is None else -trial.promise

    population = [[draw.random() for _ in free] for _ in range(20)]
    differential_evolution(loss, [(0, 1)] * len(free), init=population, seed=0, tol=0, polish=False)


def trials_needed(optimiser, claim):
    """Until floats show a violation; None if they do not."""
    demands, tried = Demands(claim, Pins()), 0
    for index, region in enumerate([r for r in regions(demands) if r.regime.run is not Run.SAMPLED][:REGIONS]):
        judge = UntilAViolation(demands, trials=TRIALS)
        with suppress(Finished):
            optimiser(judge, region, random.Random(index))
        tried += judge.tally.tried
        if judge.best is not None and judge.best.score > SUSPECT:
            return tried
    return None


def compare(paths, contestants, unit):
    results = []
    for path in paths:
        results.append([measure(path) for measure in contestants.values()])
        print(
            f"{path.stem:34}", *(f"{cost:8.1f}" if cost is not None else "       -" for cost in results[-1]), flush=True
        )
    for name, costs in zip(contestants, zip(*results, strict=True), strict=True):
        found = [cost for cost in costs if cost is not None]
        summary = f", median {statistics.median(found):.1f} {unit}, most {max(found):.1f}" if found else ""
        print(f"{name}: {len(found)} of {len(paths)}{summary}")


def main():
    paths = [Path(argument) for argument in sys.argv[1:] if argument != "--optimisers"]
    paths = paths or sorted((Path(__file__).parents[1] / "tests/claims/false").glob("*.toml"))
    if "--optimisers" in sys.argv:
        optimisers = {
            "climb": lambda path: trials_needed(climb, load_claim(path)),
            "differential evolution": lambda path: trials_needed(evolve, load_claim(path)),
        }
        compare(paths, optimisers, "trials")
    else:
        compare(paths, {"falsify": searched, "random": lambda path: at_random(load_claim(path))}, "s")


if __name__ == "__main__":
    main()
