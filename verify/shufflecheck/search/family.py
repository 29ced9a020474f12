"""Searching a user's own family of problems, with `check` as the judge."""

import inspect
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from hypothesis import strategies as st

from shufflecheck.checks.check import check
from shufflecheck.checks.result import CheckResult
from shufflecheck.checks.setting import Choices, Inapplicable, default_plan
from shufflecheck.engines.exact import Exact
from shufflecheck.library import Claim
from shufflecheck.plugins import is_reference, load_reference
from shufflecheck.search.counterexample import Instance, confirm
from shufflecheck.search.drawing import run_targeted
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, round_down

Family: TypeAlias = str | Problem | st.SearchStrategy[Problem] | Callable[..., Problem]
_EPOCHS = (1, 2, 3, 10, 30, 100, 10**4, 10**7)
_MOST_STEPPED = 300
_EXAMPLES = 40


def _strategy(family: Family) -> st.SearchStrategy[Any]:
    named: Any = load_reference(str(family)) if is_reference(family) else family
    if isinstance(named, st.SearchStrategy):
        return named
    if isinstance(named, Problem):
        return st.just(named)
    if not callable(named):
        raise InputError("a family is a function of a seed, or a hypothesis strategy, that gives problems")
    return st.integers(0, 2**20).map(named) if inspect.signature(named).parameters else st.builds(named)


class FamilySearch:
    """Varies the member, T, the step and β, and with `check`, the order."""

    def __init__(self, claim: Claim, family: Family, fixed: dict[str, Real]) -> None:
        self._claim, self._family, self._fixed = claim, _strategy(family), fixed
        self.tried, self.feasible, self.reason = 0, 0, ""
        self.worst: CheckResult | None = None
        self.counterexample: Instance | None = None

    def _jumps(self, problem: Problem) -> bool:
        """Whether many epochs cost no more than a few."""
        with suppress(InputError, Inapplicable):
            plan = default_plan(self._claim, problem.n, Choices(_EPOCHS[-1]))
            certified = not any(map(problem.certificate.failure, self._claim.assume))
            field = problem.affine(False)
            return certified and field is not None and not field.valid and Exact(problem, plan).seconds() < 0.05
        return False

    def _check(self, problem: Problem, epochs: int, beta: Real, boldness: float) -> CheckResult:
        values = ({"beta": beta} if self._claim.has_momentum else {}) | self._fixed
        if epochs > _MOST_STEPPED and not self._jumps(problem):
            epochs = _MOST_STEPPED
        epochs = max(epochs, 1 + (self._claim.schedule == "cosine"))
        result = check(self._claim, problem, epochs=epochs, set=values)
        if boldness == 1 or result.setting is None or "eta" in values:
            return result
        eta = round_down(result.setting.plan.schedule.eta * boldness, 2)
        return check(self._claim, problem, epochs=epochs, set={**values, "eta": eta})

    def _score(self, problem: Problem, epochs: int, beta: Real, boldness: float) -> float | None:
        if not isinstance(problem, Problem):
            raise InputError(f"the family gave a {type(problem).__name__}, not a Problem")
        result = self._check(problem, epochs, beta, boldness)
        self.tried += 1
        if result.setting is None:
            self.reason = result.note
            return None
        self.feasible += 1
        if self.worst is None or _size(result) > _size(self.worst):
            self.worst = result
        if result.verdict == "refuted":
            shorter = (self._check(problem, fewer, beta, boldness) for fewer in _EPOCHS if fewer < epochs)
            setting = next((r for r in shorter if r.verdict == "refuted"), result).setting
            with suppress(Inapplicable):
                instance = confirm(self._claim, problem, setting or result.setting)
                self.counterexample = instance if instance.refutes else None
        return math.log(min(max(_size(result)[1], 1e-300), 1e300))

    def run(self, seed: int, rounds: int | None, deadline: float) -> None:
        choices = map(st.sampled_from, (_EPOCHS, (0.0, 0.5, 0.9), (1.0, 0.3, 0.1, 0.01)))
        strategy, done = st.tuples(self._family, *choices), 0

        def going() -> bool:
            return self.counterexample is None and (not self.tried or time.monotonic() < deadline)

        while going() and done != rounds:
            run_targeted(strategy, lambda drawn: self._score(*drawn) if going() else None, _EXAMPLES, seed + done)
            done += 1


def _size(result: CheckResult) -> tuple[bool, float]:
    """For ranking: a refutation first, then by ratio."""
    above = result.value is not None and result.bound is not None and result.value > result.bound
    ratio = result.ratio if result.ratio is not None and not math.isnan(result.ratio) else math.inf if above else 0.0
    return result.verdict == "refuted", ratio
