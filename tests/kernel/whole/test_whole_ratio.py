"""Rational functions compute as fractions do, and are read back from their text."""

import operator
import pickle
from fractions import Fraction

import pytest
from flint import fmpq

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio, polynomial_terms

x, y = Ratio.symbol("x"), Ratio.symbol("y")


def test_a_ratio_is_read_back_from_its_text():
    ratio = (x**2 - y**2) / (-2 * x - 2 * y) / (3 * y + 1) + fmpq(1, 3)
    assert Ratio.read(str(ratio)) == ratio == (y - x) / (6 * y + 2) + fmpq(1, 3)
    assert ratio.at("x", y) == fmpq(1, 3)
    assert (x**3 / y + 2).coefficients("x") == [2, 0, 0, 1 / y]
    assert (x / (1 + x)).derivative("x") == 1 / (1 + x) ** 2


@pytest.mark.parametrize("text", ["x^999999", "x*x", "1/0", "__import__('os')", "", "x +", "1.5", "((x))/(y)"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError):
        Ratio.read(text)


@pytest.mark.parametrize(
    ("text", "ratio"),
    [
        ("0", ZERO),
        ("-3/4", Ratio.of(Fraction(-3, 4))),
        ("-x + 2/3*x^2*y - 5", -x + x * x * y * 2 / 3 - 5),
        ("x + x - y^0", 2 * x - 1),
        ("(x - 1)/(y^12)", (x - 1) / y**12),
    ],
)
def test_text_means_what_it_says(text, ratio):
    assert Ratio.read(text) == ratio
    assert pickle.loads(pickle.dumps(ratio)) == ratio


def first(x, y):
    return (3 * x**2 - y) / (2 * x + 5)


def second(x, y):
    return 4 / (1 - y) - (x / (y + 2)) ** -2


def third(x, y):
    return (y + 1) / (2 * x + 5)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("other", [second, third, lambda x, y: Fraction(2, 7), lambda x, y: y])
def test_arithmetic_agrees_with_that_of_fractions(operation, other):
    point = Fraction(3, 11), Fraction(-5, 13)
    ratio = operation(first(x, y), other(x, y))
    assert ratio.at("x", point[0]).at("y", point[1]) == operation(first(*point), other(*point))


def test_equal_functions_are_equal_objects():
    assert (x**2 - 1) / (2 * x - 2) == (x + 1) / 2
    assert {(x + y) - y, 2 * x / 2, x} == {x}
    assert x / y != x / (y + 1) and x / y != (x + 1) / y
    assert str(y / (2 * x)) == "(1/2*y)/(x)"


def test_a_ratio_does_not_pass_for_a_float_or_a_vector():
    assert ONE != 1.0 and ONE != "1"
    for operation in (operator.add, operator.mul):
        assert operation(x, type("Other", (), {"__radd__": lambda *_: 7, "__rmul__": lambda *_: 7})()) == 7


def test_powers_of_0():
    assert ZERO**0 == 1 and ZERO**1 == 0
    for undefined in (lambda: ZERO**-1, lambda: x / ZERO, lambda: (y / (x - 1)).at("x", 1)):
        with pytest.raises(ZeroDivisionError, match="a denominator is 0"):
            undefined()


def test_only_a_constant_is_a_number():
    assert [ratio.number for ratio in (ZERO, x - x, x / (-2 * x), x, 1 / x)] == [0, 0, fmpq(-1, 2), None, None]


def test_degrees_count_the_denominator_and_leave_out_what_has_cancelled():
    z = Ratio.symbol("z")
    assert (x**3 / (x + y) + z - z).degrees == {"x": 3, "y": 1}
    assert polynomial_terms((3 * x**2 + y - y).top) == [({"x": 2}, 3)]


def test_a_variable_that_is_not_there():
    assert (y.coefficients("x"), ZERO.coefficients("x"), y.derivative("x"), y.at("x", 5)) == ([y], [0], 0, y)


def test_a_quotient_has_no_coefficients_in_a_variable_of_its_denominator():
    with pytest.raises(ValueError, match="not a polynomial in x"):
        (1 / (1 + x)).coefficients("x")


def test_a_value_may_hold_the_variable_that_it_replaces():
    assert (x**2 / (x + y)).at("x", x + 1) == (x + 1) ** 2 / (x + 1 + y)
    assert (x**3 / (1 + x**2)).derivative("x") == (3 * x**2 + x**4) / (1 + x**2) ** 2


def test_ratios_in_different_variables_are_joined():
    assert repr(Ratio.symbol("b") / 2 + 1 / Ratio.symbol("a")) == "(1/2*a*b + 1)/(a)"
