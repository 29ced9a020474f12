"""Semidefinite programs in floating point, and a direct call to Clarabel. Nothing here is trusted."""

import math
from dataclasses import dataclass, field

import clarabel
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Rows:
    """The affine function y ↦ matrix·y − target of the unknowns y."""

    matrix: sparse.csr_array
    target: Floats


@dataclass(frozen=True)
class Conic:
    """Minimise cost·y, where `zero` vanishes, `nonnegative` is so, and each of `semidefinite` is positive
    semidefinite. The rows of the last are the k² entries of a symmetric matrix of order k."""

    cost: Floats
    nonnegative: Rows
    semidefinite: list[Rows] = field(default_factory=list)
    zero: Rows | None = None


@dataclass(frozen=True)
class Answer:
    unknowns: Floats
    converged: bool
    scalars: Floats
    """The dual variable of each row of `nonnegative`."""
    grams: list[Floats]
    """The dual matrix of each of `semidefinite`."""


def _triangle(order: int) -> sparse.csr_array:
    """Packs a symmetric matrix for Clarabel: its upper triangle by columns, off the diagonal times √2."""
    columns, rows = np.tril_indices(order)
    weights = np.where(rows == columns, 1.0, np.sqrt(2.0))
    places = (np.arange(len(rows)), rows * order + columns)
    return sparse.csr_array((weights, places), shape=(len(rows), order**2))


def _order(rows: Rows) -> int:
    return math.isqrt(len(rows.target))


def clarabel_settings(regularisation: float, *, feasibility: float, gap: float) -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    # One thread, so that a certificate is the same on every run.
    settings.max_threads = 1
    # Clarabel 0.11 panics when it decomposes some cones.
    settings.chordal_decomposition_enable = False
    settings.static_regularization_constant = regularisation
    settings.tol_feas = feasibility
    settings.tol_gap_abs = settings.tol_gap_rel = gap
    return settings


def solve_with_clarabel(
    problem: Conic, *, regularisation: float = 1e-8, tolerance: float = 1e-9, seconds: float = np.inf
) -> Answer | None:
    """None if the problem seems to have no solution. Each unknown is first scaled so that its largest entry is 1."""
    count = len(problem.cost)
    zero = problem.zero or Rows(sparse.csr_array((0, count)), np.zeros(0))
    triangles = {order: _triangle(order) for order in map(_order, problem.semidefinite)}
    parts = [zero, problem.nonnegative]
    for rows in problem.semidefinite:
        triangle = triangles[_order(rows)]
        parts.append(Rows(sparse.csr_array(triangle @ rows.matrix), triangle @ rows.target))
    cones = [clarabel.ZeroConeT(len(zero.target)), clarabel.NonnegativeConeT(len(problem.nonnegative.target))]
    cones += [clarabel.PSDTriangleConeT(_order(rows)) for rows in problem.semidefinite]

    matrix = sparse.csc_array(sparse.vstack([rows.matrix for rows in parts]))
    largest = abs(matrix).max(axis=0).toarray()
    scale = 1 / np.where(largest > 0, largest, 1.0)
    target = np.concatenate([rows.target for rows in parts])

    constraints = sparse.csc_matrix(-matrix @ sparse.diags_array(scale))
    settings = clarabel_settings(regularisation, feasibility=tolerance / 10, gap=tolerance)
    settings.time_limit = max(seconds, 0.0)
    quadratic = sparse.csc_matrix((count, count))
    solution = clarabel.DefaultSolver(quadratic, problem.cost * scale, constraints, -target, cones, settings).solve()

    status, unknowns = str(solution.status), np.array(solution.x) * scale
    if "Infeasible" in status or not np.isfinite(unknowns).all():
        return None
    ends = np.cumsum([len(rows.target) for rows in parts])
    _, scalars, *packed = np.split(np.array(solution.z), ends[:-1])
    grams = []
    for rows, entries in zip(problem.semidefinite, packed, strict=True):
        upper = (triangles[_order(rows)].T @ entries).reshape(_order(rows), -1)
        grams.append((upper + upper.T) / 2)
    return Answer(unknowns, status == "Solved", scalars, grams)
