"""What a command asks of the resolver."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from shufflecheck.language.claim import Claim
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck.language.schedules import Schedule
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational

Preference: TypeAlias = Real | Callable[[float, float, Real], Real]
"""A value, or a function that picks one from the allowed interval (0 and inf are no limit) and the default."""

_OTHER_NAMES = {"lambda": "lam", "ratio": "r", "epochs": "T", "batch": "b"}


def largest_step(low: float, high: float, default: Real) -> Real:
    return default if high == math.inf else high


def smallest_ratio(low: float, high: float, default: Real) -> Real:
    return low or default


@dataclass(frozen=True)
class Policy:
    """Each parameter takes the first of these that applies:

    1. its value in `given`;
    2. what an equation of the claim defines;
    3. the value nearest to its entry in `preferred` that the requirements and `limits` allow;
    4. likewise for its default: the largest step, the smallest r, a lemma's last t, or `Parameter.default`, or 1."""

    given: Mapping[str, Real] = field(default_factory=dict)
    """It may hold "lr" in place of "eta"."""
    preferred: Mapping[str, Preference] = field(default_factory=dict)
    limits: Mapping[str, tuple[Real, Real]] = field(default_factory=dict)
    """The closed interval in which a constant is valid for the instance at hand. They bind `given` values too."""
    steps: Schedule | None = None
    """The kind of the steps and their weights; by default the claim's usual kind. See `shape_for`."""
    order: Order | None = None
    """By default the claim's, or file order if it allows any."""
    exact: bool = True
    """Off for a search: the values are then floats, and requirements are met only to within rounding."""
    digits: int = 7
    """Of a value that had to be rounded to the safe side of a limit. Simple fractions are kept as they are."""
    runs: bool = True
    """Off where only the bound is wanted. T then has no limit."""
    ignoring: frozenset[str] = frozenset()
    """Requirements that name one of these guide the choice but are not tested: a proof covers all their values."""


def shape_for(claim: Claim, schedule: str | Schedule | None = None, **values: Real) -> Schedule:
    """The `steps` of a policy, from a user's option. `values` may hold lam and rho."""
    if isinstance(schedule, Schedule):
        return schedule
    return Schedule(schedule or claim.usual_steps, Fraction(1), **values)  # type: ignore[arg-type]


def read_given(claim: Claim, values: Mapping[str, Real | str | None]) -> dict[str, Fraction]:
    """A user's options, as the `given` of a policy. None stands for an option that was left out.

    lam and rho, which shape a named schedule, and β and r, which every engine has, may be set for any claim."""
    given: dict[str, Fraction] = {}
    choices = [*claim.parameters, "lr", "beta", "r", "lam", "rho"]
    for typed, value in values.items():
        name = typed if typed in claim.parameters else _OTHER_NAMES.get(typed, typed)
        if name not in choices:
            raise unknown("parameter of this claim", name, choices)
        if value is None:
            continue
        number = rational(value, name)
        if given.setdefault(name, number) != number:
            raise InputError(f"{name} is given twice")
        parameter = claim.parameters.get(name) or PARAMETERS["eta" if name == "lr" else name]
        parameter.require(number)
    if {"lr", "eta"} <= given.keys() and "lr" not in claim.parameters:
        raise InputError("give eta or lr, not both")
    return given
