"""Whether an expression says the same when the components are renumbered.

Proofs number the components in the order in which they are drawn, and counterexamples count identical components
once. Both are valid only if no component is special. That is so if components are only ever named by a free j, by the
method's i, by pick(...), or by the index of a series over all of 1, ..., n, and these are never used as numbers."""

from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    OF_THE_STEP,
    Call,
    Expr,
    Local,
    Name,
    Past,
    Series,
    children,
    nodes,
    number,
)
from shufflecheck.language.words import WORDS, Argument

_ALWAYS = frozenset({EVERY_COMPONENT, OF_THE_STEP["i"]})


def component_of(expr: Expr) -> Expr | None:
    """The child that names a component."""
    if isinstance(expr, Past | Local):
        return expr.entry
    if isinstance(expr, Call) and WORDS[expr.word].arguments[:1] == (Argument.COMPONENT,):
        return expr.arguments[0]
    return None


def treats_components_alike(expr: Expr, components: frozenset[str] = _ALWAYS) -> bool:
    """`components` are the names that stand for a component."""
    if isinstance(expr, Name):
        return expr.name not in components
    if isinstance(expr, Call) and expr.word == "pick":
        return False
    rest = children(expr)
    if isinstance(expr, Series):
        over_all = expr.first == number(1) and expr.last == Name("n")
        names_one = any(component_of(node) == Name(expr.index) for node in nodes(expr.body))
        inside = components | {expr.index} if over_all and names_one else components - {expr.index}
        ends_alike = all(treats_components_alike(end, components) for end in (expr.first, expr.last))
        return ends_alike and treats_components_alike(expr.body, inside)
    if (component := component_of(expr)) is not None:
        rest.remove(component)
        if isinstance(component, Call) and component.word == "pick":
            rest += component.arguments
        elif not (isinstance(component, Name) and component.name in components):
            return False
    return all(treats_components_alike(child, components) for child in rest)


def indexes_only_components(series: Series) -> bool:
    """Whether its index is never used as a number."""
    return treats_components_alike(series.body, _ALWAYS | {series.index})
