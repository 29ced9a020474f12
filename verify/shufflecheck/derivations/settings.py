"""A claim's constants and parameters: set by the user, or taken from a certificate."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from shufflecheck.derivations.tuning import Tuned, estimate, minimiser
from shufflecheck.language.schedules import Schedule
from shufflecheck.library import Claim
from shufflecheck_problems.assumptions import LOWER_BOUNDS, constant_names, noise_name
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational, round_near, round_up

PARAMETERS = ("n", "beta", "r", "lam", "rho")

Settings: TypeAlias = dict[str, Real]


def read_settings(claim: Claim, values: Mapping[str, Real | str]) -> Settings:
    settings: Settings = {}
    for spelling, text in values.items():
        name = {"lambda": "lam", "ratio": "r"}.get(spelling, spelling)
        if name not in (known := (*constant_names(claim.game), *PARAMETERS)):
            raise unknown("parameter", name, known)
        value = settings[name] = rational(text, name)
        positive = name in ("L", "n", "r", *LOWER_BOUNDS)
        if value < 0 or (positive and value == 0):
            raise InputError(f"{name} must be {'positive' if positive else 'at least 0'}")
        if name == "n" and value.denominator != 1:
            raise InputError("n must be a whole number")
        if name == "beta" and value >= 1:
            raise InputError("beta must be less than 1")
    Schedule("constant", Fraction(1), settings.get("lam", 1), settings.get("rho", 1)).validate(1)
    return settings


def stated_constants(claim: Claim, given: Settings, epochs: int) -> Settings:
    """The same for any `epochs`. Only Θ has a default: 0, the usual bounded variance."""
    values: Settings = {"Theta": Fraction(0), **given}
    if missing := [name for name in ("n", *claim.constants) if name in claim.names and name not in values]:
        flags = " ".join(f"--set {name}=..." for name in missing)
        raise InputError(f"{claim.name} needs {', '.join(missing)}: name a PROBLEM, or add {flags}")
    return values


def _best_theta(claim: Claim, certificate: Certificate, values: Settings) -> Fraction:
    """The point of the (Θ, σ) curve whose tuned bound is smallest."""
    curve, noise = certificate.curve, noise_name(claim.game)
    assert curve is not None
    least = curve.least_theta

    def bound(theta: float) -> float:
        sigma = math.sqrt(max(curve.estimate(theta), 0.0))
        if sigma == math.inf or sigma > values.get(noise, math.inf) * (1 + 1e-9):
            return math.inf
        found = estimate(claim, {noise: sigma, **values, "Theta": theta})
        return found.bound if isinstance(found, Tuned) else math.inf

    above = minimiser(lambda extra: bound(least + extra), 1e-4 * (least or 1), 1e6, points=12)
    lowest, best = round_near(least), round_up(least + above, 4)
    as_good = bound(float(lowest)) <= bound(float(best)) * (1 + 1e-9)
    return lowest if as_good and curve.sigma(lowest) is not None else best


def certified_constants(claim: Claim, certificate: Certificate, given: Settings, epochs: int) -> Settings:
    """The best for this many epochs. One that is `given` must itself be certified."""
    values: Settings = {name: c.value for name, c in certificate.found.items() if name in claim.constants}
    values |= given
    if "Theta" in claim.constants:
        if "Theta" not in values:
            values["Theta"] = _best_theta(claim, certificate, values | {"T": epochs})
        noise = noise_name(claim.game)
        found = certificate.at_theta(Fraction(values["Theta"])).constants()
        if noise not in found:
            raise InputError(f"with Theta = {float(values['Theta']):.7g}, no finite {noise} is certified")
        values.setdefault(noise, found[noise].value)
    if reason := certificate.rejects({name: Fraction(values[name]) for name in claim.constants}):
        raise InputError(reason)
    return values
