"""The obligations of one epoch are those that are written out by hand, and what an epoch cannot show is refused."""

import pytest
from by_hand import L, T, all_expanded, claim_of, eta, n, now, one, refused, same

from shufflecheck.kernel.gram.linear import Form, Vector, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.epoch import POSITION, EpochPlan, derive
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.system import KNOWN

w, star, g, xi, N = map(basis_vector, ("the iterate", "w*", "∇F(w₀)", "ξ", "N"))
e, E, own, ahead = map(basis_vector, ("Δ∇f(p1)", "ΣΔ∇f(p1)", "w̃", "w⁺ − a"))
position, sigma, G = map(Ratio.symbol, (POSITION, "sigma", "G"))
h = 1 / n
s = position * (1 - h)
moved = (g * s + N + E) * -eta
"""By SGD, since the epoch's start."""
stepped = moved - (g + xi + e) * (eta * h)
whole_move = (g + E) * -eta
CONVEX = {"assume": ["smooth", "convex"]}
DISTANCE, SUM = "V[⟨w − w*, w − w*⟩]", "⟨ΣΔ∇f(p1), ΣΔ∇f(p1)⟩"


def derived(plan=None, **keys):
    return derive(claim_of(**keys), plan or EpochPlan()).origin


def parts_of(plan=None, **keys):
    return derived(plan, **keys).obligations.parts


def degrees(parts):
    """Of P in s, for each feature."""
    return {name[2:-5]: int(name[-1]) for name in parts if name.startswith("P[")}


def facts(parts):
    return {name.split(": ")[1][:-2] for name in parts if name.startswith("step: ")}


def test_the_inner_potential_falls_in_each_step_and_pays_for_the_epoch():
    induction = derived(EpochPlan(noise=True))
    step, epoch = (induction.obligations.parts[name] for name in ("step", "epoch"))
    features = {
        SUM: (square(E), square(E + e * h), square(E), Form()),
        "⟨N, N⟩": (square(N), square(N + xi * h), Form(), Form()),
        "⟨∇F(a), ∇F(a)⟩": (square(g),) * 4,
    }
    for name, (before, after, last, first) in features.items():
        for k in range(3):
            assert same(step[f"P[{name}] s^{k}"], (before * s**k - after * (s + h) ** k) * n)
            assert same(epoch[f"P[{name}] s^{k}"], last - first * 0**k)
    assert induction.obligations.unknowns[f"P[{SUM}] s^1"].independent_of == {POSITION}
    assert induction.obligations.unknowns["step: size of N 0"].independent_of == {POSITION}


def test_the_potential_after_an_epoch_is_at_most_the_factor_times_that_before():
    parts = parts_of(EpochPlan(features=Features(time_degree=1)), **CONVEX, bound="L**T")
    before, after = square(w), square(w + whole_move)
    assert same(parts["epoch"][DISTANCE], before * L - after)
    assert same(parts["epoch"][f"{DISTANCE} t^1"], before * L * now - after * (now + 1))
    assert same(parts["epoch"][KNOWN], Form())


IN_EACH_STEP = EpochPlan(anchor="solution", moving="slots", degree=0)


def test_a_factor_in_each_step_multiplies_the_inner_potential():
    parts = parts_of(IN_EACH_STEP, **CONVEX, bound="L**(n*T)")
    name = "P[⟨w̃, w̃⟩] s^0"
    assert same(parts["step"][name], (square(own) * L - square(own - (xi + e) * eta * h)) * n)
    assert same(parts["opening"][name], -square(w)) and same(parts["opening"][DISTANCE], square(w))
    assert same(parts["epoch"][name], square(own)) and same(parts["epoch"][DISTANCE], -square(own))
    assert "convex 4[]" in facts(parts["step"])


def test_the_opening_knows_nothing_of_where_the_epoch_ends():
    opening = parts_of(EpochPlan(compare_with=("end",)), bound="L**(n*T)")["opening"]
    assert same(opening["P[⟨w⁺ − a, w⁺ − a⟩] s^0"], -square(ahead))


@pytest.mark.parametrize("lemma", [True, False])
def test_a_lemma_with_such_a_factor_has_its_own_terms_in_place_of_the_potential(lemma):
    quantity, bound = ("norm(w(t + 1))**2", "L**n*norm(w(t))**2")
    if not lemma:
        quantity, bound = ("norm(w(T))**2", "L**(n*T)*norm(w(0))**2")
    parts = parts_of(IN_EACH_STEP, **CONVEX, quantity=quantity, bound=bound)
    assert same(parts["opening"][KNOWN], square(star + w) * int(lemma))
    assert same(parts["epoch"][KNOWN], square(star + own) * -int(lemma))


