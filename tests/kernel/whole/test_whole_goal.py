"""Each rule of induction gives the goal that is worked out by hand, and refuses what it does not cover.

A goal is written in the claim's language, with t for the number of ticks that have passed."""

import itertools
import math

import pytest
from by_hand import L, T, claim_of, eta, expanded, refused

from shufflecheck.kernel.gram.linear import Form, basis_vector, scalar
from shufflecheck.kernel.whole.goal import NUMBER, logarithm, read_goal, step_sums, without_earlier_step
from shufflecheck.kernel.whole.ratio import Ratio, polynomial_terms
from shufflecheck.kernel.whole.symbols import FIRST
from shufflecheck.kernel.whole.values import Symbolic, as_form
from shufflecheck.language.evaluate import PAST
from shufflecheck.language.expr import words_in

ASSUME = ["smooth", "convex", "bounded-below", "variance"]


def _named(word):
    return lambda point: f"{word} at {sorted(point.terms.items())}"


ORACLES = {
    PAST: lambda slot, tick, inner, _: basis_vector(f"{slot}({tick}, {inner})"),
    "F": lambda point: scalar(_named("F")(point)),
    "psi": lambda point: scalar(_named("ψ")(point)),
    "F_star": lambda: scalar("F*"),
    "w_star": lambda: basis_vector("w*"),
}


class Reading:
    def __init__(self, quantity, bound, **keys):
        self.claim = claim_of(**{"assume": ASSUME, "quantity": quantity, "bound": bound, **keys})
        self.arithmetic = Symbolic(self.claim)
        self.symbols = self.arithmetic.symbols
        self.goal = read_goal(self.arithmetic)

    def value(self, expr):
        scope = (self.arithmetic.scope | {"t": self.symbols.now}).with_oracles(ORACLES)
        return self.arithmetic.value(expr, scope)

    def written(self, text):
        expr = self.claim.edited(quantity=text).quantity.expr
        return self.value(expr) if "Sum" not in text else self.arithmetic.static(expr)

    def form(self, terms):
        return expanded(sum((as_form(self.value(expr)) * weight for expr, weight in terms.items()), Form()))

    def check(self, rule, initial="0", tick="0", final="0", factor="1", every_step=False, promises=()):
        goal = self.goal
        assert (goal.rule, goal.factor, goal.every_step) == (rule, self.written(factor), every_step)
        for terms, text in ((goal.initial, initial), (goal.tick, tick), (goal.final, final)):
            assert self.form(terms) == expanded(as_form(self.written(text))), text
        assert set(self.symbols.promises) == set(map(self.written, promises))


LEMMAS = [
    ("F(w(t + 1))", "F(w(t))*L + 3", "L*F(w(t)) + 3 - F(w(t + 1))"),
    ("-Expect(F(w(t + 1))/L)", "2*Expect(F(w(t)) - 1)", "2*F(w(t)) - 2 + F(w(t + 1))/L"),
    ("sqrt(L)*(sqrt(L)*F(w(t)))", "0", "-L*F(w(t))"),
    ("F(w(t + 1))", "L**T*F(w(t))", "L**T*F(w(t)) - F(w(t + 1))"),
]


@pytest.mark.parametrize(("quantity", "bound", "slack"), LEMMAS)
def test_a_lemma_is_its_slack(quantity, bound, slack):
    Reading(quantity, bound).check("lemma", tick=slack)


def test_terms_that_cancel_are_dropped():
    assert Reading("F(w(t))", "F(w(t)) + 2").goal.tick == {NUMBER: 2}


@pytest.mark.parametrize(
    ("bound", "keys", "factor", "every_step"),
    [
        ("L**T", {}, "L", False),
        ("L**(2*T)", {}, "L**2", False),
        ("1/L**T", {}, "1/L", False),
        ("1/L**(3*T)", {}, "1/L**3", False),
        ("exp(-L*T)", {}, "exp(-L)", False),
        ("L**(n*T)", {}, "L", True),
        ("L**(n*T/b)", {"batch": "b"}, "L", True),
        ("L**T", {"clock": "steps"}, "L", False),
    ],
)
def test_a_rate_multiplies_the_start(bound, keys, factor, every_step):
    reading = Reading("F(w(T))", f"{bound}*(F(w(0)) + R) + F_star + sigma", **keys)
    reading.check("rate", "F(w(0)) + R", final="F_star + sigma - F(w(T))", factor=factor, every_step=every_step)


