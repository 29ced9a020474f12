"""The components that each epoch visits. Every sampled run draws them here, from its order's laws.

The generator is SplitMix64, keyed by the seed, the run and the number of random epochs before this one. So a run never
depends on which thread made it or on what was drawn before."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64

from shufflecheck.engines.jit import bare, inlined
from shufflecheck.language.orders import ORDER_KINDS, Law, Order, OrderKind
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Array

MAX_COMPONENTS = 2**28
MAX_SEED = 2**63 - 1

# A recipe says how to draw one epoch without looking at the others: a source, whether it is read backwards, and a key.
_LISTED, _SHUFFLE, _REPLACEMENT, _SUBSETS = range(4)
_BACKWARDS = 4
_KEY = 8
_SOURCES = {
    Law.FILE: _LISTED,
    Law.ADVERSARY: _LISTED,
    Law.SHUFFLE: _SHUFFLE,
    Law.REPLACEMENT: _REPLACEMENT,
    Law.SUBSETS: _SUBSETS,
}

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW = np.uint64(0xFFFFFFFF)


class Draws(NamedTuple):
    """An order, as `fill` reads it."""

    recipes: Array
    """One for each epoch."""
    listed: Array
    """(paths, epochs, places): the epochs that are not random. The runs go through the paths again and again."""
    seed: int
    n: int
    batch: int


def recipes_of(kind: OrderKind, epochs: int) -> Array:
    """An epoch that repeats or reverses the one before has the source and the key of the last that did neither."""
    laws = [*kind.opening, *kind.cycle]
    place = np.arange(epochs)
    later = place[len(kind.opening) :]
    later[:] = len(kind.opening) + np.arange(len(later)) % len(kind.cycle)

    def of_each_epoch(values: list[Any]) -> Array:
        return np.array(values, dtype=np.int64)[place]

    fresh = of_each_epoch([law in _SOURCES for law in laws])
    origin = np.maximum.accumulate(np.arange(epochs) * fresh)
    reversals = np.cumsum(of_each_epoch([law is Law.REVERSE for law in laws]))
    sources = of_each_epoch([_SOURCES.get(law, 0) for law in laws])
    keys = np.cumsum(of_each_epoch([law.random for law in laws])) - 1
    keys[sources == _LISTED] = 0
    return np.asarray(sources[origin] + _BACKWARDS * ((reversals - reversals[origin]) % 2) + _KEY * keys[origin])


_short_recipes = lru_cache(maxsize=256)(recipes_of)


def listed_draws(paths: Array, n: int, batch: int, epochs: int) -> Draws:
    """Run k goes again and again through the epochs `paths[k]`, whose components count from 0."""
    if paths.ndim != 3 or not paths.size or paths.shape[2] < n or paths.min() < 0 or paths.max() >= n:
        raise InputError(f"paths are an array (paths, epochs, n) of components from 0 to {n - 1}")
    recipes = _LISTED + _KEY * (np.arange(epochs) % paths.shape[1])
    return Draws(recipes, np.ascontiguousarray(paths, np.uint32), 0, n, batch)


def draws_of(order: Order, n: int, batch: int, epochs: int, seed: int) -> Draws:
    if n > MAX_COMPONENTS:
        raise TooLarge(f"a run that goes step by step is limited to {MAX_COMPONENTS:,} components")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"a seed is a whole number from 0 to {MAX_SEED}")
    if order.kind == "given":
        return listed_draws(order.permutations(n)[None], n, batch, epochs)
    kind = ORDER_KINDS[order.kind]
    recipes = (_short_recipes if epochs <= 1000 else recipes_of)(kind, epochs)
    file_order = np.arange(n if Law.FILE in kind.laws else 0, dtype=np.uint32)
    return Draws(recipes, file_order[None, None], seed, n, batch)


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
def draws_whole_batches(recipe: int, listed: Array, n: int) -> bool:
    """Whether this epoch fills all the places that it is given. A permutation fills only n."""
    source = recipe % _BACKWARDS
    return source in (_REPLACEMENT, _SUBSETS) or (source == _LISTED and listed.shape[2] > n)


def _fill(indices: Array, taken: Array, recipe: int, listed: Array, seed: int, n: int, batch: int, run: int) -> None:
    """Writes one epoch into `indices`, which has n places, or more if the last batch is to be a whole one.

    `taken` is scratch for n flags, all false before and after."""
    source, key = recipe % _BACKWARDS, recipe // _KEY
    counter = _mix(_mix(_mix(uint64(seed) + _GOLDEN) + uint64(run)) + uint64(key))
    places = n
    if source == _SHUFFLE:
        indices[0] = 0
        for i in range(1, n):
            counter += _GOLDEN
            j = _below(counter, uint64(i + 1))
            indices[i] = indices[j]
            indices[j] = uint32(i)
    elif source == _REPLACEMENT:
        places = len(indices)
        for i in range(places):
            counter += _GOLDEN
            indices[i] = _below(counter, uint64(n))
    elif source == _SUBSETS:
        places = len(indices)
        for first in range(0, places, batch):
            size = min(batch, places - first)
            # Floyd's algorithm: each subset of this size is equally likely.
            for i in range(size):
                counter += _GOLDEN
                largest = uint64(n - size + i)
                j = _below(counter, largest + uint64(1))
                if taken[j]:
                    j = largest
                taken[j] = True
                indices[first + i] = j
            for i in range(size):
                taken[indices[first + i]] = False
    else:
        path = run % len(listed)
        places = min(len(indices), listed.shape[2])
        for i in range(places):
            indices[i] = listed[path, key, i]
    if recipe % _KEY >= _BACKWARDS:
        for i in range(places // 2):
            indices[i], indices[places - 1 - i] = indices[places - 1 - i], indices[i]


fill = bare(_fill)
fill_inlined = inlined(_fill)
"""It takes longer to compile, and is faster where an epoch is a few steps."""


def drawn_epoch(draws: Draws, run: int, epoch: int, places: int) -> Array:
    """The components of one epoch, all counted from 0."""
    indices = np.zeros(places, np.uint32)
    # Under NUMBA_DISABLE_JIT this is numpy's arithmetic, which warns as the generator wraps around.
    with np.errstate(over="ignore"):
        fill(indices, np.zeros(draws.n, bool), draws.recipes[epoch], *draws[1:], run)
    return indices.astype(np.int64)


def epoch_orders(
    order: Order, n: int, epochs: range, *, seed: int = 0, run: int = 0, batch: int = 1
) -> Iterator[Array]:
    draws = draws_of(order, n, batch, epochs.stop, seed)
    return (drawn_epoch(draws, run, epoch, n) for epoch in epochs)
