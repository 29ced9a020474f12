"""Runs whose values come with an allowance for rounding.

The allowance is measured, not proved. Each run is made twice. The second time, the start and the parameters are moved
by far more than float64 rounds, and every state is blurred by all the rounding that its steps could have added up to.
The two sides are evaluated on it with errors of their own (`engines/blurring.py`). A run's allowance is a hundred times
the most that all this changes. If the two runs part along the way, float64 cannot follow the method at all, even where
both end with the same value, and no run counts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shufflecheck.engines.blurring import Disturbance
from shufflecheck.engines.machine import NEW
from shufflecheck.engines.machines import machine_for
from shufflecheck.engines.measures import MEASURES
from shufflecheck.engines.permutations import draws_of
from shufflecheck.engines.quantity import Quantity, checkpoints
from shufflecheck.engines.sampling import sample
from shufflecheck.engines.sides import Job, Sides, sides
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.sampled import Side, shown_above, why_never_above, why_runs_say_nothing
from shufflecheck.kernel.sampled_range import Range, proven_range
from shufflecheck.language.arithmetic import FLOATS, Undefined
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, lift

_NUDGE = 1e-11
_RESOLUTION = 1e-15
"""Of the size of the components' gradients: what a gradient may round by."""
_FACTOR = 100
_PARTED = 1e-4
"""Of the distance that a run has come."""
_WATCHED_RUNS = range(2)
_EARLY_EPOCHS = 10
_CURVES = 16


