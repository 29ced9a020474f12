"""Rounds. Each depends only on the claim, the seed and its task, so it can run anywhere."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from shufflecheck.execution import Runner
from shufflecheck.execution.workers import executor
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, check_time, seconds_left, time_limit
from shufflecheck.language.setting import Setting
from shufflecheck.search.allocation import Allocation, ProverTask, Task, lag
from shufflecheck.search.climb import climb
from shufflecheck.search.confirming import Finding, examine, finding_of
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.demands import Demands, Pins
from shufflecheck.search.describe import Sample
from shufflecheck.search.extremes import extremes, violation_among
from shufflecheck.search.from_prover import worst_cases
from shufflecheck.search.regions import Run, regions
from shufflecheck.search.sides import WORST_SCORE, score_of
from shufflecheck.search.trial import SUSPECT, Judge, Tally
from shufflecheck_problems.base import Problem

_EXTREME_TRIALS = 60
_ALONE_SECONDS = 1.5
"""Most false claims fall before other processes would have started."""


@dataclass(frozen=True)
class Round:
    task: Task | ProverTask
    tally: Tally
    finished: bool
    """False if the time ran out."""
    score: float = WORST_SCORE
    closest: Candidate | None = None
    """The trial with that score."""
    promise: float = WORST_SCORE
    candidate: Candidate | None = None
    """The trial with that promise, from which a later round can go on."""
    cramped: bool = False
    """Whether its best trial cost nearly as much as one may."""
    finding: Finding | None = None
    """What became of a violation in floats."""
    proposed: tuple[Problem, Setting] | None = None
    """The worst instance that the prover gave."""

    @property
    def counterexample(self) -> "str | Sample | None":
        return None if self.finding is None else self.finding.counterexample


def judge_for(demands: Demands, task: Task, seed: int) -> Judge:
    sample = seed + task.index if task.region.regime.run is Run.SAMPLED else None
    return Judge(demands, trials=task.trials, effort=task.effort, seed=sample, compiles=task.compiles)


def _round_of_the_prover(demands: Demands, task: ProverTask, seed: int) -> Round:
    best = Round(task, Tally(), finished=False)
    with suppress(OutOfTime):
        for instance in worst_cases(demands, None if task.first else Random(f"{seed} {task.index}")):
            best.tally.tried += 1
            best.tally.admissible += 1
            if instance.refutes:
                return replace(best, finding=finding_of(instance))
            score = score_of(float(instance.comparison.value), float(instance.comparison.bound))
            if score > best.score + 1e-4:
                best = replace(best, score=score, proposed=(instance.problem, instance.setting))
    return best


def _refuted_at_an_extreme(demands: Demands, task: Task) -> Round | None:
    candidates = extremes(demands, task.index)
    compiles = not all(family.quadratic for family, _ in candidates)
    judge = Judge(demands, trials=_EXTREME_TRIALS, compiles=compiles)
    with suppress(OutOfTime):
        if trial := violation_among(judge, candidates):
            finding = examine(judge, trial, attempt=task.index + 1, hurry=True)
            if finding.counterexample is not None:
                return Round(task, judge.tally, finished=True, finding=finding)
    return None


def one_round(demands: Demands, task: Task | ProverTask, seed: int) -> Round:
    """If the time runs out, it is the round so far."""
    if isinstance(task, ProverTask):
        return _round_of_the_prover(demands, task, seed)
    return _refuted_at_an_extreme(demands, task) or _round_in_a_region(demands, task, seed)


def _round_in_a_region(demands: Demands, task: Task, seed: int) -> Round:
    judge, finding = judge_for(demands, task, seed), None
    try:
        best, finished = climb(judge, task.region, Random(f"{seed} {task.index}"), task.start), True
    except OutOfTime:
        best, finished = judge.best, False
    if best is None:
        return Round(task, judge.tally, finished)
    cramped = best.estimate.seconds > judge.budget / 3
    result = Round(task, judge.tally, finished, promise=best.promise, candidate=best.candidate, cramped=cramped)
    if judge.closest is not None:
        result = replace(result, score=judge.closest.score, closest=judge.closest.candidate)
    if best.score > SUSPECT:
        with suppress(OutOfTime):
            finding = examine(judge, best, attempt=task.index + 1, hurry=task.quick)
    if finding is not None:
        return replace(result, promise=finding.promise, finding=finding)
    if best.score > SUSPECT and not best.sampled:
        # The time ran out. Summing up tries to confirm it.
        return replace(result, score=best.score, closest=best.candidate)
    return result


def _elsewhere(claim: Claim, pins: Pins, task: Task | ProverTask, seed: int, ends: float) -> Round:
    """`ends` is by the wall clock, which a process shares with the others."""
    with time_limit(ends - time.time()):
        return one_round(Demands(claim, pins), task, seed)


def rounds_of(
    demands: Demands, seed: int, runner: Runner, count: int | None, *, use_prover: bool = False
) -> Generator[Round, None, None]:
    """In order, until there are `count` or `OutOfTime` is raised."""
    allocation, began = Allocation(regions(demands), use_prover=use_prover), time.monotonic()
    waiting: deque[Callable[[], Round]] = deque()
    with ExitStack() as stack:
        pool: Executor | None = None

        def finish() -> Round:
            check_time()
            done = waiting.popleft()()
            if isinstance(done.task, Task):
                allocation.record(done.task, done.promise, done.candidate, cramped=done.cramped)
            return done

        for index in itertools.count() if count is None else range(count):
            while len(waiting) > lag(index):
                yield finish()
            alone = runner.scheduler is None and time.monotonic() - began < _ALONE_SECONDS
            if pool is None and not (runner.in_process or alone or seconds_left() < 2 * _ALONE_SECONDS):
                pool, _ = stack.enter_context(executor(runner.jobs, runner.scheduler))
            task = allocation.task(index)
            if pool is None:
                waiting.append(partial(one_round, demands, task, seed))
            else:
                ends = time.time() + seconds_left()
                waiting.append(
                    partial(_awaited, pool.submit(_elsewhere, demands.claim, demands.pins, task, seed, ends))
                )
        while waiting:
            yield finish()


def _awaited(future: Future[Round]) -> Round:
    try:
        return future.result(None if seconds_left() == math.inf else max(seconds_left(), 0))
    except TimeoutError:
        # Leaving the pool by an exception stops the workers at once.
        raise OutOfTime from None
