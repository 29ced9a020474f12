"""Sampled evidence for `check`: more and more seeds, until the verdict is clear or the budget ends.

`refuted` and `holds` rest on the tests of `kernel/sampled.py`. Student's interval is only shown, and separates
`survived` from `inconclusive`: it knows nothing of the paths that were not drawn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import stdtrit

from shufflecheck.checks.sampled_runs import SampledRuns
from shufflecheck.engines.loop_oracles import compiled_oracle
from shufflecheck.engines.sides import Job
from shufflecheck.kernel.sampled import HOLDING_LEVEL, REFUTING_LEVEL
from shufflecheck.language.deadline import seconds_left
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

Outcome: TypeAlias = Literal["refuted", "holds", "survived", "inconclusive"]

CONFIDENCE = 0.999
"""Of Student's interval."""
FIRST_SEEDS = 8
MAX_SEEDS = 2**15
_SECONDS = 20.0
_SECONDS_TO_HOLD = 0.25
"""What it is worth to turn `survived` into `holds`."""


@dataclass(frozen=True)
class SampledEvidence:
    outcome: Outcome
    note: str
    value: float
    bound: float
    interval: tuple[float, float]
    seeds: int
    engine: str
    t: int | None
    """For a lemma, the t at which it came closest to failing. The figures are for that t."""
    curve: Array
    """The quantity at each horizon, of which the last is T."""
    low: Array
    high: Array


def seconds_of_a_run(problem: Problem, setting: Setting) -> float:
    """Roughly, from sizes alone, so that a seed always gives the same result."""
    compiled = isinstance(setting.claim.method, WrittenMethod)
    per_step = 1e-8 * (2 + problem.d / 20) if compiled else 3e-5
    if compiled and compiled_oracle(problem, "gradient") is None:
        per_step = 2e-5
    steps = setting.ticks * (setting.batch if setting.claim.clock == "steps" else problem.n + 2)
    return 1e-5 + steps * per_step


def _student(values: Array) -> tuple[Array, Array]:
    """The mean over the runs, and half the width of its interval."""
    with np.errstate(all="ignore"):
        mean = np.where(np.isnan(values).any(axis=0), np.inf, values.mean(axis=0))
        half = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / len(values) ** 0.5
    return mean, np.asarray(half)


def _closest_tick(problem: Problem, setting: Setting, ticks: range, runs: range, seed: int) -> int:
    """Where the quantity is furthest above the bound, for their size."""
    formulas = setting.claim.quantity, setting.claim.bound
    totals = np.zeros((2, len(ticks)))
    with np.errstate(all="ignore"):
        for group in Job(problem, setting, formulas, runs, seed=seed, over=("t", ticks)).groups():
            totals += [values[..., 0].sum(axis=0) for values in group.values]
        # Where both sides have shrunk to rounding, their ratio means nothing.
        sizes = np.abs(totals).sum(axis=0)
        excess = (totals[0] - totals[1]) / (sizes + 1e-9 * np.max(sizes, where=np.isfinite(sizes), initial=1e-300))
    return ticks[int(np.argmax(np.nan_to_num(excess, nan=-2)))]


def _seeds_to_hold(runs: SampledRuns) -> float:
    """About how many the test needs: it gains at most the margin over the range with each."""
    quantity, bound = runs.ranges
    width, margin = float(quantity.high - bound.low), float(np.mean(runs.bound - runs.quantity))
    if width <= 0:
        return 0
    return (4 - math.log(HOLDING_LEVEL)) / max(math.log1p(margin / width), 1e-300)


def _why_only_survived(runs: SampledRuns, obstacle: str | None) -> str:
    obstacle = obstacle or "they are too few to rule out a rare path that outweighs the rest"
    return f"The mean of {len(runs):,} seeds is below the bound. That does not establish the claim: {obstacle}."


def _why_undecided(runs: SampledRuns, obstacle: str | None, looks_above: bool) -> str:
    exact = "A smaller problem, or a quadratic one, gets an exact expectation."
    if not looks_above:
        return f"{len(runs):,} seeds do not decide. {exact}"
    if obstacle is None and not runs.followed:
        obstacle = "a change in the last digits of the start changes the whole run"
    obstacle = obstacle or "the margin is too small for so few, or within the allowance for rounding"
    return f"The mean of {len(runs):,} seeds is above the bound. That does not refute the claim: {obstacle}. {exact}"


def sampled(
    problem: Problem,
    setting: Setting,
    *,
    seed: int,
    refutable: bool,
    horizons: Sequence[int] = (),
    ticks: range | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> SampledEvidence:
    """`ticks` are the values of t at which a lemma is tried."""
    cost = seconds_of_a_run(problem, setting)
    budget = max(FIRST_SEEDS, min(MAX_SEEDS, int(min(_SECONDS, seconds_left() / 3) / cost)))
    # Cheap runs start with enough seeds for a narrow interval.
    first = max(FIRST_SEEDS, min(256, budget // 64))
    not_holding = None
    if ticks is not None:
        # Other runs choose t than test it.
        setting = setting.with_values(
            t=_closest_tick(problem, setting, ticks, range(MAX_SEEDS, MAX_SEEDS + first), seed)
        )
        not_holding = "only the t that came closest to failing was tested" if len(ticks) > 1 else None

    runs = SampledRuns(problem, setting, seed, long=True if cost * first > 0.02 else None, horizons=horizons)
    runs.extend(first)
    not_holding = not_holding or runs.why_never_below()
    obstacle = runs.why_never_above() if refutable else "the instance is not certified exactly"
    while True:
        progress(len(runs) / budget)
        with np.errstate(all="ignore"):
            excess, half = _student(runs.quantity - runs.bound)
        wanted = min(budget, 3 * len(runs))
        outcome: Outcome
        if excess + half < 0:
            if not_holding is None and runs.below(HOLDING_LEVEL):
                outcome, note = "holds", f"Established by an upper confidence bound at level {HOLDING_LEVEL:g}."
                break
            needed = math.inf if not_holding else max(_seeds_to_hold(runs), 1.5 * len(runs))
            if needed > min(budget, _SECONDS_TO_HOLD / cost):
                outcome, note = "survived", _why_only_survived(runs, not_holding)
                break
            wanted = math.ceil(needed)
        elif obstacle is None and runs.above(REFUTING_LEVEL):
            outcome, note = "refuted", f"Violated by a lower confidence bound at level {REFUTING_LEVEL:g}."
            break
        else:
            looks_above = not excess - half <= 0
            hopeless = looks_above and (obstacle is not None or not runs.promising)
            if hopeless or len(runs) >= budget:
                outcome, note = "inconclusive", _why_undecided(runs, obstacle, looks_above)
                break
        runs.extend(wanted)

    value, width = map(float, _student(runs.quantity))
    curves = runs.curves()
    curve, spread = _student(curves)
    if np.isnan(curves).all():
        curve = np.full(len(horizons), np.nan)
    curve[-1:], spread[-1:] = value, width
    t = None if ticks is None else int(setting.values["t"])
    with np.errstate(all="ignore"):
        floor = float(runs.ranges[0].low)
        interval = max(value - width, floor), value + width
        figures = value, float(runs.bound.mean()), interval, len(runs), runs.engine, t
        return SampledEvidence(outcome, note, *figures, curve, np.maximum(curve - spread, floor), curve + spread)
