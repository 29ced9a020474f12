"""Many runs of one plan, on all cores, reduced as they go: memory does not grow with runs × epochs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np

from shufflecheck.engines.compiled import condensed
from shufflecheck.engines.machine import NEW, States, ends_of_epochs
from shufflecheck.engines.machines import check_stop, in_threads, machine_for
from shufflecheck.engines.permutations import draws_of, listed_draws
from shufflecheck.engines.quantity import Quantity
from shufflecheck.execution.workers import cores
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.methods import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

_POINTS_AT_ONCE = 2**17
_STATE_AT_ONCE = 2**21
_WORK_AT_ONCE = 2 * 10**8


class ByEpochs:
    """Runs of a plan, of which only the point after each epoch is wanted."""

    def __init__(self, problem: Problem, plan: Plan, engine: str | None, seed: int, runs: int, track: bool) -> None:
        self._clock = Clock(plan, problem.n, plan.epochs)
        self.machine = machine_for(problem, self._clock, plan.method.iterates, runs=runs, engine=engine, track=track)
        self._draws = draws_of(plan.order, problem.n, plan.batch, self._clock.epochs, seed)

    def start(self, runs: range) -> States:
        return self.machine.start(runs)

    def advance(self, states: States, runs: range, epochs: range, cycle: Array | None = None) -> tuple[Array, float]:
        """Moves `states` through these epochs, counted from 0, in the plan's order or else in `cycle`'s.

        Gives the point after each, as (runs, epochs, d), and with `track` the farthest distance from the start."""
        clock = self._clock
        draws = self._draws if cycle is None else listed_draws(cycle[None], clock.n, clock.plan.batch, epochs.stop)
        done = epochs.start * clock.per_epoch or NEW
        points = self.machine.record(states, runs, done, ends_of_epochs(clock, epochs), draws)
        return points, self.machine.reach(states)


def stepper(
    problem: Problem, plan: Plan, *, engine: str | None = None, seed: int = 0, runs: int = 1, track: bool = False
) -> ByEpochs:
    """On the named engine; by default the compiled one wherever it can run."""
    return ByEpochs(problem, plan, engine, seed, runs, track)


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
    compiled, lanes = machine.machine.name == "compiled", machine.machine.lanes
    epoch_work = problem.n * (problem.d + 20) * (1 if compiled else 1000)
    together = max(1, min(_POINTS_AT_ONCE // (plan.epochs * problem.d), 10**7 // (plan.epochs * epoch_work)))
    together = max(1, min(together, _STATE_AT_ONCE // machine.machine.width))
    span = max(1, min(_POINTS_AT_ONCE // problem.d, _WORK_AT_ONCE // epoch_work))
    steps, wanted = plan.schedule.steps(plan.epochs), np.array(horizons or [plan.epochs])
    first = measured(problem, problem.start.astype(float)[None, None])
    done = [0]

    def reduced(parts: dict[str, list[Array]], reach: float) -> Sample:
        curves = {name: np.hstack(blocks) for name, blocks in parts.items()}
        mean = {name: curve.mean(axis=0) for name, curve in curves.items()}
        scatter = {name: np.square(curve - mean[name]).sum(axis=0) for name, curve in curves.items()}
        count = len(next(iter(curves.values())))
        values = quantity.of(curves[quantity.measure], steps, wanted) if quantity else np.empty((count, 0))
        return Sample(count, mean, scatter, values, reach, machine.machine.name)

    def some(task: range) -> list[Sample]:
        """One sample for each group of `together` runs. The groups fix how sums are rounded; tasks do not."""
        states, reach = machine.start(task), 0.0
        groups = [slice(at, at + together) for at in range(0, len(task), together)]
        parts = [{name: [np.repeat(v, len(task[g]), axis=0)] for name, v in first.items()} for g in groups]
        with np.errstate(all="ignore"):
            for begin in range(0, plan.epochs, span):
                epochs = range(begin, min(begin + span, plan.epochs))
                check_stop()
                points, distance = machine.advance(states, task, epochs)
                reach = max(reach, distance)
                for group, part in zip(groups, parts, strict=True):
                    for name, values in measured(problem, points[group]).items():
                        part[name].append(values)
                done[0] += len(task) * len(epochs)
                progress(done[0] / (len(runs) * plan.epochs))
            return [reduced(part, reach) for part in parts]

    threads = cores() if compiled else 1
    size = together * max(1, min(lanes, len(runs) // threads) // together)
    tasks = [runs[at : at + size] for at in range(0, len(runs), size)]
    return reduce(Sample.joined, chain.from_iterable(in_threads(some, tasks, threads)))
