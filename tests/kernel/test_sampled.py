"""The betting test, and the conditions under which runs are evidence at all."""

import math
from fractions import Fraction

import numpy as np
import pytest

from shufflecheck.kernel.sampled import (
    REFUTING_LEVEL,
    Side,
    certainly_above,
    level_of,
    seed_of,
    shown_above,
    why_never_above,
    why_runs_say_nothing,
)
from shufflecheck.kernel.sampled_range import Range
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library.claims import make_claim
from shufflecheck_problems import Kinked, Piecewise, generators

SMOOTH = Piecewise([[1], [2]], [1, -1], 1)


def claim_with(**keys):
    return make_claim({"method": "sgd", "order": "rr", "quantity": "last-gap", "bound": "1"} | keys)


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
        (side(0, math.inf, 2.0), side(0, 2, 2.0), False),
        (side(0, math.inf, 1.5e308, 1e308), side(1, 1, 1.0), True),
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
    seeds = {seed_of(attempt, {"order": order}) for attempt in attempts for order in ("rr", "so")}
    assert len(seeds) == 2 * len(attempts)
    assert all(10**9 < seed < 2**63 for seed in seeds)


def test_a_stored_attempt_keeps_its_seed():
    """A sampled counterexample does not store its seed. `printf '[1, {"a": 2, "b": 3}]' | sha256sum` begins so."""
    assert seed_of(1, {"b": 3, "a": 2}) == 0xEC1751549068AFF8 // 2


def test_the_level_is_that_of_the_mean_wealth():
    """One run of 10⁶ times the mean multiplies the wealth at the stake s by 1 + s·(10⁶ − 1)."""
    stakes = [*np.geomspace(1e-3, 0.9, 15), 0.999]
    wealth = 1 + np.mean(stakes) * (1e6 - 1)
    assert certainly_above(np.array([2e6]), 2.0, level=1.001 / wealth)
    assert not certainly_above(np.array([2e6]), 2.0, level=0.999 / wealth)


def test_a_mean_below_1_is_tested_like_any_other():
    assert not certainly_above(np.full(400, 0.5), 0.5)
    assert certainly_above(np.zeros(1), -0.5)


@pytest.mark.parametrize("floor", [-4, 4])
def test_a_run_counts_by_no_more_than_it_certainly_lies_above_the_floor(floor):
    values = floor + np.array([-1, 0.75, 2, 9])
    found = Side(Range(floor, floor + 3), values, np.full(4, 0.25)).above_floor()
    assert found == pytest.approx([0, 0.5, 1.75, 3], rel=1e-9)
    assert (found[1:] < [0.5, 1.75, 3]).all()


def test_ranges_that_only_touch_need_one_run_that_is_apart():
    assert shown_above(Side(Range(1, 2), np.array([1.001]), np.zeros(1)), Side(Range(0, 1), np.ones(1), np.zeros(1)), 0)
    assert shown_above(side(2, 3, 2.0), side(0, 1, 1.0), 1e-300)


@pytest.mark.parametrize("room", [Fraction(1, 10**400), Fraction(1, 3), Fraction(3)])
def test_the_room_between_the_ranges_is_rounded_up(room, monkeypatch):
    means = []
    monkeypatch.setattr("shufflecheck.kernel.sampled.certainly_above", lambda values, mean, level: means.append(mean))
    shown_above(side(0, 9, 1.0), side(0, room, 0.0), REFUTING_LEVEL)
    assert room * (1 + Fraction(1, 10**13)) < means[0] < room * Fraction(1001, 1000) + 1e-300


def stepping(line):
    return {"method": {"step": [line]}}


@pytest.mark.parametrize(
    ("problem", "keys", "reason"),
    [
        (SMOOTH, {}, None),
        (SMOOTH, {"order": "ig"}, "not random"),
        (SMOOTH, {"quantity": "Expect(F(w(T)))**2"}, "inner Expect"),
        (SMOOTH, {"bound": "Expect(F(w(T)))**2"}, "inner Expect"),
        (SMOOTH, {"assume": ["smooth", "norm(w(t)) <= 1"]}, "every path"),
        (Kinked([[0, 0]], [1], 2, knots=[0], jumps=[[3]]), {}, "kink"),
        (SMOOTH, stepping("w = w - lr*floor(2*grad(w))"), "rounds its state"),
        (SMOOTH, stepping("w = ceiling(w - lr*grad(w))"), "rounds its state"),
        (SMOOTH, stepping("w = w - lr*grad(w)/ceiling(k/2)"), None),
        (SMOOTH, {"quantity": "floor(F(w(T)))"}, "a side rounds"),
        (SMOOTH, {"bound": "ceiling(F(w(T)))"}, "a side rounds"),
        (SMOOTH, {"bound": "F(w(ceiling(T/2)))"}, None),
    ],
)
def test_runs_must_be_independent_draws_that_floats_can_follow(problem, keys, reason):
    claim = claim_with(**keys)
    found = why_runs_say_nothing(problem, Setting(claim, {}, Schedule("constant", 1), Order(claim.order.name)))
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("larger", "smaller", "refused"),
    [
        ("F(w(T))", "1", False),
        ("1", "F(w(T)) - F_star", False),
        ("F(w(T)) - F_star", "1", True),
        ("1", "F_star - F(w(T))", True),
        ("F(w(1)) - F_star", "F(w(T)) - F_star", True),
        ("1", "F(F_star*w(T)) - F_star", True),
    ],
)
def test_a_gap_to_a_lower_bound_may_only_be_shown_to_be_small(larger, smaller, refused):
    claim, limits = claim_with(quantity=larger, bound=smaller), Range(0, 1)
    assert why_never_above(SMOOTH, claim.quantity, claim.bound, limits, limits) is None
    found = why_never_above(generators.logistic(), claim.quantity, claim.bound, limits, limits)
    assert found == ("the least value is not known" if refused else None)


@pytest.mark.parametrize(("first", "second"), [(Range(-math.inf, 1), Range(0, 1)), (Range(0, 1), Range(0, math.inf))])
def test_the_larger_side_needs_a_floor_and_the_smaller_a_ceiling(first, second):
    claim = claim_with()
    assert "no limit is proven" in why_never_above(SMOOTH, claim.quantity, claim.bound, first, second)
