"""The plain engine: a method's own definition on float64 arrays, or on rationals and intervals."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Arithmetic
from shufflecheck.methods import Plan, State
from shufflecheck.methods.formulas import with_arithmetic
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, lift, to_arb


class Reference:
    """With `RIGOROUS` it computes in rationals as long as it can, or with `balls` in intervals throughout."""

    def __init__(self, problem: Problem, plan: Plan, arithmetic: Arithmetic = FLOATS, *, balls: bool = False) -> None:
        self._problem, self._plan, self._arithmetic = problem, plan, arithmetic
        self._exact, self._balls = arithmetic is RIGOROUS, balls
        self._method = with_arithmetic(plan.method, RIGOROUS) if self._exact else plan.method
        self._start = lift(problem.start, self._exact)
        self.step_of = plan.schedule.function(plan.epochs, arithmetic)
        self.reach = 0.0
        """In floats, the farthest from the start that a gradient was taken or an epoch ended."""

    def start(self) -> State:
        start = np.frompyfunc(to_arb, 1, 1)(self._start) if self._balls else self._start.copy()
        return self._method.init(*(start[block] for block in self._problem.blocks))

    def point(self, state: State) -> Array:
        return self._visit([getattr(state, name) for name in self._method.iterates])

    def _visit(self, blocks: Sequence[Array]) -> Array:
        z = np.concatenate(blocks)
        if not self._exact:
            offset = z - self._start
            self.reach = max(self.reach, math.sqrt(offset @ offset))
        return z

    def epoch(self, state: State, indices: Sequence[int] | Array, t: int) -> State:
        """The state after epoch `t`, counted from 1, which visits `indices`."""
        problem, plan = self._problem, self._plan
        eta, earlier = self.step_of(self._arithmetic.number(t)), (t - 1) * math.ceil(problem.n / plan.batch)
        for k, first in enumerate(range(0, problem.n, plan.batch), earlier + 1):
            batch = indices[first : first + plan.batch]

            def grad(*point: Array, batch: Any = batch) -> Any:
                z = self._visit(point)
                g = problem.gradient(batch[0], z)
                if len(batch) > 1:
                    g = sum((problem.gradient(i, z) for i in batch[1:]), g) / len(batch)
                return tuple(g[block] for block in problem.blocks) if problem.game else g

            hyper = plan.hyper(self._arithmetic, eta, len(batch), problem.n, k)
            state = self._method.step(state, grad, hyper)
        return self._method.end_epoch(state, hyper)

    def trajectory(self, orders: Iterable[Sequence[int] | Array]) -> Iterator[Array]:
        """The start, and the point after each epoch of `orders`."""
        state = self.start()
        yield self.point(state)
        for t, indices in enumerate(orders, 1):
            state = self.epoch(state, indices, t)
            yield self.point(state)
