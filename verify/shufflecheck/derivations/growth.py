"""The leading behaviour of an expression as one of its symbols grows."""

from typing import NamedTuple

import sympy

from shufflecheck.derivations.signs import nonnegative
from shufflecheck_problems.errors import Unsupported

_ZERO, _ONE = sympy.S.Zero, sympy.S.One


class Growth(NamedTuple):
    """coefficient · x^power · log(x)^logs. A power of -∞ stands for anything below every power of x."""

    coefficient: sympy.Expr
    power: sympy.Expr = _ZERO
    logs: sympy.Expr = _ZERO

    @property
    def order(self) -> tuple[sympy.Expr, sympy.Expr]:
        return self.power, self.logs

    @property
    def negligible(self) -> bool:
        return self.power is sympy.S.NegativeInfinity

    def at(self, x: sympy.Symbol) -> sympy.Expr:
        return _ZERO if self.negligible else self.coefficient * x**self.power * sympy.log(x) ** self.logs


NEGLIGIBLE = Growth(_ZERO, sympy.S.NegativeInfinity)
_FLAT = (0, 0)


def _product(factors: list[Growth]) -> Growth:
    if any(factor.negligible for factor in factors):
        return NEGLIGIBLE
    coefficients, powers, logs = zip(*factors, strict=True)
    return Growth(sympy.Mul(*coefficients), sympy.Add(*powers), sympy.Add(*logs))


def _by_series(expression: sympy.Expr, x: sympy.Symbol) -> Growth:
    """Where leading terms cancel, sympy's series looks further."""
    small = sympy.Dummy(positive=True)
    try:
        coefficient, power = expression.subs(x, 1 / small).leadterm(small)
    except (ValueError, NotImplementedError, sympy.PoleError):
        coefficient, power = small, _ZERO
    if coefficient.has(small) or not power.is_Rational:
        raise Unsupported(f"cannot find the order of {expression} in {x}")
    return Growth(coefficient, -power) if coefficient else NEGLIGIBLE


def _logarithm(argument: sympy.Expr, x: sympy.Symbol) -> Growth:
    inner = growth(argument, x)
    if inner.negligible or (inner.logs and not inner.power):
        raise Unsupported(f"cannot find the order of log({argument}) in {x}")
    if inner.power:
        return Growth(inner.power, _ZERO, _ONE)
    return growth(argument - 1, x) if inner.coefficient == 1 else Growth(sympy.log(inner.coefficient))


def _winner(extreme: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    """What a Max or Min of positive arguments equals once x is large."""
    orders = [growth(argument, x).order for argument in extreme.args]
    best = (min if isinstance(extreme, sympy.Min) else max)(orders)
    return extreme.func(*(part for part, order in zip(extreme.args, orders, strict=True) if order == best))


def _exponential(exponent: sympy.Expr, x: sympy.Symbol) -> Growth:
    inner = growth(exponent, x)
    if inner.order <= _FLAT:
        return Growth(sympy.exp(inner.coefficient) if inner.order == _FLAT else _ONE)
    if inner.order > (0, 1) and nonnegative(-inner.coefficient):
        return NEGLIGIBLE
    if inner.order == (0, 1) and inner.coefficient.is_Rational:
        settled = exponent.replace(lambda e: isinstance(e, sympy.Max | sympy.Min), lambda e: _winner(e, x))
        rest = sympy.factor(sympy.expand_log(settled, force=True) - inner.at(x))
        return _product([Growth(_ONE, inner.coefficient), _exponential(rest, x)])
    raise Unsupported(f"cannot find the order of exp({exponent}) in {x}")


def _power(base: sympy.Expr, exponent: sympy.Expr, x: sympy.Symbol) -> Growth:
    if exponent.has(x):
        if not base.has(x) and nonnegative(1 - base) and growth(exponent, x).power > 0:
            return NEGLIGIBLE
        return _exponential(exponent * sympy.log(base), x)
    inner = growth(base, x)
    if inner.order == _FLAT:
        return Growth(inner.coefficient**exponent)
    if not exponent.is_Rational or (inner.negligible and exponent < 0):
        raise Unsupported(f"cannot find the order of {base**exponent} in {x}")
    return Growth(inner.coefficient**exponent, inner.power * exponent, inner.logs * exponent)


def growth(expression: sympy.Expr, x: sympy.Symbol) -> Growth:
    """As x → ∞ with every other symbol fixed."""
    if not expression.has(x):
        return Growth(expression) if expression != 0 else NEGLIGIBLE
    if expression == x:
        return Growth(_ONE, _ONE)
    if expression.is_Pow:
        return _power(expression.base, expression.exp, x)
    if isinstance(expression, sympy.exp | sympy.log):
        return (_exponential if isinstance(expression, sympy.exp) else _logarithm)(expression.args[0], x)
    if isinstance(expression, sympy.Sum | sympy.Product):
        raise Unsupported(f"no closed form is known for {expression}")
    parts = [growth(argument, x) for argument in expression.args]
    if expression.is_Mul:
        return _product(parts)
    if isinstance(expression, sympy.Add | sympy.Max | sympy.Min):
        order = (min if isinstance(expression, sympy.Min) else max)(part.order for part in parts)
        coefficient = expression.func(*(part.coefficient for part in parts if part.order == order))
        cancels = coefficient == 0 and order != NEGLIGIBLE.order
        return _by_series(expression, x) if cancels else Growth(coefficient, *order)
    (inner,) = parts
    if isinstance(expression, sympy.Abs):
        return inner._replace(coefficient=abs(inner.coefficient))
    if inner.order > _FLAT and isinstance(expression, sympy.floor | sympy.ceiling):
        return inner
    return _by_series(expression, x)
