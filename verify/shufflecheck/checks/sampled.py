"""Sampled evidence: more and more seeds, until the verdict is clear or the budget ends."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import logsumexp, stdtrit

from shufflecheck.checks.evidence import Estimate, stepping_seconds
from shufflecheck.engines.quantity import Quantity, checkpoints
from shufflecheck.engines.sampling import sample
from shufflecheck.methods import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

CONFIDENCE = 0.999
"""Of the Student interval that is shown, and that `holds` rests on."""
REFUTING_LEVEL = 1e-12
"""For one check, so that a thousand of them keep 1e-9 in all."""
FIRST_SEEDS = 8
MAX_SEEDS = 2**15
_SECONDS = 20.0
_STAKES = np.append(np.geomspace(1e-3, 0.9, 15), 0.999)


def certainly_above(values: Array, bound: float, level: float = REFUTING_LEVEL) -> bool:
    """Whether nonnegative samples show a mean above `bound`, with an error probability of `level`.

    If the mean is at most the bound, Π(1 − s + s·x/bound) is a nonnegative supermartingale for each
    stake s, and by Ville's inequality their average ever reaches 1/level with probability at most
    `level`. That needs no bound on the tails, and allows looking after every sample."""
    if bound <= 0:
        return bool(values.max() > 0)
    with np.errstate(over="ignore"):
        gains = np.minimum(values / bound, 1e300) - 1
    wealth = np.log1p(np.outer(_STAKES, gains)).sum(axis=1)
    return bool(logsumexp(wealth) - math.log(len(_STAKES)) >= -math.log(level))


def _beyond_rounding(problem: Problem, plan: Plan, quantity: Quantity, runs: range, seed: int) -> Array:
    """For each run, what is certainly left of its value after a generous allowance for float64: runs from
    a nudged start show how far rounding is amplified, and a floor covers where an iteration stalls."""
    horizons, share = [plan.epochs], np.ones(1)
    if quantity.mean:
        # A weighted mean is at least the part of its sum that was reached before a run overflowed.
        horizons, weights = checkpoints(plan.epochs, 100), np.cumsum(plan.schedule.steps(plan.epochs))
        share = weights[np.array(horizons) - 1] / weights[-1]
    start = problem.start.astype(float)
    values, nudged = (
        sample(begun, plan, runs, seed=seed, quantity=quantity, horizons=horizons).values * share
        for begun in (problem, problem.with_start(start * (1 + 1e-13) + 1e-15))
    )
    at_start = problem.measures(start[None])
    scale = (1 + start @ start) * max(1.0, float(problem.certificate.found["L"].value)) ** 2
    scale += sum(abs(at_start[name][0]) for name in ("loss", quantity.measure) if name in at_start)
    with np.errstate(all="ignore"):
        left = values * (1 - 1e-9) - 100 * np.abs(values - nudged) - 1e-13 * scale
    return np.asarray(np.where(np.isfinite(left), np.maximum(left, 0), 0).max(axis=1))


def sampled(
    problem: Problem,
    plan: Plan,
    quantity: Quantity,
    horizons: Sequence[int],
    bound: float,
    *,
    seed: int,
    refutable: bool,
    track: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Estimate, bool]:
    """The estimate, and whether it refutes the bound."""
    draw = partial(sample, seed=seed, quantity=quantity)
    budget = max(FIRST_SEEDS, min(MAX_SEEDS, int(_SECONDS / (stepping_seconds(problem, plan) - 4.9e-4))))
    # Cheap runs start with enough seeds for a narrow interval.
    drawn = draw(
        problem,
        plan,
        range(max(FIRST_SEEDS, min(256, budget // 64))),
        horizons=horizons,
        track=track,
        progress=progress,
    )
    while True:
        with np.errstate(all="ignore"):
            mean = drawn.values.mean(axis=0)
            half = stdtrit(drawn.runs - 1, (1 + CONFIDENCE) / 2) * drawn.values.std(axis=0, ddof=1) / drawn.runs**0.5
            estimate = Estimate(mean, drawn.engine, np.maximum(mean - half, 0), mean + half, drawn.runs, drawn.reach)
        if mean[-1] + half[-1] < bound:
            return estimate, False
        if not refutable and not mean[-1] - half[-1] <= bound:
            return estimate, False
        if refutable and certainly_above(drawn.values[:, -1], bound):
            left = _beyond_rounding(problem, plan, quantity, range(drawn.runs), seed)
            if certainly_above(left, bound) or not left.any():
                return estimate, bool(left.any())
        if drawn.runs >= budget:
            return estimate, False
        more = range(drawn.runs, min(budget, 3 * drawn.runs))
        drawn = drawn.joined(draw(problem, plan, more, horizons=horizons, track=track, progress=progress))
