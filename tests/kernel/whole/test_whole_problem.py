"""The facts about a problem are those of docs/whole-proofs.md, no more and no fewer, and a new sample is free."""

import pytest
from by_hand import L_F, L, all_expanded, by_name, claim_of, eta, mu, n, one, refused, same

from shufflecheck.kernel.gram.facts import Sample
from shufflecheck.kernel.gram.linear import Vector, basis_vector, dot, same_vector, scalar, square
from shufflecheck.kernel.whole.problem import COMPONENT, Function, Problem, coordinate, curvature_facts, unknown
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.evaluate import PAST

u, v, y = basis_vector("u"), basis_vector("v"), basis_vector("y", 1)
mu2, nu, G = map(Ratio.symbol, ("mu2", "nu", "G"))
GAME = {"method": "sgda", "quantity": "norm(x(T))**2"}


def problem_of(*assume, **keys):
    return Problem(Symbolic(claim_of(assume=list(assume), **keys)))


def named(problem, start, **keys):
    return {name: form for name, form in by_name(problem.facts(**keys)).items() if name.startswith(start)}


def above_tangent(i, j):
    return i.value - j.value - dot(j.gradient, i.point - j.point)


def curvature(function, low, high, i, j):
    """The facts between two points of a function with curvature in [low, high], as the textbooks have them."""
    dx, dg, facts = i.point - j.point, i.gradient - j.gradient, {}
    if high is not None:
        least = -high if low is None else low
        form = dot(dg, dx) * (least + high) - square(dg) - square(dx) * (least * high)
        facts[f"curvature[{function}; {i.name}; {j.name}]"] = form
    for a, c in ((i, j), (j, i)):
        where = f"{a.name}; {c.name}"
        if high is not None and low is None:
            excess = square(dg) / (4 * high) + dot(dg, dx) / 2 - square(dx) * high / 4
            facts[f"interpolation[{function}; {where}]"] = above_tangent(a, c) - excess
        if high is not None and low is not None:
            facts[f"interpolation[{function}; {where}]"] = above_tangent(a, c) - square(dg) / (2 * high)
        if (low, high) in ((mu, L), (mu, L_F), (mu, None), (ZERO, None)):
            facts[f"interpolation[{function}, from below; {where}]"] = above_tangent(a, c) - square(dx) * low / 2
    return all_expanded(facts)


@pytest.mark.parametrize("low", [None, ZERO, mu])
@pytest.mark.parametrize("high", [None, L])
def test_the_facts_of_curvature_are_the_interpolation_inequalities(low, high):
    i, j = (Sample(name, basis_vector(name), basis_vector(f"g{name}"), scalar(name)) for name in "ij")
    assert by_name(curvature_facts("f", low, high, i, j)) == curvature("f", low, high, i, j)


def test_a_new_sample_is_the_tangent_at_an_earlier_one_plus_unknowns():
    function = Function("f", (0, 1))
    first, second, third = function.at(u), function.at(v, "v"), function.at(y, near=1)
    assert same_vector(first.gradient, basis_vector("∇f(p0)") + basis_vector("∇f(p0)", 1))
    assert same(first.value, scalar("f(p0)"))
    for new, old, name in ((second, first, "v"), (third, second, "p2")):
        assert same_vector(new.gradient - old.gradient, unknown(f"Δ∇f({name})", (0, 1)))
        assert same(above_tangent(new, old), scalar(f"f({name})"))
    assert function.at(basis_vector("v")) is second


def test_two_points_cannot_share_a_name_and_so_their_unknowns():
    function = Function("f", (0,))
    function.at(u), function.at(v, "a")
    with pytest.raises(ValueError, match="two points are called a"):
        function.at(u + v, "a")


def test_a_coordinate_keeps_its_random_parts():
    parts = [basis_vector("z", block) for block in range(6)]
    for block in (0, 1):
        assert same_vector(coordinate(sum(parts, Vector()), block), sum(parts[block::2], Vector()))