def test_a_lemma_may_have_a_rate_in_each_step():
    reading = Reading("F(w(t + 1))", "L**n*F(w(t)) + 1")
    reading.check("rate", "F(w(t))", final="1 - F(w(t + 1))", factor="L", every_step=True)


def test_a_factor_that_changes_from_tick_to_tick_is_no_rate():
    assert Reading("F(w(t + 1))", "eta(t + 1)**n*F(w(t))", schedule="any").goal.rule == "lemma"


@pytest.mark.parametrize(
    ("bound", "keys"),
    [("L**T + (L + 1)**T", {}), ("L**(n*T)", {"clock": "steps"}), ("L**(n*T)", {"batch": "b"}), ("L**n", {})],
)
def test_only_one_power_with_the_number_of_ticks_or_of_steps_is_a_rate(bound, keys):
    Reading("F(w(T))", bound, **keys).check("last iterate", final=f"{bound} - F(w(T))")


@pytest.mark.parametrize(
    ("bound", "initial", "final"),
    [
        ("R**2/(T + 1) + sigma", "R**2", "(T + 1)*(sigma - F(w(T)))"),
        ("(F(w(0)) - F_star)/T", "F(w(0))", "-F_star - T*F(w(T))"),
        ("(F(w(0)) + Delta + g0)/T", "F(w(0)) + Delta + g0", "-T*F(w(T))"),
        ("R/(1 - beta)", "R", "-(1 - beta)*F(w(T))"),
        ("R/(T - L)", "R/(T - L)", "-F(w(T))"),
        ("Delta/R", "Delta", "-R*F(w(T))"),
        ("1/R", "0", "1/R - F(w(T))"),
    ],
)
def test_the_last_iterate_is_scaled_only_by_a_positive_number(bound, initial, final):
    Reading("F(w(T))", bound, method="smg").check("last iterate", initial, final=final)


@pytest.mark.parametrize(
    ("bound", "initial", "final", "factor", "promises"),
    [
        ("(1 - L)**T*norm(w(0))", "norm(w(0))**2", "0", "(1 - L)**2", ["1 - L"]),
        ("L**T*R/(2 - L)", "R**2/(2 - L)**2", "0", "L**2", ["L", "R", "2 - L"]),
        ("L**T*norm(w_star)", "norm(w_star)**2", "0", "L**2", ["L"]),
    ],
)
def test_a_norm_is_squared_if_no_factor_of_its_bound_is_negative(bound, initial, final, factor, promises):
    reading = Reading("norm(w(T))", bound)
    reading.check("rate", initial, final=f"{final} - norm(w(T))**2", factor=factor, promises=promises)


