"""The linear system of one step of the interior-point method, solved window by window.

Most unknowns are multipliers of facts that belong to one block. They are eliminated in all blocks of one shape at once.
What is left couples only the links between blocks and the few rows that all blocks share, the *border*."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cho_solve, lu_factor, lu_solve
from scipy.sparse.linalg import splu

from shufflecheck.proofs.numeric import Floats, Indices
from shufflecheck.proofs.presolve import Reduced

_MAX_DENSE = 400
_REGULARISATIONS = (1e-15, 1e-13, 1e-11, 1e-9, 1e-7)


@dataclass(frozen=True)
class Group:
    """Blocks of one shape. The first axis of every array goes over them."""

    columns: Indices
    """The `own` unknowns of each block, and then those that it shares."""
    own: int
    cones: Indices
    matrices: list[Floats]
    targets: list[Floats]
    rows: Indices
    row_entries: Floats
    border_entries: Floats
    """Of the block's own unknowns, in the rows of the border that they occur in."""
    coupled: Indices
    """The places, in the system that is left, of the shared unknowns and of those rows."""


def _dense(matrix: sparse.csr_array, rows: Indices, position: Indices, width: int) -> Floats:
    """Consecutive rows, with their columns moved to `position`."""
    found = np.zeros((len(rows), width))
    if len(rows):
        ends = matrix.indptr[rows[0] : rows[-1] + 2]
        span = slice(ends[0], ends[-1])
        found[np.repeat(np.arange(len(rows)), np.diff(ends)), position[matrix.indices[span]]] = matrix.data[span]
    return found


def _stacked(blocks: list[Group]) -> Group:
    """From blocks whose arrays lack the first axis."""
    return Group(
        np.array([block.columns for block in blocks]),
        blocks[0].own,
        np.array([block.cones for block in blocks]),
        [np.array(stack) for stack in zip(*(block.matrices for block in blocks), strict=True)],
        [np.array(stack) for stack in zip(*(block.targets for block in blocks), strict=True)],
        np.array([block.rows for block in blocks]),
        np.array([block.row_entries for block in blocks]),
        np.array([block.border_entries for block in blocks]),
        np.array([block.coupled for block in blocks]),
    )


class Structure:
    def __init__(self, problem: Reduced) -> None:
        self.problem, count = problem, len(problem.cost)
        cones_of: dict[int, list[int]] = {}
        for place, cone in enumerate(problem.cones):
            cones_of.setdefault(cone.block, []).append(place)
        columns_of = {block: problem.cones[places[0]].columns for block, places in cones_of.items()}
        uses = np.bincount(np.concatenate(list(columns_of.values())), minlength=count)
        # The ceiling is held in place by the border alone, so it could not be eliminated before the border is.
        is_own = (uses == 1) & (problem.cost == 0)
        self.shared = np.flatnonzero(~is_own)
        self.border_rows = np.flatnonzero(problem.row_blocks < 0)
        self.border = sparse.csr_array(sparse.vstack([problem.rows[self.border_rows], problem.equations]))
        self.size = len(self.shared) + self.border.shape[0]
        self._shared_border = sparse.coo_array(self.border[:, self.shared])

        place_of, position, by_column = np.cumsum(~is_own) - 1, np.zeros(count, dtype=np.intp), self.border.tocsc()
        local_blocks = problem.row_blocks[problem.row_blocks >= 0]
        shapes: dict[tuple[int, ...], list[Group]] = {}
        for block, unsorted in columns_of.items():
            order = np.argsort(~is_own[unsorted], kind="stable")
            columns, own = unsorted[order], int(is_own[unsorted].sum())
            position[columns] = np.arange(len(columns))
            rows = np.arange(np.searchsorted(local_blocks, block), np.searchsorted(local_blocks, block + 1))
            touched, entries = _border_entries(by_column, columns[:own])
            places = [place for place in cones_of[block] if problem.cones[place].basis]
            cones = [problem.cones[place] for place in places]
            alone = Group(
                columns,
                own,
                np.array(places, dtype=np.intp),
                [cone.matrices[order] for cone in cones],
                [cone.target for cone in cones],
                rows,
                _dense(problem.rows, rows, position, len(columns)),
                entries,
                np.concatenate([place_of[columns[own:]], len(self.shared) + touched]),
            )
            shape = (own, len(columns), len(rows), len(touched), *(len(cone.basis) for cone in cones))
            shapes.setdefault(shape, []).append(alone)
        self.groups = [_stacked(blocks) for blocks in shapes.values()]

    def factor(self, grams: list[Floats], row_weights: Floats, sign_weights: Floats) -> Callable[[Floats], Floats]:
        """The solver of [[M, Bᵀ], [B, −D]], whose unknowns are followed by one for each row of the border B.

        M is the sum of the groups' `grams`, of `sign_weights` on the diagonal, and of the blocks' weighted rows.
        D is the reciprocal weight of each row of the border, and 0 for an equation."""
        count, shared = len(sign_weights), len(self.shared)
        eliminated, entries = [], []
        sizes = np.zeros(self.size)
        for group, gram in zip(self.groups, grams, strict=True):
            own = group.own
            if group.rows.size:
                scaled = group.row_entries * np.sqrt(row_weights[group.rows])[:, :, None]
                gram = gram + scaled.swapaxes(1, 2) @ scaled
            inner = gram[:, :own, :own].copy()
            inner[:, range(own), range(own)] += sign_weights[group.columns[:, :own]]
            solve = _positive_solver(inner)
            coupling = np.concatenate([gram[:, :own, own:], group.border_entries.swapaxes(1, 2)], axis=2)
            response = solve(coupling)
            left = -coupling.swapaxes(1, 2) @ response
            width = gram.shape[1] - own
            magnitudes = np.abs(np.diagonal(left, axis1=1, axis2=2))
            magnitudes[:, :width] = np.diagonal(gram, axis1=1, axis2=2)[:, own:]
            np.add.at(sizes, group.coupled, magnitudes)
            left[:, :width, :width] += gram[:, own:, own:]
            rows, columns = np.broadcast_arrays(group.coupled[:, :, None], group.coupled[:, None, :])
            entries.append((rows.ravel(), columns.ravel(), left.ravel()))
            eliminated.append((solve, response))

        border = self._shared_border
        softness = np.zeros(self.border.shape[0])
        softness[: len(self.border_rows)] = 1 / row_weights[self.border_rows]
        diagonal = np.concatenate([sign_weights[self.shared], -softness])
        sizes += np.abs(diagonal)
        # A shared unknown and a row of the border may have nothing but each other.
        squares, known = border.data**2, np.where(sizes > 0, sizes, np.inf)
        lonely = sizes == 0
        np.add.at(sizes, shared + border.row, lonely[shared + border.row] * squares / known[border.col])
        np.add.at(sizes, border.col, lonely[border.col] * squares / known[shared + border.row])
        sizes[sizes == 0] = 1
        diagonal += 1e-15 * sizes * np.where(np.arange(self.size) < shared, 1, -1)
        everything = np.arange(self.size)
        entries += [(shared + border.row, border.col, border.data), (border.col, shared + border.row, border.data)]
        entries.append((everything, everything, diagonal))
        at_rows, at_columns, values = map(np.concatenate, zip(*entries, strict=True))
        rest = _indefinite_solver(at_rows, at_columns, values, 1 / np.sqrt(sizes))

        def solve_all(right: Floats) -> Floats:
            reduced = np.concatenate([right[self.shared], right[count:]])
            partial = []
            for group, (solve, response) in zip(self.groups, eliminated, strict=True):
                own_right = right[group.columns[:, : group.own], None]
                partial.append(solve(own_right))
                reduced -= np.bincount(group.coupled.ravel(), (response * own_right).sum(axis=1).ravel(), self.size)
            found, answer = rest(reduced), np.empty(len(right))
            answer[self.shared], answer[count:] = found[:shared], found[shared:]
            for group, (_, response), first in zip(self.groups, eliminated, partial, strict=True):
                answer[group.columns[:, : group.own]] = (first - response @ found[group.coupled][:, :, None])[:, :, 0]
            return answer

        return solve_all


