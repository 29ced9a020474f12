"""An assumption is met only on exact evidence: at its best constant it is, and just beyond that it is not."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq

from shufflecheck.checks.own_parameters import holds_in_floats, least_parameters
from shufflecheck.kernel import certify_inequality
from shufflecheck.kernel.certify import failed_assumption, parameter_scope, unmet_assumption, unmet_inequality
from shufflecheck.kernel.certify_forms import rational_minorant
from shufflecheck.kernel.certify_inequality import Obligation, Obligations, least_on_box
from shufflecheck.language.arithmetic import Irrational
from shufflecheck.language.expr import EVERY_COMPONENT, Call, Name, apply, number
from shufflecheck.language.formula import Formula, Inequality
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import exact_value
from shufflecheck.library import make_claim
from shufflecheck_problems import (
    Cone,
    Custom,
    Kinked,
    Piecewise,
    PiecewiseGame,
    Quadratic,
    RationalQuadratic,
    RoundedQuadratic,
    generators,
    max_of_affine,
    regularise,
)
from shufflecheck_problems.rational import lift

HAIR = Fraction(1, 10**30)
PLANE = RationalQuadratic([np.diag([1, 4]), np.diag([3, 0])], [[1, 0], [-5, 0]], [1, 2], counts=[1, 1])
"""F = (w₁ − 1)² + w₂² − 1."""
HUBER = Piecewise([[0, 1, 0], [0, 3, 0]], [1, -1], 3, knots=[-1, 1])
RARE = Piecewise([[1], [1]], [999, -1], 0, counts=[1, 999])
ABS = Kinked([[0, 0]], [1], 2, knots=[0], jumps=[[3]])
"""max(w, −2w)."""
PYRAMID = max_of_affine([[3, 4], [-1, 0], [0, -1]], [0, 0, 0], [1, 1], minimiser=[0, 0])
CONE = Cone([np.eye(2), [[0, 3], [3, 0]]], [1, 1])
"""max(‖w‖²/2, 3w₁w₂)."""
GAME = RationalQuadratic([[[1, 2], [2, -4]]], [[0, 0]], [3, 4], split=1)
"""Φ = x²."""
MOVED_GAME = RationalQuadratic([[[1, 2, 0], [2, -4, 0], [0, 0, -1]]], [[0, 2, 1.5]], [3, 4, 0], split=1, levels=[0.125])
"""Φ = x² + x + 7/4."""
RAISED = RationalQuadratic([[[1]], [[1]]], [[0], [0]], [1], levels=[-3, -1])
ROWS = Piecewise([[2], [3]], [0, 0], 1, counts=[2, 1])
BENT_GAME = PiecewiseGame([[1, 2]], [0], (1, 1), knots=[0], curvature=3, response=1)


def claim_with(problem, *assume):
    keys = {"method": "sgda" if problem.game else "sgd", "order": "rr", "quantity": "last-grad-sq", "bound": "1"}
    return make_claim(keys | {"assume": list(assume), "parameters": ["c", "e"]})


def unmet(problem, *assume, **values):
    return unmet_assumption(claim_with(problem, *assume), problem, {"n": problem.n, **values})


LEAST = [
    (PLANE, "norm(grad_f(j, w) - grad_f(j, v)) <= c*norm(w - v)", 4),
    (PLANE, "norm(grad_F(w) - grad_F(v))/c <= norm(w - v)", 2),
    (PLANE, "Max(norm(grad_f(j, w) - grad_f(j, v)), (j, 1, n)) <= (c + norm(grad_F(w)))*norm(w - v)", 4),
    (PLANE, "sqrt(Mean(norm(grad_f(j, w) - grad_f(j, v))**2, (j, 1, n))/2) <= c*norm(w - v)", 2),
    (PLANE, "f(j, w) <= f(j, v) + dot(grad_f(j, v), w - v) + c/2*norm(w - v)**2", 4),
    (PLANE, "Abs(f(j, w) - f(j, v) - dot(grad_f(j, v), w - v) - 3*norm(w - v)**2) <= c*norm(w - v)**2", 3),
    (PLANE, "F(w - grad_F(w)/4) - F_star <= c*(F(w) - F_star)", Fraction(1, 4)),
    (PLANE, "(3*norm(w - w_star))**2 <= c*(F(w) - F_star)", 9),
    (PLANE, "-F(w) <= Min(c, 7)", 1),
    (PLANE, "norm(w(0) - w_star) <= c", 2),
    (PLANE, "Sum(norm(grad_f(j, w_star))**2, (j, 1, n)) <= c", 8),
    (PLANE, "dot(w(0) - w, w) <= c", Fraction(5, 4)),
    (PLANE, "norm(w)*norm(w) <= c*norm(w)**2", 1),
    (RAISED, "-f(j, w) <= c + 3*F(w)", 9),
    (
        ROWS,
        "Sum(norm(w)**2*k, (k, 1, n - 1)) + Product(norm(grad_f(j, w(0))), (j, 1, n))*norm(w)**2 <= c*norm(w)**2",
        15,
    ),
    (ROWS, "Product(norm(grad_f(j, w(0))), (j, 1, n)) <= c", 12),
    (ROWS, "Max(norm(grad_f(j, w)), (j, 1, n)) <= c*norm(w)", 3),
    (MOVED_GAME, "Phi(x) <= c + 2*norm(x)**2", 2),
    (MOVED_GAME, "norm(grad_Phi(x) - grad_Phi(u)) <= c*norm(x - u)", 2),
    (HUBER, "norm(grad_f(j, w)) <= c", 4),
    (HUBER, "norm(grad_f(j, w)) - 1 <= c", 3),
    (HUBER, "norm(grad_f(j, w) - grad_f(j, v))**2 <= c*dot(grad_f(j, w) - grad_f(j, v), w - v)", 3),
    (HUBER, "norm(grad_F(w))**2 <= c*(F(w) - F_star)", 4),
    (RARE, "Mean(norm(grad_f(j, w) - grad_F(w))**2, (j, 1, n)) <= c", 999),
    (Piecewise([[1]], [0], 1, counts=[3]), "Sum(k*norm(grad_F(w))**2, (k, 1, n)) <= c*norm(w)**2", 6),
    (ABS, "norm(grad_F(w) - grad_F(v)) <= c", 3),
    (PYRAMID, "norm(grad_f(j, w)) <= c", 5),
    (CONE, "norm(grad_F(w)) <= c*norm(w - w_star)", 3),
    (GAME, "Phi(x) - Phi_star <= c*norm(x - x_star)**2", 1),
    (GAME, "Phi(x) - F(x, y) <= c*norm(grad_y(x, y))**2", Fraction(1, 8)),
    (GAME, "norm(grad_Phi(x)) <= c*norm(x)", 2),
    (GAME, "norm(grad_x(j, x, y) - grad_x(j, x, v)) <= c*norm(y - v)", 2),
    (GAME, "norm(x(0) - x_star) + 2*norm(y(0) - y_star) <= c", 11),
    (BENT_GAME, "Phi(x) - f(j, x, y) <= c*norm(grad_y(j, x, y))**2", Fraction(1, 6)),
    (BENT_GAME, "norm(grad_Phi(x) - grad_Phi(u)) <= c*norm(x - u)", 2),
]


@pytest.mark.parametrize(("problem", "line", "least"), LEAST)
def test_a_written_out_assumption_is_certified_exactly(problem, line, least):
    assert unmet(problem, line, c=least) is None
    assert "could not be shown" in unmet(problem, line, c=least - HAIR)


@pytest.mark.parametrize(("problem", "line", "least"), LEAST)
def test_the_least_parameter_is_proposed(problem, line, least):
    claim = claim_with(problem, line)
    assert least_parameters(claim, problem, {}) == {"c": least}
    assert holds_in_floats(claim, problem, {"n": problem.n, "c": least})
    assert not holds_in_floats(claim, problem, {"n": problem.n, "c": least * 0.9999})


def test_parameters_that_shrink_and_that_trade_off():
    growth = claim_with(PLANE, "c*norm(w - w_star)**2 <= dot(grad_F(w), w - w_star)")
    assert least_parameters(growth, PLANE, {}) == {"c": 2}
    claim = claim_with(PLANE, "Mean(norm(grad_f(j, w))**2, (j, 1, n)) <= 2*c*(F(w) - F_star) + e")
    # The left side is 5δ₁² − 4δ₁ + 4 + 8δ₂², where δ = w − w*.
    assert least_parameters(claim, PLANE, {}, room={"c": 0}) == {"c": 4, "e": Fraction(16, 3)}
    rounded = RoundedQuadratic(PLANE.hessians, PLANE.offsets, PLANE.start)
    assert least_parameters(claim, rounded, {}) == pytest.approx({"c": 8, "e": 4 + 4 / 11}, rel=1e-5)
    assert least_parameters(claim, PLANE, {"c": 3}) is None


@pytest.mark.parametrize(
    ("problem", "line"),
    [
        (PLANE, "norm(w)**3 <= c + norm(w)**2"),
        (PLANE, "F(w)*F(w) <= c"),
        (PLANE, "F(w)*norm(w) <= c"),
        (PLANE, "norm(w)*F(w) <= c"),
        (PLANE, "sqrt(norm(w)) <= c"),
        (PLANE, "norm(F(w)*w) <= c"),
        (PLANE, "norm(F(w)*w(0)) <= c"),
        (PLANE, "norm(w*w) <= c"),
        (PLANE, "2**F(w) <= c"),
        (PLANE, "Max(norm(grad_f(k, w) - grad_f(j, w)), (k, 1, n)) <= c"),
        (PLANE, "Max(k*norm(w), (k, 0, n)) <= c*norm(w)"),
        (Quadratic(np.eye(70), np.zeros((1, 70)), np.ones(70)), "norm(w - v) <= c*norm(w - v)"),
        (Piecewise([[1] * 1002], [0], 1, knots=range(1001)), "norm(w - v) <= c*norm(w - v)"),
        (PLANE, "exp(F(w)) <= c"),
        (PLANE, "sqrt(F(w)) <= c*norm(w) + c"),
        (PLANE, "1/(1 + norm(w)**2) <= c"),
        (PLANE, "norm(w)*norm(grad_F(w)) <= c"),
        (PLANE, "norm(w) <= c - F(w)"),
        (PLANE, "0 < norm(w - v)**2"),
        (PLANE, "norm(w)**2/(c - 100) <= 1"),
        (PLANE, "t <= c"),
        (PLANE, "eta(2) <= c"),
        (PYRAMID, "norm(grad_F(2*w)) <= c"),
        (HUBER, "F(w/2) <= c + F(w)"),
        (generators.separable("huber"), "norm(grad_F(w)) <= c"),
        (generators.logistic(), "F(w(0)) - F_star <= c"),
    ],
)
def test_anything_else_is_refused(problem, line):
    assert "cannot be certified" in unmet(problem, line, c=100)


def test_what_is_known_on_a_piece_is_used_only_in_its_favour():
    secant = "c*norm(w - w_star)**2 <= dot(grad_F(w), w - w_star)"
    assert unmet(CONE, secant, c=1) is None and unmet(CONE, secant, c=1 + HAIR)
    assert least_parameters(claim_with(CONE, secant), CONE, {}) == {"c": 1}
    assert unmet(CONE, "F(w) <= c*norm(w)**2", c=1)
    assert unmet(CONE, "dot(grad_F(w), w) >= F(w)/2 + c*norm(w)**2", c=Fraction(3, 4)) is None
    assert unmet(CONE, "dot(grad_F(w), w) >= 3*F(w) - c*norm(w)**2", c=Fraction(3, 2) - HAIR)
    assert unmet(CONE, "convex", R=9, sigma_star=9) and unmet(CONE, "smooth", L=99)


def test_an_index_that_is_not_only_a_component_takes_every_value():
    assert unmet(ROWS, "Max(k*norm(w), (k, 1, n)) <= c*norm(w)", c=3) is None
    assert unmet(Piecewise([[1]], [0], 1, counts=[3]), "Max(k*norm(w), (k, 1, n)) <= c*norm(w)", c=3 - HAIR)


def test_many_identical_components_are_tested_once():
    crowd = Piecewise([[1], [2]], [0, 0], 1, counts=[10**7 - 1, 1])
    assert unmet(crowd, "Mean(f(j, w), (j, 1, n)) <= c*norm(w)**2", "f(j, w) <= c*norm(w)**2", "0 <= F(w)", c=1) is None


def test_what_speaks_of_the_run_is_left_to_the_run():
    claim = claim_with(PLANE, "F(w(T)) <= F(w(0)) + c")
    assert unmet_assumption(claim, PLANE, {"n": 2}) is None
    scope = parameter_scope({"n": 2, "T": 1, "t": 0, "c": 1}, None, exact=True)
    assert "speaks of the run" in unmet_inequality(claim.written_out[0], PLANE, scope)
    assert "every tick" in unmet_inequality(claim_with(PLANE, "t <= c").written_out[0], PLANE, scope)


def test_a_buffer_is_not_taken_for_the_start():
    method = {"start": {"x": "5*w"}, "step": ["x = w", "w = w - lr*grad(x)"]}
    claim = claim_with(PLANE, "smooth").edited(method=method, assume=["norm(x(0)) <= c"])
    assert claim.written_out[0].on_the_run or unmet_assumption(claim, PLANE, {"n": 2, "c": 3})


def test_constants_of_one_assumption_are_no_evidence_for_another():
    saddle = RationalQuadratic([[[3]], [[-1]]], [[0], [0]], [1])
    assert unmet(saddle, "mean-convex", R=1, sigma_star=0) is None
    certificate = replace(saddle.certificate, failures={"mean-convex": "it is said to fail"})
    claim = claim_with(saddle, "mean-convex")
    assert failed_assumption(claim, Cone([[[1]]], [2], n=2), {"n": 2, "R": 1, "sigma_star": 0}, None, certificate)


def test_a_certificate_on_a_ball_is_taken_only_if_it_is_given():
    claim, values = claim_with(PLANE, "bounded-gradient"), {"n": 2, "G": 100}
    assert failed_assumption(claim, PLANE, values, certificate=PLANE.on_ball(1)) is None
    assert failed_assumption(claim, PLANE, values)


def test_strict_inequalities_and_equations():
    assert unmet(HUBER, "norm(grad_F(w)) < c", c=2) and not unmet(HUBER, "norm(grad_F(w)) < c", c=2 + HAIR)
    assert unmet(HUBER, "F(w(0)) < c", c=5) and not unmet(HUBER, "F(w(0)) < c", c=5 + HAIR)
    equation = "F(w) - F_star == c*norm(w - w_star)**2"
    assert [unmet(PLANE, equation, c=1 + step * HAIR) is None for step in (-1, 0, 1)] == [False, True, False]


def test_several_norms_on_the_smaller_side_all_count():
    assert unmet(PLANE, "norm(w) + norm(w) <= c*norm(w)", c=2) is None
    assert unmet(PLANE, "norm(w) + norm(w) <= c*norm(w)", c=2 - HAIR)
    assert unmet(PLANE, "norm(w) + 1 <= c*norm(w)", c=100)


def test_the_gradient_at_a_kink_is_tested_too():
    # Only at the kink is the gradient 0.
    assert unmet(ABS, "c <= norm(grad_F(w))", c=1) and not unmet(ABS, "c <= norm(grad_F(w))", c=0)


def test_irrational_values_are_taken_at_their_demanding_end():
    def root(square):
        return exact_value(Formula(apply("sqrt", number(square))), {})

    for line in ("smooth", "norm(grad_f(j, w) - grad_f(j, v)) <= c*norm(w - v)"):
        assert unmet(PLANE, line, L=root(16 + HAIR), c=root(16 + HAIR)) is None
        assert unmet(PLANE, line, L=root(16 - HAIR**4), c=root(16 - HAIR**4))
    assert unmet(PLANE, "bounded-below", "pl", Delta=4, g0=4, mu_pl=root(4 + HAIR**4))
    unknown = Irrational(5.0, number(5), lambda: arb("nan"))
    assert unmet(PLANE, "smooth", L=unknown)
    assert unmet(PLANE, "norm(w(0)) <= c", c=root(5 + HAIR)) is None and unmet(
        PLANE, "norm(w(0)) <= c", c=root(5 - HAIR)
    )
    ball = np.array([[fmpq(1), arb(0, 2)], [arb(0, 2), fmpq(1)]], dtype=object)
    assert rational_minorant(ball)[0, 0] <= -1


def test_steps_come_from_the_schedule():
    claim = claim_with(PLANE, "eta(2)*norm(grad_F(w)) <= norm(w - w_star)")
    assert unmet_assumption(claim, PLANE, {"n": 2, "T": 3}, Schedule("constant", Fraction(1, 2))) is None
    assert unmet_assumption(claim, PLANE, {"n": 2, "T": 3}, Schedule("constant", Fraction(2, 3)))


def test_named_assumptions_need_all_their_constants():
    values = {"mu": 2, "R": 2, "sigma_star": 2}
    assert unmet(PLANE, "convex", "mean-strongly-convex", **values) is None
    assert "strongly-convex is not met" in unmet(PLANE, "strongly-convex", "mean-strongly-convex", **values)
    for name, value in values.items():
        worse = value + HAIR if name == "mu" else value - HAIR
        assert name in unmet(PLANE, "mean-strongly-convex", **values | {name: worse})
    assert "needs a value of L" in unmet(PLANE, "smooth")
    assert "needs a value of L" in unmet(PLANE, "smooth", L=-4)


def test_a_named_assumption_with_no_closed_form_is_decided_by_its_inequalities():
    # This family's own G has a margin for rounding.
    linear = Quadratic([[0]], [[1], [-2]], [0])
    assert linear.certificate.rejects({"G": Fraction(2)})
    assert unmet(linear, "bounded-gradient", G=2) is None
    assert unmet(linear, "bounded-gradient", G=2 - HAIR)


@pytest.mark.parametrize("other", [{"l1": 1}, {"low": -5}, {"high": 5}])
def test_a_regulariser_other_than_a_ridge_is_refused_at_a_free_point(other):
    assert "psi at a free point" in unmet(regularise(PLANE, ridge=2, **other), "regulariser", "0 <= psi(w)")


def test_a_ridge_is_as_strongly_convex_as_its_coefficient():
    problem = regularise(PLANE, ridge=2)
    midpoints = "psi((w + v)/2) <= (psi(w) + psi(v))/2 - {}/8*norm(w - v)**2"
    assert unmet(problem, "regulariser", midpoints.format(2)) is None
    assert unmet(problem, "regulariser", midpoints.format(2.000000001))


def test_the_problem_must_be_of_the_claims_kind():
    assert "has a regulariser" in unmet(regularise(PLANE, l1=1), "smooth", L=4)
    assert unmet(PLANE, "smooth", "regulariser", "psi(w) + norm(prox(1, w) - w) <= 0", L=4) is None
    assert "n = 2" in unmet(PLANE, "smooth", L=4, n=3)
    assert "about games" in unmet_assumption(claim_with(GAME, "smooth"), PLANE, {"n": 2, "L": 9})
    in_d = claim_with(PLANE, "smooth").edited(bound="d")
    assert "dimension" in unmet_assumption(in_d, PLANE, {"n": 2, "L": 4, "d": 1})
    assert unmet_assumption(in_d, PLANE, {"n": 2, "L": 4, "d": 2}) is None
    assert unmet_assumption(in_d.edited(parameters=["d"]), PLANE, {"n": 2, "L": 4, "d": 7}) is None


def test_what_rests_on_trust_supports_and_never_refutes():
    declared = Custom(lambda i, w: w, n=1, start=[1.0], constants={"L": 1})
    nearly_singular = Quadratic(np.diag([1, 1e-17]), [[0, 0]], [1, 1])
    for problem, caveat in ((declared, "declared"), (nearly_singular, "tolerance")):
        assert failed_assumption(claim_with(problem, "smooth"), problem, {"n": 1, "L": 1}) is None
        assert caveat in unmet(problem, "smooth", L=1)
    assert "tolerance" in unmet(nearly_singular, "norm(w(0) - w_star) <= c", c=1)
    assert "rounded" in unmet(Piecewise([[1]], [0], 1, rounded=True), "smooth", L=1)


def test_a_product_of_sums_of_norms_is_multiplied_out():
    line = "(3*norm(w) + 1)*2*(0*norm(v) + 5) <= c*norm(w) + 10"
    assert unmet(PLANE, line, c=30) is None and unmet(PLANE, line, c=30 - HAIR)
    # A product of two different norms is dropped from the larger side, and so needs only its sign.
    assert unmet(PLANE, "0 <= norm(w)*(0*norm(v))") is None
    assert unmet(PLANE, "norm(w) <= norm(w) + norm(w)*(0*norm(v))") is None
    assert unmet(PLANE, "norm(w) <= norm(w) + norm(w)*norm(v)/2") is None


def test_a_term_that_is_linear_in_the_last_coordinate_is_not_a_constant():
    assert "neither a norm nor a constant" in unmet(ROWS, "norm(w) <= c*norm(w) + norm(w)**2 + dot(w, w(0))", c=1)
    assert "product of two values" in unmet(ROWS, "F(w)*norm(w) <= c", c=1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("norm(Abs(w(0)) + F(w)) <= c", "a vector where only a scalar can stand"),
        ("norm(Abs(w(0)) + F(w) + w) <= c", "a vector where only a scalar can stand"),
    ],
)
def test_a_value_is_not_added_to_a_vector(line, reason):
    assert reason in unmet(PLANE, line, c=1)


def built(small, large="c"):
    """An inequality that the reader of claims would refuse. The kernel does not rely on that."""
    return Inequality("built", Formula(small), "<=", Formula(Name(large)), ("w",))


def test_the_kernel_has_its_own_guards_behind_the_reader():
    scope = parameter_scope({"n": 3, "c": 0}, None, exact=True)
    F_of_w = claim_with(ROWS, "F(w) <= c").written_out[0].small.expr
    (w,) = F_of_w.arguments
    assert "in each coordinate" in unmet_inequality(built(Call("norm", (apply("+", w, F_of_w),))), ROWS, scope)
    for j in (0, 4):
        assert "no component" in unmet_inequality(built(Call("f", (number(j), w))), ROWS, scope)
    # The three components are w², w² and 3w²/2, and j is also used as a number.
    j = Name(EVERY_COMPONENT)
    for factor, holds in (((j, number(3)), True), ((j, number(2)), False), ((number(2), j), False)):
        weighted = apply("*", apply("-", *factor), Call("f", (j, w)))
        assert (unmet_inequality(built(weighted), ROWS, scope) is None) is holds
    of_a_buffer = replace(claim_with(GAME, "norm(x(0)) <= c").written_out[0], iterates=("x",))
    assert "is not the start" in unmet_inequality(of_a_buffer, ROWS, scope)


def test_a_form_of_balls_is_replaced_by_one_below_all_of_them():
    """The middles are made symmetric, and each row's radii come off the diagonal."""
    form = np.array([[arb(4, 1), arb(1, 2)], [fmpq(3), fmpq(5)]], dtype=object)
    assert rational_minorant(form).astype(float) == pytest.approx(np.array([[4 - 1 - 1, 2], [2, 5 - 1]]))


