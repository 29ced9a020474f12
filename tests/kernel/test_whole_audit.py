"""False claims, each with its witness, that a careless kernel would prove. The falsifier is not run."""

import pytest

from shufflecheck.kernel.whole.certificate import derive, restricted
from shufflecheck.kernel.whole.epoch import EpochPlan
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.library import make_claim
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck_problems.errors import Unsupported

FRESH_DRAWS = {"order": "iid", "clock": "steps"}
NOISE_IN_X = {"step": ["gx, gy = grad(x, y)", "x = x + lr*(gx - grad_x(x, y))", "y = y"]}


def is_proved(**keys):
    try:
        find_proof(make_claim(keys), effort=2)
    except NoProof:
        return False
    return True


def test_a_potential_keeps_the_noise_of_the_distance_to_a_buffer():
    """With f = ±w, w is a random walk and z stays at its start."""
    walk = {"start": {"z": "w"}, "step": ["w = w + lr*(grad(w) - grad_F(w))"]}
    claim = {"method": walk, "assume": ["smooth", "variance"], "quantity": "norm(w(T) - z(T))**2", **FRESH_DRAWS}
    assert not is_proved(**claim, bound="0")
    assert is_proved(**claim, bound="T*lr**2*sigma**2", require=["Theta == 0"])


@pytest.mark.parametrize(
    ("quantity", "bound"), [("F(x(t + 1), y(t + 1))", "Phi(x(t))"), ("4*(Phi(x(T)) - Phi_star)", "V0")]
)
def test_the_primal_function_at_a_random_point_is_not_its_value_at_the_mean(quantity, bound):
    """With f = x²/2 − y²/2 ± x and the start (0, 0), both sides are 0 until x moves."""
    assume = ["smooth", "dual-pl", "bounded-below"]
    assert not is_proved(method=NOISE_IN_X, assume=assume, quantity=quantity, bound=bound, **FRESH_DRAWS)


def test_the_primal_function_at_a_random_point_obeys_the_descent_lemma():
    claim = {"method": NOISE_IN_X, "assume": ["smooth", "dual-pl", "variance"], "require": ["Theta == 0"]}
    bound = "Phi(x(t)) + L*(1 + L/mu2)*lr**2*tau**2/2"
    assert is_proved(**claim, quantity="Phi(x(t + 1))", bound=bound, **FRESH_DRAWS)


def test_a_buffer_of_a_game_that_is_called_w_is_not_the_iterate():
    """With F = xy, one step from (0, 1) gives w = 1 and x = −lr."""
    step = ["gx, gy = grad(x, y)", "w = gx", "x = x - lr*gx", "y = y + lr*gy"]
    assert not is_proved(
        method={"start": {"w": "0*x"}, "step": step},
        order="ig",
        assume=["smooth", "monotone"],
        require=["n == 1"],
        quantity="norm(w(t))**2",
        bound="norm(x(t) - x_star)**2",
    )


def test_a_lemma_cannot_use_a_requirement_on_the_tick_after_the_run():
    """With F = w²/2 and t = T = lr = 1, the step gains ‖∇F‖²/2 and not 3‖∇F‖²/4."""
    claim = {"method": "sgd", "order": "ig", "assume": ["smooth"], "require": ["n == 1", "lr(t) <= 1/(L*t)"]}
    gain = "lr*(1 - 1/(2*(t + 1)))"
    assert not is_proved(**claim, quantity="F(w(t))", bound=f"F(w(t - 1)) - {gain}*norm(grad_F(w(t - 1)))**2")
    assert is_proved(**claim, quantity="F(w(t + 1))", bound=f"F(w(t)) - {gain}*norm(grad_F(w(t)))**2")


def test_a_mean_that_weighs_the_components_by_their_numbers_is_refused():
    """With f₁ = −1 and f₂ = 1 it is 1/2, though the deviations have the mean 0."""
    quantity = "Mean(j*(f(j, w(t)) - F(w(t))), (j, 1, n))"
    claim = make_claim({"method": "sgd", "order": "rr", "assume": ["smooth"], "quantity": quantity, "bound": "0"})
    with pytest.raises(Unsupported, match="this Mean"):
        derive(claim, EpochPlan())


