"""docs/sgda-proofs.md, step by step: its constants in rationals, and its inequalities on games."""

import math
from dataclasses import dataclass
from fractions import Fraction as F
from itertools import permutations

import numpy as np
import pytest
import sympy

from shufflecheck.library import load_claim
from shufflecheck.methods import Hyper, get_method
from shufflecheck.symbolic import SYMBOLS, symbolic

# The extremes that the requirements allow: (ηL)²(1 + Θ/n), and aκ²/η.
STEP_SQ, SLOW = F(1, 36), F(1, 14)


@dataclass(frozen=True)
class Step4:
    """e ≤ error·L²S and E S ≤ wander·[(1 + Θ/n)(mean_x·a²‖p‖² + η²‖q‖²) + ...], and what they cost."""

    error: int
    drift: F
    wander: F
    mean_x: int
    costs: tuple[F, F, F]


STEP4 = {
    "sgda": Step4(1, F(1, 2), F(24, 23), 1, (F(1, 483), F(33, 2254), F(2, 5))),
    "alt-sgda": Step4(2, F(1, 2) + SLOW**2, F(784, 751), 3, (F(1, 80), F(3, 100), F(4, 5))),
}


def step2(young):
    """With ‖u + v‖² ≤ young·‖u‖² + young/(young - 1)·‖v‖²: the coefficients of ‖q‖² and ‖p - g‖², over η."""
    return (F(5, 2) * young + 1) * SLOW - F(1, 2), (F(5, 2) * young / (young - 1) - F(1, 2)) * SLOW


def step4(step, sampling=F(3, 4)):
    """The cost of ηe/2 in a‖P‖², η‖q‖² and η³L²τ²/n."""
    factor = F(step.error, 2) * step.wander
    return (
        factor * STEP_SQ * 2 * step.mean_x * SLOW,
        factor * STEP_SQ * (1 + 2 * step.mean_x * SLOW**2),
        factor * sampling * (1 + SLOW**2),
    )


def test_step_2_is_an_identity_before_terms_are_dropped():
    a, eta, big_p, p, q, g, h = sympy.symbols("a eta P p q g h")
    products = -5 * a * big_p * g + a * p * g - eta * q * h
    kept = 5 * a / 2 * ((big_p - g) ** 2 - big_p**2) + a / 2 * (p**2 - (p - g) ** 2)
    kept += eta / 2 * ((q - h) ** 2 - q**2)
    assert sympy.expand(products - kept) == -2 * a * g**2 - eta * h**2 / 2


def test_step_2_constants():
    assert max((6 + 5 * kappa) / F(2) * F(1, 6) * SLOW / kappa**2 for kappa in range(1, 99)) == F(11, 168)
    assert step2(F(3, 2)) == (-F(9, 56), F(1, 2))


@pytest.mark.parametrize("n", range(2, 9))
def test_step_3_sampling_without_replacement(n):
    values = [F(k * k % 7) for k in range(n)]
    centred = [value - sum(values) / n for value in values]
    variance = sum(value**2 for value in centred) / n
    for i in range(min(n, 4) + 1):
        sums = [sum(draw) ** 2 for draw in permutations(centred, i)]
        assert sum(sums) / len(sums) == F(i * (n - i), n - 1) * variance
    for steps in (range(n), range(1, n + 1)):
        mean = sum(F(i * (n - i), (n - 1) * n**2) for i in steps) / n
        assert mean == F(n + 1, 6 * n**2) <= F(1, 4 * n)
    assert sum(F(i, n) for i in range(n)) / n < F(1, 2)
    assert sum(F(i, n) ** 2 for i in range(n)) / n < F(1, 3)


@pytest.mark.parametrize("method", STEP4)
def test_step_4_constants(method):
    step = STEP4[method]
    assert 1 / (1 - 3 * STEP_SQ * step.drift) == step.wander
    for needed, stated in zip(step4(step), step.costs, strict=True):
        assert 0.97 * stated < needed <= stated
    on_p, on_q, noise = step.costs
    assert F(3, 2) - on_p >= 1
    assert F(9, 56) - on_q >= F(1, 18)
    assert noise <= 1


def test_an_even_split_in_step_2_is_enough_for_sgda_only():
    on_q, on_error = step2(F(2))
    assert (on_q, on_error <= F(1, 2)) == (-F(1, 14), True)
    on_p, cost, noise = step4(STEP4["sgda"], sampling=F(1))
    assert (on_p <= F(1, 2), -on_q - cost >= F(1, 18), noise <= 1) == (True, True, True)
    assert -on_q - step4(STEP4["alt-sgda"])[1] < F(1, 18)


@pytest.mark.parametrize("method", STEP4)
def test_the_claims_follow_from_the_epoch_inequality(method):
    eta, r, n, epochs, big_l, tau, v0, mu1 = (SYMBOLS[name] for name in ["eta", "r", "n", "T", "L", "tau", "V0", "mu1"])
    noise, shrink = eta**3 * big_l**2 * tau**2 / n, eta * mu1 / (2 * r)
    first, second = load_claim(f"{method}-1"), load_claim(f"{method}-2")
    assert sympy.simplify(symbolic(first.bound) - (v0 + epochs * noise) / (eta / r * epochs)) == 0
    assert sympy.simplify(symbolic(second.bound) - (1 - shrink) ** epochs * v0 - noise / shrink) == 0
    needed = ("eta <= 1/(6*L*sqrt(1 + Theta/n))", "r >= 14*(L/mu2)**2", "mu2 <= L")
    assert (first.text.require, second.text.require) == (needed, (*needed, "mu1 <= L*(1 + L/mu2)"))
    assert first.method.name == second.method.name == method
    # aμ₁/2 over ημ₂, at μ₁ = L(1 + κ).
    assert max(SLOW / kappa**2 * kappa * (1 + kappa) / 2 for kappa in range(1, 99)) == F(1, 14) < F(1, 9)


