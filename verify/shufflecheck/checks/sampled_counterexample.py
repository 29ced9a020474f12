"""A counterexample that rests on sampled runs: making one, its file, and checking that file again.

The assumptions and the requirements are checked exactly, as for any counterexample. Only the comparison of the two
means is statistical. The file names the number of runs, and the attempt, which fixes the level. The attempt and the
instance together fix the seed."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
from pydantic import Field, StrictInt

from shufflecheck.checks.sampled import seconds_of_a_run
from shufflecheck.checks.sampled_runs import SampledRuns
from shufflecheck.display import Displayed
from shufflecheck.files import validated
from shufflecheck.kernel.counterexample import require_covered
from shufflecheck.kernel.counterexample_file import StoredInstance, file_text, instance_fields, problem_and_setting
from shufflecheck.kernel.sampled import level_of, seed_of
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, time_limit
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.replayed import claim_lines, setting_lines
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_problems.stored import problem_data
from shufflecheck_reports.schema import Block, Code, Text, Verdict
from shufflecheck_reports.text import number

MAX_RUNS = 10**6
MAX_ATTEMPTS = 10**6
MAX_SECONDS = 600
"""Of a file's runs, as estimated from their sizes."""
_FIRST_RUNS = 8
_NOT_OF_THE_INSTANCE = ("format", "version", "name", "found", "engine", "attempt", "runs")
_PROSE = ("title", "source", "about")


class _File(StoredInstance):
    engine: Literal["sampled"]
    attempt: StrictInt = Field(ge=1, le=MAX_ATTEMPTS)
    runs: StrictInt = Field(ge=1, le=MAX_RUNS)


@dataclass(frozen=True)
class SampledCounterexample:
    problem: Problem
    setting: Setting
    attempt: int
    runs: int
    value: float
    """The mean of the runs."""
    bound: float
    evidence = "sampled"

    @property
    def claim(self) -> Claim:
        return self.setting.claim

    @property
    def level(self) -> float:
        return level_of(self.attempt)

    @property
    def ratio(self) -> float:
        return self.value / self.bound if self.bound > 0 else math.inf

    def figures(self) -> dict[str, float | None]:
        found = {"value": self.value, "bound": self.bound, "ratio": self.ratio}
        return {name: figure if math.isfinite(figure) else None for name, figure in found.items()}

    def text(self) -> str:
        return (
            f"{self.claim.text.quantity} ≈ {number(self.value)} > {number(self.bound)} = bound "
            f"(sampled: {self.runs:,} runs, a lower confidence bound at level {self.level:.2g})"
        )

    def file_text(self) -> str:
        fields = {**instance_fields(self.problem, self.setting), "found": self.figures()}
        return file_text(
            _File.model_validate({**fields, "engine": "sampled", "attempt": self.attempt, "runs": self.runs})
        )


def why_not_sampled(problem: Problem, setting: Setting) -> str | None:
    """Why no number of runs could refute the claim here; None if some could."""
    return SampledRuns(problem, setting, 0, long=False).why_never_above()


def _seed(attempt: int, data: dict[str, object]) -> int:
    """From the data of a file as it stands, so that no later default changes it. Its prose may be edited."""
    instance = {key: value for key, value in data.items() if key not in _NOT_OF_THE_INSTANCE}
    claim = cast(dict[str, object], data["claim"])
    instance["claim"] = {key: value for key, value in claim.items() if key not in _PROSE}
    return seed_of(attempt, instance)


def _runs(problem: Problem, setting: Setting, seed: int) -> SampledRuns:
    """Raises `Inapplicable` unless runs can be evidence."""
    runs = SampledRuns(problem, setting, seed, long=seconds_of_a_run(problem, setting) > 1e-3 or None)
    if reason := runs.why_never_above():
        raise Inapplicable(reason)
    return runs


def _found(problem: Problem, setting: Setting, attempt: int, runs: SampledRuns) -> SampledCounterexample:
    with np.errstate(all="ignore"):
        value = float(np.where(np.isnan(runs.quantity), np.inf, runs.quantity).mean())
        return SampledCounterexample(problem, setting, attempt, len(runs), value, float(runs.bound.mean()))


def refute_by_sampling(
    problem: Problem, setting: Setting, *, attempt: int, seconds: float = 20.0
) -> SampledCounterexample | None:
    """One search numbers its attempts 1, 2, ..., and uses each number once. Then, if the claim is true, the chance that
    any of them refutes it is at most `kernel.sampled.REFUTING_LEVEL`."""
    if not 1 <= attempt <= MAX_ATTEMPTS:
        raise InputError(f"attempts are numbered from 1 to {MAX_ATTEMPTS:,}")
    with suppress(Inapplicable, OutOfTime), time_limit(seconds):
        require_covered(problem, setting)
        data = StoredInstance.model_validate(instance_fields(problem, setting)).model_dump(mode="json")
        runs, count = _runs(problem, setting, _seed(attempt, data)), _FIRST_RUNS
        while count <= min(MAX_RUNS, MAX_SECONDS / seconds_of_a_run(problem, setting)):
            runs.extend(count)
            if runs.above(level_of(attempt)):
                return _found(problem, setting, attempt, runs)
            if not runs.promising:
                break
            count += count // 2
    return None


@dataclass(frozen=True, repr=False)
class ReplayedSample(Displayed):
    instance: SampledCounterexample
    verdict: Verdict = "refuted"
    searched = "The assumptions and the requirements were re-checked exactly, and the runs were made again."

    @property
    def claim(self) -> Claim:
        return self.instance.claim

    @property
    def ratio(self) -> float:
        return self.instance.ratio

    @property
    def counterexample(self) -> str:
        return self.instance.file_text()

    def _lines(self) -> list[str]:
        stored = [f"{key}: {value}"[:400] for key, value in problem_data(self.instance.problem).items()]
        return [*stored, *setting_lines(self.instance.setting)]

    def as_json(self) -> dict[str, object]:
        found = self.instance
        parameters = {name: float(value) for name, value in found.setting.values.items()}
        return {
            "claim": self.claim.name,
            "verdict": self.verdict,
            "evidence": found.evidence,
            "level": found.level,
            "runs": found.runs,
            "ratio": found.figures()["ratio"],
            "checked": claim_lines(self.claim),
            "instance": {**found.figures(), "parameters": parameters, "formulas": self._lines()},
            "searched": self.searched,
        }

    def blocks(self) -> list[Block]:
        return [
            Text(text=f"{self.verdict} (sampled): {self.claim.title}"),
            Code(text="\n".join(claim_lines(self.claim))),
            Code(text="\n".join([*self._lines(), self.instance.text()])),
            Text(text=self.searched),
        ]


def replay_sampled(data: dict[str, object]) -> ReplayedSample:
    try:
        stored = validated(_File, data)
        problem, setting = problem_and_setting(stored)
        require_covered(problem, setting)
        runs = _runs(problem, setting, _seed(stored.attempt, data))
        if stored.runs * seconds_of_a_run(problem, setting) > MAX_SECONDS:
            raise Inapplicable(f"its runs would take more than {MAX_SECONDS} s")
        runs.extend(stored.runs)
        if not runs.above(level_of(stored.attempt)):
            raise Inapplicable(f"{stored.runs:,} runs do not show that the mean is above the bound")
    except (Inapplicable, InputError) as reason:
        raise InvalidEvidence(f"this is not a counterexample: {reason}") from None
    return ReplayedSample(_found(problem, setting, stored.attempt, runs))
