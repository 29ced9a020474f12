"""A piece is used if, and only if, the bound of `piece.py` stays on it."""

from fractions import Fraction

import pytest
from affine_runs import COUNTING, agree, by_moments

from shufflecheck_problems import Piecewise, PiecewiseGame
from shufflecheck_problems.errors import Unsupported


@pytest.mark.parametrize("slopes", [[[1, 5], [1, 5]], [[1, 5], [2, 5]]], ids=["shared", "differing"])
@pytest.mark.parametrize("schedule", ["constant", "given"])
def test_a_piece_is_used_only_if_no_path_leaves_it(slopes, schedule):
    far, near = (Piecewise(slopes, [1, -1], 0, knots=[knot]) for knot in (2, Fraction(1, 7)))
    keys = {"method": "sgd", "schedule": schedule}
    agree(far, "F(Mean(w(t), (t, 0, T))) - F_star", "iid", 3, **keys)
    # One step reaches 1/6, though no epoch of a permutation ends so far out.
    for problem, quantity in ((near, "last-dist-sq"), (far, "F(100*w(T))")):
        with pytest.raises(Unsupported, match="leave the piece"):
            by_moments(problem, quantity, "rr", 3, **keys)


def test_a_point_that_the_method_looks_at_must_be_on_the_piece():
    far = Piecewise([[1, 5], [1, 5]], [1, -1], 0, knots=[2])
    with pytest.raises(Unsupported, match="leave the piece"):
        by_moments(far, "last-dist-sq", "rr", 2, method={"step": ["w = w - lr*grad(w) + grad(100*w)/1e9"]})


def test_a_piece_is_not_followed_where_its_bound_would_be_wrong():
    far = Piecewise([[1, 5], [2, 5]], [1, -1], 0, knots=[9], counts=[2, 2])
    for keys in ({"batch": 2}, {"method": COUNTING}):
        with pytest.raises(Unsupported, match="not followed on a piece"):
            by_moments(far, "last-dist-sq", "rr", 2, **keys)


HALF, HAIR = Fraction(1, 2), Fraction(1, 2**40)
DOUBLING = {"step": ["w = w - lr*grad(w)"], "end_epoch": ["w = 2*t*w"]}
NAMING = {"step": ["w = w - lr*grad_f(i, w)"]}


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("slopes", "offsets", "counts", "keys", "reach"),
    [
        # M = 1/2, and the shake is 1/2. An epoch shakes by 3/4, and keeps 1/4 of what came before.
        ([1, 1], [1, -1], [1, 1], {"T": 1}, 1 + (1 + 1 / 4) * 3 / 4 + 3 / 4),
        ([1, 1], [1, -1], [1, 1], {"T": 2}, 1 + (1 + 1 / 4 + 1 / 16) * 3 / 4 + 3 / 4),
        # The rare component shakes by 3/2, and four steps by 45/16.
        ([1, 1], [1, -3], [3, 1], {"T": 1, "eta": 2}, 1 + (1 + 1 / 16) * 45 / 16 + 45 / 16),
        # The first epoch ends within 1/4 + 3/4, and the second shakes by 7/16.
        ([1, 1], [1, -1], [1, 1], {"T": 2, "schedule": "given"}, 1 + 3 / 4),
        ([1, 1], [2, -2], [1, 1], {"T": 2, "schedule": "given"}, 1 / 4 + 3 / 2 + 7 / 8),
        # One step in each epoch: M = 0 with the shake 4, and then M = 1/2 with the shake 2.
        ([1, 1], [4, -4], [1, 1], {"T": 2, "schedule": "given", "batch": 2}, 4 + 2),
        ([1, 1], [1, -1], [1, 1], {"T": 2, "method": DOUBLING}, 4 * (2 * (1 / 4 + 3 / 4) / 4 + 3 / 4)),
        # |w| grows to at most 3|w|/4 + 1/2, so an epoch adds 7/8: once before its start, and once inside.
        ([HALF, 1], [1, -1], [1, 1], {"T": 1}, 1 + 7 / 8 + 7 / 8),
        ([1, HALF], [1, -1], [1, 1], {"T": 1}, 1 + 7 / 8 + 7 / 8),
        ([HALF, 1], [0, 0], [1, 1], {"T": 1}, 1),
        # The claim asks about a point that lies 1 further out than the iterate.
        ([1, 1], [1, -1], [1, 1], {"T": 1, "quantity": "F(w(T) + exp(0*w_star))"}, 2 + (1 + 1 / 4) * 3 / 4 + 3 / 4),
        # A method that names its component may treat each differently, so no Hessian counts as shared.
        ([1, 1], [1, -1], [1, 1], {"T": 1, "method": NAMING}, 1 + 3 / 4 + 3 / 4),
    ],
)
def test_the_piece_must_hold_the_bound_on_both_sides(slopes, offsets, counts, keys, reach, side):
    """From the start 1, with the minimiser 0."""

    def value(knot):
        knots = sorted([side * knot, -side * 1000])
        problem = Piecewise([[5, slope, 5] for slope in slopes], offsets, 1, knots=knots, counts=counts)
        return by_moments(problem, order="rr", **{"quantity": "last-dist-sq", "method": "sgd", "eta": 1} | keys)

    assert value(Fraction(reach)).is_finite()
    with pytest.raises(Unsupported, match="leave the piece"):
        value(Fraction(reach) - HAIR)


def test_in_a_game_only_x_has_pieces():
    game = PiecewiseGame([[1, 2], [1, 2]], [1, -1], [0, 1000], knots=[5], curvature=1, response=0)
    agree(game, "norm(y(T))**2 + F(x(T), y(T))", "rr", 1, method="sgda")
