"""Seeded problems with requested constants.

Numbers lie on a binary grid, so sums that must vanish, and ranks, are exact in float64."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from shufflecheck_problems.errors import InputError
from shufflecheck_problems.game import QuadraticGame
from shufflecheck_problems.least_squares import LeastSquares
from shufflecheck_problems.logistic import Logistic
from shufflecheck_problems.piecewise import MAX_TABLE, Piecewise
from shufflecheck_problems.quadratic import Quadratic
from shufflecheck_problems.quadratic_base import MAX_DIMENSION
from shufflecheck_problems.rational import Array, rational
from shufflecheck_problems.separable import SHAPES, Separable, SeparableGame

Random = np.random.Generator


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def _random(seed: int, n: int, d: int, L: float = 1.0, noise: float = 0.0, spread: float = 0.0) -> Random:
    _require(min(n, d) >= 1 and seed >= 0, "n and the dimensions must be positive, and the seed not negative")
    _require(n * d * (d if spread else 1) <= 10**8, "a generated problem is limited to 10^8 numbers")
    _require(L > 0 and noise >= 0 and 0 <= spread < 1, "L > 0, noise >= 0 and 0 <= spread < 1 are needed")
    return np.random.default_rng(seed)


def _on_grid(values: Array, scale: float, bits: int) -> Array:
    unit = 2.0 ** (math.ceil(math.log2(scale)) - bits)
    return np.asarray(np.round(values / unit) * unit)


def _balanced(values: Array, scale: float) -> Array:
    """Nearly `values` less their mean, with a sum of exactly 0."""
    result = _on_grid(values - values.mean(axis=0), scale, 28)
    result[-1] -= result.sum(axis=0)
    return result


def _noise(random: Random, n: int, d: int, size: float) -> Array:
    """n vectors that sum to 0 and have this root mean square."""
    vectors = random.normal(size=(n, d))
    vectors -= vectors.mean(axis=0)
    if n == 1 or size == 0:
        return np.zeros((n, d))
    return _balanced(vectors * size / np.sqrt((vectors**2).sum() / n), size)


def _direction(random: Random, d: int, length: float) -> Array:
    vector = random.normal(size=d)
    return np.asarray(vector * length / np.linalg.norm(vector))


def _with_eigenvalues(random: Random, least: float, largest: float, rank: int, d: int) -> Array:
    """Its nonzero block comes first. With one eigenvalue, that is `least`."""
    rotation = np.linalg.qr(random.normal(size=(rank, rank)))[0]
    block = rotation * np.geomspace(least, max(least, largest), rank) @ rotation.T
    return np.pad((block + block.T) / 2, (0, d - rank))


def _mixer(random: Random, d: int) -> Array:
    """An orthogonal matrix of multiples of 1/8: it hides the null space and rounds nothing."""
    mirror, count = np.zeros(d), 2 ** min(4, d.bit_length() - 1)
    mirror[random.choice(d, count, replace=False)] = random.choice([-1, 1], count)
    return np.asarray((np.eye(d) - 2 * np.outer(mirror, mirror) / count)[random.permutation(d)])


def _perturbations(random: Random, n: int, rank: int, d: int) -> Array:
    """Symmetric, with mean 0 and largest norm 1 (or all 0, if n is 1)."""
    stack = random.normal(size=(n, rank, rank))
    stack = stack + stack.swapaxes(1, 2)
    stack -= stack.mean(axis=0)
    return np.pad(stack / (_norm(stack) or 1), ((0, 0), (0, d - rank), (0, d - rank)))


def _norm(stack: Array) -> float:
    return float(np.abs(np.linalg.eigvalsh(stack)).max())


def _largest_within(size: Callable[[float], float], limit: float, high: float) -> float:
    """The largest t up to `high` with size(t) <= limit, by bisection."""
    low = 0.0
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (middle, high) if size(middle) <= limit else (low, middle)
    return low


def quadratic(
    *,
    n: int = 8,
    d: int = 4,
    L: float = 1.0,
    kappa: float = 4.0,
    noise: float = 1.0,
    spread: float = 0.0,
    rank: int | None = None,
    distance: float = 1.0,
    seed: int = 0,
) -> Quadratic:
    """The mean Hessian has `rank` and the least nonzero eigenvalue L/kappa. The minimiser 0 is `distance`
    from the start, and `noise` is σ there. With `spread`, the mean's norm is (1 − spread)·L and the
    Hessians differ by enough to reach L, so that large values make them indefinite. With rank 1
    and no spread there is one eigenvalue, and it is L."""
    random, rank = _random(seed, n, d, L, noise, spread), d if rank is None else rank
    _require(d <= MAX_DIMENSION, f"a quadratic is limited to {MAX_DIMENSION} dimensions")
    _require(1 <= rank <= d and kappa >= 1, "1 <= rank <= d and kappa >= 1 are needed")
    spread = spread if n > 1 else 0.0
    least = L if rank == 1 and not spread else L / kappa
    hessians = _on_grid(_with_eigenvalues(random, least, L * (1 - spread), rank, d), L, 40)
    if spread:
        shapes = _perturbations(random, n, rank, d)
        size = _largest_within(lambda t: _norm(hessians + t * shapes), L, 2 * L)
        hessians = hessians + _balanced(size * shapes, L)
    mixer = _mixer(random, d)
    return Quadratic(mixer @ hessians @ mixer.T, _noise(random, n, d, noise), _direction(random, d, distance))


def quadratic_game(
    *,
    n: int = 8,
    dx: int = 3,
    dy: int = 3,
    L: float = 1.0,
    kappa1: float = 4.0,
    kappa2: float = 2.0,
    noise: float = 1.0,
    spread: float = 0.0,
    rank_x: int | None = None,
    rank_y: int | None = None,
    distance: float = 1.0,
    seed: int = 0,
) -> QuadraticGame:
    """μ₁ = L/kappa1, μ₂ = L/kappa2 and τ = `noise`. M has rank `rank_x` and C `rank_y`; the coupling is as
    strong as L allows, which makes A indefinite. With `spread`, the Hessians differ by up to
    spread·L, and τ then exists only on a ball."""
    random = _random(seed, n, min(dx, dy) and dx + dy, L, noise, spread)
    rank_x, rank_y = dx if rank_x is None else rank_x, dy if rank_y is None else rank_y
    _require(dx + dy <= MAX_DIMENSION, f"a game is limited to {MAX_DIMENSION} dimensions")
    _require(1 <= rank_x <= dx and 1 <= rank_y <= dy, "each rank must be between 1 and its dimension")
    _require(min(kappa1, kappa2) * (1 - spread) >= 1, "kappa1 and kappa2 must be at least 1/(1 - spread)")
    top = L * (1 - spread) / 2
    M = _on_grid(_with_eigenvalues(random, L / kappa1, top, rank_x, dx), L, 40)
    C = _on_grid(_with_eigenvalues(random, L / kappa2, top, rank_y, dy), L, 18)
    shape = random.normal(size=(dx, dy))
    shape[:, rank_y:] = 0
    differences = _balanced(spread * L * _perturbations(random, n, dx + dy, dx + dy), L) if spread else 0

    def hessians(strength: float) -> Array:
        # The best response is y = Kᵀx, so A = M − KCKᵀ.
        K = _on_grid(strength * shape, 1, 12)
        return np.asarray(np.block([[M - K @ C @ K.T, K @ C], [C @ K.T, -C]]) + differences)

    H = hessians(_largest_within(lambda t: _norm(hessians(t)), L, 2 * math.sqrt(kappa2) / np.abs(shape).max()))
    left, right = _mixer(random, dx), _mixer(random, dy)
    start = _direction(random, dx + dy, distance)
    A, B, minus_C = H[..., :dx, :dx], H[..., :dx, dx:], H[..., dx:, dx:]
    u, v = _noise(random, n, dx, noise), _noise(random, n, dy, noise)
    return QuadraticGame(
        left @ A @ left.T, left @ B @ right.T, -right @ minus_C @ right.T, u, v, start[:dx], start[dx:]
    )


def separable(
    shape: str = "cosine",
    *,
    n: int = 8,
    d: int = 3,
    L: float = 1.0,
    noise: float = 1.0,
    spread: float = 0.0,
    distance: float = 3.0,
    seed: int = 0,
) -> Separable:
    """`shape` is "huber", "cosine" or "wavy". The components' scales lie between (1 − 2·spread) and 1
    times the largest, and `noise` is σ at the minimiser 0."""
    random = _random(seed, n, d, L, noise, spread)
    top = L / SHAPES[shape].smoothness if shape in SHAPES else L
    scales = top * (1 - 2 * spread * random.permutation(np.linspace(0, 1, n)))
    return Separable(shape, scales, _noise(random, n, d, noise), _direction(random, d, distance))


def nonconvex_game(
    *, n: int = 8, d: int = 2, L: float = 1.0, kappa2: float = 2.0, noise: float = 1.0, seed: int = 0
) -> SeparableGame:
    """Nonconvex-PŁ but not primal-PŁ: Φ is a sum of cosines. x and y have d coordinates each."""
    random = _random(seed, n, d, L, noise)
    _require(kappa2 > 1, "kappa2 must be above 1")
    c = L / kappa2
    # Half of what L leaves goes to the coupling; the cosine's height then makes the norm L.
    response = math.sqrt((kappa2 - 1) / 2)
    height = L - c * response**2 * L / (L - c)
    tilts = np.hstack([_noise(random, n, d, noise), _noise(random, n, d, noise)])
    return SeparableGame("cosine", height, c, response, tilts, _direction(random, 2 * d, 3), name="cosine-game")


def piecewise(*, n: int = 4, pieces: int = 5, L: float = 1.0, noise: float = 1.0, seed: int = 0) -> Piecewise:
    """One variable. Curvatures of both signs that differ between components, and bounded gradients."""
    random = _random(seed, n, pieces, L, noise)
    _require(n * pieces <= MAX_TABLE, f"n times the number of pieces is limited to {MAX_TABLE:,}")
    _require(pieces >= 3 and pieces % 2 == 1, "the number of pieces must be odd, and at least 3")
    knots = [Fraction(2 * j - pieces + 2) for j in range(pieces - 1)]
    # Curvature swings from the middle outwards without turning the mean gradient, so F is bounded below.
    left, right = (np.diff(random.integers(1, 11, size=(n, pieces // 2 - 1)), prepend=5) for _ in range(2))
    inner = np.hstack([left[:, ::-1], np.full((n, 1), 10), right])
    slopes = [[Fraction(0), *(rational(L) * int(s) / 10 for s in row), Fraction(0)] for row in inner]
    offsets = [Fraction(u) for u in _noise(random, n, 1, noise)[:, 0]]
    return Piecewise(slopes, offsets, Fraction(5, 2), knots=knots)


def _data(random: Random, n: int, d: int, density: float, largest_norm: float) -> Any:
    _require(0 < density <= 1, "density must be above 0 and at most 1")
    X: Any = sparse.random_array((n, d), density=density, format="csr", rng=random, data_sampler=random.standard_normal)
    return X * (largest_norm / (math.sqrt(X.power(2).sum(axis=1).max()) or 1))


def logistic(*, n: int = 64, d: int = 8, L: float = 1.0, density: float = 1.0, seed: int = 0) -> Logistic:
    """Labels from a linear rule, a tenth of them flipped."""
    random = _random(seed, n, max(1, int(d * density)), L)
    _require(L > 0.01, "L must be above the penalty, 0.01")
    X = _data(random, n, d, density, 2 * math.sqrt(L - 0.01))
    return Logistic(X, np.where((X @ random.normal(size=d) > 0) ^ (random.random(n) < 0.1), 1, -1))


def least_squares(
    *, n: int = 32, d: int = 4, L: float = 1.0, noise: float = 0.1, density: float = 1.0, seed: int = 0
) -> LeastSquares:
    """Labels from a linear rule, with Gaussian errors of size `noise`."""
    random = _random(seed, n, max(1, int(d * density)), L, noise)
    X = _data(random, n, d, density, math.sqrt(L))
    return LeastSquares(X, X @ random.normal(size=d) + noise * random.normal(size=n), name="least-squares")
