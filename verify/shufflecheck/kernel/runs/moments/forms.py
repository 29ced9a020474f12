"""The language's expressions, as functions of the states of a run.

A value is a plain number or vector, or `Linear` in the states at some times, or `Quadratic` in them. Of a quadratic
value only the expectation is kept, so it can be added and scaled and nothing else. Any other operation is refused,
unless the run is not random: a value then equals its expectation.

Each value keeps an `anchor`, a constant that is added to the rest. It holds what is large and cancels exactly, such as
the centre of the coordinates, or the F* in F(w) − F*."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias, cast

import numpy as np

from shufflecheck.kernel.runs.moments.maps import times
from shufflecheck.language.arithmetic import Arithmetic, Exact, Float
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, Real

Constant: TypeAlias = Exact | Float
Terms: TypeAlias = Mapping[int, Array]
"""Σ terms[s]·u_s, over positions s in the run."""


class States(Protocol):
    """The joint law of the states."""

    @property
    def certain(self) -> bool: ...

    @property
    def averaged(self) -> bool:
        """Whether its times are themselves random, for the mean of a series."""

    def mean(self, terms: Terms) -> Array: ...

    def inner(self, first: Terms, second: Terms) -> Constant:
        """The expectation of their inner product."""


@dataclass(frozen=True, eq=False)
class Linear:
    """A vector, or with one coordinate a scalar. Inside a method it has no `states`, and may have leading axes."""

    anchor: Array
    terms: Terms
    states: States | None

    def plus_one(self, constant: Array) -> "Linear":
        """With a constant added through the 1 that ends each state."""
        position, matrix = next(iter(self.terms.items()))
        shape = np.broadcast_shapes(matrix.shape, (*constant.shape, 1))
        changed = np.array(np.broadcast_to(matrix, shape))
        changed[..., -1] += constant
        return Linear(self.anchor, {**self.terms, position: changed}, self.states)

    def measured_from(self, origin: Array | int) -> "Linear":
        """This less the origin, with no anchor."""
        return replace(self.plus_one(self.anchor - origin), anchor=0 * self.anchor)

    def mapped(self, matrix: Array) -> "Linear":
        terms = {position: times(matrix, term) for position, term in self.terms.items()}
        return Linear((matrix @ self.anchor[..., None])[..., 0], terms, self.states)


@dataclass(frozen=True, eq=False)
class Quadratic:
    anchor: Constant
    mean: Constant
    states: frozenset[States]


@dataclass(frozen=True, eq=False)
class Index:
    """The index of a series, at `first` and at once at all the later values that `states` averages over."""

    first: Constant
    states: States


Value: TypeAlias = Constant | Linear | Quadratic | Index


def varies(value: Value) -> bool:
    return isinstance(value, Linear | Quadratic | Index)


def refused(what: str) -> Unsupported:
    return Unsupported(f"moments need an affine method and a quadratic claim, and this has {what}")


def states_of(*values: Linear) -> States:
    states = values[0].states
    if states is None or any(value.states is not states for value in values):
        raise refused("a product of values that depend on the run")
    return states


class Forms(Arithmetic[Value]):
    def __init__(self, base: Arithmetic[Constant]) -> None:
        self.base = base
        self.extras = base.extras

    def number(self, value: Real) -> Value:
        return self.base.number(value)

    def whole(self, value: Value) -> int:
        return self.base.whole(self.constant(value, "an index"))

    def choose(self, index: Value, term: Callable[[int], Value]) -> Value:
        return self.base.choose(self.constant(index, "an index"), cast(Callable[[int], Constant], term))

    def shortened(self, value: Value) -> Value:
        return value if varies(value) else self.base.shortened(cast(Constant, value))

    def function(self, word: str) -> Callable[..., Value]:
        plain = self.base.function(word)
        own: dict[str, Callable[..., Value]] = {
            "+": lambda a, b: self.total([a, b]),
            "-": lambda a, b: self.total([a, self.product(self.number(-1), b)]),
            "neg": lambda a: self.product(self.number(-1), a),
            "*": self.product,
            "/": lambda a, b: self.product(a, plain(self.base.number(1), self.constant(b, "a divisor"))),
            "**": self._power,
        }

        def apply(*values: Value) -> Value:
            if word in own and any(map(varies, values)):
                return own[word](*values)
            return plain(*(self.constant(value, f"an argument of {word}") for value in values))

        return apply

    def constant(self, value: Value, role: str) -> Constant:
        """A value that is the same on every path."""
        match value:
            case Linear(states=states) if states is not None and states.certain:
                return self.expect(value)
            case Quadratic() if all(states.certain for states in value.states):
                return self.expect(value)
            case Linear() | Quadratic() | Index():
                raise refused(f"{role} that depends on the run")
        return value

    def expect(self, value: Value) -> Constant:
        match value:
            case Linear() if not states_of(value).averaged:
                return cast(Constant, value.anchor + states_of(value).mean(value.terms))
            case Quadratic() if not any(states.averaged for states in value.states):
                return self.base.function("+")(value.anchor, value.mean)
            case Linear() | Quadratic() | Index():
                raise refused("an expectation inside a series")
        return value

    def total(self, values: Sequence[Value]) -> Value:
        add = self.base.function("+")
        moving = [value for value in values if varies(value)]
        anchor = self.base.number(0)
        for value in values:
            anchor = self.base.shortened(add(anchor, _anchor(value)))
        if not moving:
            return anchor
        if any(isinstance(value, Index) for value in moving):
            if len(moving) > 1:
                raise refused("an index that is added to what varies")
            return Index(anchor, cast(Index, moving[0]).states)
        linear = [value for value in moving if isinstance(value, Linear)]
        if len(linear) == len(moving):
            return _linear_total(cast(Array, anchor), linear)
        mean, sources = self.base.number(0), set[States]()
        for value in linear:
            mean = add(mean, _only(states_of(value).mean(value.terms)))
            sources.add(states_of(value))
        for quadratic in (value for value in moving if isinstance(value, Quadratic)):
            mean = add(mean, quadratic.mean)
            sources |= quadratic.states
        return Quadratic(_only(anchor), mean, frozenset(sources))

    def product(self, a: Value, b: Value) -> Value:
        if isinstance(a, Linear) and isinstance(b, Linear) and a.anchor.shape == b.anchor.shape == (1,):
            return self.dot(a, b)
        if varies(a) and not varies(b):
            a, b = b, a
        factor, multiply = self.constant(a, "a factor"), self.base.function("*")
        if isinstance(b, Linear):
            column = np.asarray(factor, dtype=b.anchor.dtype)
            terms = {position: column[..., None] * term for position, term in b.terms.items()}
            return Linear(column * b.anchor, terms, b.states)
        if isinstance(b, Quadratic):
            return Quadratic(multiply(_only(factor), b.anchor), multiply(_only(factor), b.mean), b.states)
        return multiply(factor, self.constant(b, "a factor"))

    def dot(self, a: Value, b: Value) -> Value:
        """Of two vectors, at least one of which is linear."""
        if not isinstance(a, Linear):
            a, b = b, a
        if not isinstance(a, Linear):
            raise refused("an inner product of higher degree")
        if isinstance(b, Linear):
            states = states_of(a, b)
            mean = states.inner(a.measured_from(0).terms, b.measured_from(0).terms)
            return Quadratic(self.base.number(0), mean, frozenset({states}))
        row = np.atleast_1d(np.asarray(self.constant(b, "a factor"), dtype=a.anchor.dtype))
        return a.mapped(np.broadcast_to(row, (*row.shape[:-1], a.anchor.shape[-1]))[..., None, :])

    def _power(self, base: Value, exponent: Value) -> Value:
        power = self.constant(exponent, "an exponent")
        if isinstance(base, Linear) and np.ndim(power) == 0 and power == 2:
            return self.product(base, base)
        return self.base.function("**")(self.constant(base, "a power of a value"), power)


def _anchor(value: Value) -> Constant:
    if isinstance(value, Index):
        return value.first
    return value.anchor if isinstance(value, Linear | Quadratic) else value


def _only(scalar: Constant) -> Constant:
    if np.size(cast(Array, scalar)) != 1:
        raise refused("a vector of quadratic values")
    return cast(Constant, np.ravel(cast(Array, scalar))[0])


def _linear_total(anchor: Array, values: Sequence[Linear]) -> Linear:
    if any(value.states is not values[0].states for value in values):
        raise refused("a series that mixes its own times with fixed ones")
    terms: dict[int, Array] = {}
    for value in values:
        for position, term in value.terms.items():
            if term.shape[-2] != anchor.shape[-1]:  # a scalar is added to every coordinate
                term = np.repeat(term, anchor.shape[-1], axis=-2)
            terms[position] = terms[position] + term if position in terms else term
    return Linear(anchor, terms, values[0].states)
