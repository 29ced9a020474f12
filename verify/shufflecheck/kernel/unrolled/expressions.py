"""Which part of the run an expression speaks of, as it is written.

A *moment* is a node that names a time of the run, such as w(t + 1), w(t, i) or pick(t, i). Nothing else in an
expression depends on the order or on where a window lies. So an expression is not random if every moment is inside an
Expect, and it says the same at every t if t occurs only as t + c in the tick of each moment. Every test here looks only
at the form of the expression, and errs on the side on which less can be proved."""

from collections.abc import Iterator

from shufflecheck.kernel.gram.interpret import Value
from shufflecheck.kernel.unrolled.statement import GRAM, Statement
from shufflecheck.language.evaluate import Scope, evaluator, index_range
from shufflecheck.language.expr import Call, Expr, Name, Past, Series, Term, children, free_names, nodes, number
from shufflecheck.language.expr import with_children as rebuilt
from shufflecheck.language.symmetry import component_of
from shufflecheck.language.words import is_static


def is_moment(expr: Expr) -> bool:
    """Whether this node is one that names a time of the run."""
    return isinstance(expr, Past) or (isinstance(expr, Call) and expr.word == "pick")


def over_components(expr: Expr) -> bool:
    """Whether it is a series whose index names a component."""
    return isinstance(expr, Series) and any(component_of(node) == Name(expr.index) for node in nodes(expr.body))


def is_random(expr: Expr) -> bool:
    """Whether it may depend on the order."""
    if isinstance(expr, Call) and expr.word == "Expect":
        return False
    return is_moment(expr) or any(map(is_random, children(expr)))


def names_outside_ticks(expr: Expr) -> frozenset[str]:
    """The free names that are left if every tick is taken out."""

    def timeless(node: Expr) -> Expr:
        if isinstance(node, Past):
            node = Past(node.slot, node.shape, number(0), node.inner, node.entry)
        elif is_moment(node):
            node = Call("pick", (number(0), children(node)[1]))
        return rebuilt(node, timeless)

    return free_names(timeless(expr))


def moves_with(expr: Expr, index: str, statement: Statement) -> bool:
    """Whether adding 1 to `index` only moves everything that the expression speaks of one tick later."""
    if index in names_outside_ticks(expr):
        return False
    for node in nodes(expr):
        if (isinstance(node, Series) and node.index == index) or (isinstance(node, Term) and not is_static(node)):
            return False
        if not is_moment(node):
            continue
        counts_epochs = not isinstance(node, Past) or node.inner is not None
        if counts_epochs and statement.steps_per_tick != statement.steps_per_epoch:
            return False
        if not _is_shift_of(children(node)[0], index):
            return False
    return True


def _is_shift_of(tick: Expr, index: str) -> bool:
    match tick:
        case Name():
            return tick.name == index
        case Call(word="+" | "-", arguments=(left, right)) if index not in free_names(right):
            return _is_shift_of(left, index)
        case Call(word="+", arguments=(left, right)) if index not in free_names(left):
            return _is_shift_of(right, index)
    return False


def steps_of(expr: Expr, statement: Statement) -> tuple[int, int] | None:
    """The least and the greatest number of steps after which it looks at the run. None if it does not look."""
    found = list(_steps(expr, statement, statement.scope))
    return (min(found), max(found)) if found else None


def _steps(expr: Expr, statement: Statement, scope: Scope[Value]) -> Iterator[int]:
    def whole(index: Expr) -> int:
        return GRAM.whole(evaluator(index, GRAM)(scope))

    if isinstance(expr, Term):
        # A recurrence may go back to the start.
        if any(map(is_moment, nodes(expr))):
            yield from (0, statement.setting.ticks * statement.steps_per_tick)
    elif isinstance(expr, Series):
        indices = index_range(expr, GRAM)(scope) if any(map(is_moment, nodes(expr.body))) else ()
        for index in indices:
            yield from _steps(expr.body, statement, scope.with_indices({expr.index: GRAM.number(index)}))
    else:
        if isinstance(expr, Past) and expr.inner is None:
            yield whole(expr.tick) * statement.steps_per_tick
        elif is_moment(expr):
            epochs, inner = map(whole, children(expr)[:2])
            yield epochs * statement.steps_per_epoch + inner
            # What a step did, before the end of its epoch, is known only to the window that holds the step.
            yield epochs * statement.steps_per_epoch + max(inner - 1, 0)
        for child in children(expr):
            yield from _steps(child, statement, scope)
