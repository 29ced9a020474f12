"""The analytic centre of a set of small matrix inequalities, in floating point.

The centre maximises Σ log det Sᵦ(u). It does not depend on how the rows or the unknowns are scaled, and there each
slack is within a modest factor of the largest that it can be. So it shows how the slacks scale with a parameter, and it
leaves room for rounding. A solver's optimum does neither, and its tolerances hide slacks like η³/n.

The method is Newton's on S = S(u), Σ⟨Zᵦ, ∂Sᵦ/∂u⟩ = 0 and SZ = I, from a start that need not meet the first equation,
with the scaling of Nesterov and Todd: a matrix G for each block, with GSGᵀ = G⁻ᵀZG⁻¹ = Λ diagonal."""

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from shufflecheck.language.deadline import check_time
from shufflecheck.whole.elimination import NoProof

Floats: TypeAlias = NDArray[np.float64]

MAX_ITERATIONS = 70
VANISHED = 1e-9
"""If the start's error shrinks to this share and never to 0, the set has no interior."""


@dataclass(frozen=True)
class Blocks:
    """Matrices of one size. Block b is known[b] + Σⱼ u[columns[j]]·slopes[b, j]."""

    known: Floats
    slopes: Floats
    columns: NDArray[np.intp]
    sizes: Floats
    """A guess at the diagonal of each block."""

    def at(self, u: Floats) -> Floats:
        return self.known + self.moved(u)

    def moved(self, change: Floats) -> Floats:
        count, unknowns, size, _ = self.slopes.shape
        return np.asarray(change[self.columns] @ self.slopes.reshape(count, unknowns, size**2)).reshape(
            count, size, size
        )


class Outcome(Enum):
    INSIDE = "a point at which every block is positive definite"
    FLAT = "the set seems to have points, but no interior"
    EMPTY = "the set seems to be empty"


@dataclass(frozen=True)
class Centre:
    outcome: Outcome
    u: Floats
    error: float
    """The share of the start's error that is left."""
    hessian_root: Floats
    """R, where ‖R·δ‖ < 1 keeps u + δ inside."""
    duals: list[Floats]
    """Z for each block, with its rows scaled by the guessed sizes. It is large along what cannot be positive."""

    @property
    def widths(self) -> Floats:
        """How far each unknown can move, if the others follow."""
        inverse = linalg.solve_triangular(self.hessian_root, np.eye(len(self.u)))
        return np.asarray(np.linalg.norm(inverse, axis=1))


def analytic_centre(groups: list[Blocks], start: Floats, bounds: Floats) -> Centre:
    """Among the u with |u| < bounds."""
    count = len(start)
    signs = np.concatenate([np.eye(count), -np.eye(count)]) / bounds
    limits = Blocks(np.ones((2 * count, 1, 1)), signs[:, :, None, None], np.arange(count), np.ones((2 * count, 1)))
    if not all(np.all(np.isfinite(blocks.sizes) & (blocks.sizes > 0)) for blocks in groups):
        raise NoProof("a slack is too small to be measured", progress=1)
    numbers = _Numbers([blocks for blocks in [*groups, limits] if blocks.known.shape[1] == 1], start)
    matrices = [_State(blocks, start) for blocks in groups if blocks.known.shape[1] > 1]
    states: list[_State | _Numbers] = [numbers, *matrices]
    u, error, short_steps = start.copy(), 1.0, 0
    share = 1.0
    root, outcome = np.eye(count), Outcome.EMPTY
    for _ in range(MAX_ITERATIONS):
        check_time()
        try:
            change, root = _least_squares([state.linearised(u, share) for state in states], count)
            reaches = np.array([state.directions(change) for state in states])
            primal, dual = np.minimum(1.0, 0.85 * reaches.min(axis=0))
            for state in states:
                state.advance(primal, dual)
        except np.linalg.LinAlgError:
            break
        u = u + primal * change
        error *= 1 - primal * share
        if share:
            short_steps = short_steps + 1 if primal < 0.04 else 0
        # A short step may only mean that the iterate is near a wall. So the next steps move away from the walls.
        share = 0.0 if error and min(primal, dual) < (0.04 if share else 0.5) else 1.0
        centred = all(np.abs(np.log(state.scaled)).max(initial=0) < 0.3 for state in states)
        if (error == 0 and dual == 1 and centred) or 0 < error < VANISHED or (error > 0 and short_steps > 2):
            break
    if error == 0:
        outcome = Outcome.INSIDE
    elif error < 1e3 * VANISHED:
        outcome = Outcome.FLAT
    of_numbers, of_matrices = iter(numbers.duals()), (state.dual() for state in matrices)
    duals = [next(of_numbers if blocks.known.shape[1] == 1 else of_matrices) for blocks in groups]
    return Centre(outcome, u, error, root, duals)


