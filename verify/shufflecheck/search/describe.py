"""An instance as formulas that a person can check by hand."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from flint import arb

from shufflecheck.checks.check import error_plot
from shufflecheck.checks.evidence import without_sampling
from shufflecheck.checks.result import shown_parameters
from shufflecheck.checks.setting import Setting
from shufflecheck.engines.quantity import checkpoints
from shufflecheck.first_language import target_of
from shufflecheck.language.orders import ORDERS
from shufflecheck.library import Claim
from shufflecheck.methods import Plan
from shufflecheck.search.counterexample import Instance
from shufflecheck_problems.base import Problem
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import Real, show, size
from shufflecheck_problems.stored import problem_data
from shufflecheck_reports.schema import Block, Code
from shufflecheck_reports.text import number

_MOST_LINES = 24


def _sum(*terms: tuple[Real, str]) -> str:
    parts = [
        f"{'-' if c < 0 else '+'} {'' if abs(c) == 1 and name else show(size(c)) + '*' * bool(name)}{name}"
        for c, name in terms
        if c
    ]
    text = " ".join(parts) or "0"
    return text.removeprefix("+ ") if text[0] != "-" else "-" + text[2:]


def _components(problem: Piecewise) -> Iterator[str]:
    w, first = "x" if problem.game else "w", 1
    for kind, count in enumerate(problem.counts):
        label = f"i = {first}" if count == 1 else f"i = {first}..{first + count - 1}"
        first += count
        if not problem.knots:
            formula = _sum((problem.slopes[kind][0] / 2, f"{w}^2"), (problem.offsets[kind], w))
            yield f"{label}: {'h' if problem.game else 'f'}_i({w}) = {formula}"
        else:
            yield f"{label}: {'h' if problem.game else 'f'}_i(0) = 0, with the derivative"
            for piece in problem.pieces.pieces:
                ends = [show(end) if isinstance(end, Fraction) else "" for end in (piece.low, piece.high)]
                where = " <= ".join(filter(None, [ends[0], w, ends[1]]))
                yield f"    {_sum((piece.slopes[kind], w), (piece.intercepts[kind], ''))}   for {where}"
        if isinstance(problem, PiecewiseGame):
            miss = f"({_sum((1, 'y'), (-problem.response, 'x'))})^2"
            terms = ((1, "h_i(x)"), (-problem.scales[kind] * problem.curvature / 2, miss), (-problem.pulls[kind], "y"))
            yield f"    f_i(x, y) = {_sum(*terms)}"
    yield "start: " + ", ".join(
        f"{v} = {show(x)}" for v, x in zip("xy" if problem.game else "w", problem.point, strict=False)
    )


def _capped(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], *(["..."] if len(items) > most else [])]


def _order(plan: Plan) -> str:
    if not plan.order.cycle:
        return ORDERS[plan.order.kind]
    epochs = [
        ", ".join(_capped([f"{a + 1}" if b - a == 1 else f"{a + 1}..{b}" for a, b in spans.tolist()], 12))
        for spans in plan.order.cycle[:13]
    ]
    return f"{epochs[0]} in every epoch" if len(epochs) == 1 else " | ".join(_capped(epochs, 12)) + ", and again"


def instance_lines(claim: Claim, problem: Problem, setting: Setting) -> list[str]:
    if isinstance(problem, Piecewise):
        lines = _capped(list(_components(problem)), _MOST_LINES)
    else:
        data: dict[str, Any] = problem_data(problem) if problem.rigorous and problem.n * problem.d <= 100 else {}
        lines = [repr(problem), *(f"{key} = {value}" for key, value in data.items())]
    shown, steps = shown_parameters(claim, setting), setting.plan.schedule
    if problem.n > 1:
        lines.append(f"order: {_order(setting.plan)}")
    for label, names in (("run", [k for k in shown if k not in claim.constants]), ("constants", claim.constants)):
        lines += [f"{label}: " + ", ".join(f"{name} = {show(shown[name])}" for name in names)] if names else []
    if steps.kind == "given":
        lines.append("steps: " + ", ".join(_capped([show(steps.eta * weight) for weight in steps.weights[:13]], 12)))
    elif not steps.constant:
        lines.append(f"steps: the {steps.kind} schedule, from eta")
    return lines


def describe(instance: Instance, *, plot: bool) -> list[Block]:
    claim, problem, setting, c = instance.claim, instance.problem, instance.setting, instance.comparison
    value, bound = (
        number(float(x)) if 1e-300 < abs(arb(x)) < 1e300 or x == 0 else arb(x).str(4, radius=False)
        for x in (c.value, c.bound)
    )
    outcome = f"{claim.text.quantity} = {value} {'>' if instance.refutes else '<='} {bound} = bound"
    blocks: list[Block] = [Code(text="\n".join([*instance_lines(claim, problem, setting), outcome]))]
    horizons = checkpoints(setting.plan.epochs)
    if plot and (estimate := without_sampling(problem, setting.plan, target_of(claim), horizons)):
        blocks.append(
            error_plot(
                claim, "its counterexample" if instance.refutes else "its worst instance", setting, horizons, estimate
            )
        )
    return blocks
