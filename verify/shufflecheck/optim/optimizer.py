"""Any method as a `torch.optim.Optimizer`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import torch
from torch.optim.optimizer import ParamsT

from shufflecheck.methods import Hyper, Method, get_method
from shufflecheck.optim.kernels import POINT, Block, kernels
from shufflecheck_problems.errors import InputError

Group: TypeAlias = dict[str, Any]

_LIMITS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "lr": (lambda value: 0 <= value < math.inf, "finite and not negative"),
    "beta": (lambda value: 0 <= value < 1, "at least 0 and less than 1"),
    "ratio": (lambda value: 0 < value < math.inf, "finite and positive"),
    "weight_decay": (lambda value: 0 <= value < math.inf, "finite and not negative"),
    "steps_per_epoch": (lambda value: value is None or 1 <= value < math.inf, "finite and at least 1"),
}


class _Work(NamedTuple):
    """One parameter group's part of a step."""

    group: Group
    block: Block
    params: list[torch.Tensor]
    vectors: dict[str, list[torch.Tensor]]
    hyper: Hyper


def _hyper(group: Group, ahead: int) -> Hyper:
    """The scalars of the next step if `ahead` is 1, and of the last one if it is 0."""
    steps = float(group["steps_per_epoch"] or math.inf)
    fullness = min(1.0, steps - (group["step_in_epoch"] + ahead - 1))
    lr, k = float(group["lr"]) * fullness, group["steps"] + ahead
    return Hyper(lr, fullness / steps, group["beta"], group["ratio"], k)


def _gradients(work: _Work) -> list[torch.Tensor]:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in work.params]
    if decay := work.group["weight_decay"]:
        sign = -1 if work.group["maximize"] else 1
        return list(torch._foreach_add(gradients, work.params, alpha=sign * decay))
    return gradients


class MethodOptimizer(torch.optim.Optimizer):
    """Runs a built-in method, or your own `Method`, on tensors.

    `lr` multiplies a full batch's mean gradient, as everywhere in PyTorch: it is η·b/n.
    `steps_per_epoch` is n/b, and its fractional part is the size of a short last batch.
    In a game, the groups with `"maximize": True` are y."""

    def __init__(
        self,
        params: ParamsT,
        method: str | Method,
        lr: float,
        *,
        beta: float = 0.5,
        ratio: float = 1.0,
        steps_per_epoch: float | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        self.method = get_method(method)
        if steps_per_epoch is None and kernels(self.method).needs_epochs:
            raise InputError(f"method {self.method.name!r} needs steps_per_epoch: len(dataset) / batch_size")
        options = {"lr": lr, "beta": beta, "ratio": ratio, "weight_decay": weight_decay, "maximize": False}
        super().__init__(params, options | {"steps_per_epoch": steps_per_epoch})
        if self.method.game and len({bool(group["maximize"]) for group in self.param_groups}) < 2:
            raise InputError('a game needs a parameter group for x, and one with "maximize": True for y')

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"method": self.method}

    def add_param_group(self, param_group: Group) -> None:
        options = self.defaults | param_group
        for name, (allowed, limits) in _LIMITS.items():
            if not allowed(options[name]):
                raise InputError(f"{name} must be {limits}, not {options[name]!r}")
        if options["steps_per_epoch"] != self.defaults["steps_per_epoch"]:
            raise InputError("steps_per_epoch belongs to the optimiser, not to one parameter group")
        if "momentum" in options:
            raise InputError('a group\'s momentum is called "beta"')
        if options["maximize"] and not self.method.game:
            raise InputError(f"method {self.method.name!r} only minimises: negate the loss")
        # The counters live in the groups so that state_dict() holds them. A late group joins in mid-epoch.
        start = {"steps": 0, "step_in_epoch": 0, "steps_per_epoch": self.defaults["steps_per_epoch"]}
        clock = {name: self.param_groups[0][name] for name in start} if self.param_groups else start
        super().add_param_group(param_group | clock | {"method": self.method.name})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if any(group.get("method") != self.method.name for group in state_dict["param_groups"]):
            raise InputError(f"this state was not saved by an optimiser of the method {self.method.name!r}")
        super().load_state_dict(state_dict)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One inner step. A closure clears the gradients, calls `backward()` and returns the loss."""
        needs_closure = kernels(self.method).needs_closure
        if needs_closure and closure is None:
            raise InputError(f"method {self.method.name!r} takes gradients at new points: call step(closure)")
        loss = None
        with torch.no_grad():
            if closure is not None and needs_closure:
                works = self._works(lambda p: p.requires_grad, ahead=1)
                loss = self._query(works, torch.enable_grad()(closure))
            else:
                if closure is not None:
                    loss = torch.enable_grad()(closure)()
                works = self._works(lambda p: p.grad is not None or self._under_way(p), ahead=1)
                for work in works:
                    work.vectors[work.block.gradients[0]] = _gradients(work)
            for work in works:
                work.block.step(work.vectors, work.hyper)
        for group in self.param_groups:
            group["steps"] += 1
            group["step_in_epoch"] += 1
        first = self.param_groups[0]
        if first["step_in_epoch"] >= (first["steps_per_epoch"] or math.inf):
            self.end_epoch()
        return loss

    def end_epoch(self) -> None:
        """Ends the epoch now. `step` calls it after `steps_per_epoch` steps; a second call does nothing."""
        if self.param_groups[0]["step_in_epoch"] == 0:
            return
        with torch.no_grad():
            for work in self._works(self._under_way, ahead=0):
                work.block.end_epoch(work.vectors, work.hyper)
        for group in self.param_groups:
            group["step_in_epoch"] = 0

    def _under_way(self, parameter: torch.Tensor) -> bool:
        """If a batch does not use such a parameter, its gradient is 0 and momentum still moves it."""
        return parameter.requires_grad and parameter in self.state

    def _works(self, active: Callable[[torch.Tensor], bool], ahead: int) -> list[_Work]:
        works = []
        for group in self.param_groups:
            if params := [p for p in group["params"] if active(p)]:
                block = kernels(self.method).blocks[bool(group["maximize"])]
                states = [self.state[p] for p in params]
                for parameter, state in zip(params, states, strict=True):
                    if not state:
                        state.update({name: torch.zeros_like(parameter) for name in block.buffers})
                vectors = {name: [state[name] for state in states] for name in block.buffers}
                works.append(_Work(group, block, params, vectors | {block.iterate: params}, _hyper(group, ahead)))
        return works

    def _query(self, works: list[_Work], closure: Callable[[], Any]) -> Any:
        """Takes each of the step's gradients at its own point, and puts the parameters back."""
        starts = [[p.clone() for p in work.params] for work in works]
        losses = []
        try:
            for query in range(len(kernels(self.method).blocks[0].queries)):
                for work, start in zip(works, starts, strict=True):
                    moved = {work.block.iterate: start, POINT: work.params}
                    work.block.queries[query](work.vectors | moved, work.hyper)
                self.zero_grad()
                losses.append(closure())
                for work in works:
                    work.vectors[work.block.gradients[query]] = [g.clone() for g in _gradients(work)]
        finally:
            for work, start in zip(works, starts, strict=True):
                torch._foreach_copy_(work.params, start)
        return losses[0] if losses else None
