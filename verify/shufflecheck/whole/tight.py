"""Finds exact multipliers for a system that may leave no slack, as a person would.

First every unknown that is not needed is set to 0. Then linear equations are imposed, one at a time, until no unknown
is left: a cross term cancels, a coefficient is used up, a determinant has a root or its peak. Floating point only says
which of them keep the system solvable at a few points. The equations are solved over the rational functions, so the
result is exact, and is short."""

import copy
import logging
import random
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.squares import completed_squares, is_sum_of_squares
from shufflecheck.kernel.whole.system import KNOWN, Affine, Inequality, System
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.pointwise import Infeasible, Point, Reduced, value_at
from shufflecheck.whole.trials import Trials, coordinate, is_sign, random_place

log = logging.getLogger(__name__)

MAX_TESTS = 120
"""Of equations, for one choice of the facts."""
MAX_MINOR = 4


class Pole(NoProof):
    """The multipliers that were found are infinite where `polynomial` is 0."""

    def __init__(self, polynomial: Ratio) -> None:
        super().__init__("the multipliers that were found are infinite on the edge of the parameters")
        self.polynomial = polynomial


def exact_values(trials: Trials, attempt: int) -> dict[str, Ratio]:
    """Of the unknowns of a system on a box. Each attempt drops unknowns in another order, and leaves the points at
    which it failed to the next."""
    system = trials.system
    point = trials.hopeless()
    if point is not None:
        raise Infeasible(point)
    names = _in_order_of_dropping(system, attempt)
    # The solver's own choice is a short cut, but the later attempts must be free to differ from it.
    chosen = [name for name in names if name in trials.support or system.unknowns[name].independent_of]
    used = _needed(trials, chosen if attempt == 0 and trials.failure(chosen) is None else names)
    if attempt % 2 == 0:
        # A weight such as (t + 1)² needs its lower powers to make cross terms cancel, even if the bound does not.
        highest = {name.partition(" t^")[0]: name for name in sorted(used)}
        used = [name for name in names if name in used or name < highest.get(name.partition(" t^")[0], "")]
    log.debug("attempt %d uses %s", attempt, used)
    descent = _Descent(trials, used)
    with suppress(Infeasible):
        values = descent.search(Reduced(_with_only(system, used)), frozenset())
        if values is not None:
            return values
    for point in descent.failed_at[:2]:
        trials.add(point)
    raise descent.pole or NoProof("each point that was tried has a proof, but no exact multipliers join them")


def _in_order_of_dropping(system: System, attempt: int) -> list[str]:
    """At first, those go that make a proof long: the unknowns with the most and the longest coefficients."""
    lengths = dict.fromkeys([*system.unknowns, KNOWN], 0)
    for old in system.inequalities:
        for entry in old.entries.values():
            for name, coefficient in entry.items():
                lengths[name] += len(coefficient.top)
    names = sorted(system.unknowns, key=lambda name: (not system.unknowns[name].independent_of, -lengths[name]))
    if attempt == 1:
        names.sort(key=lambda name: not system.unknowns[name].nonnegative)
    elif attempt > 1:
        random.Random(attempt).shuffle(names)
    return names


