"""The unknown problem of a window: its classes, its solution, where it is sampled, and what its oracles give."""

import pytest
from flint import fmpq
from small_windows import by_name, everything, same, statement

from shufflecheck.kernel.gram.linear import Basis, Vector, dot, mean_vector, same_vector, scalar, square
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.monomials import LEAST_VALUE
from shufflecheck.kernel.unrolled.problem import NotSampled, Problem, curvature_of, modulus_of
from shufflecheck_problems.errors import Unsupported

CONVEX, PROX = ["smooth", "convex"], ["smooth", "convex", "regulariser"]
LEAST = scalar(LEAST_VALUE)
HALF = fmpq(1, 2)


def problem(assume, values=(), *, minimiser=False, **keys):
    """With the vector at which it starts."""
    found = statement(values, assume=assume, **keys)
    space = Space(1 + found.claim.game)
    start = space.vector("w")
    return Problem(found, space, start, minimiser=minimiser), start


def game(assume, values=(), **keys):
    return problem(assume, values, method="sgda", **keys)


def oracles(of, draw=None, **options):
    return of.oracles(lambda number: (draw, number - 1), **options)


def facts(of):
    return by_name(of.facts(everything))


def new_point(of, name):
    of.label = name
    return of.point(of.space.vector(name))


def opened(of, name, count, at, shuffled=True):
    draw = of.new_draw(name, count, shuffled=shuffled)
    of.open(draw, at)
    return draw


# The classes.


@pytest.mark.parametrize(
    ("assume", "of_a_component", "of_the_mean"),
    [
        ([], None, None),
        (["smooth"], (-3, 3), (-3, 3)),
        (["mean-smooth"], None, (-2, 2)),
        (["smooth", "mean-smooth"], (-3, 3), (-2, 2)),
        (["convex"], (0, None), (0, None)),
        (["smooth", "mean-convex"], (-3, 3), (0, 3)),
        (["strongly-convex"], (HALF, None), (HALF, None)),
        (["smooth", "convex", "mean-strongly-convex"], (0, 3), (HALF, 3)),
    ],
)
def test_the_mean_has_the_curvature_of_its_components_but_not_they_its_own(assume, of_a_component, of_the_mean):
    found, _ = problem(assume, {"L": 3, "L_F": 2, "n": 2})
    assert found.objective.curvature == of_the_mean
    assert found.new_draw("d", 2, shuffled=False).members[0].curvature == of_a_component


def test_no_function_is_more_convex_than_smooth():
    assert curvature_of(statement({"mu": 1}, assume=["smooth", "strongly-convex"]), mean=True) == (1, 1)
    with pytest.raises(Unsupported, match="above its smoothness"):
        curvature_of(statement({"mu": "1.01"}, assume=["smooth", "strongly-convex"]), mean=True)


@pytest.mark.parametrize(("assume", "modulus"), [("smooth", None), ("monotone", 0), ("strongly-monotone", HALF)])
def test_the_modulus_of_a_game(assume, modulus):
    assert modulus_of(statement(method="sgda", assume=[assume])) == modulus


@pytest.mark.parametrize(
    ("keys", "nonnegative"),
    [
        ({"assume": ["smooth"]}, False),
        ({"assume": ["bounded-below"]}, True),
        ({"assume": ["convex"]}, True),
        ({"assume": ["bounded-below", "regulariser"]}, False),
        ({"assume": ["bounded-below"], "method": "sgda"}, False),
    ],
)
def test_only_an_objective_that_is_bounded_below_lies_above_its_least_value(keys, nonnegative):
    found, start = problem(**keys)
    found.sample(found.point(start))
    assert ("infimum[F; start]" in facts(found)) == nonnegative


@pytest.mark.parametrize(("assume", "bounded"), [(["regulariser"], False), (["regulariser", "bounded-below"], True)])
def test_with_a_regulariser_it_is_the_sum_that_is_bounded_below(assume, bounded):
    found, start = problem(assume)
    words = oracles(found)
    gap = words["F"](start) + words["psi"](start) - words["F_star"]()
    assert [same(fact.form, gap) for fact in facts(found).values()] == [True] * bounded
    assert found.regulariser.curvature == (0, None)


# The primal function of a game.


