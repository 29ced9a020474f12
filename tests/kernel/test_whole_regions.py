"""Rational functions, their signs on a box, changes of variables, and the check of a solution."""

from dataclasses import replace

import pytest
from flint import fmpq

from shufflecheck.kernel.gram.linear import UNIT as NUMBER
from shufflecheck.kernel.gram.linear import basis_vector, dot, scalar, square
from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.forms import Obligations
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit, Region
from shufflecheck.kernel.whole.system import KNOWN, Layout, Solution, Unknown, check_solution
from shufflecheck_problems.errors import InvalidEvidence, TooLarge

x, y = Ratio.symbol("x"), Ratio.symbol("y")
u, v = basis_vector("u"), basis_vector("v")
OPEN = Interval(fmpq(0), fmpq(1), False, False)
HALF_LINE = Interval(fmpq(0))
TINY = fmpq(1, 10**30)


def test_a_ratio_is_read_back_from_its_text():
    ratio = (x**2 - y**2) / (-2 * x - 2 * y) / (3 * y + 1) + fmpq(1, 3)
    assert Ratio.read(str(ratio)) == ratio == (y - x) / (6 * y + 2) + fmpq(1, 3)
    assert ratio.at("x", y) == fmpq(1, 3)
    assert (x**3 / y + 2).coefficients("x") == [2, 0, 0, 1 / y]
    assert (x / (1 + x)).derivative("x") == 1 / (1 + x) ** 2


@pytest.mark.parametrize("text", ["x^999999", "x*x", "1/0", "__import__('os')", "", "x +", "1.5", "((x))/(y)"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError):
        Ratio.read(text)


@pytest.mark.parametrize(
    ("ratio", "interval", "nonnegative", "positive"),
    [
        (x, UNIT, True, False),
        (x, OPEN, True, True),
        (1 - x, UNIT, True, False),
        (1 - x, replace(UNIT, has_high=False), True, True),
        (x - TINY, OPEN, False, False),
        (1 - x - TINY, OPEN, False, False),
        (1 / x, UNIT, False, False),
        (1 / x, OPEN, True, True),
        (-x / (x - 2), UNIT, True, False),
        ((2 * x - 1) ** 2, UNIT, True, False),
        ((2 * x - 1) ** 3, UNIT, False, False),
        (1 / (2 * x - 1) ** 2, UNIT, False, False),
        (1 - TINY * x, HALF_LINE, False, False),
        (x - 1, Interval(fmpq(1)), True, False),
        (x - 2, Interval(fmpq(2), fmpq(3), has_low=False), True, True),
        (fmpq(5, 2) - x, Interval(fmpq(2), fmpq(3)), False, False),
        (x + y, UNIT, False, False),
        (ZERO, UNIT, True, False),
    ],
)
def test_signs_on_an_interval(ratio, interval, nonnegative, positive):
    box = Box({"x": interval})
    assert (box.nonnegative(ratio), box.positive(ratio)) == (nonnegative, positive)


def test_a_polynomial_that_vanishes_at_one_corner_is_not_positive():
    assert not Box({"x": UNIT, "y": UNIT}).positive(x + 1 - y)
    assert Box({"x": UNIT, "y": replace(UNIT, has_high=False)}).positive(x + 1 - y)


def test_pieces_cover_the_interval_and_cannot_be_none():
    rows = Interval(fmpq(1), fmpq(3)).conversion(1, pieces=2).tolist()
    assert rows == [[1, 1], [1, 2], [1, 2], [1, 3]]
    for degree, pieces in ((1, 0), (-1, 1), (1000, 1)):
        with pytest.raises(TooLarge):
            UNIT.conversion(degree, pieces)


def below(limit, strict=False):
    return Region(Box({"x": HALF_LINE, "y": OPEN}), (Condition(limit - x, strict),))


def test_a_change_keeps_the_ends_that_belong_to_the_region():
    change = Change("x", Limit(ZERO), Limit(1 / y, 0, ONE))
    assert below(1 / y).changed(change).box.intervals["x_"] == UNIT
    changed = below(1 / y, strict=True).changed(change)
    assert changed.box.intervals["x_"] == replace(UNIT, has_high=False)
    assert changed.express(x * y) == Ratio.symbol("x_")
    assert changed.depends_on(Ratio.symbol("x_")) == {"x", "y"}
    assert below(y).changed(Change("x", Limit(ZERO))).box.intervals["x_"] == replace(UNIT, has_high=False)
    assert below(y).changed(Change("x", Limit(ZERO), unit=None)).box.intervals["x_"].high is None


def test_a_strict_condition_with_the_multiplier_zero_gives_no_strict_limit():
    assert not below(y, strict=True).follows(x, 0, ZERO).strict


@pytest.mark.parametrize(
    "change",
    [
        Change("x", Limit(ZERO), Limit(y - TINY, 0, ONE)),
        Change("x", Limit(ZERO), Limit(y)),
        Change("x", Limit(Ratio.of(TINY))),
        Change("x", Limit(y, 0, -ONE)),
        Change("x", Limit(x)),
        Change("x", Limit(ZERO), Limit(x)),
        Change("x", Limit(ZERO), unit=y - fmpq(1, 2)),
        Change("x", Limit(ZERO), unit=x + 1),
        Change("x", Limit(ZERO), Limit(y + 1 / (2 * y - 1) ** 2, 0, ONE)),
        Change("z", Limit(ZERO)),
    ],
)
def test_a_change_that_may_lose_a_point_is_refused(change):
    with pytest.raises(InvalidEvidence):
        below(y).changed(change)


def test_a_new_variable_cannot_take_the_name_of_another():
    with pytest.raises(InvalidEvidence):
        Region(Box({"x": UNIT, "x_": UNIT})).changed(Change("x", Limit(ZERO)))


def test_only_a_region_without_points_is_empty():
    assert below(-y).is_empty() and below(ZERO, strict=True).is_empty()
    assert not below(ZERO).is_empty() and not below(y).is_empty()


def system(known, interval=UNIT, unknown=None, **kind):
    obligations = Obligations()
    obligations.add("it", KNOWN, known)
    if unknown is not None:
        obligations.add("it", obligations.declare("a", Unknown(**kind)), unknown)
    return obligations.system(lambda _: Region(Box({"x": interval})))


def solution(basis=({0: ONE}, {1: ONE}), factor=ONE, degree=2, expansions=None, **values):
    return Solution((), expansions or {}, values, {"it, u": Layout(tuple(basis), factor, {"x": degree})})


def test_a_singular_matrix_is_proved_after_scaling_and_a_slightly_smaller_one_is_not():
    scaled = solution([{0: 1 / x}, {1: ONE}], degree=0)
    check_solution(system(square(u * x + v)), scaled)
    with pytest.raises(InvalidEvidence):
        check_solution(system(square(u * x + v) - square(v) * TINY), scaled)


@pytest.mark.parametrize(
    "bad",
    [
        solution([{0: ONE}, {0: ONE}]),
        solution([{0: ONE}, {0: ONE, 1: ZERO}]),
        solution([{0: ONE}]),
        solution(factor=ZERO),
        Solution((), {}, {}, {}),
    ],
)
def test_a_layout_cannot_hide_a_negative_direction(bad):
    with pytest.raises(InvalidEvidence):
        check_solution(system(square(u) + dot(u, v) * 2 - square(v) * x), bad)


def test_a_basis_must_be_triangular():
    with pytest.raises(InvalidEvidence):
        check_solution(system(dot(u, v)), solution([{0: ONE, 1: ONE}, {0: ONE, 1: ONE}]))


def test_a_factor_cannot_change_the_sign():
    for factor, known in ((-ONE, -square(u + v)), (2 * x - 1, square(u + v) * (2 * x - 1))):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known), solution(factor=factor))


