"""Each oracle on linear forms against the problem's own on every path."""

from fractions import Fraction

import numpy as np
import pytest
from affine_runs import GAME, LINE, PROBLEMS, agree, by_moments, setting_of

from shufflecheck.kernel.counterexample import Evidence, compare
from shufflecheck.kernel.runs.history import clock_of
from shufflecheck.kernel.runs.moments.expectation import Expectations, Moments
from shufflecheck.kernel.runs.moments.in_order import InOrder
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck_problems import Cone, Piecewise, PiecewiseGame, RationalQuadratic, regularise
from shufflecheck_problems.errors import Unsupported


@pytest.mark.parametrize(
    "quantity",
    [
        "norm(grad_x(x(T), y(T)))**2",
        "norm(grad_y(x(T), y(T)))**2",
        "norm(grad_x(2, x(T), y(T)))**2",
        "norm(grad_y(2, x(T), y(T)))**2",
        "F(x(T), y(T))",
        "Phi(x(T)) + norm(grad_Phi(x(T)))**2",
    ],
)
def test_each_word_of_a_game(quantity):
    agree(GAME, quantity, "rr", 1, method="sgda")


def test_a_piece_that_does_not_hold_the_solution():
    game = PiecewiseGame([[3, 1], [3, 1]], [1, 2], [9, 1], knots=[2], curvature=1, response=1)
    agree(game, "Phi(x(T)) + norm(grad_Phi(x(T)))**2", "rr", 1, method="sgda", eta=Fraction(1, 50))


def test_a_function_without_a_least_value_still_has_values():
    agree(Piecewise([[-1], [-3]], [1, -2], 1), "F(w(T))", "rr", 1)
    game = PiecewiseGame([[-1], [-3]], [1, -2], [1, 1], curvature=1, response=0)
    agree(game, "F(x(T), y(T))", "rr", 1, method="sgda")
    with pytest.raises(Unsupported, match="no least value"):
        by_moments(game, "Phi(x(T))", "rr", 1, method="sgda")


@pytest.mark.parametrize("ridge", [0, 2])
def test_a_ridge_has_a_linear_prox_and_moves_the_least_value(ridge):
    problem = regularise(LINE, ridge=ridge) if ridge else LINE
    quantity = "F(w(T)) + psi(w(T)) + norm(prox(1/2, w(T)))**2 + norm(prox(0, w(T)))**2"
    agree(problem, quantity, "rr", 1, assume=["regulariser"])


@pytest.mark.parametrize("step", ["-1/4", "dot(w(1), w(0))"])
def test_the_step_of_a_prox_is_a_number_that_is_not_negative(step):
    with pytest.raises(Unsupported, match="varies or is negative"):
        by_moments(regularise(LINE, ridge=2), f"norm(prox({step}, w(T)))**2", "rr", 1, assume=["regulariser"])


def test_a_scalar_of_a_run_that_is_not_random_may_name_a_step():
    quantity = "norm(prox(Abs(dot(w(T), w_star)), Abs(w(T))))**2"
    agree(regularise(PROBLEMS["shared"], ridge=2), quantity, "ig", 1, assume=["regulariser"])


def test_gradients_that_are_not_affine_are_refused():
    with pytest.raises(Unsupported, match="not affine"):
        by_moments(Cone([np.eye(2), [[0, 3], [3, 0]]], [1, 1]), "last-grad-sq", "ig", 1)


@pytest.mark.parametrize(
    ("problem", "method", "gap"),
    [
        (RationalQuadratic([[[3]]], [[1000]], [0], levels=[Fraction(1, 7)]), "sgd", "F(w(T)) - F_star"),
        (
            RationalQuadratic([[[3, 2], [2, -3]]], [[1001, 7]], [0, 0], split=1, levels=[Fraction(1, 7)]),
            "sgda",
            "F(x(T), y(T)) - Phi_star",
        ),
    ],
)
def test_a_tiny_gap_survives_in_floats_beside_a_large_value(problem, method, gap):
    setting = setting_of(problem, gap, "ig", 100, method=method, eta=Fraction(1, 10))
    steps = AffineSteps(problem, clock_of(setting), FLOATS)
    found = Expectations(Moments(InOrder(steps, np.asarray)), setting.scope(FLOATS)).of(setting.claim.quantity.expr)
    exact = float(compare(problem, setting, Evidence("rationals", 192)).value)
    assert 0 < abs(exact) < 1e-8 and found == pytest.approx(exact, rel=1e-5, abs=0)
