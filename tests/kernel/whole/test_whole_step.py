"""The obligations of one step are those that are written out by hand, and what one step cannot show is refused."""

import pytest
from by_hand import L_F, L, T, all_expanded, b, beta, claim_of, eta, mu, n, now, one, refused, same

from shufflecheck.kernel.gram.linear import Form, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.problem import DEVIATIONS
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.step import StepPlan, Steps, derive
from shufflecheck.kernel.whole.symbols import FIRST
from shufflecheck.kernel.whole.system import KNOWN

w, m, star, start = map(basis_vector, ("w₀", "m₀", "w*", "the iterate"))
t, lr, sigma = Ratio.symbol("t"), eta / n, Ratio.symbol("sigma")
CONVEX = ["smooth", "convex"]
DISTANCE = "V[⟨w − w*, w − w*⟩]"
SINGLE = StepPlan(single=True)
LEMMA = {"quantity": "norm(w(t + 1))**2", "bound": "0"}


def lines(*step, **more):
    return {"step": list(step), **more}


def with_table(*step, start="w"):
    return lines(*step, "w = w", start={"p[j]": start})


def stepwise(**keys):
    return claim_of(**{"order": "iid", "clock": "steps", **keys})


def derived(plan=None, **keys):
    return derive(stepwise(**keys), plan or StepPlan()).origin


def parts_of(plan=None, **keys):
    return derived(plan, **keys).obligations.parts


def quantity_of(plan=None, **keys):
    """Of a lemma whose bound is 0."""
    return -parts_of(plan, **LEMMA | keys)["step"][KNOWN]


@pytest.mark.parametrize(
    ("order", "batch", "share"),
    [("iid", 1, ONE), ("iid", "b", 1 / b), ("subsets", 1, ONE), ("subsets", "b", (n - b) / (b * (n - 1)))],
)
def test_a_step_of_sgd_is_one_of_gradient_descent_plus_the_variance_of_its_batch(order, batch, share):
    step = lr * (b if batch == "b" else 1)
    wanted = square(w - basis_vector("∇F(p0)") * step) + square(basis_vector("ξ(p0)", DEVIATIONS)) * step**2 * share
    assert same(quantity_of(order=order, batch=batch), wanted)


def test_one_component_has_no_variance_whose_share_would_divide_by_0():
    assert Steps(stepwise(order="subsets", batch="b"), SINGLE).variance_share() == 1 / b


def test_a_step_of_a_game_keeps_x_and_y_apart():
    method = lines("x = x + u", "y = y + w", "u = u + x", "w = w + y", start={"u": "x", "w": "2*y"})
    x, y, u, buffer = basis_vector("x₀"), basis_vector("y₀", 1), basis_vector("u₀"), basis_vector("w₀", 1)
    x, y = x + star, y + basis_vector("w*", 1)
    found = quantity_of(method=method, assume=["monotone"], quantity="norm(x(t + 1))**2 + norm(y(t + 1))**2")
    assert same(found, square(x * 2 + u) + square(y * 3 + buffer))


def test_the_potential_after_a_step_is_at_most_the_factor_times_that_before():
    plan = StepPlan(features=Features(time_degree=1))
    keys = {"method": lines("w = w - k*(w - w_star)"), "assume": CONVEX, "quantity": "last-dist-sq", "bound": "L**T"}
    step = parts_of(plan, **keys)["step"]
    assert same(step[DISTANCE], square(w) * (L - now**2))
    assert same(step[f"{DISTANCE} t^1"], square(w) * (L * now - (now + 1) * now**2))
    assert same(step[KNOWN], Form())


def test_a_tick_of_a_sum_is_paid_in_its_step():
    method = lines("w = lr*w")
    step = parts_of(method=method, schedule="any", quantity="Sum(dot(w(k), w(k - 1)), (k, 1, T))", bound="T")["step"]
    assert same(step[KNOWN], one - square(w) * lr)


@pytest.mark.parametrize(
    ("plan", "keys", "constant"),
    [
        (StepPlan(), {"bound": "L**T"}, True),
        (StepPlan(features=Features(time_degree=1)), {}, True),
        (StepPlan(), {}, False),
    ],
)
def test_a_potential_that_shrinks_or_grows_may_hold_the_noise(plan, keys, constant):
    assert Steps(stepwise(assume=["smooth", "variance"], **keys), plan).constants == [sigma**2] * constant


