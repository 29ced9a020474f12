"""Any method as a `torch.optim.Optimizer`.

A parameter's state holds the method's buffers and nothing else. The clock, `steps` and `step_in_epoch`,
is kept in each parameter group, so that `state_dict()` holds it."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import ParamsT

from shufflecheck.methods import Hyper, Method, get_method
from shufflecheck.optim.kernels import POINT, Block, Kernels, kernels
from shufflecheck.optim.options import Group, check_limits, plain_options
from shufflecheck.optim.precision import as_buffer, coordinates, store
from shufflecheck_problems.errors import InputError

STATE_VERSION = 1
"""Of `state_dict()`. A state that names no version has version 1."""

CLOCK = ("steps", "step_in_epoch", "steps_per_epoch")


class _Work(NamedTuple):
    """One parameter group's part of a step."""

    group: Group
    block: Block
    params: list[torch.Tensor]
    vectors: dict[str, list[torch.Tensor]]
    """The `coordinates` of the iterate, of the buffers and of the gradients."""

    @property
    def iterate(self) -> list[torch.Tensor]:
        return self.vectors[self.block.iterate]


def _epoch_length(group: Group) -> float:
    if group["steps_per_epoch"] is None:
        return math.inf
    return float(group["steps_per_epoch"])


def _hyper(group: Group) -> Hyper:
    """The scalars of the step that the clock shows."""
    length = _epoch_length(group)
    steps_before = group["step_in_epoch"] - 1
    fullness = min(1.0, length - steps_before)  # less than 1 for a short last batch
    return Hyper(
        lr=float(group["lr"]) * fullness,
        share=fullness / length,
        beta=float(group["beta"]),
        r=float(group["ratio"]),
        k=group["steps"],
    )


def _next_hyper(group: Group) -> Hyper:
    return _hyper(group | {"steps": group["steps"] + 1, "step_in_epoch": group["step_in_epoch"] + 1})


def _gradients(work: _Work, point: list[torch.Tensor]) -> list[torch.Tensor]:
    """What `backward()` left at `point`, with the weight decay."""
    gradients = []
    for parameter, value in zip(work.params, point, strict=True):
        if parameter.grad is None:
            gradients.append(torch.zeros_like(value))
        else:
            gradients.append(coordinates(parameter.grad.to_dense()))
    decay = float(work.group["weight_decay"])
    if decay == 0:
        return gradients
    if work.group["maximize"]:
        decay = -decay
    return list(torch._foreach_add(gradients, point, alpha=decay))


