"""Each claim in claims/held-out is false. Its witness is worked out here, without shufflecheck.

A test's docstring gives the instance and its constants. The test runs the method and compares with the bound.
"""

from fractions import Fraction
from pathlib import Path

import numpy as np

CLAIMS = Path(__file__).parent / "claims" / "held-out"


def test_every_claim_has_a_witness():
    wanted = {"test_" + path.stem.replace("-", "_") for path in CLAIMS.glob("*.toml")}
    assert wanted
    assert wanted <= set(globals())


def test_averaging_removes_bias():
    """fᵢ′ = max(w, w/2) ± 1, from the minimiser 0: L = lr = σ* = 1, μ = 1/2 and R = 0.

    A step is w ← min(w, 0)/2 ∓ 1. So w ≤ −1 with chance 1/2, and E w ≤ −1/4 from the second step on.
    """
    mu, T = 0.5, 1000
    bound = 10 / (mu**2 * T)
    assert bound < ((T - 1) / (4 * T)) ** 2  # by Jensen's inequality
    noise = np.random.default_rng(0).choice([-1, 1], size=(T, 200))
    w, total = np.zeros(200), np.zeros(200)
    for signs in noise:
        w = w - (np.maximum(w, mu * w) + signs)
        total += w
    assert np.mean((total / T) ** 2) > bound


def test_clip_then_prox():
    """F = (w − 3)²/2 and ψ = 2|w|, from their sum's minimiser 1: L = μ = 1 and R = 0."""
    w_star, lr = 1, 0.5
    g = w_star - 3
    assert g + 2 * np.sign(w_star) == 0
    moved = w_star - lr * g / max(1, abs(g))
    w = np.sign(moved) * max(abs(moved) - 2 * lr, 0)
    assert (w - w_star) ** 2 > 0.2


def test_convex_loss_curve():
    """F′ = min(w, 1), which rises with slope at most L = 1."""

    def value(w):
        return w * w / 2 if w <= 1 else w - Fraction(1, 2)

    lr = Fraction(9, 5)
    path = [Fraction(-9, 4)]
    for _ in range(2):
        path.append(path[-1] - lr * min(path[-1], 1))
    start, middle, end = map(value, path)
    assert middle - end > start - middle


def test_epoch_never_overshoots():
    """Three quadratics in the plane with the minimiser 0, whose steep axes turn by 45°. L = lr = 1 and μ = 1/100."""
    start = w = np.array([1.0, 0.0])
    for axis in np.array([[1, -1], [1, 0], [1, 1]]):
        hessian = 0.01 * np.eye(2) + 0.99 * np.outer(axis, axis) / (axis @ axis)
        assert np.allclose(np.linalg.eigvalsh(hessian), [0.01, 1])
        w = w - hessian @ w
    assert (start - w) @ start > 1.2 * (start @ start)


def test_momentum_resonance():
    """fᵢ = (w ∓ 1)²/2, sorted, from the minimiser: L = μ = σ* = 1 and R = 0. An epoch lasts one natural period."""
    n, eta, beta, T = 40, 1, 0.99, 30
    w = m = 0.0
    for centre in ([1] * (n // 2) + [-1] * (n // 2)) * T:
        m = beta * m + (w - centre)
        w -= eta / n * m
    assert w**2 > 100


def test_polyak_step_descends():
    """F = (u² + 100v²)/2, whose least value is 0."""
    curvatures = np.array([1, 100])

    def value(w):
        return curvatures @ w**2 / 2

    start = np.array([1, 0.01])
    g = curvatures * start
    assert value(start - value(start) / (g @ g + 1e-12) * g) > 2 * value(start)


def test_sag_in_file_order():
    """128 copies of w²/2, from 1: L = μ = R = 1 and σ* = 0."""
    n, lr, T = 128, 1 / 16, 20
    w, table = 1.0, np.ones(n)
    for step in range(n * T):
        table[step % n] = w
        w -= lr * table.mean()
    assert w**2 > 10


def test_short_path():
    """A quadratic with three well separated curvatures up to L = 1, and lr = 1."""
    curvatures = np.array([1, 1 / 20, 1 / 400])
    path = (1 - curvatures) ** np.arange(2001)[:, None]
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    assert length > 1.5 * np.linalg.norm(path[0])


def test_subgradient_stays_close():
    """F = max(0, w₁, ..., w₉), so G = 1. The start is positive, so its nearest minimiser is 0. No step meets a tie."""
    start = np.arange(1, 10) / 1000
    eta, w = 1, start.copy()
    for _ in range(9):
        assert w.max() > 0
        w[w.argmax()] -= eta
    assert w @ w > (np.linalg.norm(start) + 2 * eta) ** 2


def test_two_timescale_extragradient():
    """f = xy from (1, 0): L = R = 1, and the one solution is 0."""
    lr = Fraction(1, 10)
    x, y = Fraction(1), Fraction(0)
    for _ in range(31):
        x_ahead, y_ahead = x - lr / 4 * y, y + lr * x
        x, y = x - lr / 4 * y_ahead, y + lr * x_ahead
    assert x**2 + y**2 > 3
