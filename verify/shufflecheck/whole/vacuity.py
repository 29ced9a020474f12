"""A claim that no parameters meet is true, and so may have a proof. That proof says nothing, and is not reported."""

from fractions import Fraction

from flint import fmpq

from shufflecheck.kernel.whole.certificate import WholeProof, cells_of_cases, derive, restricted
from shufflecheck.language.claim import Claim
from shufflecheck.language.setting import Inapplicable
from shufflecheck.resolver import Policy, Preference, resolve
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.pointwise import value_at
from shufflecheck.whole.result import has_no_cell, if_no_function
from shufflecheck_problems.errors import InputError

_STARTS: tuple[dict[str, Preference], ...] = ({}, {"n": Fraction(10**4), "T": Fraction(10**4)})
"""The resolver moves one parameter at a time, and can miss a region in which the sizes must be large."""


class Vacuous(NoProof):
    pass


def why_unmet(claim: Claim, restrictions: tuple[str, ...] = ()) -> str:
    """What stands in the way, if the resolver finds no values that the claim covers. It may miss some."""
    # No function curves both more than μ and less than a smaller L.
    implied = [f"mu <= {smoothness}" for smoothness in ("L", "L_F") if {"mu", smoothness} <= set(claim.constants)]
    narrowed = restricted(claim, restrictions)
    narrowed = narrowed.edited(require=[*narrowed.text.require, *implied])
    reasons = []
    for preferred in _STARTS:
        try:
            resolve(narrowed, Policy(preferred=preferred, runs=False))
        except Inapplicable as reason:
            reasons.append(str(reason))
            continue
        except InputError:
            pass  # The resolver does not take this claim, which says nothing of its requirements.
        return ""
    return reasons[0]


def caveat(proof: WholeProof) -> str:
    """What must be said beside `proved`. Raises `Vacuous` if neither the resolver nor the proof has a point."""
    if has_no_cell(proof):
        raise Vacuous("no parameters meet the requirements")
    reason = why_unmet(proof.claim, proof.restrictions)
    if not reason:
        return if_no_function(proof.claim)
    if not _has_a_point(proof):
        raise Vacuous(f"no parameters were found that meet the requirements: {reason}")
    return f" But it may say nothing, since no parameters were found that meet its requirements: {reason}."


def _has_a_point(proof: WholeProof) -> bool:
    """Whether one of a few points lies in the kernel's region, where sizes need not be whole and atoms are free."""
    for claim, cell, conditions in cells_of_cases(restricted(proof.claim, proof.restrictions), proof.cover):
        if cell is None:
            continue
        region = derive(claim, cell.plan, conditions).region
        for change in cell.solution.changes:
            region = region.changed(change)
        for share in (fmpq(1, 2), fmpq(1, 1000), fmpq(999, 1000)):
            point = {change.variable: share for change in cell.solution.changes}
            values = [(value_at(condition.value, point), condition.strict) for condition in region.conditions]
            if all(value > 0 or (value == 0 and not strict) for value, strict in values):
                return True
    return False
