"""Expressions as polynomials, against those that are worked out by hand."""

from fractions import Fraction

import pytest
from flint import arb, fmpq
from written import HALF, R2, C, R, T, constant_to, horizon_to, read, stated, to_the_horizon

from shufflecheck.kernel.unrolled.expansion import Expander, rational_below, terms_of
from shufflecheck.kernel.unrolled.monomials import LEAST_VALUE, NO_FACTOR, Kind, Monomial, atom
from shufflecheck.language.expr import Call, Series, apply, number
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.precision import working_precision

EVERY_T = stated(T="all", order="rr")


def expander(statement=EVERY_T, **options):
    return Expander(statement, statement.free, **options)


def reading(text):
    return Monomial(reading=read(text))


def summed(text, start):
    """The reading that is the sum of T terms, from s = start."""
    last = apply("+", read("T"), number(start - 1))
    return Monomial(reading=Series("Sum", read(f"Sum({text}, (s, 0, 1))").body, "s", number(start), last))


def unknown(text, exponent=1):
    return atom(Kind.CONSTANT, read(text)).raised(Fraction(exponent))


def slack(text, kind=Kind.RANDOM_SLACK):
    return atom(kind, read(text))


G0, G1, G2 = (reading(f"G({tick})") for tick in range(3))
OVER_T = horizon_to(-1)
EXPANSIONS = {
    "3*L - eta": {NO_FACTOR: fmpq(5, 2)},
    "-(R - 2*c)*(R + 2*c)/4": {R2: fmpq(-1, 4), C * C: 1},
    "(R + 1)**2": {R2: 1, R: 2, NO_FACTOR: 1},
    "(R - c)**0 + (R - c)**1": {NO_FACTOR: 1, R: 1, C: -1},
    "(R + 1)**8 - (1 + R)**4*(1 + R)**4": {},
    "(R + 1)**9": {unknown("R + 1", 9): 1},
    "sqrt(4*R**2*c)": {R * constant_to("c", "1/2"): 2},
    "R**(L + 1)/(-2*T)": {R2 * OVER_T: -HALF},
    "1/(2*T + 3)": {horizon_to(-1, plus="3/2"): HALF},
    "1/(T/2 + 1/4)": {horizon_to(-1, plus="1/2"): 2},
    "1/(c - c + 4)": {NO_FACTOR: fmpq(1, 4)},
    "1/(T + sqrt(2))": {unknown("T + sqrt(2)", -1): 1},
    "sqrt(c - c)": {unknown("c - c", "1/2"): 1},
    "sqrt(R + c)": {unknown("R + c", "1/2"): 1},
    "(1/2)**(2*T - 3)": {to_the_horizon("1/4"): 8},
    "(-2)**(2*T + 1)": {to_the_horizon(4): -2},
    "4**(T/2)": {to_the_horizon(2): 1},
    "(1/4)**(T/2)": {to_the_horizon("1/2"): 1},
    "1/(3*2**T)": {to_the_horizon("1/2"): fmpq(1, 3)},
    "sqrt(2**T)": {unknown("2**T", "1/2"): 1},
    "0**T + 0**(c - c + 1/2)": {unknown("0**T"): 1, unknown("0**(c - c + 1/2)"): 1},
    "c**T + 2**c + Abs(c - 1)": {unknown("c**T"): 1, unknown("2**c"): 1, unknown("Abs(c - 1)"): 1},
    "c*G(1) - F_star": {C * G1: 1, LEAST_VALUE: -1},
    "2*G(0) + Max(1, 2)*G(T)": {reading("2*G(0) + Max(1, 2)*G(T)"): 1},
    "F(Mean(w(s), (s, 0, 1)))": {reading("F(Mean(w(s), (s, 0, 1)))"): 1},
    "Expect(c*G(1))*R": {C * R * G1: 1},
    "Expect(Sum(G(s), (s, 0, 1)))": {G0: 1, G1: 1},
    "Mean(G(s), (s, 0, 2))": dict.fromkeys([G0, G1, G2], fmpq(1, 3)),
    "Sum(s*R, (s, 1, 3))": {R: 6},
    "Product(R + s, (s, 1, 2))": {R2: 1, R: 3, NO_FACTOR: 2},
    "2*Mean(f(j, w(0)), (j, 1, n))": {reading("2*Mean(f(j, w(0)), (j, 1, n))"): 1},
    "Sum(c*f(j, w(0)) + G(1) + R, (j, 1, n))": {C * reading("Sum(f(j, w(0)), (j, 1, n))"): 1, G1: 2, R: 2},
    "Mean(f(j, w(0)) + Sum(G(s), (s, 0, 0)), (j, 1, n))": {reading("Sum(f(j, w(0)), (j, 1, n))"): HALF, G0: 1},
    "Sum(3*R + c*G(s), (s, 1, T))": {R * T: 3, C * summed("G(s)", 1): 1},
    "Sum(G(s), (s, 0, T - 1))": {summed("G(s)", 0): 1},
    "Sum(R, (s, 0, T + 6))": {R * T: 1, R: 7},
    "Sum(R, (s, 0, T + 7))": {R * T: 1, R: 8},
    "Sum(R, (s, 0, T + 8))": {unknown("Sum(R, (s, 0, T + 8))"): 1},
    "Mean(G(s), (s, 1, T))": {OVER_T * summed("G(s)", 1): 1},
    "Min(G(s), (s, 0, T))": {OVER_T * summed("G(s)", 0): 1, slack("Min(G(s), (s, 0, T))"): -1},
    "Max(G(0), G(1))": {G0: 1, slack("Max(G(0), G(1))"): 1},
    "2*Min(R, c)": {R: 2, slack("Min(R, c)", Kind.SLACK): -2},
    "Min(G(s), (s, 1, 2))": {G1: 1, slack("Min(G(s), (s, 1, 2))"): -1},
}


