"""Orders: which components each epoch visits.

An order is a `Law` for each epoch. Back ends interpret the laws and know no order by name, so an order that
is made of these laws is one more entry in the table below."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from shufflecheck_problems.errors import InputError, Unsupported, unknown

Array = NDArray[np.int64]


class Law(Enum):
    """How one epoch's components are drawn, given the earlier epochs."""

    FILE = "1, ..., n in turn"
    SHUFFLE = "a uniformly random permutation, independent of the past"
    ADVERSARY = "any permutation"
    REPEAT = "as in the epoch before"
    REVERSE = "as in the epoch before, backwards"
    REPLACEMENT = "each place independently and uniformly"
    SUBSETS = "each batch a uniformly random subset, independent of the past"

    @property
    def random(self) -> bool:
        return self in (Law.SHUFFLE, Law.REPLACEMENT, Law.SUBSETS)

    @property
    def permutes(self) -> bool:
        return self not in (Law.REPLACEMENT, Law.SUBSETS)


@dataclass(frozen=True)
class OrderKind:
    name: str
    meaning: str
    opening: tuple[Law, ...]
    """The laws of the first epochs."""
    cycle: tuple[Law, ...]
    """Those of the epochs after them, again and again."""

    def law(self, epoch: int) -> Law:
        """Of an epoch, counted from 1."""
        if epoch <= len(self.opening):
            return self.opening[epoch - 1]
        return self.cycle[(epoch - 1 - len(self.opening)) % len(self.cycle)]

    @property
    def laws(self) -> frozenset[Law]:
        return frozenset(self.opening + self.cycle)

    @property
    def random(self) -> bool:
        return any(law.random for law in self.laws)

    @property
    def adversarial(self) -> bool:
        return Law.ADVERSARY in self.laws

    @property
    def permutes(self) -> bool:
        """Whether every epoch visits each component once."""
        return all(law.permutes for law in self.laws)


_ALL = (
    OrderKind("ig", "file order", (Law.FILE,), (Law.REPEAT,)),
    OrderKind("so", "shuffled once", (Law.SHUFFLE,), (Law.REPEAT,)),
    OrderKind("rr", "random reshuffling", (), (Law.SHUFFLE,)),
    OrderKind("iid", "with replacement", (), (Law.REPLACEMENT,)),
    OrderKind("subsets", "a fresh random subset in each step", (), (Law.SUBSETS,)),
    OrderKind("flip-flop", "a random permutation, then its reverse", (), (Law.SHUFFLE, Law.REVERSE)),
    OrderKind("fixed", "any one permutation", (Law.ADVERSARY,), (Law.REPEAT,)),
    OrderKind("any", "any sequence of permutations", (), (Law.ADVERSARY,)),
)
ORDER_KINDS = {kind.name: kind for kind in _ALL}
ORDERS = {kind.name: kind.meaning for kind in _ALL if not kind.adversarial}
"""Those that can be run as they stand. The others speak of every order that an adversary may give."""


@dataclass(frozen=True, eq=False)
class Order:
    """The order of a run: one of `ORDERS`, or "given": the epochs go through `cycle` again and again.

    An epoch of `cycle` is a (k, 2) array of [start, stop) spans of components, so that an order
    of a million components in two blocks is four numbers."""

    kind: str
    cycle: tuple[Array, ...] = ()

    @classmethod
    def given(cls, permutations: Sequence[Sequence[int] | Array]) -> "Order":
        """The order that cycles through these permutations of 0, ..., n - 1."""
        cycle = []
        for permutation in permutations:
            indices = np.asarray(permutation)
            if indices.ndim != 1 or indices.size == 0 or indices.dtype.kind not in "iu":
                raise InputError("a given order is a list of permutations, each a list of whole numbers")
            firsts = np.flatnonzero(np.diff(indices.astype(np.int64), prepend=-2) != 1)
            lasts = np.append(firsts[1:], len(indices)) - 1
            cycle.append(np.column_stack([indices[firsts], indices[lasts] + 1]).astype(np.int64))
        return cls("given", tuple(cycle))

    @property
    def random(self) -> bool:
        return self.kind != "given" and ORDER_KINDS[self.kind].random

    def is_of(self, kind: OrderKind, n: int, epochs: int) -> bool:
        """Whether a claim about orders of this kind covers so many epochs of this one."""
        if not kind.adversarial:
            return self.kind == kind.name
        if self.kind not in ("ig", "given") or kind.random:
            return False
        cycle = [_merged(spans.tolist()) for spans in self.spans(n)]
        # After this many epochs, both the laws and the permutations repeat.
        period = len(kind.opening) + len(kind.cycle) * len(cycle) + 1
        for epoch in range(1, min(epochs, period) + 1):
            now, before = cycle[(epoch - 1) % len(cycle)], cycle[(epoch - 2) % len(cycle)]
            law = kind.law(epoch)
            if law is not Law.ADVERSARY and not (law is Law.REPEAT and now == before):
                return False
        return True

    def validate(self, n: int) -> None:
        if self.kind not in ORDERS and not (self.kind == "given" and self.cycle):
            raise unknown("order", self.kind, ORDERS)
        if self.kind != "given" and not self.random and not ORDER_KINDS[self.kind].laws <= {Law.FILE, Law.REPEAT}:
            raise Unsupported("a named order that is not random must be file order: give the permutations instead")
        if self.cycle and self.kind != "given":
            raise InputError("only a given order lists its permutations")
        for spans in self.cycle:
            starts, stops = spans[np.argsort(spans[:, 0])].T
            if not np.array_equal(np.append(starts, n), np.append(0, stops)) or np.any(stops <= starts):
                raise InputError(f"each epoch of a given order must be a permutation of 0, ..., {n - 1}")

    def spans(self, n: int) -> tuple[Array, ...]:
        """The cycle of an order that is not random."""
        return self.cycle or (np.array([[0, n]]),)

    def permutations(self, n: int) -> Array:
        """The same, written out: one row an epoch."""
        rows = []
        for spans in self.spans(n):
            lengths = spans[:, 1] - spans[:, 0]
            rows.append(np.arange(n) + np.repeat(spans[:, 1] - np.cumsum(lengths), lengths))
        return np.array(rows)


def _merged(spans: list[list[int]]) -> list[list[int]]:
    """The same epoch in the fewest spans."""
    merged = [spans[0]]
    for start, stop in spans[1:]:
        if start == merged[-1][1]:
            merged[-1] = [merged[-1][0], stop]
        else:
            merged.append([start, stop])
    return merged


def read_order(text: str) -> Order:
    """A name, or permutations such as 2,0,1/0,1,2."""
    if not text[:1].isdigit():
        return Order(text)
    if not re.fullmatch(r"\d{1,9}([,/]\d{1,9})*", text):
        raise InputError(f"write a given order as in 2,0,1/0,1,2, not {text[:40]!r}")
    return Order.given([[int(index) for index in epoch.split(",")] for epoch in text.split("/")])
