"""A piecewise-quadratic function of one variable that passes near given gradients and values.

Every constant of such a function is certified exactly, also the variance and the PŁ constant."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shufflecheck.proofs.numeric import Floats
from shufflecheck.proofs.worst_case import Samples
from shufflecheck_problems.piecewise import MAX_TABLE, Piecewise
from shufflecheck_problems.rational import round_down, round_near, round_up

CLOSE = 1e-5
"""Points nearer than this part of the whole path count as one."""
_DIGITS = 9


class Point(NamedTuple):
    w: float
    gradient: float
    value: float


def _gradient_path(points: list[Point], low: float, high: float, gap: float) -> tuple[Floats, Floats]:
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


def _at_zero(knots: Floats, heights: Floats, tail: float) -> float:
    return float(np.interp(0.0, knots, heights) - tail * np.clip(0.0, knots[0], knots[-1]))


def on_a_line(
    functions: Sequence[Samples], start: float, curvature: tuple[Fraction, Fraction], n: int, *, bounded: bool
) -> Piecewise | None:
    """From the first coordinate of the samples: of each of the n components, or of one for all.

    With `bounded`, the gradients stay bounded."""
    low, high = map(float, curvature)
    points = [list(map(Point, one.points[:, 0], one.gradients[:, 0], one.values)) for one in functions]
    gap = CLOSE * float(np.ptp([point.w for own in points for point in own]))
    if not gap > 0:
        return None
    paths = [_gradient_path(own, low, high, gap) for own in points]
    knots = np.unique(np.concatenate([places for places, _ in paths]))
    knots = knots[np.diff(knots, prepend=-np.inf) > gap]
    heights = np.array([np.interp(knots, *path) for path in paths])
    if bounded:
        # To meet a value, a path may bulge beyond every gradient that was sampled, which would raise G.
        largest = max(abs(point.gradient) for own in points for point in own)
        heights = np.clip(heights, -largest, largest)
    if heights.size + 4 * len(heights) > MAX_TABLE:
        return None

    # Beyond the last knots all components bend alike, which keeps the variance, until F has its minimum.
    tail = high
    if bounded:
        tail, ends = 0.0, heights.mean(axis=0)[[0, -1]]
        before, after = max(ends[0] / high, 0) + gap, max(-ends[1] / high, 0) + gap
        knots = np.concatenate([[knots[0] - before], knots, [knots[-1] + after]])
        heights = np.column_stack([heights[:, 0] - high * before, heights, heights[:, -1] + high * after])
    slopes = np.pad(np.clip(np.diff(heights) / np.diff(knots), low, high), ((0, 0), (1, 1)), constant_values=tail)
    offsets = [_at_zero(knots, row, tail) for row in heights]
    least, most = round_up(curvature[0]), round_down(curvature[1])
    return Piecewise(
        [[min(max(round_near(slope, _DIGITS), least), most) for slope in row] for row in slopes.tolist()],
        [round_near(offset, _DIGITS) for offset in offsets],
        round_near(start, _DIGITS),
        knots=[round_near(knot, _DIGITS) for knot in knots.tolist()],
        counts=[n // len(functions)] * len(functions),
        name="interpolated worst case",
    )
