"""Expressions and requirements, evaluated on symbols, are what one writes out by hand."""

from fractions import Fraction

import pytest
from by_hand import claim_of
from flint import fmpq

from shufflecheck.kernel.gram.linear import UNIT, Vector, basis_vector, dot, scalar, square
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, NONNEGATIVE, POSITIVE, TICK
from shufflecheck.kernel.whole.values import Norm, Symbolic, as_form, as_vector, may_end_the_run
from shufflecheck.language.evaluate import PAST
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import Unsupported

n, T, t, L, eta, a, c = map(Ratio.symbol, ("n", "T", "t", "L", "eta", "a", "c"))
tick, before, first = map(Ratio.symbol, (TICK, BEFORE, FIRST))
u, v = basis_vector("u"), basis_vector("v")
LEMMA = "norm(w(t + 1) - w(t))**2"


def read(bound="0", quantity="norm(w(T))**2", **keys):
    usual = {"method": "sgd", "order": "rr", "assume": ["smooth"], "parameters": ["a", "c"]}
    return Symbolic(make_claim(usual | {"quantity": quantity, "bound": bound} | keys))


def value_in(arithmetic):
    """Of the bound, where w(0) is u and w(1) is v."""
    scope = arithmetic.scope.with_oracles({PAST: lambda slot, at, *_: v if at else u})
    return arithmetic.value(arithmetic.claim.bound.expr, scope)


def value(bound, **keys):
    return value_in(read(bound, **keys))


def same_form(left, right):
    difference = left - right
    return not difference.entries() and not difference.scalars


def atom_of(arithmetic, ratio):
    """The one atom in it, as a symbol and as what is kept of it, and its interval."""
    symbols = arithmetic.symbols
    (name,) = ratio.variables & symbols.atoms.keys()
    return Ratio.symbol(name), symbols.atoms[name], symbols.intervals.get(name)


def test_arithmetic_on_numbers():
    assert value("-(a - 0.1)*c/(L + 2) + L**-2 + lr") == (fmpq(1, 10) - a) * c / (L + 2) + 1 / L**2 + eta / n
    assert value("sqrt(a)*sqrt(a)*sqrt(9)") == 3 * a
    assert value("1/(sqrt(a) + 1) + 1/(1 - sqrt(a))") == 2 / (1 - a)
    assert [value(text) for text in ("Abs(a)", "Abs(-a)", "Max(a, -c)", "Min(a, -c)")] == [a, a, a, -c]


