"""Vectors of an unknown Euclidean space, and forms that are linear in their inner products.

A `Vector` is a linear combination of basis vectors, about which nothing is known: they may be dependent, and
the space may have any dimension. The space is a sum of orthogonal blocks, such as the x and the y of a game.
A `Form` is Σ c·⟨u, v⟩ + Σ c·s, where each s is an unknown scalar, such as the value of a function. It is thus
linear in the scalars and in the Gram matrix of the basis, and so its expectation is the same form in the
expected scalars and the expected Gram matrix.

Coefficients are exact rationals, balls that enclose a real number, or elements of any field that can be mixed
with rationals, such as rational functions of the parameters."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self, TypeAlias, TypeVar

from flint import arb, fmpq


class Symbolic(Protocol):
    """A coefficient that is not a number. `x == 0` must be true only if x is certainly 0."""

    def __add__(self, other: "Coefficient", /) -> Self: ...
    def __radd__(self, other: "Coefficient", /) -> Self: ...
    def __sub__(self, other: "Coefficient", /) -> Self: ...
    def __rsub__(self, other: "Coefficient", /) -> Self: ...
    def __mul__(self, other: "Coefficient", /) -> Self: ...
    def __rmul__(self, other: "Coefficient", /) -> Self: ...
    def __truediv__(self, other: "Coefficient", /) -> Self: ...
    def __rtruediv__(self, other: "Coefficient", /) -> Self: ...
    def __neg__(self) -> Self: ...


Coefficient: TypeAlias = fmpq | arb | Symbolic
Key = TypeVar("Key", bound=Hashable)

ONE = fmpq(1)
UNIT = "1"
"""The scalar that is 1. It carries a form's constant term."""


class Basis(NamedTuple):
    """A basis vector. Those of different blocks are orthogonal."""

    name: str
    block: int = 0


def is_zero(coefficient: Coefficient) -> bool:
    """Whether it is certainly 0. For a ball, `!= 0` is not the opposite of this."""
    return coefficient == 0


def _added(left: Mapping[Key, Coefficient], right: Mapping[Key, Coefficient]) -> dict[Key, Coefficient]:
    total = dict(left)
    for key, coefficient in right.items():
        if key not in total:
            total[key] = coefficient
            continue
        total[key] = total[key] + coefficient
        if is_zero(total[key]):
            del total[key]
    return total


def _subtracted(left: Mapping[Key, Coefficient], right: Mapping[Key, Coefficient]) -> dict[Key, Coefficient]:
    total = dict(left)
    for key, coefficient in right.items():
        if key not in total:
            total[key] = -coefficient
            continue
        total[key] = total[key] - coefficient
        if is_zero(total[key]):
            del total[key]
    return total


def _scaled(terms: Mapping[Key, Coefficient], factor: Coefficient) -> dict[Key, Coefficient]:
    if is_zero(factor):
        return {}
    return {key: coefficient * factor for key, coefficient in terms.items()}


def _coefficient(factor: Coefficient | int) -> Coefficient:
    if isinstance(factor, int):
        return fmpq(factor)
    return factor


def _reciprocal(divisor: Coefficient | int) -> Coefficient:
    return ONE / _coefficient(divisor)


class Vector:
    """Σ coefficient · basis vector. It is never changed, and `==` is identity: see `same_vector`."""

    __slots__ = ("terms",)

    def __init__(self, terms: Mapping[Basis, Coefficient] | None = None) -> None:
        self.terms = terms or {}

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(_added(self.terms, other.terms))

    def __neg__(self) -> "Vector":
        return Vector({key: -coefficient for key, coefficient in self.terms.items()})

    def __sub__(self, other: "Vector") -> "Vector":
        if self is other:
            return Vector()
        return Vector(_subtracted(self.terms, other.terms))

    def __mul__(self, factor: Coefficient | int) -> "Vector":
        return Vector(_scaled(self.terms, _coefficient(factor)))

    def __truediv__(self, divisor: Coefficient | int) -> "Vector":
        return self.__mul__(_reciprocal(divisor))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def block(self, block: int) -> "Vector":
        """Its part in one block."""
        return Vector({key: coefficient for key, coefficient in self.terms.items() if key.block == block})


