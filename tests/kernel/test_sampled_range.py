"""A proven range holds the value of every path, and has the ends that the facts in `sampled_range.py` give."""

import math
from fractions import Fraction
from math import exp, inf

import numpy as np
import pytest

from shufflecheck.kernel import sampled_range
from shufflecheck.kernel.runs.history import History, clock_of, paths_of
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.kernel.sampled_range import Range, proven_range
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library.claims import make_claim
from shufflecheck_problems import Custom, Piecewise, RationalQuadratic, regularise

HALF, THIRD, HUGE = Fraction(1, 2), Fraction(1, 3), Fraction(10**300)
PROBLEMS = {
    "strongly convex": Piecewise([[1, 2], [2, 1]], [3, -1], 2, knots=[1]),
    "linear, and near the limit": Piecewise([[0, 0], [0, 1]], [-1, -1], -3, knots=[9]),
    "concave": Piecewise([[1, -2, 1], [1, -2, 1]], [1, Fraction(1, 2)], 0, knots=[-50, 50]),
    "bounded gradients": Piecewise([[0, 1, 0], [0, 2, 0]], [0, 1], 5, knots=[-1, 1]),
}
QUANTITIES = [
    "mean-grad-sq",
    "last-gap",
    "last-dist-sq",
    "norm(w(T) - w(0))",
    "norm(Sum(w(t), (t, 0, T)) - 2*w(1, 1))",
    "dot(grad_f(1, w(T)), w(1)/3) - Max(sqrt(norm(w(t))), (t, 0, T))",
    "F(Mean(w(t), (t, 1, T))) - F_star",
    "-Abs(dot(w(T), w(0)))*Min(2, norm(w(1))**3)/(1 + norm(w(T)))",
    "Sum((t - 2)*norm(w(t))**2, (t, 0, T)) + norm(w(0) - w_star)",
]


def setting_of(quantity, eta, method="sgd", weights=(), T=3, **keys):
    """With `weights`, the step of tick t is eta times the t-th of them."""
    keys = {"method": method, "order": "iid", "schedule": "any", "quantity": quantity, "bound": "1"} | keys
    claim = make_claim(keys)
    values = {"n": 2, "T": T, "eta": Fraction(eta), "beta": HALF, "r": 1}
    steps = Schedule("given" if weights else "constant", 1, weights=weights)
    return Setting(claim, {name: values[name] for name in claim.parameters}, steps, Order("iid"))


def ends(problem, *arguments, **keys):
    setting = setting_of(*arguments, **keys)
    proven = proven_range(setting.claim.quantity.expr, problem, setting)
    return float(proven.low), float(proven.high)


