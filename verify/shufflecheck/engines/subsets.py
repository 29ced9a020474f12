"""A reshuffled epoch with differing Hessians, by dynamic programming over the components used so far."""

import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from shufflecheck.engines.affine import AffineSteps
from shufflecheck.engines.moments import Mixture, on_triangle, times, triangle
from shufflecheck.execution.workers import cores
from shufflecheck_problems.rational import Array

MAX_COMPILED_N = 20


def transitions(counts: Array) -> float:
    return math.prod(float(count + 1) for count in counts[:200]) * float(np.sum(counts / (counts + 1)))


def worth_compiling(counts: Array) -> bool:
    return 9 <= counts.sum() <= MAX_COMPILED_N and transitions(counts) > 2000


def reshuffled(steps: AffineSteps, eta: Any) -> Mixture:
    counts, maps = steps.field.counts, steps.steps_of(eta, slice(None))
    if not steps.rigorous and worth_compiling(counts):
        return _over_subsets(np.repeat(maps, counts, axis=0), steps.end(eta), steps.start)
    operators = [on_triangle(step) for step in maps]
    level = {tuple(counts.tolist()): steps.numbers(np.eye(len(operators[0])))}
    for left in range(steps.n, 0, -1):
        following: dict[tuple[int, ...], Any] = defaultdict(int)
        for unused, operator in level.items():
            for kind, count in enumerate(unused):
                if count:
                    after = (*unused[:kind], count - 1, *unused[kind + 1 :])
                    following[after] += times(operators[kind], operator) * steps.fraction(count, left)
        level = following
    return Mixture(times(on_triangle(steps.end(eta)), *level.values()))


def _over_subsets(maps: Array, end: Array, start: Array) -> Mixture:
    from shufflecheck.engines.subsets_kernel import LANES, propagate

    n, size = len(maps), len(end)
    rows, columns = triangle(size)
    # Slots that every epoch starts with at 0 need no column.
    live = end.any(axis=1) | (start != 0)
    needed = np.flatnonzero(live[rows] & live[columns])
    subsets = np.argsort(np.bitwise_count(np.arange(2**n)), kind="stable")
    levels = np.cumsum([0, *(math.comb(n, k) for k in range(n + 1))])
    place = np.empty(2**n, np.int64)
    place[subsets] = np.arange(2**n) - np.repeat(levels[:-1], np.diff(levels))
    pattern = np.argwhere(maps[:, :, :-1].any(axis=0))

    def some(entries: Array) -> Array:
        basis, lanes = np.zeros((size, size, LANES)), np.arange(len(entries))
        basis[rows[entries], columns[entries], lanes] = basis[columns[entries], rows[entries], lanes] = 1
        return np.asarray(propagate(maps, pattern, basis, subsets, levels, place)[rows, columns, : len(entries)])

    operator = np.zeros((len(rows), len(rows)))
    with ThreadPoolExecutor(min(cores(), 4)) as pool:
        operator[:, needed] = np.hstack(list(pool.map(some, np.split(needed, range(LANES, len(needed), LANES)))))
    shift = np.eye(size)
    shift[:-1, -1] = [math.fsum(column) for column in maps[:, :-1, -1].T]
    return Mixture(on_triangle(end @ shift) @ operator)
