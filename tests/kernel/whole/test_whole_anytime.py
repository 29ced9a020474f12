"""Which lemmas are theorems with T in place of t, and from which T."""

import pytest

from shufflecheck.kernel.whole.anytime import as_theorem
from shufflecheck.library import make_claim

DISTANCE = "norm(w(t) - w(0))**2"
GRADIENT = "norm(grad_F(w(k)))**2"


def claim(quantity=DISTANCE, bound="1", **keys):
    usual = {"method": "sgd", "order": "rr", "assume": ["smooth"]}
    return make_claim(usual | {"quantity": quantity, "bound": bound} | keys)


def statement(claim):
    rules = [(rule.small, rule.relation, rule.large, rule.every_tick) for rule in claim.require]
    return claim.quantity, claim.bound, rules, list(claim.parameters)


def test_t_becomes_T_except_in_a_requirement_on_every_tick():
    lemma = claim(DISTANCE, "t**2", schedule="any", require=["t <= n", "eta(t) <= 1/t"])
    theorem = claim("norm(w(T) - w(0))**2", "T**2", schedule="any", require=["T <= n", "eta(t) <= 1/t"])
    assert statement(as_theorem(lemma)) == statement(theorem)


def test_t_plus_1_becomes_T():
    theorem = as_theorem(claim("norm(w(t + 1) - w(0))**2", "t"))
    assert statement(theorem) == statement(claim("norm(w(T - 1 + 1) - w(0))**2", "T - 1"))
    assert theorem.parameters["T"].domain.low == 1


@pytest.mark.parametrize(
    "keys",
    [
        {"quantity": "norm(grad_F(w(t)))**2"},
        {"quantity": f"Sum({GRADIENT}, (k, 0, t - 1))"},
        {"quantity": f"Sum(eta*{GRADIENT}, (k, 0, t))"},
        {"quantity": f"Min({GRADIENT}, (k, 0, t))"},
        {"quantity": f"{DISTANCE} + Sum({GRADIENT}, (k, 0, t))", "schedule": "any"},
        {"quantity": "norm(w(t + 1) - w(0))**2", "schedule": "nonincreasing"},
        {"require": ["eta(t) <= 1/t"]},
    ],
)
def test_a_lemma_about_the_run_so_far_is_a_theorem(keys):
    assert not as_theorem(claim(**keys)).lemma


@pytest.mark.parametrize(
    "keys",
    [
        {"quantity": "norm(w(T) - w(0))**2"},
        # A shorter run has another T.
        {"bound": "T"},
        {"require": ["eta <= 1/T"]},
        {"quantity": f"T*{DISTANCE}"},
        {"method": {"step": ["w = w - lr/T*grad(w)"]}},
        {"schedule": "cosine"},
        # These are proved from any state.
        {"quantity": "norm(w(t + 1) - w(t))**2"},
        {"quantity": "norm(grad_F(w(t)))**2", "bound": "F(w(t))"},
        {"quantity": "norm(w(t, 1) - w(0))**2"},
        # The requirements need not bind step t, since the lemma looks only at the steps before it.
        {"quantity": "norm(w(t - 1) - w(0))**2", "schedule": "any"},
        {"quantity": "norm(w(t - 1) - w(0))**2", "require": ["eta(t) <= 1/t"]},
        {"quantity": "norm(w(t + 2) - w(0))**2", "schedule": "any"},
        # The steps so far may all be 0.
        {"bound": "Sum(eta(k), (k, 1, t))", "schedule": "any"},
        {"quantity": f"{DISTANCE} + Min({GRADIENT}, (k, 0, t))", "schedule": "any"},
        {"bound": "Sum(k, (k, 1, t)) + Sum(eta(k), (k, 1, t))", "schedule": "any"},
    ],
)
def test_any_other_claim_stays_as_it_is(keys):
    original = claim(**keys)
    assert as_theorem(original) is original


@pytest.mark.parametrize(
    ("keys", "first"),
    [
        ({}, 0),
        ({"require": ["t >= 1"]}, 1),
        ({"require": ["t > 0"]}, 1),
        ({"require": ["t >= 1/2"]}, 1),
        ({"require": ["t >= 0"]}, 0),
        ({"require": ["t <= 1/2"]}, 0),
        ({"require": ["t < 1"]}, 0),
        ({"require": ["t < 5"]}, 0),
        ({"require": ["t >= L - 1"]}, 0),
        ({"require": ["floor(t) >= 0"]}, 0),
        ({"require": ["eta(t)*t >= 1"]}, 0),
        ({"bound": "1/t"}, 1),
        ({"quantity": f"{DISTANCE}/t"}, 1),
        ({"bound": "t/2"}, 0),
        ({"bound": "2*t"}, 0),
        ({"bound": "1/(t + 1)"}, 0),
        ({"bound": "1/(2*t - 1)"}, 0),
        ({"bound": "Sum(1/t, (k, 1, t))"}, 0),
        ({"quantity": f"Mean({GRADIENT}, (k, 1, t))"}, 1),
        ({"quantity": f"Min({GRADIENT}, (k, 0, t - 1))"}, 1),
        ({"quantity": f"Mean({GRADIENT}, (k, 0, t))"}, 0),
        ({"quantity": f"Mean({GRADIENT}, (k, 0, t + 1))"}, 0),
        ({"quantity": f"Sum({GRADIENT}, (k, 1, t))"}, 0),
        ({"bound": "Product(2, (k, 1, t))"}, 0),
    ],
)
def test_T_starts_from_0_unless_the_lemma_says_nothing_at_t_equal_to_0(keys, first):
    theorem = as_theorem(claim(**keys))
    assert not theorem.lemma
    assert theorem.parameters["T"].domain.low == first
