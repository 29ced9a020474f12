"""A linear method on affine gradients: its maps, from running its one definition on basis vectors."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from shufflecheck.engines.moments import Affine, chained, power, repeated, sandwich, times
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.methods import Plan, State
from shufflecheck.methods.formulas import formulas, with_arithmetic
from shufflecheck_problems.base import AffineField, Problem
from shufflecheck_problems.rational import Array, to_arb

_Stretch = tuple[int, Array, Array, Array]


def state_size(problem: Problem, plan: Plan) -> int:
    lengths = [block.stop - block.start for block in problem.blocks]
    return sum(lengths[block] for block in plan.method.slots.values()) + 1


def stacked(eta: Any) -> bool:
    return isinstance(eta, np.ndarray)


class AffineSteps:
    """The state u is the method's slots, iterate first, and then a 1.

    `step`, `end`, `in_order` and `shared` also take many steps at once, as an (epochs, 1, 1) array."""

    def __init__(self, problem: Problem, field: AffineField, plan: Plan) -> None:
        self.field, self.plan, self.n, self.d = field, plan, problem.n, problem.d
        self.rigorous, self.size = field.start.dtype == object, state_size(problem, plan)
        self.arithmetic = RIGOROUS if self.rigorous else FLOATS
        self._blocks = problem.blocks
        self._method = with_arithmetic(plan.method, RIGOROUS) if self.rigorous else plan.method
        # Past the state come d more columns, which record the response to a component's offset.
        self._basis = self.numbers(np.eye(self.size + self.d))
        self._origin = 0 * self._basis[: self.size]
        if not formulas(plan.method).shift_invariant:
            self._origin[: self.d, self.size - 1] = field.centre
        self.queries: list[Array] = []
        """Where the latest `step` took its gradients."""

    def numbers(self, array: Array) -> Array:
        return np.asarray(np.frompyfunc(to_arb, 1, 1)(array.astype(object))) if self.rigorous else array

    def fraction(self, top: int, bottom: int) -> Any:
        return self.arithmetic.number(int(top)) / self.arithmetic.number(int(bottom))

    @cached_property
    def components(self) -> tuple[Array, Array]:
        return self.field.components()

    @cached_property
    def start(self) -> Array:
        u = self._basis[self.size - 1, : self.size].copy()
        u[: self.d] = self.numbers(self.field.start)
        return u

    def _state(self) -> State:
        slots, at, rows = {}, 0, self._basis[: self.size] + self._origin
        for name, block in self._method.slots.items():
            length = self._blocks[block].stop - self._blocks[block].start
            slots[name], at = rows[at : at + length], at + length
        return State(**slots)

    def _matrix(self, state: State, stack: tuple[int, ...]) -> Array:
        matrix, at = np.empty((*stack, *self._origin.shape), self._basis.dtype), 0
        for name, block in self._method.slots.items():
            length = self._blocks[block].stop - self._blocks[block].start
            matrix[..., at : at + length, :], at = getattr(state, name), at + length
        matrix[..., at, :] = self._basis[at]
        return np.asarray(matrix - self._origin)

    def step(self, eta: Any, hessians: Array, offsets: Array) -> tuple[Array, Array]:
        """u ↦ Mu + Cδ, for a component whose offset is off by δ: M and C, stacked as the arguments are."""
        self.queries = []
        constant = offsets[..., None] * self._basis[self.size - 1] + self._basis[self.size :]

        def grad(*point: Array) -> Any:
            stack = np.broadcast_shapes(*(part.shape[:-2] for part in point)) if len(point) > 1 else ()
            parts = [np.broadcast_to(part, stack + part.shape[-2:]) for part in point] if stack else point
            z = np.concatenate(parts, axis=-2) - self._origin[: self.d]
            self.queries.append(z)
            g = times(hessians, z) + constant
            return tuple(g[..., block, :] for block in self._blocks) if len(point) > 1 else g

        hyper = self.plan.hyper(self.arithmetic, eta, 1, self.n, 1)
        stack = np.broadcast_shapes(offsets.shape[:-1], eta.shape[:-2]) if stacked(eta) else offsets.shape[:-1]
        matrix = self._matrix(self._method.step(self._state(), grad, hyper), stack)
        return matrix[..., : self.size], matrix[..., self.size :]

    def mean_step(self, eta: Any) -> tuple[Array, Array]:
        return self.step(eta, self.field.mean_hessian, self.field.mean_offset)

    def steps_of(self, eta: Any, kinds: Array | slice) -> Array:
        hessians, offsets = self.components
        chosen = (kinds, None) if stacked(eta) else kinds
        return self.step(eta, hessians[chosen], offsets[chosen])[0]

    def end(self, eta: Any) -> Array:
        hyper = self.plan.hyper(self.arithmetic, eta, 1, self.n, 1)
        stack = eta.shape[:-2] if stacked(eta) else ()
        return self._matrix(self._method.end_epoch(self._state(), hyper), stack)[..., : self.size]

    def in_order(self, eta: Any, kinds: Array, counts: Sequence[int] | Array) -> Affine:
        """The epoch that takes `counts[j]` steps on `kinds[j]`, for each j in turn."""
        parts, at_once = [], max(1, 2**18 // self.size**2)
        for first in range(0, len(kinds), at_once):
            steps = self.steps_of(eta, kinds[first : first + at_once])
            repeats = np.asarray(counts[first : first + at_once])
            for j in np.flatnonzero(repeats > 1):
                steps[j] = power(steps[j], int(repeats[j]))
            parts.append(chained(steps))
        return Affine(times(self.end(eta), chained(parts)))

    def shared(self, eta: Any, *, replacement: bool) -> Affine:
        """A random epoch when all Hessians are the same. It is Mu + Σ C_j δ_j, and draws without
        replacement have Cov(δ_i, δ_j) = −Σ/(n − 1), so only the scatter of the C_j about their mean counts."""
        covariance = self.field.covariance
        assert covariance is not None

        def then(first: _Stretch, second: _Stretch) -> _Stretch:
            (a, early, early_mean, early_scatter), (b, late, late_mean, late_scatter) = first, second
            gap = times(late, early_mean) - late_mean
            scatter = (
                sandwich(late, early_scatter) + late_scatter + sandwich(gap, covariance) * self.fraction(a * b, a + b)
            )
            return a + b, times(late, early), late_mean + gap * self.fraction(a, a + b), scatter

        (step, response), end = self.mean_step(eta), self.end(eta)
        _, matrix, mean, scatter = repeated((1, step, response, 0 * step), self.n, then)
        if replacement:
            noise = scatter + sandwich(mean, covariance) * self.n
        else:
            noise = scatter * self.fraction(self.n, max(self.n - 1, 1))
        return Affine(times(end, matrix), sandwich(end, noise))

    def responses(self, eta: Any) -> tuple[Array, Array]:
        """The same epoch as M and all n of the C_j, last step first."""
        (step, response), end = self.mean_step(eta), self.end(eta)
        stack, jump = response[None], step
        while len(stack) < self.n:
            stack, jump = np.concatenate([stack, jump @ stack[: self.n - len(stack)]]), times(jump, jump)
        return times(end, power(step, self.n)), end @ stack

    def reach(self, etas: Iterable[Any], repeats: int) -> Any:
        """With a shared Hessian: a bound on the first coordinate's size at every point that any order can
        visit, when each of `etas` is used for `repeats` epochs. A stack in `etas` is one epoch a step."""
        larger = self.arithmetic.function("Max")

        def then(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
            size = abs(first[0])
            peak, total = larger(first[1], times(size, second[1])), first[2] + times(size, second[2])
            return times(first[0], second[0]), peak, total

        def powers(matrix: Array, count: int) -> tuple[Array, ...]:
            """M to the `count`, and entrywise bounds on the largest and on the sum of the |Mʲ| before it."""
            one = self._basis[: self.size, : self.size]
            return repeated((matrix, one, one), count, then)

        spread = abs(self.components[1] - self.field.mean_offset).max(axis=0)[:, None]
        state, farthest = abs(self.start)[:, None], abs(self.start[0])
        for eta in etas:
            (step, response), end = self.mean_step(eta), self.end(eta)
            epoch, within, within_sum = powers(step, self.n)
            shake = within_sum @ (abs(response) @ spread)
            if stacked(eta):
                states = [state]
                for size, added in zip(abs(end @ epoch), abs(end) @ shake, strict=True):
                    states.append(size @ states[-1] + added)
                before, state = np.array(states[:-1]), states[-1]
            elif repeats == 1:
                before, state = state, abs(times(end, epoch)) @ state + abs(end) @ shake
            else:
                _, across, across_sum = powers(times(end, epoch), repeats + 1)
                before = state = across @ state + across_sum @ (abs(end) @ shake)
            inside = within @ before + shake
            rows = (abs(query[..., :1, :]) for query in self.queries)
            sizes = [row[..., : self.size] @ inside + row[..., self.size :] @ spread for row in rows]
            for size in (state[:1], *sizes):
                farthest = larger(farthest, size.ravel()[0] if self.rigorous else size.max())
        return farthest
