"""Rigorous results from float64 linear algebra, for matrices too large for rationals alone.

Two facts are used. A float splits into limbs so short that sums of their products are exact in float64, which gives
exact Gram matrices at the speed of BLAS. And a Cholesky factorisation in floats that completes proves a slightly
larger matrix positive definite.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from shufflecheck_problems.matrices import Matrix, entries, exact, floats, identity, is_psd, null_space, part
from shufflecheck_problems.rational import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats: TypeAlias = "Array | csr_array"
_EPSILON = 2.0**-53


def _limbs(matrix: Floats, bits: int) -> Iterator[tuple[int, Floats]]:
    """(e, M) such that the matrix is the sum of the 2**e * M, and each M holds whole numbers of `bits` bits."""
    rest = matrix if isinstance(matrix, np.ndarray) else matrix.data
    exponent = math.frexp(np.abs(rest).max(initial=0))[1]
    while rest.any():
        exponent -= bits
        limb = np.trunc(np.ldexp(rest, -exponent))
        if limb.any():
            rest = rest - np.ldexp(limb, exponent)
            if isinstance(matrix, np.ndarray):
                yield exponent, limb
            else:
                yield exponent, type(matrix)((limb, matrix.indices, matrix.indptr), matrix.shape)


def gram(left: Floats, right: Floats) -> Matrix:
    """leftᵀ·right with no rounding, for dense or CSR floats: products of short limbs are exact in BLAS."""
    bits = (53 - left.shape[0].bit_length()) // 2
    right_limbs = list(_limbs(right, bits))
    levels: dict[int, Array] = defaultdict(lambda: np.zeros((left.shape[1], right.shape[1]), dtype=np.int64))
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


def is_psd_by_factorising(matrix: Matrix) -> bool:
    """True only if the symmetric matrix is positive semidefinite. A singular one is first reduced exactly."""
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


def norms_within(stack: Array, limit: fmpq, suspects: Iterable[int]) -> bool:
    """Whether every symmetric matrix has norm at most `limit`; the `suspects` are tested exactly."""
    chosen = sorted(suspects)
    size, others = stack.shape[-1], np.delete(stack, chosen, axis=0)
    below = np.nextafter(float(limit), 0) * np.eye(size)
    return all(clearly_definite(below + sign * others) for sign in (1, -1)) and all(
        is_psd(identity(size) * limit + exact(sign * matrix))
        for matrix in np.unique(stack[chosen], axis=0)
        for sign in (1, -1)
    )
