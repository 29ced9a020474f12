"""The matrices of a method's steps, from running its lines on linear forms.

The state u lists the coordinates of every slot and table entry, and then a 1. Each is measured from an origin: the
problem's centre for the iterates and for the buffers that start as a copy of one, and otherwise 0. That is only a
change of variables, valid for every method. It keeps a small error from being lost beside a large solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.moments.forms import Constant, Forms, Linear, Value, refused, varies
from shufflecheck.kernel.runs.moments.model import Model, affine_field
from shufflecheck.language.arithmetic import RIGOROUS, Arithmetic
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import OF_THE_STEP, Local, Shape
from shufflecheck.language.method import program_of
from shufflecheck.language.program import Interpreter, State, Tick
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array, lift

MAX_SIZE = 1300


class AffineSteps:
    def __init__(self, problem: Problem, clock: Clock, arithmetic: Arithmetic[Constant]) -> None:
        self.problem, self.clock, self.arithmetic = problem, clock, arithmetic
        self.exact = cast(object, arithmetic) is RIGOROUS
        self.program = program = program_of(clock.plan.method)
        dual = problem.d - problem.blocks[0].stop
        self._lengths = {Shape.SCALAR: 1, Shape.PRIMAL: problem.d - dual, Shape.DUAL: dual}
        self.size = 1 + sum(self._lengths[slot.shape] * (problem.n if slot.table else 1) for slot in program.slots)
        if self.size > MAX_SIZE:
            raise TooLarge(f"moments are limited to a state of {MAX_SIZE:,} numbers")
        if len(clock.places(clock.per_epoch)) != clock.plan.batch:
            raise Unsupported("moments are not propagated through a short last batch")
        self.field = affine_field(problem, self.exact)
        self.forms = Forms(arithmetic)
        self.model = Model(problem, self.field, self.forms)

        self.names_components = OF_THE_STEP["i"] in program.names
        self.counts: list[int] = [1] * problem.n if self.names_components else self.field.counts.tolist()
        """The components of one kind give the same matrix."""
        constant, counts_steps = clock.plan.schedule.constant, OF_THE_STEP["k"] in program.names
        self.steady = not counts_steps and (constant or clock.plan.clock == "epochs")
        """Whether the steps of one epoch differ only by their batches."""
        self.stationary = self.steady and constant and OF_THE_STEP["t"] not in program.names
        """Whether all steps do."""

    @cached_property
    def _interpreter(self) -> Interpreter[Value]:
        return Interpreter(self.program, self.forms)

    @cached_property
    def scope(self) -> Scope[Value]:
        scope = cast(Scope[Value], self.clock.scope(self.arithmetic)).with_oracles(self.model.words())
        return replace(scope, names={"d": self.forms.number(self.problem.d), **scope.names})

    def identity(self, size: int) -> Array:
        return lift(np.eye(size), self.exact)

    def tick(self, k: int) -> Tick[Value]:
        return self.clock.tick(k, self.scope, self.forms)

    @cached_property
    def _layout(self) -> list[tuple[str, slice, Array]]:
        """For each slot, or each entry of a table: its name, its rows and its origin."""
        origins = {
            slot.name: self.field.centre[block]
            for slot, block in zip(self.program.slots, self.problem.blocks, strict=False)
        }
        for assignment in (assignment for line in self.program.start for assignment in line):
            if isinstance(assignment.value, Local) and assignment.value.name in origins:
                origins[assignment.target.name] = origins[assignment.value.name]
        layout, first = [], 0
        for slot in self.program.slots:
            length = self._lengths[slot.shape]
            origin = origins.get(slot.name, lift(np.zeros(length), self.exact))
            for _ in range(self.problem.n if slot.table else 1):
                layout.append((slot.name, slice(first, first + length), origin))
                first += length
        return layout

    def state_before(self, extra: int = 0) -> State[Value]:
        """Each slot as a linear form in u, which has `extra` coordinates in front."""
        identity = self.identity(extra + self.size)[extra:]
        entries: dict[str, list[Value]] = {slot.name: [] for slot in self.program.slots}
        for name, rows, origin in self._layout:
            entries[name].append(Linear(origin, {0: identity[rows]}, None))
        return {s.name: tuple(entries[s.name]) if s.table else entries[s.name][0] for s in self.program.slots}

    def _entries(self, state: State[Value]) -> Iterator[Value]:
        for slot in self.program.slots:
            value = state[slot.name]
            yield from value if isinstance(value, tuple) else [value]

    def _matrix(self, state: State[Value], width: int) -> Array:
        one = self.identity(width)[-1:]
        parts = []
        for value, (_, _, origin) in zip(self._entries(state), self._layout, strict=True):
            if not varies(value):
                value = self.forms.total([value, Linear(0 * origin, {0: 0 * one}, None)])
            if not isinstance(value, Linear):
                raise refused("a step that is not affine")
            parts.append(value.measured_from(origin).terms[0])
        stack = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
        return np.concatenate([np.broadcast_to(part, stack + part.shape[-2:]) for part in (*parts, one)], axis=-2)

    @cached_property
    def start(self) -> Array:
        """The first state, as a column."""
        point = lift(self.problem.start, self.exact)
        blocks = tuple(point[block] for block in self.problem.blocks)
        return self._matrix(self._interpreter.start(blocks, self.scope, self.clock.tick(1, self.scope, self.forms)), 1)

    def end(self, k: int) -> Array:
        """Of the lines that end an epoch after step k."""
        return self._matrix(self._interpreter.end_epoch(self.state_before(), self.scope, self.tick(k)), self.size)

    def _step(self, tick: Tick[Value], gradient: Callable[..., Value], extra: int = 0) -> Array:
        oracles = {"grad": partial(gradient, 0), "batch_x": partial(gradient, 0), "batch_y": partial(gradient, 1)}
        scope = replace(self.scope, oracles={**self.scope.oracles, **oracles})
        return self._matrix(self._interpreter.step(self.state_before(extra), scope, tick), extra + self.size)

    def of_batches(self, k: int, kinds: Array) -> Array:
        """Of step k. The last axis of `kinds` lists a batch, and there is a matrix for each."""
        if self.names_components and kinds.ndim > 1:
            return np.array([self.of_batches(k, batch) for batch in kinds])
        tick = self.tick(k)
        if self.names_components:
            tick = replace(tick, i=self.forms.number(int(kinds[0]) + 1))
            kinds = np.cumsum(self.field.counts).searchsorted(kinds, side="right")
        hessians, offsets = self.field.components()
        hessian, offset = hessians[kinds].sum(axis=-3) / kinds.shape[-1], offsets[kinds].sum(axis=-2) / kinds.shape[-1]
        matrix = self._step(tick, partial(self.model.gradient, hessian, offset))
        stack = np.broadcast_shapes(kinds.shape[:-1], matrix.shape[:-2])
        return np.broadcast_to(matrix, stack + matrix.shape[-2:])

    def with_offset(self, k: int) -> Array:
        """[C M], where step k is u ↦ Cδ + Mu if its batch has the mean's Hessian and the mean's offset plus δ."""
        d, field = self.problem.d, self.field
        delta = self.identity(d + self.size)[:d]

        def gradient(block: int, *z: Value) -> Value:
            mean = self.model.gradient(field.mean_hessian, field.mean_offset, block, *z)
            return replace(mean, terms={0: mean.terms[0] + delta[self.problem.blocks[block]]})

        return self._step(self.tick(k), gradient, d)
