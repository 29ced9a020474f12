"""A symmetric matrix of rational functions, as a sum of squares with nonnegative weights.

Completing squares gives M = Σ pivot·column·columnᵀ, as an identity of rational functions. If every pivot is nonnegative
wherever it is defined, M is positive semidefinite on a dense part of the box. A continuous M is then so on all of it.
Nothing is rounded and no margin is needed, so this also decides an inequality that is tight."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from shufflecheck.kernel.whole.box import Box
from shufflecheck.kernel.whole.ratio import ZERO, Ratio
from shufflecheck.language.deadline import check_time

MAX_BISECTIONS = 8
"""In a row, of the box on which one factor of a pivot keeps its sign."""

Matrix = Mapping[tuple[int, int], Ratio]
"""By row and column, with row ≥ column. The others are 0."""


def completed_squares(matrix: Matrix, size: int) -> list[tuple[Ratio, dict[int, Ratio]]] | None:
    """Each pivot with its column. None if a row has 0 on the diagonal but is not 0, which no such matrix has."""
    rest, squares = dict(matrix), []
    for last in reversed(range(size)):
        pivot = rest.get((last, last), ZERO)
        row = {column: rest[last, column] for column in range(last + 1) if rest.get((last, column))}
        if not pivot:
            if row:
                return None
            continue
        column = {index: entry / pivot for index, entry in row.items()}
        for a in row:
            for b in row:
                if b <= a < last:
                    rest[a, b] = rest.get((a, b), ZERO) - row[a] * column[b]
        squares.append((pivot, column))
    return squares


def is_sum_of_squares(box: Box, matrix: Matrix, size: int) -> bool:
    squares = completed_squares(matrix, size)
    return squares is not None and all(_nonnegative(box, pivot) for pivot, _ in squares)


def _nonnegative(box: Box, ratio: Ratio) -> bool:
    """Where it is defined. Each factor with an odd power must keep one sign."""
    constant, factors = (ratio.numerator * ratio.denominator).top.factor()
    positive = bool(constant > 0)
    for factor in (Ratio(factor) for factor, power in factors if power % 2 == 1):
        if _on_halves(box, -factor, 0):
            positive = not positive
        elif not _on_halves(box, factor, MAX_BISECTIONS):
            if not _on_halves(box, -factor, MAX_BISECTIONS):
                return False
            positive = not positive
    return positive


def _on_halves(box: Box, polynomial: Ratio, bisections: int) -> bool:
    check_time()
    if box.nonnegative_where_defined(polynomial):
        return True
    halves = list(_halves(box, polynomial, bisections))
    return bool(halves) and all(_on_halves(half, polynomial, bisections - 1) for half in halves)


def _halves(box: Box, polynomial: Ratio, bisections: int) -> Iterator[Box]:
    """The variables take turns."""
    names = sorted(polynomial.variables & box.intervals.keys())
    if bisections > 0 and names:
        name = names[bisections % len(names)]
        interval = box.intervals[name]
        middle = interval.low + abs(interval.low) + 1 if interval.high is None else (interval.low + interval.high) / 2
        yield Box({**box.intervals, name: replace(interval, high=middle, has_high=True)})
        yield Box({**box.intervals, name: replace(interval, low=middle, has_low=True)})
