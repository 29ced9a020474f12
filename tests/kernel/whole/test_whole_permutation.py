"""Each order gives the facts of docs/whole-proofs.md and no others, and their constants hold for real permutations."""

import itertools
from dataclasses import replace
from fractions import Fraction

import pytest
from by_hand import L, all_expanded, by_name, claim_of, mu, n, one, refused

from shufflecheck.kernel.gram.linear import Basis, basis_vector, dot, square
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.motion import Frame
from shufflecheck.kernel.whole.permutation import bounded_sums, component_facts, order_facts
from shufflecheck.kernel.whole.problem import DEVIATIONS, curvature_facts
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.language.orders import Law, OrderKind

s, G = Ratio.symbol("s"), Ratio.symbol("G")
w, xi, N, u = map(basis_vector, ("the iterate", "ξ", "N", "u"))


def frame_of(anchor="start", **keys):
    return Frame(Induction(claim_of(**keys), Features()), anchor)


@pytest.mark.parametrize("share", [s, None])
@pytest.mark.parametrize(
    ("order", "anchor", "uniform", "independent"),
    [
        ("rr", "start", True, ["w − w*", "∇F(a)"]),
        ("rr", "solution", True, ["w − w*", "∇F(a)"]),
        ("so", "solution", True, ["∇F(a)"]),
        ("flip-flop", "solution", True, ["∇F(a)"]),
        ("so", "start", False, []),
        ("flip-flop", "start", False, []),
        ("ig", "solution", False, []),
        ("fixed", "solution", False, []),
        ("any", "solution", False, []),
    ],
)
def test_a_permutation_is_uniform_only_given_what_it_has_not_moved(order, anchor, uniform, independent, share):
    frame = frame_of(anchor, order=order, batch=2, assume=["convex"])
    variance = square(frame.problem.deviation(frame.anchor))
    if uniform:
        of_sum, of_draw = (1 / (2 * n) if share is None else (s - s**2) * (1 / n + 2 / n**2)), ONE
    else:
        of_sum, of_draw = (ONE / 4 if share is None else s - s**2), n / 2
    wanted = {"size of N": variance * of_sum - square(N), "size of ξ": variance * of_draw - square(xi)}
    vectors = {"w − w*": w, "∇F(a)": frame.anchor.gradient}
    for name, (letter, noise) in itertools.product(independent, (("N", N), ("ξ", xi))):
        wanted[f"unbiased[{letter}; {name}]"] = dot(noise, vectors[name])
    facts = list(order_facts(frame, anchor, {"N": N}, share, one_draw=True))
    assert by_name(facts) == all_expanded(wanted)
    assert all(fact.equation == fact.name.startswith("unbiased") for fact in facts)
    without_draw = order_facts(frame, anchor, {"N": N}, share, one_draw=False)
    assert list(by_name(without_draw)) == [fact.name for fact in facts if "ξ" not in fact.name]


@pytest.mark.parametrize("order", ["rr", "any"])
@pytest.mark.parametrize("deviations", [(1, -1), (2, -1, -1), (1, 1, -1, -1)])
def test_the_bound_on_the_noise_holds_for_real_permutations_and_is_attained(order, deviations):
    frame, count = frame_of(order=order), len(deviations)
    variance, pair = Fraction(sum(d * d for d in deviations), count), (Basis("ξ(w₀)", DEVIATIONS),) * 2
    slacks = []
    for steps in range(1, count):
        squares = [Fraction(sum(drawn[:steps]), count) ** 2 for drawn in itertools.permutations(deviations)]
        real = sum(squares) / len(squares) if order == "rr" else max(squares)
        for share in (Ratio.of(Fraction(steps, count)), None):
            size = next(order_facts(frame, "start", {"N": N}, share, one_draw=False))
            slacks.append((Ratio.of(size.form.entries()[pair]).at("n", count) * variance - real).number)
    assert min(slacks) >= 0
    assert (0 in slacks) == (order == "any" or count == 2)


@pytest.mark.parametrize(("later", "uniform"), [((Law.REPEAT, Law.REVERSE), True), ((Law.ADVERSARY,), False)])
def test_a_later_epoch_is_uniform_only_if_it_comes_from_a_shuffle(later, uniform):
    claim = replace(claim_of(assume=["convex"]), order=OrderKind("mixed", "", (Law.SHUFFLE,), later))
    facts = order_facts(Frame(Induction(claim, Features()), "solution"), "solution", {"N": N}, s, one_draw=False)
    assert any(fact.equation for fact in facts) == uniform


def test_a_game_has_these_facts_for_x_and_for_y():
    frame, dual = frame_of(method="sgda"), basis_vector("N′", 1)
    found = by_name(order_facts(frame, "start", {"N": N, "N′": dual}, None, one_draw=False))
    wanted = {}
    for block, (prime, noise) in enumerate((("", N), ("′", dual))):
        wanted[f"size of N{prime}"] = square(basis_vector("ξ(w₀)", block + DEVIATIONS)) / (2 * n) - square(noise)
        wanted[f"unbiased[N{prime}; ∇F(a){prime}]"] = dot(noise, basis_vector("∇F(w₀)", block))
    assert found == all_expanded(wanted)


def test_a_sum_of_bounded_gradients_is_bounded_if_all_its_parts_are_summed():
    frame, E = frame_of(assume=["bounded-gradient"]), basis_vector("E")
    at_anchor, here = frame.component.samples[0], frame.component.at(u)
    change = here.gradient - at_anchor.gradient
    gradients = [at_anchor.gradient + change * 3, here.gradient + basis_vector("not summed")]
    total = frame.anchor.gradient * s + N + E * 3
    wanted = {"sum of gradients 1": one * (s * G) ** 2 - square(total)}
    for sample in (at_anchor, here):
        wanted[f"Cauchy–Schwarz[sum 1; {sample.name}; +1]"] = one * s * G**2 - dot(total, sample.gradient)
        wanted[f"Cauchy–Schwarz[sum 1; {sample.name}; -1]"] = one * s * G**2 + dot(total, sample.gradient)
    assert by_name(bounded_sums(frame, {"N": N, "ΣΔ∇f(p1)": E}, s, gradients)) == all_expanded(wanted)


def test_a_sum_of_gradients_has_no_bound_without_that_assumption():
    frame = frame_of(parameters=["G"], bound="G")
    assert not list(bounded_sums(frame, {"N": N}, s, [frame.component.samples[0].gradient]))


@pytest.mark.parametrize("values", [False, True])
def test_a_component_has_its_curvature_and_its_values_only_on_request(values):
    frame = frame_of(assume=["smooth", "strongly-convex"])
    wanted = by_name(curvature_facts("f", mu, L, frame.component.samples[0], frame.component.at(u)))
    found = {name: form for name, form in by_name(component_facts(frame, values)).items() if "[f" in name}
    assert found == {name: form for name, form in wanted.items() if values or name.startswith("curvature")}
    with refused("f at a further point"):
        frame.component.at(N)


@pytest.mark.parametrize("batch", [1, 2, "b"])
def test_a_batch_meets_no_assumption_on_each_component_but_the_bound_on_its_gradient(batch):
    """The mean of two gradients of norm at least 1 may be 0."""
    frame = frame_of(assume=["bounded-gradient", "1 <= norm(grad_f(j, w))**2", "F(w) <= 0"], batch=batch)
    squared = square(frame.anchor.gradient + xi)
    wanted = {"component's bounded-gradient 1[a]": one * G**2 - squared}
    if batch == 1:
        wanted["component's assumption 2[a]"] = squared - one
    assert by_name(component_facts(frame, values=False)) == all_expanded(wanted)
