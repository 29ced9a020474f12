"""Turns the solver's worst case into a function of one variable, for the falsifier to start from.

The worst case may need more dimensions, so this is only a guess. It is judged like any other instance."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shufflecheck.proofs.linear import SCALAR, Form, Vector
from shufflecheck.proofs.program import Program
from shufflecheck.proofs.solver import Solution
from shufflecheck.proofs.statement import Statement
from shufflecheck_problems.piecewise import MAX_TABLE, Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Array, from_fmpq, round_down, round_near, round_up

_CLOSE = 1e-5
"""Points nearer than this part of the whole path count as one."""
_DIGITS = 9


class Point(NamedTuple):
    w: float
    gradient: float
    value: float


def _points(program: Program, solution: Solution) -> list[list[Point]]:
    """Each component's samples, seen along the direction in which each window moves most."""
    found: list[list[Point]] = [[] for _ in range(program.statement.n)]
    place, slope, levels = 0.0, -1.0, [0.0] * len(found)
    for block, [gram], scalars in zip(program.blocks, solution.grams, solution.scalars, strict=True):
        window = block.window

        def coordinates(vector: Vector, size: int = len(gram)) -> Array:
            return np.array([float(vector.terms.get(2 * i, 0)) for i in range(size)])

        def value(form: Form, gram: Array = gram, scalars: Array = scalars) -> float:
            entries = form.terms.items()
            return sum(float(c) * (scalars[j] if i == SCALAR else gram[i // 2, j // 2]) for (i, j), c in entries)

        first, last = (window.iterates[index].sample for index in (0, -1))
        gradients = np.array([coordinates(iterate.sample.gradient) for iterate in window.iterates])
        main = gradients.T @ np.linalg.eigh(gradients @ gram @ gradients.T)[1][:, -1]
        line = gram @ main / np.sqrt(max(main @ gram @ main, 1e-300))
        line *= 1 if slope * (coordinates(first.gradient) @ line) >= 0 else -1
        for components in window.visits[: 1 if program.statement.keeps_order else None]:
            for index, component in enumerate(components):
                level = levels[index] - value(component.samples[0].value)
                for point, gradient, height in component.samples:
                    w = place + coordinates(point) @ line
                    found[index].append(Point(w, coordinates(gradient) @ line, level + value(height)))
                levels[index] = found[index][-1].value
        place, slope = place + coordinates(last.point) @ line, coordinates(last.gradient) @ line
    return found


def _gradient_path(points: list[Point], low: float, high: float, gap: float) -> tuple[Array, Array]:
    """A broken line with slopes in [low, high], near the gradients, whose areas are near the values."""
    kept: list[Point] = []
    for point in sorted(points):
        if not kept or point.w - kept[-1].w > gap:
            kept.append(point)
    places, heights = [kept[0].w], [kept[0].gradient]
    for a, b in pairwise(kept):
        width, start = b.w - a.w, heights[-1]
        rise = float(np.clip(b.gradient - start, low * width, high * width))
        # The largest area rises first and then falls; the smallest falls first. A mix of them is in between.
        rising = (rise - low * width) / (high - low)
        spare = (high - low) * rising * (width - rising) / 2
        surplus = b.value - a.value - (start + rise / 2) * width
        if min(rising, width - rising) > gap:
            turn, slope = (rising, high) if surplus > 0 else (width - rising, low)
            mix = min(abs(surplus) / spare, 1.0)
            places.append(a.w + turn)
            heights.append(start + turn * (mix * slope + (1 - mix) * rise / width))
        places.append(b.w)
        heights.append(start + rise)
    return np.array(places), np.array(heights)


def interpolated(program: Program, solution: Solution) -> Piecewise | None:
    """None for a game, for every T at once, and for a class that is not smooth."""
    statement, curvature = program.statement, program.blocks[0].window.functions.curvature
    if statement.claim.game or statement.epochs == "all" or curvature[1] is None or not program.blocks[0].window.visits:
        return None
    low, high, points = float(curvature[0]), float(curvature[1]), _points(program, solution)
    gap = _CLOSE * float(np.ptp([point.w for own in points for point in own]))
    if not gap > 0:
        return None
    paths = [_gradient_path(own, low, high, gap) for own in points]
    knots = np.unique(np.concatenate([places for places, _ in paths]))
    knots = knots[np.diff(knots, prepend=-np.inf) > gap]
    heights = np.array([np.interp(knots, *path) for path in paths])
    if heights.size + 4 * len(heights) > MAX_TABLE:
        return None

    # Beyond the last knots all components bend alike, which keeps the variance, until F has its minimum.
    tail = high
    if "bounded-gradient" in statement.claim.assume:
        tail, ends = 0.0, heights.mean(axis=0)[[0, -1]]
        before, after = max(ends[0] / high, 0) + gap, max(-ends[1] / high, 0) + gap
        knots = np.concatenate([[knots[0] - before], knots, [knots[-1] + after]])
        heights = np.column_stack([heights[:, 0] - high * before, heights, heights[:, -1] + high * after])
    slopes = np.pad(np.clip(np.diff(heights) / np.diff(knots), low, high), ((0, 0), (1, 1)), constant_values=tail)
    offsets = [float(np.interp(0.0, knots, row)) for row in heights]
    least, most = round_up(from_fmpq(curvature[0])), round_down(from_fmpq(curvature[1]))
    return Piecewise(
        [[min(max(round_near(slope, _DIGITS), least), most) for slope in row] for row in slopes.tolist()],
        [round_near(offset, _DIGITS) for offset in offsets],
        0,
        knots=[round_near(knot, _DIGITS) for knot in knots.tolist()],
        name="interpolated worst case",
    )


def steepest_game(statement: Statement) -> PiecewiseGame | None:
    """The quadratic game whose Φ has nearly the largest curvature, κ₂L, started on its ridge."""
    smooth, mu2 = (statement.values.get(name, Fraction(0)) for name in ("L", "mu2"))
    smooth *= 1 - Fraction(1, 10**5)
    if not 0 < mu2 < smooth:
        return None
    response = round_down(math.sqrt((smooth / mu2) ** 2 - 1))
    slope, start = mu2 * (1 + response**2), (1, response)
    return PiecewiseGame([[slope]], [0], start, curvature=mu2, response=response, counts=[statement.n])
