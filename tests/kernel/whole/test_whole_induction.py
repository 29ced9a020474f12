"""The potential's features, and the obligations at the two ends of a run, are those that are written out by hand."""

import pytest
from by_hand import L, T, all_expanded, beta, claim_of, eta, mu, n, now, one, refused, same

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import Form, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, TICK
from shufflecheck.kernel.whole.system import KNOWN

w, m, star = basis_vector("the iterate"), basis_vector("m₀"), basis_vector("w*")
R, Delta = Ratio.symbol("R"), Ratio.symbol("Delta")
GAME = {"method": "sgda", "assume": ["smooth", "dual-pl", "bounded-below"], "quantity": "last-gap"}
MEAN = {"quantity": "mean-grad-sq", "bound": "0"}


def induction_of(features=None, **keys):
    return Induction(claim_of(**keys), features or Features())


def with_buffer(start, **more):
    return {"start": {"m": start}, "step": ["m = m + grad(w)", "w = w - lr*m"], **more}


def potential(induction, obligation):
    return all_expanded({name: form for name, form in induction.obligations.parts[obligation].items() if "V[" in name})


def features_of(induction):
    """With the problem and the state that they speak of."""
    problem = induction.problem()
    state = induction.any_state(problem)
    induction.obligations.parts["test"] = {}
    induction.potential("test", problem, state, now, ONE)
    return {name[2:-1]: form for name, form in potential(induction, "test").items()}, problem, state


@pytest.mark.parametrize(
    "method",
    [
        {"start": {"p[j]": "w"}, "step": ["w = w - lr*grad(w)"]},
        {"start": {"c": "1"}, "step": ["c = c/2", "w = w - lr*c*grad(w)"]},
    ],
)
def test_a_table_or_a_number_in_the_state_is_refused(method):
    with refused("a table or a number"):
        induction_of(method=method)


def test_a_method_without_formulas_is_refused():
    class InPython:
        game = False

    claim = claim_of()
    object.__setattr__(claim, "method", InPython())
    with refused("no formulas"):
        Induction(claim, Features())


@pytest.mark.parametrize(("keys", "epoch"), [({}, now + 1), ({"clock": "steps"}, None)])
def test_a_step_has_the_share_of_its_batch_and_the_number_of_its_epoch(keys, epoch):
    tick = induction_of(batch=2, **keys).tick()
    assert (tick.lr, tick.share, tick.t, tick.k, tick.i) == (2 * eta / n, 2 / n, epoch, None, None)


@pytest.mark.parametrize(("start", "weight"), [("0", 0), ("w", 1), ("3*w - lr*grad_F(w)", 3)])
def test_a_buffer_is_free_except_at_the_start(start, weight):
    induction = induction_of(method=with_buffer(start))
    problem = induction.problem()
    assert same_vector(induction.any_state(problem)["m"], w * weight + m)
    first = w * weight - problem.at(w).gradient * (eta / n if "lr" in start else ZERO)
    assert same_vector(induction.any_state(problem, first=True)["m"], first)


def test_a_buffer_of_a_game_is_no_iterate_and_follows_its_own_block():
    induction = induction_of(method={"start": {"m": "2*y"}, "step": ["x = x", "y = y + m"]})
    state, y = induction.any_state(induction.problem()), basis_vector("the iterate", 1)
    assert same_vector(induction.point(state), w + y)
    assert same_vector(state["m"], y * 2 + basis_vector("m₀", 1))


def test_the_start_cannot_take_the_present_step_for_the_first():
    induction = induction_of(method=with_buffer("lr*w"), schedule="any")
    with refused("lr has no value"):
        induction.any_state(induction.problem())


@pytest.mark.parametrize(("last_line", "tied"), [("m = grad_F(w)", True), ("m = 2*grad_F(w)", False), ("m = m", False)])
def test_a_buffer_is_tied_only_if_each_tick_ends_by_setting_it_as_the_start_does(last_line, tied):
    induction = induction_of(method=with_buffer("grad_F(w)", end_epoch=[last_line]))
    induction.tie_buffers(
        lambda problem, state: induction.interpreter.end_epoch(state, problem.scope(), induction.tick())
    )
    found, problem, state = features_of(induction)
    assert induction.tied == ({"m"} if tied else set())
    assert same_vector(state["m"], problem.at(w).gradient if tied else m)
    assert found == ({} if tied else all_expanded({"⟨m, m⟩": square(m)}))


