"""Tests in floating point whether a system can be met at a few points of its box.

The points come in groups. Those of one group differ only in what changes during a run, such as the tick, so they share
the unknowns that must keep their values. Each group is one small semidefinite program, which finds the least s by which
every inequality must be loosened. A tight system has s = 0, so no interior is needed."""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace

import clarabel
import numpy as np
from flint import fmpq
from scipy import linalg, sparse

from shufflecheck.kernel.whole.box import Interval
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.system import KNOWN, Affine, Inequality, System
from shufflecheck.language.deadline import check_time
from shufflecheck.proofs.conic import clarabel_settings
from shufflecheck.whole.centre import Floats
from shufflecheck.whole.pointwise import Point, value_at

TOLERANCE = 1e-7
DOUBTFUL = 1e-5
LARGEST = 1e4
"""Of an unknown, in the units in which its largest coefficient is 1."""
NEGLIGIBLE = 1e-11
SETTINGS = ((1e-6, 1e-9), (1e-8, 1e-10))
"""Pairs of a nudge towards small unknowns, and the solver's regularisation."""
REACHES = (12, 12, 12, 60)
LAST_TICK = 200


def coordinate(interval: Interval, place: float, rng: random.Random, reach: int = 12) -> fmpq:
    """At the low end for the place 0, at the high end for 1, and otherwise inside. An end that is left out is
    approached to about 1/reach. The numbers are irregular, so that no two are equal by chance."""
    jitter = fmpq(rng.randint(90, 110), 101)
    if place == 0:
        share = fmpq(0) if interval.has_low else jitter / reach
    elif place == 1:
        share = fmpq(1) if interval.has_high and interval.high is not None else 1 - jitter / reach
    else:
        share = fmpq(round(place * 64), 64) * jitter
    if interval.high is None:
        return interval.low + share / (1 - share)
    return interval.low + share * (interval.high - interval.low)


def random_place(rng: random.Random) -> float:
    return rng.choice([0, 1, rng.uniform(0.25, 0.75)])


def _obligation(inequality: Inequality) -> str:
    return inequality.name.partition(",")[0]


def is_sign(inequality: Inequality) -> bool:
    """Whether it only says that a multiplier is nonnegative."""
    return inequality.name.startswith("the sign of")


class _Group:
    """The inequalities at the points of one group, as scaled rows with a column for 1 and one for each unknown."""

    def __init__(self, system: System, points: list[Point], shared: Collection[str]) -> None:
        self.points = points
        changing = {name for name in points[0] if any(point[name] != points[0][name] for point in points)}
        inequalities = [old for old in system.inequalities if not is_sign(old)]
        moving = {_obligation(old) for old in inequalities if any(c.variables & changing for c in old.coefficients)}
        self.shared = {name for name in system.unknowns if name in shared or name.partition(":")[0] not in moving}
        self.support: set[str] = set()
        """The unknowns that were not about 0 in the last solution."""
        self._values: list[dict[int, tuple[Ratio, float]]] = [{} for _ in points]
        places = [(old, k) for old in inequalities for k in range(len(points) if _obligation(old) in moving else 1)]
        keys = [self._key(name, index) for name in system.unknowns for index in range(len(points))]
        self.columns = {key: column for column, key in enumerate(dict.fromkeys([(KNOWN, 0), *keys]))}
        self.names = [name for name, _ in self.columns]
        self.signs = [k for k, name in enumerate(self.names) if name != KNOWN and system.unknowns[name].nonnegative]
        blocks = [self._block(old, index) for old, index in places]

        # A multiplier is about as large as the potential and the known terms of its obligation.
        lasting = [name == KNOWN or name in shared for name in self.names]
        obligations = [(_obligation(old), index) for old, index in places]
        sizes = dict.fromkeys(obligations, 0.0)
        for obligation, block in zip(obligations, blocks, strict=True):
            sizes[obligation] = max(sizes[obligation], np.abs(block[:, :, lasting]).max())
        largest = np.zeros(len(self.columns))
        for obligation, block in zip(obligations, blocks, strict=True):
            largest = np.maximum(largest, np.abs(block).max(axis=(0, 1)) / (sizes[obligation] or 1.0))
        self.units = 1 / np.where(largest > 0, largest, 1.0)
        scaled = [
            (old, block / np.abs(block * self.units).max())
            for (old, _), block in zip(places, blocks, strict=True)
            if block.any()
        ]
        self.equations = [block[0, 0] for old, block in scaled if old.equation]
        self.blocks = [block for old, block in scaled if not old.equation]

    def _block(self, inequality: Inequality, index: int) -> Floats:
        block = np.zeros((len(inequality.rows), len(inequality.rows), len(self.columns)))
        for (a, b), entry in inequality.entries.items():
            block[a, b] = block[b, a] = self.row(entry, index)
        return block

    def _key(self, name: str, index: int) -> tuple[str, int]:
        return name, 0 if name == KNOWN or name in self.shared else index

    def row(self, affine: Affine, index: int) -> Floats:
        row, known = np.zeros(len(self.columns)), self._values[index]
        for name, coefficient in affine.items():
            if id(coefficient) not in known:
                known[id(coefficient)] = coefficient, float(value_at(coefficient, self.points[index]))
            row[self.columns[self._key(name, index)]] = known[id(coefficient)][1]
        return row

    def shortfall(self, used: Collection[str], equations: Sequence[Affine]) -> float:
        """The least s, if the other unknowns are 0 and the equations hold."""
        kept = np.array([name == KNOWN or name in used for name in self.names])
        zero = list(self.equations)
        for equation in equations:
            for index in range(len(self.points)):
                try:
                    zero.append(self.row(equation, index))
                except ZeroDivisionError:
                    continue
        units = self.units[kept]
        basis = _solutions(np.array(zero).reshape(-1, len(kept))[:, kept] * units)
        if basis is None:
            return np.inf
        signs = basis[np.isin(np.flatnonzero(kept), self.signs)]
        scalars, matrices = [signs], []
        for block in self.blocks:
            part = block[:, :, kept] * units @ basis
            live = np.flatnonzero(np.abs(part).max(axis=(1, 2)) > NEGLIGIBLE)
            if len(live) > 1:
                matrices.append(part[np.ix_(live, live)])
            else:
                scalars.append(part[live, live])
        loosening, z = _least_loosening(np.vstack(scalars), matrices, signs.sum(axis=0))
        sizes = np.abs(basis @ z)
        self.support = {
            self.names[column] for column in np.flatnonzero(kept)[sizes > 1e-4 * min(1, sizes[1:].max(initial=0))]
        }
        return loosening


