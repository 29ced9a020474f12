"""Completing squares decides whether a matrix of rational functions is positive semidefinite on a box."""

import pytest
from flint import fmpq

from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.squares import MAX_BISECTIONS, _halves, completed_squares, is_sum_of_squares

x, y = Ratio.symbol("x"), Ratio.symbol("y")
SQUARE = Box({"x": UNIT, "y": UNIT})
TINY = fmpq(1, 10**30)


def lower_triangle(*rows):
    return {(i, j): Ratio.of(entry) for i, row in enumerate(rows) for j, entry in enumerate(row) if entry}


def test_the_squares_add_up_to_the_matrix():
    matrix = lower_triangle([x], [y, 2], [0, 0, 0], [1, x * y, 0, 3 + x])
    squares = completed_squares(matrix, 4)
    for i in range(4):
        for j in range(i + 1):
            total = sum(pivot * column.get(i, 0) * column.get(j, 0) for pivot, column in squares)
            assert total == matrix.get((i, j), ZERO)


@pytest.mark.parametrize(
    ("rows", "semidefinite"),
    [
        (([x**2], [x * y, y**2]), True),
        (([x**2 - TINY], [x * y, y**2]), False),
        (([1], [TINY, 0]), False),
        (([0], [TINY, 1]), False),
        (([1], [0, -TINY]), False),
        (([1], [x, 1]), True),
        (([1], [x + TINY, 1]), False),
        (([0], [0, 0]), True),
    ],
)
def test_matrices_on_the_edge(rows, semidefinite):
    assert is_sum_of_squares(SQUARE, lower_triangle(*rows), 2) == semidefinite


DIP = (2 * x - 1) ** 2 + fmpq(1, 100)
"""It is positive, but its Bernstein coefficients on [0, 1] are not."""


@pytest.mark.parametrize(
    ("pivot", "nonnegative"),
    [
        (ONE, True),
        (1 - x, True),
        (x - 1, False),
        ((1 - x) * (1 - y), True),
        ((3 * x - 1) ** 2, True),
        ((3 * x - 1) ** 3, False),
        (1 / (1 - x), True),
        (1 / (x - 1), False),
        (DIP, True),
        (-DIP, False),
        (DIP - fmpq(2, 100), False),
        (DIP + (2 * y - 1) ** 2, True),
        (DIP + x**3 / 1000, True),
        (DIP - x**3 / 1000, True),
        (x**3 / 1000 - DIP, False),
        ((1 - x) * (DIP - x**3 / 1000), True),
        (1 - x - TINY, False),
        (x - TINY, False),
        (Ratio.symbol("z"), False),
    ],
)
def test_the_sign_of_a_pivot(pivot, nonnegative):
    assert is_sum_of_squares(SQUARE, {(0, 0): pivot}, 1) == nonnegative


def test_a_dip_on_a_half_line():
    half_line = Box({"x": Interval(fmpq(0))})
    assert is_sum_of_squares(half_line, {(0, 0): (x - 3) ** 2 + TINY}, 1)
    assert not is_sum_of_squares(half_line, {(0, 0): 1 - TINY * x}, 1)
    # The first cut is at 1. A stored proof may rest on where the cuts are.
    assert is_sum_of_squares(half_line, {(0, 0): (x - fmpq(2, 2**MAX_BISECTIONS)) ** 2 + TINY}, 1)


def test_the_number_of_bisections_is_as_stated():
    """The coefficients of (x − a)² + tiny are nonnegative only if a is an end of a part."""
    for halvings, found in ((MAX_BISECTIONS, True), (MAX_BISECTIONS + 1, False)):
        assert is_sum_of_squares(SQUARE, {(0, 0): (x - fmpq(1, 2**halvings)) ** 2 + TINY}, 1) == found


@pytest.mark.parametrize(
    "interval", [Interval(fmpq(2), fmpq(3), False, False), Interval(fmpq(-5), has_low=False), Interval(fmpq(0))]
)
def test_the_halves_of_an_interval_cover_it_and_have_an_inside(interval):
    left, right = (half.intervals["x"] for half in _halves(Box({"x": interval}), x, 1))
    assert (left.low, left.has_low, left.has_high) == (interval.low, interval.has_low, True)
    assert (right.high, right.has_high, right.has_low) == (interval.high, interval.has_high, True)
    assert left.low < left.high == right.low
    assert right.high is None or right.low < right.high
