"""The state inside an epoch is the one that is summed up by hand, and a wrong description is refused."""

import pytest
from by_hand import beta, claim_of, eta, n, refused, same

from shufflecheck.kernel.gram.linear import Basis, Vector, basis_vector, same_vector, square
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.motion import Description, Frame, Motion
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio

s, r = Ratio.symbol("s"), Ratio.symbol("r")
w, m, star, g, xi, N = map(basis_vector, ("the iterate", "m₀", "w*", "∇F(w₀)", "ξ", "N"))
e, E, own = map(basis_vector, ("Δ∇f(p1)", "ΣΔ∇f(p1)", "w̃"))
CONVEX = {"assume": ["smooth", "convex"]}


def induction_of(**keys):
    return Induction(claim_of(**keys), Features())


def dual(name):
    return basis_vector(name, 1)


def equal(found, wanted):
    return found.keys() == wanted.keys() and all(same_vector(found[name], wanted[name]) for name in found)


def described(anchor="start", moving="sums", **keys):
    induction = induction_of(**keys)
    description = Description(induction, anchor, moving)
    return description.state(Frame(induction, anchor), s, description.unknown_sums())


@pytest.mark.parametrize(("anchor", "point", "gradient"), [("start", star + w, g), ("solution", star, Vector())])
def test_a_component_deviates_from_the_mean_at_the_anchor(anchor, point, gradient):
    frame = Frame(induction_of(**CONVEX), anchor)
    (sample,) = frame.component.samples
    assert same_vector(sample.point, point) and same_vector(sample.gradient, gradient + xi)
    assert list(frame.gradients) == ["∇F(a)"] * bool(gradient)
    assert same_vector(frame.offsets["w − w*"][0], w)


def test_a_game_has_a_variance_for_x_and_one_for_y():
    frame = Frame(induction_of(method="sgda"), "start")
    for block, name in enumerate(("ξ(a)", "ξ(a)′")):
        deviations = basis_vector("ξ(w₀)", block + 2)
        assert same(frame.variance(block), square(deviations))
        assert same_vector(frame.deviations[name][0], deviations) and frame.deviations[name][1] == block + 2


def test_a_further_gradient_of_a_step_is_measured_from_the_one_before():
    frame = Frame(induction_of(method={"step": ["w = grad(2*w) + 0*grad(3*w)", "w = grad(w)"]}), "start")
    assert same_vector(frame.step({"w": w})["w"], g + xi + e + basis_vector("Δ∇f(p2)") + basis_vector("Δ∇f(p3)"))


def test_a_slot_that_adds_up_gradients_is_a_sum():
    total = g * s + N + E
    wanted = {"w": w - (m * beta * s + total * (1 - beta)) * eta, "m": m, "v": basis_vector("v₀") + total}
    assert equal(described(method="smg"), wanted)


def test_each_iterate_of_a_game_has_sums_of_its_own():
    ascent = dual("∇F(w₀)") * s + dual("N′") + dual("ΣΔ∇f(p1)′")
    wanted = {"x": w - (g * s + N + E) * (eta / r), "y": dual("the iterate") + ascent * eta}
    assert equal(described(method="sgda"), wanted)


@pytest.mark.parametrize(
    ("anchor", "moving", "wanted"),
    [
        ("solution", "sums", star + w - (N + E) * eta),
        ("solution", "slots less noise", star + own - N * eta),
        ("solution", "slots", star + own),
        ("start", "slots less noise", star + w + own - (g * s + N) * eta),
    ],
)
def test_a_slot_may_have_a_vector_of_its_own(anchor, moving, wanted):
    assert same_vector(described(anchor, moving, **CONVEX)["w"], wanted)


def test_a_slot_that_is_no_sum_of_small_terms_has_a_vector_of_its_own():
    assert equal(described(method="ssmg"), {"w": w + own, "m": basis_vector("m̃")})


def test_a_slot_that_follows_only_itself_keeps_its_noise():
    assert same_vector(described(method={"step": ["w = w - lr*(grad(w) + w)"]})["w"], w + own - (g * s + N) * eta)


def test_a_slot_that_follows_another_keeps_no_noise_apart():
    method = {"start": {"m": "0*w"}, "step": ["m = m + lr*grad(w)", "w = w - lr*(grad(w) + m)"]}
    assert same_vector(described(method=method)["w"], w + own)


@pytest.mark.parametrize(
    ("drift", "noise", "change", "idle"),
    [
        (eta, eta * beta, eta**2, True),
        (eta + 1, eta, eta, False),
        (eta, ONE, eta, False),
        (eta, eta, eta - 1, False),
        (eta, eta, eta / (eta + beta), False),
    ],
)
def test_a_slot_is_idle_if_all_its_speeds_vanish_with_the_step(drift, noise, change, idle):
    assert Motion(g * drift, noise, {Basis("e"): change}).idle is idle


def test_a_slot_with_a_vector_of_its_own_is_not_known_to_be_idle():
    assert Motion(Vector(), ZERO, None).idle is False


def test_a_step_adds_the_deviation_to_the_noise_and_the_change_to_its_sum():
    induction = induction_of()
    description = Description(induction, "start", "sums")
    assert equal(description.increments(Frame(induction, "start")), {"N": xi, "ΣΔ∇f(p1)": e})


def test_a_slots_own_vector_takes_up_what_the_sums_leave():
    induction, wanted = induction_of(**CONVEX), basis_vector("wanted")
    description = Description(induction, "solution", "slots less noise")
    sums = description.matched(Frame(induction, "solution"), s, description.unknown_sums(), {"w": wanted})
    assert equal(sums, {"N": N, "w̃": wanted - star + N * eta})


def test_a_description_that_misses_one_slot_is_refused():
    induction = induction_of(method="smg")
    description, frame = Description(induction, "start", "sums"), Frame(induction, "start")
    sums = description.unknown_sums()
    state = description.state(frame, s, sums)
    assert equal(description.matched(frame, s, sums, state), sums)
    with refused("not a sum of its steps"):
        description.matched(frame, s, sums, state | {"v": state["v"] + g / n})
