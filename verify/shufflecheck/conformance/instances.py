"""Fresh optimisers that are like a given one.

The check needs its own parameters, so it cannot step the instance itself. It calls the constructor again,
with the arguments that the instance shows. An option can hide anywhere: in `**kwargs`, in a private attribute,
in a closure or in a hook. So a twin is built first, on copies of the same parameters, and compared with the
instance attribute by attribute. If they differ, the instance is refused."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np
import torch

from shufflecheck.conformance.arguments import ALIASES
from shufflecheck.methods import Method
from shufflecheck.optim.kernels import kernels
from shufflecheck.optim.optimizer import CLOCK, MethodOptimizer
from shufflecheck_problems.errors import InputError

Options: TypeAlias = dict[str, Any]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_PARAMETERS = ("params", "x_params", "y_params")
_SET_BY_THE_CHECK = ("lr", "learning_rate", "eta", "n", "batch", "batch_size", "steps_per_epoch", "num_batches")
_NOT_OPTIONS = ("params", "param_names", "name", "initial_lr", "max_lr", "min_lr", "swa_lr")
_PYTORCHS_RECORDS = ("_opt_called", "_zero_grad_profile_name", "_warned_capturable_if_run_uncaptured")


def _refusal(optimizer: torch.optim.Optimizer, reason: str) -> InputError:
    name = type(optimizer).__name__
    return InputError(f"cannot rebuild this {name}, since {reason}: pass a function that makes it from `params`")


def _contents(value: object) -> object:
    """What an object is made of, as a container; None if it can only be compared with `==`."""
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type | int | float | str) or not hasattr(value, "__dict__"):
        return None
    return [object.__getstate__(value)]


def _same(a: object, b: object, seen: dict[tuple[int, int], object]) -> bool:
    """Whether they are equal, where any parameter stands for any other. `seen` has the pairs under way."""
    if a is b or (id(a), id(b)) in seen:
        return True
    seen[id(a), id(b)] = a, b  # kept alive, so that their ids are not used again
    if isinstance(a, torch.nn.Parameter) and isinstance(b, torch.nn.Parameter):
        return True
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return torch.equal(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return _same(list(a.items()), list(b.items()), seen)
    if type(a) is not type(b):
        return isinstance(a, int | float) and isinstance(b, int | float) and a == b
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(_same(x, y, seen) for x, y in zip(a, b, strict=True))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    contents = _contents(a)
    if contents is None:
        return bool(a == b)
    return _same(contents, _contents(b), seen)


def _signature(cls: type) -> dict[str, inspect.Parameter]:
    """The constructor's named parameters. With `*args`, they are those of its base class too."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if base is torch.optim.Optimizer:
            break
        if "__init__" not in vars(base):
            continue
        _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(parameter.name, parameter)
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            break
    return found


def _arguments(optimizer: torch.optim.Optimizer, signature: dict[str, inspect.Parameter]) -> Options:
    """The constructor's arguments, as far as the instance shows them."""
    arguments = {}
    for name, parameter in signature.items():
        if name in _PARAMETERS:
            continue
        if name in optimizer.defaults:
            arguments[name] = optimizer.defaults[name]
        elif ALIASES.get(name) in optimizer.defaults:
            arguments[name] = optimizer.defaults[ALIASES[name]]
        elif hasattr(optimizer, name):
            arguments[name] = getattr(optimizer, name)
        elif hasattr(optimizer, f"_{name}"):
            arguments[name] = getattr(optimizer, f"_{name}")
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default  # the twin shows whether that is right
        else:
            raise _refusal(optimizer, f"it does not keep its argument `{name}` under that name")
    return arguments


def _twin(optimizer: torch.optim.Optimizer, takes_params: bool, arguments: Options) -> torch.optim.Optimizer:
    groups = [{"params": copy.deepcopy(group["params"])} for group in optimizer.param_groups]
    construct: Callable[..., torch.optim.Optimizer] = type(optimizer)
    try:
        if not takes_params:
            y = [parameter for group in groups[1:] for parameter in group["params"]]
            return construct(x_params=groups[0]["params"], y_params=y, **arguments)
        if len(groups) == 1:
            return construct(params=groups[0]["params"], **arguments)
        for group, original in zip(groups, optimizer.param_groups, strict=True):
            if original.get("maximize"):
                group["maximize"] = True
        return construct(params=groups, **arguments)
    except (TypeError, ValueError) as error:
        raise _refusal(optimizer, f"its constructor refuses the arguments that it shows ({error})") from error


def _attributes(optimizer: torch.optim.Optimizer) -> Options:
    """All that it holds, apart from its groups, its state and what PyTorch notes on it."""
    attributes = dict(vars(optimizer))
    for name in getattr(type(optimizer), "__slots__", ()):
        attributes[name] = getattr(optimizer, name, None)
    for name in ("param_groups", "defaults", "state", *_PYTORCHS_RECORDS):
        attributes.pop(name, None)
    if isinstance(optimizer, MethodOptimizer):
        # Two methods are the same if their formulas are, and then they share their kernels.
        attributes.pop("_kernels", None)
        attributes["method"] = kernels(optimizer.method)
    step = attributes.get("step")
    if hasattr(step, "_wrapped_by_lr_sched") and getattr(step, "__wrapped__", None) is type(optimizer).step:
        del attributes["step"]  # a scheduler's wrapper, which only records the call
    return attributes


