"""Expressions: immutable trees in which every node is a scalar or a vector of a known shape.

Every `let` is already expanded, and nothing is simplified: the tree says what was typed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from typing import TypeAlias, assert_never


class Shape(Enum):
    SCALAR = "a scalar"
    PRIMAL = "a vector"
    """Like w, or like x in a game."""
    DUAL = "a vector like y"


@dataclass(frozen=True)
class Number:
    value: Fraction
    shape = Shape.SCALAR


@dataclass(frozen=True)
class Name:
    """A parameter, the index of a series, or a point that an assumption quantifies over."""

    name: str
    shape: Shape = Shape.SCALAR


@dataclass(frozen=True)
class Call:
    """A word of `words.WORDS`, applied: an operator, a function or an oracle."""

    word: str
    arguments: tuple[Expr, ...] = ()
    shape: Shape = Shape.SCALAR


@dataclass(frozen=True)
class Series:
    """The Sum, Product, Mean, Min or Max of `body` over the whole numbers first ≤ index ≤ last."""

    word: str
    body: Expr
    index: str
    first: Expr
    last: Expr

    @property
    def shape(self) -> Shape:
        return self.body.shape


@dataclass(frozen=True)
class Past:
    """A slot of the method, as the run left it.

    Without `inner` that is after `tick` ticks of the clock. With it, it is after `tick` epochs and `inner`
    further steps, and before the lines that end that epoch. `entry`, from 1, picks the entry of a table."""

    slot: str
    shape: Shape
    tick: Expr
    inner: Expr | None = None
    entry: Expr | None = None


@dataclass(frozen=True)
class Local:
    """Inside a method: the present value of a slot or a temporary, or of one `entry` of a table."""

    name: str
    shape: Shape
    entry: Expr | None = None


@dataclass(frozen=True)
class Sequence:
    """A list or a recurrence. Its term at an index is that of the first case with this index, or else the rule's."""

    name: str
    cases: tuple[tuple[Expr, Expr], ...]
    """Pairs of an index and a value."""
    rule: Expr | None
    """An expression in the name `POSITION`."""


@dataclass(frozen=True)
class Term:
    """The term of a sequence, as in h[2] or a(t).

    `sequences` holds that sequence and all that it refers to. Inside their definitions it is empty."""

    name: str
    shape: Shape
    index: Expr
    sequences: tuple[Sequence, ...] = ()


Expr: TypeAlias = Number | Name | Call | Series | Past | Local | Term

POSITION = "#"
"""The index in the rule of a sequence. Like the names below, it cannot be typed, so no parameter can clash with it."""
EVERY_COMPONENT = "every j"
EVERY_POINT = {point: f"every {point}" for point in "wvxyu"}
"""What a bare w or v, or in a game x, y, u or v, is called in an assumption."""
OF_THE_STEP = {name: f"the step's {name}" for name in ("lr", "share", "k", "t", "i")}
"""What these are called inside a method. See `program.Tick`."""


def number(value: int | Fraction) -> Number:
    return Number(Fraction(value))


def apply(word: str, *arguments: Expr) -> Call:
    """An operator or function that acts on each coordinate: the result is a vector if an argument is."""
    vectors = [argument.shape for argument in arguments if argument.shape is not Shape.SCALAR]
    return Call(word, arguments, vectors[0] if vectors else Shape.SCALAR)


def children(expr: Expr) -> list[Expr]:
    match expr:
        case Number() | Name():
            return []
        case Call():
            return list(expr.arguments)
        case Series():
            return [expr.body, expr.first, expr.last]
        case Past():
            return [part for part in (expr.tick, expr.inner, expr.entry) if part is not None]
        case Local():
            return [] if expr.entry is None else [expr.entry]
        case Term():
            parts = [expr.index]
            for sequence in expr.sequences:
                parts += [part for case in sequence.cases for part in case]
                parts += [] if sequence.rule is None else [sequence.rule]
            return parts
        case _:
            assert_never(expr)


def with_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The same node, with `change` applied to each child."""

    def optional(part: Expr | None) -> Expr | None:
        return None if part is None else change(part)

    def changed(sequence: Sequence) -> Sequence:
        cases = tuple((change(index), change(value)) for index, value in sequence.cases)
        return Sequence(sequence.name, cases, optional(sequence.rule))

    match expr:
        case Number() | Name():
            return expr
        case Call():
            return replace(expr, arguments=tuple(map(change, expr.arguments)))
        case Series():
            return replace(expr, body=change(expr.body), first=change(expr.first), last=change(expr.last))
        case Past():
            return replace(expr, tick=change(expr.tick), inner=optional(expr.inner), entry=optional(expr.entry))
        case Local():
            return replace(expr, entry=optional(expr.entry))
        case Term():
            return replace(expr, index=change(expr.index), sequences=tuple(map(changed, expr.sequences)))
        case _:
            assert_never(expr)


def nodes(expr: Expr) -> Iterator[Expr]:
    """The expression and everything in it."""
    waiting = [expr]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += children(node)


def words_in(expr: Expr) -> frozenset[str]:
    return frozenset(node.word for node in nodes(expr) if isinstance(node, Call))


def free_names(expr: Expr) -> frozenset[str]:
    """The names that no series or sequence inside the expression binds."""
    if isinstance(expr, Name):
        return frozenset({expr.name})
    if isinstance(expr, Series):
        return (free_names(expr.body) - {expr.index}) | free_names(expr.first) | free_names(expr.last)
    if isinstance(expr, Term):
        index, *definitions = map(free_names, children(expr))
        return index | (frozenset[str]().union(*definitions) - {POSITION})
    return frozenset[str]().union(*map(free_names, children(expr)))


def substitute(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    """The expression with its free names replaced. An index is renamed where it would capture a name of `values`."""
    if isinstance(expr, Name):
        return values.get(expr.name, expr)
    if isinstance(expr, Series):
        inside = {name: value for name, value in values.items() if name != expr.index}
        taken = free_names(expr.body).union(*map(free_names, inside.values())) - {expr.index}
        index = expr.index
        if any(index in free_names(value) for value in inside.values()):
            index = unused_name(index, taken | {index})
        body = substitute(expr.body, inside | {expr.index: Name(index)})
        return Series(expr.word, body, index, substitute(expr.first, values), substitute(expr.last, values))
    if isinstance(expr, Term):
        inside = {name: value for name, value in values.items() if name != POSITION}
        term = with_children(expr, lambda child: substitute(child, inside))
        assert isinstance(term, Term)
        return replace(term, index=substitute(expr.index, values))
    return with_children(expr, lambda child: substitute(child, values))


def unused_name(name: str, taken: frozenset[str]) -> str:
    while name in taken:
        name += "_"
    return name


def summands(expr: Expr) -> list[Expr]:
    """The terms of a sum or a difference, each with its sign."""
    match expr:
        case Call(word="+", arguments=(left, right)):
            return summands(left) + summands(right)
        case Call(word="-", arguments=(left, right)):
            return [*summands(left), apply("neg", right)]
    return [expr]