class Form:
    """Σ coefficient · ⟨u, v⟩ over `products`, plus Σ coefficient · scalar over `scalars`. It is never changed.

    The inner products are not multiplied out until `entries` is asked for."""

    __slots__ = ("products", "scalars")

    def __init__(
        self,
        products: Mapping[tuple[Vector, Vector], Coefficient] | None = None,
        scalars: Mapping[Hashable, Coefficient] | None = None,
    ) -> None:
        self.products = products or {}
        self.scalars = scalars or {}

    def __add__(self, other: "Form") -> "Form":
        return Form(_added(self.products, other.products), _added(self.scalars, other.scalars))

    def __neg__(self) -> "Form":
        return self * -1

    def __sub__(self, other: "Form") -> "Form":
        return Form(_subtracted(self.products, other.products), _subtracted(self.scalars, other.scalars))

    def __mul__(self, factor: Coefficient | int) -> "Form":
        coefficient = _coefficient(factor)
        return Form(_scaled(self.products, coefficient), _scaled(self.scalars, coefficient))

    def __truediv__(self, divisor: Coefficient | int) -> "Form":
        return self.__mul__(_reciprocal(divisor))

    def entries(self) -> dict[tuple[Basis, Basis], Coefficient]:
        """The coefficient of each ⟨a, b⟩, for basis vectors a ≤ b of one block. Those that are 0 are left out."""
        total: dict[tuple[Basis, Basis], Coefficient] = {}
        for (left, right), weight in self.products.items():
            for a, in_left in left.terms.items():
                factor = weight * in_left
                for b, in_right in right.terms.items():
                    if a.block == b.block:
                        pair = (min(a, b), max(a, b))
                        total[pair] = total.get(pair, fmpq(0)) + factor * in_right
        return {pair: coefficient for pair, coefficient in total.items() if not is_zero(coefficient)}


def basis_vector(name: str, block: int = 0) -> Vector:
    return Vector({Basis(name, block): ONE})


def scalar(name: Hashable) -> Form:
    """An unknown scalar. `scalar(UNIT)` is the number 1."""
    return Form(scalars={name: ONE})


def dot(left: Vector, right: Vector) -> Form:
    if not left or not right:
        return Form()
    return Form({(left, right): ONE})


def square(vector: Vector) -> Form:
    return dot(vector, vector)


def same_vector(left: Vector, right: Vector) -> bool:
    """Whether they are certainly equal. Two balls are known to be equal only if they are one object."""
    return left.terms == right.terms


def mean_vector(vectors: Sequence[Vector]) -> Vector:
    if len(vectors) == 1:
        return vectors[0]
    return sum(vectors, Vector()) / len(vectors)


def mean_form(forms: Sequence[Form]) -> Form:
    return combination((fmpq(1, len(forms)), form) for form in forms)


def combination(parts: Iterable[tuple[Coefficient, Form]]) -> Form:
    """Σ factor · form, in time proportional to the number of terms."""
    products: dict[tuple[Vector, Vector], Coefficient] = {}
    scalars: dict[Hashable, Coefficient] = {}
    for factor, form in parts:
        for pair, coefficient in form.products.items():
            products[pair] = products.get(pair, fmpq(0)) + factor * coefficient
        for name, coefficient in form.scalars.items():
            scalars[name] = scalars.get(name, fmpq(0)) + factor * coefficient
    return Form(_added_up(products), _added_up(scalars))


def _added_up(terms: Mapping[Key, Coefficient]) -> dict[Key, Coefficient]:
    return {key: coefficient for key, coefficient in terms.items() if not is_zero(coefficient)}
