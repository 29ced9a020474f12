"""The oracle words of the language, on a problem.

The language numbers components from 1 and keeps x and y apart. A problem numbers them from 0, and its point is x
followed by y. Nothing else is translated. With `RIGOROUS`, every result is exact, or a ball that holds the true value.

A vector is an array whose last axis is its coordinates. In one run, a scalar is a plain number. In many runs at once
(`batched`), the runs are leading axes, and a scalar that differs between runs keeps a last axis of length 1, so that it
broadcasts against vectors.
"""

from collections.abc import Callable, Sequence
from typing import Generic, cast

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Arithmetic, Undefined, V
from shufflecheck_problems.base import Index, Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, dot


class Oracles(Generic[V]):
    def __init__(self, problem: Problem, arithmetic: Arithmetic[V], *, batched: bool = False) -> None:
        self._arithmetic: Arithmetic[V] = arithmetic
        if arithmetic not in (FLOATS, RIGOROUS):
            raise Unsupported("a problem is evaluated only on floats, or on rationals and balls")
        self._exact = arithmetic is RIGOROUS
        if self._exact and (problem.rounded or not problem.rigorous):
            raise Unsupported(f"{problem.name} cannot be evaluated exactly")
        self._problem, self._batched = problem, batched

    def words(self) -> dict[str, Callable[..., V]]:
        """All but those of the steps, the run and the present batch."""
        own = self._of_a_game() if self._problem.game else self._of_a_minimisation()
        return {"dot": self._dot, "norm": self._norm, **own}

    def of_batch(self, components: Sequence[int] | Array) -> dict[str, Callable[..., V]]:
        """grad, or batch_x and batch_y. The last axis of `components`, which count from 0, is the batch."""
        chosen = np.asarray(components)

        def gradient(*blocks: V) -> Array:
            z = self._point(*blocks)
            if chosen.shape == (1,):
                return self._problem.gradient(int(chosen[0]), z)
            return np.asarray(self._problem.gradient(chosen, z[..., None, :]).sum(axis=-2) / chosen.shape[-1])

        if not self._problem.game:
            return {"grad": lambda v: self._block(gradient(v), 0)}
        return {
            "batch_x": lambda x, y: self._block(gradient(x, y), 0),
            "batch_y": lambda x, y: self._block(gradient(x, y), 1),
        }

    def _of_a_minimisation(self) -> dict[str, Callable[..., V]]:
        problem, point = self._problem, self._point
        return {
            "F": lambda v: self._scalar(problem.mean_value(point(v))),
            "grad_F": lambda v: self._block(problem.mean_gradient(point(v)), 0),
            "f": lambda j, v: self._scalar(problem.value(self._component(j), point(v))),
            "grad_f": lambda j, v: self._block(problem.gradient(self._component(j), point(v)), 0),
            "w_star": lambda: self._block(problem.solution(self._exact), 0),
            "F_star": lambda: self._scalar(problem.least_value(self._exact)),
            "psi": lambda v: self._scalar(problem.regulariser_value(point(v))),
            "prox": lambda h, v: self._block(problem.prox(self._per_run(h), point(v)), 0),
        }

    def _of_a_game(self) -> dict[str, Callable[..., V]]:
        problem, point = self._problem, self._point
        return {
            "F_xy": lambda x, y: self._scalar(problem.mean_value(point(x, y))),
            "grad_x": lambda x, y: self._block(problem.mean_gradient(point(x, y)), 0),
            "grad_y": lambda x, y: self._block(problem.mean_gradient(point(x, y)), 1),
            "f_xy": lambda j, x, y: self._scalar(problem.value(self._component(j), point(x, y))),
            "grad_f_x": lambda j, x, y: self._block(problem.gradient(self._component(j), point(x, y)), 0),
            "grad_f_y": lambda j, x, y: self._block(problem.gradient(self._component(j), point(x, y)), 1),
            "Phi": lambda x: self._scalar(problem.primal_value(point(x))),
            "grad_Phi": lambda x: self._block(problem.primal_gradient(point(x)), 0),
            "Phi_star": lambda: self._scalar(problem.least_value(self._exact)),
            "x_star": lambda: self._block(problem.solution(self._exact), 0),
            "y_star": lambda: self._block(problem.solution(self._exact), 1),
        }

    def _array(self, value: V) -> Array:
        return np.asarray(value, dtype=object if self._exact else float)

    def _point(self, *blocks: V) -> Array:
        """A scalar in place of a block, such as a buffer that is still 0, fills it."""
        arrays = [self._array(block) for block in blocks]
        lengths = [block.stop - block.start for block in self._problem.blocks]
        if len(arrays) == 1 and arrays[0].shape[-1:] == (lengths[0],):
            return arrays[0]
        runs = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        filled = [np.broadcast_to(array, (*runs, length)) for array, length in zip(arrays, lengths, strict=False)]
        return np.concatenate(filled, axis=-1)

    def _block(self, z: Array, block: int) -> V:
        return cast(V, z[..., self._problem.blocks[block]])

    def _scalar(self, values: Array) -> V:
        return cast(V, values[..., None] if self._batched and values.ndim else values[()])

    def _per_run(self, scalar: V) -> Array:
        array = self._array(scalar)
        return array[..., 0] if self._batched and array.ndim else array

    def _component(self, j: V) -> Index:
        numbers = self._per_run(j)
        if numbers.ndim and not self._exact:
            whole = np.rint(numbers).astype(int)
            if (np.abs(whole - numbers) > 1e-9).any():
                raise Undefined("the number of a component must be whole")
        else:
            whole = np.reshape([self._arithmetic.whole(number) for number in numbers.flat], numbers.shape)
        if whole.min() < 1 or whole.max() > self._problem.n:
            raise Undefined(f"components are numbered from 1 to {self._problem.n}")
        return whole - 1 if whole.ndim else int(whole) - 1

    def _dot(self, u: V, v: V) -> V:
        left, right = self._array(u), self._array(v)
        if not left.ndim and not right.ndim and not (left == 0 or right == 0):  # 0 is a sum of no vectors
            raise Unsupported("an inner product needs a vector")
        return self._scalar(dot(np.atleast_1d(left), np.atleast_1d(right)))

    def _norm(self, v: V) -> V:
        return self._arithmetic.function("sqrt")(self._dot(v, v))


def problem_oracles(
    problem: Problem, arithmetic: Arithmetic[V], *, batched: bool = False
) -> dict[str, Callable[..., V]]:
    return Oracles(problem, arithmetic, batched=batched).words()
