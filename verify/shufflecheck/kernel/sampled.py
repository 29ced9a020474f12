"""When independent runs are evidence about E[quantity] ≤ E[bound].

Let Y ≥ 0 have a mean of at most m > 0. For each stake s in [0, 1), the product of 1 − s + s·Y/m over independent runs
is a nonnegative supermartingale that starts at 1, and so is the mean of these products over several stakes. By Ville's
inequality, it ever reaches 1/α with a probability of at most α. So one may look after every run, and stop at will.
This needs no bound on Y from above, but it does need the one from below.

If Q ≥ q and B ≤ b on every path, the claim says that Y = (Q − q) + (b − B) has a mean of at most b − q, and the test
can refute it. With the two sides exchanged, the test establishes the claim. Without such limits, a path too rare to be
drawn could move either mean anywhere, and sampling says nothing.

A search may make many attempts. Attempt k has the level α/(k(k + 1)), and these add up to α. Its seed is a hash of k
and of the instance. So its runs are independent of those by which the instance was chosen, and nobody can put a rare
component where the runs are known to draw it."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shufflecheck.kernel.sampled_range import Range
from shufflecheck.language.expr import Call, Expr, Local, Past, nodes, words_in
from shufflecheck.language.formula import Formula
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

REFUTING_LEVEL = 1e-12
"""For one check or one search, so that a thousand of them keep 1e-9 in all."""
HOLDING_LEVEL = 1e-6
_STAKES = np.append(np.geomspace(1e-3, 0.9, 15), 0.999)
_ROUNDING = 1e-12
"""Of the few operations in floats below."""


def level_of(attempt: int) -> float:
    return REFUTING_LEVEL / (attempt * (attempt + 1))


def seed_of(attempt: int, instance: Mapping[str, object]) -> int:
    """`instance` is the claim, the problem and the setting, as their file holds them."""
    text = json.dumps([attempt, instance], sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def _jumps_with(expr: Expr, state: type[Local | Past]) -> bool:
    """Whether it is the floor or the ceiling of something that holds this kind of node."""
    jumps = isinstance(expr, Call) and expr.word in ("floor", "ceiling")
    return jumps and any(isinstance(node, state) for node in nodes(expr))


def why_runs_say_nothing(problem: Problem, setting: Setting) -> str | None:
    """None if the runs are independent draws of both sides, which float64 can follow."""
    claim = setting.claim
    if not setting.order.random:
        return "the order is not random"
    if "Expect" in claim.quantity.words | claim.bound.words:
        return "an inner Expect is itself only estimated"
    if any(inequality.on_the_run for inequality in claim.inequalities):
        return "an assumption must hold on every path, not only on those that were drawn"
    if "L" not in problem.best_constants():
        return "no Lipschitz constant of the gradients is known, so rounding may put a run on the wrong side of a kink"
    lines = claim.method.program.expressions() if isinstance(claim.method, WrittenMethod) else ()
    for node in (node for line in lines for node in nodes(line)):
        if _jumps_with(node, Local):
            return "the method rounds its state, so float64 may round it the other way"
    for node in (*nodes(claim.quantity.expr), *nodes(claim.bound.expr)):
        if _jumps_with(node, Past):
            return "a side rounds a value of the run, so float64 may round it the other way"
    return None


def why_never_above(problem: Problem, larger: Formula, smaller: Formula, first: Range, second: Range) -> str | None:
    """Why no number of runs could show E[larger] > E[smaller], given their proven ranges."""
    if not can_be_shown_above(first, second):
        return "no limit is proven for the paths that were not drawn, and a rare one could outweigh the rest"
    # Such a problem measures the gap from a lower bound on the least value, so the gap can only be too large.
    words = larger.words | smaller.words
    match smaller.expr:
        case Call(word="-", arguments=(Call(word="F") as value, Call(word="F_star"))):
            words = larger.words | words_in(value)
    if not problem.optimum_known and words & {"F_star", "Phi_star"}:
        return "the least value is not known"
    return None


@dataclass(frozen=True)
class Side:
    """One side of a claim on some runs."""

    proven: Range
    values: Array
    allowances: Array
    """For rounding. The true value of a run is taken to lie within its allowance, or anywhere if that is not finite."""

    def __neg__(self) -> "Side":
        return Side(-self.proven, -self.values, self.allowances)

    def above_floor(self) -> Array:
        """How far each run is at least above the lower end of the proven range."""
        floor, ceiling = float(self.proven.low), float(self.proven.high)
        with np.errstate(all="ignore"):
            least = np.minimum(self.values - self.allowances, ceiling) - floor - _ROUNDING * abs(floor)
        return np.where(np.isfinite(self.values - self.allowances) & (least > 0), least, 0.0)


def can_be_shown_above(first: Range, second: Range) -> bool:
    return first.low > -math.inf and second.high < math.inf


def certainly_above(values: Array, mean: float, level: float = REFUTING_LEVEL) -> bool:
    """Whether independent values, none negative, show that their mean is above `mean`, at this level."""
    if mean <= 0:
        return bool(mean < 0 or values.max() > 0)
    with np.errstate(over="ignore"):
        gains = np.minimum(values / mean, 1e300) - 1
    wealth = np.log1p(np.outer(_STAKES, gains)).sum(axis=1)
    return bool(np.logaddexp.reduce(wealth) - math.log(len(_STAKES)) >= -math.log(level))


def shown_above(first: Side, second: Side, level: float) -> bool:
    """Whether the runs show E[first] > E[second]. If that is false, the chance that they do is at most `level`."""
    if not can_be_shown_above(first.proven, second.proven):
        return False
    room = second.proven.high - first.proven.low
    mean = math.nextafter(float(room) * (1 + _ROUNDING), math.inf) if room > 0 else float(room)
    with np.errstate(over="ignore", invalid="ignore"):
        return certainly_above(first.above_floor() + (-second).above_floor(), mean, level)
