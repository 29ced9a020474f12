"""The samples of an unknown function, their pivots, and the facts between them."""

import pytest
from flint import fmpq
from small_windows import by_name, everything, same

from shufflecheck.kernel.gram.facts import Curvature, Sample
from shufflecheck.kernel.gram.linear import Form, Vector, dot, same_vector, square
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.functions import Function, Point

CONVEX, SMOOTH = Curvature(fmpq(0), None), Curvature(fmpq(0), fmpq(3))


def function(curvature, blocks=1, **more):
    space = Space(blocks)
    return Function(space, "f", curvature, **more), [Point(name, space.vector(name)) for name in "abc"]


def test_a_point_is_sampled_once():
    f, (a, b, _) = function(SMOOTH)
    first = f.at(a)
    f.at(b)
    assert f.at(a) is first
    assert f.value_at(a) is first.value
    assert not f.without_gradient


def test_each_gradient_is_the_one_before_plus_a_new_unknown():
    f, points = function(None)
    gradients = [f.at(point).gradient for point in points]
    assert [list(gradient.terms.values()) for gradient in gradients] == [[1], [1, 1], [1, 1, 1]]
    assert not list(f.facts(everything))


@pytest.mark.parametrize(("earlier", "measured_from"), [(True, "a"), (False, "b")])
def test_a_sample_that_lies_aside_is_measured_from_only_if_it_is_the_only_one(earlier, measured_from):
    f, (a, b, c) = function(SMOOTH)
    if earlier:
        f.at(a)
    f.add(Sample("b", b.vector, Vector(), Form()), aside=True)
    f.at(c)
    assert f.space.scalars["f(c)"].name == f"interpolation[f; c; {measured_from}]"


def test_every_two_samples_are_tied_in_both_directions():
    f, (a, b, _) = function(SMOOTH)
    at_a, at_b = f.at(a), f.at(b)
    facts = by_name(f.facts(everything))
    assert facts.keys() == {"interpolation[f; a; b]", "interpolation[f; b; a]"}
    tangent = at_b.value + dot(at_b.gradient, a.vector - b.vector)
    assert same(facts["interpolation[f; a; b]"].form, at_a.value - tangent - square(at_a.gradient - at_b.gradient) / 6)
    assert list(by_name(f.facts(lambda name: name.endswith("a]")))) == ["interpolation[f; b; a]"]


def test_a_point_without_a_subgradient_has_no_tangent():
    f, (a, b, _) = function(CONVEX)
    at_a, value = f.at(a), f.value_at(b)
    [fact] = f.facts(everything)
    assert same(fact.form, value - at_a.value - dot(at_a.gradient, b.vector - a.vector))


def test_a_monotone_game_is_convex_and_concave():
    f, (a, b, _) = function(None, blocks=2, modulus=fmpq(0))
    f.at(a), f.at(b)
    assert by_name(f.facts(everything)).keys() == {"convex-concave[f; a; b]", "convex-concave[f; b; a]"}


@pytest.mark.parametrize(("curvature", "share"), [(SMOOTH, fmpq(1, 6)), (CONVEX, 0), (None, 0)])
def test_the_gap_is_at_least_what_a_gradient_step_gains(curvature, share):
    f, (a, _, _) = function(curvature, nonnegative=True)
    sample = f.at(a)
    [fact] = f.facts(everything)
    assert same(fact.form, sample.value - square(sample.gradient) * share)
    assert f.space.scalars["f(a)"].name == fact.name


def test_a_first_value_that_may_have_any_sign_has_no_pivot():
    f, (a, b, _) = function(SMOOTH)
    f.at(a)
    assert f.space.scalars["f(a)"] is None
    assert same_vector(f.at(b, a.vector).gradient, a.vector)
