"""Polynomials in what a proof leaves free: constants such as Δ and σ, the horizon T, and readings of the run.

A *reading* is an expression that one window turns into a form, such as ‖∇F(w(3))‖². A monomial without a reading is at
least 0. A proof treats each such monomial, σ² as much as σ·√Δ/T, as an unknown of its own, which only loses knowledge.
`dominance` gives some of it back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import NamedTuple, TypeAlias, assert_never

from flint import fmpq

from shufflecheck.kernel.gram.linear import ONE, is_zero
from shufflecheck.kernel.gram.semidefinite import Real
from shufflecheck.language.arithmetic import power
from shufflecheck.language.expr import Call, Expr, Local, Name, Number, Past, Series, Term, children
from shufflecheck_problems.errors import Unsupported

MAX_TERMS = 50_000


class Kind(Enum):
    CONSTANT = "the value of the expression, which is at least 0"
    HORIZON = "T plus the expression, which is a number at least 0"
    AT_LEAST_ONE = "the expression over a lower bound on it"
    SLACK = "the distance between the expression and what stands for it"
    RANDOM_SLACK = "the same, for an expression that speaks of the run or the functions"


class Atom(NamedTuple):
    kind: Kind
    expr: Expr


@dataclass(frozen=True)
class Monomial:
    """Π atom**exponent · base**T · reading."""

    powers: frozenset[tuple[Atom, Fraction]] = frozenset()
    base: Fraction = Fraction(1)
    reading: Expr | None = None

    def __mul__(self, other: "Monomial") -> "Monomial":
        if self.random and other.random:
            raise Unsupported("a product of two things that the run gives is not linear in inner products")
        powers = dict(self.powers)
        for atom, exponent in other.powers:
            powers[atom] = powers.get(atom, 0) + exponent
        kept = frozenset(item for item in powers.items() if item[1])
        return Monomial(kept, self.base * other.base, self.reading or other.reading)

    def raised(self, exponent: Fraction) -> "Monomial":
        assert not self.random and (self.base == 1 or exponent.denominator == 1)
        powers = frozenset((atom, own * exponent) for atom, own in self.powers if exponent)
        return Monomial(powers, self.base**exponent.numerator)

    @property
    def random(self) -> bool:
        """If so, it stands for its expectation, and can be multiplied only by what is not random."""
        return self.reading is not None or any(atom.kind is Kind.RANDOM_SLACK for atom, _ in self.powers)

    @property
    def factor(self) -> "Monomial":
        """All but the reading."""
        return Monomial(self.powers, self.base)

    def __str__(self) -> str:
        parts = sorted(f"{_atom_name(atom)}^{exponent}" for atom, exponent in self.powers)
        parts += [] if self.base == 1 else [f"({self.base})^T"]
        parts += [] if self.reading is None else [spelled(self.reading)]
        return "·".join(parts) or "1"


def _atom_name(atom: Atom) -> str:
    if atom.kind is Kind.CONSTANT:
        return spelled(atom.expr)
    if atom.kind is Kind.HORIZON:
        return f"(T + {spelled(atom.expr)})"
    return f"{atom.kind.name.lower()}[{spelled(atom.expr)}]"


def spelled(expr: Expr) -> str:
    """For the names of facts."""
    parts = ", ".join(map(spelled, [expr.index] if isinstance(expr, Term) else children(expr)))
    match expr:
        case Number():
            return str(expr.value)
        case Name() | Local():
            return expr.name
        case Call():
            return f"{expr.word}({parts})"
        case Series():
            return f"{expr.word} over {expr.index}({parts})"
        case Past():
            return f"{expr.slot}({parts})"
        case Term():
            return f"{expr.name}({parts})"
        case _:
            assert_never(expr)


def atom(kind: Kind, expr: Expr) -> Monomial:
    return Monomial(frozenset({(Atom(kind, expr), Fraction(1))}))


NO_FACTOR = Monomial()
HORIZON = atom(Kind.HORIZON, Number(Fraction(0)))
LEAST_VALUE = Monomial(reading=Call("F_star"))
"""F* or Φ*. It is the same in every window, and may have either sign."""

Terms: TypeAlias = Mapping[Monomial, Real]


@dataclass(frozen=True)
class Polynomial:
    terms: Terms = field(default_factory=dict)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return collected([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * constant(-ONE)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        if len(self.terms) * len(other.terms) > MAX_TERMS:
            raise Unsupported(f"an expression expands to more than {MAX_TERMS:,} terms")
        return collected((a * b, x * y) for a, x in self.terms.items() for b, y in other.terms.items())

    @property
    def nonnegative(self) -> bool:
        """Whether it evidently is."""
        return all(monomial.reading is None and value >= 0 for monomial, value in self.terms.items())


def collected(terms: Iterable[tuple[Monomial, Real]]) -> Polynomial:
    total: dict[Monomial, Real] = {}
    for monomial, value in terms:
        total[monomial] = total.get(monomial, 0 * ONE) + value
    return Polynomial({monomial: value for monomial, value in total.items() if not is_zero(value)})


def constant(value: Real) -> Polynomial:
    return collected([(NO_FACTOR, value)])


def single(monomial: Monomial) -> Polynomial:
    return Polynomial({monomial: ONE})


def exact(value: Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def dominance(large: Monomial, small: Monomial) -> Real | None:
    """A number κ for which large ≥ κ·small at every T ≥ 1, if the two differ only in how they depend on T.

    As T ≤ T + s ≤ (1 + s)·T, the ratio is at least κ·T**p·q**(T − 1), and that is at least κ if p ≥ 0 and q ≥ 1."""
    if large.random or small.random:
        return None
    ratio = large * small.raised(Fraction(-1))
    least: Real = exact(ratio.base)
    growth = Fraction(0)
    for (kind, expr), exponent in ratio.powers:
        if kind is Kind.HORIZON and isinstance(expr, Number):
            growth += exponent
            least *= power(exact(1 + expr.value), exact(min(exponent, Fraction(0))))
        elif kind is not Kind.AT_LEAST_ONE or exponent < 0:
            return None
    return least if growth >= 0 and ratio.base >= 1 else None
