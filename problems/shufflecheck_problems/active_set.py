"""Small convex quadratic programs, by an active-set method that runs on floats and on exact rationals.

It only proposes weights. Its callers verify the conditions of optimality themselves."""

import numpy as np

from shufflecheck_problems.matrices import entries, exact
from shufflecheck_problems.rational import Array, is_exact, lift

_ROUNDING = 1e-13


def best_weights(Q: Array, c: Array, *, simplex: bool) -> Array:
    """The λ ≥ 0 that minimises ½λᵀQλ − cᵀλ, for a semidefinite Q. With `simplex`, λ sums to 1.

    The objective is always stationary on the support of λ. The index with the steepest slope enters, until none
    descends."""
    weights = lift(np.zeros(len(c)), is_exact(c))
    support: list[int] = []
    if simplex:
        support = [int(np.argmin(Q.diagonal() / 2 - c))]
        weights[support] += 1
    for _ in range(20 * len(c)):
        terms = Q[:, support] @ weights[support]
        slopes = terms - c
        level = slopes[support[0]] if simplex else 0
        slack = 0 if is_exact(c) else _ROUNDING * (np.abs(terms).max() + np.abs(c).max())
        entering = int(np.argmin(slopes))
        if slopes[entering] >= level - slack or entering in support:
            break
        support = _enter(Q, c, weights, support, entering, simplex)
    return weights


def _enter(Q: Array, c: Array, weights: Array, support: list[int], entering: int, simplex: bool) -> list[int]:
    """Raises the entering weight as far as that descends, dropping those that reach 0. Gives the new support."""
    while support or not simplex:
        moving = [*support, entering]
        direction = _direction(Q, support, entering, simplex)
        block = Q[np.ix_(moving, moving)]
        rate = (block @ weights[moving] - c[moving]) @ direction
        curvature = direction @ block @ direction
        flat = 0 if is_exact(c) else _ROUNDING * np.abs(block).max() * (direction @ direction)
        # Each stop is a length, and the index that leaves there, or -1.
        stops = [(weights[k] / -change, k) for k, change in zip(support, direction, strict=False) if change < 0]
        if curvature > flat:
            stops.append((-rate / curvature, -1))
        if not stops:
            return support
        length, leaving = min(stops)
        weights[moving] += length * direction
        if leaving < 0:
            return moving
        weights[leaving] *= 0
        support = [k for k in support if k != leaving]
    return [entering]


def _direction(Q: Array, support: list[int], entering: int, simplex: bool) -> Array:
    """The change of the support's weights that keeps them stationary, followed by a 1 for the entering weight."""
    size = len(support)
    system = lift(np.ones((size + simplex, size + simplex + 1)), is_exact(Q))
    system[:size, :size] = Q[np.ix_(support, support)]
    system[:size, -1] = Q[support, entering]
    if simplex:
        system[size, size] *= 0
    if not len(system):
        return lift([1], is_exact(Q))
    if is_exact(Q):
        solved = entries(exact(system[:, :-1]).solve(exact(system[:, -1])))[:, 0]
    else:
        solved = np.linalg.solve(system[:, :-1], system[:, -1])
    return np.append(-solved[:size], lift(1, is_exact(Q)))