def test_a_sum_up_to_t_cannot_use_a_requirement_on_the_tick_after_the_run():
    """With F = w²/2, T = 1, t = 2 and lr = 2, the sum is ‖∇F‖² and Δ is half of that."""
    keys = {"method": "sgd", "order": "ig", "assume": ["smooth", "bounded-below"], "bound": "Delta"}
    keys["quantity"] = "Sum(lr*k/(k + 1)*norm(grad_F(w(k)))**2, (k, 0, t - 1))"
    assert restricted(make_claim(keys | {"require": ["n == 1", "lr(t) <= 2/(L*t)"]}), ()).lemma
    assert not restricted(make_claim(keys | {"require": ["n == 1", "lr <= 2/L"]}), ()).lemma


def test_a_bound_on_the_run_so_far_must_hold_before_the_first_epoch():
    """At t = 0 it says 1 ≤ 0."""
    quantity = "1 - Sum(norm(grad_F(w(k)))**2, (k, 0, t))"
    claim = make_claim({"method": "sgd", "order": "rr", "assume": ["smooth"], "quantity": quantity, "bound": "t"})
    region = derive(restricted(claim, ()), EpochPlan(features=Features(time_degree=1))).region
    assert all("T" not in condition.value.variables for condition in region.conditions)


def test_a_sum_that_is_taken_to_be_positive_cannot_help_to_show_that():
    """The requirement makes the sum negative. If both were kept, no point would be left to check its terms at."""
    total = "Sum(eta(t) - 1, (t, 1, T))"
    keys = {"method": "sgd", "order": "rr", "schedule": "any", "assume": ["smooth"], "require": [f"{total} <= -1"]}
    claim = make_claim(keys | {"quantity": f"-Sum(norm(grad_F(w(t)))**2, (t, 1, T))/{total}", "bound": "0"})
    with pytest.raises(Unsupported, match="sign is still to be shown"):
        derive(claim, EpochPlan())


def test_steps_of_0_are_kept_if_a_sign_must_be_shown_at_them():
    """The steps 1, 0, 0 meet the requirement, and make the divisor negative."""
    keys = {"method": "sgd", "order": "rr", "schedule": "any", "require": ["eta(t)**2 >= eta(t)"]}
    quantity = "-Sum(eta(t)*norm(grad_F(w(t - 1)))**2, (t, 1, T))/Sum(eta(t) - 1/2, (t, 1, T))"
    claim = make_claim(keys | {"assume": ["smooth"], "quantity": quantity, "bound": "0"})
    assert derive(claim, EpochPlan()).region.box.intervals["eta"].has_low


def test_a_strict_requirement_on_a_power_keeps_the_point_where_that_is_0_to_the_0():
    """β = 0 and T = 1 meet it, though β^(T − 1) is written as βᵀ/β."""
    keys = {"method": "smg", "order": "rr", "assume": ["smooth"], "quantity": "last-grad-sq", "bound": "0"}
    symbols = Symbolic(make_claim(keys | {"require": ["beta**(T - 1) > 1/2"]})).symbols
    assert not any(condition.strict for condition in symbols.conditions)


def test_a_sum_over_the_steps_of_an_epoch_need_not_enter_that_epoch():
    """With n = t = T = 1 and lr = 1/L, the mean is 0 and the claim says 2 ≤ 1."""
    quantity = "Mean(norm(w(t, i) - w(t))**2, (i, 0, n - 1)) + lr*L*(t + 1)"
    claim = {"method": "sgd", "order": "ig", "assume": ["smooth"], "quantity": quantity, "bound": "1"}
    assert not is_proved(**claim, require=["n == 1", "lr(t) <= 1/(L*t)"])


