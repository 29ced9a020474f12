"""Any `torch.optim.Optimizer` as an implementation of one step."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from shufflecheck.conformance.arguments import Callee, settings, title, unused_settings
from shufflecheck.conformance.comparison import Point
from shufflecheck.conformance.stepping import Stepper
from shufflecheck.conformance.trial import Step, Trial
from shufflecheck.methods import Gradient
from shufflecheck_problems.errors import InputError


def factory_of(optimizer: torch.optim.Optimizer) -> Callable[..., Any]:
    """Makes fresh optimisers of its class and options. The one given is left as it is."""
    first, *others = optimizer.param_groups
    same = [name for name in optimizer.defaults if name not in ("lr", "maximize")]
    if any(group[name] != first[name] for group in others for name in same):
        raise InputError("this optimiser's parameter groups differ: pass a function that makes it from `params`")
    names = inspect.signature(type(optimizer)).parameters
    known = {name: getattr(optimizer, name) for name in names if hasattr(optimizer, name)}
    known |= optimizer.defaults | {name: first[name] for name in same}
    make: Callable[..., Any] = type(optimizer)
    return partial(make, **{name: known[name] for name in names if name in known})


def _make(callee: Callee, trial: Trial, players: list[list[torch.Tensor]]) -> torch.optim.Optimizer:
    offered = settings(trial) | {"params": players[0]}
    if trial.method.game:
        x, y = players
        # An optimiser with no ratio of its own gets it as x's group's step.
        slower = {} if callee.takes("ratio") else {"lr": trial.lr / trial.ratio}
        offered |= {"x_params": x, "y_params": y, "params": [{"params": x, **slower}, {"params": y, "maximize": True}]}
    optimizer = callee(offered, unused_settings(trial))
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise InputError(f"{title(callee.function)} takes `params`, so it must return a torch.optim.Optimizer")
    return optimizer


def optimiser_stepper(callee: Callee, trial: Trial) -> Stepper:
    # Each player is a matrix and a vector, so that state shared between tensors shows.
    pieces = [(torch.tensor(part[:2]).reshape(1, 2), torch.tensor(part[2:])) for part in trial.start()]
    players: list[list[torch.Tensor]] = [[torch.nn.Parameter(piece) for piece in pair] for pair in pieces]
    optimizer = _make(callee, trial, players)
    groups = optimizer.param_groups
    if not callee.takes("lr", "eta"):
        own = float(groups[-1]["lr"])
        for group in groups:
            if not trial.method.game or group["lr"] == own or callee.takes("x_params"):
                group["lr"] = float(group["lr"]) * trial.lr / own
    takes_closure = bool(inspect.signature(optimizer.step).parameters)

    def point() -> Point:
        return tuple(np.concatenate([p.detach().cpu().double().numpy().ravel() for p in ps]) for ps in players)

    def advance(step: Step, grad: Gradient) -> Point:
        def closure() -> Any:
            gradient = grad(*point())
            for params, flat in zip(players, gradient if trial.method.game else [gradient], strict=True):
                for parameter, piece in zip(params, (flat[:2], flat[2:]), strict=True):
                    value = torch.tensor(piece).reshape(parameter.shape).to(parameter)
                    # In place, as after zero_grad(set_to_none=False): a buffer that aliases .grad shows.
                    parameter.grad = value if parameter.grad is None else parameter.grad.copy_(value)
            return torch.zeros(())

        closure()
        if takes_closure:
            optimizer.step(closure)
        else:
            optimizer.step()
        if step.last:
            if hasattr(optimizer, "end_epoch"):
                optimizer.end_epoch()
            for group in optimizer.param_groups:
                group["lr"] = group["lr"] * trial.decay
        return point()

    return advance
