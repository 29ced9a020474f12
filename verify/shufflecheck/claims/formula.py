"""The numerical side of a claim: its bound and requirements as functions of the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from flint import ctx

from shufflecheck.arithmetic import FLOATS, RIGOROUS, Arithmetic, Values, evaluator
from shufflecheck.claims.vocabulary import ETA, SYMBOLS
from shufflecheck.methods.schedules import Schedule
from shufflecheck_problems.rational import Real

TOLERANCE = 1e-12
"""Float arithmetic may miss a requirement by this much; the exact test has the last word."""


def bind(parameters: Mapping[str, Real], schedule: Schedule, arithmetic: Arithmetic) -> dict[str, Any]:
    """What a `Formula` is called with. `parameters` holds n, T, beta, r and the constants."""
    named = {**parameters, "eta": schedule.eta, "lam": schedule.lam, "rho": schedule.rho}
    values: dict[str, Any] = {name: arithmetic.number(value) for name, value in named.items()}
    values["eta()"] = schedule.function(int(parameters["T"]), arithmetic)
    values["constant steps"] = schedule.constant
    return values


@dataclass(frozen=True)
class Formula:
    """An expression that is evaluated many times."""

    expr: sympy.Expr

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.expr,)

    @cached_property
    def floats(self) -> Any:
        return evaluator(self.expr, FLOATS)

    @cached_property
    def rigorous(self) -> Any:
        return evaluator(self.expr, RIGOROUS)

    @cached_property
    def names(self) -> frozenset[str]:
        steps = {"eta"} if self.expr.has(ETA) else set()
        return frozenset({symbol.name for symbol in self.expr.free_symbols} | steps)


@dataclass(frozen=True)
class Requirement:
    """small <= large, small < large or small == large; for every epoch if it has a free t."""

    text: str
    small: Formula
    relation: str
    large: Formula

    @cached_property
    def names(self) -> frozenset[str]:
        return self.small.names | self.large.names

    @cached_property
    def _reach(self) -> tuple[int, int]:
        """How far before and after t the steps that it names lie."""
        steps = self.small.expr.atoms(ETA) | self.large.expr.atoms(ETA)
        shifts = [0, *(int(s) for step in steps if (s := step.args[0] - SYMBOLS["t"]).is_Integer)]
        return -min(shifts), max(shifts)

    @cached_property
    def _varies_only_with_steps(self) -> bool:
        sides = sympy.Tuple(self.small.expr, self.large.expr).replace(ETA, lambda _: sympy.Dummy())
        return SYMBOLS["t"] not in sides.free_symbols

    def _epochs(self, values: Values) -> range:
        first, last = max(1, self._reach[0]), int(values["T"]) - self._reach[1]
        if values["constant steps"] and self._varies_only_with_steps:
            last = min(first, last)
        return range(first, last + 1)

    def excess(self, values: Values) -> float:
        """In floats, by how much it fails: log(small/large) where that exists. Met if at most 0."""
        if "t" in self.names:
            epochs = self._epochs(values)
            if not epochs:
                return -1.0
            values = {**values, "t": np.arange(epochs.start, epochs.stop, dtype=float)}
        small, large = self.small.floats(values), self.large.floats(values)
        margin = 1e-9 if self.relation == "<" else 0.0
        if not isinstance(small, np.ndarray) and not isinstance(large, np.ndarray):
            return float(np.log(small / large) + margin if small > 0 and large > 0 else (small - large) or margin)
        return float(np.max(np.where((small > 0) & (large > 0), np.log(small / large) + margin, small - large)))

    def nearly_holds(self, values: Values) -> bool:
        excess = self.excess(values)
        return (abs(excess) if self.relation == "==" else excess) <= TOLERANCE

    def holds(self, parameters: Mapping[str, Real], schedule: Schedule) -> bool:
        """Whether it is certainly met, in exact or interval arithmetic."""
        with ctx.workprec(200):
            values = bind(parameters, schedule, RIGOROUS)
            for epoch in self._epochs(values) if "t" in self.names else (1,):
                values["t"] = RIGOROUS.number(epoch)
                small, large = self.small.rigorous(values), self.large.rigorous(values)
                if not {"<=": small <= large, "<": small < large, "==": small == large}[self.relation]:
                    return False
        return True
