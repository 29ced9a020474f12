"""A written-out assumption, decided for all its points and components.

Identical components behave alike, so a free j is tested once for each kind. With no free point the two sides are
numbers, and are compared. Otherwise space is covered by regions on which the problem is quadratic, and for each choice
of a region for each point the two sides become forms (`certify_forms.py`). Their difference must not be negative on a
box:

- on all of space, that means that its matrix is positive semidefinite;
- in one or two variables, its least value on the box is found exactly;
- on a smaller box in more variables, semidefiniteness is still enough;
- if a form D is not negative on the region, it is also enough that the difference is at least τD for some τ ≥ 0.

Norms are removed by squaring. If a_1 + … + a_k ≤ b_1 + … + b_m is to hold for terms that are not negative, it is enough
that k·Σ a_i² ≤ Σ b_i². With one term on each side, as in norm(a) ≤ c·norm(b), nothing is lost.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias, cast

import numpy as np

from shufflecheck.kernel.certify_forms import (
    Forms,
    OnRegions,
    Scalar,
    Value,
    Vector,
    is_constant,
    is_semidefinite,
    rational_minorant,
)
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import PAST, Scope, evaluator
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    Call,
    Expr,
    Name,
    Series,
    Shape,
    apply,
    nodes,
    number,
    substitute,
)
from shufflecheck.language.formula import Inequality
from shufflecheck.language.words import WORDS, Argument
from shufflecheck_problems.base import Problem, Region
from shufflecheck_problems.boxes import quadratic_max_on_box
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, Real, as_real, is_exact, lift, middles_and_radii

MAX_UNKNOWNS = 130
Interval: TypeAlias = tuple[Real, Real]
_LINE: Interval = (-math.inf, math.inf)


@dataclass(frozen=True)
class Obligation:
    """uᵀ·small·u ≤ uᵀ·large·u, for every u that ends in 1 and whose other coordinates lie in `box`."""

    small: Array
    large: Array
    box: tuple[Interval, ...]
    strict: bool
    given: tuple[Array, ...] = ()
    """Forms that are not negative at those u."""

    def stronger(self) -> Iterator["Obligation"]:
        """Itself, and itself with τD added to the smaller side. τ cancels D's departure from a multiple of I."""
        yield self
        for form in self.given:
            spread = form[:-1, :-1] - np.eye(len(self.box), dtype=int) * (form.trace() / len(self.box))
            overlap = (spread * (self.large - self.small)[:-1, :-1]).sum()
            if overlap > 0:
                yield replace(self, small=self.small + form * (overlap / (spread * spread).sum()))

    def holds(self) -> bool:
        """Exactly."""
        return any(obligation._holds_on_its_box() for obligation in self.stronger())

    def _holds_on_its_box(self) -> bool:
        if not self.box:
            small, large = self.small[0, 0], self.large[0, 0]
            return bool(small < large if self.strict else small <= large)
        slack = rational_minorant(self.large - self.small)
        least = least_on_box(slack, self.box)
        if least is not None:
            return least > 0 if self.strict else least >= 0
        if self.strict:
            raise Unsupported("a strict inequality is certified only in one or two variables")
        return is_semidefinite(slack)


def least_on_box(form: Array, box: tuple[Interval, ...]) -> Real | None:
    """The infimum of the form; None if it depends on more than two variables."""
    rows = [[as_real(entry) for entry in row] for row in form] if is_exact(form) else form.tolist()
    places = [place for place in range(len(box)) if any(rows[place])]
    if len(places) > 2:
        return None
    negated = [[0 * rows[-1][-1]] * 3 for _ in range(3)]
    slots = [*enumerate(places), (2, -1)]
    for (row, i), (column, j) in product(slots, slots):
        negated[row][column] = -rows[i][j]
    xs, ys, *_ = [*(box[place] for place in places), _LINE, _LINE]
    return -quadratic_max_on_box(negated, xs, ys)


def _only_names_components(name: str, expr: Expr) -> bool:
    """Whether each use of the name is as the number of a component."""
    uses = sum(node == Name(name) for node in nodes(expr))
    as_component = 0
    for node in nodes(expr):
        if isinstance(node, Call) and WORDS[node.word].arguments[:1] == (Argument.COMPONENT,):
            as_component += node.arguments[0] == Name(name)
    return uses == as_component


