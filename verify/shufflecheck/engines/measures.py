"""Where a problem's own measures serve a formula better than its plain oracles."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from shufflecheck.language.arithmetic import Float
from shufflecheck.language.expr import Call, Expr, Name, Past, Series, apply, children, number
from shufflecheck.language.formula import Formula
from shufflecheck.language.vocabulary import iterates
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

Oracle: TypeAlias = Callable[..., Float]

OF_THE_OBJECTIVE = frozenset({"F", "psi", "F_star", "Phi", "Phi_star"})
MEASURES = {
    "mean-grad-sq": ("grad_sq", True),
    "last-grad-sq": ("grad_sq", False),
    "last-gap": ("gap", False),
    "last-dist-sq": ("dist_sq", False),
    "last-potential": ("potential", False),
}
"""For each named quantity, its measure, and whether it is a mean over the ticks."""


def only_gaps(expr: Expr, regularised: bool) -> bool:
    """Whether the objective's value appears only as F(v) − F_star, with ψ(v) if there is one, or as Φ(x) − Φ*."""
    match expr:
        case Call(word="-", arguments=(Call(word="F", arguments=(v,)), Call(word="F_star"))) if not regularised:
            return only_gaps(v, regularised)
        case Call(word="-", arguments=(Call(word="Phi", arguments=(v,)), Call(word="Phi_star"))):
            return only_gaps(v, regularised)
        case Call(word="-", arguments=(Call(word="+", arguments=(value, psi)), Call(word="F_star"))):
            if isinstance(value, Call) and value.word == "F" and psi == Call("psi", value.arguments):
                return only_gaps(value.arguments[0], regularised)
    if isinstance(expr, Call) and expr.word in OF_THE_OBJECTIVE:
        return False
    return all(only_gaps(child, regularised) for child in children(expr))


def gap_oracles(problem: Problem) -> dict[str, Oracle]:
    """The objective less its least value, which a family computes without cancellation, in place of the objective."""

    def gap(point: Float) -> Float:
        z = np.broadcast_to(point, (*np.shape(point)[:-1], problem.blocks[0].stop))
        if problem.game:
            z = np.concatenate([z, np.zeros((*z.shape[:-1], problem.d - z.shape[-1]))], axis=-1)
        return np.asarray(problem.gap(z), dtype=float)[..., None]

    return {"F": gap, "Phi": gap, **dict.fromkeys(("psi", "F_star", "Phi_star"), lambda *_: np.float64(0))}


def by_declared_measure(name: str, problem: Problem) -> tuple[Formula, dict[str, Oracle]]:
    """A named quantity on a `Custom` problem, which declares its measures in place of the oracles behind them.

    The formula calls the measure F, and the oracles give F that meaning."""
    measure, mean = MEASURES[name]
    t = Name("t")
    tick = apply("-", t, number(1)) if mean else Name("T")
    point = [Past(slot.name, slot.shape, tick) for slot in iterates(problem.game)]
    expr: Expr = Call("F_xy" if problem.game else "F", tuple(point))
    if mean:
        weight = Call("eta", (t,))
        top, bottom = (Series("Sum", term, "t", number(1), Name("T")) for term in (apply("*", weight, expr), weight))
        expr = apply("/", top, bottom)

    def value(*blocks: Float) -> Float:
        z = np.concatenate(blocks, axis=-1)
        measures = problem.measures(z.reshape(-1, problem.d))
        if measure not in measures:
            raise Unsupported(f"{problem.name} declares no measure {measure}")
        return np.asarray(measures[measure], dtype=float).reshape(*z.shape[:-1], 1)

    return Formula(expr), {"F": value, "F_xy": value}
