"""That a lemma about a run of T ticks says nothing from some t on.

Such a lemma is proved for each t in turn, so there must be a last one. It is not enough that one t looks beyond the
run or fails a requirement, since w(Abs(t − 10)) comes back. What is too large at that t must also never fall as t
grows, and that is seen from the form of the expression."""

from fractions import Fraction

from shufflecheck.kernel.unrolled.expressions import is_moment
from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.expr import (
    POSITION,
    Call,
    Expr,
    Name,
    Series,
    Term,
    children,
    free_names,
    number,
    substitute,
)
from shufflecheck.language.formula import tick_shift
from shufflecheck.language.words import is_static

_TIME = frozenset({"t"})


def ends_before(t: int, statement: Statement) -> bool:
    """Whether the lemma certainly says nothing at this t, nor at any later one."""
    if _is_past_a_limit(t, statement):
        return True
    sides = (statement.claim.quantity.expr, statement.claim.bound.expr)
    beyond_the_run = statement.setting.with_values(t=Fraction(t)).reach > statement.setting.T
    return beyond_the_run and all(_never_looks_less_far(side, _TIME, frozenset()) for side in sides)


def _is_past_a_limit(t: int, statement: Statement) -> bool:
    """Whether a requirement fails here because its side with t is too large, and that side never falls."""
    for requirement in statement.claim.require:
        if requirement.every_tick or requirement.names & statement.free != _TIME:
            continue
        small, large = requirement.small.expr, requirement.large.expr
        if requirement.relation == "==" and "t" in free_names(large):
            small, large = large, small
        if "t" in free_names(large) or not _never_falls(small, _TIME, frozenset()):
            continue
        excess = statement.number(substitute(small, {"t": number(t)})) - statement.number(large)
        if excess > 0 or (requirement.relation == "<" and excess == 0):
            return True
    return False


def _never_looks_less_far(expr: Expr, rising: frozenset[str], indices: frozenset[str]) -> bool:
    """As the `rising` names grow, no term of a series is lost and no time of the run that it names gets earlier."""
    if is_static(expr):
        return True
    if isinstance(expr, Series):
        if None not in (tick_shift(expr.first), tick_shift(expr.last)) and "t" in rising:
            # All its terms move on with t.
            return _never_looks_less_far(expr.body, rising | {expr.index}, indices | {expr.index})
        keeps_its_terms = not free_names(expr.first) & rising and _never_falls(expr.last, rising, indices)
        return keeps_its_terms and _never_looks_less_far(expr.body, rising - {expr.index}, indices | {expr.index})
    if is_moment(expr):
        return all(_never_falls(part, rising, indices) for part in children(expr)[:2])
    if isinstance(expr, Term):
        if not _never_falls(expr.index, rising, indices):
            return False
        rising = rising | {POSITION}
    return all(_never_looks_less_far(child, rising, indices) for child in children(expr))


def _never_falls(expr: Expr, rising: frozenset[str], indices: frozenset[str]) -> bool:
    """For a number, as the `rising` names grow. The `indices` of the series around it may be negative."""

    def fixed(part: Expr) -> bool:
        return not free_names(part) & rising

    def keeps_the_order(factor: Expr) -> bool:
        of_parameters = not free_names(factor) & (rising | indices)
        return of_parameters and evidently_nonnegative(factor, regularised=False)

    match expr:
        case Name():
            return True
        case Call(word="+" | "floor" | "ceiling" | "sqrt" | "Min" | "Max"):
            return all(_never_falls(argument, rising, indices) for argument in expr.arguments)
        case Call(word="-", arguments=(left, right)) if fixed(right):
            return _never_falls(left, rising, indices)
        case Call(word="*" | "/", arguments=(left, right)) if keeps_the_order(right):
            return _never_falls(left, rising, indices)
        case Call(word="*", arguments=(left, right)) if keeps_the_order(left):
            return _never_falls(right, rising, indices)
    return fixed(expr)
