"""One trial of the search: a genome's value against the bound, in float64."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.checks.setting import Setting
from shufflecheck.engines.enumeration import is_random, path_count, paths
from shufflecheck.engines.exact import Exact
from shufflecheck.first_language import require_first_language, target_of
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.library import Claim
from shufflecheck.methods import Plan
from shufflecheck.methods.formulas import formulas
from shufflecheck.search import witness
from shufflecheck.search.fitting import Fitter, Infeasible, Pins
from shufflecheck.search.genes import Genome
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.piecewise import Piecewise

WORST_SCORE, BEST_SCORE = -700.0, 700.0
SUSPECT = 1e-5
"""A score above this is worth confirming; a smaller margin would not be plainly more than rounding."""
_MOMENT_SECONDS = 0.012
_LAST_EFFORT = 30
_MAX_STEPS = 40_000
_MAX_PATHS = 64


@dataclass(frozen=True)
class Trial:
    genome: Genome
    """As it was run: n, T and β are brought within the requirements and the engines' budget."""
    setting: Setting
    score: float
    """log(value / bound)."""
    headway: float = 1.0
    """How far the last iterate's measure moved from the start's, as a logarithm, up to 1."""
    peak: int | None = None
    """An earlier epoch at which the last iterate was worse, if the run was stepped through."""

    @property
    def promise(self) -> float:
        """A bound on the last iterate is nearly attained by not moving at all. That must not attract
        the search, so a shortfall counts by its size against the headway that was made."""
        return self.score if self.score > SUSPECT else max((self.score - SUSPECT) / self.headway, min(self.score, -0.5))


