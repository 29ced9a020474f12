"""The families' oracles for the plain loop. Each is compiled once, and has the signature `addresses.ORACLE`.

`data` begins with the dimension. Each docstring lists what follows: whole numbers, and addresses of arrays. Components
and kinds count from 0. `out` has room for three vectors, of which the last two are scratch."""

import math
from collections.abc import Callable
from typing import Any

from numba import uint64

from shufflecheck.engines.addresses import call, columns_at, floats_at, wholes_at
from shufflecheck.engines.intrinsics import add_multiple, dot, moved
from shufflecheck.engines.jit import inlined
from shufflecheck.engines.kernel_parts import logistic_slope
from shufflecheck_problems.separable import SHAPES

At = Any
"""A pointer."""


@inlined
def _kind(data: At, i: int) -> int:
    """`data` goes on with the number of kinds, and where each ends."""
    count, ends = data[1], wholes_at(data[2])
    if ends[count - 1] == count:
        return i
    first = 0
    while count > 1:
        half = count // 2
        first += half * (ends[first + half - 1] <= i)
        count -= half
    return first


def quadratic_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Kinds, their ends, Hessians, the distance from one Hessian to the next, offsets, levels."""
    d, kind = data[0], _kind(data, i)
    hessian, offsets = moved(floats_at(data[3]), kind * data[4]), floats_at(data[5])
    for j in range(d):
        out[j] = offsets[kind * d + j] + dot(moved(hessian, j * d), z, d)
    return 0.0


def quadratic_value(data: At, i: int, h: float, z: At, out: At) -> float:
    d, kind = data[0], _kind(data, i)
    hessian, offsets = moved(floats_at(data[3]), kind * data[4]), floats_at(data[5])
    value: float = floats_at(data[6])[kind]
    for j in range(d):
        value += z[j] * (offsets[kind * d + j] + dot(moved(hessian, j * d), z, d) / 2)
    return value


def ramps_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Kinds, their ends, the number of knots, offsets, slopes, bends, knots, sides. See `piecewise.Ramps`."""
    kind, count = _kind(data, i), data[3]
    bends, knots, sides = moved(floats_at(data[6]), kind * count), floats_at(data[7]), floats_at(data[8])
    total = floats_at(data[4])[kind] + floats_at(data[5])[kind] * z[0]
    for j in range(count):
        total += sides[j] * bends[j] * max(sides[j] * (z[0] - knots[j]), 0.0)
    out[0] = total
    return 0.0


def kinked_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Kinds, their ends, the gradient without its jumps, the number of knots, knots, jumps, mixtures."""
    call(data[3], data[4], i, h, z, out)
    count = data[5]
    knots, jumps = floats_at(data[6]), moved(floats_at(data[7]), _kind(data, i) * count)
    for j in range(count):
        crossed = 1.0 * (z[0] > knots[j])
        if z[0] == knots[j]:
            crossed = floats_at(data[8])[j]
        out[0] += jumps[j] * (crossed - (knots[j] <= 0))
    return 0.0


def hinges_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Kinds, their ends, rows, targets, weights, the tilt, and the numbers μ, below and above."""
    d, kind, numbers = data[0], _kind(data, i), floats_at(data[7])
    row, tilt = moved(floats_at(data[3]), kind * d), floats_at(data[6])
    residual = dot(row, z, d) - floats_at(data[4])[kind]
    slope = floats_at(data[5])[kind] * min(max(residual, -numbers[1]), numbers[2])
    for j in range(d):
        out[j] = slope * row[j] + numbers[0] * z[j] + tilt[j]
    return 0.0


def maximum_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Kinds, their ends, the number of pieces, slopes, levels, tilts, and the numbers μ and `max_affine.TIE`."""
    d, count, slopes, levels, numbers = data[0], data[3], floats_at(data[4]), floats_at(data[5]), floats_at(data[7])
    largest = -math.inf
    for piece in range(count):
        largest = max(largest, dot(moved(slopes, piece * d), z, d) + levels[piece])
    chosen = 0
    for piece in range(count - 1, -1, -1):
        size = abs(levels[piece])
        for j in range(d):
            size += abs(slopes[piece * d + j] * z[j])
        if dot(moved(slopes, piece * d), z, d) + levels[piece] >= largest - numbers[1] * size:
            chosen = piece
    tilt = moved(floats_at(data[6]), _kind(data, i) * d)
    for j in range(d):
        out[j] = numbers[0] * z[j] + tilt[j] + slopes[chosen * d + j]
    return 0.0


def coupled_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """Of h_i(x) − q_i(y − kx): the gradient of h, that of q, and k."""
    response, miss = floats_at(data[5])[0], moved(out, 2)
    miss[0] = z[1] - response * z[0]
    call(data[1], data[2], i, h, z, out)
    call(data[3], data[4], i, h, miss, moved(out, 1))
    out[0] += response * out[1]
    out[1] = -out[1]
    return 0.0


def copies_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """The gradient of one copy, its dimension, scales."""
    width, scales = data[3], floats_at(data[4])
    for copy in range(data[0] // width):
        own = moved(out, copy * width)
        call(data[1], data[2], i, h, moved(z, copy * width), own)
        for j in range(width):
            own[j] *= scales[copy]
    return 0.0


def separable_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """The shape's slope, where x ends, scales, tilts, and the numbers curvature and response."""
    d, split, scale = data[0], data[3], floats_at(data[4])[i]
    tilts, curvature, response = moved(floats_at(data[5]), i * d), floats_at(data[6])[0], floats_at(data[6])[1]
    for j in range(split):
        out[j] = scale * call(data[1], data[2], i, z[j], z, out) + tilts[j]
    for j in range(d - split):
        spring = curvature * (z[split + j] - response * z[j])
        out[j] += response * spring
        out[split + j] = tilts[split + j] - spring
    return 0.0