class SampledRuns:
    """Runs 0, 1, ... of one seed. They are made a second time only if their plain values would pass a test."""

    def __init__(
        self, problem: Problem, setting: Setting, seed: int, *, long: bool | None, horizons: Sequence[int] = ()
    ) -> None:
        self._problem, self._setting, self._seed, self.long = problem, setting, seed, long
        self._horizons = horizons
        self._curves: list[Array] = []
        self._clock = Clock(setting.plan, problem.n, setting.ticks)
        self.quantity, self.bound = np.zeros(0), np.zeros(0)
        self.engine = ""
        self._spoilt = False
        """Whether rounding was found to account for all of the excess."""
        self._careful: list[Array] = [np.zeros(0)] * 4
        """The quantity, its allowance, the bound and its allowance."""

    def __len__(self) -> int:
        return len(self.quantity)

    @cached_property
    def ranges(self) -> tuple[Range, Range]:
        claim = self._setting.claim
        quantity, bound = (
            proven_range(side.expr, self._problem, self._setting) for side in (claim.quantity, claim.bound)
        )
        return quantity, bound

    def why_never_above(self) -> str | None:
        """Why no number of runs could show E[quantity] > E[bound]; None if some could."""
        problem, claim = self._problem, self._setting.claim
        reason = why_runs_say_nothing(problem, self._setting)
        return reason or why_never_above(problem, claim.quantity, claim.bound, *self.ranges)

    def why_never_below(self) -> str | None:
        problem, claim = self._problem, self._setting.claim
        reason = why_runs_say_nothing(problem, self._setting)
        return reason or why_never_above(problem, claim.bound, claim.quantity, *self.ranges[::-1])

    def extend(self, count: int) -> None:
        """To so many runs in all."""
        runs, claim = range(len(self), count), self._setting.claim
        if self._horizons and claim.named_quantity and claim.clock == "epochs" and claim.bound.static:
            new = self._by_measures(runs, Quantity(*MEASURES[claim.named_quantity]))
        else:
            new = sides(self._problem, self._setting, runs, seed=self._seed, long=self.long)
        self.quantity, self.bound = np.append(self.quantity, new.quantity), np.append(self.bound, new.bound)
        self.engine = new.engine

    def _by_measures(self, runs: range, quantity: Quantity) -> Sides:
        """A named quantity at all horizons costs no more than at the last."""
        plan, horizons = self._setting.plan, self._horizons
        drawn = sample(self._problem, plan, runs, seed=self._seed, quantity=quantity, horizons=horizons)
        self._curves.append(drawn.values)
        with np.errstate(all="ignore"):
            bound = self._setting.claim.bound.floats(self._setting.scope(FLOATS))
        return Sides(drawn.values[:, -1], np.full(len(runs), bound), drawn.reach, drawn.engine)

    def curves(self) -> Array:
        """(some of the runs, horizons): the quantity with each horizon for T, or nan if it has no value at one."""
        if self._curves or not self._horizons:
            return np.concatenate(self._curves or [np.zeros((len(self), 0))])
        runs, formulas = range(min(len(self), _CURVES)), [self._setting.claim.quantity]
        try:
            job = Job(self._problem, self._setting, formulas, runs, seed=self._seed, over=("T", self._horizons))
            return np.concatenate([group.values[0][..., 0] for group in job.groups()])
        except Undefined:
            return np.full((len(runs), len(self._horizons)), np.nan)

    def above(self, level: float) -> bool:
        """Whether they show E[quantity] > E[bound]."""
        if self.why_never_above():
            return False
        quantity, bound = self._as_drawn()
        if not shown_above(quantity, bound, level) and not self._overflowed:
            return False
        if not self.followed:
            self._spoilt = True
            return False
        quantity, bound = self._with_allowances()
        with np.errstate(all="ignore"):
            self._spoilt = not np.any(quantity.values - quantity.allowances > bound.values + bound.allowances)
        return shown_above(quantity, bound, level)

    @property
    def promising(self) -> bool:
        """Whether more runs may yet show E[quantity] > E[bound]. This only saves time."""
        with np.errstate(all="ignore"):
            excess = self.quantity - self.bound
            clearly_below = len(self) >= 32 and excess.mean() + 3 * excess.std() / len(self) ** 0.5 < 0
        return not self._spoilt and not clearly_below

    def below(self, level: float) -> bool:
        """Whether they show E[quantity] < E[bound]."""
        if self.why_never_below() or self._overflowed or not shown_above(*self._as_drawn()[::-1], level):
            return False
        return self.followed and shown_above(*self._with_allowances()[::-1], level)

    @property
    def _overflowed(self) -> bool:
        return not np.isfinite(self.quantity).all()

    def _as_drawn(self) -> tuple[Side, Side]:
        none = np.zeros(len(self))
        return Side(self.ranges[0], self.quantity, none), Side(self.ranges[1], self.bound, none)

    def _with_allowances(self) -> tuple[Side, Side]:
        runs = range(len(self._careful[0]), len(self))
        if runs:
            nudged_quantity, nudged_bound = self._nudged_sides(runs)
            quantity, bound = self.quantity[runs.start :], self.bound[runs.start :]
            new = [quantity, _allowance(quantity, nudged_quantity), bound, _allowance(bound, nudged_bound)]
            if self._setting.claim.named_quantity == "mean-grad-sq" and not np.isfinite(quantity).all():
                new[:2] = self._before_overflow(runs), np.zeros(len(runs))
            self._careful = [np.append(old, more) for old, more in zip(self._careful, new, strict=True)]
        return Side(self.ranges[0], *self._careful[:2]), Side(self.ranges[1], *self._careful[2:])

    def _before_overflow(self, runs: range) -> Array:
        """A weighted mean of squares is at least the part of its sum that was reached before the run overflowed."""
        horizons = checkpoints(self._setting.T, 100)
        weights = np.cumsum(self._setting.schedule.steps(self._setting.T))
        plain = sides(self._problem, self._setting, runs, seed=self._seed, long=self.long, over=("T", horizons))
        allowances = _allowance(plain.quantity, self._nudged_sides(runs, horizons)[0])
        with np.errstate(all="ignore"):
            parts = (plain.quantity - allowances) * (weights[np.array(horizons) - 1] / weights[-1])
        return np.asarray(np.where(np.isfinite(parts), parts, 0).max(axis=1))

    def _nudged_sides(self, runs: range, horizons: Sequence[int] = ()) -> tuple[Array, Array]:
        """The quantity and the bound, each with a first axis for its several evaluations."""
        share = _NUDGE / 100 + self._clock.steps * 2.0**-52
        of_states = share * self._scale + self._resolution
        disturbed = Disturbance(self._nudged_problem, share, of_states, _RESOLUTION * self._gradient)
        setting, over = self._nudged_setting, ("T", horizons) if horizons else None
        formulas = setting.claim.quantity, setting.claim.bound
        job = Job(
            self._problem, setting, formulas, runs, seed=self._seed, long=self.long, over=over, disturbed=disturbed
        )
        values = np.concatenate([group.values for group in job.groups()], axis=1)[..., 0]
        if over is None:
            values = values[..., 0]
        return values[0::2], values[1::2]

    @cached_property
    def _gradient(self) -> float:
        """The size of the components' gradients at the start."""
        kinds = self._problem.kind_starts
        some = kinds[:: 1 + len(kinds) * self._problem.d // 10**6]
        return float(np.abs(self._problem.gradient(some, lift(self._problem.start, False))).max())

    @cached_property
    def _scale(self) -> float:
        """The size of the numbers that a step adds up."""
        setting = self._setting
        eta = setting.schedule.steps(1 if setting.schedule.constant else setting.T).max()
        step = eta * setting.batch / setting.n * self._gradient
        return float(np.abs(lift(self._problem.start, False)).max() + step)

    @cached_property
    def _resolution(self) -> float:
        """Within this distance, a gradient changes by less than its own rounding."""
        L = float(self._problem.best_constants().get("L", 0))
        return _RESOLUTION * self._gradient / L if L else 0.0

    @cached_property
    def _nudged_problem(self) -> Problem:
        start = lift(self._problem.start, False)
        return self._problem.with_start(start + _NUDGE * self._scale * np.cos(np.arange(len(start))))

    @cached_property
    def _nudged_setting(self) -> Setting:
        """Each parameter moves by its own amount, so that no ratio of two stays as it was."""
        parameters, chosen = self._setting.claim.parameters, self._setting.chosen
        real = [name for name in chosen if not parameters[name].domain.whole]
        nudged = {name: float(chosen[name]) * (1 - _NUDGE / (place + 1)) for place, name in enumerate(real)}
        return self._setting.with_values(**nudged)

    @cached_property
    def followed(self) -> bool:
        """Whether the first runs stay close to their nudged twins. Two runs that part do so for a fifth of their time
        or more before both can have settled, so the times that are looked at are closer than that."""
        plain = self._points(self._problem, self._setting)
        nudged = self._points(self._nudged_problem, self._nudged_setting)
        with np.errstate(all="ignore"):
            come = np.fmax.accumulate(np.abs(plain - lift(self._problem.start, False)).max(axis=-1), axis=-1)
            apart = np.abs(plain - nudged).max(axis=-1)
        return not np.any(np.isfinite(apart) & (apart > _PARTED * come + 1000 * _NUDGE * self._scale))

    def _points(self, problem: Problem, setting: Setting) -> Array:
        """Late in a long run, the ends of epochs are close enough together, and the specialised loop gives those."""
        plan, runs = setting.plan, _WATCHED_RUNS
        clock = Clock(plan, problem.n, setting.ticks)
        draws = draws_of(plan.order, problem.n, plan.batch, clock.epochs, self._seed)
        early = min(clock.steps, max(10**5, _EARLY_EPOCHS * clock.per_epoch))
        parts = [(_spaced(1, early), False)]
        if early < clock.steps:
            parts.append((clock.per_epoch * _spaced(early // clock.per_epoch, clock.steps // clock.per_epoch), True))
        points = []
        for steps, late in parts:
            specialised = late and bool(self.long)
            machine = machine_for(problem, clock, plan.method.iterates, runs=len(runs), specialised=specialised)
            with np.errstate(all="ignore"):
                points.append(machine.record(machine.start(runs), runs, NEW, 2 * steps + 1, draws))
        return np.concatenate(points, axis=1)


def _spaced(first: int, last: int) -> Array:
    """Whole numbers that grow by about a tenth."""
    return np.unique(np.geomspace(first, last, 8 * last.bit_length()).round().astype(np.int64))


def _allowance(values: Array, nudged: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(_FACTOR * np.abs(values - nudged).max(axis=0) + 1e-9 * np.abs(values))
