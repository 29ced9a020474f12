"""Closes in on a statement's worst case from both sides, the cheapest layout first, and stops when the answer is
known."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from itertools import chain

from threadpoolctl import ThreadpoolController

from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.language.arithmetic import PRECISION, Undefined
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import Role
from shufflecheck.language.setting import Setting
from shufflecheck.proofs.ceiling import Ceiling, find_ceiling
from shufflecheck.proofs.floor import Floor, best_of, searched, worst_problems
from shufflecheck.proofs.instances import MAX_PATHS, path_count
from shufflecheck.proofs.layouts import Candidate, candidate, layouts
from shufflecheck.proofs.numeric import Numeric
from shufflecheck.proofs.size import MAX_WORK
from shufflecheck.proofs.statement import may_stay_free
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision

CLOSED = 0.9999
"""A function that reaches this part of a proved ceiling leaves nothing to look for."""
_NEARLY_CLOSED = 0.995
_HOPELESS = 100
"""Somewhat wider windows will not bring a ceiling this high down to 1."""
_CHEAP, _WORTH_A_PROOF = 1.5e8, 1e10
"""The work of a further layout: where the claim is proved already, and where it is not."""
_RUNS = (8, 32, 2)
"""The horizons at which real functions are sought for a statement about every T."""


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _repeatable() -> Iterator[None]:
    """One thread, so that a certificate is the same on every run."""
    with _thread_pools().limit(limits=1), working_precision(PRECISION):
        yield


def solved(statement: Statement, chosen: Candidate) -> Ceiling:
    programs = {name: Numeric(identity, lambda _: True) for name, identity in chosen.identities.items()}
    return find_ceiling(statement, chosen.layout, programs)


def ceiling_under(statement: Statement, layout: Layout, most_work: float = MAX_WORK) -> Ceiling:
    """Without a layout if that one does not suit the statement or is too much work."""
    try:
        with _repeatable():
            chosen = candidate(statement, layout)
            if chosen.work > most_work:
                return Ceiling(statement, obstacle="the program is too large", work=chosen.work)
            return replace(solved(statement, chosen), work=chosen.work)
    except (Unsupported, Undefined, TooLarge) as error:
        return Ceiling(statement, obstacle=str(error))
    except (OverflowError, ZeroDivisionError):
        return Ceiling(statement, obstacle="the program's numbers are beyond the range of the solver")


def _is_one_run(ceiling: Ceiling) -> bool:
    """Whether its one window holds the whole run."""
    if ceiling.attempt is None or ceiling.layout is None:
        return False
    return ceiling.layout.scheme == "chain" and ceiling.layout.span > 1 and len(ceiling.attempt.numeric.pieces) == 1


@dataclass
class _Ceilings:
    """Tries a statement's layouts in turn. How much work one is worth depends on what is known already."""

    statement: Statement
    best: Ceiling
    first_work: float = MAX_WORK
    refuted: bool = False
    postponed: list[Layout] = field(default_factory=list)
    """Those that were too much work for the first pass."""

    def _is_pointless(self, layout: Layout) -> bool:
        known, setting = self.best.layout, self.statement.setting
        if known is None:
            return False
        # One window of the whole run forgets nothing that several would remember.
        if _is_one_run(self.best) and layout.enumerated == known.enumerated:
            return True
        if layout.scheme == "chain":
            share = min(layout.span * self.statement.period / (setting.ticks * self.statement.steps_per_tick), 1)
            if layout.enumerated and path_count(setting) ** share > MAX_PATHS:
                return True
            if layout.span > 1 and share < 1 and (self.best.value is None or self.best.value > _HOPELESS):
                return True
        return (self.best.proves or self.refuted) and layout.scheme != known.scheme

    def _tried(self, layout: Layout, most_work: float) -> Ceiling:
        found = ceiling_under(self.statement, layout, most_work)
        self.best = self.best.better(found) if self.best.obstacle or self.best.layout else found
        return found

    def cheap(self) -> Iterator[Ceiling]:
        """The first layout that suits the statement, whatever it costs, and then the cheap ones."""
        try:
            tried = list(layouts(self.statement))
        except (Unsupported, Undefined) as error:
            tried, self.best = [], Ceiling(self.statement, obstacle=str(error))
        for layout in tried:
            if not self._is_pointless(layout):
                found = self._tried(layout, self.first_work if self.best.layout is None else _CHEAP)
                if found.layout is not None:
                    yield found
                elif found.work:
                    self.postponed.append(layout)

    def costly(self) -> Iterator[Ceiling]:
        """For a statement that is still undecided."""
        budget = _WORTH_A_PROOF
        for layout in self.postponed:
            if not (self.best.proves or self.refuted or self._is_pointless(layout)):
                whole_run = (
                    layout.span >= self.statement.setting.ticks * self.statement.steps_per_tick / self.statement.period
                )
                found = self._tried(layout, budget if whole_run else min(budget, _WORTH_A_PROOF / 10))
                if found.layout is not None:
                    budget -= found.work
                    yield found


