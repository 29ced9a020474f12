"""A claim's two sides, from the moments of its run.

E⟨Σ A_s u_s, Σ B_t u_t⟩ takes one pass through the times: carry the cross moments of u with what each sum has gathered
so far, and at each time add the products with the new terms.

A long sum over t of something quadratic is linear in the moments. If the steps are stationary and t appears only as a
shift of the times, its terms at t, t + period, ... differ only by the moment that they start from. So their mean is the
first of them, evaluated at the mean of those moments, which squaring gives. That t appears in no other way is not
guessed: it is an `Index`, which refuses everything else."""

import math
from bisect import bisect_right, insort
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from shufflecheck.kernel.runs.history import clock_of, looks_inside_epochs
from shufflecheck.kernel.runs.moments.chains import Chain
from shufflecheck.kernel.runs.moments.forms import Constant, Forms, Index, Linear, Quadratic, Terms, Value, refused
from shufflecheck.kernel.runs.moments.laws import chain_for
from shufflecheck.kernel.runs.moments.maps import carried, pushed, times
from shufflecheck.kernel.runs.moments.model import Model
from shufflecheck.kernel.runs.moments.piece import Reach
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.arithmetic import RIGOROUS, Arithmetic
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope, evaluator, table_entry
from shufflecheck.language.expr import Expr
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array

MAX_TERMS = 10**6
"""That speak of the run and are taken one by one."""


