"""An expression in the typed spelling, which reads back as the same mathematics."""

from typing import assert_never

from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    OF_THE_STEP,
    Call,
    Expr,
    Local,
    Name,
    Number,
    Past,
    Series,
    Term,
    number,
)
from shufflecheck.language.words import WORDS
from shufflecheck_problems.rational import show

_TYPED = {inner: typed for typed, inner in (EVERY_POINT | OF_THE_STEP | {"j": EVERY_COMPONENT}).items()}
_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(5)
_BINDING = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "neg": _SIGN, "**": _POWER}


def _binding(expr: Expr) -> int:
    if isinstance(expr, Number):
        return _PRODUCT if "/" in show(expr.value) else _SIGN if expr.value < 0 else _ATOM
    return _BINDING.get(expr.word, _ATOM) if isinstance(expr, Call) else _ATOM


def _within(expr: Expr, least: int) -> str:
    """In brackets unless it binds at least this tightly."""
    return spell(expr) if _binding(expr) >= least else f"({spell(expr)})"


def _call(call: Call) -> str:
    match call.word, call.arguments:
        case "+" | "-" as sign, (left, right):
            return f"{_within(left, _SUM)} {sign} {_within(right, _PRODUCT)}"
        case "*" | "/" as sign, (left, right):
            return f"{_within(left, _PRODUCT)}{sign}{_within(right, _POWER)}"
        case "**", (base, exponent):
            return f"{_within(base, _ATOM)}**{_within(exponent, _ATOM)}"
        case "neg", (operand,):
            return f"-{_within(operand, _POWER)}"
        case "exp", (exponent,) if exponent == number(1):
            return "E"
    typed = WORDS[call.word].typed
    return f"{typed}({', '.join(map(spell, call.arguments))})" if call.arguments else typed


def _entry(entry: Expr | None) -> str:
    return "" if entry is None else f"[{spell(entry)}]"


def spell(expr: Expr) -> str:
    match expr:
        case Number():
            return show(expr.value)
        case Name():
            return _TYPED.get(expr.name, expr.name)
        case Call():
            return _call(expr)
        case Series():
            return f"{expr.word}({spell(expr.body)}, ({expr.index}, {spell(expr.first)}, {spell(expr.last)}))"
        case Past():
            inner = "" if expr.inner is None else f", {spell(expr.inner)}"
            return f"{expr.slot}({spell(expr.tick)}{inner}){_entry(expr.entry)}"
        case Local():
            return expr.name + _entry(expr.entry)
        case Term():
            return f"{expr.name}({spell(expr.index)})"
        case _:
            assert_never(expr)
