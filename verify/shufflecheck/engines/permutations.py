"""The components that each epoch visits. Every engine draws them here.

The generator is SplitMix64, keyed by (seed, run, epoch), so a run never depends on which thread
made it or on what was drawn before."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import uint32, uint64

from shufflecheck.engines.jit import cached, inlined
from shufflecheck.language.orders import Order
from shufflecheck_problems.rational import Array

ORDER_CODES = {"ig": 0, "given": 0, "so": 1, "rr": 2, "iid": 3, "flip-flop": 4}
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW = np.uint64(0xFFFFFFFF)


@inlined
def _mix(x: Any) -> Any:
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@inlined
def _below(counter: Any, bound: Any) -> Any:
    """Uniform on 0, ..., bound − 1, by Lemire's rejection."""
    bits = _mix(counter)
    product = (bits >> uint64(32)) * bound
    while (product & _LOW) < bound and (product & _LOW) < (_LOW + uint64(1)) % bound:
        bits = _mix(bits + _GOLDEN)
        product = (bits >> uint64(32)) * bound
    return product >> uint64(32)


@inlined
def fill(indices: Array, code: int, cycle: Array, seed: int, run: int, epoch: int) -> None:
    """Writes the order of `epoch`, counted from 0, into `indices`."""
    n = len(indices)
    if code == 0:
        row = epoch % len(cycle)
        for i in range(n):
            indices[i] = cycle[row, i]
        return
    draw = 0 if code == 1 else epoch // 2 if code == 4 else epoch
    counter = _mix(_mix(_mix(uint64(seed) + _GOLDEN) + uint64(run)) + uint64(draw))
    if code == 3:
        for i in range(n):
            counter += _GOLDEN
            indices[i] = _below(counter, uint64(n))
        return
    indices[0] = 0
    for i in range(1, n):
        counter += _GOLDEN
        j = _below(counter, uint64(i + 1))
        indices[i] = indices[j]
        indices[j] = uint32(i)
    if code == 4 and epoch % 2:
        for i in range(n // 2):
            indices[i], indices[n - 1 - i] = indices[n - 1 - i], indices[i]


@cached
def _fill_one(indices: Array, code: int, cycle: Array, seed: int, run: int, epoch: int) -> None:
    fill(indices, code, cycle, seed, run, epoch)


def cycle_of(order: Order, n: int) -> Array:
    return np.zeros((1, 1), np.uint32) if order.random else order.permutations(n).astype(np.uint32)


def epoch_orders(order: Order, n: int, epochs: range, *, seed: int = 0, run: int = 0) -> Iterator[Array]:
    cycle = cycle_of(order, n)
    for epoch in epochs:
        indices = np.empty(n, np.uint32)
        # Under NUMBA_DISABLE_JIT this is numpy's arithmetic, which warns as the generator wraps around.
        with np.errstate(over="ignore"):
            _fill_one(indices, ORDER_CODES[order.kind], cycle, seed, run, epoch)
        yield indices.astype(np.int64)
