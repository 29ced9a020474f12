"""From a claim, a problem and the user's options to the values of one check.

The problem gives n and d, and its certificate limits each constant. The resolver does the rest. Whatever it proposes is
then tested exactly, against the requirements and against the assumptions."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from shufflecheck.kernel.certify import failed_assumption
from shufflecheck.language.arithmetic import FLOATS, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.plan import validate_epochs
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver import Policy, read_given, resolve, shape_for
from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.rational import Array, Real, round_near, round_up

OF_THE_PROBLEM, CERTIFIED, SMALLEST_BOUND = "of the problem", "certified", "for the smallest bound"


@dataclass(frozen=True)
class Options:
    """What the user fixed."""

    given: Mapping[str, Fraction] = field(default_factory=dict)
    steps: Schedule | None = None

    @classmethod
    def read(cls, claim: Claim, schedule: str | Schedule | None, *values: Mapping[str, Real | str | None]) -> "Options":
        """A later mapping overrides an earlier one. Raises `InputError` for a value that no problem could take."""
        given: dict[str, Fraction] = {}
        for some in values:
            given |= read_given(claim, {name: value for name, value in some.items() if value is not None})
        if isinstance(schedule, Schedule) and not given.keys() & {"eta", "lr"}:
            given["eta"] = Fraction(schedule.eta)
        shape = {name: given[name] for name in ("lam", "rho") if name in given}
        steps = shape_for(claim, schedule, **shape)
        if "T" in given:
            validate_epochs(int(given["T"]), steps.constant)
        steps.validate(int(given.get("T", len(steps.weights) or 2)))
        return cls(given, steps)


@dataclass(frozen=True)
class Settled:
    setting: Setting
    origins: Mapping[str, str]
    """Where each value came from."""
    certificate: Certificate


def _require_comparable(claim: Claim, problem: Problem, certificate: Certificate, options: Options) -> None:
    weights = list(options.steps.weights) if options.steps else []
    if claim.schedule == "nonincreasing" and weights != sorted(weights, reverse=True):
        raise Inapplicable("the claim's schedule is nonincreasing, which these steps are not")
    if claim.game != problem.game:
        raise Inapplicable(f"the claim is about {'games' if claim.game else 'minimisation'}; this problem is not")
    for assumption in claim.assume:
        if reason := certificate.failure(assumption):
            raise Inapplicable(f"the assumption {assumption} is not met: {reason}")
    for name, size in _sizes(claim, problem).items():
        if options.given.get(name, size) != size:
            raise Inapplicable(f"the problem has {name} = {size}")


def _sizes(claim: Claim, problem: Problem) -> dict[str, Fraction]:
    has_d = "d" in claim.parameters and claim.parameters["d"].role is Role.SIZE
    return {"n": Fraction(problem.n)} | ({"d": Fraction(problem.d)} if has_d else {})


def _within_certificate(claim: Claim, certificate: Certificate, policy: Policy) -> Policy:
    """Each constant that the user left open is the best certified one, or the nearest that the requirements allow."""
    preferred, limits = dict(policy.preferred), dict(policy.limits)
    for name in claim.constants:
        constant = certificate.found.get(name)
        if constant is None or name in policy.given:
            continue
        preferred[name] = constant.value
        if not constant.free:
            lower = claim.parameters[name].direction is Direction.LOWER
            limits[name] = (0, constant.best) if lower else (constant.best, math.inf)
    if "L" not in claim.parameters and "L" in certificate.found and "eta" not in policy.given:
        unlimited = 1 / certificate.found["L"].value
        preferred["eta"] = lambda low, high, default: unlimited if high == math.inf else high
    return replace(policy, preferred=preferred, limits=limits)


def _with_variance(claim: Claim, policy: Policy, theta: Real, noise: Real) -> Policy:
    name = noise_name(claim.game)
    preferred, limits = {**policy.preferred, name: noise}, {**policy.limits, name: (noise, math.inf)}
    return replace(policy, given={**policy.given, "Theta": theta}, preferred=preferred, limits=limits)


def _bound_in_floats(claim: Claim, policy: Policy) -> float:
    """Inf if the requirements cannot be met. A bound that speaks of the run counts as the same for all."""
    try:
        setting = resolve(claim, replace(policy, exact=False)).setting
        with np.errstate(all="ignore"):
            bound = float(claim.bound.floats(setting.scope(FLOATS))) if claim.bound.static else 0.0
    except (Inapplicable, Undefined):
        return math.inf
    return math.inf if math.isnan(bound) else bound


def _best_theta(claim: Claim, certificate: Certificate, policy: Policy) -> Fraction:
    """The point of the (Θ, σ) curve with the smallest bound; of equal ones, the first."""
    curve = certificate.curve
    assert curve is not None
    least = curve.least_theta

    def bound_at(theta: Fraction) -> float:
        noise = math.sqrt(curve.estimate(float(theta)))
        return _bound_in_floats(claim, _with_variance(claim, policy, theta, noise)) if noise < math.inf else math.inf

    def above(distances: Array) -> list[Fraction]:
        return [round_up(least + float(distance), 5) for distance in distances]

    thetas = [round_near(least), *above((least or 1) * np.logspace(-4, 4, 9))]
    # The curve ends where σ stops falling. Past that, a larger Θ would only shrink the step.
    floor = curve.estimate(float(thetas[-1])) * (1 + 1e-3)
    last = next((k for k, theta in enumerate(thetas) if curve.estimate(float(theta)) <= floor), len(thetas))
    bounds = {theta: bound_at(theta) for theta in thetas[: last + 1]}
    if min(bounds.values()) == math.inf:
        with suppress(Inapplicable):
            thetas.append(round_near(float(resolve(claim, replace(policy, exact=False)).setting.values["Theta"])))
        bounds = {theta: bound_at(theta) for theta in thetas}
    for spread in (0.5, 0.25, 0.12, 0.06):
        distance = float(min(bounds, key=bounds.__getitem__)) - least
        if distance > 1e-6 * least:
            bounds |= {theta: bound_at(theta) for theta in above(distance * np.logspace(-spread, spread, 2))}
    smallest = min(bounds.values())
    best = sorted(bounds, key=lambda theta: (max(bounds[theta], smallest + 1e-9 * abs(smallest)), theta))
    return next((theta for theta in best if curve.sigma(theta) is not None), best[0])


def _noise(claim: Claim, certificate: Certificate, theta: Fraction, options: Options) -> Fraction:
    """σ, or τ in a game: the user's, or the least that is certified with this Θ."""
    name = noise_name(claim.game)
    if name in options.given:
        return options.given[name]
    noise = None if certificate.curve is None else certificate.curve.sigma(theta)
    if noise is None:
        raise Inapplicable(f"with Theta = {float(theta):.7g}, no {name} is finite")
    return noise


