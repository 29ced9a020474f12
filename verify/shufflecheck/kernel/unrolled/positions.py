"""Rewrites a combination of positions so that balls can show that it does not depend on the origin.

In (1 − θ)·w + θ·z with an irrational θ, the origin gets a ball around 1 for its coefficient, and would never cancel.
Let each vector v in a linear expression Σ aᵥ·v have a *weight* ωᵥ, and let u be any vector. Then

    Σ aᵥ·v = Σ aᵥ·(v − ωᵥ·u) + (Σ aᵥ·ωᵥ)·u.

That is true whatever the weights are, so they need only be a guess: 1 for a position, and 0 for a direction. The right
side is used where Σ aᵥ·ωᵥ, as a rational function of everything else in it, is one number."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from shufflecheck.kernel.gram.linear import ONE
from shufflecheck.kernel.unrolled.monomials import (
    Atom,
    Kind,
    Monomial,
    Polynomial,
    atom,
    collected,
    constant,
    exact,
    single,
)
from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.language.expr import (
    Call,
    Expr,
    Local,
    Number,
    Past,
    Series,
    Shape,
    apply,
    children,
    free_names,
    number,
    substitute,
    with_children,
)
from shufflecheck.language.program import Line, Program
from shufflecheck_problems.errors import Unsupported

Weights = Mapping[str, Fraction]
"""By the name of a slot or a temporary."""
_LINEAR = ("+", "-", "neg", "*", "/")


class _Ratio(NamedTuple):
    top: Polynomial
    bottom: Polynomial = constant(ONE)


def _is_linear(expr: Expr) -> bool:
    """Whether this node is a sum, or a multiple by a scalar."""
    if isinstance(expr, Series):
        return expr.word == "Sum"
    if not (isinstance(expr, Call) and expr.word in _LINEAR):
        return False
    vectors = [argument.shape is not Shape.SCALAR for argument in expr.arguments]
    if expr.word in ("*", "/"):
        return not all(vectors) and not (expr.word == "/" and vectors[1])
    return all(vectors) or not any(vectors)


def _own_weight(vector: Expr, weights: Weights) -> Fraction:
    if isinstance(vector, Local | Past):
        return weights.get(vector.name if isinstance(vector, Local) else vector.slot, Fraction(0))
    return Fraction(isinstance(vector, Call) and vector.word in ("prox", "w_star", "x_star", "y_star"))


def _ratio(expr: Expr, weights: Weights) -> _Ratio:
    """A scalar's value, or a vector's Σ aᵥ·ωᵥ."""
    if isinstance(expr, Number):
        return _Ratio(constant(exact(expr.value)))
    if not _is_linear(expr):
        if expr.shape is Shape.SCALAR:
            return _Ratio(single(atom(Kind.CONSTANT, expr)))
        return _Ratio(constant(exact(_own_weight(expr, weights))))
    if isinstance(expr, Series):
        return _summed(expr, _ratio(expr.body, weights))
    assert isinstance(expr, Call)
    a, *others = (_ratio(argument, weights) for argument in expr.arguments)
    if expr.word == "neg":
        return _Ratio(Polynomial() - a.top, a.bottom)
    [b] = others
    if expr.word == "*":
        return _Ratio(a.top * b.top, a.bottom * b.bottom)
    if expr.word == "/":
        return _Ratio(a.top * b.bottom, a.bottom * b.top)
    left, right = a.top * b.bottom, b.top * a.bottom
    return _Ratio(left + right if expr.word == "+" else left - right, a.bottom * b.bottom)


def _summed(series: Series, term: _Ratio) -> _Ratio:
    """What does not depend on the index is taken out of the sum. The sum of the rest is one more unknown."""

    def varying(monomial: Monomial) -> frozenset[tuple[Atom, Fraction]]:
        return frozenset(power for power in monomial.powers if series.index in free_names(power[0].expr))

    if any(map(varying, term.bottom.terms)):
        raise Unsupported("a divisor depends on the index")
    terms = []
    for monomial, value in term.top.terms.items():
        powers = sorted((apply("**", one.expr, Number(exponent)) for one, exponent in varying(monomial)), key=repr)
        body: Expr = number(1)
        for power in powers:
            body = apply("*", body, power)
        rest = replace(series, body=body)
        terms.append((Monomial(monomial.powers - varying(monomial)) * atom(Kind.CONSTANT, rest), value))
    return _Ratio(collected(terms), term.bottom)


def _weight(vector: Expr, weights: Weights) -> Fraction | None:
    """Σ aᵥ·ωᵥ, if that is 0 or 1."""
    with suppress(Unsupported):
        top, bottom = _ratio(vector, weights)
        if bottom.terms and not top.terms:
            return Fraction(0)
        if bottom.terms and not (top - bottom).terms:
            return Fraction(1)
    return None


def _parts(vector: Expr) -> list[Expr]:
    """The vector, and the vectors that it is made of by sums and multiples."""
    inside = children(vector) if _is_linear(vector) else []
    return [vector, *(part for child in inside if child.shape is not Shape.SCALAR for part in _parts(child))]


def from_one_position(expr: Expr, weights: Weights) -> Expr:
    """An expression of the same value, in which no position is multiplied by a factor that may be a ball."""
    parts = _parts(expr)
    positions = [part for part in parts if isinstance(part, Local | Past) and _own_weight(part, weights)]
    multiples = [part for part in parts if isinstance(part, Call) and part.word in ("*", "/") and _is_linear(part)]
    needed = positions and any(_weight(part, weights) is None for part in multiples)
    total = _weight(expr, weights) if needed else None
    if total is None:
        return with_children(expr, lambda child: from_one_position(child, weights))

    anchor: Expr = positions[0]
    sums = [part for part in parts if isinstance(part, Series)]
    for series in reversed(sums):
        if series.index in free_names(anchor):
            anchor = substitute(anchor, {series.index: series.first})
    # The anchor must be the same vector inside each sum as outside it.
    if not free_names(anchor) <= free_names(expr) - {series.index for series in sums}:
        return expr

    def measured(part: Expr) -> Expr:
        if part.shape is not Shape.SCALAR and _is_linear(part):
            return with_children(part, measured)
        inside = from_one_position(part, weights)
        return apply("-", inside, anchor) if part.shape is not Shape.SCALAR and _own_weight(part, weights) else inside

    return apply("+", anchor, measured(expr)) if total else measured(expr)


def term_by_term(point: Expr, value: Callable[[Expr], Expr]) -> Expr | None:
    """Σ aᵥ·value(v), if the point is Σ aᵥ·v with coefficients that are at least 0 and add up to 1."""
    if isinstance(point, Series) and point.word == "Mean":
        return replace(point, body=value(point.body))

    def replaced(part: Expr, leaf: Callable[[Expr], Expr]) -> Expr:
        if part.shape is Shape.SCALAR:
            return part
        if not _is_linear(part):
            return leaf(part)
        inside = with_children(part, lambda child: replaced(child, leaf))
        return replace(inside, shape=Shape.SCALAR) if isinstance(inside, Call) else inside

    total = replaced(point, lambda _: number(1))
    # There may be a regulariser, and then F(v) − F* may be negative.
    if _is_linear(point) and evidently_nonnegative(total, regularised=True) and _weight(total, {}) == 1:
        return replaced(point, value)
    return None


def with_positions(program: Program) -> tuple[Program, Weights]:
    """A program that does the same, and the weights of its slots."""
    weights = {slot.name: Fraction(1) for slot in program.slots[: 1 + program.game]}

    def rewritten(lines: tuple[Line, ...]) -> tuple[Line, ...]:
        found = []
        for line in lines:
            found.append(tuple(replace(one, value=from_one_position(one.value, weights)) for one in line))
            weights.update({one.target.name: _weight(one.value, weights) or Fraction(0) for one in line})
        return tuple(found)

    start, step, end_epoch = map(rewritten, (program.start, program.step, program.end_epoch))
    return replace(program, start=start, step=step, end_epoch=end_epoch), weights