def _transposed(matrices: NDArray[np.floating]) -> Floats:
    return np.asarray(np.swapaxes(matrices, -1, -2), dtype=np.float64)


class _State:
    """G and Λ for one group of blocks."""

    def __init__(self, blocks: Blocks, start: Floats) -> None:
        self.blocks = blocks
        size = blocks.known.shape[1]
        self.identity = np.eye(size)
        self.lower = np.tril_indices(size)
        self.weights = np.where(self.lower[0] == self.lower[1], 1, np.sqrt(2))
        # The first S lies above S(start), so that the start's error only ever relaxes an inequality.
        scaling = self.identity / np.sqrt(blocks.sizes)[:, :, None]
        values, vectors = np.linalg.eigh(scaling @ blocks.at(start) @ scaling)
        self.scaling = _transposed(vectors) @ scaling / np.sqrt(np.abs(values) + 1)[:, :, None]
        self.scaled = np.ones(blocks.sizes.shape)

    def _diagonal(self, values: Floats) -> Floats:
        return values[:, :, None] * self.identity

    def _congruent(self, matrices: Floats) -> Floats:
        return np.asarray(self.scaling @ matrices @ _transposed(self.scaling))

    def linearised(self, u: Floats, share: float) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """A and b, where Newton's step minimises the sum of ‖A·change − b‖² over the groups; and A's columns.

        A full step removes this `share` of the error."""
        blocks, (rows, columns) = self.blocks, self.lower
        self.error = share * (self._congruent(blocks.at(u)) - self._diagonal(self.scaled))
        target = (self._diagonal(1 / self.scaled) - self.error)[:, rows, columns] * self.weights
        pairs = self.scaling[:, rows, :, None] * self.scaling[:, columns, None, :] * self.weights[:, None, None]
        count, unknowns, size, _ = blocks.slopes.shape
        matrix = pairs.reshape(count, -1, size**2) @ _transposed(blocks.slopes.reshape(count, unknowns, size**2))
        return matrix.reshape(count * len(rows), unknowns), target.ravel(), blocks.columns

    def directions(self, change: Floats) -> tuple[float, float]:
        """Finds the changes of S and Z, and says how far each can go before it is singular."""
        self.primal_change = self._congruent(self.blocks.moved(change)) + self.error
        self.dual_change = self._diagonal(1 / self.scaled - self.scaled) - self.primal_change
        root = np.sqrt(self.scaled)
        changes = np.stack([self.primal_change, self.dual_change]) / root[:, :, None] / root[:, None, :]
        primal, dual = 1 / np.maximum(-np.linalg.eigvalsh(changes).min(axis=(1, 2)), 1e-9)
        return primal, dual

    def advance(self, primal: float, dual: float) -> None:
        slack = self._diagonal(self.scaled) + primal * self.primal_change
        right = np.linalg.cholesky(self._diagonal(self.scaled) + dual * self.dual_change)
        squares, turn = np.linalg.eigh(_transposed(right) @ slack @ right)
        if not np.all(squares > 0):
            raise np.linalg.LinAlgError
        self.scaled = np.sqrt(squares)
        self.scaling = _transposed(right @ turn) @ self.scaling / np.sqrt(self.scaled)[:, :, None]

    def dual(self) -> Floats:
        scaling = self.scaling * np.sqrt(self.blocks.sizes)[:, None, :]
        return np.asarray(_transposed(scaling) @ (self.scaled[:, :, None] * scaling))


