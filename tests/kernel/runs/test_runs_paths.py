"""The paths of each order against a plain listing."""

import itertools

import numpy as np
import pytest
from flint import fmpq
from small_runs import OFFSETS, PROBLEM, SAG, SLOPES, clock_with, setting_of, value

from shufflecheck.kernel.runs import paths
from shufflecheck.kernel.runs.history import clock_of, paths_of
from shufflecheck.kernel.runs.paths import Paths, all_paths
from shufflecheck.language.orders import Order
from shufflecheck_problems.errors import TooLarge


def plainly(sequences, table=False):
    """The mean of w² over equally likely sequences of batches."""
    ends = []
    for batches in sequences:
        w, p = fmpq(1), [0] * 4
        for batch in batches:
            p[batch[0]] = g = sum(SLOPES[i] * w + OFFSETS[i] for i in batch) / len(batch)
            w -= fmpq(len(batch), 4) * (sum(p) / 4 if table else g)
        ends.append(w * w)
    return sum(ends) / len(ends)


def sequences(order, b, steps):
    permutations = list(itertools.permutations(range(4)))
    draws = {
        "ig": [(0, 1, 2, 3) * 2],
        "so": [p + p for p in permutations],
        "flip-flop": [p + p[::-1] for p in permutations],
        "rr": [p + q for p in permutations for q in permutations],
        "iid": itertools.product(range(4), repeat=b * steps),
        "subsets": (sum(s, ()) for s in itertools.product(itertools.combinations(range(4), b), repeat=steps)),
    }
    return [[path[k * b : (k + 1) * b] for k in range(steps)] for path in draws[order]]


@pytest.mark.parametrize("order", ["ig", "so", "flip-flop", "rr", "iid", "subsets"])
@pytest.mark.parametrize(("b", "steps", "table"), [(1, 5, False), (2, 3, False), (1, 5, True)])
def test_every_order_gives_the_plain_mean(order, b, steps, table):
    found = value("norm(w(T))**2", steps, order, clock="steps", batch=b, method=SAG if table else "sgd")
    assert found == plainly(sequences(order, b, steps), table)


def test_identical_components_count_once_only_if_the_claim_treats_them_alike():
    alike, special = setting_of("norm(w(T))**2", 1), setting_of("pick(0, 1)", 1)
    assert [len(paths_of(PROBLEM, s.claim, clock_of(s)).weights) for s in (alike, special)] == [4, 24]
    assert value("pick(0, 1)", 1) == fmpq(5, 2)


def listing(clock, counts, tables=False):
    found = all_paths(clock, counts, tables=tables)
    return dict(zip(map(tuple, np.hstack(found.cycle).tolist()), found.weights, strict=True))


def test_a_weight_counts_the_draws_that_a_path_stands_for():
    assert listing(clock_with("rr", 3, 1), [2, 1]) == {(0, 1, 2): 2, (0, 2, 1): 2, (2, 0, 1): 2}


@pytest.mark.parametrize(("order", "count"), [("rr", 6), ("subsets", 6 * 6), ("iid", 10 * 10)])
def test_a_batch_is_a_set(order, count):
    assert len(listing(clock_with(order, 4, 1, batch=2), [1] * 4)) == count


def test_a_short_last_batch_does_not_stop_independent_batches_from_being_sets():
    assert len(listing(clock_with("subsets", 3, 1, batch=2), [1] * 3)) == 3 * 3


def test_a_permutation_that_is_cut_anew_when_reversed_keeps_its_order():
    expected = {permutation + permutation[::-1]: 1 for permutation in itertools.permutations(range(3))}
    assert listing(clock_with("flip-flop", 3, 2, batch=2), [1] * 3) == expected


def test_identical_components_have_one_path_unless_a_table_remembers_them():
    clock = clock_with("iid", 2, 1)
    assert listing(clock, [2]) == {(0, 1): 1}
    assert listing(clock, [2], tables=True) == {(0, 0): 2, (0, 1): 2}


def test_given_permutations_are_taken_in_turn():
    cycle = [[0, 1, 2], [2, 0, 1], [1, 2, 0]]
    clock = clock_with(Order.given(cycle), 3, 4)
    found = all_paths(clock, [1] * 3, tables=False)
    assert [found.batch(clock, k).item() for k in range(1, 13)] == [*cycle[0], *cycle[1], *cycle[2], *cycle[0]]


def test_a_listing_is_filled_up_after_the_end_of_the_run():
    two = Paths((np.array([[2, 1, 0], [1, 2, 0]]), np.array([[1], [2]])), (1, 1))
    assert two.listed(clock_with("rr", 3, 4, clock="steps")).tolist() == [
        [[2, 1, 0], [1, 0, 0]],
        [[1, 2, 0], [2, 0, 0]],
    ]


@pytest.mark.parametrize(
    ("clock", "draws", "reason"),
    [(clock_with("ig", 4, 3, batch=2), 12, "step by step"), (clock_with("rr", 4, 1), 24 * 4, "draws together")],
)
def test_the_limit_on_draws_is_exact(clock, draws, reason, monkeypatch):
    monkeypatch.setattr(paths, "MAX_DRAWS", draws)
    all_paths(clock, [1] * 4, tables=False)
    monkeypatch.setattr(paths, "MAX_DRAWS", draws - 1)
    with pytest.raises(TooLarge, match=reason):
        all_paths(clock, [1] * 4, tables=False)
