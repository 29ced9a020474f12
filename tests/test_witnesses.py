"""Each claim in claims/false has a witness that was worked out without the search."""

from pathlib import Path

import pytest

from shufflecheck import Schedule, check
from shufflecheck_problems import Piecewise, PiecewiseGame

FALSE = Path(__file__).parent / "claims" / "false"


def bowl(start=1, curvature=1):
    return Piecewise([[curvature]], [0], start)


def huber(start, width=1):
    return Piecewise([[0, 1, 0]], [0], start, knots=[-width, width])


def two_sided(n=2, curvature=1):
    """w²/2 + w on the first half and w²/2 − w on the rest, from the minimiser."""
    return Piecewise([[curvature]] * 2, [1, -1], 0, counts=[n // 2] * 2)


WITNESSES = {
    "adam-like-sgd": (bowl(0.001), {"epochs": 2}),
    "alternating-linear-ratio": (PiecewiseGame([[0.01]], [0], (0, 1), curvature=0.01, response=9), {"epochs": 1}),
    "contraction-past-the-best-step": (bowl(), {"epochs": 1, "set": {"mu": 0.1}}),
    "convex-long-horizon": (huber(101), {"epochs": 50}),
    "convex-one-percent": (huber(3), {"epochs": 1}),
    "cosine-noise-by-n": (two_sided(10_000), {"epochs": 200, "beta": 0}),
    "diminishing-last-gap": (huber(1000), {"epochs": 100}),
    "game-last-gradient": (
        PiecewiseGame([[1, -1, 1]], [0], (1e-6, 0), knots=[-1, 1], curvature=1, response=0),
        {"epochs": 1160},
    ),
    "heavy-ball-any-momentum": (bowl(), {"epochs": 1000, "beta": 0.999}),
    "momentum-floor-unneeded": (huber(1, 2), {"epochs": 2000, "beta": 0.999, "eta": 0.05}),
    "noise-by-last-step": (two_sided(), {"epochs": 3, "schedule": Schedule.given([0.1, 0.1, 0])}),
    "nonconvex-one-percent": (bowl(), {"epochs": 1}),
    "pl-noise-without-kappa": (two_sided(), {"epochs": 1000, "set": {"L": 2, "Theta": 0}}),
    "pl-squared-rate": (bowl(), {"epochs": 1, "eta": 0.5}),
    "replacement-ignores-theta": (Piecewise([[1], [-0.98]], [0, 0], 1), {"epochs": 100}),
    "replacement-noise-two-percent": (two_sided(), {"epochs": 10_000}),
    "rr-noise-over-n-squared": (two_sided(100_000), {"beta": 0}),
    "sgda-file-order": (
        PiecewiseGame([[1]] * 2, [0, 0], (0, 0), curvature=1, response=0, pulls=[1, -1], counts=[50_000] * 2),
        {"epochs": 1000},
    ),
    "shuffle-once-cubic-noise": (two_sided(), {"epochs": 100_000, "eta": 0.001}),
    "single-shuffle-over-n": (
        Piecewise([[0, 1, 0]] * 2, [1, -1], 0, knots=[-2, 2], counts=[5000] * 2),
        {"epochs": 10**7, "beta": 0},
    ),
}


@pytest.mark.parametrize("path", sorted(FALSE.glob("*.toml")), ids=lambda path: path.stem)
def test_the_witness_refutes(path):
    problem, options = WITNESSES[path.stem]
    result = check(path, problem, **options)
    assert result.verdict == "refuted", result
