"""Closes in on a statement's worst case from both sides, the cheapest means first, until the answer is known."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.deadline import OutOfTime
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import Role
from shufflecheck.language.setting import Setting
from shufflecheck.proofs.ceiling import Ceiling
from shufflecheck.proofs.floor import Floor, best_of, searched, worst_problems
from shufflecheck.proofs.instances import plain_problems
from shufflecheck.proofs.layouts import layouts
from shufflecheck.proofs.narrowing import pressed_on_a_line, quick_problems, slower_problems
from shufflecheck.proofs.simplifying import simplified
from shufflecheck.proofs.statement import may_stay_free
from shufflecheck.proofs.trials import CHEAP, Trials, ceiling_under, repeatable
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

CLOSED = 0.9999
"""A function that reaches this part of the ceiling leaves no better ceiling to look for."""
_NEARLY_CLOSED = 0.995
_NARROW = 0.95
_RUNS = (8, 32, 2)
"""The horizons at which real functions are sought for a statement about every T."""
_LEMMA_TICKS = 6
_SHORT_RUN = 8
_ROUNDS_IF_PROVED, _ROUNDS_IF_OPEN = 4, 16


def _at_horizon(statement: Statement, horizon: int) -> Statement | None:
    setting = statement.setting.with_values(T=Fraction(horizon))
    if statement.claim.lemma:
        setting = setting.with_values(t=Fraction(max(horizon - 2, 0)))
    finite = Statement(setting, statement.free - {"T"})
    return None if finite.unmet() else finite


class _Bracket:
    def __init__(self, trials: Trials) -> None:
        self.statement, self.trials, self.floor = trials.statement, trials, Floor()
        self._plain_tried: set[int] = set()
        self.guides: list[Ceiling] = []
        """Those whose worst cases were tried, each with the statement at which that was."""

    def reaches(self, share: float) -> bool:
        return self.floor.reaches(self.trials.best, share)

    def settled(self, share: float = _NEARLY_CLOSED) -> bool:
        return self.floor.refutes or self.reaches(share)

    def _enough(self, share: float) -> float:
        best = self.trials.best
        return share * float(best.value) if best.proves and best.value else float("inf")

    def raise_floor(self, found: Ceiling) -> None:
        """With the plainest problems of the class, and then with those near the solver's worst case."""
        statement, best = found.statement, self.trials.best
        if statement.claim.lemma:
            statement = _at_horizon(statement, min(statement.setting.T, _LEMMA_TICKS)) or statement
        enough = self._enough(CLOSED)
        self.guides.append(replace(found, statement=statement))
        with repeatable():
            if statement.setting.T not in self._plain_tried:
                self._plain_tried.add(statement.setting.T)
                self.floor = self.floor.higher(best_of(plain_problems(statement), statement, enough))
            if not self.reaches(CLOSED):
                self.floor = self.floor.higher(best_of(worst_problems(found, proved=best.proves), statement, enough))
        self.trials.refuted = self.floor.refutes

    def close_in(self, in_turn: Iterator[Ceiling], *, thorough: bool) -> None:
        for found in in_turn:
            assert found.layout is not None
            if "T" not in self.statement.free or found.layout.scheme == "lemma":
                self.raise_floor(found)
            wider_may_help = thorough and (found.layout.scheme == "chain" or found.astray)
            if self.reaches(CLOSED) or (self.trials.decided and not wider_may_help):
                return

    def try_some_horizons(self) -> None:
        for horizon in _RUNS:
            if not self.settled() and (run := _at_horizon(self.statement, horizon)):
                with suppress(Unsupported):
                    first = next(layout for layout in layouts(run) if layout.scheme == "chain")
                    self.raise_floor(ceiling_under(run, first, most_work=CHEAP))

    def try_more(self, problems: Callable[[Ceiling], Iterator[Problem]], share: float) -> bool:
        """Unless the bracket is settled to this share, with what `problems` makes of the first worst case of the
        longest run. Returns whether that raised the floor."""
        before = self.floor
        if self.guides and not self.settled(share):
            guide = max(self.guides, key=lambda found: found.statement.setting.T)
            with repeatable():
                self.floor = before.higher(best_of(problems(guide), guide.statement, self._enough(share)))
            self.trials.refuted = self.floor.refutes
        return self.floor is not before

    def tighten(self) -> None:
        if not self.settled(_NARROW):
            for _ in self.trials.tighter():
                if self.settled(_NARROW):
                    return

    def search(self, rounds: int, seed: int) -> None:
        self.floor = self.floor.higher(searched(self.statement, rounds, seed))
        self.trials.refuted = self.floor.refutes

    def narrow(self, seed: int, rounds: int | None, *, thorough: bool) -> None:
        statement, trials = self.statement, self.trials
        self.close_in(trials.cheap(), thorough=thorough)
        if "T" in statement.free:
            self.try_some_horizons()
        # With one component, the solver's worst case is a better guide to a long run than the falsifier is.
        long_run = statement.setting.n == 1 and statement.setting.T > _SHORT_RUN and "T" not in statement.free
        guided = long_run and (not trials.decided or self.floor.instance is not None)
        # For every T, the worst run is seldom one of the few that were solved.
        patient = thorough and ("T" not in statement.free or statement.claim.lemma)
        if rounds != 0 and not guided:
            if patient:
                raised = self.try_more(quick_problems, _NEARLY_CLOSED)
            else:
                raised = self.try_more(pressed_on_a_line, _NARROW)
            # The falsifier's first round is in one variable too.
            if not (self.settled() or (raised and trials.decided and not thorough)):
                self.search(1, seed)
        self.close_in(trials.costly(), thorough=False)
        if rounds != 0 and thorough and not (guided and trials.decided):
            self.tighten()
            if patient:
                self.try_more(slower_problems, _NARROW)
        more = rounds is None or rounds > (not guided)
        if more and not (guided and trials.decided) and not self.settled(_NARROW):
            self.search(rounds or (_ROUNDS_IF_PROVED if trials.best.proves else _ROUNDS_IF_OPEN), seed)