def _with_own_parameters(claim: Claim, problem: Problem, policy: Policy) -> Policy:
    """Each that a written-out assumption limits is its best valid value, given the constants."""
    testable = [inequality for inequality in claim.written_out if not inequality.on_the_run]
    free = {name for name in claim.own if name not in policy.given and any(name in one.names for one in testable)}
    if not free:
        return policy
    from shufflecheck.checks.own_parameters import parameter_limits

    known = {name: value for name, value in {**policy.preferred, **policy.given}.items() if not callable(value)}
    schedule = None
    if any((one.names & claim.parameters.keys()) - known.keys() - free for one in testable):
        # They also depend on a value that only the resolver knows, such as the step.
        first = resolve(claim, policy).setting
        known, schedule = {name: value for name, value in first.values.items() if name not in free}, first.schedule
    limits = parameter_limits(claim, problem, known, schedule)
    if limits is None:
        raise Inapplicable(f"no values of {', '.join(sorted(free))} were found that meet the written-out assumptions")
    best = {name: low if high == math.inf else high for name, (low, high) in limits.items()}
    return replace(policy, preferred={**policy.preferred, **best}, limits={**policy.limits, **limits})


def settle(claim: Claim, problem: Problem, options: Options, certificate: Certificate | None = None) -> Settled:
    """Fills in what the user left open. Raises `Inapplicable` unless every assumption and requirement is met."""
    certificate = (certificate or problem.certificate).under(claim.assume)
    _require_comparable(claim, problem, certificate, options)
    origins = dict.fromkeys(_sizes(claim, problem), OF_THE_PROBLEM)
    policy = Policy(given={**options.given, **_sizes(claim, problem)}, steps=options.steps)
    policy = _with_own_parameters(claim, problem, _within_certificate(claim, certificate, policy))
    if "Theta" in claim.constants:
        theta = options.given.get("Theta")
        if theta is None:
            theta, origins["Theta"] = _best_theta(claim, certificate, policy), SMALLEST_BOUND
        certificate = certificate.at_theta(theta)
        policy = _with_variance(claim, policy, theta, _noise(claim, certificate, theta, options))
    resolved = resolve(claim, policy)
    setting = resolved.setting
    if reason := failed_assumption(claim, problem, setting.values, setting.schedule, certificate):
        raise Inapplicable(reason)
    for name, value in setting.values.items():
        if name not in options.given and name in (*claim.constants, *claim.own) and value == policy.preferred.get(name):
            origins[name] = "declared" if certificate.declared else CERTIFIED
    if resolved.origins["eta"] == "preferred":
        origins["eta"] = "default"
    return Settled(setting, {**resolved.origins, **origins}, certificate)
