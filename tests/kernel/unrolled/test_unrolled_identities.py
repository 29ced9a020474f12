"""The goals that a statement is cut into, and the facts that the proof of each may use."""

from dataclasses import replace
from fractions import Fraction

import pytest
from flint import fmpq
from written import R2, C, R, T, constant_to, horizon_to, read, stated, to_the_horizon

from shufflecheck.kernel.unrolled.check import check_identity
from shufflecheck.kernel.unrolled.identities import MAX_CASES, MAX_STEPS, goals, identity
from shufflecheck.kernel.unrolled.monomials import LEAST_VALUE, NO_FACTOR, Kind, atom
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.language.expr import number, substitute
from shufflecheck_problems.errors import InvalidEvidence, TooLarge, Unsupported

CHAIN = Layout(minimiser=True)
LEMMA, MEAN, HARMONIC = (replace(CHAIN, scheme=scheme) for scheme in ("lemma", "mean", "harmonic"))
GEOMETRIC = replace(CHAIN, scheme="geometric", ratios=(Fraction(1, 2),))
CASES = replace(CHAIN, cases=True)
STEP = "eta == 1/(2*L)"


def lemma(quantity, *require, every_t=False, **keys):
    """It has T = 3, unless it is for every T."""
    found = stated(quantity="D(t)", **keys)
    setting = replace(found.setting, claim=found.claim.edited(quantity=quantity, require=[STEP, *require]))
    return Statement(setting, found.free | {"T"} if every_t else found.free - {"T"})


def names(statement, layout):
    return [goal.name for goal in goals(statement, layout)]


def only_identity(statement, layout=CHAIN):
    return identity(goals(statement, layout)[0], statement)


def blocks_of(spread):
    return [block.name for block, _ in spread.pieces]


# The goals.


@pytest.mark.parametrize(("epochs", "suit"), [(3, [CHAIN]), ("all", [MEAN, GEOMETRIC, HARMONIC])])
def test_a_theorem_is_one_goal_under_a_scheme_for_its_horizon(epochs, suit):
    statement = stated(T=epochs)
    for layout in (CHAIN, LEMMA, MEAN, GEOMETRIC, HARMONIC):
        if layout in suit:
            [goal] = goals(statement, layout)
            assert (goal.quantity, goal.bound, goal.anywhere) == (read("D(T)"), read("R**2"), False)
        else:
            with pytest.raises(Unsupported, match="is not for this claim"):
                goals(statement, layout)


