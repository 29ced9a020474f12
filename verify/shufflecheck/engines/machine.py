"""What every loop that makes runs offers.

A *time* is a whole number. 2k + 1 is the settled state after k steps. 2k, at the end of an epoch, is the state after
step k and before the lines that end that epoch."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from shufflecheck.engines.permutations import Draws
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.expr import Shape
from shufflecheck.language.method import Method, WrittenMethod
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

PICKED = "#picked"
"""A slot that every method has here: the first component of the latest step, from 1."""
NEW = -1
"""The steps that a state has behind it before even the method's start lines have run."""

States: TypeAlias = Array
"""One for each run. They can be copied."""


class Machine(Protocol):
    name: str
    lanes: int
    """How many runs it likes to make together."""
    width: int
    """The numbers in one run's state."""

    def start(self, runs: range) -> States: ...

    def record(self, states: States, runs: range, done: int, times: Array, draws: Draws) -> Array:
        """Moves states with `done` steps behind them to the settled state of the last time.

        The times rise, and lie after the settled state of `done`. The result is (runs, times, the watched numbers)."""

    def reach(self, states: States) -> float:
        """If it was asked to track that, the farthest from the start that a gradient was taken or an epoch ended."""


class Columns(NamedTuple):
    """Where the watched slots lie in a record. x and y share the whole point, and a table is its entries in turn."""

    of: Mapping[str, slice]
    numbers: int


def shapes_of(method: Method) -> dict[str, Shape]:
    """Of each slot, or of each entry if it is a table."""
    if isinstance(method, WrittenMethod):
        shapes = {slot.name: slot.shape for slot in method.program.slots}
    else:
        shapes = {name: (Shape.PRIMAL, Shape.DUAL)[block] for name, block in method.slots.items()}
        shapes |= dict.fromkeys(method.scalars, Shape.SCALAR) | dict.fromkeys(method.tables, Shape.PRIMAL)
    return shapes | {PICKED: Shape.SCALAR}


def block_of(problem: Problem, shape: Shape) -> slice:
    """The numbers that count in a slot's record. Every vector has room for the whole point."""
    return slice(0, 1) if shape is Shape.SCALAR else problem.blocks[shape is Shape.DUAL]


def columns_for(problem: Problem, method: Method, watched: tuple[str, ...]) -> Columns:
    shapes = shapes_of(method)
    places: dict[str, slice] = {}
    count = 0
    for name in watched:
        shared = [other for other in method.iterates if other in places and name in method.iterates]
        if shared:
            places[name] = places[shared[0]]
            continue
        width = 1 if shapes[name] is Shape.SCALAR else problem.d
        places[name] = slice(count, count + width * (problem.n if name in method.tables else 1))
        count = places[name].stop
    return Columns(places, count)


def places_in_an_epoch(clock: Clock) -> int:
    """Under the clock "steps", an order that is not a permutation draws a whole last batch."""
    return clock.per_epoch * clock.plan.batch if clock.plan.clock == "steps" else clock.n


def ends_of_epochs(clock: Clock, epochs: range) -> Array:
    """The times after these epochs, which count from 0."""
    return 2 * clock.per_epoch * np.arange(epochs.start + 1, epochs.stop + 1) + 1
