"""Which region gets the next round. Every region gets a quick one first. After that, every other round starts afresh in
the regions in turn, and the rest go on from the best candidate of the region whose ratio is rising fastest.

A round is planned from the results of all but the latest few before it. So several can run at once, and the search is
the same however many processes make it."""

from dataclasses import dataclass

from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.extremes import EXTREMES
from shufflecheck.search.regions import Region, Run
from shufflecheck.search.sides import WORST_SCORE

_FIRST_TRIALS, _QUICK_TRIALS, _TRIALS = 100, 150, 400
_MOST_EFFORT = 64
_COMPILES_FROM = 6
_LAPS_FOR_THE_BARREN = 4
_PROVER_FROM, _PROVER_EVERY = 8, 12


@dataclass(frozen=True)
class Task:
    index: int
    region: Region
    trials: int
    effort: int = 1
    """It multiplies what one trial may cost."""
    start: Candidate | None = None
    compiles: bool = True
    """Loading the compiler takes longer than most searches do, and quadratics seldom need it."""

    @property
    def quick(self) -> bool:
        """Whether it is a region's first round."""
        return self.trials <= _QUICK_TRIALS


@dataclass(frozen=True)
class ProverTask:
    index: int
    first: bool


@dataclass
class _Progress:
    """In one region."""

    region: Region
    promise: float = WORST_SCORE
    candidate: Candidate | None = None
    effort: int = 1
    rise: float = 0.0
    """What one more round is expected to add to the promise."""
    barren: bool = False

    @property
    def urgency(self) -> float:
        """The share of the way to a violation that this would cover."""
        return self.rise / (abs(self.promise) + 0.1)


def lag(index: int) -> int:
    """How many of the rounds before this one may be unfinished when it is planned."""
    return 3 + index // 16


class Allocation:
    def __init__(self, regions: list[Region], *, use_prover: bool) -> None:
        self._use_prover = use_prover
        self._progress = [_Progress(region) for region in regions]
        self._fresh_rounds = 0

    def task(self, index: int) -> Task | ProverTask:
        """Call it once for each index, in order."""
        if self._use_prover and index % _PROVER_EVERY == _PROVER_FROM:
            return ProverTask(index, first=index == _PROVER_FROM)
        regions = len(self._progress)
        rising = max(self._progress, key=lambda progress: progress.urgency)
        if self._fresh_rounds >= regions and index % 2 and rising.urgency > 1e-3:
            rising.rise /= 4
            return Task(index, rising.region, _TRIALS, rising.effort, rising.candidate)
        lap, place = self._next_place()
        region = self._progress[place].region
        if lap == 0:
            trials = _FIRST_TRIALS if index < len(EXTREMES) else _QUICK_TRIALS
            effort = 2 if region.regime.run is Run.SAMPLED else 1
            return Task(index, region, trials, effort, compiles=index >= _COMPILES_FROM or not region.family.quadratic)
        larger = (lap + place) % 2 and region.regime.run is not Run.BRIEF
        return Task(index, region, _TRIALS, effort=8 if larger else 1)

    def _next_place(self) -> tuple[int, int]:
        """The lap, and the place in it. Most laps pass over a region in which the claim has covered nothing."""
        while True:
            lap, place = divmod(self._fresh_rounds, len(self._progress))
            self._fresh_rounds += 1
            if lap % _LAPS_FOR_THE_BARREN == 0 or not self._progress[place].barren:
                return lap, place

    def record(self, task: Task, promise: float, candidate: Candidate | None, *, cramped: bool) -> None:
        """`cramped` says that the best trial cost nearly as much as one may."""
        progress = next(progress for progress in self._progress if progress.region == task.region)
        progress.barren = candidate is None and progress.candidate is None
        if candidate is None:
            return
        if task.start is not None:
            progress.rise += min(max(promise - progress.promise, 0.0), 3.0)
        elif promise > progress.promise + 1e-3:
            # A tight bound is attained in many regions, and little lies just beyond those points.
            attained = abs(promise) < 1e-4
            progress.rise = max(progress.rise, 0.02 if attained else 0.3)
        if promise > progress.promise or task.start == progress.candidate:
            progress.promise, progress.candidate, progress.effort = promise, candidate, task.effort
            if cramped and task.effort < _MOST_EFFORT:
                progress.effort *= 2
                # A long noisy run shows its bias only at a size that few trials can afford.
                progress.rise += 0.5 if task.region.regime.run is Run.SAMPLED else 0.1
