"""The corollaries, against direct sums of the steps."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy

from shufflecheck.derivations.corollaries import built_in_corollaries, corollary
from shufflecheck.derivations.sums import power_sum
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import bind
from shufflecheck.library import built_in_claims, load_claim
from shufflecheck.resolver import Policy, resolve
from shufflecheck.symbolic import PROFILES, symbolic
from shufflecheck_problems.errors import InputError, Unsupported

EPOCHS = (1, 2, 3, 4, 7, 100, 5000)
SHAPES = {
    "constant": [{}],
    "cosine": [{}],
    "diminishing": [{"lam": lam} for lam in (0, 1e-9, 0.5, 1, 30, 1e4)],
    "exponential": [{"rho": rho} for rho in (1e-30, 1e-3, 0.1, 0.9, 1 - 1e-12, 1)],
}
BASE = {"n": 3, "beta": 0.5, "r": 1, "L": 2, "Theta": 1, "Delta": 0, "g0": 0, "sigma": 0, "G": 0}
# One constant at a time, so that no term's slack hides another's error.
CONSTANTS = [BASE | {name: 1.5, "beta": beta} for name in ("Delta", "g0") for beta in (0, 0.9)]
CONSTANTS += [BASE | {"sigma": 1.5, "G": 1.5, "beta": beta} for beta in (0, 0.9)]
COROLLARIES = [f"smg-{k}-{schedule}" for k in (1, 2, 3) for schedule in PROFILES]


def ratios(theorem, derived, epochs=EPOCHS):
    """The corollary's bound over the theorem's, whose sums are added up step by step."""
    for count, shape, constants in product(epochs, SHAPES[derived.schedule], CONSTANTS):
        if derived.schedule == "cosine" and count == 1:
            continue
        values = bind(constants | {"T": count}, Schedule(derived.schedule, 0.01, **shape), FLOATS)
        if direct := theorem.bound.floats(values):
            yield derived.bound.floats(values) / direct


def test_the_claim_files_are_what_sympy_derives():
    derived = built_in_corollaries()
    assert [claim.name for claim in derived] == COROLLARIES
    assert set(COROLLARIES) == {name for name in built_in_claims() if name.split("-")[-1] in PROFILES}
    for claim in derived:
        stored = load_claim(claim.name)
        assert stored.text.model_dump(exclude={"bound"}) == claim.text.model_dump(exclude={"bound"})
        assert symbolic(stored.bound) == symbolic(claim.bound) or symbolic(stored.bound).equals(symbolic(claim.bound))


@pytest.mark.parametrize("name", COROLLARIES)
def test_a_corollary_is_no_smaller_than_its_theorem_and_not_much_larger(name):
    theorem, derived = load_claim(name[:5]), load_claim(name)
    assert not symbolic(derived.bound).has(sympy.Sum)
    assert min(ratios(theorem, derived)) >= 1 - 1e-9
    assert max(ratios(theorem, derived, [5000])) <= (1 + 1e-9 if derived.schedule == "constant" else 2.1)


@pytest.mark.parametrize("schedule", PROFILES)
def test_that_comparison_sees_a_bound_two_percent_too_small(schedule):
    derived = load_claim(f"smg-1-{schedule}")
    assert min(ratios(load_claim("smg-1"), derived.edited(bound=f"0.98*({derived.text.bound})"))) < 0.99


@pytest.mark.parametrize("name", COROLLARIES)
def test_a_corollary_allows_only_what_its_theorem_allows(name):
    theorem, derived = load_claim(name[:5]), load_claim(name)
    parameters = {key: Fraction(value) for key, value in BASE.items()} | {"T": 5}
    setting = replace(resolve(derived, Policy(parameters)).setting, claim=theorem)
    setting = replace(setting, chosen={name: setting.chosen[name] for name in theorem.parameters})
    assert setting.unmet() is None
    assert setting.with_values(eta=setting.values["eta"] * Fraction(1001, 1000)).unmet() is not None


@pytest.mark.parametrize("schedule", PROFILES)
@pytest.mark.parametrize("power", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("delayed", [False, True])
def test_enclosures_hold_for_every_power(schedule, power, delayed):
    found = power_sum(schedule, sympy.Integer(power), delayed=delayed)
    ends = sympy.lambdify(sympy.symbols("T lam rho"), [found.lower, found.upper])
    profile = sympy.lambdify(sympy.symbols("t T lam rho"), PROFILES[schedule])
    for epochs, shape in product(EPOCHS, SHAPES[schedule]):
        if epochs >= found.least_epochs:
            at = (epochs, shape.get("lam", 1.0), shape.get("rho", 1.0))
            direct = sum(profile(np.float64(max(t - delayed, 1)), *at) ** power for t in range(1, epochs + 1))
            lower, upper = ends(*at)
            assert lower * (1 - 1e-9) <= direct <= upper * (1 + 1e-9)


def test_the_constant_corollary_is_the_papers():
    paper = "(4*Delta/((1 - beta)*gamma) + 9*sigma**2*(5 - 3*beta)*L**2*gamma**2/(1 - beta))/T**(2/3)"
    derived = load_claim("smg-1-constant")
    assert sympy.simplify(symbolic(derived.bound) - symbolic(derived.edited(bound=paper).bound)) == 0


@pytest.mark.parametrize("schedule", PROFILES)
def test_a_users_theorem_gets_its_corollaries(schedule):
    bound = "(2*Delta + Sum(L*sigma**2*eta(k + 1)**2 + g0*eta(k)**3, (k, 0, T - 1)))/S1 + eta(T)*Delta"
    theorem = load_claim("smg-1").edited(bound=bound, require=["eta(t) <= 1/L", "eta(t) >= 0"])
    derived = corollary(theorem, schedule)
    assert derived.text.require[:2] == ("eta(1) <= 1/L", "eta(t) >= 0")
    assert 1 - 1e-9 <= min(ratios(theorem, derived)) < 1.05


@pytest.mark.parametrize(
    ("bound", "cause"),
    [
        ("Delta/S1 + S1", "rises or falls"),
        ("Delta/(S1 - 1)", "rises or falls"),
        ("Sum(t*eta(t), (t, 1, T))", "powers of the steps"),
        ("Sum(eta(t) - eta(t)**2, (t, 1, T))", "powers of the steps"),
        ("Sum(eta(t), (t, 2, T))", "one term for each epoch"),
        ("Product(1 - eta(t), (t, 1, T))", "Product"),
    ],
)
def test_what_cannot_be_derived_soundly_is_refused(bound, cause):
    with pytest.raises(Unsupported, match=cause):
        corollary(load_claim("smg-1").edited(bound=bound), "diminishing")


def test_bad_schedules():
    with pytest.raises(InputError, match="did you mean 'cosine'"):
        corollary("smg-1", "cosin")
    with pytest.raises(InputError, match="already fixes its schedule"):
        corollary("sgda-1", "cosine")


def test_a_corollary_does_not_lose_the_limit_on_the_first_step():
    claim = load_claim("smg-1").edited(require=["eta(t + 1) <= 1/(L*sqrt(K))"])
    with pytest.raises(Unsupported, match="frees the first step"):
        corollary(claim, "exponential")
