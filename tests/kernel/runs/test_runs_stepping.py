"""The reference run: its start, the shapes of its states, and the length of its numbers."""

from fractions import Fraction

import numpy as np
from flint import arb, fmpq
from small_runs import PROBLEM, clock_with, value

from shufflecheck.kernel.runs.paths import all_paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import RIGOROUS


def test_the_start_knows_the_first_step():
    method = {"start": {"s": "lr"}, "step": ["w = w - s*grad(w)"]}
    assert value("s(0)", method=method, schedule="any", weights=(1, Fraction(1, 2)), clock="steps") == fmpq(1, 4)


def test_a_single_path_has_no_axis_of_its_own():
    clock = clock_with("ig", 4, 1)
    stepper = Stepper(PROBLEM, clock, RIGOROUS)
    batch = stepper.batch(all_paths(clock, [4], tables=False), 3)
    assert batch.tolist() == [2]
    assert np.shape(stepper.component(batch)) == () and stepper.component(batch) == 3


def test_a_rational_that_has_grown_long_becomes_a_ball():
    squaring = {"start": {"s": "1 + 1/2**900"}, "step": ["w = w - lr*grad(w)", "s = s*s"]}
    assert isinstance(value("s(1)", order="ig", method=squaring), fmpq)
    assert isinstance(value("s(2)", order="ig", method=squaring), arb)