def test_the_features_are_products_of_offsets_and_gradients_and_the_gap():
    induction = induction_of(Features(gradients=True), method=with_buffer("2*w"), assume=["smooth", "convex"])
    induction.constants = [R**2]
    found, problem, state = features_of(induction)
    sample = problem.at(star + w)
    assert same_vector(state["w"], star + w)
    vectors = list({"w − w*": w, "m": m, "∇F": sample.gradient}.items())
    products = {f"⟨{a}, {c}⟩": dot(u, v) for place, (a, u) in enumerate(vectors) for c, v in vectors[place:]}
    assert found == all_expanded(products | {"the gap": sample.value - scalar("F(w*)"), "R^2": one * R**2})


def test_with_a_regulariser_the_gap_is_that_of_the_whole_objective():
    induction = induction_of(Features(gradients=True), assume=["smooth", "convex", "regulariser"])
    found, problem, state = features_of(induction)
    wanted = {
        "the gap": problem.at(state["w"]).value + problem.psi(state["w"]) - problem.infimum(),
        "⟨w − w*, ∇F(w*)⟩": dot(w, problem.solution().gradient),
    }
    assert all_expanded(wanted).items() <= found.items()


def test_the_features_of_a_game_keep_x_and_y_apart():
    found, problem, state = features_of(induction_of(Features(gradients=True), **GAME))
    sample, top = problem.at(state["x"] + state["y"]), problem.envelope.at(w)
    descent, ascent = sample.gradient.block(0), sample.gradient.block(1)
    wanted = {"⟨∇F, ∇F⟩": square(descent), "⟨∇F′, ∇F′⟩": square(ascent), "⟨∇Φ, ∇Φ⟩": square(top.gradient)}
    wanted |= {"⟨∇F, ∇Φ⟩": dot(descent, top.gradient)}
    assert found == all_expanded(wanted | {"Φ − Φ*": top.value - problem.infimum(), "Φ − F": top.value - sample.value})


@pytest.mark.parametrize(
    ("features", "keys", "names"),
    [
        (Features(), {}, []),
        (Features(gradients=True), {"assume": ["regulariser"]}, ["⟨∇F, ∇F⟩"]),
        (Features(values=False), {"assume": ["bounded-below"]}, []),
        (Features(values=False), GAME, []),
        (Features(), {**GAME, "assume": ["monotone"], "quantity": "0"}, ["⟨x − x*, x − x*⟩", "⟨y − y*, y − y*⟩"]),
    ],
)
def test_a_feature_speaks_only_of_what_the_claim_gives(features, keys, names):
    assert list(features_of(induction_of(features, **keys))[0]) == names


def test_a_potential_may_be_a_polynomial_in_time_whose_coefficients_last():
    claim = claim_of(method="ssmg", schedule="any")
    induction = Induction(claim, Features(time_degree=2), inner=frozenset({"place"}))
    induction.potential("test", induction.problem(), {"w": w, "m": m}, now, L)
    names = {"V[⟨m, m⟩]": L, "V[⟨m, m⟩] t^1": L * now, "V[⟨m, m⟩] t^2": L * now**2}
    assert potential(induction, "test") == all_expanded({name: square(m) * c for name, c in names.items()})
    for unknown in induction.obligations.unknowns.values():
        assert unknown.independent_of == {TICK, "eta", BEFORE, "place"}


def test_a_lemma_has_no_potential_and_no_ends():
    induction = induction_of(method="ssmg", schedule="nonincreasing", quantity="F(w(t + 1))")
    induction.potential("test", induction.problem(), {"w": w, "m": m}, now, ONE)
    assert not induction.system().inequalities and not induction.obligations.parts


def test_the_start_pays_for_the_potential_and_the_end_is_paid_by_it():
    induction = induction_of(
        Features(time_degree=1), assume=["bounded-below"], quantity="F(w(T))", bound="beta**T*F(w(0)) + 2", method="smg"
    )
    induction.system()
    parts, value = induction.obligations.parts, scalar("F(p0)")
    gap = value - scalar("the infimum")
    assert list(parts) == ["the factor", "start", "finish"]
    assert same(parts["the factor"][KNOWN], one * beta)
    assert same(parts["start"][KNOWN], value) and same(parts["finish"][KNOWN], one * 2 - value)
    assert same(parts["start"]["V[the gap]"], -gap) and same(parts["start"]["V[the gap] t^1"], Form())
    assert same(parts["start"]["V[⟨m, m⟩]"], Form()) and same(parts["finish"]["V[⟨m, m⟩]"], square(m))
    assert same(parts["finish"]["V[the gap]"], gap) and same(parts["finish"]["V[the gap] t^1"], gap * T)
    assert same(parts["start"]["start: bounded-below 1[]"], gap - one * Delta)
    assert not any("bounded-below" in name for name in parts["finish"])


