"""Each claim in claims/hard is false. Its witness is worked out here, without shufflecheck.

A test's docstring gives the instance and its constants. The test runs the method and compares with the bound.
"""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np

CLAIMS = Path(__file__).parent / "claims" / "hard"


def test_every_claim_has_a_witness():
    wanted = {"test_" + path.stem.replace("-", "_") for path in CLAIMS.glob("*.toml")}
    assert wanted
    assert wanted <= set(globals())


def test_adam_trust_region():
    """‖w‖²/2 in 81 dimensions, from (1, ..., 1). After bias correction, the first step's moments are g and g²."""
    lr = 0.01
    g = np.ones(81)
    assert np.linalg.norm(lr * g / (np.sqrt(g**2) + 1e-8)) > 8 * lr


def test_clipping_has_no_bias():
    """fᵢ = (w − cᵢ)²/2 with c = (−1, −1, 2), from the minimiser 0. So L = μ = 1 and R = 0."""
    centres = np.array([-1, -1, 2])
    eta, T = 0.01, 1000
    assert centres.mean() == 0
    w = 0.0
    for centre in np.tile(centres, T):
        w -= eta / 3 * (w - centre) / max(1, abs(w - centre))
    assert w**2 > 4 * eta * np.mean(centres**2)


def test_largest_drift():
    """fᵢ = ±w in equal numbers, so F = 0, R = 0 and σ* = 1. In units of lr, the epoch is a random bridge."""
    n = 64

    def bridges_within(height):
        counts = np.zeros(2 * height + 1, dtype=object)
        counts[height] = 1
        for _ in range(n):
            counts = np.append(counts[1:], 0) + np.append(0, counts[:-1])
        return counts[height]

    within = [bridges_within(height) for height in range(n // 2 + 1)]
    assert within[-1] == math.comb(n, n // 2)
    total = sum(height**2 * (within[height] - within[height - 1]) for height in range(1, n // 2 + 1))
    assert Fraction(total, within[-1]) > Fraction(2 * n, 3)


def test_long_step_short_step():
    """F′ has slope L = 1 on |w| ≤ 29/9 and slope μ = 1/10 outside. The run cycles through 7, −11, −7, 11."""

    def slope(w):
        knot = Fraction(29, 9)
        return (w + 9 * max(-knot, min(w, knot))) / 10

    w, T = Fraction(7), 20
    for _ in range(T):
        w -= 5 * slope(w)
        w -= slope(w)
    assert w**2 > 1000 * Fraction(4, 5) ** (2 * T) * 7**2


def test_nearest_minimiser():
    """fᵢ = max(aᵢ·w, 0)²/2 for two unit vectors, so L = 1. As a₁·a₂ ≥ 0, ‖∇F‖² ≥ F, which is PŁ with μ = 1/2."""
    normals = np.array([[0, 1], [0.6, 0.8]])
    assert normals[0] @ normals[1] >= 0
    start = normals[0] + 5 * normals[1]  # in the normal cone at 0, so the nearest minimiser is 0
    n, eta, mu, T = 2, 2, 0.5, 100
    w = start
    for _ in range(T):
        for normal in normals:
            w = w - eta / n * max(normal @ w, 0) * normal
    assert w @ w > 4 * (1 - eta * mu / (4 * n**2)) ** T * (start @ start)


def test_nesterov_under_interpolation():
    """w²/2 and then five copies of w²/50, from 1: L = lr = R = 1, μ = 1/25 and σ* = 0."""
    curvatures = [1] + [Fraction(1, 25)] * 5
    w = before = Fraction(1)
    for curvature in curvatures * 30:
        ahead = w + Fraction(2, 3) * (w - before)
        before, w = w, ahead - curvature * ahead
    assert w**2 > 1000


def test_noise_never_climbs():
    """fᵢ′ = F′ ± 1, where F′ is sign(w) times the distance to the nearest integer: L = σ = lr = 1.

    F′ vanishes on the integers, where F = |w|/4. So from the minimiser 0 (Δ = 0), SGD is a simple random walk.
    """
    T = 200
    gap = sum(Fraction(math.comb(T, ups), 2**T) * Fraction(abs(2 * ups - T), 4) for ups in range(T + 1))
    assert gap > 2


def test_only_the_mean_is_convex():
    """Three blocks of 100 saddles with the stationary point 0, turned by 60°. Their mean is μ‖w‖²/2."""
    mu, n, eta = 0.001, 300, 1
    hessians = []
    for angle in (0, 2 * np.pi / 3, 4 * np.pi / 3):
        reflection = np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])
        hessians.append(mu * np.eye(2) + 0.99 * reflection)
    assert np.allclose(np.mean(hessians, axis=0), mu * np.eye(2))
    assert eta * max(np.linalg.norm(hessian, 2) for hessian in hessians) <= 1
    epoch = np.eye(2)
    for hessian in hessians:
        epoch = np.linalg.matrix_power(np.eye(2) - eta / n * hessian, n // 3) @ epoch
    assert np.linalg.norm(epoch, 2) ** 2 > 1.01  # attained from the leading singular vector


def test_shuffled_extragradient():
    """f = xy/10 ± (x² − y²)/2. The mean is bilinear, with the one solution 0."""
    turn = np.array([[0, 0.1], [-0.1, 0]])
    fields = [turn + np.eye(2), turn - np.eye(2)]
    L, eta, T = 1.01, 0.4, 20
    assert max(np.linalg.norm(field, 2) for field in fields) <= L
    assert eta <= 1 / (2 * L)
    lr = eta / 2
    first, second = (np.eye(2) - lr * field + lr**2 * field @ field for field in fields)
    moment = np.diag([1.0, 0.0])  # E zzᵀ, from z = (1, 0)
    for _ in range(T):
        moment = sum(epoch @ moment @ epoch.T for epoch in (first @ second, second @ first)) / 2
    assert np.trace(moment) > 2


def test_stationary_average():
    """F = cos w from just beside its maximum: L = lr = 1 and Δ = 2. Half of the run is spent at each end."""
    T = 40
    path = [1e-6]
    for _ in range(T - 1):
        path.append(path[-1] + math.sin(path[-1]))
    assert math.sin(np.mean(path)) ** 2 > 10 * 2 / T
