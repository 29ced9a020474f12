"""Momentum that is carried from one epoch to the next, when every epoch repeats one permutation.

The method is m ← a·m + c·g and w ← w − lr·(u·m + v·g), from m = 0, with 0 ≤ a < 1 and c, u, v ≥ 0. A step's direction
weighs the present gradient by v and the one k steps earlier by u·c·aᵏ⁻¹. These weights add up to K = v + u·c/(1 − a).
So an epoch of m steps moves by −η·Σₖ weightₖ·Aₖ, where Aₖ is the mean of the m gradients that end k steps before it
does.

Let every gradient have norm at most G, so that a step moves by at most lr·K·G and every ‖Aₖ‖ ≤ G. After the first
epoch, a window with k < m holds each component once, because the order repeats. Its gradients are taken at a mean
distance of at most K·G·ξ/2 from the epoch's start w, where ξ is the larger of this epoch's step and the last one's. So
such an Aₖ is within L·K·G·ξ/2 of ∇F(w). The other windows have the weight tail = u·c·aᵐ⁻¹/(1 − a). Hence the epoch
moves by

    −η·((K − tail)·(∇F(w) + e) + tail·B),   with ‖e‖ ≤ L·K·G·ξ/2, ‖∇F(w) + e‖ ≤ G and ‖B‖ ≤ G.

As a mean of gradients, ∇F(w) has norm at most G too. The first epoch moves by −η·K·B, and has an obligation of its own.
The potential V is a function of w alone."""

from dataclasses import dataclass
from typing import Literal

from shufflecheck.kernel.gram.facts import at_most
from shufflecheck.kernel.gram.linear import UNIT, Basis, Vector, basis_vector, scalar, square
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.goal import added
from shufflecheck.kernel.whole.induction import Features, Induction
from shufflecheck.kernel.whole.problem import Problem
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, STEP
from shufflecheck.kernel.whole.system import System
from shufflecheck.kernel.whole.values import Value, as_vector
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Past, nodes
from shufflecheck.language.orders import Law
from shufflecheck_problems.errors import Unsupported


@dataclass(frozen=True)
class WindowsPlan:
    method: Literal["windows"] = "windows"


def applies_to(claim: Claim) -> bool:
    """Whether the order and the assumptions are those above."""
    repeats = claim.order.permutes and len(claim.order.opening) == 1 and claim.order.cycle == (Law.REPEAT,)
    return (
        repeats and claim.clock == "epochs" and not claim.game and {"smooth", "bounded-gradient"} <= set(claim.assume)
    )


def _weights(induction: Induction) -> tuple[Ratio, Ratio]:
    """K and the tail, read from one step of the method."""
    symbols, buffers = induction.symbols, list(induction.blocks)[1:]
    if len(buffers) != 1 or induction.program.end_epoch:
        raise Unsupported("a method that is not one buffer of momentum")
    w, m, g = map(basis_vector, "wmg")

    def gradient(point: Value) -> Vector:
        if (as_vector(point) - w).terms:
            raise Unsupported("a gradient that is not taken at w")
        return g

    scope = induction.arithmetic.scope.with_oracles({"grad": gradient})
    after = induction.vectors(induction.interpreter.step({"w": w, buffers[0]: m}, scope, induction.tick()))
    momentum, direction = after[buffers[0]], (w - after["w"]) / (Ratio.symbol(STEP) * induction.share)
    a, c, u, v = (as_ratio(vector.terms.get(Basis(name), ZERO)) for vector in (momentum, direction) for name in "mg")
    linear = Basis("w") not in momentum.terms.keys() | direction.terms.keys()
    lasting = not any(symbols.depends_on(number) & symbols.varying for number in (a, c, u, v))
    signed = all(map(symbols.box.nonnegative, (a, c, u, v))) and symbols.box.positive(1 - a)
    if not (linear and lasting and signed) or induction.started_at(Problem(induction.arithmetic), w)[buffers[0]]:
        raise Unsupported("a method that is not an average of past gradients")
    total, steps = v + u * c / (1 - a), 1 / induction.share
    if symbols.box.defined(u / a):
        # A bound is likely to speak of this power, and not of the one before.
        return total, u / a * c * symbols.power(a, steps) / (1 - a)
    return total, u * c * symbols.power(a, steps - 1) / (1 - a)


def derive(claim: Claim, _: WindowsPlan) -> System:
    if not applies_to(claim):
        raise Unsupported("an order that does not repeat, or gradients that are not bounded")
    induction = Induction(claim, Features(step_power=0), earlier_step=True)
    symbols, goal, now = induction.symbols, induction.goal, induction.symbols.now
    total, tail = _weights(induction)
    sides = (*nodes(claim.quantity.expr), *nodes(claim.bound.expr))
    if goal.rule != "sum" or any(isinstance(node, Past) and node.slot != "w" for node in sides):
        raise Unsupported("a claim that is not about a sum over the iterates")
    # Neither V nor the claim speaks of the buffer, so any value will do for it.
    induction.tied = set(induction.blocks) - {"w"}

    step, limit = Ratio.symbol(STEP), scalar(UNIT) * symbols.names["G"] ** 2
    larger = step
    if not symbols.constant_steps:
        larger = Ratio.symbol(BEFORE) if symbols.falling_steps else symbols.extreme("Max", step, Ratio.symbol(BEFORE))
    error, rest = basis_vector("e"), basis_vector("B")
    bounded = at_most("older windows", square(rest), limit)

    problem = Problem(induction.arithmetic)
    before = induction.any_state(problem)
    gradient = problem.at(before["w"], "w₀").gradient
    near = gradient + error
    after = before | {"w": before["w"] - (near * (total - tail) + rest * tail) * step}
    induction.potential("epoch", problem, before, now, ONE)
    induction.potential("epoch", problem, after, now + 1, -ONE)
    known = induction.form(goal.tick, problem, {(now, None): before, (now + 1, None): after})
    distance = at_most("recent windows", square(error), limit * (symbols.names["L"] * total * larger / 2) ** 2)
    facts = [distance, at_most("mean of recent windows", square(near), limit), bounded]
    facts.append(at_most("mean gradient", square(gradient), limit))
    induction.conclude("epoch", problem, known, [*facts, *problem.facts()])

    problem = Problem(induction.arithmetic)
    before = induction.any_state(problem, first=True)
    problem.at(before["w"], "w₀")
    after = before | {"w": before["w"] - rest * (total * step)}
    induction.potential("first epoch", problem, after, ONE, -ONE)
    # In the first epoch the step before it, the larger of the two and the first step are all its own step.
    terms = added(goal.initial, goal.tick)
    for name in (*larger.variables, BEFORE, FIRST):
        terms = {expr: coefficient.at(name, step) for expr, coefficient in terms.items()}
    known = induction.form(terms, problem, {(ZERO, None): before, (now, None): before, (now + 1, None): after})
    induction.conclude("first epoch", problem, known, [bounded, *problem.facts({"w": before["w"]})])
    return induction.system(start=False)
