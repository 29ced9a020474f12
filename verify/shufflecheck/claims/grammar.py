"""Read arithmetic into sympy through a whitelist. Nothing here runs the text as code."""

import ast
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import sympy

from shufflecheck.arithmetic import FLOATS, evaluator
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.rational import rational

MAX_CHARACTERS = 10_000
MAX_DEPTH = 100
MAX_NODES = 5_000
MAX_EXPONENT = 1_000
MAX_NUMBER_BITS = 2_000

_COMPARISONS: dict[type, str] = {ast.LtE: "<=", ast.Lt: "<", ast.GtE: ">=", ast.Gt: ">", ast.Eq: "=="}
_UNARY = {
    "log": sympy.log,
    "ln": sympy.log,
    "exp": sympy.exp,
    "cos": sympy.cos,
    "sin": sympy.sin,
    "Abs": sympy.Abs,
    "abs": sympy.Abs,
    "floor": sympy.floor,
    "ceiling": sympy.ceiling,
}
_EXTREMES = {"Max": sympy.Max, "Min": sympy.Min, "max": sympy.Max, "min": sympy.Min}
_ROOTS = {"sqrt": sympy.Rational(1, 2), "cbrt": sympy.Rational(1, 3)}
_FUNCTIONS = (*_UNARY, *_EXTREMES, *_ROOTS, "Rational", "S", "Sum", "Product", "eta")


def _tree(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"an expression is limited to {MAX_CHARACTERS:,} characters")
    for character in text:
        if character in "#'\"\\\0" or not (character.isascii() or character.isspace()):
            raise InputError(f"{character!r} is not allowed: write plain arithmetic, as in eta <= 1/(2*L)")
    source = " ".join(text.replace("^", "**").split())
    try:
        tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}") from None
    except SyntaxError as error:
        hint = "; lambda is spelt lam" if "lambda" in source else ""
        raise InputError(f"cannot read {source[:80]!r}: {error.msg}{hint}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            # The digits as typed: a float would round them.
            node.value = source[node.col_offset : node.end_col_offset].replace("_", "")
    return tree


def _bits(expression: sympy.Expr) -> int:
    return max((max(abs(a.p), a.q).bit_length() for a in expression.atoms(sympy.Rational)), default=1)


def _size(expression: sympy.Expr) -> tuple[int, int]:
    """Nodes and depth, counted only as far as their limits."""
    nodes, depth, level = 0, 0, [expression]
    while level and nodes <= MAX_NODES:
        nodes, depth = nodes + len(level), depth + 1
        level = [argument for node in level for argument in node.args]
    return nodes, depth


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    # sympy computes a power of numbers at once, and turns exp(c*log(x)) into x**c.
    if exponent.is_number or exponent.has(sympy.log):
        largest = max((abs(a) for a in exponent.atoms(sympy.Rational)), default=1)
        if largest > MAX_EXPONENT or largest * _bits(base) > 20 * MAX_NUMBER_BITS:
            raise TooLarge(f"a power is too large: a numerical exponent is limited to {MAX_EXPONENT:,}")
    if exponent.is_Rational and exponent.q > MAX_EXPONENT:
        return sympy.Pow(base, exponent, evaluate=False)
    return base**exponent


def _checked(expression: sympy.Expr) -> sympy.Expr:
    nodes, depth = _size(expression)
    if nodes > MAX_NODES or depth > MAX_DEPTH:
        raise TooLarge(f"an expression is limited to {MAX_NODES:,} nodes and a depth of {MAX_DEPTH}")
    if expression.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I):
        raise InputError("the expression divides by zero or takes the root of a negative number")
    if _bits(expression) > MAX_NUMBER_BITS:
        raise TooLarge("a number in the expression is too large")
    if expression.is_number and not expression.is_Rational:
        with np.errstate(all="ignore"):
            if not math.isfinite(evaluator(expression, FLOATS)({})):
                raise InputError("a number in the expression is too large, or not real")
    elif expression.is_Rational and abs(expression) > 10**300:
        raise TooLarge("a number in the expression is too large")
    return expression


