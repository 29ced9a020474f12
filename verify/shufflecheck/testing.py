"""Helpers for your own pytest and hypothesis tests."""

import itertools
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from shufflecheck.catalog import ProblemLike
from shufflecheck.checks.check import check
from shufflecheck.checks.result import CheckResult
from shufflecheck.conformance import assert_implements
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.search import space
from shufflecheck.search.confirming import examine
from shufflecheck.search.demands import Demands, Pins
from shufflecheck.search.falsify import SearchResult, search
from shufflecheck.search.strategies import trials
from shufflecheck.search.summary import refuted_by
from shufflecheck.search.trial import SUSPECT, Judge, Trial
from shufflecheck_problems import strategies
from shufflecheck_problems.base import Problem

__all__ = ["Case", "assert_bound", "assert_holds", "assert_implements", "assert_survives", "cases", "strategies"]


@dataclass(frozen=True, repr=False)
class Case:
    """An instance and parameters that meet a claim's assumptions and requirements."""

    judge: Judge
    trial: Trial

    @property
    def problem(self) -> Problem:
        return space.instance(self.judge.demands, self.trial.family, self.trial.candidate, exact=True)

    def __repr__(self) -> str:
        setting = self.trial.fit.setting
        return f"<{self.trial.family.description}: n = {setting.n}, T = {setting.T}, eta = {setting.values['eta']:.3g}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def cases(claim: ClaimLike) -> st.SearchStrategy[Case]:
    """A hypothesis strategy over all that the claim quantifies over."""
    # Compiling a loop would break hypothesis's deadlines.
    judge = Judge(Demands(load_claim(claim), Pins()), compiles=False)
    return trials(judge).map(lambda trial: Case(judge, trial))


def _steer(score: float, label: str) -> None:
    """Hypothesis takes each label once in a test, so further cases of one claim are numbered."""
    for number in itertools.count(1):
        with suppress(InvalidArgument):
            hypothesis.target(score, label=f"{label}, case {number}")
            return


def assert_bound(case: Case) -> None:
    """Steers hypothesis towards the bound, and fails only on a violation that is confirmed exactly."""
    __tracebackhide__ = True
    claim = case.judge.demands.claim
    if hypothesis.currently_in_test_context():
        _steer(case.trial.score, f"log(value/bound) of {claim.name}")
    if case.trial.score > SUSPECT and (found := examine(case.judge, case.trial, attempt=1).counterexample):
        raise AssertionError(str(refuted_by(claim, found, 1)))


def assert_survives(claim: ClaimLike, *, rounds: int = 25, seed: int = 0) -> SearchResult:
    """A repeatable search, which is stronger than `cases` for the same time."""
    __tracebackhide__ = True
    result = search(load_claim(claim), rounds=rounds, seed=seed)
    if result.verdict != "survived":
        raise AssertionError(str(result))
    return result


def assert_holds(claim: ClaimLike, problem: ProblemLike, **options: Any) -> CheckResult:
    """`check`, with its options. Inapplicable and inconclusive are not passes."""
    __tracebackhide__ = True
    result = check(claim, problem, **options)
    if result.verdict not in ("holds", "survived"):
        raise AssertionError(str(result))
    return result
