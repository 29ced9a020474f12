"""The two sides of a claim on an instance, in float64."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shufflecheck.engines.choice import ByMoments
from shufflecheck.kernel.runs.clock import Clock, OutsideRun
from shufflecheck.kernel.runs.history import History, clock_of, interchangeable
from shufflecheck.kernel.runs.paths import Paths, all_paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope
from shufflecheck.language.expr import EVERY_COMPONENT
from shufflecheck.language.formula import Formula, Inequality
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.search.costs import Size
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array


@dataclass(frozen=True)
class Estimate:
    value: float
    bound: float
    seconds: float
    error: float | None = None
    """The standard error of value − bound, if they come from a sample of the paths."""
    history: History[Float] | None = None
    """If the run was interpreted."""
    peak: tuple[float, int] | None = None
    """The best score of a compiled run at any horizon, and by how many ticks that is earlier."""


_SHORT = {"n": 8, "T": 2, "t": 1}
_PATHS: dict[tuple[object, ...], Paths] = {}


def _paths(problem: Problem, setting: Setting, clock: Clock) -> Paths:
    claim, plan = setting.claim, setting.plan
    counts, tables = interchangeable(problem, claim), bool(claim.method.tables)
    if not plan.order.random or len(counts) + tables == 1:
        return all_paths(clock, counts, tables=tables)
    key = (plan.order.kind, plan.clock, plan.batch, clock.ticks, tuple(counts), tables)
    if key not in _PATHS:
        if len(_PATHS) > 2000:
            _PATHS.clear()
        _PATHS[key] = all_paths(clock, counts, tables=tables)
    return _PATHS[key]


def _nearly_holds(inequality: Inequality, setting: Setting, scope: Scope[Float]) -> bool:
    """On every path, for every component and at every tick."""
    for t in range(setting.ticks + 1 if inequality.every_tick else 1):
        for j in range(1, setting.n + 1 if inequality.every_component else 2):
            check_time()
            here = scope.with_indices({"t": np.float64(t), EVERY_COMPONENT: np.float64(j)})
            with suppress(OutsideRun):
                small, large = inequality.small.floats(here), inequality.large.floats(here)
                miss = np.abs(small - large) if inequality.relation == "==" else small - large
                if not np.all(miss <= 1e-14 * np.abs(large)):
                    return False
    return True


def interpreted(problem: Problem, setting: Setting, seconds: float) -> Estimate:
    """Along every path."""
    claim, clock = setting.claim, clock_of(setting)
    history = History(setting, Stepper(problem, clock, FLOATS), _paths(problem, setting, clock))
    for inequality in claim.written_out:
        if inequality.on_the_run and not _nearly_holds(inequality, setting, history.scope):
            raise Inapplicable(f"the assumption {inequality.text} fails")
    value, bound = (float(history.mean(side.floats(history.scope))) for side in (claim.quantity, claim.bound))
    return Estimate(value, bound, seconds, history=history)


def standing_still(problem: Problem, setting: Setting, formula: Formula, point: Array, jitter: float = 0.0) -> float:
    """The formula on a short run that starts at the point, and never moves by more than a few times the `jitter`."""
    clock = Clock(setting.plan, setting.n, 0)
    stepper = Stepper(problem, clock, FLOATS)
    state = (stepper if point is problem.start else Stepper(problem.with_start(point), clock, FLOATS)).start()

    def past(slot: str, tick: Float, inner: Float | None, entry: Float | None) -> Float:
        value = state[slot]
        return (value[0] if isinstance(value, tuple) else value) + jitter * (1 + (tick + (inner or 0)) % 3)

    of_the_run: dict[str, Callable[..., Float]]
    of_the_run = {PAST: past, "pick": lambda *_: np.float64(1), "Expect": lambda value: value}
    scope = setting.scope(FLOATS).with_oracles({**stepper.scope.oracles, **of_the_run})
    short = {name: np.minimum(scope[name], most) for name, most in _SHORT.items() if name in scope.names}
    return float(np.ravel(formula.floats(scope | short))[0])


def varying_tick(claim: Claim) -> str:
    """The name that says how far into the run the claim looks."""
    return "t" if claim.lemma else "T"


def compiled(problem: Problem, setting: Setting, seconds: float, *, horizons: int) -> Estimate:
    """Along every path. It also looks at about so many earlier horizons of the same runs."""
    from shufflecheck.engines.sides import sides

    listed, weights, clock = None, np.ones(1), clock_of(setting)
    if Size.of(problem, setting).paths > 1:
        paths = _paths(problem, setting, clock)
        listed, weights = paths.listed(clock), paths.probabilities(exact=False)
    name = varying_tick(setting.claim)
    last = int(setting.values[name])
    ticks = range(last, 0, -max(last // horizons, 1))[horizons - 1 :: -1] or range(last, last + 1)
    found = sides(problem, setting, paths=listed, weights=weights, over=(name, ticks), long=False)
    values, bounds = weights @ found.quantity, weights @ found.bound
    scores = np.nan_to_num(np.log(values / bounds), nan=-np.inf, posinf=-np.inf)
    best = int(np.argmax(scores))
    return Estimate(float(values[-1]), float(bounds[-1]), seconds, peak=(float(scores[best]), last - ticks[best]))


def sampled(problem: Problem, setting: Setting, seconds: float, paths: int, seed: int) -> Estimate:
    from shufflecheck.engines.sides import sides

    found = sides(problem, setting, range(paths), seed=seed, long=False)
    error = float(np.std(found.quantity - found.bound, ddof=1)) / math.sqrt(paths)
    return Estimate(float(found.quantity.mean()), float(found.bound.mean()), seconds, error)


def _seconds_for_batches(problem: Problem, batch: int) -> float:
    """The moments weigh every mixture of kinds that a batch can be, in rationals."""
    if batch == 1:
        return 0.0
    return min(math.comb(batch + len(problem.counts) - 1, batch), 10**9) * 1e-5 * (1 + batch / 20)


def by_moments(problem: Problem, setting: Setting, budget: float) -> Estimate | float:
    """Or else what that would cost, which is infinite if the run is not affine or the claim is not quadratic."""
    engine = ByMoments(problem, setting)
    try:
        engine.require_supported("floats")
        seconds = engine.seconds("floats") + _seconds_for_batches(problem, setting.batch)
        if seconds > budget:
            return seconds
        value, bound = np.array(engine.evaluate("floats"), dtype=float).ravel()
    except (Unsupported, TooLarge):
        return math.inf
    return Estimate(float(value), float(bound), seconds)
