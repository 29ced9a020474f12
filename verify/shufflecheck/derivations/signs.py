"""Deciding the sign of an expression in a claim's symbols."""

import sympy

from shufflecheck.symbolic import SYMBOLS

BETA, RHO = SYMBOLS["beta"], SYMBOLS["rho"]


def _below_one() -> sympy.Expr:
    free = sympy.Dummy(nonnegative=True)
    return free / (1 + free)


def nonnegative(expression: sympy.Expr) -> bool:
    """Whether sympy shows it for all 0 ≤ β < 1 and 0 < ρ ≤ 1. False means only that it could not."""
    powers = [p for p in expression.atoms(sympy.Pow) if p.base == BETA and not p.exp.is_number]
    ranges = {p: _below_one() for p in powers if p.exp.is_positive}
    ranges |= {BETA: _below_one(), RHO: sympy.exp(-sympy.Dummy(nonnegative=True))}

    def shown(part: sympy.Expr) -> bool:
        if part.is_nonnegative:
            return True
        # sympy cannot sign 1/x for x ≥ 0, since x may be 0.
        if part.is_Pow and shown(part.base):
            return True
        if (part.is_Add or part.is_Mul) and all(map(shown, part.args)):
            return True
        return part.is_Add and (factored := sympy.factor(part)).is_Mul and all(map(shown, factored.args))

    return shown(expression.xreplace(ranges))


def tidy(expression: sympy.Expr) -> sympy.Expr:
    """With the powers of each factor collected, which sympy does only for what it knows to be positive."""
    hidden: dict[sympy.Expr, sympy.Expr] = {}

    def hide(part: sympy.Expr) -> sympy.Expr:
        if part.is_Mul:
            return sympy.Mul(*map(hide, part.args))
        if part.is_Pow:
            return hide(part.base) ** part.exp
        if part.is_number or not nonnegative(part):
            return part
        return hidden.setdefault(part, sympy.Dummy(positive=True))

    collected = sympy.Add(*map(hide, sympy.Add.make_args(expression)))
    return sympy.factor_terms(collected).xreplace({symbol: part for part, symbol in hidden.items()})
