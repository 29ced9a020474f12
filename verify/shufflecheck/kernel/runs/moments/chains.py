"""The stretches of a run under each law of the order.

A *position* counts the moves so far. Each epoch has one move for each step and one for the lines that end it. A chain
may put coordinates of its own in front of the state u, so u is always the last part."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from shufflecheck.kernel.runs.clock import Time
from shufflecheck.kernel.runs.moments.maps import Affine, Map, Mixture, composed, squared
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.deadline import check_time
from shufflecheck.language.plan import MAX_STEPPED_EPOCHS
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import Array, balls

MAX_ENTRIES = 2 * 10**7
"""Of the numbers in one moment, or in one `Mixture`."""

Pack: TypeAlias = Callable[[Array], Array]
"""From the numbers of the steps to those that the moments are computed in."""


class Chain(ABC):
    cycle = 1
    """After so many epochs the order's law repeats."""
    certain = False

    def __init__(self, steps: AffineSteps, pack: Pack = balls) -> None:
        self.steps, self.clock, self.pack = steps, steps.clock, pack
        self.law = self.clock.law(1)
        self.length = self.clock.per_epoch
        """The steps of an epoch. Where nothing marks an epoch's end, each step counts as one."""
        if self.clock.per_tick == 1 and not self.law.permutes and not steps.program.end_epoch and steps.stationary:
            self.length = 1
        if not steps.stationary and (self.clock.epochs if steps.steady else self.clock.steps) > MAX_STEPPED_EPOCHS:
            raise TooLarge(f"steps that differ are limited to {MAX_STEPPED_EPOCHS:,}")
        self._stretches: dict[tuple[int, int, int], list[Map]] = {}
        self._squares: list[Affine | Mixture] = []

    @abstractmethod
    def alike(self, k: int, count: int) -> list[Map]:
        """Of `count` steps from step k, which lie in one epoch and differ only by their batches."""

    def ending(self, k: int) -> Map:
        return Affine(self.pack(self.steps.end(k)))

    def first(self) -> Array:
        """The moment at the start."""
        return self.pack((self.steps.start * self.steps.start.T)[None])

    def identity(self, size: int) -> Array:
        return self.pack(self.steps.identity(size))

    def position(self, time: Time) -> int:
        epochs, inside = divmod(time.steps, self.length)
        return epochs * (self.length + 1) + inside - (not time.settled)

    @property
    def period(self) -> int:
        """The moves after which the stretches repeat, if the steps are stationary."""
        return self.cycle * (self.length + 1)

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        """The moves first, ..., stop − 1 of an epoch. Both count from 0."""
        before, last = epoch * self.length, min(stop, self.length)
        if self.steps.steady and first < last:
            maps = self.alike(before + first + 1, last - first)
        else:
            maps = [stretch for place in range(first, last) for stretch in self.alike(before + place + 1, 1)]
        return [*maps, self.ending(before + self.length)] if stop > self.length else maps

    def _within(self, epoch: int, first: int, stop: int) -> list[Map]:
        if not self.steps.stationary:
            return self.moves(epoch, first, stop)
        key = epoch % self.cycle, first, stop
        if key not in self._stretches:
            self._stretches[key] = self.moves(*key)
        return self._stretches[key]

    def between(self, start: int, stop: int) -> list[Map]:
        """From one position to a later one."""
        maps: list[Map] = []
        while start < stop:
            check_time()
            periods = (stop - start) // self.period
            if self.repeats and periods and start % self.period == 0:
                maps += [self.square(bit) for bit in range(periods.bit_length()) if periods >> bit & 1]
                start += periods * self.period
            else:
                epoch, first = divmod(start, self.length + 1)
                count = min(stop - start, self.length + 1 - first)
                maps += self._within(epoch, first, first + count)
                start += count
        return maps

    @property
    def repeats(self) -> bool:
        """Whether whole periods are taken by squaring."""
        return self.steps.stationary

    def square(self, bit: int) -> Affine | Mixture:
        """Of 2**bit periods."""
        if not self._squares:
            maps = [stretch for epoch in range(self.cycle) for stretch in self._within(epoch, 0, self.length + 1)]
            self._squares.append(composed(maps, self.steps.size, self.identity))
        while len(self._squares) <= bit:
            self._squares.append(squared(self._squares[-1]))
        return self._squares[bit]


def require_small(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise TooLarge("its moments have too many cases")