class Judge:
    """`effort` multiplies what one trial may cost. Trials stop once `allowance` is spent; it is in seconds,
    but estimated from sizes, so that it runs out at the same trial on every machine."""

    def __init__(self, claim: Claim, pins: Pins, *, effort: int = 1, allowance: float = math.inf) -> None:
        require_first_language(claim, "falsify")
        self.effort, self.allowance = effort, allowance
        self.claim, self.pins, self.tried, self.feasible = claim, pins, 0, 0
        self.too_large = 0
        """Instances that fit the claim but no engine."""
        self._fitter = Fitter(claim, pins)
        self._peak: int | None = None
        method = formulas(claim.method)
        self._affine = method.time_invariant_linear and claim.order.name != "flip-flop"

    def _value(self, problem: Piecewise, plan: Plan, effort: int = 1) -> float | None:
        """None if no engine can give it within `effort` times the budget of one trial."""
        self._peak = None
        if self._affine:
            with suppress(Unsupported):
                moments = Exact(problem, plan)
                curvatures = (problem.pieces.at(problem.point[0]).a, getattr(problem, "curvature", 0))
                slopes = [abs(float(curvature)) for curvature in curvatures if curvature]
                # 1 − h rounds to 1 for a step this small, and float64 would show violations that are not there.
                if plan.schedule.eta * min(slopes, default=math.inf) < 1e-11 * problem.n * max(plan.ratio, 1):
                    raise Infeasible
                if (seconds := moments.seconds()) <= effort * _MOMENT_SECONDS:
                    self.allowance -= seconds
                    return float(moments.values(target_of(self.claim), [plan.epochs])[0])
        count = path_count(problem, plan)
        if count > _MAX_PATHS + 0.5 or count * problem.n * plan.epochs > min(effort, 3) * _MAX_STEPS:
            return None
        from shufflecheck.engines.sampling import stepper

        machine, one = stepper(problem, plan), range(1)
        cycles = [np.array(cycle) for cycle in paths(problem, plan)] if is_random(problem, plan) else [None]
        points = np.empty((len(cycles), plan.epochs + 1, problem.d))
        points[:, 0] = problem.start
        for path, cycle in zip(points, cycles, strict=True):
            path[1:] = machine.advance(machine.start(one), one, range(plan.epochs), cycle)[0][0]
        target, steps = target_of(self.claim), plan.schedule.steps(plan.epochs)
        curve = problem.measures(points.reshape(-1, problem.d))[target.measure].reshape(len(cycles), -1).mean(axis=0)
        horizons = np.arange(1, plan.epochs + 1)
        values = target.of(curve, steps, horizons)
        if not target.mean and (peak := int(np.argmax(values * horizons)) + 1) < plan.epochs:
            self._peak = peak
        return float(values[-1])

    def _rounding_floor(self, genome: Genome, problem: Piecewise) -> float:
        """What float64 may leave of a value that is 0. A minimiser away from 0 costs digits."""
        off_centre = genome["shape"] in ("hill", "free", "flat")
        lengths = [*problem.point, genome["noise"], genome.get("pull", 0), *(problem.knots if off_centre else ())]
        steepness = {"dist_sq": 0, "grad_sq": 2}.get(target_of(self.claim).measure, 1)
        curvature = max(
            genome["scale"] * max(1, genome.get("curvature", 0) * (1 + genome.get("response", 0) ** 2)),
            *map(max, problem.slopes),
        )
        relative = 1e-13 if off_centre and (steepness == 1 or not problem.knots) else 1e-25
        return float(relative * max(abs(float(x)) for x in lengths) ** 2 * curvature**steepness)

    def _fitted(self, genome: Genome) -> tuple[Piecewise, Setting, float]:
        """Shrinks n and T until an engine can afford the instance."""
        size = None
        for _ in range(16):
            problem, setting = self._fitter.fit(genome)
            if target_of(self.claim).measure != "grad_sq" and problem.minimum is None:
                break
            n, epochs = genome["n"], genome["epochs"]
            # If a requirement has undone the shrinking, this is as small as the claim gets.
            smallest, size = size == (n, epochs), (n, epochs)
            value = self._value(problem, setting.plan, _LAST_EFFORT if smallest else self.effort)
            if value is not None and math.isfinite(value):
                return problem, setting, value
            if smallest:
                values = setting.values(FLOATS)
                self.too_large += all(requirement.nearly_holds(values) for requirement in self.claim.require)
                break
            if value is not None:
                # An overflow says nothing: 0 times it is also not a number. A real divergence shows earlier.
                genome["n"], genome["epochs"] = (n, math.isqrt(epochs)) if epochs > 1 else (math.isqrt(n), 1)
            elif not is_random(problem, setting.plan):
                genome["n"] = min(n, _MAX_STEPS // 10)
                genome["epochs"] = max(1, min(epochs, _MAX_STEPS // genome["n"]))
            elif (
                n > 2
                and self._affine
                and genome["shape"] in ("quadratic", "huber")
                and not genome["spread"]
                and not setting.plan.schedule.constant
            ):
                genome["n" if n > epochs else "epochs"] = max(2, max(n, epochs) // 4)
            elif n > 2:
                genome["n"] = max(2, int(n**0.5))
            else:
                fits = {"so": _MAX_STEPS // 4, "iid": 3, "flip-flop": 12}.get(self.claim.order.name, 6)
                genome["epochs"] = min(epochs, fits if problem.knots or not self._affine else max(fits, epochs // 4))
        raise Infeasible

    def admissible(self, genome: Genome) -> Trial | None:
        genome = dict(genome)
        with np.errstate(all="ignore"), suppress(Infeasible, OverflowError, TooLarge, ZeroDivisionError):
            problem, setting, value = self._fitted(genome)
            values = setting.values(FLOATS)
            bound = float(self.claim.bound.floats(values))
            if math.isfinite(bound) and all(requirement.nearly_holds(values) for requirement in self.claim.require):
                value = max(value - self._rounding_floor(genome, problem), 0.0)
                if bound <= 0:
                    return Trial(genome, setting, BEST_SCORE if value > bound else WORST_SCORE)
                score, headway = min(max(float(np.log(value / bound)), WORST_SCORE), BEST_SCORE), 1.0
                if -0.5 < score < 0 and not target_of(self.claim).mean:
                    first = problem.measures(problem.start[None])[target_of(self.claim).measure][0]
                    headway = float(np.clip(np.nan_to_num(abs(np.log(value / first))), 1e-7, 1))
                return Trial(genome, setting, score, headway, self._peak)
        return None

    def __call__(self, genome: Genome) -> Trial | None:
        if self.allowance <= 0:
            return None
        trial = self.admissible(genome)
        self.tried, self.feasible = self.tried + 1, self.feasible + (trial is not None)
        return trial

    def score(self, setting: Setting, trial: Trial) -> float:
        """Of the trial's instance, at other parameters."""
        with np.errstate(all="ignore"), suppress(Infeasible):
            plan = replace(setting.plan, beta=float(setting.plan.beta), ratio=float(setting.plan.ratio))
            value = self._value(witness.instance(self.claim, trial.genome, False), plan, _LAST_EFFORT)
            bound = float(self.claim.bound.floats(setting.values(FLOATS)))
            if value is not None:
                value = math.inf if math.isnan(value) else value
                return float(np.log(value / bound)) if bound > 0 else BEST_SCORE * (1 if value > bound else -1)
        return WORST_SCORE
