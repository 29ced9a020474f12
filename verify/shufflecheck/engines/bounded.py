"""Float64 matrices with a bound on their error: each entry is a midpoint and a radius.

With the unit roundoff u, a float64 inner product of length k is off by at most about k·u times that of the absolute
values, in any order of summation. So a product costs three ordinary ones, where flint's balls cost a hundred. The
radius grows with every step, and where it grows too wide the balls take over. This can establish `holds`, but a
refutation is always the kernel's."""

from typing import cast

import numpy as np
from flint import arb, fmpq

from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array

EPSILON = 2.0**-52
"""2u."""
_TINY = 1e-150
"""Far more than any underflow loses. Its square is still a normal number, so nothing slows down."""
_ENTRY = np.dtype([("middle", float), ("radius", float)])


class Bounded(np.ndarray):
    """It is indexed and reshaped like any array. NumPy has no arithmetic on such entries but what is defined here."""

    @staticmethod
    def of(middle: Array, radius: Array, roundings: int = 4) -> "Bounded":
        """The radius was itself computed in floats, with so many roundings."""
        entries = np.empty(middle.shape, _ENTRY)
        entries["middle"] = middle
        entries["radius"] = radius * (1 + roundings * EPSILON) + _TINY
        return entries.view(Bounded)

    def __add__(self, other: Array) -> "Bounded":  # type: ignore[override]
        (a, a_radius), (b, b_radius) = parts(self), parts(other)
        total = a + b
        return Bounded.of(total, a_radius + b_radius + EPSILON * np.abs(total))

    def __mul__(self, other: Array) -> "Bounded":  # type: ignore[override]
        return _product(np.multiply, self, other, 1)

    def __matmul__(self, other: Array) -> "Bounded":  # type: ignore[override]
        return _product(np.matmul, self, other, self.shape[-1])


def parts(array: Array) -> tuple[Array, Array]:
    entries = np.asarray(array)
    return np.array(entries["middle"]), np.array(entries["radius"])


def _product(multiply: np.ufunc, left: Array, right: Array, terms: int) -> Bounded:
    (a, a_radius), (b, b_radius) = parts(left), parts(right)
    size = np.abs(b)
    rounding = (terms + 1) * EPSILON / 2 * size
    radius = multiply(np.abs(a), b_radius + rounding) + multiply(a_radius, size + b_radius)
    return Bounded.of(multiply(a, b), radius, terms + 4)


def _radius(value: fmpq | arb | int) -> float:
    return float(value.rad()) if isinstance(value, arb) else 0.0


def pack(exact: Array) -> Array:
    """From rationals and balls."""
    try:
        middle = exact.astype(float)
    except OverflowError:
        raise Unsupported("a number is past the range of float64") from None
    radius = np.asarray(np.frompyfunc(_radius, 1, 1)(exact), dtype=float)
    return Bounded.of(middle, radius + EPSILON * np.abs(middle))


def unpack(array: Array) -> Array:
    """As balls."""
    middle, radius = parts(array)
    lost = ~np.isfinite(middle + radius)
    return cast(Array, np.frompyfunc(arb, 2, 1)(np.where(lost, 0.0, middle), np.where(lost, np.inf, radius)))
