"""Matrix inequalities that are linear in some unknown functions, and the check of a solution.

A proof method reduces a claim to a `System`: if there are values of the unknowns for which every inequality holds at
every allowed point, the claim is true. A `Solution` names such values, as rational functions on a box, and the check
is:

1. The changes of variables put the region inside the box.
2. Each value, and each coefficient of the system, is defined on the whole box. So every matrix M is continuous there.
3. An inequality that is a polynomial in a variable may be replaced by its Bernstein coefficients in that variable.
4. With a triangular B that has no zero on its diagonal, and a factor c ≥ 0 that is not 0, c·BMBᵀ is a polynomial matrix
   whose Bernstein coefficients are positive semidefinite. Then M is positive semidefinite wherever B is defined and
   invertible and c is positive. That set is dense in the box, so by continuity M is positive semidefinite
   everywhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from flint import fmpq

from shufflecheck.kernel.gram.semidefinite import positive_semidefinite
from shufflecheck.kernel.whole.box import Box
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Region
from shufflecheck.kernel.whole.squares import is_sum_of_squares
from shufflecheck_problems.errors import InvalidEvidence

KNOWN = "1"
"""In an `Affine`, the key of the part that no unknown multiplies."""

Affine: TypeAlias = dict[str, Ratio]
"""The coefficient of each unknown."""


@dataclass(frozen=True)
class Unknown:
    nonnegative: bool = False
    independent_of: frozenset[str] = frozenset()
    """Symbols that change during a run, while the unknown must keep its value."""


@dataclass(frozen=True)
class Inequality:
    """A symmetric matrix is positive semidefinite or, in an `equation`, is 0."""

    name: str
    rows: tuple[str, ...]
    entries: dict[tuple[int, int], Affine]
    """By row and column, with row ≥ column. The others are 0."""
    equation: bool = False

    @property
    def coefficients(self) -> list[Ratio]:
        return [coefficient for entry in self.entries.values() for coefficient in entry.values()]


@dataclass(frozen=True)
class System:
    region: Region
    unknowns: Mapping[str, Unknown]
    inequalities: tuple[Inequality, ...]
    origin: object = None
    """What it was derived from, for display."""

    def on_box(self, changes: tuple[Change, ...], expansions: Mapping[str, int]) -> "System":
        """The system after steps 1 and 3, with the sign of each nonnegative unknown as one more inequality."""
        region = self.region
        for change in changes:
            region = region.changed(change)
        express, defined = cache(region.express), cache(region.box.defined)
        inequalities = []
        for old in self.inequalities:
            entries = {at: {name: express(c) for name, c in entry.items()} for at, entry in old.entries.items()}
            new = Inequality(old.name, old.rows, entries, old.equation)
            for coefficient in new.coefficients:
                if not defined(coefficient.denominator**-1) or coefficient.variables - region.box.intervals.keys():
                    raise InvalidEvidence(f"in {old.name}, {coefficient} is not shown to be defined")
            inequalities.append(new)
        for variable, pieces in expansions.items():
            inequalities = [part for old in inequalities for part in _expanded(old, region.box, variable, pieces)]
        for name, unknown in self.unknowns.items():
            if unknown.nonnegative:
                inequalities.append(Inequality(f"the sign of {name}", (name,), {(0, 0): {name: ONE}}))
        return System(region, self.unknowns, tuple(inequalities))


def _expanded(inequality: Inequality, box: Box, variable: str, pieces: int) -> Iterator[Inequality]:
    degree = max((coefficient.degrees.get(variable, 0) for coefficient in inequality.coefficients), default=0)
    if degree == 0:
        yield inequality
        return
    powers = {
        at: {name: coefficient.coefficients(variable) for name, coefficient in entry.items()}
        for at, entry in inequality.entries.items()
    }
    for index, weights in enumerate(box.intervals[variable].conversion(degree, pieces).tolist()):
        entries = {
            at: {name: _weighted(weights, series) for name, series in entry.items()} for at, entry in powers.items()
        }
        yield Inequality(f"{inequality.name}, {variable} {index}", inequality.rows, entries, inequality.equation)


def _weighted(weights: list[fmpq], terms: list[Ratio]) -> Ratio:
    return sum((term * weight for weight, term in zip(weights, terms, strict=False) if weight), ZERO)


@dataclass(frozen=True)
class Layout:
    """Step 4 for one inequality."""

    basis: tuple[dict[int, Ratio], ...]
    """The rows of B, by column. It is lower triangular."""
    factor: Ratio
    degrees: dict[str, int]


@dataclass(frozen=True)
class Solution:
    changes: tuple[Change, ...]
    expansions: dict[str, int]
    """The variables of step 3, each with its number of pieces."""
    values: dict[str, Ratio]
    """An unknown that is not here is 0."""
    layouts: dict[str, Layout]
    """By the name of the inequality. One that has none is checked by completing squares: see `squares`."""


def check_solution(system: System, solution: Solution) -> None:
    """Raises `InvalidEvidence` unless the solution meets every inequality at every allowed point."""
    system = system.on_box(solution.changes, solution.expansions)
    box = system.region.box
    for name, value in solution.values.items():
        if name not in system.unknowns:
            raise InvalidEvidence(f"the proof has no unknown {name!r}")
        if not box.defined(value):
            raise InvalidEvidence(f"{name} is not shown to be defined")
        if system.region.depends_on(value) & system.unknowns[name].independent_of:
            raise InvalidEvidence(f"{name} changes during the run")
    values = {**solution.values, KNOWN: ONE}
    for inequality in system.inequalities:
        matrix = {}
        for at, entry in inequality.entries.items():
            total = sum((entry[name] * values[name] for name in entry if name in values), ZERO)
            if total:
                matrix[at] = total
        layout = solution.layouts.get(inequality.name)
        if inequality.equation:
            holds = not matrix
        elif layout is None:
            holds = is_sum_of_squares(box, matrix, len(inequality.rows))
        else:
            holds = _semidefinite_on(box, matrix, len(inequality.rows), layout)
        if not holds:
            raise InvalidEvidence(f"{inequality.name} is not shown to hold")


def _semidefinite_on(box: Box, matrix: dict[tuple[int, int], Ratio], size: int, layout: Layout) -> bool:
    basis = layout.basis
    triangular = all(row.get(index) and max(row) == index and min(row) >= 0 for index, row in enumerate(basis))
    if len(basis) != size or not triangular or not layout.factor or not box.nonnegative_where_defined(layout.factor):
        return False

    def entry(first: dict[int, Ratio], second: dict[int, Ratio]) -> Ratio:
        terms = (a * b * matrix.get((max(i, j), min(i, j)), ZERO) for i, a in first.items() for j, b in second.items())
        return sum(terms, ZERO) * layout.factor

    places = [(row, column) for row in range(size) for column in range(row + 1)]
    table = box.bernstein([entry(basis[row], basis[column]) for row, column in places], layout.degrees)
    square = [[places.index((max(row, column), min(row, column))) for column in range(size)] for row in range(size)]
    return all(positive_semidefinite(block.tolist()) for block in table.reshape(-1, len(places))[:, square])
