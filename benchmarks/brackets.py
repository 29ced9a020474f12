"""Counts the wide brackets of `prove` in a fixed sample: those whose ceiling is over 10% above the real function.

Arguments keep only the claims whose names contain one of them. `--all` also prints the narrow brackets."""

import sys
import time
from itertools import product
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from shufflecheck.library import load_claim
from shufflecheck.proofs.prove import ProofResult, prove

WIDE = 1.1


class Case(NamedTuple):
    claim: str
    n: int
    epochs: int
    beta: float | None = None
    order: str | None = None
    """In place of the claim's own."""


def sample() -> list[Case]:
    sizes = [(2, 2), (2, 5), (3, 3), (4, 2)]
    cases = [
        Case(claim, n, epochs, beta)
        for claim, (n, epochs), beta in product(("smg-1", "smg-2", "smg-3"), sizes, (0, 0.5, 0.9))
    ]
    cases += [Case(claim, 2, 12, 0.5) for claim in ("smg-1", "smg-2", "smg-3")]
    cases += [
        Case("smg-1", 3, 3, 0.5, "ig"),
        Case("smg-1", 2, 4, 0.5, "rr"),
        Case("smg-2", 2, 4, 0.5, "so"),
        Case("smg-3", 2, 4, 0.5, "rr"),
        Case("smg-3", 3, 2, 0.5, "so"),
    ]
    game_sizes = [(1, 3), (2, 1), (2, 2), (2, 4), (2, 8), (3, 2), (4, 3)]
    cases += [Case(claim, n, epochs) for claim, (n, epochs) in product(("sgda-1", "sgda-2"), game_sizes)]
    cases += [Case(claim, 2, 3) for claim in ("alt-sgda-1", "alt-sgda-2", "sgda-strongly-monotone")]
    cases += [Case("extragradient", 1, 4)]
    of_one_function = ("gd-convex", "gd-pl", "heavy-ball", "prox-gd-convex")
    cases += [Case(claim, 1, 5) for claim in of_one_function]
    of_finite_sums = (
        "any-order-last-iterate",
        "any-order-nonconvex",
        "cyclic-interpolation",
        "nasg",
        "rr-convex-average",
        "rr-last-iterate",
        "rr-nonconvex",
        "rr-strongly-convex",
        "sgd-convex-average",
        "sgd-nonconvex",
        "sgd-strongly-convex",
        "so-strongly-convex",
    )
    cases += [Case(claim, n, epochs) for claim, (n, epochs) in product(of_finite_sums, [(2, 3), (3, 2)])]
    return cases


def solve(case: Case) -> ProofResult:
    claim = load_claim(case.claim)
    if case.order is not None:
        claim = claim.edited(order=case.order)
    return prove(claim, n=case.n, epochs=case.epochs, beta=case.beta)


def is_wide(result: ProofResult) -> bool:
    """A bracket that lacks an end is wide."""
    return result.lower is None or result.upper is None or result.upper > WIDE * result.lower


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--all"]
    cases = [case for case in sample() if not words or any(word in case.claim for word in words)]
    print("| claim | n | T | β | order | verdict | lower | upper | wide | CPU |\n" + "| --- " * 10 + "|")
    wide, began = [], time.process_time()
    with threadpool_limits(1):
        for case in cases:
            start = time.process_time()
            result = solve(case)
            seconds = time.process_time() - start
            if is_wide(result):
                wide.append(case)
            if is_wide(result) or "--all" in sys.argv:
                cells = [*case, result.verdict, result.lower, result.upper, "yes" if is_wide(result) else "no"]
                text = " | ".join("" if cell is None else str(cell) for cell in cells)
                print(f"| {text} | {seconds:.2f} s |", flush=True)
    games = [case for case in cases if load_claim(case.claim).game]
    wide_games = [case for case in games if case in wide]
    print(f"{len(wide)} of {len(cases)} are wide, and {len(wide_games)} of the {len(games)} games.")
    print(f"It took {time.process_time() - began:.0f} CPU seconds.")


if __name__ == "__main__":
    main()
