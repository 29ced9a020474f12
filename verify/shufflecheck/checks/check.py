"""`check`: one claim on one problem."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.checks import rigorous
from shufflecheck.checks.evidence import Estimate, without_sampling
from shufflecheck.checks.result import CheckResult
from shufflecheck.checks.setting import Choices, Inapplicable, Setting, settle
from shufflecheck.checks.setting import caveat as caveat_of
from shufflecheck.checks.verdict import Verdict
from shufflecheck.checks.worst_order import worst_order
from shufflecheck.engines.enumeration import is_random
from shufflecheck.engines.quantity import checkpoints
from shufflecheck.first_language import target_of
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.setting import Setting as TypedSetting
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.methods import Schedule
from shufflecheck.progress import progress_bar
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.rational import Real
from shufflecheck_reports.schema import Plot, Series

_CLEAR = 1e-6
"""A float64 value this far below the bound needs no second look."""


def error_plot(claim: Claim, name: str, setting: Setting, horizons: list[int], estimate: Estimate) -> Plot:
    """The bound is drawn for each horizon at which the claim covers the run so far."""
    named = not setting.plan.schedule.constant and claim.schedule not in ("nonincreasing", "any")
    drawn, bounds = [], []
    with np.errstate(all="ignore"):
        for horizon in horizons[-1:] if named else horizons:
            values = setting.values(FLOATS) | {"T": np.float64(horizon)}
            if all(requirement.nearly_holds(values) for requirement in claim.require):
                drawn.append(float(horizon))
                bounds.append(float(claim.bound.floats(values)))
    low, high = (None if end is None else end.tolist() for end in (estimate.low, estimate.high))
    series = [
        Series(
            label=claim.text.quantity, x=[float(h) for h in horizons], y=estimate.values.tolist(), low=low, high=high
        ),
        Series(label="bound", x=drawn, y=list(bounds), style="dashed"),
    ]
    return Plot(title=f"{claim.name} on {name}", x_label="epochs T", y_label="error", series=series)


def _assess(
    claim: Claim,
    problem: Problem,
    setting: Setting,
    certificate: Certificate,
    seed: int,
    progress: Callable[[float], None],
) -> tuple[CheckResult, float]:
    """The result, and how far from the start the runs went if the certificate is for a ball."""
    ball = rigorous.bound_of(claim, setting)
    if not ball.is_finite():
        raise Inapplicable("the bound is not defined at these constants")
    bound, track, notes = float(ball), certificate.radius is not None, []
    passing: Verdict = "holds"
    reach, horizons = 0.0, checkpoints(setting.plan.epochs)
    if claim.order.name in ("fixed", "any"):
        search = worst_order(
            problem, setting.plan, target_of(claim), changing=claim.order.name == "any", seed=seed, track=track
        )
        setting, reach = setting.with_plan(order=search.order), search.reach
        passing = "holds" if search.complete else "survived"
        if search.tried > 1:
            notes.append(f"Worst of {'all ' * search.complete}{search.tried} orders: {search.description}.")
    caveat = caveat_of(claim, problem, certificate)

    estimate = without_sampling(problem, setting.plan, target_of(claim), horizons, track=track)
    comparison = rigorous.Comparison("unaffordable")
    clear = estimate is not None and estimate.value < bound - _CLEAR * abs(bound)
    if estimate is not None and not (clear and estimate.engine != "moments"):
        # Even a clear value is taken from intervals when they are cheap: they cannot cancel.
        comparison = rigorous.compare(claim, problem, setting, seconds=0.1 if clear or caveat else rigorous.MAX_SECONDS)
    above = comparison.outcome == "above"
    if comparison.outcome == "unaffordable" and not clear and is_random(problem, setting.plan):
        from shufflecheck.checks.sampled import sampled

        if estimate is None or (not caveat and setting.plan.epochs * problem.n <= 10**8):
            steps = setting.plan.schedule
            values = setting.parameters | {"eta": steps.eta, "lam": steps.lam, "rho": steps.rho}
            typed = TypedSetting(claim, {name: values[name] for name in claim.parameters}, steps, setting.plan.order)
            drawn = sampled(problem, typed, seed=seed, refutable=not caveat, horizons=horizons, track=track)
            estimate = Estimate(drawn.curve, drawn.engine, drawn.low, drawn.high, drawn.seeds, drawn.reach)
            above, clear = drawn.outcome == "refuted", drawn.outcome in ("holds", "survived")
            if drawn.outcome == "survived":
                passing = "survived"
                notes.append(drawn.note)
    assert estimate is not None

    value, ratio = estimate.value, estimate.value / bound if bound > 0 else math.nan
    if comparison.outcome != "unaffordable":
        value, ratio, clear = (max(float(comparison.value), 0.0), comparison.ratio, comparison.outcome == "within")
    verdict: Verdict = passing if clear else "refuted" if above and not caveat else "inconclusive"
    if verdict == "inconclusive":
        notes.append(_why_undecided(comparison, estimate, bound, caveat))
    elif verdict == "refuted":
        notes.append(
            "Violated "
            + ("by a lower confidence bound at level 1e-12." if estimate.seeds else "in interval arithmetic.")
        )
    elif caveat and not track:
        notes.append(f"Note that {caveat}.")
    with np.errstate(all="ignore"):
        shares = [float(term.floats(setting.values(FLOATS)) / np.float64(bound)) for term in claim.terms]
    interval = (
        None if estimate.low is None or estimate.high is None else (float(estimate.low[-1]), float(estimate.high[-1]))
    )
    result = CheckResult(
        claim,
        problem.name,
        verdict,
        " ".join(notes),
        value,
        bound,
        ratio,
        "sampled" if estimate.seeds else "exact",
        estimate.engine,
        estimate.seeds,
        interval,
        setting,
        certificate,
        shares,
        error_plot(claim, problem.name, setting, horizons, estimate),
    )
    return result, max(reach, estimate.reach)


def _why_undecided(comparison: rigorous.Comparison, estimate: Estimate, bound: float, caveat: str | None) -> str:
    if comparison.outcome == "tight":
        return "The bound is tight: value and bound agree to 40 digits."
    if caveat and not estimate.value <= bound:
        return f"The value is above the bound, but {caveat}. `falsify` looks for a certified instance."
    if estimate.seeds and math.isfinite(estimate.value):
        return (
            f"{estimate.seeds:,} seeds do not decide. A smaller problem, or a quadratic one, gets an exact expectation."
        )
    needs = "fewer epochs or components, and a method in plain arithmetic"
    return f"In float64 the value is not below the bound. Confirming that in intervals needs {needs}."


def _on_ball(
    claim: Claim, problem: Problem, choices: Choices, seed: int, progress: Callable[[float], None]
) -> CheckResult:
    """Constants that exist only on a ball: it grows until the runs stay inside."""
    radius, reach = 1e-6, math.inf
    for _ in range(5):
        setting, certificate = settle(claim, problem, problem.on_ball(radius), choices)
        result, reach = _assess(claim, problem, setting, certificate, seed, progress)
        assert certificate.radius is not None
        if reach * (1 + 1e-9) <= certificate.radius:
            ball = f"the ball of radius {float(certificate.radius):.3g} on which the constants hold"
            inside = f"Every run stayed within {reach:.3g} of the start, inside {ball}."
            return replace(result, note=f"{result.note} {inside}".strip())
        if not reach < 1e100:
            break
        radius = 1.25 * reach
    raise Inapplicable("its constants exist only on a ball, and the run leaves every ball that was tried")


def check(
    claim: ClaimLike,
    problem: ProblemLike,
    *,
    epochs: int = 100,
    eta: Real | str | None = None,
    beta: Real | str | None = None,
    ratio: Real | str | None = None,
    schedule: str | Schedule | None = None,
    set: Mapping[str, Real | str] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> CheckResult:
    """By default at the boldest step and ratio that the claim allows, and the best certified constants."""
    claim, problem = load_claim(claim), load_problem(problem)
    choices = Choices.read(claim, epochs, schedule, {"eta": eta, "beta": beta, "r": ratio, **(set or {})})
    try:
        with progress_bar("checking", 1, progress) as advance:
            if claim.game == problem.game:
                missing = [name for name in claim.assume if problem.certificate.failure(name)]
                if missing and not any(map(problem.on_ball(1).failure, missing)):
                    return _on_ball(claim, problem, choices, seed, advance)
            return _assess(claim, problem, *settle(claim, problem, problem.certificate, choices), seed, advance)[0]
    except Inapplicable as reason:
        return CheckResult(claim, problem.name, "inapplicable", f"{str(reason)[0].upper()}{str(reason)[1:]}.")
