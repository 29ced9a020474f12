"""Products of matrices of balls, and maps in turn."""

import numpy as np
import pytest
from flint import arb, fmpq

from shufflecheck.kernel.runs.moments.maps import Affine, Mixture, chained, composed, times
from shufflecheck_problems.rational import balls, lift


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-3, 4, shape)


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 3), (3, 4)), ((2, 6), (6, 7)), ((2, 6), (3, 6, 7)), ((3, 2, 6), (6, 7)), ((4, 1, 2, 6), (3, 6, 7))],
)
def test_a_product_is_numpys_along_any_leading_axes(left, right):
    a, b = whole_numbers(*left), whole_numbers(*right)
    assert np.array_equal(times(balls(lift(a, True)), balls(lift(b, True))).astype(float), a @ b)
    in_floats = times(a.astype(float), b.astype(float))
    assert in_floats.dtype == float and np.array_equal(in_floats, a @ b)


@pytest.mark.parametrize(("inner", "kind"), [(4, fmpq), (5, arb)])
def test_flint_multiplies_from_five_columns_on(inner, kind):
    product = times(lift(whole_numbers(2, inner), True), lift(whole_numbers(inner, 2), True))
    assert isinstance(product[0, 0], kind)


@pytest.mark.parametrize("count", [2, 6, 7, 12])
def test_chained_matrices_act_in_their_order(count):
    matrices = whole_numbers(count, 3, 3)
    assert np.array_equal(chained(matrices), np.linalg.multi_dot(matrices[::-1]))


def test_a_mixture_is_composed_like_any_other_map():
    """On a state of one number, a map multiplies the second moment by E[M²] and a cross moment by E[M]."""
    mixture, doubling = Mixture(np.array([[5.0]]), np.array([[1.5]])), Affine(np.array([[2.0]]))
    assert composed([mixture], 1, np.eye) is mixture
    both = composed([mixture, doubling], 1, np.eye)
    assert (both.images.item(), both.mean.item()) == (20, 3)
