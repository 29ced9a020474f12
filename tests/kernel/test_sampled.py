"""The betting test and the proven ranges that it needs."""

import math
from fractions import Fraction

import numpy as np
import pytest

from shufflecheck.kernel.runs.history import History, clock_of, paths_of
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.kernel.sampled import REFUTING_LEVEL, Side, certainly_above, level_of, seed_of, shown_above
from shufflecheck.kernel.sampled_range import Range, proven_range
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.orders import Order
from shufflecheck.language.setting import Setting
from shufflecheck.library.claims import make_claim
from shufflecheck.resolver import shape_for
from shufflecheck_problems import Piecewise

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


def setting_of(quantity, eta, method="sgd"):
    claim = make_claim({"method": method, "order": "iid", "quantity": quantity, "bound": "1"})
    values = {"n": 2, "T": 3, "eta": eta, "beta": Fraction(1, 2)}
    return Setting(claim, {name: values[name] for name in claim.parameters}, shape_for(claim), Order("iid"))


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
        assert -math.inf < proven.low <= np.min(values) + 1e-12, quantity
        assert np.max(values) - 1e-12 <= proven.high < math.inf, quantity


def test_the_radius_is_reached_on_a_slope():
    setting = setting_of("norm(w(T) - w(0))", Fraction(1))
    proven = proven_range(setting.claim.quantity.expr, PROBLEMS["linear, and near the limit"], setting)
    assert (proven.low, float(proven.high)) == (0, pytest.approx(3))


@pytest.mark.parametrize(
    ("quantity", "low", "high"),
    [
        ("last-gap", 0, math.inf),
        ("last-grad-sq", 0, 9),
        ("F(w(T)) - F(w(1))", -math.inf, math.inf),
        ("norm(m(T))**3 - 2", -2, math.inf),
        ("(1 - norm(w(T)))**3", -math.inf, math.inf),
        ("1/(1 - norm(grad_F(w(T))))", -math.inf, math.inf),
        ("Product(1 - norm(w(t)), (t, 1, 2))", -math.inf, math.inf),
    ],
)
def test_without_a_radius_only_signs_and_gradients_are_limited(quantity, low, high):
    setting = setting_of(quantity, Fraction(1), "smg")
    proven = proven_range(setting.claim.quantity.expr, PROBLEMS["bounded gradients"], setting)
    assert (proven.low, float(proven.high)) == (low, pytest.approx(high))


def test_the_confidence_bound_keeps_its_level_under_heavy_tails():
    random = np.random.default_rng(0)
    skewed = [2.0 * (random.random(40) < 0.5) for _ in range(2000)] + [random.pareto(2, 40) for _ in range(2000)]
    assert np.mean([certainly_above(values, 1.0, level=0.05) for values in skewed]) < 0.05
    assert certainly_above(np.full(400, 1.1), 1.0) and not certainly_above(np.full(300, 1.1), 1.0)
    assert certainly_above(np.array([0, 1e-300]), 0.0) and not certainly_above(np.zeros(9), 0.0)


def side(low, high, value, allowance=0.0):
    return Side(Range(low, high), np.full(100, value), np.full(100, allowance))


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        (side(0, math.inf, 2.0), side(1, 1, 1.0), True),
        (side(-math.inf, math.inf, 2.0), side(1, 1, 1.0), False),
        (side(-100, math.inf, 2.0), side(1, 1, 1.0), False),
        (side(0, math.inf, 2.0), side(0, math.inf, 1.0), False),
        (side(0, math.inf, 2.0), side(0, 2, 0.0), True),
        (side(0, math.inf, 2.0), side(0, 2, 0.0, 2.0), False),
        (side(0, math.inf, 2.0, 1.0), side(1, 1, 1.0), False),
        (side(0, math.inf, math.inf), side(1, 1, 1.0), False),
        (side(0, math.inf, 2.0, math.nan), side(1, 1, 1.0), False),
        (side(0, 1, 2.0), side(1, 1, 1.0), False),
        (side(0, math.inf, 0.5), side(1, 1, 0.0), False),
        (side(1, 1, 1.0), side(1, 1, 1.0), False),
    ],
)
def test_runs_count_only_within_proven_ranges_and_beyond_their_allowances(first, second, shown):
    assert shown_above(first, second, REFUTING_LEVEL) is shown


def test_the_attempts_of_a_search_share_one_level_and_no_seed():
    attempts = range(1, 10_001)
    assert 0.99 * REFUTING_LEVEL < math.fsum(map(level_of, attempts)) <= REFUTING_LEVEL
    assert len(set(map(seed_of, attempts))) == len(attempts)
    assert all(10**9 < seed_of(attempt) < 2**63 for attempt in attempts)


def test_a_factor_below_the_least_float_leaves_a_range_unbounded():
    tiny = Range(Fraction(1, 2**1100), Fraction(1, 2**1100))
    assert tiny * Range(0, math.inf) == Range(0, math.inf)