@pytest.mark.parametrize("text", EXPANSIONS)
def test_the_polynomial_is_equal_to_the_expression(text):
    assert expander()(read(text)).terms == EXPANSIONS[text]


def test_the_least_value_of_a_game_is_that_of_its_primal_function():
    assert expander()(Call("Phi_star")).terms == {LEAST_VALUE: 1}


def test_a_term_of_a_list_that_speaks_of_the_run_is_one_reading():
    term = read("z(1)", stated(let={"z": ["F(w(2))"]}))
    assert expander()(term).terms == {Monomial(reading=term): 1}


def test_a_mean_of_more_than_t_terms_has_the_further_ones_apart():
    further = [Monomial(reading=read("G(T + 0)")), Monomial(reading=read("G(T + 1)"))]
    expected = {horizon_to(-1, plus=2) * term: 1 for term in (summed("G(s)", 0), *further)}
    assert expander()(read("Mean(G(s), (s, 0, T + 1))")).terms == expected


@pytest.mark.parametrize(
    "series",
    [
        "Sum(R, (s, 2, T))",
        "Sum(R, (s, 1, 2*T))",
        "Sum(R, (s, T, T))",
        "Sum(R, (s, 1, T + 1/2))",
        "Sum(R, (s, 1/2, T))",
        "Sum(R, (s, 1, T + sqrt(2)))",
        "Sum(R, (s, c, T))",
        "Sum(R, (s, 1, c))",
        "Max(R, (s, 1, T))",
        "Product(R, (s, 1, T))",
    ],
)
def test_of_another_series_to_a_free_end_only_the_sign_is_known(series):
    assert expander()(read(series)).terms == {unknown(series): 1}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("log(R)", "log.* is not linear in R"),
        ("norm(c*w(0))", "norm.* is not linear in c"),
        ("Abs(Sum(G(s), (s, 0, 1)))", "Abs.* is not linear in inner products"),
        ("1/(R - 1)", "sign is not known"),
        ("1/(T - 1)", "sign is not known"),
        ("1/(1 - T)", "sign is not known"),
        ("1/(-1 - T)", "sign is not known"),
        ("R**sqrt(2)", "not linear in R"),
        ("1/(c*G(1))", "not linear in c"),
        ("1/Max(G(0), G(1))", "not linear"),
        ("1/(R + G(1) - G(1) + 1)", "not linear in R"),
        ("(c + G(1))**2", "a product of two things"),
        ("sqrt(-R)", "has no value"),
        ("(-2)**T", "sign is not known"),
        ("(-4)**(T/2)", "sign is not known"),
        ("(-2)**(2*T + 1/2)", "sign is not known"),
        ("Mean(G(s), (s, 1, 0))", "has no value"),
        ("Max(G(s), (s, 1, 0))", "has no terms"),
        ("Max(f(j, w(0)), (j, 1, n))", "each path of the order"),
        ("Sum(Max(0, f(j, w(0))) + R, (j, 1, n))", "a Sum holds a term"),
        ("Sum(Max(G(s), 1), (s, 1, T))", "a Sum holds a term"),
        ("Max(G(s), (s, 1, T))", "not linear in T"),
        ("Sum(G(s), (s, 2, T))", "not linear in T"),
        ("(c*G(1) - Expect(c*G(1)))*G(2)", "deviation"),
        ("G(2)*(c*G(1) - Expect(c*G(1)))", "deviation"),
        ("Product(c*G(1) - Expect(c*G(1)), (s, 1, 2))", "deviation"),
        ("2**(c*G(1) - Expect(c*G(1)))", "deviation"),
    ],
)
def test_what_is_refused(text, reason):
    with pytest.raises(Unsupported, match=reason):
        expander()(read(text))


@pytest.mark.parametrize("index", ["s", "rho", "lam"])
def test_an_index_is_not_taken_for_a_parameter_of_the_steps(index):
    """The sum is T(T + 1)R/2, and not a multiple of T·R."""
    with pytest.raises(Unsupported, match="has no value here"):
        expander()(read(f"Sum({index}*R, ({index}, 1, T))"))