class _Numbers:
    """The same for all blocks of size 1 together. Most blocks are such, and they need no factorisation."""

    def __init__(self, groups: list[Blocks], start: Floats) -> None:
        self.ends = np.cumsum([len(blocks.known) for blocks in groups])
        self.known = np.concatenate([blocks.known.ravel() for blocks in groups])
        self.sizes = np.concatenate([blocks.sizes.ravel() for blocks in groups])
        self.slopes = np.zeros((len(self.known), len(start)))
        for blocks, rows in zip(groups, np.split(self.slopes, self.ends[:-1]), strict=True):
            rows[:, blocks.columns] = blocks.slopes[:, :, 0, 0]
        self.scaling = 1 / (np.abs(self.known + self.slopes @ start) + self.sizes)
        """G²."""
        self.scaled = np.ones(len(self.known))

    def linearised(self, u: Floats, share: float) -> tuple[Floats, Floats, NDArray[np.intp]]:
        self.error = share * (self.scaling * (self.known + self.slopes @ u) - self.scaled)
        return self.scaling[:, None] * self.slopes, 1 / self.scaled - self.error, np.arange(len(u))

    def directions(self, change: Floats) -> tuple[float, float]:
        self.primal_change = self.scaling * (self.slopes @ change) + self.error
        self.dual_change = 1 / self.scaled - self.scaled - self.primal_change
        changes = np.stack([self.primal_change, self.dual_change]) / self.scaled
        primal, dual = 1 / np.max(-changes, axis=1, initial=1e-9)
        return primal, dual

    def advance(self, primal: float, dual: float) -> None:
        left, right = self.scaled + primal * self.primal_change, self.scaled + dual * self.dual_change
        self.scaled = np.sqrt(left * right)
        self.scaling = self.scaling * right / self.scaled

    def duals(self) -> list[Floats]:
        return np.split((self.scaling * self.sizes * self.scaled)[:, None, None], self.ends[:-1])


def _least_squares(parts: list[tuple[Floats, Floats, NDArray[np.intp]]], count: int) -> tuple[Floats, Floats]:
    """The minimiser, and the triangular root of AᵀA. The normal equations are faster, and QR is more accurate."""
    normal, right = np.zeros((count, count)), np.zeros(count)
    for matrix, target, columns in parts:
        normal[np.ix_(columns, columns)] += matrix.T @ matrix
        right[columns] += target @ matrix
    if not np.isfinite(normal).all():
        raise np.linalg.LinAlgError
    root, failed = linalg.lapack.dpotrf(normal)
    if not failed and np.all(np.diag(root) ** 2 > 1e-10 * np.diag(normal)):
        return linalg.cho_solve((root, False), right), root
    stacked = []
    for matrix, target, columns in parts:
        small = np.linalg.qr(np.column_stack([matrix, target]), mode="r")
        stacked.append(np.zeros((len(small), count + 1)))
        stacked[-1][:, [*columns, count]] = small
    whole = np.asarray(np.linalg.qr(np.concatenate(stacked), mode="r"))[:count]
    return linalg.solve_triangular(whole[:, :count], whole[:, count]), whole[:, :count]


def vanishing_directions(dual: Floats, sizes: Floats, threshold: float) -> Floats:
    """The directions in which a block cannot be positive, as rows in echelon form. Each ends in a 1."""
    values, vectors = np.linalg.eigh(dual)
    rows = vectors[:, values > threshold].T
    done = np.zeros((0, len(dual)))
    for column in reversed(range(len(dual))):
        if len(rows) and np.abs(rows[:, column]).max() > 1e-2:
            best = np.abs(rows[:, column]).argmax()
            pivot = rows[best] / rows[best, column]
            rows = np.delete(rows - np.outer(rows[:, column], pivot), best, axis=0)
            done = np.vstack([done - np.outer(done[:, column], pivot), pivot])
    done = np.where(np.abs(done) > 1e-2, done, 0) / np.sqrt(sizes)
    return np.array([row / row[np.flatnonzero(row)[-1]] for row in done]).reshape(-1, len(dual))
