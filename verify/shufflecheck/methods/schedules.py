"""Step schedules: the epoch steps η_1, ..., η_T."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import sympy

from shufflecheck.arithmetic import FLOATS, Arithmetic, Function, evaluator
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array, Real, rational

t, T, rho = sympy.symbols("t T rho", positive=True)
lam = sympy.Symbol("lam", nonnegative=True)
_THIRD = sympy.Rational(1, 3)

PROFILES: dict[str, sympy.Expr] = {
    "constant": T**-_THIRD,
    "diminishing": (t + lam) ** -_THIRD,
    "exponential": rho ** (t / T) * T**-_THIRD,
    "cosine": (1 + sympy.cos(t * sympy.pi / T)) * T**-_THIRD,
}
"""η_t / γ for each named schedule."""


@cache
def _relative_step(kind: str, arithmetic: Arithmetic) -> Function:
    return evaluator(sympy.powsimp(PROFILES[kind] / PROFILES[kind].subs(t, 1)), arithmetic)


@dataclass(frozen=True)
class Schedule:
    """A named schedule whose first step is `eta`, or the "given" steps `eta * weights[t - 1]`."""

    kind: str
    eta: Real
    lam: Real = Fraction(1)
    rho: Real = Fraction(1, 10)
    weights: tuple[Real, ...] = ()

    @classmethod
    def given(cls, steps: Sequence[Real | str]) -> "Schedule":
        exact = [rational(step, "a step") for step in steps]
        if not exact or min(exact) < 0 or max(exact) == 0:
            raise InputError("given steps must not be negative, and one must be positive")
        largest = max(exact)
        return cls("given", largest, weights=tuple(step / largest for step in exact))

    @property
    def constant(self) -> bool:
        return self.kind == "constant"

    def with_eta(self, eta: Real) -> "Schedule":
        return replace(self, eta=eta)

    def validate(self, epochs: int) -> None:
        if self.kind not in PROFILES and self.kind != "given":
            raise unknown("schedule", self.kind, PROFILES)
        if self.eta <= 0:
            raise InputError("eta must be positive")
        if self.lam < 0 or not 0 < self.rho <= 1:
            raise InputError("a schedule needs lam >= 0 and 0 < rho <= 1")
        if self.kind == "given" and (len(self.weights) != epochs or min(self.weights) < 0):
            raise InputError(f"{len(self.weights)} steps are given, but {epochs} nonnegative ones are needed")
        if self.kind == "given" and not any(self.weights):
            raise InputError("every given step is 0")
        if self.kind == "cosine" and epochs < 2:
            raise InputError("the cosine schedule needs 2 epochs or more: its last step is 0")

    def function(self, epochs: int, arithmetic: Arithmetic) -> Callable[[Any], Any]:
        """t ↦ η_t, with η_0 = η_1. On floats, t may be an array."""
        number = arithmetic.number
        eta, one = number(self.eta), number(1)
        if self.constant:
            return lambda _: eta
        if self.kind == "given":
            weights = np.array([number(weight) for weight in (self.weights[0], *self.weights)])

            def given(epoch: Any) -> Any:
                index = epoch.astype(int) if isinstance(epoch, np.ndarray) else int(epoch)
                if np.min(index) < 0 or np.max(index) > epochs:
                    raise InputError("the claim uses eta(t) outside t = 0, ..., T")
                return eta * weights[index]

            return given
        relative, larger = _relative_step(self.kind, arithmetic), arithmetic.function("Max")
        values = {"T": number(epochs), "lam": number(self.lam), "rho": number(self.rho)}

        def named(epoch: Any) -> Any:
            if not isinstance(epoch, np.ndarray) and epoch <= 1:
                return eta
            return eta * relative({**values, "t": larger(epoch, one)})

        return named

    def steps(self, epochs: int) -> Array:
        """η_1, ..., η_T in float64."""
        return np.full(epochs, self.function(epochs, FLOATS)(np.arange(1.0, epochs + 1)))


def read_schedule(text: str) -> str | Schedule:
    """A name, or steps such as 0.3,0.2,0.1."""
    return text if text[:1].isalpha() else Schedule.given(text.split(","))