def _solutions(equations: Floats) -> Floats | None:
    """The solutions y of equations·y = 0 with y₀ = 1, as basis·(1, z). None if there are none."""
    equations = equations[equations.any(axis=1)]
    equations /= np.abs(equations).max(axis=1, keepdims=True, initial=0)
    matrix, target = equations[:, 1:], -equations[:, 0]
    if not matrix.size:
        return None if target.any() else np.eye(equations.shape[1])
    one = np.linalg.lstsq(matrix, target, rcond=NEGLIGIBLE)[0]
    if np.abs(matrix @ one - target).max() > 1e-9 or np.abs(one).max() > LARGEST:
        return None
    # Most unknowns stay as they are, which keeps the program sparse.
    triangle, order = linalg.qr(matrix, mode="r", pivoting=True)
    rank = int(np.sum(np.abs(np.diag(triangle)) > NEGLIGIBLE))
    free = np.zeros((matrix.shape[1], matrix.shape[1] - rank))
    free[order[rank:]] = np.eye(free.shape[1])
    free[order[:rank]] = -linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    basis = np.block([[np.ones((1, 1)), np.zeros((1, free.shape[1]))], [one[:, None], free]])
    return np.where(np.abs(basis) > 1e-14, basis, 0)


def _least_loosening(scalars: Floats, matrices: list[Floats], sizes: Floats) -> tuple[float, Floats]:
    """The least s for which some z = (1, ...) makes scalars·z + s nonnegative and each matrix·z + s·I positive
    semidefinite, as far as one is found, and that z.

    The solver is accurate only near a small z, so it is nudged towards a small `sizes`·z."""

    def loosening(z: Floats) -> float:
        least = [(scalars @ z).min(initial=0), *(np.linalg.eigvalsh(matrix @ z)[0] for matrix in matrices)]
        return -float(min(least))

    one, others = np.eye(len(sizes))[:1], np.eye(len(sizes))[1:]
    best = loosening(one[0]), one[0]
    if len(sizes) == 1:
        return best
    tables = [one * 1e-3, scalars, one + others / LARGEST, one - others / LARGEST]
    loosened = [np.ones(1 + len(scalars)), np.zeros(2 * len(others))]
    cones = [clarabel.NonnegativeConeT(sum(map(len, tables)))]
    for matrix in matrices:
        rows, columns = np.tril_indices(len(matrix))
        tables.append(matrix[rows, columns] * np.where(rows == columns, 1, np.sqrt(2))[:, None])
        loosened.append((rows == columns).astype(float))
        cones.append(clarabel.PSDTriangleConeT(len(matrix)))
    table = np.vstack(tables)
    # The first column, which was that of 1, becomes that of s.
    constraints = sparse.csc_matrix(-np.column_stack([np.concatenate(loosened), table[:, 1:]]))
    for nudge, regularisation in SETTINGS:
        cost = np.append(1.0, nudge * sizes[1:])
        solution = _solved(cost, constraints, table[:, 0], cones, regularisation)
        z = np.append(1.0, solution.x[1:])
        if np.isfinite(z).all() and loosening(z) < best[0]:
            best = loosening(z), z
        if best[0] <= TOLERANCE or (str(solution.status) == "Solved" and best[0] > 1e-3):
            break
    return best


