"""Where an assumption is imposed, and as what."""

import pytest
from small_windows import by_name, everything, expression, method, read, same, statement, window

from shufflecheck.kernel.gram.linear import scalar, square
from shufflecheck.kernel.unrolled.assumptions import (
    assumed_conditions,
    facts_at_ticks,
    facts_read,
    local_facts,
    local_polynomial,
    required_conditions,
)
from shufflecheck.kernel.unrolled.expansion import Expander
from shufflecheck.kernel.unrolled.monomials import Kind, atom
from shufflecheck.language.expr import Name, apply, free_names, number
from shufflecheck_problems.errors import Unsupported

C = scalar(atom(Kind.CONSTANT, Name("c")))
SQUARE = "norm(grad_f({}, {}))**2"
OWN = SQUARE.format("j", "w")
POINTS = ("start", "step 2")


def assuming(*assume, n=1, **keys):
    return statement({"n": n}, assume=list(assume), parameters=["c"], **keys)


def polynomials(of):
    """Of the assumptions as they stand."""
    conditions = [condition for condition in assumed_conditions(of) if "squared" not in condition.name]
    expander = Expander(of, of.free)
    return [(condition, local_polynomial(condition, expander)) for condition in conditions if not condition.on_the_run]


def imposed(found):
    found.problem.close()
    facts = by_name(local_facts(found, polynomials(found.statement), everything))
    assert not any(fact.equation for fact in facts.values())
    return {name.partition("[")[2][:-1]: fact.form for name, fact in facts.items()}


def assert_imposed(found, expected):
    """`expected` has, for each place, what is at most c there."""
    forms = {place: C - read(found, text) for place, text in expected.items()}
    facts = imposed(found)
    assert facts.keys() == forms.keys()
    assert all(same(facts[place], forms[place]) for place in forms)


@pytest.mark.parametrize(
    ("assume", "keys", "names"),
    [
        (["smooth", "convex"], {}, ["convex 2", "convex 3"]),
        (["variance"], {}, ["variance 1"]),
        (["smooth", "variance"], {"method": "sgda"}, ["variance 1", "variance 2"]),
        (["F(w) - F(v) <= c", "norm(w(0)) <= c"], {}, ["assumption 1", "assumption 2", "assumption 2, squared"]),
        (["F(w) == c"], {}, ["assumption 1", "assumption 1, reversed", "assumption 1, reversed, squared"]),
        (["F(w) - F_star <= c"], {}, ["assumption 1", "assumption 1, squared"]),
        (["F(w) - F_star <= c", "regulariser"], {}, ["assumption 1"]),
    ],
)
def test_each_assumption_but_curvature_is_a_condition_and_is_squared_only_if_it_has_a_sign(assume, keys, names):
    assert [condition.name for condition in assumed_conditions(assuming(*assume, **keys))] == names


@pytest.mark.parametrize(("text", "on_the_run"), [("F(w) <= c", False), ("F(w(0)) <= c", True)])
def test_a_condition_is_on_the_run_if_it_names_a_time(text, on_the_run):
    assert next(assumed_conditions(assuming(text))).on_the_run == on_the_run


def test_a_requirement_is_a_condition_if_it_limits_a_free_constant_at_every_t():
    require = ["L <= 2", "c <= t", "c == R"]
    found = assuming("smooth", "convex", require=require, quantity="F(w(t))", free=["c"])
    c, radius = Name("c"), Name("R")
    squares = [apply("**", side, number(2)) for side in (radius, c)]
    assert {condition.name: condition.expr for condition in required_conditions(found)} == {
        "requirement 3": apply("-", radius, c),
        "requirement 3, squared": apply("-", *squares),
        "requirement 3, reversed": apply("-", c, radius),
        "requirement 3, reversed, squared": apply("-", *reversed(squares)),
    }


