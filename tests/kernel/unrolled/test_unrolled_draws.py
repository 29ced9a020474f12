"""What is known of the components that a draw gives, against the facts written out by hand."""

from itertools import product

import pytest
from flint import fmpq
from small_windows import by_name, same

from shufflecheck.kernel.gram.linear import Basis, Form, Vector, dot, mean_form, mean_vector, same_vector
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.draws import Draw
from shufflecheck.kernel.unrolled.functions import Function, Point


class Scene:
    """A draw that takes place after the points a and b are fixed. The point u may depend on it."""

    def __init__(self, n, count=None, *, shuffled=True, blocks=1):
        space = Space(blocks)
        self.F = Function(space, "F", None)
        self.a, self.b = (Point(name, space.vector(name)) for name in "ab")
        self.F.at(self.a)
        self.draw = Draw("d", self.F, None, n, count or n, shuffled=shuffled)
        self.draw.open()
        self.u = Point("u", self.a.vector + space.vector("u"))

    def spread(self, *points):
        for point in points:
            self.F.at(point)
            self.draw.spread(point)

    def samples(self, point):
        return [member.samples[point.name] for member in self.draw.members]

    def deviations(self, point):
        return [sample.gradient - self.F.samples[point.name].gradient for sample in self.samples(point)]

    def facts(self, kind):
        found = {name: fact for name, fact in by_name(self.draw.facts()).items() if name.startswith(kind)}
        assert all(fact.equation for fact in found.values())
        return {name: fact.form for name, fact in found.items()}


def assert_same_facts(found, expected):
    assert found.keys() == expected.keys()
    assert all(same(found[name], expected[name]) for name in expected)


def test_one_component_is_the_objective_and_has_no_chance_in_it():
    scene = Scene(1)
    assert scene.draw.members == [scene.F]
    assert scene.draw.complete
    assert not scene.draw.shuffled
    assert same(scene.draw.level(0), Form())


def test_members_are_named_from_one():
    draw = Scene(5, 2).draw
    assert [member.name for member in draw.members] == ["f1 of d", "f2 of d"]
    assert draw.shuffled
    assert not draw.complete


def test_a_point_is_known_only_if_all_of_it_was_fixed_before_the_draw():
    scene = Scene(2)
    everything_so_far = Point("c", scene.a.vector + scene.b.vector + scene.F.samples["a"].gradient)
    assert scene.draw.knows(scene.a)
    assert scene.draw.knows(everything_so_far)
    assert not scene.draw.knows(scene.u)


def test_a_point_is_sampled_by_all_only_after_the_last():
    scene = Scene(2)
    scene.draw.members[0].at(scene.u)
    assert not scene.draw.all_sampled(scene.u)
    mean = scene.draw.gradient_of_mean(scene.u)
    assert scene.draw.all_sampled(scene.u)
    assert same_vector(mean * 2, sum((sample.gradient for sample in scene.samples(scene.u)), Vector()))


@pytest.mark.parametrize("shuffled", [True, False])
def test_the_gradients_of_all_components_have_that_of_the_objective_for_their_mean(shuffled):
    scene = Scene(3, shuffled=shuffled)
    scene.spread(scene.a, scene.b)
    scene.draw.members[2].at(scene.u)
    scene.spread(scene.u)
    for point in (scene.a, scene.b, scene.u):
        gradients = [sample.gradient for sample in scene.samples(point)]
        assert same_vector(mean_vector(gradients), scene.F.samples[point.name].gradient)


@pytest.mark.parametrize("count", [1, 2])
def test_those_of_fewer_are_that_of_the_objective_plus_an_unknown(count):
    scene = Scene(3, count)
    scene.spread(scene.a, scene.u)
    expected = [{Basis(f"∇f{i + 1} of d(a)"): 1} for i in range(count)]
    assert [deviation.terms for deviation in scene.deviations(scene.a)] == expected
    assert not scene.facts("mean")


@pytest.mark.parametrize(("shuffled", "unknown"), [(True, ["u"]), (False, ["b", "u"])])
def test_a_value_is_that_of_the_objective_at_the_first_point_and_in_expectation_at_a_known_one(shuffled, unknown):
    scene = Scene(2, shuffled=shuffled)
    scene.spread(scene.a, scene.b, scene.u)
    expected = {}
    for point in (scene.a, scene.b, scene.u):
        values, mean = [sample.value for sample in scene.samples(point)], scene.F.samples[point.name].value
        assert [same(value, mean) for value in values] == [point.name not in unknown] * 2
        if point.name in unknown:
            expected[f"mean[d; {point.name}]"] = mean_form(values) - mean
    assert_same_facts(scene.facts("mean"), expected)


