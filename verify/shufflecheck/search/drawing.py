"""A picture of an instance: the path of one run, on the graph or on the contours of its objective."""

from contextlib import suppress
from itertools import islice

import numpy as np

from shufflecheck.engines.permutations import epoch_orders
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.paths import Paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.rational import Array
from shufflecheck_reports.schema import Contour, Figure, Plot, Series

_MOST_STEPS = 3000
_MOST_POINTS = 400
_GRID = 41


def _path(problem: Problem, setting: Setting) -> tuple[Array, str]:
    """The iterate after each step, up to where it overflows, and what to call that."""
    clock = Clock(setting.plan, problem.n, max(setting.reach, 1))
    steps = min(clock.steps, _MOST_STEPS)
    places = np.arange(clock.per_epoch * setting.batch) % problem.n
    orders = epoch_orders(setting.order, problem.n, range(clock.epoch_of(steps)), seed=0, run=0)
    states = Stepper(problem, clock, FLOATS).states(Paths(tuple(np.asarray(order)[None, places] for order in orders)))
    settled = (state for time, state in states if time.settled)
    iterates = setting.claim.method.iterates
    points = np.array(
        [np.concatenate([np.ravel(state[name]) for name in iterates]) for state in islice(settled, steps + 1)]
    )
    points = points[np.cumprod(np.abs(points).max(axis=1) < 1e100).astype(bool)]
    name = "one run" if setting.order.random and problem.n > 1 else "the run"
    if len(points) <= clock.steps:
        name = f"the first {len(points) - 1:,} steps of {name}"
    return points[:: -(-len(points) // _MOST_POINTS)], name


def _axis(values: Array, least_width: float) -> Array:
    middle, width = (values.max() + values.min()) / 2, max(np.ptp(values), least_width) or 1.0
    return np.linspace(middle - 0.65 * width, middle + 0.65 * width, _GRID)


def _heights(problem: Problem, points: Array) -> list[float | None]:
    heights = problem.mean_value(points) + problem.regulariser_value(points)
    return [float(height) if np.isfinite(height) else None for height in heights]


def _on_a_line(problem: Problem, path: Array, name: str, solutions: Array) -> Plot:
    axis = _axis(np.concatenate([path, solutions]), 0.0)
    series = [
        Series(label="the objective", x=axis.tolist(), y=_heights(problem, axis[:, None])),
        Series(label=name, x=path[:, 0].tolist(), y=_heights(problem, path), style="line-points"),
        Series(label="the start", x=path[0].tolist(), y=_heights(problem, path[:1]), style="points"),
    ]
    return Plot(
        title="The path on the objective", x_label="w", y_label="value", series=series, log_x=False, log_y=False
    )


def _in_a_plane(problem: Problem, path: Array, name: str, solutions: Array) -> Contour:
    """In more than two dimensions, it is the plane through the solution that lies nearest to the path."""
    origin, basis, caption = np.zeros(2), np.eye(2), ""
    labels = ("x", "y") if problem.game else ("w₁", "w₂")
    if problem.d > 2:
        origin = solutions[0] if len(solutions) else path[0]
        basis = np.linalg.svd(path - origin)[2][:2]
        labels = "the path's first principal direction", "its second"
        caption = f"The instance has {problem.d} dimensions. The path is projected on the plane nearest to it."
    flat, marks = (path - origin) @ basis.T, (solutions - origin) @ basis.T
    shown = np.concatenate([flat, marks])
    x, y = (_axis(values, 0.3 * np.ptp(shown, axis=0).max()) for values in shown.T)
    paths = [Series(label=name, x=flat[:, 0].tolist(), y=flat[:, 1].tolist(), style="line-points")]
    paths += [Series(label="the solution", x=[mark[0]], y=[mark[1]], style="points") for mark in marks]
    return Contour(
        title="The path on the contours of " + ("F(x, y)" if problem.game else "the objective"),
        x_label=labels[0],
        y_label=labels[1],
        x=x.tolist(),
        y=y.tolist(),
        z=[_heights(problem, origin + x[:, None] * basis[0] + height * basis[1]) for height in y],
        paths=paths,
        caption=caption,
    )


def picture(problem: Problem, setting: Setting) -> Figure | None:
    """None if the run cannot be made in floats."""
    solutions = np.zeros((0, problem.d))
    with suppress(Unsupported):
        solutions = problem.solution(False)[None]
    with np.errstate(all="ignore"), suppress(InputError):
        path, name = _path(problem, setting)
        if len(path):
            return (_on_a_line if problem.d == 1 else _in_a_plane)(problem, path, name, solutions)
    return None