def test_an_index_that_may_be_negative_is_not_taken_to_be_at_least_0():
    """At c = 1 the first term is 2."""
    with pytest.raises(Unsupported, match="sign is not known"):
        expander()(read("Sum(sqrt((s**c)**2) - s**c, (s, -1, T - 2))"))


def test_what_no_window_holds_is_read_in_parts():
    parts = expander(fits=lambda expr: expr in (G0.reading, G1.reading))
    assert parts(read("G(0)/2 - G(1)")).terms == {G0: HALF, G1: -1}
    assert parts(read("Sum(G(s), (s, 1, T))")).terms == {summed("G(s)", 1): 1}
    with pytest.raises(Unsupported, match="more of the run than one window"):
        parts(read("dot(w(0), w(2))"))
    with pytest.raises(Unsupported, match="a term looks at more of the run than one window"):
        parts(read("z(1)", stated(let={"z": ["F(w(2))"]})))


def test_a_max_is_above_each_term_and_a_min_below():
    found = expander()
    found(read("Sum(Max(G(0), G(1)), (s, 1, T)) + Min(R, c)"))
    above, below = slack("Max(G(0), G(1))"), slack("Min(R, c)", Kind.SLACK)
    assert {key: [fact.terms for fact in facts] for key, facts in found.slack_facts.items()} == {
        above: [{above: 1}, {above: 1, G0: 1, G1: -1}],
        below: [{below: 1}, {below: 1, C: 1, R: -1}],
    }


def test_in_a_case_an_extremum_is_its_term():
    assert expander(case={read("Max(R, c)"): read("c")})(read("R*Max(R, c)")).terms == {R * C: 1}


def test_a_max_over_components_that_keep_their_numbers():
    text = "Max(f(j, w(0)), (j, 1, n))"
    assert expander(fixed_numbering=True)(read(text)).terms == {reading("f(1, w(0))"): 1, slack(text): 1}


def test_an_irrational_ratio_is_a_rational_just_below_it_times_something_at_least_1():
    [(monomial, value)] = expander()(read("exp(2 - T)")).terms.items()
    assert monomial == to_the_horizon(monomial.base) * atom(Kind.AT_LEAST_ONE, read("exp(2 - T)"))
    assert 0 < arb(-1).exp().mid() - fmpq(*monomial.base.as_integer_ratio()) + 1e-16 < 1e-14
    assert value.overlaps(arb(2).exp())


@pytest.mark.parametrize("exponent", [-300, 0, 300])
@pytest.mark.parametrize("thirds", [4, 5])
def test_the_rational_below_a_ball_has_50_bits(thirds, exponent):
    """Stored proofs name it, so it must not depend on the precision."""
    for bits in (100, 200):
        with working_precision(bits):
            below = rational_below(arb(thirds) / 3 * arb(2) ** exponent)
        assert below == Fraction(thirds * 2**50 // 3, 2**50) * Fraction(2) ** exponent


def test_the_rational_is_below_all_of_a_wide_ball():
    assert 0.74 < rational_below(arb(1, 0.25)) <= 0.75


def test_the_number_of_terms_of_a_series_is_limited(monkeypatch):
    monkeypatch.setattr("shufflecheck.kernel.unrolled.expansion.MAX_TERMS", 3)
    assert terms_of(read("Sum(s*R, (s, 5, 7))"), EVERY_T) == [read("5*R"), read("6*R"), read("7*R")]
    with pytest.raises(Unsupported, match="more than 3 terms"):
        terms_of(read("Sum(R, (s, 5, 8))"), EVERY_T)


MEAN = "Mean(w(s), (s, 0, 1))"
REGULARISED = ["smooth", "regulariser"]


@pytest.mark.parametrize(
    ("keys", "word", "each"),
    [
        ({}, "F", "F(w({})) - F_star"),
        ({"assume": ["smooth", "mean-strongly-convex"]}, "F", "F(w({})) - F_star"),
        ({"assume": REGULARISED, "bound": "0"}, "psi", "psi(w({})) - 0"),
    ],
)
def test_a_convex_function_of_a_mean_is_below_the_mean_of_its_values(keys, word, each):
    statement = stated(**keys)
    call = read(f"{word}({MEAN})", statement)
    expected = {Monomial(reading=read(each.format(tick), statement)): HALF for tick in (0, 1)}
    expected |= {atom(Kind.RANDOM_SLACK, call): -1} | ({LEAST_VALUE: 1} if word == "F" else {})
    assert expander(statement, jensen=True)(call).terms == expected


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"assume": ["smooth"], "bound": "0"}, f"F({MEAN})"),
        ({"assume": ["variance"], "require": [], "bound": "0"}, f"F({MEAN})"),
        ({}, f"f(1, {MEAN})"),
        ({}, "F(2*w(1) - w(0))"),
        ({"quantity": "D(t)"}, "F(Mean(w(t + s), (s, 0, 1)))"),
    ],
)
def test_another_value_is_read_whole(keys, text):
    statement = stated(**keys)
    expr = read(text, statement)
    assert expander(statement, jensen=True)(expr).terms == {Monomial(reading=expr): 1}
