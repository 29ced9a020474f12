"""The language's expressions, evaluated on symbols.

A value is a rational function of the parameters, a vector, or a form that is linear in inner products and in the values
of functions. A norm may only be squared, or compared with another norm or a number. Anything else is refused.

At every allowed point, with each atom of `symbols` at its real value, a value equals the expression that it came from.
The requirements become conditions on that point. One that cannot be read is left out, so the region only grows.

- A requirement on every tick is taken at the present one. The tick after the run, which a lemma may reach, repeats the
  last step, and so is given only the requirements that a repeated step meets.
- A series of numbers has its closed form if its terms are alike or are a polynomial in the index. Any other sum over
  the T ticks is an atom.
- The present term of a recurrence is an atom, and the rule gives the terms after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from shufflecheck.kernel.gram.linear import UNIT, Form, Vector, dot, scalar, square
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import NONNEGATIVE, POSITIVE, STEP, Atom, Symbols
from shufflecheck.language.arithmetic import Arithmetic
from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import Scope, evaluator, names_outside_steps
from shufflecheck.language.expr import (
    POSITION,
    Call,
    Expr,
    Name,
    Number,
    Past,
    Series,
    Term,
    children,
    free_names,
    with_children,
)
from shufflecheck.language.formula import Requirement, tick_shift
from shufflecheck.language.words import is_static
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Real

MAX_TERMS_AHEAD = 4


@dataclass(frozen=True)
class Norm:
    square: Form


Value: TypeAlias = Ratio | Vector | Form | Norm
SeriesRule: TypeAlias = Callable[[Series, Scope[Value]], Value]


def as_number(value: Value) -> Ratio:
    if not isinstance(value, Ratio):
        raise Unsupported("an expression that is not quadratic in the iterates and the gradients")
    return value


def as_vector(value: Value) -> Vector:
    if isinstance(value, Vector):
        return value
    if as_number(value):
        raise Unsupported("a number in place of a vector")
    return Vector()


def as_form(value: Value) -> Form:
    return value if isinstance(value, Form) else scalar(UNIT) * as_number(value)


def always_evaluated(expr: Expr) -> Iterator[Expr]:
    """The parts that are evaluated whatever t is."""
    yield expr
    for child in () if isinstance(expr, Series | Term) else children(expr):
        yield from always_evaluated(child)


def plain_ticks(claim: Claim) -> list[Expr]:
    """The ticks of the iterates that stand outside any series."""
    parts = (*always_evaluated(claim.quantity.expr), *always_evaluated(claim.bound.expr))
    return [node.tick for node in parts if isinstance(node, Past)]


def may_end_the_run(claim: Claim) -> bool:
    """Whether it is a lemma that may also hold at t = T, where the run has no tick t + 1.

    An iterate w(t, i) does not rule that out, since an epoch may have one step and i may then be 0."""
    return claim.lemma and not any((tick_shift(tick) or 0) > 0 for tick in plain_ticks(claim))


def _bounds_one_step(requirement: Requirement) -> bool:
    """Whether it depends on the tick only through that tick's step. A repeated last step then meets it too."""
    outside = names_outside_steps(requirement.small.expr) | names_outside_steps(requirement.large.expr)
    shifts = {tick_shift(step) for step in requirement.steps if "t" in free_names(step)}
    return "t" not in outside and shifts <= {1 - requirement.from_tick}


def _divisors(expr: Expr, dividing: bool = False) -> set[str]:
    """Parameters that cannot be 0 where the expression has a value: the plain factors of its terms' denominators."""
    match expr:
        case Name(name=name) if dividing:
            return {name}
        case Call(word="/", arguments=(top, bottom)):
            return _divisors(top, dividing) | _divisors(bottom, dividing=True)
        case Call(word="*" | "+" | "-" as word, arguments=(left, right)):
            return _divisors(left, dividing and word == "*") | _divisors(right, dividing and word == "*")
        case Call(word="**", arguments=(base, Number(value=power))) if power > 0:
            return _divisors(base, dividing)
        case Call(word="sqrt", arguments=(inside,)):
            return _divisors(inside, dividing)
        case Call(word="Min" | "Max", arguments=(left, right)):
            return _divisors(left) | _divisors(right)
    return set()


