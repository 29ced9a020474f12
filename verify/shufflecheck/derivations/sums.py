"""Closed forms below and above the sums of a named schedule's steps."""

from functools import cache
from typing import NamedTuple

import sympy
from sympy.simplify.fu import TR8

from shufflecheck.symbolic import PROFILES, T, t
from shufflecheck_problems.errors import Unsupported


class Enclosure(NamedTuple):
    lower: sympy.Expr
    upper: sympy.Expr
    least_epochs: int = 1
    """Both hold from this T on."""


def _trigonometric(term: sympy.Expr) -> Enclosure:
    """Exact: over t = 1, ..., T, cos(kπt/T) sums to ((-1)^k - 1)/2, unless 2T divides k."""
    waves = sympy.expand(term)
    while (linear := sympy.expand(TR8(waves))) != waves:
        waves = linear
    total, least_epochs = sympy.S.Zero, 2
    for part in sympy.Add.make_args(waves):
        height, wave = part.as_independent(t, as_Add=False)
        if wave == 1:
            total += height * T
        elif isinstance(wave, sympy.cos) and (k := wave.args[0] * T / (sympy.pi * t)).is_Integer:
            total += height * ((-1) ** k - 1) / 2
            least_epochs = max(least_epochs, int(k) // 2 + 1)
        else:
            raise Unsupported(f"no closed form is known for the sum of {term}")
    return Enclosure(total, total, least_epochs)


def _geometric(term: sympy.Expr, decay: sympy.Expr) -> Enclosure:
    """The integral test, with 1/(1 + u) ≤ (1 - e^-u)/u ≤ 2/(2 + u), so that u = 0 is no 0/0."""
    first, u = term.subs(t, 1), decay * T
    return Enclosure(first * T / (1 + u), first * (1 + 2 * T / (2 + u)))


def _integral_test(term: sympy.Expr) -> Enclosure:
    """For a term that does not increase: ∫ from 1 to T + 1 ≤ sum ≤ first term + ∫ from 1 to T."""
    primitive = sympy.integrate(term, t)
    start = primitive.subs(t, 1)
    upper = term.subs(t, 1) + sympy.logcombine(primitive.subs(t, T) - start)
    return Enclosure(sympy.factor_terms(primitive.subs(t, T + 1) - start), upper)


@cache
def power_sum(schedule: str, power: sympy.Rational, *, delayed: bool = False) -> Enclosure:
    """Encloses Σ (η_t/γ)^power over t = 1, ..., T; if `delayed`, Σ (η_{t-1}/γ)^power with η_0 = η_1."""
    scale, shape = PROFILES[schedule].as_independent(t, as_Add=False)
    term = shape**power
    if not term.has(t):
        return Enclosure(T * scale**power, T * scale**power)
    first = term.subs(t, 1)
    if term.has(sympy.cos):
        # The last step is 0, so a delay only adds the first step again.
        found, first = _trigonometric(term), term.subs(t, 0)
    elif not (decay := -sympy.simplify(term.diff(t) / term)).has(t):
        found = _geometric(term, decay)
    else:
        found = _integral_test(term)
    # A delay trades the last term for a second copy of the first, which is no smaller.
    upper = found.upper + first if delayed else found.upper
    return Enclosure(
        sympy.factor_terms(found.lower) * scale**power, sympy.factor_terms(upper) * scale**power, found.least_epochs
    )