@pytest.mark.parametrize("word", ["cos", "sin", "exp", "log"])
def test_a_function_is_an_atom_of_its_own_name(word):
    arithmetic = read(f"{word}(n)")
    _, atom, _ = atom_of(arithmetic, value_in(arithmetic))
    assert (atom.word, atom.arguments) == (word, (n,))


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("norm(a*w(0) - w(1)/L)**2", square(u * a - v / L)),
        ("1 - dot(-w(0), w(1))*c", scalar(UNIT) + dot(u, v) * c),
        ("(3*a*norm(w(0)))**2 + a", square(u) * (9 * a**2) + scalar(UNIT) * a),
        ("(norm(w(0))/sqrt(a))**2", square(u) / a),
    ],
)
def test_arithmetic_on_vectors(text, form):
    assert same_form(value(text), form)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("floor(a)", "the function floor"),
        ("(a - c)*norm(w(0))", "not squared"),
        ("a - norm(w(0))", "not squared"),
        ("a + norm(w(0))", "not quadratic"),
        ("norm(w(0))**3", "not quadratic"),
        ("norm(w(0))*norm(w(1))", "not quadratic"),
        ("1/norm(w(0))**2", "not quadratic"),
        ("dot(w(0), w(1))**2", "not quadratic"),
        ("sqrt(dot(w(0), w(1)))", "not quadratic"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(Unsupported, match=message):
        value(text)


def test_only_the_number_0_is_a_vector():
    add = read().function("+")
    assert add(ZERO, u).terms == add(u, ZERO).terms == u.terms
    assert isinstance(as_vector(ZERO), Vector)
    with pytest.raises(Unsupported, match="in place of a vector"):
        add(u, ONE)


def test_a_limit_on_a_norm_is_squared():
    arithmetic = read()
    assert same_form(arithmetic.slack(Norm(square(u)), a), as_form(a**2) - square(u))
    assert same_form(arithmetic.slack(Norm(square(u)), Norm(square(v))), square(v) - square(u))
    assert same_form(arithmetic.slack(square(u), a), as_form(a) - square(u))
    with pytest.raises(Unsupported):
        arithmetic.slack(-a, Norm(square(v)))


def test_an_index_is_a_fixed_whole_number():
    arithmetic = read()
    assert arithmetic.whole(Ratio.of(-3)) == -3
    for index in (n, Ratio.of(Fraction(3, 2))):
        with pytest.raises(Unsupported, match="not a fixed number"):
            arithmetic.whole(index)


@pytest.mark.parametrize(
    ("bound", "nonzero"),
    [
        ("1/a + c", "a"),
        ("c - 1/a", "a"),
        ("c*(1/a)", "a"),
        ("c/a**2", "a"),
        ("c/a**0.5", "a"),
        ("1/(a*c)", "ac"),
        ("1/(a/c)", "ac"),
        ("1/sqrt(a) + sqrt(c)", "a"),
        ("Min(1/a, c) + Max(c, 1)", "a"),
        ("1/Max(a, 1/c)", "c"),
        ("1/(a + c)", ""),
        ("1/(a - c)", ""),
        ("c/a**0", ""),
        ("1/a**c", ""),
        ("a*c + Sum(1/a, (k, 2, T))", ""),
    ],
)
def test_a_parameter_by_which_the_bound_divides_is_not_0(bound, nonzero):
    box = read(bound).symbols.box
    assert "".join(name for name in "ac" if box.positive(Ratio.symbol(name))) == nonzero


def test_so_is_one_by_which_a_requirement_divides_unless_it_speaks_of_ticks():
    require = ["1/a <= 2", "L <= 1/c", "eta(t) <= 1/g"]
    claim = claim_of(parameters=["a", "c", "g"], require=require, schedule="any")
    assert [name for name in "acg" if Symbolic(claim).symbols.box.positive(Ratio.symbol(name))] == ["a", "c"]


def test_a_divisor_may_still_be_1():
    assert read("1/n").symbols.intervals["n"].has_low


def required(*lines, **keys):
    """The conditions besides b ≤ n, and the requirements that were left out."""
    arithmetic = read(require=list(lines), **keys)
    return set(arithmetic.symbols.conditions) - {Condition(n - 1)}, arithmetic.unread


def test_each_relation():
    assert required("a <= c") == ({Condition(c - a)}, [])
    assert required("a > c") == ({Condition(a - c, strict=True)}, [])
    assert required("a == c") == ({Condition(c - a), Condition(a - c)}, [])
    assert required("floor(a) <= c", "a <= 1/(c - c)") == (set(), ["floor(a) <= c", "a <= 1/(c - c)"])


def test_a_requirement_on_a_power_asks_nothing_of_the_proof():
    assert not read(require=["a**(T - 1) <= c"]).symbols.promises


def test_a_requirement_on_every_tick_speaks_of_the_present_step():
    assert required("eta(t) <= t", schedule="any") == ({Condition(tick + 1 - eta)}, [])
    assert required("eta(t + 1) <= t", schedule="any") == ({Condition(tick - eta)}, [])
    assert required("eta(t) <= 2*eta(t - 1)", schedule="any") == ({Condition(2 * before - eta)}, [])


def test_a_requirement_that_leaves_the_first_tick_out_is_not_used():
    """It would be false in the first tick, where η₀ = η₁."""
    assert required("eta(t) < eta(t - 1)", schedule="any") == (set(), ["eta(t) < eta(t - 1)"])


@pytest.mark.parametrize(
    ("quantity", "may_end"),
    [
        ("norm(w(T))**2", False),
        ("norm(w(t))**2", True),
        ("norm(w(t - 1) - w(0))**2", True),
        ("norm(w(t, 1))**2", True),
        ("norm(w(t) - w(t + 1))**2", False),
        ("norm(w(t))**2 + Sum(norm(w(t + 1))**2, (k, 1, t))", True),
    ],
)
def test_which_lemmas_may_hold_at_the_last_tick(quantity, may_end):
    assert may_end_the_run(read(quantity=quantity).claim) == may_end


@pytest.mark.parametrize(
    ("line", "condition", "at_the_end"),
    [
        ("eta(t) <= eta(1)", first - eta, True),
        ("eta(t + 1) <= 1", 1 - eta, True),
        ("eta(t) <= t", t + 1 - eta, False),
        ("t*eta(t) <= 1", 1 - (t + 1) * eta, False),
        ("eta(t) <= eta(t - 1)/2", before / 2 - eta, False),
        ("t <= 5", 5 - t, True),
    ],
)
def test_a_tick_after_the_run_meets_only_what_a_repeated_step_does(line, condition, at_the_end):
    used, unused = ({Condition(condition)}, []), (set(), [line])
    assert required(line, schedule="any", quantity=LEMMA) == used
    assert required(line, schedule="any", quantity="norm(w(t))**2") == (used if at_the_end else unused)


def test_a_batch_is_at_most_n_and_mu_at_most_each_smoothness():
    b, mu, of_mean = map(Ratio.symbol, ("b", "mu", "L_F"))
    assert required(batch="b") == ({Condition(n - b)}, [])
    assert required(assume=["smooth", "strongly-convex"]) == ({Condition(L - mu)}, [])
    assert required(assume=["mean-smooth", "mean-strongly-convex"]) == ({Condition(of_mean - mu)}, [])
    assert required(assume=["smooth"], parameters=["mu"], bound="mu") == (set(), [])


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("Sum(a, (k, 2, T + 1))", a * T),
        ("Sum(eta(k), (k, 0, n))", eta * (n + 1)),
        ("Mean(a, (k, 1, T)) + Max(c, (k, 1, T))", a + c),
        ("Product(a, (k, 1, 3))", a**3),
        ("Product(a + k - k, (k, 1, 3))", a**3),
        ("Sum(k**2, (k, 1, n))", n * (n + 1) * (2 * n + 1) / 6),
        ("Sum(a*k**3 + c, (k, 2, 4))", 99 * a + 3 * c),
        ("Mean(k, (k, 0, T))", T / 2),
        ("Sum(Sum(a, (j, 1, k)), (k, 1, T))", a * T * (T + 1) / 2),
    ],
)
def test_series_in_closed_form(text, total):
    assert value(text) == total


