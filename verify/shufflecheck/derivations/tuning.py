"""The step that makes a claim's bound smallest, and the epochs that bring it down to a target."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np
import sympy
from flint import fmpq
from scipy.optimize import minimize_scalar

from shufflecheck.derivations.terms import schedule_of
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.language.formula import TOLERANCE
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.library import Claim
from shufflecheck.resolver import Policy, Preference, largest_step, resolve, shape_for
from shufflecheck.resolver.intervals import rationals_near
from shufflecheck.symbolic import ETA, symbolic
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Real, from_fmpq, round_up, to_arb, upper_end

MAX_BUDGET = 10**30
MAX_SUMMED_BUDGET = 10**5
"""For a claim that adds up its steps one by one."""

_SMALLEST, _LARGEST = 1e-40, 1e40

Rule: TypeAlias = Callable[[Mapping[str, Real]], float]


@dataclass(frozen=True)
class Tuned:
    """Parameters that meet the claim's requirements, and its bound there."""

    parameters: dict[str, Real]
    schedule: Schedule
    bound: float


@dataclass(frozen=True)
class Blocked:
    """Why no step is allowed."""

    reason: str


def largest_budget(claim: Claim) -> int:
    parts = [claim.bound, *(side for r in claim.require for side in (r.small, r.large))]
    stepped = schedule_of(claim) != "constant" and any("t" in part.names for part in parts)
    series = [s for part in parts for s in symbolic(part).atoms(sympy.Sum, sympy.Product)]
    if schedule_of(claim) == "constant":
        # A series whose terms are all alike is one multiplication.
        flat = [s.function.replace(ETA, lambda _: sympy.Dummy()) for s in series]
        series = [s for s, body in zip(series, flat, strict=True) if body.has(*s.variables)]
    return MAX_SUMMED_BUDGET if stepped or series else MAX_BUDGET


def minimiser(value: Callable[[float], float], low: float, high: float, *, points: int = 120) -> float:
    """The best of a logarithmic grid, refined between its neighbours. The largest wins a tie."""

    def logarithm(x: float) -> float:
        found = value(x)
        return math.log(max(found, 1e-300)) if 0 <= found < math.inf else 1e3

    grid = np.geomspace(high, low, points)
    values = [logarithm(x) for x in grid]
    best = int(np.argmin(values))
    around = np.log(grid[[min(best + 1, points - 1), max(best - 1, 0)]] / grid[best])
    if around[0] >= around[1]:
        return float(grid[best])
    refined = minimize_scalar(lambda shift: logarithm(grid[best] * math.exp(shift)), bounds=tuple(around))
    return float(grid[best] * (math.exp(refined.x) if refined.fun < values[best] else 1))


def _policy(claim: Claim, parameters: Mapping[str, Real], eta: Preference, *, exact: bool) -> Policy:
    return Policy(parameters, {"eta": eta}, steps=shape_for(claim, schedule_of(claim)), exact=exact, runs=False)


def _tuned(setting: Setting, bound: float) -> Tuned:
    values = {"beta": Fraction(0), "r": Fraction(1), **setting.values}
    return Tuned(
        {name: value for name, value in values.items() if name not in ("eta", "lam", "rho")}, setting.schedule, bound
    )


def estimate(claim: Claim, parameters: Mapping[str, Real], *, rule: Rule | None = None) -> Tuned | Blocked:
    """`tune` in floats alone: quick, but not certain."""
    allowed: list[float] = []

    def note_interval(low: float, high: float, default: Real) -> Real:
        allowed[:] = max(low, _SMALLEST), min(high, _LARGEST)
        return largest_step(low, high, default)

    if schedule_of(claim) == "cosine" and parameters["T"] < 2:
        return Blocked("the requirement T >= 2 is not met")
    try:
        setting = resolve(claim, _policy(claim, parameters, note_interval, exact=False)).setting
    except Inapplicable as reason:
        return Blocked(str(reason))

    def bound_at(eta: float) -> float:
        return float(claim.bound.floats(setting.with_values(eta=eta).scope(FLOATS)))

    with np.errstate(all="ignore"):
        if allowed and rule:
            setting = setting.with_values(eta=min(max(rule({**parameters, **setting.values}), allowed[0]), allowed[1]))
        elif allowed and "eta" in claim.bound.names:
            setting = setting.with_values(eta=minimiser(bound_at, *allowed, points=120 if setting.T < 1000 else 40))
        return _tuned(setting, float(claim.bound.floats(setting.scope(FLOATS))))


