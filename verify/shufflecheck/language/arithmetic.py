"""The kinds of number that expressions are evaluated in: float64, and rationals with intervals.

With `RIGOROUS`, a result is the exact rational (`fmpq`) as long as that is short, and otherwise a ball (`arb`)
that certainly contains it. Where the result does not exist, as for 1/0, the ball is not finite. A comparison of
balls is true only if it holds for all their points, so rounding can make a test fail but never pass."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from typing import Generic, Self, TypeAlias, TypeVar, cast

import numpy as np
from flint import arb, fmpq
from numpy.typing import NDArray

from shufflecheck.language.deadline import check_time
from shufflecheck.language.expr import Expr
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.rational import Real

V = TypeVar("V")
Operation: TypeAlias = Callable[..., V]
"""A function or an oracle of the language, which has its own number of arguments."""

Float: TypeAlias = np.float64 | NDArray[np.float64]
Scalar: TypeAlias = fmpq | arb
Exact: TypeAlias = Scalar | NDArray[np.object_]

PRECISION = 200
"""The bits of a ball, where nothing asks for more."""
MAX_TERMS = 10**7
"""In a series, with those around it."""
MAX_EXACT_BITS = 20_000
"""A longer rational becomes a ball, so that (1 - x)**T stays cheap for any T."""


class Undefined(InputError):
    """An expression has no value at these parameters, such as the fourth entry of a list of three."""


class Irrational(float):
    """A real number that is known as an expression with no free name, such as sqrt(2)/3.

    Float64 code can use it as it is. `RIGOROUS.number` encloses it, and it refuses to pass for a rational."""

    expr: Expr
    enclose: Callable[[], Exact]

    def __new__(cls, nearest: float, expr: Expr, enclose: Callable[[], Exact]) -> Self:
        self = super().__new__(cls, nearest)
        self.expr = expr
        self.enclose = enclose
        return self

    def __getnewargs__(self) -> tuple[float, Expr, Callable[[], Exact]]:  # type: ignore[override]
        return float(self), self.expr, self.enclose

    def as_integer_ratio(self) -> tuple[int, int]:
        raise Unsupported(f"a rational is needed in place of the irrational {self}")

    def __repr__(self) -> str:
        return f"{float(self):.10g}…"


class Arithmetic(ABC, Generic[V]):
    """What a back end says about numbers. It raises `Unsupported` for a function that it does not have."""

    extras: frozenset[str] = frozenset()
    """Which of the functions cos_pi(x) = cos(πx) and power1p(x, y) = (1 + x)**y it has besides the language's."""
    max_terms: float = MAX_TERMS
    """A back end that sums long series in closed form keeps a limit of its own."""

    @abstractmethod
    def number(self, value: Real) -> V: ...

    @abstractmethod
    def function(self, word: str) -> Callable[..., V]:
        """An operator or a function of `words`."""

    @abstractmethod
    def whole(self, value: V) -> int:
        """The value as an index. Raises `Undefined` unless it is certainly one whole number."""

    def choose(self, index: V, term: Callable[[int], V]) -> V:
        """term(index). The index may be a column, with one row for each path of a run."""
        if not isinstance(index, np.ndarray):
            return term(self.whole(index))
        first, *others = dict.fromkeys(index.flat)
        chosen = term(self.whole(first))
        for other in others:
            chosen = cast(V, np.where(index == other, cast(Float, term(self.whole(other))), cast(Float, chosen)))
        return chosen

    def with_entry(self, table: tuple[V, ...], position: V, value: V) -> tuple[V, ...]:
        """The table with a new entry at `position`, from 1, which may be a column as in `choose`."""
        entries = list(table)
        column = isinstance(position, np.ndarray)
        for one in dict.fromkeys(np.ravel(cast(Float, position))) if column else [position]:
            at = self.whole(cast(V, one))
            if not 1 <= at <= len(table):
                raise Undefined(f"a table of {len(table)} entries has no entry {at}")
            entries[at - 1] = value
            if column:
                entries[at - 1] = cast(V, np.where(position == one, cast(Float, value), cast(Float, table[at - 1])))
        return tuple(entries)

    def fold(self, word: str, term: Callable[[V], V], indices: range, at_once: bool) -> V:
        """The terms at `indices`, of which there is at least one, joined by the function `word`.

        With `at_once` the term is static, so it may be given an array of all the indices."""
        join = self.function(word)
        total = term(self.number(indices[0]))
        for index in indices[1:]:
            check_time()
            total = self.shortened(join(total, term(self.number(index))))
        return total

    def shortened(self, value: V) -> V:
        """What a long chain of operations carries on with."""
        return value