WIDE_GAME = RationalQuadratic([[[1, 2, 0], [2, -4, 0], [0, 0, -1]]], [[0, 0, 0]], [3, 4, 0], split=1)


@pytest.mark.parametrize(
    "identity",
    [
        "norm(grad_x(x, y) - grad_x(u, y))**2 == norm(x - u)**2",
        "norm(grad_x(j, x, y) - grad_x(x, y))**2 + norm(grad_y(j, x, y) - grad_y(x, y))**2 == 0",
        "2*F(x, y) == dot(grad_x(x, y), x) + dot(grad_y(x, y), y)",
        "2*F(x, y(0)) == dot(grad_x(x, y(0)), x) + dot(grad_y(x, y(0)), y(0))",
    ],
)
def test_each_gradient_of_a_game_is_that_of_its_own_block(identity):
    assert unmet(WIDE_GAME, identity) is None


def test_without_a_regulariser_psi_is_0():
    assert unmet(PLANE, "regulariser", "psi(w) == 0") is None


def test_the_second_point_has_its_own_piece():
    assert unmet(HUBER, "norm(grad_F(w) - grad_F(v)) <= c", c=4) is None
    assert unmet(HUBER, "norm(grad_F(w) - grad_F(v)) <= c", c=4 - HAIR)
    assert unmet(PYRAMID, "norm(grad_F(w) - grad_F(v))**2 <= c", c=34) is None
    assert unmet(PYRAMID, "norm(grad_F(w) - grad_F(v))**2 <= c", c=34 - HAIR)