def test_a_first_tick_has_the_term_of_the_start_times_the_factor():
    induction = induction_of(bound="L**T*norm(w(0))**2")
    induction.conclude_at_the_start("first", induction.problem(), {"w": w}, L)
    assert same(induction.obligations.parts["first"][KNOWN], square(w) * L)


def test_each_promise_is_an_obligation():
    induction = induction_of()
    induction.symbols.promises += [1 - L, eta - 2, 1 - L]
    induction.system(start=False)
    parts = induction.obligations.parts
    assert parts.keys() == {"sign 1", "sign 2", "finish"}
    assert same(parts["sign 1"][KNOWN], one * (1 - L)) and same(parts["sign 2"][KNOWN], one * (eta - 2))


def test_the_start_can_be_left_to_a_first_tick_only_if_there_is_one():
    induction = induction_of()
    induction.symbols.intervals["T"] = induction.symbols.intervals[TICK]
    assert induction.system().inequalities
    with refused("a run that may have no tick"):
        induction.system(start=False)


@pytest.mark.parametrize("power", [1, 2])
def test_the_part_of_the_potential_that_falls_with_the_step_must_be_nonnegative(power):
    features = Features(time_degree=1, step_power=power)
    induction = induction_of(features, method="ssmg", schedule="nonincreasing", assume=["convex"])
    induction.system()
    finish, slope = (induction.obligations.parts[name] for name in ("finish", "smaller step"))
    assert same(finish["V[⟨m, m⟩]"], square(m) * eta**power)
    assert same(finish["V[⟨w − w*, m⟩]"], dot(w, m))
    assert same(finish["V[the gap]"], scalar("F(p0)") - scalar("F(w*)"))
    wanted = {"V[⟨m, m⟩]": square(m), "V[⟨m, m⟩] t^1": square(m) * (now + 1)}
    assert {name: form for name, form in potential(induction, "smaller step").items() if form} == all_expanded(wanted)
    assert same(slope[KNOWN], Form())


@pytest.mark.parametrize(("schedule", "power"), [("any", 1), ("constant", 1), ("nonincreasing", 0)])
def test_the_potential_has_no_step_unless_the_steps_fall_and_the_plan_asks(schedule, power):
    induction = induction_of(Features(step_power=power), method="ssmg", schedule=schedule)
    induction.system()
    assert list(induction.obligations.parts) == ["start", "finish"]
    assert potential(induction, "finish") == all_expanded({"V[⟨m, m⟩]": square(m)})


@pytest.mark.parametrize(("earlier_step", "step"), [(False, "eta"), (True, BEFORE)])
def test_the_step_before_stays_in_the_goal_only_on_request(earlier_step, step):
    claim = claim_of(schedule="nonincreasing", quantity="0", bound="eta(t)")
    assert list(Induction(claim, Features(), earlier_step=earlier_step).goal.tick.values()) == [Ratio.symbol(step)]


@pytest.mark.parametrize(
    ("keys", "idle", "skipped"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"schedule": "nonincreasing"}, False, True),
        ({"schedule": "nonincreasing", "bound": "F(w(T))"}, False, False),
        ({"schedule": "nonincreasing", "bound": "F(w(T))"}, True, True),
        ({"bound": "T/Sum(eta(k), (k, 1, T))"}, True, False),
        ({"quantity": "Sum(eta(k)/(eta(k) + eta(k - 1))*F(w(k)), (k, 1, T))"}, True, False),
        ({"quantity": "F(w(T))"}, True, False),
        ({"features": Features(time_degree=1)}, True, False),
    ],
)
def test_steps_of_0_are_left_out_only_if_they_change_nothing_that_counts(keys, idle, skipped):
    induction = induction_of(**{**MEAN, "schedule": "any", **keys})
    induction.skip_zero_steps(idle)
    assert induction.symbols.box.positive(eta) == skipped


