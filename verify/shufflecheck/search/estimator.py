"""Which engine evaluates a trial, and how far a trial must be reduced for one to afford it."""

import math
from contextlib import suppress
from dataclasses import replace

from shufflecheck.language.expr import Series, nodes
from shufflecheck.language.setting import Setting
from shufflecheck.search import estimates
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.costs import Size
from shufflecheck.search.demands import Demands
from shufflecheck.search.estimates import Estimate
from shufflecheck.search.families.base import Family
from shufflecheck.search.fitting import Fit
from shufflecheck.search.sides import balanced, without_progress
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

_BEFORE_MOMENTS, _BEFORE_COMPILING = 4e-4, 1.6e-3
"""A run that takes fewer seconds than this is interpreted at once."""
_FEW_HORIZONS, _MANY_HORIZONS = 12, 240


class Estimator:
    """With a `seed`, the expectation over too many paths is estimated from a sample, the same for every trial."""

    def __init__(self, demands: Demands, *, seed: int | None, compiles: bool) -> None:
        self.claim = balanced(demands.claim)
        self._demands, self._seed = demands, seed
        # Only an interpreted run is tested against an assumption that speaks of it.
        self._moments = not any(inequality.on_the_run for inequality in self.claim.written_out)
        self.compiles = compiles and self._moments
        self._horizons = _MANY_HORIZONS
        if without_progress(self.claim) is None:
            self._horizons = 1
        elif any(isinstance(node, Series) for node in nodes(self.claim.bound.expr)):
            self._horizons = _FEW_HORIZONS  # the sum is taken anew for each

    def balanced(self, setting: Setting) -> Setting:
        return setting if self.claim is setting.claim else replace(setting, claim=self.claim)

    def estimate(self, problem: Problem, setting: Setting, budget: float) -> Estimate | None:
        """By the cheapest exact expectation, or else from a sample. None if it would cost more than `budget`."""
        setting = self.balanced(setting)
        size = Size.of(problem, setting)
        interpreting = size.enumerated_seconds(compiled=False)
        if self._moments and interpreting > _BEFORE_MOMENTS:
            by_moments = estimates.by_moments(problem, setting, min(budget, interpreting))
            if isinstance(by_moments, Estimate):
                return by_moments
        if self.compiles and interpreting > _BEFORE_COMPILING:
            with suppress(Unsupported):
                return self._compiled(problem, setting, size, budget)
        if interpreting <= budget:
            return estimates.interpreted(problem, setting, interpreting)
        return None

    def _compiled(self, problem: Problem, setting: Setting, size: Size, budget: float) -> Estimate | None:
        seconds = size.enumerated_seconds(compiled=True)
        if seconds <= budget:
            return estimates.compiled(problem, setting, seconds, horizons=self._horizons)
        seconds = size.compiled_seconds(size.sample)
        if self._seed is not None and size.paths > 1 and seconds <= budget:
            return estimates.sampled(problem, setting, seconds, size.sample, self._seed)
        return None

    def _affordable(self, size: Size, budget: float) -> bool:
        if self._seed is not None and self.compiles and size.compiled_seconds(size.sample) <= budget:
            return True
        return size.enumerated_seconds(compiled=self.compiles) <= budget

    def smaller(self, family: Family, found: Fit, budget: float) -> Candidate:
        """The candidate, with sizes that an engine is likely to afford."""
        least_n, least_T = self._demands.sizes["n"][0], self._demands.sizes["T"][0]
        size = Size.of(found.problem, found.setting)
        if family.quadratic and self._moments and estimates.by_moments(found.problem, found.setting, 0) != math.inf:
            # Moments cost more with T only if the steps vary.
            if not found.setting.schedule.constant and max(least_T, 16) < size.T:
                return found.candidate | {"T": max(size.T // 4, least_T)}
            if found.candidate.get("b", 1) > 8:
                return found.candidate | {"b": math.isqrt(size.batch), "n": max(size.n // 2, least_n)}
            if size.n > 2 * max(least_n, 4):
                return found.candidate | {"n": max(math.isqrt(size.n), size.n // 8, least_n)}
        usual_n = max(least_n, family.least_n, 2)
        while reduced := size.reduced(usual_n, least_T) or size.reduced(least_n, least_T):
            size = reduced
            if self._affordable(size, budget):
                break
        return found.candidate | {"n": size.n, "T": size.T}
