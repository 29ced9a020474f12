"""A combination of positions keeps its value when it is measured from one of them, and the origin then cancels."""

from fractions import Fraction

import pytest
from flint import arb, fmpq
from written import read, stated

from shufflecheck.kernel.gram.linear import Basis, basis_vector
from shufflecheck.kernel.unrolled.positions import from_one_position, term_by_term, with_positions
from shufflecheck.kernel.unrolled.statement import GRAM
from shufflecheck.language.evaluate import PAST, evaluator
from shufflecheck.language.expr import Call, apply

METHOD = {"start": {"m": "0", "z": "w"}, "step": ["m = m + grad(w)", "z = (1 - a)*z + a*w", "w = z - lr*m"]}
STATEMENT = stated(method=METHOD, let={"a": "1/sqrt(7)"})
WEIGHTS, ORIGIN = {"w": Fraction(1), "z": Fraction(1)}, basis_vector("origin")


def coefficients(expr):
    """Each position is the origin plus a vector of its own, and each direction is only that."""

    def past(slot, tick, *_):
        own = basis_vector(f"{slot}({tick})")
        return own + ORIGIN if slot in WEIGHTS else own

    oracles = {PAST: past, "w_star": lambda: ORIGIN + basis_vector("w*"), "grad_F": lambda vector: vector - ORIGIN}
    return evaluator(expr, GRAM)(STATEMENT.scope.with_oracles(oracles)).terms


def assert_same_value(one, other):
    first, second = coefficients(one), coefficients(other)
    assert all(abs(arb(first.get(key, 0) - second.get(key, 0))) < 1e-10 for key in first | second)


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("(1 - a)*w(1) + a*z(1)", 1),
        ("w(1)*(1 - a) + a*z(1) - a*m(1)", 1),
        ("w(1)/(1 + a) + a*z(1)/(1 + a)", 1),
        ("(w(1) + a*z(1))/(1 + a)", 1),
        ("w(1)/(1/a) + (2/(2/(1 - a)))*z(1)", 1),
        ("(1/a)*(w(1)/(1/a - 1))*(1 - a) + a*z(1) - a*w(2)", 1),
        ("a*w(1) + (-a)*z(1) - (-w(2))", 1),
        ("a*w(1) + (1 - a)*w_star", 1),
        ("a*w(1) - a*z(1)", 0),
        ("a*m(1) + a*w(1) - z(1)*a", 0),
        ("Sum(sqrt(s)*w(s), (s, 1, 3))/Sum(sqrt(s), (s, 1, 3))", 1),
        ("Sum(a*s*w(s)*sqrt(s), (s, 1, 3))/(a*Sum(sqrt(s)*s, (s, 1, 3)))", 1),
        ("Sum(a*w(s), (s, 1, 3))/Sum(a, (s, 1, 3))", 1),
        ("Sum(Sum(a*w(k), (k, s, 3)), (s, 1, 2)) - Sum(Sum(a*z(0), (k, s, 3)), (s, 1, 2))", 0),
        ("grad_F((1 - a)*w(1) + a*z(1))", 0),
        ("2*grad_F((1 - a)*w(1) + a*z(1))", 0),
        ("a*w(0) + (1 - a)*z(0) + grad_F((1 - a)*w(1) + a*z(1))", 1),
    ],
)
def test_the_origin_gets_an_exact_coefficient(text, weight):
    expr = read(text, STATEMENT)
    measured = from_one_position(expr, WEIGHTS)
    assert_same_value(measured, expr)
    of_the_origin = coefficients(measured).get(Basis("origin"), fmpq(0))
    assert isinstance(of_the_origin, fmpq) and of_the_origin == weight


