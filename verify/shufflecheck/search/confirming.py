"""A violation in floats becomes a counterexample only if the kernel confirms it, exactly or by a confidence bound."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shufflecheck.engines.choice import confirm
from shufflecheck.kernel.counterexample import Instance, require_covered
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.setting import Inapplicable
from shufflecheck.search import estimates
from shufflecheck.search.costs import Size
from shufflecheck.search.describe import Sample
from shufflecheck.search.rounding import made_exact
from shufflecheck.search.shrink import shrink
from shufflecheck.search.sides import WORST_SCORE, score_of
from shufflecheck.search.trial import NOT_ADMISSIBLE, Judge, Trial
from shufflecheck_problems.errors import InputError

_SHRINKING_TRIALS, _SAMPLED_SHRINKING_TRIALS = 1000, 120
_A_GLANCE, _A_WHILE, _IN_EARNEST = 0.05, 4.0, 40.0
"""Seconds that confirming may cost, estimated from sizes."""
_SECOND_SAMPLE = 8
"""How many times as large as a trial's it is."""


@dataclass(frozen=True)
class Finding:
    promise: float = WORST_SCORE
    """For going on from the trial. There is none if floats misled."""
    counterexample: "str | Sample | None" = None
    """An exact one is the text of its file, which can come back from another process."""
    doubt: str = ""
    """Why it could be neither confirmed nor dismissed."""
    uncovered: bool = False
    """Whether that is because the claim does not cover the instance in rationals, as can happen by rounding."""


class _Uncovered(Inapplicable):
    pass


def confirmed(judge: Judge, trial: Trial, seconds: float) -> Instance:
    """Raises `Inapplicable`, with the reason."""
    try:
        problem, setting = made_exact(judge, trial)
        require_covered(problem, setting)
    except NOT_ADMISSIBLE as error:
        raise _Uncovered(str(error)) from None
    try:
        return confirm(problem, setting, seconds=seconds)
    except InputError as error:
        raise Inapplicable(str(error)) from None


def shrunk(judge: Judge, trial: Trial, trials: int) -> Trial:
    """It leaves half of the time for confirming."""
    with time_limit(seconds_left() / 2):
        return shrink(judge.anew(trials), trial)


def finding_of(instance: Instance) -> Finding:
    return Finding(counterexample=counterexample_text(instance) if instance.refutes else None)


def _examine_exactly(judge: Judge, trial: Trial, seconds: float) -> Finding:
    first = None
    with suppress(Inapplicable):
        first = finding_of(confirmed(judge, trial, _A_GLANCE))
        if first.counterexample is None:
            return first
    try:
        small = finding_of(confirmed(judge, shrunk(judge, trial, _SHRINKING_TRIALS), seconds))
    except Inapplicable as reason:
        if isinstance(reason, _Uncovered):
            return first or Finding(doubt=str(reason), uncovered=True)
        return first or Finding(trial.score if seconds < _IN_EARNEST else WORST_SCORE, doubt=str(reason))
    except OutOfTime:
        if first is None:
            raise
        return first
    return small if small.counterexample or first is None else first


def _runs_needed(score: float) -> float:
    """For the confidence bound, roughly: 40 at a ratio of 3, and 1,000 at 1.5."""
    return 40 * max(math.log(3) / score, 1) ** 3


def _examine_by_sampling(judge: Judge, trial: Trial, attempt: int) -> Finding:
    """The search has fitted the trial to its own sample, so a second and larger one comes first."""
    from shufflecheck.checks.sampled_counterexample import refute_by_sampling, why_not_sampled

    assert judge.seed is not None
    size = Size.of(trial.fit.problem, trial.fit.setting)
    with np.errstate(all="ignore"):
        paths = _SECOND_SAMPLE * size.sample
        second = estimates.sampled(
            trial.fit.problem, judge.estimator.balanced(trial.fit.setting), 0, paths, judge.seed + 10**6
        )
    score = score_of(second.value - 2 * (second.error or 0), second.bound)
    open_still = Finding(score)
    affordable = 2 * _A_WHILE * math.sqrt(judge.effort)
    # Shrinking may yet save some of the cost.
    if not score > 0 or size.compiled_seconds(_runs_needed(score)) > 4 * affordable:
        return open_still
    try:
        small = shrunk(judge, trial, _SAMPLED_SHRINKING_TRIALS)
        if not small.sampled:
            return _examine_exactly(judge, small, _IN_EARNEST)
        if Size.of(small.fit.problem, small.fit.setting).compiled_seconds(_runs_needed(score)) > affordable:
            return open_still
        problem, setting = made_exact(judge, small)
        with suppress(Inapplicable):
            return finding_of(confirm(problem, setting, seconds=_A_WHILE))
        if reason := why_not_sampled(problem, setting):
            return Finding(doubt=reason)
    except NOT_ADMISSIBLE:
        return Finding()
    sample = refute_by_sampling(problem, setting, attempt=2 * attempt - 1, seconds=min(seconds_left(), _IN_EARNEST))
    if sample is None and size.compiled_seconds(_runs_needed(score)) <= _A_WHILE:
        # Round numbers can put a run exactly on a maximum, where float64 cannot follow it.
        with suppress(*NOT_ADMISSIBLE):
            seconds = min(seconds_left(), _IN_EARNEST)
            sample = refute_by_sampling(*made_exact(judge, trial), attempt=2 * attempt, seconds=seconds)
    return open_still if sample is None else Finding(counterexample=sample)


def examine(judge: Judge, trial: Trial, attempt: int, *, hurry: bool = False) -> Finding:
    """Within one search, each `attempt` is used at most once, and stands for two of the kernel's. That makes the
    confidence bounds valid together.

    In a `hurry`, a costly violation is left to a later round: a cheaper one often turns up first."""
    if trial.sampled:
        return _examine_by_sampling(judge, trial, attempt)
    return _examine_exactly(judge, trial, 2 * _A_WHILE if hurry else _IN_EARNEST)
