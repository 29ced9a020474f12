"""Looks for polynomial values of the unknowns on the whole unit box, and rounds them to rationals.

Every polynomial is written in the terms xᵏ(1 − x)ᵈ⁻ᵏ, whose coefficients are Bernstein's up to positive factors.
Multiplying by x or by 1 − x then only moves a coefficient, and so does dividing a row by its order at a face. What
would be moved out of range must be 0. Those equations are solved exactly, and the rest is left to floating point."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb, prod

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import linalg

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio, polynomial_terms
from shufflecheck.kernel.whole.system import KNOWN, Inequality, Layout
from shufflecheck.language.deadline import check_time
from shufflecheck.whole.centre import Blocks, Centre, Floats, Outcome, analytic_centre, vanishing_directions
from shufflecheck.whole.elimination import Elimination, NoProof
from shufflecheck.whole.pointwise import Face, Orders, Pointwise, Sizes, simple_rational, value_at

Integers = NDArray[np.int64]

MAX_FLOATS = 4 * 10**7
_KNOWN_COLUMN = 0


class NotJoined(NoProof):
    """There is no solution of these degrees. A smaller `error` is nearer to one."""

    def __init__(self, error: float) -> None:
        super().__init__("each point that was tried has a proof, but no polynomial multipliers join them")
        self.error = error


@dataclass(frozen=True)
class Shape:
    """An unknown is Π xᵃ(1 − x)ᵇ times a polynomial, whose coefficients are some columns of the program."""

    orders: Integers
    """a and b for each variable."""
    degrees: Integers
    first_column: int
    size: float

    @property
    def indices(self) -> list[tuple[int, ...]]:
        return list(product(*(range(degree + 1) for degree in self.degrees)))


@dataclass(frozen=True)
class _Term:
    """One unknown's share of an entry: Π xᵃ(1 − x)ᵇ times `polynomial`, times the unknown's own polynomial."""

    orders: Integers
    polynomial: list[tuple[tuple[int, ...], fmpq]]
    degrees: Integers
    shape: Shape


def _faces(variables: list[str], orders: Integers) -> Ratio:
    return prod((_face(x, a, b) for x, (a, b) in zip(variables, orders.tolist(), strict=True) if a or b), start=ONE)


@cache
def _face(variable: str, a: int, b: int) -> Ratio:
    return Ratio.symbol(variable) ** a * (1 - Ratio.symbol(variable)) ** b


@cache
def _spread(degree: int, target: int) -> Floats:
    """Row i holds the coefficients of xⁱ in the terms of degree `target`."""
    rows = [[comb(target - i, k - i) if k >= i else 0 for k in range(target + 1)] for i in range(degree + 1)]
    return np.array(rows, dtype=float)


class _Matrix:
    """One inequality, scaled, as a table with a row for each coefficient of each entry."""

    def __init__(self, program: "Program", inequality: Inequality, orders: Integers, sizes: Floats) -> None:
        self.inequality = inequality
        self.rows = program.reduced.rows(inequality)
        self.variables = program.variables
        # A diagonal cannot be larger than its largest term, whatever was measured.
        for a, row in enumerate(self.rows):
            terms = [(name, c) for name, c in inequality.entries[row, row].items() if name in program.shapes]
            if terms:
                least = np.min([program.split(c)[0] + program.shapes[name].orders for name, c in terms], axis=0)
                orders[a] = np.maximum(orders[a], least)
        # Row a is divided by x^halves[a], and the whole by x^parity, which leaves most diagonals of order 0.
        self.parity = (2 * (orders % 2).sum(axis=0) > len(orders)).astype(np.int64)
        self.halves = (orders - self.parity) // 2
        self.left = orders - self.parity - 2 * self.halves
        self.common = ONE
        for coefficient in inequality.coefficients:
            self.common *= (program.split(coefficient)[1] * self.common).denominator
        if value_at(self.common, program.reduced.middle) < 0:
            self.common = -self.common

        self.places = [(a, b) for a in range(len(self.rows)) for b in range(a + 1)]
        self.terms = [self._terms(program, a, b) for a, b in self.places]
        everything = [term for terms in self.terms for term in terms]
        nothing = np.zeros(len(self.variables), dtype=np.int64)
        needed = [term.orders.sum(axis=1) + term.degrees + term.shape.degrees for term in everything]
        self.degrees = np.max([nothing, *needed], axis=0)
        self.degrees += program.elevation * (self.degrees > 1)
        self.margins = -np.min([np.zeros_like(self.parity), *(term.orders for term in everything)], axis=0)
        self.extent = tuple((self.degrees + 1 + self.margins.sum(axis=1)).tolist())
        firsts = {term.shape.first_column: len(term.shape.indices) for term in everything} | {_KNOWN_COLUMN: 1}
        self.columns = np.array([first + k for first in sorted(firsts) for k in range(firsts[first])])
        self.floats = prod(self.extent) * len(self.rows) ** 2 * len(self.columns)

        middle = program.reduced.middle
        scales = [
            abs(float(value_at(self.common / _faces(self.variables, self.parity + 2 * half), middle)))
            for half in self.halves
        ]
        binomials = np.ones(())
        for degree in self.degrees:
            binomials = np.multiply.outer(binomials, _spread(0, int(degree))[0])
        self.sizes = np.outer(binomials.ravel(), sizes * scales)
        self.dropped = np.zeros(self.sizes.shape, dtype=bool)
        """For each block of coefficients, the rows that vanish or that others determine."""

    def _terms(self, program: "Program", a: int, b: int) -> list[_Term]:
        terms = []
        for name, coefficient in self.inequality.entries.get((self.rows[a], self.rows[b]), {}).items():
            if name not in program.shapes:
                continue
            shape, (orders, rest) = program.shapes[name], program.split(coefficient)
            polynomial = [
                (tuple(powers.get(x, 0) for x in self.variables), number)
                for powers, number in polynomial_terms((rest * self.common).top)
            ]
            degrees = np.array([powers for powers, _ in polynomial], dtype=np.int64).max(axis=0)
            orders = orders + shape.orders - self.parity - self.halves[a] - self.halves[b]
            terms.append(_Term(orders, polynomial, degrees, shape))
        return terms

    def _target(self, term: _Term) -> Integers:
        return np.asarray(self.degrees - term.orders.sum(axis=1) - term.shape.degrees)

    def fill(self) -> None:
        table = np.zeros((len(self.places), len(self.columns), *self.extent))
        for place, terms in enumerate(self.terms):
            check_time()
            for term in terms:
                both = np.zeros((2, *(term.degrees + 1)))
                for powers, number in term.polynomial:
                    both[(0, *powers)], both[(1, *powers)] = float(number), abs(float(number))
                for degree, target in zip(term.degrees, self._target(term), strict=True):
                    both = np.tensordot(both, _spread(int(degree), int(target)), (1, 0))
                spread = np.where(np.abs(both[0]) > 1e-13 * both[1], both[0], 0)
                first = int(np.searchsorted(self.columns, term.shape.first_column))
                corner = (self.margins[:, 0] + term.orders[:, 0]).tolist()
                for k, index in enumerate(term.shape.indices):
                    window = (slice(c + i, c + i + n) for c, i, n in zip(corner, index, spread.shape, strict=True))
                    table[place, first + k, ...][tuple(window)] = spread
        self.table = np.moveaxis(table.reshape(len(self.places), len(self.columns), -1), 2, 0)
        """By coefficient, entry and column."""
        self.indices = np.array(list(np.ndindex(self.extent)), dtype=np.int64) - self.margins[:, 0]
        self.inside = np.flatnonzero(np.all((self.indices >= 0) & (self.indices <= self.degrees), axis=1))

    def out_of_range(self) -> NDArray[np.bool_]:
        """By coefficient and entry: whether the orders of its two rows say that it is 0."""
        least = np.array([(self.left[a] + self.left[b] + 1) // 2 for a, b in self.places])
        indices = self.indices[:, None, :]
        return np.asarray(np.any((indices < least[:, :, 0]) | (indices > self.degrees - least[:, :, 1]), axis=2))

    def exact(self, coefficient: int, place: int) -> dict[int, fmpq]:
        """A row of the table, by the program's columns."""
        found: dict[int, fmpq] = {}
        for term in self.terms[place]:
            targets = self._target(term).tolist()
            for k, index in enumerate(term.shape.indices):
                wanted = (self.indices[coefficient] - term.orders[:, 0] - index).tolist()
                total = fmpq(0)
                for powers, number in term.polynomial:
                    if all(i <= w for i, w in zip(powers, wanted, strict=True)):
                        total += number * prod(
                            comb(d - i, w - i) for d, i, w in zip(targets, powers, wanted, strict=True)
                        )
                found[term.shape.first_column + k] = total
        return found

    def place(self, a: int, b: int) -> int:
        return self.places.index((max(a, b), min(a, b)))

    def layout(self, kernels: Mapping[int, dict[int, Ratio]]) -> Layout:
        basis = dict(kernels)
        for row, half in zip(self.rows, self.halves, strict=True):
            basis[row] = {row: _faces(self.variables, -half)}
        degrees = {x: int(degree) for x, degree in zip(self.variables, self.degrees, strict=True) if degree}
        return Layout(
            tuple(basis[row] for row in sorted(basis)), self.common / _faces(self.variables, self.parity), degrees
        )


