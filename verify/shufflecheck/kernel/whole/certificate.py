"""A proof of a claim for all its parameters, its file, and its check.

A `Cover` splits the parameters into cells. Each cell names a plan, from which a proof method derives a `System` afresh,
and a solution of that system. Nothing else in the file is believed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, assert_never

from pydantic import BaseModel, ConfigDict

from shufflecheck.files import validated
from shufflecheck.kernel.stored_method import NamedLines, load_method, store_method
from shufflecheck.kernel.whole import epoch, step, windows
from shufflecheck.kernel.whole.anytime import as_theorem
from shufflecheck.kernel.whole.cases import cases
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.system import Solution, System, check_solution
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.claim import Claim
from shufflecheck.language.schedules import CLASSES
from shufflecheck.language.text import ClaimText
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import InputError, InvalidEvidence, Unsupported

FORMAT = "shufflecheck-whole-proof"
CONSTANT_STEPS = "constant steps"
"""The one restriction that is not a requirement."""

Plan: TypeAlias = epoch.EpochPlan | step.StepPlan | windows.WindowsPlan


def derive(claim: Claim, plan: Plan, conditions: tuple[Condition, ...] = ()) -> System:
    """What must hold for the claim to be true wherever the conditions do."""
    try:
        match plan:
            case epoch.EpochPlan():
                system = epoch.derive(claim, plan)
            case step.StepPlan():
                system = step.derive(claim, plan)
            case windows.WindowsPlan():
                system = windows.derive(claim, plan)
            case _:
                assert_never(plan)
    except ZeroDivisionError:
        raise Unsupported("an expression that divides by 0") from None
    return replace(system, region=system.region.with_conditions(*conditions))


@dataclass(frozen=True)
class Cell:
    plan: Plan
    solution: Solution


@dataclass(frozen=True)
class Split:
    """By the sign of a polynomial in parameters that keep their values through a run. None is a cell with no point."""

    polynomial: Ratio
    nonnegative: Cell | Split | None
    negative: Cell | Split | None


Cover: TypeAlias = Cell | Split | None


@dataclass(frozen=True)
class Cases:
    """A proof for each of the two claims that `cases` makes."""

    first: Cases | Cell | Split | None
    second: Cases | Cell | Split | None


def sides(claim: Claim, polynomial: Ratio) -> tuple[Condition, Condition]:
    """p ≥ 0 and p < 0. If p takes only whole values, the second is p ≤ −1."""
    symbols = Symbolic(claim).symbols
    lasting = frozenset[str]().union(*(value.variables for value in symbols.names.values())) - symbols.varying
    if not polynomial.bottom.is_one() or not polynomial.variables <= lasting:
        raise InvalidEvidence("a split is not a polynomial in parameters that last through the run")
    if symbols.is_whole(polynomial):
        return Condition(polynomial), Condition(-polynomial - 1)
    return Condition(polynomial), Condition(-polynomial, strict=True)


def has_no_point(claim: Claim, conditions: tuple[Condition, ...] = ()) -> bool:
    return Symbolic(claim).symbols.region(frozenset()).with_conditions(*conditions).is_empty()


def cells(
    claim: Claim, cover: Cover, conditions: tuple[Condition, ...] = ()
) -> Iterator[tuple[Cell | None, tuple[Condition, ...]]]:
    if not isinstance(cover, Split):
        yield cover, conditions
        return
    for part, condition in zip((cover.nonnegative, cover.negative), sides(claim, cover.polynomial), strict=True):
        yield from cells(claim, part, (*conditions, condition))


def cells_of_cases(claim: Claim, cover: Cases | Cover) -> Iterator[tuple[Claim, Cell | None, tuple[Condition, ...]]]:
    if not isinstance(cover, Cases):
        yield from ((claim, cell, conditions) for cell, conditions in cells(claim, cover))
        return
    for case, part in zip(cases(claim), (cover.first, cover.second), strict=True):
        yield from cells_of_cases(case, part)


def restricted(claim: Claim, restrictions: tuple[str, ...]) -> Claim:
    """The claim for those of its runs that meet further requirements."""
    if not restrictions:
        return as_theorem(claim)
    schedule = "constant" if CONSTANT_STEPS in restrictions and claim.schedule in CLASSES else claim.schedule
    if CONSTANT_STEPS in restrictions and schedule != "constant":
        raise InputError(f"the schedule {claim.schedule!r} has no constant steps")
    # With a constant schedule it would be read from t = 1, and so would bind other ticks.
    if CONSTANT_STEPS in restrictions and any(rule.every_tick and rule.first_tick != 1 for rule in claim.require):
        raise InputError("a requirement that does not begin at t = 1 has another meaning with constant steps")
    further = [line for line in restrictions if line != CONSTANT_STEPS]
    return as_theorem(claim.edited(schedule=schedule, require=[*claim.text.require, *further]))


@dataclass(frozen=True)
class WholeProof:
    """The claim holds wherever its requirements and the restrictions do, once `check` has passed."""

    claim: Claim
    cover: Cases | Cover
    restrictions: tuple[str, ...] = ()

    @property
    def scope(self) -> Literal["whole", "part"]:
        return "part" if self.restrictions else "whole"

    @property
    def covers(self) -> str:
        names = [name for name in self.claim.parameters if name != "eta"]
        steps = {"any": "sequence of steps", "nonincreasing": "nonincreasing sequence of steps"}
        everything = f"every {', '.join(names)} and {steps.get(self.claim.schedule, 'step')} that the claim allows"
        return everything + (f", with {' and '.join(self.restrictions)}" if self.restrictions else "")

    def check(self) -> None:
        for claim, cell, conditions in cells_of_cases(restricted(self.claim, self.restrictions), self.cover):
            if cell is not None:
                check_solution(derive(claim, cell.plan, conditions), cell.solution)
            elif not has_no_point(claim, conditions):
                raise InvalidEvidence("a part of the parameters has no proof")

    def text(self) -> str:
        claim = self.claim
        method = store_method(claim.method, named=isinstance(claim.text.method, str))
        stored = _File(
            name=claim.name, claim=claim.text, method=method, restrictions=self.restrictions, cover=self.cover
        )
        return json.dumps(stored.model_dump(mode="json"), ensure_ascii=False)


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["shufflecheck-whole-proof"] = "shufflecheck-whole-proof"
    version: Literal[1] = 1
    name: str
    claim: ClaimText
    method: NamedLines | None
    restrictions: tuple[str, ...]
    cover: Cases | Cell | Split | None


def replay_whole_proof(data: Mapping[str, object]) -> WholeProof:
    """Reads a file's contents and checks them with no solver. Raises `InvalidEvidence` unless they prove their
    claim."""
    try:
        stored = validated(_File, data)
        claim = make_claim(stored.claim.model_dump(), stored.name, method=load_method(stored.method))
        proof = WholeProof(claim, stored.cover, stored.restrictions)
        proof.check()
    except (InputError, InvalidEvidence, ValueError, LookupError, ZeroDivisionError, RecursionError) as error:
        raise InvalidEvidence(f"the proof does not re-check: {error}") from None
    return proof
