"""Searching a user's own family of problems, with `check` as the judge.

It varies the member, T, the step and β. `check` tries the orders."""

import inspect
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import hypothesis
from hypothesis import strategies as st

from shufflecheck.checks.check import check
from shufflecheck.checks.result import CheckResult
from shufflecheck.engines.choice import ByMoments, confirm
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.setting import Inapplicable
from shufflecheck.plugins import is_reference, load_reference
from shufflecheck.search.demands import Pins
from shufflecheck.search.result import SearchResult
from shufflecheck.search.summary import refuted
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, round_down

OwnFamily: TypeAlias = str | Problem | st.SearchStrategy[Problem] | Callable[..., Problem]
_HORIZONS = (1, 2, 3, 10, 30, 100, 10**4, 10**7)
_MOMENTA = (0.0, 0.5, 0.9)
_SHARES_OF_THE_STEP = (1.0, 0.3, 0.1, 0.01)
_MOST_STEPPED = 300
_EXAMPLES = 40
"""In a round."""


def _strategy(family: OwnFamily) -> st.SearchStrategy[object]:
    named: object = load_reference(str(family)) if is_reference(family) else family
    if isinstance(named, st.SearchStrategy):
        return named
    if isinstance(named, Problem):
        return st.just(named)
    if not callable(named):
        raise InputError("a family is a function of a seed, or a hypothesis strategy, that gives problems")
    if inspect.signature(named).parameters:
        return st.integers(0, 2**20).map(named)
    return st.builds(named)


def _rank(result: CheckResult) -> tuple[bool, float]:
    """A refutation first, and then by ratio."""
    if result.ratio is not None and not math.isnan(result.ratio):
        return result.verdict == "refuted", result.ratio
    above = result.value is not None and result.bound is not None and result.value > result.bound
    return result.verdict == "refuted", math.inf if above else 0.0


class _Search:
    def __init__(self, claim: Claim, pins: Pins) -> None:
        self.claim, self.pins = claim, pins
        self.tried = self.admissible = 0
        self.reason = ""
        self.worst: CheckResult | None = None
        self.counterexample: Instance | None = None

    def _takes_long_runs(self, problem: Problem, values: dict[str, Real]) -> bool:
        """Whether many ticks cost no more than a few."""
        short = check(self.claim, problem, epochs=2, set=values)
        with suppress(InputError, Inapplicable):
            if short.setting is not None and (field := problem.affine_piece(False)) is not None and not field.valid:
                engine = ByMoments(problem, short.setting.with_values(T=_HORIZONS[-1]))
                engine.require_supported("floats")
                return engine.seconds("floats") < 0.05
        return False

    def _check(self, problem: Problem, T: int, beta: Real, share: float) -> CheckResult:
        values = {"beta": beta} if self.claim.has_momentum and "beta" not in self.claim.solutions().defined else {}
        values |= self.pins.values
        if "T" in values:
            T = int(values.pop("T"))
        elif T > _MOST_STEPPED and not self._takes_long_runs(problem, values):
            T = _MOST_STEPPED
        T = max(T, 1 + (self.claim.schedule == "cosine"))
        result = check(self.claim, problem, epochs=T, set=values)
        if share == 1 or result.setting is None or values.keys() & {"eta", "lr"}:
            return result
        eta = round_down(result.setting.schedule.eta * share, 2)
        smaller = check(self.claim, problem, epochs=T, set={**values, "eta": eta})
        return result if smaller.setting is None else smaller

    def _confirm(self, problem: Problem, result: CheckResult) -> None:
        with suppress(Inapplicable):
            assert result.setting is not None
            instance = confirm(problem, result.setting)
            if instance.refutes:
                self.counterexample = instance

    def _score(self, problem: object, T: int, beta: Real, share: float) -> float | None:
        if not isinstance(problem, Problem):
            raise InputError(f"the family gave a {type(problem).__name__}, not a Problem")
        result = self._check(problem, T, beta, share)
        self.tried += 1
        if result.setting is None:
            self.reason = result.note
            return None
        self.admissible += 1
        if self.worst is None or _rank(result) > _rank(self.worst):
            self.worst = result
        if result.verdict == "refuted":
            # It is confirmed before it is shortened, so that it is not lost if the time runs out.
            self._confirm(problem, result)
            shorter = (self._check(problem, fewer, beta, share) for fewer in _HORIZONS if fewer < T)
            if shortest := next((each for each in shorter if each.verdict == "refuted"), None):
                self._confirm(problem, shortest)
        return math.log(min(max(_rank(result)[1], 1e-300), 1e300))

    @property
    def over(self) -> bool:
        return self.counterexample is not None or seconds_left() < 0

    def one_round(self, family: st.SearchStrategy[object], seed: int) -> None:
        """Hypothesis steers towards high scores."""

        @hypothesis.seed(seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=_EXAMPLES,
            deadline=None,
            database=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(family, *map(st.sampled_from, (_HORIZONS, _MOMENTA, _SHARES_OF_THE_STEP)))
        def explore(problem: object, T: int, beta: float, share: float) -> None:
            with suppress(OutOfTime):
                if not self.over and (score := self._score(problem, T, beta, share)) is not None:
                    hypothesis.target(score)

        explore()

    def result(self) -> SearchResult:
        claim, worst = self.claim, self.worst
        if self.counterexample is not None:
            return refuted(claim, self.counterexample, self.tried)
        if not self.tried:
            return SearchResult(claim, "inconclusive", None, None, "The time ran out before a problem was checked.")
        if worst is None:
            return SearchResult(claim, "inapplicable", None, None, self.reason, self.tried)
        searched = f"Searched {self.admissible:,} settings on your family. The worst was:\n{worst}"
        doubtful = worst.verdict in ("refuted", "inconclusive") and not (worst.ratio or 0) <= 1
        return SearchResult(claim, "inconclusive" if doubtful else "survived", worst.ratio, None, searched, self.tried)


def search_own_family(
    claim: Claim, family: OwnFamily, pins: Pins, *, rounds: int | None, seconds: float, seed: int
) -> SearchResult:
    search, strategy = _Search(claim, pins), _strategy(family)
    with time_limit(seconds):
        for index in itertools.islice(itertools.count(), rounds):
            if search.over:
                break
            search.one_round(strategy, seed + index)
    return search.result()
