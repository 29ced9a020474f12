"""What depends on a fresh batch or on a component is kept apart from its mean, and what depends on both is refused."""

import pytest
from by_hand import L_F, L, all_expanded, by_name, claim_of, eta, mu, n, one, refused, same

from shufflecheck.kernel.gram.linear import basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.draw import BATCH, DRAWN, DRAWN_BEFORE, Draw, at_the_draw, has_part, in_components
from shufflecheck.kernel.whole.problem import COMPONENT, DEVIATIONS, curvature_facts, unknown
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.evaluate import PAST

u, v, y, star = basis_vector("u"), basis_vector("v"), basis_vector("y", 1), basis_vector("w*")
own, random = basis_vector("z", DEVIATIONS), basis_vector("z", BATCH)
"""One function with mean 0, of a uniform component and of the drawn one."""
GAME = {"method": "sgda", "quantity": "norm(x(T))**2"}


def draw_of(*assume, single=False, quadratic=False, noiseless=False, **keys):
    return Draw(Symbolic(claim_of(assume=list(assume), order="iid", **keys)), single, quadratic, noiseless)


def above_tangent(i, j):
    return i.value - j.value - dot(j.gradient, i.point - j.point)


def test_each_kind_of_part_has_a_block_for_x_and_one_for_y():
    for kind, blocks in ((DEVIATIONS, [2, 3]), (BATCH, [4, 5])):
        assert [block for block in range(7) if has_part(u + basis_vector("z", block), kind)] == blocks
    assert same_vector(at_the_draw(unknown("z", (0, 1, 2, 3)) * L), unknown("z", (0, 1, 4, 5)) * L)


def test_products_in_the_batch_are_a_share_of_those_in_the_components():
    share, other = Ratio.symbol("c"), basis_vector("other", DEVIATIONS + 1)
    form = square(u + own * 2 + random * 3 + at_the_draw(other)) + one
    wanted = square(u) + square(own) * (4 + 9 * share) + square(other) * share + one
    assert same(in_components(form, share), wanted)
    assert same(in_components(dot(u + random, u) + square(random) + square(v), ONE), square(u + own) + square(v))
    assert same(in_components(square(u + own), share), square(u + own))


@pytest.mark.parametrize(("keys", "blocks"), [({}, (0, 4)), (GAME, (0, 1, 4, 5))])
def test_a_gradient_is_random_exactly_if_its_point_is(keys, blocks):
    draw = draw_of("smooth", **keys)
    first, fixed, moved = draw.at(u), draw.at(v), draw.at(u + random)
    assert same_vector(fixed.gradient - first.gradient, unknown("Δ∇F(p1)", draw.blocks))
    assert same_vector(moved.gradient - first.gradient, unknown("Δ∇F(p2)", blocks))
    assert draw.mean.samples == [first, fixed, moved]
    assert draw.at(u + random) is moved and draw.at(v) is fixed


def test_the_primal_function_has_a_random_gradient_at_a_random_point():
    draw = draw_of("smooth", **GAME)
    first, moved = draw.envelope_at(u), draw.envelope_at(u + random)
    assert same_vector(moved.gradient - first.gradient, unknown("Δ∇Φ(p1)", (0, 4)))


@pytest.mark.parametrize(("point", "blocks"), [(u, (0,)), (u + random, (0, 4))])
def test_the_subgradient_of_a_prox_is_random_exactly_if_its_argument_is(point, blocks):
    draw = draw_of("regulariser")
    draw.psi(v), draw.psi(-v)
    after, subgradient = draw.prox(eta, point), unknown("∂ψ(q2)", blocks)
    sample = draw.regulariser.find(after)
    assert same_vector(after, point - subgradient * eta) and same_vector(sample.gradient, subgradient)
    assert len(draw.regulariser.samples) == 3


def test_the_drawn_component_is_the_typical_one_at_the_draw():
    draw = draw_of("smooth")
    assert same_vector(draw.drawn(u).gradient, draw.at(u).gradient + basis_vector("ξ(p0)", BATCH))
    typical, drawn = draw.typical(u + own), draw.drawn(u + random)
    assert same_vector(drawn.point, u + random) and same_vector(drawn.gradient, at_the_draw(typical.gradient))
    assert same(drawn.value, typical.value)


@pytest.mark.parametrize(("keys", "blocks"), [({}, (0, 2)), (GAME, (0, 1, 2, 3))])
def test_a_component_at_a_point_of_its_own_has_a_new_mean_and_new_deviations(keys, blocks):
    draw = draw_of("smooth", **keys)
    shared = draw.typical(u)
    for name, point in (("e1", u + own), ("e2", v + own)):
        assert same_vector(draw.typical(point).gradient - shared.gradient, unknown(f"Δ∇f({name})", blocks))
    assert len(draw.mean.samples) == 1