def shape_slope(name: str) -> Callable[..., float]:
    """The slope of a shape of `separable.SHAPES`, at h."""
    slope = inlined(SHAPES[name].slope)

    def at_h(data: At, i: int, h: At, z: At, out: At) -> float:
        return float(slope(h))

    at_h.__qualname__ = f"slope of {name}"
    return at_h


@inlined
def _score(data: At, i: int, z: At) -> float:
    pointers, columns, entries = wholes_at(data[1]), columns_at(data[2]), floats_at(data[3])
    score = 0.0
    for entry in range(pointers[i], pointers[i + 1]):
        score += entries[entry] * z[columns[entry]]
    return score


@inlined
def _slope(data: At, i: int, z: At) -> float:
    score, label = _score(data, i, z), floats_at(data[4])[i]
    if data[5]:
        return logistic_slope(score, label)
    return float(score - label)


@inlined
def _add_row(data: At, i: int, factor: float, out: At) -> None:
    pointers, columns, entries = wholes_at(data[1]), columns_at(data[2]), floats_at(data[3])
    for entry in range(pointers[i], pointers[i + 1]):
        out[columns[entry]] += factor * entries[entry]


@inlined
def _set_to_penalty(data: At, z: At, out: At) -> None:
    penalty = floats_at(data[6])[0]
    if penalty == 0:
        for j in range(uint64(data[0])):
            out[j] = 0.0
    else:
        for j in range(uint64(data[0])):
            damping = 1.0 + z[j] * z[j]
            out[j] = penalty * z[j] / (damping * damping)


def linear_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    """The rows' pointers, columns and entries, labels, whether the loss is logistic, the penalty, n."""
    slope = _slope(data, i, z)
    _set_to_penalty(data, z, out)
    _add_row(data, i, slope, out)
    return 0.0


def linear_mean_gradient(data: At, i: int, h: float, z: At, out: At) -> float:
    _set_to_penalty(data, z, out)
    for row in range(data[7]):
        _add_row(data, row, _slope(data, row, z) / data[7], out)
    return 0.0


def linear_value(data: At, i: int, h: float, z: At, out: At) -> float:
    score, label, penalty = _score(data, i, z), float(floats_at(data[4])[i]), floats_at(data[6])[0]
    if not data[5]:
        return (score - label) ** 2 / 2
    value = max(-label * score, 0.0) + math.log1p(math.exp(-abs(label * score)))
    for j in range(data[0]):
        value += penalty / 2 * z[j] * z[j] / (1 + z[j] * z[j])
    return value


def linear_slope(data: At, i: int, h: float, z: At, out: At) -> float:
    """The derivative of row i's loss by its score."""
    return _slope(data, i, z)


def linear_row(data: At, i: int, h: float, z: At, out: At) -> float:
    """h times row i."""
    for j in range(uint64(data[0])):
        out[j] = 0.0
    _add_row(data, i, h, out)
    return 0.0


def mean_of_gradients(data: At, i: int, h: float, z: At, out: At) -> float:
    """A component's oracle, the number of kinds, the first component of each, their shares."""
    d, firsts, shares = data[0], wholes_at(data[4]), floats_at(data[5])
    for j in range(d):
        out[j] = 0.0
    for kind in range(data[3]):
        call(data[1], data[2], firsts[kind], h, z, moved(out, d))
        add_multiple(out, shares[kind], moved(out, d), d)
    return 0.0


def mean_of_values(data: At, i: int, h: float, z: At, out: At) -> float:
    firsts, shares = wholes_at(data[4]), floats_at(data[5])
    total = 0.0
    for kind in range(data[3]):
        total += shares[kind] * call(data[1], data[2], firsts[kind], h, z, out)
    return total


def penalty_prox(data: At, i: int, h: float, z: At, out: At) -> float:
    """The numbers l1, ridge, low and high."""
    numbers = floats_at(data[1])
    for j in range(data[0]):
        shrunk = z[j] - min(max(z[j], -h * numbers[0]), h * numbers[0])
        out[j] = min(max(shrunk / (1 + h * numbers[1]), numbers[2]), numbers[3])
    return 0.0
