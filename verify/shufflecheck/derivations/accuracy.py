"""How many epochs a claim needs to bring its bound down to ε², as a formula."""

from dataclasses import dataclass

import sympy

from shufflecheck.derivations.growth import growth
from shufflecheck.derivations.signs import nonnegative, tidy
from shufflecheck.derivations.terms import STEP, Layout, solve_monomial
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.symbolic import T
from shufflecheck_problems.errors import Unsupported

EPSILON = sympy.Symbol("epsilon", positive=True)


@dataclass(frozen=True)
class Complexity:
    """With η the least of `steps` and T at least each of `branches`, the bound is at most `floor` + ε²."""

    steps: tuple[sympy.Expr, ...]
    branches: tuple[sympy.Expr, ...]
    ratio: sympy.Expr
    floor: sympy.Expr

    @property
    def step(self) -> sympy.Expr:
        return sympy.Min(*self.steps, evaluate=False)

    @property
    def epochs(self) -> sympy.Expr:
        return sympy.Max(*self.branches, evaluate=False)

    @property
    def order(self) -> tuple[sympy.Expr, sympy.Expr]:
        """(p, k) in T = O(ε^-p log(1/ε)^k)."""
        large = sympy.Dummy(positive=True)
        return max(growth(branch.subs(EPSILON, 1 / large), large).order for branch in self.branches)

    def __str__(self) -> str:
        return f"eta = {self.step} and T >= {self.epochs}"


def complexity(claim: ClaimLike) -> Complexity:
    """Gives each term an equal share of ε². Terms that rise with η cap it; the others then set T.

    Raises `Unsupported` unless every term and requirement is a product of powers, or geometric in T."""
    layout = Layout(load_claim(claim))
    if not layout.terms or layout.claim.schedule not in ("constant", "nonincreasing", "any"):
        raise Unsupported("a formula needs a constant step, and a bound that depends on it or on T")
    share = EPSILON**2 / len(layout.terms)
    loads = []
    for term in layout.terms:
        if not (term.exact and nonnegative(term.coefficient)):
            raise Unsupported(f"the term {term.expr} is not a positive product of powers")
        excess = term.coefficient * STEP**term.power / share
        if term.decay != 0 and excess.has(T):
            raise Unsupported(f"cannot solve the term {term.expr} for T")
        loads.append(excess if term.decay == 0 else sympy.log(excess) / term.decay)
    for requirement, load in layout.loads.items():
        if requirement.relation != "<=":
            raise Unsupported(f"cannot solve the requirement {requirement.text!r}")
        loads.append(load)

    steps: list[sympy.Expr] = []
    needs: list[sympy.Expr] = []
    for load in loads:
        solved = solve_monomial(load, T if load.has(T) else STEP)
        if solved is None or solved[1] == load.has(T):
            raise Unsupported(f"{load} <= 1 neither caps the step nor asks for more epochs")
        (needs if load.has(T) else steps).append(solved[0])
    if not steps or not needs:
        raise Unsupported("nothing limits the step, or nothing asks for more epochs")
    branches = dict.fromkeys(tidy(need.subs(STEP, step)) for need in needs for step in steps)
    return Complexity(tuple(map(tidy, steps)), tuple(branches), layout.ratio, layout.floor)
