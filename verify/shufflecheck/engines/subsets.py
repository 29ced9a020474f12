"""A reshuffled epoch with differing Hessians, by a compiled loop over the subsets of components used so far."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shufflecheck.engines.bounded import EPSILON, Bounded, parts
from shufflecheck.execution.workers import cores
from shufflecheck.kernel.runs.moments.chains import Chain
from shufflecheck.kernel.runs.moments.each_batch import EachBatch
from shufflecheck.kernel.runs.moments.maps import Mixture, pushed, sandwich, triangle
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck_problems.rational import Array

MAX_COMPILED_N = 20


def transitions(counts: Sequence[int]) -> float:
    """Between the multisets of components that an epoch can have left."""
    if len(counts) > 200:
        return math.inf
    states = math.exp(min(sum(math.log(count + 1) for count in counts), 600))
    return states * sum(count / (count + 1) for count in counts)


def worth_compiling(counts: Sequence[int]) -> bool:
    return 9 <= sum(counts) <= MAX_COMPILED_N and transitions(counts) > 2000


def reshuffled(chain: Chain, epoch: int) -> Mixture:
    steps, k = chain.steps, epoch * chain.length
    kinds = np.repeat(np.arange(len(steps.counts)), steps.counts)
    maps, end = chain.pack(steps.of_batches(k + 1, kinds[:, None])), steps.end(k + chain.length)
    # Slots that every epoch starts with at 0 need no image.
    live = ~(end == 0).all(axis=1) | ~(steps.start[:, 0] == 0)
    if isinstance(maps, Bounded):
        middles, radii = parts(maps)
        middle = _images(middles, live) if worth_compiling(steps.counts) else _plain_images(steps, k)
        images: Array = Bounded.of(middle, _error(middles, radii))
    else:
        images = _images(maps, live)
    images = sandwich(chain.pack(end), images)
    rows, columns, places = triangle(steps.size)
    return Mixture(images[:, rows, columns], images[places[:, -1], :, -1].swapaxes(0, 1))


def _shift(constants: Array) -> Array:
    """The matrix that adds the sum of these rows."""
    shift = np.eye(constants.shape[1] + 1)
    shift[:-1, -1] = [math.fsum(column) for column in constants.T]
    return shift


def _plain_images(steps: AffineSteps, before: int) -> Array:
    """By the kernel's own recursion, in float64."""
    chain = EachBatch(steps, lambda exact: exact.astype(float))
    rows, _, places = triangle(steps.size)
    return np.asarray(pushed(chain.alike(before + 1, chain.length), np.eye(len(rows))[None, :, places])[0])


def _images(maps: Array, live: Array) -> Array:
    from shufflecheck.engines.subsets_kernel import LANES, propagate

    maps = np.ascontiguousarray(maps)
    n, size = maps.shape[:2]
    rows, columns, _ = triangle(size)
    needed = np.flatnonzero(live[rows] & live[columns])
    subsets = np.argsort(np.bitwise_count(np.arange(2**n)), kind="stable")
    levels = np.cumsum([0, *(math.comb(n, k) for k in range(n + 1))])
    place = np.empty(2**n, np.int64)
    place[subsets] = np.arange(2**n) - np.repeat(levels[:-1], np.diff(levels))
    pattern = np.argwhere(maps[:, :, :-1].any(axis=0))

    def some(entries: Array) -> Array:
        basis, lanes = np.zeros((size, size, LANES)), np.arange(len(entries))
        basis[rows[entries], columns[entries], lanes] = basis[columns[entries], rows[entries], lanes] = 1
        return np.moveaxis(propagate(maps, pattern, basis, subsets, levels, place)[..., : len(entries)], -1, 0)

    images = np.zeros((len(rows), size, size))
    with ThreadPoolExecutor(min(cores(), 4)) as pool:
        images[needed] = np.concatenate(list(pool.map(some, np.split(needed, range(LANES, len(needed), LANES)))))
    return sandwich(_shift(maps[:, :-1, -1]), images)


def _error(middles: Array, radii: Array) -> Array:
    """Of the images. Each entry is a sum of products, so its error is at most the number of roundings in a product,
    times u, times the same sum on absolute values. The entrywise largest step bounds that sum for every permutation."""
    n, size = middles.shape[:2]
    sizes = np.maximum(np.abs(middles), radii / (2 * EPSILON))
    shift, largest = _shift(sizes[:, :-1, -1]), sizes.max(axis=0)
    # The loop measures the state from the sum of the constants so far, and that changes each step's constant.
    largest[:-1, -1] += 2 * np.abs(middles - np.eye(size)).max(axis=0)[:-1, :-1] @ shift[:-1, -1]
    rows, _, places = triangle(size)
    absolute = sandwich(shift @ np.linalg.matrix_power(largest, n), np.eye(len(rows))[:, places])
    return np.asarray((n + 1) * (2 * size + 2 * n + 16) * EPSILON * absolute)
