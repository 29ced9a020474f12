"""A formula as a sum of products of the symbols that a proof leaves free."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import sympy
from flint import arb, fmpq

from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.evaluate import Scope
from shufflecheck.symbolic import formula_of
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import from_fmpq, to_fmpq, upper_end

NONNEGATIVE = "(at least 0)"
AT_LEAST_ONE = "(at least 1)"
"""Factors about which nothing else is known. No two of them cancel: see `_merged`."""

MAX_TERMS = 2_000


class Monomial(NamedTuple):
    """The product of name**power over `powers`, times base**T."""

    powers: frozenset[tuple[str, Fraction]] = frozenset()
    base: Fraction = Fraction(1)

    @property
    def vague(self) -> bool:
        return any(name in (NONNEGATIVE, AT_LEAST_ONE) for name, _ in self.powers)


Terms: TypeAlias = list[tuple[Monomial, Any]]
ONE = Monomial()


def below(number: Any) -> Fraction:
    """A rational that is certainly not above the number."""
    return from_fmpq(number) if isinstance(number, fmpq) else -upper_end(-number)


def _symbol(name: str, power: Fraction = Fraction(1)) -> Monomial:
    return Monomial(frozenset({(name, power)}))


def _merged(terms: Iterable[tuple[Monomial, Any]]) -> Terms:
    total: dict[Monomial, Any] = {}
    vague = []
    for monomial, coefficient in terms:
        if monomial.vague:
            vague.append((monomial, coefficient))
        else:
            total[monomial] = total.get(monomial, 0) + coefficient
    kept = [term for term in (*total.items(), *vague) if not term[1] == 0]  # noqa: SIM201
    if len(kept) > MAX_TERMS:
        raise Unsupported(f"it expands to more than {MAX_TERMS:,} terms")
    return kept


def _times(left: Terms, right: Terms) -> Terms:
    def product(a: Monomial, b: Monomial) -> Monomial:
        powers = dict(a.powers)
        for name, power in b.powers:
            powers[name] = powers.get(name, 0) + power
        return Monomial(frozenset(item for item in powers.items() if item[1]), a.base * b.base)

    if len(left) * len(right) > 10 * MAX_TERMS:
        raise Unsupported(f"it expands to more than {MAX_TERMS:,} terms")
    return _merged((product(a, b), x * y) for a, x in left for b, y in right)


def _nonnegative(terms: Terms) -> bool:
    return all(coefficient >= 0 for _, coefficient in terms)


def _affine_in_epochs(terms: Terms) -> tuple[Any, Any] | None:
    """(a, b), if the terms are a·T + b."""
    parts = dict(terms)
    slope, offset = parts.pop(_symbol("T"), fmpq(0)), parts.pop(ONE, fmpq(0))
    return None if parts else (slope, offset)


@dataclass(frozen=True)
class Expander:
    """Expands formulas in `variables`, which are nonnegative; T, if it is one, is at least 1."""

    variables: frozenset[str]
    values: Scope[Any]
    branches: Mapping[sympy.Expr, sympy.Expr]
    """For each Max, the argument that stands for it."""

    def varies(self, expr: sympy.Expr) -> bool:
        return any(symbol.name in self.variables for symbol in expr.free_symbols)

    def number(self, expr: sympy.Expr) -> Any:
        value = formula_of(expr).rigorous(self.values)
        if not arb(value).is_finite():
            raise Unsupported(f"{expr} is not a finite number at these parameters")
        return value

    def __call__(self, expr: sympy.Expr) -> Terms:
        if not self.varies(expr):
            return _merged([(ONE, self.number(expr))])
        if expr.is_Symbol:
            return [(_symbol(expr.name), fmpq(1))]
        if expr.is_Add:
            return _merged(term for part in expr.args for term in self(part))
        if expr.is_Mul:
            return reduce(_times, map(self, expr.args))
        unknown = [(_symbol(NONNEGATIVE), fmpq(1))]
        if expr in self.branches:
            return self(self.branches[expr]) + unknown
        found = None
        if isinstance(expr, sympy.Sum):
            found = self._sum(expr)
        elif expr.is_Pow or isinstance(expr, sympy.exp):
            base, exponent = (sympy.E, expr.args[0]) if isinstance(expr, sympy.exp) else expr.args
            found = self._exponential(base, exponent) if self.varies(exponent) else self._power(base, exponent)
            if found is None and _nonnegative(self(base)):
                return unknown
        if found is not None:
            return found
        if expr.is_nonnegative or (isinstance(expr, sympy.Min) and all(_nonnegative(self(a)) for a in expr.args)):
            return unknown
        raise Unsupported(f"the sign of {expr} is not known")

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Terms | None:
        terms, power = self(base), self.number(exponent)
        if not isinstance(power, fmpq):
            return None
        if power.q == 1 and 0 <= power <= 8:
            return reduce(_times, [terms] * int(power.p), [(ONE, fmpq(1))])
        exact = from_fmpq(power)
        if len(terms) == 1 and terms[0][1] > 0 and terms[0][0].base == 1 and not terms[0][0].vague:
            [(monomial, coefficient)] = terms
            powers = frozenset((name, own * exact) for name, own in monomial.powers)
            return [(Monomial(powers), RIGOROUS.function("**")(coefficient, power))]
        line = _affine_in_epochs(terms)
        if line and power < 0 and line[0] > 0 and line[1] >= 0:
            # a·T + b is at most (a + b)·T.
            powers = _symbol("T", exact).powers | _symbol(AT_LEAST_ONE).powers
            return [(Monomial(powers), RIGOROUS.function("**")(line[0] + line[1], power))]
        return None

    def _exponential(self, base: sympy.Expr, exponent: sympy.Expr) -> Terms | None:
        line = None if self.varies(base) else _affine_in_epochs(self(exponent))
        if line is None:
            return None
        number = self.number(base)
        if not (number > 0 or (number < 0 and all(isinstance(x, fmpq) and x.q == 1 for x in line))):
            return None
        ratio, start = (RIGOROUS.function("**")(number, part) for part in line)
        if not 0 < float(ratio) < 1e300:
            return None
        if isinstance(ratio, fmpq):
            return [(Monomial(base=from_fmpq(ratio)), start)]
        rounded = below(ratio * to_fmpq(1 - 2.0**-50))
        return [(Monomial(_symbol(AT_LEAST_ONE).powers, rounded), start)] if rounded > 0 else None

    def _sum(self, series: sympy.Expr) -> Terms | None:
        *inner, (index, first, last) = series.limits
        body = sympy.Sum(series.function, *inner) if inner else series.function
        ends = [_affine_in_epochs(self(end)) for end in (first, last)]
        if not (ends[0] and ends[1] and all(isinstance(x, fmpq) and x.q == 1 for x in ends[0] + ends[1])):
            return None
        slope, offset = ends[1][0] - ends[0][0], ends[1][1] - ends[0][1] + 1
        if index not in body.free_symbols and slope >= 0 and slope + offset >= 0:
            return _times(self(body), [(_symbol("T"), slope), (ONE, offset)])
        if self.varies(first) or self.varies(last) or offset > 10 * MAX_TERMS:
            return None
        each = (
            Expander(self.variables, self.values | {index.name: fmpq(k)}, self.branches)(body)
            for k in range(int(ends[0][1]), int(ends[1][1]) + 1)
        )
        return _merged(term for terms in each for term in terms)
