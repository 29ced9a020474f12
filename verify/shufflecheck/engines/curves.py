"""`run --exact`: the expectation of each measure after every epoch, right to the digits that are kept, or refused."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import arb

from shufflecheck.engines.costs import path_count, paths_seconds
from shufflecheck.engines.exact import MAX_SECONDS, Exact
from shufflecheck.engines.moments import Numbers, arithmetic_of
from shufflecheck.engines.quantity import Quantity, checkpoints
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.paths import MAX_DRAWS, Paths, all_paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.plan import Plan
from shufflecheck.language.symmetry import treats_components_alike
from shufflecheck.methods.on_arrays import PythonInterpreter
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, lift

MAX_LISTED_EPOCHS = 10**5
LEAST_DIGITS = 6
_PRECISIONS = (256, 1536, 6144, 24576)
_SECONDS_FOR_ALL_DIGITS = 0.6


@dataclass(frozen=True)
class Curves:
    epochs: Array
    means: dict[str, Array]
    engine: str


def _counts(problem: Problem, plan: Plan) -> list[int]:
    method = plan.method
    alike = isinstance(method, WrittenMethod) and all(map(treats_components_alike, method.program.expressions()))
    return problem.counts if alike else [1] * problem.n


def paths_in(problem: Problem, plan: Plan) -> float:
    """About how many the order has."""
    return path_count(Clock(plan, problem.n, plan.epochs), _counts(problem, plan), tables=bool(plan.method.tables))


def is_random(problem: Problem, plan: Plan) -> bool:
    return plan.order.random and problem.n > 1 and (len(_counts(problem, plan)) > 1 or bool(plan.method.tables))


def points_along(stepper: Stepper, paths: Paths) -> Array:  # type: ignore[type-arg]
    """(paths, ticks + 1, d): the point at the start and after every tick."""
    clock, points = stepper.clock, []
    for time, state in stepper.states(paths):
        if time.settled and time.steps % clock.per_tick == 0:
            blocks = [np.asarray(state[name]) for name in clock.plan.method.iterates]
            points.append(
                np.hstack([np.broadcast_to(block, (len(paths.weights), block.shape[-1])) for block in blocks])
            )
    return np.stack(points, axis=1)


def path_curves(problem: Problem, plan: Plan, numbers: Numbers = "floats") -> dict[str, Array]:
    """From the reference run along every path."""
    clock = Clock(plan, problem.n, plan.epochs)
    paths = all_paths(clock, _counts(problem, plan), tables=bool(plan.method.tables))
    if isinstance(plan.method, WrittenMethod):
        points = points_along(Stepper(problem, clock, arithmetic_of(numbers), in_balls=numbers == "balls"), paths)
    else:
        stepper = Stepper(problem, clock, FLOATS, lines=PythonInterpreter(plan.method))
        each = (Paths(tuple(rows[at : at + 1] for rows in paths.cycle)) for at in range(len(paths.weights)))
        points = np.concatenate([points_along(stepper, path) for path in each])
    probabilities, measures = paths.probabilities(numbers != "floats"), problem.measures(points.reshape(-1, problem.d))
    return {name: probabilities @ values.reshape(len(points), -1) for name, values in measures.items()}


def _certain_float(value: object) -> float | None:
    """A ball's value, rounded to the digits that it settles. None if those are too few."""
    ball = arb(value)
    middle = float(ball.mid())
    bits = ball.rel_accuracy_bits()
    if not ball.is_finite():
        return None
    if bits >= 53 or (math.isinf(middle) and bits > 2):
        return middle
    if abs(ball) < 5e-324:
        return 0.0
    digits = int(bits * math.log10(2)) - 1
    return float(f"{middle:.{digits - 1}e}") if digits >= LEAST_DIGITS else None


def _certain(curves: dict[str, Array]) -> dict[str, Array] | None:
    floats = {name: [_certain_float(value) for value in curve] for name, curve in curves.items()}
    if any(None in curve for curve in floats.values()):
        return None
    return {name: np.array(curve) for name, curve in floats.items()}


def _from_moments(problem: Problem, plan: Plan, epochs: Array, numbers: Numbers) -> dict[str, Array]:
    engine = Exact(problem, plan, numbers)
    if len(epochs) > plan.epochs:
        return engine.curves()
    return {name: engine.values(Quantity(name), epochs.tolist()) for name in engine.measures}


Attempt = tuple[float, int, str, Callable[[], dict[str, Array]]]


