"""The specialised loop: the fastest one, for a method that treats each coordinate on its own.

It is compiled for one method and one family, and gives the state at the ends of epochs. `loop.py` takes the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numba
import numpy as np
import sympy

import shufflecheck_problems as problems
from shufflecheck.engines.jit import generated
from shufflecheck.engines.kernel_source import LANES, Variant, kernel_source, rows_of
from shufflecheck.engines.permutations import Draws
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.deadline import check_time
from shufflecheck.methods import Plan
from shufflecheck.methods.formulas import COEFFICIENT, Formulas, formulas
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Array

_POINTS_AT_ONCE = 2**19
_WORK_AT_ONCE = 10**9


def _family(problem: Problem) -> tuple[Variant, tuple[Any, ...]]:
    """The parts of the loop that this problem needs, and the data that they read."""
    if type(problem).gradient.__module__.rpartition(".")[0] != problems.__name__:
        raise Unsupported("the compiled engine cannot run a gradient that is written in Python")
    if isinstance(problem, Piecewise):
        springs, pulls, response = np.zeros(1), np.zeros(1), 0.0
        if isinstance(problem, PiecewiseGame):
            springs = float(problem.curvature) * np.array(problem.scales, dtype=float)
            pulls, response = np.array(problem.pulls, dtype=float), float(problem.response)
        return Variant("add_piecewise"), (problem.kind_ends, *problem.ramps(False), springs, pulls, response)
    if isinstance(problem, problems.Quadratic):
        stride = np.uint64(not problem.shared)
        return Variant("add_quadratic"), (problem.hessians.ravel(), problem.offsets.ravel(), stride)
    if isinstance(problem, problems.Separable):
        coupling = (getattr(problem, "curvature", 0.0), getattr(problem, "response", 0.0), problem.blocks[0].stop)
        return Variant("add_separable", shape=problem.shape_name), (problem.scales, problem.tilts, *coupling)
    if isinstance(problem, problems.Logistic | problems.LeastSquares):
        X = problem.compact
        if isinstance(X, np.ndarray):
            rows: tuple[Array, ...] = (X.ravel(), problem.y)
            variant = Variant("add_dense_row", "squared_slope", prefetch="prefetch_dense")
        else:
            rows = X.indptr.astype(np.uint32), X.indices.astype(np.uint32), X.data, problem.y
            variant = Variant("add_row", "squared_slope", prefetch="prefetch_rows")
        if isinstance(problem, problems.Logistic):
            return replace(variant, slope="logistic_slope", common="common_penalty"), (*rows, float(problem.penalty))
        return variant, (*rows, 0.0)
    raise Unsupported("the compiled engine cannot run a gradient that is written in Python")


def condensed(problem: Problem, plan: Plan) -> Problem:
    """A problem with the same measures under this plan, in which features that never occur cost nothing."""
    if not isinstance(problem, problems.Logistic | problems.LeastSquares) or problem.condensed is problem:
        return problem
    try:
        # A method that has formulas treats each coordinate on its own.
        method = formulas(plan.method, coefficients=True)
        _family(problem.condensed)
    except Unsupported:
        return problem
    return problem if "d" in method.coefficients else problem.condensed


@cache
def _without_divisions(method: Formulas) -> tuple[Formulas, Callable[..., list[float]]]:
    """With the reciprocal of each constant divisor as one more coefficient, and a function that gives those.

    LLVM would turn a product with a reciprocal back into a division in every coordinate."""
    symbols = sympy.symbols([f"{COEFFICIENT}{place}" for place in range(len(method.coefficients))])
    powers = {power for part in method.step for power in part.atoms(sympy.Pow) if power.exp.is_negative}
    reciprocals = sorted((p for p in powers if p.free_symbols and p.free_symbols <= set(symbols)), key=str)
    if not reciprocals:
        return method, lambda *_: []
    names = {power: sympy.Symbol(f"{COEFFICIENT}{place}") for place, power in enumerate(reciprocals, len(symbols))}
    step = tuple(part.xreplace(names) for part in method.step)
    longer = replace(method, step=step, coefficients=(*method.coefficients, *map(str, reciprocals)))
    return longer, sympy.lambdify(symbols, reciprocals, "numpy")


@cache
def _kernel(method: Formulas, variant: Variant) -> Any:
    return generated(kernel_source(method, variant))


class Compiled:
    """`runs` is how many will be made: a long job is worth a loop of its own for its dimension."""

    name = "compiled"

    def __init__(
        self, problem: Problem, clock: Clock, watched: tuple[str, ...], *, runs: int = 1, track: bool = False
    ) -> None:
        plan = clock.plan
        if numba.config.DISABLE_JIT:
            raise Unsupported("NUMBA_DISABLE_JIT has turned the compiled engine off")
        if plan.clock == "steps" and (not plan.schedule.constant or problem.n % plan.batch):
            raise Unsupported("the specialised loop has one step size for each epoch")
        method, (variant, self._data) = formulas(plan.method, coefficients=True), _family(problem)
        split, steps = problem.blocks[0].stop, runs * clock.steps * plan.batch
        unroll = isinstance(problem, Piecewise) or (problem.d <= 1024 and steps >= 10**6)
        sizes = (split, problem.d) if unroll else None
        quicker, reciprocals = _without_divisions(method)
        self._advance = _kernel(quicker, replace(variant, sizes=sizes, batched=plan.batch > 1, track=track))
        self._rows, self._start = max(rows_of(method).values()) + 1, problem.start.astype(float)
        self.lanes = LANES if problem.d <= 64 else 1
        self._arrays = self._rows + 2 * len(method.queries)
        self._per_epoch = clock.per_epoch
        self._watched = list(dict.fromkeys(rows_of(method)[name] for name in watched))

        stepper = Stepper(problem, clock, FLOATS)
        self._steps = np.full(clock.epochs, stepper.scope.oracle("eta")(np.arange(1.0, clock.epochs + 1)))
        values = [stepper.scope[name] for name in method.coefficients]
        with np.errstate(all="ignore"):
            coefficients = np.array([*values, *reciprocals(*values)], dtype=float)
        self._scalars = float(plan.beta), float(plan.ratio), coefficients, split, self._start
        first, self._first = stepper.start(), np.zeros((self._rows + 1, problem.d))
        for name, row in rows_of(method).items():
            self._first[row, problem.blocks[plan.method.slots[name]]] = first[name]
        self.width = self._first.size

    def start(self, runs: range) -> Array:
        """The last row holds the squared reach."""
        return np.repeat(self._first[None], len(runs), axis=0)

    def reach(self, states: Array) -> float:
        return float(np.sqrt(states[:, -1, 0].max()))

    def record(self, states: Array, runs: range, done: int, times: Array, draws: Draws) -> Array:
        """Only for times at which an epoch has ended. The loop gives only points, so it stops for a buffer."""
        if self._watched == [0]:
            return self._points(states, runs, done, times, draws)
        records = np.empty((len(runs), len(times), len(self._watched), len(self._start)))
        for place, time in enumerate(times.tolist()):
            self._points(states, runs, done, times[place : place + 1], draws)
            records[:, place], done = states[:, self._watched], time // 2
        return records.reshape(len(runs), len(times), -1)

    def _points(self, states: Array, runs: range, done: int, times: Array, draws: Draws) -> Array:
        d, wanted, first = len(self._start), times // (2 * self._per_epoch), max(done, 0) // self._per_epoch
        # The loop writes straight into the records where it can, since fresh memory is slow.
        records = np.empty((len(runs), len(times), d))
        if wanted[0] <= first:
            records[:, 0] = self._start
        lanes = min(self.lanes, len(runs))
        scratch = np.empty((lanes, draws.n), np.uint32), np.empty((self._arrays, lanes * d)), np.zeros(draws.n, bool)
        reach = states[:, -1, 0].copy()
        stride = 1 + min(_POINTS_AT_ONCE // d, _WORK_AT_ONCE // (draws.n * (d + 10))) // len(runs)
        for begin in range(first, wanted[-1], stride):
            check_time()
            steps = self._steps[begin : min(begin + stride, wanted[-1])]
            all_wanted = len(steps) == len(times) and wanted[0] == begin + 1 and wanted[-1] == begin + len(steps)
            points = records if all_wanted else np.empty((len(runs), len(steps), d))
            self._advance(self._data, states, points, reach, *scratch, steps, begin, *draws, runs.start, *self._scalars)
            if all_wanted:
                break
            now = slice(*wanted.searchsorted([begin + 1, begin + len(steps) + 1]))
            records[:, now] = points[:, wanted[now] - begin - 1]
        states[:, -1, 0] = reach
        return records
