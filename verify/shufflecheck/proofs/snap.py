"""Multipliers for a claim that leaves no room for a margin, such as a bound that is attained.

The solver's answer shows which multipliers and which directions of each residual are 0. Where those
directions are simple rationals, they give linear equations that are then met exactly."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.linalg import qr

from shufflecheck.proofs.exact import Multipliers
from shufflecheck.proofs.linear import SCALAR, Form
from shufflecheck.proofs.program import BOUND
from shufflecheck.proofs.solver import Numeric, Solution
from shufflecheck_problems.rational import Array, from_fmpq, to_fmpq

MAX_MULTIPLIERS = 1_500
MAX_BITS = 6_000
_CONSTANT = -1


def _simple(value: float, tolerance: float) -> Any:
    """The rational with a small denominator that the value seems to be."""
    near = (Fraction(value).limit_denominator(4**power) for power in range(16))
    return to_fmpq(next((x for x in near if abs(x - value) <= tolerance), Fraction(value)))


def _kernel(matrix: Array, tolerance: float) -> list[list[Any]]:
    values, vectors = np.linalg.eigh(matrix)
    kernel = vectors[:, values < tolerance].T
    if not len(kernel):
        return []
    pivots = qr(kernel, pivoting=True, mode="r")[1][: len(kernel)]
    echelon = np.linalg.solve(kernel[:, pivots], kernel)
    return [[_simple(value, 10 * tolerance) for value in row] for row in echelon.tolist()]


def _must_vanish(form: Form, scalars: set[int], kernels: list[list[list[Any]]]) -> Iterator[tuple[Any, Any]]:
    """The form's part in each equation: a scalar's coefficient, or an entry of matrix · kernel vector."""
    for (i, j), value in form.terms.items():
        if i == SCALAR:
            yield from [(j, value)] if j in scalars else []
            continue
        for index, vector in enumerate(kernels[i % 2]):
            yield (index, i), value * vector[j // 2]
            yield (index, j), value * vector[i // 2]


def snapped(numeric: Numeric, solution: Solution, tolerance: float) -> Multipliers | None:
    """Multipliers near the solution's whose ceiling is exactly 1. They still have to be checked."""
    program, scaled = numeric.program, solution.scaled
    residuals = numeric.matrix @ scaled - numeric.target
    kept = np.flatnonzero(numeric.active & ~(numeric.signed & (scaled < tolerance))).tolist()
    if len(kept) > MAX_MULTIPLIERS:
        return None
    total = {int(column): fmpq(1) for column in numeric.columns[BOUND]} | {_CONSTANT: fmpq(-1)}
    equations: dict[Any, dict[int, Any]] = {BOUND: total}
    for block, rows, tables in zip(program.blocks, numeric.scalar_rows, numeric.tables, strict=True):
        scalars = set(np.flatnonzero(residuals[rows] < tolerance).tolist())
        kernels = [_kernel(residuals[table], tolerance) for table in tables]
        parts = [(_CONSTANT, -1, block.target)]
        for group, sign, forms in block.terms:
            parts += [(int(c), sign, form) for c, form in zip(numeric.columns[group], forms, strict=True)]
        for column, sign, form in parts:
            for name, value in _must_vanish(form, scalars, kernels):
                if not isinstance(value, fmpq):
                    return None
                equation = equations.setdefault((block.name, name), {})
                equation[column] = equation.get(column, 0) + sign * value

    # Elimination solves for the first columns, so the largest multipliers take up the error.
    kept.sort(key=lambda column: -abs(scaled[column]))
    system = fmpq_mat([[row.get(column, 0) for column in (*kept, _CONSTANT)] for row in equations.values()])
    echelon, rank = system.rref()
    values = [to_fmpq(Fraction(f"{x:.12g}")) for x in (scaled * numeric.column_scale)[kept]] + [fmpq(1)]
    for row in echelon.tolist()[:rank]:
        pivot = next(index for index, entry in enumerate(row) if entry)
        if pivot == len(kept):
            return None
        values[pivot] -= sum(entry * value for entry, value in zip(row, values, strict=True) if entry)
    if max(value.height_bits() for value in values) > MAX_BITS:
        return None
    found = dict(zip(kept, map(from_fmpq, values), strict=False))
    return {group: [found.get(c, Fraction(0)) for c in columns] for group, columns in numeric.columns.items()}
