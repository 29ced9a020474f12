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


def wide_steps(counts, **keys):
    """Kind k has the gradient w + k in each of 9 coordinates. With six buffers, the state has 64 numbers."""
    offsets = np.repeat(np.arange(len(counts))[:, None], 9, axis=1)
    problem = RationalQuadratic([np.eye(9)] * len(counts), offsets, np.zeros(9), counts=counts)
    method = {"start": dict.fromkeys(["p", "q", "m", "u", "v", "z"], "w"), "step": ["w = w - lr*grad(w)"]}
    return steps_of(problem, "ig", 1, FLOATS, method=method, eta=Fraction(sum(counts), 20), **keys)


def test_a_long_epoch_is_multiplied_in_parts():
    """Each part has at most 2¹⁸ numbers, which here are 64 runs of equal steps."""
    counts = [2] * 65 + [3, 1]
    steps = wide_steps(counts)
    first, second = InOrder(steps, np.asarray).alike(1, sum(counts))
    w = 0
    for offset in np.repeat(np.arange(len(counts)), counts):
        w -= (w + offset) / 20
    end = second.matrix @ first.matrix @ steps.start
    assert end[0, :9, 0] + steps.field.centre == pytest.approx(np.full(9, w))


def test_a_step_that_is_larger_than_a_part_goes_alone():
    assert len(InOrder(wide_steps([70, 70], batch=70), np.asarray).alike(1, 2)) == 2


def test_one_permutation_has_a_case_for_each_order_of_the_kinds():
    chain = chain_of(PROBLEMS["differing"], "so", 5)
    kinds, lengths = chain.batches(0, 1, 3)
    assert sorted(kinds[..., 0].T.tolist()) == [[0, 0], [0, 0], [0, 1], [1, 0]]
    assert lengths.tolist() == [1, 1]
