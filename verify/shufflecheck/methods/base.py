"""What a method is: a pure update of a small state, in plain arithmetic."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, TypeAlias

Gradient: TypeAlias = Callable[..., Any]
"""The current component's gradient: `grad(w)`, or `grad(x, y) -> (gx, gy)` in a game."""


class State(SimpleNamespace):
    """The iterate (`w`, or `x` and `y`) and the method's buffers."""

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**vars(self), **changes})


class Hyper(NamedTuple):
    """The scalars of one inner step."""

    lr: Any
    """η_t·b/n, for a batch of b."""
    share: Any
    """b/n, the batch's part of the epoch."""
    beta: Any
    r: Any
    """In a game, y's step over x's."""
    k: Any
    """The step's number in the whole run, from 1."""


class Method:
    """Subclass this and write `step`. Engines run it on arrays, symbols, intervals and tensors,
    so it may use only + - * / and **, and must not change its arguments."""

    name: str = ""
    game: bool = False
    buffers: tuple[str, ...] = ()
    """Further state, shaped like w (or x), and zero at the start."""
    dual_buffers: tuple[str, ...] = ()
    """The same, shaped like y."""

    def step(self, s: State, grad: Gradient, p: Hyper) -> State:
        raise NotImplementedError(f"{type(self).__name__} must define step(self, s, grad, p)")

    def end_epoch(self, s: State, p: Hyper) -> State:
        """Runs after an epoch's last step, with that step's `p`."""
        return s

    @property
    def iterates(self) -> tuple[str, ...]:
        return ("x", "y") if self.game else ("w",)

    @property
    def slots(self) -> dict[str, int]:
        """Each name in the state, iterates first, with its block: 0 for w and x, 1 for y."""
        blocks = {name: block for block, name in enumerate(self.iterates)}
        return blocks | dict.fromkeys(self.buffers, 0) | dict.fromkeys(self.dual_buffers, 1)

    def init(self, *start: Any) -> State:
        """The state at `w`, or at `x, y`."""
        zeros = {name: 0 * start[block] for name, block in self.slots.items()}
        return State(**zeros | dict(zip(self.iterates, start, strict=True)))
