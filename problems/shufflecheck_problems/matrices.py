"""Exact linear algebra, with flint's `fmpq_mat`.

A symmetric matrix has real eigenvalues, so by Descartes' rule of signs none is negative exactly if the coefficients of
its characteristic polynomial alternate in sign. That decides semidefiniteness, singular matrices included.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import fmpq_mat, fmpz_mat

from shufflecheck_problems.rational import Array, Numbers, from_fmpq, lift

Matrix: TypeAlias = fmpq_mat
Selection: TypeAlias = slice | Sequence[int]

LINEAR, LAST, ALL = slice(0, -1), slice(-1, None), slice(None)
"""Selections from a matrix that acts on a point with a 1 appended."""
_LARGEST_FOR_CHARPOLY = 16


def exact(values: Numbers) -> Matrix:
    """A matrix, or a vector as a column."""
    array = lift(values, True)
    return fmpq_mat(len(array), array.shape[1] if array.ndim > 1 else 1, array.ravel().tolist())


def entries(matrix: Matrix) -> Array:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def floats(matrix: Matrix) -> Array:
    return entries(matrix).astype(float)


def part(matrix: Matrix, rows: Selection, columns: Selection) -> Matrix:
    return exact(entries(matrix)[rows][:, columns])


def identity(size: int) -> Matrix:
    return fmpq_mat(fmpz_mat(np.eye(size, dtype=int).tolist()))


def is_zero(matrix: Matrix) -> bool:
    return not any(matrix.entries())


def null_space(matrix: Matrix) -> tuple[list[int], Matrix]:
    """The columns that are independent, and a basis of the null space that has an identity block."""
    reduced, rank = matrix.rref()
    rows, size = entries(reduced)[:rank], matrix.ncols()
    pivots = [int(np.argmax(row != 0)) for row in rows]
    free = sorted(set(range(size)) - set(pivots))
    basis = lift(np.eye(size)[:, free], True)
    basis[pivots] = -rows[:, free]
    return pivots, exact(basis)


def is_psd(matrix: Matrix) -> bool:
    """True only if the symmetric matrix is positive semidefinite."""
    size = matrix.nrows()
    if size > _LARGEST_FOR_CHARPOLY:
        from shufflecheck_problems.float_matrices import is_psd_by_factorising

        return is_psd_by_factorising(matrix)
    coefficients = matrix.charpoly().coeffs()
    return all((-1) ** (size - power) * coefficient >= 0 for power, coefficient in enumerate(coefficients))


def with_one(point: Matrix) -> Matrix:
    return exact(np.vstack([entries(point), [[1]]]))


def around(centre: Matrix) -> Matrix:
    """The map (z, 1) ↦ z − centre."""
    return exact(np.hstack([entries(identity(centre.nrows())), -entries(centre)]))


def sandwich(outer: Matrix, inner: Matrix) -> Matrix:
    return outer.transpose() * inner * outer


def value_at(form: Matrix, point: Matrix) -> Fraction:
    """uᵀ·form·u, where u is the point with a 1 appended."""
    return from_fmpq(sandwich(with_one(point), form)[0, 0])
