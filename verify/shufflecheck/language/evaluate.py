"""The one interpreter of expressions.

A back end is an `Arithmetic`, which gives numbers and functions their meaning, and a `Scope`, which gives
names and oracles theirs. What either lacks raises `Unsupported`: nothing has a default meaning."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Generic, TypeAlias, assert_never

from shufflecheck.language.arithmetic import MAX_TERMS, Arithmetic, Undefined, V
from shufflecheck.language.deadline import check_time
from shufflecheck.language.expr import (
    POSITION,
    Call,
    Expr,
    Local,
    Name,
    Number,
    Past,
    Sequence,
    Series,
    Term,
    apply,
    free_names,
    nodes,
    number,
    with_children,
)
from shufflecheck.language.words import WORDS, is_static
from shufflecheck_problems.errors import TooLarge, Unsupported

MAX_SEQUENCE_TERMS = 10**6

PAST = "the run"
"""The oracle for `Past`. It is called with the slot's name, the tick, the inner step or None, and the entry or None."""

_JOINS = {"Sum": "+", "Mean": "+", "Product": "*", "Min": "Min", "Max": "Max"}


@dataclass(frozen=True)
class Scope(Generic[V]):
    names: Mapping[str, V]
    oracles: Mapping[str, Callable[..., V]] = field(default_factory=dict)
    """By the names of their words. Components are numbered from 1."""
    state: Mapping[str, V | tuple[V, ...]] = field(default_factory=dict)
    """Inside a method: its slots and temporaries. A table is a tuple."""
    constant_steps: bool = False
    """Whether eta(t) is the same at every t, which lets a long sum of steps be a product."""
    terms: dict[tuple[str, int], V] = field(default_factory=dict)
    """The terms of sequences that are known so far."""
    repeats: int = 1
    """How many terms the enclosing series have."""

    def __getitem__(self, name: str) -> V:
        return self.names[name]

    def __or__(self, names: Mapping[str, V]) -> "Scope[V]":
        """With other values for some parameters."""
        return Scope({**self.names, **names}, self.oracles, self.state, self.constant_steps)

    def with_oracles(self, oracles: Mapping[str, Callable[..., V]]) -> "Scope[V]":
        return Scope(self.names, {**self.oracles, **oracles}, self.state, self.constant_steps)

    def with_indices(self, indices: Mapping[str, V], repeats: int = 1) -> "Scope[V]":
        """With values for names that no sequence depends on, such as an index or a method's k and lr."""
        names = {**self.names, **indices}
        return Scope(names, self.oracles, self.state, self.constant_steps, self.terms, self.repeats * repeats)

    def with_state(self, state: Mapping[str, V | tuple[V, ...]]) -> "Scope[V]":
        return Scope(self.names, self.oracles, state, self.constant_steps, self.terms, self.repeats)

    def oracle(self, word: str) -> Callable[..., V]:
        if word not in self.oracles:
            raise Unsupported(f"{WORDS[word].spelling if word in WORDS else word} has no meaning here")
        return self.oracles[word]


Evaluator: TypeAlias = Callable[[Scope[V]], V]


