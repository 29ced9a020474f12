"""Derived rates and complexities, against the slides and against numerical minimisation of the bounds."""

import math
from fractions import Fraction

import pytest
import sympy
from sympy import Rational as Q

from shufflecheck.derivations.accuracy import EPSILON, complexity
from shufflecheck.derivations.balance import rate
from shufflecheck.derivations.growth import growth
from shufflecheck.derivations.tuning import Tuned, tune
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.evaluate import Scope
from shufflecheck.library import built_in_claims, load_claim
from shufflecheck.symbolic import SYMBOLS, formula_of
from shufflecheck_problems.errors import Unsupported

T, n, L, beta = (SYMBOLS[name] for name in ("T", "n", "L", "beta"))
CONSTANTS = {name: Fraction(3, 2) for name in ["Delta", "g0", "sigma", "tau", "G", "V0", "R", "sigma_star"]}
CONSTANTS |= {"L": 2, "mu": 1, "mu1": 1, "mu2": 1, "Theta": 1, "beta": Fraction(1, 2), "n": 400}
CONSTANTS |= {"lam": 1, "rho": Fraction(1, 10)}
TWO_THIRDS = Q(-2, 3)


def expected(name):
    if "sgda" in name:
        return (TWO_THIRDS, 0, Q(-1, 3)) if name.endswith("1") else (-2, 2, -1)
    if name.endswith("diminishing"):
        # η_1 = γ/(1 + λ)^(1/3) is capped, so γ cannot grow with n.
        return (TWO_THIRDS, 1, 0)
    return (TWO_THIRDS, 0, Q(-1, 3) if name.startswith("smg-2") else 0)


def number(expression, **values):
    return float(formula_of(expression).floats(Scope({k: FLOATS.number(v) for k, v in (CONSTANTS | values).items()})))


def best_bound(claim, **values):
    return tune(claim, CONSTANTS | values).bound


def user(bound, *require, **changes):
    assume = ["smooth", "bounded-below", "variance", "strongly-convex"]
    keys = {"schedule": "constant", "assume": assume, "let": {}} | changes
    return load_claim("smg-1").edited(bound=bound, require=require, **keys)


@pytest.mark.parametrize("name", built_in_claims())
def test_orders_of_the_built_in_claims(name):
    found = rate(name)
    assert found.orders == expected(name)
    assert (found.floor != 0) == name.startswith("smg-3")


@pytest.mark.parametrize("name", [name for name in built_in_claims() if not expected(name)[1]])
def test_the_derived_step_and_constant_are_the_numerical_best(name):
    found, tuned = rate(name), tune(load_claim(name), CONSTANTS | {"T": 10**18})
    assert float(tuned.schedule.eta) == pytest.approx(number(found.step, T=1e18), rel=1e-3)
    assert tuned.bound == pytest.approx(number(found.leading, T=1e18), rel=1e-4)


USERS = [
    (user("2*Delta/(eta*T) + L*eta*sigma**2/n", "eta <= 1/L"), (Q(-1, 2), 0, Q(-1, 2))),
    (user("Delta/(eta*T*(1 - eta*L/2))", "eta <= 1/L"), (-1, 0, 0)),
    (user("Delta/(eta*T) + eta**2", "eta <= 1/(L*n*sqrt(T))"), (Q(-1, 2), 0, 1)),
    (user("(L*Delta + sigma**2)/sqrt(T)", "eta == 1/(L*sqrt(T))"), (Q(-1, 2), 0, 0)),
    (user("Max(Delta/(eta*T), eta**3/n)", "eta*L + eta**2 <= 1"), (Q(-3, 4), 0, Q(-1, 4))),
    (user("exp(-mu*eta*T)*R**2 + eta**3/n", "eta <= 1/L"), (-3, 3, -1)),
    (user("(1 - mu*eta/n)**(n*T)*R**2 + eta/n", "eta <= 1/L"), (-1, 1, -1)),
    (user("R**2/(1 + mu*eta)**T + eta**2", "eta <= 1/L"), (-2, 2, 0)),
    (user("exp(-mu*eta*T)*R**2 + eta**2", "eta == Min(1/L, log(T)/(mu*T))"), (-1, 0, 0)),
    (user("log(n*T)**2/(n*T**2)", "eta == 2*log(n*T)/(mu*T)", "T >= 10*L/mu"), (-2, 2, -1)),
    (user("Delta/(eta*T) + eta**2", "eta <= 1/L", "eta*T**(1/4) >= 1"), (Q(-1, 2), 0, 0)),
]