def test_the_length_of_a_window_is_limited():
    assert goals(stated(n=2), Layout(span=MAX_STEPS // 2))
    with pytest.raises(TooLarge, match="steps"):
        goals(stated(n=2), Layout(span=MAX_STEPS // 2 + 1))


def test_a_step_is_eta_only_if_all_are_the_same():
    keys = {"bound": "R**2*eta(2)", "schedule": "any"}
    same, falling = stated(require=["eta(t) <= 1/L"], **keys), stated(require=["eta(t) == 1/(L*t)"], **keys)
    assert goals(same, CHAIN)[0].bound == read("R**2*eta")
    assert goals(falling, CHAIN)[0].bound == falling.claim.bound.expr


@pytest.mark.parametrize(
    ("quantity", "require", "ticks"),
    [
        ("D(t)", [], [0, 1, 2, 3]),
        ("D(t + 1) - D(t - 1)", [], [1, 2]),
        ("D(t - 2)", [], [2, 3, 4, 5]),
        ("F(w(t, 1))", [], [0, 1, 2]),
        ("Sum(D(s), (s, 1, t))", [], [0, 1, 2, 3]),
        ("D(t)", ["t >= 1"], [1, 2, 3]),
        ("D(t)", ["t > 1"], [2, 3]),
        ("D(t)", ["t >= 1/2"], [1, 2, 3]),
        ("D(t)", ["t > 1/2"], [1, 2, 3]),
        ("D(t)", ["t**2 == 3*t - 2"], [1, 2]),
        ("D(t)", ["3*t - 2 == t**2"], [1, 2]),
        ("D(t)", ["t >= c"], [0, 1, 2, 3]),
        ("D(t)", ["lr(t) <= 1/t"], [0, 1, 2, 3]),
        ("D(floor(t/2))", ["t <= T"], [0, 1, 2, 3]),
        ("t", ["t < 3"], [0, 1, 2]),
    ],
)
@pytest.mark.parametrize("layout", [CHAIN, LEMMA], ids=["chain", "lemma"])
def test_a_lemma_has_a_goal_at_each_t_within_the_run_that_it_allows(layout, quantity, require, ticks):
    statement = lemma(quantity, *require, bound="t*R")
    found = goals(statement, layout)
    assert [goal.name for goal in found] == [f"t = {t}" for t in ticks]
    for goal, t in zip(found, ticks, strict=True):
        assert (goal.bound, goal.anywhere) == (read(f"{t}*R"), False)
        assert goal.quantity == substitute(statement.claim.quantity.expr, {"t": number(t)})


@pytest.mark.parametrize(
    ("quantity", "require"),
    [
        ("D(floor(t/2))", []),
        ("t", []),
        ("t*D(T)", []),
        ("Sum(D(s), (s, 0, t - 1))", []),
        ("D(floor(t/2))", ["t <= 4"]),
        ("D(floor(t/2))", ["cos(pi*t/4) >= 0"]),
        ("D(floor(t/2))", ["(t - 4)**2 >= 1"]),
        ("D(Abs(4 - Abs(t - 4)))", []),
        ("Sum(D(s), (s, t, 4 + floor(t/9)))", []),
    ],
)
def test_a_lemma_that_may_lie_within_the_run_at_a_later_t_is_refused(quantity, require):
    """Each does at some t from 4 to 6, though T is 3."""
    with pytest.raises(Unsupported, match="require a limit on t"):
        goals(lemma(quantity, *require), CHAIN)


def test_a_lemma_that_looks_back_has_goals_after_t_even_with_one_step_in_a_tick():
    assert names(lemma("D(t - 2)", n=1), CHAIN) == ["t = 2", "t = 3", "t = 4", "t = 5"]


def test_a_lemma_with_no_goal_is_not_proved():
    with pytest.raises(Unsupported, match="at no t"):
        goals(lemma("D(t + 4)"), CHAIN)


@pytest.mark.parametrize(
    ("keys", "quantity", "ticks"),
    [
        ({}, "D(t + 1) - D(t)", [0]),
        ({}, "D(t) - D(t - 2)", [2]),
        ({}, "D(t + 2)", [-2]),
        ({"n": 3, "clock": "steps"}, "D(t - 1)", [1, 2, 3]),
    ],
)
def test_a_lemma_that_is_the_same_at_every_t_has_a_goal_at_each_place_in_a_period(keys, quantity, ticks):
    statement = lemma(quantity, every_t=True, **keys)
    found = goals(statement, LEMMA)
    assert [goal.quantity for goal in found] == [
        substitute(statement.claim.quantity.expr, {"t": number(t)}) for t in ticks
    ]
    assert all(goal.anywhere for goal in found)


def test_a_lemma_that_changes_with_t_is_a_theorem_from_1_on_and_is_checked_at_0():
    later, first = goals(lemma("D(t)", bound="R**2/2**t", every_t=True), GEOMETRIC)
    assert (later.quantity, later.bound, later.layout.scheme) == (read("D(T)"), read("R**2/2**T"), "geometric")
    assert (first.quantity, first.bound, first.layout.scheme) == (read("D(0)"), read("R**2/2**0"), "chain")


@pytest.mark.parametrize(
    ("quantity", "require", "at_0"),
    [("D(t)", ["t >= 1"], False), ("D(t) + D(t - 1)", [], False), ("D(t)", ["(t - 1)**2 >= 1"], True), ("t", [], True)],
)
def test_it_is_checked_at_0_only_if_it_speaks_of_that(quantity, require, at_0):
    assert ("t = 0" in names(lemma(quantity, *require, every_t=True), GEOMETRIC)) is at_0


@pytest.mark.parametrize(
    ("quantity", "every_t", "layout", "reason"),
    [
        ("t*D(t)", True, LEMMA, "does not say the same"),
        ("D(t)", True, CHAIN, "is not for this lemma"),
        ("D(t)", False, GEOMETRIC, "is not for this lemma"),
        ("T*D(t)", True, GEOMETRIC, "is not for this lemma"),
    ],
)
def test_a_scheme_that_would_leave_out_some_t_is_refused(quantity, every_t, layout, reason):
    with pytest.raises(Unsupported, match=reason):
        goals(lemma(quantity, every_t=every_t), layout)


def test_each_choice_of_terms_is_a_case():
    statement = stated(quantity="2*Max(D(s), (s, 0, 2))", bound="Min(R, c)")
    extrema = read("Max(D(s), (s, 0, 2))"), read("Min(R, c)")
    assert {goal.name: tuple(map(goal.case.get, extrema)) for goal in goals(statement, CASES)} == {
        f"the claim, term {tick + 1}, term {count}": (read(f"D({tick})"), read(name))
        for tick in range(3)
        for count, name in ((1, "R"), (2, "c"))
    }
    assert names(statement, CHAIN) == ["the claim"]


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"quantity": "Max(D(0), D(1))"}, 2),
        ({"quantity": "Max(D(0), D(1))", "order": "rr", "n": 1}, 2),
        ({"quantity": "Max(Expect(D(0)), Expect(D(1)))", "order": "rr"}, 2),
        ({"quantity": "Max(D(0), D(1), D(2))"}, 4),
        ({"quantity": "Max(D(0), D(1))", "order": "rr"}, 1),
        ({"quantity": "Max(f(j, w_star), (j, 1, n))", "order": "rr"}, 1),
        ({"quantity": "Max(f(j, w_star), (j, 1, n))"}, 1),
        ({"quantity": "Min(D(0), D(1))", "bound": "Max(R, c)"}, 1),
        ({"quantity": "Max(1, L)*D(1)"}, 1),
        ({"quantity": "Expect(Max(D(0), D(1)))"}, 1),
        ({"quantity": "Sum(Max(D(s), R), (s, 0, 1))"}, 1),
    ],
)
def test_only_an_extremum_that_is_not_random_is_one_of_its_terms(keys, count):
    assert len(goals(stated(**keys), CASES)) == count


