"""Pools of workers: local processes, or a dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar

from shufflecheck.execution.store import code_version
from shufflecheck.progress import progress_bar
from shufflecheck_problems.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

WAIT_FOR_WORKERS = 120
"""Seconds. A cluster that starts its workers on demand needs a while."""
_ONE_THREAD = dict.fromkeys(
    ("SHUFFLECHECK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)
_OTHER_VERSION = "a worker of the cluster has another version of shufflecheck, of Python or of a library"
_ONE_TASK = threading.Lock()


def cores() -> int:
    """How many threads or processes to use."""
    chosen = os.environ.get("SHUFFLECHECK_THREADS")
    if chosen is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise InputError(f"SHUFFLECHECK_THREADS must be a positive whole number, not {chosen!r}")
    return int(chosen)


@cache
def _blas() -> Any:
    # Only libraries that are loaded can be limited, and numpy and scipy each bring their own.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context for code that has threads of its own, or whose rounding must not depend on the machine's cores."""
    return _blas().limit(limits=1, user_api="blas")


def _exit_with(lifeline: Any) -> None:
    """After `kill -9`, nobody is left to stop the workers. On every system, a pipe closes when its writer dies."""

    def watch() -> None:
        try:
            lifeline.recv()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@cache
def _lifeline() -> tuple[Any, Any]:
    """The two ends of a pipe. This process holds the writing end for as long as it lives, and never writes."""
    return multiprocessing.Pipe(duplex=False)


@contextmanager
def executor(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """A pool, and how many tasks it runs at once."""
    if scheduler is not None:
        with _cluster(scheduler) as cluster:
            yield cluster
        return
    from loky import get_reusable_executor

    size = jobs or cores()
    pool = get_reusable_executor(size, initializer=_exit_with, initargs=_lifeline()[:1], env=_ONE_THREAD)
    try:
        yield pool, size
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


def _as_if_local(expected_version: str, task: Callable[[], Result]) -> Result:
    """Runs a task on a cluster's worker, which may have joined late and may have several threads.

    Its threads would share flint's precision, sympy's caches and matplotlib's settings, so they take turns."""
    if code_version() != expected_version:
        raise InputError(_OTHER_VERSION)
    with _ONE_TASK, one_blas_thread():
        return task()


class _ClusterPool(Executor):
    def __init__(self, pool: Executor) -> None:
        self._pool = pool

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        return self._pool.submit(_as_if_local, code_version(), partial(fn, *args, **kwargs))


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs dask: install shufflecheck with its `cluster` extra") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            with progress_bar(f"waiting for a worker to join {address}"):
                client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS)
        except TimeoutError:
            raise InputError(f"no worker joined the scheduler at {address} in {WAIT_FOR_WORKERS} s") from None
        if set(client.run(code_version).values()) - {code_version()}:
            raise InputError(_OTHER_VERSION)
        yield _ClusterPool(client.get_executor(pure=False)), max(1, len(client.nthreads()))