@pytest.mark.parametrize("scale", [Fraction(1, 100), 1])
def test_a_form_that_is_not_negative_may_be_spent_but_need_not_be(scale):
    """Where u₁² ≥ u₂², 2u₁² − u₂² is not negative, though it is not semidefinite."""
    zero, box = lift(np.zeros((3, 3)), True), ((-math.inf, math.inf),) * 2
    given = (lift(np.diag([1, -1, 0]), True),)
    slack = lift(np.diag([2, -1, 0]), True) * fmpq(*scale.as_integer_ratio())
    assert Obligation(zero, slack, box, False, given).holds()
    assert not Obligation(zero, slack, box, False).holds()
    assert not Obligation(zero, -slack, box, False, given).holds()
    # Here the slack u₁² holds as it stands, and would not after it had paid for the form.
    assert Obligation(zero, lift(np.diag([1, 0, 0]), True), box, False, (lift(np.diag([3, 1, 0]), True),)).holds()


def test_the_least_value_on_a_box_is_found_in_two_variables_at_most():
    box = ((1, 2), (3, 4), (-6, -5))
    assert least_on_box(lift(np.diag([1, 0, -1, 7]), True), box) == 1 - 36 + 7
    assert least_on_box(lift(np.diag([1, 1, -1, 7]), True), box) is None
    assert least_on_box(lift([[7]], True), ()) == 7


