"""The verdict on one problem, in one order.

Float64 goes first, and only says where to look. `holds` and `refuted` need an enclosure of both sides, or a valid
confidence bound. Where float64 sees no violation and neither is affordable, the verdict is `survived`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from flint import arb

from shufflecheck.checks.verdict import Verdict
from shufflecheck.engines.choice import MAX_SECONDS, Chooser, Estimate, Over
from shufflecheck.engines.curves import is_random
from shufflecheck.kernel.counterexample import Comparison
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge
from shufflecheck_problems.rational import Array

EXACT_SECONDS = 12.0
"""Past this estimated cost, an expectation is sampled."""
_PATH_SECONDS = 0.5
"""What it is worth to follow runs in intervals, only to turn `survived` into `holds`."""
_CLEAR = 1e-6
_TINY = 1e-20
"""Below this, a bound is where float64 stalls or cancels."""


@dataclass(frozen=True)
class Curve:
    """Both sides at several horizons, or a lemma's at several t."""

    ticks: Sequence[int]
    values: Array
    bounds: Array | None = None
    low: Array | None = None
    high: Array | None = None


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    note: str
    value: float
    bound: float
    ratio: float
    engine: str
    t: int | None = None
    """Where a lemma came closest to failing. The figures are for that t."""
    curve: Curve | None = None
    seeds: int = 0
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Question:
    problem: Problem
    setting: Setting
    ticks: Sequence[int] | None
    """The values of a lemma's t."""
    caveat: str | None
    """Why a violation would not refute the claim."""
    patience: float = 1.0
    """Scales the time that is spent only to establish `holds`."""

    @property
    def over(self) -> Over:
        return None if self.ticks is None else ("t", self.ticks)

    @property
    def about_the_run(self) -> bool:
        """Whether an assumption speaks of the run."""
        return any(inequality.on_the_run for inequality in self.setting.claim.inequalities)

    @property
    def random(self) -> bool:
        setting = self.setting
        return is_random(self.problem, setting.plan) or (setting.order.random and not setting.claim.symmetric)


def excess(values: Array, bounds: Array) -> Array:
    """By how much each value is above its bound, from −1 to 1. A run that left float64's range counts as 1."""
    with np.errstate(all="ignore"):
        sizes = np.abs(values) + np.abs(bounds)
        # Where both sides of a lemma have shrunk to rounding, their ratio means nothing.
        floor = 1e-9 * np.max(sizes, where=np.isfinite(sizes), initial=1e-291) if len(sizes) > 1 else 1e-300
        return np.asarray(np.nan_to_num((values - bounds) / (sizes + floor), nan=1.0))


def _ratio(value: float, bound: float) -> float:
    return value / bound if bound > 0 else math.nan


def _why_not_exact(question: Question) -> str:
    chooser = Chooser(question.problem, question.setting, question.over)
    chooser.estimate(EXACT_SECONDS)
    return "; ".join(f"for {engine}, {reason}" for engine, reason in chooser.reasons.items())


def no_engine(question: Question) -> TooLarge:
    return TooLarge(f"no engine can take this run: {_why_not_exact(question)}")


def _estimated(question: Question, horizons: Sequence[int]) -> tuple[Estimate, Curve | None] | None:
    """The sides that decide, and those to draw."""
    problem, setting = question.problem, question.setting
    seconds = EXACT_SECONDS if question.random else math.inf
    if question.ticks is None and len(horizons) > 1:
        # A quantity may have no value at an earlier horizon.
        with suppress(Undefined, TooLarge):
            if drawn := Chooser(problem, setting, ("T", horizons)).estimate(seconds):
                last = Estimate(drawn.values[-1:], drawn.bounds[-1:], drawn.engine)
                return last, Curve(horizons, drawn.values, drawn.bounds)
    estimate = Chooser(problem, setting, question.over).estimate(seconds)
    if estimate is None:
        return None
    return estimate, Curve(question.ticks or [setting.T], estimate.values, estimate.bounds)


def _enclosed(question: Question, clear: bool) -> tuple[list[Comparison], str] | None:
    chooser = Chooser(question.problem, question.setting, question.over)
    if (clear or question.caveat) and not question.about_the_run:
        found = chooser.enclose(EXACT_SECONDS * question.patience, for_paths=_PATH_SECONDS * question.patience)
        # An error bound that is too wide shows that float64 cannot be believed.
        if found is None or found[0][0].evidence.engine != "moments" or all(c.within or c.above for c in found[0]):
            return found
    found = chooser.enclose()
    if found is None and question.about_the_run:
        raise Inapplicable("an assumption speaks of the run, and it cannot be tested on every path at this size")
    return found


def _by_the_kernel(question: Question, comparison: Comparison, t: int | None) -> bool:
    """Whether balls, and not only float64's error bounds, show a violation."""
    setting = question.setting if t is None else question.setting.with_values(t=t)
    if comparison.evidence.bits > 53:
        return True
    found = Chooser(question.problem, setting).enclose(MAX_SECONDS, bounded=False)
    return found is not None and found[0][0].above


