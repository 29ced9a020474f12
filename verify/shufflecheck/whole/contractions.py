"""The factors that are worth trying in place of the way in which a bound fades, the likeliest first."""

from collections.abc import Iterator
from itertools import product

from shufflecheck.kernel.whole.contraction import POWERS, Contraction, limited_logarithms
from shufflecheck.kernel.whole.goal import NUMBER, Goal, logarithm
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import STEP, Symbols
from shufflecheck.kernel.whole.values import Symbolic


def contractions(arithmetic: Symbolic, goal: Goal, every_step: bool) -> Iterator[Contraction]:
    """The bound's own speed, and then lr·μ in each step, of which a printed rate is often a rounded form."""
    claim, symbols = arithmetic.claim, arithmetic.symbols
    if claim.lemma or goal.rule == "sum" or (goal.every_step and not every_step):
        return
    share = arithmetic.batch / symbols.names["n"]
    of_a_tick = share if every_step else ONE
    step = Ratio.symbol(STEP) * (share if every_step or claim.clock == "steps" else ONE)
    usual = [
        step * symbols.names[name] for name in ("mu", "mu_pl") if name in claim.constants and symbols.constant_steps
    ]
    if goal.rule == "rate":
        x = logarithm(symbols, goal.factor)
        own = 1 - goal.factor if x is None else -x * (ONE if goal.every_step else of_a_tick)
        # In its own rhythm, the bound's own speed needs no such plan.
        is_new = every_step != goal.every_step
        for decay in dict.fromkeys([own, *usual]):
            if is_new or decay != own:
                yield Contraction(decay, every_step)
        return
    for fading, exponent in _fadings(symbols, goal):
        # A bound such as ε has no term of the start. Half of it is meant for that, or all if there is no noise.
        accuracy = goal.final.get(NUMBER, ZERO)
        allowances = [ZERO] if goal.initial else [accuracy / 2, accuracy]
        for decay, allowance in product(dict.fromkeys([exponent.derivative("T") * of_a_tick, *usual]), allowances):
            yield Contraction(decay, every_step, fading, allowance)


def _fadings(symbols: Symbols, goal: Goal) -> Iterator[tuple[Ratio, Ratio]]:
    """Each Z that the term of the start may fade by, with a number that is at least log(1/Z)."""
    start = next(iter(goal.initial.values()), ONE) / goal.weight
    for name in sorted(start.variables):
        fading = Ratio.symbol(name) ** (-1 if name in start.denominator.variables else 1)
        x = logarithm(symbols, fading)
        if x is not None:
            yield fading, -x
    for log in limited_logarithms(symbols):
        # The best power takes all of T out of the term of the start.
        k = next((k for k in POWERS if "T" not in (start * log.argument**k).variables), 1)
        yield log.argument**-k, log.most * k
