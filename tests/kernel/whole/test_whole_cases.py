"""A claim whose step is a Min or a Max is taken apart into the claims that are written out by hand."""

import pytest
from by_hand import claim_of

from shufflecheck.kernel.whole.cases import cases, first_extreme
from shufflecheck.kernel.whole.certificate import Cases, Split, cells_of_cases
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck_problems.errors import InvalidEvidence


def meaning(claim):
    return [(r.small.expr, r.relation, r.large.expr, r.every_tick) for r in claim.require], claim.bound.expr


@pytest.mark.parametrize(("word", "relation"), [("Min", "<="), ("Max", ">=")])
def test_each_side_takes_the_place_of_the_whole_and_is_the_extreme_one(word, relation):
    def written(step, *further):
        return claim_of(require=[f"eta == 2*{step}", f"{step} <= n", *further], bound=f"L*{step} + Min(L, 2)")

    first, second = cases(written(f"{word}(L, T)"))
    assert meaning(first) == meaning(written("L", f"L {relation} T"))
    assert meaning(second) == meaning(written("T", f"T {relation} L"))


def test_inside_a_series_nothing_is_replaced():
    claim = claim_of(require=["Min(L, T) == eta"], bound="Sum(Min(L, T), (k, 1, n))")
    assert [case.bound.expr for case in cases(claim)] == [claim.bound.expr] * 2


@pytest.mark.parametrize(
    "keys",
    [
        {"require": ["eta <= Min(L, T)"]},
        {"require": ["eta == sqrt(L)"], "bound": "Min(L, T)"},
        {"require": ["eta(t) == Min(L, T)"], "schedule": "any"},
        {"require": ["eta == Sum(Min(L, k), (k, 1, n))"]},
        {"require": ["eta == Min(L, t)"], "quantity": "F(w(t + 1))"},
    ],
)
def test_no_other_min_is_taken_apart(keys):
    assert first_extreme(claim_of(**keys)) is None
    with pytest.raises(InvalidEvidence, match="no Min or Max"):
        cases(claim_of(**keys))


def test_each_cell_comes_with_the_claim_of_its_case():
    claim, n = claim_of(require=["eta == Min(L, T, n)"]), Ratio.symbol("n")
    inner, last = cases(claim)
    found = list(cells_of_cases(claim, Cases(Cases("a", "b"), Split(n - 2, "c", None))))
    assert [meaning(case) for case, _, _ in found] == [*map(meaning, (*cases(inner), last, last))]
    assert [part[1:] for part in found] == [
        ("a", ()),
        ("b", ()),
        ("c", (Condition(n - 2),)),
        (None, (Condition(1 - n),)),
    ]
