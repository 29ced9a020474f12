"""A theorem as data."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import sympy
from pydantic import BaseModel, ConfigDict, Field, field_validator

from shufflecheck.claims.formula import Formula, Requirement
from shufflecheck.claims.grammar import Reader
from shufflecheck.claims.vocabulary import CLAIM_ORDERS, CLAIM_SCHEDULES, ETA, QUANTITIES, SYMBOLS
from shufflecheck.engines.quantity import Quantity
from shufflecheck.files import validated
from shufflecheck.methods import Method, get_method
from shufflecheck.methods.formulas import formulas_if_any
from shufflecheck.methods.registry import BUILT_IN
from shufflecheck.methods.schedules import PROFILES
from shufflecheck_problems.assumptions import assumptions
from shufflecheck_problems.errors import InputError, unknown


class ClaimText(BaseModel):
    """A claim file's keys, as written."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    version: int = Field(1, ge=1, le=1)
    title: str = ""
    source: str = ""
    method: str
    order: str
    schedule: str = "constant"
    assume: tuple[str, ...] = ()
    require: tuple[str, ...] = Field((), max_length=100)
    quantity: str
    bound: str
    let: dict[str, str] = Field({}, max_length=100)

    @field_validator("assume", "require", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value


@dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """Under `assume` and `require`, `quantity` is at most `bound`. Every `let` is substituted."""

    name: str
    text: ClaimText
    method: Method
    bound: Formula
    require: tuple[Requirement, ...]
    path: str | None = None

    def __repr__(self) -> str:
        return f"<Claim {self.name!r}: {self.quantity} <= {self.text.bound}>"

    def _repr_html_(self) -> str:
        from shufflecheck.claims.statement import statement
        from shufflecheck_reports import render_blocks

        return render_blocks(statement(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the text again: sympy would simplify an expression that it unpickles."""
        method = None if self.method is BUILT_IN.get(self.method.name) else self.method
        return partial(make_claim, method=method, path=self.path), (self.text.model_dump(), self.name)

    @property
    def key(self) -> str:
        """Changes whenever the claim or its method does; or every time, if the method has no formulas."""
        return repr((self.name, self.text, formulas_if_any(self.method) or uuid.uuid4()))

    @property
    def title(self) -> str:
        return self.text.title or self.name

    @property
    def order(self) -> str:
        return self.text.order

    @property
    def schedule(self) -> str:
        return self.text.schedule

    @property
    def assume(self) -> tuple[str, ...]:
        return self.text.assume

    @property
    def quantity(self) -> str:
        return self.text.quantity

    @property
    def game(self) -> bool:
        return self.method.game

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The constants that its assumptions bring."""
        return tuple(dict.fromkeys(c for name in self.assume for c in assumptions(self.game)[name]))

    @cached_property
    def names(self) -> frozenset[str]:
        """The symbols that its bound and requirements use."""
        return self.bound.names.union(*(requirement.names for requirement in self.require))

    @cached_property
    def target(self) -> Quantity:
        return Quantity(QUANTITIES[self.quantity], mean=self.quantity.startswith("mean"))

    @cached_property
    def has_momentum(self) -> bool:
        method = formulas_if_any(self.method)
        return method is None or "beta" in method.symbols

    @cached_property
    def terms(self) -> tuple[Formula, ...]:
        """The summands of the bound."""
        return tuple(Formula(term) for term in self.bound.expr.as_ordered_terms())

    def edited(self, name: str | None = None, **changes: Any) -> "Claim":
        """The claim with some keys replaced, as in `claim.edited(order="iid")`."""
        return make_claim(self.text.model_dump() | changes, name or self.name, method=self.method)


class Scope:
    """The names of one claim. With `expand` off, a `let` stays a symbol, for display."""

    def __init__(self, text: ClaimText, game: bool, *, expand: bool = True) -> None:
        self._text, self._game, self._expand = text, game, expand
        constants = [c for name in text.assume for c in assumptions(game)[name]]
        self._fixed = {name: SYMBOLS[name] for name in ("n", "T", "t", "eta", "beta", "r", *constants)}
        self._optional = {"pi": sympy.pi, "E": sympy.E}
        if text.schedule in PROFILES:
            profile = PROFILES[text.schedule]
            gamma = self._step(sympy.S.One) / profile.subs(SYMBOLS["t"], 1)
            self._optional["gamma"] = gamma if expand else sympy.Symbol("gamma", positive=True)
            self._optional |= {s.name: s for s in profile.free_symbols if s.name in ("lam", "rho")}
        self._lets: dict[str, sympy.Expr | None] = {}
        self.reader = Reader(self._symbol, self._step)
        for name in text.let:
            if name in self._fixed:
                raise InputError(f"let: {name} already has a meaning")
            if name in ClaimText.model_fields:
                raise InputError(f"{name} is under [let]: move it above that line")

    def _step(self, index: sympy.Expr) -> sympy.Expr:
        return SYMBOLS["eta"] if self._text.schedule == "constant" else ETA(index)

    def _symbol(self, name: str) -> sympy.Expr:
        if name in self._text.let:
            return self._let(name) if self._expand else sympy.Symbol(name)
        if name == "eta" and self._text.schedule != "constant":
            raise InputError(f"with the schedule {self._text.schedule!r}, write eta(t) or eta(1) for eta")
        known = self._fixed | self._optional
        if name in known:
            return known[name]
        for assumption, constants in assumptions(self._game).items():
            if name in constants:
                raise InputError(f"{name} needs {assumption!r} in assume")
        raise unknown("symbol", name, [*known, *self._text.let])

    def _let(self, name: str) -> sympy.Expr:
        if name not in self._lets:
            self._lets[name] = None
            self._lets[name] = self.reader.expression(self._text.let[name])
        if self._lets[name] is None:
            raise InputError(f"{name} is defined in terms of itself")
        return self._lets[name]


def _check_words(text: ClaimText, game: bool) -> None:
    for what, words, choices in (
        ("order", [text.order], CLAIM_ORDERS),
        ("schedule", [text.schedule], CLAIM_SCHEDULES),
        ("quantity", [text.quantity], QUANTITIES),
        ("assumption for games" if game else "assumption", text.assume, assumptions(game)),
    ):
        for word in words:
            if word not in choices:
                raise unknown(what, word, choices)
    if text.quantity == ("last-dist-sq" if game else "last-potential"):
        raise InputError(f"the quantity {text.quantity!r} is not defined for the method {text.method!r}")


def make_claim(
    keys: Mapping[str, Any], name: str = "claim", *, method: Method | None = None, path: str | None = None
) -> Claim:
    """A claim from the keys of a claim file. `method` stands in for the registered one of its name."""
    text = validated(ClaimText, keys)
    if method is None or method.name != text.method:
        method = get_method(text.method)
    _check_words(text, method.game)
    reader = Scope(text, method.game).reader
    require, place = [], "let"
    try:
        for let in text.let:
            place = f"let {let}"
            if not let.isidentifier():
                raise InputError("that is not a name")
            reader.expression(let)
        place = "require"
        for line in text.require:
            for left, relation, right in reader.inequalities(line):
                small, large = (right, left) if ">" in relation else (left, right)
                require.append(Requirement(line, Formula(small), relation.replace(">", "<"), Formula(large)))
        place = "bound"
        bound = Formula(reader.expression(text.bound))
        if "t" in bound.names:
            raise InputError("t stands outside a Sum; the number of epochs is T")
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
    return Claim(name, text, method, bound, tuple(require), path)
