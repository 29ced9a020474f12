"""Float64 in which the index of a series is an axis, so that many terms are computed at once.

A value has the shape (..., runs, coordinates), and a scalar has one coordinate. Each enclosing series adds an axis in
front. What is the same along the leading axes may lack them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from shufflecheck.language.arithmetic import FLOATS, Float, Floats, wholes
from shufflecheck.language.deadline import check_time
from shufflecheck_problems.rational import Array

_FLOATS_AT_ONCE = 2**16
_FOLDS: dict[str, np.ufunc] = {"+": np.add, "*": np.multiply, "Max": np.maximum, "Min": np.minimum}
_ROOM: ContextVar[tuple[int, int]] = ContextVar("room", default=(0, _FLOATS_AT_ONCE))
"""How many axes the enclosing series have taken, and how many terms may still be computed at once."""


class _OneAtATime(Exception):
    """Something needs one value of an index, such as the end of an inner series."""


@contextmanager
def values_of_size(floats: int) -> Iterator[None]:
    """Inside it, the terms of a series are taken to have so many floats each."""
    token = _ROOM.set((0, max(1, _FLOATS_AT_ONCE // floats)))
    try:
        yield
    finally:
        _ROOM.reset(token)


def terms_along(term: Callable[[Float], Float], indices: range) -> Iterator[Array]:
    """The terms at these indices, some at a time, along a new first axis."""
    axes, room = _ROOM.get()
    done = 0
    while done < len(indices):
        check_time()
        some = indices[done : done + room]
        if len(some) == 1:
            terms = np.asarray(term(np.float64(some[0])))[None]
        else:
            token = _ROOM.set((axes + 1, room // len(some)))
            try:
                index = np.arange(some.start, some.stop, some.step, dtype=float).reshape(-1, *[1] * (axes + 2))
                terms = np.asarray(term(index))
            except _OneAtATime:
                room = 1
                continue
            finally:
                _ROOM.reset(token)
            if terms.ndim < index.ndim or len(terms) < len(some):
                terms = np.broadcast_to(terms, np.broadcast_shapes(terms.shape, index.shape))
        yield terms
        done += len(some)


def _without_empty_axes(value: Array) -> Float:
    if value.size == 1:
        return np.float64(value.item())
    while value.ndim > 2 and len(value) == 1:
        value = value[0]
    return value


class AlongAxes(Floats):
    def __reduce__(self) -> str:
        return "ALONG_AXES"

    def whole(self, value: Float) -> int:
        if np.size(value) > 1:
            raise _OneAtATime
        return FLOATS.whole(np.float64(np.asarray(value).item()))

    def choose(self, index: Float, term: Callable[[int], Float]) -> Float:
        if np.size(index) == 1:
            return term(self.whole(index))
        distinct, places = np.unique(wholes(index), return_inverse=True)
        places = places.reshape(np.shape(index))
        terms = [term(at) for at in distinct.tolist()]
        if all(np.size(each) == 1 for each in terms):
            return np.array([np.asarray(each).item() for each in terms])[places]
        if places.shape[-2:] == (1, 1) and all(np.ndim(each) <= 2 for each in terms):
            return np.stack(np.broadcast_arrays(*map(np.atleast_2d, terms)))[places[..., 0, 0]]
        chosen = terms[0]
        for place, each in enumerate(terms):
            chosen = np.where(places == place, each, chosen)
        return chosen

    def fold(self, word: str, term: Callable[[Float], Float], indices: range, at_once: bool) -> Float:
        join = _FOLDS[word]
        parts = (join.reduce(terms, axis=0) for terms in terms_along(term, indices))
        total = next(parts)
        for part in parts:
            total = join(total, part)
        return _without_empty_axes(np.asarray(total))


ALONG_AXES = AlongAxes()
