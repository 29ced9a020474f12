"""Methods by name: the built-in ones, and those that users register."""

import tomllib
from functools import cache
from pathlib import Path
from typing import TypeVar

from shufflecheck.language.method import Method, WrittenMethod, written_method
from shufflecheck.language.text import MethodText
from shufflecheck_problems.errors import InputError, unknown

M = TypeVar("M", bound=type[Method])

BUILT_IN = tomllib.loads(Path(__file__).with_name("methods.toml").read_text(encoding="utf-8"))
_REGISTERED: dict[str, Method] = {}


@cache
def _built_in(name: str) -> WrittenMethod:
    return written_method(name, MethodText.model_validate(BUILT_IN[name]))


def method_names() -> list[str]:
    return [*BUILT_IN, *_REGISTERED]


def register(method: M) -> M:
    """A class decorator that lets claims and commands name your method."""
    if not method.name or method.name in BUILT_IN:
        raise InputError(f"{method.__name__} needs a `name` that no built-in method has")
    _REGISTERED[method.name] = method()
    return method


def get_method(method: str | Method) -> Method:
    """A method in Python is traced as it is at this moment, so no later change to it meets an old result."""
    if isinstance(method, str):
        if method in BUILT_IN:
            return _built_in(method)
        if method not in _REGISTERED:
            raise InputError(f"{unknown('method', method, method_names())} (--plugin FILE.py adds your own)")
        method = _REGISTERED[method]
    if isinstance(method, WrittenMethod):
        return method
    from shufflecheck.methods.tracing import traced

    return traced(method)


def python_source(method: str | Method) -> Method | None:
    """The Python object behind a name or a method, if there is one."""
    if isinstance(method, str):
        return _REGISTERED.get(method)
    return None if isinstance(method, WrittenMethod) else method


def is_built_in(method: Method) -> bool:
    return method.name in BUILT_IN and method == _built_in(method.name)
