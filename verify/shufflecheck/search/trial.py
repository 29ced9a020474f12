"""One trial of the search: a candidate's value against the bound, in float64."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.deadline import check_time
from shufflecheck.language.setting import Inapplicable
from shufflecheck.search import estimates
from shufflecheck.search.adversary import against_the_run
from shufflecheck.search.coordinates import Candidate
from shufflecheck.search.costs import SECONDS_TO_FIT, Size
from shufflecheck.search.demands import Demands
from shufflecheck.search.estimates import Estimate
from shufflecheck.search.estimator import Estimator
from shufflecheck.search.families.base import Family
from shufflecheck.search.fitting import Fit, fit
from shufflecheck.search.regions import AGAINST_THE_RUN
from shufflecheck.search.sides import WORST_SCORE, score_of, without_progress
from shufflecheck_problems.errors import InputError, TooLarge, Unsupported

SUSPECT = 1e-5
"""A score above this is worth confirming. A smaller margin would not be plainly more than rounding."""
_SECONDS_A_TRIAL = 0.008
"""The most, at an effort of 1."""
_LAST_EFFORT = 40
"""For an instance that the requirements allow to be no smaller."""
_HORIZONS = 12
_REMEMBERED = 60
_PRICE_OF_REST, _PRICE_OF_A_SLOW_RISE = 2.0, 1.0
"""The most that a trial's promise loses for want of headway."""
NOT_ADMISSIBLE = (Inapplicable, InputError, ArithmeticError, ValueError)
"""Extreme floats end in the last two. Nothing is concluded from such a trial."""


@dataclass(frozen=True)
class Trial:
    family: Family
    fit: Fit
    estimate: Estimate
    score: float
    """log(value/bound)."""
    headway: float = 1.0
    """How far the quantity fell from what it would be if the method stood still, as a logarithm, up to 1.

    It is negative if the quantity rose. Under a bound that does not fall with time, it is L times all the steps."""

    @property
    def candidate(self) -> Candidate:
        return self.fit.candidate

    @property
    def sampled(self) -> bool:
        return self.estimate.error is not None

    @property
    def steps(self) -> int:
        """How many the kernel would take one by one on a path, to confirm it."""
        if self.estimate.history is None and self.estimate.peak is None:
            return 0
        return Size.of(self.fit.problem, self.fit.setting).steps

    @property
    def promise(self) -> float:
        """Many bounds are nearly attained by not moving at all. That must not attract the search, so a shortfall
        counts by its size against the headway that was made."""
        if self.score > SUSPECT:
            return self.score
        price = _PRICE_OF_REST if self.headway > 0 else _PRICE_OF_A_SLOW_RISE
        return max((self.score - SUSPECT) / abs(self.headway), self.score - price)

    @property
    def enough(self) -> bool:
        """Whether its score needs no more improving. A sample needs a wide margin to show a violation."""
        return self.score >= math.log(3 if self.sampled else 1.5)


@dataclass
class Tally:
    tried: int = 0
    admissible: int = 0
    too_large: int = 0
    """Instances that the claim covers, but that no engine can afford."""
    obstacle: str = ""
    """Why an instance that the claim covers could not be evaluated."""


def _drift(found: Fit) -> float:
    """The relative error that builds up over very many small steps, in which 1 − lr·μ is rounded."""
    values = found.setting.values
    rates = [float(values[name]) for name in ("mu", "mu_pl", "mu1", "mu2") if name in values]
    contraction = values["eta"] * min([found.candidate["scale"], *rates]) / max(values.get("r", 1), 1)
    ticks = min(values["T"], 1 / contraction) if contraction > 0 else values["T"]
    return float(1e-15 * values["n"] * ticks)