SUMS = {
    "a mean": ("Mean(F(w(t)), (t, 0, T - 1))", "Delta/T + sigma", {}, ("Delta", "sigma - F(w(t))", "0")),
    "from 1": ("Sum(L*F(w(k)), (k, 1, T))", "F(w(0)) - F(w(T))", {}, ("F(w(0))", "-L*F(w(t + 1))", "-F(w(T))")),
    "both ends": ("Mean(F(w(k)), (k, 0, T))", "R/(T + 1)", {}, ("R", "-F(w(t))", "-F(w(T))")),
    "on the larger side": ("F(w(T))", "L*Sum(F(w(k)), (k, 1, T))", {}, ("0", "F(w(t + 1))", "-F(w(T))/L")),
    "of no known sign": ("(1 - L)*Sum(F(w(k)), (k, 1, T))", "R", {}, ("R", "(L - 1)*F(w(t + 1))", "0")),
    "two sums": (
        "L*Sum(F(w(k)), (k, 1, T))",
        "Mean(F(w(k)), (k, 0, T - 1))",
        {},
        ("0", "F(w(t)) - L*T*F(w(t + 1))", "0"),
    ),
    "with the start": ("Sum(F(w(k)) - F(w(0)), (k, 1, T))", "0", {}, ("0", "F(w(0)) - F(w(t + 1))", "0")),
    "a constant of the problem": ("Mean(F(w(k)), (k, 1, T))", "F_star", {}, ("0", "F_star - F(w(t + 1))", "0")),
    "a polynomial": ("Sum(F(w(k)), (k, 1, T))", "R + T**2", {}, ("R", "2*t + 1 - F(w(t + 1))", "0")),
    "a line": ("Sum(F(w(k)), (k, 1, T))", "R + (R + 2)*T", {}, ("R", "R + 2 - F(w(t + 1))", "0")),
    "a root of T": ("Sum(F(w(k)), (k, 1, T))", "R + T**2*sqrt(T)", {}, ("R", "T*sqrt(T) - F(w(t + 1))", "0")),
    "a pole in T": ("Sum(F(w(k)), (k, 1, T))", "R/T + 1/T", {}, ("R/T", "1/T**2 - F(w(t + 1))", "0")),
    "sums of steps": (
        "Sum(eta(k)*F(w(k - 1)), (k, 1, T))/Sum(eta(k), (k, 1, T))",
        "(Delta + L*Sum(eta(k)**3, (k, 1, T)))/Sum(eta(k), (k, 1, T)) + sigma",
        {"schedule": "any"},
        ("Delta", "L*eta(t + 1)**3 + eta(t + 1)*(sigma - F(w(t)))", "0"),
    ),
    "the square of a sum": (
        "Sum(F(w(k)), (k, 1, T))",
        "Sum(eta(k), (k, 1, T))**2",
        {"schedule": "any"},
        ("Sum(eta(k), (k, 1, T))**2", "-F(w(t + 1))", "0"),
    ),
    "the best iterate": ("Min(F(w(k)), (k, 0, T - 1))", "R/(eta*T)", {}, ("R", "-eta*F(w(t))", "0")),
    "the best iterate, by its steps": (
        "Min(F(w(k - 2)), (k, 2, T + 1))",
        "R/Sum(eta(k), (k, 1, T))",
        {"schedule": "any"},
        ("R", "-eta(t + 1)*F(w(t))", "0"),
    ),
    "an average": ("F(Mean(w(k), (k, 1, T)))", "R/T", {}, ("R", "-F(w(t + 1))", "0")),
    "the regulariser at an average": (
        "psi(Sum(w(k), (k, 1, T))/T)",
        "1/T",
        {"assume": ["regulariser"]},
        ("1", "-psi(w(t + 1))", "0"),
    ),
    "weights on both sides": (
        "F(Sum(k*w(k)*4/L, (k, 1, T))*L/(2*T*(T + 1)))",
        "R*2/(T*(T + 1))",
        {},
        ("4*R/L", "-4*(t + 1)/L*F(w(t + 1))", "0"),
    ),
    "weights from 0": ("F(Sum(k*w(k), (k, 0, T))*2/(T*(T + 1)))", "0", {}, ("0", "-t*F(w(t))", "-T*F(w(T))")),
}


@pytest.mark.parametrize("case", SUMS)
def test_a_sum_over_the_run_is_shared_among_its_ticks(case):
    quantity, bound, keys, goal = SUMS[case]
    Reading(quantity, bound, **keys).check("sum", *goal)


def test_a_weight_of_an_average_must_be_shown_to_be_nonnegative():
    reading = Reading("F(Sum((k - L)*w(k), (k, 1, T))/Sum(k - L, (k, 1, T)))", "0")
    assert reading.symbols.promises == [reading.written("t + 1 - L")]


def test_a_sum_that_the_claim_divides_by_is_positive_once_its_terms_are_shown_to_be_nonnegative():
    reading = Reading("Sum(F(w(k)), (k, 1, T))/Sum(1 - eta(k), (k, 1, T))", "0", schedule="any")
    (name,) = reading.symbols.presumed
    term = reading.symbols.atoms[name].arguments[0]
    assert term in (1 - eta, eta - 1) and reading.symbols.promises == [term]
    assert reading.symbols.box.positive(Ratio.symbol(name))


@pytest.mark.parametrize("divisor", ["1 + Sum(1 - eta(k), (k, 1, T))", "Sum(eta(k), (k, 1, T))", "log(L)"])
def test_no_other_divisor_is_taken_to_be_positive(divisor):
    symbols = Reading(f"Sum(F(w(k)), (k, 1, T))/({divisor})", "0", schedule="any").symbols
    assert not symbols.presumed and not symbols.promises


