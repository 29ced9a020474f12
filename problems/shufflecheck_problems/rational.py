"""Exact numbers: reading them, rounding them to a chosen side, and moving them into flint."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import arb, fmpq
from numpy.typing import ArrayLike

from shufflecheck_problems.errors import InputError, Unsupported

Real: TypeAlias = float | Fraction
Array: TypeAlias = np.ndarray
"""Of float64, or of objects that are exact rationals (`fmpq`) or intervals (`arb`)."""
Numbers: TypeAlias = ArrayLike | Fraction | fmpq | Sequence["Numbers"]
"""A number, or nested sequences of numbers, as a caller gives them."""

DIGITS = 7
_NUMBER = re.compile(r"[-+]?(\d{1,4000}/\d{1,4000}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,3})?)")


def rational(value: Real | str, name: str = "number") -> Fraction:
    """The number that a person means: 0.1 is 1/10, and "1/6" is a sixth."""
    if isinstance(value, Fraction):
        number = value
    else:
        text = str(value).strip()
        if not _NUMBER.fullmatch(text) or re.search(r"/0+$", text):
            raise InputError(f"{name} must be a finite number such as 0.25 or 1/6, not {text[:40]!r}")
        number = Fraction(text)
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
    if isinstance(value, float):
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


def brief(value: Real) -> str:
    """Seven digits, for a message. Unlike a float, it cannot overflow."""
    if value == 0 or 1e-300 < size(value) < 1e300:
        return f"{float(value):.7g}"
    top, bottom = value.as_integer_ratio()
    return f"{Context(prec=DIGITS).divide(Decimal(top), Decimal(bottom)):g}"


def to_fmpq(value: Real) -> fmpq:
    return fmpq(*value.as_integer_ratio())


def from_fmpq(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def to_arb(value: Real | fmpq | arb) -> arb:
    return arb(to_fmpq(value) if isinstance(value, Fraction) else value)


def upper_end(ball: arb) -> Fraction:
    """The exact upper end of a finite ball."""
    mantissa, exponent = ball.upper().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def as_real(value: Array | fmpq | float) -> Real:
    """A rational or a float from an oracle, as a Fraction or a float."""
    number = np.asarray(value)[()]
    if isinstance(number, arb):
        raise Unsupported("a rational value is needed, and this one is only known to lie in an interval")
    return from_fmpq(number) if isinstance(number, fmpq) else float(number)


def upper_bound(value: Array) -> Real:
    """`as_real`, but an interval gives its upper end."""
    number = value[()]
    if isinstance(number, arb):
        return upper_end(number) if number.is_finite() else math.inf
    return as_real(value)


def _as_fmpq(value: Real | fmpq) -> fmpq:
    return value if isinstance(value, fmpq) else to_fmpq(value)


def lift(values: Numbers, exact: bool) -> Array:
    """Floats or rationals as float64, or as an object array of `fmpq`."""
    array = np.asarray(values)
    if not exact:
        return array.astype(float)
    return np.asarray(np.frompyfunc(_as_fmpq, 1, 1)(array.astype(object)), dtype=object)


def is_exact(array: Array) -> bool:
    """Whether it holds rationals and intervals, and not floats."""
    return bool(array.dtype == object)


def balls(array: Array) -> Array:
    """Rationals as intervals, on which sin and exp are defined. Floats stay as they are."""
    if not is_exact(array):
        return array
    return np.asarray(np.frompyfunc(to_arb, 1, 1)(array), dtype=object)


def _dyadic(point: arb) -> fmpq:
    mantissa, exponent = point.man_exp()
    if abs(exponent) > 10**6:
        raise Unsupported("a value is too large, or too small, to be written as a rational")
    return mantissa * fmpq(2) ** int(exponent)


def _middle_and_radius(value: fmpq | arb) -> tuple[fmpq, fmpq]:
    if not isinstance(value, arb):
        return fmpq(value), fmpq(0)
    if not value.is_finite():
        raise Unsupported("a value is not finite, or its interval has grown without bound")
    return _dyadic(value.mid()), _dyadic(value.rad())


def middles_and_radii(array: Array) -> tuple[Array, Array]:
    """Of rationals and intervals, as rationals."""
    middles, radii = np.frompyfunc(_middle_and_radius, 1, 2)(array)
    return np.asarray(middles, dtype=object), np.asarray(radii, dtype=object)


def _positive_part(value: fmpq | arb) -> fmpq | arb:
    if value >= 0:
        return value
    if value <= 0:
        return fmpq(0)
    return arb(value).max(arb(0))


def positive_part(array: Array) -> Array:
    """max(x, 0) of each entry. An interval that is certainly negative gives an exact 0."""
    array = np.asarray(array)
    if is_exact(array):
        return np.asarray(np.frompyfunc(_positive_part, 1, 1)(array), dtype=object)
    return np.asarray(np.maximum(array, 0.0))


def dot(u: Array, v: Array) -> Array:
    """The inner product along the last axis."""
    return np.asarray((u * v).sum(axis=-1))
