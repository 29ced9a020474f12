"""The (Θ, σ²) curve of a quadratic, from its matrix inequality.

With u = (z, 1), the variance of a block of the gradient is uᵀVu and its mean is Gu. The pair
(Θ, σ²) is valid exactly if Θ·GᵀG + σ²·eeᵀ − V is positive semidefinite, where e picks the 1."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from shufflecheck_problems.certificate import RANK_TOLERANCE, VarianceCurve, confirmed
from shufflecheck_problems.matrices import Matrix, entries, exact, floats, identity, is_psd, is_zero, null_space, part
from shufflecheck_problems.rational import Real, from_fmpq, round_up, sqrt_up, to_fmpq

_LINEAR, _ALL = slice(0, -1), slice(None)


class BlockVariance:
    def __init__(self, mean: Matrix, second_moment: Matrix) -> None:
        self._everywhere = variance = second_moment - mean.transpose() * mean
        self.tolerant, self.finite = False, True
        slope = floats(mean)[:, :-1]
        left, singular, right = np.linalg.svd(slope, full_matrices=True)
        rank = int((singular > RANK_TOLERANCE * singular.max()).sum())
        curvature = part(variance, _LINEAR, _LINEAR)
        if not is_zero(curvature) and rank < slope.shape[1]:
            # Along a direction that leaves the mean gradient alone, the variance must not grow.
            _, null = null_space(part(mean, _ALL, _LINEAR))
            if null.ncols() != slope.shape[1] - rank or not is_zero(curvature * null):
                growth = np.abs(floats(curvature * exact(right[rank:].T))).max()
                self.tolerant = self.finite = bool(growth <= RANK_TOLERANCE * np.abs(floats(curvature)).max())
        # Coordinates (g, 1), where g is the part of the mean gradient that z can change.
        change = np.zeros((slope.shape[1] + 1, rank + 1))
        change[:-1, :-1] = right[:rank].T / singular[:rank]
        change[:-1, -1], change[-1, -1] = -change[:-1, :-1] @ left[:, :rank].T @ floats(mean)[:, -1], 1
        basis = exact(change)
        changed = basis.transpose() * variance * basis
        self._variance = changed if self.tolerant else variance
        moved = mean * basis if self.tolerant else mean
        self._square = moved.transpose() * moved
        rounded = floats(changed)
        self._poles, vectors = np.linalg.eigh(rounded[:-1, :-1])
        self._weights = (vectors.T @ rounded[:-1, -1]) ** 2
        self._floor = rounded[-1, -1]
        self._stuck = float(np.sum(floats(mean * basis)[:, -1] ** 2))
        self.least_theta = float(self._poles.max(initial=0.0))

    def estimate(self, theta: float) -> float:
        if theta < self.least_theta * (1 - 1e-12):
            return math.inf
        gaps = np.maximum(theta - self._poles, 1e-16 * theta + 1e-300)
        return max(float(self._floor - theta * self._stuck + np.sum(self._weights / gaps)), 0.0)

    def valid(self, theta: Fraction, sigma_sq: Fraction) -> bool:
        slack = self._square * to_fmpq(theta) - self._variance
        last = slack.nrows() - 1
        slack[last, last] += to_fmpq(sigma_sq)
        return is_psd(slack)

    def on_ball(self, centre: Matrix, radius: Real) -> Fraction:
        """σ with Θ = 0, by the triangle inequality. `centre` has its 1 appended."""
        curvature = part(self._everywhere, _LINEAR, _LINEAR)
        unit = identity(curvature.nrows())
        largest = np.linalg.eigvalsh(floats(curvature))[-1]
        growth = confirmed(largest, lambda bound: is_psd(unit * to_fmpq(bound) - curvature))
        if growth is None:
            growth = from_fmpq(entries(curvature).trace())
        at_centre = from_fmpq((centre.transpose() * self._everywhere * centre)[0, 0])
        return round_up(sqrt_up(at_centre) + sqrt_up(growth) * Fraction(radius))


def variance_curve(blocks: Sequence[BlockVariance]) -> VarianceCurve | None:
    if not all(block.finite for block in blocks):
        return None
    return VarianceCurve(
        max(block.least_theta for block in blocks),
        lambda theta: max(block.estimate(theta) for block in blocks),
        lambda theta, sigma_sq: all(block.valid(theta, sigma_sq) for block in blocks),
        "matrix inequality, re-checked exactly",
    )
