"""The expectation of a problem's own measures, such as the squared gradient, from the moments of a run."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from shufflecheck.engines.costs import MomentCosts
from shufflecheck.engines.moments import Numbers, float_steps, moments_in
from shufflecheck.engines.quantity import Quantity
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.moments.expectation import Moments
from shufflecheck.kernel.runs.moments.laws import chain_for
from shufflecheck.kernel.runs.moments.maps import pushed, times
from shufflecheck.kernel.runs.moments.piece import Reach
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.plan import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array

MAX_SECONDS = 30.0
"""By the estimate of `Exact.seconds`, which depends on sizes alone."""


class Exact:
    """Raises `Unsupported` if the method or the problem is not affine. Values are floats, or else balls."""

    def __init__(self, problem: Problem, plan: Plan, numbers: Numbers = "floats") -> None:
        if problem.regularised or plan.clock != "epochs":
            raise Unsupported("measures are followed by epochs, and without a regulariser")
        self._problem, self._plan, self._numbers = problem, plan, numbers
        self._clock = Clock(plan, problem.n, plan.epochs)
        try:
            self._steps = float_steps(problem, self._clock)
        except TooLarge as reason:
            raise Unsupported(str(reason)) from None
        self._kind = chain_for(self._steps, whole_epochs=True)

    @property
    def measures(self) -> list[str]:
        return list(self._steps.field.forms)

    def seconds(self, horizons: int = 1) -> float:
        """Roughly what `values` costs at so many horizons."""
        costs = MomentCosts(self._steps, self._kind, self._numbers)
        if costs.squares:
            return costs.seconds(horizons)
        return costs.seconds(self._plan.epochs, each=self._reading_seconds)

    def curve_seconds(self) -> float:
        costs, size = MomentCosts(self._steps, self._kind, self._numbers), self._steps.size
        if not costs.squares:
            return self.seconds()
        return costs.seconds(10) + self._plan.epochs * (self._reading_seconds + 1e-9 * size**3)

    @property
    def _reading_seconds(self) -> float:
        return {"floats": 3e-6, "bounded": 2e-5}.get(self._numbers, 2e-5 + 6e-6 * self._steps.size**2)

    @cached_property
    def _moments(self) -> Moments:
        moments = moments_in(self._numbers, self._problem, self._clock, whole_epochs=True)
        steps = moments.chain.steps
        if steps.field.valid is not None:
            own = AffineSteps(self._problem, self._clock, steps.arithmetic)
            iterates = [own.state_before()[name] for name in self._plan.method.iterates]
            Reach(own).require_inside([own.model.centred(*iterates)])
        return moments

    def _forms(self, names: Sequence[str]) -> Array:
        forms = self._moments.chain.steps.field.forms
        for name in set(names) - set(forms):
            raise Unsupported(f"{self._problem.name} has no quadratic form for {name}")
        return self._moments.chain.pack(np.array([forms[name].ravel() for name in names]).T)

    def _read(self, forms: Array, moment: Array) -> Array:
        """Each form's expectation, for a moment or a stack of them."""
        size = self._steps.size
        places = np.array([*range(-size, self._problem.d - size), -1])
        visible = moment[..., places[:, None], places]
        by_case = times(visible.reshape(-1, len(forms)), forms).reshape(*moment.shape[:-2], -1)
        return np.asarray(self._moments.unpack(by_case).sum(axis=-2))

    def _history(self) -> Iterator[Array]:
        """The moments at the start and after every epoch, in stacks. There may be more than the run has."""
        chain, epochs = self._moments.chain, self._plan.epochs
        block, bit = chain.first()[None], 0
        if not chain.repeats or chain.cycle > 1:
            yield block
            for epoch in range(epochs):
                block = pushed(chain.between(epoch * (chain.length + 1), (epoch + 1) * (chain.length + 1)), block[0])[
                    None
                ]
                yield block
            return
        # Squaring keeps the balls narrow, which stepping would not.
        while len(block) <= epochs and block.size < 2**21:
            doubled = np.zeros_like(block, shape=(2 * len(block), *block.shape[1:]))
            doubled[: len(block)], doubled[len(block) :] = block, chain.square(bit).push(block)
            block, bit = doubled, bit + 1
        yield block
        for done in range(1, epochs // len(block) + 1):
            yield pushed([chain.square(bit + at) for at in range(done.bit_length()) if done >> at & 1], block)

    def curves(self, measures: Sequence[str] | None = None) -> dict[str, Array]:
        """Each measure's expectation at the start and after every epoch."""
        names = list(measures or self.measures)
        forms = self._forms(names)
        table = np.concatenate([self._read(forms, block) for block in self._history()])
        return dict(zip(names, table[: self._plan.epochs + 1].T, strict=True))

    def values(self, quantity: Quantity, horizons: Sequence[int]) -> Array:
        """The quantity's expectation after each of these numbers of epochs, which must rise."""
        chain, plan = self._moments.chain, self._plan
        if not chain.repeats:
            steps = plan.schedule.steps(plan.epochs)
            if chain.steps.exact:
                arithmetic = chain.steps.arithmetic
                step = plan.schedule.function(plan.epochs, arithmetic)
                steps = np.array([step(arithmetic.number(t)) for t in range(1, plan.epochs + 1)])
            return quantity.of(self.curves([quantity.measure])[quantity.measure], steps, np.array(horizons))
        forms = self._forms([quantity.measure])
        if quantity.mean:
            return np.array([self._total(forms, horizon) / horizon for horizon in horizons])
        return np.array([self._read(forms, self._moments.at(h * (chain.length + 1)))[0] for h in horizons])

    def _total(self, forms: Array, epochs: int) -> Array:
        """Over the starts of so many epochs."""
        chain, total = self._moments.chain, 0
        for first in range(min(chain.cycle, epochs)):
            starts = self._moments.total(0, len(range(first, epochs, chain.cycle)))
            total += self._read(forms, pushed(chain.between(0, first * (chain.length + 1)), starts))[0]
        return total  # type: ignore[return-value]


def expectation(problem: Problem, plan: Plan, measure: str, *, mean: bool = False) -> float:
    """In float64: E[measure] at the last iterate, or its step-weighted mean over the iterates."""
    engine = Exact(problem, plan)
    if engine.seconds() > MAX_SECONDS:
        raise TooLarge("the exact expectation is past the size limit")
    with np.errstate(all="ignore"):
        value = float(engine.values(Quantity(measure, mean), [plan.epochs])[0])
    return math.inf if math.isnan(value) else value