@pytest.mark.parametrize(
    ("plan", "assume", "obligation", "sign"),
    [
        (SINGLE, ["smooth"], "one component", 1 - n),
        (StepPlan(quadratic=True), ["smooth", "mean-smooth", "strongly-convex"], "one curvature", mu - L),
        (StepPlan(quadratic=True), ["mean-smooth", "strongly-convex"], "one curvature", mu - L_F),
        (StepPlan(noiseless=True), CONVEX, "no noise", -Ratio.symbol("sigma_star")),
    ],
)
def test_a_special_case_is_an_obligation(plan, assume, obligation, sign):
    parts = parts_of(plan, assume=assume, **LEMMA)
    assert list(parts) == [obligation, "step"]
    assert all_expanded(parts[obligation]) == all_expanded({KNOWN: one * sign})


def test_a_smaller_factor_is_the_one_that_the_step_must_reach():
    keys = {"method": lines("w = w"), "assume": CONVEX, "bound": "exp(-L*T)"}
    assert same(parts_of(StepPlan(smaller_factor=2), **keys)["step"][DISTANCE], square(w) * (L**2 / 4 - L))


RATE = {"clock": "epochs", "bound": "L**(n*T)"}
DRAWN_GRADIENT = lines("w = w - lr*grad_f(i, w)")


@pytest.mark.parametrize(
    ("plan", "keys"),
    [
        (StepPlan(), RATE),
        (StepPlan(), {"order": "rr", "method": lines("w = w - lr*grad_F(w)")}),
        (StepPlan(), {"method": DRAWN_GRADIENT}),
        (SINGLE, {"order": "rr", "clock": "epochs", "method": "smg"}),
    ],
)
def test_a_tick_is_a_step_with_a_fresh_batch_or_with_none(plan, keys):
    assert list(parts_of(plan, **keys))[-2:] == ["start", "finish"]


@pytest.mark.parametrize(
    ("plan", "keys", "message"),
    [
        (SINGLE, {"quantity": "f(1, w(T))"}, "apart from the others"),
        (StepPlan(), {"order": "rr"}, "depends on the earlier ones"),
        (StepPlan(), {"order": "ig", "method": DRAWN_GRADIENT}, "depends on the earlier ones"),
        (StepPlan(), {"order": "rr", "method": "sgda"}, "depends on the earlier ones"),
        (StepPlan(), {"method": "smg"}, "lines at the end of an epoch"),
        (StepPlan(), RATE | {"bound": "L**T"}, "counts epochs"),
        (StepPlan(), RATE | {"schedule": "any"}, "counts epochs"),
        (StepPlan(features=Features(time_degree=1)), RATE, "counts epochs"),
        (StepPlan(), RATE | {"quantity": "F(w(t + 1))", "bound": "L**n*F(w(t))"}, "counts epochs"),
        (StepPlan(), RATE | {"method": lines("w = k*w")}, "k has no value"),
        (StepPlan(), {"method": lines("w = t*w")}, "t has no value"),
        (StepPlan(), {"quantity": "F(w(t + 2))"}, "a lemma about 2 steps"),
        (SINGLE, {"quantity": "F(w(t + 5))"}, "a lemma about 5 steps"),
        (SINGLE, {"quantity": "F(w(t + 2))", "schedule": "any"}, "changing steps"),
        (SINGLE, {"quantity": "F(w(t)) - F(w(t - 1))", "schedule": "any"}, "changing steps"),
        (SINGLE, {"method": with_table("p[1] = w")}, "apart from the others"),
        (StepPlan(), {"method": with_table("p[i] = w", "p[j] = w")}, "filled again after a draw"),
        (StepPlan(), {"method": with_table("p[j] = grad(w)")}, "filled again after a draw"),
        (
            StepPlan(),
            {"method": lines("p[i] = w", "q[j] = p[j]", "w = w", start={"p[j]": "w", "q[j]": "w"})},
            "filled again after a draw",
        ),
        (StepPlan(first_apart=True), LEMMA, "a first step"),
        (StepPlan(first_apart=True), {"quantity": "mean-grad-sq"}, "a first step"),
        (StepPlan(first_apart=True), {"schedule": "any"}, "a first step"),
        (StepPlan(first_apart=True), {"method": lines("w = sqrt(T - k)*w")}, "a root that changes"),
    ],
)
def test_what_one_step_cannot_show_is_refused(plan, keys, message):
    with refused(message):
        derived(plan, **keys)


def test_only_the_drawn_entry_may_change_even_if_the_claim_is_taken_to_be_symmetric():
    claim = stepwise(method=with_table("p[1] = w"))
    vars(claim)["symmetric"] = True
    with refused("another entry than the drawn one"):
        derive(claim, StepPlan())


@pytest.mark.parametrize(
    ("quantity", "factor"),
    [
        ("norm(w(t + 4))**2", ((t + 1) * (t + 2) * (t + 3) * (t + 4)) ** 2),
        ("dot(w(t - 2), w(t + 1))", (t - 1) * t * (t + 1)),
        ("dot(w(t - 1), w(t - 2))", t - 1),
        ("norm(w(t))**2", ONE),
    ],
)
@pytest.mark.parametrize("method", [lines("w = k*w"), lines("w = w", end_epoch=["w = t*w"])])
def test_with_one_component_a_lemma_may_span_several_steps(method, quantity, factor):
    assert same(quantity_of(SINGLE, method=method, clock="epochs", quantity=quantity), square(w) * factor)


