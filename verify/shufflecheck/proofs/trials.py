"""Tries a statement's layouts in turn. How much work one is worth depends on what is known already."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

from threadpoolctl import ThreadpoolController

from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.language.arithmetic import PRECISION, Undefined
from shufflecheck.proofs.ceiling import TIGHT, Ceiling, find_ceiling
from shufflecheck.proofs.instances import MAX_PATHS, path_count
from shufflecheck.proofs.layouts import Candidate, candidate, layouts, window_work
from shufflecheck.proofs.numeric import Numeric
from shufflecheck.proofs.size import MAX_WORK
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision

CHEAP = 3e8
_IF_DECIDED, _IF_OPEN = 6e7, 1.2e10
"""The work that further layouts may take: each, once the verdict is known, and all together while it is not."""
_IF_WIDE = 1e9
"""The work that a layout may take for the sake of a bracket that is wide."""
_DESCENTS = (1, 2, 4)
_HOPELESS = 100
"""Somewhat wider windows will not bring a ceiling this high down to 1."""
_MAX_FIRST_WINDOW = 40
_LONG_WINDOW = 13
"""From this many steps on, a window is first tried with only the facts between neighbouring points."""


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread, so that a certificate is the same on every run."""
    with _thread_pools().limit(limits=1), working_precision(PRECISION):
        yield


def ceiling_under(
    statement: Statement,
    layout: Layout,
    *,
    banded: bool = False,
    most_work: float = MAX_WORK,
    to_beat: float = math.inf,
    built: dict[Layout, Candidate] | None = None,
) -> Ceiling:
    """It has no layout if this one does not suit the statement, or is too much work.

    It has no value if it would not be below `to_beat`. `built` keeps this statement's candidates for later calls."""
    built = {} if built is None else built
    try:
        with repeatable():
            if layout not in built:
                built[layout] = candidate(statement, layout)
            chosen = replace(built[layout], banded=banded)
            if chosen.work > most_work:
                return Ceiling(statement, obstacle="the program is too large", work=chosen.work)
            programs = {name: Numeric(own, chosen.wanted(own)) for name, own in chosen.identities.items()}
            found = find_ceiling(statement, chosen.layout, programs, to_beat)
            return replace(found, work=chosen.work, banded=banded)
    except (Unsupported, Undefined, TooLarge) as error:
        return Ceiling(statement, obstacle=str(error))
    except (OverflowError, ZeroDivisionError):
        return Ceiling(statement, obstacle="the program's numbers are beyond the range of the solver")


