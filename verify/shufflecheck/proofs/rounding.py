"""From floats to rational multipliers. They still have to be checked.

Multipliers with room to spare are simply rounded. But a free value must cancel exactly, and a bound that is attained
leaves no room at all. The solver's answer then shows which multipliers, slacks and directions of each remainder are 0.
Where those directions are simple rationals, they give linear equations that are met exactly."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.linalg import qr

from shufflecheck.kernel.gram.linear import Basis, Coefficient, Form
from shufflecheck.kernel.unrolled.check import Block, Multipliers, as_constants
from shufflecheck.kernel.unrolled.monomials import exact
from shufflecheck.language.deadline import check_time
from shufflecheck.proofs.numeric import CEILING, QUANTITY, Floats, Numeric
from shufflecheck.proofs.presolve import Reduced, Sizes

MAX_ENTRIES = 4_000_000
MAX_BITS = 6_000

Direction = Mapping[Basis, fmpq]


@dataclass(frozen=True)
class Face:
    """What is to be exactly 0 in the remainder."""

    rows: set[tuple[int, Hashable]]
    """As in `Numeric.row_names`."""
    directions: dict[int, list[Direction]]
    """For each block, vectors that its matrix sends to 0."""


def _decimal(value: float) -> fmpq:
    digits, exponent = f"{value:.14e}".replace(".", "").split("e")
    return int(digits) * fmpq(10) ** (int(exponent) - 14)


def _simple(value: float, tolerance: float) -> fmpq:
    """The rational with a small numerator or denominator that the value seems to be."""
    if abs(value) <= tolerance:
        return fmpq(0)
    near = (Fraction(value).limit_denominator(4**power) for power in range(32))
    return exact(next((x for x in near if abs(x - value) <= tolerance), Fraction(value)))


def _least_face(numeric: Numeric, problem: Reduced) -> Face:
    """The free values, and the vectors that nothing bounds."""
    directions: dict[int, list[Direction]] = {}
    for whole, kept in zip(numeric.cones, problem.cones, strict=True):
        directions.setdefault(whole.block, []).extend({key: fmpq(1)} for key in whole.basis if key not in kept.basis)
    return Face({numeric.row_names[row] for row in np.flatnonzero(numeric.free_rows)}, directions)


def _null_directions(matrix: Floats, basis: list[Basis], sizes: Floats, tolerance: float) -> Iterator[Direction]:
    lengths = np.sqrt(sizes)
    values, vectors = np.linalg.eigh(matrix * np.outer(lengths, lengths))
    kernel = vectors[:, values < tolerance].T
    if not len(kernel):
        return
    pivots = qr(kernel, pivoting=True, mode="r")[1][: len(kernel)]
    for pivot, row in zip(pivots, np.linalg.solve(kernel[:, pivots], kernel), strict=True):
        units = lengths / lengths[pivot]
        yield {key: _simple(x * unit, 10 * tolerance * unit) for key, x, unit in zip(basis, row, units, strict=True)}


def _parts(form: Form, place: int, block: Block, face: Face) -> Iterator[tuple[Hashable, Coefficient]]:
    """The form's part in each equation."""
    space = block.window.space
    reduced = space.in_slacks(form)
    outside = {name: value for name, value in reduced.scalars.items() if name not in space.scalars}
    scalars = [((place, name), value) for name, value in reduced.scalars.items()]
    scalars += [((-1, monomial), value) for monomial, value in as_constants(outside, block).terms.items()]
    yield from (item for item in scalars if item[0] in face.rows)
    directions = face.directions.get(place, [])
    for (a, b), value in reduced.entries().items() if directions else ():
        for count, direction in enumerate(directions):
            for row, other in ((a, b), (b, a)):
                if direction.get(other, 0) != 0:
                    yield (place, count, row), value * direction[other]