def test_a_root_in_the_method_says_nothing_of_an_epoch_after_the_run():
    """The method has a value only for T = 1, and t = 1 then gives ‖w‖² ≤ 0."""
    method = {"step": ["w = w - lr*sqrt(1 - t)*grad(w)"]}
    claim = {"method": method, "order": "ig", "assume": ["smooth"]}
    assert not is_proved(**claim, quantity="t*norm(w(t))**2", bound="0*norm(w(t))**2")


def test_a_root_in_the_method_says_nothing_of_a_second_step():
    """The second step needs T ≥ 2, but the first step and the end must also be shown at T = 1."""
    keys = {"method": {"step": ["w = w - lr*sqrt(T - k)*grad(w)"]}, "assume": ["smooth", "convex"], **FRESH_DRAWS}
    claim = make_claim(keys | {"quantity": "last-dist-sq", "bound": "R**2/T"})
    with pytest.raises(Unsupported, match="a root that changes"):
        derive(claim, StepPlan(first_apart=True, features=Features(time_degree=1)))


@pytest.mark.parametrize(
    ("requirement", "term"), [("beta**(c - a) <= 0", "1"), ("beta == 0", "beta**(a - c + 1)"), ("a <= 1", "0**(1 - a)")]
)
def test_a_power_of_0_is_not_split_into_powers_that_have_no_value(requirement, term):
    """The term is 1 at β = 0, a = 1 and c = 2."""
    claim = {"method": "sgd", "order": "rr", "assume": ["smooth"], "parameters": ["a", "c"], "require": [requirement]}
    assert not is_proved(**claim, quantity=f"0*norm(w(T))**2 + {term}", bound="0")


def test_a_requirement_on_a_power_says_nothing_of_0_to_the_0():
    """β = 0 and n = 1 meet it, and β^(n − 1) is then 1."""
    claim = {"method": "sgd", "order": "rr", "assume": ["smooth"], "require": ["beta**n == 0"]}
    assert not is_proved(**claim, quantity="0*norm(w(T))**2 + beta**(n - 1)", bound="1/2")


def test_a_sum_in_a_lemma_is_not_constant_where_an_index_hides_t():
    """With f = w²/2 ± w and t = T = 1, it says 2 ≤ 1."""
    quantity = "(t + 1)*T*Mean(norm(grad_f(j, w_star))**2, (j, 1, n)) + 0*norm(w(t))**2"
    bound = "Mean(Sum(s, (s, 1, T))*norm(grad_f(t, w_star))**2, (t, 1, n))"
    assert not is_proved(method="sgd", assume=["smooth", "convex"], quantity=quantity, bound=bound, **FRESH_DRAWS)


def test_an_iterate_in_a_sum_need_not_be_the_next_one():
    """The sum speaks of w(1) alone. With t = T = 1 and lr = 1/L, the claim says 2 ≤ 1."""
    quantity = "0*Sum(norm(w(t + 1))**2, (t, 0, 0)) + lr*L*(t + 1)*norm(w(t))**2"
    claim = {"method": "sgd", "order": "ig", "assume": ["smooth"], "require": ["n == 1", "lr(t) <= 1/(L*t)"]}
    assert not is_proved(**claim, quantity=quantity, bound="norm(w(t))**2")


def test_a_power_with_a_falling_exponent_may_be_0_to_the_0():
    """β = 0 and c = 2 meet the requirement, and the claim then says 1 ≤ 0."""
    claim = {"method": "sgd", "order": "rr", "assume": ["smooth"], "parameters": ["c"], "require": ["beta**c == beta"]}
    assert not is_proved(**claim, quantity="0*norm(w(T))**2 + beta**(2 - c)", bound="beta")


def test_a_power_with_an_even_factor_in_its_exponent_may_be_negative():
    """a = 1/2 and c = 0 meet the requirement, since the divisor is −1/2. The claim then says 1 ≤ 0."""
    claim = {"method": "sgd", "order": "rr", "assume": ["smooth"], "parameters": ["a", "c"], "bound": "c"}
    assert not is_proved(**claim, quantity="0*norm(w(T))**2 + 1", require=["(c - 1)/(a - 1)**(2*a) >= 0"])