def test_a_lemma_may_sum_what_does_not_change():
    assert value("Sum(t*eta(k), (k, 0, t))", quantity=LEMMA) == t * eta * (t + 1)


@pytest.mark.parametrize(
    ("text", "factor", "term", "interval"),
    [
        ("Sum(a*eta(k)/L, (k, 1, T))", a / L, eta, POSITIVE),
        ("Sum(-eta(k), (k, 1, T))", ONE, -eta, None),
        ("Mean(eta(k)**3, (k, 1, T))", 1 / T, eta**3, NONNEGATIVE),
        ("Sum(eta(k), (k, 0, T - 1))", ONE, before, NONNEGATIVE),
        ("Sum(a/k**2, (k, 1, T))", a, 1 / (tick + 1) ** 2, NONNEGATIVE),
        ("Sum(k*eta(k), (k, 1, T))", ONE, (tick + 1) * eta, NONNEGATIVE),
        ("Sum(k + eta(k), (k, 1, T))", ONE, tick + 1 + eta, NONNEGATIVE),
        ("Sum(1 - eta(k), (k, 1, T))", ONE, 1 - eta, None),
    ],
)
def test_any_other_sum_over_the_ticks_is_an_atom(text, factor, term, interval):
    arithmetic = read(text, schedule="any")
    total = value_in(arithmetic)
    symbol, atom, found = atom_of(arithmetic, total)
    assert total / symbol * atom.arguments[0] == factor * term
    assert (atom.word, atom.arguments, found) == ("sum", (term,), interval)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("Sum(1, (k, 2, T))", {}, "may have no terms"),
        ("Sum(1, (k, 1/2, T))", {}, "whole numbers"),
        ("Sum(1, (k, 0, a))", {}, "whole numbers"),
        ("Sum(1/k, (k, 1, n))", {}, "other than from 1 to T"),
        ("Product(k, (k, 1, T))", {}, "that change from tick to tick"),
        ("Max(eta(k), (k, 1, T))", {"schedule": "any"}, "that change from tick to tick"),
        ("Sum(Sum(j*k, (j, 1, T)), (k, 1, T))", {}, "that changes from tick to tick"),
        ("Sum(k, (k, 1, T))", {"quantity": LEMMA}, "that changes from tick to tick"),
        ("Sum(eta(k), (k, 1, T))", {"quantity": LEMMA, "schedule": "any"}, "that changes from tick to tick"),
    ],
)
def test_other_series_are_refused(text, keys, message):
    with pytest.raises(Unsupported, match=message):
        value(text, **keys)


