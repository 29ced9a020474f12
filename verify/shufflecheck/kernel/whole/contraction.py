"""A factor 1 − y of the proof's own choice, in each tick or each step, in place of the way in which the bound fades.

Let W·(bound − quantity) = Z·initial + final, and let the run have N ticks, or N steps. If `initial` and 1 − y are
nonnegative, as the induction shows, then the goal with the factor 1 − y is enough wherever (1 − y)ᴺ ≤ Z. That is so in
three cases, of which the last two rest on (1 − y)ᴺ ≤ exp(−yN):

- Z = qᴹ with M ≤ N, and 1 − y ≤ q, and y ≥ 0.
- Z = exp(x), and yN + x ≥ 0.
- Z = a⁻ᵏ with k ≥ 1, a requirement gives log a ≤ U, and yN ≥ kU. Such is a step log(T)/(μT), or a number of steps that
  is enough for an accuracy ε."""

from collections.abc import Iterator
from dataclasses import dataclass

from shufflecheck.kernel.whole.goal import NUMBER, Goal, Terms, added, logarithm
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.symbols import Symbols
from shufflecheck_problems.errors import Unsupported

POWERS = (1, 2, 3)
"""The values of k that are tried."""


@dataclass(frozen=True)
class Contraction:
    decay: Ratio
    """y."""
    every_step: bool = False
    fading: Ratio = ONE
    """Z, if the bound is not written as a rate."""
    allowance: Ratio = ZERO
    """A part of such a bound that is left to the start, such as ε/2."""


@dataclass(frozen=True)
class Logarithm:
    """What a requirement says of the atom `name`: log(argument) ≤ most, or = most if it is `exact`."""

    name: str
    argument: Ratio
    most: Ratio
    exact: bool


def limited_logarithms(symbols: Symbols) -> Iterator[Logarithm]:
    for condition in symbols.conditions:
        for name in sorted(condition.value.variables & symbols.atoms.keys()):
            atom, slope = symbols.atoms[name], condition.value.derivative(name)
            if atom.word == "log" and name not in slope.variables and symbols.box.positive(-slope):
                exact = Condition(-condition.value) in symbols.conditions
                yield Logarithm(name, atom.arguments[0], condition.value.at(name, 0) / -slope, exact)


def contracted(symbols: Symbols, goal: Goal, plan: Contraction, steps_in_a_tick: Ratio) -> Goal:
    """The goal with the factor 1 − y. What makes it enough is added to the promises."""
    if symbols.claim.lemma or goal.rule == "sum" or (goal.every_step and not plan.every_step):
        raise Unsupported("another factor in a lemma or a sum, or one that applies less often than the bound's")
    if plan.every_step and symbols.claim.clock != "epochs":
        raise Unsupported("a factor in each step of an epoch, where the clock counts steps")
    if not all(map(symbols.lasts, (plan.decay, plan.fading, plan.allowance))):
        raise Unsupported("a factor that does not keep its value through the run")
    in_a_tick = plan.decay * (steps_in_a_tick if plan.every_step else ONE)
    initial, final = goal.initial, goal.final
    if goal.rule == "last iterate":
        initial, final = _as_rate(symbols, goal, plan, in_a_tick * symbols.names["T"])
    elif (x := logarithm(symbols, goal.factor)) is not None:
        symbols.promises.append(in_a_tick + x * (steps_in_a_tick if goal.every_step else ONE))
    else:
        symbols.promises += [goal.factor - (1 - plan.decay), plan.decay]
    return Goal("rate", initial=initial, final=final, factor=1 - plan.decay, every_step=plan.every_step)


def _as_rate(symbols: Symbols, goal: Goal, plan: Contraction, total: Ratio) -> tuple[Terms, Terms]:
    """`initial` and `final`, with bound − quantity = Z·initial + final. The `total` is yN."""
    allowance: Terms = {NUMBER: plan.allowance * goal.weight}
    initial = added({}, added(goal.initial, allowance), 1 / (goal.weight * plan.fading))
    final = added({}, added(goal.final, allowance, -ONE), 1 / goal.weight)
    x = logarithm(symbols, plan.fading)
    if x is not None:
        symbols.promises.append(total + x)
        return initial, final
    for log in limited_logarithms(symbols):
        for k in POWERS:
            if plan.fading * log.argument**k == 1:
                symbols.promises.append(total - k * log.most)
                if log.exact:
                    final = {expr: coefficient.at(log.name, log.most) for expr, coefficient in final.items()}
                    for condition in [known for known in symbols.conditions if log.name in known.value.variables]:
                        symbols.require(condition.value.at(log.name, log.most))
                return initial, final
    raise Unsupported("a bound that fades neither as an exponential nor as a requirement's logarithm says")
