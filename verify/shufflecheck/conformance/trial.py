"""The small runs on which an implementation is compared with its method."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from shufflecheck.arithmetic import FLOATS
from shufflecheck.conformance.result import Difference
from shufflecheck.methods import Hyper, Method, Order, Plan, Schedule
from shufflecheck_problems.rational import Array

# Unequal, so that x and y cannot be swapped; four numbers also make a 2 x 2 weight matrix.
SIZES = (4, 6)


class Step(NamedTuple):
    epoch: int
    number: int
    """In its epoch, from 1."""
    places: slice
    """Its part of the epoch's order."""
    last: bool
    hyper: Hyper

    @property
    def size(self) -> int:
        return int(self.places.stop - self.places.start)


@dataclass(frozen=True)
class Trial:
    """A run on fᵢ(z) = scale·(½ Σⱼ aᵢⱼzⱼ² + bᵢᵀz + cos(uᵢᵀz)), where z is w, or x and y together.

    The cosine couples all coordinates and is not quadratic, so that no two points or components
    share a gradient."""

    method: Method
    n: int
    epochs: int
    lr: float
    """The step on a full batch in the first epoch."""
    beta: float
    ratio: float
    batch: int = 1
    scale: float = 1.0
    decay: float = 1.0
    """Each epoch's step over the one before."""
    seed: int = 0

    def __str__(self) -> str:
        named = {"n": self.n, "epochs": self.epochs, "batch": self.batch, "eta": self.etas[0], "lr": self.lr}
        named |= {"ratio": self.ratio} if self.method.game else {"beta": self.beta}
        notes = [f"eta times {self.decay:g} each epoch"] if self.decay != 1 else []
        notes += [f"gradients of size {self.scale:g}"] if self.scale != 1 else []
        return ", ".join([*(f"{name} = {value:.6g}" for name, value in named.items()), *notes])

    @cached_property
    def etas(self) -> Array:
        return self.lr * self.n / self.batch * self.decay ** np.arange(self.epochs, dtype=float)

    @cached_property
    def steps(self) -> list[Step]:
        plan = Plan(self.method, Order("ig"), Schedule.given(self.etas.tolist()), self.epochs, self.beta, self.ratio)
        steps: list[Step] = []
        for epoch, eta in enumerate(self.etas, 1):
            for number, first in enumerate(range(0, self.n, self.batch), 1):
                stop = min(first + self.batch, self.n)
                hyper = plan.hyper(FLOATS, eta, stop - first, self.n, len(steps) + 1)
                steps.append(Step(epoch, number, slice(first, stop), stop == self.n, hyper))
        return steps

    @cached_property
    def permutations(self) -> Array:
        """The order, where the check chooses it."""
        rng = np.random.default_rng([self.seed, self.n, 1])
        return np.array([rng.permutation(self.n) for _ in range(self.epochs)])

    @cached_property
    def _data(self) -> tuple[Array, ...]:
        rng = np.random.default_rng([self.seed, self.n])
        signs = np.repeat([1.0, -1.0], SIZES)[: sum(SIZES[: len(self.method.iterates)])]
        shape = self.n, len(signs)
        a, b, u = signs * rng.uniform(0.5, 1.5, shape), rng.normal(size=shape), rng.uniform(-0.4, 0.4, shape)
        return a, b, u, 2 * rng.normal(size=len(signs))

    def split(self, z: Array) -> tuple[Array, ...]:
        return (z[: SIZES[0]], z[SIZES[0] :]) if self.method.game else (z,)

    def start(self) -> tuple[Array, ...]:
        return tuple(part.copy() for part in self.split(self._data[3]))

    def gradient(self, point: tuple[Array, ...], components: Array) -> Any:
        """The batch's mean gradient: g, or (gx, gy)."""
        a, b, u = (data[components] for data in self._data[:3])
        z = np.concatenate(point)
        parts = self.split(self.scale * np.mean(a * z + b - np.sin(u @ z)[:, None] * u, axis=0))
        return parts if self.method.game else parts[0]

    def difference(self, kind: Literal["update", "order"], step: int, detail: str) -> Difference:
        if step == 0:
            return Difference(kind, detail, str(self), 0)
        at = self.steps[step - 1]
        return Difference(kind, detail, str(self), step, at.epoch, at.number)


def trials(method: Method, seed: int) -> list[Trial]:
    """The plainest first. No two numbers coincide: β = 1/2 would hide a swap of β and 1 − β."""
    plain = Trial(method, n=5, epochs=4, lr=0.06, beta=0.7, ratio=3.0, seed=seed)
    return [
        plain,
        replace(plain, n=13, beta=0.2, ratio=0.8, decay=0.6),
        replace(plain, n=11, batch=4, beta=0.9, decay=0.8),
        replace(plain, n=1, epochs=6),
        replace(plain, beta=0.0, ratio=1.0),
        # Clipping shows only on large gradients, and a misplaced ε only on small ones.
        replace(plain, scale=1e4, lr=3e-6),
        replace(plain, scale=1e-5),
        replace(plain, n=7, epochs=45, lr=0.02),
    ]
