"""Known batches against a plain listing of them."""

from fractions import Fraction

import numpy as np
import pytest
from affine_runs import PROBLEMS, chain_of, steps_of

from shufflecheck.kernel.runs.moments.in_order import InOrder
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.orders import Order
from shufflecheck_problems import Piecewise, RationalQuadratic

KINDS = Piecewise([[1], [2], [3]], [1, -2, 0], 1, counts=[5, 2, 5])
KIND_OF = [0] * 5 + [1] * 2 + [2] * 5


@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize(
    "permutation", [[*range(12)], [*range(3, 12), 0, 1, 2], [*range(9, 12), *range(2, 9), 0, 1]], ids=str
)
def test_runs_of_equal_batches_spell_out_the_permutation(permutation, batch):
    chain = chain_of(KINDS, Order.given([permutation]), 1, method="sgd", batch=batch)
    listed = np.reshape([KIND_OF[component] for component in permutation], (-1, batch))
    for first, stop in ((0, len(listed)), (1, len(listed) - 1)):
        kinds, lengths = chain.batches(0, first, stop)
        assert np.repeat(kinds[:, 0], lengths, axis=0).tolist() == listed[first:stop].tolist()


def test_a_long_epoch_is_multiplied_in_parts():
    """Each part has at most 2¹⁸ numbers. Here a step has 64², and two steps in a row are alike."""
    d, kinds = 9, 70
    method = {"start": dict.fromkeys(["p", "q", "m", "u", "v", "z"], "w"), "step": ["w = w - lr*grad(w)"]}
    offsets = np.repeat(np.arange(kinds)[:, None], d, axis=1)
    problem = RationalQuadratic([np.eye(d)] * kinds, offsets, np.zeros(d), counts=[2] * kinds)
    steps = steps_of(problem, "ig", 1, FLOATS, method=method, eta=Fraction(7))
    parts = InOrder(steps, np.asarray).alike(1, 2 * kinds)
    assert len(parts) == 2
    w = 0
    for offset in np.repeat(np.arange(kinds), 2):
        w -= (w + offset) / 20
    end = parts[1].matrix @ parts[0].matrix @ steps.start
    assert end[0, :d, 0] + steps.field.centre == pytest.approx(np.full(d, w))


def test_one_permutation_has_a_case_for_each_order_of_the_kinds():
    chain = chain_of(PROBLEMS["differing"], "so", 5)
    kinds, lengths = chain.batches(0, 1, 3)
    assert sorted(kinds[..., 0].T.tolist()) == [[0, 0], [0, 0], [0, 1], [1, 0]]
    assert lengths.tolist() == [1, 1]