@pytest.mark.parametrize(
    ("plan", "keys", "factor"),
    [
        (EpochPlan(), {"bound": "exp(-L*T)"}, "1 - L"),
        (EpochPlan(linear_rate=False), {"bound": "exp(-L*T)"}, "exp"),
        (EpochPlan(), {"quantity": "F(w(t + 1))", "bound": "exp(-L)**n*F(w(t))"}, "exp"),
    ],
)
def test_a_linear_rate_stands_in_for_an_exponential_one_on_request(plan, keys, factor):
    induction = derived(plan, **keys)
    assert induction.goal.factor == (induction.symbols.exp(-L) if factor == "exp" else 1 - L)


DOUBLING = {"step": ["w = w - lr*grad(w)"], "end_epoch": ["w = 2*w"]}


@pytest.mark.parametrize(
    ("iterate", "vector"),
    [
        ("w(t)", w),
        ("w(t, 0)", w),
        ("w(t, n)", w + whole_move),
        ("w(t + 1)", (w + whole_move) * 2),
        ("w(t + 1, 0)", (w + whole_move) * 2),
    ],
)
def test_the_lines_that_end_an_epoch_come_after_its_last_step(iterate, vector):
    parts = parts_of(method=DOUBLING, quantity=f"norm({iterate})**2", bound="0")
    assert same(parts["epoch"][KNOWN], -square(vector)) and same(parts["step"][KNOWN], Form())


@pytest.mark.parametrize(
    ("quantity", "share"),
    [
        ("Mean(norm(w(t, i) - w(t))**2, (i, 0, n - 1))", square(moved)),
        ("3*Sum(norm(w(t, i) - w(t, 0))**2, (i, 1, n))", square(stepped) * 3 * n),
        ("Mean(i*dot(w(t, i - 1), w(t + 1)), (i, 1, n))", dot(w + moved, w + ahead) * (s * n + 1)),
    ],
)
def test_a_mean_over_the_steps_is_paid_in_each_step(quantity, share):
    parts = parts_of(EpochPlan(compare_with=("end",)), quantity=quantity, bound="L")
    assert same(parts["step"][KNOWN], -share) and same(parts["epoch"][KNOWN], one * L)


def test_a_mean_over_the_components_is_paid_by_the_epoch():
    parts = parts_of(quantity="Mean(f(j, w(t)), (j, 1, n))", bound="0")
    assert same(parts["epoch"][KNOWN], -scalar("F(w₀)"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"order": "iid"}, "without epochs of permutations"),
        ({"clock": "steps"}, "without epochs of permutations"),
        ({"quantity": "Max(F(w(t, i)), (i, 1, n))"}, "a Max inside an epoch"),
        ({"quantity": "Sum(F(w(t, i)), (i, 0, n))"}, "a Sum inside an epoch"),
        ({"quantity": "Sum(F(w(t, i - 2)), (i, 2, n + 1))"}, "a Sum inside an epoch"),
        ({"quantity": "Sum(F(w(t, i)), (i, 1, n))", "batch": 2}, "a Sum inside an epoch"),
        ({"quantity": "Sum(dot(w(t, i), w(t + 1)), (i, 1, n))"}, "does not hold"),
        ({"quantity": "F(w(t))", "method": {"step": ["w = w - sqrt(1 - t)*lr*grad(w)"]}}, "a root that changes"),
    ],
)
def test_what_an_epoch_cannot_show_is_refused(keys, message):
    with refused(message):
        derived(**keys)