def test_a_value_that_was_sampled_before_still_counts_in_the_mean():
    scene = Scene(2)
    scene.spread(scene.a)
    own = scene.draw.members[0].at(scene.b).value
    scene.spread(scene.b)
    assert_same_facts(scene.facts("mean"), {"mean[d; b]": (own - scene.F.samples["b"].value) / 2})


@pytest.mark.parametrize("n", [2, 3])
def test_the_levels_of_the_components_are_unknown_and_add_up_to_zero(n):
    draw = Scene(n, shuffled=False).draw
    levels = [draw.level(index) for index in range(n)]
    assert [len(level.scalars) for level in levels] == [1] * (n - 1) + [n - 1]
    assert same(sum(levels, Form()), Form())
    assert same(Scene(n).draw.level(0), Form())


def test_an_order_without_chance_has_no_facts_of_chance():
    scene = Scene(3, shuffled=False)
    scene.spread(scene.a)
    scene.draw.members[0].at(scene.u)
    scene.draw.reveal(0, scene.u, 1)
    assert not scene.facts("")


@pytest.mark.parametrize(("n", "count"), [(3, 3), (5, 2)])
def test_a_deviation_at_a_known_point_is_orthogonal_to_what_was_fixed_before(n, count):
    scene = Scene(n, count)
    scene.spread(scene.a, scene.b, scene.u)
    fixed = {"a": scene.a.vector, "b": scene.b.vector, "∇F(a)": scene.F.samples["a"].gradient}
    fixed["the whole of ∇F(b)"] = scene.F.samples["b"].gradient
    expected = {
        f"unbiased[d; {i}; {point.name}; {name}; 0]": dot(vector, scene.deviations(point)[i - 1])
        for i, point, (name, vector) in product((1, 2), (scene.a, scene.b), fixed.items())
    }
    assert_same_facts(scene.facts("unbiased"), expected)


def test_a_gradient_made_of_every_earlier_unknown_needs_no_fact_of_its_own():
    scene = Scene(2)
    scene.F.at(scene.b, scene.a.vector + scene.b.vector + scene.F.samples["a"].gradient)
    scene.spread(scene.b)
    assert len(scene.facts("unbiased")) == 3


@pytest.mark.parametrize(("n", "count"), [(3, 3), (5, 2)])
def test_two_deviations_are_opposed_by_one_in_n_minus_one(n, count):
    scene = Scene(n, count)
    scene.spread(scene.a, scene.b, scene.u)
    at = {"a": scene.deviations(scene.a), "b": scene.deviations(scene.b)}
    pairs = [(i, j, point, point) for i, j in [(1, 2), (2, 2)] for point in "ab"]
    pairs += [(1, 2, "a", "b"), (2, 1, "a", "b"), (2, 2, "a", "b")]
    expected = {}
    for i, j, here, there in pairs:
        own = dot(at[here][0], at[there][0])
        if i != j:
            own *= fmpq(-1, n - 1)
        expected[f"alike[d; {i}; {here}; {j}; {there}; 0]"] = dot(at[here][i - 1], at[there][j - 1]) - own
    assert_same_facts(scene.facts("alike"), expected)


@pytest.mark.parametrize(("drawn", "places"), [(1, [2, 3]), (2, [3]), (3, [])])
def test_the_components_still_to_come_look_alike_to_what_is_drawn(drawn, places):
    scene = Scene(4, blocks=2)
    scene.spread(scene.a)
    first = scene.draw.members[0]
    change = first.at(scene.u).gradient - first.samples["a"].gradient
    scene.draw.reveal(0, scene.a, drawn)
    scene.draw.reveal(0, scene.u, drawn)
    xi = scene.deviations(scene.a)
    expected = {
        f"exchangeable[d; {i}; a; ∇f1 of d(u); {block}]": dot(change.block(block), xi[i - 1] - xi[i])
        for i, block in product(places, (0, 1))
    }
    assert_same_facts(scene.facts("exchangeable"), expected)
