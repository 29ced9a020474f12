"""What a Python method could remember, or draw at random, outside its state.

Traced values cannot see a counter on `self` or a coin that is tossed. So all that the method's code can reach by name
is written down before and after the trace, and the two must be the same."""

import random
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from shufflecheck.language.method import Method
from shufflecheck.methods.traced_values import Traced

RANDOM = "a source of randomness"
_MOST_OBJECTS = 100_000
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_LIBRARIES = ("shufflecheck", "numpy", "scipy", "torch", "sympy", "builtins", "fractions")


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_from_a_library(thing: object) -> bool:
    return str(getattr(thing, "__module__", "builtins")).partition(".")[0] in _LIBRARIES


def _parts(thing: object) -> list[object]:
    """What code that holds this thing can reach through it."""
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple | set | frozenset):
        return list(thing)
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, ModuleType) or _is_from_a_library(thing):
        return []
    if isinstance(thing, FunctionType):
        named = [RANDOM if name == "random" else thing.__globals__.get(name) for name in _names(thing.__code__)]
        return [*named, *(cell.cell_contents for cell in thing.__closure__ or ()), thing.__defaults__, vars(thing)]
    owners = thing.__mro__[1:] if isinstance(thing, type) else [type(thing)]
    return [*getattr(thing, "__dict__", {}).items(), *owners]


def memory(method: Method) -> list[str]:
    """A description of each thing that it can reach. It holds `RANDOM` if one of them draws random numbers."""
    described: list[str] = []
    seen: dict[int, object] = {}
    waiting: list[object] = [method]
    while waiting and len(described) < _MOST_OBJECTS:
        thing = waiting.pop()
        if isinstance(thing, Traced):
            described.append("a value of the trace")
        elif thing is RANDOM or isinstance(thing, _GENERATORS):
            described.append(RANDOM)
        elif id(thing) not in seen and (parts := _parts(thing)):
            seen[id(thing)] = thing
            waiting += parts
        elif id(thing) not in seen:
            described.append(str(hash(thing.tobytes())) if isinstance(thing, np.ndarray) else repr(thing))
    return described
