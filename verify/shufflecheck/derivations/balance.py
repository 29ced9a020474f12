"""A claim's rate: the step that balances its terms, and the order of the bound there."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import sympy

from shufflecheck.derivations.growth import Growth, growth
from shufflecheck.derivations.signs import nonnegative, tidy
from shufflecheck.derivations.terms import STEP, Layout, Term, solve_monomial
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.symbolic import SYMBOLS, T
from shufflecheck_problems.errors import Unsupported

N = SYMBOLS["n"]


def _top(terms: Iterable[sympy.Expr]) -> list[Growth]:
    found = [growth(term, T) for term in terms]
    return [one for one in found if not one.negligible and all(one.power >= other.power for other in found)]


class Orders(NamedTuple):
    """T^epochs · log(T)^logs · n^components, as T grows and then n. They compare in that order."""

    epochs: sympy.Expr
    logs: sympy.Expr
    components: sympy.Expr

    @classmethod
    def of(cls, *terms: sympy.Expr) -> "Orders":
        """Of the terms' sum. The order in n covers every term with the top power of T, whatever its logs."""
        top = _top(terms)
        if not top:
            return cls(sympy.S.NegativeInfinity, sympy.S.Zero, sympy.S.Zero)
        components = max(growth(found.coefficient, N).power for found in top)
        return cls(top[0].power, max(found.logs for found in top), components)

    def __str__(self) -> str:
        if self.epochs.is_infinite:
            return "below every power of T"
        factors = (("n", self.components), ("T", self.epochs), ("log(T)", self.logs))
        return " ".join(name if p == 1 else f"{name}^({p})" for name, p in factors if p) or "1"


@dataclass(frozen=True)
class Rate:
    """At the first step `step`, the bound is `floor` plus `leading` and terms of lower order."""

    step: sympy.Expr
    leading: sympy.Expr
    orders: Orders
    floor: sympy.Expr
    terms: tuple[sympy.Expr, ...] = field(repr=False)
    """The bound's terms above its floor, in η."""

    def orders_with(self, constant: str, step: sympy.Expr | None = None) -> Orders:
        """Of only those terms that hold this constant, at the derived step or at another."""
        chosen = (term for term in self.terms if term.has(SYMBOLS[constant]))
        return Orders.of(*(term.subs(STEP, self.step if step is None else step) for term in chosen))

    def __str__(self) -> str:
        return f"{self.orders}" + (f", above a floor of {self.floor}" if self.floor != 0 else "")


def _weights(terms: list[Term]) -> dict[sympy.Expr, sympy.Expr]:
    """The leading coefficient of each power of η. A schedule's γ does not follow a factor of log T."""
    weights = {}
    for power in dict.fromkeys(term.power for term in terms):
        found = growth(sympy.Add(*(term.coefficient for term in terms if term.power == power)), T)
        if not found.negligible:
            weights[power] = found.coefficient * T**found.power
    return weights


def _candidates(layout: Layout) -> Iterator[sympy.Expr]:
    """The best step is where two terms balance, where a geometric term dies out, or at a limit."""
    weights = _weights([term for term in layout.terms if term.decay == 0])
    for p, q in product(sorted(weights), sorted(weights, reverse=True)):
        if p < 0 < q:
            yield (-p * weights[p] / (q * weights[q])) ** (1 / (q - p))
    for term in layout.terms:
        if (solved := solve_monomial(term.decay, STEP)) is None:
            continue
        unit, speed = solved[0], term.decay.as_coeff_exponent(STEP)[1]
        others = [growth(weight * unit**q, T).power for q, weight in weights.items()]
        own = growth(term.coefficient * unit**term.power, T).power
        if others:
            # exp(-k log T) ends a whole power of T below the other terms.
            yield unit * (max(1, math.ceil(own - max(others)) + 1) * sympy.log(T)) ** (1 / speed)
    for load in layout.loads.values():
        if solved := solve_monomial(load, STEP):
            yield solved[0]


def _allowed(layout: Layout, step: sympy.Expr) -> bool:
    """Whether the requirements hold for large T, up to constant factors."""
    for requirement, load in layout.loads.items():
        orders = Orders.of(load.subs(STEP, step))
        if orders > (0, 0, 0) or (requirement.relation == "==" and orders != (0, 0, 0)):
            return False
        if orders == (0, 0, 0) and step.has(sympy.log(T)):
            # In exp(-cηT), the constant of such a step becomes a power of T.
            slack = 1 - growth(load.subs(STEP, step), T).coefficient
            if not nonnegative(slack) or (requirement.relation == "==" and slack != 0):
                return False
    return True


def rate(claim: ClaimLike) -> Rate:
    """The best rate that the claim gives, at its smallest r, and with a constant step if it has the choice.

    Raises `Unsupported` if sympy cannot find it."""
    layout = Layout(load_claim(claim))
    rates = []
    for step in _candidates(layout):
        if _allowed(layout, step):
            terms = {term.expr: term.expr.subs(STEP, step) for term in layout.terms}
            leading = sympy.Add(*(found.at(T) for found in _top(terms.values())))
            rates.append(Rate(tidy(step), tidy(leading), Orders.of(*terms.values()), layout.floor, tuple(terms)))
    if not rates:
        raise Unsupported("no step balances the bound's terms and meets the requirements as T grows")
    return min(rates, key=lambda found: found.orders)
