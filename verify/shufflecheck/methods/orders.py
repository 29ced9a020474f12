"""Orders: which components an epoch visits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array

ORDERS = {
    "ig": "file order",
    "so": "shuffled once",
    "rr": "random reshuffling",
    "iid": "with replacement",
    "flip-flop": "a random permutation, then its reverse",
}


@dataclass(frozen=True, eq=False)
class Order:
    """One of `ORDERS`, or "given": the epochs go through `cycle` again and again.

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
        return self.kind not in ("ig", "given")

    def validate(self, n: int) -> None:
        if self.kind not in ORDERS and not (self.kind == "given" and self.cycle):
            raise unknown("order", self.kind, ORDERS)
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


def read_order(text: str) -> Order:
    """A name, or permutations such as 2,0,1/0,1,2."""
    if not text[:1].isdigit():
        return Order(text)
    if not re.fullmatch(r"\d{1,9}([,/]\d{1,9})*", text):
        raise InputError(f"write a given order as in 2,0,1/0,1,2, not {text[:40]!r}")
    return Order.given([[int(index) for index in epoch.split(",")] for epoch in text.split("/")])
