"""Exact expectations for linear methods on affine gradients, by propagating second moments."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sympy.utilities.iterables import multiset_permutations

from shufflecheck.engines import subsets
from shufflecheck.engines.affine import AffineSteps, state_size
from shufflecheck.engines.moments import (
    Affine,
    EpochMap,
    Mixture,
    from_products,
    last_and_total,
    on_triangle,
    power,
    times,
)
from shufflecheck.engines.quantity import Quantity
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.methods import Plan
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array

MAX_SECONDS = 30.0
"""By the estimate of `Exact.seconds`, which depends on sizes alone."""
MAX_BYTES = 2**31


@dataclass(frozen=True)
class _Branch:
    """One equally likely history. `epoch(η, j)` is the map of the j-th epoch of its cycle."""

    epoch: Callable[[Any, int], EpochMap]
    period: int = 1


def _runs(spans: Array, counts: Array) -> tuple[Array, Array]:
    """An order's spans of components, as runs of one kind: the kinds and the lengths."""
    ends = np.cumsum(counts)
    first, last = ends.searchsorted(spans[:, 0], "right"), ends.searchsorted(spans[:, 1] - 1, "right")
    span = np.repeat(np.arange(len(spans)), last - first + 1)
    kinds = np.arange(len(span)) + (last + 1 - np.cumsum(last - first + 1))[span]
    return kinds, np.minimum(ends[kinds], spans[span, 1]) - np.maximum((ends - counts)[kinds], spans[span, 0])


def arrangements(counts: Sequence[int] | Array) -> float:
    """How many orders of the kinds there are."""
    if len(counts) > 200:
        return math.inf
    return math.exp(min(math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts), 700))


