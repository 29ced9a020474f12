"""The supremum of a quadratic on an interval or on a box, exactly for rationals."""

import math
from collections.abc import Sequence

from shufflecheck_problems.rational import Real


def quadratic_max(a: Real, b: Real, c: Real, low: Real, high: Real) -> Real:
    """The supremum of a·x² + 2b·x + c on [low, high], where an end may be infinite.

    It is infinite if the quadratic rises towards an infinite end, and else is taken at an end or at the vertex."""
    candidates = []
    for end, sign in ((low, -1), (high, 1)):
        if abs(end) != math.inf:
            candidates.append(end)
        elif a > 0 or (a == 0 and b * sign > 0):
            return math.inf
    if a < 0 and low < -b / a < high:
        candidates.append(-b / a)
    return max(((a * x + 2 * b) * x + c for x in candidates), default=c)


def quadratic_max_on_box(form: Sequence[Sequence[Real]], xs: tuple[Real, Real], ys: tuple[Real, Real]) -> Real:
    """The supremum of uᵀ·form·u, where u = (x, y, 1), for x and y in these intervals.

    For each x the supremum over y is taken at an end, or, if it is concave in y, on the line where its slope in y is 0.
    Along each of those lines it is a quadratic in x."""
    (xx, xy, x1), (_, yy, y1), (_, _, one) = form
    peaks: list[Real] = []

    def add_line(slope: Real, level: Real, low: Real, high: Real) -> None:
        """The line y = slope·x + level."""
        a = xx + (2 * xy + yy * slope) * slope
        b = x1 + xy * level + (y1 + yy * level) * slope
        c = one + (2 * y1 + yy * level) * level
        peaks.append(quadratic_max(a, b, c, low, high))

    for end, sign in zip(ys, (-1, 1), strict=True):
        if abs(end) != math.inf:
            add_line(0, end, *xs)
        elif yy > 0 or (yy == 0 and quadratic_max(0, sign * xy / 2, sign * y1, *xs) > 0):
            return math.inf
    if yy < 0:
        slope, level = -xy / yy, -y1 / yy
        if slope:
            first, last = sorted((end - level) / slope if abs(end) != math.inf else _towards(end, slope) for end in ys)
            if max(first, xs[0]) <= min(last, xs[1]):
                add_line(slope, level, max(first, xs[0]), min(last, xs[1]))
        elif ys[0] <= level <= ys[1]:
            add_line(slope, level, *xs)
    if not peaks:  # It does not depend on y, which has no end.
        add_line(0, 0, *xs)
    return max(peaks)


def _towards(infinity: Real, slope: Real) -> Real:
    return infinity if slope > 0 else -infinity
