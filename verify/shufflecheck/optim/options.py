"""The options of a parameter group."""

import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import torch

from shufflecheck_problems.errors import InputError

Group: TypeAlias = dict[str, Any]


def plain(value: object) -> object:
    """The same value in Python's own types, which `torch.load(weights_only=True)` accepts."""
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Real) and not isinstance(value, int):
        return float(value)
    if type(value) is list:
        return [plain(item) for item in value]
    if type(value) is tuple:
        return tuple(plain(item) for item in value)
    if type(value) is dict:
        return {key: plain(item) for key, item in value.items()}
    return value


def plain_options(group: Group) -> Group:
    """A copy of the group, with `plain` values."""
    options = {name: plain(value) for name, value in group.items() if name != "params"}
    return group | options


def _number(options: Group, name: str) -> float:
    value = options[name]
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()
    if not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {value!r}")
    return value


def check_limits(options: Group) -> None:
    for name in ("lr", "weight_decay"):
        if not 0 <= _number(options, name) < math.inf:
            raise InputError(f"{name} must be finite and not negative, not {options[name]!r}")
    if not 0 <= _number(options, "beta") < 1:
        raise InputError(f"beta must be at least 0 and less than 1, not {options['beta']!r}")
    if not 0 < _number(options, "ratio") < math.inf:
        raise InputError(f"ratio must be finite and positive, not {options['ratio']!r}")
    steps = options["steps_per_epoch"]
    if steps is not None and not 1 <= _number(options, "steps_per_epoch") < math.inf:
        raise InputError(f"steps_per_epoch must be finite and at least 1, not {steps!r}")