class Reader:
    """`symbol` gives the meaning of a name, and `step` that of `eta(index)`."""

    def __init__(self, symbol: Callable[[str], sympy.Expr], step: Callable[[sympy.Expr], sympy.Expr]) -> None:
        self._symbol, self._step = symbol, step
        self._indices: dict[str, sympy.Symbol] = {}
        self._depth = 0

    def expression(self, text: str) -> sympy.Expr:
        return self._read(_tree(text))

    def inequalities(self, text: str) -> list[tuple[sympy.Expr, str, sympy.Expr]]:
        """The links of a chain such as 0 < eta <= 1/L."""
        tree = _tree(text)
        if not isinstance(tree, ast.Compare) or any(type(op) not in _COMPARISONS for op in tree.ops):
            raise InputError(f"{text[:80]!r} is not a comparison with <=, <, >=, > or ==")
        sides = self._read_all([tree.left, *tree.comparators])
        return [(sides[i], _COMPARISONS[type(op)], sides[i + 1]) for i, op in enumerate(tree.ops)]

    def _read_all(self, nodes: Iterable[ast.expr]) -> list[sympy.Expr]:
        return [self._read(node) for node in nodes]

    def _read(self, node: ast.expr) -> sympy.Expr:
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise TooLarge(f"an expression is limited to a depth of {MAX_DEPTH}")
            return _checked(self._build(node))
        finally:
            self._depth -= 1

    def _build(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | str() as value) if not isinstance(value, bool):
                if isinstance(value, int) and value.bit_length() > MAX_NUMBER_BITS:
                    raise TooLarge("a number in the expression is too large")
                return sympy.Rational(rational(value))
            case ast.Name(id=name):
                return self._indices[name] if name in self._indices else self._symbol(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._read(operand)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._read(operand)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow() as op):
                left, right = self._read_all([node.left, node.right])
                if isinstance(op, ast.Add | ast.Sub):
                    return left + right if isinstance(op, ast.Add) else left - right
                if isinstance(op, ast.Pow):
                    return _power(left, right)
                return left * right if isinstance(op, ast.Mult) else left / right
            case ast.Call(func=ast.Name(id="Sum" | "Product" as name), args=arguments, keywords=[]):
                return self._series(name, arguments)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in _FUNCTIONS:
                    raise InputError(f"{unknown('function', name, _FUNCTIONS)} (a product needs its *)")
                return self._call(name, self._read_all(arguments))
        raise InputError(f"{ast.unparse(node)[:80]!r} is not arithmetic")

    def _call(self, name: str, arguments: list[sympy.Expr]) -> sympy.Expr:
        match name, arguments:
            case "eta", [index]:
                return self._step(index)
            case "S", [number]:
                return number
            case "Rational", [top, bottom]:
                return top / bottom
            case "log", [argument, base]:
                return self._call("log", [argument]) / self._call("log", [base])
            case "exp", [argument] if argument.has(sympy.log):
                return _power(sympy.E, argument)
            case _, [argument] if name in _ROOTS:
                return _power(argument, _ROOTS[name])
            case _, [argument] if name in _UNARY:
                return _UNARY[name](argument, evaluate=False)
            case _, [_, _, *_] if name in _EXTREMES:
                return _EXTREMES[name](*arguments, evaluate=False)
        raise InputError(f"{name} does not take {len(arguments)} arguments")

    def _series(self, name: str, arguments: list[ast.expr]) -> sympy.Expr:
        match arguments:
            case [body, ast.Tuple(elts=[ast.Name(id=index), first, last])]:
                limits, outer = self._read_all([first, last]), self._indices
                # t keeps its identity, because a `let` may use it.
                symbol = self._symbol("t") if index == "t" else sympy.Symbol(f"{index}_", integer=True)
                self._indices = {**outer, index: symbol}
                try:
                    return getattr(sympy, name)(self._read(body), (symbol, *limits))
                finally:
                    self._indices = outer
        raise InputError(f"write {name}(term, (t, first, last))")