class Program:
    """The semidefinite program for polynomials of given degrees."""

    def __init__(
        self,
        pointwise: Pointwise,
        middle: Sizes,
        orders: Mapping[Face, Orders],
        degrees: Mapping[str, int],
        elevation: int,
    ) -> None:
        self.reduced = reduced = pointwise.reduced
        self.variables = reduced.variables
        self.elevation = elevation
        self.split = cache(self._split)
        pairs = [(orders[x, 0], orders[x, 1]) for x in self.variables]
        nothing = np.zeros((len(pairs), 2), dtype=np.int64)
        self.shapes = {KNOWN: Shape(nothing, nothing[:, 0], _KNOWN_COLUMN, 1.0)}
        scales, start = [1.0], [1.0]
        for index, name in enumerate(reduced.unknowns):
            own = nothing + np.array([[face.unknowns[index] for face in pair] for pair in pairs]).reshape(-1, 2)
            varies = np.array([reduced.may_vary(name, x) for x in self.variables], dtype=bool)
            if own[~varies].any():
                continue
            lead = float(value_at(_faces(self.variables, own), reduced.middle))
            wanted = np.array([degrees.get(x, 0) for x in self.variables], dtype=np.int64) * varies
            self.shapes[name] = shape = Shape(own.astype(np.int64), wanted, len(scales), middle.unknowns[index] / lead)
            binomials = [prod(map(comb, wanted.tolist(), at)) for at in shape.indices]
            scales += [shape.size * binomial for binomial in binomials]
            start += [middle.u[index] / lead * binomial for binomial in binomials]
        self.scales, self.start = np.array(scales), np.array(start)
        self.matrices = []
        for index, inequality in enumerate(reduced.matrices):
            sizes = middle.diagonals[pointwise.starts[index] : pointwise.starts[index + 1]]
            own = np.array([[face.diagonals[index] for face in pair] for pair in pairs], dtype=np.int64)
            self.matrices.append(_Matrix(self, inequality, np.moveaxis(own.reshape(-1, 2, len(sizes)), 2, 0), sizes))
        self.floats = sum(matrix.floats for matrix in self.matrices)
        self.elimination: Elimination[int, fmpq] = Elimination(_KNOWN_COLUMN)

    @property
    def work(self) -> float:
        """About how many seconds `solve` takes."""
        return 0.05 + self.floats / 3e6 * (1 + len(self.scales) / 1000)

    def _split(self, coefficient: Ratio) -> tuple[Integers, Ratio]:
        """Its orders at the faces, and what is left without them."""
        orders = np.zeros((len(self.variables), 2), dtype=np.int64)
        for axis, name in enumerate(self.variables):
            for end in (0, 1) if name in coefficient.variables else ():
                distance = 1 - Ratio.symbol(name) if end else Ratio.symbol(name)
                while coefficient.top.subs({name: end}).is_zero():
                    coefficient, orders[axis, end] = coefficient / distance, orders[axis, end] + 1
                while coefficient.bottom.subs({name: end}).is_zero():
                    coefficient, orders[axis, end] = coefficient * distance, orders[axis, end] - 1
        return orders, coefficient

    def solve(self) -> tuple[dict[str, Ratio], dict[str, Layout]]:
        for matrix in self.matrices:
            matrix.fill()
            self._make_zero(matrix, matrix.out_of_range())
        for _ in range(12):
            self._drop_zero_rows()
            free, basis = self._free_columns()
            groups = [self._blocks(matrix, basis) for matrix in self.matrices]
            start = self.start[free[1:]] / self.scales[free[1:]]
            centre = analytic_centre(groups, start, np.full(len(start), 1e3))
            if centre.outcome is Outcome.INSIDE:
                layouts = {m.inequality.name: m.layout(self.reduced.kernels[m.inequality.name]) for m in self.matrices}
                return self._values(free, _rounded(groups, centre, self.scales[free[1:]])), layouts
            if centre.outcome is Outcome.EMPTY:
                raise NotJoined(centre.error)
            self._drop_vanishing(centre)
        raise NotJoined(1.0)

    def _free_columns(self) -> tuple[list[int], Floats]:
        """The columns that no equation fixes, and all columns in terms of those, which are scaled to be near 1."""
        solved = self.elimination.solved
        free = [column for column in range(len(self.scales)) if column not in solved]
        position = {column: index for index, column in enumerate(free)}
        basis = np.zeros((len(self.scales), len(free)))
        basis[free, range(len(free))] = 1
        for column, combination in solved.items():
            for other, weight in combination.items():
                basis[column, position[other]] = float(weight)
        return free, basis * self.scales[free]

    def _in_free_columns(self, matrix: _Matrix, rows: Floats, basis: Floats) -> tuple[Floats, NDArray[np.intp]]:
        part = basis[matrix.columns]
        used = np.flatnonzero(part.any(axis=0))
        found = rows @ part[:, used]
        found[np.abs(found) <= 1e-11 * (np.abs(rows) @ np.abs(part[:, used]))] = 0
        return found, used

    def _equate(self, equation: Mapping[int, fmpq]) -> None:
        def largest(terms: dict[int, fmpq]) -> int:
            return max(terms, key=lambda column: abs(float(terms[column])) * self.scales[column])

        if not self.elimination.add(equation, largest):
            raise NotJoined(1.0)

    def _make_zero(self, matrix: _Matrix, which: NDArray[np.bool_]) -> None:
        """Floating point picks independent equations, and only those are worked out exactly."""
        coefficients, places = np.nonzero(which & matrix.table.any(axis=2))
        if not len(places):
            return
        rows, _ = self._in_free_columns(matrix, matrix.table[coefficients, places], self._free_columns()[1])
        left = np.flatnonzero(rows.any(axis=1))
        if not len(left):
            return
        triangle, order = linalg.qr(rows[left].T / np.linalg.norm(rows[left], axis=1), mode="r", pivoting=True)
        for index in left[order[: np.sum(np.abs(np.diag(triangle)) > 1e-10)]]:
            check_time()
            self._equate(matrix.exact(coefficients[index], places[index]))

    def _drop_zero_rows(self) -> None:
        settled = -1
        while settled != len(self.elimination.solved):
            settled = len(self.elimination.solved)
            basis = self._free_columns()[1]
            for matrix in self.matrices:
                diagonal = np.array([matrix.place(a, a) for a in range(len(matrix.rows))])
                rows, _ = self._in_free_columns(matrix, matrix.table[np.ix_(matrix.inside, diagonal)], basis)
                zero = ~rows.any(axis=2) & ~matrix.dropped
                matrix.dropped |= zero
                which = np.zeros(matrix.table.shape[:2], dtype=bool)
                which[matrix.inside] = np.stack([zero[:, a] | zero[:, b] for a, b in matrix.places], axis=1)
                self._make_zero(matrix, which)

    def _blocks(self, matrix: _Matrix, basis: Floats) -> Blocks:
        rows, used = self._in_free_columns(matrix, matrix.table[matrix.inside], basis)
        size = len(matrix.rows)
        square = np.array([[matrix.place(a, b) for b in range(size)] for a in range(size)])
        kept = ~matrix.dropped
        tensor = np.moveaxis(rows, 2, 1)[:, :, square] * (kept[:, :, None] & kept[:, None, :])[:, None]
        known = tensor[:, 0] + (matrix.dropped * matrix.sizes)[:, :, None] * np.eye(size)
        return Blocks(known, np.ascontiguousarray(tensor[:, 1:]), used[1:] - 1, matrix.sizes)

    def _drop_vanishing(self, centre: Centre) -> None:
        largest = [np.linalg.eigvalsh(duals)[:, -1] for duals in centre.duals]
        threshold = 1e-3 * max(values.max() for values in largest)
        found = [
            (matrix, block, direction)
            for matrix, duals, values in zip(self.matrices, centre.duals, largest, strict=True)
            for block in np.flatnonzero(values > threshold)
            for direction in vanishing_directions(duals[block], matrix.sizes[block], threshold)
        ]
        single = [item for item in found if np.count_nonzero(item[2]) == 1]
        for matrix, block, direction in single or found:
            support = np.flatnonzero(direction).tolist()
            for a in range(len(matrix.rows)):
                equation: dict[int, fmpq] = {}
                for b in support:
                    for column, number in matrix.exact(matrix.inside[block], matrix.place(a, b)).items():
                        equation[column] = equation.get(column, fmpq(0)) + simple_rational(direction[b]) * number
                self._equate(equation)
            matrix.dropped[block, support[-1]] = True

    def _values(self, free: list[int], numbers: list[fmpq]) -> dict[str, Ratio]:
        columns = dict(zip(free, [fmpq(1), *numbers], strict=True))
        for column, combination in self.elimination.solved.items():
            columns[column] = sum((weight * columns[other] for other, weight in combination.items()), fmpq(0))
        values = {}
        for name, shape in self.shapes.items():
            total = ZERO
            for k, index in enumerate(shape.indices):
                if columns[shape.first_column + k]:
                    powers = np.column_stack([index, shape.degrees - index]).astype(np.int64)
                    total += _faces(self.variables, powers) * columns[shape.first_column + k]
            values[name] = total * _faces(self.variables, shape.orders)
        return values


def _rounded(groups: list[Blocks], centre: Centre, scales: Floats) -> list[fmpq]:
    """The shortest decimals near the centre at which every block stays positive definite."""
    room = scales / np.linalg.norm(centre.hessian_root, axis=0)
    for share in 4.0 ** -np.arange(-1, 12):
        digits = np.floor(np.log10(room * share))
        whole = np.round(centre.u * scales / 10**digits)
        try:
            for blocks in groups:
                np.linalg.cholesky(blocks.at(whole * 10**digits / scales) - 0.01 * blocks.at(centre.u))
        except np.linalg.LinAlgError:
            continue
        return [int(number) * fmpq(10) ** int(power) for number, power in zip(whole, digits, strict=True)]
    raise NotJoined(1e-6)
