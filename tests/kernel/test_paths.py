"""The paths of each order against a plain listing, and runs against values worked out by hand."""

import itertools
from fractions import Fraction

import pytest
from flint import fmpq

from shufflecheck.kernel.counterexample import Evidence, compare
from shufflecheck.kernel.runs.history import clock_of, paths_of
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Setting
from shufflecheck.library import make_claim
from shufflecheck_problems import RationalQuadratic
from shufflecheck_problems.errors import Unsupported

SLOPES, OFFSETS = [1, 1, 1, 3], [1, 1, 1, -2]
PROBLEM = RationalQuadratic([[[1]], [[3]]], [[1], [-2]], [1], counts=[3, 1])
SAG = {"start": {"p[j]": "0*w"}, "step": ["p[i] = grad(w)", "w = w - lr*Mean(p[j], (j, 1, n))"]}


def setting_of(quantity, T=2, order="rr", weights=(), **keys):
    claim = make_claim({"method": "sgd", "order": order, "quantity": quantity, "bound": "0"} | keys)
    steps = Schedule("given" if weights else "constant", Fraction(1), weights=weights)
    return Setting(claim, {"n": 4, "T": T, "eta": Fraction(1)}, steps, Order(order))


def value(*arguments, **keys):
    return compare(PROBLEM, setting_of(*arguments, **keys), Evidence("rationals", 192)).value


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


def test_an_inner_expectation_is_taken_first():
    # One step leads from 1 to 1/2 with probability 3/4, and otherwise to 3/4.
    assert value("norm(Expect(w(0, 1)))**2") == fmpq(9, 16) ** 2
    assert value("norm(w(0, 1))**2") == fmpq(3, 16) + fmpq(9, 64)
    assert value("f(pick(0, 1), w(0))") == value("F(w(0))")


@pytest.mark.parametrize(
    ("quantity", "keys", "expected"),
    [
        ("m(1)", {}, 100 + 10),
        ("m(0, 4)", {}, 10),
        ("m(1, 0)", {}, 110),
        ("m(1, 1)", {}, 115),
        ("m(2)", {}, 300 + 36),
        ("m(4)", {"clock": "steps", "T": 5}, 110),
        ("m(5)", {"clock": "steps", "T": 5}, 115),
        ("s(2)", {"schedule": "any", "weights": (1, Fraction(1, 2))}, fmpq(3, 2)),
        ("s(2)", {"schedule": "any", "weights": (1, Fraction(1, 2)), "clock": "steps"}, fmpq(3, 8)),
        ("s(1)", {"batch": 2}, 1),
    ],
)
def test_the_clock(quantity, keys, expected):
    step = ["w = w - lr*grad(w)", "m = m + k", "s = s + lr"]
    method = {"start": {"m": "0", "s": "0"}, "step": step, "end_epoch": ["m = m + 100*t"]}
    assert value(quantity, order="ig", method=method, **keys) == expected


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
