"""The rate of any one claim: derived from its bound, and measured on the probes that it covers."""

from collections.abc import Mapping, Sequence

import sympy

from shufflecheck.derivations.terms import schedule_of
from shufflecheck.derivations.tuning import Blocked, largest_budget
from shufflecheck.exponents import probes
from shufflecheck.exponents.course import Course, choose_course
from shufflecheck.exponents.fitting import fit
from shufflecheck.exponents.probes import Probe
from shufflecheck.exponents.results import FITTED_POINTS, Comparison, Curve, Study
from shufflecheck.exponents.sweeps import LONG, MEDIUM, SHORT, Sweep
from shufflecheck.library import Claim
from shufflecheck.methods.formulas import formulas
from shufflecheck.symbolic import latex
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Real, show
from shufflecheck_reports.schema import Math, Plot

_UNEVEN = "noise only, uneven curvature"
_PROBES: dict[str, Probe] = {
    "far start": probes.far,
    "flat, far start": probes.flat,
    "noise only": probes.settled,
    _UNEVEN: probes.uneven,
}
_ROUNDING = 1e-25
"""Beside constants of about 1, a value that levels off below this is rounding error."""


def _stepped_budgets(claim: Claim) -> Sequence[int]:
    one_run = claim.order.name in ("ig", "any", "fixed")
    return MEDIUM if one_run and largest_budget(claim) >= MEDIUM[-1] else SHORT


def _budgets(claim: Claim) -> Sequence[int]:
    method = formulas(claim.method)
    squares = schedule_of(claim) == "constant" and method.time_invariant_linear
    return LONG if squares and largest_budget(claim) >= LONG[-1] else _stepped_budgets(claim)


def _in_components(course: Course, budgets: Sequence[int]) -> Sweep:
    """A derived order in n holds for T far above n, so few epochs leave room for few components."""
    epochs = budgets[-1] if budgets is LONG else SHORT[-1]
    least = 4 if budgets is SHORT else 256
    return Sweep.over(course, "n", [least * 2**k for k in range(FITTED_POINTS)], epochs=epochs)


def _derived(sweep: Sweep, floor: bool) -> tuple[sympy.Expr | float, sympy.Expr | int]:
    """The power and the logs to compare with. Without a derivation, the bound's own slope."""
    if (rate := sweep.course.rate) is not None and not floor:
        return (rate.orders.epochs, rate.orders.logs) if sweep.variable == "T" else (rate.orders.components, 0)
    bound = sweep.bound()
    x, y = bound.x[-FITTED_POINTS:], bound.y[-FITTED_POINTS:]
    return -sympy.oo if min(y) <= 1e-300 else fit(x, y).exponent, 0


def _measure(sweep: Sweep, label: str, seed: int) -> tuple[Sweep, Curve] | None:
    """Exactly if the engine can; else by running, on budgets short enough for that."""
    try:
        curve = sweep.measure(label, _PROBES[label], seed=seed)
    except Unsupported:
        if sweep.variable == "n" or label == _UNEVEN:
            return None
        sweep = Sweep.over(sweep.course, "T", _stepped_budgets(sweep.course.claim))
        curve = sweep.measure(label, _PROBES[label], seed=seed)
    return None if curve is None else (sweep, curve)


def _compare(sweep: Sweep, curve: Curve, floor: bool) -> Comparison:
    comparison = curve.compare(*_derived(sweep, floor))
    if comparison.verdict != "holds" and curve.y[-1] < _ROUNDING * min(1, sweep.points[-1].bound * 1e20):
        return curve.model_copy(update={"y": [0.0] * len(curve.y)}).compare(*_derived(sweep, floor))
    return comparison


def _plot(sweep: Sweep, curves: list[Curve]) -> Plot:
    bound = sweep.bound().series(0).model_copy(update={"style": "dashed"})
    series = [bound, *(curve.series(colour) for colour, curve in enumerate(curves, 1))]
    claim = sweep.course.claim
    title = f"{claim.name} against {sweep.variable}"
    return Plot(title=title, x_label=sweep.variable, y_label=claim.text.quantity, series=series)


def _describe(course: Course, floor: bool) -> Study:
    used = {"n", *course.claim.constants, *course.claim.names, *formulas(course.claim.method).symbols}
    values = ", ".join(f"{name} = {show(value)}" for name, value in course.values.items() if name in used)
    study = Study(title=course.claim.name, notes=[f"Measured at {values}."])
    if (rate := course.rate) is None:
        study.notes.append("No closed form was found, so the derived exponents are the tuned bound's slopes.")
        return study
    study.rate, study.step = str(rate), str(rate.step)
    study.formulas = [
        Math(label="step", latex=rf"\eta_1 = {latex(rate.step)}"),
        Math(label="bound at that step", latex=rf"\sim {latex(rate.leading + rate.floor)}"),
    ]
    study.notes.insert(0, f"Derived rate: {rate}, at eta = {rate.step}.")
    if floor:
        study.notes.append("The floor is not small here, so the derived exponents are the bound's slopes.")
    return study


def claim_study(claim: Claim, given: Mapping[str, Real], seed: int) -> Study:
    budgets = _budgets(claim)
    course = choose_course(claim, given, budgets[-3:])
    if isinstance(course, Blocked):
        note = f"No rate: at large T, {course.reason}. --set changes the constants and n."
        return Study(title=claim.name, notes=[note], objection="inapplicable")
    in_epochs = Sweep.over(course, "T", budgets)
    if not all(0 <= point.bound < float("inf") for point in in_epochs.points[-FITTED_POINTS:]):
        return Study(
            title=claim.name, notes=["No rate: the bound is negative or not finite."], objection="inconclusive"
        )
    floor = course.has_floor(in_epochs.points[-1])
    study = _describe(course, floor)

    # The uneven probe has a long transient.
    labels = [label for label in _PROBES if label != _UNEVEN or budgets is LONG]
    sweeps = [in_epochs] if "n" in given else [in_epochs, _in_components(course, budgets)]
    for sweep in sweeps:
        found = [pair for label in labels if (pair := _measure(sweep, label, seed)) is not None]
        comparisons = [_compare(*pair, floor) for pair in found]
        study.comparisons += comparisons
        study.plots += [_plot(sweep, [curve for _, curve in found])] * bool(found)
        if any(y > p.bound * (1 + 1e-3) + _ROUNDING for s, c in found for y, p in zip(c.y, s.points, strict=True)):
            study.objection = "inconclusive"
        # Where a run is a power of T below the bound, the bound says nothing of its slope in n.
        labels = [c.what for c in comparisons if c.finding in ("attained", "within") and c.what != _UNEVEN]
        if sweep is in_epochs and {c.finding for c in comparisons if c.derived is not None} == {"below"}:
            study.notes.append("None of these instances attains the rate in T.")
    if not study.comparisons:
        study.objection = "inapplicable"
        study.notes.append("None of the probe instances meets the assumptions with these constants.")
    elif study.verdict != "holds":
        cause = "A measured value exceeds the bound" if study.objection else "A slope may exceed the derived one"
        study.notes.append(f"{cause}. That is no counterexample yet: `shufflecheck falsify` looks for one.")
    return study
