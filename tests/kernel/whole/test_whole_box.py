"""Bernstein coefficients, and the signs that they show."""

from dataclasses import replace
from math import comb

import pytest
from flint import fmpq

from shufflecheck.kernel.whole import box as boxes
from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.ratio import MAX_DEGREE, ONE, ZERO, Ratio
from shufflecheck_problems.errors import TooLarge

x, y = Ratio.symbol("x"), Ratio.symbol("y")
OPEN = Interval(fmpq(0), fmpq(1), False, False)
HALF_LINE = Interval(fmpq(0))
TINY = fmpq(1, 10**30)


@pytest.mark.parametrize(
    ("ratio", "interval", "nonnegative", "positive"),
    [
        (x, UNIT, True, False),
        (x, OPEN, True, True),
        (1 - x, UNIT, True, False),
        (1 - x, replace(UNIT, has_high=False), True, True),
        (x - TINY, OPEN, False, False),
        (1 - x - TINY, OPEN, False, False),
        (1 / x, UNIT, False, False),
        (1 / x, OPEN, True, True),
        (-x / (x - 2), UNIT, True, False),
        ((2 * x - 1) ** 2, UNIT, True, False),
        ((2 * x - 1) ** 3, UNIT, False, False),
        (1 / (2 * x - 1) ** 2, UNIT, False, False),
        (1 - TINY * x, HALF_LINE, False, False),
        (x - 1, Interval(fmpq(1)), True, False),
        (x - 2, Interval(fmpq(2), fmpq(3), has_low=False), True, True),
        (fmpq(5, 2) - x, Interval(fmpq(2), fmpq(3)), False, False),
        (x + y, UNIT, False, False),
        (ZERO, UNIT, True, False),
        (-x, OPEN, False, False),
        (-((2 * x - 1) ** 2), UNIT, False, False),
        (x * (1 - x), OPEN, True, True),
        (1 - x**2 - x**3 + x**4, UNIT, True, False),
        (1 - 2 * x + 2 * x**2, UNIT, True, True),
        ((x - 2) ** 2, UNIT, True, True),
        ((x - 2) ** 3, UNIT, False, False),
        (x / (x - 2), UNIT, False, False),
        (x, replace(HALF_LINE, has_low=False), True, True),
        (x**2 + 1, HALF_LINE, True, True),
        (2 - x**2, Interval(fmpq(-1), fmpq(1)), True, True),
    ],
)
def test_signs_on_an_interval(ratio, interval, nonnegative, positive):
    box = Box({"x": interval})
    assert (box.nonnegative(ratio), box.positive(ratio)) == (nonnegative, positive)


def test_a_polynomial_that_vanishes_at_one_corner_is_not_positive():
    assert not Box({"x": UNIT, "y": UNIT}).positive(x + 1 - y)
    assert Box({"x": UNIT, "y": replace(UNIT, has_high=False)}).positive(x + 1 - y)


def test_pieces_cover_the_interval_and_cannot_be_none():
    rows = Interval(fmpq(1), fmpq(3)).conversion(1, pieces=2).tolist()
    assert rows == [[1, 1], [1, 2], [1, 2], [1, 3]]
    assert Interval(fmpq(1), fmpq(7)).conversion(1, pieces=2).tolist() == [[1, 1], [1, 4], [1, 4], [1, 7]]
    for degree, pieces in ((1, 0), (-1, 1), (1000, 1)):
        with pytest.raises(TooLarge):
            UNIT.conversion(degree, pieces)


def test_the_largest_degree_and_number_of_pieces():
    assert HALF_LINE.conversion(MAX_DEGREE).nrows() == MAX_DEGREE + 1
    assert UNIT.conversion(0, MAX_DEGREE).tolist() == [[1]] * MAX_DEGREE


def test_the_coefficients_add_up_to_the_polynomial():
    box = Box({"x": Interval(fmpq(-1), fmpq(2)), "y": Interval(fmpq(3))})
    polynomials = [x**3 * y - 2 * x * y**2 + 5, x**2 - y]
    table, u = box.bernstein(polynomials, {"x": 4, "y": 2}), (x + 1) / 3
    assert table.shape == (5, 3, 2)
    for column, polynomial in enumerate(polynomials):
        in_x = [comb(4, j) * u**j * (1 - u) ** (4 - j) for j in range(5)]
        assert sum(in_x[j] * (y - 3) ** k * table[j, k, column] for j in range(5) for k in range(3)) == polynomial


@pytest.mark.parametrize("ratio", [x**3, x + y, 1 / (x + 1)])
def test_no_term_is_left_out_of_the_coefficients(ratio):
    with pytest.raises(ValueError, match="stated degrees"):
        Box({"x": UNIT, "y": UNIT}).bernstein([ratio], {"x": 2})


def test_too_many_coefficients_are_refused(monkeypatch):
    box, degrees = Box({"x": UNIT, "y": UNIT}), {"x": 1, "y": 2}
    monkeypatch.setattr(boxes, "MAX_COEFFICIENTS", 12)
    assert box.bernstein([x, y], degrees).size == 12
    with pytest.raises(TooLarge, match="18 coefficients"):
        box.bernstein([x, y, x], degrees)


@pytest.mark.parametrize(
    ("ratio", "defined", "nonnegative_where_defined"),
    [
        (ZERO, True, True),
        (1 / (x + 1), True, True),
        (1 / (x - 2), True, False),
        ((x - 1) / (x - 2), True, True),
        (1 / x, False, True),
        (1 / (2 * x - 1) ** 2, False, True),
        (1 / (2 * x - 1), False, False),
        (y**2, False, False),
    ],
)
def test_poles(ratio, defined, nonnegative_where_defined):
    box = Box({"x": UNIT})
    assert (box.defined(ratio), box.nonnegative_where_defined(ratio)) == (defined, nonnegative_where_defined)


def test_a_constant_is_its_only_coefficient():
    assert Box({"x": UNIT}).bernstein([3 * ONE], {"x": 0}).tolist() == [[3]]


@pytest.mark.parametrize(("polynomial", "sign"), [(x + 1, 1), (-x - 1, -1), (x - 2, -1), (2 - x, 1), (2 * x - 1, 0)])
def test_the_sign_of_a_polynomial(polynomial, sign):
    assert Box({"x": UNIT})._sign(polynomial, strict=True) == sign
