"""The upper end of the bracket: the least ceiling on value / bound that the kernel accepts, for one layout."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

from flint import fmpq

from shufflecheck.kernel.unrolled.check import Identity, Multipliers, check_identity, implies_claim
from shufflecheck.kernel.unrolled.proof import Proof, Step
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.proofs import interior
from shufflecheck.proofs.interior import Start
from shufflecheck.proofs.numeric import Numeric
from shufflecheck.proofs.presolve import Infeasible, Reduced, Sizes, presolve, typical_sizes
from shufflecheck.proofs.rounding import rounded, snapped
from shufflecheck_problems.errors import InvalidEvidence
from shufflecheck_problems.rational import from_fmpq

TIGHT = 1e-4
"""A ceiling this close to 1 may be that of a bound which is attained."""
_ACCURATE, _ROUGH, _ASTRAY = 1e-4, 1e-2, 1e-1
_NO_GAIN = 1 - 1e-6
_STARTS = (Start(3, 1e5), Start(1e5, 1e8))
"""The solver starts again if it does not arrive. A worst case that starts too small is the usual cause of that."""
_NEAR_STARTS = (Start(10, 10), Start(1, 1), Start(300, 300))
"""Where there may be no room inside. The multipliers then stay about as large as they start."""


@dataclass(frozen=True)
class Attempt:
    """One run of the solver."""

    numeric: Numeric
    problem: Reduced
    sizes: Sizes
    solution: interior.Solution


@dataclass(frozen=True)
class Ceiling:
    statement: Statement
    layout: Layout | None = None
    value: Fraction | None = None
    """quantity ≤ value·bound, by a check in exact arithmetic. None if there is no such number."""
    proof: Proof | None = None
    """Of the statement itself."""
    attempt: Attempt | None = None
    """That of the case with the highest ceiling. It holds the solver's worst case."""
    obstacle: str = ""
    banded: bool = False
    """Whether facts were left out, which the worst case may then break."""
    unused: frozenset[str] = field(default_factory=frozenset)
    """Free constants in terms of the bound that no assumption could use."""
    work: float = 0.0

    @property
    def proves(self) -> bool:
        return self.proof is not None

    @property
    def astray(self) -> bool:
        """Whether the solver may have ended far above the least ceiling of this layout."""
        return self.attempt is not None and not self.attempt.solution.error < _ASTRAY

    def better(self, other: "Ceiling") -> "Ceiling":
        """The one that proves, or else the lower. If neither has a value, the one that got further."""

        def rank(ceiling: Ceiling) -> tuple[bool, bool, Fraction, bool]:
            return not ceiling.proves, ceiling.value is None, ceiling.value or Fraction(0), ceiling.layout is None

        return min(self, other, key=rank)


def _accepted(identity: Identity, candidate: tuple[fmpq, Multipliers] | None) -> Step | None:
    if candidate is not None:
        with suppress(InvalidEvidence):
            check_identity(identity, *candidate)
            return Step(*candidate)
    return None


def attempts(numeric: Numeric, starts: tuple[Start, ...], *, ceiling_is_one: bool) -> Iterator[Attempt]:
    with suppress(Infeasible):
        problem = presolve(numeric, ceiling_is_one=ceiling_is_one)
        sizes = typical_sizes(problem)
        for start in starts:
            yield Attempt(numeric, problem, sizes, interior.solve(problem, sizes, start))


def checked_step(attempt: Attempt, *, ceiling_is_one: bool) -> Step | None:
    """The latest multipliers have the lowest ceiling, and the earlier ones more room for rounding."""
    numeric, feasible = attempt.numeric, attempt.solution.feasible
    for back in (1, 2, 4, 8):
        if back <= len(feasible):
            candidate = rounded(numeric, attempt.problem, attempt.sizes, feasible[-back], ceiling_is_one=ceiling_is_one)
            if step := _accepted(numeric.identity, candidate):
                return step
    return None


def _error_allowed(ceiling: float) -> float:
    """A second start is worth its cost if the first did not arrive, or left the verdict open by being inexact."""
    if ceiling < 1:
        return _ASTRAY
    return min(max((ceiling - 1) / 10, _ACCURATE), _ROUGH)


