"""Makes a counterexample from the prover small enough for a person to check: the least dimension, the fewest kinds and
pieces, and round numbers. The kernel judges every step, and one that loses too much of the violation is dropped."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.deadline import OutOfTime, check_time, seconds_left, time_limit
from shufflecheck.proofs.ceiling import Ceiling
from shufflecheck.proofs.floor import has_picture
from shufflecheck.proofs.instances import judged, problems_in_space, problems_on_a_line
from shufflecheck.proofs.low_rank import of_low_rank
from shufflecheck.proofs.worst_case import picture
from shufflecheck_problems.base import Problem
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import Array
from shufflecheck_problems.rational_quadratic import RationalQuadratic

Arguments: TypeAlias = Mapping[str, object]
"""Those of a problem's class."""

_PLAIN_MARGIN = 0.1
_SHARE_KEPT = 0.3
"""Of the excess of value / bound over 1, unless that leaves more than the plain margin."""
_MOST_RANK = 3
_MOST_DIGITS = 5
_MOST_TRIALS, _MOST_STEPS_IN_ALL = 400, 8000
_OF_A_KIND = ("slopes", "levels", "points", "tilts", "offsets", "hessians")
"""The arguments that have one entry for each kind."""
_NUMBERS = ("start", "minimiser", "knots", "hessians", "slopes", "levels", "offsets", "points", "tilts", "response")