def evaluator(expr: Expr, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    """The expression as a function of a scope."""
    match expr:
        case Number():
            value = arithmetic.number(expr.value)
            return lambda _: value
        case Name():
            return _name(expr.name)
        case Call():
            return _call(expr, arithmetic)
        case Series():
            return _series(expr, arithmetic)
        case Past():
            return _past(expr, arithmetic)
        case Local():
            return _local(expr, arithmetic)
        case Term():
            return _term(expr, arithmetic)
        case _:
            assert_never(expr)


def _name(name: str) -> Evaluator[V]:
    def value(scope: Scope[V]) -> V:
        try:
            return scope.names[name]
        except KeyError:
            raise Unsupported(f"{name} has no value here") from None

    return value


def _call(call: Call, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    match call:
        case Call(word="**", arguments=(Call(word="norm", arguments=(vector,)), Number(value=2))):
            return _squared_norm(evaluator(vector, arithmetic))
    word, arguments = _best_form(call, arithmetic)
    parts = [evaluator(argument, arithmetic) for argument in arguments]
    if WORDS[call.word].oracle:
        return lambda scope: scope.oracle(word)(*[part(scope) for part in parts])
    function = arithmetic.function(word)
    match parts:
        case [left, right]:
            return lambda scope: function(left(scope), right(scope))
        case [only]:
            return lambda scope: function(only(scope))
    return lambda _: function()


def _best_form(call: Call, arithmetic: Arithmetic[V]) -> tuple[str, tuple[Expr, ...]]:
    """The same value by a function that loses less: cos(πx) exactly, and (1 + x)**y with all the digits of x."""
    match call:
        case Call(word="cos", arguments=(angle,)) if "cos_pi" in arithmetic.extras and (turns := _over_pi(angle)):
            return "cos_pi", (turns,)
        case Call(word="**", arguments=(Call(word="+" | "-" as sign, arguments=(Number(value=1), x)), y)):
            if "power1p" in arithmetic.extras and not isinstance(y, Number):
                return "power1p", (x if sign == "+" else apply("neg", x), y)
    return call.word, call.arguments


def _squared_norm(vector: Evaluator[V]) -> Evaluator[V]:
    """As an inner product, which needs no root."""

    def value(scope: Scope[V]) -> V:
        v = vector(scope)
        return scope.oracle("dot")(v, v)

    return value


def _over_pi(expr: Expr) -> Expr | None:
    """x, if the expression is a product π·x."""
    match expr:
        case Call(word="pi"):
            return number(1)
        case Call(word="*" | "/" as word, arguments=(left, right)) if (rest := _over_pi(left)) is not None:
            return apply(word, rest, right)
        case Call(word="*", arguments=(left, right)) if (rest := _over_pi(right)) is not None:
            return apply("*", left, rest)
    return None


def names_outside_steps(expr: Expr) -> frozenset[str]:
    """The free names that are left when every eta(...) is the same number."""

    def flattened(node: Expr) -> Expr:
        if isinstance(node, Call) and node.word == "eta":
            return number(1)
        return with_children(node, flattened)

    return free_names(flattened(expr))


def index_range(series: Series, arithmetic: Arithmetic[V]) -> Callable[[Scope[V]], range]:
    """The values of the index, in a scope."""
    first, last = (
        evaluator(apply("ceiling", series.first), arithmetic),
        evaluator(apply("floor", series.last), arithmetic),
    )
    return lambda scope: range(arithmetic.whole(first(scope)), arithmetic.whole(last(scope)) + 1)


def _series(series: Series, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    word, index, body = series.word, series.index, evaluator(series.body, arithmetic)
    indices_in = index_range(series, arithmetic)
    at_once = is_static(series.body) and not any(isinstance(node, Series) for node in nodes(series.body))
    varies = index in free_names(series.body)
    varies_beyond_steps = index in names_outside_steps(series.body)

    def value(scope: Scope[V]) -> V:
        indices = indices_in(scope)
        count = max(indices.stop - indices.start, 0)
        if count == 0:
            if word not in ("Sum", "Product"):
                raise Undefined(f"{word} has no terms")
            return arithmetic.number(int(word == "Product"))
        if not varies or (scope.constant_steps and not varies_beyond_steps):
            term = body(scope.with_indices({index: arithmetic.number(indices.start)}))
            if word in ("Sum", "Product"):
                return arithmetic.function("*" if word == "Sum" else "**")(term, arithmetic.number(count))
            return term
        if count * scope.repeats > arithmetic.max_terms:
            raise TooLarge(f"a {word} has {count * scope.repeats:,} terms; the limit is {MAX_TERMS:,}")
        total = arithmetic.fold(_JOINS[word], lambda at: body(scope.with_indices({index: at}, count)), indices, at_once)
        if word == "Mean":
            return arithmetic.function("*")(total, arithmetic.number(Fraction(1, count)))
        return total

    return value


def _if_any(expr: Expr | None, arithmetic: Arithmetic[V]) -> Evaluator[V] | None:
    return None if expr is None else evaluator(expr, arithmetic)


def _past(past: Past, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    parts = [_if_any(part, arithmetic) for part in (past.tick, past.inner, past.entry)]
    return lambda scope: scope.oracle(PAST)(past.slot, *[None if part is None else part(scope) for part in parts])


def _local(local: Local, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    position = _if_any(local.entry, arithmetic)

    def value(scope: Scope[V]) -> V:
        held = scope.state[local.name]
        if not isinstance(held, tuple):
            return held
        assert position is not None
        return arithmetic.choose(position(scope), lambda at: table_entry(held, at))

    return value


def table_entry(table: tuple[V, ...], position: int) -> V:
    if not 1 <= position <= len(table):
        raise Undefined(f"a table of {len(table)} entries has no entry {position}")
    return table[position - 1]


class _Needs(Exception):
    """A term of a sequence cannot be computed before this other one."""

    def __init__(self, name: str, index: int) -> None:
        self.term = name, index


def _term(term: Term, arithmetic: Arithmetic[V]) -> Evaluator[V]:
    index = evaluator(term.index, arithmetic)
    definitions = {sequence.name: _definition(sequence, arithmetic) for sequence in term.sequences}

    def known(scope: Scope[V], at: int) -> V:
        if (term.name, at) not in scope.terms:
            raise _Needs(term.name, at)
        return scope.terms[term.name, at]

    def computed(scope: Scope[V], at: int) -> V:
        # A stack of our own: a recurrence may be far deeper than Python's.
        waiting = {} if (term.name, at) in scope.terms else {(term.name, at): None}
        while waiting:
            check_time()
            name, position = next(reversed(waiting))
            try:
                scope.terms[name, position] = arithmetic.shortened(definitions[name](scope, position))
                waiting.popitem()
            except _Needs as needs:
                if needs.term in waiting:
                    raise Undefined(f"{name}({position}) is defined in terms of itself") from None
                if len(waiting) > MAX_SEQUENCE_TERMS:
                    raise TooLarge(f"a recurrence is limited to {MAX_SEQUENCE_TERMS:,} terms") from None
                waiting[needs.term] = None
        return scope.terms[term.name, at]

    find = computed if definitions else known
    return lambda scope: arithmetic.choose(index(scope), lambda at: find(scope, at))


def _definition(sequence: Sequence, arithmetic: Arithmetic[V]) -> Callable[[Scope[V], int], V]:
    cases = [(evaluator(index, arithmetic), evaluator(value, arithmetic)) for index, value in sequence.cases]
    rule = _if_any(sequence.rule, arithmetic)

    def term(scope: Scope[V], at: int) -> V:
        indices = [arithmetic.whole(index(scope)) for index, _ in cases]
        if at in indices:
            return cases[indices.index(at)][1](scope)
        if rule is None or at < min([0, *indices]):
            raise Undefined(f"{sequence.name} has no term {at}")
        return rule(scope.with_indices({POSITION: arithmetic.number(at)}))

    return term
