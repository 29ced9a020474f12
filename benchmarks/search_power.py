"""`falsify` against plain random instances, at the same budget of 20 s a claim.

Usage: python benchmarks/search_power.py [CLAIM.toml ...]"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from command_speed import command

from shufflecheck import check, load_claim
from shufflecheck_problems import generators

SECONDS = 20


def at_random(claim):
    """Seconds until `check` refutes the claim on generated problems at its boldest step; None if it does not."""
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


def main():
    paths = [*map(Path, sys.argv[1:])] or sorted((Path(__file__).parents[1] / "tests/claims/false").glob("*.toml"))
    results = []
    for path in paths:
        results.append((searched(path), at_random(load_claim(path))))
        print(f"{path.stem:34}", *(f"{seconds:6.1f}" if seconds is not None else "     -" for seconds in results[-1]))
    for name, times in zip(("falsify", "random"), zip(*results, strict=True), strict=True):
        found = [seconds for seconds in times if seconds is not None] or [0]
        count = sum(seconds is not None for seconds in times)
        print(f"{name}: {count} of {len(paths)}, median {statistics.median(found):.1f} s, longest {max(found):.1f} s")


if __name__ == "__main__":
    main()
