"""Many runs of one plan, on all cores, reduced as they go: memory does not grow with runs × epochs."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from shufflecheck.engines.compiled import Compiled, condensed
from shufflecheck.engines.permutations import epoch_orders
from shufflecheck.engines.quantity import Quantity
from shufflecheck.engines.reference import Reference
from shufflecheck.execution.workers import cores, one_blas_thread
from shufflecheck.language.plan import MAX_STEPPED_EPOCHS
from shufflecheck.methods import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported, unknown
from shufflecheck_problems.rational import Array

ENGINES = ("compiled", "reference")
MAX_STEPS = 10**12
_POINTS_AT_ONCE = 2**17
_WORK_AT_ONCE = 2 * 10**8


class _Plain:
    """The reference engine, with `Compiled`'s interface."""

    lanes = 1

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self._problem, self._plan, self._seed = problem, plan, seed

    def start(self, runs: range) -> list[Any]:
        return [Reference(self._problem, self._plan).start() for _ in runs]

    def advance(self, states: Any, runs: range, epochs: range, cycle: Array | None = None) -> tuple[Array, float]:
        engine, points = Reference(self._problem, self._plan), []
        for index, run in enumerate(runs):
            drawn = epoch_orders(self._plan.order, self._problem.n, epochs, seed=self._seed, run=run)
            for epoch, indices in zip(epochs, drawn, strict=True):
                chosen = indices if cycle is None else cycle[epoch % len(cycle)]
                states[index] = engine.epoch(states[index], chosen, epoch + 1)
                points.append(engine.point(states[index]))
        return np.reshape(points, (len(runs), len(epochs), -1)), engine.reach


def stepper(
    problem: Problem, plan: Plan, *, engine: str | None = None, seed: int = 0, runs: int = 1, track: bool = False
) -> Compiled | _Plain:
    """The named engine; by default the compiled one wherever it can run."""
    if engine not in (None, *ENGINES):
        raise unknown("engine", str(engine), ENGINES)
    if plan.epochs > MAX_STEPPED_EPOCHS or runs * plan.epochs * problem.n > MAX_STEPS:
        raise TooLarge(f"sampling is limited to {MAX_STEPPED_EPOCHS:,} epochs and {MAX_STEPS:,} steps in all")
    if engine != "reference":
        try:
            return Compiled(problem, plan, seed=seed, runs=runs, track=track)
        except Unsupported:
            if engine == "compiled":
                raise
    return _Plain(problem, plan, seed)


@dataclass
class Sample:
    runs: int
    mean: dict[str, Array]
    """Each measure at the start and after every epoch; inf from where a run has diverged."""
    scatter: dict[str, Array]
    """The sums of squared deviations from `mean`."""
    values: Array
    """(runs, horizons): each run's quantity, if one was asked for. Where a run has left float64's
    range it is inf."""
    reach: float
    engine: str

    def joined(self, other: "Sample") -> "Sample":
        runs, mean, scatter = self.runs + other.runs, {}, {}
        with np.errstate(all="ignore"):
            for name, own in self.mean.items():
                mean[name] = own * (self.runs / runs) + other.mean[name] * (other.runs / runs)
                between = (own - other.mean[name]) ** 2 * (self.runs * other.runs / runs)
                scatter[name] = self.scatter[name] + other.scatter[name] + between
        values = np.concatenate([self.values, other.values])
        return Sample(runs, mean, scatter, values, max(self.reach, other.reach), self.engine)


def measured(problem: Problem, points: Array) -> dict[str, Array]:
    """The measures of (runs, epochs, d) points, with inf where they cannot be computed."""
    measures = problem.measures(points.reshape(-1, problem.d))
    return {name: np.where(np.isnan(v), np.inf, v).reshape(points.shape[:2]) for name, v in measures.items()}


def sample(
    problem: Problem,
    plan: Plan,
    runs: range,
    *,
    seed: int = 0,
    engine: str | None = None,
    quantity: Quantity | None = None,
    horizons: Sequence[int] = (),
    track: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Sample:
    """Run k of a seed is the same on every engine, in every batch of runs and at any thread count."""
    problem = condensed(problem, plan)
    machine = stepper(problem, plan, engine=engine, seed=seed, runs=len(runs), track=track)
    epoch_work = problem.n * (problem.d + 20) * (1 if isinstance(machine, Compiled) else 1000)
    together = max(1, min(_POINTS_AT_ONCE // (plan.epochs * problem.d), 10**7 // (plan.epochs * epoch_work)))
    span = max(1, min(_POINTS_AT_ONCE // problem.d, _WORK_AT_ONCE // epoch_work))
    steps, wanted = plan.schedule.steps(plan.epochs), np.array(horizons or [plan.epochs])
    first = measured(problem, problem.start.astype(float)[None, None])
    stop, done = threading.Event(), [0]

    def reduced(parts: dict[str, list[Array]], reach: float) -> Sample:
        curves = {name: np.hstack(blocks) for name, blocks in parts.items()}
        mean = {name: curve.mean(axis=0) for name, curve in curves.items()}
        scatter = {name: np.square(curve - mean[name]).sum(axis=0) for name, curve in curves.items()}
        count = len(next(iter(curves.values())))
        values = quantity.of(curves[quantity.measure], steps, wanted) if quantity else np.empty((count, 0))
        return Sample(count, mean, scatter, values, reach, "compiled" if isinstance(machine, Compiled) else "reference")

    def some(task: range) -> list[Sample]:
        """One sample for each group of `together` runs. The groups fix how sums are rounded; tasks do not."""
        states, reach = machine.start(task), 0.0
        groups = [slice(at, at + together) for at in range(0, len(task), together)]
        parts = [{name: [np.repeat(v, len(task[g]), axis=0)] for name, v in first.items()} for g in groups]
        with np.errstate(all="ignore"):
            for begin in range(0, plan.epochs, span):
                if stop.is_set():
                    raise InterruptedError
                epochs = range(begin, min(begin + span, plan.epochs))
                points, distance = machine.advance(states, task, epochs)
                reach = max(reach, distance)
                for group, part in zip(groups, parts, strict=True):
                    for name, values in measured(problem, points[group]).items():
                        part[name].append(values)
                done[0] += len(task) * len(epochs)
                progress(done[0] / (len(runs) * plan.epochs))
            return [reduced(part, reach) for part in parts]

    threads = cores() if isinstance(machine, Compiled) else 1
    size = together * max(1, min(machine.lanes, len(runs) // threads) // together)
    tasks = [runs[at : at + size] for at in range(0, len(runs), size)]
    # BLAS rounds differently with threads of its own.
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        batches = (tasks[at : at + 16 * threads] for at in range(0, len(tasks), 16 * threads))
        results = map(some, tasks) if len(tasks) == 1 else chain.from_iterable(pool.map(some, b) for b in batches)
        try:
            return reduce(Sample.joined, chain.from_iterable(results))
        finally:
            stop.set()