@pytest.mark.parametrize(
    ("quantity", "bound", "message"),
    [
        ("norm(w(T))", "norm(w(0)) + 1", "a norm that is bounded by more"),
        ("norm(w(T))", "norm(w(1))", "a norm that is bounded by more"),
        ("norm(w(T))", "norm(w(0) - w(T))", "a norm that is bounded by more"),
        ("norm(w(T))", "norm(w(0, 1))", "a norm that is bounded by more"),
        ("norm(w(T))", "norm(grad_f(pick(0, 1), w(0)))", "a norm that is bounded by more"),
        ("0", "F(Mean(w(k), (k, 1, T)))", "on the larger side"),
        ("(1 - L)*Min(F(w(k)), (k, 1, T))", "0", "on the larger side"),
        ("Max(F(w(k)), (k, 1, T))", "0", "a Max over the run"),
        ("Sum(F(w(k)), (k, 1, 2*T))", "0", "a Sum over the run"),
        ("Sum(F(w(k - n)), (k, n, T + n))", "0", "a Sum over the run"),
        ("F(w(1))", "0", "other than the first or the last"),
        ("norm(w(T) - w(0))**2", "0", "or of both"),
        ("F(w(T))", "L**T + L**(2*T)", "two different rates"),
        ("F(w(T))", "L**T*F(w(0)) + L**(2*T)", "two different rates"),
        ("F(w(T))", "1/(1 + L**T)", "two different rates"),
        ("L**T*F(w(T))", "0", "multiplies the last iterate"),
        ("F(w(T))", "L**T + F(w(0))", "does not fade"),
    ],
)
def test_what_no_rule_covers_is_refused(quantity, bound, message):
    with refused(message):
        Reading(quantity, bound)


@pytest.mark.parametrize(
    ("average", "assume"),
    [
        ("Mean(w(k), (k, 1, T))", ["smooth"]),
        ("Sum(w(k), (k, 1, T))", ASSUME),
        ("Mean(w(k), (k, 1, T)) + w(T)", ASSUME),
        ("Sum((k - 1)*w(k), (k, 0, T))/Sum(k - 1, (k, 0, T))", ASSUME),
    ],
)
def test_jensens_inequality_needs_a_convex_function_and_a_true_average(average, assume):
    """Otherwise the term is left as it is, and it then speaks of an iterate that is neither the first nor the last."""
    with refused("k has no value"):
        Reading(f"F({average})", "0", assume=assume)


@pytest.mark.parametrize(
    ("cost", "schedule", "least"),
    [
        ("L*eta(t)**3", "nonincreasing", "L*eta(t + 1)**3"),
        ("Max(eta(t + 1), eta(t))", "any", "eta(t + 1)"),
        ("L*eta(t)**3", "any", None),
        ("-eta(t)", "nonincreasing", None),
        ("eta(t)/(1 + eta(t))", "nonincreasing", None),
        ("eta(1)", "nonincreasing", None),
        ("sqrt(L)", "nonincreasing", None),
    ],
)
def test_the_present_step_stands_in_only_for_a_larger_one_in_a_cost_that_rises(cost, schedule, least):
    reading = Reading("F(w(t + 1))", cost, schedule=schedule)
    reading.goal = without_earlier_step(reading.symbols, reading.goal)
    reading.check("lemma", tick=f"{least or cost} - F(w(t + 1))")


@pytest.mark.parametrize(
    ("factor", "x"),
    [
        ("exp(-L)", -L),
        ("exp(L)**2", 2 * L),
        ("1/exp(L)**3", -3 * L),
        ("2*exp(L)", None),
        ("exp(L)*exp(T*T)", None),
        ("sqrt(L)", None),
        ("L", None),
    ],
)
def test_the_logarithm_of_a_factor_is_known_only_for_an_exponential(factor, x):
    reading = Reading("F(w(T))", "0")
    assert logarithm(reading.symbols, reading.written(factor)) == x


STEPS = {
    "diminishing": lambda t, ticks, lam, rho: (t + lam) ** (-1 / 3),
    "exponential": lambda t, ticks, lam, rho: rho ** (t / ticks),
    "cosine": lambda t, ticks, lam, rho: 1 + math.cos(t * math.pi / ticks),
}
DOCUMENTED = {
    "diminishing": lambda first, ticks, lam, rho: (
        3 / 2 * ((ticks + lam + 1) ** (2 / 3) - (lam + 1) ** (2 / 3)),
        2 / (lam + 1) + math.log((ticks + lam) / (lam + 1)),
    ),
    "exponential": lambda first, ticks, lam, rho: (
        first * ticks / (1 - math.log(rho)),
        first**3 * (2 + 2 * ticks / (2 - 3 * math.log(rho))),
    ),
    "cosine": lambda first, ticks, lam, rho: (ticks - 1, 5 * ticks / 2 + 4),
}
ATOMS = {"root": lambda base, degree: base ** (1 / degree), "log": math.log, "cos": math.cos, "pi": lambda: math.pi}


