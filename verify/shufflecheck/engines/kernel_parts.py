"""Each family's gradient, for the compiled loop.

`add_*` adds weight·∇f_i(z) to g. `common_*` is the part of a coordinate's
gradient that all components share; the loop adds it while it updates that coordinate."""

import math
from typing import Any

from numba import uint64

from shufflecheck.engines.intrinsics import add_multiple, address, dot, moved, prefetch
from shufflecheck.engines.jit import inlined
from shufflecheck_problems.rational import Array


@inlined
def no_prefetch(data: Any, soon: int, later: int, d: int) -> None:
    pass


@inlined
def prefetch_rows(data: Any, soon: int, later: int, d: int) -> None:
    """Shuffled rows miss the cache, and the order is known ahead."""
    pointers, columns, values, labels, _ = data
    prefetch(pointers, later)
    prefetch(labels, later)
    first = uint64(pointers[soon])
    prefetch(columns, first)
    prefetch(columns, first + uint64(15))
    prefetch(values, first)
    prefetch(values, first + uint64(8))
    prefetch(values, first + uint64(15))


@inlined
def prefetch_dense(data: Any, soon: int, later: int, d: int) -> None:
    prefetch(data[1], soon)
    for column in range(0, min(d, 64) + 7, 8):
        prefetch(data[0], soon * uint64(d) + uint64(column))


@inlined
def common_none(data: Any, w: float) -> float:
    return 0.0


@inlined
def common_penalty(data: Any, w: float) -> float:
    damping = 1.0 + w * w
    return data[-1] * w / (damping * damping)  # type: ignore[no-any-return]


@inlined
def logistic_slope(score: float, label: float) -> float:
    return -label / (1.0 + math.exp(label * score))


@inlined
def squared_slope(score: float, label: float) -> float:
    return score - label


@inlined
def add_row(data: Any, slope: Any, i: int, z: Array, g: Array, weight: float, d: int) -> None:
    pointers, columns, values, labels, _ = data
    first, last = uint64(pointers[i]), uint64(pointers[i + uint64(1)])
    score = 0.0
    for entry in range(first, last):
        score += values[entry] * z[columns[entry]]
    factor = weight * slope(score, labels[i])
    for entry in range(first, last):
        g[columns[entry]] += factor * values[entry]


@inlined
def add_dense_row(data: Any, slope: Any, i: int, z: Array, g: Array, weight: float, d: int) -> None:
    values, labels, _ = data
    row = moved(address(values), i * uint64(d))
    add_multiple(g, weight * slope(dot(row, z, d), labels[i]), row, d)


@inlined
def add_quadratic(data: Any, _: Any, i: int, z: Array, g: Array, weight: float, d: int) -> None:
    hessians, offsets, stride = data
    hessian = moved(address(hessians), i * stride * uint64(d * d))
    add_multiple(g, weight, moved(address(offsets), i * uint64(d)), d)
    # The Hessian is symmetric, so its rows serve as columns and no sum runs across a vector.
    for column in range(d):
        add_multiple(g, weight * z[column], moved(hessian, column * d), d)


@inlined
def add_separable(data: Any, slope: Any, i: int, z: Array, g: Array, weight: float, d: int) -> None:
    scales, tilts, curvature, response, split = data
    for j in range(split):
        g[j] += weight * (scales[i] * slope(z[j]) + tilts[i, j])
    for j in range(d - split):
        spring = curvature * (z[split + j] - response * z[j])
        g[j] += weight * response * spring
        g[split + j] += weight * (tilts[i, split + j] - spring)


@inlined
def add_piecewise(data: Any, _: Any, i: int, z: Array, g: Array, weight: float, d: int) -> None:
    ends, offsets, slopes, bends, knots, sides, springs, pulls, response = data
    kind = 0
    while i >= ends[kind]:
        kind += 1
    total = offsets[kind] + slopes[kind] * z[0]
    for j in range(len(knots)):
        total += sides[j] * bends[kind, j] * max(sides[j] * (z[0] - knots[j]), 0.0)
    if d == 2:
        spring = springs[kind] * (z[1] - response * z[0])
        total += response * spring
        g[1] -= weight * (spring + pulls[kind])
    g[0] += weight * total