@pytest.mark.parametrize(
    ("assume", "of_mean", "of_component"),
    [
        ([], (None, [None]), (None, None)),
        (["smooth"], (None, [L]), (None, L)),
        (["mean-smooth"], (None, [L_F]), (None, None)),
        (["convex"], (ZERO, [None]), (ZERO, None)),
        (["smooth", "mean-smooth", "strongly-convex"], (mu, [L, L_F]), (mu, L)),
        (["smooth", "mean-convex"], (ZERO, [L]), (None, L)),
        (["convex", "mean-strongly-convex"], (mu, [None]), (ZERO, None)),
    ],
)
def test_what_is_assumed_of_the_mean_is_not_said_of_the_components(assume, of_mean, of_component):
    problem = problem_of(*assume)
    typical = problem.typical(u), problem.typical(v)
    problem.at(u + v)
    low, highs = of_mean
    wanted = curvature("mean f", *of_component, *typical)
    for primes, high in enumerate(highs):
        wanted |= curvature("F" + "′" * primes, low, high, problem.at(u), problem.at(v))
    found = named(problem, ("curvature", "interpolation"))
    assert {name: form for name, form in found.items() if "; p0" in name and "; p1" in name} == wanted
    assert not any("mean f" in name and "p2" in name for name in found)


@pytest.mark.parametrize(("keys", "blocks"), [({}, (2,)), (GAME, (2, 3))])
def test_the_typical_component_adds_deviations_in_a_block_of_their_own(keys, blocks):
    problem = problem_of("smooth", **keys)
    first, second = (problem.typical(point).gradient - problem.at(point).gradient for point in (u, v))
    assert same_vector(first, unknown("ξ(p0)", blocks))
    assert same_vector(second - first, unknown("ξ(p1)", blocks))


def test_no_point_is_added_once_the_facts_are_made():
    problem = problem_of("smooth", "regulariser")
    problem.at(u)
    problem.facts()
    for late in (problem.at, problem.psi, problem.envelope.at):
        with refused("at a further point"):
            late(v)
    with refused("the components at a further point"):
        problem.typical(u)


@pytest.mark.parametrize(
    ("assume", "keys", "stationary"),
    [
        (["smooth", "convex"], {}, True),
        (["mean-smooth", "convex"], {}, True),
        (["convex"], {}, False),
        (["smooth", "convex", "regulariser"], {}, False),
        (["monotone"], GAME, True),
        (["strongly-monotone"], GAME, True),
        (["smooth"], GAME | {"bound": "norm(x_star)**2"}, False),
    ],
)
def test_the_gradient_at_the_solution_is_0_only_without_a_kink_or_a_regulariser(assume, keys, stationary):
    problem = problem_of(*assume, **keys)
    solution = problem.at(unknown("w*", problem.blocks))
    assert solution is problem.solution()
    assert same_vector(solution.gradient, Vector() if stationary else unknown("∇F(w*)", problem.blocks))


def test_a_solution_exists_only_if_the_claim_speaks_of_it():
    with refused("a solution that the claim does not speak of"):
        problem_of("smooth", "bounded-below").solution()


@pytest.mark.parametrize(
    ("assume", "keys", "names"),
    [
        (["bounded-below"], {}, ["the infimum"]),
        (["convex"], {}, ["F(w*)"]),
        (["convex", "regulariser"], {}, ["F(w*)", "ψ(w*)"]),
        (["monotone"], GAME, ["the infimum"]),
    ],
)
def test_the_infimum_is_the_objective_at_the_solution_except_in_a_game(assume, keys, names):
    assert problem_of(*assume, **keys).infimum().scalars == dict.fromkeys(names, 1)