def _compare(optimizer: torch.optim.Optimizer, twin: torch.optim.Optimizer) -> None:
    given, rebuilt = _attributes(optimizer), _attributes(twin)
    if twin.state:  # the constructor fills it, so an option may be kept there
        given["state"] = list(optimizer.state.values())
        rebuilt["state"] = list(twin.state.values())
    for name in sorted(given.keys() | rebuilt.keys()):
        seen: dict[tuple[int, int], object] = {(id(optimizer), id(twin)): None}
        if not _same(given.get(name), rebuilt.get(name), seen):
            raise _refusal(optimizer, f"its `{name}` is not what its constructor gives")


def _group_options(optimizer: torch.optim.Optimizer, game: bool, chosen: list[str]) -> Options:
    """The options that all its groups share. Those in `chosen` are set by the check."""
    left_out = {"lr", *chosen, *_NOT_OPTIONS}
    if game:
        left_out.add("maximize")
    if isinstance(optimizer, MethodOptimizer):
        left_out.update(CLOCK)
    first, *others = (
        {name: group[name] for name in sorted(group.keys() - left_out)} for group in optimizer.param_groups
    )
    if not all(_same(first, other, {}) for other in others):
        raise _refusal(optimizer, "its parameter groups differ")
    for name in sorted(first.keys() - optimizer.defaults.keys()):
        if optimizer.state and isinstance(first[name], int | float | torch.Tensor):
            raise _refusal(optimizer, f"it has taken steps, and its groups' {name!r} may be an option or a counter")
    return first


def _ratio_of_steps(optimizer: torch.optim.Optimizer) -> float:
    """y's `lr` over x's, for a game whose players are told apart by "maximize"."""
    x = {float(group["lr"]) for group in optimizer.param_groups if not group.get("maximize")}
    y = {float(group["lr"]) for group in optimizer.param_groups if group.get("maximize")}
    if not x or not y:
        raise _refusal(optimizer, 'a game needs a group for x, and one with "maximize": True for y')
    if len(x) > 1 or len(y) > 1 or 0 in x | y:
        raise _refusal(optimizer, "a player has several steps, or a step of 0")
    return y.pop() / x.pop()


def _relative_steps(optimizer: torch.optim.Optimizer) -> list[float]:
    steps = [float(group["lr"]) for group in optimizer.param_groups]
    if steps[-1] == 0:
        raise _refusal(optimizer, "it has a step of 0")
    return [round(step / steps[-1], 12) for step in steps]


def _beyond(options: Options, constructed: Options) -> Options:
    """The options that the constructor does not give by itself."""
    return {name: value for name, value in options.items() if not _same(value, constructed.get(name), {})}


class Rebuilt:
    """Makes fresh optimisers like the one given, which is left as it is."""

    def __init__(self, optimizer: torch.optim.Optimizer, method: Method) -> None:
        self._class: Callable[..., torch.optim.Optimizer] = type(optimizer)
        self.__name__ = type(optimizer).__name__
        signature = _signature(type(optimizer))
        takes_params = "params" in signature
        if not takes_params and not {"x_params", "y_params"} <= signature.keys():
            raise _refusal(optimizer, "its constructor does not take `params`")
        # The momentum and the ratio are not among these: the instance keeps its own.
        chosen = [name for name in signature if name in (*_PARAMETERS, *_SET_BY_THE_CHECK)]
        self.__signature__ = inspect.Signature([signature[name].replace(kind=_KEYWORD) for name in chosen])

        options = _group_options(optimizer, method.game, chosen)
        self._arguments = _arguments(optimizer, signature)
        twin = _twin(optimizer, takes_params, self._arguments)
        _compare(optimizer, twin)
        self._options = _beyond(options, twin.param_groups[0])
        defaults = {name: value for name, value in optimizer.defaults.items() if name in options}
        self._defaults = _beyond(defaults, twin.defaults)

        self.keywords = self._arguments | options
        """Its options by name, as a `functools.partial` has them."""
        self.step_ratio = 1.0
        """y's `lr` over x's, in the groups that its constructor is given."""
        if method.game:
            self._check_players(optimizer, twin, takes_params)

    def _check_players(self, optimizer: torch.optim.Optimizer, twin: torch.optim.Optimizer, grouped: bool) -> None:
        """A game's signs and timescales are in its groups, which the check makes anew."""
        if not grouped and not any("maximize" in group for group in twin.param_groups):
            if not _same(_relative_steps(optimizer), _relative_steps(twin), {}):
                raise _refusal(optimizer, "its groups' steps are not in the ratio that its constructor gives")
            return
        ratio = _ratio_of_steps(optimizer)
        if grouped and not self.keywords.keys() & {"ratio", "r"}:
            self.keywords["ratio"] = self.step_ratio = ratio
        elif not np.isclose(ratio, _ratio_of_steps(twin)):
            raise _refusal(optimizer, "its groups' steps are not in the ratio that its constructor gives")

    def __call__(self, **offered: Any) -> torch.optim.Optimizer:
        optimizer = self._class(**self._arguments | offered)
        optimizer.defaults.update(self._defaults)
        for group in optimizer.param_groups:
            group.update(copy.deepcopy(self._options))
        return optimizer
