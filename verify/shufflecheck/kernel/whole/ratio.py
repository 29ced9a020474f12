"""Rational functions of named real variables, with exact rational coefficients.

A `Ratio` is kept in lowest terms, so two are equal as functions exactly if they are equal as objects. Cancelling can
only enlarge the set on which a function is defined, and never changes a value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TypeAlias

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from pydantic_core import core_schema

Rational: TypeAlias = int | Fraction | fmpq

MAX_DEGREE = 99
"""Of a power that is typed or stored."""

_POWER = r"[A-Za-z_][A-Za-z0-9_]*(\^[0-9]{1,2})?"
_TERM = re.compile(rf"([0-9]+(/[1-9][0-9]*)?|{_POWER})(\*{_POWER})*")


def _ring(names: Iterable[str]) -> fmpq_mpoly_ctx:
    return fmpq_mpoly_ctx.get(tuple(sorted(set(names))), "lex")


_NUMBERS = _ring(())


def _joined(first: fmpq_mpoly_ctx, second: fmpq_mpoly_ctx) -> fmpq_mpoly_ctx:
    if second is first or second is _NUMBERS:
        return first
    return _ring(first.names() + second.names())


def _moved(polynomial: fmpq_mpoly, ring: fmpq_mpoly_ctx) -> fmpq_mpoly:
    """The same polynomial in another ring that has its variables. Most are numbers, for which there is a quick way."""
    if polynomial.is_constant():
        return ring.constant(polynomial.leading_coefficient())
    return polynomial.project_to_context(ring)


def _exact(number: Rational) -> fmpq:
    if isinstance(number, Fraction):
        return fmpq(number.numerator, number.denominator)
    return fmpq(number)


def polynomial_terms(polynomial: fmpq_mpoly) -> list[tuple[dict[str, int], fmpq]]:
    """Each term as the powers of its variables, and its coefficient."""
    names = polynomial.context().names()
    return [
        ({name: int(power) for name, power in zip(names, powers, strict=True) if power}, coefficient)
        for powers, coefficient in polynomial.terms()
    ]


class Ratio:
    """top/bottom, with no common factor, and with 1 as the bottom's leading coefficient."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: fmpq_mpoly, bottom: fmpq_mpoly | None = None) -> None:
        if bottom is None:
            bottom = top.context().constant(1)
        if bottom.is_zero():
            raise ZeroDivisionError("a denominator is 0")
        if not bottom.is_one():
            common = top.gcd(bottom) * bottom.leading_coefficient()
            top, bottom = top / common, bottom / common
        self.top: fmpq_mpoly = top
        self.bottom: fmpq_mpoly = bottom

    @staticmethod
    def of(value: Ratio | Rational) -> Ratio:
        if isinstance(value, Ratio):
            return value
        return Ratio(_NUMBERS.constant(_exact(value)))

    @staticmethod
    def symbol(name: str) -> Ratio:
        return Ratio(_ring([name]).gen(0))

    @staticmethod
    def from_terms(terms: Iterable[tuple[Mapping[str, int], fmpq]]) -> Ratio:
        terms = list(terms)
        ring = _ring(name for powers, _ in terms for name in powers)
        coefficients: dict[tuple[int, ...], fmpq] = {}
        for powers, coefficient in terms:
            key = tuple(powers.get(name, 0) for name in ring.names())
            coefficients[key] = coefficients.get(key, fmpq(0)) + coefficient
        return Ratio(ring.from_dict(coefficients))

    @staticmethod
    def read(text: str) -> Ratio:
        """The inverse of `str`."""
        quotient = re.fullmatch(r"\(([^()]*)\)/\(([^()]*)\)", text)
        if quotient:
            return Ratio.read(quotient[1]) / Ratio.read(quotient[2])
        terms = []
        for term in text.replace(" - ", " + -").split(" + "):
            if not _TERM.fullmatch(term.removeprefix("-")):
                raise ValueError(f"{term[:40]!r} is not a term of a polynomial")
            coefficient = fmpq(-1 if term.startswith("-") else 1)
            powers: dict[str, int] = {}
            for factor in term.removeprefix("-").split("*"):
                name, _, power = factor.partition("^")
                if name[0].isdigit():
                    coefficient *= fmpq(name)
                elif name in powers:
                    raise ValueError(f"{name} stands twice in a term")
                else:
                    powers[name] = int(power or 1)
            terms.append((powers, coefficient))
        return Ratio.from_terms(terms)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """A file holds it as text."""
        text = core_schema.no_info_after_validator_function(cls.read, core_schema.str_schema())
        either = core_schema.union_schema([core_schema.is_instance_schema(cls), text])
        return core_schema.json_or_python_schema(text, either, serialization=core_schema.to_string_ser_schema())

    def __repr__(self) -> str:
        return str(self.top) if self.bottom.is_one() else f"({self.top})/({self.bottom})"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return Ratio.read, (repr(self),)

    def _within(self, ring: fmpq_mpoly_ctx) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        if self.top.context() is ring:
            return self.top, self.bottom
        return _moved(self.top, ring), _moved(self.bottom, ring)

    def _beside(self, value: Ratio | Rational) -> tuple[fmpq_mpoly, fmpq_mpoly, fmpq_mpoly, fmpq_mpoly]:
        """a, b, c and d in one ring, where this is a/b and the value is c/d."""
        other = Ratio.of(value)
        ring = _joined(self.top.context(), other.top.context())
        return *self._within(ring), *other._within(ring)

    def __add__(self, other: Ratio | Rational) -> Ratio:
        if not isinstance(other, Ratio | Rational):
            return NotImplemented
        a, b, c, d = self._beside(other)
        return Ratio(a + c, b) if b == d else Ratio(a * d + c * b, b * d)

    def __mul__(self, other: Ratio | Rational) -> Ratio:
        if not isinstance(other, Ratio | Rational):
            return NotImplemented
        a, b, c, d = self._beside(other)
        return Ratio(a * c, b * d)

    def __truediv__(self, other: Ratio | Rational) -> Ratio:
        a, b, c, d = self._beside(other)
        return Ratio(a * d, b * c)

    def __neg__(self) -> Ratio:
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: Ratio | Rational) -> Ratio:
        return self + -other

    def __rsub__(self, other: Rational) -> Ratio:
        return -self + other

    def __rtruediv__(self, other: Rational) -> Ratio:
        return Ratio.of(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, power: int) -> Ratio:
        if power < 0:
            return Ratio(self.bottom**-power, self.top**-power)
        return Ratio(self.top**power, self.bottom**power)

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ratio | Rational):
            return NotImplemented
        a, b, c, d = self._beside(other)
        return bool(a == c and b == d)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def numerator(self) -> Ratio:
        return Ratio(self.top)

    @property
    def denominator(self) -> Ratio:
        return Ratio(self.bottom)

    @property
    def degrees(self) -> dict[str, int]:
        """Of each variable that it depends on, the larger of the top's and the bottom's."""
        names = self.top.context().names()
        both = zip(names, self.top.degrees(), self.bottom.degrees(), strict=True)
        return {name: int(max(above, below)) for name, above, below in both if max(above, below) > 0}

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(self.degrees)

    @property
    def number(self) -> fmpq | None:
        """Its value, if it depends on no variable."""
        if not (self.top.is_constant() and self.bottom.is_one()):
            return None
        return self.top.leading_coefficient() if self else fmpq(0)

    def coefficients(self, name: str) -> list[Ratio]:
        """Those of 1, x, x², ... for a variable x that the denominator does not have."""
        if name in self.denominator.variables:
            raise ValueError(f"not a polynomial in {name}")
        if name not in self.variables:
            return [self]
        found: list[Ratio] = []
        rest = self.top
        while not rest.is_zero():
            found.append(Ratio(rest.subs({name: 0}), self.bottom))
            rest = rest.derivative(name) / len(found)
        return found

    def derivative(self, name: str) -> Ratio:
        if name not in self.variables:
            return ZERO
        top, bottom = self.top, self.bottom
        return Ratio(top.derivative(name) * bottom - top * bottom.derivative(name), bottom**2)

    def at(self, name: str, value: Ratio | Rational) -> Ratio:
        """With a value in place of a variable. Raises `ZeroDivisionError` if the denominator becomes 0."""
        if name not in self.variables:
            return self
        top, bottom = ZERO, ZERO
        for coefficient in reversed(self.numerator.coefficients(name)):
            top = top * value + coefficient
        for coefficient in reversed(self.denominator.coefficients(name)):
            bottom = bottom * value + coefficient
        result = top / bottom
        return Ratio(*result._within(_ring(result.variables)))


ZERO = Ratio.of(0)
ONE = Ratio.of(1)