def test_a_strict_inequality_between_numbers_needs_no_pieces():
    assert unmet(generators.separable("huber"), "0 < c + norm(w(0))", c=1) is None


def test_kinds_stand_for_components_only_if_every_series_allows_it():
    three = Piecewise([[1]], [0], 1, counts=[3])
    line = "Sum(k*norm(w)**2, (k, 1, n)) + Mean(f(j, w), (j, 1, n)) <= c*norm(w)**2"
    assert unmet(three, line, c=6.5) is None and unmet(three, line, c=Fraction(13, 2) - HAIR)


@pytest.mark.parametrize(("line", "count"), [("F(w) <= c", 1), ("f(j, w) <= c", 2)])
def test_there_is_one_obligation_for_each_kind_that_matters(line, count):
    obligations = Obligations(claim_with(ROWS, line).written_out[0], ROWS, exact=True)
    assert len(list(obligations.at(parameter_scope({"n": 3, "c": 1}, None, exact=True)))) == count


def test_the_limit_on_coordinates_is_exact(monkeypatch):
    for limit, refused in ((4, False), (3, True)):
        monkeypatch.setattr(certify_inequality, "MAX_UNKNOWNS", limit)
        assert ("the limit is" in (unmet(PLANE, "norm(w - v) <= norm(w - v)") or "")) is refused
