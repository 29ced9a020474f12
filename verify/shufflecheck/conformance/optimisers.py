"""Any `torch.optim.Optimizer` as an implementation of one step."""

import inspect

import numpy as np
import torch

from shufflecheck.conformance.arguments import Callee, settings, title, unused_settings
from shufflecheck.conformance.comparison import Point
from shufflecheck.conformance.instances import Rebuilt
from shufflecheck.conformance.stepping import Stepper
from shufflecheck.conformance.trial import Step, Trial
from shufflecheck.methods import Gradient
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array


def _pieces(vector: Array) -> list[torch.Tensor]:
    """A matrix and a vector, so that state shared between tensors shows."""
    return [torch.tensor(vector[:2]).reshape(1, 2), torch.tensor(vector[2:])]


def _vector(params: list[torch.Tensor]) -> Array:
    return np.concatenate([parameter.detach().cpu().double().numpy().ravel() for parameter in params])


def _set_gradients(params: list[torch.Tensor], gradient: Array) -> None:
    for parameter, piece in zip(params, _pieces(gradient), strict=True):
        if parameter.grad is None:
            parameter.grad = piece.to(parameter)
        else:
            # In place, as after zero_grad(set_to_none=False): a buffer that aliases .grad shows.
            parameter.grad.copy_(piece)


def _x_options(callee: Callee, trial: Trial) -> dict[str, float]:
    """An optimiser with no ratio of its own gets it as the step of x's group."""
    if isinstance(callee.function, Rebuilt):
        return {"lr": trial.lr / callee.function.step_ratio}
    if callee.takes("ratio"):
        return {}
    return {"lr": trial.lr / trial.ratio}


def _make(callee: Callee, trial: Trial, players: list[list[torch.Tensor]]) -> torch.optim.Optimizer:
    offered = settings(trial)
    if trial.method.game:
        x, y = players
        offered["x_params"] = x
        offered["y_params"] = y
        offered["params"] = [{"params": x, **_x_options(callee, trial)}, {"params": y, "maximize": True}]
    else:
        offered["params"] = players[0]
    optimizer = callee(offered, unused_settings(trial))
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise InputError(f"{title(callee.function)} takes `params`, so it must return a torch.optim.Optimizer")
    if not callee.takes("lr", "eta"):
        _set_step(optimizer, callee, trial)
    return optimizer


def _set_step(optimizer: torch.optim.Optimizer, callee: Callee, trial: Trial) -> None:
    """Scales a step that is built in to the trial's, as a scheduler would."""
    own = float(optimizer.param_groups[-1]["lr"])
    if own == 0:
        raise InputError(f"{title(callee.function)} has a step of 0 built in: let it take `lr`")
    for group in optimizer.param_groups:
        set_by_the_check = trial.method.game and callee.takes("params") and group["lr"] != own
        if not set_by_the_check:
            group["lr"] = float(group["lr"]) * trial.lr / own


def optimiser_stepper(callee: Callee, trial: Trial) -> Stepper:
    players: list[list[torch.Tensor]] = []
    for part in trial.start():
        players.append([torch.nn.Parameter(piece) for piece in _pieces(part)])
    optimizer = _make(callee, trial, players)
    takes_closure = bool(inspect.signature(optimizer.step).parameters)

    def point() -> Point:
        return tuple(_vector(params) for params in players)

    def advance(step: Step, grad: Gradient) -> Point:
        def closure() -> float:
            gradients = grad(*point())
            if not trial.method.game:
                gradients = [gradients]
            for params, gradient in zip(players, gradients, strict=True):
                _set_gradients(params, gradient)
            return torch.zeros(())  # type: ignore[return-value]  # PyTorch declares a float, and uses a tensor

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