@dataclass
class Trials:
    statement: Statement
    first_work: float = MAX_WORK
    """What the first layout that suits the statement may cost."""
    refuted: bool = False
    _best: Ceiling | None = None
    _postponed: list[tuple[Layout, bool]] = field(default_factory=list)
    _built: dict[Layout, Candidate] = field(default_factory=dict)
    _whole_runs: set[bool] = field(default_factory=set)
    """For each window of the whole run that was solved, whether it was enumerated."""

    @property
    def best(self) -> Ceiling:
        return self._best or Ceiling(self.statement)

    @property
    def decided(self) -> bool:
        return self.refuted or self.best.proves

    def _share(self, layout: Layout) -> float:
        """The part of the run that one window of a chain holds."""
        statement = self.statement
        return min(layout.span * statement.period / (statement.setting.ticks * statement.steps_per_tick), 1)

    def _least_work(self, layout: Layout, banded: bool) -> float:
        """Known before anything is built: each step of a window brings a vector, and facts about it."""
        steps = self._share(layout) * self.statement.setting.ticks * self.statement.steps_per_tick
        return window_work(steps * (min(steps, 6) if banded or self.statement.setting.n > 1 else steps), steps)

    def _is_pointless(self, layout: Layout, banded: bool) -> bool:
        best = self.best
        if best.layout is None:
            return False
        if self.decided and layout.scheme != best.layout.scheme:
            return True
        if layout.scheme != "chain":
            return False
        if self.decided and self._least_work(layout, banded) > _IF_DECIDED:
            return True
        one_short_run = self.statement.setting.n == 1 and self._least_work(layout, False) < _IF_DECIDED / 2
        if banded and one_short_run and not self.decided:
            # All the facts come next, and cost little more.
            return True
        share = self._share(layout)
        if layout.enumerated and path_count(self.statement.setting) ** share > MAX_PATHS:
            return True
        hopeless = best.value is None or best.value > _HOPELESS
        one_component = self.statement.setting.n == 1 and self.decided
        return layout.span > 1 and share < 1 and (hopeless or one_component or layout.enumerated in self._whole_runs)

    def _can_wait(self, layout: Layout) -> bool:
        """With one component, short windows seldom prove what the facts between neighbours in one window did not."""
        best = self.best
        fell_short = best.banded and best.value is not None and not (best.astray or self.decided)
        return fell_short and self.statement.setting.n == 1 and self._share(layout) < 1

    def _tried(self, layout: Layout, banded: bool, most_work: float) -> Ceiling:
        best = self.best
        to_beat = float(best.value) if best.proves and best.value is not None else math.inf
        found = ceiling_under(
            self.statement, layout, banded=banded, most_work=most_work, to_beat=to_beat, built=self._built
        )
        self._best = found if self._best is None else self._best.better(found)
        if found.layout is not None and layout.scheme == "chain" and self._share(layout) == 1:
            self._whole_runs.add(layout.enumerated)
        return found

    def _planned(self) -> list[tuple[Layout, bool]]:
        statement, planned = self.statement, list[tuple[Layout, bool]]()
        try:
            for layout in layouts(statement):
                long = layout.span >= _LONG_WINDOW and not layout.enumerated
                ways = [(layout, True), (layout, False)] if long else [(layout, False)]
                # Where no two windows are alike, one such window is quicker to make than a chain is.
                first = statement.setting.n == 1 and not statement.autonomous and layout.span <= _MAX_FIRST_WINDOW
                if long and first and self._share(layout) == 1:
                    planned = ways + planned
                else:
                    planned += ways
        except (Unsupported, Undefined) as error:
            self._best = Ceiling(self.statement, obstacle=str(error))
        return planned

    def cheap(self) -> Iterator[Ceiling]:
        """The first layout that suits the statement, and then the cheap ones."""
        for layout, banded in self._planned():
            if self._is_pointless(layout, banded):
                continue
            if self._can_wait(layout):
                self._postponed.append((layout, banded))
                continue
            allowed = _IF_DECIDED if self.decided else CHEAP
            found = self._tried(layout, banded, self.first_work if self.best.layout is None else allowed)
            if found.layout is not None:
                yield found
            elif found.work:
                self._postponed.append((layout, banded))

    def costly(self) -> Iterator[Ceiling]:
        """The others, while the statement is undecided."""
        budget = _IF_OPEN
        for layout, banded in self._postponed:
            if not (self.decided or self._is_pointless(layout, banded)):
                found = self._tried(layout, banded, budget if self._share(layout) == 1 else min(budget, _IF_OPEN / 10))
                if found.layout is not None:
                    budget -= found.work
                    yield found

    def tighter(self) -> Iterator[Ceiling]:
        """For a bracket that stays wide: the best layout with every path of a period written out, and then with further
        points, if some assumption has no exact conditions of interpolation."""
        layout, value, claim = self.best.layout, self.best.value, self.statement.claim
        # A bound that is attained has no lower ceiling, and its exact multipliers are slow to find in a large program.
        if layout is None or value is None or value > _HOPELESS or abs(value - 1) < TIGHT:
            return
        if self.decided and claim.order.random and self.statement.setting.n > 1 and not layout.enumerated:
            yield self._tried(replace(layout, enumerated=True, span=1), False, _IF_WIDE)
        if {"variance", "pl"} & set(claim.assume) or any(inequality.points for inequality in claim.written_out):
            for descents in _DESCENTS:
                found = self._tried(replace(self.best.layout or layout, descents=descents), self.best.banded, _IF_WIDE)
                if found.layout is None:
                    return
                yield found


def first_proof(statement: Statement) -> Ceiling:
    """The first ceiling that proves the statement, or else the lowest."""
    trials = Trials(statement)
    return next((found for found in chain(trials.cheap(), trials.costly()) if found.proves), None) or trials.best
