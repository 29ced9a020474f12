"""Removes from a program what can only be 0, so that what is left has solutions with room to spare.

If the assumptions leave some vector or value unbounded, the remainder cannot have a positive term in it. The facts that
would make that term negative then have the multiplier 0, and the vector's inner products must cancel exactly."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from shufflecheck.proofs.numeric import CEILING, Cone, Flags, Floats, Indices, Numeric

_MAX_DENSE = 150


class Infeasible(Exception):
    """No multipliers exist."""


@dataclass(frozen=True)
class Reduced:
    """Minimise cost·y over the `active` unknowns, where rows·y ≥ target, equations·y = their target, the `signed`
    unknowns are at least 0, and the cones are positive semidefinite. Columns are numbered among the active."""

    active: Indices
    cost: Floats
    signed: Flags
    rows: sparse.csr_array
    row_target: Floats
    row_places: Indices
    """In `Numeric.rows`."""
    row_blocks: Indices
    equations: sparse.csr_array
    equation_target: Floats
    cones: list[Cone]
    """One for each of the `Numeric`'s, some of whose basis may be missing."""


def _diagonals(cones: list[Cone], count: int) -> tuple[sparse.csr_array, Floats]:
    entries, offset = [], 0
    for cone in cones:
        diagonal = np.diagonal(cone.matrices, axis1=1, axis2=2)
        where, row = np.nonzero(diagonal)
        entries.append((offset + row, cone.columns[where], diagonal[where, row]))
        offset += len(cone.basis)
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    target = np.concatenate([np.diagonal(cone.target) for cone in cones])
    return sparse.csr_array((values, (rows, columns)), shape=(offset, count)), target


def _restrict_signs(rows: sparse.csr_array, target: Floats, positive: Flags, negative: Flags) -> Flags:
    """Given rows·y ≥ target, narrows which unknowns can be positive or negative. Returns the rows that must be 0."""
    above, below = (sparse.csr_array(part).astype(np.float64) for part in (rows > 0, rows < 0))
    above_by_column, below_by_column = above.T.tocsr(), below.T.tocsr()
    while True:
        raisers = above @ positive + below @ negative
        if np.any((raisers == 0) & (target > 0)):
            raise Infeasible
        # Where only one term can be positive, it is not negative. Where none can be, all are 0.
        stuck, lone = (raisers == 0) & (target == 0), (raisers == 1) & (target >= 0)
        not_negative = (above_by_column @ stuck > 0) | (positive & (above_by_column @ lone > 0))
        not_positive = (below_by_column @ stuck > 0) | (negative & (below_by_column @ lone > 0))
        if not np.any((negative & not_negative) | (positive & not_positive)):
            return np.asarray(stuck)
        negative &= ~not_negative
        positive &= ~not_positive


def _cross_terms(cones: list[Cone], dropped: list[Flags], active: Flags) -> tuple[sparse.csr_array, Floats]:
    """The entries that must cancel, because one of their two vectors is dropped."""
    parts, targets = [sparse.csr_array((0, len(active)))], [np.zeros(0)]
    for cone, gone in zip(cones, dropped, strict=True):
        if not gone.any():
            continue
        entries = (cone.matrices[:, gone] * active[cone.columns, None, None]).reshape(-1, gone.sum() * len(gone))
        target = cone.target[gone].ravel()
        used = entries.any(axis=0) | (target != 0)
        if used.any():
            where, row = np.nonzero(entries[:, used])
            places = row, cone.columns[where]
            parts.append(sparse.csr_array((entries[:, used][where, row], places), shape=(used.sum(), len(active))))
            targets.append(target[used])
    return sparse.csr_array(sparse.vstack(parts)), np.concatenate(targets)


def _with_ceiling_one(numeric: Numeric) -> tuple[Floats, list[Cone]]:
    cones = []
    for cone in numeric.cones:
        own = cone.matrices[cone.columns == CEILING].sum(axis=0)
        target = cone.target - own
        target[np.abs(target) <= 4e-15 * np.abs(own)] = 0
        cones.append(Cone(cone.block, cone.basis, cone.columns, cone.matrices, target))
    own = numeric.rows[:, [CEILING]].toarray().ravel()
    target = numeric.row_target - own
    return np.where(np.abs(target) <= 4e-15 * np.abs(own), 0, target), cones


