"""The reference run: a method's own lines, step by step, with the problem's own gradients.

All paths run at once. A vector has the shape (paths, d) and a scalar (paths, 1); what is the same on all paths may
lack the first axis. The numbers are float64, or rationals and balls that certainly contain the true values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Generic, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from shufflecheck.kernel.oracles import Oracles
from shufflecheck.kernel.runs.clock import Clock, Time
from shufflecheck.kernel.runs.paths import Paths
from shufflecheck.language.arithmetic import RIGOROUS, Arithmetic, Exact, Float
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.method import program_of
from shufflecheck.language.program import Interpreter, State, Tick
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import balls, lift

N = TypeVar("N", Float, Exact)


class Lines(Protocol[N]):
    """What runs a method: an `Interpreter`, or in floats a user's own code."""

    def start(self, point: tuple[N, ...], scope: Scope[N], first: Tick[N]) -> State[N]: ...

    def step(self, state: State[N], scope: Scope[N], tick: Tick[N]) -> State[N]: ...

    def end_epoch(self, state: State[N], scope: Scope[N], last: Tick[N]) -> State[N]: ...


class Stepper(Generic[N]):
    """With `in_balls`, rationals become balls from the start. That is faster, but can never show an equality."""

    def __init__(
        self,
        problem: Problem,
        clock: Clock,
        arithmetic: Arithmetic[N],
        *,
        in_balls: bool = False,
        lines: Lines[N] | None = None,
    ) -> None:
        self.problem = problem
        self.clock = clock
        self.arithmetic: Arithmetic[N] = arithmetic
        self.exact = arithmetic is RIGOROUS
        self._in_balls = in_balls
        self._lines: Lines[N] = lines or Interpreter(program_of(clock.plan.method), arithmetic)
        self._oracles: Oracles[N] = Oracles(problem, arithmetic, batched=True)
        scope = clock.scope(arithmetic).with_oracles(self._oracles.words())
        self.scope: Scope[N] = replace(scope, names={"d": arithmetic.number(problem.d), **scope.names})

    def start(self) -> State[N]:
        point = lift(self.problem.start, self.exact)
        if self._in_balls:
            point = balls(point)
        blocks = tuple(cast(N, point[block]) for block in self.problem.blocks)
        return self._lines.start(blocks, self.scope, self.clock.tick(1, self.scope, self.arithmetic))

    def step(self, state: State[N], k: int, batch: NDArray[np.int64]) -> State[N]:
        """The last axis of `batch` lists the components of step k, counted from 0."""
        scope = replace(self.scope, oracles={**self.scope.oracles, **self._oracles.of_batch(batch)})
        tick = self.clock.tick(k, scope, self.arithmetic, self.component(batch))
        return self._shortened(self._lines.step(state, scope, tick))

    def end_epoch(self, state: State[N], k: int) -> State[N]:
        """After step k."""
        return self._lines.end_epoch(state, self.scope, self.clock.tick(k, self.scope, self.arithmetic))

    def states(self, paths: Paths) -> Iterator[tuple[Time, State[N]]]:
        """The whole run."""
        state = self.start()
        yield Time(0), state
        for k in range(1, self.clock.steps + 1):
            check_time()
            state = self.step(state, k, self.batch(paths, k))
            if k % self.clock.per_epoch == 0:
                yield Time(k, settled=False), state
                state = self.end_epoch(state, k)
            yield Time(k), state

    def batch(self, paths: Paths, k: int) -> NDArray[np.int64]:
        """A single path needs no axis."""
        rows = paths.batch(self.clock, k)
        return rows if len(rows) > 1 else cast(NDArray[np.int64], rows[0])

    def component(self, batch: NDArray[np.int64]) -> N | None:
        """The number, from 1, of a batch's only component."""
        if batch.shape[-1] > 1:
            return None
        if batch.ndim == 1:
            return self.arithmetic.number(int(batch[0]) + 1)
        return cast(N, lift(batch + 1, self.exact))

    def _shortened(self, state: State[N]) -> State[N]:
        if self._in_balls or not self.exact:
            return state
        shortened = self.arithmetic.shortened
        return {name: value if isinstance(value, tuple) else shortened(value) for name, value in state.items()}
