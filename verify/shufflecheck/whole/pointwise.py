"""A system at single points of the unit box: what must vanish everywhere, and how the rest scales near each face.

A proof for all parameters has slacks of very different sizes, such as η and η³/n. They are measured, not guessed: the
analytic centre is followed towards each face of the box, and the slopes of its logarithms are the orders."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import linalg

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.system import KNOWN, Affine, Inequality, System
from shufflecheck.whole.centre import Blocks, Centre, Floats, Outcome, analytic_centre, vanishing_directions
from shufflecheck.whole.elimination import Elimination, NoProof

Point: TypeAlias = Mapping[str, fmpq]
Face: TypeAlias = tuple[str, int]
"""A variable, and its value there: 0 or 1."""

DISTANCES = (3, 6, 9, 12)
"""From a face, as powers of 1/2."""
MAX_POLE = 4


class Infeasible(NoProof):
    """The system has no solution even at one point."""

    def __init__(self, point: Point, progress: int = 2) -> None:
        super().__init__("no combination of the facts gives the bound", progress)
        self.point = point


def value_at(ratio: Ratio, point: Point) -> fmpq:
    values = [point.get(name, fmpq(1)) for name in ratio.top.context().names()]
    return ratio.top(*values) / ratio.bottom(*values)


def simple_rational(number: float) -> fmpq:
    """The rational with the smallest denominator within a thousandth of it."""
    tries = (Fraction(number).limit_denominator(10**digits) for digits in range(16))
    found = next(fraction for fraction in tries if abs(fraction - number) <= 1e-3 * abs(number))
    return fmpq(found.numerator, found.denominator)


class Reduced:
    """A system without its equations, and without the directions in which a matrix must vanish."""

    def __init__(self, system: System, zero: Iterable[str] = ()) -> None:
        self.system = system
        self.elimination: Elimination[str, Ratio] = Elimination(KNOWN)
        self.matrices = [old for old in system.inequalities if not old.equation]
        self.kernels: dict[str, dict[int, dict[int, Ratio]]] = {old.name: {} for old in self.matrices}
        """For each inequality, vectors that its matrix takes to 0, by their last row. That row is dropped."""
        for name in zero:
            self.elimination.add({name: ONE}, min)
        entries = [self.elimination.reduced(entry) for old in system.inequalities for entry in old.entries.values()]
        self.variables = sorted({name for entry in entries for c in entry.values() for name in c.variables})
        self.middle = {name: fmpq(23 + 2 * index, 47) for index, name in enumerate(self.variables)}
        # Where n is not whole the steps do not add up to an epoch, which can feign a slack that no real n has.
        self.middle |= {"n_": fmpq(2, 3)} if "n_" in self.middle else {}
        for old in system.inequalities:
            for entry in old.entries.values() if old.equation else ():
                self.equate(entry)
        self.simplify()

    def may_vary(self, unknown: str, variable: str) -> bool:
        origins = self.system.region.depends_on(Ratio.symbol(variable))
        return not origins & self.system.unknowns[unknown].independent_of

    def equate(self, equation: Affine) -> None:
        equation = self.elimination.reduced(equation)
        names = [name for name in equation if name != KNOWN]
        for variable in sorted({variable for c in equation.values() for variable in c.variables}):
            if names and not any(self.may_vary(name, variable) for name in names):
                # No unknown can follow this variable, so each of its powers gives an equation.
                common = ONE
                for coefficient in equation.values():
                    common *= (coefficient * common).denominator
                series = {name: (c * common).coefficients(variable) for name, c in equation.items()}
                for power in range(max(map(len, series.values()))):
                    self.equate({name: terms[power] for name, terms in series.items() if power < len(terms)})
                return
        if not self.elimination.add(equation, self._pivot):
            raise Infeasible(self.middle)

    def _pivot(self, equation: Affine) -> str:
        """The freest unknown that can be solved for without a pole."""

        def cost(name: str) -> tuple[int, bool, int, bool]:
            unknown, coefficient = self.system.unknowns[name], equation[name]
            fixed = sum(not self.may_vary(name, variable) for variable in self.variables)
            defined = self.system.region.box.defined(1 / coefficient)
            return fixed, not defined, len(coefficient.top) + sum(coefficient.degrees.values()), unknown.nonnegative

        return min(equation, key=cost)

    def vanishes(self, inequality: Inequality, vector: dict[int, Ratio]) -> None:
        """Imposes M·vector = 0."""
        for row in range(len(inequality.rows)):
            total: Affine = {}
            for column, weight in vector.items():
                for name, coefficient in inequality.entries.get((max(row, column), min(row, column)), {}).items():
                    total[name] = total.get(name, ZERO) + weight * coefficient
            self.equate(total)
        self.kernels[inequality.name][max(vector)] = vector

    def rows(self, inequality: Inequality) -> list[int]:
        return [row for row in range(len(inequality.rows)) if row not in self.kernels[inequality.name]]

    def simplify(self) -> None:
        """Substitutes what has been solved for. A row with 0 on the diagonal must be 0."""
        settled = -1
        while settled != len(self.elimination.solved):
            settled = len(self.elimination.solved)
            for index, old in enumerate(self.matrices):
                dropped = self.kernels[old.name].keys()
                kept = {at: entry for at, entry in old.entries.items() if dropped.isdisjoint(at)}
                entries = {at: self.elimination.reduced(entry) for at, entry in kept.items()}
                self.matrices[index] = new = Inequality(old.name, old.rows, entries)
                for row in self.rows(new):
                    if not entries.get((row, row)):
                        self.vanishes(new, {row: ONE})
        self.matrices = [old for old in self.matrices if self.rows(old)]
        # The multiplier of a fact that says nothing stands only in its own sign.
        counts = Counter(name for old in self.matrices for entry in old.entries.values() for name in entry)
        for old in self.matrices:
            names = [name for entry in old.entries.values() for name in entry]
            if len(old.rows) == 1 and len(names) == 1 and names != [KNOWN] and counts[names[0]] == 1:
                self.vanishes(old, {0: ONE})
        self.matrices = [old for old in self.matrices if self.rows(old)]
        used = {name for old in self.matrices for entry in old.entries.values() for name in entry}
        self.unknowns = [name for name in self.system.unknowns if name in used]


@dataclass(frozen=True)
class Sizes:
    """At a centre: the unknowns, how large each may be, and the diagonal of each matrix."""

    u: Floats
    unknowns: Floats
    diagonals: Floats


@dataclass(frozen=True)
class Orders:
    """Near a face, each size is about the distance to this power."""

    unknowns: list[int]
    diagonals: list[list[int]]


class Pointwise:
    """A reduced system in floating point. Matrices of one size are handled together."""

    def __init__(self, reduced: Reduced) -> None:
        self.reduced = reduced
        column = {name: index for index, name in enumerate([*reduced.unknowns, KNOWN])}
        self.counts = [len(reduced.rows(old)) for old in reduced.matrices]
        self.starts = np.cumsum([0, *self.counts])
        self.members = [[k for k, count in enumerate(self.counts) if count == size] for size in set(self.counts)]
        ratios: dict[Ratio, int] = {}
        self.places = []
        for members in self.members:
            places = []
            for block, old in enumerate(reduced.matrices[member] for member in members):
                rows = reduced.rows(old)
                for (a, b), entry in old.entries.items():
                    for name, c in entry.items():
                        places.append(
                            (block, column[name], rows.index(a), rows.index(b), ratios.setdefault(c, len(ratios)))
                        )
            self.places.append(np.array(places).T)
        self.ratios = list(ratios)

    def tensors(self, point: Point) -> list[Floats]:
        values = np.array([float(value_at(ratio, point)) for ratio in self.ratios])
        found = []
        for members, (block, column, a, b, which) in zip(self.members, self.places, strict=True):
            size = self.counts[members[0]]
            tensor = np.zeros((len(members), len(self.reduced.unknowns) + 1, size, size))
            tensor[block, column, a, b] = tensor[block, column, b, a] = values[which]
            found.append(tensor)
        return found

    def _rows(self, members: list[int]) -> list[range]:
        return [range(self.starts[member], self.starts[member + 1]) for member in members]

    def centre(self, point: Point, guess: Sizes, bounds: Floats) -> tuple[Centre, Sizes]:
        columns = np.arange(len(guess.u))
        groups = [
            Blocks(tensor[:, -1], np.ascontiguousarray(tensor[:, :-1]), columns, guess.diagonals[self._rows(members)])
            for members, tensor in zip(self.members, self.tensors(point), strict=True)
        ]
        centre = analytic_centre(groups, np.clip(guess.u, -bounds / 2, bounds / 2), bounds)
        if centre.outcome is not Outcome.INSIDE:
            return centre, guess
        diagonals = np.zeros(self.starts[-1])
        for members, blocks in zip(self.members, groups, strict=True):
            diagonals[self._rows(members)] = np.diagonal(blocks.at(centre.u), axis1=1, axis2=2)
        return centre, Sizes(centre.u, np.abs(centre.u) + centre.widths, diagonals)

    def first_guess(self) -> Sizes:
        """Every unknown as large as the largest known term, and each row as large as they make it."""
        tensors = self.tensors(self.reduced.middle)
        known = [np.diagonal(tensor[:, -1], axis1=1, axis2=2) for tensor in tensors]
        largest = max((np.abs(tensor[:, -1]).max() for tensor in tensors), default=1.0) or 1.0
        # What the bound allows may be far more than is needed, so the scale stays near what must be paid for.
        needed = max((-diagonal.min() for diagonal in known), default=0.0)
        scale = min(largest, 1e4 * needed) if needed > 0 else largest
        unknowns = np.full(len(self.reduced.unknowns), scale)
        diagonals = np.zeros(self.starts[-1])
        for members, tensor in zip(self.members, tensors, strict=True):
            terms = np.abs(np.diagonal(tensor, axis1=2, axis2=3)) * np.append(unknowns, 1)[:, None]
            diagonals[self._rows(members)] = terms.max(axis=1)
        return Sizes(0 * unknowns, unknowns, diagonals)

    def redundant(self) -> list[str]:
        """Unknowns whose effect others can have, wherever they themselves may vary."""
        reduced = self.reduced
        tensors = self.tensors(reduced.middle)
        columns = np.concatenate([np.moveaxis(tensor, 1, -1).reshape(-1, tensor.shape[1]) for tensor in tensors])
        free = [
            k for k, name in enumerate(reduced.unknowns) if all(reduced.may_vary(name, v) for v in reduced.variables)
        ]
        if not free:
            return []
        triangle, order = linalg.qr(
            columns[:, free] / np.linalg.norm(columns[:, free], axis=0), mode="r", pivoting=True
        )
        rank = int(np.sum(np.abs(np.diag(triangle)) > 1e-11))
        return [reduced.unknowns[free[index]] for index in order[rank:]]

    def on_face(self, face: Face, point: Point, sizes: Sizes) -> Sizes | None:
        """The sizes on the face itself, if the system is as regular there as at the point."""
        try:
            centre, found = self.centre({**point, face[0]: fmpq(face[1])}, sizes, 64 * sizes.unknowns)
        except ZeroDivisionError:
            return None
        return found if centre.outcome is Outcome.INSIDE else None

    def orders(self, face: Face, point: Point, sizes: Sizes) -> Orders:
        """On the line from the point to the face, with poles of the lowest order that will do."""
        if self.on_face(face, point, sizes) is not None:
            return Orders([0] * len(sizes.u), [[0] * count for count in self.counts])
        variable, end = face
        interval = self.reduced.system.region.box.intervals[variable]
        # An unknown can have no pole at a face that belongs to the box, nor in a variable that it ignores.
        closed = interval.has_high if end else interval.has_low
        may_grow = np.array([not closed and self.reduced.may_vary(name, variable) for name in self.reduced.unknowns])
        for pole in range(MAX_POLE if may_grow.any() else 0):
            with suppress(Infeasible):
                return self._followed(face, point, sizes, -pole * may_grow)
        return self._followed(face, point, sizes, -MAX_POLE * may_grow)

    def orders_with_poles(self, orders: Mapping[Face, Orders], middle: Sizes) -> dict[Face, Orders]:
        """An unknown that ignores a variable, and that vanishes at one of its faces, is 0 everywhere. Where a higher
        pole in the other unknowns spares it that, this takes the higher pole."""
        reduced, result = self.reduced, dict(orders)
        for (variable, end), lowest in orders.items():
            interval = reduced.system.region.box.intervals[variable]
            varies = np.array([reduced.may_vary(name, variable) for name in reduced.unknowns])
            lost = np.count_nonzero(np.array(lowest.unknowns)[~varies])
            if not lost or (interval.has_high if end else interval.has_low):
                continue
            with suppress(Infeasible):
                higher = self._followed((variable, end), reduced.middle, middle, (1 - MAX_POLE) * varies)
                if np.count_nonzero(np.array(higher.unknowns)[~varies]) < lost:
                    result[variable, end] = higher
        return result

    def _followed(self, face: Face, start: Point, sizes: Sizes, least: NDArray[np.int64]) -> Orders:
        """Where each unknown's order is at least `least`."""
        path = [sizes, sizes]
        for distance in DISTANCES:
            point = {**start, face[0]: abs(face[1] - fmpq(1, 2**distance))}
            before, last = path[-2:]
            guess = Sizes(last.u * last.unknowns / before.unknowns, last.unknowns, last.diagonals**2 / before.diagonals)
            centre, found = self.centre(point, guess, 32 * sizes.unknowns * 2.0 ** (-distance * least))
            if centre.outcome is Outcome.INSIDE:
                path.append(found)
            # At the last distance, a slack of high order may be lost in rounding.
            elif centre.outcome is Outcome.EMPTY or distance != DISTANCES[-1]:
                raise Infeasible(point, progress=3)
        span = DISTANCES[-1] - DISTANCES[-2]
        unknowns = np.ceil(np.log2(path[-2].unknowns / path[-1].unknowns) / span - 0.35).astype(int)
        diagonals = np.ceil(np.log2(path[-2].diagonals / path[-1].diagonals) / span - 0.35).astype(int)
        by_matrix = [part.tolist() for part in np.split(diagonals, self.starts[1:-1])]
        return Orders(np.maximum(unknowns, least).tolist(), by_matrix)

    def try_corners(self, orders: Mapping[Face, Orders], middle: Sizes) -> None:
        """Raises `Infeasible` if there is no solution near some corner of the box."""
        variables, distance = self.reduced.variables, 2 ** -DISTANCES[1]
        for ends in product((0, 1), repeat=len(variables)):
            faces = [orders[face] for face in zip(variables, ends, strict=True)]
            unknowns = (2 * distance) ** np.sum([face.unknowns for face in faces], axis=0)
            diagonals = (2 * distance) ** np.sum([np.concatenate(face.diagonals) for face in faces], axis=0)
            guess = Sizes(middle.u * unknowns, middle.unknowns * unknowns, middle.diagonals * diagonals)
            point = {name: abs(end - fmpq(1, 2 ** DISTANCES[1])) for name, end in zip(variables, ends, strict=True)}
            centre, _ = self.centre(point, guess, 1e6 * np.maximum(guess.unknowns, middle.unknowns))
            if centre.outcome is Outcome.EMPTY and centre.error > 1e-3:
                raise Infeasible(point, progress=3)

    def orders_for_corners(self, orders: Mapping[Face, Orders], middle: Sizes) -> dict[Face, Orders]:
        """Where a row must be smaller in a corner than along a face, makes it that small along the whole face, if it
        can be. A diagonal such as η² + qη would otherwise be scaled as if it were of order η, which fails at q = 0."""
        reduced, result = self.reduced, dict(orders)
        regular = {face: self.on_face(face, reduced.middle, middle) for face in orders}
        for face, (other, sizes) in product(orders, regular.items()):
            if regular[face] is not None or sizes is None or other[0] == face[0]:
                continue
            try:
                corner = self.orders(face, {**reduced.middle, other[0]: fmpq(other[1])}, sizes)
            except Infeasible:
                continue
            for index, matrix in enumerate(reduced.matrices):
                for place, row in enumerate(reduced.rows(matrix) if self.counts[index] > 1 else ()):
                    if corner.diagonals[index][place] // 2 > result[face].diagonals[index][place] // 2:
                        on_diagonal = [name in matrix.entries[row, row] for name in reduced.unknowns]
                        least = np.array(result[face].unknowns)
                        raised = np.where(on_diagonal, np.maximum(least, corner.unknowns), least)
                        with suppress(Infeasible):
                            found = self._followed(face, reduced.middle, middle, raised)
                            if np.all(found.unknowns <= np.maximum(least, corner.unknowns)):
                                result[face] = found
        return result


