"""Constants that are known to be valid, with how they are known."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions, constant_names, noise_name
from shufflecheck_problems.rational import Real, round_down, round_near, round_up, sqrt_up

RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Constant:
    value: Fraction
    how: str
    free: bool = False
    """Every positive value is valid, as for the PŁ constant of a constant function."""
    unrounded: Fraction | None = None
    """The value before it was shortened, where that is known exactly."""


def tidy(value: Real, *, lower: bool = False) -> Fraction:
    """An exact value itself if it is short, else rounded to the safe side."""
    exact = Fraction(value)
    if max(exact.as_integer_ratio()) < 10**7:
        return exact
    return round_down(exact) if lower else round_up(exact)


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
            if (sigma := confirmed(guess, lambda sigma: self.valid(theta, sigma**2))) is not None:
                return sigma
        return None


@dataclass(frozen=True)
class Certificate:
    game: bool
    found: Mapping[str, Constant]
    """All but Θ and σ, which come from `curve`."""
    curve: VarianceCurve | None
    failures: Mapping[str, str]
    """Why each assumption that is not certified is not."""
    declared: bool = False
    tolerant: frozenset[str] = frozenset()
    """The assumptions that rest on `RANK_TOLERANCE`."""
    radius: Fraction | None = None
    """Of the ball around the start, if some constants hold only there."""
    theta: Fraction | None = None

    def at_theta(self, theta: Fraction) -> "Certificate":
        return replace(self, theta=theta)

    def constants(self) -> dict[str, Constant]:
        """Everything that is certified. Θ is `theta`, or else twice the least that makes σ finite."""
        constants = dict(self.found)
        if self.curve is not None:
            theta = self.theta
            if theta is None:
                theta = round_near(self.curve.least_theta * (1 if self.declared else 2))
            if (sigma := self.curve.sigma(theta)) is not None:
                constants["Theta"] = Constant(theta, self.curve.how)
                constants[noise_name(self.game)] = Constant(sigma, self.curve.how)
        return {name: constants[name] for name in constant_names(self.game) if name in constants}

    def failure(self, assumption: str) -> str | None:
        """Why it is not certified; None if it is."""
        names = assumptions(self.game)[assumption]
        there = self.curve is not None if assumption == "variance" else all(n in self.found for n in names)
        return self.failures.get(assumption, None if there else "no constant is known for it")

    def rejects(self, values: Mapping[str, Fraction]) -> str | None:
        """Why these constants are not all certified; None if they are."""
        noise = noise_name(self.game)
        for name, value in values.items():
            if name in ("Theta", noise):
                theta, sigma = values["Theta"], values[noise]
                if self.curve is None or min(theta, sigma) < 0 or not self.curve.valid(theta, sigma**2):
                    return f"Theta = {float(theta):.7g} with {noise} = {float(sigma):.7g} is not certified"
                continue
            if name not in self.found:
                return f"{name} is not certified"
            best = self.found[name]
            edge = best.value if best.unrounded is None else best.unrounded
            if not (value > 0 if best.free else 0 < value <= edge if name in LOWER_BOUNDS else value >= edge):
                return f"{name} = {float(value):.7g} is not certified; the best is {float(best.value):.7g}"
        return None

    def caveat(self, assumed: Iterable[str]) -> str | None:
        """Why a violation under these assumptions is not a refutation."""
        if self.declared:
            return "the constants are declared, not certified"
        if self.radius is not None:
            return "some constants hold only on a ball, and the claim assumes them everywhere"
        if self.tolerant.intersection(assumed):
            return f"the constants rest on a rank tolerance: below {RANK_TOLERANCE:g} of the scale counts as 0"
        return None


def root(square: Real, how: str) -> Constant:
    return Constant(tidy(sqrt_up(Fraction(square))), how)


def quadratic_max(a: Real, b: Real, c: Real, low: Real, high: Real) -> Real:
    """The supremum of a·x² + 2b·x + c on [low, high], where an end may be infinite."""
    candidates = []
    for end, sign in ((low, -1), (high, 1)):
        if abs(end) != math.inf:
            candidates.append(end)
        elif a > 0 or (a == 0 and b * sign > 0):
            return math.inf
    if a < 0 and low < -b / a < high:
        candidates.append(-b / a)
    return max(((a * x + 2 * b) * x + c for x in candidates), default=c)
