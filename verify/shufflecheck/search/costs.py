"""Roughly what a trial costs, in seconds but from sizes alone, so that a search is the same on every machine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from shufflecheck.engines.costs import path_count
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Expr, Name, Series, children, nodes
from shufflecheck.language.method import program_of
from shufflecheck.language.plan import Plan
from shufflecheck.language.setting import Setting
from shufflecheck.language.words import is_static
from shufflecheck_problems.base import Problem
from shufflecheck_problems.copies import Copies
from shufflecheck_problems.rational_quadratic import QuadraticKinds
from shufflecheck_problems.regularised import Regularised

SECONDS_TO_FIT = 7e-4
_SECONDS_A_CALLBACK = 4e-5
_MOST_PATHS = 300


def _series_in(expr: Expr, over_n: int, over_T: int) -> Iterator[tuple[int, int]]:
    if is_static(expr):
        return
    if isinstance(expr, Series):
        over_components = Name("n") in nodes(expr.last)
        over_n, over_T = over_n + over_components, over_T + (not over_components)
        yield over_n, over_T
    for child in children(expr):
        yield from _series_in(child, over_n, over_T)


@lru_cache(maxsize=64)
def _nesting(claim: Claim) -> list[tuple[int, int]]:
    """For each series that speaks of the run, the powers of n and of T in how often its term is evaluated.

    An assumption about the run is tested for each component and at each tick, so it counts as such a series."""
    found = [*_series_in(claim.quantity.expr, 0, 0), *_series_in(claim.bound.expr, 0, 0)]
    for inequality in claim.written_out:
        if inequality.on_the_run:
            powers = int(inequality.every_component), int(inequality.every_tick)
            for side in (inequality.small, inequality.large):
                found += [powers, *_series_in(side.expr, *powers)]
    return found


def _calls_back(problem: Problem, claim: Claim) -> bool:
    """Only the quadratics have compiled values. Copies of a game have no compiled gradient, and all others do."""
    if isinstance(problem, Copies) and problem.game:
        return True
    if isinstance(problem, Regularised | Copies):
        return _calls_back(problem.base, claim)
    asks_for_values = program_of(claim.method).words & {"f", "F", "f_xy", "F_xy"}
    return bool(asks_for_values) and not isinstance(problem, QuadraticKinds)


@dataclass(frozen=True)
class Size:
    """Of a run. `shares` are those of the kinds."""

    claim: Claim
    plan: Plan
    n: int
    T: int
    d: int
    shares: tuple[float, ...]
    calls_back: bool = False
    """Whether a compiled run has to ask the problem's own Python at each step."""

    @classmethod
    def of(cls, problem: Problem, setting: Setting) -> "Size":
        shares = tuple(count / problem.n for count in problem.counts)
        calls_back = _calls_back(problem, setting.claim)
        return cls(setting.claim, setting.plan, problem.n, setting.T, problem.d, shares, calls_back)

    @property
    def batch(self) -> int:
        return self.plan.batch

    @property
    def steps(self) -> int:
        return self.T if self.claim.clock == "steps" else self.T * -(-self.n // self.batch)

    @property
    def draws(self) -> int:
        return self.steps * self.batch

    @property
    def terms(self) -> int:
        return sum(self.n**over_n * self.T**over_T for over_n, over_T in _nesting(self.claim))

    @cached_property
    def paths(self) -> float:
        claim = self.claim
        if not claim.order.random:
            return 1
        counts = [max(round(share * self.n), 1) for share in self.shares[: self.n]]
        if not claim.symmetric:
            counts = [1] * min(self.n, 300)
        return path_count(Clock(self.plan, self.n, self.T), counts, tables=bool(claim.method.tables))

    @property
    def sample(self) -> int:
        """How many paths a trial samples. A long run varies less from path to path, and costs more."""
        return int(min(max(2e5 // self.draws, 4), 256))

    def interpreted_seconds(self, paths: float) -> float:
        """With NumPy, all the paths at once."""
        claim = self.claim
        operation = 1.2e-5 + 2e-8 * paths * self.d * self.batch
        per_step = 2 + (2 * self.n if claim.method.tables else 0)
        return operation * (self.steps * per_step + 2 * self.terms) + 1e-8 * self.n

    def enumerated_seconds(self, *, compiled: bool) -> float:
        paths = self.paths
        if paths > _MOST_PATHS:
            return math.inf
        interpreted = self.interpreted_seconds(paths)
        running = min(interpreted, self.compiled_seconds(paths)) if compiled else interpreted
        return self._listing_seconds() + running

    def _listing_seconds(self) -> float:
        """The paths grow one draw at a time, and half of a batch has more mixtures of kinds than all of it."""
        kinds = min(len(self.shares), self.n)
        if not self.claim.order.random or (kinds == 1 and self.paths == 1):
            return 0.0
        mixtures = min(math.comb(self.batch // 2 + kinds - 1, kinds - 1), 10**9)
        drawing = self.draws * max(self.paths / 4, mixtures) * 2e-8 * (self.n + self.batch)
        # Each epoch copies every path, and under one shuffle the paths stay few however long the run is.
        copying = self.paths * self.draws * (self.draws / self.n) * 2e-9
        return drawing + copying

    def compiled_seconds(self, paths: float) -> float:
        draw = 1.5e-8 * self.d + _SECONDS_A_CALLBACK * self.calls_back
        path = 2e-6 + draw * self.draws + 1e-7 * self.d * self.terms + 3e-9 * self.n
        return 1e-3 + paths * path + 5e-8 * self.T

    def reduced(self, least_n: int, least_T: int) -> "Size | None":
        """With less of the larger of n and T. None if neither can be less."""
        factor = 2 if self.draws < 3e5 else 4
        shorter, fewer = max(self.T // factor, least_T), max(self.n // factor, least_n, self.batch)
        if self.T <= 8:
            shorter = max(self.T - 1, least_T)
        if shorter < self.T and (self.n <= self.T or fewer >= self.n):
            return replace(self, T=shorter)
        if fewer < self.n:
            return replace(self, n=fewer)
        return None
