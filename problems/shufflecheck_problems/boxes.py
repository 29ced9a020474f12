"""The supremum of a quadratic on an interval, exactly for rationals."""

import math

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
