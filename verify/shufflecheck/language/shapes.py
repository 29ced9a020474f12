"""The rules by which scalars and vectors combine. A breach raises `ShapeError`, whose message has the likely fix."""

import math

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, MAX_TERMS
from shufflecheck.language.evaluate import Scope, evaluator
from shufflecheck.language.expr import Call, Expr, Name, Number, Shape, apply, nodes, number
from shufflecheck.language.words import FUNCTIONS, WORDS
from shufflecheck_problems.errors import InputError, TooLarge

MAX_EXPONENT = 1_000
_COORDINATEWISE = {"**", *(word.name for word in FUNCTIONS)}


class ShapeError(InputError):
    pass


def is_zero(expr: Expr) -> bool:
    return isinstance(expr, Number) and expr.value == 0


def require_shape(expr: Expr, shape: Shape, typed: str) -> None:
    """`typed` is how the expression was written."""
    if expr.shape is shape:
        return
    hint = ""
    if shape is Shape.SCALAR:
        plain = typed.removesuffix("**2")
        hint = f": did you mean norm({plain})**2, or dot(u, v) for an inner product?"
    raise ShapeError(f"{typed[:60]} is {expr.shape.value}, but {shape.value} is needed{hint}")


def _is_an_iterate_by_its_superscript(base: Expr, exponent: Expr) -> bool:
    """Many papers write w⁰ or wᵗ. In an assumption that would be read, since a bare w stands for every point."""
    every_point = isinstance(base, Name) and base.shape is not Shape.SCALAR
    return every_point and not (isinstance(exponent, Number) and exponent.value > 1)


def check_operands(word: str, arguments: tuple[Expr, ...], *, broadcast: bool) -> None:
    """With `broadcast`, a scalar may be added to every coordinate of any vector, as methods such as Adam do."""
    shapes = {argument.shape for argument in arguments}
    if {Shape.PRIMAL, Shape.DUAL} <= shapes:
        raise ShapeError("a vector like x cannot be combined with one like y")
    if word == "**" and _is_an_iterate_by_its_superscript(*arguments):
        raise ShapeError("this is a power of every point: an iterate is written as in w(0) or w(t)")
    if word in ("+", "-") and len(shapes) == 2 and not broadcast:
        scalar, vector = sorted(arguments, key=lambda argument: argument.shape is not Shape.SCALAR)
        if not is_zero(scalar) and not (isinstance(vector, Call) and vector.word in _COORDINATEWISE - {"**"}):
            raise ShapeError("this adds a scalar and a vector: is a norm(...) or a dot(...) missing?")


def _closed_value(expr: Expr) -> float | None:
    """Of an expression that is made of numbers alone."""
    for node in nodes(expr):
        if not isinstance(node, Number | Call) or (isinstance(node, Call) and WORDS[node.word].oracle):
            return None
    with np.errstate(all="ignore"):
        return float(evaluator(expr, FLOATS)(Scope({})))


def _check_exponents(expr: Expr) -> None:
    for node in nodes(expr):
        value = _closed_value(node)
        if value is not None and abs(value) > MAX_EXPONENT:
            raise TooLarge(f"a power is too large: a numerical exponent is limited to {MAX_EXPONENT:,}")


def check_length(word: str, first: Expr, last: Expr) -> None:
    """Of a series whose ends are numbers."""
    low, high = _closed_value(first), _closed_value(last)
    if low is not None and high is not None and high - low >= MAX_TERMS:
        raise TooLarge(f"a {word} has {high - low + 1:,.0f} terms; the limit is {MAX_TERMS:,}")


def checked(word: str, *arguments: Expr) -> Call:
    """The function applied, unless its numbers alone show that it has no value or is past the limits."""
    call = apply(word, *arguments)
    last = _closed_value(arguments[-1]) if arguments else None
    if word == "/" and last == 0:
        raise ShapeError("the expression divides by zero")
    if word == "**" and last is not None:
        _check_exponents(number(round(last)))
    if word == "exp" and any(isinstance(n, Call) and n.word == "log" for n in nodes(call)):
        # exp(c*log(x)) is the power x**c.
        _check_exponents(arguments[0])
    value = None if last is None else _closed_value(call)
    if value is not None and (math.isnan(value) or (word == "log" and last == 0)):
        raise ShapeError("the expression divides by zero, or takes the root or logarithm of a negative number")
    if value is not None and abs(value) > 1e300:
        raise TooLarge("a number in the expression is too large")
    return call
