"""Schedules: the epoch steps η_1, η_2, ... of a run, one for each tick of the clock."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from typing import Generic, cast

import numpy as np
from numpy.typing import NDArray

from shufflecheck.language.arithmetic import FLOATS, Arithmetic, Float, Floats, Undefined, V, wholes
from shufflecheck.language.deadline import check_time
from shufflecheck.language.equations import StepRule
from shufflecheck.language.evaluate import Evaluator, Scope, evaluator
from shufflecheck.language.expr import Expr, Name, Number, apply, number, substitute
from shufflecheck.language.formula import tick_shift
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.rational import Real, rational

MAX_SPELLED_STEPS = 10**6


@dataclass(frozen=True)
class Profile:
    """η_t = γ·shape·scale, where only the shape depends on t."""

    shape: Expr
    scale: Expr
    parameters: tuple[str, ...] = ()

    @property
    def expr(self) -> Expr:
        return apply("*", self.shape, self.scale)


def _inverse_cube_root(expr: Expr) -> Expr:
    return apply("**", expr, Number(Fraction(-1, 3)))


_t, _T = Name("t"), Name("T")
_ANGLE = apply("/", apply("*", _t, apply("pi")), _T)
PROFILES = {
    "constant": Profile(number(1), _inverse_cube_root(_T)),
    "diminishing": Profile(_inverse_cube_root(apply("+", _t, Name("lam"))), number(1), ("lam",)),
    "exponential": Profile(apply("**", Name("rho"), apply("/", _t, _T)), _inverse_cube_root(_T), ("rho",)),
    "cosine": Profile(apply("+", number(1), apply("cos", _ANGLE)), _inverse_cube_root(_T)),
}
CLASSES = {"nonincreasing": "any steps that never rise", "any": "any steps"}
"""What a claim may name in place of one schedule."""


def first_profile(kind: str) -> Expr:
    """η_1/γ."""
    return substitute(PROFILES[kind].expr, {"t": number(1)})


@cache
def _relative_step(kind: str, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    """η_t/η_1, for t from 0."""
    shape = PROFILES[kind].shape
    now, first = (substitute(shape, {"t": at}) for at in (apply("Max", _t, number(1)), number(1)))
    return evaluator(apply("/", now, first), arithmetic)


@dataclass(frozen=True)
class Schedule:
    """Its `kind` is one of:

    - a name of `PROFILES`: that profile, with the first step `eta`;
    - "given": the steps eta·weights[t − 1], of which the last goes on for ever;
    - "spelled": what a claim's `rules` say at the parameters `values`; where none applies, as for "given"."""

    kind: str
    eta: Real
    lam: Real = Fraction(1)
    rho: Real = Fraction(1, 10)
    weights: tuple[Real, ...] = ()
    rules: tuple[StepRule, ...] = ()
    values: Mapping[str, Real] = field(default_factory=dict, hash=False)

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

    def validate(self, ticks: int) -> None:
        if self.kind not in (*PROFILES, "given", "spelled"):
            raise unknown("schedule", self.kind, PROFILES)
        for name in ("eta", "lam", "rho"):
            PARAMETERS[name].require(getattr(self, name))
        if (self.kind in PROFILES and self.weights) or min(self.weights, default=0) < 0:
            raise InputError("only given steps have weights, and none is negative")
        if self.kind == "given" and not ticks <= len(self.weights) <= ticks + 2:
            raise InputError(f"{len(self.weights)} steps are given, but {ticks} nonnegative ones are needed")
        if self.kind == "given" and not any(self.weights[:ticks]):
            raise InputError("every given step is 0")
        if self.kind == "cosine" and ticks < 2:
            raise InputError("the cosine schedule needs 2 epochs or more: its last step is 0")

    def function(self, ticks: int, arithmetic: Arithmetic[V]) -> Callable[[V], V]:
        """t ↦ η_t for a run of T = `ticks`, with η_0 = η_1. On floats, t may be an array."""
        eta = arithmetic.number(self.eta)
        if self.constant:
            return lambda _: eta
        if self.kind in PROFILES:
            return self._named(ticks, arithmetic)
        if isinstance(arithmetic, Floats) and not self.rules:
            return cast(Callable[[V], V], self._looked_up())
        step = SpelledSteps(self, arithmetic).step if self.rules else self.unspelled(arithmetic)
        return lambda tick: arithmetic.choose(tick, step)

    def _named(self, ticks: int, arithmetic: Arithmetic[V]) -> Callable[[V], V]:
        number, times = arithmetic.number, arithmetic.function("*")
        eta, relative = number(self.eta), _relative_step(self.kind, arithmetic)
        scope = Scope({"T": number(ticks), "lam": number(self.lam), "rho": number(self.rho)})

        def step(tick: V) -> V:
            if not isinstance(tick, np.ndarray) and _from_one(arithmetic.whole(tick)) == 1:
                return eta
            return times(eta, relative(scope.with_indices({"t": tick})))

        return step

    def _looked_up(self) -> Callable[[Float], Float]:
        """`unspelled` in floats, for many ticks at once."""
        steps = float(self.eta) * np.array(self.weights or [1], dtype=float)

        def step(ticks: Float) -> Float:
            positions = wholes(ticks)
            if np.any(positions < 0):
                raise Undefined(f"there is no step eta({positions.min()})")
            return cast(Float, steps[np.clip(positions, 1, len(steps)) - 1])

        return step

    def unspelled(self, arithmetic: Arithmetic[V]) -> Callable[[int], V]:
        eta, times = arithmetic.number(self.eta), arithmetic.function("*")
        steps = [times(eta, arithmetic.number(weight)) for weight in self.weights] or [eta]
        return lambda tick: steps[min(_from_one(tick), len(steps)) - 1]

    def steps(self, ticks: int) -> NDArray[np.float64]:
        """η_1, ..., η_T in float64."""
        return np.full(ticks, self.function(ticks, FLOATS)(np.arange(1.0, ticks + 1)))


