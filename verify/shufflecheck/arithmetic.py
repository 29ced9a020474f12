"""Turn a sympy expression into a function, on floats or on exact rationals and intervals."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy
from flint import arb, fmpq
from sympy.core.function import AppliedUndef

from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import to_fmpq

Values: TypeAlias = Mapping[str, Any]
Function: TypeAlias = Callable[[Values], Any]

MAX_TERMS = 10**7
# A rational longer than this becomes an interval, so that (1 - x)**T stays cheap for any T.
MAX_EXACT_BITS = 20_000


class Floats:
    """float64 with NumPy's rules: overflow is inf and 0/0 is nan. Call it under `np.errstate`."""

    def number(self, value: Any) -> Any:
        return np.float64(value)

    def power(self, base: Any, exponent: Any) -> Any:
        return base**exponent

    def function(self, name: str) -> Callable[..., Any]:
        special: dict[str, Callable[..., Any]] = {
            "Max": np.maximum,
            "Min": np.minimum,
            "Abs": np.abs,
            "ceiling": np.ceil,
            "cos_pi": lambda x: np.cos(np.pi * x),
            "pi": lambda: np.float64(np.pi),
        }
        return special.get(name) or getattr(np, name)

    def fold(self, product: bool, term: Callable[[Any], Any], low: int, high: int, nested: bool) -> Any:
        indices = np.arange(low, high + 1, dtype=float)
        terms = [term(index) for index in indices] if nested else term(indices)
        return np.prod(terms) if product else np.sum(terms)


class Rigorous:
    """Rationals (`fmpq`) while the result is rational, then intervals (`arb`) at flint's precision."""

    def number(self, value: Any) -> Any:
        return to_fmpq(value) if isinstance(value, Fraction | float | int) else value

    def power(self, base: Any, exponent: Any) -> Any:
        if isinstance(base, np.ndarray):
            return np.frompyfunc(self.power, 2, 1)(base, exponent)
        if not isinstance(exponent, fmpq):
            return arb(base) ** exponent
        top, bottom = int(exponent.p), int(exponent.q)
        if isinstance(base, fmpq):
            if base == 0:
                return arb("nan") if top < 0 else fmpq(top == 0)
            if bottom == 1 and abs(top) * base.height_bits() <= MAX_EXACT_BITS:
                return base**top
            if 1 < bottom < 100 and base > 0:
                root = fmpq(base.p.root(bottom), base.q.root(bottom))
                if root**bottom == base:
                    return self.power(root, fmpq(top))
        ball = arb(base)
        if top > 0 and ball.contains(0) and (bottom == 1 or ball.mid() >= 0):
            # flint's power of a ball around 0 is nan. A root is only taken of what is not negative.
            reach = ball.abs_upper() ** exponent
            return reach.union(-reach if bottom == 1 and top % 2 else arb(0))
        return ball**exponent

    def function(self, name: str) -> Callable[..., Any]:
        def apply(*arguments: Any) -> Any:
            if any(isinstance(argument, np.ndarray) for argument in arguments):
                return np.frompyfunc(apply, len(arguments), 1)(*arguments)
            if name == "pi":
                return arb.pi()
            x = arguments[0]
            if name in ("Max", "Min"):
                y = arguments[1]
                if x >= y or x <= y:
                    return x if (x >= y) == (name == "Max") else y
                return getattr(arb(x), name.lower())(arb(y))
            if name == "Abs":
                return abs(x)
            if name in ("floor", "ceiling") and isinstance(x, fmpq):
                return fmpq(x.floor() if name == "floor" else x.ceil())
            if name == "cos_pi" and isinstance(x, fmpq):
                result = arb.cos_pi_fmpq(x)
            else:
                result = getattr(arb(x), "ceil" if name == "ceiling" else name)()
            return fmpq(result.unique_fmpz()) if result.is_integer() and abs(result) < 2**60 else result

        return apply

    def fold(self, product: bool, term: Callable[[Any], Any], low: int, high: int, nested: bool) -> Any:
        total = fmpq(int(product))
        for index in range(low, high + 1):
            total = total * term(fmpq(index)) if product else total + term(fmpq(index))
            if isinstance(total, fmpq) and total.height_bits() > MAX_EXACT_BITS:
                total = arb(total)
        return total


Arithmetic: TypeAlias = Floats | Rigorous
FLOATS, RIGOROUS = Floats(), Rigorous()


def evaluator(expression: sympy.Expr, arithmetic: Arithmetic) -> Function:
    """A function of {symbol name: value}. Values are `arithmetic.number`s; `eta(t)` calls values["eta()"]."""
    if expression.is_Symbol:
        return operator.itemgetter(expression.name)
    if expression.is_Rational:
        number = arithmetic.number(Fraction(expression.p, expression.q))
        return lambda _: number
    if expression is sympy.E:
        return evaluator(sympy.exp(1, evaluate=False), arithmetic)
    if isinstance(expression, sympy.Sum | sympy.Product):
        return _series(expression, arithmetic)

    name, arguments = type(expression).__name__, expression.args
    if expression is sympy.pi:
        name = "pi"
    elif name == "cos" and sympy.pi in sympy.Mul.make_args(arguments[0]):
        # Keeps 1 + cos(pi) an exact 0.
        name, arguments = "cos_pi", (arguments[0] / sympy.pi,)
    parts = [evaluator(argument, arithmetic) for argument in arguments]
    if isinstance(expression, AppliedUndef):
        return lambda values: values[f"{name}()"](parts[0](values))
    operators = {"Add": operator.add, "Mul": operator.mul, "Pow": arithmetic.power}
    function: Callable[..., Any] = operators.get(name) or arithmetic.function(name)
    if len(parts) < 2:
        return lambda values: function(*[part(values) for part in parts])

    def join(left: Function, right: Function) -> Function:
        return lambda values: function(left(values), right(values))

    return reduce(join, parts)


def _series(series: sympy.Expr, arithmetic: Arithmetic) -> Function:
    *inner, (index, first, last) = series.limits
    body = series.func(series.function, *inner) if inner else series.function
    term, low_of, high_of = (evaluator(part, arithmetic) for part in (body, first, last))
    product, nested = isinstance(series, sympy.Product), body.has(sympy.Sum, sympy.Product)
    flat_with_constant_steps = index not in body.replace(AppliedUndef, lambda _: sympy.Dummy()).free_symbols

    def evaluate(values: Values) -> Any:
        ends = float(low_of(values)), float(high_of(values))
        if not np.isfinite(ends).all():
            raise TooLarge(f"the limits of {series} are not finite")
        low, high = int(np.ceil(ends[0])), int(np.floor(ends[1]))
        count = max(high - low + 1, 0)
        if count == 0:
            return arithmetic.number(int(product))
        if index not in body.free_symbols or (flat_with_constant_steps and values.get("constant steps")):
            one, many = term({**values, index.name: arithmetic.number(low)}), arithmetic.number(count)
            return arithmetic.power(one, many) if product else one * many
        terms = count * values.get("enclosing terms", 1)
        if terms > MAX_TERMS:
            raise TooLarge(f"{series} has {terms:,} terms; the limit is {MAX_TERMS:,}")
        inside = {**values, "enclosing terms": terms}
        return arithmetic.fold(product, lambda at: term({**inside, index.name: at}), low, high, nested)

    return evaluate
