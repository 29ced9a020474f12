"""Exact numbers: reading them, rounding them to a chosen side, and moving them into flint."""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq
from numpy.typing import NDArray

from shufflecheck_problems.errors import InputError

Real: TypeAlias = float | Fraction
Array: TypeAlias = NDArray[Any]

DIGITS = 7
_NUMBER = re.compile(r"[-+]?(\d{1,400}/\d{1,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,3})?)")


def rational(value: Real | str, name: str = "number") -> Fraction:
    """The number that a person means: 0.1 is 1/10, and "1/6" is a sixth."""
    text = str(value).strip()
    if not isinstance(value, Fraction) and (not _NUMBER.fullmatch(text) or re.search(r"/0+$", text)):
        raise InputError(f"{name} must be a finite number such as 0.25 or 1/6, not {text[:40]!r}")
    number = value if isinstance(value, Fraction) else Fraction(text)
    if number and not 1e-300 < abs(number) < 1e300:
        raise InputError(f"{name} must be 0 or between 1e-300 and 1e300 in size")
    return number


def _rounded(value: Real, digits: int, rounding: str) -> Fraction:
    top, bottom = value.as_integer_ratio()
    return Fraction(Context(prec=digits, rounding=rounding).divide(Decimal(top), Decimal(bottom)))


def round_up(value: Real, digits: int = DIGITS) -> Fraction:
    return _rounded(value, digits, ROUND_CEILING)


def round_down(value: Real, digits: int = DIGITS) -> Fraction:
    return _rounded(value, digits, ROUND_FLOOR)


def round_near(value: Real, digits: int = DIGITS) -> Fraction:
    return _rounded(value, digits, ROUND_HALF_EVEN)


def size(value: Real) -> Real:
    """`abs`, with a type that mypy can follow."""
    return -value if value < 0 else value


def sqrt_up(value: Real) -> Real:
    """A square root: of a float, in floats; of a rational, exact if it can be and else just above."""
    if not isinstance(value, Fraction):
        return math.sqrt(max(value, 0.0))
    product = value.numerator * value.denominator
    if math.isqrt(product) ** 2 == product:
        return Fraction(math.isqrt(product), value.denominator)
    return Fraction(math.isqrt(product << 128) + 1, value.denominator << 64)


def show(value: Real) -> str:
    """A short spelling that `rational` reads back to the same number."""
    if not isinstance(value, Fraction):
        return repr(value)
    decimal = f"{float(value):.15g}"
    return decimal if Fraction(decimal) == value else str(value)


def to_fmpq(value: Real) -> Any:
    return fmpq(*value.as_integer_ratio())


def from_fmpq(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def to_arb(value: Any) -> Any:
    return arb(to_fmpq(value) if isinstance(value, Fraction) else value)


def upper_end(ball: Any) -> Fraction:
    """The exact upper end of a finite ball."""
    mantissa, exponent = ball.upper().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def lift(values: Any, exact: bool) -> Array:
    """Floats or rationals as float64, or as an object array of `fmpq`."""
    array = np.asarray(values)
    if not exact:
        return array.astype(float)
    convert = np.frompyfunc(lambda x: x if isinstance(x, fmpq) else to_fmpq(x), 1, 1)
    return np.asarray(convert(array.astype(object)), dtype=object)