def test_the_number_of_cases_is_limited_and_none_is_dropped():
    assert len(goals(stated(quantity=f"Max(s*R, (s, 1, {MAX_CASES}))"), CASES)) == MAX_CASES
    with pytest.raises(TooLarge, match="cases"):
        goals(stated(quantity=f"Max(s*R, (s, 0, {MAX_CASES}))"), CASES)


# The two sides.


def test_each_reading_lies_in_the_window_that_holds_it():
    own = only_identity(stated(quantity="G(0) + G(1) - G(3)", bound="3*R**2 + F_star"))
    assert [block.name for block in own.blocks] == ["from step 0", "from step 2", "from step 4"]
    assert blocks_of(own.quantity) == ["from step 0", "from step 4"]
    assert (own.bound.pieces, own.bound.constants.terms) == ([], {R2: 3, LEAST_VALUE: 1})


@pytest.mark.parametrize(
    ("quantity", "span", "blocks"),
    [
        ("G(1) + G(2)", 1, [2]),
        ("G(0) + G(2)", 1, [0, 2]),
        ("G(1) + G(3)", 1, [2, 4]),
        ("G(0) + G(2)", 2, [0]),
        ("G(1) + G(3)", 2, [0, 4]),
        ("2*F(w_star) + F(w_star)", 1, [0]),
        ("G(0) + F(w(1, 1))", 1, [0, 2]),
    ],
)
def test_a_sum_is_split_only_if_no_window_holds_it(quantity, span, blocks):
    own = only_identity(stated(quantity=quantity), replace(CHAIN, span=span))
    assert blocks_of(own.quantity) == [f"from step {step}" for step in blocks]


def test_a_reading_keeps_its_coefficient():
    """The distance at the start is at most R², so three times it is at most 3R² and not 2.9R²."""
    own = only_identity(stated(quantity="Sum(D(0), (s, 1, 3))", bound="R**2"))
    [fact] = [name for name, spread in own.inequalities.items() if spread.constants.terms == {R2: 1}]
    check_identity(own, fmpq(3), {"across windows": {fact: fmpq(3)}})
    with pytest.raises(InvalidEvidence):
        check_identity(own, fmpq(29, 10), {"across windows": {fact: fmpq(29, 10)}})


