"""Linear maps of the second moment P = E[uuᵀ], on float64 arrays or on object arrays of `arb`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from flint import arb_mat

from shufflecheck_problems.rational import Array

Item = TypeVar("Item")


def times(a: Array, b: Array) -> Array:
    if a.dtype != object or a.ndim + b.ndim != 4 or a.size * b.shape[1] < 200:
        return np.asarray(a @ b)
    product = arb_mat(a.tolist()) * arb_mat(b.tolist())
    return np.array(product.entries(), dtype=object).reshape(len(a), -1)


def sandwich(matrix: Array, inner: Array) -> Array:
    return times(times(matrix, inner), matrix.swapaxes(-1, -2))


def repeated(item: Item, count: int, then: Callable[[Item, Item], Item]) -> Item:
    """`item` composed with itself `count` times, by squaring."""
    result = item
    for bit in bin(count)[3:]:
        result = then(result, result)
        if bit == "1":
            result = then(result, item)
    return result


def power(matrix: Array, count: int) -> Array:
    return repeated(matrix, count, times)


def chained(matrices: Sequence[Array] | Array) -> Array:
    """The map that applies them in order."""
    if len(matrices) < 16 or matrices[0].dtype == object:
        return reduce(lambda first, second: times(second, first), matrices)
    stack, paired = np.asarray(matrices), len(matrices) // 2 * 2
    return chained(np.concatenate([stack[1:paired:2] @ stack[:paired:2], stack[paired:]]))


@dataclass(frozen=True)
class Affine:
    """u ↦ Mu + ξ, where ξ is independent of u, with mean 0 and covariance `noise`. u ends with a 1."""

    matrix: Array
    noise: Array | None = None

    def push(self, moment: Array) -> Array:
        moved = sandwich(self.matrix, moment)
        return moved if self.noise is None else moved + self.noise * moment[-1, -1]

    def unstacked(self) -> list["Affine"]:
        return list(map(Affine, self.matrix, [None] * len(self.matrix) if self.noise is None else self.noise))

    def then(self, other: Self) -> "Affine":
        noise = None if self.noise is None else sandwich(other.matrix, self.noise) + other.noise
        return Affine(times(other.matrix, self.matrix), noise)


@cache
def triangle(size: int) -> tuple[Array, Array]:
    rows, columns = np.triu_indices(size)
    return rows, columns


def from_products(products: Array) -> Array:
    """P ↦ E[M·P·Mᵀ] as a matrix on the upper triangle of P, from products[i, k, j, l] = E[M_ik·M_jl]."""
    rows, columns = triangle(len(products))
    pairs = products[rows, :, columns, :]
    return np.asarray(pairs[:, rows, columns] + np.where(rows != columns, pairs[:, columns, rows], 0))


def on_triangle(matrix: Array) -> Array:
    return from_products(np.multiply.outer(matrix, matrix))


@dataclass(frozen=True)
class Mixture:
    """The mean of u ↦ Mu over a random M, as a matrix on the upper triangle of P."""

    operator: Array

    def push(self, moment: Array) -> Array:
        rows, columns = triangle(len(moment))
        result = np.empty_like(moment)
        result[rows, columns] = result[columns, rows] = times(self.operator, moment[rows, columns][:, None])[:, 0]
        return result

    def then(self, other: Self) -> "Mixture":
        return Mixture(times(other.operator, self.operator))


EpochMap: TypeAlias = Affine | Mixture


def last_and_total(cycle: Sequence[Any], moment: Array, epochs: int) -> tuple[Array, Array]:
    """P_T and P_0 + ... + P_{T−1}, when the epochs go through `cycle` again and again."""
    rounds, rest = divmod(epochs, len(cycle))
    jump, block = reduce(lambda first, second: first.then(second), cycle), moment
    last, starts = moment, 0 * moment
    while rounds:
        if rounds % 2:
            last, starts = jump.push(last), block + jump.push(starts)
        rounds //= 2
        if rounds:
            jump, block = jump.then(jump), block + jump.push(block)
    total = starts
    for epoch in cycle[:-1]:
        starts = epoch.push(starts)
        total = total + starts
    for epoch in cycle[:rest]:
        last, total = epoch.push(last), total + last
    return last, total