def _on_face(numeric: Numeric, face: Face, values: dict[int, fmpq], movable: list[int]) -> dict[int, fmpq] | None:
    """The values, with as few of `movable` changed as it takes, and the earliest of them first."""
    columns = {*movable, CEILING, QUANTITY}
    equations: dict[Hashable, dict[int, Coefficient]] = {}
    terms = [(column, ((-1, m), v)) for column, p in numeric.constants.items() for m, v in p.terms.items()]
    parts: list[tuple[int, tuple[Hashable, Coefficient]]] = [term for term in terms if term[1][0] in face.rows]
    for place, (block, pieces) in enumerate(numeric.pieces.items()):
        check_time()
        parts += [(c, part) for c in columns & pieces.keys() for part in _parts(pieces[c], place, block, face)]
    for column, (name, value) in parts:
        if column in columns:
            row = equations.setdefault(name, {})
            row[column] = row.get(column, fmpq(0)) + (value if column == CEILING else -value)

    fixed = [column for column in (CEILING, QUANTITY) if column not in movable]
    order, values = movable + fixed, values | {QUANTITY: fmpq(1)}
    entries = [row.get(column, fmpq(0)) for row in equations.values() for column in order]
    rational = [entry for entry in entries if isinstance(entry, fmpq)]
    if len(rational) < len(entries) or len(entries) > MAX_ENTRIES:
        return None
    echelon, rank = fmpq_mat(len(equations), len(order), rational).rref()
    current = [values.get(column, fmpq(0)) for column in order]
    for equation in echelon.tolist()[:rank]:
        pivot = next(index for index, entry in enumerate(equation) if entry != 0)
        error = sum((entry * value for entry, value in zip(equation, current, strict=True) if entry != 0), fmpq(0))
        if pivot >= len(movable) and error != 0:
            return None
        values[order[pivot]] = current[pivot] - error
    del values[QUANTITY]
    return values if all(value.height_bits() <= MAX_BITS for value in values.values()) else None


def _named(numeric: Numeric, values: dict[int, fmpq]) -> tuple[fmpq, Multipliers]:
    multipliers: dict[str, dict[str, fmpq]] = {}
    for column, value in values.items():
        if column != CEILING and value != 0:
            group, name = numeric.names[column]
            multipliers.setdefault(group, {})[name] = value
    return values.get(CEILING, fmpq(0)), multipliers


def rounded(
    numeric: Numeric, problem: Reduced, sizes: Sizes, y: Floats, *, ceiling_is_one: bool
) -> tuple[fmpq, Multipliers] | None:
    """The ceiling and the multipliers, for a y that is strictly feasible."""
    values = {CEILING: fmpq(int(ceiling_is_one))} | dict(zip(problem.active.tolist(), map(_decimal, y), strict=True))
    if not len(problem.equation_target):
        return _named(numeric, values)
    involved = np.unique(problem.equations.indices)
    # The largest multipliers take up the error, and the ceiling only if it must.
    involved = involved[np.argsort(-np.abs(y / sizes.unknowns)[involved] * (problem.cost[involved] == 0))]
    exactly = _on_face(numeric, _least_face(numeric, problem), values, problem.active[involved].tolist())
    return None if exactly is None else _named(numeric, exactly)


def snapped(
    numeric: Numeric, problem: Reduced, sizes: Sizes, y: Floats, tolerance: float
) -> tuple[fmpq, Multipliers] | None:
    """Multipliers near y whose ceiling is exactly 1. Whatever is below the tolerance is taken for 0."""
    face, scaled = _least_face(numeric, problem), y / sizes.unknowns
    slacks = (problem.rows @ y - problem.row_target) * sizes.rows
    face.rows.update(numeric.row_names[row] for row in problem.row_places[slacks < tolerance])
    for cone, own in zip(problem.cones, sizes.cones, strict=True):
        remainder = np.tensordot(y[cone.columns], cone.matrices, 1) - cone.target
        face.directions[cone.block] += _null_directions(remainder, cone.basis, own, tolerance)
    kept = np.flatnonzero((problem.cost == 0) & ~(problem.signed & (scaled < tolerance)))
    kept = kept[np.argsort(-np.abs(scaled[kept]))]
    rows = len(face.rows) + sum(len(face.directions[cone.block]) * len(cone.basis) for cone in problem.cones)
    if len(kept) * rows > MAX_ENTRIES:
        return None
    movable = problem.active[kept].tolist()
    values = {CEILING: fmpq(1)} | dict(zip(movable, map(_decimal, y[kept]), strict=True))
    exactly = _on_face(numeric, face, values, movable)
    return None if exactly is None else _named(numeric, exactly)
