"""Helpers for your own pytest and hypothesis tests."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import strategies as st

from shufflecheck.catalog import ProblemLike
from shufflecheck.checks.check import check
from shufflecheck.checks.result import CheckResult
from shufflecheck.conformance import assert_implements
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.methods import Order, Plan, Schedule
from shufflecheck.search import witness
from shufflecheck.search.drawing import genomes
from shufflecheck.search.falsify import SearchResult, search, summary
from shufflecheck.search.fitting import Pins
from shufflecheck.search.rounds import concluded
from shufflecheck.search.trial import SUSPECT, Judge, Trial
from shufflecheck_problems import strategies
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame

__all__ = ["Case", "assert_bound", "assert_holds", "assert_implements", "assert_survives", "cases", "strategies"]


@dataclass(frozen=True, repr=False)
class Case:
    """An instance and parameters that meet a claim's assumptions and requirements."""

    judge: Judge
    trial: Trial

    @property
    def problem(self) -> Piecewise:
        return witness.instance(self.judge.claim, self.trial.genome, True)

    def __repr__(self) -> str:
        shape, n, plan = self.trial.genome["shape"], self.trial.setting.n, self.trial.setting.plan
        return f"<{shape}: n = {n}, T = {plan.epochs}, eta = {plan.schedule.eta:.3g}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def cases(claim: ClaimLike) -> st.SearchStrategy[Case]:
    """A hypothesis strategy over all that the claim quantifies over."""
    from shufflecheck.engines.sampling import stepper

    judge = Judge(load_claim(claim), Pins())
    shapes = witness.shapes_for(judge.claim)
    # Compiling now keeps it out of hypothesis's deadlines.
    with suppress(Unsupported):
        line = (
            PiecewiseGame([[1]], [0], (0, 0), curvature=1, response=0) if judge.claim.game else Piecewise([[1]], [0], 0)
        )
        machine = stepper(line, Plan(judge.claim.method, Order("ig"), Schedule("constant", 1.0), 1))
        machine.advance(machine.start(range(1)), range(1), range(1))
    trials: st.SearchStrategy[Any] = genomes(judge.claim, shapes).map(judge).filter(bool)
    return trials.map(lambda trial: Case(judge, trial))


def assert_bound(case: Case) -> None:
    """Steers hypothesis towards the bound, and fails only on a violation that is confirmed exactly."""
    __tracebackhide__ = True
    if hypothesis.currently_in_test_context():
        hypothesis.target(case.trial.score, label=f"log(value/bound) of {case.judge.claim.name}")
    if (
        case.trial.score > SUSPECT
        and (found := concluded(Judge(case.judge.claim, Pins()), "", case.trial)).counterexample
    ):
        raise AssertionError(str(summary(case.judge.claim, Pins(), [found])))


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
