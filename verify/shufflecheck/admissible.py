"""The values that a claim's requirements leave to a parameter, and the boldest of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import chain, permutations

import numpy as np
from flint import fmpq

from shufflecheck.language.arithmetic import FLOATS, PRECISION, RIGOROUS, Exact
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.formula import TOLERANCE, Requirement
from shufflecheck.language.plan import validate_epochs
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import bind
from shufflecheck.library import Claim
from shufflecheck.symbolic import ETA, SYMBOLS, symbolic
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Real, from_fmpq, round_down, round_near, round_up

_PRIORITY = ("eta", "r", "T")
_SPAN = 1e140


def lead(requirement: Requirement) -> str | None:
    """The parameter that is chosen to meet it: the step if it names it, else r, else T."""
    return next((name for name in _PRIORITY if name in requirement.names), None)


def _crossing(excess: Callable[[float], float], inside: float, outside: float) -> float:
    """Where `excess` changes sign. A secant in log scale finds that of a power law in one step."""
    a, b = math.log(inside), math.log(outside)
    at_a, at_b = excess(inside), excess(outside)
    for attempt in range(120):
        secant = attempt % 3 == 0 and math.isfinite(at_b - at_a) and at_a < 0
        middle = a - at_a * (b - a) / (at_b - at_a) if secant else (a + b) / 2
        at_middle = excess(math.exp(middle))
        if secant and abs(at_middle) < 1e-13 and excess(math.exp(middle + 1e-9 * (b - a))) > 1e-13:
            return math.exp(middle) * (1 - at_middle * (b - a) / (at_b - at_a))
        if at_middle <= 0:
            a, at_a = middle, at_middle
        else:
            b, at_b = middle, at_middle
        if abs(b - a) < 1e-14 + 4e-16 * abs(a):
            break
    return math.exp(a)


def interval(
    requirements: Iterable[Requirement], excess: Callable[[Requirement, float], float], low: float, high: float
) -> tuple[float, float] | None:
    """The part of [low, high], both positive, in which every `excess(requirement, x)` is at most 0."""
    for requirement in requirements:

        def fails_by(x: float, requirement: Requirement = requirement) -> float:
            return excess(requirement, x)

        low_fits, high_fits = fails_by(low) <= TOLERANCE, fails_by(high) <= TOLERANCE
        if low_fits != high_fits:
            edge = _crossing(fails_by, low, high) if low_fits else _crossing(fails_by, high, low)
            low, high = (low, edge) if low_fits else (edge, high)
            if requirement.relation == "==":
                low = high = edge
        elif not low_fits:
            inside = next((x for x in np.geomspace(max(low, 1e-30), min(high, 1e30), 200) if fails_by(x) <= 0), None)
            if inside is None:
                return None
            low, high = _crossing(fails_by, inside, low), _crossing(fails_by, inside, high)
    return low, high


def allowed(claim: Claim, name: str, parameters: Mapping[str, Real], schedule: Schedule) -> tuple[float, float] | None:
    """The interval that the requirements led by `name` ("eta" or "r") allow; 0 and inf are no limit."""

    def excess(requirement: Requirement, x: float) -> float:
        if name == "eta":
            return requirement.excess(bind(parameters, schedule.with_eta(x), FLOATS))
        return requirement.excess(bind({**parameters, name: x}, schedule, FLOATS))

    with np.errstate(all="ignore"):
        found = interval((r for r in claim.require if lead(r) == name), excess, 1 / _SPAN, _SPAN)
    return found and (found[0] if found[0] > 1 / _SPAN else 0.0, found[1] if found[1] < _SPAN else math.inf)


def dictated_steps(claim: Claim, parameters: Mapping[str, Real], *, exact: bool) -> Schedule | None:
    """The steps of a claim that spells them out, as in eta(t) == 2/(mu*(t + 8)); None if it does not, or
    if they are not rational or not positive."""
    sides = (pair for r in claim.require if r.relation == "==" for pair in permutations((r.small, r.large)))
    formula = next((b for a, b in sides if symbolic(a) == ETA(SYMBOLS["t"]) and "eta" not in b.names), None)
    if formula is None or claim.schedule not in ("any", "nonincreasing"):
        return None
    epochs, unit = int(parameters["T"]), Schedule("constant", 1)
    validate_epochs(epochs, False)
    if exact:
        values = bind(parameters, unit, RIGOROUS)
        steps = [formula.rigorous(values | {"t": fmpq(t)}) for t in range(1, epochs + 1)]
        steps = [from_fmpq(step) if isinstance(step, fmpq) else math.nan for step in steps]
    else:
        values = bind(parameters, unit, FLOATS) | {"t": np.arange(1.0, epochs + 1)}
        steps = np.full(epochs, formula.floats(values)).tolist()
    largest = max(steps)
    usable = all(step >= 0 for step in steps) and 0 < largest < math.inf
    return Schedule("given", largest, weights=tuple(step / largest for step in steps)) if usable else None


def holds(requirement: Requirement, parameters: Mapping[str, Real], schedule: Schedule) -> bool:
    """Whether it is certainly met, in exact or interval arithmetic."""
    with working_precision(PRECISION):
        scope = bind(parameters, schedule, RIGOROUS)
        ticks = requirement.ticks(int(parameters["T"]), schedule.constant) if requirement.every_tick else (1,)
        scopes = (scope.with_indices({"t": RIGOROUS.number(t)}) for t in ticks)
        return all(requirement.certainly(requirement.small.rigorous(s), requirement.large.rigorous(s)) for s in scopes)


def unmet(claim: Claim, parameters: Mapping[str, Real], schedule: Schedule) -> Requirement | None:
    """The first requirement that is not certainly met."""
    return next((r for r in claim.require if not holds(r, parameters, schedule)), None)


def rationals_near(value: float, *, below: bool, unit: Real = 1) -> Iterator[Fraction]:
    """Candidates for a limit known in floats: itself if simple in `unit`s, then the safe side."""
    for size in (Fraction(unit), Fraction(1)):
        units = Fraction(value) / size
        small = min(units, 1 / units).limit_denominator(10**5)
        simple = small if units <= 1 or not small else 1 / small
        if abs(simple / units - 1) < 1e-13:
            yield simple * size
    yield round_down(value * (1 - 1e-11)) if below else round_up(value * (1 + 1e-11))
    yield round_near(value, 12)


def _exact_root(equation: Requirement, values_at: Callable[[Fraction], Scope[Exact]]) -> Iterator[Fraction]:
    """The solution of an equation that is linear and rational, which no rounding would meet."""
    at_1, at_2 = (
        equation.large.rigorous(values) - equation.small.rigorous(values)
        for values in (values_at(Fraction(x)) | {"t": fmpq(1)} for x in (1, 2))
    )
    if isinstance(at_1 - at_2, fmpq) and at_1 != at_2 and (root := 1 + at_1 / (at_1 - at_2)) > 0:
        yield from_fmpq(root)


def boldest(claim: Claim, name: str, parameters: Mapping[str, Real], schedule: Schedule) -> Fraction | None:
    """The largest "eta" or the smallest "r" that the claim allows, as a rational on the safe side.

    Without such a limit it is the allowed value nearest 1/L, or 1. None if nothing is allowed."""
    ends = allowed(claim, name, parameters, schedule)
    if ends is None:
        return None
    low, high = ends
    usual = 1 / Fraction(parameters.get("L", 1)) if name == "eta" else Fraction(1)
    if name == "eta":
        value, below = (high, True) if high < math.inf else (max(low, float(usual)), low < usual)
    else:
        value, below = (low, False) if low > 0 else (min(high, 1.0), high < 1)

    def chosen(x: Fraction) -> tuple[dict[str, Real], Schedule]:
        return {**parameters, name: x}, schedule.with_eta(x) if name == "eta" else schedule

    led = [r for r in claim.require if lead(r) == name]
    roots = (x for r in led if r.relation == "==" for x in _exact_root(r, lambda x: bind(*chosen(x), RIGOROUS)))
    candidates = chain(roots, rationals_near(value, below=below, unit=usual))
    return next((x for x in candidates if all(holds(r, *chosen(x)) for r in led)), None)
