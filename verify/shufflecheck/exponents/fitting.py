"""Fitting an exponent, and judging it against a derived one."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array

TOLERANCE = 0.03
CONFIDENCE = 0.99

Finding: TypeAlias = Literal["attained", "below", "within", "above", "unsettled"]


class Fit(BaseModel):
    """The interval is for the limit of the local slope, if that moves at most twice as far again."""

    exponent: float
    low: float
    high: float


def _slope(log_x: Array, log_y: Array) -> float:
    return float(np.polyfit(log_x, log_y, 1)[0])


def fit(x: Sequence[float] | Array, y: Sequence[float] | Array, *, repeats: Array | None = None) -> Fit:
    """The least-squares p in y ∝ x^p, over points ordered toward the limit of interest.

    Exact values have no noise but do bend, so the interval holds every slope between neighbours, and the
    last one moved on by twice the change from first to last. If y is the mean of the rows of `repeats`,
    it also holds the exponent's confidence interval."""
    xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if xs.ndim != 1 or xs.shape != ys.shape or len(xs) < 3:
        raise InputError("a fit needs x and y of the same length, 3 or more")
    if not all(np.all(np.isfinite(v) & (v > 0)) for v in (xs, ys)) or len(set(xs)) < len(xs):
        raise InputError("a fit needs finite positive values, and no x twice")
    log_x, log_y = np.log(xs), np.log(ys)
    exponent, local = _slope(log_x, log_y), np.diff(log_y) / np.diff(log_x)
    slopes = [exponent, *local, local[-1] + 2 * (local[-1] - local[0])]
    if repeats is not None:
        # To first order, each repeat moves the exponent by the slope of its relative error.
        moves = [_slope(log_x, row / ys) for row in repeats]
        standard_error = np.std(moves, ddof=1) / np.sqrt(len(moves))
        margin = stdtrit(len(moves) - 1, (1 + CONFIDENCE) / 2) * standard_error
        slopes += [exponent - margin, exponent + margin]
    return Fit(exponent=exponent, low=float(min(slopes)), high=float(max(slopes)))


def judge(measured: Fit, derived: float) -> Finding:
    """Where the whole interval lies, give or take `TOLERANCE`. A bound allows all but "above"."""
    if measured.low > derived + TOLERANCE:
        return "above"
    if measured.high > derived + TOLERANCE:
        return "unsettled"
    if measured.low >= derived - TOLERANCE:
        return "attained"
    return "below" if measured.high < derived - TOLERANCE else "within"
