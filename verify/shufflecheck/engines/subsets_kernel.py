"""The compiled inner loop of `subsets`."""

import numpy as np
from numba import uint64

from shufflecheck.engines.jit import cached, inlined
from shufflecheck_problems.rational import Array

LANES = 8


@inlined
def _add(target: Array, at: int, factor: float, source: Array, origin: int, count: int) -> None:
    for j in range(uint64(count)):
        target[uint64(at) + j] += factor * source[uint64(origin) + j]


@cached
def propagate(maps: Array, pattern: Array, basis: Array, subsets: Array, levels: Array, place: Array) -> Array:
    """The mean over all permutations of M·P·Mᵀ, for `LANES` symmetric matrices P at once.

    The state is measured from the sum of the used steps' constant terms. That sum depends only on the
    subset, and leaving it in would bury an error near 1e-20 under terms that cancel."""
    n, size = maps.shape[:2]
    last, line = size - 1, size * LANES
    area, widest = size * line, np.max(np.diff(levels))
    old, new = np.empty(widest * area), np.empty(widest * area)
    old[:area] = basis.ravel()
    half, turned, total = np.empty(area), np.empty(area), np.empty(area)
    used, constant = np.empty(size), np.empty(size)
    for level in range(1, n + 1):
        for subset in subsets[levels[level] : levels[level + 1]]:
            total[:] = 0.0
            used[:] = 0.0
            for i in range(n):
                if subset >> i & 1:
                    for row in range(last):
                        used[row] += maps[i, row, last]
            for i in range(n):
                if not subset >> i & 1:
                    continue
                origin = place[subset ^ (1 << i)] * area
                for row in range(last):
                    constant[row] = 0.0
                    for column in range(last):
                        change = maps[i, row, column] - (row == column)
                        constant[row] += change * (used[column] - maps[i, column, last])
                constant[last] = 1.0
                for row in range(size):
                    for j in range(uint64(line)):
                        half[uint64(row * line) + j] = constant[row] * old[uint64(origin + last * line) + j]
                for entry in range(len(pattern)):
                    row, column = pattern[entry, 0], pattern[entry, 1]
                    _add(half, row * line, maps[i, row, column], old, origin + column * line, line)
                for row in range(size):
                    for column in range(size):
                        for j in range(uint64(LANES)):
                            turned[uint64(column * line + row * LANES) + j] = half[
                                uint64(row * line + column * LANES) + j
                            ]
                for row in range(size):
                    _add(total, row * line, constant[row], turned, last * line, line)
                for entry in range(len(pattern)):
                    row, column = pattern[entry, 0], pattern[entry, 1]
                    _add(total, row * line, maps[i, row, column], turned, column * line, line)
            for j in range(uint64(area)):
                new[uint64(place[subset] * area) + j] = total[j] / level
        old, new = new, old
    return old[:area].copy().reshape(size, size, LANES)
