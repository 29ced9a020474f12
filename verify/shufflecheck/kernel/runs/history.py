"""A claim on all the paths of a run at once.

The expectation of an expression is its value on each path, weighted by that path's probability. An assumption that
speaks of the run must hold on every path."""

from collections.abc import Callable, Iterable
from typing import Generic, cast

import numpy as np

from shufflecheck.kernel.runs.clock import Clock, OutsideRun, Time
from shufflecheck.kernel.runs.paths import Paths, all_paths
from shufflecheck.kernel.runs.stepping import N, Stepper
from shufflecheck.language.arithmetic import RIGOROUS, Exact, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope, table_entry
from shufflecheck.language.expr import EVERY_COMPONENT, Past, nodes
from shufflecheck.language.formula import Inequality
from shufflecheck.language.program import State
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported


def clock_of(setting: Setting) -> Clock:
    """The run goes as far as the two sides look, or to its end if an assumption speaks of it."""
    whole = any(inequality.on_the_run for inequality in setting.claim.inequalities)
    return Clock(setting.plan, setting.n, setting.ticks if whole else setting.reach)


def interchangeable(problem: Problem, claim: Claim) -> list[int]:
    """How many components follow one another that neither the problem nor the claim tells apart.

    One path then stands for all its renumberings, so only what they leave alone has the right expectation. That is so
    of a whole side, but not of an inner Expect(p(t)[j]): the entries of identical components differ on a path."""
    if not claim.symmetric or (claim.method.tables and "Expect" in claim.words):
        return [1] * problem.n
    return problem.counts


def paths_of(problem: Problem, claim: Claim, clock: Clock) -> Paths:
    return all_paths(clock, interchangeable(problem, claim), tables=bool(claim.method.tables))


def looks_inside_epochs(claim: Claim) -> bool:
    parts = [*nodes(claim.quantity.expr), *nodes(claim.bound.expr)]
    parts += [node for inequality in claim.inequalities for node in inequality.nodes]
    return any(isinstance(node, Past) and node.inner is not None for node in parts)


class History(Generic[N]):
    """Runs the method along the paths, unless it is given the `states` of that run."""

    def __init__(
        self, setting: Setting, stepper: Stepper[N], paths: Paths, states: Iterable[tuple[Time, State[N]]] | None = None
    ) -> None:
        self._stepper: Stepper[N] = stepper
        self._paths = paths
        self._clock = stepper.clock
        spacing = 1 if looks_inside_epochs(setting.claim) else self._clock.per_tick
        run = stepper.states(paths) if states is None else states
        self.states: dict[Time, State[N]] = {time: state for time, state in run if time.steps % spacing == 0}
        self._probabilities = paths.probabilities(stepper.exact)[:, None]
        of_the_run: dict[str, Callable[..., N]] = {PAST: self._past, "pick": self._pick, "Expect": self._expect}
        self.scope: Scope[N] = setting.scope(stepper.arithmetic).with_oracles({**stepper.scope.oracles, **of_the_run})
        """In it, an expression has its value on every path."""

    def mean(self, scalar: N) -> N:
        """The expectation of a scalar, as one number."""
        return cast(N, np.ravel(self._expect(scalar))[0])

    def _expect(self, value: N) -> N:
        if np.ndim(value) < 2:
            return value
        return cast(N, (self._probabilities * value).sum(axis=0))

    def _past(self, slot: str, tick: N, inner: N | None, entry: N | None) -> N:
        arithmetic = self._stepper.arithmetic
        time = self._clock.time(arithmetic.whole(tick), None if inner is None else arithmetic.whole(inner))
        value = self.states[time][slot]
        if not isinstance(value, tuple):
            return value
        assert entry is not None
        return arithmetic.choose(entry, lambda position: table_entry(value, position))

    def _pick(self, epochs: N, inner: N) -> N:
        whole = self._stepper.arithmetic.whole
        if whole(inner) < 1:
            raise Undefined("pick counts the steps of an epoch from 1")
        k = self._clock.time(whole(epochs), whole(inner)).steps
        component = self._stepper.component(self._stepper.batch(self._paths, k))
        if component is None:
            raise Unsupported("pick is one component, so it has no meaning with a batch")
        return component


def fails_on_the_run(inequality: Inequality, setting: Setting, scope: Scope[Exact]) -> bool:
    """False only if it certainly holds on every path, for every component and every tick t that it fits the run at."""
    if inequality.points:
        raise Unsupported(f"{inequality.text} speaks both of the run and of every point")
    tested = False
    for t in range(setting.ticks + 1 if inequality.every_tick else 1):
        for j in range(1, setting.n + 1 if inequality.every_component else 2):
            check_time()
            here = scope.with_indices({"t": RIGOROUS.number(t), EVERY_COMPONENT: RIGOROUS.number(j)})
            try:
                small, large = inequality.small.rigorous(here), inequality.large.rigorous(here)
            except OutsideRun:
                continue
            if not inequality.certainly(small, large):
                return True
            tested = True
    return not tested