DOUBLING = {"s(1)": "c", "s(k)": "2*s(k - 1) + k"}


def test_a_term_at_a_fixed_index_is_computed():
    assert value("s(3)", let=DOUBLING) == 4 * c + 7
    assert value("s(2)", let={"s": ["-1", "-a"]}) == -a


def test_a_recurrence_is_an_atom_and_the_terms_after_it():
    arithmetic = read("s(t + 3) - a*s(t + 1)", LEMMA, let=DOUBLING)
    total = value_in(arithmetic)
    symbol, _, interval = atom_of(arithmetic, total)
    assert total == 2 * (2 * symbol + t + 2) + t + 3 - a * symbol
    assert (interval, arithmetic.symbols.depends_on(symbol)) == (NONNEGATIVE, {"t"})


def test_two_recurrences_have_two_atoms():
    assert len(value("s(t + 1) - q(t + 1)", quantity=LEMMA, let=DOUBLING | {"q(1)": "0", "q(k)": "k"}).variables) == 2


def test_how_far_ahead_a_term_may_be():
    counting = {"s(0)": "0", "s(k)": "s(k - 1) + 1"}
    assert value("s(t + 4) + s(t + 4) - 2*s(t)", quantity=LEMMA, let=counting) == 8
    for index in ("t + 5", "t - 1"):
        with pytest.raises(Unsupported, match="far from the present"):
            value(f"s({index})", quantity=LEMMA, let=counting)


@pytest.mark.parametrize(
    ("let", "message"),
    [
        ({"s(0)": "-1", "s(k)": "k"}, "may be negative"),
        ({"s(0)": "1", "s(k)": "k - 2"}, "may be negative"),
        ({"s(0)": "1", "s(k)": "s(k - 1) - 1"}, "may be negative"),
        ({"s(0)": "1", "s(k)": "s(k - 2)"}, "looks back"),
        ({"s(0)": "1", "s(k)": "s(k)"}, "looks back"),
        ({"s(0)": "-1", "s(k)": "1/(k - k)"}, "may be negative"),
        ({"s": ["1", "-1"]}, "a list"),
        ({"s": ["1"]}, "a list"),
        ({"s(0)": "1", "s(5)": "-1", "s(k)": "1"}, "several first terms"),
        ({"s(0)": "1", "s(k)": "q(k)", "q(0)": "1", "q(k)": "s(k - 1)"}, "several first terms"),
        ({"s(0)": "1", "s(k)": "norm(w(k))**2"}, "several first terms"),
    ],
)
def test_a_recurrence_that_is_not_evidently_nonnegative_is_refused(let, message):
    with pytest.raises(Unsupported, match=message):
        value("s(t)", quantity=LEMMA, let=let)


def test_a_term_leaves_no_rule_open():
    """The count of open rules is what stops a rule that speaks of itself."""
    arithmetic = read("s(t + 3)", LEMMA, let=DOUBLING)
    value_in(arithmetic)
    assert arithmetic._terms_open == 0
