"""The upper end of the bracket: the least ceiling on value / bound that checks exactly."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from shufflecheck.proofs.exact import Multipliers, checked_ceiling
from shufflecheck.proofs.program import Program, build
from shufflecheck.proofs.size import refuse_if_large, widest_span, work
from shufflecheck.proofs.snap import snapped
from shufflecheck.proofs.solver import Numeric, Solution
from shufflecheck.proofs.statement import Statement
from shufflecheck_problems.errors import InvalidEvidence, Unsupported

TIGHT = 1e-4
"""A ceiling this close to 1 may be that of a bound which is attained."""
_ATTEMPTS = ((1e-8, 1e-8), (1e-8, 1e-10), (1e-8, 1e-6), (2e-7, 1e-8), (2e-7, 1e-11), (1e-5, 1e-7), (1e-3, 1e-6))
"""Margins, and the solver's regularisation. They are tried until an answer checks and is accurate."""
_CHEAP, _WORTH_A_PROOF = 3e7, 3e8
"""Work spent on wider windows: always, and where narrow ones prove nothing."""
_COSTLY = 2e9
_HOPELESS = 100
"""Wider windows will not bring a ceiling this high down to 1."""


@dataclass(frozen=True)
class Ceiling:
    statement: Statement
    value: Fraction | None = None
    """Checked in exact arithmetic; None if there is no such number."""
    program: Program | None = None
    multipliers: Multipliers | None = None
    solution: Solution | None = None
    """The solver's worst case, which need not be a function."""
    obstacle: str = ""

    @property
    def proves(self) -> bool:
        return self.value is not None and self.value <= 1

    def better(self, other: "Ceiling") -> "Ceiling":
        keep = other.value is None or (self.value is not None and self.value <= other.value)
        return self if keep else other


def _checked(program: Program, multipliers: Multipliers | None, solution: Solution) -> Ceiling:
    found = Ceiling(program.statement, None, program, multipliers, solution)
    with suppress(InvalidEvidence):
        if multipliers:
            return replace(found, value=checked_ceiling(program, multipliers))
    return replace(found, obstacle="the solver's answer did not survive the exact check")


def _without_margin(numeric: Numeric) -> Iterator[Ceiling]:
    solution = numeric.solve(0.0)
    if solution and solution.objective < 1 - TIGHT:
        solution = numeric.solve(0.0, total=1.0)
    if solution and solution.objective < 1 + TIGHT:
        for tolerance in (1e-6, 1e-4, 1e-8):
            yield _checked(numeric.program, snapped(numeric, solution, tolerance), solution)


def _solved(program: Program) -> Ceiling:
    numeric, costly = Numeric(program), work(program.statement, program.span) > _COSTLY
    best = Ceiling(program.statement, None, program, obstacle="the solver found no finite ceiling")
    for attempt, (margin, regularisation) in enumerate(_ATTEMPTS):
        if solution := numeric.solve(margin, regularisation=regularisation):
            found = _checked(program, solution.multipliers, solution)
            best = found if best.value is None else best.better(found)
            if found.value is not None and (solution.converged or attempt > 2 or (found.proves and costly)):
                break
        elif attempt > 1 and best.solution is None:
            break
    if (best.value is None or 1 < best.value < 1 + TIGHT) and not costly:
        return next((found for found in _without_margin(numeric) if found.proves), best)
    return best


def find_ceiling(statement: Statement, span: int | None = None) -> Ceiling:
    """`span` fixes how many epochs a window holds. Wider windows forget less, and cost more."""
    refuse_if_large(statement, span or 1)
    try:
        best = _solved(build(statement, span or 1))
        wider = widest_span(statement, _CHEAP if best.proves else _WORTH_A_PROOF)
        if span is None and wider > 1 and best.value != 1 and (best.value or 0) < _HOPELESS:
            best = best.better(_solved(build(statement, wider)))
    except Unsupported as error:
        return Ceiling(statement, obstacle=str(error))
    except OverflowError:
        return Ceiling(statement, obstacle="the program's numbers are too large for the solver")
    return best
