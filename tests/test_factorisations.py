"""The solvers behind a step of the interior-point method, against the equations that they solve."""

import numpy as np
import pytest

from shufflecheck.proofs.factorisations import positive_solver


@pytest.mark.parametrize(
    ("count", "height", "width", "small"),
    [(5, 9, 7, 3), (1, 90, 70, 30), (1, 40, 150, 0), (2, 40, 150, 25), (1, 40, 150, 45)],
    ids=["many blocks", "tall", "wide", "wide with some kept", "wide with too many kept"],
)
def test_a_diagonal_may_be_tiny_or_zero(count, height, width, small):
    rng = np.random.default_rng(0)
    factors, diagonals = rng.normal(size=(count, height, width)), 10 ** rng.uniform(-2, 4, (count, width))
    diagonals[:, :small] = 1e-7
    diagonals[:, : small // 2] = 0
    matrices = factors.swapaxes(1, 2) @ factors + diagonals[:, :, None] * np.eye(width)
    wanted = rng.normal(size=(count, width, 2))
    found = positive_solver(factors, diagonals)(matrices @ wanted)
    assert found == pytest.approx(wanted, abs=1e-4)
