"""The values on which a Python method is traced. They write down arithmetic, and refuse all else.

A trace is exact because the code cannot learn anything about a value: every comparison, test of truth, remainder and
conversion raises. So it takes the same path on all inputs."""

from collections.abc import Callable
from fractions import Fraction
from typing import NoReturn

import numpy as np

from shufflecheck.language.method import Value
from shufflecheck_problems.rational import show

_LONGEST = 400
"""A longer formula gets a line of its own, so that a value that is used twice is not written out twice."""
_UFUNCS: dict[np.ufunc, str] = {
    np.add: "({} + {})",
    np.subtract: "({} - {})",
    np.multiply: "({}*{})",
    np.true_divide: "({}/{})",
    np.power: "({}**{})",
    np.negative: "(-{})",
    np.square: "({}**2)",
    np.sqrt: "sqrt({})",
    np.exp: "exp({})",
    np.log: "log({})",
    np.cos: "cos({})",
    np.sin: "sin({})",
    np.absolute: "Abs({})",
    np.maximum: "Max({}, {})",
    np.minimum: "Min({}, {})",
}


class NotArithmetic(Exception):
    """The method did something with a value that a formula cannot say."""


class Trace:
    """The lines that have been written so far."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.refused: str | None = None
        """Kept here too, because the method may catch the exception."""
        self.open_series = 0
        self._temporaries = 0

    def refuse(self, reason: str) -> NoReturn:
        self.refused = self.refused or reason
        raise NotArithmetic(reason)

    def temporary(self) -> str:
        self._temporaries += 1
        return f"_{self._temporaries}"

    def kept(self, text: str) -> "Traced":
        """The value on a line of its own, unless it may depend on the index of a series."""
        if self.open_series:
            return Traced(self, text)
        name = self.temporary()
        self.lines.append(f"{name} = {text}")
        return Traced(self, name)

    def formula(self, pattern: str, *values: Value) -> "Traced":
        text = pattern.format(*map(self.text, values))
        return self.kept(text) if len(text) > _LONGEST else Traced(self, text)

    def text(self, value: Value) -> str:
        if isinstance(value, Traced):
            return value.written()
        if not isinstance(value, int | float | Fraction | np.integer | np.floating) or not np.isfinite(float(value)):
            self.refuse(f"it computes with a {type(value).__name__} that is not a finite number")
        text = show(_meant(value.item() if isinstance(value, np.generic) else value))
        return f"({text})" if text[0] == "-" or "/" in text else text


def _meant(number: float | Fraction) -> Fraction:
    """The fraction that the author of a float meant: 1 - 0.9 is 1/10."""
    if not isinstance(number, float):
        return Fraction(number)
    near = Fraction(number).limit_denominator(10**6)
    return near if abs(near - Fraction(number)) <= 1e-14 * abs(number) else Fraction(repr(number))


def _operator(pattern: str) -> Callable[..., "Traced"]:
    return lambda self, *others: self._trace.formula(pattern, self, *others)


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(self: "Traced", *arguments: object, **options: object) -> NoReturn:
        self._trace.refuse(f"it {what}")

    return refuse


class Traced:
    __slots__ = ("_text", "_trace")

    def __init__(self, trace: Trace, text: str) -> None:
        self._trace, self._text = trace, text

    def written(self) -> str:
        return self._text

    __add__, __radd__ = _operator("({0} + {1})"), _operator("({1} + {0})")
    __sub__, __rsub__ = _operator("({0} - {1})"), _operator("({1} - {0})")
    __mul__, __rmul__ = _operator("({0}*{1})"), _operator("({1}*{0})")
    __truediv__, __rtruediv__ = _operator("({0}/{1})"), _operator("({1}/{0})")
    __pow__, __rpow__ = _operator("({0}**{1})"), _operator("({1}**{0})")
    __neg__, __pos__, __abs__ = _operator("(-{0})"), _operator("{0}"), _operator("Abs({0})")

    # On an array these would change it for everyone who holds it, which a formula cannot follow.
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refusing("changes a value in place")
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __hash__ = _refusing(
        "compares a value, or branches"
    )
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __rdivmod__ = _refusing("takes a remainder")
    __int__ = __index__ = __float__ = __complex__ = __round__ = __trunc__ = _refusing("turns a value into a number")
    __str__ = __repr__ = __format__ = _refusing("turns a value into text")
    __array__ = __array_function__ = __matmul__ = __rmatmul__ = _refusing("mixes coordinates, or needs an array")
    __len__ = __iter__ = __getitem__ = __setitem__ = __contains__ = _refusing("looks at single coordinates")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._trace.refuse(f"it needs an array's {name}")

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *values: Value, **options: object) -> "Traced":
        if ufunc not in _UFUNCS or how != "__call__" or options:
            self._trace.refuse(f"it mixes coordinates, or calls NumPy's {ufunc.__name__}")
        return self._trace.formula(_UFUNCS[ufunc], *values)
