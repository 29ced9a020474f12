"""Expressions of the language as vectors and forms.

A value is a number, a `Vector`, a `Form`, or a `Length`, which is a multiple of the root of a form. Only what keeps a
form linear in the Gram matrix is allowed. Anything else, such as the product of two forms, raises `Unsupported`."""

from typing import NamedTuple, TypeAlias, cast

from flint import arb

from shufflecheck.kernel.gram.linear import ONE, UNIT, Coefficient, Form, Vector, dot, scalar, square
from shufflecheck.language.arithmetic import Arithmetic, Operation, Undefined, V
from shufflecheck.language.words import WORDS
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Real


class Length(NamedTuple):
    """factor·√squared. It becomes a form when it is squared."""

    factor: Coefficient
    squared: Form


Value: TypeAlias = Coefficient | Vector | Form | Length
_UNKNOWN = (Vector, Form, Length)


def as_vector(value: Value) -> Vector:
    if not isinstance(value, Vector):
        raise Unsupported("a number stands for a vector, which is not linear in the gradients")
    return value


def as_number(value: Value) -> Coefficient:
    if isinstance(value, _UNKNOWN):
        raise Unsupported("a factor depends on the run or on the functions, which is not linear in inner products")
    if isinstance(value, arb) and not value.is_finite():
        raise Undefined("a factor has no value at these parameters")
    return value


def as_form(value: Value) -> Form:
    if isinstance(value, Form):
        return value
    if isinstance(value, Length):
        raise Unsupported("a norm that is not squared is not linear in inner products")
    return scalar(UNIT) * as_number(value)


def _sum(left: Value, right: Value) -> Value:
    if isinstance(left, Vector) or isinstance(right, Vector):
        return as_vector(left) + as_vector(right)
    return as_form(left) + as_form(right)


def _difference(left: Value, right: Value) -> Value:
    if isinstance(left, Vector) or isinstance(right, Vector):
        return as_vector(left) - as_vector(right)
    return as_form(left) - as_form(right)


def _multiple(value: Value, factor: Coefficient) -> Value:
    if isinstance(value, Length):
        return Length(value.factor * factor, value.squared)
    return value * factor


def _product(left: Value, right: Value) -> Value:
    if isinstance(left, _UNKNOWN):
        return _multiple(left, as_number(right))
    return _multiple(right, as_number(left))


def _quotient(left: Value, right: Value) -> Value:
    divisor = as_number(right)
    if divisor == 0:
        raise Undefined("a divisor is 0 at these parameters")
    return _multiple(left, as_number(ONE / divisor))


def _power(base: Value, exponent: Value) -> Value:
    if not (isinstance(base, Length) and exponent == 2):
        raise Unsupported("a power that is not the square of a norm is not linear in inner products")
    return base.squared * (base.factor * base.factor)


def _expectation(value: Value) -> Value:
    """Forms are only ever added up, and their sum is read in expectation. An inner expectation changes nothing."""
    if not isinstance(value, Form):
        raise Unsupported("Expect(...) is linear in inner products only around a sum of them or of values")
    return value


_LINEAR: dict[str, Operation[Value]] = {
    "+": _sum,
    "-": _difference,
    "*": _product,
    "/": _quotient,
    "**": _power,
    "neg": lambda value: _multiple(value, -ONE),
}
INNER_PRODUCTS: dict[str, Operation[Value]] = {
    "norm": lambda vector: Length(ONE, square(as_vector(vector))),
    "dot": lambda left, right: dot(as_vector(left), as_vector(right)),
    "Expect": _expectation,
}
"""Oracles for a `Scope`. Those of the problem and of the run are the caller's to give."""


class GramArithmetic(Arithmetic[Value]):
    """Numbers are left to `numbers`, whose values must be coefficients."""

    def __init__(self, numbers: Arithmetic[V]) -> None:
        self._numbers = cast(Arithmetic[Value], numbers)

    def number(self, value: Real) -> Value:
        return self._numbers.number(value)

    def function(self, word: str) -> Operation[Value]:
        def apply(*arguments: Value) -> Value:
            if not any(isinstance(argument, _UNKNOWN) for argument in arguments):
                return self._numbers.function(word)(*arguments)
            if word not in _LINEAR:
                raise Unsupported(f"{WORDS[word].spelling} of what the run gives is not linear in inner products")
            return _LINEAR[word](*arguments)

        return apply

    def whole(self, value: Value) -> int:
        return self._numbers.whole(as_number(value))

    def shortened(self, value: Value) -> Value:
        if isinstance(value, _UNKNOWN):
            return value
        return self._numbers.shortened(value)
