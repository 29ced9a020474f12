"""Families whose constants come from formulas that run on exact rationals and, for a search, on floats."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from fractions import Fraction

from shufflecheck_problems.assumptions import LOWER_BOUNDS, assumptions
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve, known, tidy
from shufflecheck_problems.rational import Real, rational


class ClosedForm(Problem):
    how = "closed form, in exact arithmetic"
    why_not: Mapping[str, str] = {}
    """What it means if an assumption's constants are missing."""

    @abstractmethod
    def _constants(self) -> dict[str, Real]: ...

    @abstractmethod
    def least_theta(self) -> Real: ...

    @abstractmethod
    def noise_sq(self, theta: Real) -> Real: ...

    def _certify(self) -> Certificate:
        best = self._constants()
        constants = {}
        for name, value in best.items():
            unlimited = name in LOWER_BOUNDS and value == math.inf
            flat = name in ("L", "L_F") and value == 0
            if unlimited or flat:
                constants[name] = Constant(tidy(best.get("L") or 1), "any positive value is valid", free=True)
            else:
                constants[name] = known(value, self.how, lower=name in LOWER_BOUNDS)
        curve = None
        if self.least_theta() < math.inf:
            curve = VarianceCurve(as_float(self.least_theta()), self._noise_in_floats, self._noise_within, self.how)
        bare = Certificate(self.game, constants, curve, {})
        failed = [name for name in assumptions(self.game) if name in self.why_not and bare.failure(name)]
        return Certificate(self.game, constants, curve, {name: self.why_not[name] for name in failed})

    def _noise_in_floats(self, theta: float) -> float:
        return as_float(self.noise_sq(rational(theta)))

    def _noise_within(self, theta: Fraction, sigma_sq: Fraction) -> bool:
        return self.noise_sq(theta) <= sigma_sq


def at_a_minimiser(convexity: Mapping[str, Real], distance: Real, noise: Real) -> dict[str, Real]:
    """The constants of the convex assumptions, given `Problem.convexity`, R and σ*."""
    found = {}
    for name, mu in convexity.items():
        suffix = name.removeprefix("mu")
        found["R" + suffix], found["sigma_star" + suffix] = distance, noise
        if mu > 0:
            found[name] = mu
    return found


def as_float(value: Real) -> float:
    """Of a number that is not negative; inf if it is too large."""
    return float(value) if value < 1e300 else math.inf
