"""A claim's constants and parameters: set by the user, or taken from a certificate."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TypeAlias

from shufflecheck.derivations.terms import schedule_of
from shufflecheck.derivations.tuning import Tuned, estimate, minimiser
from shufflecheck.language.parameters import PARAMETERS, Direction
from shufflecheck.language.setting import Inapplicable
from shufflecheck.library import Claim
from shufflecheck.resolver import Policy, read_given, resolve
from shufflecheck_problems.assumptions import constant_names, noise_name
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational, round_near, round_up

Settings: TypeAlias = dict[str, Real]


def read_settings(claim: Claim, values: Mapping[str, Real | str]) -> Settings:
    """The values that a user set. Those that the claim has no use for are checked, and left out."""
    unused = {name for name in values if name in constant_names(claim.game) and name not in claim.parameters}
    for name in unused:
        PARAMETERS[name].require(rational(values[name], name))
    for name in values.keys() & {"T", "epochs", "eta", "lr"}:
        raise unknown("parameter", name, [name for name in claim.parameters if name not in ("T", "eta")])
    return dict(read_given(claim, {name: value for name, value in values.items() if name not in unused}))


def defined_names(claim: Claim, given: Iterable[str]) -> frozenset[str]:
    """Those that the claim's equations define, once T and these have values."""
    return claim.solutions(frozenset({"T", *given}), schedule_of(claim)).defined


def stated_constants(claim: Claim, given: Settings, epochs: int) -> Settings:
    """The same for any `epochs`. Only Θ has a default: 0, the usual bounded variance."""
    stated = {*given, "Theta", *defined_names(claim, given)}
    if missing := [name for name in ("n", *claim.constants) if name in claim.names and name not in stated]:
        flags = " ".join(f"--set {name}=..." for name in missing)
        raise InputError(f"{claim.name} needs {', '.join(missing)}: name a PROBLEM, or add {flags}")
    return given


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


def _valid_range(name: str, best: Real) -> tuple[Real, Real]:
    return (0, best) if PARAMETERS[name].direction is Direction.LOWER else (best, math.inf)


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
    if defined_names(claim, given) & set(claim.constants):
        # An equation such as mu == L/10 ties constants together, so each is only kept within what is certified.
        limits = {name: _valid_range(name, values[name]) for name in claim.constants}
        policy = Policy(given | {"T": Fraction(epochs)}, values, limits, runs=False)
        try:
            resolved = resolve(claim, policy).setting.values
        except Inapplicable as obstacle:
            raise InputError(str(obstacle)) from None
        values |= {name: resolved[name] for name in claim.constants}
    if reason := certificate.rejects({name: Fraction(values[name]) for name in claim.constants}):
        raise InputError(reason)
    return values
