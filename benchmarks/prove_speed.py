"""Times `prove` at given parameters, in CPU seconds: against PEPit on PEPit's examples, and on the five theorems.

It needs the `test` extra, and takes about three minutes, nearly all PEPit's. Horizons may be given as arguments."""

import gc
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from PEPit.examples import nonconvex_optimization as nonconvex
from PEPit.examples import unconstrained_convex_minimization as convex
from threadpoolctl import threadpool_limits

from shufflecheck.library import Claim, load_claim
from shufflecheck.proofs.prove import prove
from shufflecheck.proofs.statement import Epochs

Result = TypeVar("Result")

CLAIMS = Path(__file__).parents[1] / "tests" / "claims" / "pepit"
HORIZONS = (10, 20, 30, 40)
SLOW = 0.3
"""Where PEPit needs more seconds than this, `prove` is never to be slower."""
LONG, FACTOR = 20, 10
"""From this horizon on, `prove` is to be so many times faster in the geometric mean."""
PEPIT = {
    "gd": partial(convex.wc_gradient_descent, L=3, gamma=1 / 3),
    "agd-simple": partial(convex.wc_accelerated_gradient_convex_simplified, mu=0, L=1),
    "agd": partial(convex.wc_accelerated_gradient_convex, mu=0, L=1),
    "agd-sc": partial(convex.wc_accelerated_gradient_strongly_convex, mu=0.1, L=1),
    "heavy-ball": partial(convex.wc_heavy_ball_momentum, mu=0.1, L=1, alpha=0.5, beta=math.sqrt(0.475)),
    "tmm": partial(convex.wc_triple_momentum, mu=0.1, L=1),
    "ogm": partial(convex.wc_optimized_gradient, L=3),
    "ogm-g": partial(convex.wc_optimized_gradient_for_gradient, L=3),
    "item": partial(convex.wc_information_theoretic, mu=0.01, L=3),
    "silver7": partial(convex.wc_gradient_descent_silver_stepsize_convex, L=2.8),
    "rsi-eb": partial(convex.wc_subgradient_method_rsi_eb, mu=0.1, L=1, gamma=0.1),
    "subgradient": lambda n, **more: convex.wc_subgradient_method(M=2, n=n, gamma=0.5 / math.sqrt(n + 1), **more),
    "gd-nonconvex": partial(nonconvex.wc_gradient_descent, L=1, gamma=1),
    "pl-naive-1": partial(nonconvex.wc_gradient_descent_quadratic_lojasiewicz_naive, L=1, mu=0.2, gamma=1),
    "pl-naive-3": partial(nonconvex.wc_gradient_descent_quadratic_lojasiewicz_naive, L=1, mu=0.2, gamma=1 + 0.75**0.5),
}
"""The other three examples have one step."""
THEOREMS: list[tuple[str, int, Epochs, float | None]] = [
    ("smg-1", 2, 14, 0),
    ("smg-1", 3, 6, 0.5),
    ("smg-3", 2, 8, 0),
    ("smg-1", 2, 100, 0),
    ("smg-1", 2, 1000, 0),
    ("smg-2", 4, "all", 0.5),
    ("smg-2", 20, "all", 0.5),
    ("sgda-2", 4, "all", None),
]


class Timing(NamedTuple):
    name: str
    horizon: int
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    # Neither side pays for collecting what the other left.
    gc.collect()
    start = time.process_time()
    return work(), time.process_time() - start


def pepit(name: str, steps: int) -> tuple[float, float]:
    """Its worst case, and its time."""
    (value, _), seconds = timed(partial(PEPIT[name], n=steps, solver="CLARABEL", verbose=-1))
    return value, seconds


def example(name: str, steps: int, constant: float) -> Claim:
    claim = load_claim(CLAIMS / f"{name}.toml")
    require = [line for line in claim.text.require if not line.startswith("T ==")]
    lets = {**claim.text.let, "c": repr(constant)}
    if name == "silver7":
        lets["h"] = [f"1 + (1 + sqrt(2))**({(k & -k).bit_length() - 2})" for k in range(1, steps + 1)]
    return claim.edited(require=require, let=lets)


def worst_value(name: str, steps: int, of_pepit: float) -> float:
    """PEPit's value has an absolute error of up to 1e-5. Where it is small, a lower ceiling of `prove` stands in."""
    if of_pepit > 1e-4:
        return of_pepit
    value = 1.0
    for _ in range(2):
        upper = prove(example(name, steps, value), n=1, epochs=steps, rounds=0).upper
        assert upper is not None
        value *= upper
    return min(value, of_pepit)


def against_pepit(horizons: tuple[int, ...]) -> list[Timing]:
    print("| example | T | ceiling | PEPit's value | `prove()` | PEPit | PEPit / `prove()` |\n" + "| --- " * 7 + "|")
    timings = []
    for horizon in horizons:
        for name in PEPIT:
            # The silver steps come in runs of 2ᵏ − 1.
            steps = 2 ** math.floor(math.log2(horizon + 2)) - 1 if name == "silver7" else horizon
            theirs, their_seconds = pepit(name, steps)
            constant = 1.001 * worst_value(name, steps, theirs)
            result, seconds = timed(partial(prove, example(name, steps, constant), n=1, epochs=steps))
            assert result.verdict == "proved" and result.upper is not None
            timings.append(Timing(name, horizon, seconds, their_seconds))
            figures = f"{constant * result.upper:.6g} | {theirs:.6g} | {seconds:.2f} s | {their_seconds:.2f} s"
            print(f"| {name} | {steps} | {figures} | {timings[-1].ratio:.1f} |", flush=True)
    return timings


def mean_ratio(timings: list[Timing]) -> float:
    return statistics.geometric_mean(timing.ratio for timing in timings)


def span(seconds: list[float]) -> str:
    return f"{min(seconds):.2f} to {max(seconds):.2f} s"


def summary(timings: list[Timing]) -> None:
    print("\n| T | PEPit | `prove()` | PEPit's time over ours, geometric mean |\n" + "| --- " * 4 + "|")
    for horizon in dict.fromkeys(timing.horizon for timing in timings):
        own = [timing for timing in timings if timing.horizon == horizon]
        theirs, ours = span([timing.theirs for timing in own]), span([timing.ours for timing in own])
        print(f"| {horizon} | {theirs} | {ours} | {mean_ratio(own):.1f} |")
    print()
    if slow := [timing for timing in timings if timing.theirs > SLOW]:
        worst = min(slow, key=lambda timing: timing.ratio)
        where = f"{worst.name} at T = {worst.horizon}"
        print(f"Where PEPit needs over {SLOW} s, the least ratio is {worst.ratio:.1f}, for {where}. The target is 1.")
    if long := [timing for timing in timings if timing.horizon >= LONG]:
        print(f"From T = {LONG}, the geometric mean is {mean_ratio(long):.1f}. The target is {FACTOR}.")


def theorems() -> None:
    print("| claim | n | T | β | lower | upper | `prove()` |\n" + "| --- " * 7 + "|")
    for name, n, epochs, beta in THEOREMS:
        result, seconds = timed(partial(prove, name, n=n, epochs=epochs, beta=beta))
        assert result.verdict == "proved"
        ends = f"{result.lower} | {result.upper}"
        print(f"| {name} | {n} | {epochs} | {'' if beta is None else beta} | {ends} | {seconds:.2f} s |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        # Imports and compiled loops are warmed for both.
        prove("smg-3", n=3, epochs=3)
        pepit("gd", 2)
        theorems()
        print()
        summary(against_pepit(tuple(map(int, sys.argv[1:])) or HORIZONS))


if __name__ == "__main__":
    main()