def _needed(trials: Trials, names: list[str]) -> list[str]:
    """Drops as many as it can, by halves. Few groups of points are asked, and more only where those mislead."""
    kept = set(names)

    def drop(some: list[str], groups: int) -> None:
        if trials.failure(kept - set(some), groups=groups) is None:
            kept.difference_update(some)
        elif len(some) > 1:
            drop(some[: len(some) // 2], groups)
            drop(some[len(some) // 2 :], groups)

    for groups in (2, 3, 4, len(trials.points)):
        kept.update(names)
        for start in range(0, len(names), 8):
            drop(names[start : start + 8], groups)
        if trials.failure(kept) is None:
            break
    return [name for name in names if name in kept]


def _with_only(system: System, used: list[str]) -> System:
    inequalities = []
    for old in system.inequalities:
        entries = {at: {n: c for n, c in entry.items() if n == KNOWN or n in used} for at, entry in old.entries.items()}
        inequalities.append(replace(old, entries={at: entry for at, entry in entries.items() if entry}))
    return System(system.region, {name: system.unknowns[name] for name in used}, tuple(inequalities))


def _copied(reduced: Reduced) -> Reduced:
    twin = copy.copy(reduced)
    twin.elimination = copy.copy(reduced.elimination)
    twin.elimination.solved = dict(reduced.elimination.solved)
    twin.matrices = list(reduced.matrices)
    twin.kernels = {name: dict(vectors) for name, vectors in reduced.kernels.items()}
    return twin


def _unknowns_of(inequality: Inequality) -> set[str]:
    return {name for entry in inequality.entries.values() for name in entry} - {KNOWN}


class _Descent:
    """A search in depth through the equations."""

    def __init__(self, trials: Trials, used: list[str]) -> None:
        self.trials, self.used = trials, used
        self.box = trials.system.region.box
        self.last_test = trials.count + MAX_TESTS
        self.failed_at: list[Point] = []
        self.pole: Pole | None = None

    def search(self, reduced: Reduced, hopeless: frozenset[Hashable]) -> dict[str, Ratio] | None:
        """`hopeless` names the equations that have failed with fewer others, and so would fail again."""
        if not self._settled_parts_hold(reduced):
            return None
        solved = reduced.elimination.solved
        if not reduced.unknowns:
            return {name: combination[KNOWN] for name, combination in solved.items() if KNOWN in combination}
        so_far = [{**combination, name: -ONE} for name, combination in solved.items()]
        for key, equation in _equations(reduced):
            if self.trials.count > self.last_test:
                return None
            if key in hopeless or not equation.keys() - {KNOWN}:
                continue
            hopeless |= {key}
            if self.trials.failure(self.used, [*so_far, equation]) is not None:
                continue
            log.debug("  %d left: %s", len(reduced.unknowns), key if isinstance(key, tuple) else "a minor")
            further = _copied(reduced)
            try:
                further.equate(equation)
                further.simplify()
            except Infeasible:
                log.debug("  it holds at the points, but not identically")
                continue
            values = self.search(further, hopeless)
            if values is not None:
                return values
        return None

    def _settled_parts_hold(self, reduced: Reduced) -> bool:
        """Tests exactly what has no unknown left, and then forgets it."""
        for old in [old for old in reduced.matrices if not _unknowns_of(old)]:
            matrix = {at: entry[KNOWN] for at, entry in old.entries.items() if entry}
            point = self._negative_somewhere(matrix, len(old.rows))
            if point is not None:
                log.debug("  %s fails at %s", old.name, {name: float(value) for name, value in point.items()})
                self.failed_at.append(point)
                return False
            if not is_sum_of_squares(self.box, matrix, len(old.rows)):
                log.debug("  %s is not shown", old.name)
                return False
            reduced.matrices.remove(old)
        for combination in reduced.elimination.solved.values():
            if combination.keys() == {KNOWN} and not self.box.defined(combination[KNOWN]):
                log.debug("  a pole: %s", combination[KNOWN].denominator)
                self.pole = Pole(combination[KNOWN].denominator)
                return False
        return True

    def _negative_somewhere(self, matrix: dict[tuple[int, int], Ratio], size: int) -> Point | None:
        """The points are taken ever closer to the ends, because a moderate one is the better test in floats."""
        rng, intervals = self.trials.rng, self.trials.intervals
        pivots = [pivot for pivot, _ in completed_squares(matrix, size) or ()]
        for reach in (4, 12, 40, 300):
            for _ in range(25):
                point = {
                    name: coordinate(interval, random_place(rng), rng, reach) for name, interval in intervals.items()
                }
                try:
                    if any(value_at(pivot, point) < 0 for pivot in pivots):
                        return point
                except ZeroDivisionError:
                    continue
        return None


def _equations(reduced: Reduced) -> Iterator[tuple[Hashable, Affine]]:
    """Those that are worth trying, each with a name. The matrices with the fewest unknowns come first."""
    matrices = sorted(reduced.matrices, key=lambda old: len(_unknowns_of(old)))
    for on_diagonal in (False, True):
        for old in matrices:
            for (row, column), entry in old.entries.items():
                if (row == column) == on_diagonal and not is_sign(old):
                    yield (old.name, old.rows[row], old.rows[column]), entry
    for old in matrices:
        for row in reduced.rows(old):
            yield from _powers(reduced, old.entries.get((row, row), {}))
    for size in range(2, MAX_MINOR + 1):
        for old in matrices:
            for rows in combinations(reduced.rows(old), size):
                for equation in _from_minor(old, rows):
                    yield repr(equation), equation
    for old in matrices:
        if is_sign(old):
            yield (old.name,), old.entries[0, 0]


def _powers(reduced: Reduced, entry: Affine) -> Iterator[tuple[Hashable, Affine]]:
    """The coefficient of each power of a variable, such as T, that none of an entry's unknowns may follow."""
    for variable in sorted({variable for coefficient in entry.values() for variable in coefficient.variables}):
        follows = any(reduced.may_vary(name, variable) for name in entry.keys() - {KNOWN})
        if not follows and not any(variable in coefficient.denominator.variables for coefficient in entry.values()):
            series = {name: coefficient.coefficients(variable) for name, coefficient in entry.items()}
            for power in reversed(range(max(map(len, series.values())))):
                equation = {
                    name: terms[power] for name, terms in series.items() if terms[power : power + 1] and terms[power]
                }
                yield repr(equation), equation


def _from_minor(inequality: Inequality, rows: tuple[int, ...]) -> Iterator[Affine]:
    """The linear factors of a principal minor, and the derivatives of its other factors where those are linear."""
    entries = [[inequality.entries.get((max(a, b), min(a, b)), {}) for b in rows] for a in rows]
    names = sorted({name for row in entries for entry in row for name in entry} - {KNOWN})
    if not names or (len(rows) > 2 and len(names) > 3):
        return
    variables = {name: f"_y{index}" for index, name in enumerate(names)}
    symbols = {name: Ratio.symbol(variable) for name, variable in variables.items()} | {KNOWN: ONE}
    matrix = [[sum((c * symbols[name] for name, c in entry.items()), ZERO) for entry in row] for row in entries]
    minor = _determinant(matrix)
    factors = [Ratio(factor) for factor, _ in minor.top.factor()[1]] if minor else []
    slopes = [factor.derivative(variable) for factor in factors for variable in variables.values()]
    for polynomial in (*slopes, *factors):
        equation = {name: polynomial.derivative(variable) for name, variable in variables.items()}
        equation[KNOWN] = polynomial - sum((c * symbols[name] for name, c in equation.items()), ZERO)
        if not any(c.variables & set(variables.values()) for c in equation.values()):
            unit = next((c for c in equation.values() if c), ONE)
            yield {name: c / unit for name, c in equation.items() if c}


def _determinant(matrix: list[list[Ratio]]) -> Ratio:
    if len(matrix) == 1:
        return matrix[0][0]
    first, *others = matrix
    return sum(
        (
            entry * _determinant([row[:k] + row[k + 1 :] for row in others]) * (-1) ** k
            for k, entry in enumerate(first)
            if entry
        ),
        ZERO,
    )