def _attempts(problem: Problem, plan: Plan, epochs: Array, reasons: list[str]) -> Iterator[Attempt]:
    """Each with its cost, its precision and its engine's name."""

    def rising(seconds: float, name: str, compute: Callable[[], dict[str, Array]]) -> list[Attempt]:
        return [(seconds * (1 + (bits / 3000) ** 1.6), bits, name, compute) for bits in _PRECISIONS]

    try:
        bounded, balls = Exact(problem, plan, "bounded"), Exact(problem, plan, "balls")
    except Unsupported as reason:
        reasons.append(str(reason))
    else:
        listed = len(epochs) > plan.epochs
        seconds = [engine.curve_seconds() if listed else engine.seconds(len(epochs)) for engine in (bounded, balls)]
        yield from rising(seconds[1], "moments", partial(_from_moments, problem, plan, epochs, "balls"))
        if seconds[1] > _SECONDS_FOR_ALL_DIGITS:
            yield seconds[0], _PRECISIONS[0], "moments", partial(_from_moments, problem, plan, epochs, "bounded")
    if problem.rigorous and isinstance(plan.method, WrittenMethod) and len(epochs) > plan.epochs:
        paths, clock = paths_in(problem, plan), Clock(plan, problem.n, plan.epochs)
        name = "enumeration" if paths > 1 else "reference"
        each = paths_seconds(problem, clock, paths, 4 * plan.epochs, "balls")
        yield from rising(each + _SECONDS_FOR_ALL_DIGITS, name, partial(path_curves, problem, plan, "balls"))
        if each < 0.5:
            yield 10 * each + 2, _PRECISIONS[-2], name, partial(path_curves, problem, plan, "rationals")


def _twice_in_floats(problem: Problem, plan: Plan) -> Curves | None:
    """Where there are no intervals, as for a user's own code: a run that a nudge of its start leaves as it is."""
    paths, clock = paths_in(problem, plan), Clock(plan, problem.n, plan.epochs)

    def curves(begun: Problem) -> dict[str, Array]:
        if is_random(problem, plan):
            return path_curves(begun, plan)
        from shufflecheck.engines.sampling import sample

        return sample(begun, plan, range(1)).mean

    if is_random(problem, plan) and (paths * clock.steps * 1e-4 > MAX_SECONDS or paths * clock.steps > MAX_DRAWS):
        return None
    first = curves(problem)
    second = curves(problem.with_start(lift(problem.start, False) * (1 + 1e-13) + 1e-150))
    for name, curve in first.items():
        finite = np.isfinite(curve)
        # Far below where it began, a measure has reached the floor that rounding sets.
        floor = name != "loss" and np.any(np.abs(curve[finite]) < 1e-20 * abs(curve[0]))
        if floor or not np.allclose(curve[finite], second[name][finite], rtol=10.0**-LEAST_DIGITS, atol=1e-250):
            raise TooLarge(
                f"no exact values: float64 loses the digits of {name}, and intervals cannot follow this run. "
                "Use fewer epochs, or leave out --exact"
            )
    name = "enumeration" if is_random(problem, plan) else "float64"
    return Curves(np.arange(plan.epochs + 1), {k: np.where(np.isnan(v), np.inf, v) for k, v in first.items()}, name)


def exact_curves(problem: Problem, plan: Plan) -> Curves:
    epochs = np.arange(plan.epochs + 1) if plan.epochs <= MAX_LISTED_EPOCHS or not plan.schedule.constant else None
    if epochs is None:
        epochs = np.array([0, *checkpoints(plan.epochs, 50)])
    reasons: list[str] = []
    limit = MAX_SECONDS if is_random(problem, plan) or len(epochs) <= plan.epochs else MAX_SECONDS / 10
    imprecise = False
    with np.errstate(all="ignore"):
        for seconds, bits, name, compute in sorted(_attempts(problem, plan, epochs, reasons), key=lambda a: a[0]):
            with suppress(Unsupported, TooLarge), working_precision(bits):
                if seconds > (MAX_SECONDS if name == "moments" and imprecise else limit):
                    continue
                if (means := _certain(compute())) is not None:
                    return Curves(epochs, means, name)
                imprecise = True
        if (curves := _twice_in_floats(problem, plan) if plan.epochs <= 10**7 else None) is not None:
            return curves
    reason = reasons[0] if reasons else "its moments would take too long"
    if imprecise:
        reason = f"its moments cannot be held to {LEAST_DIGITS} digits"
    raise TooLarge(
        f"no exact expectation at this size: {reason}, and there are too many orders to enumerate. "
        "Use fewer components or epochs, or sample with --seeds"
    )
