"""Finds a proof for all of a claim's parameters, or for a part of them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from shufflecheck.execution.workers import one_blas_thread
from shufflecheck.kernel.whole.cases import cases, first_extreme
from shufflecheck.kernel.whole.certificate import (
    Cases,
    Cell,
    Cover,
    Plan,
    Split,
    WholeProof,
    derive,
    has_no_point,
    restricted,
    sides,
)
from shufflecheck.kernel.whole.epoch import POSITION
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.region import Change, Condition
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.system import check_solution
from shufflecheck.kernel.whole.windows import WindowsPlan
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, check_time
from shufflecheck.language.method import program_of
from shufflecheck.whole import one_step
from shufflecheck.whole.charts import Crossing, without_horizon
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.plans import plans_for
from shufflecheck.whole.solving import Search, first_to_succeed, search
from shufflecheck.whole.tuning import with_constants_solved
from shufflecheck_problems.errors import InvalidEvidence, Unsupported

log = logging.getLogger(__name__)

MAX_SPLITS = 3
HANDICAP = 1.0
"""The work by which each plan is ahead of the next. The first for an epoch, whose stages are long, has twice that."""


class Unfinished(OutOfTime):
    """The time ran out. `obstacle` is what had stood in the way until then."""

    def __init__(self, obstacle: NoProof) -> None:
        self.obstacle = obstacle


def find_proof(
    claim: Claim, restrictions: tuple[str, ...] = (), effort: float = 60, between: Callable[[], None] = lambda: None
) -> WholeProof:
    """A proof that the kernel has checked, or else `NoProof`. `between` is called before each stage of the search.

    `effort` is about the seconds that one cell may take. It is counted in work, so the result is repeatable."""
    with one_blas_thread():
        cover = _cover_or_cases(restricted(claim, restrictions), effort, between)
    proof = WholeProof(claim, cover, restrictions)
    proof.check()
    return proof


def _cover_or_cases(claim: Claim, effort: float, between: Callable[[], None]) -> Cases | Cover:
    """A step that is a Min is taken apart, unless the bound is written with the step and needs only its limits."""
    if first_extreme(claim) is None or has_no_point(claim):
        return _cover(claim, (), effort, between)
    if "eta" in claim.bound.names:
        with suppress(NoProof):
            return _cover(claim, (), effort / 3, between)
    first, second = (_cover_or_cases(case, effort, between) for case in cases(claim))
    return None if first is None and second is None else Cases(first, second)


def _attempt(claim: Claim, conditions: tuple[Condition, ...], plan: Plan, pieces: int) -> Search[Cell]:
    system = derive(claim, plan, conditions)
    if pieces > 1 and POSITION not in system.region.box.intervals:
        raise NoProof("there is no position to cut", progress=-1)
    may_split = len(conditions) < MAX_SPLITS
    searched = system
    used = {name for old in system.inequalities for c in old.coefficients for name in c.variables}
    if not isinstance(plan, WindowsPlan) and plan.contraction is not None and "T" not in used:
        # The factor has used up what the requirements say of T, and the rest would only distort the box.
        searched = replace(system, region=without_horizon(system.region))
    changes: tuple[Change, ...] = ()
    if not isinstance(plan, WindowsPlan) and plan.features.savings:
        searched, changes = with_constants_solved(system)
        may_split = False
        log.debug(
            "solved %s, left %s", searched.region.values, [c.value for c in searched.region.conditions if c.value]
        )
    if isinstance(plan, StepPlan):
        solution = yield from one_step.search(searched, may_split)
    else:
        solution = yield from search(searched, pieces, may_split)
    solution = replace(solution, changes=(*changes, *solution.changes))
    check_solution(system, solution)
    return Cell(plan, solution)


def _split(
    claim: Claim, conditions: tuple[Condition, ...], at: Ratio, effort: float, between: Callable[[], None]
) -> Split:
    return Split(at, *(_cover(claim, (*conditions, side), effort, between) for side in sides(claim, at)))


def find_similar_proof(claim: Claim, like: Cases | Cover, effort: float) -> WholeProof:
    """With the cells and the plans of another claim's proof. That fails much sooner than `find_proof` does."""

    def cover(claim: Claim, like: Cover, conditions: tuple[Condition, ...]) -> Cover:
        if not isinstance(like, Split):
            return _cover(claim, conditions, effort, lambda: None, None if like is None else like.plan)
        pairs = zip((like.nonnegative, like.negative), sides(claim, like.polynomial), strict=True)
        return Split(like.polynomial, *(cover(claim, part, (*conditions, side)) for part, side in pairs))

    def in_cases(claim: Claim, like: Cases | Cover) -> Cases | Cover:
        if not isinstance(like, Cases):
            return cover(claim, like, ())
        return Cases(*map(in_cases, cases(claim), (like.first, like.second)))

    with one_blas_thread():
        proof = WholeProof(claim, in_cases(restricted(claim, ()), like))
    proof.check()
    return proof


