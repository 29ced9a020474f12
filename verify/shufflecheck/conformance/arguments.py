"""An implementation asks for what it needs by the names of its parameters."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from shufflecheck.conformance.trial import Trial
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array

ALIASES = {
    "w0": "w",
    "x0": "x",
    "y0": "y",
    "T": "epochs",
    "momentum": "beta",
    "r": "ratio",
    "batch_size": "batch",
    "num_batches": "steps_per_epoch",
    "learning_rate": "lr",
    "perms": "permutations",
}


def title(function: Any) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__))


class Callee:
    """A function, called with those of the offered values that it names."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"the implementation must be a function or a torch optimiser, not a {title(function)}")
        self.function = function
        self._parameters = {}
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                self._parameters[ALIASES.get(parameter.name, parameter.name)] = parameter

    def takes(self, *names: str) -> bool:
        return any(name in self._parameters for name in names)

    def among(self, names: Iterable[str]) -> list[str]:
        """Those that it takes, in its own order."""
        wanted = set(names)
        return [name for name in self._parameters if name in wanted]

    def __call__(self, offered: Mapping[str, Any], unused: Iterable[str] = ()) -> Any:
        """A parameter among `unused` keeps its default, if it has one."""
        positional, keywords = [], {}
        for name, parameter in self._parameters.items():
            required = parameter.default is parameter.empty
            if required and name not in offered:
                raise unknown(f"parameter of {title(self.function)}:", parameter.name, offered)
            wanted = name in offered and (required or name not in unused)
            by_position = parameter.kind is parameter.POSITIONAL_ONLY
            if by_position and wanted:
                positional.append(offered[name])
            elif by_position:
                positional.append(parameter.default)
            elif wanted:
                keywords[parameter.name] = offered[name]
        return self.function(*positional, **keywords)


def settings(trial: Trial) -> dict[str, Any]:
    """What every form of implementation is offered."""
    return {
        "n": trial.n,
        "batch": trial.batch,
        "steps_per_epoch": trial.steps_per_epoch,
        "eta": float(trial.etas[0]),
        "lr": trial.lr,
        "beta": trial.beta,
        "ratio": trial.ratio,
    }


def unused_settings(trial: Trial) -> list[str]:
    """So that torch.optim.SGD, checked as plain SGD, is given no momentum."""
    symbols = formulas(trial.method).symbols
    unused = []
    if "beta" not in symbols:
        unused.append("beta")
    if "r" not in symbols:
        unused.append("ratio")
    return unused


def from_point(trial: Trial, point: tuple[Array, ...]) -> Any:
    """w, or (x, y): the form in which an implementation takes and returns it."""
    if trial.method.game:
        return point
    return point[0]


def as_point(trial: Trial, value: Any, what: str) -> tuple[Array, ...]:
    """A copy of w, or of (x, y), that came from the implementation."""
    shapes = [part.shape for part in trial.start()]
    parts = value
    if not trial.method.game:
        parts = [value]
    try:
        point = tuple(np.array(part, dtype=float) for part in parts)
    except (TypeError, ValueError):
        point = ()
    if [part.shape for part in point] != shapes:
        wanted = " and ".join(
            f"{name} of shape {shape}" for name, shape in zip(trial.method.iterates, shapes, strict=True)
        )
        raise InputError(f"{what} must be {wanted}, and nothing else; it is {str(value)[:80]}")
    return point
