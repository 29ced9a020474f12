"""The inequalities that make up a proof, with their multipliers still to be found.

Each `Block` says that a combination of known facts, less a target, is a sum of squares and nonnegative
scalars. Potentials pass from one block to the next, and cancel when the blocks are added up."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import sympy
from flint import fmpq

from shufflecheck.first_language import MEASURES
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.setting import bind
from shufflecheck.methods.formulas import formulas
from shufflecheck.proofs.bounds import Bounds, linearise
from shufflecheck.proofs.linear import Form, Linear, combination
from shufflecheck.proofs.statement import Statement
from shufflecheck.proofs.window import Window
from shufflecheck_problems.errors import InputError, Unsupported, unknown
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import to_fmpq

BOUND = "bound"
"""The multipliers of the bound's minorants. Their sum is the ceiling on value / bound."""
PRECISION = 200


@dataclass(frozen=True)
class Block:
    """Σ sign · Σₖ multipliers[group][k] · forms[k] - target >= 0, over `terms`."""

    name: str
    window: Window
    terms: list[tuple[str, int, list[Form]]]
    target: Form
    magnitude: float = 1.0
    noise_magnitude: float = 1.0
    """For the solver: factors that bring the terms in the unknowns, and in the constants, near 1."""


@dataclass
class Program:
    statement: Statement
    bounds: Bounds
    span: int
    """The epochs in one window."""
    blocks: list[Block] = field(default_factory=list)
    groups: dict[str, int] = field(default_factory=dict)
    """How many multipliers each group has; those of the bound come first."""
    signed: set[str] = field(default_factory=lambda: {BOUND})
    """The groups that must be nonnegative."""

    def add(self, block: Block) -> None:
        """The block, with the facts of its window as further terms."""
        space, name = block.window.space, block.name
        facts = [(f"{name}: inequalities", -1, space.nonnegative), (f"{name}: equations", -1, space.zero)]
        self.signed.add(facts[0][0])
        block = replace(block, terms=[term for term in block.terms + facts if term[2]])
        for group, _, forms in block.terms:
            assert self.groups.setdefault(group, len(forms)) == len(forms)
        self.blocks.append(block)

    def window(self, epochs: range, *, first: bool, empty: frozenset[str]) -> Window:
        return Window(self.statement, self.bounds, epochs, first=first, empty=empty)

    def bound(self, window: Window, part: str, factor: Any = 1) -> tuple[str, int, list[Form]]:
        forms = [window.functions.weighted(getattr(minorant, part)) for minorant in self.bounds.minorants]
        return BOUND, 1, [form * factor for form in forms]

    def measure(self, window: Window, index: int) -> Form:
        measures, quantity = window.iterates[index].measures, self.statement.claim.text.quantity
        if MEASURES[quantity] not in measures:
            needed = "convex" if quantity == "last-dist-sq" else "bounded-below"
            raise Unsupported(f"a proof about {quantity} needs the assumption {needed!r}")
        return measures[MEASURES[quantity]]

    @property
    def buffers(self) -> frozenset[str]:
        method = self.statement.claim.method
        return frozenset(method.slots) - set(method.iterates)


def _weights(statement: Statement) -> list[Any]:
    """Of each iterate in the quantity."""
    if statement.claim.text.quantity != "mean-grad-sq":
        return [*[fmpq(0)] * statement.horizon, fmpq(1)]
    step = statement.schedule.function(statement.horizon, RIGOROUS)
    steps = [step(fmpq(t)) for t in range(1, statement.horizon + 1)]
    total = sum(steps)
    return [eta / total for eta in steps]


def _start_magnitude(program: Program) -> float:
    """A bound on the last iterate allows a start that is as large as its weight there is small."""
    starts = ("Delta", "g0", "R", "V0")
    weights = [w for m in program.bounds.minorants for name, w in m.lasting.items() if name in starts]
    if program.statement.claim.text.quantity == "mean-grad-sq" or not weights or not 0 < max(weights) < 1:
        return 1.0
    return 1 / max(float(max(weights)), 1e-250)