@pytest.mark.parametrize(
    ("assume", "values", "high"),
    [
        (["dual-pl"], {"mu2": 2}, fmpq(9, 2)),
        (["dual-pl"], {"mu2": 4}, 3),
        (["strongly-monotone"], {"mu": 1}, 9),
        (["strongly-monotone", "dual-pl"], {"mu": 1, "mu2": 2}, fmpq(9, 2)),
    ],
)
def test_the_primal_function_is_as_smooth_as_the_growth_in_y_makes_it(assume, values, high):
    found, _ = game(["smooth", *assume], {"L": 3} | values, quantity="Phi(x(0))")
    assert found.envelope.curvature == (-3, high)


@pytest.mark.parametrize(
    ("assume", "quantity"), [(["smooth"], "Phi(x(0))"), (["dual-pl"], "0"), (["smooth", "strongly-monotone"], "0")]
)
def test_without_smoothness_or_growth_or_need_there_is_no_primal_function(assume, quantity):
    found, start = game(assume, quantity=quantity)
    with pytest.raises(Unsupported, match="make Φ smooth"):
        found.envelope_at(start.block(0))


@pytest.mark.parametrize("bounded", [True, False])
def test_at_the_maximiser_a_game_is_its_primal_function(bounded):
    found, start = game(["smooth", "dual-pl", *["bounded-below"] * bounded], {"mu2": "1/3"})
    words, x, y = oracles(found), start.block(0), start.block(1)
    below = words["Phi"](x) - words["F_xy"](x, y)
    [(name, move)] = found.to_maximiser.items()
    ridge = found.objective.samples[f"y*({name})"]
    assert [key.block for key in move.terms] == [1]
    assert same_vector(ridge.point, start + move)
    assert same_vector(ridge.gradient, words["grad_Phi"](x))
    assert [key.block for key in ridge.gradient.terms] == [0]
    assert same(facts(found)[f"growth[{name}]"].form, below - square(move) / 6)
    assert same(words["Phi"](x) - words["Phi_star"](), ridge.value)
    assert ("infimum[Φ; start]" in facts(found)) == bounded


def test_the_next_point_of_a_game_is_measured_from_the_last_and_not_from_its_maximiser():
    found, _ = game(["smooth", "dual-pl"])
    for name in "ab":
        found.sample(new_point(found, name))
    assert found.space.scalars["F(b)"].name == "interpolation[F; b; a]"


# The solution.


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"assume": ["smooth", "bounded-below"]}, "does not assume that there is a solution"),
        ({"method": "sgda", "assume": ["bounded-below"], "quantity": "norm(x_star)**2"}, r"ties Φ\* to x_star"),
        ({"method": "sgda", "assume": ["smooth", "dual-pl"], "quantity": "norm(x_star)**2"}, "ties Φ to x_star"),
    ],
)
def test_a_solution_is_not_made_up(keys, reason):
    with pytest.raises(Unsupported, match=reason):
        problem(minimiser=True, **keys)


def test_the_solution_has_the_least_value_and_no_gradient():
    found, start = problem(CONVEX, minimiser=True)
    words = oracles(found)
    best = words["w_star"]()
    assert (best - start).terms == {Basis("w* − w"): 1}
    assert same(words["F"](best), LEAST)
    assert not words["grad_F"](best)
    with pytest.raises(Unsupported, match="not among the points"):
        oracles(problem(CONVEX)[0])["w_star"]()


def test_so_has_that_of_a_monotone_game():
    found, _ = game(["smooth", "strongly-monotone", "bounded-below"], minimiser=True)
    words = oracles(found)
    x, y = words["x_star"](), words["y_star"]()
    assert [{key.block for key in part.terms} for part in (x, y)] == [{0}, {1}]
    assert all(same(value, LEAST) for value in (words["Phi"](x), words["F_xy"](x, y), words["Phi_star"]()))
    assert not any([words["grad_Phi"](x), words["grad_x"](x, y), words["grad_y"](x, y)])


def test_a_game_that_is_not_monotone_may_name_its_solution():
    assert game(["smooth"], quantity="norm(x_star)**2", minimiser=True)[0].solution is not None


def test_at_a_kink_only_a_bound_on_every_subgradient_may_use_the_one_that_is_zero():
    found, start = problem(["convex"], minimiser=True)
    assert oracles(found)["grad_F"](start)
    assert not oracles(found, any_subgradient=True)["grad_F"](found.solution.vector)
    with pytest.raises(Unsupported, match="any subgradients"):
        oracles(found)["grad_F"](found.solution.vector)


