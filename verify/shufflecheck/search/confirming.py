"""A violation in floats becomes a counterexample only if the kernel confirms it."""

import math
from contextlib import suppress
from dataclasses import dataclass

from shufflecheck.engines.choice import confirm
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.setting import Inapplicable
from shufflecheck.search.rounding import made_exact
from shufflecheck.search.shrink import shrink
from shufflecheck.search.sides import WORST_SCORE
from shufflecheck.search.trial import Judge, Trial
from shufflecheck_problems.errors import InputError

_SHRINKING_TRIALS = 1000
_A_GLANCE, _IN_EARNEST = 0.05, 40.0
"""Seconds that confirming may cost, estimated from sizes."""


@dataclass(frozen=True)
class Finding:
    score: float = WORST_SCORE
    """The true one, where that is known."""
    promise: float = WORST_SCORE
    counterexample: str | None = None
    """The text of its file."""
    doubt: str = ""
    """Why it could be neither confirmed nor dismissed."""


def confirmed(judge: Judge, trial: Trial, seconds: float) -> Instance:
    """Raises `Inapplicable`, with the reason."""
    try:
        return confirm(*made_exact(judge, trial), seconds=seconds)
    except InputError as error:
        raise Inapplicable(str(error)) from None


def shrunk(judge: Judge, trial: Trial, trials: int = _SHRINKING_TRIALS) -> Trial:
    """It leaves half of the time for confirming."""
    with suppress(OutOfTime), time_limit(seconds_left() / 2):
        return shrink(Judge(judge.demands, trials=trials, effort=judge.effort, seed=judge.seed), trial)
    return trial


def _finding(instance: Instance) -> Finding:
    ratio = instance.comparison.ratio
    if instance.refutes:
        return Finding(0.0, 0.0, counterexample_text(instance))
    return Finding(min(math.log(ratio), 0) if ratio > 0 else WORST_SCORE)


def examine(judge: Judge, trial: Trial, attempt: int) -> Finding:
    first = None
    with suppress(Inapplicable):
        first = _finding(confirmed(judge, trial, _A_GLANCE))
        if first.counterexample is None:
            return first
    try:
        small = _finding(confirmed(judge, shrunk(judge, trial), _IN_EARNEST))
    except Inapplicable as reason:
        return first or Finding(doubt=str(reason))
    except OutOfTime:
        if first is None:
            raise
        return first
    return small if small.counterexample or first is None else first
