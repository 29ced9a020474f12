"""From a claim, a problem and the user's options to the parameters of one check."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from shufflecheck.admissible import allowed, boldest, dictated_steps, unmet
from shufflecheck.first_language import require_first_language, target_of
from shufflecheck.language.arithmetic import FLOATS, Arithmetic
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.orders import ORDERS
from shufflecheck.language.schedules import PROFILES
from shufflecheck.language.setting import bind
from shufflecheck.library import Claim
from shufflecheck.methods import Order, Plan, Schedule
from shufflecheck_problems.assumptions import constant_names, noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational, round_near, round_up


class Inapplicable(Exception):
    """An assumption or a requirement is not met. The message names it."""


@dataclass(frozen=True)
class Setting:
    n: int
    plan: Plan
    constants: Mapping[str, Real]

    @property
    def parameters(self) -> dict[str, Real]:
        return {"n": self.n, "T": self.plan.epochs, "beta": self.plan.beta, "r": self.plan.ratio, **self.constants}

    def values(self, arithmetic: Arithmetic) -> Scope[Any]:
        return bind(self.parameters, self.plan.schedule, arithmetic)

    def with_plan(self, **changes: Any) -> "Setting":
        return replace(self, plan=replace(self.plan, **changes))

    def with_parameter(self, name: str, value: Real) -> "Setting":
        """`name` is "r" or "eta"."""
        return self.with_plan(**{"ratio": value} if name == "r" else {"schedule": self.plan.schedule.with_eta(value)})


@dataclass(frozen=True)
class Choices:
    """What the user fixed. `values` may hold eta, beta, r, lam, rho and constants."""

    epochs: int = 100
    schedule: str | Schedule | None = None
    values: Mapping[str, Fraction] = field(default_factory=dict)

    @classmethod
    def read(
        cls, claim: Claim, epochs: int, schedule: str | Schedule | None, given: Mapping[str, Real | str | None]
    ) -> "Choices":
        names = ("T", "eta", "beta", "r", "lam", "rho", *constant_names(claim.game))
        values = {}
        for name, value in given.items():
            name = {"lambda": "lam", "ratio": "r", "epochs": "T"}.get(name, name)
            if name not in names:
                raise unknown("parameter", name, names)
            if value is not None:
                values[name] = rational(value, name)
        chosen_epochs = values.pop("T", Fraction(epochs))
        if chosen_epochs.denominator != 1:
            raise InputError("T must be a whole number")
        return cls(int(chosen_epochs), schedule, values)


def covers(claim: Claim, schedule: Schedule) -> bool:
    if claim.schedule == "nonincreasing":
        return list(schedule.weights) == sorted(schedule.weights, reverse=True)
    return claim.schedule in ("any", schedule.kind)


def default_plan(claim: Claim, n: int, choices: Choices) -> Plan:
    """With a step and a ratio of 1 where they are still to be chosen."""
    require_first_language(claim, "check")
    values, schedule = choices.values, choices.schedule
    if not isinstance(schedule, Schedule):
        kind = schedule or (claim.schedule if claim.schedule in PROFILES else "constant")
        shape: dict[str, Any] = {name: values[name] for name in ("lam", "rho") if name in values}
        schedule = Schedule(kind, Fraction(1), **shape)
    schedule = schedule.with_eta(values.get("eta", schedule.eta))
    beta = values.get("beta", Fraction(1, 2) if claim.has_momentum else Fraction(0))
    order = Order(claim.order.name if claim.order.name in ORDERS else "ig")
    plan = Plan(claim.method, order, schedule, choices.epochs, beta, values.get("r", Fraction(1)))
    plan.validate(n, claim.game)
    if not covers(claim, schedule):
        raise Inapplicable(f"the claim's schedule is {claim.schedule}, which these steps are not")
    return plan


def _free(choices: Choices) -> list[str]:
    fixed = {*choices.values, *(["eta"] if isinstance(choices.schedule, Schedule) else [])}
    return [name for name in ("r", "eta") if name not in fixed]


def _bound_in_floats(claim: Claim, setting: Setting, free: list[str]) -> float:
    """At the boldest values of the `free` parameters; inf if the requirements cannot be met."""
    for name in free:
        ends = allowed(claim, name, setting.parameters, setting.plan.schedule)
        if ends is None:
            return math.inf
        unlimited = 1 / float(setting.constants.get("L", 1))
        value = (ends[0] or 1.0) if name == "r" else ends[1] if ends[1] < math.inf else unlimited
        setting = setting.with_parameter(name, value)
    with np.errstate(all="ignore"):
        values = setting.values(FLOATS)
        bound = float(claim.bound.floats(values))
        met = all(requirement.nearly_holds(values) for requirement in claim.require)
    return bound if met and not math.isnan(bound) else math.inf


def _best_theta(claim: Claim, setting: Setting, certificate: Certificate, choices: Choices) -> Fraction:
    """The point of the (Θ, σ) curve with the smallest bound; of equal ones, the first."""
    curve, noise = certificate.curve, noise_name(claim.game)
    assert curve is not None
    least, fixed_noise = curve.least_theta, choices.values.get(noise)

    def bound_at(theta: Fraction) -> float:
        sigma = math.sqrt(curve.estimate(float(theta)))
        if sigma == math.inf or (fixed_noise is not None and sigma > fixed_noise * (1 + 1e-9)):
            return math.inf
        constants = {**setting.constants, "Theta": theta, noise: sigma if fixed_noise is None else fixed_noise}
        return _bound_in_floats(claim, replace(setting, constants=constants), _free(choices))

    def above(distances: Any) -> list[Fraction]:
        return [round_up(least + float(distance), 5) for distance in distances]

    thetas = [round_near(least), *above((least or 1) * np.logspace(-4, 4, 17))]
    # The curve ends where σ stops falling. Past that, a larger Θ would only shrink the step.
    floor = curve.estimate(float(thetas[-1])) * (1 + 1e-3)
    last = next((k for k, theta in enumerate(thetas) if curve.estimate(float(theta)) <= floor), len(thetas))
    bounds = {theta: bound_at(theta) for theta in thetas[: last + 1]}
    if min(bounds.values()) == math.inf:
        bounds = {theta: bound_at(theta) for theta in thetas}
    if (distance := float(min(bounds, key=bounds.__getitem__)) - least) > 1e-6 * least:
        bounds |= {theta: bound_at(theta) for theta in above(distance * np.logspace(-0.5, 0.5, 21))}
    smallest = min(bounds.values())
    best = sorted(bounds, key=lambda theta: (max(bounds[theta], smallest + 1e-9 * abs(smallest)), theta))
    return next((theta for theta in best if curve.sigma(theta) is not None), best[0])


def settle(claim: Claim, problem: Problem, certificate: Certificate, choices: Choices) -> tuple[Setting, Certificate]:
    """Fills in what the user left open, and tests every assumption and requirement exactly."""
    if claim.game != problem.game:
        raise Inapplicable(f"the claim is about {'games' if claim.game else 'minimisation'}; this problem is not")
    plan = default_plan(claim, problem.n, choices)
    _require_defined(claim, problem, certificate)

    constants = {name: certificate.found[name].value for name in claim.constants if name in certificate.found}
    constants |= {name: value for name, value in choices.values.items() if name in claim.constants}
    if "Theta" in claim.constants:
        noise = noise_name(claim.game)
        if "Theta" not in constants:
            constants["Theta"] = _best_theta(claim, Setting(problem.n, plan, constants), certificate, choices)
        certificate = certificate.at_theta(constants["Theta"])
        if noise not in constants:
            if noise not in (certified := certificate.constants()):
                raise Inapplicable(f"with Theta = {float(constants['Theta']):.7g}, no {noise} is finite")
            constants[noise] = certified[noise].value
    if reason := certificate.rejects(constants):
        raise Inapplicable(reason)

    setting = Setting(problem.n, plan, {name: constants[name] for name in claim.constants})
    for name in _free(choices):
        if name == "eta" and (steps := dictated_steps(claim, setting.parameters, exact=True)) and covers(claim, steps):
            setting = setting.with_plan(schedule=steps)
            continue
        known = {"L": certificate.found["L"].value} if "L" in certificate.found else {}
        value = boldest(claim, name, known | setting.parameters, setting.plan.schedule)
        setting = setting if value is None else setting.with_parameter(name, value)
    _require_met(claim, setting)
    return setting, certificate


def _require_defined(claim: Claim, problem: Problem, certificate: Certificate) -> None:
    for assumption in claim.assume:
        if reason := certificate.failure(assumption):
            raise Inapplicable(f"the assumption {assumption} is not met: {reason}")
    if target_of(claim).measure not in problem.measures(problem.start.astype(float)[None]):
        raise Inapplicable(f"{claim.text.quantity} is not defined, or not known, for this problem")


def _require_met(claim: Claim, setting: Setting) -> None:
    if requirement := unmet(claim, setting.parameters, setting.plan.schedule):
        at = setting.parameters | {"eta": setting.plan.schedule.eta}
        where = ", ".join(f"{name} = {float(at[name]):.7g}" for name in sorted(requirement.names & set(at)))
        raise Inapplicable(f"the requirement {requirement.text} is not met ({where})")


def require_covered(claim: Claim, problem: Problem, setting: Setting) -> None:
    """Raises `Inapplicable` unless a violation at this setting would refute the claim."""
    require_first_language(claim, "replay")
    plan, certificate = setting.plan, problem.certificate
    plan.validate(problem.n, problem.game)
    _require_defined(claim, problem, certificate)
    if set(setting.constants) != set(claim.constants):
        raise Inapplicable(f"the constants must be those of the claim: {', '.join(claim.constants)}")
    constants = {name: Fraction(value) for name, value in setting.constants.items()}
    if reason := certificate.rejects(constants) or caveat(claim, problem, certificate):
        raise Inapplicable(reason)
    if claim.order.name in ORDERS:
        ordered = plan.order.kind == claim.order.name
    else:
        ordered = not plan.order.random and (claim.order.name == "any" or len(plan.order.cycle) <= 1)
    if not ordered or not covers(claim, plan.schedule) or plan.batch != 1:
        raise Inapplicable("its order or its steps are not of the claim's kind")
    _require_met(claim, setting)


def caveat(claim: Claim, problem: Problem, certificate: Certificate) -> str | None:
    """Why a violation on this problem would not refute the claim."""
    if target_of(claim).measure == "gap" and not problem.optimum_known:
        return "F* is not known, so the gap is only bounded from above"
    # A measure other than the gradient rests on the minimiser, as "bounded-below" does.
    return certificate.caveat(
        [*claim.assume, *["bounded-below"] * (claim.game or target_of(claim).measure != "grad_sq")]
    )
