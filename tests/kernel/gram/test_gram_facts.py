"""The facts between two points, on real functions."""

import numpy as np
import pytest
from flint import fmpq

from shufflecheck.kernel.gram.facts import (
    Curvature,
    Sample,
    at_most,
    convex_concave,
    equal,
    interpolation,
    monotonicity,
)
from shufflecheck.kernel.gram.linear import basis_vector, scalar


def test_an_inequality_is_the_large_side_less_the_small_and_only_an_equation_may_be_turned_round():
    inequality, equation = at_most("a", scalar("x"), scalar("y")), equal("b", scalar("x"), scalar("y"))
    assert (inequality.form.scalars, inequality.equation) == ({"x": -1, "y": 1}, False)
    assert (equation.form.scalars, equation.equation) == ({"x": 1, "y": -1}, True)


def least_slack(fact, hessian, blocks):
    """Of a fact between random points of the quadratic with this Hessian, one coordinate to a block or all in one."""
    rng, slacks = np.random.default_rng(1), []
    for _ in range(30):
        vectors, scalars, samples = {}, {}, []
        for name in "ij":
            z = rng.normal(size=2)
            scalars[name] = z @ hessian @ z / 2
            parts = []
            for kind, value in (("x", z), ("g", hessian @ z)):
                keys = [basis_vector(kind + name, block) for block in range(blocks)]
                for key, part in zip(keys, np.split(value, blocks), strict=True):
                    vectors[next(iter(key.terms))] = part
                parts.append(sum(keys[1:], keys[0]))
            samples.append(Sample(name, *parts, scalar(name)))
        form = fact(*samples).form
        products = sum(float(c) * vectors[a] @ vectors[b] for (a, b), c in form.entries().items())
        slacks.append(products + sum(float(c) * scalars[name] for name, c in form.scalars.items()))
    return min(slacks)


@pytest.mark.parametrize(("low", "high"), [(-2, 3), (1, 3), (1, None), (2, 2)])
def test_interpolation_is_tight_at_the_ends_of_the_class(low, high):
    def fact(i, j):
        return interpolation("f", Curvature(fmpq(low), high and fmpq(high)), i, j)

    assert least_slack(fact, np.diag([low, high or low]), 1) == pytest.approx(0, abs=1e-12)
    assert least_slack(fact, np.diag([low - 0.1, high or low]), 1) < -1e-3
    if high and high > low:
        assert least_slack(fact, np.diag([low, high + 0.1]), 1) < -1e-3
        assert least_slack(fact, np.diag([low + 0.1, high - 0.1]), 1) > 0


@pytest.mark.parametrize("kind", [monotonicity, convex_concave])
def test_a_monotone_game_is_tight_at_its_modulus(kind):
    def fact(i, j):
        return kind("f", fmpq(1, 2), i, j)

    assert least_slack(fact, np.array([[0.5, 7], [7, -0.5]]), 2) == pytest.approx(0, abs=1e-12)
    assert least_slack(fact, np.array([[0.4, 7], [7, -0.5]]), 2) < -1e-3
    assert least_slack(fact, np.array([[0.5, 7], [7, -0.4]]), 2) < -1e-3