class Judge:
    """It allows so many `trials`, or fewer if they are costly. `effort` multiplies what one may cost. With a `seed`,
    the expectation over too many paths is estimated from a sample, which is the same in every trial."""

    def __init__(
        self,
        demands: Demands,
        *,
        trials: float = math.inf,
        effort: int = 1,
        seed: int | None = None,
        compiles: bool = True,
    ) -> None:
        self.demands, self.effort, self.seed = demands, effort, seed
        self.budget = _SECONDS_A_TRIAL * effort * (1 if seed is None else 2)
        self.estimator = Estimator(demands, seed=seed, compiles=compiles)
        self.tally = Tally()
        self.best: Trial | None = None
        self.closest: Trial | None = None
        """By its score alone, and among exact expectations."""
        self._recent: dict[object, Trial | None] = {}
        self._trials, self._seconds = trials, 0.0
        self._allowance = trials * (SECONDS_TO_FIT + self.budget / (3 * math.sqrt(effort)))
        self._claim = self.estimator.claim
        self._without_progress = without_progress(self._claim)

    @property
    def spent(self) -> float:
        """The share of its allowance."""
        return max(self.tally.tried / self._trials, self._seconds / self._allowance)

    def anew(self, trials: int) -> "Judge":
        """With a new allowance."""
        return Judge(self.demands, trials=trials, effort=self.effort, seed=self.seed, compiles=self.estimator.compiles)

    def _evaluated(self, family: Family, candidate: Candidate) -> tuple[Fit, Estimate]:
        """Reduces n and T until an engine can afford the instance."""
        sizes = None
        for _ in range(12):
            found = fit(self.demands, family, candidate, self.effort)
            self._seconds += SECONDS_TO_FIT + (1e-4 * found.setting.T if found.setting.schedule.rules else 0)
            candidate = found.candidate
            # If a requirement has undone the reduction, this is as small as the claim gets.
            smallest, sizes = sizes == (candidate["n"], candidate["T"]), (candidate["n"], candidate["T"])
            try:
                found = self._ordered(found)
                budget = _LAST_EFFORT * _SECONDS_A_TRIAL if smallest else self.budget
                estimate = self.estimator.estimate(found.problem, found.setting, budget)
            except TooLarge:
                estimate = None
            except (Unsupported, Undefined) as error:
                self.tally.obstacle = str(error)
                raise
            if estimate is not None:
                self._seconds += estimate.seconds
                if math.isfinite(estimate.value) and math.isfinite(estimate.bound):
                    return found, estimate
            if smallest:
                self.tally.too_large += estimate is None
                break
            if estimate is None:
                candidate = self.estimator.smaller(family, found, self.budget)
            else:
                # An overflow says nothing. A real divergence shows earlier.
                name = "T" if candidate["T"] > self.demands.sizes["T"][0] else "n"
                candidate = candidate | {name: max(math.isqrt(int(candidate[name])), self.demands.sizes[name][0])}
        raise Inapplicable("no engine can afford it")

    def _ordered(self, found: Fit) -> Fit:
        sign, size = found.candidate.get(AGAINST_THE_RUN), Size.of(found.problem, found.setting)
        if not sign or len(size.shares) == 1 or (seconds := size.interpreted_seconds(1)) > self.budget:
            return found
        self._seconds += seconds
        order = against_the_run(found.problem, found.setting, sign)
        return replace(found, setting=replace(found.setting, order=order))

    def _rounding(self, found: Fit) -> float:
        """What float64 may leave of a value that is 0: the quantity at a point just beside the solution."""
        problem, candidate = found.problem, found.candidate
        with suppress(Unsupported, Undefined):
            solution = problem.solution(False)
            noise = candidate["length"] * max(abs(candidate.get(name, 0)) for name in ("noise", "pull"))
            length = max(np.abs(problem.start).max(), np.abs(solution).max(), noise)
            beside = estimates.standing_still(problem, found.setting, self._claim.quantity, solution, 1e-12 * length)
            cancelled = 0.0
            if self._claim.quantity.words & {"F", "f", "F_xy", "f_xy", "Phi"}:
                at_solution = np.abs(problem.value(problem.kind_starts, solution)).max()
                cancelled = 1e-13 * (at_solution + candidate["scale"] * solution @ solution)
            return float(np.nan_to_num(abs(beside) + cancelled, posinf=0))
        return 0.0

    def _headway(self, found: Fit, estimate: Estimate) -> float:
        frozen, history = self._without_progress, estimate.history
        if frozen is not None and not self._claim.bound.names & {"eta", "T"}:
            # It claims no progress, only stability. What counts is how far the steps could have gone.
            setting = found.setting
            epochs = (1 if self._claim.lemma else setting.T) / (setting.n if self._claim.clock == "steps" else 1)
            return min(max(float(setting.values["eta"]) * epochs * found.curvature, 1e-7), 1.0)
        if frozen is None or (history is None and self._claim.lemma):
            return 1.0
        with suppress(Unsupported, Undefined):
            if history is None:
                still = estimates.standing_still(found.problem, found.setting, frozen, found.problem.start)
            else:
                still = float(history.mean(frozen.floats(history.scope)))
            fall = score_of(still, estimate.value)
            return max(fall, -1.0) if fall < -1e-4 else min(max(fall, 1e-7), 1.0)
        return 1.0

    def _trial(self, family: Family, candidate: Candidate) -> Trial:
        found, estimate = self._evaluated(family, candidate)
        value = estimate.value - (estimate.error or 0)
        if value > estimate.bound:
            value -= self._rounding(found)
        score = score_of(value, estimate.bound) - _drift(found)
        headway = self._headway(found, estimate) if WORST_SCORE < score <= SUSPECT else 1.0
        return Trial(family, found, estimate, score, headway)

    def __call__(self, family: Family, candidate: Candidate) -> Trial | None:
        """None if the claim does not cover the candidate, or no engine can afford it."""
        check_time()
        self.tally.tried += 1
        key = family, tuple(candidate.items())
        if key in self._recent:
            return self._recent[key]
        if len(self._recent) > _REMEMBERED:
            self._recent.clear()
        try:
            with np.errstate(all="ignore"):
                trial = self._recent[key] = self._trial(family, candidate)
        except NOT_ADMISSIBLE:
            self._recent[key] = None
            return None
        self.tally.admissible += 1
        if self.best is None or trial.promise > self.best.promise:
            self.best = trial
        if not trial.sampled and trial.score <= SUSPECT and (self.closest is None or trial.score > self.closest.score):
            self.closest = trial
        return trial

    def at_its_peak(self, family: Family, candidate: Candidate, to_beat: float) -> Trial | None:
        """The trial, or a shorter one if its run was further above the bound earlier on."""
        trial = self(family, candidate)
        if trial is None or self._without_progress is None or self.demands.sizes["T"][0] >= trial.fit.setting.T:
            return trial
        with np.errstate(all="ignore"), suppress(*NOT_ADMISSIBLE):
            score, earlier_by = trial.estimate.peak or self._peak(trial)
            T = trial.fit.setting.T - earlier_by
            if score > max(trial.score, to_beat - 0.3) + 0.01 and self.demands.sizes["T"][0] <= T:
                earlier = self(family, trial.candidate | {"T": T})
                if earlier is not None and earlier.promise > trial.promise:
                    return earlier
        return trial

    def _peak(self, trial: Trial) -> tuple[float, int]:
        """The best score at an earlier horizon of an interpreted run, and by how many ticks that is earlier."""
        history, claim = trial.estimate.history, self._claim
        found = [(WORST_SCORE, 0)]
        if history is None:
            return found[0]
        name = estimates.varying_tick(claim)
        last = int(trial.fit.setting.values[name])
        for tick in range(last - 1, -claim.lemma, -max(last // _HORIZONS, 1)):
            scope = history.scope | {name: np.float64(tick)}
            value, bound = (float(history.mean(side.floats(scope))) for side in (claim.quantity, claim.bound))
            self._seconds += 4e-5
            if math.isfinite(value) and math.isfinite(bound):
                found.append((score_of(value, bound), last - tick))
        return max(found)