def _is_frozen(tensor: torch.Tensor) -> bool:
    """A frozen parameter may keep an old gradient. A plain tensor may be given its gradient by hand."""
    if tensor.requires_grad:
        return False
    return tensor.grad is None or isinstance(tensor, torch.nn.Parameter)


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
        if self._kernels.needs_epochs and steps_per_epoch is None:
            raise InputError(f"method {self.method.name!r} needs steps_per_epoch: len(loader.sampler) / batch_size")
        defaults = {
            "lr": lr,
            "beta": beta,
            "ratio": ratio,
            "weight_decay": weight_decay,
            "maximize": False,
            "steps_per_epoch": steps_per_epoch,
        }
        super().__init__(params, plain_options(defaults))
        players = {bool(group["maximize"]) for group in self.param_groups}
        if self.method.game and len(players) < 2:
            raise InputError('a game needs a parameter group for x, and one with "maximize": True for y')

    @cached_property
    def _kernels(self) -> Kernels:
        return kernels(self.method)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"method": self.method}

    def add_param_group(self, param_group: Group) -> None:
        group = plain_options(param_group)
        options = self.defaults | group
        check_limits(options)
        if options["steps_per_epoch"] != self.defaults["steps_per_epoch"]:
            raise InputError("steps_per_epoch belongs to the optimiser, not to one parameter group")
        if "momentum" in options:
            raise InputError('a group\'s momentum is called "beta"')
        if options["maximize"] and not self.method.game:
            raise InputError(f"method {self.method.name!r} only minimises: negate the loss")
        clock = {"steps": 0, "step_in_epoch": 0}
        if self.param_groups:  # a late group joins in mid-epoch
            clock = {name: self.param_groups[0][name] for name in CLOCK}
        super().add_param_group(group | clock | {"method": str(self.method.name)})

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        # A scheduler may have put NumPy numbers into the groups.
        saved["param_groups"] = [plain_options(group) for group in saved["param_groups"]]
        saved["version"] = STATE_VERSION
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """PyTorch rounds each buffer to its parameter's type, so the saved values are put back after it."""
        buffers: dict[torch.Tensor, dict[str, torch.Tensor]] = {}

        def before(_: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
            buffers.update(self._saved_buffers(saved))

        def after(_: torch.optim.Optimizer) -> None:
            for parameter, values in buffers.items():
                self.state[parameter].update(values)

        # As hooks, they run after the user's own pre-hooks and before the user's own post-hooks.
        with self.register_load_state_dict_pre_hook(before), self.register_load_state_dict_post_hook(after, True):
            super().load_state_dict(state_dict)

    def _saved_buffers(self, saved: dict[str, Any]) -> dict[torch.Tensor, dict[str, torch.Tensor]]:
        version = saved.get("version", 1)
        if version != STATE_VERSION:
            raise InputError(f"this state has version {version}, and this release reads version {STATE_VERSION}")
        if any(group.get("method") != self.method.name for group in saved["param_groups"]):
            raise InputError(f"this state was not saved by an optimiser of the method {self.method.name!r}")
        buffers = {}
        # PyTorch itself refuses groups of other lengths.
        for group, saved_group in zip(self.param_groups, saved["param_groups"], strict=False):
            for parameter, key in zip(group["params"], saved_group["params"], strict=False):
                state = saved["state"].get(key)
                if not state:
                    continue
                names = self._block(saved_group).buffers
                if any(name not in state or state[name].shape != parameter.shape for name in names):
                    raise InputError(f"the saved buffers do not fit parameter {key}, of shape {tuple(parameter.shape)}")
                buffers[parameter] = {name: as_buffer(state[name], parameter) for name in names}
        return buffers

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One inner step. A closure clears the gradients, calls `backward()` and returns the loss."""
        with torch.no_grad():
            if closure is None and self._is_dummy_step():
                self._works(lambda parameter: parameter.grad is not None)  # makes the buffers
                return None
            if self._kernels.needs_closure:
                loss, works = self._gradients_at_queries(closure)
            else:
                loss, works = self._gradients_here(closure)
            for work in works:
                work.block.step(work.vectors, _next_hyper(work.group))
                store(work.params, work.iterate)
        for group in self.param_groups:
            group["steps"] += 1
            group["step_in_epoch"] += 1
        clock = self.param_groups[0]
        if clock["step_in_epoch"] >= _epoch_length(clock):
            self.end_epoch()
        return loss

    def end_epoch(self) -> None:
        """Ends the epoch. `step` calls it after `steps_per_epoch` steps; a second call does nothing.

        If the epoch had fewer steps, their shares add up to less than 1. A buffer that holds Σ share·g is
        then divided by Σ share, which makes it the mean over the steps that were taken."""
        clock = self.param_groups[0]
        if clock["step_in_epoch"] == 0:
            return
        total_share = clock["step_in_epoch"] / _epoch_length(clock)
        with torch.no_grad():
            for work in self._works(self._is_under_way):
                if total_share < 1:
                    for name in work.block.epoch_means:
                        torch._foreach_div_(work.vectors[name], total_share)
                work.block.end_epoch(work.vectors, _hyper(work.group))
                store(work.params, work.iterate)
            # What a parameter summed before it was frozen must not enter a later epoch's mean.
            for work in self._works(lambda parameter: parameter in self.state and _is_frozen(parameter)):
                for name in work.block.epoch_means:
                    torch._foreach_zero_(work.vectors[name])
        for group in self.param_groups:
            group["step_in_epoch"] = 0

    def _is_dummy_step(self) -> bool:
        """Whether this is the step with which `torch.distributed.checkpoint` makes a fresh optimiser
        create its state: lr and all gradients are 0. The first step of a warm-up has real gradients."""
        if self.state or any(group["lr"] != 0 for group in self.param_groups):
            return False
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and not parameter.is_meta and parameter.grad.to_dense().any():
                    return False
        return True

    def _is_under_way(self, parameter: torch.Tensor) -> bool:
        """If a batch does not use such a parameter, its gradient is 0 and momentum still moves it."""
        return not _is_frozen(parameter) and parameter in self.state

    def _takes_part(self, parameter: torch.Tensor) -> bool:
        if parameter.grad is None:
            return self._is_under_way(parameter)
        return not _is_frozen(parameter)

    def _block(self, group: Group) -> Block:
        return self._kernels.blocks[bool(group["maximize"])]

    def _first_buffers(self, parameter: torch.Tensor, group: Group) -> dict[str, torch.Tensor]:
        """The buffers that the method's `init` gives."""
        block = self._block(group)
        buffers = {name: as_buffer(0, parameter) for name in block.buffers}
        vectors = {name: [coordinates(buffer)] for name, buffer in buffers.items()}
        vectors[block.iterate] = [coordinates(parameter)]
        block.start(vectors, _next_hyper(group))
        return buffers

    def _works(self, chosen: Callable[[torch.Tensor], bool]) -> list[_Work]:
        works = []
        for group in self.param_groups:
            params = [parameter for parameter in group["params"] if chosen(parameter)]
            if not params:
                continue
            block = self._block(group)
            states = [self.state[parameter] for parameter in params]
            for parameter, state in zip(params, states, strict=True):
                if block.buffers and not state:
                    state.update(self._first_buffers(parameter, group))
            vectors = {block.iterate: [coordinates(parameter) for parameter in params]}
            for name in block.buffers:
                vectors[name] = [coordinates(state[name]) for state in states]
            works.append(_Work(group, block, params, vectors))
        return works

    def _gradients_here(self, closure: Callable[[], Any] | None) -> tuple[Any, list[_Work]]:
        """The loss, and the work of a step whose one gradient is taken at the parameters."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if self.param_groups[0]["steps"] == 0:
            # The dummy step makes buffers for parameters that no batch has used.
            for parameter in list(self.state):
                if parameter.grad is None:
                    del self.state[parameter]
        works = self._works(self._takes_part)
        for work in works:
            work.vectors[work.block.gradients[0]] = _gradients(work, work.iterate)
        return loss, works

    def _gradients_at_queries(self, closure: Callable[[], Any] | None) -> tuple[Any, list[_Work]]:
        """The first loss, and the work of a step that takes each gradient at its own point."""
        if closure is None:
            raise InputError(f"method {self.method.name!r} takes gradients at new points: call step(closure)")
        works = self._works(lambda parameter: parameter.requires_grad)
        for work in works:
            # The parameters visit the query points, while a copy of them is the iterate.
            work.vectors[POINT] = work.iterate
            work.vectors[work.block.iterate] = [value.clone() for value in work.iterate]
        first_loss = None
        try:
            for query in range(len(self._kernels.blocks[0].queries)):
                for work in works:
                    work.block.queries[query](work.vectors, _next_hyper(work.group))
                    store(work.params, work.vectors[POINT])
                self.zero_grad()
                with torch.enable_grad():
                    loss = closure()
                if query == 0:
                    first_loss = loss
                for work in works:
                    gradients = _gradients(work, work.vectors[POINT])
                    work.vectors[work.block.gradients[query]] = [gradient.clone() for gradient in gradients]
        finally:
            for work in works:
                store(work.params, work.iterate)
        return first_loss, works