class _Simplest:
    """The simplest counterexample so far."""

    def __init__(self, instance: Instance, statement: Statement) -> None:
        self.instance, self._statement = instance, statement
        steps = statement.setting.ticks * statement.steps_per_tick
        self._trials_left = min(_MOST_TRIALS, _MOST_STEPS_IN_ALL // steps)
        self._least = 1 + min(_SHARE_KEPT * (instance.comparison.ratio - 1), _PLAIN_MARGIN)

    @property
    def problem(self) -> Problem:
        return self.instance.problem

    def takes(self, problem: Problem) -> bool:
        check_time()
        if self._trials_left == 0:
            return False
        self._trials_left -= 1
        for instance in judged(problem, self._statement):
            if instance.refutes and instance.comparison.ratio >= self._least:
                self.instance = instance
                return True
        return False

    def takes_changed(self, changes: Arguments) -> bool:
        build: Callable[..., Problem] = type(self.problem)
        with suppress(InputError):
            problem = build(**{**self.problem.arguments(), **changes})
            if isinstance(problem, Envelope) and problem.minimiser is not None and not problem.optimum_known:
                problem = problem.with_minimiser(problem.minimiser)
            return self.takes(problem)
        return False


def _of_lower_rank(ceiling: Ceiling, dimension: int) -> Iterator[Problem]:
    """With the minimiser at 0, unless the method depends on the origin."""
    attempt, statement = ceiling.attempt, ceiling.statement
    if attempt is None or ceiling.layout is None or not has_picture(ceiling) or statement.claim.game:
        return
    for rank in range(1, min(dimension, _MOST_RANK) + 1):
        seen = picture(attempt, of_low_rank(attempt, rank))
        for placed in (seen.centred(), seen):
            if rank == 1:
                yield from problems_on_a_line(placed, statement)
            yield from problems_in_space(placed, statement, rank)


def _with_one_kind(problem: Problem) -> Iterator[Arguments]:
    kinds, arguments = len(problem.counts), problem.arguments()
    tables = {name: arguments.get(name) for name in _OF_A_KIND}
    own = {name: table for name, table in tables.items() if isinstance(table, list | np.ndarray) and len(table) > 1}
    for kind in range(kinds if kinds > 1 else 0):
        yield {"counts": [problem.n], **{name: table[kind : kind + 1] for name, table in own.items()}}


def _without_knot(problem: Piecewise, place: int) -> Iterator[Arguments]:
    """The two pieces beside it get the slopes of one of them."""
    knots = [*problem.knots[:place], *problem.knots[place + 1 :]]
    for gone in (place, place + 1):
        yield {"knots": knots, "slopes": [[*row[:gone], *row[gone + 1 :]] for row in problem.slopes]}


def _without_piece(problem: Envelope, kind: int, place: int) -> Arguments:
    changes = {}
    for name in ("slopes", "levels", "points"):
        tables = problem.arguments()[name]
        if isinstance(tables, list):
            changes[name] = [*tables[:kind], np.delete(tables[kind], place, axis=0), *tables[kind + 1 :]]
    return changes


def _drop_pieces(simplest: _Simplest) -> None:
    """From the last to the first, so that those that are still to be tried keep their places."""
    problem = simplest.problem
    if isinstance(problem, Piecewise):
        for place in reversed(range(len(problem.knots))):
            assert isinstance(simplest.problem, Piecewise)
            any(map(simplest.takes_changed, _without_knot(simplest.problem, place)))
    if isinstance(problem, Envelope):
        for kind, maximum in enumerate(problem.maxima):
            for place in reversed(range(len(maximum.levels))):
                assert isinstance(simplest.problem, Envelope)
                if len(simplest.problem.maxima[kind].levels) > 1:
                    simplest.takes_changed(_without_piece(simplest.problem, kind, place))


def _drop_coordinates(simplest: _Simplest) -> None:
    """The least important come last, and rounding often leaves nothing in them."""
    while isinstance(simplest.problem, Envelope) and simplest.problem.d > 1:
        arguments, changes = simplest.problem.arguments(), dict[str, object]()
        for name in ("slopes", "points", "tilts", "start", "minimiser"):
            if (table := arguments[name]) is not None:
                rows = [row[..., :-1] for row in _rows(table)]
                changes[name] = rows if isinstance(table, list) else rows[0]
        if not simplest.takes_changed(changes):
            return


def _rows(table: object) -> list[Array]:
    """The entries of a list may differ in length."""
    return [np.array(row, dtype=object) for row in (table if isinstance(table, list) else [table])]


def _rounded(table: object, unit: Fraction, whole: Callable[[Fraction], int]) -> object:
    to_units = np.frompyfunc(lambda entry: whole(entry / unit) * unit, 1, 1)
    rows = list(map(to_units, _rows(table)))
    return rows if isinstance(table, list) else rows[0]


def _roundings(tables: Arguments) -> Iterator[Arguments]:
    """To one unit, the coarsest first. Towards 0, a constant that is fixed is more likely to stay valid."""
    largest = max((abs(entry) for table in tables.values() for row in _rows(table) for entry in row.flat), default=0)
    if largest == 0:
        return
    leading = math.floor(math.log10(largest) + 1e-3)
    for digits in range(_MOST_DIGITS + 1):
        unit = Fraction(10) ** (leading + 1 - digits)
        for whole in (round, math.trunc):
            yield {name: _rounded(table, unit, whole) for name, table in tables.items()}


def _round(simplest: _Simplest) -> None:
    """All together first, which removes the solver's error where exact zeros matter, and then one table at a time."""
    for names in (_NUMBERS, *((name,) for name in _NUMBERS)):
        arguments = simplest.problem.arguments()
        tables = {name: arguments[name] for name in names if arguments.get(name) is not None}
        any(map(simplest.takes_changed, _roundings(tables)))


def simplified(instance: Instance, ceiling: Ceiling) -> Instance:
    """`instance` refutes the ceiling's statement, and so does the result. It takes at most half of the time left."""
    simplest = _Simplest(instance, ceiling.statement)
    with suppress(OutOfTime), time_limit(seconds_left() / 2):
        if not isinstance(instance.problem, RationalQuadratic):
            any(map(simplest.takes, _of_lower_rank(ceiling, instance.problem.d)))
        if isinstance(simplest.problem, Piecewise | Envelope | RationalQuadratic):
            any(map(simplest.takes_changed, _with_one_kind(simplest.problem)))
            # Rounding makes some pieces equal, and with fewer pieces there is more room to round.
            for _ in range(2):
                _drop_pieces(simplest)
                _round(simplest)
                _drop_coordinates(simplest)
    return simplest.instance