class Floats(Arithmetic[Float]):
    """Float64 with NumPy's rules: overflow is inf and 0/0 is nan. Use it under `np.errstate`."""

    extras = frozenset({"cos_pi", "power1p"})

    def __reduce__(self) -> str:
        return "FLOATS"

    def number(self, value: Real) -> Float:
        return np.float64(value)

    def function(self, word: str) -> Callable[..., Float]:
        return _FLOAT_FUNCTIONS[word]

    def whole(self, value: Float) -> int:
        index = math.nan if np.ndim(value) else float(value)
        if not math.isfinite(index) or abs(index - round(index)) > 1e-9:
            raise Undefined(f"the index {value} is not a whole number")
        return round(index)

    def choose(self, index: Float, term: Callable[[int], Float]) -> Float:
        if np.ndim(index) != 1:
            return super().choose(index, term)
        terms = [term(self.whole(one)) for one in np.ravel(index)]
        return np.reshape(terms, np.shape(index))

    def fold(self, word: str, term: Callable[[Float], Float], indices: range, at_once: bool) -> Float:
        if not at_once:
            return super().fold(word, term, indices, at_once)
        check_time()
        terms = np.broadcast_to(term(np.arange(indices.start, indices.stop, dtype=float)), len(indices))
        return np.float64(_FLOAT_FOLDS[word].reduce(terms))


def wholes(values: Float) -> NDArray[np.int64]:
    nearest = np.rint(values)
    if not np.all(np.abs(values - nearest) <= 1e-9):
        raise Undefined("an index is not a whole number")
    return np.asarray(nearest, dtype=np.int64)


def _rounding(to_whole: np.ufunc) -> Callable[[Float], Float]:
    """floor(3*(1/3)) must not depend on the last bit."""
    return lambda x: to_whole(np.where(np.abs(x - np.rint(x)) <= 4e-16 * np.abs(x), np.rint(x), x))[()]


def _power1p(x: Float, y: Float) -> Float:
    if np.ndim(x) == 0:
        return np.exp(y * np.log1p(x)) if abs(float(x)) < 1e-3 else (1 + x) ** y
    return np.where(np.abs(x) < 1e-3, np.exp(y * np.log1p(x)), (1 + x) ** y)