def with_interior(reduced: Reduced) -> tuple[Pointwise, Sizes] | None:
    """Reduces the system further, until it has an interior at the middle of the box. None if nothing is left."""
    while reduced.matrices:
        pointwise = Pointwise(reduced)
        guess = pointwise.first_guess()
        redundant = pointwise.redundant() if reduced.unknowns else []
        for name in redundant:
            reduced.equate({name: ONE})
        if not redundant:
            centre, sizes = pointwise.centre(reduced.middle, guess, 1e3 * guess.unknowns)
            if centre.outcome is Outcome.INSIDE:
                return pointwise, sizes
            if centre.outcome is Outcome.EMPTY:
                raise Infeasible(reduced.middle)
            _drop_vanishing(pointwise, centre, guess)
        reduced.simplify()
    return None


def _drop_vanishing(pointwise: Pointwise, centre: Centre, guess: Sizes) -> None:
    reduced = pointwise.reduced
    threshold = 1e-3 * max(np.linalg.eigvalsh(dual).max() for dual in centre.duals)
    found = []
    for members, duals in zip(pointwise.members, centre.duals, strict=True):
        for member, dual in zip(members, duals, strict=True):
            sizes = guess.diagonals[pointwise.starts[member] : pointwise.starts[member + 1]]
            rows = reduced.rows(reduced.matrices[member])
            for direction in vanishing_directions(dual, sizes, threshold):
                vector = {row: Ratio.of(simple_rational(x)) for row, x in zip(rows, direction, strict=True) if x}
                found.append((reduced.matrices[member], vector))
    # A single row is the safer guess, and once it is gone the other directions are often simpler.
    single = [(inequality, vector) for inequality, vector in found if len(vector) == 1]
    try:
        for inequality, vector in single or found:
            reduced.vanishes(inequality, vector)
    except Infeasible:
        raise NoProof("the bound leaves no slack, and no exact combination of the facts was found", 3) from None