@pytest.mark.parametrize(("claim", "orders"), USERS, ids=[claim.text.bound for claim, _ in USERS])
def test_users_bounds(claim, orders):
    assert rate(claim).orders == orders
    near, far = (best_bound(claim, T=10**k) / k ** float(orders[1]) for k in (24, 28))
    assert math.log10(far / near) / 4 == pytest.approx(float(orders[0]), abs=0.01)
    wide = best_bound(claim, T=10**28, n=40_000) / best_bound(claim, T=10**28)
    assert math.log10(wide) / 2 == pytest.approx(float(orders[2]), abs=0.06)


def test_sums_under_a_named_schedule():
    bound = "(Delta + Sum(eta(t)**2, (t, 1, T)))/Sum(eta(t), (t, 1, T))"
    assert rate(user(bound, "eta(t) <= 1/L", schedule="cosine")).orders == (Q(-1, 2), 0, 0)


def test_geometric_convergence_and_no_rate():
    assert rate(user("(1 - mu*eta)**T*R**2", "eta <= 1/L")).orders.epochs == -sympy.oo
    with pytest.raises(Unsupported, match="no step balances"):
        rate(user("Delta/(eta*T) + eta", "T <= n"))


@pytest.mark.parametrize(
    ("expression", "leading"),
    [
        (sympy.sqrt(T + 1) - sympy.sqrt(T), 1 / (2 * sympy.sqrt(T))),
        (1 - sympy.cos(sympy.pi / T), sympy.pi**2 / (2 * T**2)),
        (sympy.log(1 + 3 / T), 3 / T),
        (sympy.exp(-sympy.log(n * T**2), evaluate=False), 1 / (n * T**2)),
        (sympy.Min(T, n) * sympy.ceiling(T / 2), n * T / 2),
        (beta**T + 1 / T, 1 / T),
    ],
)
def test_growth(expression, leading):
    assert sympy.simplify(growth(expression, T).at(T) - leading) == 0


@pytest.mark.parametrize("method", ["sgda", "alt-sgda"])
def test_the_two_complexities_of_the_slides(method):
    tau, v0, mu1, mu2 = (SYMBOLS[name] for name in ("tau", "V0", "mu1", "mu2"))
    kappa1, kappa2, root = L / mu1, L / mu2, sympy.sqrt(n)
    slides = {
        1: (kappa2**2 * L / EPSILON**2 * v0, kappa2 * tau * root / EPSILON),
        2: (kappa1 * kappa2**2 * sympy.log(2 * v0 / EPSILON**2), kappa2 * tau * root / (EPSILON * mu1 ** Q(1, 2))),
    }
    for k, (front, noisy) in slides.items():
        found = complexity(f"{method}-{k}")
        evaluations = [n * branch.subs(SYMBOLS["Theta"], 0) for branch in found.branches]
        stated = [168 * front * n, 56 * sympy.sqrt(7 * k) * front * noisy]
        assert set(map(sympy.expand, evaluations)) == set(map(sympy.expand, stated))
        assert found.order == ((3, 0) if k == 1 else (1, 1))


@pytest.mark.parametrize("name", ["smg-1", "smg-2", "smg-3", "sgda-1", "sgda-2"])
@pytest.mark.parametrize("epsilon", [0.5, 1e-2, 1e-5])
def test_a_complexity_is_enough_and_not_much_more(name, epsilon):
    claim, found = load_claim(name), complexity(name)
    epochs = math.ceil(number(found.epochs, epsilon=epsilon))
    step = number(found.step, epsilon=epsilon)
    tuned = tune(claim, CONSTANTS | {"T": epochs}, rule=lambda _: step)
    assert isinstance(tuned, Tuned)
    assert tuned.bound <= epsilon**2 * (1 + 1e-5)
    assert best_bound(claim, T=epochs // 5) > epsilon**2


@pytest.mark.parametrize("bound", ["Delta/(eta*T*(1 - eta*L/2))", "R**2/(1 + mu*eta)**T", "1/(eta*T) - eta"])
def test_no_formula_is_given_where_it_might_be_wrong(bound):
    with pytest.raises(Unsupported):
        complexity(user(bound, "eta <= 1/L"))