def tune(claim: Claim, parameters: Mapping[str, Real], *, rule: Rule | None = None) -> Tuned | Blocked:
    """A short step that certainly meets the requirements, and the bound there, rounded up.

    `parameters` holds T, and any others that are not left to the resolver. The step is the one with the smallest
    bound or, given a `rule`, the allowed one nearest to the rule's."""
    found = estimate(claim, parameters, rule=rule)
    if isinstance(found, Blocked):
        return found
    exact = {name: Fraction(value) for name, value in parameters.items()}
    best = next(rationals_near(float(found.schedule.eta), below=True, unit=1 / exact.get("L", Fraction(1))))
    try:
        setting = resolve(claim, _policy(claim, exact, best, exact=True)).setting
    except Inapplicable as reason:
        return Blocked(str(reason))
    return _tuned(setting, _certain_bound(setting))


def _certain_bound(setting: Setting) -> float:
    with working_precision(300):
        value = setting.claim.bound.rigorous(setting.scope(RIGOROUS))
        ball = to_arb(value)
        if not abs(ball) < 1e300:
            return math.inf
        if abs(ball) < 1e-300:
            return 0.0 if ball.is_zero() else 1e-300
        return float(round_up(from_fmpq(value) if isinstance(value, fmpq) else upper_end(ball), 14))


def fewest_epochs(claim: Claim, parameters: Mapping[str, Real], target: float) -> Tuned | Blocked:
    """The first budget whose tuned bound is at most `target`, or else the best that was seen.

    It grows T and then bisects, to 12 digits, so that is the fewest if more epochs never hurt."""
    limit = largest_budget(claim)

    @cache
    def guess(epochs: int) -> float | None:
        found = estimate(claim, {**parameters, "T": epochs})
        return None if isinstance(found, Blocked) else found.bound if found.bound >= 0 else math.inf

    def reaches(epochs: int) -> bool:
        return (bound := guess(epochs)) is not None and bound <= target * (1 + TOLERANCE)

    bounds: dict[int, float] = {}
    short, enough = 0, 1
    while not reaches(enough):
        if capped := guess(enough) is None and bool(bounds):
            # The claim limits T from above: its last allowed budget may still do.
            enough = _first(lambda epochs: guess(epochs) is None, short, enough) - 1
            if reaches(enough):
                break
        if (bound := guess(enough)) is not None:
            bounds[enough] = bound
        if capped or enough == limit:
            return tune(claim, {**parameters, "T": min(bounds, key=bounds.__getitem__, default=limit)})
        short, enough = enough, min(enough * (2 if enough < 1024 else 8), limit)
    first = _first(reaches, short, enough)

    @cache
    def certain(epochs: int) -> Tuned | Blocked:
        return tune(claim, {**parameters, "T": epochs})

    def proves(epochs: int) -> bool:
        return isinstance(found := certain(epochs), Tuned) and found.bound <= target

    # Rounding the step to the safe side may cost a few more epochs.
    later = (min(limit, first + 1 + first // 10**k) for k in range(12, 1, -1))
    enough = next(filter(proves, (first, *later)), first)
    return certain(_first(proves, first, enough))


def _first(holds: Callable[[int], bool], no: int, yes: int) -> int:
    while yes - no > max(1, yes // 10**12):
        middle = (no + yes) // 2
        no, yes = (no, middle) if holds(middle) else (middle, yes)
    return yes