def test_the_values_of_the_components_add_up_to_those_of_the_mean():
    plan = EpochPlan(anchor="start", compare_with=("end", "solution"))
    induction = derived(plan, **CONVEX)
    step, epoch = (induction.obligations.parts[name] for name in ("step", "epoch"))
    (component,) = induction.problems["step"].further
    ends = {"end": (w + ahead, w + whole_move), "solution": (Vector(), Vector())}
    for name, (in_step, in_epoch) in ends.items():
        sample, mean = component.find(star + in_step), induction.problems["epoch"].mean.find(star + in_epoch)
        assert same(step[f"P[f at the {name}] s^0"], -(sample.value - scalar("f(a)") - dot(g + xi, in_step - w)))
        assert same(epoch[f"P[f at the {name}] s^0"], mean.value - scalar("F(w₀)") - dot(g, in_epoch - w))
    assert same(step["P[⟨w⁺ − a, w⁺ − a⟩] s^1"], -square(ahead))
    assert same(epoch["P[⟨w⁺ − a, w⁺ − a⟩] s^1"], square(whole_move))
    assert same_vector(component.find(star + w + ahead).gradient, g + xi + e + basis_vector("Δ∇f(end)"))
    assert same_vector(component.find(star).gradient, g + xi + basis_vector("Δ∇f(solution)"))


def test_only_a_solution_that_the_claim_speaks_of_is_compared_with():
    with refused("a solution that the claim does not speak of"):
        derived(EpochPlan(compare_with=("solution",)))


def test_the_frozen_path_moves_from_the_anchor_by_the_gradients_there():
    plan = EpochPlan(anchor="solution", frozen_path=True)
    (component,) = derived(plan, assume=["smooth", "convex", "regulariser"]).problems["step"].further
    assert same_vector(component.samples[-1].point, star - (basis_vector("∇F(w*)") * s + N) * eta)


def test_the_squares_of_the_deviations_add_up_to_at_most_the_variance():
    parts, total = parts_of(EpochPlan(noise=True)), scalar("Σ ‖ξ‖²")
    assert same(parts["step"]["P[‖ξ‖²] s^0"], -square(xi)) and same(parts["epoch"]["P[‖ξ‖²] s^0"], total)
    assert same(parts["epoch"]["epoch: mean of ‖ξ‖²"], total - square(basis_vector("ξ(w₀)", 2)))


def test_jensens_inequality_ties_a_sum_to_the_sum_of_its_squares():
    parts, total = parts_of(EpochPlan(jensen=True, degree=1)), scalar("Σ ΣΔ∇f(p1)")
    step, epoch = parts["step"], parts["epoch"]
    assert same(step["P[ΣΔ∇f(p1)] s^1"], (total * s - (total + square(e) * h) * (s + h)) * n)
    assert same(step["step: Jensen[ΣΔ∇f(p1)] 0"], square(E) - total * s)
    assert same(step["step: squares[ΣΔ∇f(p1)] 0"], -total)
    assert same(epoch["epoch: Jensen[ΣΔ∇f(p1)]"], square(E) - total)


FIXED = ["⟨∇F(a), ∇F(a)⟩", "⟨ξ(a), ξ(a)⟩"]
MOVING = [SUM, "⟨∇F(a), ΣΔ∇f(p1)⟩"]
WITH_NOISE = ["⟨N, N⟩", "⟨∇F(a), N⟩", "⟨N, ΣΔ∇f(p1)⟩"]


@pytest.mark.parametrize(
    ("plan", "fixed", "others"),
    [
        (EpochPlan(degree=0), 0, dict.fromkeys(MOVING, 0)),
        (EpochPlan(degree=1), 2, dict.fromkeys(MOVING, 1)),
        (EpochPlan(noise=True), 3, dict.fromkeys(MOVING + WITH_NOISE, 2) | {"‖ξ‖²": 0}),
        (EpochPlan(jensen=True, compare_with=("start",)), 3, {"ΣΔ∇f(p1)": 2, "f at the start": 0}),
    ],
)
def test_a_plan_sets_the_features_of_the_inner_potential_and_their_degrees(plan, fixed, others):
    """A stored proof names these unknowns."""
    assert degrees(parts_of(plan)["step"]) == dict.fromkeys(FIXED, fixed) | others


def test_the_inner_potential_may_hold_the_constants_of_a_steps_facts():
    step = parts_of(EpochPlan(degree=1), assume=["bounded-gradient"])["step"]
    assert same(step["P[G^2] s^1"], one * -(G**2))


@pytest.mark.parametrize(
    ("features", "bound", "held"),
    [(Features(), "1", False), (Features(), "L**T", True), (Features(time_degree=1), "1", True)],
)
def test_a_potential_that_shrinks_or_grows_may_hold_the_noise(features, bound, held):
    assert (
        derived(EpochPlan(features=features), assume=["smooth", "variance"], bound=bound).constants == [sigma**2] * held
    )