class Symbolic(Arithmetic[Value]):
    """The arithmetic of one claim. Making it reads the claim's requirements into `symbols`."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.symbols = symbols = Symbols(claim)
        oracles: dict[str, Callable[..., Value]] = {
            "eta": lambda tick: symbols.step(as_number(tick)),
            "norm": lambda vector: Norm(square(as_vector(vector))),
            "dot": lambda u, v: dot(as_vector(u), as_vector(v)),
        }
        self.scope: Scope[Value] = Scope(symbols.names, oracles)
        self.recurrences: dict[str, tuple[Expr, Ratio, Ratio] | None] = {}
        """The rule of each, its first index, and its atom. None if it cannot be used."""
        self._terms_open = 0
        sides = [side for r in claim.require if not r.every_tick for side in (r.small, r.large)]
        for name in set().union(*(_divisors(side.expr) for side in (claim.bound, *sides))) & symbols.names.keys():
            (variable,) = symbols.names[name].variables
            if symbols.intervals[variable].low == 0:
                symbols.intervals[variable] = replace(symbols.intervals[variable], has_low=False)
        self.unread: list[str] = []
        """The requirements that were left out, which only makes the region larger."""
        for requirement in claim.require:
            scope = self.scope | ({"t": symbols.now + requirement.from_tick} if requirement.every_tick else {})
            try:
                if requirement.every_tick and requirement.first_tick > 1:
                    raise Unsupported("a requirement that leaves the first tick out")
                if requirement.every_tick and may_end_the_run(claim) and not _bounds_one_step(requirement):
                    raise Unsupported("a requirement on a tick that the run need not have")
                slack = self.static(requirement.large.expr, scope) - self.static(requirement.small.expr, scope)
            except (Unsupported, ZeroDivisionError):
                self.unread.append(requirement.text)
                continue
            symbols.require(symbols.reduced(slack), strict=requirement.relation == "<")
            if requirement.relation == "==":
                symbols.require(symbols.reduced(-slack))
        # The conditions are polynomials, which hold at 0⁰ too.
        symbols.promises.clear()
        self.batch = self.static(claim.batch)
        symbols.require(symbols.names["n"] - self.batch)
        # In one dimension or more, no function curves both more than μ and less than a smaller L.
        if {"strongly-convex", "mean-strongly-convex", "strongly-monotone"} & set(claim.assume):
            for assumption, constant in (("smooth", "L"), ("mean-smooth", "L_F")):
                if assumption in claim.assume:
                    symbols.require(symbols.names[constant] - symbols.names["mu"])

    def number(self, value: Real) -> Value:
        return Ratio.of(Fraction(value))

    def whole(self, value: Value) -> int:
        number = as_number(value).number
        if number is None or number.q != 1:
            raise Unsupported("a list, a recurrence or a table whose index is not a fixed number")
        return int(number.p)

    def function(self, word: str) -> Callable[..., Value]:
        symbols = self.symbols
        operators: dict[str, Callable[..., Value]] = {
            "+": self._add,
            "-": lambda a, b: self._add(a, self._multiply(b, -ONE)),
            "neg": lambda a: self._multiply(a, -ONE),
            "*": self._multiply,
            "/": lambda a, b: self._multiply(a, 1 / as_number(b)),
            "**": self._power,
        }
        of_numbers: dict[str, Callable[..., Ratio]] = {
            "pi": symbols.pi,
            "exp": symbols.exp,
            "log": symbols.log,
            "sqrt": lambda a: symbols.root(a, 2),
            "cos": partial(symbols.wave, "cos"),
            "sin": partial(symbols.wave, "sin"),
            "Abs": lambda a: symbols.extreme("Max", a, -a),
            "Max": partial(symbols.extreme, "Max"),
            "Min": partial(symbols.extreme, "Min"),
        }
        if word in operators:
            return operators[word]
        if word not in of_numbers:
            raise Unsupported(f"the function {word}")
        return lambda *arguments: of_numbers[word](*map(as_number, arguments))

    def _add(self, a: Value, b: Value) -> Value:
        if isinstance(a, Vector) or isinstance(b, Vector):
            return as_vector(a) + as_vector(b)
        if isinstance(a, Ratio) and isinstance(b, Ratio):
            return self.symbols.reduced(a + b)
        return as_form(a) + as_form(b)

    def _multiply(self, a: Value, b: Value) -> Value:
        value, factor = (a, b) if isinstance(b, Ratio) else (b, as_number(a))
        if isinstance(value, Ratio):
            return self.symbols.reduced(value * factor)
        if not isinstance(value, Norm):
            return value * factor
        if not self.symbols.box.nonnegative_where_defined(factor):
            raise Unsupported("a norm that is not squared")
        return Norm(value.square * self.symbols.reduced(factor**2))

    def _power(self, base: Value, exponent: Value) -> Value:
        if isinstance(base, Norm) and exponent == 2:
            return base.square
        return self.symbols.power(as_number(base), as_number(exponent))

    def slack(self, small: Value, large: Value) -> Form:
        """A form that is at least 0 if small ≤ large. Then 0 ≤ ‖v‖ ≤ c gives ‖v‖² ≤ c²."""
        if isinstance(small, Norm):
            small, large = small.square, self._power(large, Ratio.of(2))
        return as_form(large) - as_form(small)

    def value(self, expr: Expr, scope: Scope[Value], series: SeriesRule | None = None) -> Value:
        """Each outermost series is left to `series`, or else must be one of numbers."""
        found: dict[str, Value] = {}

        def replaced(node: Expr) -> Expr:
            if not isinstance(node, Series | Term):
                return with_children(node, replaced)
            if isinstance(node, Term) and node.sequences and self.static(node.index, scope).number is not None:
                return node
            name = f"series {len(found)} of {len(scope.names)}"
            if isinstance(node, Term):
                found[name] = self.recurrence(node, self.static(node.index, scope))
            else:
                found[name] = (series or self.series_of_numbers)(node, scope)
            return Name(name, node.shape)

        flat = replaced(expr)
        return evaluator(flat, self)(scope.with_indices(found))

    def static(self, expr: Expr, scope: Scope[Value] | None = None) -> Ratio:
        return as_number(self.value(expr, scope or self.scope))

    def recurrence(self, term: Term, index: Ratio) -> Ratio:
        """A term of a recurrence with one first term a(c). a(now + c) is an atom, and the rule gives those after it.

        The atom is nonnegative by induction: the first term is, and the rule keeps it so."""
        symbols = self.symbols
        if term.sequences and term.name not in self.recurrences:
            sequence, *others = term.sequences
            if others or len(sequence.cases) != 1 or sequence.rule is None or not is_static(term):
                raise Unsupported("a list, or a recurrence with several first terms, whose index is not a fixed number")
            start, first = map(self.static, sequence.cases[0])
            atom = symbols.atom(Atom(f"term{len(self.recurrences)}", (symbols.now + start,)), NONNEGATIVE)
            self.recurrences[term.name] = sequence.rule, start, atom
            try:
                if not all(map(symbols.box.nonnegative, (first, self.recurrence(term, symbols.now + start + 1)))):
                    raise Unsupported("a recurrence that may be negative")
            except (Unsupported, ZeroDivisionError):
                self.recurrences[term.name] = None
        known = self.recurrences.get(term.name)
        if known is None:
            raise Unsupported("a recurrence that may be negative, or that looks back by more than one term")
        rule, start, atom = known
        later = self.whole(index - symbols.now - start)
        if not 0 <= later <= MAX_TERMS_AHEAD or self._terms_open > MAX_TERMS_AHEAD:
            raise Unsupported("a term of a recurrence that is far from the present one")
        if later == 0:
            return atom
        self._terms_open += 1
        try:
            return self.static(rule, self.scope | {POSITION: index})
        finally:
            self._terms_open -= 1

    def extent(self, series: Series, scope: Scope[Value]) -> tuple[Ratio, Ratio]:
        """Its first index and its number of terms, of which there is at least one."""
        first, last = self.static(series.first, scope), self.static(series.last, scope)
        symbols = self.symbols
        if not (symbols.is_whole(first) and symbols.is_whole(last) and symbols.box.nonnegative(last - first)):
            raise Unsupported(f"a {series.word} whose ends may not be whole numbers, or that may have no terms")
        return first, last - first + 1

    def series_of_numbers(self, series: Series, scope: Scope[Value]) -> Value:
        """A series whose terms are all alike, a sum of a polynomial, or a sum over the T ticks."""
        symbols = self.symbols
        first, count = self.extent(series, scope)
        alike = series.index not in names_outside_steps(series.body) and symbols.constant_steps
        # The index borrows the variable of the present tick. A lemma has that in use, even where an index hides t.
        in_use = self.claim.lemma or any(
            isinstance(value, Ratio) and symbols.now.variables & value.variables for value in scope.names.values()
        )
        if in_use and not alike:
            raise Unsupported(f"a {series.word} of numbers that changes from tick to tick")
        term = self.static(series.body, scope | {series.index: symbols.now + first})
        if alike or not symbols.depends_on(term) & symbols.varying:
            if series.word == "Product":
                return symbols.power(term, count)
            return term * count if series.word == "Sum" else term
        if series.word not in ("Sum", "Mean"):
            raise Unsupported(f"a {series.word} of numbers that change from tick to tick")
        total = self._sum_of_polynomial(term, count) or self._sum_over_ticks(term, count)
        return total if series.word == "Sum" else total / count

    def _sum_of_polynomial(self, term: Ratio, count: Ratio) -> Ratio | None:
        """Newton's formula: p(0) + ... + p(count − 1) = Σ C(count, k + 1)·Δᵏp(0)."""
        symbols = self.symbols
        [now] = symbols.now.variables
        if now in term.denominator.variables or any(
            symbols.depends_on(c) & symbols.varying for c in term.coefficients(now)
        ):
            return None
        total, binomial = ZERO, ONE
        for k in range(len(term.coefficients(now))):
            binomial *= (count - k) / (k + 1)
            total += binomial * term.at(now, 0)
            term = term.at(now, symbols.now + 1) - term
        return total

    def _sum_over_ticks(self, term: Ratio, count: Ratio) -> Ratio:
        """An atom, times the factors that keep their values."""
        symbols = self.symbols
        if count != symbols.names["T"]:
            raise Unsupported("a sum of changing steps, other than from 1 to T")
        changing = ONE
        for polynomial, sign in ((term.top, 1), (term.bottom, -1)):
            for factor, power in polynomial.factor()[1]:
                changing *= (
                    Ratio(factor) ** (sign * int(power)) if symbols.depends_on(Ratio(factor)) & symbols.varying else 1
                )
        if symbols.box.nonnegative(-term / changing):
            changing = -changing
        interval = NONNEGATIVE if symbols.box.nonnegative(changing) else None
        atom = symbols.atom(Atom("sum", (changing,)), POSITIVE if changing == Ratio.symbol(STEP) else interval)
        return term / changing * atom
