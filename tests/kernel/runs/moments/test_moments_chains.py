"""Positions in a run, and the stretches between them."""

import pytest
from affine_runs import COUNTING, GIVEN, LINE, SHARED_LINE, VARYING, agree, by_moments, chain_of

from shufflecheck.kernel.runs.clock import Time
from shufflecheck.kernel.runs.moments import chains
from shufflecheck_problems import Piecewise
from shufflecheck_problems.errors import TooLarge


@pytest.mark.parametrize(
    ("order", "keys", "length"),
    [
        ("iid", {"clock": "steps"}, 1),
        ("iid", {}, 2),
        ("rr", {"clock": "steps"}, 2),
        ("iid", {"clock": "steps", "method": "smg"}, 2),
        ("iid", {"clock": "steps", "schedule": "given"}, 2),
    ],
)
def test_each_step_is_an_epoch_where_nothing_marks_an_epochs_end(order, keys, length):
    assert chain_of(LINE, order, 4, **{"method": "sgd"} | keys).length == length


def test_the_end_of_an_epoch_is_a_move_of_its_own():
    times = [Time(0), Time(1), Time(2, settled=False), Time(2), Time(3), Time(4, settled=False), Time(4)]
    assert list(map(chain_of(LINE, "rr", 2).position, times)) == list(range(7))


@pytest.mark.parametrize("order", ["ig", GIVEN, "so", "rr"], ids=str)
@pytest.mark.parametrize("method", ["smg", COUNTING], ids=["steady", "counting"])
def test_a_stretch_may_begin_and_end_anywhere_in_an_epoch(order, method):
    quantity = "dot(w(0, 1), w(0, 3)) + dot(w(0, 4), w(1)) + norm(w(1, 2))**2"
    if method == "smg":
        quantity += " + dot(v(0, 4), m(1)) + norm(m(0, 4) - v(1))**2"
    agree(Piecewise([[1], [3]], [1, -2], 1, counts=[3, 1]), quantity, order, 2, method=method, clock="epochs")


@pytest.mark.parametrize(("method", "differing"), [(VARYING, 3), (COUNTING, 6)], ids=["epochs", "steps"])
def test_the_limit_counts_the_steps_that_differ(method, differing, monkeypatch):
    monkeypatch.setattr(chains, "MAX_STEPPED_EPOCHS", differing)
    chain_of(LINE, "rr", 3, method=method)
    monkeypatch.setattr(chains, "MAX_STEPPED_EPOCHS", differing - 1)
    with pytest.raises(TooLarge, match="steps that differ"):
        chain_of(LINE, "rr", 3, method=method)


THREE = Piecewise([[1], [2], [3]], [1, -2, 0], 1)


@pytest.mark.parametrize(
    ("problem", "order", "keys", "entries"),
    [
        (THREE, "so", {}, 6 * 2**2),
        (THREE, "rr", {}, 3 * (3 + 2**2)),
        (THREE, "iid", {"batch": 3}, 10 * (2 + 2**2)),
        (SHARED_LINE, "so", {"schedule": "given"}, 2 * 3**2),
    ],
)
def test_the_limit_counts_the_numbers_of_all_cases(problem, order, keys, entries, monkeypatch):
    """Six permutations, three sets of what is left, ten batches, or two draws. The state is (w, 1)."""
    monkeypatch.setattr(chains, "MAX_ENTRIES", entries)
    by_moments(problem, "last-gap", order, 1, method="sgd", **keys)
    monkeypatch.setattr(chains, "MAX_ENTRIES", entries - 1)
    with pytest.raises(TooLarge, match="too many cases"):
        by_moments(problem, "last-gap", order, 1, method="sgd", **keys)
