"""`budget`, against closed forms and brute force."""

import math
from fractions import Fraction

import numpy as np
import pytest

from shufflecheck.checks.check import check
from shufflecheck.derivations import budget
from shufflecheck.library import load_claim
from shufflecheck_problems.errors import InputError, TooLarge

SMG = {"L": 2, "Delta": 3, "sigma": 0.5, "n": 50}
GAME = {"L": 1, "V0": 1, "tau": 1, "mu1": 0.1, "mu2": 0.1, "n": 100}
# smg-1 at these constants is A/(ηT) + Bη², for η ≤ CAP.
A, B, CAP = 24, 63, 1 / (2 * math.sqrt(63))


def edited(bound, *require, schedule="constant"):
    return load_claim("smg-1").edited(bound=bound, require=require, schedule=schedule, let={})


@pytest.mark.parametrize("epochs", [1, 100, 10**4, 10**25])
def test_the_best_step_is_the_stationary_point_or_the_cap(epochs):
    advice = budget("smg-1", epochs=epochs, set=SMG).for_epochs
    step = min(CAP, (A / (2 * B * epochs)) ** (1 / 3))
    assert float(advice.eta) == pytest.approx(step, rel=1e-4)
    assert advice.eta**2 * 252 <= 1
    assert advice.bound == pytest.approx(A / (step * epochs) + B * step**2, rel=1e-6)
    assert (advice.epochs, advice.evaluations) == (epochs, 50 * epochs)


def test_a_geometric_term_against_brute_force():
    advice = budget("sgda-2", epochs=10**7, set=GAME).for_epochs
    steps = np.geomspace(1e-6, 1 / 6, 200_000)
    bounds = (1 - steps * 0.1 / 2800) ** 1e7 + 2800 * steps**2 / 10
    assert advice.parameters["r"] == 1400
    assert advice.bound == pytest.approx(bounds.min(), rel=1e-6)
    assert float(advice.eta) == pytest.approx(steps[bounds.argmin()], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "constants"),
    [("smg-1", SMG), ("smg-2-cosine", SMG), ("smg-1-diminishing", SMG | {"lam": 0}), ("sgda-2", GAME)],
)
@pytest.mark.parametrize("epsilon", [3, 0.05])
def test_the_epochs_are_the_fewest(name, constants, epsilon):
    advice = budget(name, epsilon=epsilon, set=constants).for_epsilon
    assert advice.bound <= epsilon**2
    if advice.epochs > 2:
        assert budget(name, epochs=advice.epochs - 1, set=constants).for_epochs.bound > epsilon**2


def test_a_step_too_small_for_float64_to_subtract_from_one():
    advice = budget("sgda-2", epsilon=1e-14, set=GAME).for_epsilon
    shrink = float(advice.eta) * 0.1 / 2800
    assert shrink < 1e-17
    direct = math.exp(-shrink * advice.epochs) + 280 * float(advice.eta) ** 2
    assert direct == pytest.approx(advice.bound, rel=1e-9, abs=0)
    assert advice.bound == pytest.approx(1e-28, rel=1e-6, abs=0)


def test_a_bound_that_meets_the_target_exactly():
    advice = budget(edited("Delta/(eta*T)", "eta <= 1/L"), epsilon=0.01, set=SMG).for_epsilon
    assert (advice.epochs, advice.eta) == (60_000, Fraction(1, 2))


def test_a_step_fixed_by_an_irrational_equation():
    claim = edited("Delta/(eta*T)", "eta == 1/(L*sqrt(T))")
    assert float(budget(claim, epochs=2, set=SMG).for_epochs.eta) == pytest.approx(8**-0.5, rel=1e-11)


def test_limits_on_the_epochs():
    claim = edited("Delta/(eta*T)", "eta <= 1/L", "10 <= T <= n")
    assert budget(claim, epsilon=100, set=SMG).for_epsilon.epochs == 10
    assert budget(claim, epsilon=0.36, set=SMG).for_epsilon.epochs == 47
    assert "0.12" in budget(claim, epsilon=0.3, set=SMG).for_epsilon.reason
    assert "10 <= T <= n" in budget(claim, epochs=51, set=SMG).for_epochs.reason