def test_with_one_component_the_steps_are_counted_by_the_epochs():
    assert same(quantity_of(SINGLE, method=lines("w = k*w"), clock="epochs"), square(w) * (t + 1) ** 2)


def test_a_lemma_without_iterates_runs_no_step():
    parts = parts_of(method=lines("w = w/norm(w)"), quantity="t", bound="L")
    assert same(parts["step"][KNOWN], one * (L - t))


def test_with_one_component_a_rate_in_each_step_is_a_plain_factor_of_a_lemma():
    keys = {"method": lines("w = 2*w"), "clock": "epochs", "bound": "L**n*norm(w(t))**2 + 1"}
    assert same(quantity_of(SINGLE, **keys), square(w) * (4 - L) - one)


MEAN_ENTRY = "Mean(norm(p(t + 1)[j])**2, (j, 1, n))"
entry = w + basis_vector("p₀") + basis_vector("p₀", DEVIATIONS)


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        (["p[i] = 2*w"], square(entry) * (1 - 1 / n) + square(w) * 4 / n),
        (["p[i] = w", "p[i] = 3*p[i]"], square(entry) * (1 - 1 / n) + square(w) * 9 / n),
        (["p[j] = 2*p[j]"], square(entry) * 4),
        (["p[j] = w", "p[i] = 3*p[i]"], square(w) * (1 + 8 / n)),
    ],
)
def test_a_table_changes_in_the_drawn_entry_or_in_all(step, wanted):
    assert same(quantity_of(method=with_table(*step), quantity=MEAN_ENTRY), wanted)


def test_with_one_component_the_drawn_entry_is_the_table():
    method = lines("p[i] = 2*p[i]", "w = w", start={"p[j]": "w", "q[j]": "w"}, end_epoch=["p[j] = 3*p[j]"])
    found = quantity_of(SINGLE, method=method, quantity=MEAN_ENTRY)
    assert same(found, square(w + basis_vector("p₀")) * 36)


def test_a_table_of_a_game_has_deviations_in_its_own_block():
    steps = Steps(stepwise(method=lines("x = x", "y = y", start={"p[j]": "0*y"})), StepPlan())
    assert same_vector(steps.any_state(steps.problem())["p"], basis_vector("p₀", 1) + basis_vector("p₀", 3))


def test_the_start_has_the_first_step_and_the_share_of_a_batch():
    steps = Steps(stepwise(method=lines("w = w", start={"m": "lr*w"}), schedule="any", batch=2), StepPlan())
    assert same_vector(steps.any_state(steps.problem(), first=True)["m"], start * (Ratio.symbol(FIRST) * 2 / n))


def features_of(plan=None, **keys):
    steps = derived(plan, **keys)
    found = {name[2:-1]: form for name, form in steps.obligations.parts["finish"].items() if name.startswith("V[")}
    return found, steps.problems["finish"]


def test_the_potential_may_hold_how_far_a_table_of_points_is_from_the_solution():
    found, problem = features_of(method=with_table("p[i] = w"), assume=["smooth", "convex", "regulariser"])
    here, best = problem.typical(star + entry), problem.typical(star)
    wanted = {
        "mean ‖p[j] − w*‖²": square(entry),
        "mean ‖∇f(p[j]) − ∇f(w*)‖²": square(here.gradient - best.gradient),
        "mean D(p[j], w*)": here.value - best.value - dot(best.gradient, entry),
    }
    assert all_expanded({name: form for name, form in found.items() if name.startswith("mean")}) == all_expanded(wanted)


def test_the_potential_may_hold_how_far_a_table_of_gradients_is_from_those_at_the_solution():
    found, problem = features_of(method=with_table("p[i] = grad(w)", start="0*w"), assume=CONVEX)
    assert list(found) == ["⟨w − w*, w − w*⟩", "the gap", "mean ‖p[j] − ∇f(w*)‖²"]
    assert same(found["mean ‖p[j] − ∇f(w*)‖²"], square(entry - w - problem.typical(star).gradient))


@pytest.mark.parametrize(
    "keys",
    [
        {"method": with_table("p[i] = w")},
        {"method": lines("x = x", "y = y", start={"p[j]": "x"}), "assume": ["monotone"], "quantity": "0"},
    ],
)
def test_a_table_gives_no_feature_without_a_minimiser(keys):
    assert not any("p[j]" in name for name in features_of(**keys)[0])


