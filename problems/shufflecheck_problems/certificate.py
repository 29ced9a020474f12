"""Constants that are known to be valid, with how they are known.

A constant is an upper bound, such as L, or a lower bound, such as μ. A value is valid if it lies on the safe side of
the certified one, or passes the constant's own exact test. The variance is different: (Θ, σ) is a curve, and each pair
has an exact test. Floats only ever propose a value. Whatever is not known to be valid is rejected.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from shufflecheck_problems.assumptions import (
    LOWER_BOUNDS,
    as_assumed,
    assumptions,
    constant_names,
    evidence,
    noise_name,
    with_implied,
)
from shufflecheck_problems.rational import Real, brief, round_down, round_near, round_up, sqrt_up

RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Constant:
    value: Fraction
    how: str
    free: bool = False
    """Every positive value is valid, as for the PŁ constant of a constant function."""
    unrounded: Fraction | None = None
    """The value before it was shortened, where that is known exactly."""
    test: Callable[[Fraction], bool] | None = None
    """An exact test of any other value, where the best one may be irrational."""

    @property
    def best(self) -> Fraction:
        return self.value if self.unrounded is None else self.unrounded

    def admits(self, value: Fraction, *, lower: bool) -> bool:
        if value < 0:
            return False
        if value == 0 and (lower or self.free):
            return False
        if self.free:
            return True
        if lower and value <= self.best:  # μ may shrink
            return True
        if not lower and value >= self.best:  # L, G and Δ may grow
            return True
        return self.test is not None and self.test(value)


def tidy(value: Real, *, lower: bool = False) -> Fraction:
    """An exact value itself if it is short, else rounded to the safe side."""
    exact = Fraction(value)
    if max(exact.as_integer_ratio()) < 10**7:
        return exact
    return round_down(exact) if lower else round_up(exact)


def known(value: Real, how: str, *, lower: bool = False) -> Constant:
    """A constant whose value is known exactly."""
    return Constant(tidy(value, lower=lower), how, unrounded=Fraction(value))


def root(square: Real, how: str) -> Constant:
    """An upper bound whose square is known exactly."""
    return known(sqrt_up(Fraction(square)), how)


def confirmed(estimate: float, valid: Callable[[Fraction], bool], *, lower: bool = False) -> Fraction | None:
    """A short rational near a float estimate that passes `valid`, an exact test that does not trust it."""
    if not math.isfinite(estimate):
        return None
    estimate = max(estimate, 0.0)
    near = round_near(estimate)
    if abs(near - Fraction(estimate)) <= 1e-12 * estimate and valid(near):
        return near
    for margin in (1e-9, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.5):
        candidate = round_down(estimate * (1 - margin)) if lower else round_up(estimate * (1 + margin))
        if valid(candidate):
            return candidate
    return None


@dataclass(frozen=True)
class VarianceCurve:
    """The least σ (or τ) for each Θ."""

    least_theta: float
    estimate: Callable[[float], float]
    """σ² in floats; inf where Θ is too small."""
    valid: Callable[[Fraction, Fraction], bool]
    """The exact test of (Θ, σ²)."""
    how: str

    @classmethod
    def flat(cls, sigma: Fraction, how: str, theta: Fraction = Fraction(0)) -> "VarianceCurve":
        """The curve of one known pair."""
        return cls(
            float(theta),
            lambda at: float(sigma) ** 2 if at >= float(theta) else math.inf,
            lambda at, sigma_sq: at >= theta and sigma_sq >= sigma**2,
            how,
        )

    def sigma(self, theta: Fraction) -> Fraction | None:
        if self.valid(theta, Fraction(0)):
            return Fraction(0)
        estimate = math.sqrt(max(self.estimate(float(theta)), 0.0))
        # An estimate that is all rounding error can be too small by any factor.
        for guess in (estimate, *(max(estimate, 10.0**power) for power in (-15, -12, -9, -6))):
            sigma = confirmed(guess, lambda sigma: self.valid(theta, sigma**2))
            if sigma is not None:
                return sigma
        return None


@dataclass(frozen=True)
class Certificate:
    game: bool
    established: Mapping[str, Constant]
    """What the family reports, under the keys of `assumptions.py`: all but Θ and σ, which come from `curve`."""
    curve: VarianceCurve | None
    failures: Mapping[str, str]
    """Why each assumption that is not certified is not, where the family knows."""
    declared: bool = False
    tolerant: frozenset[str] = frozenset()
    """The assumptions that rest on `RANK_TOLERANCE`."""
    radius: Fraction | None = None
    """Of the ball around the start, if some constants hold only there."""
    theta: Fraction | None = None
    assumed: tuple[str, ...] = ()

    def at_theta(self, theta: Fraction) -> "Certificate":
        return replace(self, theta=theta)

    def under(self, assumed: Collection[str]) -> "Certificate":
        """The same, with `mu`, `R` and `sigma_star` read as in a claim that makes these assumptions."""
        return replace(self, assumed=tuple(assumed))

    @cached_property
    def found(self) -> dict[str, Constant]:
        return as_assumed(with_implied(self.established, self.game), self.assumed, self.game)

    def constants(self) -> dict[str, Constant]:
        """Everything that is certified. Θ is `theta`, or else twice the least that makes σ finite."""
        constants = dict(self.found)
        if self.curve is not None:
            theta = self.theta
            if theta is None:
                theta = round_near(self.curve.least_theta * (1 if self.declared else 2))
            sigma = self.curve.sigma(theta)
            if sigma is not None:
                constants["Theta"] = Constant(theta, self.curve.how)
                constants[noise_name(self.game)] = Constant(sigma, self.curve.how)
        return {name: constants[name] for name in constant_names(self.game) if name in constants}

    def failure(self, assumption: str) -> str | None:
        """Why it is not certified; None if it is."""
        if assumption not in assumptions(self.game):
            return f"it is not an assumption of {'games' if self.game else 'minimisation'} that a family certifies"
        if assumption in self.failures:
            return self.failures[assumption]
        if assumption == "variance":
            certified = self.curve is not None
        else:
            # Not `found`, in which R may stand for R_F.
            reported = with_implied(self.established, self.game)
            certified = all(key in reported for key in evidence(assumption, self.game).values())
        return None if certified else "no constant is known for it"

    def rejects(self, values: Mapping[str, Fraction]) -> str | None:
        """Why these constants are not all certified; None if they are."""
        for name, value in values.items():
            if name in ("Theta", noise_name(self.game)):
                reason = self._rejects_variance(values)
            else:
                reason = self._rejects_one(name, value)
            if reason is not None:
                return reason
        return None

    def _rejects_one(self, name: str, value: Fraction) -> str | None:
        if name not in constant_names(self.game) or name not in self.found:
            return f"{name} is not certified"
        constant = self.found[name]
        if constant.admits(value, lower=name in LOWER_BOUNDS):
            return None
        return f"{name} = {brief(value)} is not certified; the best is {brief(constant.value)}"

    def _rejects_variance(self, values: Mapping[str, Fraction]) -> str | None:
        noise = noise_name(self.game)
        if "Theta" not in values or noise not in values:
            return f"Theta and {noise} are certified only as a pair"
        theta, sigma = values["Theta"], values[noise]
        if self.curve is not None and theta >= 0 and sigma >= 0 and self.curve.valid(theta, sigma**2):
            return None
        return f"Theta = {brief(theta)} with {noise} = {brief(sigma)} is not certified"

    def caveat(self, assumed: Iterable[str]) -> str | None:
        """Why a violation under these assumptions is not a refutation."""
        if self.declared:
            return "the constants are declared, not certified"
        if self.radius is not None:
            return "some constants hold only on a ball, and the claim assumes them everywhere"
        if self.tolerant.intersection(assumed):
            return f"the constants rest on a rank tolerance: below {RANK_TOLERANCE:g} of the scale counts as 0"
        return None
