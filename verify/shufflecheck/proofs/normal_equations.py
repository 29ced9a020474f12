"""The linear system of one step of the interior-point method, solved window by window.

Most unknowns are multipliers of facts that belong to one block. They are eliminated in all blocks of one shape at once.
What is left couples only the links between blocks and the few rows that all blocks share, the *border*."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shufflecheck.proofs.factorisations import Solver, indefinite_solver, positive_solver
from shufflecheck.proofs.numeric import Floats, Indices
from shufflecheck.proofs.presolve import Reduced


@dataclass(frozen=True)
class Group:
    """Blocks of one shape. The first axis of every array goes over them."""

    columns: Indices
    """The `own` unknowns of each block, and then those that it shares."""
    own: int
    cones: Indices
    matrices: list[Floats]
    """For each cone of a block. The last axis goes over the columns."""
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
        [np.array(stack, order="C") for stack in zip(*(block.matrices for block in blocks), strict=True)],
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
                [cone.matrices[order].transpose(1, 2, 0) for cone in cones],
                [cone.target for cone in cones],
                rows,
                _dense(problem.rows, rows, position, len(columns)),
                entries,
                np.concatenate([place_of[columns[own:]], len(self.shared) + touched]),
            )
            shape = (own, len(columns), len(rows), len(touched), *(len(cone.basis) for cone in cones))
            shapes.setdefault(shape, []).append(alone)
        self.groups = [_stacked(blocks) for blocks in shapes.values()]

        # The entries of the system that is left: those of each group, of the border twice, and of the diagonal.
        within_rows = [np.repeat(group.coupled, group.coupled.shape[1]) for group in self.groups]
        within_columns = [np.tile(group.coupled, group.coupled.shape[1]).ravel() for group in self.groups]
        below, beside = len(self.shared) + self._shared_border.row, self._shared_border.col
        everything = np.arange(self.size)
        self._at_rows = np.concatenate([*within_rows, below, beside, everything]).astype(np.intp)
        self._at_columns = np.concatenate([*within_columns, beside, below, everything]).astype(np.intp)
        self._diagonal_signs = np.where(everything < len(self.shared), 1.0, -1.0)

    def _sizes_of_the_lonely(self, sizes: Floats) -> Floats:
        """A shared unknown and a row of the border may have nothing but each other."""
        border, lonely = self._shared_border, sizes == 0
        below, squares, known = len(self.shared) + border.row, border.data**2, np.where(lonely, np.inf, sizes)
        found = np.bincount(below, squares / known[border.col], self.size)
        found = found + np.bincount(border.col, squares / known[below], self.size)
        return np.where(found > 0, found, 1)

    def factor(self, scaled: list[list[Floats]], row_weights: Floats, sign_weights: Floats) -> Solver:
        """The solver of [[M, Bᵀ], [B, −D]], whose unknowns are followed by one for each row of the border B.

        M has `sign_weights` on its diagonal, plus UᵀU for each block. That U consists of the block's weighted rows and
        of the `scaled` matrices of its cones. D is the reciprocal weight of each row of the border, and 0 for an
        equation."""
        count, shared = len(sign_weights), len(self.shared)
        eliminated, values = [], []
        diagonal = np.zeros(self.size)
        diagonal[:shared] = sign_weights[self.shared]
        diagonal[shared : shared + len(self.border_rows)] = -1 / row_weights[self.border_rows]
        sizes = np.abs(diagonal)
        for group, of_cones in zip(self.groups, scaled, strict=True):
            weighted_rows = group.row_entries * np.sqrt(row_weights[group.rows])[:, :, None]
            factors = np.concatenate([*of_cones, weighted_rows], axis=1)
            own, width = group.own, factors.shape[2] - group.own
            solve = positive_solver(factors[:, :, :own], sign_weights[group.columns[:, :own]])
            with_shared = factors[:, :, own:].swapaxes(1, 2) @ factors
            coupling = np.concatenate([with_shared[:, :, :own], group.border_entries], axis=1)
            response = solve(coupling.swapaxes(1, 2))
            left = -coupling @ response
            magnitudes = np.abs(left.diagonal(axis1=1, axis2=2))
            magnitudes[:, :width] = with_shared.diagonal(own, axis1=1, axis2=2)
            sizes += np.bincount(group.coupled.ravel(), magnitudes.ravel(), self.size)
            left[:, :width, :width] += with_shared[:, :, own:]
            values.append(left.ravel())
            eliminated.append((solve, response))

        if not sizes.all():
            sizes = np.where(sizes > 0, sizes, self._sizes_of_the_lonely(sizes))
        diagonal += 1e-15 * sizes * self._diagonal_signs
        values += [self._shared_border.data, self._shared_border.data, diagonal]
        rest = indefinite_solver(self._at_rows, self._at_columns, np.concatenate(values), 1 / np.sqrt(sizes))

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