def test_with_a_regulariser_the_oracles_put_the_gradient_at_the_solution_back():
    found, start = problem(PROX, minimiser=True)
    words = oracles(found)
    best, x = words["w_star"](), words["prox"](fmpq(3), start)
    slope = words["grad_F"](best)
    assert slope
    assert same(words["F"](best) + words["psi"](best), LEAST)
    assert same(words["psi"](best), scalar("ψ(w*)"))
    rise = words["psi"](x) - words["psi"](best)
    bregman = words["F"](x) - words["F"](best) - dot(slope, x - best)
    expected = {
        "interpolation[ψ; start; w*]": rise - dot(-slope, x - best),
        "interpolation[ψ; w*; start]": -rise - dot((start - x) / 3, best - x),
        "interpolation[F; start; w*]": bregman - square(words["grad_F"](x) - slope) / 2,
        "infimum[F + ψ; start]": words["F"](x) + words["psi"](x) - LEAST,
    }
    assert all(same(facts(found)[name].form, form) for name, form in expected.items())


@pytest.mark.parametrize("step", [0, -1])
def test_the_step_of_a_prox_is_positive(step):
    found, start = problem(PROX)
    assert found.prox(HALF, start)
    with pytest.raises(Unsupported, match="must be positive"):
        found.prox(fmpq(step), start)


# Points and samples.


def test_equal_points_have_one_name_and_others_are_counted():
    found, start = problem([])
    assert [found.point(start * factor).name for factor in (1, 2, 1, 3)] == ["start", "start #2", "start", "start #3"]


def test_a_closed_problem_gains_no_point_and_no_sample():
    found, start = problem(PROX, {"n": 2})
    known, bare = found.point(start), found.point(start * 2)
    draw = opened(found, "d", 2, known)
    words = oracles(found, draw)
    words["psi"](start)
    found.close()
    assert words["F"](start) and words["psi"](start) and words["f"](fmpq(1), start)
    unopened = found.new_draw("e", 1, shuffled=True)
    for ask in (
        lambda: found.point(start * 3),
        lambda: found.sample(bare),
        lambda: words["psi"](bare.vector),
        lambda: words["prox"](HALF, start),
        lambda: found.component_sample((draw, 0), bare),
        lambda: found.component_sample((unopened, 0), known),
    ):
        with pytest.raises(NotSampled):
            ask()


def test_nor_does_its_primal_function():
    found, start = game(["smooth", "dual-pl"], quantity="Phi(x(0))")
    sample, bare = found.envelope_at(start.block(0)), found.point(start.block(0) * 2)
    found.close()
    assert found.envelope_at(start.block(0)) is sample
    with pytest.raises(NotSampled):
        found.envelope_at(bare.vector)


def sampled(point, *draws):
    return [draw.name for draw in draws if draw.all_sampled(point)]


def test_a_draw_begins_at_the_solution_and_at_its_first_point():
    found, start = problem(CONVEX, {"n": 2}, minimiser=True)
    draw = opened(found, "d", 2, found.point(start))
    assert [list(member.samples) for member in draw.members] == [["w*", "start"]] * 2


def test_the_objective_is_sampled_with_the_last_complete_draw_before_it_and_the_first_after():
    found, start = problem([], {"n": 2})
    first = found.point(start)
    draws = [opened(found, name, 2, first) for name in "ab"] + [opened(found, "one", 1, first)]
    between = new_point(found, "u")
    draws += [opened(found, "another", 1, first)] + [opened(found, name, 2, first) for name in "cd"]
    gradient = found.sample(between).gradient
    assert sampled(between, *draws) == ["b", "c"]
    for draw in (draws[1], draws[4]):
        assert same_vector(mean_vector([member.samples["u"].gradient for member in draw.members]), gradient)


def test_a_draw_that_has_all_its_samples_at_a_known_point_gives_the_gradient_there():
    found, start = problem([], {"n": 2})
    known = new_point(found, "u")
    draws = [opened(found, name, 2, found.point(start), shuffled=False) for name in "ab"]
    gradients = [found.component_sample((draws[0], index), known).gradient for index in (0, 1)]
    assert "u" not in found.objective.samples
    assert same_vector(found.sample(known).gradient, mean_vector(gradients))
    assert sampled(known, *draws) == ["a", "b"]