@pytest.mark.parametrize("eta", [Fraction(1, 50), Fraction(1), Fraction(4)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_range_holds_every_path(name, eta):
    problem = PROBLEMS[name]
    for quantity in QUANTITIES:
        setting = setting_of(quantity, eta)
        clock = clock_of(setting)
        history = History(setting, Stepper(problem, clock, FLOATS), paths_of(problem, setting.claim, clock))
        values = setting.claim.quantity.floats(history.scope)
        proven = proven_range(setting.claim.quantity.expr, problem, setting)
        assert -inf < proven.low <= np.min(values) + 1e-12, quantity
        assert np.max(values) - 1e-12 <= proven.high < inf, quantity


def test_the_radius_is_reached_on_a_slope():
    setting = setting_of("norm(w(T) - w(0))", Fraction(1))
    proven = proven_range(setting.claim.quantity.expr, PROBLEMS["linear, and near the limit"], setting)
    assert (proven.low, float(proven.high)) == (0, pytest.approx(3))


@pytest.mark.parametrize(
    ("quantity", "low", "high"),
    [
        ("last-gap", 0, inf),
        ("last-grad-sq", 0, 9),
        ("F(w(T)) - F(w(1))", -inf, inf),
        ("norm(m(T))**3 - 2", -2, inf),
        ("(1 - norm(w(T)))**3", -inf, inf),
        ("1/(1 - norm(grad_F(w(T))))", -inf, inf),
        ("Product(1 - norm(w(t)), (t, 1, 2))", -inf, inf),
    ],
)
def test_without_a_radius_only_signs_and_gradients_are_limited(quantity, low, high):
    setting = setting_of(quantity, Fraction(1), "smg")
    proven = proven_range(setting.claim.quantity.expr, PROBLEMS["bounded gradients"], setting)
    assert (proven.low, float(proven.high)) == (low, pytest.approx(high))


@pytest.mark.parametrize(
    ("first", "second", "product"),
    [
        (Range(-1, 2), Range(-3, 5), Range(-6, 10)),
        (Range(0, 0), Range(), Range(0, 0)),
        (Range(), Range(0, 0), Range(0, 0)),
        (Range(1, 1), Range(2, 3), Range(2, 3)),
        (Range(HALF, 1), Range(1, inf), Range(HALF, inf)),
        (Range(-1, -HALF), Range(1, inf), Range(-inf, -HALF)),
        (Range(HALF, 1), Range(-inf, -1), Range(-inf, -HALF)),
        (Range(-1, -HALF), Range(-inf, -1), Range(HALF, inf)),
        (Range(HUGE**-2, HUGE**-2), Range(0, inf), Range(0, inf)),
        (Range(-HUGE, HUGE), Range(1, 1), Range(-HUGE, HUGE)),
        (Range(HUGE, HUGE), Range(2, 2), Range(HUGE, inf)),
        (Range(HUGE, HUGE), Range(-2, -2), Range(-inf, -HUGE)),
    ],
)
def test_a_product_lies_between_its_corners_and_no_finite_end_overflows_a_float(first, second, product):
    assert first * second == product


@pytest.mark.parametrize(
    ("given", "reciprocal"),
    [
        (Range(HALF, Fraction(4)), Range(Fraction(1, 4), 2)),
        (Range(-inf, -HALF), Range(-2, 0)),
        (Range(Fraction(0), HALF), Range()),
        (Range(-HALF, Fraction(0)), Range()),
    ],
)
def test_a_reciprocal_is_limited_only_away_from_0(given, reciprocal):
    assert given.reciprocal() == reciprocal


SLOPES = Piecewise([[0], [0]], [1, -3], 2)
"""With η = 1/3 and T = 3, the steps add up to 1. So |w − 2| ≤ 3, and |w| ≤ 5."""
X = "norm(w(T))"


@pytest.mark.parametrize(
    ("quantity", "low", "high"),
    [
        (X, 0, 5),
        ("norm(w(0, 1))", 0, 5),
        (f"norm(w(0)) + f(2, w(0)) + {X}", -4, 1),
        (f"1 - {X}", -4, 1),
        (f"-{X}", -5, 0),
        (f"({X} - 1)*({X} - 2)", -8, 12),
        (f"6/({X} + 1)", 1, 6),
        (f"Max({X} - 1, 2)", 2, 4),
        (f"Min({X} - 1, 2)", -1, 2),
        (f"Abs({X} - 4)", 0, 4),
        (f"Abs({X} - 1)", 0, 4),
        (f"sqrt({X})", 0, math.sqrt(5)),
        (f"sqrt({X} + 4)", 0, 3),
        (f"sqrt({X} - 1/2)", -inf, inf),
        (f"({X} - 4)**2", 0, 16),
        (f"({X} - 4)**3", -inf, inf),
        (f"({X} + 1)**3", 0, 216),
        (f"{X}**(1/2)", 0, math.sqrt(5)),
        (f"({X} + 1)**(T - 3)", -inf, inf),
        (f"({X} + 1)**(-2)", -inf, inf),
        (f"2**({X} + 1)", -inf, inf),
        (f"exp({X})", -inf, inf),
        ("dot(w(T), w(T) - w(0))", -15, 15),
        ("f(1, w(T))", -inf, inf),
        ("pick(0, 1)", -inf, inf),
        ("Expect(norm(w(0)))", -inf, inf),
        ("F_star", -inf, inf),
        # The multiples of the start cancel, and the radii add up.
        ("norm(w(T) - w(1))", 0, 6),
        ("norm(w(T) + w(0))", 0, 7),
        ("norm(-3*w(T))", 0, 15),
        ("norm(w(T)*3 - 4*w(0))", 0, 11),
        ("norm(w(T)/4)", 0, 1.25),
        (f"norm({X}*w(0))", 0, 10),
        ("norm(w(T)*w(T))", 0, inf),
        ("norm(2/w(T))", 0, inf),
        ("norm(Abs(w(T)) + 1)", 0, inf),
        ("norm(w(T) - w_star)", -inf, inf),
        ("norm(grad_f(1, w(T)) + w(0))", 0, 5),
        # Series
        ("Sum(norm(w(t)) + 1, (t, 1, T))", 3, 18),
        ("Mean(norm(w(t)) + 1, (t, 1, T))", 1, 6),
        ("Sum(norm(w(t)) + t, (t, 1, T))", 6, 21),
        ("Mean(norm(w(t)) + t, (t, 1, T))", 2, 7),
        ("Min(norm(w(t)) + t, (t, 1, T))", 1, 8),
        ("Max(norm(w(t)) + t, (t, 1, T))", 1, 8),
        ("Sum(norm(w(t)), (t, 4, T))", 0, 0),
        ("Product(norm(w(t)), (t, 4, T))", -inf, inf),
        ("norm(Sum(w(t), (t, 1, T)))", 0, 15),
        ("norm(Mean(w(t), (t, 1, T)))", 0, 5),
        ("norm(Sum(t*w(t), (t, 1, T)))", 0, 30),
        ("norm(Mean(t*w(t), (t, 1, T)))", 0, 10),
        ("norm(Sum(w(t), (t, 4, T)))", 0, 0),
    ],
)
def test_each_word_has_the_range_of_interval_arithmetic(quantity, low, high):
    assert ends(SLOPES, quantity, THIRD) == pytest.approx((low, high))


@pytest.mark.parametrize(
    ("quantity", "low", "high"),
    [
        ("exp(-1000*T)", 0, 1e-300),
        ("-exp(-1000*T)", -1e-300, 0),
        ("sin(pi*T)*exp(-1000*T)", -1e-300, 1e-300),
        ("0*exp(T)", 0, 0),
        ("exp(1000*T)", 0, inf),
        ("-exp(1000*T)", -inf, inf),
        ("1/(T - 3)", -inf, inf),
        ("-exp(T)", -exp(3), -exp(3)),
    ],
)
def test_a_known_number_keeps_its_sign_beyond_the_range_of_floats(quantity, low, high):
    assert ends(SLOPES, quantity, THIRD) == pytest.approx((low, high), rel=1e-12, abs=0)


@pytest.mark.parametrize(("bits", "exact"), [(2000, True), (2001, False)])
def test_a_short_rational_is_kept_exactly_and_a_long_one_is_enclosed(bits, exact):
    eta = 1 - Fraction(1, 2**bits - 1)
    setting = setting_of("eta(1)", eta)
    proven = proven_range(setting.claim.quantity.expr, SLOPES, setting)
    assert proven.low <= eta <= proven.high
    assert (proven.low == proven.high) is exact


CONVEX = Piecewise([[0], [2]], [1, -3], 0)
"""L = 2, μ = 0 and g = 3."""
STRONG = Piecewise([[HALF], [2]], [1, -3], 0)
"""The same with μ = 1/2."""
NOT_CONVEX = Piecewise([[-1], [2]], [1, -3], 0)
HUBER = Piecewise([[0, 2, 0], [0, 2, 0]], [1, -1], 0, knots=[-1, 1])
"""L = 2, g = 1 and G = 3."""


@pytest.mark.parametrize(
    ("problem", "eta", "keys", "radius"),
    [
        (NOT_CONVEX, HALF, {}, 3 * 1.5 * exp(2 * 1.5)),
        (CONVEX, HALF, {}, 3 * 1.5),
        (CONVEX, 1, {}, 3 * 3),
        (CONVEX, 1.25, {}, 3 * 3.75 * exp(2 * 3.75)),
        (STRONG, HALF, {}, 3 * 1.5),
        (STRONG, 1, {}, 3 / 0.5),
        (HUBER, 2, {}, 3 * 6),
        (CONVEX, HALF, {"clock": "steps"}, 3 * 0.75),
        (CONVEX, HALF, {"batch": 2}, 3 * 1.5),
        (CONVEX, 1, {"batch": 2}, 3 * 3 * exp(2 * 3)),
        (CONVEX, HALF, {"weights": (2, 1, 0)}, 3 * 3),
        (CONVEX, HALF, {"weights": (0, 1, 2)}, 3 * 3),
        (CONVEX, HALF, {"weights": (1, -1, 1)}, 3 * 1.5 * exp(2 * 1.5)),
        (CONVEX, HALF, {"method": {"step": ["w = w - 2*lr*grad(w)"]}}, inf),
    ],
)
def test_the_radius_is_the_least_of_those_that_apply(problem, eta, keys, radius):
    assert ends(problem, "norm(w(T) - w(0))", eta, **keys) == pytest.approx((0, radius))


def test_a_mu_that_may_be_anything_gives_no_radius_of_its_own(monkeypatch):
    monkeypatch.setattr(CONVEX, "convexity", lambda: {"mu": inf})
    assert ends(CONVEX, "norm(w(T) - w(0))", HALF) == pytest.approx((0, 3 * 1.5))


GAME = RationalQuadratic([[[1, 2], [2, -4]]], [[0, 0]], [3, 4], split=1, counts=[2])
PLANE = RationalQuadratic([np.eye(2), 2 * np.eye(2)], [[0, 0], [0, 0]], [3, 4])
BOWL = Piecewise([[1], [3]], [1, -3], 2)
"""F = w² − w, so Δ = 9/4, g₀ = 3 and L_F = 2. Also L = 3 and g = 3, so with η = 2/9 and T = 3 the radius is 2."""


@pytest.mark.parametrize(
    ("problem", "eta", "quantity", "low", "high"),
    [
        (BOWL, Fraction(2, 9), "F(w(T)) - F_star", 0, 9 / 4 + 3 * 2 + 2 * 2**2 / 2),
        (BOWL, Fraction(2, 9), "F(2*w(T)) - F_star", 0, 9 / 4 + 3 * 6 + 2 * 6**2 / 2),
        (BOWL, Fraction(2, 9), "norm(grad_f(2, w(T)))", 0, 3 + 3 * 2),
        (BOWL, Fraction(2, 9), "norm(w(T) - w_star)", 0, 2 + 1.5),
        (HUBER, 2, "F(w(T)) - F_star", 0, 3 * 18),
        (HUBER, 2, "norm(grad_F(w(T)))", 0, 3),
    ],
)
def test_gaps_and_gradients_grow_with_the_radius(problem, eta, quantity, low, high):
    assert ends(problem, quantity, eta) == pytest.approx((low, high))


@pytest.mark.parametrize(
    ("quantity", "low"),
    [("F(w(T)) + psi(w(T)) - F_star", 0), ("F(w(T)) + psi(w(1)) - F_star", -inf), ("F(w(T)) - F_star", -inf)],
)
def test_with_a_regulariser_only_the_whole_objective_has_a_gap(quantity, low):
    assert ends(regularise(BOWL, l1=1), quantity, HALF, assume=["regulariser"]) == (low, inf)


@pytest.mark.parametrize(
    ("quantity", "low", "high"),
    [
        ("Phi(x(T)) - Phi_star", 0, inf),
        ("Phi(x(T)) - F(x(T), y(T))", 0, inf),
        ("Phi(x(1)) - F(x(T), y(T))", -inf, inf),
        ("norm(x(0)) + 10*norm(y(0))", 43, 43),
        ("norm(0*x(T) + x(T))", 0, inf),
    ],
)
def test_a_game_has_only_its_gaps_and_its_start(quantity, low, high):
    assert ends(GAME, quantity, HALF, "sgda") == (low, high)


def test_a_buffer_at_time_0_is_not_taken_for_the_start():
    method = {"start": {"p": "9*w", "s": "1"}, "step": ["w = w - lr*s*grad(p)"]}
    assert ends(SLOPES, "norm(p(0))", HALF, method) == (0, inf)
    assert ends(SLOPES, "s(0)", HALF, method) == (-inf, inf)
    of_a_game = {"start": {"w": "9*x"}, "step": ["gx, gy = grad(w, y)", "x = x - lr*gx", "y = y + lr*gy"]}
    assert ends(GAME, "norm(w(0))", HALF, of_a_game) == (0, inf)


def test_a_known_point_is_not_taken_for_a_number():
    assert ends(PLANE, "f(pick(0, 1), w(0))", HALF) == (-inf, inf)


def test_a_problem_that_is_not_asked_exactly_has_only_its_constants(monkeypatch):
    declared = Custom(lambda i, w: w, n=2, start=[3.0, 4.0], constants={"L": 1})
    assert ends(declared, "norm(w(0))", HALF) == pytest.approx((0, 5))
    assert ends(declared, "norm(grad_F(w(0)))", HALF) == (0, inf)

    for limit, start, to_minimiser in ((4, (5, 5), 5), (3, (0, 5), inf), (2, (0, 5), inf), (1, (0, inf), inf)):
        monkeypatch.setattr(sampled_range, "MAX_EXACT_WORK", limit)
        assert ends(PLANE, "norm(w(0))", HALF) == pytest.approx(start)
        assert ends(PLANE, "norm(w_star - w(0) + 0*w(T))", HALF)[1] == pytest.approx(to_minimiser)


def test_only_terms_and_steps_that_differ_count_against_the_limit(monkeypatch):
    monkeypatch.setattr(sampled_range, "MAX_TERMS", 1)
    assert ends(SLOPES, "Sum(eta(t)*norm(w(t)), (t, 1, T))", THIRD) == pytest.approx((0, 5))
    nested = f"Sum(Sum(s*t*{X}, (s, 1, 2)), (t, 1, T))"
    for limit, expected in ((6, (0, 18 * 5)), (5, (-inf, inf))):
        monkeypatch.setattr(sampled_range, "MAX_TERMS", limit)
        assert ends(SLOPES, nested, THIRD) == pytest.approx(expected)
    for limit, high in ((3, 5), (2, inf)):
        monkeypatch.setattr(sampled_range, "MAX_TERMS", limit)
        assert ends(SLOPES, X, THIRD, weights=(1, 1, 1)) == pytest.approx((0, high))


def test_steps_that_differ_weigh_each_term():
    assert ends(SLOPES, "Sum(eta(t)*norm(w(t)), (t, 1, T))", THIRD, weights=(1, HALF, 0)) == pytest.approx((0, 2.5))
