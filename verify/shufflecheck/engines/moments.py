"""The kernel's moments in three kinds of number, with the shortcuts that make float64 fast."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias, cast
from weakref import WeakSet

import numpy as np

from shufflecheck.engines import bounded, subsets
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.moments.chains import Chain
from shufflecheck.kernel.runs.moments.each_batch import EachBatch
from shufflecheck.kernel.runs.moments.expectation import Moments
from shufflecheck.kernel.runs.moments.forms import Constant, Value
from shufflecheck.kernel.runs.moments.in_order import InOrder
from shufflecheck.kernel.runs.moments.laws import chain_for
from shufflecheck.kernel.runs.moments.maps import Affine, Map, composed
from shufflecheck.kernel.runs.moments.shared_hessian import SharedHessian
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Arithmetic
from shufflecheck.language.expr import Series, Term, nodes
from shufflecheck.language.method import Method
from shufflecheck.language.orders import Law
from shufflecheck.language.program import Tick
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, lift

Numbers: TypeAlias = Literal["floats", "bounded", "balls", "rationals"]
"""Float64; float64 with a bound on its error; balls at flint's present precision; rationals while they are short."""


def arithmetic_of(numbers: Numbers) -> Arithmetic[Constant]:
    return cast(Arithmetic[Constant], FLOATS if numbers == "floats" else RIGOROUS)


_AFFINE_METHODS: WeakSet[Method] = WeakSet()


def float_steps(problem: Problem, clock: Clock) -> AffineSteps:
    """Raises `Unsupported` at once if the method is not affine. Each method is tried on one step, once."""
    steps, method = AffineSteps(problem, clock, arithmetic_of("floats")), clock.plan.method
    if method not in _AFFINE_METHODS:
        try:
            with np.errstate(all="ignore"):
                steps.of_batches(1, np.zeros(1, dtype=int))
                steps.end(1)
        except Unsupported:
            raise Unsupported(f"{method.name} is not affine") from None
        _AFFINE_METHODS.add(method)
    return steps


class _ManyEpochs(AffineSteps):
    """Each matrix is a stack, with one for each of `epochs`."""

    epochs = range(1, 2)

    def tick(self, k: int) -> Tick[Value]:
        tick, step, epochs = super().tick(k), self.scope.oracle("eta"), lift(np.array(self.epochs), self.exact)
        steps = np.array([step(epoch) for epoch in epochs]) if self.exact else cast(Array, step(epochs))
        column = np.broadcast_to(steps, epochs.shape)[:, None]
        return replace(tick, lr=column * tick.share, t=epochs[:, None])


class _InBlocks(Chain):
    """The maps of many epochs whose steps differ, built at once."""

    kind: type[Chain]

    @cached_property
    def _many(self) -> Chain:
        return self.kind(_ManyEpochs(self.steps.problem, self.clock, self.steps.arithmetic), self.pack)

    @cached_property
    def _blocks(self) -> dict[int, tuple[int, Affine]]:
        """For each place in the order's cycle, the latest block, with its first epoch."""
        return {}

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        if (first, stop) != (0, self.length + 1):
            return super().moves(epoch, first, stop)
        at_once = max(1, 2**15 // self.steps.size**2)
        start, block = self._blocks.get(epoch % self.cycle, (-1, None))
        if block is None or not 0 <= epoch - start < at_once * self.cycle:
            start, block = self._blocks[epoch % self.cycle] = epoch, self._block(epoch, at_once)
        at = (epoch - start) // self.cycle
        return [Affine(block.matrix[at], None if block.noise is None else block.noise[at])]

    def _block(self, epoch: int, count: int) -> Affine:
        steps = cast(_ManyEpochs, self._many.steps)
        steps.epochs = range(epoch + 1, min(epoch + count * self.cycle, self.clock.epochs) + 1, self.cycle)
        block = composed(self._many.moves(epoch, 0, self.length + 1), steps.size, self.identity)
        assert isinstance(block, Affine)
        shape = len(steps.epochs), steps.size, steps.size
        noise = None if block.noise is None else np.broadcast_to(block.noise, shape, subok=True)
        return Affine(np.broadcast_to(block.matrix, shape, subok=True), noise)


class _InOrderInBlocks(_InBlocks, InOrder):
    kind = InOrder


class _SharedInBlocks(_InBlocks, SharedHessian):
    kind = SharedHessian


class _OverSubsets(EachBatch):
    """Whole epochs of a permutation, in float64."""

    @property
    def repeats(self) -> bool:
        return self.steps.stationary

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        if (first, stop) != (0, self.length + 1):
            return super().moves(epoch, first, stop)
        return [subsets.reshuffled(self, epoch)]


def in_blocks(steps: AffineSteps, kind: type[Chain], numbers: Numbers) -> bool:
    if numbers == "balls" or steps.stationary or not steps.steady or kind not in (InOrder, SharedHessian):
        return False
    spans = steps.clock.plan.order.cycle
    few = kind is SharedHessian or max(len(steps.counts), len(spans), *map(len, spans)) <= 32
    lines = (node for expr in steps.program.expressions() for node in nodes(expr))
    plain = not steps.names_components and not any(isinstance(node, Series | Term) for node in lines)
    return few and plain and steps.clock.plan.clock == "epochs"


def over_subsets(steps: AffineSteps, kind: type[Chain], numbers: Numbers) -> bool:
    shuffled = kind is EachBatch and steps.clock.law(1) is Law.SHUFFLE and steps.clock.plan.batch == 1
    if not shuffled or numbers == "balls" or not steps.steady:
        return False
    # One bound for the error of a whole epoch costs far less than one for each product.
    few = numbers == "bounded" and steps.stationary and steps.clock.n <= subsets.MAX_COMPILED_N and steps.size <= 30
    return few or subsets.worth_compiling(steps.counts)


def moments_in(numbers: Numbers, problem: Problem, clock: Clock, *, whole_epochs: bool) -> Moments:
    steps = AffineSteps(problem, clock, arithmetic_of(numbers))
    kind = chain_for(steps, whole_epochs=whole_epochs)
    if over_subsets(steps, kind, numbers):
        kind = _OverSubsets
    elif in_blocks(steps, kind, numbers):
        kind = _InOrderInBlocks if kind is InOrder else _SharedInBlocks
    if numbers == "bounded":
        return Moments(kind(steps, bounded.pack), bounded.unpack)
    return Moments(kind(steps))