def test_the_run_is_as_long_as_an_assumption_needs():
    assert len(only_identity(stated(quantity="D(0)", assume=["smooth", "convex", "G(T) <= c"])).blocks) == 3
    for quantity in ("F(w(0))", "c"):
        [block] = only_identity(stated(quantity=quantity, assume=["smooth"], bound="0"), Layout()).blocks
        assert block.window.steps == range(0)


@pytest.mark.parametrize(
    ("quantity", "every_t", "steps"),
    [("D(t + 3) - D(t + 1)", False, range(2, 6)), ("D(t + 1) - D(t)", True, range(2)), ("t", False, range(0))],
)
def test_the_window_of_a_lemma_covers_what_it_reads(quantity, every_t, steps):
    statement = lemma(quantity, *([] if every_t else ["t <= T"]), every_t=every_t)
    own = only_identity(statement, LEMMA)
    assert [block.window.steps for block in own.blocks] == [steps]
    assert len(own.quantity.pieces) == ("D" in quantity)


def test_a_lemma_for_every_t_does_not_start_where_the_run_does():
    """The momentum is 0 only at the start."""
    keys = {"method": "sgd-momentum", "bound": "0"}
    check_identity(only_identity(lemma("norm(m(t))**2", **keys), LEMMA), fmpq(1), {})
    with pytest.raises(InvalidEvidence):
        check_identity(only_identity(lemma("norm(m(t))**2", every_t=True, **keys), LEMMA), fmpq(1), {})


def test_for_every_t_the_start_and_the_end_are_read_apart():
    own = only_identity(stated(T="all", quantity="G(T) + F(w(T))", bound="(1/2)**T*(G(0) - F(w(0)))"), GEOMETRIC)
    assert (blocks_of(own.quantity), blocks_of(own.bound)) == (["end"], ["start at the ratio 1/2"])
    assert blocks_of(only_identity(stated(T="all", quantity="F(w(T)) - F(w(0))"), MEAN).quantity) == ["end", "start"]


@pytest.mark.parametrize(
    ("quantity", "weight"),
    [
        ("Mean(G(s), (s, 0, T - 1))", horizon_to(-1)),
        ("Sum(G(s), (s, 0, T - 1))", NO_FACTOR),
        ("Mean(f(j, w(0)), (j, 1, n))/T + Mean(G(s), (s, 0, T - 1))", horizon_to(-1)),
    ],
)
def test_the_mean_scheme_takes_its_weight_from_the_sum_over_the_run(quantity, weight):
    own = only_identity(stated(T="all", quantity=quantity), MEAN)
    assert [block.weight.terms for block in own.blocks] == [{weight: 1}, {weight * T: 1}, {weight: 1}]


@pytest.mark.parametrize(("quantity", "layout"), [("T*G(T)", GEOMETRIC), ("F(w(0))", HARMONIC)])
def test_a_reading_must_have_the_weight_of_its_block(quantity, layout):
    with pytest.raises(Unsupported, match="is multiplied by"):
        only_identity(stated(T="all", quantity=quantity), layout)


# Constants of the start.


def named_constants(statement, layout=CHAIN):
    return {
        str(monomial) for monomial in only_identity(statement, layout).bound.constants.terms if "[" in str(monomial)
    }


GAME = {"method": "sgda", "assume": ["smooth", "monotone"], "let": {"D(k)": "0", "G(k)": "0"}}


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"bound": "D(0)"}, 1),
        ({"bound": "D(0) + G(0)"}, 1),
        ({"bound": "D(0) - G(0) + R"}, 2),
        ({"bound": "F(w(0)) - F_star"}, 1),
        ({"bound": "Max(D(0), G(0))"}, 2),
        ({"bound": "norm(y(0) - y_star)**2", "quantity": "0"} | GAME, 1),
        ({"bound": "D(1)"}, 0),
        ({"bound": "norm(w(1) - w(0))**2"}, 0),
        ({"bound": "F(w(0))"}, 0),
        ({"bound": "2*L"}, 0),
        ({"bound": "Expect(D(0) - G(0))"}, 0),
        ({"bound": "norm(m(0))**2", "method": "sgd-momentum"}, 0),
        ({"bound": "norm(grad_f(1, w(0)))**2"}, 0),
        ({"bound": "F(w(0)) - F_star", "assume": ["smooth", "convex", "regulariser"]}, 0),
    ],
)
def test_only_what_is_fixed_at_the_start_and_not_negative_becomes_a_constant(keys, count):
    assert len(named_constants(stated(**keys))) == count


