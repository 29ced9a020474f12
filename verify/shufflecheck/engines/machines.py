"""Which loop makes a job's runs, and how they are spread over threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

from shufflecheck.engines.interpreted import Interpreted
from shufflecheck.engines.loop import Loop
from shufflecheck.engines.machine import Machine
from shufflecheck.execution.workers import one_blas_thread
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.plan import MAX_STEPPED_EPOCHS
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported, unknown

R = TypeVar("R")

ENGINES = ("compiled", "reference")
MAX_STEPS = 10**12
_STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def machine_for(
    problem: Problem,
    clock: Clock,
    watched: tuple[str, ...],
    *,
    runs: int,
    engine: str | None = None,
    track: bool = False,
    specialised: bool = True,
) -> Machine:
    """The fastest that can do it. `specialised` allows the loop that records only at the ends of epochs."""
    if engine not in (None, *ENGINES):
        raise unknown("engine", str(engine), ENGINES)
    listed_steps = clock.epochs if clock.plan.schedule.constant else clock.ticks
    if listed_steps > MAX_STEPPED_EPOCHS or runs * clock.steps * clock.plan.batch > MAX_STEPS:
        raise TooLarge(f"sampling is limited to {MAX_STEPPED_EPOCHS:,} epochs and {MAX_STEPS:,} steps in all")
    if engine == "reference":
        return Interpreted(problem, clock, watched, track=track)
    if specialised and watched and set(watched) <= clock.plan.method.slots.keys():
        # It needs sympy, which takes longer to load than a short job takes.
        from shufflecheck.engines.compiled import Compiled

        with suppress(Unsupported):
            return Compiled(problem, clock, watched, runs=runs, track=track)
    try:
        return Loop(problem, clock, watched, track=track)
    except Unsupported:
        if engine == "compiled":
            raise
    return Interpreted(problem, clock, watched, track=track)


def check_stop() -> None:
    """A long task calls this, so that it ends soon after its result has ceased to be wanted."""
    stop = _STOP.get()
    if stop is not None and stop.is_set():
        raise InterruptedError


def in_threads(work: Callable[[range], R], tasks: Sequence[range], threads: int) -> Iterator[R]:
    """The results in order. Only a few are held at a time."""
    stop, context = threading.Event(), copy_context()
    context.run(_STOP.set, stop)
    # BLAS rounds differently with threads of its own.
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            if len(tasks) == 1 or threads == 1:
                yield from map(work, tasks)
                return
            for first in range(0, len(tasks), 16 * threads):
                yield from pool.map(lambda task: context.copy().run(work, task), tasks[first : first + 16 * threads])
        finally:
            stop.set()