def test_a_smooth_function_lies_above_its_infimum_by_a_gradient_step():
    problem = problem_of("smooth", "mean-smooth", bound="F_star")
    sample = problem.at(u, "u")
    gap, squared = sample.value - scalar("the infimum"), square(sample.gradient)
    wanted = {"gradient step 0[u]": gap * 2 * L - squared, "gradient step 1[u]": gap * 2 * L_F - squared}
    assert by_name(problem.facts()) == all_expanded(wanted | {"infimum[u]": gap})


def test_without_an_infimum_nothing_is_known_at_one_point():
    problem = problem_of("smooth")
    problem.at(u)
    assert problem.facts() == []


def test_with_a_regulariser_only_the_whole_objective_lies_above_the_infimum():
    problem = problem_of("smooth", "regulariser", bound="F_star")
    objective = problem.at(u, "u").value + problem.psi(u)
    problem.at(v)
    assert named(problem, ("infimum", "gradient step")) == all_expanded({"infimum[u]": objective - problem.infimum()})


@pytest.mark.parametrize("smooth", [True, False])
def test_the_regulariser_has_subgradients_only_at_a_prox_and_at_the_solution_of_a_smooth_problem(smooth):
    problem = problem_of("convex", "regulariser", *["smooth"] * smooth)
    star = basis_vector("w*")
    problem.psi(star)
    after = problem.prox(eta, u)
    points = {"w*": star, "q1": after, "q2": v}
    values = {name: problem.psi(point) for name, point in points.items()}
    slopes = {"q1": (u - after) / eta} | ({"w*": -problem.solution().gradient} if smooth else {})
    assert same_vector(slopes["q1"], basis_vector("∂ψ(q1)") - problem.solution().gradient)
    assert same(values["w*"], scalar("ψ(w*)"))
    wanted = {
        f"interpolation[ψ; {i}; {j}]": values[i] - values[j] - dot(slopes[j], points[i] - points[j])
        for j in slopes
        for i in points.keys() - {j}
    }
    assert named(problem, "interpolation[ψ") == all_expanded(wanted)


def test_a_prox_needs_a_positive_step():
    with refused("a prox whose step may be 0"):
        problem_of("regulariser", "bounded-gradient").prox(G, u)


MIDPOINT = "psi((w + v)/2) <= (psi(w) + psi(v))/2 - nu/8*norm(w - v)**2"


@pytest.mark.parametrize(
    ("assumptions", "modulus"),
    [
        ([MIDPOINT], nu),
        (["psi(w) <= 1", "norm(w - v)**2 <= 1", MIDPOINT], nu),
        (["psi(w/2 + v/2) + nu*norm(v - w)**2 <= psi(w)/2 + psi(v)/2"], 8 * nu),
        ([f"{MIDPOINT} + 1"], ZERO),
        ([f"{MIDPOINT} + psi(2*w) - psi(2*w)"], ZERO),
        ([f"{MIDPOINT} + norm(v)**2"], ZERO),
        (["psi((w + v)/2) <= psi(w) + psi(v) - nu/8*norm(w - v)**2"], ZERO),
        (["psi((w + 3*v)/4) <= (psi(w) + psi(v))/2 - nu/8*norm(w - v)**2"], ZERO),
    ],
)
def test_only_the_inequality_at_midpoints_makes_a_regulariser_strongly_convex(assumptions, modulus):
    problem = problem_of("regulariser", *assumptions, parameters=["nu"], bound="nu")
    after = problem.prox(ONE, u)
    form = problem.psi(v) - problem.psi(after) - dot(u - after, v - after) - square(v - after) * modulus / 2
    assert named(problem, "interpolation[ψ") == all_expanded({"interpolation[ψ; q1; q0]": form})