def _closeness(comparison: Comparison) -> tuple[bool, bool, bool, float]:
    """A violation comes first, then what is undecided, then a tie, and then the nearest miss."""
    value, bound = arb(comparison.value), arb(comparison.bound)
    nearness = float(np.nan_to_num(float((value - bound) / (abs(value) + abs(bound))), nan=-1))
    return comparison.above, not (comparison.within or comparison.tight), not comparison.within, nearness


def _from_enclosures(question: Question, comparisons: list[Comparison], engine: str) -> Finding | None:
    """None if they do not decide, and are not known to be tied."""

    at = max(range(len(comparisons)), key=lambda at: _closeness(comparisons[at]))
    worst, t = comparisons[at], None if question.ticks is None else question.ticks[at]
    finding = Finding("holds", "", float(worst.value), float(worst.bound), worst.ratio, engine, t)
    if worst.within:
        return finding
    if worst.tight:
        return replace(finding, verdict="survived", note="The bound is tight: both sides agree to 60 digits.")
    if worst.above and question.caveat:
        return replace(finding, verdict="inconclusive", note=_caveat_note(question.caveat))
    if worst.above and _by_the_kernel(question, worst, t):
        return replace(finding, verdict="refuted", note="Violated in interval arithmetic.")
    return None


def _caveat_note(caveat: str) -> str:
    return f"The value is above the bound, but {caveat}. `falsify` looks for a certified instance."


def _from_floats(question: Question, estimate: Estimate) -> Finding:
    at = int(np.argmax(excess(estimate.values, estimate.bounds)))
    value, bound = float(np.nan_to_num(estimate.values[at], nan=math.inf, posinf=math.inf)), float(estimate.bounds[at])
    t = None if question.ticks is None else question.ticks[at]
    needs = "fewer epochs or components, and a method in plain arithmetic"
    if not question.problem.rigorous:
        needs = "a problem whose gradients are not code"
    verdict: Verdict = "survived"
    note = f"In float64 the value is below the bound. Establishing that in intervals needs {needs}."
    if not value < bound - _CLEAR * abs(bound) and not (t is not None and abs(value - bound) < _TINY):
        verdict = "inconclusive"
        note = f"In float64 the value is not below the bound. Confirming that in intervals needs {needs}."
        if np.isnan(estimate.values[at]):
            note = "In float64 the run has no value: it overflows, or it divides 0 by 0, as g/norm(g) may."
        elif question.caveat and not value <= bound:
            note = _caveat_note(question.caveat)
    return Finding(verdict, note, value, bound, _ratio(value, bound), estimate.engine, t)


def _from_samples(question: Question, horizons: Sequence[int], seed: int, progress: Callable[[float], None]) -> Finding:
    from shufflecheck.checks.sampled import sampled

    claim, ticks = question.setting.claim, question.ticks
    drawn = sampled(
        question.problem,
        question.setting,
        seed=seed,
        refutable=not question.caveat,
        horizons=horizons if claim.named_quantity and not claim.lemma else (),
        ticks=None if ticks is None else range(ticks[0], ticks[-1] + 1),
        progress=progress,
    )
    note = drawn.note
    if drawn.outcome == "inconclusive" and question.caveat and not drawn.value <= drawn.bound:
        note = _caveat_note(question.caveat)
    curve = Curve(horizons, drawn.curve, None, drawn.low, drawn.high) if len(drawn.curve) else None
    figures = drawn.value, drawn.bound, _ratio(drawn.value, drawn.bound)
    return Finding(drawn.outcome, note, *figures, drawn.engine, drawn.t, curve, drawn.seeds, drawn.interval)


def find(
    question: Question,
    horizons: Sequence[int] = (),
    *,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Finding:
    """`horizons` are those to draw."""
    estimate, curve = _estimated(question, horizons) or (None, None)
    in_floats = None if estimate is None else _from_floats(question, estimate)
    clear = in_floats is not None and in_floats.verdict == "survived"
    enclosed = None
    if in_floats is not None:
        enclosed = _enclosed(question, clear and (question.ticks is not None or abs(in_floats.bound) > _TINY))
    elif question.about_the_run:
        enclosed = _enclosed(question, clear=False)
    if enclosed is not None and (finding := _from_enclosures(question, *enclosed)) is not None:
        return replace(finding, curve=curve)
    if in_floats is not None:
        short = question.setting.ticks * question.problem.n <= 10**8
        if clear or question.caveat or not question.random or not short:
            return replace(in_floats, curve=curve)
    if not question.random:
        raise no_engine(question)
    finding = _from_samples(question, horizons, seed, progress)
    if finding.verdict == "survived" and in_floats is None:
        return replace(finding, note=f"{finding.note} It has no exact expectation: {_why_not_exact(question)}.")
    return finding