def test_stated_degrees_cannot_leave_a_term_or_a_denominator_out():
    for known in (square(u + v) * (1 - 2 * x**3), square(u + v) / (x - 2)):
        with pytest.raises((InvalidEvidence, ValueError)):
            check_solution(system(known), solution())


def test_a_multiplier_with_a_pole_at_an_allowed_point_is_refused():
    known, unknown = -square(u + v), square(u + v) * x
    check_solution(system(known, OPEN, unknown), solution(a=1 / x))
    with pytest.raises(InvalidEvidence, match="defined"):
        check_solution(system(known, UNIT, unknown), solution(a=1 / x))
    with pytest.raises(InvalidEvidence, match="defined"):
        check_solution(system(square(u + v) / x, UNIT), solution(factor=x))


def test_an_unknown_keeps_its_sign_and_its_independence():
    known, unknown = square(u + v) * (x - 1), -square(u + v)
    check_solution(system(known, UNIT, unknown), solution(a=x - 1))
    for kind in ({"nonnegative": True}, {"independent_of": frozenset("x")}):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known, UNIT, unknown, **kind), solution(a=x - 1))
    with pytest.raises(InvalidEvidence, match="no unknown"):
        check_solution(system(known, UNIT, unknown), solution(a=x - 1, **{KNOWN: ZERO}))


def test_a_free_scalar_must_cancel_and_a_constant_must_be_nonnegative():
    nothing = Solution((), {}, {}, {})
    check_solution(system(scalar(NUMBER) * x), nothing)
    for known in (scalar("F") * x, scalar(NUMBER) * (x - TINY)):
        with pytest.raises(InvalidEvidence):
            check_solution(system(known), nothing)


def test_an_expansion_checks_every_coefficient():
    expanded = Solution((), {"x": 4}, {}, {})
    check_solution(system(scalar(NUMBER) * (x**2 - x + fmpq(3, 10))), expanded)
    for polynomial in (x**2 - x + fmpq(1, 4) - TINY, 1 - x - TINY, x - TINY):
        with pytest.raises(InvalidEvidence):
            check_solution(system(scalar(NUMBER) * polynomial), expanded)
