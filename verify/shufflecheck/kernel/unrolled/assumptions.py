"""A claim's assumptions and requirements as polynomials that are at least 0, and where a window imposes them.

An assumption that cannot be made linear is left out, which only makes a proof harder to find. Smoothness, convexity
and monotonicity are not taken from here: `problem` has the stronger interpolation inequalities for them.

The regulariser ψ may be infinite at a point that no prox gave. Any large number then stands in for its value, which
meets an assumption that has ψ on one side only. One with ψ on both sides is left out: 2ψ(w) ≤ ψ(w) + c holds where ψ is
infinite, but for no large number."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.interpret import Value, as_form
from shufflecheck.kernel.gram.linear import Form, combination, scalar
from shufflecheck.kernel.unrolled.draws import Draw
from shufflecheck.kernel.unrolled.expansion import Expander
from shufflecheck.kernel.unrolled.expressions import is_moment, moves_with, over_components
from shufflecheck.kernel.unrolled.functions import Point, Wanted
from shufflecheck.kernel.unrolled.monomials import NO_FACTOR, Polynomial
from shufflecheck.kernel.unrolled.problem import Component
from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.kernel.unrolled.statement import GRAM, Statement
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.evaluate import evaluator
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    Call,
    Expr,
    Name,
    Series,
    Shape,
    apply,
    free_names,
    nodes,
    number,
    substitute,
    with_children,
)
from shufflecheck.language.formula import Comparison, Inequality
from shufflecheck_problems.errors import Unsupported

_OF_A_COMPONENT = frozenset({"f", "grad_f", "f_xy", "grad_f_x", "grad_f_y"})


@dataclass(frozen=True)
class Condition:
    """The expression is at least 0."""

    name: str
    expr: Expr
    any_subgradient: bool = False
    """Whether it holds for every subgradient, if it holds for one at each point. A bound on their norms does."""

    @property
    def on_the_run(self) -> bool:
        return any(map(is_moment, nodes(self.expr)))


def conditions_of(name: str, comparison: Comparison, statement: Statement) -> Iterator[Condition]:
    """The comparison as it stands and, where its small side cannot be negative, squared."""
    sides = {name: (comparison.small.expr, comparison.large.expr)}
    if comparison.relation == "==":
        sides[f"{name}, reversed"] = comparison.large.expr, comparison.small.expr
    regularised = "regulariser" in statement.claim.assume
    for label, (small, large) in sides.items():
        largest = isinstance(small, Series) and small.word == "Max" and over_components(small)
        if largest and isinstance(small, Series) and EVERY_COMPONENT not in comparison.names:
            small = substitute(small.body, {small.index: Name(EVERY_COMPONENT)})
        any_subgradient = isinstance(comparison, Inequality) and comparison.origin == "bounded-gradient"
        yield Condition(label, apply("-", large, small), any_subgradient)
        if evidently_nonnegative(small, regularised=regularised):
            squares = (apply("**", side, number(2)) for side in (large, small))
            yield Condition(f"{label}, squared", apply("-", *squares))


def assumed_conditions(statement: Statement) -> Iterator[Condition]:
    counts: Counter[str] = Counter()
    for inequality in statement.claim.inequalities:
        origin = inequality.origin or "assumption"
        counts[origin] += 1
        of_the_class = inequality.origin is not None and len(inequality.points) > 1 + statement.claim.game
        if not (of_the_class or inequality.may_compare_infinities):
            conditions = conditions_of(f"{origin} {counts[origin]}", inequality, statement)
            yield from conditions if inequality.origin is None else [next(conditions)]


def required_conditions(statement: Statement) -> Iterator[Condition]:
    """The requirements that limit the free constants."""
    for count, requirement in enumerate(statement.claim.require, 1):
        if requirement.names & statement.free and "t" not in requirement.names:
            yield from conditions_of(f"requirement {count}", requirement, statement)


def local_facts(window: Window, conditions: Sequence[tuple[Condition, Polynomial]], wanted: Wanted) -> Iterator[Fact]:
    """Each condition that holds at all points, wherever the window has sampled everything that it speaks of."""
    for condition, polynomial in conditions:
        for place, draw, names in _places(window, condition):
            name = f"{condition.name}[{place}]"
            if wanted(name):
                with suppress(Unsupported, Undefined):
                    yield Fact(name, _form_at(window, condition, polynomial, draw, names))


def local_polynomial(condition: Condition, expander: Expander) -> Polynomial:
    """A slack has its own value at each point, so a condition with one cannot be imposed at many."""
    polynomial = replace(expander, fits=lambda _: True, jensen=False, case={})(condition.expr)
    for monomial in polynomial.terms:
        if monomial.factor.random:
            raise Unsupported("an assumption holds a Max or a Min of what the run gives")
        if monomial.reading is not None and monomial.factor != NO_FACTOR:
            raise Unsupported("a free constant multiplies what the run gives")
    return polynomial


def _form_at(
    window: Window, condition: Condition, polynomial: Polynomial, draw: Draw | None, names: dict[str, Value]
) -> Form:
    def component(number: int) -> Component:
        assert draw is not None
        return draw, number - 1

    oracles = window.problem.oracles(component, any_subgradient=condition.any_subgradient)
    scope = window.statement.scope.with_oracles(oracles).with_indices(names)
    parts = []
    for monomial, value in polynomial.terms.items():
        if monomial.reading is None:
            parts.append((value, scalar(monomial)))
        else:
            reading = monomial.reading if draw is None or draw.complete else _over_members(monomial.reading, draw)
            parts.append((value, as_form(evaluator(reading, GRAM)(scope))))
    return combination(parts)


def _over_members(expr: Expr, draw: Draw) -> Expr:
    """At a known point, the term of a component that is drawn at random has the mean of all n for its expectation."""
    if not (isinstance(expr, Series) and over_components(expr)):
        return with_children(expr, lambda child: _over_members(child, draw))
    mean = Series("Mean", expr.body, expr.index, number(1), number(len(draw.members)))
    return mean if expr.word == "Mean" else apply("*", number(draw.n), mean)


def _places(window: Window, condition: Condition) -> Iterator[tuple[str, Draw | None, dict[str, Value]]]:
    """Each choice of a draw, a component and points, with its name."""
    problem, names = window.problem, free_names(condition.expr)
    words = {node.word for node in nodes(condition.expr) if isinstance(node, Call)}
    # Each point is named by one letter for each block.
    letters = ("xy", "uv") if window.statement.claim.game else ("w", "v")
    variables = [blocks for blocks in letters if any(EVERY_POINT[name] in names for name in blocks)]

    def choices(points: list[Point]) -> Iterator[tuple[str, dict[str, Value]]]:
        for chosen in product(points, repeat=len(variables)):
            values: dict[str, Value] = {}
            for blocks, point in zip(variables, chosen, strict=True):
                values |= {EVERY_POINT[name]: point.vector.block(block) for block, name in enumerate(blocks)}
            yield "; ".join(point.name for point in chosen), values

    if not words & _OF_A_COMPONENT:
        for place, values in choices([point for point in problem.points if point.name in problem.objective.samples]):
            yield place, None, values
        return
    for draw in problem.draws:
        for label, points, values in _within(draw, problem.points, condition.expr):
            for place, more in choices(points):
                yield f"{label}; {place}", draw, values | more


def _within(draw: Draw, points: list[Point], expr: Expr) -> Iterator[tuple[str, list[Point], dict[str, Value]]]:
    series = [node for node in nodes(expr) if over_components(node)]
    if EVERY_COMPONENT in free_names(expr):
        for index, member in enumerate(draw.members) if draw.complete or not series else ():
            own = [point for point in points if point.name in member.samples]
            yield member.name, own, {EVERY_COMPONENT: GRAM.number(index + 1)}
    elif draw.complete:
        yield draw.name, [point for point in points if draw.all_sampled(point)], {}
    elif all(map(_is_an_expectation, series)):
        yield draw.name, [point for point in points if draw.all_sampled(point) and draw.knows(point)], {}


def _is_an_expectation(series: Expr) -> bool:
    """Whether it is a sum of scalars, each of which speaks of one component."""
    assert isinstance(series, Series)
    nested = any(map(over_components, nodes(series.body)))
    return series.word in ("Sum", "Mean") and series.shape is Shape.SCALAR and not nested


def facts_read(window: Window, polynomials: Mapping[str, Polynomial], tick: int | None = None) -> Iterator[Fact]:
    """Those of the polynomials, all at least 0, whose readings lie in the window. Any t in them is the `tick`."""
    at = {} if tick is None else {"t": number(tick)}
    for name, polynomial in polynomials.items():
        if any(monomial.reading is not None and monomial.factor != NO_FACTOR for monomial in polynomial.terms):
            continue
        with suppress(Unsupported, Undefined):
            parts = []
            for monomial, value in polynomial.terms.items():
                form = scalar(monomial) if monomial.reading is None else window.read(substitute(monomial.reading, at))
                parts.append((value, form))
            yield Fact(name, combination(parts))


def facts_at_ticks(
    window: Window, conditions: Sequence[tuple[Condition, Polynomial]], until: int | None = None
) -> Iterator[Fact]:
    """Each condition that holds at every tick t, for the ticks up to `until` whose iterates lie in the window."""
    statement = window.statement
    first, last = (step // statement.steps_per_tick for step in (window.steps.start, window.steps.stop))
    if until is not None:
        last = min(last, until)
    moving = [(condition, fact) for condition, fact in conditions if moves_with(condition.expr, "t", statement)]
    for tick in range(first, last + 1) if moving else ():
        yield from facts_read(window, {f"{c.name}[tick {tick - first}]": fact for c, fact in moving}, tick)
