"""The dense and sparse factorisations behind a step of the interior-point method. Each returns its solver.

LAPACK is called directly, because SciPy's checks of its arguments cost more than a small factorisation does."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dgetrf, dgetrs, dpotrf, dpotrs
from scipy.sparse.linalg import splu

from shufflecheck.proofs.numeric import Floats, Indices

Solver: TypeAlias = Callable[[Floats], Floats]

_MAX_DENSE = 400
_REGULARISATIONS = (1e-15, 1e-13, 1e-11, 1e-9, 1e-7)
_MAX_BATCHED = 60
_WIDE = 1.3
"""With this many times more columns than rows, it is cheaper to solve a system for the rows."""
_MAX_AMPLIFICATION = 1e6


def positive_solver(factors: Floats, diagonals: Floats) -> Solver:
    """For a stack of matrices UᵀU + D, given each U and the diagonal of each D, which is at least 0."""
    count, height, width = factors.shape
    if width == 0:
        return lambda right: right
    if count > 2 and width < _MAX_BATCHED:
        return _batched_solver(factors, diagonals)
    solver = _wide_solver if width > max(_WIDE * height, _MAX_BATCHED) else _direct_solver
    solvers = list(map(solver, factors, diagonals))
    return lambda right: np.array([solve(one) for solve, one in zip(solvers, right, strict=True)])


def _batched_solver(factors: Floats, diagonals: Floats) -> Solver:
    matrices = factors.swapaxes(1, 2) @ factors
    diagonal = np.einsum("kii->ki", matrices)
    diagonal += diagonals
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, None, :]
    matrices *= scale * scale.swapaxes(1, 2)
    for regularisation in _REGULARISATIONS:
        diagonal[:] = 1 + regularisation
        try:
            inverse = np.linalg.inv(np.linalg.cholesky(matrices)) * scale
        except LinAlgError:
            continue
        return lambda right: inverse.swapaxes(1, 2) @ (inverse @ right)
    raise LinAlgError


def _cholesky(factor: Floats, diagonal: Floats | float) -> Floats:
    """The lower factor of UᵀU + D. Equations that repeat each other make that singular, so its diagonal is raised."""
    matrix = factor.T @ factor
    total = matrix.diagonal() + diagonal
    for regularisation in _REGULARISATIONS:
        np.fill_diagonal(matrix, np.where(total > 0, total * (1 + regularisation), 1))
        lower, failed = dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            return np.asarray(lower)
    raise LinAlgError


def _direct_solver(factor: Floats, diagonal: Floats) -> Solver:
    if not len(diagonal):
        return lambda right: right
    lower = _cholesky(factor, diagonal)
    return lambda right: dpotrs(lower, right, lower=True)[0]


def _wide_solver(factor: Floats, diagonal: Floats) -> Solver:
    """Solves (UᵀU + D)y = r by way of z = Uy, which is shorter than y. So it is with a fact for every pair of points.

    Each yₖ = (rₖ − uₖ·z)/dₖ can be eliminated, but that amplifies rounding by ‖uₖ‖²/dₖ. Where this is large, yₖ is
    *kept*. With K = I + Σ uₖuₖᵀ/dₖ and b = Σ uₖrₖ/dₖ over the others, and U, D, y and r cut down to those kept,

        (UᵀK⁻¹U + D)y = r − UᵀK⁻¹b   and   z = K⁻¹(b + Uy)."""
    kept = np.einsum("ij,ij->j", factor, factor) >= _MAX_AMPLIFICATION * diagonal
    if kept.sum() > len(factor):
        return _direct_solver(factor, diagonal)
    reciprocal = 1 / np.where(kept, np.inf, diagonal)[:, None]
    lower = _cholesky(factor.T * np.sqrt(reciprocal), 1.0)
    whitened = dtrsm(1.0, lower, factor[:, kept], lower=True)
    solve_kept = _direct_solver(whitened, diagonal[kept])

    def solve(right: Floats) -> Floats:
        half = dtrsm(1.0, lower, factor @ (reciprocal * right), lower=True)
        of_kept = solve_kept(right[kept] - whitened.T @ half)
        z = dtrsm(1.0, lower, half + whitened @ of_kept, lower=True, trans_a=True)
        y = reciprocal * (right - factor.T @ z)
        y[kept] = of_kept
        return np.asarray(y)

    return solve


def indefinite_solver(rows: Indices, columns: Indices, values: Floats, scale: Floats) -> Solver:
    """For the sum of these entries. Its rows and columns are multiplied by `scale` before it is factored."""
    size, values = len(scale), values * scale[rows] * scale[columns]
    if size == 0:
        return lambda right: right
    if not np.isfinite(values).all():
        raise LinAlgError
    if size <= _MAX_DENSE or len(values) > size**2 / 4:
        lu, pivots, _ = dgetrf(np.bincount(columns * size + rows, values, size**2).reshape(size, size).T)
        return lambda right: scale * dgetrs(lu, pivots, scale * right)[0]
    try:
        matrix = sparse.csc_array((values, (rows, columns)), shape=(size, size))
        factored = splu(matrix, permc_spec="COLAMD", diag_pivot_thresh=0.0)
    except RuntimeError:
        raise LinAlgError from None
    return lambda right: scale * factored.solve(scale * right)
