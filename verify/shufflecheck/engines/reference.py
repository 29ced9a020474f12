"""The reference run in float64, along epochs that are given."""

from collections.abc import Iterable, Sequence

import numpy as np

from shufflecheck.engines.curves import points_along
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.paths import Paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.plan import Plan
from shufflecheck.methods.on_arrays import PythonInterpreter
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array


def trajectory(problem: Problem, plan: Plan, cycle: Iterable[Sequence[int] | Array]) -> Array:
    """The start and the point after each tick, one a row, when the epochs go through `cycle` again and again."""
    lines = None if isinstance(plan.method, WrittenMethod) else PythonInterpreter(plan.method)
    stepper = Stepper(problem, Clock(plan, problem.n, plan.epochs), FLOATS, lines=lines)
    return np.asarray(points_along(stepper, Paths(tuple(np.array([epoch]) for epoch in cycle)))[0])