def test_such_a_constant_is_equal_to_what_it_stands_for():
    own = only_identity(stated(quantity="D(0)", bound="D(0)"))
    [constant] = own.bound.constants.terms
    facts = {spread.constants.terms.get(constant): name for name, spread in own.inequalities.items()}
    check_identity(own, fmpq(1), {"across windows": {facts[1]: fmpq(1)}})
    assert -1 in facts


def test_two_constants_that_are_spelled_alike_are_not_taken_for_one():
    """E is exp(1), which the list does not hide."""
    statement = stated(bound="norm(exp[1]*w(0))**2 - norm(E*w(0))**2", let={"exp": ["1"]})
    assert list(only_identity(statement).bound.constants.terms.values()) == [1, -1]


def test_the_window_of_a_lemma_has_no_constants_of_the_start():
    assert named_constants(lemma("D(t + 1)", bound="D(t)", every_t=True), LEMMA) == set()


def test_a_case_reaches_a_min_whose_terms_became_constants():
    statement = stated(bound="Min(D(0), R)")
    assert identity(goals(statement, CASES)[1], statement).bound.constants.terms == {R: 1}


# The facts.


def facts_of_constants(own):
    return [spread.constants.terms for spread in own.inequalities.values() if not spread.pieces]


def test_a_requirement_is_used_with_the_weight_of_each_block():
    found = facts_of_constants(only_identity(stated(T="all", require=[STEP, "R <= c"]), GEOMETRIC))
    for weight in (NO_FACTOR, to_the_horizon("1/2")):
        assert {C * weight: 1, R * weight: -1} in found
        assert {C * C * weight: 1, R2 * weight: -1} in found


def test_a_requirement_on_the_horizon_is_not_one_on_the_t_of_a_lemma():
    require = ["R <= c*T", "R <= 2*c"]
    for statement, on_the_horizon in (
        (stated(T="all", require=[STEP, *require]), True),
        (lemma("D(t)", *require, every_t=True), False),
    ):
        found = facts_of_constants(only_identity(statement, GEOMETRIC))
        assert {C: 2, R: -1} in found
        assert ({C * T: 1, R: -1} in found) is on_the_horizon
    assert {C: 3, R: -1} in facts_of_constants(only_identity(lemma("D(t)", *require)))


ASSUMED = ["smooth", "convex", "G(1) <= c", "G(t) <= 2*c", "norm(grad_F(w))**2 <= 3*c", "G(T) <= 4*c"]


def uses(own):
    """Which of the four are imposed once, at each tick, at each point, and in the window of the start."""

    def numbers(facts):
        return sorted({int(name.split()[1][0]) for name in facts if name.startswith("assumption")})

    in_windows = [fact.name for facts in own.on_the_run.values() for fact in facts]
    once = [name for name in own.inequalities if "dominates" not in name]
    at_ticks, at_start = ([name for name in in_windows if ("[tick" in name) is kind] for kind in (True, False))
    return [numbers(found) for found in (once, at_ticks, [one.name for one, _ in own.pointwise], at_start)]


def test_each_assumption_is_imposed_where_it_holds():
    assert uses(only_identity(stated(assume=ASSUMED))) == [[1, 4], [2], [3], []]
    assert uses(only_identity(stated(assume=ASSUMED, T="all"), GEOMETRIC)) == [[4], [2], [3], [1]]


def test_an_assumption_on_both_ends_is_not_one_of_the_start():
    statement = stated(assume=["smooth", "convex", "G(T) <= G(1)"], T="all")
    assert uses(only_identity(statement, replace(GEOMETRIC, ratios=(Fraction(1),))))[0] == [1]


def test_a_window_that_may_lie_anywhere_gets_no_assumption_on_a_fixed_tick():
    own = only_identity(lemma("D(t + 1) - D(t)", assume=ASSUMED, every_t=True), LEMMA)
    assert uses(own) == [[], [2], [3], []]


