"""From a candidate to an instance in floats, and parameters that meet the claim's assumptions and requirements.

The instance says how good each constant can be, the candidate says what is preferred, and the resolver does the
rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from shufflecheck.checks.own_parameters import holds_in_floats, parameter_limits
from shufflecheck.language.expr import EVERY_COMPONENT, EVERY_POINT
from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver import Policy, Preference, resolve
from shufflecheck.search import space
from shufflecheck.search.coordinates import Candidate, safely
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import Family
from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Real

_MOST_VARYING_STEPS, _MOST_SPELLED_STEPS = 1000, 40
"""At an effort of 1. Steps that a claim spells out are worked out one by one, and several times for each trial."""
_RESIZINGS = 4


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    """With the sizes and the units that the requirements left to it."""
    problem: Problem
    setting: Setting
    curvature: float
    """The instance's own L, or else its unit of curvature."""


def valid_side(demands: Demands, name: str, best: Real) -> tuple[Real, Real]:
    """The interval in which a constant is valid."""
    if demands.claim.parameters[name].direction is Direction.LOWER:
        return 0, best
    return best, math.inf


def given_values(demands: Demands, problem: Problem) -> dict[str, Real]:
    given = dict(demands.pins.values)
    dimension = demands.claim.parameters.get("d")
    if dimension is not None and dimension.role is Role.SIZE and given.setdefault("d", problem.d) != problem.d:
        raise Inapplicable("the instance has another dimension")
    return given


def _with_variance(demands: Demands, candidate: Candidate, problem: Problem) -> dict[str, float]:
    """Θ, and the least σ that goes with it."""
    least = float(problem.least_theta())
    if least == math.inf:
        raise Inapplicable("the variance is not bounded")
    most = demands.caps.get("Theta", math.inf)
    theta = min(least + candidate.get("Theta", math.inf if most < math.inf else 1.0) * (least or 1), most)
    noise_sq = problem.noise_sq(theta)
    if noise_sq == math.inf:
        theta = min(2 * least, most)
        noise_sq = problem.noise_sq(theta)
    if noise_sq == math.inf:
        raise Inapplicable("the variance is not bounded")
    return {"Theta": theta, noise_name(demands.game): math.sqrt(noise_sq)}


def _best_constants(demands: Demands, candidate: Candidate, problem: Problem) -> dict[str, float]:
    claim = demands.claim
    best = {name: float(value) for name, value in problem.best_constants(claim.assume).items()}
    if "Theta" in claim.constants:
        best |= _with_variance(demands, candidate, problem)
    for name in claim.constants:
        if name not in best or math.isnan(best[name]):
            raise Inapplicable(f"the instance has no {name}")
    return best


def _rescaled(demands: Demands, candidate: Candidate, best: Mapping[str, float]) -> Candidate | None:
    """Smaller units, if a constant is above the most that the claim allows."""
    over = {name: cap for name, cap in demands.caps.items() if cap > 1e-100 and best[name] > cap * (1 + 1e-12)}
    for name, cap in over.items():
        if name in ("L", "L_F"):
            return candidate | {"scale": safely(candidate["scale"] * cap / best[name], below=True)}
    for name, cap in over.items():
        if wanted := demands.length_for(name, cap):
            length = candidate["length"] * wanted / demands.length_for(name, best[name])
            return candidate | {"length": safely(length, below=True)}
    return None


def _preferences(demands: Demands, candidate: Candidate, best: Mapping[str, float]) -> dict[str, Preference]:
    claim, curvature = demands.claim, best.get("L") or candidate["scale"]
    preferred: dict[str, Preference] = {}
    for name, parameter in claim.parameters.items():
        if parameter.role is Role.CONSTANT:
            loose = candidate.get(f"loose {name}", 1.0)
            if best[name] == math.inf or (best[name] == 0 and 0 not in parameter.domain):
                preferred[name] = curvature * loose  # any value is valid
            elif parameter.direction is Direction.LOWER:
                preferred[name] = best[name] / loose
            else:
                preferred[name] = best[name] * loose
        elif parameter.role is Role.OWN:
            preferred[name] = candidate.get(f"own {name}", 1.0)
        elif name in candidate:
            preferred[name] = candidate[name]

    def step(low: float, high: float, _: Real) -> float:
        # With no limit, the largest step is one that diverges.
        largest = high if high < math.inf else max(low, max(100, 4 * candidate["n"]) / curvature)
        return max(largest * candidate.get("step", 1.0), low)

    def ratio(low: float, high: float, _: Real) -> float:
        return min((low or min(1e-2, high)) * candidate["r"], high)

    preferred["eta"] = step
    if "r" in candidate:
        preferred["r"] = ratio
    return preferred


