"""Values of a claim's own parameters at which a problem meets its written-out assumptions. It only proposes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from shufflecheck.kernel.certify import parameter_scope, unmet_inequality
from shufflecheck.kernel.certify_inequality import Obligation, Obligations, least_on_box
from shufflecheck.language.arithmetic import PRECISION, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.formula import Inequality
from shufflecheck.language.schedules import Schedule
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, Real, round_down, round_near, round_up

_ROUNDING = 1e-13
_SMALLEST, _LARGEST = 1e-40, 1e40
_LENIENT = 1e7
"""Until its turn comes, a parameter stands at this, or at its reciprocal if it may shrink."""

Limits = dict[str, tuple[Real, Real]]


def _likeliest(obligation: Obligation) -> Obligation:
    if not obligation.given:
        return obligation
    return max(obligation.stronger(), key=lambda each: np.linalg.eigvalsh(each.large - each.small)[0])


class _Stack:
    """The obligations of one inequality as arrays: large − small, and the size of what was subtracted."""

    def __init__(self, obligations: Sequence[Obligation]) -> None:
        obligations = [_likeliest(obligation) for obligation in obligations]
        self.boxes = [obligation.box for obligation in obligations]
        self.sides = np.array([[obligation.small, obligation.large] for obligation in obligations])
        self.everywhere = all(math.isinf(end) for box in self.boxes for interval in box for end in interval)

    def holds(self, sides: Array) -> bool:
        """To within rounding."""
        if not np.isfinite(sides).all():
            return False
        slack, size = sides[:, 1] - sides[:, 0], np.abs(sides).sum(axis=1)
        slack = np.where(np.abs(slack) > _ROUNDING * size, slack, 0.0)
        diagonals = np.einsum("kii->ki", size)
        if not self.everywhere:
            nudged = slack + _ROUNDING * diagonals[..., None] * np.eye(slack.shape[-1])
            least = [least_on_box(form, box) for form, box in zip(nudged, self.boxes, strict=True)]
            if None not in least:
                return all(value is not None and value >= 0 for value in least)
        scales = 1 / np.sqrt(np.maximum(diagonals, 1e-30 * size.max(axis=(1, 2))[:, None] + 1e-300))
        balanced = slack * scales[..., None] * scales[..., None, :]
        return bool(np.linalg.eigvalsh(balanced)[:, 0].min() >= -10 * _ROUNDING)


class _InFloats:
    def __init__(self, inequality: Inequality, problem: Problem, schedule: Schedule | None) -> None:
        self.inequality, self._schedule = inequality, schedule
        self._obligations = Obligations(inequality, problem, exact=False)

        self._stacks: dict[tuple[Real, ...], _Stack] = {}

    def stack(self, values: Mapping[str, Real]) -> _Stack:
        key = tuple(values.values())
        if key not in self._stacks:
            scope = parameter_scope(values, self._schedule, exact=False)
            self._stacks[key] = _Stack(list(self._obligations.at(scope)))
        return self._stacks[key]

    def holds(self, values: Mapping[str, Real]) -> bool:
        stack = self.stack(values)
        return stack.holds(stack.sides)

    def along(self, name: str, values: Mapping[str, Real]) -> Callable[[float], bool]:
        """`holds`, as one parameter varies. The sides are usually affine in a power of it, and then cost little."""
        stack, at_two, at_four = (self.stack({**values, name: value}) for value in (1.0, 2.0, 4.0))
        size = np.abs(stack.sides) + np.abs(at_four.sides)
        for power in (1, 2, -1, -2):
            slope = (at_two.sides - stack.sides) / (2.0**power - 1)
            if (np.abs(stack.sides + (4.0**power - 1) * slope - at_four.sides) <= 1e-11 * size).all():
                slope = np.where(np.abs(slope) > 1e-14 * size, slope, 0.0)
                level = stack.sides - slope
                level = np.where(np.abs(level) > 1e-14 * size, level, 0.0)
                return _affine_test(stack, level, slope, power)
        return lambda value: self.holds({**values, name: value})

    def may_grow(self, name: str, values: Mapping[str, Real]) -> bool:
        """Unless a larger value leaves less slack everywhere."""
        at_one, at_two = (self.stack({**values, name: value}) for value in (1.0, 2.0))
        # Each is small(2) + large(1) against large(2) + small(1).
        change = at_two.sides + at_one.sides[:, ::-1]
        return at_one.holds(change) or not at_one.holds(change[:, ::-1])


def _affine_test(stack: _Stack, level: Array, slope: Array, power: int) -> Callable[[float], bool]:
    return lambda value: stack.holds(level + value**power * slope)


def _edge(holds: Callable[[float], bool], inside: float, outside: float, precision: float) -> float:
    """By bisection in log scale, once steps that keep doubling have crossed it."""
    step = math.copysign(1.0, outside - inside)
    while abs(step) < abs(math.log(outside / inside)):
        further = inside * math.exp(step)
        inside, outside = (further, outside) if holds(further) else (inside, further)
        step *= 2
    while abs(math.log(inside / outside)) > precision:
        middle = math.sqrt(inside * outside)
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def _interval(tests: Sequence[Callable[[float], bool]], precision: float) -> tuple[float, float] | None:
    """Where all the tests pass. Each is taken to pass on an interval."""
    low, high = 0.0, math.inf
    for holds in tests:
        # Far out, rounding hides a violation that does not scale with the parameter, so the search starts near 1.
        probes = (10.0 ** (sign * power) for power in (0, 1, 2, 4, 7, 12, 20, 30) for sign in (1, -1))
        inside = next(filter(holds, probes), None)
        if inside is None:
            if not holds(_SMALLEST):
                return None
            high = 0.0
            continue
        if not holds(_SMALLEST):
            low = max(low, _edge(holds, inside, _SMALLEST, precision))
        if not holds(_LARGEST):
            high = min(high, _edge(holds, inside, _LARGEST, precision))
    return (low, high) if low <= high * (1 + 10 * precision) else None


def _candidates(value: float, *, grows: bool) -> Iterator[Fraction]:
    simple = Fraction(value).limit_denominator(1000)
    if abs(simple - Fraction(value)) <= 1e-5 * value:
        yield simple
    yield round_near(value)
    for margin in (1e-9, 1e-6, 1e-4, 1e-2):
        yield round_up(value * (1 + margin) or margin**2) if grows else round_down(value * (1 - margin))


def _testable(claim: Claim) -> list[Inequality]:
    return [inequality for inequality in claim.written_out if not inequality.on_the_run]


def holds_in_floats(
    claim: Claim, problem: Problem, values: Mapping[str, Real], schedule: Schedule | None = None
) -> bool:
    """Whether the written-out assumptions hold to within rounding. Those on the run are left out."""
    try:
        with np.errstate(all="ignore"):
            return all(_InFloats(inequality, problem, schedule).holds(values) for inequality in _testable(claim))
    except (Unsupported, Undefined):
        return False


def parameter_limits(
    claim: Claim,
    problem: Problem,
    values: Mapping[str, Real],
    schedule: Schedule | None = None,
    *,
    room: Mapping[str, float] | None = None,
) -> Limits | None:
    """For each own parameter of the written-out assumptions that is not in `values`, an interval of valid values, one
    of whose ends is 0 or inf. None if no values are found. They are floats if the problem is rounded, and else
    rationals.

    Parameters that share an inequality trade off, as Θ and σ do. Each is fixed in turn, `room[name]` times its best
    value (or that times 1, if the best is 0) away from the best. By default that is 1 for one that trades off with a
    later one and cannot be 0, and otherwise 0."""
    try:
        with np.errstate(all="ignore"), working_precision(PRECISION):
            return _limits(claim, problem, {"n": problem.n, "d": problem.d, **values}, schedule, room or {}, values)
    except (Unsupported, Undefined):
        return None


def _limits(
    claim: Claim,
    problem: Problem,
    values: dict[str, Real],
    schedule: Schedule | None,
    room: Mapping[str, float],
    given: Mapping[str, Real],
) -> Limits | None:
    tests = [_InFloats(inequality, problem, schedule) for inequality in _testable(claim)]
    naming = {name: [test for test in tests if name in test.inequality.names] for name in claim.own}
    free = [name for name in claim.own if name not in given and naming[name]]
    values |= dict.fromkeys(free, 1.0)
    grows = {name: naming[name][0].may_grow(name, values) for name in free}
    values |= {name: Fraction(_LENIENT) ** (1 if grows[name] else -1) for name in free}
    limits: Limits = {}
    for turn, name in enumerate(free):
        precision = 1e-6 if problem.rounded else 1e-11
        ends = _interval([test.along(name, values) for test in naming[name]], precision)
        if ends is None:
            return None
        best = ends[0] if grows[name] else min(ends[1], _LENIENT)
        trades = any(later in test.inequality.names for later in free[turn + 1 :] for test in naming[name])
        extra = room.get(name, float(trades and best > 0))
        value: Real | None = min(best + extra * (best or 1), ends[1]) if grows[name] else best / (1 + extra)
        if not problem.rounded and value is not None:
            inequalities = [test.inequality for test in naming[name]]
            value = _confirmed(
                name, _candidates(float(value), grows=grows[name]), inequalities, problem, values, schedule
            )
        if value is None:
            return None
        values[name] = value
        limits[name] = (value, math.inf) if grows[name] else (0, value)
    fixed = (test for test in tests if not test.inequality.names & set(free))
    return limits if all(test.holds(values) for test in fixed) else None


def _confirmed(
    name: str,
    candidates: Iterator[Fraction],
    inequalities: Sequence[Inequality],
    problem: Problem,
    values: Mapping[str, Real],
    schedule: Schedule | None,
) -> Fraction | None:
    for candidate in candidates:
        scope = parameter_scope({**values, name: candidate}, schedule, exact=True)
        if not any(unmet_inequality(inequality, problem, scope) for inequality in inequalities):
            return candidate
    return None


def least_parameters(
    claim: Claim,
    problem: Problem,
    values: Mapping[str, Real],
    schedule: Schedule | None = None,
    *,
    room: Mapping[str, float] | None = None,
) -> dict[str, Real] | None:
    """The best end of each of `parameter_limits`: the least value, or the largest of one that may shrink."""
    limits = parameter_limits(claim, problem, values, schedule, room=room)
    if limits is None:
        return None
    return {name: low if high == math.inf else high for name, (low, high) in limits.items()}
