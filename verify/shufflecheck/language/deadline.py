"""A limit on time that long loops look at, so that `--seconds` is kept. It can end work, but never changes a result."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DEADLINE: ContextVar[float] = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The enclosing `time_limit` has passed."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Inside it, `check_time` raises `OutOfTime` after so many seconds, or sooner if an outer limit ends."""
    token = _DEADLINE.set(min(_DEADLINE.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def seconds_left() -> float:
    return _DEADLINE.get() - time.monotonic()


def check_time() -> None:
    if seconds_left() < 0:
        raise OutOfTime