def rooms(demands: Demands, candidate: Candidate) -> dict[str, float]:
    return {name: candidate.get(f"room {name}", 0.0) for name in demands.assumed_parameters}


def with_own_limits(demands: Demands, candidate: Candidate, problem: Problem, policy: Policy) -> Policy:
    """The policy, with the values that the written-out assumptions leave to the claim's own parameters."""
    claim = demands.claim
    named = set[str]().union(*(inequality.names for inequality in claim.written_out if not inequality.on_the_run))
    named -= {*demands.assumed_parameters, "n", "d", EVERY_COMPONENT, *EVERY_POINT.values()}
    values = {name: value for name, value in policy.given.items() if name in demands.assumed_parameters}
    schedule = None
    if named:
        first = resolve(claim, policy).setting
        values |= {name: value for name, value in first.values.items() if name not in demands.assumed_parameters}
        schedule = first.schedule
    limits = parameter_limits(claim, problem, values, schedule, room=rooms(demands, candidate))
    if limits is None:
        raise Inapplicable("a written-out assumption fails")
    best = {name: low if high == math.inf else high for name, (low, high) in limits.items()}
    return replace(policy, preferred={**policy.preferred, **best}, limits={**policy.limits, **limits})


def _setting(demands: Demands, candidate: Candidate, problem: Problem, best: Mapping[str, float]) -> Setting:
    claim = demands.claim
    policy = Policy(
        given=given_values(demands, problem),
        preferred=_preferences(demands, candidate, best),
        limits={name: valid_side(demands, name, best[name]) for name in claim.constants},
        steps=space.steps(demands, candidate, exact=False),
        order=space.order(demands, candidate, problem),
        exact=False,
    )
    if demands.assumed_parameters:
        policy = with_own_limits(demands, candidate, problem, policy)
    setting = resolve(claim, policy).setting
    if claim.written_out and not holds_in_floats(claim, problem, setting.values, setting.schedule):
        raise Inapplicable("a written-out assumption fails")
    return setting


def fit(demands: Demands, family: Family, candidate: Candidate, effort: int) -> Fit:
    """Raises `Inapplicable` if the claim does not cover the candidate's instance."""
    kind = space.kind_of_steps(demands, candidate)
    if kind != "constant":
        least, most = demands.sizes["T"]
        affordable = _MOST_SPELLED_STEPS * effort if kind == "spelled" else _MOST_VARYING_STEPS
        if kind == "bursts":
            affordable *= 4  # most of the epochs are rests
        T = min(candidate["T"], max(least, affordable))
        candidate = candidate | {"T": min(max(T, 1 + (kind == "cosine")), most)}
    if candidate.get("b", 1) > candidate["n"]:
        candidate = candidate | {"b": candidate["n"]}
    for _ in range(_RESIZINGS):
        problem = space.instance(demands, family, candidate, exact=False)
        best = _best_constants(demands, candidate, problem)
        if smaller := _rescaled(demands, candidate, best):
            candidate = smaller
            continue
        setting = _setting(demands, candidate, problem, best)
        # The instance was built for the candidate's n, and the steps and the order for its T.
        sizes = {"n": setting.n, "T": setting.T}
        if sizes == {name: candidate[name] for name in sizes}:
            setting.plan.validate(problem.n, problem.game)
            return Fit(candidate, problem, setting, best.get("L") or candidate["scale"])
        candidate = candidate | sizes
    raise Inapplicable("the sizes do not settle")
