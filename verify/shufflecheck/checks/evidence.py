"""Estimates of a claim's quantity in float64."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shufflecheck.engines.enumeration import Enumeration, enumeration_seconds, is_random
from shufflecheck.engines.exact import Exact
from shufflecheck.engines.quantity import Quantity
from shufflecheck.methods import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array

EXACT_SECONDS = 12.0
"""Past this estimated cost, an expectation is sampled."""


@dataclass(frozen=True)
class Estimate:
    """The quantity at each horizon; the last is T."""

    values: Array
    engine: str
    low: Array | None = None
    high: Array | None = None
    seeds: int = 0
    reach: float = 0.0

    @property
    def value(self) -> float:
        return math.inf if math.isnan(self.values[-1]) else max(float(self.values[-1]), 0.0)


def stepping_seconds(problem: Problem, plan: Plan) -> float:
    """Roughly what one compiled run costs, from sizes alone."""
    per_step = 1e-8 * (2 + problem.d / 20) if problem.rigorous else 2e-5
    return 5e-4 + plan.epochs * (problem.n + 2) * per_step


def without_sampling(
    problem: Problem, plan: Plan, quantity: Quantity, horizons: Sequence[int], *, track: bool = False
) -> Estimate | None:
    """The expectation itself, or None where only sampling can give it. `track` asks for the reach."""
    random = is_random(problem, plan)
    with np.errstate(all="ignore"):
        with suppress(Unsupported):
            moments = Exact(problem, plan)
            limit = EXACT_SECONDS if random else max(0.05, stepping_seconds(problem, plan))
            if not track and moments.seconds(len(horizons)) <= limit:
                return Estimate(moments.values(quantity, horizons), "moments")
        if not track and enumeration_seconds(problem, plan, rigorous=False) <= (1.0 if random else 0.01):
            enumeration = Enumeration(problem, plan)
            values = enumeration.values(quantity, horizons)
            return Estimate(values, "enumeration" if random else "reference")
    if random:
        return None
    from shufflecheck.engines.sampling import sample

    run = sample(problem, plan, range(1), quantity=quantity, horizons=horizons, track=track)
    return Estimate(run.values[0], run.engine, reach=run.reach)
