"""Expressions that are at least 0 by their very form, wherever they have a value.

Parameters, steps, norms, roots and exponentials are, and so is the objective less its least value. Sums, products,
quotients, powers, extrema and expectations keep the property. The index of a series has it if its first value is a
number that is at least 0."""

from shufflecheck.language.expr import Call, Expr, Name, Number, Series


def evidently_nonnegative(expr: Expr, *, regularised: bool) -> bool:
    """For an expression whose free names are parameters, none of which is negative."""

    def holds(expr: Expr, indices: frozenset[str]) -> bool:
        """`indices` are those that may be negative."""
        match expr:
            case Number():
                return expr.value >= 0
            case Name():
                return expr.name not in indices
            case Call(word="norm" | "sqrt" | "exp" | "Abs" | "eta" | "pi"):
                return True
            case Call(word="**", arguments=(base, _)):
                return holds(base, indices)
            case Call(word="+" | "*" | "/" | "Min" | "Max" | "Expect"):
                return all(holds(argument, indices) for argument in expr.arguments)
            case Series():
                from_zero = isinstance(expr.first, Number) and expr.first.value >= 0
                return holds(expr.body, indices - {expr.index} if from_zero else indices | {expr.index})
            case Call(word="-", arguments=(objective, Call(word="F_star" | "Phi_star"))):
                return _is_objective(objective, regularised)
        return False

    return holds(expr, frozenset())


def _is_objective(expr: Expr, regularised: bool) -> bool:
    match expr:
        case Call(word="F" | "Phi"):
            return not regularised
        case Call(word="+", arguments=(Call(word="F") as smooth, Call(word="psi") as rest)):
            return smooth.arguments == rest.arguments
    return False
