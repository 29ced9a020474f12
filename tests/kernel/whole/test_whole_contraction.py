"""A factor of the proof's own choice comes with the signs that make it enough, which are written out by hand."""

import pytest
from by_hand import L, T, claim_of, eta, mu, n, now, one, refused, same

from shufflecheck.kernel.whole.certificate import derive
from shufflecheck.kernel.whole.contraction import Contraction, contracted, limited_logarithms
from shufflecheck.kernel.whole.epoch import EpochPlan
from shufflecheck.kernel.whole.goal import NUMBER, read_goal
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.system import KNOWN
from shufflecheck.kernel.whole.values import Symbolic

R, eps, y = Ratio.symbol("R"), Ratio.symbol("eps"), Ratio.symbol("y0")
KEYS = {"assume": ["smooth", "strongly-convex"], "quantity": "last-dist-sq", "parameters": ["y0", "eps"]}


def with_factor(plan, **keys):
    arithmetic = Symbolic(claim_of(**KEYS | keys))
    return contracted(arithmetic.symbols, read_goal(arithmetic), plan, n), arithmetic.symbols


def parts(goal):
    """The numbers of `initial` and of `final`, and the coefficient of the quantity."""
    [quantity] = (c for expr, c in goal.final.items() if expr != NUMBER)
    return goal.initial[NUMBER], goal.final.get(NUMBER, ZERO), quantity


@pytest.mark.parametrize(
    ("rate", "every_step", "promises"),
    [
        ("exp(-mu*T)", False, [y - mu]),
        ("exp(-mu*T)", True, [n * y - mu]),
        ("exp(-mu)**(n*T)", True, [n * y - n * mu]),
        ("(1 - mu)**T", False, [y - mu, y]),
        ("(1 - mu)**T", True, [y - mu, y]),
        ("(1 - mu)**(n*T)", True, [y - mu, y]),
    ],
)
def test_in_place_of_a_rate(rate, every_step, promises):
    goal, symbols = with_factor(Contraction(y, every_step), bound=f"{rate}*R**2 + L")
    assert (goal.rule, goal.factor, goal.every_step, goal.tick) == ("rate", 1 - y, every_step, {})
    assert parts(goal) == (R**2, L, -1)
    assert symbols.promises == promises


@pytest.mark.parametrize("every_step", [False, True])
def test_in_place_of_an_exponential_that_is_no_rate(every_step):
    plan = Contraction(y, every_step, fading=Ratio.symbol("_exp0"))
    goal, symbols = with_factor(plan, bound="exp(-mu*(T - 1))*R**2/L + L")
    assert parts(goal) == (R**2 / L, L, -1)
    assert symbols.promises == [y * T * (n if every_step else 1) - mu * (T - 1)]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_step_with_a_logarithm_gives_a_power_of_the_horizon(k):
    require = ["eta == log(T)/(mu*T)", "T*mu >= L*log(T)"]
    goal, symbols = with_factor(Contraction(y, fading=T**-k), require=require, bound="R**2/T**2 + log(T)/T")
    assert parts(goal) == (R**2 * T ** (k - 2), eta * mu, -1)
    assert symbols.promises == [y * T - k * eta * mu * T]
    assert Condition(T * mu - L * eta * mu * T) in symbols.conditions


def test_a_logarithm_that_is_only_limited_stays_in_the_bound():
    goal, symbols = with_factor(Contraction(y, fading=1 / T), require=["mu*log(T) <= L"], bound="R**2/T + log(T)")
    assert parts(goal) == (R**2, Ratio.symbol("_log0"), -1)
    assert symbols.promises == [y * T - L / mu]


def test_a_part_of_an_accuracy_is_left_to_the_start():
    plan = Contraction(y, fading=eps / (3 * R**2), allowance=eps / 3)
    goal, symbols = with_factor(plan, require=["T >= log(3*R**2/eps)/mu"], bound="eps + R**2/L")
    assert parts(goal) == (R**2 + 3 * R**4 / (L * eps), eps * 2 / 3, -1)
    assert symbols.promises == [y * T - mu * T]


@pytest.mark.parametrize(
    "requirement", ["log(T) >= L", "log(T)**2 <= L", "log(T)**2 + log(T) <= L", "eps*log(T) <= L", "exp(T) <= L"]
)
def test_no_other_requirement_limits_a_logarithm(requirement):
    assert not list(limited_logarithms(Symbolic(claim_of(**KEYS, require=[requirement])).symbols))


@pytest.mark.parametrize(
    ("plan", "keys", "message"),
    [
        (Contraction(y), {"quantity": "F(w(t + 1))", "bound": "exp(-L)*F(w(t))"}, "in a lemma"),
        (Contraction(y), {"quantity": "mean-grad-sq"}, "or a sum"),
        (Contraction(y), {"bound": "mu**(n*T)"}, "less often"),
        (Contraction(y, True), {"bound": "mu**T", "clock": "steps"}, "counts steps"),
        (Contraction(now), {"bound": "mu**T"}, "keep its value"),
        (Contraction(eta), {"bound": "mu**T", "schedule": "any"}, "keep its value"),
        (Contraction(Ratio.symbol("_position")), {"bound": "mu**T"}, "keep its value"),
        (Contraction(y, allowance=now), {}, "keep its value"),
        (Contraction(y, fading=now), {}, "keep its value"),
        (Contraction(y), {}, "fades neither"),
        (Contraction(y, fading=T), {"require": ["log(T) <= L"]}, "fades neither"),
        (Contraction(y, fading=1 / (2 * T)), {"require": ["log(T) <= L"]}, "fades neither"),
    ],
)
def test_what_is_refused(plan, keys, message):
    with refused(message):
        with_factor(plan, **keys)


def test_by_default_the_factor_applies_once_a_tick_to_a_bound_as_it_is():
    assert Contraction(y) == Contraction(y, False, ONE, ZERO)


@pytest.mark.parametrize(("plan", "order"), [(EpochPlan, "rr"), (StepPlan, "iid")])
def test_each_proof_method_shows_the_signs(plan, order):
    claim = claim_of(**KEYS, order=order, batch=2, bound="exp(-mu*T)*(R**2 - L)")
    obligations = derive(claim, plan(contraction=Contraction(y, every_step=True))).origin.obligations.parts
    assert same(obligations["the factor"][KNOWN], one * (1 - y))
    assert same(obligations["smaller factor"][KNOWN], one * (R**2 - L))
    assert same(obligations["sign 1"][KNOWN], one * (n * y / 2 - mu))


def test_in_a_lemma_with_constant_steps_every_variable_lasts():
    symbols = Symbolic(claim_of(quantity="F(w(t + 1))")).symbols
    assert symbols.lasts(sum(map(Ratio.symbol, symbols.intervals), ZERO))