def _border_entries(by_column: sparse.csc_array, columns: Indices) -> tuple[Indices, Floats]:
    """The rows in which these columns have entries, and those entries."""
    starts = by_column.indptr[columns]
    lengths = by_column.indptr[columns + 1] - starts
    places = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    touched, rows = np.unique(by_column.indices[places], return_inverse=True)
    entries = np.zeros((len(touched), len(columns)))
    entries[rows, np.repeat(np.arange(len(columns)), lengths)] = by_column.data[places]
    return touched.astype(np.intp), entries


def _positive_solver(matrices: Floats) -> Callable[[Floats], Floats]:
    """For a stack of positive semidefinite matrices. Equations that repeat each other make them singular."""
    size = matrices.shape[1]
    if size == 0:
        return lambda right: right
    diagonal = np.diagonal(matrices, axis1=1, axis2=2)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, :, None]
    matrices = matrices * scale * scale.swapaxes(1, 2)
    for regularisation in _REGULARISATIONS:
        matrices[:, range(size), range(size)] = 1 + regularisation
        try:
            factors = np.linalg.cholesky(matrices)
            break
        except LinAlgError:
            continue
    else:
        raise LinAlgError
    if len(matrices) > 2 and size < 150:
        inverse = np.linalg.inv(factors) * scale.swapaxes(1, 2)
        return lambda right: inverse.swapaxes(1, 2) @ (inverse @ right)

    def solve(right: Floats) -> Floats:
        pairs = zip(factors, right * scale, strict=True)
        solved = [cho_solve((factor.T, False), one, check_finite=False) for factor, one in pairs]
        return np.asarray(solved * scale)

    return solve


def _indefinite_solver(rows: Indices, columns: Indices, values: Floats, scale: Floats) -> Callable[[Floats], Floats]:
    size, values = len(scale), values * scale[rows] * scale[columns]
    if size == 0:
        return lambda right: right
    if not np.isfinite(values).all():
        raise LinAlgError
    if size <= _MAX_DENSE or len(values) > size**2 / 4:
        factors = lu_factor(np.bincount(rows * size + columns, values, size**2).reshape(size, size), check_finite=False)
        return lambda right: scale * lu_solve(factors, scale * right, check_finite=False)
    try:
        matrix = sparse.csc_array((values, (rows, columns)), shape=(size, size))
        factored = splu(matrix, permc_spec="COLAMD", diag_pivot_thresh=0.0)
    except RuntimeError:
        raise LinAlgError from None
    return lambda right: scale * factored.solve(scale * right)
