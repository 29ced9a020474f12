"""How far into the run an expression looks."""

import math
from fractions import Fraction

from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.evaluate import Scope, evaluator, index_range
from shufflecheck.language.expr import POSITION, Call, Expr, Past, Series, Term, children, substitute
from shufflecheck.language.words import is_static


def latest_steps(expr: Expr) -> set[Expr]:
    """The index of each step in the expression, with each series at its two ends and a recurrence at its last."""
    found = set[Expr]().union(*map(latest_steps, children(expr)))
    if isinstance(expr, Series):
        return {substitute(index, {expr.index: end}) for index in found for end in (expr.first, expr.last)}
    if isinstance(expr, Term) and expr.sequences:
        return {substitute(index, {POSITION: expr.index}) for index in found}
    if isinstance(expr, Call) and expr.word == "eta":
        found.add(expr.arguments[0])
    return found


def furthest_tick(expr: Expr, scope: Scope[Float], steps_per_epoch: int, clock: str) -> int:
    """The ticks that a run needs for the expression to have a value.

    A series is looked at only at its two ends. If that misses a later tick, the run is too short, and the
    expression is then refused for having no value: the answer here can never make a verdict wrong."""

    def whole(index: Expr, scope: Scope[Float]) -> int:
        return FLOATS.whole(evaluator(index, FLOATS)(scope))

    def inside_epoch(epochs: Expr, steps: Expr, scope: Scope[Float]) -> int:
        total = whole(epochs, scope) * steps_per_epoch + whole(steps, scope)
        return total if clock == "steps" else math.ceil(Fraction(total, steps_per_epoch))

    def furthest(expr: Expr, scope: Scope[Float]) -> int:
        if is_static(expr):
            return 0
        if isinstance(expr, Series):
            indices = index_range(expr, FLOATS)(scope)
            ends = (indices[0], indices[-1]) if indices.stop > indices.start else ()
            return max(
                (furthest(expr.body, scope.with_indices({expr.index: FLOATS.number(at)})) for at in ends), default=0
            )
        own = 0
        if isinstance(expr, Term):
            if not expr.sequences:
                return 0
            scope = scope.with_indices({POSITION: FLOATS.number(whole(expr.index, scope))})
        elif isinstance(expr, Past):
            own = whole(expr.tick, scope) if expr.inner is None else inside_epoch(expr.tick, expr.inner, scope)
        elif isinstance(expr, Call) and expr.word == "pick":
            own = inside_epoch(expr.arguments[0], expr.arguments[1], scope)
        return max([own, *(furthest(child, scope) for child in children(expr))])

    return furthest(expr, scope)
