"""A claim about general steps, specialised to a named schedule and freed of its sums."""

import re
from collections.abc import Iterable

import sympy

from shufflecheck.derivations.scope import require_derivable
from shufflecheck.derivations.signs import nonnegative
from shufflecheck.derivations.sums import Enclosure, power_sum
from shufflecheck.language.formula import Requirement
from shufflecheck.library import THEOREMS, Claim, ClaimLike, load_claim
from shufflecheck.symbolic import ETA, PROFILES, T, symbolic, t
from shufflecheck_problems.errors import InputError, Unsupported, unknown

GAMMA = sympy.Symbol("gamma", positive=True)


def _ordered(expression: sympy.Expr) -> sympy.Expr:
    """Named schedules do not increase, so the larger of η_t and η_{t-1} is the earlier."""
    now, before = ETA(t), ETA(t - 1)
    return expression.replace(
        lambda part: isinstance(part, sympy.Max | sympy.Min) and set(part.args) == {now, before},
        lambda part: before if isinstance(part, sympy.Max) else now,
    )


def _enclose(series: sympy.Sum, schedule: str) -> Enclosure:
    (index, first, last), *outer = series.limits
    body = _ordered(series.function.subs(index, t + first - 1))
    if outer or last - first != T - 1:
        raise Unsupported(f"{series} does not have one term for each epoch")
    lower, upper, least_epochs = sympy.S.Zero, sympy.S.Zero, 1
    for part in sympy.Add.make_args(sympy.expand_mul(body)):
        weight, steps = part.as_independent(t, as_Add=False)
        step, power = (ETA(t), sympy.S.Zero) if steps == 1 else steps.as_base_exp()
        if step not in (ETA(t), ETA(t - 1)) or not (power.is_Rational and power >= 0 and nonnegative(weight)):
            raise Unsupported(f"no closed form is known for {series}: it must sum powers of the steps")
        found = power_sum(schedule, power, delayed=step != ETA(t))
        lower += weight * GAMMA**power * found.lower
        upper += weight * GAMMA**power * found.upper
        least_epochs = max(least_epochs, found.least_epochs)
    return Enclosure(lower, upper, least_epochs)


def closed_form(bound: sympy.Expr, schedule: str, *, order_only: bool = False) -> tuple[sympy.Expr, int]:
    """An expression in γ with no sum that is at least `bound`, and the T from which that holds.

    With `order_only` it need only be of the same order, so either end of an enclosure serves."""
    sums = {series: sympy.Dummy(positive=True) for series in bound.atoms(sympy.Sum)}
    outside = bound.xreplace(sums)
    steps = {step: sympy.Dummy(positive=True) for step in outside.atoms(ETA)}
    outside = outside.xreplace(steps)
    if outside.has(sympy.Product):
        raise Unsupported("no closed form is known for a Product")
    values, least_epochs = {}, 1
    for series, symbol in sums.items():
        found, slope = _enclose(series, schedule), outside.diff(symbol)
        if order_only or found.lower == found.upper or nonnegative(slope):
            values[symbol] = found.upper
        elif all(nonnegative(-part) for part in sympy.Add.make_args(slope)):
            values[symbol] = found.lower
        else:
            raise Unsupported(f"cannot tell whether the bound rises or falls with {series}")
        least_epochs = max(least_epochs, found.least_epochs)
    closed = outside.xreplace(values).xreplace({symbol: step for step, symbol in steps.items()})
    return closed.replace(ETA, lambda at: GAMMA * PROFILES[schedule].subs(t, sympy.Max(at, 1))), least_epochs


def binds_first_step(requirement: Requirement) -> bool:
    """Whether it caps every step alike, and so holds for a named schedule once it holds for η_1."""
    weight, step = symbolic(requirement.small).as_independent(t, as_Add=False)
    capped = step == ETA(t) and requirement.relation != "==" and "t" not in requirement.large.names
    return capped and nonnegative(weight)


Lets = dict[str, str | tuple[str, ...]]


def _used(lets: Lets, lines: Iterable[str]) -> Lets:
    names = {name for line in lines for name in re.findall(r"\w+", line)} & set(lets)
    rest = {name: text for name, text in lets.items() if name not in names}
    deeper = _used(rest, [str(lets[name]) for name in names]) if names else {}
    return {name: text for name, text in lets.items() if name in names or name in deeper}


def corollary(claim: ClaimLike, schedule: str) -> Claim:
    """What `claim` gives for a named schedule, with explicit constants. It is true if `claim` is."""
    claim = load_claim(claim)
    require_derivable(claim, "corollary")
    if schedule not in PROFILES:
        raise unknown("schedule", schedule, PROFILES)
    if claim.schedule in PROFILES:
        raise InputError(f"{claim.name} already fixes its schedule: {claim.schedule}")
    if any(requirement.from_tick == 0 for requirement in claim.require):
        raise Unsupported("with a named schedule, a limit on eta(t + 1) frees the first step: write it for eta(t)")
    bound, least_epochs = closed_form(symbolic(claim.bound), schedule)
    require = []
    for line in claim.text.require:
        links = [link for link in claim.require if link.text == line]
        require.append(line.replace("eta(t)", "eta(1)") if all(map(binds_first_step, links)) else line)
    lets = _used(claim.text.let, require)
    if clash := {"gamma", "lam", "rho"} & set(lets):
        raise Unsupported(f"rename the let {min(clash)}: a named schedule needs that name")
    return claim.edited(
        f"{claim.name}-{schedule}",
        title=f"{claim.title}, {schedule} steps",
        source=f"Derived from {claim.name} by enclosing its sums of steps in closed forms.",
        schedule=schedule,
        require=require + [f"T >= {least_epochs}"] * (least_epochs > 1),
        bound=str(bound),
        let=lets | ({"gamma": "T**(1/3)*eta"} if schedule == "constant" else {}),
    )


def built_in_corollaries() -> list[Claim]:
    """Each theorem about general steps, under each named schedule. The claim files hold the same."""
    general = [name for name in THEOREMS if load_claim(name).schedule not in PROFILES]
    return [corollary(name, schedule) for name in general for schedule in PROFILES]
