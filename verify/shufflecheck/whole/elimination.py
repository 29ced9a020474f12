"""Gaussian elimination on sparse equations with exact coefficients, one equation at a time."""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

from flint import fmpq

from shufflecheck.kernel.whole.ratio import Ratio

Key = TypeVar("Key", bound=Hashable)
Field = TypeVar("Field", fmpq, Ratio)


class NoProof(Exception):
    """The search ended without a proof. The message says what stood in the way."""

    def __init__(self, message: str, progress: int = 4, near: Mapping[str, float] | None = None) -> None:
        super().__init__(message)
        self.progress = progress
        """How far it came, which picks the failure that is reported. From 4 on, every point that was tried has a
        proof."""
        self.near = near or {}
        """The parameters at which there is none, if any are known."""


class Elimination(Generic[Key, Field]):
    """Equations Σ coefficient·key = 0. The key `one` stands for the number 1, and is never solved for."""

    def __init__(self, one: Key) -> None:
        self.one = one
        self.solved: dict[Key, dict[Key, Field]] = {}
        """Each in terms of the keys that are still free."""

    def reduced(self, combination: Mapping[Key, Field]) -> dict[Key, Field]:
        """In terms of the free keys."""
        total: dict[Key, Field] = {}
        for key, coefficient in combination.items():
            if key not in self.solved:
                total[key] = total[key] + coefficient if key in total else coefficient
                continue
            for free, weight in self.solved[key].items():
                total[free] = total[free] + coefficient * weight if free in total else coefficient * weight
        return {key: coefficient for key, coefficient in total.items() if coefficient}

    def add(self, equation: Mapping[Key, Field], choose: Callable[[dict[Key, Field]], Key]) -> bool:
        """Solves it for the key that `choose` picks. False if it contradicts the earlier ones."""
        equation = self.reduced(equation)
        candidates = {key: coefficient for key, coefficient in equation.items() if key != self.one}
        if not candidates:
            return not equation
        pivot = choose(candidates)
        self.solved[pivot] = {key: -value / equation[pivot] for key, value in equation.items() if key != pivot}
        for key, combination in self.solved.items():
            if pivot in combination:
                self.solved[key] = self.reduced(combination)
        return True