@pytest.mark.parametrize(
    "text",
    [
        "w(1) - a*m(1)",
        "w(1) - a*(w(1) - z(1))",
        "w(1) + z(1) - w(2)",
        "a*m(1)",
        "a*w_star - a*w_star",
        "(1 - a)*w(1) + 1.001*a*z(1)",
        "a*w(1) + (2 - a)*z(1)",
        "a*w(1) + (1 - a)*m(1)",
        "a*w(1) + (1 - a)*grad_F(w(1))",
        "w(1)/(R - R) - z(1)/(R - R) + a*w(1)",
        "a*w(1)*z(1) + (1 - a)*w(1)",
        "a/w(1) + (1 - a)*w(1)",
        "Mean(a*w(s), (s, 1, 3))/Sum(a, (s, 1, 3))",
        "Sum(sqrt(s)*w(s), (s, 1, 3))/Sum(sqrt(s), (s, 1, 2))",
        "Sum(s*s*w(s), (s, 1, 3))/Sum(s, (s, 1, 3))",
        "Sum(w(s)/(s + 1), (s, 1, 3)) - Sum(w(s)/(s + 1), (s, 1, 2))",
        "Sum(w(s)/(s + 1), (s, 1, 3)) - Sum(z(s)/(s + 1), (s, 1, 3))",
        "Sum(w(s)/s, (s, 1, 3)) - Sum(z(s)/s, (s, 1, 3))",
    ],
)
def test_what_needs_no_anchor_or_has_no_known_weight_is_left_alone(text):
    expr = read(text, STATEMENT)
    assert from_one_position(expr, WEIGHTS) == expr


def test_an_anchor_is_not_carried_into_a_sum_that_would_capture_its_name():
    lemma = stated(method=METHOD, let={"a": "1/sqrt(7)"}, quantity="D(t)")
    expr = read("Sum(a*w(t), (t, t, t + 1))/Sum(a, (t, t, t + 1))", lemma)
    assert from_one_position(expr, WEIGHTS) == expr


def value_at(vector):
    return Call("F", (vector,))


@pytest.mark.parametrize(
    ("point", "mean"),
    [
        ("Mean(w(s), (s, 1, T))", "Mean(F(w(s)), (s, 1, T))"),
        ("w(1)/3 + 2*w(2)/3", "F(w(1))/3 + 2*F(w(2))/3"),
        ("(a*w(1) + w_star)/(a + 1)", "(a*F(w(1)) + F(w_star))/(a + 1)"),
        ("Sum(s*w(s), (s, 1, T))/Sum(s, (s, 1, T))", "Sum(s*F(w(s)), (s, 1, T))/Sum(s, (s, 1, T))"),
        ("w(1)*w(2)/2 + (1/w(1))/2", "F(w(1)*w(2))/2 + F(1/w(1))/2"),
        ("w(1)", None),
        ("w(1)/3 + w(2)/3", None),
        ("0*w(1)", None),
        ("2*w(1) - w(2)", None),
        ("((F(w(0)) - F_star)*w(1) + w(2))/((F(w(0)) - F_star) + 1)", None),
        ("Sum(w(s), (s, 1, T))", None),
        ("Sum(s*w(s), (s, -1, T))/Sum(s, (s, -1, T))", None),
    ],
)
def test_jensens_inequality_needs_weights_that_are_not_negative_and_add_up_to_1(point, mean):
    assert term_by_term(read(point, STATEMENT), value_at) == (mean and read(mean, STATEMENT))


def test_a_number_added_to_each_coordinate_is_not_a_weight():
    shifted = apply("+", read("w(1)/2"), read("1/2"))
    assert term_by_term(shifted, value_at) is None


def test_a_buffer_is_a_position_if_it_is_made_of_positions():
    program, weights = with_positions(STATEMENT.program)
    assert weights == {"w": 1, "z": 1, "m": 0}
    assert [line == old for line, old in zip(program.step, STATEMENT.program.step, strict=True)] == [True, False, True]


def test_only_the_iterates_are_positions_before_the_start():
    game = {"start": {"m": "0"}, "step": ["gx, gy = grad(x, y)", "a = x", "b = y", "x = x - lr*gx", "y = y + lr*gy"]}
    statement = stated(
        method=game, assume=["smooth", "monotone"], quantity="last-grad-sq", let={"D(k)": "0", "G(k)": "0"}
    )
    assert {name for name, weight in with_positions(statement.program)[1].items() if weight} == set("xyab")