def _least(numeric: Numeric, to_beat: float) -> tuple[Step | None, Attempt | None]:
    tried: list[tuple[Step | None, Attempt]] = []
    for attempt in attempts(numeric, _STARTS, ceiling_is_one=False):
        solution = attempt.solution
        arrived = solution.feasible and solution.error < _error_allowed(to_beat)
        if arrived and attempt.problem.cost @ solution.feasible[-1] > _NO_GAIN * to_beat:
            return None, attempt
        step = checked_step(attempt, ceiling_is_one=False)
        tried.append((step, attempt))
        if solution.unbounded or (step is not None and solution.error < _error_allowed(float(step.ceiling))):
            break

    def rank(found: tuple[Step | None, Attempt]) -> tuple[float, float]:
        step, attempt = found
        return math.inf if step is None else float(step.ceiling), attempt.solution.error

    return min(tried, key=rank, default=(None, None))


def _without_room(attempt: Attempt) -> Step | None:
    for tolerance in (1e-6, 1e-4, 1e-8):
        candidate = snapped(attempt.numeric, attempt.problem, attempt.sizes, attempt.solution.last, tolerance)
        if step := _accepted(attempt.numeric.identity, candidate):
            return step
    return None


def _with_ceiling_one(least: Attempt) -> Step | None:
    """For a bound that is attained, or whose sign is not known."""
    estimate = float(least.problem.cost @ least.solution.last)
    if abs(estimate - 1) < TIGHT:
        exact = interior.solve(least.problem, least.sizes, _NEAR_STARTS[0], tolerance=1e-11)
        if step := _without_room(replace(least, solution=exact)):
            return step
    for attempt in attempts(least.numeric, _NEAR_STARTS, ceiling_is_one=True):
        if step := checked_step(attempt, ceiling_is_one=True) or _without_room(attempt):
            return step
    return None


def steps_for(numeric: Numeric, to_beat: float) -> tuple[list[Step], Attempt | None]:
    """The least ceiling and, if that does not imply the claim, a proof with the ceiling 1. Either may be missing."""
    step, attempt = _least(numeric, to_beat)
    steps = [] if step is None else [step]
    if attempt is None or (step is not None and implies_claim(numeric.identity, step.ceiling)):
        return steps, attempt
    if step is None and to_beat <= 1:
        return steps, attempt
    solution = attempt.solution
    estimate = solution.worst.value if step is None else float(step.ceiling)
    # The ceiling overshoots the least by about the solver's error. Beyond that, 1 is out of reach.
    reach = TIGHT if step is None else min(TIGHT, 10 * solution.error + 1e-7)
    if not solution.unbounded and estimate < 1 + reach and (last := _with_ceiling_one(attempt)):
        steps.append(last)
    return steps, attempt


def find_ceiling(statement: Statement, layout: Layout, programs: dict[str, Numeric], to_beat: float) -> Ceiling:
    """`programs` has one for each goal, by its name.

    `to_beat` is the ceiling of a proof that is known. Multipliers that are no better are not checked, and give none."""
    cases: dict[str, list[Step]] = {}
    highest, value, proved = None, Fraction(-1), True
    for name, numeric in programs.items():
        cases[name], attempt = steps_for(numeric, to_beat)
        if not cases[name]:
            checked = attempt is not None and attempt.solution.feasible
            obstacle = (
                "the solver's answer did not survive the exact check" if checked else "no finite ceiling was found"
            )
            return Ceiling(statement, layout, None, None, attempt, obstacle, unused=numeric.unused_constants())
        proved = proved and any(implies_claim(numeric.identity, step.ceiling) for step in cases[name])
        least = from_fmpq(min(step.ceiling for step in cases[name]))
        if least > value:
            highest, value = attempt, least
    unused = frozenset() if proved or highest is None else highest.numeric.unused_constants()
    proof = Proof(statement, layout, cases) if proved else None
    return Ceiling(statement, layout, value, proof, highest, unused=unused)
