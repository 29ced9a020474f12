"""A claim's bound and requirements as linear inequalities in Δ, σ², G² and the other free constants."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product
from typing import TypeAlias

import sympy

from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.setting import bind
from shufflecheck.proofs.polynomial import AT_LEAST_ONE, Expander, Monomial, Terms, below
from shufflecheck.proofs.statement import DEGREES, Statement
from shufflecheck.symbolic import ETA, SYMBOLS, symbolic
from shufflecheck_problems.errors import Unsupported

UNIT = "1"
MAX_BRANCHES = 16

Weights: TypeAlias = dict[str, Fraction]
"""The sum of weight · name**DEGREES[name], with `UNIT` for a term that has no free constant."""


@dataclass(frozen=True)
class Minorant:
    """A formula is at least `lasting` + `fading` · decay(T)."""

    lasting: Weights
    fading: Weights


@dataclass(frozen=True)
class Bounds:
    minorants: list[Minorant]
    """The bound is at least each of them."""
    contraction: Fraction | None
    """For every T, decay(T) is contraction**T, or 1/T if this is None. At one T nothing fades."""
    hypotheses: list[Weights]
    """Each is at most 0."""
    lossless: bool
    """Whether every term of the bound and every requirement was used."""

    @property
    def constants(self) -> list[str]:
        parts = [*self.hypotheses, *(w for m in self.minorants for w in (m.lasting, m.fading))]
        return sorted({UNIT, *(name for weights in parts for name in weights)})

    def weight(self, name: str) -> Fraction:
        """The constant's largest lasting weight, or else its largest fading one."""
        lasting = max(minorant.lasting.get(name, Fraction(0)) for minorant in self.minorants)
        return abs(lasting or max(minorant.fading.get(name, Fraction(0)) for minorant in self.minorants))

    @property
    def lasting(self) -> list[str]:
        """The constants that later epochs may be charged to."""
        return [name for name in self.constants if any(m.lasting.get(name, 0) > 0 for m in self.minorants)]


def _expansions(statement: Statement, expr: sympy.Expr) -> Iterator[Terms]:
    """The expression, once for each choice of an argument for every Max."""
    if statement.schedule.constant:
        expr = expr.replace(ETA, lambda _: SYMBOLS["eta"])
    values = bind(statement.parameters, statement.schedule, RIGOROUS)
    varies = Expander(statement.variables, values, {}).varies
    maxima = sorted(filter(varies, expr.atoms(sympy.Max)), key=sympy.default_sort_key)
    for choice in islice(product(*(maximum.args for maximum in maxima)), MAX_BRANCHES):
        yield Expander(statement.variables, values, dict(zip(maxima, choice, strict=True)))(expr)


def _constant(monomial: Monomial) -> str | None:
    """The one free constant that the monomial is linear in."""
    factors = [(name, power) for name, power in monomial.powers if name not in ("T", AT_LEAST_ONE)]
    if not factors:
        return UNIT
    [(name, power), *others] = factors
    return name if not others and DEGREES.get(name) == power else None


def _minorant(terms: Terms, contraction: Fraction | None) -> tuple[Minorant, bool]:
    """A term of the wanted form is kept. Another must be nonnegative, and is made smaller or dropped."""
    found, lossless = Minorant({}, {}), True
    lasting, fading = (0, 1), (-1, 1) if contraction is None else (0, contraction)
    for monomial, coefficient in terms:
        # A shape (p, q) is the factor T**p · q**T.
        name, shape = _constant(monomial), (dict(monomial.powers).get("T", 0), monomial.base)
        homes = [s for s in (lasting, fading) if name and shape[0] >= s[0] and shape[1] >= s[1]]
        if shape not in homes or monomial.vague:
            lossless = False
            if not coefficient >= 0:
                raise Unsupported("it subtracts a term that is not linear in the free constants")
        if homes and name:
            weights = found.fading if fading in (shape, homes[0]) else found.lasting
            weights[name] = weights.get(name, 0) + below(coefficient)
    return found, lossless


def _hypotheses(statement: Statement) -> tuple[list[Weights], bool]:
    """Leaving out a requirement only makes the statement stronger."""
    found, lossless = [], True
    for requirement in statement.claim.require:
        if not requirement.names & statement.variables:
            continue
        sides = [(symbolic(requirement.small), symbolic(requirement.large))]
        sides += [sides[0][::-1]] if requirement.relation == "==" else []
        sides += [(small**2, large**2) for small, large in sides if small.is_nonnegative]
        used = False
        for small, large in [] if requirement.names & {"t", *(statement.variables & {"T"})} else sides:
            try:
                minorants = [_minorant(terms, None) for terms in _expansions(statement, small - large)]
            except Unsupported:
                continue
            found += [minorant.lasting for minorant, _ in minorants]
            used = used or all(exact for _, exact in minorants)
        lossless = lossless and used
    return found, lossless


def linearise(statement: Statement, parts: list[sympy.Expr] | None = None) -> Bounds:
    """Of the claim's bound or, one after the other, of `parts`."""
    try:
        expressions = parts or [symbolic(statement.claim.bound)]
        expansions = [terms for part in expressions for terms in _expansions(statement, part)]
        contraction = None
        if statement.epochs == "all" and statement.claim.text.quantity != "mean-grad-sq":
            bases = {monomial.base for terms in expansions for monomial, _ in terms}
            contraction = min(bases - {1}, default=None)
        minorants = [_minorant(terms, contraction) for terms in expansions]
    except Unsupported as error:
        advice = "give a number of epochs, or " if statement.epochs == "all" else ""
        raise Unsupported(f"the bound cannot be used, as {error}: {advice}fix constants with --set") from None
    hypotheses, all_used = _hypotheses(statement)
    lossless = all_used and all(exact for _, exact in minorants)
    return Bounds([minorant for minorant, _ in minorants], contraction, hypotheses, lossless)