def test_an_assumption_holds_at_each_point_and_at_each_two():
    problem = problem_of("bounded-gradient", "F(w) <= F(v) + norm(w - v)**2", "F(2*w) <= 0", "F(w)**2 <= 1")
    i, j = problem.typical(u), problem.typical(v)
    wanted = {f"bounded-gradient 1[{sample.name}]": one * G**2 - square(sample.gradient) for sample in (i, j)}
    wanted |= {f"assumption 2[{a.name}; {c.name}]": c.value + square(u - v) - a.value for a, c in ((i, j), (j, i))}
    assert by_name(problem.facts()) == all_expanded(wanted)


def test_an_assumption_of_a_game_is_taken_at_both_parts_of_a_point():
    problem = problem_of("norm(grad_y(x, y))**2 <= norm(x)**2 + 2*norm(y)**2", **GAME)
    ascent = problem.at(u + y, "z").gradient.block(1)
    assert by_name(problem.facts()) == all_expanded({"assumption 1[z]": square(u) + square(y) * 2 - square(ascent)})


def test_an_assumption_of_a_game_may_speak_of_x_alone():
    problem = problem_of("norm(x)**2 <= 1", **GAME)
    problem.at(u + y, "z")
    assert by_name(problem.facts()) == all_expanded({"assumption 1[z]": one - square(u)})


def test_an_assumption_of_curvature_gives_only_the_stronger_facts():
    problem = problem_of("mean-smooth")
    i, j = problem.at(u), problem.at(v)
    assert by_name(problem.facts()) == curvature("F", None, L_F, i, j)


def test_a_mean_inside_an_assumption_on_each_component_is_over_another_component():
    """Taken for the same one, it would bound the variance, though it only says ⟨∇fⱼ, ∇F⟩ ≤ 0."""
    problem = problem_of("Mean(dot(grad_f(j, w), grad_f(k, w)), (k, 1, n)) <= 0")
    problem.typical(u)
    assert problem.facts() == []


def test_an_assumption_about_the_start_is_used_only_there():
    assume = ["F(w(0)) <= 1", "norm(grad_f(j, w(0)))**2 <= 2", "F(w(1)) <= 0", "F(w(t)) <= 0", "t*F(w(0)) <= 0"]
    assert problem_of(*assume).facts() == []
    assert problem_of(*assume).facts({"x": u}) == []
    problem = problem_of(*assume)
    found, sample = by_name(problem.facts({"w": u})), problem.typical(u)
    wanted = {"assumption 1[]": one - sample.value, "assumption 2[]": one * 2 - square(sample.gradient)}
    assert found == all_expanded(wanted)


def test_an_assumption_about_each_tick_is_left_out_even_where_a_lemma_gives_t_a_value():
    assert problem_of("t*F_star <= 0", quantity="F(w(t))").facts() == []


def test_the_facts_of_a_game():
    problem = problem_of("smooth", "dual-pl", **GAME, bound="Phi_star")
    sample, top, other = problem.at(u + y, "z"), problem.envelope.at(u, "u"), problem.envelope.at(v, "v")
    problem.at(u + v + y)
    descent, ascent, kappa = sample.gradient.block(0), square(sample.gradient.block(1)), L / mu2
    wanted = {
        "maximum[z]": (top.value - sample.value) * 2 * L - ascent,
        "best response[z]": ascent * kappa * kappa - square(descent - top.gradient),
        "infimum[u]": top.value - scalar("the infimum"),
        "infimum[v]": other.value - scalar("the infimum"),
        "descent[Φ; u; v]": square(u - v) * (L + L * kappa) / 2 - above_tangent(top, other),
        "descent[Φ; v; u]": square(u - v) * (L + L * kappa) / 2 - above_tangent(other, top),
    }
    assert named(problem, ("maximum", "best", "infimum", "descent")) == all_expanded(wanted)
    assert same_vector(top.gradient, basis_vector("∇Φ(u)"))


