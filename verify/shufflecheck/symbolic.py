"""Static expressions as sympy's, and back, for deriving rates and corollaries. No verdict rests on this."""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce

import sympy
from sympy.printing.latex import LatexPrinter

from shufflecheck.language import schedules
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, Expr, Name, Number, Series, apply, number
from shufflecheck.language.formula import Formula
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck.language.reader import Reader
from shufflecheck.language.shapes import MAX_EXPONENT
from shufflecheck.language.vocabulary import Part
from shufflecheck.language.words import WORDS
from shufflecheck.typesetting import name_latex
from shufflecheck_problems.errors import TooLarge, Unsupported

_MAX_POWER_BITS = 40_000

SYMBOLS: dict[str, sympy.Symbol] = {
    name: sympy.Symbol(name, nonnegative=True)
    if 0 in parameter.domain and name != "t"
    else sympy.Symbol(name, positive=True)
    for name, parameter in PARAMETERS.items()
}
t, T = SYMBOLS["t"], SYMBOLS["T"]
ETA = sympy.Function("eta")
"""`ETA(t)` is the step of epoch t. A claim with a constant schedule has `SYMBOLS["eta"]` instead."""


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    # sympy computes a power of numbers at once, and turns exp(c*log(x)) into x**c.
    if exponent.is_number or exponent.has(sympy.log):
        largest = max((abs(a) for a in exponent.atoms(sympy.Rational)), default=1)
        bits = max((max(abs(a.p), a.q).bit_length() for a in base.atoms(sympy.Rational)), default=1)
        if largest > MAX_EXPONENT or largest * bits > _MAX_POWER_BITS:
            raise TooLarge(f"a power is too large: a numerical exponent is limited to {MAX_EXPONENT:,}")
    if exponent.is_Rational and exponent.q > MAX_EXPONENT:
        return sympy.Pow(base, exponent, evaluate=False)
    return base**exponent


def _exp(x: sympy.Expr) -> sympy.Expr:
    return _power(sympy.E, x) if x == 1 or x.has(sympy.log) else sympy.exp(x, evaluate=False)


def _extreme(kind: type[sympy.Expr]) -> Callable[..., sympy.Expr]:
    return lambda x, y: kind(*(x.args if isinstance(x, kind) else (x,)), y, evaluate=False)


def _unevaluated(function: Callable[..., sympy.Expr]) -> Callable[..., sympy.Expr]:
    return lambda x: function(x, evaluate=False)


_FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": _power,
    "neg": operator.neg,
    "pi": lambda: sympy.pi,
    "exp": _exp,
    "sqrt": lambda x: _power(x, sympy.S.Half),
    "Max": _extreme(sympy.Max),
    "Min": _extreme(sympy.Min),
    **{name: _unevaluated(getattr(sympy, name)) for name in ("log", "cos", "sin", "Abs", "floor", "ceiling")},
}


def _static_leaf(expr: Expr) -> sympy.Expr:
    match expr:
        case Name() if expr.name.isidentifier():
            return SYMBOLS.get(expr.name) or sympy.Symbol(expr.name, positive=True if expr.name == "gamma" else None)
        case Call(word="eta", arguments=(index,)):
            return ETA(to_sympy(index))
        case Series(word="Sum" | "Product" | "Mean"):
            index, first, last = (to_sympy(part) for part in (Name(expr.index), expr.first, expr.last))
            total = (sympy.Product if expr.word == "Product" else sympy.Sum)(to_sympy(expr.body), (index, first, last))
            return total / (last - first + 1) if expr.word == "Mean" else total
    what = getattr(expr, "word", None) or getattr(expr, "name", None) or "the run"
    raise Unsupported(f"formulas are derived only from parameters and sums of steps, and not from {what}")


def to_sympy(expr: Expr, leaf: Callable[[Expr], sympy.Expr] = _static_leaf) -> sympy.Expr:
    """`leaf` translates whatever is neither a number nor a function."""
    if isinstance(expr, Number):
        return sympy.Rational(expr.value)
    if isinstance(expr, Call) and not WORDS[expr.word].oracle:
        return _FUNCTIONS[expr.word](*(to_sympy(argument, leaf) for argument in expr.arguments))
    return leaf(expr)


@lru_cache(maxsize=1024)
def symbolic(formula: Formula) -> sympy.Expr:
    return to_sympy(formula.expr)


def as_written(claim: Claim, text: str) -> sympy.Expr:
    """An expression of the claim, with each let left as its name."""
    return to_sympy(Reader(claim.vocabulary, Part.REQUIRE, expand=False).expression(text))


def from_sympy(expression: sympy.Expr) -> Expr:
    if expression.is_Symbol:
        return Name(expression.name)
    if expression.is_Rational:
        return Number(Fraction(expression.p, expression.q))
    if expression is sympy.E or expression is sympy.pi:
        return apply("pi") if expression is sympy.pi else apply("exp", number(1))
    if isinstance(expression, sympy.Sum | sympy.Product):
        body = from_sympy(expression.function)
        for index, first, last in expression.limits:
            body = Series(type(expression).__name__, body, index.name, from_sympy(first), from_sympy(last))
        return body
    name = type(expression).__name__
    word, parts = {"Add": "+", "Mul": "*", "Pow": "**"}.get(name, name), [from_sympy(a) for a in expression.args]
    if word not in WORDS:
        raise Unsupported(f"{expression} is not in the language")
    return apply(word, *parts) if len(parts) == 1 else reduce(lambda left, right: apply(word, left, right), parts)


def formula_of(expression: sympy.Expr) -> Formula:
    return Formula(from_sympy(expression))


PROFILES: dict[str, sympy.Expr] = {name: to_sympy(profile.expr) for name, profile in schedules.PROFILES.items()}
"""η_t / γ for each named schedule."""


class _Printer(LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return name_latex(symbol.name)

    def _print_Function(self, function: sympy.Function, exp: str | None = None) -> str:
        if function.func != ETA:
            return str(super()._print_Function(function, exp))
        return rf"\eta_{{{self._print(function.args[0])}}}" + ("" if exp is None else f"^{{{exp}}}")


def latex(expression: sympy.Expr) -> str:
    """A derived formula, with the language's symbols."""
    return str(_Printer().doprint(expression))
