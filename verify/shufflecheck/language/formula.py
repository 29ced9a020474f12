"""An expression that is evaluated many times, and comparisons of two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Exact, Float
from shufflecheck.language.evaluate import Evaluator, Scope, evaluator, names_outside_steps
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    Call,
    Expr,
    Name,
    Number,
    Past,
    Series,
    free_names,
    nodes,
    number,
    words_in,
)
from shufflecheck.language.words import is_static

TOLERANCE = 1e-12
"""Float arithmetic may miss a requirement by this much. The exact test has the last word."""
_EVERY_TICK_UP_TO = 10**4


@dataclass(frozen=True)
class Formula:
    expr: Expr

    def __reduce__(self) -> tuple[object, ...]:
        return Formula, (self.expr,)

    @cached_property
    def floats(self) -> Evaluator[Float]:
        return evaluator(self.expr, FLOATS)

    @cached_property
    def rigorous(self) -> Evaluator[Exact]:
        return evaluator(self.expr, RIGOROUS)

    @cached_property
    def words(self) -> frozenset[str]:
        return words_in(self.expr)

    @cached_property
    def names(self) -> frozenset[str]:
        """Its free names, with "eta" for any step."""
        return free_names(self.expr) | (self.words & {"eta"})

    @cached_property
    def static(self) -> bool:
        """Whether it speaks only of parameters and steps."""
        return is_static(self.expr)


@dataclass(frozen=True)
class Comparison:
    """small <= large, small < large or small == large."""

    text: str
    small: Formula
    relation: str
    large: Formula

    @cached_property
    def names(self) -> frozenset[str]:
        return self.small.names | self.large.names

    @cached_property
    def nodes(self) -> tuple[Expr, ...]:
        return (*nodes(self.small.expr), *nodes(self.large.expr))

    def certainly(self, small: Exact, large: Exact) -> bool:
        """Whether the sides, as rationals or balls, certainly stand in this relation."""
        if self.relation == "<=":
            return bool(np.all(small <= large))
        if self.relation == "<":
            return bool(np.all(small < large))
        return bool(np.all(small == large))


@dataclass(frozen=True)
class Inequality(Comparison):
    """An assumption, written out. It holds at all values of its free points, component and tick."""

    iterates: tuple[str, ...]
    """The names of the iterates. A buffer of a method that minimises may be called x."""
    origin: str | None = None
    """The named assumption that it belongs to, if any."""

    @property
    def points(self) -> tuple[str, ...]:
        return tuple(name for name in EVERY_POINT.values() if name in self.names)

    @property
    def every_component(self) -> bool:
        return EVERY_COMPONENT in self.names

    @property
    def every_tick(self) -> bool:
        return "t" in self.names

    @property
    def may_compare_infinities(self) -> bool:
        """Whether both sides name ψ. Where ψ is infinite it may then hold as ∞ ≤ ∞, and ψ must not be cancelled."""
        return "psi" in self.small.words and "psi" in self.large.words

    @cached_property
    def on_the_run(self) -> bool:
        """Whether it speaks of more of the run than the start of the iterates. It then holds on every path."""
        for node in self.nodes:
            if isinstance(node, Call) and node.word in ("pick", "Expect"):
                return True
            if isinstance(node, Past) and (node.slot not in self.iterates or node.tick != number(0) or node.inner):
                return True
        return False


def tick_shift(index: Expr) -> int | None:
    """k, if the index is t + k."""
    match index:
        case Name(name="t"):
            return 0
        case Call(word="+", arguments=(Name(name="t"), Number(value=k)) | (Number(value=k), Name(name="t"))):
            return int(k)
        case Call(word="-", arguments=(Name(name="t"), Number(value=k))):
            return -int(k)
    return None


def _thinned(ticks: range) -> NDArray[np.float64]:
    """All of them, or of very many only the first ones and a spread up to the last. Floats only guide a choice."""
    first = np.arange(ticks.start, min(ticks.stop, _EVERY_TICK_UP_TO), dtype=float)
    if ticks.stop <= _EVERY_TICK_UP_TO:
        return first
    return np.append(first, np.rint(np.geomspace(_EVERY_TICK_UP_TO, float(ticks[-1]), 1000)))


@dataclass(frozen=True)
class Requirement(Comparison):
    """A condition on the parameters."""

    every_tick: bool = False
    """Whether it holds for t = 1, ..., T. Otherwise a t in it is that of the lemma."""
    from_tick: int = 1
    """If it is 0, t runs from 0 to T − 1."""

    @cached_property
    def steps(self) -> tuple[Expr, ...]:
        """The index of each step in it."""
        return tuple(node.arguments[0] for node in self.nodes if isinstance(node, Call) and node.word == "eta")

    @cached_property
    def first_tick(self) -> int:
        """It says nothing where it would speak of a step before eta(0), or before eta(1) unless it is a <=."""
        earliest = min((shift for shift in map(tick_shift, self.steps) if shift is not None), default=0)
        return max(self.from_tick, -earliest + (self.relation != "<="))

    @cached_property
    def _varies_only_with_steps(self) -> bool:
        return "t" not in names_outside_steps(self.small.expr) | names_outside_steps(self.large.expr)

    @cached_property
    def _takes_arrays(self) -> bool:
        return not any(isinstance(node, Series) for node in self.nodes)

    def ticks(self, last: int, constant_steps: bool) -> range:
        """The values of t at which it must be tested."""
        if self.from_tick == 0:
            last -= 1
        if constant_steps and self._varies_only_with_steps:
            last = min(self.first_tick, last)
        return range(self.first_tick, last + 1)

    def excess(self, scope: Scope[Float], last: int | None = None) -> float:
        """In floats, by how much it fails up to the tick `last`, or T: log(small/large) where that exists.

        It is met if this is at most 0; an equation, if it is 0."""
        if not self.every_tick:
            return self._excess(scope)
        ticks = self.ticks(int(scope["T"]) if last is None else last, scope.constant_steps)
        if not ticks:
            return 0.0 if self.relation == "==" else -1.0
        some = _thinned(ticks)
        if self._takes_arrays:
            return self._excess(scope.with_indices({"t": some}))
        return self._worst(np.array([self._excess(scope.with_indices({"t": t})) for t in some]))

    def _excess(self, scope: Scope[Float]) -> float:
        small, large = self.small.floats(scope), self.large.floats(scope)
        margin = 1e-9 if self.relation == "<" else 0.0
        if isinstance(small, np.ndarray) or isinstance(large, np.ndarray):
            positive = (small > 0) & (large > 0)
            return self._worst(np.where(positive, np.log(small / large) + margin, small - large))
        if small > 0 and large > 0:
            return float(np.log(small / large)) + margin
        if small < large:
            return float(small - large)
        return float(small - large) + margin

    def _worst(self, excesses: Float) -> float:
        return float(np.ravel(excesses)[np.argmax(np.abs(excesses) if self.relation == "==" else excesses)])

    def nearly_holds(self, scope: Scope[Float]) -> bool:
        excess = self.excess(scope)
        return (abs(excess) if self.relation == "==" else excess) <= TOLERANCE
