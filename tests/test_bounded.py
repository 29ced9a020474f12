"""Float64 with an error bound always contains the exact result, also where it cancels."""

from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx, fmpq

from shufflecheck.engines.bounded import pack, unpack
from shufflecheck.engines.exact import Exact
from shufflecheck.methods import Order, Plan, Schedule, get_method
from shufflecheck_problems import Piecewise


def rationals(random, *shape):
    tops = random.integers(-(10**9), 10**9, size=shape) * 10 ** random.integers(0, 9, size=shape)
    return np.frompyfunc(lambda top: fmpq(int(top), 3 * 10**9 + 1), 1, 1)(tops)


def contains(bounded, exact):
    with ctx.workprec(400):
        return all((ball - value).contains(0) for ball, value in zip(unpack(bounded).flat, exact.flat, strict=True))


def test_sums_and_products_contain_the_exact_result():
    random = np.random.default_rng(0)
    for _ in range(20):
        a, b = rationals(random, 6, 6), rationals(random, 6, 6)
        nearly = rationals(random, 6, 6) / 10**25 - a
        assert contains(pack(a) @ pack(b) + pack(a) * pack(b), a @ b + a * b)
        assert contains((pack(a) + pack(nearly)) @ pack(b), (a + nearly) @ b)


def test_a_ball_keeps_its_radius_and_overflow_loses_everything():
    assert unpack(pack(np.array([arb(1, 0.5)])))[0].contains(1.5)
    huge = pack(np.array([[fmpq(10**200)]]))
    with np.errstate(all="ignore"):
        assert not unpack(huge @ huge)[0, 0].is_finite()


def test_other_arithmetic_is_refused():
    one = pack(np.array([fmpq(1)]))
    with pytest.raises(TypeError):
        one - one


@pytest.mark.parametrize("eta", ["1", "1e-3", "1e-7"])
@pytest.mark.parametrize("schedule", ["constant", "diminishing"])
@pytest.mark.parametrize("slopes", [[[1]] * 4, [[1], [2], [-1], [0.3]]], ids=["shared", "differing"])
def test_the_error_of_a_reshuffled_epoch_is_bounded(eta, schedule, slopes):
    problem = Piecewise(slopes, [1, -2, 3, -2], 0)
    plan = Plan(get_method("smg"), Order("rr"), Schedule(schedule, Fraction(eta)), 6)
    with ctx.workprec(300):
        bounded, balls = (Exact(problem, plan, numbers).curves()["grad_sq"] for numbers in ("bounded", "balls"))
        assert all(wide.contains(narrow) for wide, narrow in zip(bounded, balls, strict=True))
        assert bounded[-1].rad() < 1e-11 * float(eta) ** 2
