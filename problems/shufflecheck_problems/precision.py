"""Settings that the whole process shares, changed by one thread at a time.

python-flint has one precision, and Python has one list of warning filters. Two threads that each set and restore
one of them compute under each other's setting, and can leave it changed for good. So a thread holds a lock for as
long as its setting is in force. Code inside either context must not wait for another thread that enters one.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

# One lock for both, so that the order in which they are nested cannot deadlock.
_SETTINGS = threading.RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Interval arithmetic has this many bits inside. Use it in place of `ctx.workprec`."""
    with _SETTINGS, ctx.workprec(bits):
        yield


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Use it in place of `warnings.catch_warnings`."""
    with _SETTINGS, warnings.catch_warnings(action="ignore"):
        yield
