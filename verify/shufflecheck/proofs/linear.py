"""Vectors of an unknown Hilbert space, and linear forms in their inner products."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from flint import fmpq

from shufflecheck_problems.errors import Unsupported

SCALAR = -1
"""In a form, the key (SCALAR, k) is scalar k, and (i, j) with 0 <= i <= j an inner product."""
ORIGINS = (-2, -1)
"""In a vector, where each block of the iterate starts. Only differences of positions have a length."""


class Linear:
    """A sparse linear combination. Coefficients are `fmpq`, or `arb` balls where they are irrational."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Any, Any] | None = None) -> None:
        self.terms = terms or {}

    def __add__(self, other: Any) -> "Linear":
        if not isinstance(other, Linear):
            if other == 0:
                return self
            return NotImplemented
        return combination([(1, self), (1, other)])

    __radd__ = __add__

    def __sub__(self, other: "Linear") -> "Linear":
        return combination([(1, self), (-1, other)])

    def __neg__(self) -> "Linear":
        return self * -1

    def __mul__(self, factor: Any) -> "Linear":
        return combination([(factor, self)])

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "Linear":
        return combination([(fmpq(1) / divisor, self)])

    def __bool__(self) -> bool:
        return bool(self.terms)

    def block(self, block: int) -> "Linear":
        """A vector's part in w or x (0), or in y (1). A basis vector's number has its block's parity."""
        return Linear({key: value for key, value in self.terms.items() if key % 2 == block})

    def size(self) -> float:
        return max((abs(float(value)) for value in self.terms.values()), default=0.0)


Vector: TypeAlias = Linear
Form: TypeAlias = Linear


def combination(parts: Iterable[tuple[Any, Linear]]) -> Linear:
    total: dict[Any, Any] = {}
    for factor, part in parts:
        for key, value in part.terms.items():
            total[key] = total[key] + factor * value if key in total else factor * value
    # For a ball, `!= 0` means that it is certainly not 0.
    return Linear({key: value for key, value in total.items() if not value == 0})  # noqa: SIM201


def mean(parts: list[Linear]) -> Linear:
    return combination((fmpq(1, len(parts)), part) for part in parts)


def dot(left: Vector, right: Vector) -> Form:
    if any(origin in vector.terms for origin in ORIGINS for vector in (left, right)):
        raise Unsupported("the method depends on where the origin is, or keeps a position between epochs")
    total: dict[Any, Any] = {}
    for i, a in left.terms.items():
        for j, b in right.terms.items():
            if (i - j) % 2 == 0:
                key = (i, j) if i <= j else (j, i)
                total[key] = total[key] + a * b if key in total else a * b
    return combination([(1, Linear(total))])


def square(vector: Vector) -> Form:
    return dot(vector, vector)


class Space:
    """The unknowns of one window of epochs, and what is known about them.

    Every scalar is nonnegative. Under a random order, a form stands for its expectation."""

    def __init__(self, blocks: int) -> None:
        self.dimensions = [0] * blocks
        self.scalars = 0
        self.nonnegative: list[Form] = []
        self.zero: list[Form] = []

    def vector(self, block: int | None = None) -> Vector:
        """A new basis vector in one block, or the sum of one in each."""
        terms = {}
        for index in range(len(self.dimensions)) if block is None else (block,):
            terms[2 * self.dimensions[index] + index] = fmpq(1)
            self.dimensions[index] += 1
        return Linear(terms)

    def basis(self, since: Sequence[int] = (0, 0)) -> list[Vector]:
        """The basis vectors that were made after `dimensions` was `since`."""
        sizes = enumerate(self.dimensions)
        return [Linear({2 * i + block: fmpq(1)}) for block, size in sizes for i in range(since[block], size)]

    def scalar(self) -> Form:
        self.scalars += 1
        return Linear({(SCALAR, self.scalars - 1): fmpq(1)})

    def at_most(self, small: Form, large: Form) -> None:
        form = large - small
        obvious = all(key[0] == SCALAR and value > 0 for key, value in form.terms.items())
        if not obvious and not any(form.terms == known.terms for known in self.nonnegative[-8:]):
            self.nonnegative.append(form)

    def vanishes(self, form: Form) -> None:
        if form:
            self.zero.append(form)
