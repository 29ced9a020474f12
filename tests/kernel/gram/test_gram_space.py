"""Values as slacks over their pivots, on two values with x ≥ 2⟨u, v⟩ + 5 and y ≥ 3x − ‖u‖², and a free one."""

import pytest
from flint import arb, fmpq

from shufflecheck.kernel.gram.facts import at_most
from shufflecheck.kernel.gram.linear import UNIT, Basis, dot, scalar, square
from shufflecheck.kernel.gram.space import MAX_BASIS, Space
from shufflecheck_problems.errors import TooLarge

SPACE, UNITY = Space(1), scalar(UNIT)
U, V = SPACE.vector("u"), SPACE.vector("v")
X = SPACE.value("x", lambda x: at_most("x", dot(U, V) * 2 + UNITY * 5, x))
Y = SPACE.value("y", lambda y: at_most("y", X * 3 - square(U), y))
FREE = SPACE.value("free")


def test_a_value_is_its_lower_bound_plus_its_slack():
    """7y = 7·slack(y) + 21·slack(x) + 42⟨u, v⟩ + 105 − 7‖u‖²."""
    form, u, v = SPACE.in_slacks(Y * 7 + FREE), Basis("u"), Basis("v")
    assert form.scalars == {"y": 7, "x": 21, UNIT: 105, "free": 1}
    assert form.entries() == {(u, v): 42, (u, u): -7}


@pytest.mark.parametrize(
    ("form", "left"),
    [
        (square(U), {}),
        (X + square(U) + square(V), {UNIT: 5}),
        (X / 2 + square(U) + square(V) - UNITY * 3, {UNIT: fmpq(-1, 2)}),
        (Y - X * 3 + square(U) + scalar("σ²"), {UNIT: 0, "σ²": 1}),
        (X + square(U) + square(V) * fmpq(99, 100), None),
        (Y - X * fmpq(301, 100) + square(U) * 9 + square(V) * 9, None),
        (-X + square(U) + square(V), None),
        (X * arb(0, 1e-30) + square(U) + square(V), None),
        (FREE, None),
        (-FREE, None),
    ],
)
def test_what_is_left_of_a_form_that_cannot_be_negative(form, left):
    assert SPACE.remainder(form) == left


def test_a_slack_may_have_a_positive_ball_for_its_coefficient():
    space = Space(1)
    value = space.value("x", lambda x: at_most("x", x * 0, x))
    assert space.remainder(value * arb(1, 0.9)) == {}


def test_a_vector_has_a_part_in_each_block_unless_it_is_given_some():
    space = Space(2)
    assert space.vector("z").terms == {Basis("z", 0): 1, Basis("z", 1): 1}
    assert space.vector("y", range(1, 2)).terms == {Basis("y", 1): 1}


def test_the_size_is_limited():
    space = Space(MAX_BASIS)
    space.vector("all")
    with pytest.raises(TooLarge, match="rows"):
        space.vector("one more", range(1))
