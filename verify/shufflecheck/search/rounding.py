"""From a trial in floats to an instance in rationals, with the roundest parameters that keep its score."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver import Policy, Preference, resolve
from shufflecheck.search import space
from shufflecheck.search.coordinates import as_fraction, simple_fraction
from shufflecheck.search.demands import Demands
from shufflecheck.search.fitting import given_values, valid_side, with_own_limits
from shufflecheck.search.shrink import goal
from shufflecheck.search.sides import score_of
from shufflecheck.search.trial import Judge, Trial
from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, round_down, round_near, round_up

_AS_FRACTIONS = 0
_DIGITS = (1, 2, 3, 4, _AS_FRACTIONS, 11)


def _rounded(value: Real, digits: int, *, down: bool) -> Fraction:
    if digits == _AS_FRACTIONS and (simple := simple_fraction(float(value))) is not None:
        return simple
    return (round_down if down else round_up)(round_near(value, 11), digits or 7)


def _best_constants(demands: Demands, problem: Problem, setting: Setting, theta: Fraction | None) -> dict[str, Real]:
    """Where the value of the trial is a simple fraction that is valid, that may be better than the certificate's."""
    claim, certificate = demands.claim, problem.certificate.under(demands.claim.assume)
    best = problem.best_constants(claim.assume)
    for name in claim.constants:
        simple = simple_fraction(float(setting.values[name]))
        if name in best and simple is not None and certificate.rejects({name: simple}) is None:
            lower = claim.parameters[name].direction is Direction.LOWER
            best[name] = max(best[name], simple) if lower else min(best[name], simple)
    if theta is not None:
        sigma = None if certificate.curve is None else certificate.curve.sigma(theta)
        if sigma is None:
            raise Inapplicable("the variance is not bounded")
        best |= {"Theta": theta, noise_name(claim.game): sigma}
    if not best.keys() >= set(claim.constants):
        raise Inapplicable("an assumption is not certified")
    return best


def _large_enough(problem: Problem, theta: Fraction, digits: int) -> Fraction:
    """Floats can put the least Θ of an ill-conditioned instance a little too low."""
    curve = problem.certificate.curve
    if curve is None or theta >= curve.least_theta or curve.sigma(theta) is not None:
        return theta
    return round_up(curve.least_theta * (1 + 1e-9), digits or 7)


def _uses_eta(setting: Setting) -> bool:
    """Steps that are all spelled out leave eta with no effect. It is then shown as the first of them."""
    doubled = setting.schedule.with_eta(2 * setting.schedule.eta)
    return not np.array_equal(doubled.steps(setting.ticks), setting.schedule.steps(setting.ticks))


def _setting(demands: Demands, trial: Trial, problem: Problem, digits: int) -> Setting:
    """The trial's parameters at so many digits, each on its safe side."""
    claim, found = demands.claim, trial.fit.setting
    preferred: dict[str, Real] = {}
    for name, parameter in claim.parameters.items():
        if parameter.role is Role.CONSTANT:
            preferred[name] = _rounded(found.values[name], digits, down=parameter.direction is Direction.LOWER)
        elif name in ("eta", "r"):
            preferred[name] = _rounded(found.values[name], digits, down=name == "eta")
        else:
            preferred[name] = as_fraction(float(found.values[name]))
    if found.schedule.rules and not _uses_eta(found):
        preferred["eta"] = round_near(found.schedule.steps(1)[0]) or Fraction(1)
    theta = None
    if "Theta" in claim.constants:
        preferred["Theta"] = _large_enough(problem, Fraction(preferred["Theta"]), digits)
        theta = Fraction(demands.pins.values.get("Theta", preferred["Theta"]))
    best = _best_constants(demands, problem, found, theta)
    limits = {name: valid_side(demands, name, best[name]) for name in claim.constants}
    noise = noise_name(claim.game)
    if theta is not None and not any(noise in requirement.names for requirement in claim.require):
        # A rounder Θ leaves a smaller σ.
        loose = as_fraction(trial.candidate.get(f"loose {noise}", 1))
        preferred[noise] = _rounded(best[noise] * loose, digits, down=False)
    for name, (low, high) in limits.items():
        if not low <= preferred[name] <= high:
            preferred[name] = round_up(low, digits or 7) if preferred[name] < low else round_down(high, digits or 7)
    steps = space.steps(demands, trial.candidate, exact=True)
    policy = Policy(given_values(demands, problem), preferred, limits, steps, found.order, digits=digits or 7)
    if demands.assumed_parameters:
        policy = _with_round_own_parameters(with_own_limits(demands, trial.candidate, problem, policy), demands, digits)
    return resolve(claim, policy).setting


def _with_round_own_parameters(policy: Policy, demands: Demands, digits: int) -> Policy:
    rounded: dict[str, Preference] = {}
    for name in demands.assumed_parameters:
        if name in policy.limits and digits:
            low, high = policy.limits[name]
            rounded[name] = round_up(low, digits) if high == math.inf else round_down(high, digits)
    return replace(policy, preferred={**policy.preferred, **rounded})


def _keeps_the_score(judge: Judge, trial: Trial, setting: Setting) -> bool:
    in_floats = setting.with_values(**{name: float(value) for name, value in setting.chosen.items()})
    with np.errstate(all="ignore"):
        estimate = judge.estimator.estimate(trial.fit.problem, in_floats, 2 * trial.estimate.seconds + judge.budget)
    return estimate is not None and score_of(estimate.value - (estimate.error or 0), estimate.bound) >= goal(trial)


def made_exact(judge: Judge, trial: Trial) -> tuple[Problem, Setting]:
    """Raises `Inapplicable` if it finds no rational values that the claim covers."""
    problem = space.instance(judge.demands, trial.family, trial.candidate, exact=True)
    for digits in _DIGITS[:-1]:
        with suppress(Inapplicable, InputError):
            setting = _setting(judge.demands, trial, problem, digits)
            if setting.n == problem.n and _keeps_the_score(judge, trial, setting):
                return problem, setting
    return problem, _setting(judge.demands, trial, problem, _DIGITS[-1])