def _cases(small: Expr, large: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Inequalities that together say the same, without a Max or an Abs on the left or a Min on the right."""
    match small, large:
        case Call(word="Max", arguments=parts), _:
            for part in parts:
                yield from _cases(part, large)
        case Call(word="Abs", arguments=(part,)), _:
            yield from _cases(apply("Max", part, apply("neg", part)), large)
        case _, Call(word="Min", arguments=parts):
            for part in parts:
                yield from _cases(small, part)
        case Series(word="Max", last=Name(name="n")) as series, _ if series.first == number(1) and _without_j(
            small, large
        ):
            yield from _cases(substitute(series.body, {series.index: Name(EVERY_COMPONENT)}), large)
        case _:
            yield small, large


def _without_j(*sides: Expr) -> bool:
    return all(node != Name(EVERY_COMPONENT) for side in sides for node in nodes(side))


class Obligations:
    """What an inequality asks of a problem. It is prepared once, for any values of the parameters."""

    def __init__(self, inequality: Inequality, problem: Problem, *, exact: bool) -> None:
        if inequality.on_the_run or inequality.every_tick:
            raise Unsupported("it speaks of the run, or of every tick")
        self._problem, self._strict = problem, inequality.relation == "<"
        small, large = inequality.small.expr, inequality.large.expr
        cases = [*_cases(small, large), *(_cases(large, small) if inequality.relation == "==" else ())]

        self._points: dict[str, slice] = {}
        size = 0
        for node in inequality.nodes:
            if isinstance(node, Name) and node.name in EVERY_POINT.values() and node.name not in self._points:
                block = problem.blocks[node.shape is Shape.DUAL]
                self._points[node.name] = slice(size, size + block.stop - block.start)
                size = self._points[node.name].stop
        if size > MAX_UNKNOWNS:
            raise Unsupported(f"its points have {size} coordinates, and the limit is {MAX_UNKNOWNS}")
        duals = {node.name for node in inequality.nodes if isinstance(node, Name) and node.shape is Shape.DUAL}
        self._primal_places = [place.start for name, place in self._points.items() if name not in duals]

        series = [node for node in inequality.nodes if isinstance(node, Series)]
        by_kind = all(_only_names_components(node.index, node.body) for node in series)
        self._forms = Forms(problem, size + 1, exact=exact, by_kind=by_kind)
        self._cases = [(self._components(a, b), evaluator(a, self._forms), evaluator(b, self._forms)) for a, b in cases]
        self._settings = list(self._choices_of_regions(size))

    def _components(self, *sides: Expr) -> list[int] | range:
        """The values of j to test."""
        if _without_j(*sides):
            return [1]
        if all(_only_names_components(EVERY_COMPONENT, side) for side in sides):
            return [first + 1 for first in self._problem.kind_starts.tolist()]
        return range(1, self._problem.n + 1)

    def _choices_of_regions(self, size: int) -> Iterator[tuple[Mapping[int, Region], tuple[Interval, ...]]]:
        regions = self._problem.regions(self._forms.exact) if size else ()
        if len(regions) == 1:
            yield {0: replace(regions[0], interval=None, cone=None)}, (_LINE,) * size
            return
        if len(regions) ** len(self._primal_places) > 10**6:
            raise Unsupported("the function has too many pieces")
        for choice in product(regions, repeat=len(self._primal_places)):
            homes = dict(zip(self._primal_places, choice, strict=True))
            yield homes, tuple((homes[place].interval or _LINE) if place in homes else _LINE for place in range(size))

    def _cone(self, place: int, cone: Array) -> Array:
        point = self._forms.identity[place : place + len(cone)]
        return np.asarray(point.T @ cone @ point)

    def _start(self, slot: str, *_: object) -> Value:
        """The inequality is not on the run, so this is w(0), x(0) or y(0)."""
        if slot not in (("x", "y") if self._problem.game else ("w",)):
            raise Unsupported(f"{slot}(0) is not the start")
        return lift(self._problem.start[self._problem.blocks[slot == "y"]], self._forms.exact)

    def at(self, parameters: Scope[Value]) -> Iterator[Obligation]:
        forms = self._forms
        points = {name: Vector(forms.identity[place]) for name, place in self._points.items()}
        for homes, box in self._settings:
            scope = (parameters | points).with_oracles({**OnRegions(forms, homes).words(), PAST: self._start})
            given = tuple(self._cone(place, region.cone) for place, region in homes.items() if region.cone is not None)
            for components, small, large in self._cases:
                for j in components:
                    check_time()
                    at_j = scope | {EVERY_COMPONENT: forms.number(j)}
                    sides = _without_norms(forms.scalar(small(at_j)), forms.scalar(large(at_j)))
                    yield Obligation(*sides, box, self._strict, given)


def _without_norms(small: Scalar, large: Scalar) -> tuple[Array, Array]:
    """Forms whose order implies that of the two sides."""
    signed = [*large.roots, *((np.asarray(-c), square) for c, square in small.roots)]
    terms = [(_lower_end(c), square) for c, square in signed]
    if all(c >= 0 for c, _ in terms):
        return small.matrix, large.matrix
    rest = large.matrix - small.matrix
    if not is_constant(rest):
        raise Unsupported("it compares a norm with something that is neither a norm nor a constant")
    corner = lift(np.zeros(rest.shape), is_exact(rest))
    corner[-1, -1] += 1
    terms.append((_lower_end(np.asarray(rest[-1, -1])), corner))
    below, above, count = 0 * corner, 0 * corner, 0
    for c, square in terms:
        if c < 0 and square is None:
            raise Unsupported("it has a product of norms on its smaller side")
        if c < 0:
            below, count = below + cast(Array, square) * (c * c), count + 1
        elif square is not None:
            above = above + square * (c * c)
    return count * below, above


def _lower_end(coefficient: Array) -> Array:
    if not is_exact(coefficient):
        return coefficient
    middle, radius = middles_and_radii(coefficient)
    return np.asarray(middle - radius)