def first_proof(statement: Statement) -> Ceiling:
    """The first ceiling that proves the statement, or else the lowest."""
    ceilings = _Ceilings(statement, Ceiling(statement))
    proofs = (found for found in chain(ceilings.cheap(), ceilings.costly()) if found.proves)
    return next(proofs, None) or ceilings.best


def worst_case(setting: Setting) -> tuple[Problem, Setting] | None:
    """For the falsifier: a real problem near the worst case at this setting's sizes, steps and curvatures, and the
    setting at that problem's own constants. Only cheap programs are solved, and nothing is searched for."""
    claim = setting.claim
    magnitudes = {name for name, p in claim.parameters.items() if p.degree is not None or p.role is Role.OWN}
    free = may_stay_free(claim, frozenset(setting.chosen.keys() - magnitudes - {"d"}), setting.shape.kind)
    order = Order("ig" if claim.order.adversarial else claim.order.name)
    statement = Statement(replace(setting, order=order), free | ({"t"} if claim.lemma else set()))
    floor, ceilings = Floor(), _Ceilings(statement, Ceiling(statement), first_work=_CHEAP * 10)
    for found in ceilings.cheap():
        floor = floor.higher(_floor_from(found, ceilings.best))
        if floor.refutes or ceilings.best.proves:
            break
    return floor.instance and (floor.instance.problem, floor.instance.setting)


def _at_horizon(statement: Statement, horizon: int) -> Statement | None:
    setting = statement.setting.with_values(T=Fraction(horizon))
    if statement.claim.lemma:
        setting = setting.with_values(t=Fraction(max(horizon - 2, 0)))
    finite = Statement(setting, statement.free - {"T"})
    return None if finite.unmet() else finite


def _floor_from(ceiling: Ceiling, best: Ceiling) -> Floor:
    enough = CLOSED * float(best.value) if best.proves and best.value else float("inf")
    statement = ceiling.statement
    if statement.claim.lemma:
        statement = _at_horizon(statement, min(statement.setting.T, 6)) or statement
    with _repeatable():
        return best_of(worst_problems(ceiling), statement, enough)


def bracket(
    statement: Statement, *, seed: int = 0, rounds: int | None = None, thorough: bool = True
) -> tuple[Ceiling, Floor]:
    """`rounds` are those of the falsifier, which searches while a gap is left. Unless it is `thorough`, the first proof
    is the last."""
    floor, ceilings = Floor(), _Ceilings(statement, Ceiling(statement))

    def close_in(found_in_turn: Iterator[Ceiling]) -> None:
        nonlocal floor
        for found in found_in_turn:
            best = ceilings.best
            if "T" not in statement.free or (found.layout is not None and found.layout.scheme == "lemma"):
                floor = floor.higher(_floor_from(found, best))
            ceilings.refuted = floor.refutes
            wider_may_help = thorough and best.layout is not None and best.layout.scheme == "chain"
            if floor.reaches(best, CLOSED) or ((best.proves or floor.refutes) and not wider_may_help):
                return

    def settled() -> bool:
        return floor.refutes or floor.reaches(ceilings.best, _NEARLY_CLOSED)

    close_in(ceilings.cheap())
    for horizon in _RUNS if "T" in statement.free else ():
        if not settled() and (run := _at_horizon(statement, horizon)):
            with suppress(Unsupported):
                first = next(layout for layout in layouts(run) if layout.scheme == "chain")
                floor = floor.higher(_floor_from(ceiling_under(run, first, _CHEAP), ceilings.best))
    if rounds != 0 and not settled() and ceilings.postponed and not ceilings.best.proves:
        floor = floor.higher(searched(statement, 1, seed))
    ceilings.refuted = floor.refutes
    close_in(ceilings.costly())
    if rounds != 0 and not settled():
        floor = floor.higher(searched(statement, rounds or (4 if ceilings.best.proves else 16), seed))
    return replace(ceilings.best, attempt=None), floor