@pytest.mark.parametrize(
    ("text", "of_each"),
    [
        (f"Max({OWN}, (j, 1, n)) <= c", True),
        (f"Min({OWN}, (j, 1, n)) <= c", False),
        (f"Mean({OWN}, (j, 1, n)) <= c", False),
        (f"c <= Max({OWN}, (j, 1, n))", False),
        ("Max(F(k*w), (k, 1, n)) <= c", False),
    ],
)
def test_only_a_bound_on_the_largest_component_is_a_bound_on_each(text, of_each):
    assert ("every j" in free_names(next(assumed_conditions(assuming(text))).expr)) == of_each


def test_and_not_beside_a_free_component():
    condition = next(assumed_conditions(assuming(f"Max({SQUARE.format('k', 'w')}, (k, 1, n)) <= {OWN}")))
    assert condition.expr.arguments[1].word == "Max"


@pytest.mark.parametrize(
    ("text", "reason"), [("Max(F(w), 0) <= c", "holds a Max"), ("c*F(w) <= 1", "a free constant multiplies")]
)
def test_what_differs_from_point_to_point_or_is_not_linear_is_not_imposed(text, reason):
    with pytest.raises(Unsupported, match=reason):
        polynomials(assuming(text))


def test_an_assumption_is_read_whole_and_as_it_stands():
    found = assuming("convex", "F(w_star/2 + w(0)/2) <= c")
    *_, condition = assumed_conditions(found)
    polynomial = local_polynomial(condition, Expander(found, found.free, fits=lambda _: False, jensen=True))
    assert [monomial.reading for monomial in polynomial.terms] == [None, expression(found, "F(w_star/2 + w(0)/2)")]


def test_an_assumption_on_the_objective_holds_wherever_that_is_sampled():
    assert_imposed(window(assuming("2*F(w) <= c", n=2), 2), {"start": "2*F(w(0))"})
    expected = {f"{a}; {b}": f"F(w({i})) - 2*F(w({k}))" for i, a in enumerate(POINTS) for k, b in enumerate(POINTS)}
    assert_imposed(window(assuming("F(w) - 2*F(v) <= c"), 2), expected)


def test_only_the_wanted_facts_are_made():
    found = window(assuming("F(w) <= c"), 2)
    facts = local_facts(found, polynomials(found.statement), lambda name: "step" in name)
    assert list(by_name(facts)) == ["assumption 1[step 2]"]


def test_a_point_of_a_game_is_its_two_blocks():
    found = window(assuming("norm(x)**2 + 2*norm(y)**2 + 3*norm(v)**2 <= c", method="sgda"), 1)
    assert_imposed(found, {"start; start": "norm(x(0))**2 + 5*norm(y(0))**2"})
    assert_imposed(window(assuming("norm(y)**2 <= c", method="sgda"), 1), {"start": "norm(y(0))**2"})


def test_an_assumption_on_each_component_holds_wherever_that_one_is_sampled():
    expected = {"f1 of all; start": (1, "w(0)"), "f2 of all; start": (2, "w(0)"), "f2 of all; step 2": (2, "w(0, 1)")}
    found = window(assuming(f"{OWN} <= c", n=2), 2)
    assert_imposed(found, {place: SQUARE.format(*at) for place, at in expected.items()})


def test_one_on_all_components_holds_wherever_all_are():
    nested = "Mean(Mean(dot(grad_f(j, {0}), grad_f(k, {0})), (k, 1, n)), (j, 1, n))"
    assert_imposed(window(assuming(f"{nested.format('w')} <= c", n=2), 2), {"all; start": nested.format("w(0)")})


def test_one_on_a_component_and_on_all_needs_a_complete_draw():
    text = "f({0}, {1}) + Mean(f(k, {1}), (k, 1, n))"
    expected = {f"f{j} of all; start": text.format(j, "w(0)") for j in (1, 2)}
    assert_imposed(window(assuming(text.format("j", "w") + " <= c", n=2), 2), expected)
    assert not imposed(window(assuming(text.format("j", "w") + " <= c", n=2, order="iid"), 1))


