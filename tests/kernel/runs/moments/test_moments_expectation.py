"""Which times are reached one by one and which by squaring, and the limits on the former."""

from itertools import pairwise

import numpy as np
import pytest
from affine_runs import LINE, SHARED_LINE, agree, by_moments, chain_of, setting_of, steps_of

from shufflecheck.kernel.runs.moments import expectation
from shufflecheck.kernel.runs.moments.expectation import Expectations, Moments, whole_epochs
from shufflecheck.kernel.runs.moments.in_order import InOrder
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.evaluate import Scope
from shufflecheck_problems.errors import TooLarge


def test_steps_that_differ_are_made_one_epoch_at_a_time_and_only_once(monkeypatch):
    """An epoch has three moves."""
    chain, stretches = chain_of(LINE, "rr", 4, schedule="given"), []
    between = chain.between
    monkeypatch.setattr(chain, "between", lambda *ends: stretches.append(ends) or between(*ends))
    moments = Moments(chain)
    for position in (4, 10, 4):
        moments.at(position)
    assert stretches == list(pairwise([0, 3, 4, 6, 9, 10]))


@pytest.mark.parametrize(
    ("quantity", "keys", "count"),
    [
        ("Sum(t*F(w(t)), (t, 1, T))", {}, 7),
        ("Sum(t*F(w(t)), (t, 1, T)) + Sum(F(w(T - t)), (t, 0, 2))", {}, 7 + 3),
        ("F(w(T)) + Sum(1/t, (t, 1, 110))", {}, 11),
        # Up to four periods are taken one by one.
        ("Sum(F(w(t)), (t, 1, 4))", {}, 4),
        ("Sum(F(w(t)), (t, 1, 5)) + Sum(t*F(w(t)), (t, 1, 2))", {}, 2),
        ("Sum(F(w(t, 1)), (t, 1, 5)) + Sum(t*F(w(t)), (t, 1, 2))", {}, 2),
        ("Sum(F(w(t)), (t, 0, 7))", {"clock": "steps"}, 8),
        ("Sum(F(w(t)), (t, 0, 8)) + Sum(t*F(w(t)), (t, 1, 2))", {"clock": "steps"}, 2),
        ("Sum(F(w(t)), (t, 1, T))", {"schedule": "given"}, 7),
    ],
)
def test_the_limit_counts_the_terms_that_are_taken_one_by_one(quantity, keys, count, monkeypatch):
    """Ten that do not speak of the run count as one."""
    monkeypatch.setattr(expectation, "MAX_TERMS", count)
    by_moments(SHARED_LINE, quantity, "rr", 7, method="sgd", **keys)
    monkeypatch.setattr(expectation, "MAX_TERMS", count - 1)
    with pytest.raises(TooLarge, match="terms that differ"):
        by_moments(SHARED_LINE, quantity, "rr", 7, method="sgd", **keys)


@pytest.mark.parametrize("word", ["Max", "Min", "Product"])
def test_only_a_sum_is_taken_by_periods(word):
    agree(LINE, f"{word}(F(w(t)), (t, 0, T))", "ig", 7, method="sgd")


@pytest.mark.parametrize(
    ("quantity", "clock", "whole"),
    [("F(w(T))", "epochs", True), ("F(w(0, 1))", "epochs", False), ("F(w(T))", "steps", False)],
)
def test_whole_epochs_are_enough_only_if_no_time_lies_inside_one(quantity, clock, whole):
    assert whole_epochs(setting_of(LINE, quantity, "so", 1, clock=clock).claim) is whole


def test_in_floats_a_series_that_does_not_speak_of_the_run_is_one_array():
    expectations = Expectations(Moments(InOrder(steps_of(LINE, "ig", 1, FLOATS), np.asarray)), Scope({}))
    asked = []
    assert expectations.fold("+", lambda t: asked.append(t) or t, range(1, 101), at_once=True) == 5050
    assert len(asked) == 1
