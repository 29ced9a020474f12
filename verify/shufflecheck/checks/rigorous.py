"""Value against bound beyond all rounding, in interval or rational arithmetic."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from flint import arb

from shufflecheck.checks.setting import Setting
from shufflecheck.engines.enumeration import Enumeration, enumeration_seconds
from shufflecheck.engines.exact import Exact
from shufflecheck.first_language import target_of
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.library import Claim
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.precision import working_precision

MAX_SECONDS = 60.0
_PRECISIONS = (192, 768, 3072, 12288, 49152)


@dataclass(frozen=True)
class Comparison:
    """`tight`: equal to 40 digits. `unaffordable`: not computed, or not precisely enough."""

    outcome: Literal["above", "within", "tight", "unaffordable"]
    value: Any = None
    bound: Any = None

    @property
    def ratio(self) -> float:
        """It may be finite where value and bound are too small or too large for a float."""
        if self.bound > 0:
            return float(arb(self.value) / self.bound)
        return float("inf" if self.outcome == "above" else "nan")


def bound_of(claim: Claim, setting: Setting) -> Any:
    with working_precision(_PRECISIONS[0]):
        return arb(claim.bound.rigorous(setting.values(RIGOROUS)))


def _engines(problem: Problem, setting: Setting) -> list[tuple[float, Callable[[], Exact | Enumeration]]]:
    """Each with its estimated cost, cheapest first."""
    plan, engines = setting.plan, list[tuple[float, Callable[[], Exact | Enumeration]]]()
    if problem.rigorous:
        engines.append((enumeration_seconds(problem, plan, rigorous=True), lambda: Enumeration(problem, plan, "balls")))
    with suppress(Unsupported):
        engines.append((Exact(problem, plan, "balls").seconds(), lambda: Exact(problem, plan, "balls")))
    return sorted(engines, key=lambda engine: engine[0])


def compare(claim: Claim, problem: Problem, setting: Setting, *, seconds: float = MAX_SECONDS) -> Comparison:
    """Raises the precision until the intervals part, or `seconds` of estimated cost are reached."""

    def attempt(engine: Exact | Enumeration) -> Comparison:
        value = engine.values(target_of(claim), [setting.plan.epochs])[0]
        bound = claim.bound.rigorous(setting.values(RIGOROUS))
        # A verdict needs only the sign, but the numbers that are shown should be right too.
        sharp = arb(value).rad() <= 1e-9 * max(arb(value).abs_upper(), 1e-9 * arb(bound).abs_upper())
        if sharp and (value > bound or value <= bound):
            return Comparison("above" if value > bound else "within", value, bound)
        tight = arb(value - bound).rad() <= 1e-40 * max(arb(bound).abs_upper(), arb(1e-100))
        return Comparison("tight" if tight else "unaffordable", value, bound)

    result = Comparison("unaffordable")
    for cost, engine in _engines(problem, setting):
        with suppress(Unsupported):
            for bits in _PRECISIONS:
                if cost * (1 + (bits / 4000) ** 1.6) > seconds:
                    break
                with working_precision(bits):
                    result = attempt(engine())
                if result.outcome in ("above", "within"):
                    return result
                if result.outcome == "tight" and bits > _PRECISIONS[0]:
                    break
        if result.outcome == "tight":
            break
    small = enumeration_seconds(problem, setting.plan, rigorous=True) < 0.2
    if result.outcome == "tight" and small and formulas(claim.method).linear:
        with working_precision(_PRECISIONS[1]):
            return attempt(Enumeration(problem, setting.plan, "rationals"))
    return result