def real(ratio, symbols, values):
    def variable(name):
        if name in values:
            return values[name]
        atom = symbols.atoms[name]
        return ATOMS[atom.word](*(real(argument, symbols, values) for argument in atom.arguments))

    def polynomial(part):
        terms = polynomial_terms(part)
        return sum(float(c) * math.prod(variable(name) ** k for name, k in powers.items()) for powers, c in terms)

    return polynomial(ratio.top) / polynomial(ratio.bottom)


@pytest.mark.parametrize("schedule", STEPS)
def test_the_sums_of_a_named_schedule_lie_within_the_enclosures_that_are_documented(schedule):
    symbols = Reading("F(w(T))", "0", schedule=schedule).symbols
    enclosures = step_sums(symbols)
    for ticks, lam, rho in itertools.product((2, 3, 50), (0, 7), (1e-9, 0.3, 1)):
        steps = [STEPS[schedule](t, ticks, lam, rho) for t in range(1, ticks + 1)]
        values = {"T": ticks, "lam": lam, "rho": rho, FIRST: steps[0]}
        least_sum, most_cubes = (real(enclosure, symbols, values) for enclosure in enclosures)
        assert (least_sum, most_cubes) == pytest.approx(DOCUMENTED[schedule](steps[0], ticks, lam, rho))
        assert 0 < least_sum <= sum(steps) * (1 + 1e-12)
        assert most_cubes >= sum(step**3 for step in (steps[0], *steps[:-1]))


WEIGHTED = "Sum(eta(k)*F(w(k - 1)), (k, 1, T))/Sum(eta(k), (k, 1, T))"
HEIGHT = "(eta(1)/(1 + cos(pi/T)))"
"""c, in the steps c(1 + cos(tπ/T)). They add up to c(T − 1), and their cubes to at most c³(5T/2 + 4)."""


def test_a_bound_in_closed_form_pays_for_the_start_and_for_the_cubes_of_the_steps():
    bound = f"Delta/({HEIGHT}*(T - 1)) + L*{HEIGHT}**2*(5*T/2 + 4)/(T - 1) + sigma"
    reading = Reading(WEIGHTED, bound, schedule="cosine")
    reading.check("sum", "Delta", "L*eta(t)**3 + eta(t + 1)*(sigma - F(w(t)))")


def test_a_term_whose_product_with_the_least_sum_lasts_pays_for_the_start():
    reading = Reading(WEIGHTED, f"L/({HEIGHT}*(T - 1))", schedule="cosine")
    reading.check("sum", "L", "-eta(t + 1)*F(w(t))")


@pytest.mark.parametrize(
    ("quantity", "bound", "tick"),
    [
        (WEIGHTED, "-Delta/T", "-eta(t + 1)*(Delta/T + F(w(t)))"),
        (WEIGHTED, "-L/T", "-eta(t + 1)*(L/T + F(w(t)))"),
        (WEIGHTED, "F_star + L/T", "eta(t + 1)*(F_star + L/T - F(w(t)))"),
        (f"{WEIGHTED} + 1", "L/T", "eta(t + 1)*(L/T - 1 - F(w(t)))"),
    ],
)
def test_the_sum_of_the_steps_is_lowered_only_in_nonnegative_terms_of_the_bound(quantity, bound, tick):
    Reading(quantity, bound, schedule="exponential").check("sum", tick=tick)


def test_the_sum_of_the_steps_is_not_lowered_where_it_multiplies_a_value_of_unknown_sign():
    reading = Reading(f"{WEIGHTED} - L*F_star/T", "L/T", schedule="exponential")
    assert [weight for expr, weight in reading.goal.tick.items() if "F_star" in words_in(expr)] == [eta * L / T]


def test_a_bound_with_the_sum_of_the_steps_keeps_it():
    reading = Reading(WEIGHTED, "L + Delta/Sum(eta(k), (k, 1, T))", schedule="exponential")
    reading.check("sum", "Delta", "eta(t + 1)*(L - F(w(t)))")