class Game:
    """A random quadratic game with L = 1, and the least τ² at its start for a random Θ.

    The proof uses `variance` only at the start, so the components' Hessians may differ."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.n, self.d = int(rng.integers(1, 5)), int(rng.integers(1, 3))
        d = self.d
        spread = rng.normal(size=(self.n, 2 * d, 2 * d)) * rng.choice([0, 0.3, 3])
        a, b, c = rng.normal(size=(3, d, d)) * rng.choice([0.03, 1], size=(3, 1, 1))
        mean = np.block([[a + a.T, b], [b.T, -c @ c.T - rng.choice([0.05, 1]) * np.eye(d)]])
        spread = spread + spread.transpose(0, 2, 1)
        self.hessians = mean + spread - spread.mean(0)
        self.hessians /= np.linalg.norm(self.hessians, 2, axis=(1, 2)).max()
        shifts = rng.normal(size=(self.n, 2 * d)) * rng.choice([0, 1, 30], size=2).repeat(d)
        self.shifts, self.mean = shifts - shifts.mean(0), self.hessians.mean(0)
        a, b, c = self.mean[:d, :d], self.mean[:d, d:], -self.mean[d:, d:]
        self.kappa, self.primal = 1 / np.linalg.eigvalsh(c)[0], a + b @ np.linalg.solve(c, b.T)
        self.start = rng.normal(size=2 * d) * rng.choice([0, 1], size=2).repeat(d)
        self.theta = rng.choice([0, 10])
        gradient = self.mean @ self.start
        variances = ((self.hessians @ self.start + self.shifts - gradient) ** 2).mean(0).reshape(2, d).sum(1)
        self.tau_sq = max(0, *(variances - self.theta * (gradient**2).reshape(2, d).sum(1)))

    def potential(self, z):
        """V, up to its constant."""
        x = z[: self.d]
        return 5 * x @ self.primal @ x / 2 - z @ self.mean @ z / 2

    def epoch(self, method, order, eta, r):
        """The end, and the points where y's gradients were taken."""
        state, points = method.init(*np.split(self.start, 2)), []
        for i in order:
            queries = []

            def grad(x, y, i=i, queries=queries):
                queries.append(np.concatenate([x, y]))
                return np.split(self.hessians[i] @ queries[-1] + self.shifts[i], 2)

            state = method.step(state, grad, Hyper(eta / self.n, 1 / self.n, 0, r, 1))
            points.append(queries[-1])
        return np.concatenate([state.x, state.y]), np.array(points)


def sq(vector):
    return float(np.sum(vector**2))


def inequalities(game, method, ratio=14.0):
    """Each displayed inequality, as (name, left, right)."""
    step, n, kappa = STEP4[method], game.n, game.kappa
    eta, r = 1 / (6 * math.sqrt(1 + game.theta / n)), ratio * kappa**2
    a = eta / r
    p, q = np.split(game.mean @ game.start, 2)
    big_p = game.primal @ game.start[: game.d]
    yield "step 1", sq(p - big_p), kappa**2 * sq(q)
    yield "smoothness of Φ", np.linalg.norm(game.primal, 2), 1 + kappa
    rows = []
    for order in permutations(range(n)):
        end, points = game.epoch(get_method(method), order, eta, r)
        dx, dy = np.split(end - game.start, 2)
        error, wander = sq(p + dx / a) + sq(q - dy / eta), sq(points - game.start) / n
        change = game.potential(end) - game.potential(game.start)
        yield "(1)", change, -1.5 * a * sq(big_p) - 9 * eta / 56 * sq(q) + eta * error / 2
        yield "error", error, step.error * wander
        rows.append((change, error, wander))
    change, error, wander = np.mean(rows, axis=0)
    moved = (1 + game.theta / n) * (step.mean_x * a**2 * sq(p) + eta**2 * sq(q))
    yield "E S", wander, float(step.wander) * (moved + 0.75 * (a**2 + eta**2) * game.tau_sq / n)
    units = np.array([a * sq(big_p), eta * sq(q), eta**3 * game.tau_sq / n])
    yield "cost", eta * error / 2, units @ np.array(step.costs, dtype=float)
    yield "epoch", change, units @ [-1, -1 / 18, 1]


def broken(method, **options):
    return {
        name
        for seed in range(250)
        for name, left, right in inequalities(Game(seed), method, **options)
        if left > right + 1e-9 * abs(right) + 1e-15
    }


@pytest.mark.parametrize("method", STEP4)
def test_every_inequality_holds_on_random_games(method):
    assert broken(method) == set()


@pytest.mark.parametrize("method", STEP4)
def test_the_same_games_break_the_proof_when_the_ratio_is_too_small(method):
    assert {"(1)", "epoch"} <= broken(method, ratio=0.02)


def test_the_example_without_mu2_at_most_l():
    method, x0 = get_method("sgda"), F(1, 3)
    state = method.init(x0, F(0))
    for _ in range(2):
        state = method.step(state, lambda x, y: (x, 0 * y), Hyper(F(1, 6), 1, 0, F(1, 14), 1))
    assert 2 * state.x**2 == F(512, 729)
    assert (1 - F(1, 6) * 14 / 2) ** 2 * 2 * x0**2 == F(1, 162)