class Moments:
    """`unpack` undoes the chain's `pack`."""

    averaged = False

    def __init__(self, chain: Chain, unpack: Callable[[Array], Array] = np.asarray) -> None:
        self.chain, self.unpack, self.certain = chain, unpack, chain.certain
        self._known: dict[int, Array] = {}
        self._positions: list[int] = []

    def origin(self, position: int) -> tuple[int, Array]:
        """An earlier position, and its moment."""
        return 0, self.chain.first()

    def at(self, position: int) -> Array:
        earlier = bisect_right(self._positions, position)
        start = self._positions[earlier - 1] if earlier else None
        start, moment = self.origin(position) if start is None else (start, self._known[start])
        while start < position:
            # One epoch at a time, unless they are squared, so that the maps of a long run are never all in memory.
            epoch = self.chain.length + 1
            stop = position if self.chain.repeats else min(position, (start // epoch + 1) * epoch)
            start, moment = stop, pushed(self.chain.between(start, stop), moment)
        if position not in self._known:
            self._known[position] = moment
            insort(self._positions, position)
        return moment

    def total(self, position: int, count: int) -> Array:
        """The sum of the moments at the starts of `count` periods, of which the first is at `position`."""
        block, total = self.at(position), None
        for bit in range(count.bit_length()):
            jump = self.chain.square(bit)
            if count >> bit & 1:
                total = block if total is None else block + jump.push(total)
            block = block + jump.push(block)
        assert total is not None
        return total

    def mean(self, terms: Terms) -> Array:
        size = self.chain.steps.size
        parts = (terms[at] @ self.unpack(self.at(at)[:, -size:, -1]).sum(axis=0) for at in sorted(terms))
        return cast(Array, sum(parts))

    def inner(self, first: Terms, second: Terms) -> Constant:
        chain, size = self.chain, self.chain.steps.size
        positions = sorted({*first, *second})
        sums = first, second
        crosses: dict[int, Array] = {}
        total = chain.steps.arithmetic.number(0)
        for before, now in zip([positions[0], *positions], positions, strict=False):
            maps = chain.between(before, now)
            crosses = {side: carried(maps, cross) for side, cross in crosses.items()}
            # The first sum's new term joins before the second's meets it, so each pair is counted once.
            for side in (side for side in (0, 1) if now in sums[side]):
                term = chain.pack(sums[side][now])
                if 1 - side in crosses:
                    products = self.unpack(times(term, crosses[1 - side][:, -size:]))
                    total = total + products.diagonal(axis1=1, axis2=2).sum()
                new = times(term, self.at(now)[:, -size:]).swapaxes(-1, -2)
                crosses[side] = crosses[side] + new if side in crosses else new
        return total


class _Averaged(Moments):
    """Every time is shifted by the same number of periods, which is uniform on 0, ..., count − 1."""

    averaged = True

    def __init__(self, moments: Moments, count: int) -> None:
        super().__init__(moments.chain, moments.unpack)
        self.certain, self._moments, self._count = False, moments, count

    def origin(self, position: int) -> tuple[int, Array]:
        chain = self.chain
        start = position - position % chain.period
        share = chain.steps.identity(1) / self._count
        return start, self._moments.total(start, self._count) * chain.pack(share)


class Expectations(Forms):
    max_terms = math.inf

    def __init__(self, moments: Moments, parameters: Scope[Constant]) -> None:
        self._moments, self._chain, self._steps = moments, moments.chain, moments.chain.steps
        super().__init__(self._steps.arithmetic)
        self._model = Model(self._steps.problem, self._steps.field, self)
        oracles = self._model.words()
        oracles[PAST], oracles["Expect"] = self._past, self.expect
        self.scope = cast(Scope[Value], parameters).with_oracles(oracles)
        self._state = self._steps.state_before()
        self._terms = 0

    def of(self, expr: Expr, scope: Scope[Value] | None = None) -> Constant:
        """The expectation of a scalar. It counts only once `require_inside` has passed."""
        value = self.expect(evaluator(expr, self)(scope or self.scope))
        return cast(Constant, np.ravel(cast(Array, value))[0])

    def require_inside(self) -> None:
        steps = self._steps
        if steps.field.valid is not None:
            Reach(AffineSteps(steps.problem, steps.clock, steps.arithmetic)).require_inside(self._model.points)

    def _past(self, slot: str, tick: Value, inner: Value | None, entry: Value | None) -> Linear:
        clock, states = self._chain.clock, self._moments
        if isinstance(tick, Index):
            if inner is not None and clock.plan.clock == "steps":
                raise refused("a series over epochs under the clock of steps")
            states, tick = cast(Moments, tick.states), tick.first
        time = clock.time(self.whole(tick), None if inner is None else self.whole(inner))
        value = self._state[slot]
        if isinstance(value, tuple):
            assert entry is not None
            value = table_entry(value, self.whole(entry))
        assert isinstance(value, Linear)
        return Linear(value.anchor, {self._chain.position(time): value.terms[0]}, states)

    def fold(self, word: str, term: Callable[[Value], Value], indices: range, at_once: bool) -> Value:
        if word == "+" and not at_once:
            with suppress(Unsupported):
                return self._by_periods(term, indices)
        self._terms += len(indices) // (10 if at_once else 1)
        if self._terms > MAX_TERMS:
            raise TooLarge(f"moments are limited to series of {MAX_TERMS:,} terms that differ")
        if at_once:
            return self.base.fold(word, lambda index: self.constant(term(index), "a term"), indices, at_once)
        if word != "+":
            return super().fold(word, term, indices, at_once)
        values = []
        for index in indices:
            check_time()
            values.append(term(self.number(index)))
        return self.total(values)

    def _by_periods(self, term: Callable[[Value], Value], indices: range) -> Value:
        chain = self._chain
        stride = chain.cycle * chain.length // chain.clock.per_tick  # the ticks of one period
        if not chain.repeats or len(indices) <= 4 * stride:
            raise Unsupported("the series is short, or its terms do not repeat")
        values = []
        for first in range(stride):
            some = indices[:-1][first::stride]
            states = _Averaged(self._moments, len(some))
            value = term(Index(self.base.number(some[0]), states))
            if not isinstance(value, Quadratic):
                raise refused("a series of terms that are not quadratic")
            value = replace(value, states=(value.states - {states}) | {self._moments})
            values.append(self.product(self.number(len(some)), value))
        # The last term is taken as it stands, so that the clock sees the latest time.
        return self.total([*values, term(self.number(indices[-1]))])


def whole_epochs(claim: Claim) -> bool:
    return claim.clock == "epochs" and not looks_inside_epochs(claim)


def sides(problem: Problem, setting: Setting) -> tuple[Constant, Constant]:
    """E[quantity] and E[bound], in balls."""
    claim, arithmetic = setting.claim, cast(Arithmetic[Constant], RIGOROUS)
    if any(inequality.on_the_run for inequality in claim.inequalities):
        raise Unsupported("moments cannot show that an assumption holds on every path")
    steps = AffineSteps(problem, clock_of(setting), arithmetic)
    chain = chain_for(steps, whole_epochs=whole_epochs(claim))(steps)
    expectations = Expectations(Moments(chain), setting.scope(arithmetic))
    value, bound = expectations.of(claim.quantity.expr), expectations.of(claim.bound.expr)
    expectations.require_inside()
    return value, bound
