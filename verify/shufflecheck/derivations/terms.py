"""A claim laid out for choosing its step: the bound's terms, and the limits on η and r."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import sympy

from shufflecheck.derivations.corollaries import GAMMA, binds_first_step, closed_form
from shufflecheck.derivations.growth import growth
from shufflecheck.language.formula import Requirement
from shufflecheck.library import Claim
from shufflecheck.symbolic import ETA, PROFILES, SYMBOLS, T, symbolic, t
from shufflecheck_problems.errors import Unsupported

STEP, RATIO = SYMBOLS["eta"], SYMBOLS["r"]
"""In a derivation, `STEP` is η_1."""

MAX_SUMMANDS = 64


def schedule_of(claim: Claim) -> str:
    """A claim about general steps is tuned with a constant one."""
    return claim.schedule if claim.schedule in PROFILES else "constant"


def _summands(expression: sympy.Expr) -> list[sympy.Expr]:
    """Multiplied out only where η or T is inside. A Max counts as the sum of its arguments."""
    if isinstance(expression, sympy.Add | sympy.Max) and expression.has(STEP, T):
        return [part for argument in expression.args for part in _summands(argument)]
    if not expression.is_Mul:
        return [expression]
    factors = [_summands(factor) for factor in expression.args]
    if sympy.prod(map(len, factors)) > MAX_SUMMANDS:
        raise Unsupported(f"the bound has over {MAX_SUMMANDS} terms")
    return [sympy.Mul(*parts) for parts in product(*factors)]


def _as_exponentials(expression: sympy.Expr) -> sympy.Expr:
    """(1 - cη)^T becomes exp(-cηT), which is of the same order and, while cη ≤ 1, no smaller."""

    def exponential(power: sympy.Pow) -> sympy.Expr:
        sign = -1 if power.exp.could_extract_minus_sign() else 1
        return sympy.exp(sign * power.exp * sympy.cancel(power.base**sign - 1))

    return expression.replace(
        lambda p: p.is_Pow and p.exp.has(T) and p.base.has(STEP) and p.base.subs(STEP, 0) == 1, exponential
    )


@dataclass(frozen=True)
class Term:
    """coefficient · η^power · exp(-decay) as η → 0."""

    expr: sympy.Expr
    coefficient: sympy.Expr
    power: sympy.Expr
    decay: sympy.Expr

    @classmethod
    def of(cls, expr: sympy.Expr) -> "Term":
        factors = sympy.Mul.make_args(expr)
        decays = [f for f in factors if isinstance(f, sympy.exp) and f.has(STEP) and f.has(T)]
        large = sympy.Dummy(positive=True)
        found = growth((expr / sympy.Mul(*decays)).subs(STEP, 1 / large), large)
        decay = growth(-sympy.Add(*(f.exp for f in decays)).subs(STEP, 1 / large), large)
        return cls(expr, found.coefficient, -found.power, decay.at(large).subs(large, 1 / STEP))

    @property
    def exact(self) -> bool:
        return bool(self.coefficient * STEP**self.power * sympy.exp(-self.decay) == self.expr)


def solve_monomial(expression: sympy.Expr, symbol: sympy.Symbol) -> tuple[sympy.Expr, bool] | None:
    """Where c·symbol^p is 1, and whether it rises with the symbol. None for any other form."""
    coefficient, power = sympy.factor_terms(expression).as_coeff_exponent(symbol)
    if coefficient.has(symbol) or not power.is_Rational or power == 0:
        return None
    return coefficient ** (-1 / power), bool(power > 0)


@dataclass(frozen=True)
class Layout:
    claim: Claim

    def _closed(self, expression: sympy.Expr) -> sympy.Expr:
        schedule = schedule_of(self.claim)
        closed, _ = closed_form(expression, schedule, order_only=True)
        return closed.subs(GAMMA, STEP / PROFILES[schedule].subs(t, 1))

    def _load(self, requirement: Requirement) -> sympy.Expr:
        small, large = symbolic(requirement.small), symbolic(requirement.large)
        if binds_first_step(requirement):
            small = small.subs(ETA(t), ETA(1))
        load = self._closed(small / large) if large != 0 else sympy.S.Zero
        if t in load.free_symbols:
            raise Unsupported(f"the requirement {requirement.text!r} differs from epoch to epoch")
        return load

    @cached_property
    def ratio(self) -> sympy.Expr:
        """The smallest r that is allowed, or the symbol r if nothing sets one."""
        led = [r for r in self.claim.require if "r" in r.names and "eta" not in r.names]
        solved = [(solve_monomial(self._load(r), RATIO), r.relation) for r in led]
        least = [found[0] for found, relation in solved if found and (relation == "==" or not found[1])]
        return sympy.Max(*least) if least else RATIO

    @cached_property
    def loads(self) -> dict[Requirement, sympy.Expr]:
        """small/large of each requirement that names η or T."""
        named = (r for r in self.claim.require if r.names & {"eta", "T"})
        return {r: self._load(r).subs(RATIO, self.ratio) for r in named}

    @cached_property
    def bound(self) -> sympy.Expr:
        return _as_exponentials(self._closed(symbolic(self.claim.bound))).subs(RATIO, self.ratio)

    @cached_property
    def floor(self) -> sympy.Expr:
        """The part of the bound that neither a step nor more epochs can lower."""
        return sympy.Add(*(part for part in _summands(self.bound) if not part.has(STEP, T)))

    @cached_property
    def terms(self) -> list[Term]:
        """The rest of the bound."""
        return [Term.of(part) for part in _summands(self.bound) if part.has(STEP, T)]