def _solved(
    cost: Floats, constraints: sparse.csc_matrix, limits: Floats, cones: list[object], regularisation: float
) -> clarabel.DefaultSolution:
    settings = clarabel_settings(regularisation, feasibility=TOLERANCE / 100, gap=TOLERANCE / 100)
    settings.max_iter = 60
    quadratic = sparse.csc_matrix((len(cost), len(cost)))
    return clarabel.DefaultSolver(quadratic, cost, constraints, limits, cones, settings).solve()


class Trials:
    def __init__(self, system: System, on_faces: bool) -> None:
        """Without `on_faces` every point is inside the box, which lets a multiplier be infinite on a face."""
        self.system, self.rng = system, random.Random(0)
        region = system.region
        used = {name for old in system.inequalities for c in old.coefficients for name in c.variables}
        self.intervals = {name: region.box.intervals[name] for name in sorted(used)}
        if not on_faces:
            self.intervals = {name: replace(old, has_low=False, has_high=False) for name, old in self.intervals.items()}
        self.shared = {name for name, unknown in system.unknowns.items() if unknown.independent_of}
        changing = frozenset[str]().union(*(unknown.independent_of for unknown in system.unknowns.values()))
        self.inner = [name for name in self.intervals if region.depends_on(Ratio.symbol(name)) & changing]
        self.groups: list[_Group] = []
        self.count = self.programs = 0
        """How many tests have been made, and how many programs they took."""
        self.points = [self._point(dict.fromkeys(self.intervals, 0.5))]
        # Every other group is the mirror image of the one before, so that both ends of each variable are seen.
        for reach in REACHES:
            places = {name: random_place(self.rng) for name in self.intervals}
            self.points += [
                self._point(places, reach),
                self._point({name: 1 - place for name, place in places.items()}, reach),
            ]

    def _point(self, places: dict[str, float], reach: int = 12) -> Point:
        def reach_of(name: str) -> int:
            """A variable on all of (0, ∞) mostly sets a scale, and would only make the numbers uneven."""
            interval = self.system.region.box.intervals[name]
            if interval.high is not None:
                return min(reach, 20)
            return reach if interval.has_low else 4

        return {
            name: coordinate(self.intervals[name], place, self.rng, reach_of(name)) for name, place in places.items()
        }

    def add(self, point: Point) -> None:
        """A point at which an attempt failed. It is tried first from now on."""
        self.points.insert(0, {**self.points[0], **point})
        self.groups.insert(0, self._group(self.points[0]))

    def _group(self, point: Point) -> _Group:
        rounds = [0, 1, 0.75] if self.inner else []
        inside = [dict.fromkeys(self.inner, place) for place in rounds]
        if len(self.inner) > 1:
            inside += [{name: (k + first) % 2 for k, name in enumerate(self.inner)} for first in (0, 1)]
        others = [self._point(places) for places in inside]
        others += [self._point(dict.fromkeys(self.inner, 1), LAST_TICK)] if self.inner else []
        return _Group(self.system, [point, *({**point, **other} for other in others)], self.shared)

    def hopeless(self) -> Point | None:
        """A point at which no unknowns meet the system. One at which floats cannot tell is not tried again."""
        while (point := self.failure(self.system.unknowns)) is not None:
            if len(self.points) == 1 or self.groups[0].shortfall(self.system.unknowns, ()) > DOUBTFUL:
                return point
            del self.points[0], self.groups[0]
        return None

    @property
    def support(self) -> set[str]:
        return set[str]().union(*(group.support for group in self.groups))

    def failure(
        self, used: Collection[str], equations: Sequence[Affine] = (), groups: int | None = None
    ) -> Point | None:
        """A point at which the system cannot be met with these unknowns and equations, if there is one in so many
        groups."""
        self.count += 1
        for index in range(len(self.points[:groups])):
            check_time()
            if index == len(self.groups):
                self.groups.append(self._group(self.points[index]))
            self.programs += 1
            if self.groups[index].shortfall(used, equations) > TOLERANCE:
                # What has failed once is likely to fail next.
                self.groups.insert(0, self.groups.pop(index))
                self.points.insert(0, self.points.pop(index))
                return self.points[0]
        return None