def test_one_component_has_no_deviations():
    draw = draw_of("smooth", "strongly-convex", single=True, quadratic=True)
    assert same_vector(draw.drawn(u).gradient, draw.at(u).gradient) and not draw.deviations


def test_without_noise_the_deviations_vanish_only_at_the_solution():
    draw = draw_of("smooth", "convex", noiseless=True)
    assert not draw.typical(star).gradient
    assert same_vector(draw.deviation(draw.at(u)), basis_vector("ξ(p1)", DEVIATIONS))


@pytest.mark.parametrize(
    ("assume", "alike"),
    [
        (["smooth", "strongly-convex"], True),
        (["smooth", "strongly-convex", "variance"], True),
        (["mean-smooth", "strongly-convex"], False),
        (["smooth", "mean-strongly-convex"], False),
    ],
)
def test_one_curvature_makes_a_quadratic_of_the_functions_that_have_it(assume, alike):
    draw = draw_of(*assume, quadratic=True)
    for point in (u, v + random):
        sample = draw.at(point)
        assert same_vector(sample.gradient, (point - star) * mu)
        assert same(sample.value, scalar("F(w*)") + square(point - star) * mu / 2)
    assert draw.at(u) is draw.mean.samples[1]
    assert same_vector(draw.deviation(draw.at(u)), draw.deviation(draw.solution())) == alike


def test_a_quadratic_is_its_tangent_plus_a_square_where_its_gradient_is_not_0():
    draw = draw_of("smooth", "strongly-convex", "regulariser", quadratic=True)
    assert same(above_tangent(draw.at(u), draw.solution()), square(u - star) * mu / 2)


def test_the_deviations_differ_from_point_to_point_unless_a_plan_says_so():
    draw = draw_of("smooth", "strongly-convex")
    assert same_vector(draw.deviation(draw.at(u)) - draw.deviation(draw.solution()), basis_vector("ξ(p1)", DEVIATIONS))


@pytest.mark.parametrize(
    ("assume", "special", "message"),
    [
        (["smooth", "convex"], "quadratic", "a quadratic"),
        (["strongly-convex"], "quadratic", "a quadratic"),
        (["smooth"], "noiseless", "an absence of noise"),
    ],
)
def test_a_special_case_needs_its_constants(assume, special, message):
    with refused(message):
        draw_of(*assume, **{special: True})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda draw: draw.at(u + own), "the mean of the components at a point"),
        (lambda draw: draw.at(u + random), "a first point that is random"),
        (lambda draw: draw.typical(u + random), "a further component"),
        (lambda draw: draw.drawn(u + own), "both on the batch and on a further component"),
        (lambda draw: draw.psi(u + own), "the regulariser at"),
        (lambda draw: draw.prox(eta, u + own), "the prox at"),
        (lambda draw: draw.envelope_at(u + own), "Φ at"),
        (lambda draw: draw.component(ONE, u), "a single component"),
        (lambda draw: draw.entry({"p": u}, "p", ONE), "a single entry"),
    ],
)
def test_what_the_blocks_cannot_hold_is_refused(ask, message):
    with refused(message):
        ask(draw_of("smooth", "regulariser"))


@pytest.mark.parametrize("batch", [2, "b"])
def test_only_a_batch_of_one_is_used_again_at_a_point_that_it_has_moved(batch):
    draw = draw_of("smooth", batch=batch)
    gradient = draw.drawn(u).gradient
    with refused("a batch of several components"):
        draw.drawn(u - gradient)


def test_the_drawn_entry_is_the_new_one_and_every_other_is_the_old_one():
    draw, before = draw_of("smooth"), {"p": u + own}
    for state, drawn in ((before, u + random), (before | {"p[i]": v}, v)):
        for index, entry in ((COMPONENT, u + own), (DRAWN_BEFORE, u + random), (DRAWN, drawn)):
            assert same_vector(draw.entry(state, "p", index), entry)


TABLE = {"method": {"start": {"p[j]": "w"}, "step": ["p[i] = w", "w = w - lr*grad(w)"]}}


def value_of(draw, text, state):
    def past(slot, _tick, _inner, entry):
        return state[slot] if entry is None else draw.entry(state, slot, entry)

    scope = draw.scope().with_oracles({PAST: past})
    return draw.arithmetic.value(draw.claim.edited(quantity=text).quantity.expr, scope, draw.series)


@pytest.mark.parametrize("changed", [False, True])
def test_a_mean_gains_a_share_of_the_change_in_the_drawn_term(changed):
    draw, old = draw_of("smooth", **TABLE), u + own + basis_vector("z", DEVIATIONS + 1)
    state, share = {"p": old} | ({"p[i]": v} if changed else {}), changed / n
    mean = u + (v - at_the_draw(old)) * share
    squares = square(old) + (square(v) - square(at_the_draw(old))) * share
    assert same(value_of(draw, "norm(Mean(p(T)[j], (j, 1, n)))**2", state), square(mean))
    assert same(value_of(draw, "Sum(norm(p(T)[j])**2, (j, 1, n))", state), squares * n)
    spread = square(old - mean) + (square(v - mean) - square(at_the_draw(old) - mean)) * share
    assert same(value_of(draw, "Mean(norm(p(T)[j] - Mean(p(T)[k], (k, 1, n)))**2, (j, 1, n))", state), spread)


