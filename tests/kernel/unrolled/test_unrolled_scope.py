"""The words with which a proof says what it covers name every value and every proviso."""

import pytest
from small_windows import statement

from shufflecheck.kernel.unrolled.scope import covers, fixed_text

CONVEX = {"assume": ["smooth", "convex"]}


@pytest.mark.parametrize(
    ("values", "keys", "text"),
    [
        ({"n": 2, "T": 14, "eta": "1/99"}, {"method": "smg"}, "n = 2, T = 14, η = 1/99, β = 1/2, L = 1"),
        ({"eta": "1/100"}, {}, "n = 1, T = 1, η = 0.01, L = 1"),
        ({"R": 3}, CONVEX, "n = 1, T = 1, η = 1, L = 1, R = 3"),
        ({"lam": 3}, {"schedule": "diminishing"}, "n = 1, T = 1, η = 1, L = 1, λ = 3"),
        ({}, {"schedule": "any", "steps": "exponential"}, "n = 1, T = 1, η = 1, L = 1, ρ = 1/10"),
        ({"T": 2}, {"schedule": "any", "require": ["eta(t) == 1/t"]}, "n = 1, T = 2, L = 1"),
        ({"T": 2, "eta": 3}, {"schedule": "any", "require": ["eta(2) == 1"]}, "n = 1, T = 2, η = 3, L = 1"),
    ],
)
def test_every_value_that_the_run_uses_is_named(values, keys, text):
    assert fixed_text(statement(values, **keys)) == text


def test_an_irrational_value_is_shown_in_decimals():
    assert "η = 1.41" in fixed_text(statement(require=["eta == sqrt(2)"]))


@pytest.mark.parametrize(
    ("keys", "ticks"),
    [
        ({}, "n = 1, T = 1, η = 1, L = 1"),
        ({"free": ["T"]}, "n = 1, η = 1, L = 1, every T"),
        ({"quantity": "F(w(t))"}, "n = 1, T = 1, η = 1, L = 1, every t at which it looks no further than T"),
        ({"quantity": "F(w(t))", "free": ["T"]}, "n = 1, η = 1, L = 1, every t"),
    ],
)
def test_the_ticks_are_named(keys, ticks):
    assert (
        covers(statement(**keys))
        == f"{ticks}; constant steps; file order; every function of the class in every dimension"
    )


@pytest.mark.parametrize(
    ("keys", "problems"),
    [
        ({"method": "sgda"}, "every game of the class in every dimension"),
        ({"assume": []}, "every function of the class in every dimension"),
        ({"assume": ["pl"], "quantity": "F(w_star)"}, "every differentiable function of the class in every dimension"),
        ({"assume": ["pl", "smooth"], "quantity": "F(w_star)"}, "every function of the class in every dimension"),
        ({"assume": ["convex"]}, "every function of the class in every dimension, with any R, sigma_star"),
    ],
)
def test_the_problems_are_named(keys, problems):
    assert covers(statement(**keys)).split("; ")[-1] == problems


def test_a_requirement_on_a_free_symbol_is_a_proviso():
    require = ["L <= 2", "R <= 2", "t >= 0", "eta(t) <= 2"]
    found = statement(require=require, quantity="F(w(t))", schedule="any", **CONVEX)
    assert covers(found).endswith("; provided that R <= 2 and t >= 0")
