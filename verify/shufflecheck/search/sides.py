"""The two sides of a claim, arranged so that their ratio says how near it is to failing."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Call, Expr, Name, Past, Series, apply, nodes, number, with_children
from shufflecheck.language.formula import Formula
from shufflecheck.language.words import is_static
from shufflecheck_problems.errors import InputError

WORST_SCORE, BEST_SCORE = -700.0, 700.0


def _terms(expr: Expr) -> tuple[list[Expr], list[Expr]]:
    """Those that are added, and those that are subtracted. A gap to the least value stays in one piece."""
    match expr:
        case Call(word="-", arguments=(_, Call(word="F_star" | "Phi_star"))):
            return [expr], []
        case Call(word="+" | "-" as sign, arguments=(left, right)) if not is_static(expr):
            (added, subtracted), (more, less) = _terms(left), _terms(right)
            return (added + more, subtracted + less) if sign == "+" else (added + less, subtracted + more)
        case Call(word="neg", arguments=(inner,)):
            return _terms(inner)[::-1]
        case Call(word="*" | "/" as word, arguments=(left, right)) if _is_negated(left):
            return [], [apply(word, _terms(left)[1][0], right)]
    return [expr], []


def _is_negated(expr: Expr) -> bool:
    added, subtracted = _terms(expr)
    return not added and len(subtracted) == 1


def _sum(terms: list[Expr]) -> Formula:
    return Formula(reduce(lambda left, right: apply("+", left, right), terms) if terms else number(0))


def _with_sums_taken(expr: Expr) -> Expr:
    """A series of numbers alone is the same in every trial, and may be long."""
    formula = Formula(expr)
    if isinstance(expr, Series) and formula.static and not formula.names:
        with np.errstate(all="ignore"), suppress(InputError, ValueError, OverflowError):
            return number(Fraction(float(formula.floats(Scope({})))))
    return with_children(expr, _with_sums_taken)


@lru_cache(maxsize=64)
def balanced(claim: Claim) -> Claim:
    """The same inequality with what is subtracted moved across. V(t + 1) − V(t) ≤ 0 then has a ratio to climb."""
    (left, left_minus), (right, right_minus) = _terms(claim.quantity.expr), _terms(claim.bound.expr)
    if not claim.named_quantity and (left_minus or right_minus):
        claim = replace(claim, quantity=_sum(left + right_minus), bound=_sum(right + left_minus))
    bound = _with_sums_taken(claim.bound.expr)
    return claim if bound == claim.bound.expr else replace(claim, bound=Formula(bound))


def without_progress(claim: Claim) -> Formula | None:
    """The quantity if the method stood still: at the start, or in a lemma at tick t. None if it sums over the run."""
    parts = list(nodes(claim.quantity.expr))
    for series in (part for part in parts if isinstance(part, Series)):
        times = [node.tick for node in nodes(series.body) if isinstance(node, Past)]
        if any(Name(series.index) in nodes(time) for time in times):
            return None

    def frozen(expr: Expr) -> Expr:
        if isinstance(expr, Past):
            return replace(expr, tick=Name("t") if claim.lemma else number(0), inner=None)
        return with_children(expr, frozen)

    return Formula(frozen(claim.quantity.expr))


def score_of(value: float, bound: float) -> float:
    """log(value/bound), and in general a number that is positive exactly if the value is above the bound."""
    if value > 0 and bound > 0:
        score = math.log(value) - math.log(bound)
    elif value < 0 and bound < 0:
        score = math.log(-bound) - math.log(-value)
    else:
        score = BEST_SCORE if value > bound else WORST_SCORE
    return min(max(score, WORST_SCORE), BEST_SCORE)
