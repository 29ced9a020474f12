"""Making a trial small enough for a person to check: the least dimension, the fewest kinds, and round numbers."""

import math
from collections.abc import Iterator
from contextlib import suppress

from shufflecheck.language.deadline import OutOfTime
from shufflecheck.search import space
from shufflecheck.search.coordinates import Candidate, Coordinate
from shufflecheck.search.trial import Judge, Trial

_PLAIN_MARGIN = math.log(1.1)
_SAMPLED_MARGIN = math.log(3)
_PASSES = 4
_FEW_STEPS = 5000


def goal(trial: Trial) -> float:
    """The score that must be kept. A sample needs a wide margin to show a violation."""
    if trial.score <= 0:
        return trial.score - 5e-4
    if trial.sampled:
        return min(0.9 * trial.score, _SAMPLED_MARGIN)
    return min(0.7 * trial.score, _PLAIN_MARGIN)


def _variants(candidate: Candidate, name: str, value: float) -> Iterator[Candidate]:
    """The change alone, and with what often has to follow a smaller size."""
    changed = candidate | {name: value}
    yield changed
    if name not in ("T", "n") or value >= candidate[name]:
        return
    factor, start = candidate[name] / value, candidate.get("start", 0)
    if candidate.get("step", 1) < 1:
        yield changed | {"step": min(1.0, candidate["step"] * factor)}
    if name == "n" and candidate.get("share", 0.5) < 0.5:
        yield changed | {"share": min(0.5, candidate["share"] * factor)}
    if name == "T" and candidate.get("loose L", 1) > 1:
        yield changed | {"loose L": max(1.0, candidate["loose L"] / factor)}
    if name == "T" and 0 < abs(start) < 1:
        yield changed | {"start": math.copysign(abs(start) ** (1 / factor), start)}


def _keeps(trial: Trial | None, before: Trial, least: float) -> bool:
    """An exact expectation is never given up for a sample, nor moments for a long run that goes step by step."""
    if trial is None or trial.score < least or trial.sampled > before.sampled:
        return False
    return before.sampled or trial.steps <= max(before.steps, _FEW_STEPS)


def _in_a_smaller_family(judge: Judge, trial: Trial, least: float) -> Trial:
    for family in trial.family.smaller():
        coordinates = space.coordinates(judge.demands, family)
        candidate = {name: trial.candidate.get(name, coordinate.plain[0]) for name, coordinate in coordinates.items()}
        smaller = judge(family, candidate)
        if smaller is not None and _keeps(smaller, trial, least):
            return _in_a_smaller_family(judge, smaller, least)
    return trial


def _with_a_simpler_value(judge: Judge, trial: Trial, name: str, coordinate: Coordinate, least: float) -> Trial:
    for value in dict.fromkeys(coordinate.simpler(trial.candidate[name])):
        if value == trial.candidate[name] or judge.spent >= 1:
            break
        for candidate in _variants(trial.candidate, name, value):
            simpler = judge(trial.family, candidate)
            if simpler is not None and _keeps(simpler, trial, least):
                return simpler
    return trial


def _with_fewer_steps(judge: Judge, trial: Trial, least: float) -> Trial:
    """A run that goes step by step is costly to confirm, so n and T share the margin before anything else uses it."""
    while trial.estimate.peak is not None and trial.candidate["n"] * trial.candidate["T"] > _FEW_STEPS:
        shorter = (trial.candidate | {name: max(trial.candidate[name] * 2 // 3, 1)} for name in ("n", "T"))
        trials = [each for each in (judge(trial.family, candidate) for candidate in shorter) if each is not None]
        steps = trial.candidate["n"] * trial.candidate["T"]
        kept = [each for each in trials if each.score >= least and each.candidate["n"] * each.candidate["T"] < steps]
        if not kept:
            break
        trial = max(kept, key=lambda each: each.score)
    return trial


def shrink(judge: Judge, trial: Trial) -> Trial:
    """As far as the judge's allowance and the time go."""
    least = goal(trial)
    with suppress(OutOfTime):
        trial = _with_fewer_steps(judge, trial, least)
        for _ in range(_PASSES):
            before = trial.candidate
            trial = _in_a_smaller_family(judge, trial, least)
            for name, coordinate in space.coordinates(judge.demands, trial.family).items():
                trial = _with_a_simpler_value(judge, trial, name, coordinate, least)
            if trial.candidate == before:
                break
    return trial