_FLOAT_FOLDS: dict[str, np.ufunc] = {"+": np.add, "*": np.multiply, "Max": np.maximum, "Min": np.minimum}
_FLOAT_FUNCTIONS: dict[str, Callable[..., Float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "power1p": _power1p,
    "neg": operator.neg,
    "pi": lambda: np.float64(np.pi),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "cos": np.cos,
    "cos_pi": lambda x: np.cos(np.pi * x),
    "sin": np.sin,
    "Abs": np.abs,
    "floor": _rounding(np.floor),
    "ceiling": _rounding(np.ceil),
    "Max": np.maximum,
    "Min": np.minimum,
}


class Rigorous(Arithmetic[Exact]):
    """Rationals, then balls at flint's present precision. Arrays of them are treated entry by entry."""

    extras = frozenset({"cos_pi"})

    def __reduce__(self) -> str:
        return "RIGOROUS"

    def number(self, value: Real) -> Exact:
        if isinstance(value, Irrational):
            return value.enclose()
        if isinstance(value, Fraction | float | int):
            return fmpq(*value.as_integer_ratio())
        return value

    def function(self, word: str) -> Callable[..., Exact]:
        return _RIGOROUS_FUNCTIONS[word]

    def whole(self, value: Exact) -> int:
        if isinstance(value, fmpq) and value.q == 1:
            return int(value.p)
        raise Undefined(f"the index {value} is not certainly a whole number")

    def shortened(self, value: Exact) -> Exact:
        return _entrywise(_shortened)(value)


def _entrywise(function: Callable[..., Scalar]) -> Callable[..., Exact]:
    def apply(*arguments: Exact) -> Exact:
        if any(isinstance(argument, np.ndarray) for argument in arguments):
            return cast(Exact, np.frompyfunc(function, len(arguments), 1)(*arguments))
        return function(*arguments)

    return apply


def _shortened(x: Scalar) -> Scalar:
    if isinstance(x, fmpq) and x.height_bits() > MAX_EXACT_BITS:
        return arb(x)
    return x


def _reciprocal(x: Scalar) -> Scalar:
    if isinstance(x, fmpq) and x == 0:
        return arb("nan")
    return fmpq(1) / x


def power(base: Scalar, exponent: Scalar) -> Scalar:
    """base**exponent, where 0**0 is 1, and a negative base has only whole powers."""
    if not arb(base).is_finite():
        return arb("nan")
    if not isinstance(exponent, fmpq):
        return arb(base) ** exponent
    top, bottom = int(exponent.p), int(exponent.q)
    if isinstance(base, fmpq):
        if base == 0:
            return arb("nan") if top < 0 else fmpq(int(top == 0))
        if bottom == 1 and abs(top) * base.height_bits() <= MAX_EXACT_BITS:
            return base**top
        if 1 < bottom < 100 and base > 0:
            root = fmpq(base.p.root(bottom), base.q.root(bottom))
            if root**bottom == base:
                return power(root, fmpq(top))
    ball = arb(base)
    if top > 0 and ball.contains(0) and (bottom == 1 or ball.mid() >= 0):
        # flint's power of a ball around 0 is nan. Such a ball under a root is a square that rounding has widened.
        reach = ball.abs_upper() ** exponent
        odd = bottom == 1 and top % 2 == 1
        return reach.union(-reach if odd else arb(0))
    return ball**exponent


def _rational_if_whole(ball: arb) -> Scalar:
    if ball.is_integer() and abs(ball) < 2**60:
        return fmpq(ball.unique_fmpz())
    return ball


def _of_ball(function: Callable[[arb], arb]) -> Callable[..., Exact]:
    return _entrywise(lambda x: _rational_if_whole(function(arb(x))))


def _floor(x: Scalar) -> Scalar:
    if isinstance(x, fmpq):
        return fmpq(x.floor())
    return _rational_if_whole(x.floor())


def _cos_pi(x: Scalar) -> Scalar:
    """cos(πx), which keeps 1 + cos(π) an exact 0."""
    return _rational_if_whole(arb.cos_pi_fmpq(x) if isinstance(x, fmpq) else x.cos_pi())


def _larger(x: Scalar, y: Scalar) -> Scalar:
    if x >= y:
        return x
    if x <= y:
        return y
    return arb(x).max(arb(y))


_RIGOROUS_FUNCTIONS: dict[str, Callable[..., Exact]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda x, y: x * _entrywise(_reciprocal)(y),
    "**": _entrywise(power),
    "neg": operator.neg,
    "pi": arb.pi,
    "exp": _of_ball(arb.exp),
    "log": _of_ball(arb.log),
    "sqrt": _entrywise(lambda x: power(x, fmpq(1, 2))),
    "cos": _of_ball(arb.cos),
    "cos_pi": _entrywise(_cos_pi),
    "sin": _of_ball(arb.sin),
    "Abs": abs,
    "floor": _entrywise(_floor),
    "ceiling": _entrywise(lambda x: -_floor(-x)),
    "Max": _entrywise(_larger),
    "Min": _entrywise(lambda x, y: -_larger(-x, -y)),
}

FLOATS = Floats()
RIGOROUS = Rigorous()
