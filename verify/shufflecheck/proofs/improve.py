"""Stronger claims that can still be proved, as claim files."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import product

import sympy

from shufflecheck.library import Claim
from shufflecheck.methods.formulas import formulas, gradient_names
from shufflecheck.proofs.ceiling import Ceiling, find_ceiling
from shufflecheck.proofs.program import build
from shufflecheck.proofs.solver import Numeric
from shufflecheck.proofs.statement import Statement, make_statement
from shufflecheck.symbolic import ETA, SYMBOLS, as_written, symbolic
from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.rational import round_up, show

_GROWTH = {
    **dict.fromkeys(("L", *LOWER_BOUNDS, "Delta", "V0", "g0", "sigma", "tau", "G", "sigma_star"), 1),
    **dict.fromkeys(("eta", "lr"), -1),
}
"""When the functions are multiplied by c and the step is divided by it, each grows by c to this power."""
_QUANTITY_GROWTH = {"mean-grad-sq": 2, "last-grad-sq": 2, "last-gap": 1, "last-potential": 1, "last-dist-sq": 0}


def _growth(expr: sympy.Expr, table: Mapping[str, int]) -> sympy.Expr:
    """The power of c by which the expression grows; nan if there is none."""
    if isinstance(expr, ETA) or expr.is_Atom:
        return sympy.S(-1 if isinstance(expr, ETA) else table.get(str(expr), 0))
    if isinstance(expr, sympy.Sum):
        fixed = all(_growth(end, table) == 0 for limit in expr.limits for end in limit)
        return _growth(expr.function, table) if fixed else sympy.nan
    parts = [_growth(part, table) for part in expr.args]
    if expr.is_Mul:
        return sympy.Add(*parts)
    if expr.is_Pow and parts[1] == 0:
        return parts[0] * expr.exp
    if expr.is_Add or isinstance(expr, sympy.Max | sympy.Min | sympy.Abs):
        return parts[0] if len(set(parts)) == 1 else sympy.nan
    return sympy.S.Zero if set(parts) == {0} else sympy.nan


def scale_free(claim: Claim) -> bool:
    """Whether the claim at L = 1 implies the claim at every L."""
    source = formulas(claim.method)
    gradients = {name: 1 for query in range(len(source.queries)) for name in gradient_names(query, claim.game)}
    count = len(claim.method.iterates)

    def method_scales(buffers: tuple[int, ...]) -> bool:
        slots = dict(zip((name for name, _ in source.slots), (0,) * count + buffers, strict=True))
        wanted = [0] * count * len(source.queries) + [*slots.values()] * 2
        table = {"lr": -1} | gradients | slots
        return all(e == 0 or _growth(e, table) == w for e, w in zip(source.expressions, wanted, strict=True))

    differences = [symbolic(r.small) - symbolic(r.large) for r in claim.require]
    return (
        _growth(symbolic(claim.bound), _GROWTH) == _QUANTITY_GROWTH[claim.text.quantity]
        and not any(_growth(difference, _GROWTH).has(sympy.nan) for difference in differences)
        and any(map(method_scales, product((0, 1), repeat=min(len(source.slots) - count, 8))))
    )


def written_terms(claim: Claim) -> list[sympy.Expr]:
    """The bound's summands, with each `let` left as its name."""
    bound = as_written(claim, claim.text.bound)
    return list(bound.as_ordered_terms())


def _pins(statement: Statement) -> list[str]:
    """Requirements that confine a claim to the statement's parameters."""
    pins = [f"n == {statement.n}"] + ([] if statement.epochs == "all" else [f"T == {statement.epochs}"])
    step = "eta" if statement.schedule.constant else "eta(1)"
    unit = statement.values.get("L") if scale_free(statement.claim) else None
    for name, value in statement.shown.items():
        power = _GROWTH.get(name, 0) if unit else 0
        if name != "L" or not unit:
            number = show(value / (unit or 1) ** power)
            pins.append(f"{step if name == 'eta' else name} == {number}{('', '*L', '/L')[power]}")
    return pins


def with_bound(statement: Statement, bound: str, name: str, title: str) -> Ceiling:
    """The ceiling of the claim with this bound, confined to the statement's parameters."""
    claim = statement.claim
    edited = claim.edited(
        name,
        title=title,
        source=f"Derived from {claim.name}, for the parameters in `require` only.",
        schedule=statement.schedule.kind,
        require=(*claim.text.require, *_pins(statement)),
        bound=bound,
    )
    settings: dict[str, Fraction | str] = {**statement.shown, "schedule": statement.schedule.kind}
    return find_ceiling(make_statement(edited, statement.n, statement.epochs, settings))


def smallest_factors(statement: Statement, name: str) -> list[tuple[Fraction, Ceiling] | None]:
    """For each term of a provable bound, the least factor that it can be given while the others stay."""
    claim, terms = statement.claim, written_terms(statement.claim)
    program = build(statement, parts=[symbolic(claim.edited(bound=str(term)).bound) for term in terms])
    if len(program.bounds.minorants) != len(terms):
        return [None] * len(terms)
    numeric = Numeric(program)

    def shrunk(index: int) -> tuple[Fraction, Ceiling] | None:
        if (solution := numeric.solve(1e-8, only=index)) is None:
            return None
        least = max(solution.objective, 1e-6)
        candidates = [min(round_up(least * room, 3), Fraction(1)) for room in (1.001, 1.05)]
        for factor in [Fraction(0)] * (solution.objective < 1e-6) + candidates:
            parts = [f"{show(factor)}*({term})" if k == index else f"({term})" for k, term in enumerate(terms)]
            title = f"{claim.title}, with term {index + 1} times {show(factor)}"
            found = with_bound(statement, " + ".join(parts), f"{name}-term-{index + 1}", title)
            if found.proves:
                return factor, found
        return None

    return [shrunk(index) for index in range(len(terms))]


def without_momentum_factor(statement: Statement, name: str) -> Ceiling | None:
    """The ceiling once the bound is no longer divided by 1 - β; None if it never was."""
    claim, bound = statement.claim, sympy.Add(*written_terms(statement.claim))
    plain = bound.xreplace({1 / (1 - SYMBOLS["beta"]): sympy.S.One})
    if plain == bound:
        return None
    return with_bound(statement, str(plain), name, f"{claim.title}, without the factor 1/(1 - beta)")