def bracket(
    statement: Statement, *, seed: int = 0, rounds: int | None = None, thorough: bool = True
) -> tuple[Ceiling, Floor]:
    """`rounds` are those of the falsifier, which searches while a gap is left. Unless it is `thorough`, the first
    proof is the last."""
    ends = _Bracket(Trials(statement))
    try:
        ends.narrow(seed, rounds, thorough=thorough)
    except OutOfTime:
        return replace(ends.trials.best, attempt=None, obstacle="the time ran out"), ends.floor
    return replace(ends.trials.best, attempt=None), ends.floor


def worst_case(setting: Setting) -> tuple[Problem, Setting] | None:
    """For the falsifier: a real problem near the worst case at this setting's sizes, steps and curvatures, and the
    setting at that problem's own constants. Only cheap programs are solved, and a counterexample is made simple."""
    claim = setting.claim
    magnitudes = {name for name, p in claim.parameters.items() if p.degree is not None or p.role is Role.OWN}
    free = may_stay_free(claim, frozenset(setting.chosen.keys() - magnitudes - {"d"}), setting.shape.kind)
    order = Order("ig" if claim.order.adversarial else claim.order.name)
    statement = Statement(replace(setting, order=order), free | ({"t"} if claim.lemma else set()))
    ends = _Bracket(Trials(statement, first_work=10 * CHEAP))
    ends.close_in(ends.trials.cheap(), thorough=False)
    if not ends.trials.best.proves:
        for problems in (quick_problems, slower_problems):
            ends.try_more(problems, _NARROW)
    found = ends.floor.instance
    if found is not None and found.refutes:
        with repeatable():
            found = simplified(found, ends.guides[-1])
    return None if found is None else (found.problem, found.setting)
