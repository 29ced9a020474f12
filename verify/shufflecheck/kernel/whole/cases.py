"""A claim with a step such as Min(1/L, c/√T) is two claims, one for each side of the Min.

A requirement holds only where it has a value, so both sides have values, and one of them is the Min. The claim for a
side has that side in place of the Min, and requires that it is the smaller one. Likewise for a Max."""

from dataclasses import replace

from shufflecheck.kernel.whole.values import always_evaluated
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, Expr, Series, Term, free_names, with_children
from shufflecheck.language.formula import Formula, Requirement
from shufflecheck_problems.errors import InvalidEvidence


def first_extreme(claim: Claim) -> Call | None:
    """The first Min or Max in an equation that the parameters must meet, among those that no tick changes."""
    equations = [r for r in claim.require if r.relation == "==" and not r.every_tick]
    for node in (part for r in equations for side in (r.small, r.large) for part in always_evaluated(side.expr)):
        if isinstance(node, Call) and node.word in ("Min", "Max") and "t" not in free_names(node):
            return node
    return None


def cases(claim: Claim) -> tuple[Claim, Claim]:
    """The claim holds if both of these do."""
    extreme = first_extreme(claim)
    if extreme is None:
        raise InvalidEvidence("the claim has no Min or Max to take apart")
    first, second = extreme.arguments
    return _case(claim, extreme, first, second), _case(claim, extreme, second, first)


def _case(claim: Claim, extreme: Call, side: Expr, other: Expr) -> Claim:
    def replaced(expr: Expr) -> Expr:
        if expr == extreme:
            return side
        # In a series or a recurrence, the same words may speak of an index.
        return expr if isinstance(expr, Series | Term) else with_children(expr, replaced)

    require = [
        replace(r, small=Formula(replaced(r.small.expr)), large=Formula(replaced(r.large.expr))) for r in claim.require
    ]
    small, large = (side, other) if extreme.word == "Min" else (other, side)
    require.append(Requirement(f"one side of the {extreme.word}", Formula(small), "<=", Formula(large)))
    return replace(claim, require=tuple(require), bound=Formula(replaced(claim.bound.expr)), _solutions={})
