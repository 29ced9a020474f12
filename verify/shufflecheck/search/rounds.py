"""Rounds: each depends only on the claim, the seed and its number, so they can run anywhere."""

import itertools
import math
import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from shufflecheck.checks.setting import Inapplicable
from shufflecheck.execution import Runner
from shufflecheck.execution.workers import executor
from shufflecheck.library import Claim
from shufflecheck.search.climb import climb
from shufflecheck.search.counterexample import Instance, confirm
from shufflecheck.search.fitting import Pins
from shufflecheck.search.genes import Genome
from shufflecheck.search.guide import niches
from shufflecheck.search.shrink import made_exact, shrink
from shufflecheck.search.trial import SUSPECT, WORST_SCORE, Judge, Trial
from shufflecheck_problems.errors import InputError

_QUICK_TRIALS, _TRIALS = 150, 600
_SECONDS_A_TRIAL = 0.003
_SHRINKING_SECONDS = 3.0
_ALONE_SECONDS = 1.5
"""Most false claims fall before other processes would have started."""


@dataclass(frozen=True)
class Round:
    niche: str
    tried: int
    feasible: int
    too_large: int
    score: float = WORST_SCORE
    genome: Genome | None = None
    counterexample: str | None = None
    effort: int = 1
    unconfirmed: bool = False
    """Float64 showed a violation that could be neither confirmed nor dismissed."""


def confirmed(judge: Judge, trial: Trial, seconds: float) -> Instance | None:
    with suppress(Inapplicable, InputError):
        if exact := made_exact(judge, trial):
            return confirm(judge.claim, *exact, seconds=seconds)
    return None


def concluded(judge: Judge, niche: str, best: Trial | None) -> Round:
    """A float violation either becomes a counterexample, or its score is replaced by the true one."""
    if best is None:
        return Round(niche, judge.tried, judge.feasible, judge.too_large)
    score, text, unconfirmed = best.score, None, False
    if score > SUSPECT:
        judge.allowance = _SHRINKING_SECONDS
        instance = confirmed(judge, best, 0.05)
        if instance is None or instance.refutes:
            small = confirmed(judge, shrink(judge, best), 40)
            unconfirmed = small is None and instance is None
            instance = small if small is not None and small.refutes else instance
        if instance is not None and instance.refutes and not instance.comparison.ratio < 1 + SUSPECT / 10:
            text = instance.text()
        else:
            score = (
                min(math.log(instance.comparison.ratio), 0)
                if instance and instance.comparison.ratio > 0
                else WORST_SCORE
            )
    return Round(
        niche, judge.tried, judge.feasible, judge.too_large, score, best.genome, text, judge.effort, unconfirmed
    )


def one_round(
    claim: Claim, pins: Pins, seed: int, index: int, starts: Iterable[Genome] = (), trials: int | None = None
) -> Round:
    everywhere = niches(claim)
    lap, place = divmod(index, len(everywhere))
    # A quick first lap finds what is easy, wherever it is.
    niche, trials = everywhere[place], trials or (_QUICK_TRIALS if lap == 0 else _TRIALS)
    # After it, every other round spends its allowance on fewer and larger instances.
    judge = Judge(claim, pins, effort=8 if (lap + place) % 2 and lap else 1, allowance=trials * _SECONDS_A_TRIAL)
    return concluded(judge, niche.name, climb(judge, niche, Random(f"{seed} {index}"), trials, starts))


def rounds_until(
    claim: Claim, pins: Pins, seed: int, starts: list[Genome], runner: Runner, *, count: int | None, deadline: float
) -> Generator[Round, None, None]:
    """In order of their numbers, however many processes make them."""
    began, numbers = time.monotonic(), iter(itertools.count() if count is None else range(count))
    for index in numbers:
        yield one_round(claim, pins, seed, index, starts if index == 0 else ())
        if time.monotonic() > deadline:
            return
        alone = runner.scheduler is None and time.monotonic() - began < _ALONE_SECONDS
        if not (runner.in_process or alone or deadline - time.monotonic() < 2 * _ALONE_SECONDS):
            break
    else:
        return
    with executor(runner.jobs, runner.scheduler) as (pool, size):
        running: deque[Future[Round]] = deque()
        while True:
            for index in itertools.islice(numbers, 2 * size - len(running)):
                running.append(pool.submit(one_round, claim, pins, seed, index))
            if not running:
                return
            try:
                yield running.popleft().result(None if deadline == math.inf else max(deadline - time.monotonic(), 0))
            except TimeoutError:
                # Leaving the block by an exception stops the workers at once.
                raise OutOfTime from None


class OutOfTime(Exception):
    pass
