"""Finds a program's multipliers in floating point. Nothing that it returns is trusted."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from shufflecheck.proofs.exact import Multipliers
from shufflecheck.proofs.linear import SCALAR, Form, Space
from shufflecheck.proofs.program import BOUND, Program
from shufflecheck_problems.precision import ignoring_warnings
from shufflecheck_problems.rational import Array

# One thread, so that a certificate is the same on every run.
SETTINGS: dict[str, Any] = {"max_threads": 1, "tol_feas": 1e-10, "tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9}


@dataclass(frozen=True)
class Solution:
    objective: float
    converged: bool
    multipliers: Multipliers
    scaled: Array
    """The same, as the x of `Numeric`."""
    grams: list[list[Array]]
    """The worst case: for each block of the program, the Gram matrix of each block of the iterate."""
    scalars: list[Array]


def layout(space: Space) -> tuple[list[Array], int]:
    """A block's rows are its scalars, then each upper triangle. The row of every entry, and their count."""
    tables, count = [], space.scalars
    for size in space.dimensions:
        table, upper = np.zeros((size, size), dtype=int), np.triu_indices(size)
        table[upper] = table.T[upper] = count + np.arange(len(upper[0]))
        tables.append(table)
        count += len(upper[0])
    return tables, count


def _entries(forms: list[Form], space: Space) -> tuple[Array, Array, Array]:
    tables = [table.tolist() for table in layout(space)[0]]
    found = [
        (j if i == SCALAR else tables[i % 2][i // 2][j // 2], column, float(value) / (1 + (SCALAR < i < j)))
        for column, form in enumerate(forms)
        for (i, j), value in form.terms.items()
    ]
    rows, columns, values = np.array(found).reshape(-1, 3).T
    return rows.astype(int), columns.astype(int), values


def _solved(problem: Any, tuning: dict[str, Any]) -> bool:
    """Clarabel 0.11 panics when it decomposes some cones. It is slower without that, but does not."""
    for decompose in (True, False):
        try:
            with ignoring_warnings():
                problem.solve(solver=cp.CLARABEL, chordal_decomposition_enable=decompose, **tuning, **SETTINGS)
            return True
        except cp.SolverError:
            break
        except BaseException as error:
            # A panic in Rust arrives as a class that cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
    return False


class Numeric:
    """The residuals of all blocks as `matrix @ x - target`, scaled so that x is near 1 in size."""

    def __init__(self, program: Program) -> None:
        self.program = program
        ends = np.cumsum(list(program.groups.values()))
        self.columns = {g: np.arange(e - k, e) for (g, k), e in zip(program.groups.items(), ends, strict=True)}
        self.signed = np.concatenate([np.full(k, g in program.signed) for g, k in program.groups.items()])
        self.scalar_rows: list[Array] = []
        self.tables: list[list[Array]] = []
        known: dict[int, tuple[Array, Array, Array]] = {}
        parts, targets, scales, offset = [], [], [], 0
        sizes = 1 / np.array([float(program.bounds.weight(name)) or 1 for name in program.bounds.constants])
        for block in program.blocks:
            space = block.window.space
            tables, count = layout(space)
            for group, sign, forms in block.terms:
                if id(forms) not in known:
                    known[id(forms)] = _entries(forms, space)
                rows, columns, values = known[id(forms)]
                parts.append((offset + rows, self.columns[group][columns], sign * values))
            rows, _, values = _entries([block.target], space)
            targets.append(np.bincount(rows, values, count))
            scales.append(np.full(count, block.magnitude))
            scales[-1][: len(sizes)] = sizes * block.noise_magnitude
            self.scalar_rows.append(offset + np.arange(space.scalars))
            self.tables.append([offset + table for table in tables])
            offset += count
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        self.row_scale = np.concatenate(scales)
        matrix = sparse.csr_array((values * self.row_scale[rows], (rows, columns)), shape=(offset, ends[-1]))
        largest = abs(matrix).max(axis=0).toarray()
        self.column_scale = np.where(largest > 0, 1 / np.where(largest > 0, largest, 1), 0)
        self.column_scale[self.columns[BOUND]] = 1
        self.matrix = (matrix * self.column_scale).tocsr()
        self.target = np.concatenate(targets) * self.row_scale
        self.active, self.slack = self._presolve()

    def _presolve(self) -> tuple[Array, Array]:
        """The multipliers that can be other than 0, and the rows that can be positive and so get a margin.

        A scalar or diagonal row that no multiplier can raise forces those that would lower it to be 0."""
        diagonals = [np.diag(table) for tables in self.tables for table in tables]
        rows = np.concatenate(self.scalar_rows + diagonals)
        part = self.matrix[rows]
        raises = (part > 0) + (part < 0) * ~self.signed
        active = self.column_scale > 0
        while True:
            stuck = (raises @ active == 0) & (self.target[rows] >= 0)
            forced = active & ((part != 0).T @ stuck > 0)
            forced[self.columns[BOUND]] = False
            if not forced.any():
                slack = np.zeros(len(self.target))
                slack[rows[~stuck]] = 1
                return active, slack
            active = active & ~forced

    def solve(
        self, margin: float, *, regularisation: float = 1e-8, total: float = 0.0, only: int | None = None
    ) -> Solution | None:
        """Minimises the ceiling, down to `total`; or `only` one part of it, with the others below 1.

        Every residual is kept `margin` above what it must be, to make room for the solver's errors."""
        matrix, target = self.matrix[:, self.active], self.target + margin * self.slack
        x = cp.Variable(matrix.shape[1])
        weights = x[: len(self.columns[BOUND])]
        scalar_rows = np.concatenate(self.scalar_rows)
        scalars = matrix[scalar_rows] @ x >= target[scalar_rows]
        constraints = [scalars, x[np.flatnonzero(self.signed[self.active])] >= 0]
        constraints += [cp.sum(weights) >= total] if total else []
        constraints += [] if only is None else [weights <= 1 - 1e3 * margin]
        tables = [table for tables in self.tables for table in tables]
        cones = [
            cp.reshape(matrix[table.ravel()] @ x - target[table.ravel()], table.shape, order="C") >> 0
            for table in tables
        ]
        goal = cp.Minimize(cp.sum(weights) if only is None else weights[only])
        problem = cp.Problem(goal, [*constraints, *cones])
        # Clarabel's own scaling, on top of ours, spoils the accuracy that a small regularisation buys.
        tuning = {"static_regularization_constant": regularisation, "equilibrate_enable": regularisation > 1e-9}
        if not _solved(problem, tuning):
            return None
        if x.value is None or not np.isfinite(x.value).all():
            return None
        found = np.zeros(len(self.active))
        found[self.active] = x.value
        found = np.where(self.signed, np.maximum(found, 0), found)
        duals = (cone.dual_value for cone in cones)
        blocks = zip(self.program.blocks, self.tables, strict=True)
        grams = [[next(duals) * block.magnitude for _ in tables] for block, tables in blocks]
        splits = np.cumsum([len(rows) for rows in self.scalar_rows])[:-1]
        values = np.split(scalars.dual_value * self.row_scale[scalar_rows], splits)
        return Solution(
            float(problem.value),
            problem.status == cp.OPTIMAL,
            self._rational(found * self.column_scale),
            found,
            grams,
            values,
        )

    def _rational(self, found: Array) -> Multipliers:
        numbers = [Fraction(f"{value:.14g}") for value in found.tolist()]
        return {group: numbers[columns[0] : columns[-1] + 1] for group, columns in self.columns.items()}
