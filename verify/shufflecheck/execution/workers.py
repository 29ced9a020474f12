"""Pools of workers: local processes, or a dask cluster."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from typing import Any

from shufflecheck.execution.store import code_version
from shufflecheck_problems.errors import InputError

_ONE_THREAD = dict.fromkeys(
    ("SHUFFLECHECK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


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
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context for code that has threads of its own."""
    return _blas().limit(limits=1, user_api="blas")


def _exit_with(parent: int) -> None:
    """After `kill -9`, nobody is left to stop the workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def executor(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """A pool, and how many tasks it runs at once."""
    if scheduler is not None:
        with _cluster(scheduler) as cluster:
            yield cluster
        return
    from loky import get_reusable_executor

    size = jobs or cores()
    pool = get_reusable_executor(size, initializer=_exit_with, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield pool, size
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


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
        if set(client.run(code_version).values()) - {code_version()}:
            raise InputError("the cluster's workers have another version of shufflecheck or its libraries")
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