def presolve(numeric: Numeric, *, ceiling_is_one: bool) -> Reduced:
    count, free = len(numeric.names), numeric.free_rows
    row_target, cones = _with_ceiling_one(numeric) if ceiling_is_one else (numeric.row_target, numeric.cones)
    positive, negative = np.ones(count, dtype=bool), ~numeric.signed
    positive[CEILING] = not ceiling_is_one
    diagonals, diagonal_target = _diagonals(cones, count)
    splits = np.cumsum([len(cone.basis) for cone in cones])[:-1]
    cross, cross_target = sparse.csr_array((0, count)), np.zeros(0)
    known = None
    while True:
        equations = sparse.csr_array(sparse.vstack([numeric.rows[free], cross]))
        equation_target = np.concatenate([row_target[free], cross_target])
        rows = sparse.csr_array(sparse.vstack([diagonals, numeric.rows, equations, -equations]))
        target = np.concatenate([diagonal_target, row_target, equation_target, -equation_target])
        stuck = _restrict_signs(rows, target, positive, negative)
        active, dropped = positive | negative, np.split(stuck[: len(diagonal_target)], splits)
        if known == (known := (int(active.sum()), int(stuck[: len(diagonal_target)].sum()))):
            break
        cross, cross_target = _cross_terms(cones, dropped, active)
        if not len(cross_target):
            equations, equation_target = numeric.rows[free], row_target[free]
            break

    used = np.asarray(abs(rows).sum(axis=0) > 0)
    smaller = []
    for cone, gone in zip(cones, dropped, strict=True):
        matrices = cone.matrices[:, ~gone][:, :, ~gone] if gone.any() else cone.matrices
        used[cone.columns] |= matrices.any(axis=(1, 2))
        basis = [key for key, out in zip(cone.basis, gone, strict=True) if not out]
        smaller.append(Cone(cone.block, basis, cone.columns, matrices, cone.target[~gone][:, ~gone]))
    active &= used
    renumbered = np.cumsum(active) - 1
    for place, cone in enumerate(smaller):
        own = active[cone.columns]
        smaller[place] = Cone(cone.block, cone.basis, renumbered[cone.columns[own]], cone.matrices[own], cone.target)

    rows, equations = numeric.rows[:, active], equations[:, active]
    kept = np.flatnonzero(~free & (np.diff(rows.indptr) > 0))
    needed = np.diff(equations.indptr) > 0
    blocks = np.array([block for block, _ in numeric.row_names], dtype=np.intp)
    cost = (np.arange(count) == CEILING).astype(float)
    return Reduced(
        np.flatnonzero(active),
        cost[active],
        numeric.signed[active],
        rows[kept],
        row_target[kept],
        kept,
        blocks[kept],
        equations[needed],
        equation_target[needed],
        smaller,
    )


@dataclass(frozen=True)
class Sizes:
    """Rough sizes of the multipliers, and of the worst case's scalars and squared lengths."""

    unknowns: Floats
    rows: Floats
    cones: list[Floats]


def _solve_difference(diagonal: Floats, factor: sparse.coo_array, right: Floats) -> Floats:
    """The x with (D − UUᵀ)x = right."""
    if len(diagonal) <= _MAX_DENSE:
        dense = factor.toarray()
        return np.asarray(np.linalg.solve(np.diag(diagonal) - dense @ dense.T, right), dtype=np.float64)
    return np.atleast_1d(spsolve(sparse.csc_array(sparse.diags_array(diagonal) - factor @ factor.T), right))


def typical_sizes(problem: Reduced) -> Sizes:
    """Sizes at which the largest terms of every fact are about 1, by weighted least squares on their logarithms.

    They change exactly as they should when a unit changes, so nothing that is found depends on the scale of L."""
    count = len(problem.cost)
    diagonals, diagonal_target = _diagonals(problem.cones, count)
    target = sparse.csr_array(np.concatenate([problem.row_target, diagonal_target])[:, None])
    entries = sparse.coo_array(sparse.hstack([sparse.vstack([problem.rows, diagonals]), target]))
    row, column, logs = entries.row, entries.col, np.log(np.abs(entries.data))
    height = entries.shape[0]
    # The target is multiplied by 1, and the ceiling should be near 1 too.
    pinned = np.append(problem.cost > 0, True)
    weights = np.ones(len(logs))
    of_rows, of_columns = np.zeros(height), np.zeros(count + 1)
    for _ in range(3 if height else 0):
        share = np.where(pinned, 0, 1 / np.maximum(np.bincount(column, weights, count + 1), 1e-300))
        mean_logs = share * np.bincount(column, weights * logs, count + 1)
        pull = np.bincount(row, weights * (mean_logs[column] - logs), height).astype(np.float64)
        diagonal = np.bincount(row, weights, height) * (1 + 1e-11) + 1e-12
        factor = sparse.coo_array((weights * np.sqrt(share[column]), (row, column)), shape=entries.shape)
        of_rows = _solve_difference(diagonal, factor, pull)
        terms = logs + of_rows[row]
        largest = np.full(count + 1, -np.inf)
        np.maximum.at(largest, column, terms)
        of_columns = np.where(np.isfinite(largest), -largest, 0)
        weights = np.exp((terms - largest[column]) / 2) + 1e-4
    sizes = np.exp(np.clip(of_rows, -300, 300))
    ends = np.cumsum([len(problem.row_target), *(len(cone.basis) for cone in problem.cones)])
    rows, *cones = np.split(sizes, ends[:-1])
    unknowns = np.exp(np.clip(of_columns[:count], -300, 300))
    # An unknown may occur only off the diagonals.
    largest = abs(sparse.diags_array(rows) @ problem.rows).max(axis=0).toarray() if len(rows) else np.zeros(count)
    for cone, own in zip(problem.cones, cones, strict=True):
        if cone.matrices.size:
            terms = (np.abs(cone.matrices) * np.sqrt(np.outer(own, own))).max(axis=(1, 2))
            largest[cone.columns] = np.maximum(largest[cone.columns], terms)
    return Sizes(np.where(largest > 0, 1 / np.where(largest > 0, largest, 1), unknowns), rows, cones)
