"""What a method knows of the time, and which draws make each batch."""

from fractions import Fraction

import pytest
from flint import fmpq
from small_runs import clock_with, value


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


@pytest.mark.parametrize(
    ("order", "clock", "last"), [("rr", "epochs", 1), ("rr", "steps", 1), ("iid", "epochs", 1), ("iid", "steps", 2)]
)
def test_the_last_batch_is_short_unless_independent_draws_know_no_epochs(order, clock, last):
    sizes = [len(clock_with(order, 5, 6, 2, clock).places(k)) for k in range(1, 7)]
    assert sizes == [2, 2, last] * 2
