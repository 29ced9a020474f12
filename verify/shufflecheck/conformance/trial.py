"""The small runs on which an implementation is compared with its method."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from shufflecheck.conformance.result import Difference
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.methods import Hyper, Method, Order, Plan, Schedule
from shufflecheck_problems.rational import Array

# Unequal, so that x and y cannot be swapped; four numbers also make a 2 x 2 weight matrix.
SIZES = (4, 6)

SHORT_BATCHES = {
    "proportional": "a step and a share in proportion to its size",
    "full-step": "a full step, and a share in proportion to its size",
    "equal": "a full step, and the same share as the others",
}
"""What a short last batch gets under each convention. The share is its weight in the epoch's mean gradient.
The first is the method's definition."""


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
    short_batch: str = "proportional"
    others: float = 1.0
    """A further factor on every component but the first."""

    def __str__(self) -> str:
        named = {"n": self.n, "epochs": self.epochs, "batch": self.batch, "eta": self.etas[0], "lr": self.lr}
        if self.method.game:
            named["ratio"] = self.ratio
        else:
            named["beta"] = self.beta
        parts = [f"{name} = {value:.6g}" for name, value in named.items()]
        if self.decay != 1:
            parts.append(f"eta times {self.decay:g} each epoch")
        if self.scale != 1:
            parts.append(f"gradients of size {self.scale:g}")
        if self.others != 1:
            parts.append(f"one component {1 / self.others:g} times the size of the others")
        return ", ".join(parts)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.n / self.batch)

    @property
    def has_short_batch(self) -> bool:
        return self.n % self.batch != 0

    @property
    def _counted_n(self) -> int:
        """n, where a short last batch with an equal share counts as a full one."""
        if self.short_batch == "equal":
            return self.steps_per_epoch * self.batch
        return self.n

    @cached_property
    def etas(self) -> Array:
        return self.lr * self._counted_n / self.batch * self.decay ** np.arange(self.epochs, dtype=float)

    @cached_property
    def steps(self) -> list[Step]:
        plan = Plan(self.method, Order("ig"), Schedule.given(self.etas.tolist()), self.epochs, self.beta, self.ratio)
        steps: list[Step] = []
        for epoch, eta in enumerate(self.etas, 1):
            for number, first in enumerate(range(0, self.n, self.batch), 1):
                stop = min(first + self.batch, self.n)
                counted = min(self.batch, self._counted_n - first)
                hyper = plan.hyper(FLOATS, eta, counted, self._counted_n, len(steps) + 1)
                if self.short_batch == "full-step":
                    hyper = hyper._replace(lr=eta * self.batch / self.n)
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
        sizes = SIZES[: len(self.method.iterates)]
        signs = np.repeat([1.0, -1.0], SIZES)[: sum(sizes)]  # convex in x, concave in y
        shape = self.n, len(signs)
        a = signs * rng.uniform(0.5, 1.5, shape)
        b = rng.normal(size=shape)
        u = rng.uniform(-0.4, 0.4, shape)
        start = 2 * rng.normal(size=len(signs))
        return a, b, u, start

    def split(self, z: Array) -> tuple[Array, ...]:
        if self.method.game:
            return z[: SIZES[0]], z[SIZES[0] :]
        return (z,)

    def start(self) -> tuple[Array, ...]:
        return tuple(part.copy() for part in self.split(self._data[3]))

    def gradient(self, point: tuple[Array, ...], components: Array) -> Any:
        """The batch's mean gradient: g, or (gx, gy)."""
        a, b, u = (data[components] for data in self._data[:3])
        z = np.concatenate(point)
        gradients = a * z + b - np.sin(u @ z)[:, None] * u
        sizes = self.scale * np.where(components == 0, 1.0, self.others)
        mean = np.mean(sizes[:, None] * gradients, axis=0)
        if self.method.game:
            return self.split(mean)
        return mean

    def difference(self, kind: Literal["update", "order"], step: int, detail: str) -> Difference:
        if step == 0:
            return Difference(kind, detail, str(self), 0)
        at = self.steps[step - 1]
        return Difference(kind, detail, str(self), step, at.epoch, at.number)


def _first_move(trial: Trial) -> float:
    """How far the method's first step goes."""
    method, start = trial.method, trial.start()
    first = np.array([0])
    state = method.step(method.init(*start), lambda *point: trial.gradient(point, first), trial.steps[0].hyper)
    return float(np.linalg.norm(getattr(state, method.iterates[0]) - start[0]))


def _rescaled(plain: Trial, scale: float, cautious_lr: float) -> Trial:
    """Gradients of another size, with an lr at which the iterate moves as far as in `plain`.

    A run that hardly moves would hide any error below a tolerance that is wide enough for float32."""
    cautious = replace(plain, scale=scale, lr=cautious_lr)
    usual = _first_move(replace(cautious, scale=1.0))
    move = _first_move(cautious)
    if usual / 2 < move < 2 * usual:  # as in Adam
        return replace(cautious, lr=plain.lr)
    if usual / 2 < move / scale < 2 * usual:  # as in SGD
        return replace(cautious, lr=plain.lr / scale)
    return cautious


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
        _rescaled(plain, 1e4, cautious_lr=3e-6),
        replace(plain, scale=1e-5),
        _rescaled(plain, 1e-5, cautious_lr=plain.lr),
        replace(plain, n=7, epochs=45, lr=0.02),
        # A long memory, such as AMSGrad's maximum, shows only when the gradients fall and stay small.
        replace(plain, n=120, epochs=2, others=0.01),
    ]
