"""More real problems, for a bracket that the solver's own worst case has left open."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from shufflecheck.kernel.gram.semidefinite import real
from shufflecheck.kernel.unrolled.problem import curvature_of
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.proofs.ceiling import Ceiling
from shufflecheck.proofs.floor import has_picture
from shufflecheck.proofs.instances import can_follow_every_path, problems_in_space, problems_on_a_line
from shufflecheck.proofs.layouts import layouts
from shufflecheck.proofs.low_rank import of_low_rank
from shufflecheck.proofs.quadratics import quadratics_near
from shufflecheck.proofs.steadying import steadied
from shufflecheck.proofs.trials import CHEAP, ceiling_under
from shufflecheck.proofs.worst_case import picture
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

_FEW_STEPS, _MOST_UNSTEADY_STEPS = 24, 48
"""Under negative curvature, a run of more steps than the first may stray from its plan, and one of more than the second
often does."""


def pressed_on_a_line(ceiling: Ceiling) -> Iterator[Problem]:
    """In one variable every constant is certified at its best, so a worst case of rank 1 loses nothing."""
    statement, claim = ceiling.statement, ceiling.statement.claim
    curvature = curvature_of(statement, mean=True)
    if claim.game or "regulariser" in claim.assume or curvature is None or curvature.high is None:
        return
    if ceiling.attempt is None or not has_picture(ceiling) or ceiling.work > CHEAP:
        return
    flat = picture(ceiling.attempt, of_low_rank(ceiling.attempt, 1))
    steps = statement.setting.ticks * statement.steps_per_tick
    unsteady = real(curvature.low) < 0 and steps > _FEW_STEPS and not claim.method.tables
    if unsteady:
        with suppress(Unsupported, Undefined):
            yield from problems_on_a_line(steadied(flat, statement, float(real(curvature.high))), statement)
    if not unsteady or steps <= _MOST_UNSTEADY_STEPS:
        yield from problems_on_a_line(flat, statement)


def fitted_quadratics(ceiling: Ceiling, dimension: int) -> Iterator[Problem]:
    if ceiling.attempt is not None and has_picture(ceiling):
        seen = picture(ceiling.attempt, ceiling.attempt.solution.worst)
        yield from quadratics_near(seen, ceiling.statement, dimension)


def of_one_epoch(statement: Statement) -> Iterator[Problem]:
    """Under a random order, the worst case of one epoch with every path written out, which is a real function.

    Where the noise decides, the last epoch does most of the harm. The largest function through that worst case has the
    most curvature elsewhere, and so is the quickest to forget the epochs before."""
    claim, setting = statement.claim, statement.setting
    if claim.game or claim.lemma or not claim.order.random or setting.n == 1 or not can_follow_every_path(statement):
        return
    first = Statement(setting.with_values(T=Fraction(1)), statement.free)
    with suppress(Unsupported, Undefined):
        for layout in layouts(first):
            if layout.scheme == "chain" and layout.enumerated:
                if attempt := ceiling_under(first, layout, most_work=CHEAP).attempt:
                    seen = picture(attempt, attempt.solution.worst)
                    yield from problems_in_space(seen, statement, seen.rank(1e-3), upper=True, most_paths=math.inf)
                return


def quick_problems(ceiling: Ceiling) -> Iterator[Problem]:
    yield from pressed_on_a_line(ceiling)
    yield from fitted_quadratics(ceiling, 1)


def slower_problems(ceiling: Ceiling) -> Iterator[Problem]:
    yield from of_one_epoch(ceiling.statement)
    yield from fitted_quadratics(ceiling, 2)
