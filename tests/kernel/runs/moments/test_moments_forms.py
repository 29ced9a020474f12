"""What is linear or quadratic along the run has its expectation, and anything else is refused."""

import numpy as np
import pytest
from affine_runs import LINE, PROBLEMS, agree, by_moments
from flint import fmpq

from shufflecheck.kernel.runs.moments.forms import Forms, Linear
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck_problems import Piecewise
from shufflecheck_problems.errors import Unsupported

PLANE = PROBLEMS["differing"]
S = "dot(w(T), w_star)"


@pytest.mark.parametrize(
    "quantity",
    [f"{S}*dot(w_star, w(1))", f"{S}**2", f"-{S}", f"{S}*3 + 3*{S}", f"F(w(T))/3 - {S}", "dot(w(T), Abs(w_star))"],
)
def test_products_of_linear_scalars_are_quadratic(quantity):
    agree(PLANE, quantity, "rr", 2, method="sgd", batch=2)


@pytest.mark.parametrize(
    ("quantity", "reason"),
    [
        (f"{S}**3", "a power of a value"),
        (f"dot(w_star, {S}**(2*exp(0*w_star)))", "a power of a value"),
        ("norm(w(T)*w(T))**2", "a factor"),
        ("norm(F(w(T))*w_star)**2", "a vector of quadratic values"),
    ],
)
def test_anything_else_is_refused(quantity, reason):
    with pytest.raises(Unsupported, match=reason):
        by_moments(PLANE, quantity, "rr", 1)


def test_in_one_dimension_a_product_of_vectors_is_not_linear():
    with pytest.raises(Unsupported, match="inner product of higher degree"):
        Forms(RIGOROUS).dot(fmpq(1), fmpq(1))
    with pytest.raises(Unsupported, match="an argument of dot"):
        by_moments(LINE, "dot(w(T)*w(T), w_star)", "rr", 1)


def test_in_a_run_that_is_not_random_every_product_has_a_value():
    agree(PLANE, f"F(w(T))*{S} + {S}*F(w(1)) + norm(w(T)*w(1))**2 + {S}**3", "ig", 2)


def test_a_form_may_be_measured_from_any_origin():
    """5 + 2u, less 1, is 2u + 4·1."""
    moved = Linear(np.array([5.0]), {0: np.array([[2.0, 0]])}, None).measured_from(1)
    assert (moved.anchor.tolist(), moved.terms[0].tolist()) == ([0], [[2, 4]])


@pytest.mark.parametrize("order", ["ig", "iid"])
@pytest.mark.parametrize(
    "term",
    [
        "dot(w(t), w(1))",
        "(F(w(t)) + F(w(1)))*Expect(F(w(t)) + F(w(1)))",
        "F(w(t + t))",
        "F(w(t)) + (t + F(w(t)))",
        "Sum(F(w(t + s)), (s, 0, 5))",
    ],
)
def test_the_times_of_a_long_series_are_not_mixed_with_fixed_ones(order, term):
    """With one kind of component the order is as good as known, so the paths are few."""
    agree(Piecewise([[2]], [1], 1, counts=[2]), f"Sum({term}, (t, 1, T))", order, 6, method="sgd")


def test_a_known_factor_may_stand_before_the_terms_of_a_long_series():
    """In file order, w is (2/3)ᵗ after t steps, and the squares from t = 1 on add up to 4/5."""
    quantity = "Sum(norm(w(0))**2*norm(w(t))**2, (t, 1, T))"
    assert float(by_moments(Piecewise([[1]], [0], 1), quantity, "ig", 10**9, method="sgd")) == pytest.approx(4 / 5)
