"""Functions of a class that pass through given points with given gradients and values.

Nothing here is trusted: whatever it builds is certified by its own family. With the quadratic term taken out, a
triple (x, g, f) becomes the affine piece g·z + f − g·x + ‖g‖²/(2M). That piece is largest at x − g/M, and so the
envelope has the gradient g and the value f at x, exactly if the triples meet the interpolation inequalities of the
class."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.cone import MAX_DIMENSION as MAX_CONE_DIMENSION
from shufflecheck_problems.cone import Cone
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array, Numbers, Real, dot, lift, round_down, round_near, round_up
from shufflecheck_problems.reading import rationals


class Triples(NamedTuple):
    """Of one function: points (m, d), gradients (m, d) and values (m)."""

    points: Numbers
    gradients: Numbers
    values: Numbers


def _read(triples: Triples, d: int, first: Array | None, rounded: bool) -> tuple[Array, Array, Array]:
    """As arrays. The triple at the point `first` comes first, so that it wins the ties among the minimisers."""
    points = rationals(triples.points, "points", (None, d), rounded=rounded)
    gradients = rationals(triples.gradients, "gradients", points.shape, rounded=rounded)
    values = rationals(triples.values, "values", (len(points),), rounded=rounded)
    order = np.arange(len(points)) if first is None else np.argsort((points != first).any(axis=1), kind="stable")
    return points[order], gradients[order], values[order]


def affine_pieces(
    points: Array, gradients: Array, values: Array, mu: Real = 0, L: Real | None = None, *, upper: bool = False
) -> tuple[Array, Array]:
    """The slopes and levels of the maximum behind an interpolating `Envelope`."""
    curvature = L if upper and L is not None else mu
    sign = -1 if upper else 1
    slopes = sign * (gradients - curvature * points)
    levels = sign * (values - curvature * dot(points, points) / 2) - dot(slopes, points)
    if L is not None:
        levels = levels + dot(slopes, slopes) / (2 * (L - mu))
    return slopes, levels


def interpolating(
    functions: Sequence[Triples],
    start: Numbers,
    *,
    mu: Real = 0,
    L: Real | None = None,
    upper: bool | None = None,
    tilts: Numbers | None = None,
    counts: Sequence[int] | None = None,
    minimiser: Numbers | None = None,
    check: bool = True,
    rounded: bool = False,
) -> Problem:
    """Components with curvature in [mu, L], where L = None is infinite.

    `functions` has the triples of each kind, or those of one function to which kind k adds `tilts[k]`·z. `upper` picks
    the largest such function, which is bounded below, in place of the smallest, which for mu = 0 has bounded gradients.
    It is the default if mu < 0. With `check`, triples that no function of the class has are an error; without it, the
    result is still of the class, and passes near them if they nearly are."""
    point = rationals(start, "the start", (None,), rounded=rounded)
    first = None if minimiser is None else rationals(minimiser, "minimiser", point.shape, rounded=rounded)
    read = [_read(Triples(*triples), len(point), first, rounded) for triples in functions]
    mu = rationals(mu, "mu", (), rounded=rounded).item()
    L = None if L is None else rationals(L, "L", (), rounded=rounded).item()
    upper = (L is not None and mu < 0) if upper is None else upper
    problem: Problem
    if mu == L:
        problem = _isotropic(read, point, mu, tilts, counts, rounded)
    else:
        slopes, levels = zip(*(affine_pieces(*triples, mu, L, upper=upper) for triples in read), strict=True)
        own_points = [triples[0] for triples in read] if L is None else None
        problem = Envelope(
            slopes,
            levels,
            point,
            mu=mu,
            L=L,
            upper=upper,
            tilts=tilts,
            counts=counts,
            points=own_points,
            minimiser=first,
            name="interpolating",
            rounded=rounded,
        )
    if check and not rounded:
        _check(problem, read, tilts)
    return problem


def _isotropic(
    read: Sequence[tuple[Array, Array, Array]],
    start: Array,
    curvature: Real,
    tilts: Numbers | None,
    counts: Sequence[int] | None,
    rounded: bool,
) -> Problem:
    """If mu = L, one triple fixes the function."""
    from shufflecheck_problems.rational_quadratic import RationalQuadratic
    from shufflecheck_problems.rounded_quadratic import RoundedQuadratic

    slopes, levels = zip(*(affine_pieces(*triples, curvature) for triples in read), strict=True)
    offsets = np.array([each[0] for each in slopes])
    if tilts is not None:
        offsets = offsets + rationals(tilts, "tilts", (None, len(start)), rounded=rounded)
    hessians = [np.eye(len(start), dtype=int).astype(start.dtype) * curvature] * len(offsets)
    at_zero = np.broadcast_to([each[0] for each in levels], len(offsets))
    family = RoundedQuadratic if rounded else RationalQuadratic
    return family(hessians, offsets, start, counts=counts, levels=at_zero, name="interpolating")


def _check(problem: Problem, read: Sequence[tuple[Array, Array, Array]], tilts: Numbers | None) -> None:
    for kind, triples in enumerate(read):
        points, gradients, values = (lift(part, True) for part in triples)
        if tilts is not None:
            tilt = lift(rationals(tilts, "tilts", (None, problem.d))[kind], True)
            gradients, values = gradients + tilt, values + points @ tilt
        first = problem.kind_starts[kind]
        missed = (problem.gradient(first, points) != gradients).any(axis=1) | (problem.value(first, points) != values)
        if missed.any():
            place = [str(Fraction(x)) for x in triples[0][missed.argmax()]]
            raise InputError(f"no function of the class has the triples of kind {kind}: see the point {place}")


def _in_fresh_directions(points: Array, gradients: Array) -> tuple[Array, Array]:
    """The same run, with the part of each gradient that is across its point turned into a dimension of its own.

    Each point is taken to be a combination of the first one and of the gradients before it."""
    identity = np.eye(len(points) + 1)
    new_points, terms = [], [np.linalg.norm(points[0]) * identity[0]]
    for k, (x, g) in enumerate(zip(points, gradients, strict=True)):
        weights = np.linalg.lstsq(np.vstack([points[0], gradients[:k]]).T, x)[0]
        point = weights @ np.array(terms)
        along = g @ x / (x @ x)
        across = np.linalg.norm(g - along * x) / np.linalg.norm(x)
        new_points.append(point)
        terms.append(along * point + across * np.linalg.norm(point) * identity[k + 1])
    return np.array(new_points), np.array(terms[1:])


def cone_like(points: Array, gradients: Array, *, margin: float, n: int = 1) -> Cone:
    """A function with its minimiser at 0, on which a run that began at the first of these points meets gradients of
    nearly these sizes, at nearly these angles to its points. They are floats, in the order of the run.

    Let μ be the least ⟨g, x⟩/‖x‖² and L the largest ‖g‖/‖x‖. The first piece is μI. Each point gets the least matrix of
    norm at most L that maps x to g, which is −LI plus a multiple of vvᵀ for v = g + Lx. So ⟨∇f(z), z⟩ ≥ μ‖z‖² and
    ‖∇f(z)‖ ≤ L‖z‖ everywhere. Each g is first turned towards its x by `margin`, so that its piece is largest around
    x."""
    sizes = np.linalg.norm(points, axis=1)
    kept = sizes > 1e-6 * sizes.max()
    if not 0 < kept.sum() < MAX_CONE_DIMENSION:
        raise InputError(f"a cone is made from 1 to {MAX_CONE_DIMENSION - 1} points other than the minimiser")
    points, gradients = _in_fresh_directions(points[kept], gradients[kept])
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    directions, slopes = points / lengths, gradients / lengths
    start = [round_near(coordinate) for coordinate in points[0]]
    mu = round_up(dot(directions, slopes).min() * (1 - 1e-5), 4)
    L = round_down(np.linalg.norm(slopes, axis=1).max() * (1 + 1e-5), 4)
    if not 0 < mu <= L:
        raise InputError("each gradient must point away from the minimiser")
    identity = np.eye(len(start), dtype=int).astype(object)
    hessians = [mu * identity]
    for x, g in zip(directions, slopes, strict=True):
        v = rationals(np.round(g / float(L) + (1 + margin) * x, 6), "a gradient", x.shape)
        weight = round_down(min(2 / (v @ v), 1 / (v.astype(float) @ x)), 6)
        hessians.append(L * (weight * np.outer(v, v) - identity))
    return Cone(hessians, start, n=n)


def max_of_affine(
    slopes: Numbers,
    levels: Numbers,
    start: Numbers,
    *,
    minimiser: Numbers,
    mu: Real = 0,
    tilts: Numbers | None = None,
    counts: Sequence[int] | None = None,
    rounded: bool = False,
) -> Envelope:
    """max_k(slopes[k]·z + levels[k]) + (mu/2)‖z‖² + tilts[i]·z, for mu ≥ 0.

    One more piece is put first. It touches the maximum at `minimiser`, with the slope that makes the mean gradient 0
    there. If that point is a minimiser already, the function is unchanged."""
    best = rationals(minimiser, "minimiser", (None,), rounded=rounded)
    given = rationals(slopes, "slopes", (None, len(best)), rounded=rounded)
    heights = rationals(levels, "levels", (len(given),), rounded=rounded)
    slope = -rationals(mu, "mu", (), rounded=rounded) * best
    if tilts is not None:
        table = rationals(tilts, "tilts", (None, len(best)), rounded=rounded)
        weights = np.array([1] * len(table) if counts is None else counts, dtype=table.dtype)
        slope = slope - weights @ table / weights.sum()
    level = (given @ best + heights).max() - slope @ best
    return Envelope(
        [np.vstack([slope, given])],
        [np.append(level, heights)],
        start,
        mu=mu,
        tilts=tilts,
        counts=counts,
        minimiser=best,
        name="maximum of affine functions",
        rounded=rounded,
    )
