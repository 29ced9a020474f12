"""A qualitative claim, beside what was measured."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import stdtrit

from shufflecheck_problems.rational import Array

Result: TypeAlias = Literal["reproduced", "not reproduced", "within noise"]

CONFIDENCE = 0.95
_ROUNDING = 1e-9
_EXTREMES = 1e-28, 1e28
"""Below, a squared error is rounding; above, the run has diverged."""


@dataclass(frozen=True)
class Finding:
    claim: str
    result: Result
    measured: str
    """What `ratio` is the ratio of."""
    ratio: float
    interval: tuple[float, float]

    @property
    def evidence(self) -> str:
        # Enough digits to tell the ends from 1.
        nearest = min(abs(end - 1) for end in self.interval)
        digits = 3 if nearest < _ROUNDING else min(8, max(3, 2 - math.floor(math.log10(nearest))))
        ratio, low, high = (f"{value:.{digits}g}" for value in (self.ratio, *self.interval))
        return f"{self.measured} = {ratio} ({low} to {high})"


def bounded(scores: Array) -> Array:
    return np.asarray(np.clip(scores, *_EXTREMES))


def is_lower(claim: str, measured: str, ours: Array, theirs: Array) -> Finding:
    """Whether ours < theirs, by a t-interval on the log ratios of runs that share a seed."""
    logs = np.log(bounded(ours) / bounded(theirs))
    quantile = stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2)
    mean, radius = logs.mean(), quantile * logs.std(ddof=1) / math.sqrt(len(logs))
    low, ratio, high = (math.exp(min(max(end, -700), 700)) for end in (mean - radius, mean, mean + radius))
    result: Result = "within noise"
    # A run that diverged reproduces nothing, whatever it is compared with.
    if low > 1 + _ROUNDING or np.all(ours >= _EXTREMES[1]):
        result = "not reproduced"
    elif high < 1 - _ROUNDING:
        result = "reproduced"
    return Finding(claim, result, measured, ratio, (low, high))