@pytest.mark.parametrize(("word", "factor"), [("Mean", 1), ("Sum", 5)])
def test_the_drawn_components_stand_for_all_only_at_a_point_that_was_fixed_before_them(word, factor):
    lines = method("w = w - grad(w - grad(w))")
    found = assuming(f"{word}({OWN}, (j, 1, n)) <= c", n=5, method=lines, order="subsets", clock="steps", batch=2)
    found = window(found, 1)
    [draw] = found.problem.draws
    first, second = (member.samples["start"].gradient for member in draw.members)
    [(place, form)] = imposed(found).items()
    assert place == "step 1; start"
    assert same(form, C - (square(first) + square(second)) * factor / 2)


def test_a_series_that_is_not_over_the_components_keeps_all_its_terms():
    text = "norm(Sum(k*grad_f({}, {}), (k, 1, 3)))**2"
    found = window(assuming(text.format("j", "w") + " <= c", n=2, order="iid"), 1)
    assert_imposed(found, {"f1 of step 1, place 1; start": text.format("pick(0, 1)", "w(0)")})


def test_each_drawn_component_meets_what_all_meet():
    found = window(assuming(f"{OWN} <= c", n=2, order="iid"), 1)
    assert_imposed(found, {"f1 of step 1, place 1; start": SQUARE.format("pick(0, 1)", "w(0)")})


@pytest.mark.parametrize(
    "text",
    [
        "norm(Mean(grad_f(j, w), (j, 1, n)))**2",
        "Mean(Mean(dot(grad_f(j, w), grad_f(k, w)), (k, 1, n)), (j, 1, n))",
        "Mean(f(j, w), (j, 1, n)) + norm(Mean(grad_f(j, w), (j, 1, n)))**2",
    ],
)
def test_they_do_not_stand_for_all_in_what_is_not_an_expectation(text):
    assert not imposed(window(assuming(f"{text} <= c", n=2, order="iid"), 1))


def test_at_a_kink_only_the_bound_on_every_subgradient_is_imposed():
    found = window(assuming("convex", "bounded-gradient", f"{OWN} <= c"), 1, minimiser=True)
    found.problem.close()
    facts = by_name(local_facts(found, polynomials(found.statement), everything))
    assert [name for name in facts if "w*" in name] == ["bounded-gradient 1[F; w*]"]


def test_a_fact_is_read_only_if_it_is_linear_and_lies_in_the_window():
    found = window(assuming(), 1)
    expander = Expander(found.statement, found.statement.free)
    texts = ["c - 2*F(w(1))", "c - F(w(2))", "1 - c*F(w(1))"]
    [fact] = facts_read(found, {text: expander(expression(found.statement, text)) for text in texts})
    assert same(fact.form, C - read(found, "2*F(w(1))"))


@pytest.mark.parametrize(
    ("text", "ticks"), [("F(w(t))", [2, 3, 4]), ("F(w(t + 1))", [2, 3]), ("F(w(t - 1))", [3, 4]), ("t*F(w(t))", [])]
)
def test_an_assumption_on_every_tick_holds_at_those_of_the_window(text, ticks):
    of = assuming(f"{text} <= c", n=2)
    found = window(of, range(4, 8), window(of, 0).boundary)
    [condition] = assumed_conditions(of)
    facts = list(facts_at_ticks(found, [(condition, local_polynomial(condition, Expander(of, of.free)))]))
    assert [fact.name for fact in facts] == [f"assumption 1[tick {tick - 2}]" for tick in ticks]
    for tick, fact in zip(ticks, facts, strict=True):
        assert same(fact.form, C - read(found, text.replace("t", str(tick))))


@pytest.mark.parametrize(("until", "count"), [(0, 0), (2, 2), (5, 3)])
def test_the_ticks_of_an_assumption_may_end_before_the_window_does(until, count):
    of = assuming("F(w(t - 1)) <= c")
    [condition] = assumed_conditions(of)
    conditions = [(condition, local_polynomial(condition, Expander(of, of.free)))]
    assert len(list(facts_at_ticks(window(of, 3), conditions, until))) == count
