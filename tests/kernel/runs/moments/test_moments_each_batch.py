"""Random steps are joined and squared only where that is cheaper than taking them one by one."""

import pytest
from affine_runs import LINE, chain_of

from shufflecheck.kernel.runs.moments import each_batch
from shufflecheck.kernel.runs.moments.maps import Draw, Mixture
from shufflecheck_problems import Piecewise


def kinds_of(stretches):
    return [type(stretch) for stretch in stretches]


def test_more_steps_than_the_state_has_numbers_become_one_map():
    """The state is (w, 1)."""
    chain = chain_of(Piecewise([[1], [3]], [1, -2], 1, counts=[4, 4]), "iid", 1, method="sgd")
    assert kinds_of(chain.alike(1, 2)) == [Draw, Draw]
    assert kinds_of(chain.alike(1, 3)) == [Mixture]
    assert [chain_of(LINE, "rr", T, method="sgd").repeats for T in (2, 3)] == [False, True]


@pytest.mark.parametrize(("limit", "joined"), [(8, True), (7, False)])
def test_no_map_is_made_whose_numbers_are_past_the_limit(limit, joined, monkeypatch):
    """A `Mixture` of a state of 2 has about 2⁴/2 numbers."""
    monkeypatch.setattr(each_batch, "MAX_ENTRIES", limit)
    chain = chain_of(Piecewise([[1], [3]], [1, -2], 1, counts=[4, 4]), "iid", 9, method="sgd")
    assert chain.repeats is joined
    assert kinds_of(chain.alike(1, 3)) == ([Mixture] if joined else [Draw] * 3)