def test_a_floor_is_never_reached():
    result = budget("smg-3", epsilon=0.1, set={"L": 1, "Delta": 1, "g0": 1, "G": 1, "n": 2})
    assert not result.answered
    assert "1.33333" in result.for_epsilon.reason
    assert "floor" in result.derived["rate"]


def test_a_schedule_takes_the_corollary():
    derived, stored = budget("smg-2", schedule="cosine", set=SMG), budget("smg-2-cosine", set=SMG)
    assert derived.as_json() == stored.as_json()
    assert not budget("smg-2-cosine", epochs=1, set=SMG).answered


@pytest.mark.parametrize(("claim", "problem"), [("smg-2", "quadratic-indefinite"), ("alt-sgda-2", "game")])
def test_on_a_problem_check_confirms_the_advice(claim, problem):
    advice = budget(claim, problem, epochs=10**6).for_epochs
    constants = {name: value for name, value in advice.parameters.items() if name != "n"}
    checked = check(claim, problem, epochs=10**6, eta=advice.eta, set=constants)
    assert checked.verdict == "holds"
    assert checked.bound == pytest.approx(advice.bound, rel=1e-9)
    assert advice.bound < check(claim, problem, epochs=10**6).bound


def test_the_point_of_the_variance_curve_follows_the_budget():
    short, long = (budget("smg-1", "quadratic-indefinite", epochs=t).for_epochs for t in (1, 10**9))
    assert short.parameters["Theta"] < long.parameters["Theta"]
    assert short.parameters["sigma"] > long.parameters["sigma"]


def test_a_problem_that_misses_an_assumption():
    result = budget("smg-3", "quadratic", epochs=5, epsilon=1)
    assert "bounded-gradient" in result.for_epochs.reason
    assert result.for_epsilon.epochs is None


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"set": {"L": 1}}, InputError, "needs Delta, sigma"),
        ({"set": SMG | {"sigm": 1}}, InputError, "did you mean 'sigma'"),
        ({"set": SMG | {"L": 0}}, InputError, "L must be positive"),
        ({"set": SMG | {"Delta": -1}}, InputError, "Delta must be at least 0"),
        ({"set": SMG | {"n": 2.5}}, InputError, "whole number"),
        ({"set": SMG | {"beta": 1}}, InputError, "less than 1"),
        ({"set": SMG | {"rho": 2}}, InputError, "rho"),
        ({"set": SMG, "epsilon": 0}, InputError, "epsilon"),
        ({"set": SMG, "epsilon": "nan"}, InputError, "epsilon"),
        ({"set": SMG, "epochs": 0}, InputError, "epochs"),
        ({"set": SMG, "epochs": 10**31}, TooLarge, "epochs"),
        ({"problem": "game"}, InputError, "minimisation"),
        ({"problem": "quadratic", "set": {"L": 1e-3}}, InputError, "not certified"),
        ({"problem": "quadratic", "set": {"sigma": 1e-9}}, InputError, "not certified"),
        ({"problem": "quadratic", "set": {"n": 12345}}, InputError, "has n ="),
    ],
)
def test_bad_input(options, error, cause):
    with pytest.raises(error, match=cause):
        budget("smg-1", **options)


def test_the_command(cli):
    flags = [word for name, value in GAME.items() for word in ("--set", f"{name}={value}")]
    status, data = cli("budget sgda-1 --epochs 10 --epsilon 1/10 --json", *flags)
    assert status == 0
    assert (data["for_epochs"]["eta"], data["for_epochs"]["ratio"]) == (1 / 6, 1400)
    assert data["for_epsilon"]["bound"] <= 0.01
    assert data["derived"]["rate"] == "n^(-1/3) T^(-2/3)"
    status, text = cli("budget sgda-1 --ratio 2", *flags)
    assert (status, "r >= 14*(L/mu2)**2" in text) == (4, True)