@pytest.mark.parametrize(
    ("count", "shuffled", "known", "members", "objective"),
    [(2, True, True, 2, True), (3, True, False, 1, False), (2, True, False, 1, False), (3, False, True, 1, False)],
)
def test_one_component_brings_the_others_only_at_a_point_that_a_random_draw_knows(
    count, shuffled, known, members, objective
):
    found, start = problem([], {"n": 3})
    earlier = new_point(found, "u")
    draw = opened(found, "d", count, found.point(start), shuffled)
    point = earlier if known else new_point(found, "v")
    sample = found.component_sample((draw, 1), point)
    assert sample is draw.members[1].samples[point.name]
    assert sum(point.name in member.samples for member in draw.members) == members
    assert (point.name in found.objective.samples) == objective


@pytest.mark.parametrize(("count", "members"), [(3, 3), (2, 1)])
def test_or_in_a_complete_draw_where_the_objective_has_been_sampled(count, members):
    found, start = problem([], {"n": 3})
    draw = opened(found, "d", count, found.point(start))
    opened(found, "later", 3, found.point(start))
    point = new_point(found, "u")
    found.sample(point)
    found.component_sample((draw, 0), point)
    assert sum("u" in member.samples for member in draw.members) == members


def test_one_component_is_sampled_as_the_objective():
    found, start = game(["smooth", "dual-pl"])
    draw = found.new_draw("d", 1, shuffled=False)
    for point in (found.point(start), found.point(start * 2)):
        assert found.component_sample((draw, 0), point) is found.sample(point)
        assert f"growth[{point.name}]" in facts(found)
    assert found.draws == [draw]
    assert found.functions == [found.objective, found.envelope]
    assert not list(draw.facts())


def test_descents_divide_the_gradient_step_from_each_sample_evenly():
    found, start = problem(["smooth"], {"L": 2})
    gradient = found.sample(found.point(start)).gradient
    found.add_descents(3)
    moves = [sample.point - start for sample in found.objective.samples.values()]
    assert [move.terms for move in moves] == [(gradient * fmpq(-k, 6)).terms for k in range(4)]


@pytest.mark.parametrize("keys", [{"assume": []}, {"assume": ["convex"]}, {"assume": ["smooth"], "method": "sgda"}])
def test_only_a_smooth_function_has_descents(keys):
    found, _ = problem(**keys)
    found.add_descents(0)
    with pytest.raises(Unsupported, match="step of descent"):
        found.add_descents(1)


def test_closing_samples_the_objective_wherever_all_its_components_are():
    found, start = problem([], {"n": 2})
    draw, one = (opened(found, name, count, found.point(start)) for name, count in (("d", 2), ("one", 1)))
    both, single = new_point(found, "u"), new_point(found, "v")
    for component, point in (((draw, 0), both), ((draw, 1), both), ((one, 0), both), ((one, 0), single)):
        found.component_sample(component, point)
    found.close()
    assert list(found.objective.samples) == ["start", "u"]
    assert found.functions == [found.objective, *draw.members, *one.members]


def test_and_a_random_component_wherever_none_is():
    found, start = problem(CONVEX, {"n": 2}, minimiser=True)
    found.sample(found.point(start))
    new_point(found, "u")
    found.close()
    [draw] = found.draws
    assert (draw.name, len(draw.members), draw.shuffled) == ("the draw at start", 1, True)


# The oracles.


def test_the_values_of_the_components_have_that_of_the_objective_for_their_mean():
    found, start = problem(PROX, {"n": 2}, minimiser=True)
    draw = opened(found, "d", 2, found.point(start), shuffled=False)
    words = oracles(found, draw)
    first, second = (words["f"](fmpq(j), start) for j in (1, 2))
    assert same(facts(found)["mean[d; start]"].form, (first + second) / 2 - words["F"](start))
    best = words["w_star"]()
    assert same(words["f"](fmpq(1), best), words["F"](best) + draw.level(0))
    assert same_vector(mean_vector([words["grad_f"](fmpq(j), start) for j in (1, 2)]), words["grad_F"](start))


def test_the_gradient_of_a_game_has_a_block_for_each_player():
    found, start = game(["smooth"], {"n": 2})
    draw = opened(found, "d", 2, found.point(start))
    words, x, y = oracles(found, draw), start.block(0), start.block(1)
    for word, arguments, sample in (
        ("grad", (x, y), found.objective.samples["start"]),
        ("grad_f", (fmpq(2), x, y), draw.members[1].samples["start"]),
    ):
        parts = [words[f"{word}_{player}"](*arguments) for player in "xy"]
        assert [{key.block for key in part.terms} for part in parts] == [{0}, {1}]
        assert same_vector(sum(parts, Vector()), sample.gradient)