@pytest.mark.parametrize(
    ("quantity", "layout", "ticks"),
    [
        ("D(t + 1) - D(t - 1)", LEMMA, ["0", "1"]),
        ("D(t + 1) - D(t)", replace(CHAIN, span=3), []),
        ("D(t)", replace(CHAIN, span=3), ["0", "1", "2"]),
        ("R*t", CHAIN, ["0"]),
    ],
)
def test_a_lemma_takes_what_is_assumed_of_every_tick_only_up_to_its_own(quantity, layout, ticks):
    statement = lemma(quantity, "t <= 2", assume=["smooth", "convex", "G(t) <= c"], n=2)
    own = identity(goals(statement, layout)[-1], statement)
    assert [fact.name[-2] for facts in own.on_the_run.values() for fact in facts] == ticks


@pytest.mark.parametrize(
    "assumption", ["norm(w - w(0))**2 <= c", "norm(w - w(t))**2 <= c", "f(j, w(0)) <= c", "norm(grad_F(w))**2 <= c*t"]
)
def test_an_assumption_that_mixes_points_with_ticks_is_left_out(assumption):
    assert uses(only_identity(stated(assume=["smooth", "convex", assumption]))) == [[], [], [], []]


def test_an_assumption_is_read_whole_even_under_jensens_inequality():
    statement = stated(assume=["smooth", "convex", "F(Mean(w(s), (s, 0, 1))) <= c"])
    own = only_identity(statement, replace(CHAIN, jensen=True))
    assert [own.inequalities["assumption 1 × 1"].constants.terms] == [{C: 1}]


def test_the_facts_of_a_slack_are_multiplied_as_it_is():
    below = atom(Kind.SLACK, read("Min(R, c)"))
    facts = only_identity(stated(bound="R*Min(R, c)")).inequalities
    assert facts[f"{below}, term 1 × R^1"].constants.terms == {below * R: 1}
    assert facts[f"{below}, term 2 × R^1"].constants.terms == {below * R: 1, C * R: 1, R2: -1}


def test_the_facts_of_a_slack_lead_to_those_of_another():
    inner = atom(Kind.SLACK, read("Max(R, c)"))
    found = facts_of_constants(only_identity(stated(bound="Min(1, Max(R, c))")))
    assert {inner: 1, R: 1, C: -1} in found


def test_a_fact_of_a_slack_is_not_multiplied_by_what_is_random():
    fixed, random = atom(Kind.SLACK, read("Max(R, c)")), atom(Kind.RANDOM_SLACK, read("Max(0, F_star)"))
    statement = stated(quantity="Max(R, c)*Max(0, F_star)")
    facts = only_identity(Statement(statement.setting, statement.free | {"R", "c"})).inequalities
    assert f"{random}, term 1 × {fixed}" in facts
    assert f"{fixed}, term 1 × {random}" not in facts


def test_dominance_is_used_only_for_every_t():
    statement = stated(T="all", bound="R**2/(T + 3)")
    found = facts_of_constants(only_identity(statement, HARMONIC))
    assert {R2 * horizon_to(-1, plus=3): 1, R2 * horizon_to(-1): fmpq(-1, 4)} in found
    noise = constant_to("sigma_star", 2)
    assert {noise * T: 1, noise: -1} in found
    assert facts_of_constants(only_identity(stated(bound="R**2 + 1"))) == []


@pytest.mark.parametrize(
    ("keys", "monotone"),
    [
        ({"quantity": "F(w(1))", "bound": "2*R - R"}, True),
        ({"quantity": "F(w(1))", "bound": "G(1)"}, True),
        ({"quantity": "F(w(1)) - F_star", "bound": "-R"}, True),
        ({"quantity": "F(w(1))", "bound": "-R"}, False),
        ({"quantity": "F(w(1)) - F_star", "bound": "-R", "assume": ["smooth", "convex", "regulariser"]}, False),
    ],
)
def test_a_ceiling_below_1_implies_the_claim_only_if_a_side_is_not_negative(keys, monotone):
    assert only_identity(stated(**keys)).monotone is monotone
