"""Methods by name."""

from typing import TypeVar

from shufflecheck.methods.adam import Adam
from shufflecheck.methods.alt_sgda import AltSGDA
from shufflecheck.methods.base import Method
from shufflecheck.methods.sgd import SGD
from shufflecheck.methods.sgd_momentum import SGDMomentum
from shufflecheck.methods.sgda import SGDA
from shufflecheck.methods.smg import SMG
from shufflecheck.methods.ssmg import SSMG
from shufflecheck_problems.errors import InputError, unknown

M = TypeVar("M", bound=type[Method])

BUILT_IN = {method.name: method() for method in (SGD, SMG, SSMG, SGDMomentum, Adam, SGDA, AltSGDA)}
METHODS: dict[str, Method] = dict(BUILT_IN)


def register(method: M) -> M:
    """A class decorator that lets claims and commands name your method."""
    if not method.name or method.name in BUILT_IN:
        raise InputError(f"{method.__name__} needs a `name` that no built-in method has")
    METHODS[method.name] = method()
    return method


def get_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    if method not in METHODS:
        raise InputError(f"{unknown('method', method, METHODS)} (--plugin FILE.py adds your own)")
    return METHODS[method]
