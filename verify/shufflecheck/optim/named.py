"""The papers' methods under their own names, and their schedules."""

from fractions import Fraction
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.optimizer import ParamsT

from shufflecheck.methods import Schedule
from shufflecheck.methods.plan import validate_epochs
from shufflecheck.optim.optimizer import MethodOptimizer
from shufflecheck_problems.errors import InputError


class SMG(MethodOptimizer):
    """Shuffling momentum gradient. Its momentum is the last epoch's mean gradient, so it must know
    `steps_per_epoch`: `len(dataset) / batch_size`, where a fraction is a short last batch."""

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


def _groups(params: ParamsT, maximize: bool) -> list[dict[str, Any]]:
    items: list[Any] = [params] if isinstance(params, torch.Tensor) else list(params)
    if not items:
        raise InputError(f"{'y' if maximize else 'x'}_params is empty")
    groups = items if isinstance(items[0], dict) else [{"params": items}]
    return [group | {"maximize": maximize} for group in groups]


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
        groups = _groups(x_params, maximize=False) + _groups(y_params, maximize=True)
        method = "alt-sgda" if alternating else "sgda"
        super().__init__(groups, method, lr, ratio=ratio, steps_per_epoch=steps_per_epoch, weight_decay=weight_decay)

    @property
    def alternating(self) -> bool:
        return self.method.name == "alt-sgda"


def scheduler(
    optimizer: torch.optim.Optimizer, schedule: str, epochs: int, *, lam: float = 1.0, rho: float = 0.1
) -> LambdaLR:
    """A named schedule whose first step is the optimiser's `lr`. Call its `step()` after each epoch."""
    steps = Schedule(schedule, Fraction(1), lam, rho)
    validate_epochs(epochs, constant_steps=False)
    steps.validate(epochs)
    factors = steps.steps(epochs).tolist()
    return LambdaLR(optimizer, lambda finished: factors[min(finished, epochs - 1)])
