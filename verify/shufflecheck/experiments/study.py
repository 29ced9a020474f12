"""Tuning every arm on an equal budget, then running it on seeds that tuning never saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel

from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck_problems.rational import Array


class Setting(NamedTuple):
    """Everything about one run but its seed."""

    method: str
    epochs: int
    lr: float = 0.0
    """The first epoch's step on a full batch: η₁·b/n."""
    order: str = "rr"
    schedule: str = "constant"
    beta: float = 0.5
    ratio: float = 1.0
    batch: int = 1

    @property
    def tail(self) -> int:
        """A run is scored by its mean over this many last epochs; one iterate would be mostly noise."""
        return math.ceil(self.epochs / 10)


class Curves(BaseModel):
    """One run: each measure at the start and after each epoch. None is not finite, or not measured."""

    measures: dict[str, list[float | None]]


class Trainer(Protocol):
    @property
    def key(self) -> str:
        """Spells out the problem."""

    @property
    def objective(self) -> str:
        """The measure that tuning makes small."""

    def __call__(self, setting: Setting, seed: int, tuning: bool) -> Curves:
        """While `tuning`, only the objective's tail is read."""


@dataclass(frozen=True)
class Arm:
    """A method as it is compared. The search for its step begins at both ends of `steps`."""

    label: str
    setting: Setting
    steps: tuple[float, float]
    confined: bool = False
    """Whether the search stays between those ends."""
    ratios: tuple[float, ...] = (1.0,)
    """In a game, each gets a search of its own."""


@dataclass(frozen=True)
class Size:
    epochs: int
    seeds: int
    trials: int
    """How many steps each arm tries."""
    tuning_seeds: int


@dataclass(frozen=True)
class Outcome:
    arm: Arm
    setting: Setting
    tried: dict[Setting, float]
    """Each setting's mean score on the tuning seeds."""
    measures: dict[str, Array]
    """One row for each reported seed."""
    scores: Array

    @property
    def at_edge(self) -> bool:
        """Whether a better step, or a larger ratio, may lie beyond those tried."""
        steps = [setting.lr for setting in self.tried if setting.ratio == self.setting.ratio]
        largest_ratio = len(self.arm.ratios) > 1 and self.setting.ratio == max(self.arm.ratios)
        return largest_ratio or self.setting.lr in (min(steps), max(steps))


def draw_seeds(seed: int, count: int, *, tuning: bool) -> list[int]:
    """Odd for tuning and even for reporting, so that the two never meet."""
    drawn = np.random.SeedSequence([seed, tuning]).generate_state(count)
    return [2 * int(number) + tuning for number in drawn]


def next_step(scores: Mapping[float, float], arm: Arm) -> float:
    """Outwards, by growing factors, while the best step is at an end; then halve the wider gap beside it."""
    if len(scores) < 2:
        return arm.steps[len(scores)]
    steps = sorted(scores)
    best = min(steps, key=scores.__getitem__)
    place = steps.index(best)
    neighbours = [steps[i] for i in (place - 1, place + 1) if 0 <= i < len(steps)]
    if len(neighbours) == 1 and not arm.confined:
        step = best * min(max((best / neighbours[0]) ** 1.5, 0.1), 10)
    else:
        step = math.sqrt(best * max(neighbours, key=lambda other: abs(math.log(other / best))))
    return next((short for digits in range(1, 16) if (short := float(f"{step:.{digits}e}")) not in scores), step)


def _numbers(runs: Sequence[Curves], measure: str) -> Array:
    values = np.array([run.measures[measure] for run in runs], dtype=float)
    return np.where(np.isfinite(values), values, np.inf)


def _scores(runs: Sequence[Curves], objective: str, setting: Setting) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(_numbers(runs, objective)[:, -setting.tail :].mean(axis=1))


class Study:
    def __init__(self, trainer: Trainer, size: Size, seed: int, runner: Runner) -> None:
        self._trainer, self._size, self._seed, self._runner = trainer, size, seed, runner

    def _run(self, settings: Sequence[Setting], *, tuning: bool, title: str) -> dict[Setting, list[Curves]]:
        count = self._size.tuning_seeds if tuning else self._size.seeds
        seeds, distinct = draw_seeds(self._seed, count, tuning=tuning), list(dict.fromkeys(settings))
        cells = [
            Cell(
                f"{setting.method} with step {setting.lr:g}, seed {seed}",
                partial(self._trainer, setting, seed, tuning),
                Curves,
                f"experiment {self._trainer.key} {setting} {seed}",
            )
            for setting in distinct
            for seed in seeds
        ]
        results = self._runner.run(cells, title)
        # With a run missing, the budgets would be unequal and the seeds unpaired.
        if crashes := [str(result) for result in results if isinstance(result, Crash)]:
            raise RuntimeError(f"{len(crashes)} of {len(cells)} runs crashed, the first being {crashes[0]}")
        return {setting: results[i * count : (i + 1) * count] for i, setting in enumerate(distinct)}

    def _tune(self, arms: Sequence[Arm]) -> dict[Arm, dict[Setting, float]]:
        searches = [replace(arm, setting=arm.setting._replace(ratio=r)) for arm in arms for r in arm.ratios]
        steps: dict[Arm, dict[float, float]] = {search: {} for search in searches}
        known: dict[Setting, float] = {}
        for trial in range(1, self._size.trials + 1):
            wanted = {arm: arm.setting._replace(lr=next_step(steps[arm], arm)) for arm in steps}
            new = [setting for setting in wanted.values() if setting not in known]
            title = f"tuning, trial {trial} of {self._size.trials}"
            for setting, runs in self._run(new, tuning=True, title=title).items():
                known[setting] = float(_scores(runs, self._trainer.objective, setting).mean())
            for arm, setting in wanted.items():
                steps[arm][setting.lr] = known[setting]
        return {
            arm: {
                setting._replace(lr=lr): score
                for setting in (arm.setting._replace(ratio=r) for r in arm.ratios)
                for lr, score in sorted(steps[replace(arm, setting=setting)].items())
            }
            for arm in arms
        }

    def run_groups(self, groups: Mapping[str, Sequence[Arm]]) -> dict[str, list[Outcome]]:
        """All at once, so that what two figures share is run once."""
        outcomes = self.run([arm for arms in groups.values() for arm in arms])
        return {title: [outcomes[arm] for arm in arms] for title, arms in groups.items()}

    def run(self, arms: Sequence[Arm]) -> dict[Arm, Outcome]:
        tried = self._tune(arms)
        best = {arm: min(scores, key=scores.__getitem__) for arm, scores in tried.items()}
        runs = self._run(list(best.values()), tuning=False, title="the reported runs")
        return {
            arm: Outcome(
                arm,
                setting,
                tried[arm],
                {name: _numbers(runs[setting], name) for name in runs[setting][0].measures},
                _scores(runs[setting], self._trainer.objective, setting),
            )
            for arm, setting in best.items()
        }
