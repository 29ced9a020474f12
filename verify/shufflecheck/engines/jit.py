"""numba's decorators, with types."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending

F = TypeVar("F", bound=Callable[..., Any])


def inlined(function: F) -> F:
    return cast(F, numba.njit(inline="always")(function))


def cached(function: F) -> F:
    """Compiled once, kept on disk, and run without the interpreter's lock."""
    return cast(F, numba.njit(cache=True, nogil=True, fastmath={"contract"})(function))


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(function))