def test_a_mean_without_a_changed_table_asks_nothing_of_the_draw():
    draw, asked = draw_of("smooth", batch=2), []
    for term in (one, u):
        draw.mean_over_components(lambda index, term=term: asked.append(index) or term)
    assert asked == [COMPONENT, COMPONENT]


@pytest.mark.parametrize(
    "text",
    [
        "Mean(j*f(j, w(T)), (j, 1, n))",
        "Mean(f(j, w(T)), (j, 2, n + 1))",
        "Mean(f(j, w(T)), (j, 1, 2))",
        "Max(f(j, w(T)), (j, 1, n))",
        "Mean(Mean(dot(grad_f(j, w(T)), grad_f(k, w(T))), (k, 1, n)), (j, 1, n))",
    ],
)
def test_only_a_plain_mean_over_all_components_is_the_typical_one(text):
    with refused("this M"):
        value_of(draw_of("smooth"), text, {"w": u})


def test_a_mean_inside_an_assumption_on_each_component_is_over_another_component():
    draw = draw_of("Mean(dot(grad_f(j, w), grad_f(k, w)), (k, 1, n)) <= 0")
    draw.typical(u)
    assert draw.facts() == []


def test_a_series_of_numbers_is_a_number():
    assert value_of(draw_of("smooth"), "Sum(L, (j, 1, 3))", {}) == 3 * L


def test_each_gradient_of_a_game_has_its_own_blocks():
    draw = draw_of("smooth", **GAME)
    oracles = draw.scope().oracles | draw.batch_oracles()
    for block, letter in enumerate("xy"):
        mean = basis_vector("∇F(p0)", block)
        assert same_vector(oracles[f"grad_{letter}"](u, y), mean)
        assert same_vector(oracles[f"grad_f_{letter}"](COMPONENT, u, y), mean + basis_vector("ξ(p0)", block + 2))
        assert same_vector(oracles[f"grad_f_{letter}"](DRAWN, u, y), mean + basis_vector("ξ(p0)", block + 4))
        assert same_vector(oracles[f"batch_{letter}"](u, y), mean + basis_vector("ξ(p0)", block + 4))


def test_curvature_ties_a_components_own_points_to_each_other_and_to_the_shared_ones():
    draw = draw_of("smooth")
    shared, first, second = draw.typical(u), draw.typical(u + own), draw.typical(v + own)
    draw.at(v)
    pairs = ((first, second), (shared, first), (shared, second))
    wanted = by_name(fact for pair in pairs for fact in curvature_facts("mean f", None, L, *pair))
    assert {name: form for name, form in by_name(draw.facts()).items() if "mean f" in name} == wanted
    with refused("f at a further point"):
        draw.typical(own)


@pytest.mark.parametrize(
    ("assume", "functions"),
    [
        (["smooth", "mean-smooth", "strongly-convex"], {"mean f": L, "F": L, "F′": L_F}),
        (["smooth", "mean-strongly-convex"], {"F": L}),
        (["mean-smooth", "strongly-convex"], {"F": L_F}),
        (["smooth", "convex"], {}),
    ],
)
def test_the_interpolation_inequality_with_both_curvatures_has_no_denominator(assume, functions):
    draw, wanted = draw_of(*assume), {}
    points = {"mean f": [draw.typical(star), draw.typical(u + own)], "F": [draw.at(star), draw.at(v)]}
    for function, high in functions.items():
        samples = points[function.rstrip("′")]
        for i, j in (samples, samples[::-1]):
            dx, dg = i.point - j.point, i.gradient - j.gradient
            form = above_tangent(i, j) * 2 * (high - mu) - square(dg) - square(dx) * mu * high + dot(dg, dx) * 2 * mu
            wanted[f"interpolation[{function}, from both sides; {i.name}; {j.name}]"] = form
    assert {name: form for name, form in by_name(draw.facts()).items() if "both sides" in name} == all_expanded(wanted)


@pytest.mark.parametrize(
    ("assume", "grows"),
    [
        (["strongly-convex"], True),
        (["convex"], False),
        (["strongly-convex", "regulariser"], False),
        (["strongly-convex", "smooth"], False),
    ],
)
def test_a_strongly_convex_function_with_a_kink_grows_from_its_minimiser(assume, grows):
    draw = draw_of(*assume)
    growth = draw.at(u, "u").value - scalar("F(w*)") - square(u - star) * mu / 2
    found = {name: form for name, form in by_name(draw.facts()).items() if name.startswith("growth")}
    assert found == all_expanded({"growth[u]": growth} if grows else {})
