"""A statement reads no stand-in, and knows its steps and its period."""

from fractions import Fraction

import pytest
from flint import fmpq
from small_windows import expression, method, statement

from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck_problems.errors import Unsupported

CONVEX = {"assume": ["smooth", "convex"]}


@pytest.mark.parametrize(
    ("keys", "free", "reason"),
    [
        ({}, "n", "n needs a value"),
        ({}, "eta", "eta needs a value"),
        ({}, "t", "t needs a value"),
        ({}, "nothing", "nothing needs a value"),
        ({"schedule": "diminishing"}, "T", "the steps vary"),
        ({"require": ["eta == 1/T"]}, "T", "does not hold at every T"),
        ({"require": ["eta == 1/L"]}, "L", "eta is defined by eta == 1/L, in a free symbol"),
        ({"schedule": "any", "require": ["eta(t) == 1/(L*t)"]}, "L", "the steps are defined by"),
    ],
)
def test_nothing_that_is_fixed_may_come_from_a_stand_in(keys, free, reason):
    statement(**keys).validate()
    with pytest.raises(Unsupported, match=reason):
        statement(free=[free], **keys).validate()


@pytest.mark.parametrize(
    ("keys", "free"),
    [
        ({"require": ["eta <= 1/T"]}, "T"),
        ({"require": ["eta == 1/L"]}, "T"),
        ({"bound": "d"}, "d"),
        ({"parameters": ["c"], "require": ["c == R"], **CONVEX}, "c"),
        ({"schedule": "any", "require": ["eta(t) == 1/t"], "bound": "t"}, "t"),
    ],
)
def test_what_nothing_fixed_depends_on_may_be_free(keys, free):
    found = statement(free=[free], **keys)
    found.validate()
    assert free not in found.scope.names


def test_a_lemma_is_not_proved_at_one_t():
    with pytest.raises(Unsupported, match="for every t"):
        statement({"t": 1}, quantity="F(w(t))").validate()


def test_only_a_requirement_on_free_symbols_goes_untested():
    assert statement(require=["R <= 1/2"], **CONVEX).unmet() is None
    assert "R <= 1/2" in statement({"R": 1}, require=["R <= 1/2"], **CONVEX).unmet()
    assert "eta(t) <= 1/2" in statement(require=["eta(t) <= 1/2"], quantity="F(w(t))", schedule="any").unmet()


def test_a_stand_in_cannot_be_read():
    fixed = statement({"L": 3, "R": 2}, **CONVEX)
    assert (fixed.constant("R"), fixed.number(expression(fixed, "L*R"))) == (2, 6)
    free = Statement(fixed.setting, frozenset({"R"}))
    with pytest.raises(Unsupported, match="R needs a value"):
        free.constant("R")
    with pytest.raises(Unsupported, match="R has no value"):
        free.number(expression(free, "L*R"))


@pytest.mark.parametrize(
    ("keys", "tick", "period"),
    [
        ({"order": "rr"}, 3, 3),
        ({"order": "iid"}, 3, 3),
        ({"order": "rr", "clock": "steps"}, 1, 3),
        ({"order": "iid", "clock": "steps"}, 1, 1),
        ({"order": "iid", "clock": "steps", "method": "smg"}, 1, 3),
    ],
)
def test_a_period_is_a_tick_unless_the_order_or_the_method_knows_of_epochs(keys, tick, period):
    found = statement({"n": 6}, batch=2, **keys)
    assert (found.steps_per_epoch, found.steps_per_tick, found.period) == (3, tick, period)


@pytest.mark.parametrize(
    ("keys", "autonomous"),
    [
        ({}, True),
        ({"schedule": "diminishing"}, False),
        ({"method": method("w = w - k*grad(w)")}, False),
        ({"method": method("w = w - t*grad(w)")}, False),
    ],
)
def test_a_method_that_counts_or_whose_steps_vary_is_not_autonomous(keys, autonomous):
    assert statement(**keys).autonomous == autonomous


@pytest.mark.parametrize(("clock", "ticks"), [("epochs", [1, 1, 1, 2, 2, 2, 3]), ("steps", [1, 2, 3, 4, 5, 6, 7])])
def test_the_step_is_the_share_of_its_batch_in_that_of_the_tick(clock, ticks):
    found = statement({"n": 6, "T": 7}, batch=2, clock=clock, schedule="any", require=["eta(t) == t"])
    assert [found.step_size(step) for step in range(1, 8)] == [fmpq(tick, 3) for tick in ticks]


def test_positions_have_the_weight_one_and_directions_zero():
    found = statement(method=method("m = grad(w)", "z = w", "w = w - m", start={"m": "0", "z": "w"}))
    assert found.weights == {"w": Fraction(1), "m": Fraction(0), "z": Fraction(1)}
    assert [slot.name for slot in found.interpreter.program.slots] == ["w", "m", "z"]
