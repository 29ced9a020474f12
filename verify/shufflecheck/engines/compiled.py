"""The compiled engine: generates the loop for a method and a family, and keeps it on disk."""

from dataclasses import replace
from functools import cache
from typing import Any

import numba
import numpy as np

import shufflecheck_problems as problems
from shufflecheck.engines.jit import generated
from shufflecheck.engines.kernel_source import LANES, Variant, kernel_source, rows_of
from shufflecheck.engines.permutations import draws_of, listed_draws
from shufflecheck.methods import Plan
from shufflecheck.methods.formulas import Formulas, formulas
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Array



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
        formulas(plan.method)
        _family(problem.condensed)
    except Unsupported:
        return problem
    return problem.condensed


@cache
def _kernel(method: Formulas, variant: Variant) -> Any:
    return generated(kernel_source(method, variant))


class Compiled:
    """`runs` is how many will be made: a long job is worth a loop of its own for its dimension."""

    def __init__(self, problem: Problem, plan: Plan, *, seed: int = 0, runs: int = 1, track: bool = False) -> None:
        if numba.config.DISABLE_JIT:
            raise Unsupported("NUMBA_DISABLE_JIT has turned the compiled engine off")
        method, (variant, self._data) = formulas(plan.method), _family(problem)
        split, steps = problem.blocks[0].stop, runs * plan.epochs * problem.n
        unroll = isinstance(problem, Piecewise) or (problem.d <= 1024 and steps >= 10**6)
        sizes = (split, problem.d) if unroll else None
        self._advance = _kernel(method, replace(variant, sizes=sizes, batched=plan.batch > 1, track=track))
        self._rows, self._start = max(rows_of(method).values()) + 1, problem.start.astype(float)
        self._method, self._blocks = plan.method, problem.blocks
        self.lanes = LANES if problem.d <= 64 else 1
        self._arrays = self._rows + 2 * len(method.queries)
        self._steps = plan.schedule.steps(plan.epochs)
        self._draws = draws_of(plan.order, problem.n, plan.batch, plan.epochs, seed)
        self._scalars = float(plan.beta), float(plan.ratio), np.zeros(0), split, self._start

    def start(self, runs: range) -> Array:
        states = np.zeros((len(runs), self._rows, len(self._start)))
        first = self._method.init(*(self._start[block] for block in self._blocks))
        for name, row in rows_of(formulas(self._method)).items():
            states[:, row, self._blocks[self._method.slots[name]]] = getattr(first, name)
        return states

    def advance(self, states: Any, runs: range, epochs: range, cycle: Array | None = None) -> tuple[Array, float]:
        """Moves `states` through these epochs, counted from 0, in the plan's order or else in `cycle`'s.

        Gives the point after each, as (runs, epochs, d), and with `track` the farthest distance from the start."""
        points, reach = np.empty((len(runs), len(epochs), len(self._start))), np.zeros(len(runs))
        n, batch = self._draws.n, self._draws.batch
        draws = self._draws if cycle is None else listed_draws(cycle[None], n, batch, epochs.stop)
        steps = self._steps[epochs.start : epochs.stop]
        lanes = min(self.lanes, len(runs))
        scratch = np.empty((lanes, n), np.uint32), np.empty((self._arrays, lanes * len(self._start))), np.zeros(n, bool)
        self._advance(
            self._data, states, points, reach, *scratch, steps, epochs.start, *draws, runs.start, *self._scalars
        )
        return points, float(np.sqrt(reach.max()))
