"""The papers' methods under their own names, and their schedules."""

from fractions import Fraction
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.optimizer import ParamsT

from shufflecheck.language.plan import validate_epochs
from shufflecheck.methods import Schedule
from shufflecheck.optim.optimizer import MethodOptimizer
from shufflecheck_problems.errors import InputError


class SMG(MethodOptimizer):
    """Shuffling momentum gradient. Its momentum is the last epoch's mean gradient, so it must know
    `steps_per_epoch`: `len(loader.sampler) / batch_size`, where a fraction is a short last batch."""

    def __init__(
        self, params: ParamsT, lr: float, beta: float = 0.5, *, steps_per_epoch: float, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, "smg", lr, beta=beta, steps_per_epoch=steps_per_epoch, weight_decay=weight_decay)


class SSMG(MethodOptimizer):
    """Single-shuffle momentum. Its theorem needs the same permutation in every epoch."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        beta: float = 0.5,
        *,
        steps_per_epoch: float | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, "ssmg", lr, beta=beta, steps_per_epoch=steps_per_epoch, weight_decay=weight_decay)


def _groups(params: ParamsT, player: str) -> list[dict[str, Any]]:
    """One player's parameter groups, from a tensor, from tensors or from groups."""
    if isinstance(params, torch.Tensor):
        params = [params]
    items: list[Any] = list(params)
    if not items:
        raise InputError(f"{player}_params is empty")
    if not isinstance(items[0], dict):
        items = [{"params": items}]
    return [group | {"maximize": player == "y"} for group in items]


class SGDA(MethodOptimizer):
    """Two-timescale descent-ascent on one loss: y ascends by `lr`, and x descends by `lr / ratio`.

    With `alternating`, y's gradient is taken at the new x, and `step` needs a closure."""

    def __init__(
        self,
        x_params: ParamsT,
        y_params: ParamsT,
        lr: float,
        ratio: float = 1.0,
        *,
        alternating: bool = False,
        steps_per_epoch: float | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        groups = _groups(x_params, "x") + _groups(y_params, "y")
        method = "alt-sgda" if alternating else "sgda"
        super().__init__(groups, method, lr, ratio=ratio, steps_per_epoch=steps_per_epoch, weight_decay=weight_decay)

    @property
    def alternating(self) -> bool:
        return self.method.name == "alt-sgda"


class _EpochScheduler(LambdaLR):
    """Its step marks the end of an epoch, which the optimiser cannot tell if steps were skipped."""

    def step(self, epoch: int | None = None) -> None:
        constructed = self.last_epoch >= 0  # PyTorch's constructor takes a step of its own
        if constructed and isinstance(self.optimizer, MethodOptimizer):
            self.optimizer.end_epoch()
        super().step(epoch)


def scheduler(
    optimizer: torch.optim.Optimizer, schedule: str, epochs: int, *, lam: float = 1.0, rho: float = 0.1
) -> LambdaLR:
    """A named schedule whose first step is the optimiser's `lr`.

    Call its `step()` after each epoch. That also ends the optimiser's epoch."""
    steps = Schedule(schedule, Fraction(1), float(lam), float(rho))
    validate_epochs(epochs, constant_steps=False)
    steps.validate(epochs)
    factors = steps.steps(epochs).tolist()
    return _EpochScheduler(optimizer, lambda finished: factors[min(finished, epochs - 1)])
