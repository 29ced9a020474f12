"""Expressions that are at least 0 by their form, and ones like them that can be negative."""

from fractions import Fraction

import pytest
from written import read, stated

from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.language.expr import Name, Series, number


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0", True),
        ("1/2 + R*c**(-3)/L", True),
        ("norm(w(0) - w(1)) + exp(-c) + Abs(1 - c) + sqrt(1 - c) + pi", True),
        ("Min(R, Expect(G(1)))", True),
        ("F(w(1)) - F_star", True),
        ("Sum(s, (s, 0, T))", True),
        ("Sum(c, (s, -1, T))", True),
        ("Sum(Sum(s, (s, 0, T)), (s, -1, T))", True),
        ("-R", False),
        ("R - c", False),
        ("R + log(c)", False),
        ("(R - c)**3", False),
        ("F(w(1))", False),
        ("F(w(1)) - F(w(0))", False),
        ("f(1, w(1)) - F_star", False),
        ("dot(w(0), w(1))", False),
        ("Sum(s, (s, -1, T))", False),
        ("Sum(s, (s, 1 - T, 0))", False),
        ("Sum(Sum(s, (k, 0, T)), (s, -1, T))", False),
    ],
)
def test_signs(text, expected):
    assert evidently_nonnegative(read(text), regularised=False) is expected


def test_a_negative_number_is_not_nonnegative_nor_an_index_that_starts_from_one():
    assert not evidently_nonnegative(number(Fraction(-1, 2)), regularised=False)
    assert evidently_nonnegative(number(Fraction(1, 2)), regularised=False)
    assert not evidently_nonnegative(Series("Sum", Name("s"), "s", number(-1), number(0)), regularised=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("F(w(1)) + psi(w(1)) - F_star", True), ("F(w(1)) + psi(w(2)) - F_star", False), ("F(w(1)) - F_star", False)],
)
def test_with_a_regulariser_the_least_value_is_that_of_the_sum_at_one_point(text, expected):
    statement = stated(assume=["smooth", "convex", "regulariser"])
    assert evidently_nonnegative(read(text, statement), regularised=True) is expected