class Exact:
    """Raises `Unsupported` if the method or the problem is not affine. With `rigorous`, values are
    intervals at flint's current precision."""

    def __init__(self, problem: Problem, plan: Plan, *, rigorous: bool = False) -> None:
        method = formulas(plan.method)
        if not method.time_invariant_linear or not method.starts_at_zero:
            raise Unsupported(f"{method.name} is not one affine map repeated")
        if plan.batch > 1 or (plan.order.kind == "flip-flop" and problem.n > 1):
            raise Unsupported("moments are not propagated for batches or flip-flop")
        if state_size(problem, plan) > 1300 or (field := problem.affine(rigorous)) is None:
            raise Unsupported("the gradients are not affine, or there are too many")
        self._problem, self._plan, self._field, self._rigorous = problem, plan, field, rigorous
        self._order = "ig" if len(field.counts) == 1 else plan.order.kind
        self._shared = field.covariance is not None

    @cached_property
    def _steps(self) -> AffineSteps:
        steps = AffineSteps(self._problem, self._field, self._plan)
        if self._field.valid:
            epochs, schedule = self._plan.epochs, self._plan.schedule
            if schedule.constant:
                reach = steps.reach([self._step_of(1)], epochs)
            elif self._rigorous:
                reach = steps.reach(map(self._step_of, range(1, epochs + 1)), 1)
            else:
                reach = steps.reach(np.array_split(schedule.steps(epochs)[:, None, None], 1 + epochs // 4096), 1)
            low, high = self._field.valid
            if not all(end == math.inf or reach <= steps.arithmetic.number(end) for end in (-low, high)):
                raise Unsupported("the iterates may leave the piece on which the gradients are affine")
        return steps

    @cached_property
    def _step_of(self) -> Callable[[int], Any]:
        arithmetic = RIGOROUS if self._rigorous else FLOATS
        function = self._plan.schedule.function(self._plan.epochs, arithmetic)
        return lambda t: function(arithmetic.number(t))

    def seconds(self, *, rigorous: bool, stepped: int = 0, horizons: int = 1) -> float:
        """Roughly what it costs to reach `horizons` horizons, or to go through `stepped` epochs one by one."""
        plan, counts, n = self._plan, self._field.counts, self._problem.n
        size, branches, depth = state_size(self._problem, plan), 1.0, n.bit_length()

        def product(side: float, *, stacked: bool = False) -> float:
            if rigorous:
                return 5e-6 + 1.2e-6 * side**2 + 2e-8 * side**3
            return (2e-7 if stacked else 3e-6) + 4e-9 * side**2 + 5e-11 * side**3

        side, push = size, 2 * product(size)
        if self._order in ("ig", "given"):
            runs = sum(len(spans) + len(counts) for spans in plan.order.spans(n))
            build = 5 * runs * product(size, stacked=True) + min(
                runs, int(np.sum(counts > 1)) * runs
            ) * depth * product(size)
        elif self._shared:
            build = 12 * depth * product(size)
            if self._order == "so":
                side, push = 2 * size, 2 * product(2 * size)
                build += 0 if plan.schedule.constant else 8 * n * product(size, stacked=True)
        elif self._order == "so":
            branches, build = arrangements(counts), (5 * min(n, 10**6) + 20) * product(size)
        else:
            side = size * (size + 1) // 2
            if 8 * size**4 > MAX_BYTES / 4:
                return math.inf
            push = product(side) / (1 if rigorous else 1 + side / 50)
            if self._order == "iid":
                build = size**4 * (len(counts) + 100) * (3e-8 if rigorous else 2e-10) + 2 * depth * product(side)
            elif not rigorous and subsets.worth_compiling(counts):
                build = subsets.transitions(np.ones(n)) * (side + 8) * size**2 * 8e-10
                build *= math.inf if math.comb(n, n // 2) * size**2 * 128 > MAX_BYTES else 1
            else:
                build = subsets.transitions(counts) * 2 * product(side)
        build += (30 + 8 * depth * bool(self._field.valid)) * product(size)
        if not plan.schedule.constant:
            each = build * product(size, stacked=True) / product(size) if self._stackable(rigorous) else build
            return branches * (build + plan.epochs * (each + push))
        jumps = 0 if stepped else horizons * plan.epochs.bit_length() * (product(side) + 3 * push)
        return branches * (build + jumps + stepped * push)

    def _branches(self) -> list[_Branch]:
        steps, counts, order = self._steps, self._field.counts, self._order
        if order in ("ig", "given"):
            spans = self._plan.order.spans(steps.n) if order == "given" else (np.array([[0, steps.n]]),)
            cycle = [_runs(epoch, counts) for epoch in spans]
            return [_Branch(lambda eta, j: steps.in_order(eta, *cycle[j]), len(cycle))]
        if self._shared and order != "so":
            return [_Branch(lambda eta, _: steps.shared(eta, replacement=order == "iid"))]
        if order == "rr":
            return [_Branch(lambda eta, _: subsets.reshuffled(steps, eta))]
        if order == "iid":
            return [_Branch(lambda eta, _: self._with_replacement(eta))]

        def once(kinds: Array) -> _Branch:
            return _Branch(lambda eta, _: steps.in_order(eta, kinds, np.ones_like(kinds)))

        return [once(np.array(k)) for k in multiset_permutations(np.repeat(range(len(counts)), counts).tolist())]

    def _with_replacement(self, eta: Any) -> Mixture:
        steps, counts = self._steps, self._field.counts
        size, products = steps.size, np.zeros((steps.size**2,) * 2, steps.start.dtype)
        at_once = max(1, 2**20 // size**2)
        for first in range(0, len(counts), at_once):
            flat = steps.steps_of(eta, slice(first, first + at_once)).reshape(-1, size * size)
            products += times(flat.T * counts[first : first + at_once].astype(flat.dtype), flat)
        mean = from_products(np.reshape(products, (size,) * 4) / steps.n)
        return Mixture(times(on_triangle(steps.end(eta)), power(mean, steps.n)))

    def _constant_cycles(self) -> Iterator[tuple[list[EpochMap], Array]]:
        """For each branch: its epochs' maps, and the first moment that they act on."""
        steps, eta = self._steps, self._step_of(1)
        moment = np.outer(steps.start, steps.start)
        if self._order == "so" and self._shared:
            # The same random shift is added in every epoch, so it joins the state.
            epoch, one = steps.shared(eta, replacement=False), steps.numbers(np.eye(steps.size))
            assert epoch.noise is not None
            carry = np.block([[epoch.matrix, one], [0 * one, one]])
            yield [Affine(carry)], np.block([[moment, 0 * one], [0 * one, epoch.noise]])
            return
        for branch in self._branches():
            yield [branch.epoch(eta, j) for j in range(branch.period)], moment

    def _shuffled_once(self) -> Iterator[Array]:
        """A shared Hessian and varying steps: follows the state's response to each position's offset."""
        steps, mean, responses = self._steps, self._steps.start, None
        yield np.outer(mean, mean)
        for t in range(1, self._plan.epochs + 1):
            matrix, added = steps.responses(self._step_of(t))
            mean, responses = matrix @ mean, added if responses is None else matrix @ responses + added
            centred = responses - responses.sum(axis=0) / steps.n
            scatter = np.tensordot(centred @ self._field.covariance, centred, ([0, 2], [0, 2]))
            yield np.outer(mean, mean) + scatter * steps.fraction(steps.n, steps.n - 1)

    def _varying_maps(self, branch: _Branch) -> Iterator[EpochMap]:
        epochs = self._plan.epochs
        if not self._stackable(self._rigorous):
            yield from (branch.epoch(self._step_of(t), (t - 1) % branch.period) for t in range(1, epochs + 1))
            return
        steps = self._plan.schedule.steps(epochs)[:, None, None]
        at_once = branch.period * max(1, 2**15 // self._steps.size**2)
        for first in range(0, epochs, at_once):
            some = steps[first : first + at_once]
            maps: list[Any] = [branch.epoch(some[j :: branch.period], j) for j in range(min(branch.period, len(some)))]
            each = [stack.unstacked() for stack in maps]
            yield from (each[t % branch.period][t // branch.period] for t in range(len(some)))

    def _stackable(self, rigorous: bool) -> bool:
        """Whether many epochs' maps are built in one call."""
        few_runs = len(self._field.counts) <= 32 and len(self._plan.order.cycle) <= 32
        if self._order in ("ig", "given"):
            return not rigorous and few_runs and all(len(spans) <= 32 for spans in self._plan.order.cycle)
        return not rigorous and self._shared and self._order != "so"

    def _histories(self) -> Iterator[Iterator[Array]]:
        """For each branch, P_0, ..., P_T."""

        def history(maps: Iterable[EpochMap], moment: Array) -> Iterator[Array]:
            return itertools.accumulate(maps, lambda moment, epoch: epoch.push(moment), initial=moment)

        if self._plan.schedule.constant:
            for cycle, moment in self._constant_cycles():
                yield history(itertools.islice(itertools.cycle(cycle), self._plan.epochs), moment)
        elif self._order == "so" and self._shared:
            yield self._shuffled_once()
        else:
            for branch in self._branches():
                yield history(self._varying_maps(branch), np.outer(self._steps.start, self._steps.start))

    @cached_property
    def _visible(self) -> Any:
        """The rows and columns of a moment that belong to the iterate and the 1."""
        places = np.array([*range(self._problem.d), self._steps.size - 1])
        return places[:, None], places

    def curves(self, measures: Sequence[str] | None = None) -> dict[str, Array]:
        """Each measure's expectation at the start and after every epoch."""
        names = list(measures or self._field.forms)
        forms = np.array([self._field.forms[name].ravel() for name in names])
        total, count = 0, 0
        for history in self._histories():
            total, count = (total + np.array([forms @ moment[self._visible].ravel() for moment in history]), count + 1)
        return dict(zip(names, np.transpose(total) / count, strict=True))

    def values(self, quantity: Quantity, horizons: Sequence[int]) -> Array:
        """The quantity's expectation after each of these numbers of epochs."""
        if not self._plan.schedule.constant:
            epochs = range(1, self._plan.epochs + 1)
            steps = (
                np.array([*map(self._step_of, epochs)]) if self._rigorous else self._plan.schedule.steps(len(epochs))
            )
            return quantity.of(self.curves([quantity.measure])[quantity.measure], steps, np.array(horizons))
        form, rows = self._field.forms[quantity.measure], []
        for cycle, moment in self._constant_cycles():
            ends = [last_and_total(cycle, moment, horizon) for horizon in horizons]
            moments = [total / h if quantity.mean else last for (last, total), h in zip(ends, horizons, strict=True)]
            rows.append([(form * moment[self._visible]).sum() for moment in moments])
        return np.asarray(np.sum(rows, axis=0) / len(rows))


def expectation(problem: Problem, plan: Plan, measure: str, *, mean: bool = False) -> float:
    """In float64: E[measure] at the last iterate, or its step-weighted mean over the iterates."""
    engine = Exact(problem, plan)
    if engine.seconds(rigorous=False) > MAX_SECONDS:
        raise TooLarge("the exact expectation is past the size limit")
    with np.errstate(all="ignore"):
        value = float(engine.values(Quantity(measure, mean), [plan.epochs])[0])
    return math.inf if math.isnan(value) else value
