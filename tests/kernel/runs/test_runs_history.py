"""Expressions on all the paths of a run, against values worked out by hand."""

import pytest
from flint import arb, fmpq
from small_runs import PROBLEM, SAG, setting_of, value

from shufflecheck.kernel.counterexample import checked_history
from shufflecheck.kernel.runs.history import interchangeable
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.setting import Inapplicable
from shufflecheck_problems.errors import Unsupported


def test_an_inner_expectation_is_taken_first():
    # One step leads from 1 to 1/2 with probability 3/4, and otherwise to 3/4.
    assert value("norm(Expect(w(0, 1)))**2") == fmpq(9, 16) ** 2
    assert value("norm(w(0, 1))**2") == fmpq(3, 16) + fmpq(9, 64)
    assert value("f(pick(0, 1), w(0))") == value("F(w(0))")


def test_tables_are_read_on_each_path():
    assert value("norm(p(0, 1)[pick(0, 1)])**2", 1, method=SAG) == fmpq(3 * 4 + 1, 4)


@pytest.mark.parametrize("quantity", ["norm(w(T - 3))", "norm(w(1, T - 3))", "pick(1, T - 2)"])
def test_a_time_before_the_start_has_no_value(quantity):
    with pytest.raises(Undefined):
        value(quantity)


def test_a_batch_has_no_pick():
    with pytest.raises(Unsupported, match="batch"):
        value("pick(0, 1)", batch=2)


def test_an_inner_expectation_tells_the_entries_of_identical_components_apart():
    """Each entry is marked with probability 1/4. If the first of three identical ones stood for all, it had 3/4."""
    marking = {"start": {"p[j]": "0"}, "step": ["p[i] = 1", "w = w - lr*grad(w)"]}
    assert value("Mean(Expect(p(0, 1)[j])**2, (j, 1, n))", 1, method=marking) == fmpq(1, 16)


def test_what_is_the_same_on_every_path_is_not_averaged():
    history, ball = checked_history(PROBLEM, setting_of("last-gap", 1), in_balls=True), arb(1, 0.5)
    assert history.mean(ball) is ball


def test_an_assumption_is_tested_from_t_0_to_T():
    for assumption in ("t + 0*norm(w(t - 1)) <= T", "0 <= t + 0*norm(w(t + 1))"):
        checked_history(PROBLEM, setting_of("last-gap", order="ig", assume=[assumption]), in_balls=False)
    for assumption in ("t + 0*norm(w(t - 1)) < T", "0 < t + 0*norm(w(t + 1))"):
        with pytest.raises(Inapplicable, match="every path"):
            checked_history(PROBLEM, setting_of("last-gap", order="ig", assume=[assumption]), in_balls=False)


@pytest.mark.parametrize(
    ("quantity", "method", "counts"),
    [
        ("Expect(F(w(T)))", "sgd", [3, 1]),
        ("F(w(T))", SAG, [3, 1]),
        ("Expect(F(w(T)))", SAG, [1, 1, 1, 1]),
        ("f(2, w(T))", "sgd", [1, 1, 1, 1]),
    ],
)
def test_identical_components_are_interchangeable_only_if_nothing_tells_them_apart(quantity, method, counts):
    assert interchangeable(PROBLEM, setting_of(quantity, method=method).claim) == counts