def _chain(program: Program) -> None:
    statement = program.statement
    last, weights, magnitude = statement.epochs_run, _weights(statement), _start_magnitude(program)
    repeats = statement.schedule.constant and "k" not in formulas(statement.claim.method).symbols
    built: dict[Any, tuple[Window, list[Form]]] = {}
    empty = program.buffers
    for start in range(0, max(last, 1), program.span):
        stop = min(start + program.span, last)
        key = (start == 0 if repeats else start, stop - start, empty)
        if key not in built:
            window = program.window(range(start + 1, stop + 1), first=start == 0, empty=empty)
            built[key] = window, window.link_out(window.empty)
        window, link_out = built[key]
        terms = [(f"potential {start}", 1, window.link_in) if start else program.bound(window, "lasting")]
        terms += [(f"potential {stop}", -1, link_out)] if stop < last else []
        counted = range(start, stop + (stop == last))
        target = combination((weights[t], program.measure(window, t - start)) for t in counted)
        program.add(Block(f"from w{start}", window, terms, target, magnitude ** (1 - stop / max(last, 1))))
        empty = window.empty


def _induction(program: Program) -> None:
    """With A the fading part of the bound, B the lasting part and U a potential, value <= U + B and

    for a mean at most A/T + B:          U₀ <= A,        E U⁺ + value <= U + B;
    for a last iterate at most qᵀA + B:  U₁ <= q·A,      E U⁺ <= q·U;
    for a last iterate at most A/T + B:  U₁ + W₁ <= A,   E U⁺ <= U,   E (U⁺ + W⁺) <= W,   W >= 0,

    the last so that t·Uₜ + Wₜ never rises. A bound on the last iterate need not hold at T = 0, so its
    induction starts after one epoch."""
    if "k" in formulas(program.statement.claim.method).symbols:
        raise Unsupported("the method changes from epoch to epoch, so no one inequality covers them all")
    empty, contraction = program.buffers, program.bounds.contraction
    averaged = program.statement.claim.text.quantity == "mean-grad-sq"
    while not empty <= (epoch := program.window(range(1, 2), first=False, empty=empty)).empty:
        empty &= epoch.empty
    start = program.window(range(1, 1 if averaged else 2), first=True, empty=program.buffers)
    end = program.window(range(0), first=False, empty=empty)

    factor = to_fmpq(Fraction(1) if contraction is None else contraction)
    first, following = start.link_out(empty), epoch.link_out(empty)
    falls = [now * factor - then for now, then in zip(epoch.link_in, following, strict=True)]
    heaviest = max((weight for m in program.bounds.minorants for weight in m.fading.values()), default=1)
    magnitude, slowness = 1 / max(float(heaviest), 1.0), 1 / (abs(float(1 - factor)) or 1)

    opening = [program.bound(start, "fading", factor), ("U", -1, first)]
    if averaged:
        terms = [("U", 1, falls), program.bound(epoch, "lasting")]
        program.add(Block("epoch", epoch, terms, program.measure(epoch, 0)))
    else:
        program.add(Block("epoch", epoch, [("U", 1, falls)], Linear(), slowness, slowness))
    if not averaged and contraction is None:
        opening.append(("W", -1, first))
        program.add(Block("epoch of W", epoch, [("W", 1, falls), ("U", -1, following)], Linear()))
        program.add(Block("end of W", end, [("W", 1, end.link_in)], Linear(), magnitude))
    program.add(Block("start", start, opening, Linear(), magnitude))
    terms = [("U", 1, end.link_in), program.bound(end, "lasting")]
    program.add(Block("end", end, terms, program.measure(end, 0), magnitude))


def _descent(program: Program) -> None:
    statement = program.statement
    if program.buffers or "k" in formulas(statement.claim.method).symbols:
        raise Unsupported("an epoch inequality needs a method that keeps nothing but its iterate")
    if any(weight < 0 for minorant in program.bounds.minorants for weight in minorant.lasting.values()):
        raise Unsupported("the noise of an epoch inequality must not be negative")
    window = program.window(range(1, 2), first=True, empty=frozenset())
    target, measures = program.measure(window, 1) - program.measure(window, 0), window.iterates[0].measures
    values = bind(statement.parameters, statement.schedule, RIGOROUS)
    for name, text in statement.descent.items():
        weight = statement.claim.edited(bound=text).bound
        if name not in measures:
            raise unknown("measure", name, measures)
        if weight.names & statement.variables:
            raise InputError(f"the weight of {name} depends on a constant that is left free")
        target += measures[name] * weight.rigorous(values)
    program.add(Block("epoch", window, [program.bound(window, "lasting")], target))


def build(statement: Statement, span: int = 1, parts: list[sympy.Expr] | None = None) -> Program:
    """With `parts`, which add up to the bound, each gets a multiplier of its own."""
    with working_precision(PRECISION):
        bounds = linearise(statement, parts)
        program = Program(statement, bounds, span, groups={BOUND: len(bounds.minorants)})
        (_descent if statement.descent else _induction if statement.epochs == "all" else _chain)(program)
    return program
