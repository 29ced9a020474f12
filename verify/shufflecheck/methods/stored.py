"""A user's method as text, so that a stored result can be re-checked without running their code."""

import sympy
from pydantic import BaseModel, ConfigDict, Field

from shufflecheck.arithmetic import FLOATS
from shufflecheck.claims.grammar import Reader
from shufflecheck.methods.base import Hyper, Method
from shufflecheck.methods.formulas import FormulaMethod, Formulas, formulas, gradient_names
from shufflecheck.methods.registry import BUILT_IN
from shufflecheck_problems.errors import InputError, unknown


class StoredMethod(BaseModel):
    """The fields of `Formulas`."""

    model_config = ConfigDict(extra="forbid")

    name: str
    game: bool
    slots: list[tuple[str, int]] = Field(max_length=20)
    queries: list[list[str]] = Field(max_length=9)
    step: list[str]
    end_epoch: list[str]


def store_method(method: Method) -> StoredMethod | None:
    """None for a built-in method, whose name is enough."""
    source = formulas(method)
    if method.name in BUILT_IN and formulas(BUILT_IN[method.name]) == source:
        return None
    return StoredMethod(
        name=source.name,
        game=source.game,
        slots=list(source.slots),
        queries=[list(map(str, point)) for point in source.queries],
        step=list(map(str, source.step)),
        end_epoch=list(map(str, source.end_epoch)),
    )


def load_method(stored: StoredMethod | None) -> Method | None:
    if stored is None:
        return None
    if stored.name in BUILT_IN:
        raise InputError(f"the file redefines the built-in method {stored.name!r}")
    known = [*Hyper._fields, *(name for name, _ in stored.slots)]

    def read(texts: list[str], count: int, names: list[str]) -> tuple[sympy.Expr, ...]:
        def symbol(name: str) -> sympy.Symbol:
            if name not in names:
                raise unknown("symbol of the stored method", name, names)
            return sympy.Symbol(name)

        if len(texts) != count:
            raise InputError("the stored method has the wrong number of formulas")
        return tuple(map(Reader(symbol, lambda _: symbol("eta")).expression, texts))

    end_epoch, queries = read(stored.end_epoch, len(stored.slots), known), []
    for query, point in enumerate(stored.queries):
        queries.append(read(point, 1 + stored.game, known))
        known += gradient_names(query, stored.game)
    step = read(stored.step, len(stored.slots), known)
    method = FormulaMethod(
        Formulas(stored.name, stored.game, tuple(stored.slots), tuple(queries), step, end_epoch), FLOATS
    )
    if (
        list(method.slots.items()) != stored.slots
        or len(set(known)) != len(known)
        or not all(name.isidentifier() and name.isascii() and name[0] != "_" for name in known)
    ):
        raise InputError("the stored method's slots are not valid")
    return method
