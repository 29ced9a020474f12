"""A change of variables loses no allowed point."""

from dataclasses import replace

import pytest
from flint import fmpq

from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit, Region
from shufflecheck_problems.errors import InvalidEvidence

x, y = Ratio.symbol("x"), Ratio.symbol("y")
OPEN = Interval(fmpq(0), fmpq(1), False, False)
HALF_LINE = Interval(fmpq(0))
TINY = fmpq(1, 10**30)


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


def test_the_three_changes():
    region, new = below(y), Ratio.symbol("x_")
    low = Limit(-y)
    assert region.changed(Change("x", low, Limit(y, 0, ONE))).express(x) == -y + 2 * y * new
    assert region.changed(Change("x", low, unit=3 * y)).express(x) == -y + 3 * y * new / (1 - new)
    assert region.changed(Change("x", low, unit=None)).express(x) == -y + new
    assert not region.changed(Change("x", low)).box.intervals["x_"].has_low


@pytest.mark.parametrize("change", [Change("x", Limit(-y)), Change("x", Limit(ZERO), unit=y)])
def test_a_new_variable_depends_on_its_limit_and_on_its_unit(change):
    assert below(ONE).changed(change).depends_on(Ratio.symbol("x_")) == {"x", "y"}


def test_the_old_interval_and_conditions_are_kept():
    new = Ratio.symbol("x_")
    for interval, strict in ((Interval(fmpq(2), fmpq(5)), False), (Interval(fmpq(2), fmpq(5), False, False), True)):
        region = Region(Box({"x": interval}), (Condition(4 - x, strict),)).changed(Change("x", Limit(ONE), unit=None))
        assert region.conditions == tuple(Condition(value, strict) for value in (3 - new, new - 1, 4 - new))


def test_equal_limits_leave_no_variable_and_its_name_stays_taken():
    region = below(ZERO).changed(Change("x", Limit(ZERO), Limit(ZERO, 0, ONE)))
    assert (region.express(x + y), set(region.box.intervals)) == (y, {"y"})
    with pytest.raises(InvalidEvidence, match="can be changed"):
        region.changed(Change("x", Limit(ZERO)))
    used_up = Region(Box({"x": UNIT}), values=(("x_", ZERO),))
    with pytest.raises(InvalidEvidence, match="can be changed"):
        used_up.changed(Change("x", Limit(ZERO)))


@pytest.mark.parametrize(
    ("condition", "wanted", "multiplier", "strict"),
    [
        (Condition(y - x), 2 * y - 2 * x, 2, False),
        (Condition(y - x), 3 * y - 2 * x, 2, True),
        (Condition(y - x, strict=True), 2 * y - 2 * x, 2, True),
        (Condition(-((y - x) ** 2)), 2 * y - 2 * x, 4, False),
        (Condition(-((y - x) ** 2)), x - y, 1, False),
    ],
)
def test_what_follows_from_a_condition(condition, wanted, multiplier, strict):
    region = Region(Box({"x": HALF_LINE, "y": OPEN}), (condition,))
    assert region.follows(wanted, 0, Ratio.of(multiplier)) == Condition(wanted, strict)


@pytest.mark.parametrize(
    ("condition", "wanted", "multiplier"),
    [
        (y - x, x - y, -ONE),
        ((y - x) ** 2, x - y, -ONE),
        ((y - x) ** 2, x - y, ONE),
        (-((y - x) ** 2), x - y - 1, ONE),
        (-((y - x) ** 3), x - y - 1, ONE),
        (-(x**2), x / (2 * y - 1), 1 / (2 * y - 1) ** 2),
    ],
)
def test_what_does_not_follow(condition, wanted, multiplier):
    assert Region(Box({"x": HALF_LINE, "y": OPEN}), (Condition(condition),)).follows(wanted, 0, multiplier) is None


def test_further_conditions_come_last_so_that_the_others_keep_their_numbers():
    assert below(y).with_conditions(Condition(x - 1)).conditions == (Condition(y - x), Condition(x - 1))
