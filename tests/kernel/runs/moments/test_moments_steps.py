"""The state of a method, and the matrices of its steps."""

import pytest
from affine_runs import COUNTING, GAME, LAGGED, LINE, PROBLEMS, SAGA, SHARED_LINE, VARYING, agree, by_moments, steps_of
from flint import fmpq

from shufflecheck.kernel.runs.moments import steps
from shufflecheck_problems.errors import TooLarge, Unsupported


def test_the_state_lists_every_coordinate_and_a_1(monkeypatch):
    assert steps_of(GAME, "rr", 1, method="sgda").size == 1 + 2 + 1
    assert steps_of(PROBLEMS["shared"], "rr", 1, method=COUNTING).size == 2 + 1 + 1
    monkeypatch.setattr(steps, "MAX_SIZE", 2 + 4 * 2 + 1)
    assert steps_of(PROBLEMS["shared"], "rr", 1, method=SAGA).counts == [1, 1, 1, 1]
    monkeypatch.setattr(steps, "MAX_SIZE", 2 + 4 * 2)
    with pytest.raises(TooLarge, match="state of"):
        steps_of(PROBLEMS["shared"], "rr", 1, method=SAGA)


@pytest.mark.parametrize(
    ("keys", "steady", "stationary"),
    [
        ({}, True, True),
        ({"clock": "steps"}, True, True),
        ({"schedule": "given"}, True, False),
        ({"schedule": "given", "clock": "steps"}, False, False),
        ({"method": VARYING}, True, False),
        ({"method": COUNTING}, False, False),
    ],
)
def test_steps_are_alike_only_if_nothing_counts_them(keys, steady, stationary):
    found = steps_of(LINE, "rr", 2, **keys)
    assert (found.steady, found.stationary) == (steady, stationary)


def test_a_copy_of_the_iterate_is_measured_from_the_centre():
    """F is least at 1/4."""
    state = steps_of(LINE, "rr", 1, method=LAGGED).state_before()
    assert [state[name].anchor.item() for name in "wpq"] == [fmpq(1, 4), fmpq(1, 4), 0]


def test_the_start_knows_the_first_step():
    method = {"start": {"s": "lr"}, "step": ["w = w - lr*grad(w)"]}
    start = steps_of(LINE, "rr", 2, method=method, schedule="given", clock="steps").start
    assert start.ravel().tolist() == [1 - fmpq(1, 4), fmpq(1, 6), 1]


def test_an_offset_enters_a_step_as_a_gradient_does():
    """With the step 1/6 and the Hessian 2, e becomes −δ/6 + 2e/3."""
    matrix = steps_of(SHARED_LINE, "rr", 1, method="sgd").with_offset(1)
    assert matrix.tolist() == [[fmpq(-1, 6), fmpq(2, 3), 0], [0, 0, 1]]


def test_each_block_of_a_game_gets_its_own_gradient():
    agree(GAME, "norm(x(T))**2 + norm(y(T) - y(0))**2", "rr", 1, method="sgda")


@pytest.mark.parametrize(
    ("line", "reason"),
    [("w = w - lr*grad(w)/w", "a divisor"), ("w = w - lr*grad(w_star)", "at a fixed point"), ("w = w*w", "a product")],
)
def test_a_step_that_is_not_affine_is_refused(line, reason):
    with pytest.raises(Unsupported, match=reason):
        by_moments(LINE, "last-gap", "rr", 1, method={"step": [line]})


def test_a_step_may_set_a_slot_to_a_constant():
    method = {"start": {"s": "0"}, "step": ["w = w - lr*grad(w)", "s = 7"]}
    agree(LINE, "s(T)*dot(w(T), w_star)", "rr", 1, method=method)
