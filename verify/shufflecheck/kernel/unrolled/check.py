"""The check of a proof's multipliers, in exact arithmetic.

A proof of quantity ≤ c·bound is an identity

    c·bound − quantity = Σ multiplier·fact + remainder,

where each fact is at least 0 with a multiplier that is too, or is an equation with any multiplier. The remainder has a
part in each block, which must be a sum of squares and of slacks, and a part in the constants, whose coefficients must
be at least 0. Then the left side is at least 0 for every problem and every value of the constants."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from flint import fmpq

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import ONE, UNIT, Coefficient, Form, combination, is_zero
from shufflecheck.kernel.gram.semidefinite import Real, real
from shufflecheck.kernel.unrolled.assumptions import Condition, local_facts
from shufflecheck.kernel.unrolled.functions import Wanted
from shufflecheck.kernel.unrolled.monomials import NO_FACTOR, Monomial, Polynomial, collected, constant
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.deadline import check_time
from shufflecheck_problems.errors import InvalidEvidence

ACROSS = "across windows"
Multipliers: TypeAlias = Mapping[str, Mapping[str, fmpq]]
"""By the name of a block, or `ACROSS`, and then by the name of the fact. One that is missing is 0."""


@dataclass(frozen=True, eq=False)
class Block:
    """A sum of the Gram matrices of some windows of the run, with weights that are at least 0.

    Every fact of one window is linear and holds in each of them, so it holds for the sum. A constant, which is the same
    in all of them, gets the total of the weights for a factor."""

    name: str
    window: Window
    weight: Polynomial


@dataclass(frozen=True)
class Spread:
    """A sum of forms in several blocks, and of constants."""

    pieces: list[tuple[Block, Form]] = field(default_factory=list)
    constants: Polynomial = field(default_factory=Polynomial)


@dataclass(frozen=True)
class Identity:
    """All that a proof of one inequality may use, with its multipliers still to be found."""

    blocks: list[Block]
    bound: Spread
    quantity: Spread
    inequalities: dict[str, Spread]
    equations: dict[str, Spread]
    pointwise: list[tuple[Condition, Polynomial]]
    on_the_run: dict[Window, list[Fact]]
    """What the assumptions say of the iterates of each window."""
    monotone: bool
    """Whether one side is evidently at least 0, so that quantity ≤ c·bound with 0 < c < 1 implies quantity ≤ bound."""

    def facts(self, window: Window, wanted: Wanted) -> dict[str, Fact]:
        facts = [*window.problem.facts(wanted), *local_facts(window, self.pointwise, wanted), *self.on_the_run[window]]
        return {fact.name: fact for fact in facts if wanted(fact.name)}


def as_constants(scalars: Mapping[Hashable, Coefficient], block: Block) -> Polynomial:
    """The terms of a block's form that are not in its own unknowns."""
    terms = []
    for key, value in scalars.items():
        monomial = NO_FACTOR if key == UNIT else key
        assert isinstance(monomial, Monomial)
        terms.append((monomial, real(value)))
    return collected(terms) * block.weight


def check_identity(identity: Identity, ceiling: fmpq, multipliers: Multipliers) -> None:
    """Raises `InvalidEvidence` unless the multipliers prove quantity ≤ ceiling·bound."""
    if unknown := multipliers.keys() - {ACROSS, *(block.name for block in identity.blocks)}:
        raise InvalidEvidence(f"the program has no block {min(unknown)!r}")
    spreads = [(ceiling, identity.bound), (-ONE, identity.quantity)]
    for name, multiplier in multipliers.get(ACROSS, {}).items():
        _admit(name, multiplier, name in identity.equations, name in identity.inequalities)
        spreads.append((-multiplier, identity.equations.get(name) or identity.inequalities[name]))

    parts: dict[Block, list[tuple[Coefficient, Form]]] = {block: [] for block in identity.blocks}
    constants: list[tuple[Monomial, Real]] = []
    for factor, spread in spreads:
        constants += (spread.constants * constant(factor)).terms.items()
        for block, form in spread.pieces:
            parts[block].append((factor, form))

    facts = _facts_used(identity, multipliers)
    for block in identity.blocks:
        check_time()
        for name, multiplier in multipliers.get(block.name, {}).items():
            fact = facts[block.window].get(name)
            _admit(name, multiplier, fact is not None and fact.equation, fact is not None)
            parts[block].append((-multiplier, facts[block.window][name].form))
        outside = block.window.space.remainder(combination(parts[block]))
        if outside is None:
            raise InvalidEvidence(f"the inequality of {block.name!r} does not follow from its multipliers")
        constants += as_constants(outside, block).terms.items()

    for monomial, value in collected(constants).terms.items():
        if not (is_zero(value) or (monomial.reading is None and value >= 0)):
            raise InvalidEvidence(f"the inequality does not follow: the bound does not pay for its term in {monomial}")


def _admit(name: str, multiplier: fmpq, equation: bool, known: bool) -> None:
    if not (equation or known):
        raise InvalidEvidence(f"the program has no fact {name!r}")
    if multiplier < 0 and not equation:
        raise InvalidEvidence(f"the multiplier of {name!r} is negative")


def _facts_used(identity: Identity, multipliers: Multipliers) -> dict[Window, dict[str, Fact]]:
    names: dict[Window, set[str]] = {block.window: set() for block in identity.blocks}
    for block in identity.blocks:
        names[block.window] |= multipliers.get(block.name, {}).keys()
    return {window: identity.facts(window, used.__contains__) for window, used in names.items()}


def implies_claim(identity: Identity, ceiling: fmpq) -> bool:
    """Whether quantity ≤ ceiling·bound implies quantity ≤ bound."""
    return ceiling == 1 or (0 < ceiling < 1 and identity.monotone)