@pytest.mark.parametrize(("promise", "skipped"), [(eta - 1, False), (eta * (1 - L), True), (1 - L, True)])
def test_steps_of_0_are_kept_where_a_sign_must_be_shown_at_them(promise, skipped):
    induction = induction_of(**MEAN, schedule="any")
    induction.symbols.promises.append(promise)
    induction.skip_zero_steps(idle=True)
    assert induction.symbols.box.positive(eta) == skipped


def test_a_term_may_speak_only_of_the_moments_that_are_given():
    induction = induction_of(method="ssmg", quantity="3*dot(w(t + 1), m(t))", bound="0")
    terms, problem = induction.goal.tick, induction.problem()
    t = Ratio.symbol("t")
    moments = {(t, None): {"m": m}, (t + 1, None): {"w": w}}
    assert same(induction.form(terms, problem, moments), dot(w, m) * -3)
    for missing in moments:
        with refused("an iterate that this kind of induction does not hold"):
            induction.form(terms, problem, moments | {missing: {}})


def test_only_a_constant_that_lasts_may_stand_in_a_potential():
    induction = Induction(claim_of(schedule="any"), Features(), inner=frozenset({"place"}))
    first = Ratio.symbol(FIRST)
    facts = [Fact("", square(w) + one * c) for c in (L, eta, now, Ratio.symbol("place"), ZERO, first, L)]
    assert induction.allow_constants(facts) == [L, first]


@pytest.mark.parametrize(
    ("rate", "k", "smaller", "promise"),
    [
        ("exp(-mu*T)", 1, 1 - mu, 1 - mu),
        ("exp(-mu*T)", 2, 1 - mu + mu**2 / 4, 1 - mu / 2),
        ("1/exp(mu*T)**2", 1, 1 - 2 * mu, 1 - 2 * mu),
        ("Max(1 - mu, 2 - L)**T", 1, 2 - L, None),
        ("Max(1 - mu, 2 - L)**T", 2, 1 - mu, None),
    ],
)
def test_a_smaller_factor_comes_with_the_signs_that_make_it_smaller(rate, k, smaller, promise):
    induction = induction_of(assume=["smooth", "strongly-convex"], bound=f"{rate}*(R**2 - norm(w(0))**2)")
    factor = induction.goal.factor
    induction.lower_factor(k)
    induction.system()
    known = {name: parts[KNOWN] for name, parts in induction.obligations.parts.items()}
    assert same(known["the factor"], one * smaller)
    assert same(known["sign 1"], one * (promise or factor - smaller))
    assert same(known["smaller factor"], one * R**2 - square(star + w))


def test_the_term_that_a_smaller_factor_multiplies_is_taken_at_the_methods_start():
    induction = induction_of(method=with_buffer("2*w"), bound="exp(-T*L)*norm(m(0))**2")
    induction.lower_factor(1)
    assert same(induction.obligations.parts["smaller factor"][KNOWN], square(w) * 4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bound": "L**T"}, "neither a Max nor an exponential"),
        ({"bound": "Min(L, 1/2)**T"}, "neither a Max nor an exponential"),
        ({"quantity": "F(w(t + 1))", "bound": "exp(-L)**n*F(w(t))"}, "in a lemma"),
    ],
)
def test_no_other_factor_is_lowered(keys, message):
    with refused(message):
        induction_of(**keys).lower_factor(1)


def test_a_saving_enters_the_potential_alone_and_times_t_and_times_the_horizon():
    features, _, _ = features_of(induction_of(Features(values=False, savings=(L,)), **MEAN))
    assert features == all_expanded({"L": one * L, "L] t^": one * L * now, "L*T": one * L * T})


@pytest.mark.parametrize(
    ("saving", "keys", "message"),
    [
        (L, {"schedule": "any", **MEAN}, "changing steps"),
        (L, {"bound": "L**(n*T)"}, "in each step"),
        (now, MEAN, "keep its value"),
        (Ratio.symbol("_power9"), MEAN, "keep its value"),
        (n, MEAN, "keep its value"),
    ],
)
def test_a_saving_needs_ticks_that_all_count_and_a_number_that_lasts(saving, keys, message):
    with refused(message):
        features_of(Induction(claim_of(**keys), Features(savings=(saving,)), inner=frozenset({"n"})))