def _from_one(tick: int) -> int:
    if tick < 0:
        raise Undefined(f"there is no step eta({tick})")
    return max(tick, 1)


class _TooEarly(Exception):
    """A rule asks for a step that is not before the one that it would define."""


class SpelledSteps(Generic[V]):
    """The steps of a "spelled" schedule, found in turn. The first rule that needs only earlier steps gives each."""

    def __init__(self, schedule: Schedule, arithmetic: Arithmetic[V]) -> None:
        self._arithmetic = arithmetic
        self._unspelled = schedule.unspelled(arithmetic)
        names = {name: arithmetic.number(value) for name, value in schedule.values.items()}
        self._scope = Scope(names, {"eta": lambda tick: arithmetic.choose(tick, self._earlier)})
        self._rules = [(rule, evaluator(rule.value.expr, arithmetic)) for rule in schedule.rules]
        self._steps: list[V] = []
        self.used: set[tuple[int, int | None]] = set()
        """(id of a requirement, its t or None) for each equation that holds because it defined a step."""

    def step(self, tick: int) -> V:
        if tick > MAX_SPELLED_STEPS:
            raise TooLarge(f"steps that a claim spells out are limited to {MAX_SPELLED_STEPS:,}")
        while len(self._steps) < _from_one(tick):
            check_time()
            self._steps.append(self._arithmetic.shortened(self._next(len(self._steps) + 1)))
        return self._earlier(tick)

    def _earlier(self, tick: int) -> V:
        if _from_one(tick) > len(self._steps):
            raise _TooEarly
        return self._steps[_from_one(tick) - 1]

    def _next(self, tick: int) -> V:
        arithmetic = self._arithmetic
        for rule, value in self._rules:
            scope, t = self._scope, None
            if (shift := tick_shift(rule.index.expr)) is not None:
                t = tick - shift
                if t < rule.requirement.first_tick:
                    continue
                scope = scope.with_indices({"t": arithmetic.number(t)})
            elif _from_one(arithmetic.whole(evaluator(rule.index.expr, arithmetic)(scope))) != tick:
                continue
            try:
                step = value(scope)
            except _TooEarly:
                continue
            self.used.add((id(rule.requirement), t))
            return step
        return self._unspelled(tick)


def read_schedule(text: str) -> str | Schedule:
    """A name, or steps such as 0.3,0.2,0.1."""
    return text if text[:1].isalpha() else Schedule.given(text.split(","))