def _cover(
    claim: Claim,
    conditions: tuple[Condition, ...],
    effort: float,
    between: Callable[[], None],
    only: Plan | None = None,
) -> Cover:
    if has_no_point(claim, conditions):
        return None
    try:
        program_of(claim.method)
    except Unsupported as reason:
        raise NoProof(str(reason)) from None
    try:
        plans = [only] if only else list(dict.fromkeys(plans_for(claim, conditions)))
    except (Unsupported, ZeroDivisionError) as error:
        raise NoProof(f"no rule of induction takes {error}") from None
    attempts = [(plan, pieces) for pieces in (1, 3) for plan in plans]
    lead = bool(plans) and plans[0].method == "epoch"
    places = [rank % len(plans) + 4 * (rank >= len(plans)) + (lead and rank > 0) for rank in range(len(attempts))]
    handicaps = [HANDICAP * place for place in places]
    failures: dict[tuple[Plan, int], NoProof] = {}
    searches = [_guarded(claim, conditions, plan, pieces, failures) for plan, pieces in attempts]
    stages = first_to_succeed(list(zip(handicaps, searches, strict=True)))
    work = 0.0
    try:
        while work <= effort:
            check_time()
            between()
            work += next(stages)
    except StopIteration as stop:
        cell: Cell = stop.value
        return cell
    except Crossing as crossing:
        return _split(claim, conditions, crossing.difference, effort, between)
    except OutOfTime:
        raise Unfinished(_furthest(failures)) from None
    # Facts about a permutation's noise degenerate as n falls to 1, and no run lies between n = 1 and n = 2.
    near_one = any(
        1 <= failure.near.get("n", 0) < 1.2 for (plan, _), failure in failures.items() if plan.method == "epoch"
    )
    two = Ratio.symbol("n") - 2
    if near_one and only is None and not any(has_no_point(claim, (*conditions, side)) for side in sides(claim, two)):
        with suppress(NoProof):
            return _split(claim, conditions, two, effort / 2, between)
    raise _furthest(failures)


def _furthest(failures: dict[tuple[Plan, int], NoProof]) -> NoProof:
    return max([NoProof("the time ran out", progress=-1), *failures.values()], key=lambda failure: failure.progress)


def _guarded(
    claim: Claim, conditions: tuple[Condition, ...], plan: Plan, pieces: int, failures: dict[tuple[Plan, int], NoProof]
) -> Search[Cell]:
    """What the kernel refuses is a failure of this attempt, and of no other. `failures` says where each one stands."""
    yield 0.3
    log.debug("attempt %s, %d", plan, pieces)
    failures[plan, pieces] = NoProof("the search for multipliers did not finish", progress=2)
    try:
        return (yield from _attempt(claim, conditions, plan, pieces))
    except NoProof as failure:
        failures[plan, pieces] = failure
    except Unsupported as error:
        construct = str(error).removesuffix(" has no meaning here")
        failures[plan, pieces] = NoProof(f"no proof method takes {construct}", progress=0)
    except (InvalidEvidence, ValueError, ArithmeticError) as error:
        failures[plan, pieces] = NoProof(f"an attempt was given up ({error})", progress=1)
    raise failures[plan, pieces]
