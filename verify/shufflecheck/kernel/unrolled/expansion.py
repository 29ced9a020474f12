"""An expression as a polynomial that is exactly equal to it.

What is not a polynomial is written with a *slack*, which is an unknown that is at least 0:

- Max(a₁, …, aₖ) = a₁ + slack, and the facts a₁ + slack ≥ aᵢ are noted. Min is the mirror image;
- the Min of T or more terms is the mean of the first T, less a slack;
- a convex function of a mean is the mean of its values, less a slack (Jensen's inequality).

These hold on every path of the run, and so in expectation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import NamedTuple

from flint import arb, fmpq

from shufflecheck.kernel.gram.linear import ONE
from shufflecheck.kernel.gram.semidefinite import Real
from shufflecheck.kernel.unrolled.expressions import names_outside_ticks, over_components
from shufflecheck.kernel.unrolled.monomials import (
    HORIZON,
    LEAST_VALUE,
    MAX_TERMS,
    NO_FACTOR,
    Kind,
    Monomial,
    Polynomial,
    atom,
    collected,
    constant,
    single,
)
from shufflecheck.kernel.unrolled.positions import term_by_term
from shufflecheck.kernel.unrolled.problem import curvature_of
from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.kernel.unrolled.statement import GRAM, Statement
from shufflecheck.language.arithmetic import power
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import index_range
from shufflecheck.language.expr import (
    Call,
    Expr,
    Name,
    Number,
    Series,
    apply,
    free_names,
    number,
    substitute,
    unused_name,
    words_in,
)
from shufflecheck.language.words import WORDS, is_static
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import from_fmpq, upper_end

_MAX_EXPONENT = 8
_SIGNS = {"Max": ONE, "Min": -ONE}


def terms_of(extremum: Expr, statement: Statement) -> list[Expr]:
    """Those of a series with fixed ends, or the arguments of a call."""
    if isinstance(extremum, Call):
        return list(extremum.arguments)
    assert isinstance(extremum, Series)
    indices = index_range(extremum, GRAM)(statement.scope)
    if indices.stop - indices.start > MAX_TERMS:
        raise Unsupported(f"a {extremum.word} has more than {MAX_TERMS:,} terms")
    return [substitute(extremum.body, {extremum.index: number(index)}) for index in indices]


@dataclass
class Expander:
    statement: Statement
    free: frozenset[str]
    """The names that stand for any number that is at least 0, or for T."""
    fits: Callable[[Expr], bool] = lambda _: True
    """Whether one window can read this expression."""
    fixed_numbering: bool = False
    """Whether the components have the same numbers in every window and on every path."""
    jensen: bool = False
    case: Mapping[Expr, Expr] = field(default_factory=dict)
    """For some extrema, the term that attains them."""
    slack_facts: dict[Monomial, list[Polynomial]] = field(default_factory=dict)
    """For each slack so far, polynomials that are at least 0."""

    def __call__(self, expr: Expr) -> Polynomial:
        check_time()
        if expr in self.case:
            return self(self.case[expr])
        if isinstance(expr, Call) and expr.word in ("F_star", "Phi_star"):
            return single(LEAST_VALUE)
        if is_static(expr) and not free_names(expr) & self.free:
            return constant(self.statement.number(expr))
        if not names_outside_ticks(expr) & self.free and not self._has_parts(expr) and self.fits(expr):
            return single(Monomial(reading=expr))
        match expr:
            case Name(name="T"):
                return single(HORIZON)
            case Name():
                return single(atom(Kind.CONSTANT, expr))
            case Call():
                return self._call(expr)
            case Series():
                return self._series(expr)
        raise self._not_linear(expr)

    @property
    def _parameters(self) -> frozenset[str]:
        """The names that are free or have a value."""
        return self.free.union(self.statement.scope.names)

    def _has_parts(self, expr: Expr) -> bool:
        """Whether it holds a scalar series or an extremum, which is better read term by term."""
        if is_static(expr):
            return False
        if isinstance(expr, Series):
            return expr.word not in ("Sum", "Mean") or not over_components(expr) or self._has_parts(expr.body)
        if not isinstance(expr, Call):
            return False
        if WORDS[expr.word].oracle and expr.word != "Expect":
            return self._mean_of_values(expr) is not None
        return expr.word in _SIGNS or any(map(self._has_parts, expr.arguments))

    def _call(self, call: Call) -> Polynomial:
        match call.word, call.arguments:
            case "+", (left, right):
                return self(left) + self(right)
            case "-", (left, right):
                return self(left) - self(right)
            case "neg", (only,):
                return Polynomial() - self(only)
            case "*", (left, right):
                return self._operand(left) * self._operand(right)
            case "/", (left, right):
                return self._operand(left) * self._power(right, -ONE)
            case "sqrt", (only,):
                return self._power(only, fmpq(1, 2))
            case "**", (base, exponent) if not free_names(exponent) & self.free:
                return self._power(base, self.statement.number(exponent))
            case "**", (base, exponent):
                return self._exponential(call, base, exponent)
            case "exp", (exponent,):
                return self._exponential(call, apply("exp", number(1)), exponent)
            case "Max" | "Min", _:
                return self._extremum(call)
            case "Expect", (only,):
                return self(only)
        if (mean := self._mean_of_values(call)) is not None:
            return self(mean) - self._slack(call)
        return self._opaque(call)

    def _operand(self, expr: Expr) -> Polynomial:
        """Of a product or a power. X − Expect(X) expands to 0, which it is only in expectation."""
        polynomial = self(expr)
        seems_fixed = not any(monomial.random for monomial in polynomial.terms)
        if seems_fixed and "Expect" in words_in(expr) and not is_static(expr):
            raise Unsupported("a product or a power of a deviation from Expect(...) is not linear in inner products")
        return polynomial

    def _not_linear(self, expr: Expr) -> Unsupported:
        names = sorted(names_outside_ticks(expr) & self.free)
        word = WORDS[expr.word].spelling if isinstance(expr, Call) else "a term"
        if names:
            return Unsupported(f"{word} is not linear in {', '.join(names)}, or its sign is not known")
        return Unsupported(f"{word} looks at more of the run than one window holds, or is not linear in inner products")

    def _opaque(self, expr: Expr) -> Polynomial:
        """Of which it is known only that it is at least 0."""
        # The index of a series around it may be negative.
        of_parameters = is_static(expr) and free_names(expr) <= self._parameters
        if not (of_parameters and evidently_nonnegative(expr, regularised=False)):
            raise self._not_linear(expr)
        return single(atom(Kind.CONSTANT, expr))

    def _slack(self, expr: Expr) -> Polynomial:
        slack = _slack_of(expr)
        self.slack_facts.setdefault(slack, [])
        return single(slack)

    def _power(self, base: Expr, exponent: Real) -> Polynomial:
        polynomial = self._operand(base)
        if not isinstance(exponent, fmpq):
            raise self._not_linear(apply("**", base, base))
        fraction = from_fmpq(exponent)
        if fraction.denominator == 1 and 0 <= fraction <= _MAX_EXPONENT:
            return reduce(mul, [polynomial] * fraction.numerator, constant(ONE))
        if any(monomial.random for monomial in polynomial.terms):
            raise self._not_linear(apply("**", base, base))
        slope, offset = _linear_in_horizon(polynomial) or (fmpq(0), fmpq(0))
        if slope > 0 and offset > 0 and isinstance(shift := offset / slope, fmpq):
            polynomial = Polynomial({atom(Kind.HORIZON, Number(from_fmpq(shift))): slope})
        if len(polynomial.terms) == 1:
            [(monomial, value)] = polynomial.terms.items()
            if fraction.denominator == 1 or monomial.base == 1:
                return Polynomial({monomial.raised(fraction): _finite(power(value, exponent))})
        if not polynomial.nonnegative or not is_static(base):
            raise self._not_linear(apply("**", base, base))
        return single(atom(Kind.CONSTANT, base).raised(fraction))

    def _exponential(self, whole: Expr, base: Expr, exponent: Expr) -> Polynomial:
        """base**(a·T + b) is base**b·(base**a)**T. An irrational base**a is a rational times something just above 1."""
        line = _linear_in_horizon(self._operand(exponent))
        if line is None or free_names(base) & self.free:
            return self._opaque(whole)
        value = self.statement.number(base)
        whole_numbers = all(isinstance(part, fmpq) and part.q == 1 for part in line)
        ratio, start = (power(value, part) for part in line)
        if not ((value > 0 or whole_numbers) and ratio > 0):
            return self._opaque(whole)
        if isinstance(ratio, fmpq):
            return Polynomial({Monomial(base=from_fmpq(ratio)): _finite(start)})
        below = Monomial(base=rational_below(ratio))
        return Polynomial({below * atom(Kind.AT_LEAST_ONE, whole): _finite(start)})

    def _extremum(self, extremum: Call | Series) -> Polynomial:
        if over_components(extremum) and not self.fixed_numbering:
            raise Unsupported(f"a {extremum.word} over the components needs each path of the order written out")
        terms = [self(term) for term in terms_of(extremum, self.statement)]
        if not terms:
            raise Unsupported(f"a {extremum.word} has no terms")
        sign = constant(_SIGNS[extremum.word])
        value = terms[0] + sign * self._slack(extremum)
        self.slack_facts[_slack_of(extremum)] = [sign * (value - term) for term in terms]
        return value

    def _mean_of_values(self, call: Call) -> Expr | None:
        """The mean of f(v), if the call is a convex f of the mean of v."""
        if not self.jensen or call.word not in ("F", "psi"):
            return None
        curvature = curvature_of(self.statement, mean=True)
        convex = call.word == "psi" or (curvature is not None and _certainly_nonnegative(curvature.low))
        [point] = call.arguments
        if not convex or not free_names(point) <= self.statement.claim.parameters.keys() - {"t"}:
            return None
        # F* is taken out of every term, so that it cancels however the terms are weighted.
        has_least = call.word == "F" and self.statement.claim.words & {"F_star", "w_star"}
        least = Call("F_star") if has_least else number(0)
        mean = term_by_term(point, lambda vector: apply("-", replace(call, arguments=(vector,)), least))
        return mean and apply("+", mean, least)

    def _series(self, series: Series) -> Polynomial:
        if (free_names(series.first) | free_names(series.last)) & self.free:
            return self._series_to_horizon(series)
        if series.word in _SIGNS:
            return self._extremum(series)
        if series.word == "Product":
            return reduce(mul, map(self._operand, terms_of(series, self.statement)), constant(ONE))
        indices = index_range(series, GRAM)(self.statement.scope)
        if over_components(series):
            total = self._inside(series, constant(fmpq(len(indices))))
        else:
            total = collected(item for term in terms_of(series, self.statement) for item in self(term).terms.items())
        return total * constant(_finite(power(fmpq(len(indices)), -ONE))) if series.word == "Mean" else total

    def _inside(self, series: Series, count: Polynomial) -> Polynomial:
        """The sum of `count` terms, with each reading of its body summed on its own."""
        # The body is expanded with the index as it stands, so that must not be taken for a parameter,
        index = unused_name(series.index, self._parameters | (free_names(series.body) - {series.index}))
        # and every part of the body is taken to fit.
        body = replace(self, fits=lambda _: True, slack_facts={})
        total = Polynomial()
        for monomial, value in body(substitute(series.body, {series.index: Name(index)})).terms.items():
            if any(index in free_names(part.expr) for part, _ in monomial.powers):
                raise Unsupported(f"a {series.word} holds a term that is not linear in inner products")
            if monomial.reading is None or index not in free_names(monomial.reading):
                total += Polynomial({monomial: value}) * count
            else:
                summed = Series("Sum", monomial.reading, index, series.first, series.last)
                total += Polynomial({replace(monomial, reading=summed): value})
        self.slack_facts |= body.slack_facts
        return total

    def _series_to_horizon(self, series: Series) -> Polynomial:
        """A series from a to T + b. Its first T terms stay one reading, and each further term is one of its own."""
        first, last = (_whole_line(self(end)) for end in (series.first, series.last))
        if first is None or last is None or (first.slope, last.slope) != (0, 1):
            return self._opaque(series)
        start, further = first.offset, last.offset - first.offset + 1
        if series.word not in ("Sum", "Mean", "Min") or not 0 <= further <= _MAX_EXPONENT:
            return self._opaque(series)
        ends = [apply("+", Name("T"), number(start + more)) for more in range(-1, further)]
        total = self._inside(Series("Sum", series.body, series.index, number(start), ends[0]), single(HORIZON))
        if series.word == "Min":
            return total * single(HORIZON.raised(Fraction(-1))) - self._slack(series)
        for end in ends[1:]:
            total += self(substitute(series.body, {series.index: end}))
        if series.word == "Mean":
            return total * self._power(apply("+", Name("T"), number(further)), -ONE)
        return total


def _slack_of(expr: Expr) -> Monomial:
    return atom(Kind.SLACK if is_static(expr) else Kind.RANDOM_SLACK, expr)


def _linear_in_horizon(polynomial: Polynomial) -> tuple[Real, Real] | None:
    """(a, b), if it is a·T + b."""
    if not polynomial.terms.keys() <= {HORIZON, NO_FACTOR}:
        return None
    return polynomial.terms.get(HORIZON, fmpq(0)), polynomial.terms.get(NO_FACTOR, fmpq(0))


class _WholeLine(NamedTuple):
    slope: int
    offset: int


def _whole_line(polynomial: Polynomial) -> _WholeLine | None:
    """If it is slope·T + offset, with whole numbers."""
    line = _linear_in_horizon(polynomial)
    if line is None or not all(isinstance(part, fmpq) and part.q == 1 for part in line):
        return None
    return _WholeLine(*map(GRAM.whole, line))


def _certainly_nonnegative(value: object) -> bool:
    return isinstance(value, fmpq | arb) and value >= 0


def _finite(value: Real) -> Real:
    if not arb(value).is_finite():
        raise Unsupported("a factor has no value at these parameters")
    return value


def rational_below(value: arb) -> Fraction:
    """A positive rational of 50 bits that is certainly not above a ball, whatever precision the ball has."""
    lowest = -upper_end(-value)
    unit = Fraction(2) ** (lowest.numerator.bit_length() - lowest.denominator.bit_length() - 50)
    return lowest // unit * unit
