"""Reading the numbers that define a problem, with an error that names any bad one."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import fmpq

from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Array, Numbers, Real, brief, from_fmpq, rational

MAX_ENTRY = 1e100
MAX_COMPONENTS = 10**7

Shape: TypeAlias = tuple[int | None, ...]
"""None stands for any positive length."""


def _check_shape(array: Array, name: str, shape: Shape) -> None:
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}, but ({wanted}) is needed")
    if array.size == 0 and 0 not in shape:
        raise InputError(f"{name} is empty")


def real_array(values: Numbers, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError
        return np.ascontiguousarray(array, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be an array of real numbers") from None


def numbers(values: Numbers, name: str, shape: Shape) -> Array:
    """`values` as finite float64 of that shape."""
    array = real_array(values, name)
    _check_shape(array, name, shape)
    bad = ~(np.abs(array) <= MAX_ENTRY)
    if bad.any():
        place = np.argwhere(bad)[0].tolist()
        raise InputError(f"{name}{place} is {array[tuple(place)]}: NaN and sizes over {MAX_ENTRY:g} are refused")
    return array


def exact_number(value: Real | fmpq | str, name: str) -> Fraction:
    """A float is read as the decimal that it prints as."""
    number = rational(from_fmpq(value) if isinstance(value, fmpq) else value, name)
    if abs(number) > MAX_ENTRY:
        raise InputError(f"{name} holds {brief(number)}: sizes over {MAX_ENTRY:g} are refused")
    return number


def rationals(values: Numbers, name: str, shape: Shape, *, rounded: bool = False) -> Array:
    """`values` as an object array of `Fraction`s of that shape; with `rounded`, as float64 taken on trust."""
    array = np.array(values, dtype=float if rounded else object)
    _check_shape(array, name, shape)
    if rounded:
        return array
    return np.asarray(np.frompyfunc(lambda value: exact_number(value, name), 1, 1)(array), dtype=object)


def read_counts(counts: Sequence[int] | None, kinds: int) -> list[int]:
    """How many components each kind has: one each, unless given."""
    if counts is None:
        return [1] * kinds
    if len(counts) != kinds or not all(count == int(count) and count >= 1 for count in counts):
        raise InputError(f"each of the {kinds} kinds of component needs a count that is a positive whole number")
    if sum(counts) > MAX_COMPONENTS:
        raise TooLarge(f"the limit is {MAX_COMPONENTS:,} components")
    return [int(count) for count in counts]