@pytest.mark.parametrize(
    ("quantity", "assume", "held"),
    [
        ("Sum(F(w(k)), (k, 0, T))", ["bounded-below"], True),
        ("Sum(F(w(k)), (k, 0, T))", [], False),
        ("Sum(F(w(k)), (k, 1, T))", ["bounded-below"], False),
        ("F(w(T))", ["bounded-below"], False),
    ],
)
def test_the_potential_of_a_sum_with_a_last_term_may_hold_the_infimum(quantity, assume, held):
    assert ("the infimum" in features_of(quantity=quantity, assume=assume)[0]) == held


SHIFTED = {"method": "sgd-momentum", "assume": CONVEX}


def test_the_potential_may_hold_the_gap_at_a_shifted_point():
    found, problem = features_of(StepPlan(shift=lr * beta), **SHIFTED)
    assert same(found["the shifted gap"], problem.mean.find(star + w + m * lr * beta).value - scalar("F(w*)"))


@pytest.mark.parametrize(
    ("shift", "keys"),
    [
        (now, {}),
        (eta, {"schedule": "any"}),
        (1 / beta, {}),
        (L, {"method": "sgd"}),
        (L, {"assume": ["smooth"]}),
        (L, {"assume": [*CONVEX, "regulariser"]}),
        (L, {"method": lines("x = x", "y = y", start={"m": "x"}), "assume": ["smooth", "monotone"]}),
    ],
)
def test_a_shift_must_last_and_needs_a_buffer_and_a_plain_gap(shift, keys):
    with refused("a shifted gap"):
        derived(StepPlan(shift=shift), **SHIFTED | keys)


def test_the_momentum_of_a_method_is_read_from_its_next_step():
    method = lines("m = k*m + grad(w)", "w = w - lr*m", start={"m": "0", "other": "0*w"})
    assert Steps(stepwise(method=method), StepPlan()).momentum() == (now + 1, -lr * (now + 1))


GROWING = {"method": lines("w = w"), "assume": CONVEX, "quantity": "Sum(F(w(k)), (k, 1, T))"}


def test_a_growing_potential_has_the_growth_that_is_still_to_come():
    steps = derived(StepPlan(growth=1 + L), **GROWING)
    powers = {atom.arguments: name for name, atom in steps.symbols.atoms.items()}
    whole, left = (Ratio.symbol(powers[1 + L, exponent]) for exponent in (T, T - now - 1))
    parts, atom = steps.obligations.parts, steps.symbols.atoms[repr(left)]
    assert (atom.below, atom.above) == ((ONE,), (whole,))
    assert same(parts["start"][DISTANCE], square(start) * -whole)
    assert same(parts["step"][DISTANCE], square(w) * (left * (1 + L) - left))
    assert same(parts["finish"][DISTANCE], square(w))


@pytest.mark.parametrize(
    ("growth", "keys"),
    [
        (L, {}),
        (ONE / 2, {}),
        (1 + now, {}),
        (1 + eta, {"schedule": "any"}),
        (1 + beta**2, {}),
        (1 + L, {"quantity": "F(w(T))"}),
    ],
)
def test_a_growth_must_last_and_be_at_least_1(growth, keys):
    with refused("a growth that may be below 1"):
        derived(StepPlan(growth=growth), **GROWING | keys)


def test_an_exponential_is_a_growth_only_if_its_exponent_is_not_negative():
    plan = StepPlan(growth=Ratio.symbol("_exp0"))
    assert derived(plan, **GROWING, bound="exp(L*T)").weights[T] == 1
    with refused("a growth that may be below 1"):
        derived(plan, **GROWING, bound="exp((L - 1)*T)")


def test_a_first_step_that_is_set_apart_takes_the_place_of_the_start():
    plan = StepPlan(first_apart=True, features=Features(time_degree=1))
    method = lines("m = m + w - w_star", "w = w + k*m", start={"m": "0*w"})
    parts = parts_of(plan, method=method, assume=CONVEX, bound="L**T*norm(w(0))**2")
    assert list(parts) == ["first step", "step", "the factor", "finish"]
    first, step = parts["first step"], parts["step"]
    assert same(first[KNOWN], square(star + start) * L)
    assert same(first[DISTANCE], square(start) * -4) and same(first[f"{DISTANCE} t^1"], square(start) * -4)
    after = w + (m + w) * (now + 2)
    assert same(step[f"{DISTANCE} t^1"], square(w) * L * (now + 1) - square(after) * (now + 2))


def test_no_obligation_is_left_with_the_batch():
    parts = parts_of(StepPlan(first_apart=True), assume=CONVEX)
    blocks = {a.block for forms in parts.values() for form in forms.values() for a, _ in form.entries()}
    assert blocks == {0, DEVIATIONS}