@pytest.mark.parametrize(
    ("assume", "kinds"), [(["smooth"], ()), (["dual-pl"], ()), (["smooth", "dual-pl", "variance"], ("max", "bes"))]
)
def test_the_primal_function_has_facts_only_under_smoothness_and_dual_pl(assume, kinds):
    problem = problem_of(*assume, **GAME)
    problem.at(u + y), problem.envelope.at(u)
    assert tuple(name[:3] for name in named(problem, ("maximum", "best", "infimum"))) == kinds


def value_of(problem, text):
    """Where the run is at u, or in a game at (u, y)."""
    scope = problem.scope().with_oracles({PAST: lambda slot, *_: y if slot == "y" else u})
    return problem.arithmetic.value(problem.claim.edited(quantity=text).quantity.expr, scope, problem.series)


def test_each_word_of_minimisation_has_its_meaning():
    problem = problem_of("smooth", "convex", "regulariser")
    mean, typical = problem.at(u), problem.typical(u)
    meanings = {
        "F(w(T)) - F_star": mean.value - problem.infimum(),
        "dot(grad_F(w(T)), w_star) + psi(w(T))": dot(mean.gradient, basis_vector("w*")) + problem.psi(u),
        "Mean(f(j, w(T)), (j, 1, n))": mean.value,
        "Sum(norm(grad_f(j, w(T)))**2, (j, 1, n))": square(typical.gradient) * n,
        "Sum(L, (j, 1, 3))*F(w(T))": mean.value * 3 * L,
    }
    for text, form in meanings.items():
        assert same(value_of(problem, text), form), text


def test_each_word_of_a_game_has_its_meaning():
    problem = problem_of("smooth", "monotone", **GAME)
    mean, typical, top = problem.at(u + y), problem.typical(u + y), problem.envelope.at(u)
    meanings = {
        "F(x(T), y(T)) + Phi(x(T)) - Phi_star": mean.value + top.value - problem.infimum(),
        "dot(grad_Phi(x(T)), x_star)": dot(top.gradient, basis_vector("w*")),
        "dot(y(T), y_star)": dot(y, basis_vector("w*", 1)),
        "Mean(f(j, x(T), y(T)), (j, 1, n))": mean.value,
    }
    for block, letter in enumerate("xy"):
        of_mean, deviations = mean.gradient.block(block), typical.gradient.block(block + 2)
        meanings[f"norm(grad_{letter}(x(T), y(T)))**2"] = square(of_mean)
        meanings[f"Mean(norm(grad_{letter}(j, x(T), y(T)))**2, (j, 1, n))"] = square(of_mean) + square(deviations)
    for text, form in meanings.items():
        assert same(value_of(problem, text), form), text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(1, w(T))", "a single component"),
        ("Mean(f(j, w(T)) + f(1, w(T)), (j, 1, n))", "this Mean"),
        ("Mean(j*f(j, w(T)), (j, 1, n))", "this Mean"),
        ("Mean(f(j, w(T)), (j, 2, n + 1))", "this Mean"),
        ("Mean(f(j, w(T)), (j, 1, 2))", "this Mean"),
        ("Max(f(j, w(T)), (j, 1, n))", "this Max"),
        ("Mean(Mean(dot(grad_f(j, w(T)), grad_f(k, w(T))), (k, 1, n)), (j, 1, n))", "this Mean"),
        ("Mean(f(j, grad_f(j, w(T))), (j, 1, n))", "a single component"),
        ("Mean(F(grad_f(j, w(T))), (j, 1, n))", "a point that depends on the component"),
        ("Mean(psi(grad_f(j, w(T))), (j, 1, n))", "a point that depends on the component"),
    ],
)
def test_only_a_plain_mean_over_all_components_is_the_typical_one(text, message):
    with refused(message):
        value_of(problem_of("smooth", "regulariser"), text)


def test_a_component_has_a_value_only_at_the_index_that_stands_for_it():
    problem = problem_of("smooth")
    for component, index in ((None, COMPONENT), (problem.typical, ONE)):
        with refused("a single component"):
            problem.scope(component).oracle("f")(index, u)
