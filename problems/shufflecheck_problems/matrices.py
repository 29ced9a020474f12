"""Exact linear algebra on matrices of floats, with flint's `fmpq_mat`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from shufflecheck_problems.rational import Array, lift

Matrix: TypeAlias = Any
_EPSILON = 2.0**-53


def exact(values: Any) -> Matrix:
    """A matrix, or a vector as a column."""
    array = lift(values, True)
    return fmpq_mat(len(array), array.shape[1] if array.ndim > 1 else 1, array.ravel().tolist())


def entries(matrix: Matrix) -> Array:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def floats(matrix: Matrix) -> Array:
    return entries(matrix).astype(float)


def part(matrix: Matrix, rows: Any, columns: Any) -> Matrix:
    return exact(entries(matrix)[rows][:, columns])


def identity(size: int) -> Matrix:
    return fmpq_mat(fmpz_mat(np.eye(size, dtype=int).tolist()))


def is_zero(matrix: Matrix) -> bool:
    return not any(matrix.entries())


def _limbs(matrix: Any, bits: int) -> Iterator[tuple[int, Any]]:
    """(e, M) such that the matrix is the sum of the 2**e * M, and each M holds whole numbers of `bits` bits."""
    dense = isinstance(matrix, np.ndarray)
    rest = matrix if dense else matrix.data
    exponent = math.frexp(np.abs(rest).max(initial=0))[1]
    while rest.any():
        exponent -= bits
        limb = np.trunc(np.ldexp(rest, -exponent))
        if limb.any():
            rest = rest - np.ldexp(limb, exponent)
            yield (exponent, limb if dense else type(matrix)((limb, matrix.indices, matrix.indptr), matrix.shape))


def gram(left: Any, right: Any) -> Matrix:
    """leftᵀ·right with no rounding, for dense or CSR floats: products of short limbs are exact in BLAS."""
    bits = (53 - left.shape[0].bit_length()) // 2
    right_limbs = list(_limbs(right, bits))
    levels: dict[int, Any] = defaultdict(int)
    for first, a in right_limbs if left is right else _limbs(left, bits):
        for second, b in right_limbs:
            product = a.T @ b
            dense = product if isinstance(product, np.ndarray) else product.toarray()
            levels[first + second] += dense.astype(np.int64)
    total, lowest = fmpz_mat(left.shape[1], right.shape[1]), min(levels, default=0)
    for exponent, level in levels.items():
        total += fmpz_mat(level.tolist()) * 2 ** (exponent - lowest)
    return fmpq_mat(total) * fmpq(2) ** lowest


def exact_mean(stack: Array) -> Array:
    """The mean over the first axis, as `fmpq` objects."""
    total = gram(np.ones((len(stack), 1)), stack.reshape(len(stack), -1))
    return entries(total / len(stack)).reshape(stack.shape[1:])


def clearly_definite(stack: Array) -> bool:
    """Whether symmetric matrices, each entry off by at most one rounding, are certainly positive definite.

    A Cholesky factorisation that completes is exact for a matrix within (d + 1)·u·trace of its
    input, so it proves definiteness if the diagonal is first lowered by more than that."""
    diagonals = np.einsum("...ii->...i", stack)
    if not (np.isfinite(stack).all() and (diagonals > 1e-280).all()):
        return False
    scale = np.ldexp(1.0, -(np.frexp(diagonals)[1] // 2))
    balanced, size = stack * scale[..., None] * scale[..., None, :], stack.shape[-1]
    try:
        factor = np.linalg.cholesky(balanced - 8 * (size + 2) * size * _EPSILON * np.eye(size))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(factor).all())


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
    """True only if the symmetric matrix is positive semidefinite; singular ones are decided exactly."""
    if matrix.nrows() == 0:
        return True
    values = entries(matrix)
    largest = np.abs(values).max()
    if largest == 0:
        return True
    rounded = (values / largest).astype(float)
    if clearly_definite(rounded):
        return True
    eigenvalues, vectors = np.linalg.eigh(rounded)
    if eigenvalues[0] < -1e-11 * len(rounded):
        return False
    pivots, _ = null_space(matrix)
    if len(pivots) < len(rounded):
        return is_psd(part(matrix, pivots, pivots))
    # A congruence keeps definiteness, and this one brings the matrix near the identity.
    for _ in range(3):
        change = exact(vectors)
        matrix = change.transpose() * matrix * change
        rounded = floats(matrix / largest)
        if clearly_definite(rounded):
            return True
        scale = 1 / np.sqrt(np.maximum(np.abs(np.diag(rounded)), 1e-280))
        vectors = scale[:, None] * np.linalg.eigh(rounded * scale * scale[:, None])[1]
    return False


def norms_within(stack: Array, limit: Any, suspects: Iterable[int]) -> bool:
    """Whether every symmetric matrix has norm at most `limit`; the `suspects` are tested exactly."""
    chosen = sorted(suspects)
    size, others = stack.shape[-1], np.delete(stack, chosen, axis=0)
    below = np.nextafter(float(limit), 0) * np.eye(size)
    return all(clearly_definite(below + sign * others) for sign in (1, -1)) and all(
        is_psd(identity(size) * limit + exact(sign * matrix))
        for matrix in np.unique(stack[chosen], axis=0)
        for sign in (1, -1)
    )
