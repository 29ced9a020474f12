"""What a stretch of the run does to moments.

A *moment* is a stack of matrices E[uuᵀ; case], one for each case of what the order remembers, such as the components
that an epoch has left. Their sum is the second moment. A *cross moment* is such a stack of E[uvᵀ; case], for some v
that the run has already fixed. Given the case, a stretch is independent of all that came before. So if it takes u to
Mu, it *pushes* a moment P to E[MPMᵀ], and *carries* a cross moment X to E[M]·X."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias, TypeVar, cast

import numpy as np
from flint import arb_mat

from shufflecheck.language.deadline import check_time
from shufflecheck_problems.rational import Array

Item = TypeVar("Item")


def times(a: Array, b: Array) -> Array:
    """The matrix product, along any leading axes. On balls, flint's own is much faster than NumPy's."""
    if a.dtype != object or a.shape[-1] < 5:
        return cast(Array, a @ b)
    check_time()
    if a.ndim > 2:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(b, stack + b.shape[-2:])
        return np.array([times(left, right) for left, right in zip(a, b, strict=True)])
    columns = b.swapaxes(-2, 0)
    product = arb_mat(a.tolist()) * arb_mat(columns.reshape(len(columns), -1).tolist())
    entries = np.fromiter(product.entries(), dtype=object)
    return entries.reshape(len(a), *columns.shape[1:]).swapaxes(-2, 0)


def sandwich(matrix: Array, symmetric: Array) -> Array:
    """M·P·Mᵀ."""
    return times(matrix, times(matrix, symmetric).swapaxes(-1, -2))


def repeated(item: Item, count: int, then: Callable[[Item, Item], Item]) -> Item:
    """`item` composed with itself `count` ≥ 1 times, by squaring."""
    result = item
    for bit in bin(count)[3:]:
        result = then(result, result)
        if bit == "1":
            result = then(result, item)
    return result


def chained(matrices: Array) -> Array:
    """The matrix that applies those along the first axis, in order."""
    if len(matrices) == 1:
        return cast(Array, matrices[0])
    if len(matrices) % 2:
        return times(matrices[-1], chained(matrices[:-1]))
    return chained(times(matrices[1::2], matrices[::2]))


@dataclass(frozen=True)
class Affine:
    """u ↦ Mu + ξ, where ξ has mean 0 and the covariance `noise`, and is uncorrelated with the past.

    M may be a stack, with one matrix for each case."""

    matrix: Array
    noise: Array | None = None

    def push(self, moment: Array) -> Array:
        moved = sandwich(self.matrix, moment)
        if self.noise is None:
            return moved
        # The last entry is 1 in a moment, and the number of terms in a sum of moments.
        return cast(Array, moved + self.noise * moment[..., -1:, -1:])

    def carry(self, cross: Array) -> Array:
        return times(self.matrix, cross)

    def then(self, other: Self) -> "Affine":
        noise = other.noise
        if self.noise is not None:
            earlier = sandwich(other.matrix, self.noise)
            noise = earlier if noise is None else earlier + noise
        return Affine(times(other.matrix, self.matrix), noise)


@dataclass(frozen=True)
class Outcome:
    """In the case sources[k], this step is taken with probabilities[k], and leads to the case targets[k]."""

    matrix: Array
    sources: Array
    targets: Array
    probabilities: Array


@dataclass(frozen=True)
class Draw:
    """One step with a random batch."""

    outcomes: Sequence[Outcome]
    cases: int
    """How many there are after it."""

    def push(self, moment: Array) -> Array:
        return self._mean(sandwich, moment)

    def carry(self, cross: Array) -> Array:
        return self._mean(times, cross)

    def _mean(self, act: Callable[[Array, Array], Array], before: Array) -> Array:
        after = np.zeros_like(before, shape=(self.cases, *before.shape[1:]))
        for outcome in self.outcomes:
            check_time()
            probabilities = outcome.probabilities.reshape(-1, *[1] * (before.ndim - 1))
            moved = act(outcome.matrix, before[outcome.sources])
            after[outcome.targets] = after[outcome.targets] + probabilities * moved
        return after


def triangle(size: int) -> tuple[Array, Array, Array]:
    """The rows and columns of the upper triangle, and the place in that list of each entry of a symmetric matrix."""
    rows, columns = np.nonzero(np.arange(size)[:, None] <= np.arange(size))
    places = np.empty((size, size), dtype=int)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


@dataclass(frozen=True)
class Mixture:
    """Any stretch from one case to one case. Pushing is linear, so it is known by what it does to a basis."""

    images: Array
    """Row k is the upper triangle of the image of the k-th symmetric matrix of zeros and ones."""
    mean: Array

    def push(self, moment: Array) -> Array:
        rows, columns, places = triangle(len(self.mean))
        entries = moment[..., rows, columns]
        return times(entries.reshape(-1, len(rows)), self.images).reshape(entries.shape)[..., places]

    def carry(self, cross: Array) -> Array:
        return times(self.mean, cross)

    def then(self, other: Self) -> "Mixture":
        return Mixture(times(self.images, other.images), times(other.mean, self.mean))


Map: TypeAlias = Affine | Draw | Mixture


def pushed(maps: Sequence[Map], moment: Array) -> Array:
    for stretch in maps:
        moment = stretch.push(moment)
    return moment


def carried(maps: Sequence[Map], cross: Array) -> Array:
    for stretch in maps:
        cross = stretch.carry(cross)
    return cross


def squared(stretch: Affine | Mixture) -> Affine | Mixture:
    if isinstance(stretch, Affine):
        return stretch.then(stretch)
    return stretch.then(stretch)


def composed(maps: Sequence[Map], size: int, identity: Callable[[int], Array]) -> Affine | Mixture:
    """The maps in turn, as one."""
    affine = [stretch for stretch in maps if isinstance(stretch, Affine)]
    if len(affine) == len(maps):
        whole = affine[0]
        for stretch in affine[1:]:
            whole = whole.then(stretch)
        return whole
    if len(maps) == 1 and isinstance(maps[0], Mixture):
        return maps[0]
    rows, columns, places = triangle(size)
    images = pushed(maps, identity(len(rows))[None, :, places])
    return Mixture(images[0][:, rows, columns], carried(maps, identity(size)[None])[0])
