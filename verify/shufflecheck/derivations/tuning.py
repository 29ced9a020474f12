"""The step that makes a claim's bound smallest, and the epochs that bring it down to a target."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import sympy
from flint import fmpq
from scipy.optimize import minimize_scalar

from shufflecheck.admissible import allowed, boldest, holds, rationals_near
from shufflecheck.derivations.terms import schedule_of
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.language.formula import TOLERANCE, Requirement
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import bind
from shufflecheck.library import Claim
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
    """The requirement that cannot be met."""

    requirement: str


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


def estimate(claim: Claim, parameters: Mapping[str, Real], *, rule: Rule | None = None) -> Tuned | Blocked:
    """`tune` in floats alone: quick, but not certain."""
    chosen = dict(parameters)
    shape: dict[str, Any] = {name: chosen.pop(name) for name in ("lam", "rho") if name in chosen}
    schedule = Schedule(schedule_of(claim), 1 / Fraction(chosen.get("L", 1)), **shape)
    if schedule.kind == "cosine" and chosen["T"] < 2:
        return Blocked("T >= 2")
    if "r" not in chosen:
        chosen["r"] = boldest(claim, "r", chosen, schedule) or Fraction(1)

    def bound_at(eta: float) -> float:
        return float(claim.bound.floats(bind(chosen, schedule.with_eta(eta), FLOATS)))

    with np.errstate(all="ignore"):
        if ends := allowed(claim, "eta", chosen, schedule):
            low, high = max(ends[0], _SMALLEST), min(ends[1], _LARGEST)
            if rule:
                best = min(max(rule(chosen), low), high)
            elif "eta" in claim.bound.names:
                best = minimiser(bound_at, low, high, points=120 if chosen["T"] < 1000 else 40)
            else:
                best = high if high < _LARGEST else max(low, float(schedule.eta))
            schedule = schedule.with_eta(best)
        values = bind(chosen, schedule, FLOATS)
        if failed := next((r for r in claim.require if not r.excess(values) <= TOLERANCE), None):
            return Blocked(failed.text)
        return Tuned(chosen, schedule, bound_at(float(schedule.eta)))


def tune(claim: Claim, parameters: Mapping[str, Real], *, rule: Rule | None = None) -> Tuned | Blocked:
    """A short rational step that certainly meets the requirements, and the bound there, rounded up.

    `parameters` holds n, T, beta, the constants and perhaps r, lam and rho; r defaults to the smallest.
    The step is the one with the smallest bound or, given a `rule`, the allowed one nearest to the rule's."""
    found = estimate(claim, parameters, rule=rule)
    if isinstance(found, Blocked):
        return found
    chosen, best = found.parameters, float(found.schedule.eta)
    unit = 1 / Fraction(chosen.get("L", 1))
    steps = [*rationals_near(best, below=True, unit=unit), *rationals_near(best, below=False, unit=unit)]
    failed = []
    for schedule in map(found.schedule.with_eta, dict.fromkeys(steps)):
        if (requirement := _unmet(claim, chosen, schedule)) is None:
            return Tuned(chosen, schedule, _certain_bound(claim, chosen, schedule))
        failed.append(requirement.text)
    return Blocked(failed[0])


def _unmet(claim: Claim, parameters: Mapping[str, Real], schedule: Schedule) -> Requirement | None:
    """No rational meets eta == log(T)/T, so an equation for the step need hold only to 10 digits."""

    def nearly(requirement: Requirement) -> bool:
        if requirement.relation != "==" or "eta" not in requirement.names or "t" in requirement.names:
            return False
        return abs(requirement.excess(bind(parameters, schedule, FLOATS))) < 1e-10

    return next((r for r in claim.require if not (holds(r, parameters, schedule) or nearly(r))), None)


def _certain_bound(claim: Claim, parameters: Mapping[str, Real], schedule: Schedule) -> float:
    with working_precision(300):
        try:
            value = claim.bound.rigorous(bind(parameters, schedule, RIGOROUS))
        except ZeroDivisionError:
            return math.inf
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