@pytest.mark.parametrize(
    ("degree", "of_inequality", "of_equation"),
    [(0, [ONE], [1 - position, position]), (3, *[[(1 - position) ** 2, position * (1 - position), position**2]] * 2)],
)
def test_a_multiplier_is_a_polynomial_in_the_position_with_nonnegative_terms(degree, of_inequality, of_equation):
    obligations = derived(EpochPlan(degree=degree), order="rr").obligations
    share = s * (1 - s) * (n + 2) / n**2 if degree else 1 / (2 * n)
    size = square(basis_vector("ξ(w₀)", 2)) * share - square(N)
    for fact, form, terms in (("size of N", size, of_inequality), ("unbiased[N; ∇F(a)]", dot(N, g), of_equation)):
        found = {name: part for name, part in obligations.parts["step"].items() if fact in name}
        assert all_expanded(found) == all_expanded({f"step: {fact} {k}": form * -term for k, term in enumerate(terms)})
        assert all(obligations.unknowns[name].nonnegative == (fact == "size of N") for name in found)


PLAIN = {"size of N", "curvature[f; a; p1]"}
EXTRAGRADIENT = {"step": ["w = w - lr*grad(w - lr*grad(w))"]}
FULL_GRADIENT = {"step": ["w = w - lr*(grad(w) + grad_F(w))"]}
PROXIMAL = {"step": ["w = prox(lr, w - lr*grad(w))"]}
COUNTING = {"start": {"m": "0"}, "step": ["m = m + share*grad(w)", "w = w - lr*grad(w)"]}
WITH_DRIFT = {"start": {"m": "0*w"}, "step": ["m = m + lr*grad_F(w)", "w = w - lr*grad(w)"]}


@pytest.mark.parametrize(
    ("plan", "keys", "fact"),
    [
        (EpochPlan(noise=True), {}, "size of ξ"),
        (EpochPlan(), {"method": EXTRAGRADIENT}, "size of ξ"),
        (EpochPlan(), {"method": WITH_DRIFT}, "size of ξ"),
        (EpochPlan(), {"quantity": "Mean(norm(w(t, i))**2, (i, 1, n))"}, "size of ξ"),
        (EpochPlan(compare_with=("start",)), {}, "interpolation[f; a; p1]"),
        (EpochPlan(frozen_path=True), {}, "interpolation[f; a; p1]"),
        (EpochPlan(), {"method": FULL_GRADIENT}, "curvature[F; w₀; p1]"),
        (EpochPlan(), {"assume": ["bounded-gradient"]}, "sum of gradients 1"),
        (
            EpochPlan(anchor="solution"),
            {"method": PROXIMAL, "assume": ["smooth", "convex", "regulariser"]},
            "interpolation[ψ; w*; q1]",
        ),
    ],
)
def test_a_step_has_a_further_fact_where_it_can_use_it(plan, keys, fact):
    assert fact in facts(parts_of(plan, order="any", **keys)["step"])


@pytest.mark.parametrize("assume", [["smooth", "variance"], ["smooth", "convex", "regulariser"]])
def test_a_plain_step_needs_only_the_size_of_the_noise_and_the_curvature(assume):
    plan = EpochPlan(anchor="solution" if "convex" in assume else "start")
    assert facts(parts_of(plan, order="any", assume=assume)["step"]) == PLAIN


def test_the_sum_of_gradients_that_is_bounded_is_the_methods():
    step = parts_of(EpochPlan(degree=1), assume=["bounded-gradient"])["step"]
    assert same(step["step: sum of gradients 1 0"], square(g * s + N + E) - one * (s * G) ** 2)


@pytest.mark.parametrize(("method", "skipped"), [("sgd", True), (DOUBLING, False), ("smg", False), (COUNTING, False)])
def test_an_epoch_with_a_step_of_0_is_left_out_only_if_it_moves_nothing(method, skipped):
    induction = derived(method=method, schedule="any", quantity="mean-grad-sq", bound="0")
    assert induction.symbols.box.positive(eta) == skipped


@pytest.mark.parametrize(
    ("quantity", "degree", "bounded"),
    [("mean-grad-sq", 1, True), ("mean-grad-sq", 0, False), ("last-grad-sq", 1, False)],
)
def test_a_sum_with_a_potential_in_time_knows_that_its_ticks_come_before_the_end(quantity, degree, bounded):
    symbols = derived(EpochPlan(features=Features(time_degree=degree)), quantity=quantity).symbols
    assert (Condition(T - 1 - now) in symbols.conditions) == bounded
