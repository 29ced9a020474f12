"""The (Θ, σ²) curve of a quadratic, from its matrix inequality.

With u = (z, 1), the variance of a block of the gradient is uᵀVu and its mean is Gu. The pair
(Θ, σ²) is valid exactly if Θ·GᵀG + σ²·eeᵀ − V is positive semidefinite, where e picks the 1.
Only `BlockVariance.valid` decides. The rest proposes pairs, in floats.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from shufflecheck_problems.certificate import RANK_TOLERANCE, VarianceCurve
from shufflecheck_problems.matrices import ALL, LINEAR, Matrix, exact, floats, is_psd, is_zero, null_space, part
from shufflecheck_problems.rational import Array, to_fmpq


def gradient_coordinates(mean: Array) -> tuple[Array, Array]:
    """The change from (g, 1) to (z, 1), where g is the part of the mean gradient that z can change, and the
    directions, as columns, that leave it alone."""
    left, singular, right = np.linalg.svd(mean[:, :-1], full_matrices=True)
    rank = int((singular > RANK_TOLERANCE * singular.max()).sum())
    change = np.zeros((mean.shape[1], rank + 1))
    change[:-1, :-1] = right[:rank].T / singular[:rank]
    change[:-1, -1] = -change[:-1, :-1] @ left[:, :rank].T @ mean[:, -1]
    change[-1, -1] = 1
    return change, right[rank:].T


class NoiseEstimate:
    """σ² for each Θ: the Schur complement of the inequality, given V and G in `gradient_coordinates`."""

    def __init__(self, variance: Array, mean: Array) -> None:
        self._poles, vectors = np.linalg.eigh(variance[:-1, :-1])
        self._weights = (vectors.T @ variance[:-1, -1]) ** 2
        self._floor = variance[-1, -1]
        self._unreachable = float(np.sum(mean[:, -1] ** 2))
        self.least_theta = float(self._poles.max(initial=0.0))

    def __call__(self, theta: float) -> float:
        if theta < self.least_theta * (1 - 1e-12):
            return math.inf
        gaps = np.maximum(theta - self._poles, 1e-16 * theta + 1e-300)
        return max(float(self._floor - theta * self._unreachable + np.sum(self._weights / gaps)), 0.0)


class BlockVariance:
    def __init__(self, mean: Matrix, second_moment: Matrix, *, tolerate: bool) -> None:
        self.everywhere = variance = second_moment - mean.transpose() * mean
        self.tolerant, self.finite = False, True
        change, idle = gradient_coordinates(floats(mean))
        curvature = part(variance, LINEAR, LINEAR)
        if idle.size and not is_zero(curvature):
            # Along a direction that leaves the mean gradient alone, the variance must not grow.
            _, null = null_space(part(mean, ALL, LINEAR))
            self.finite = is_zero(curvature * null)
            if tolerate and not (self.finite and null.ncols() == idle.shape[1]):
                growth = np.abs(floats(curvature * exact(idle))).max()
                self.tolerant = self.finite = bool(growth <= RANK_TOLERANCE * np.abs(floats(curvature)).max())
        basis = exact(change)
        changed = basis.transpose() * variance * basis
        self.estimate = NoiseEstimate(floats(changed), floats(mean * basis))
        if self.tolerant:
            variance, mean = changed, mean * basis
        self._variance = variance
        self._square = mean.transpose() * mean

    def valid(self, theta: Fraction, sigma_sq: Fraction) -> bool:
        slack = self._square * to_fmpq(theta) - self._variance
        last = slack.nrows() - 1
        slack[last, last] += to_fmpq(sigma_sq)
        return is_psd(slack)


def variance_curve(blocks: Sequence[BlockVariance]) -> VarianceCurve | None:
    if not all(block.finite for block in blocks):
        return None
    return VarianceCurve(
        max(block.estimate.least_theta for block in blocks),
        lambda theta: max(block.estimate(theta) for block in blocks),
        lambda theta, sigma_sq: all(block.valid(theta, sigma_sq) for block in blocks),
        "matrix inequality, re-checked exactly",
    )
