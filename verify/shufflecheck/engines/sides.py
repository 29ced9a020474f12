"""A claim's quantity and bound, or any other expressions, on sampled runs or along given paths, in float64.

A first pass, with no run, notes the times and the slots that the expressions look at. The runs then go in groups, and
record only those. An inner `Expect` is the mean over all the runs, so each level of them takes one more pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import TypeVar

import numpy as np

from shufflecheck.engines.along_axes import ALONG_AXES, terms_along, values_of_size
from shufflecheck.engines.averages import with_running_sums
from shufflecheck.engines.blurring import Disturbance
from shufflecheck.engines.machine import NEW, PICKED, Columns, block_of, columns_for, shapes_of
from shufflecheck.engines.machines import in_threads, machine_for
from shufflecheck.engines.measures import OF_THE_OBJECTIVE, Oracle, by_declared_measure, gap_oracles, only_gaps
from shufflecheck.engines.permutations import draws_of, listed_draws
from shufflecheck.engines.recording import PAGE, Recording
from shufflecheck.execution.workers import cores
from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.kernel.runs.clock import Clock, OutsideRun
from shufflecheck.language.arithmetic import FLOATS, Float, Undefined, wholes
from shufflecheck.language.evaluate import PAST, Scope, evaluator
from shufflecheck.language.expr import Call, Expr, Past, Shape, children, nodes, words_in
from shufflecheck.language.formula import Formula
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.setting import Setting
from shufflecheck.language.words import ORACLES, Place
from shufflecheck.library.methods import BUILT_IN
from shufflecheck_problems.base import Problem
from shufflecheck_problems.custom import Custom
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.rational import Array

LONG_JOB = 10**8
"""Coordinates times steps. A longer job gets all cores, and the specialised loop where that can do it."""
_MANY_STEPS = 500
_NO_PROBLEM = {word.name: lambda *_: np.float64(1) for word in ORACLES if word.place is Place.PROBLEM}

R = TypeVar("R")


def _depth_of_expectations(expr: Expr) -> int:
    own = isinstance(expr, Call) and expr.word == "Expect"
    return own + max(map(_depth_of_expectations, children(expr)), default=0)


class _Prepared:
    def __init__(self, formula: Formula, regularised: bool) -> None:
        expr = formula.expr
        self.value = evaluator(expr, ALONG_AXES)
        self.only_gaps = bool(words_in(expr) & OF_THE_OBJECTIVE) and only_gaps(expr, regularised)
        self.passes = _depth_of_expectations(expr)
        self.slots = {node.slot for node in nodes(expr) if isinstance(node, Past)}
        self.slots |= {PICKED} if "pick" in formula.words else set()


class _ByIdentity:
    """A key that is quick to hash, however large the formula."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __hash__(self) -> int:
        return id(self.formula)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.formula is self.formula


@lru_cache(maxsize=256)
def _prepared(key: _ByIdentity, regularised: bool) -> _Prepared:
    return _Prepared(key.formula, regularised)


def _times(clock: Clock, tick: Float, inner: Float | None) -> Array:
    """`Clock.time`, for arrays, as the times of a `Machine`."""
    ticks = wholes(tick)
    if inner is None:
        steps, settled = ticks * clock.per_tick, True
    else:
        further = wholes(inner)
        if further.min() < 0:
            raise Undefined(f"the steps inside an epoch count from 0, not from {further.min()}")
        steps = ticks * clock.per_epoch + further
        settled = (further == 0) | (steps % clock.per_epoch != 0)
    if ticks.min() < 0 or steps.max() > clock.steps:
        raise OutsideRun(f"a run of {clock.steps} steps has no state after {min(ticks.min(), 0) or steps.max()}")
    if np.shape(steps)[-2:] not in ((), (1, 1)):
        raise Unsupported("the time of an iterate must be the same in every run")
    return np.asarray(2 * steps + settled)


def _of_the_run(clock: Clock, past: Oracle, expect: Oracle) -> dict[str, Oracle]:
    def pick(epochs: Float, inner: Float) -> Float:
        if np.min(inner) < 1:
            raise Undefined("pick counts the steps of an epoch from 1")
        if clock.plan.batch > 1:
            raise Unsupported("pick is one component, so it has no meaning with a batch")
        return past(PICKED, epochs, inner, None)

    return {PAST: past, "pick": pick, "Expect": expect}


@dataclass(frozen=True)
class Group:
    runs: range
    values: list[Array]
    """Of each formula: (runs, the values of the name that varies, coordinates)."""
    reach: float


class Job:
    """Run k is the same in every job with its seed. With `paths`, it goes through the epochs `paths[k]` instead.

    `over` is a name, such as a lemma's t, and the values that it takes in turn. The run stays as it is.

    `disturbed` is for measuring rounding. The values are then those of all the formulas, several times over."""

    def __init__(
        self,
        problem: Problem,
        setting: Setting,
        formulas: Sequence[Formula],
        runs: range,
        *,
        seed: int = 0,
        paths: Array | None = None,
        over: tuple[str, Sequence[int]] | None = None,
        engine: str | None = None,
        track: bool = False,
        long: bool | None = None,
        disturbed: Disturbance | None = None,
    ) -> None:
        plan = setting.plan
        if problem.n != setting.n or not len(runs):
            raise InputError(f"the setting is for n = {setting.n} and at least one run")
        if plan.clock == "steps" and setting.T >= _MANY_STEPS and isinstance(plan.method, WrittenMethod):
            method, formulas = with_running_sums(plan.method, tuple(formulas))
            plan = replace(plan, method=method)
        factors: dict[str, Float] = {}
        if disturbed:
            formulas, factors = disturbed.with_factors(tuple(formulas))
        self._problem, self._runs, self._over, self._disturbed = problem, runs, over, disturbed
        self._clock = clock = Clock(plan, problem.n, setting.ticks)
        self._prepared = [_prepared(_ByIdentity(formula), problem.regularised) for formula in formulas]
        self._own_oracles = [gap_oracles(problem) if each.only_gaps else {} for each in self._prepared]
        if isinstance(problem, Custom) and (name := setting.claim.named_quantity):
            for place in (place for place, formula in enumerate(formulas) if formula == setting.claim.quantity):
                formula, self._own_oracles[place] = by_declared_measure(name, problem)
                self._prepared[place] = _Prepared(formula, False)
        scope = setting.scope(ALONG_AXES)
        self._scope = replace(scope, names={"d": np.float64(problem.d), **scope.names, **factors})
        self._needed = self._needed_times()

        watched = tuple(sorted(set().union(*(each.slots for each in self._prepared)))) or plan.method.iterates
        self._columns: Columns = columns_for(problem, plan.method, watched)
        work = max(int(self._needed[-1]) // 2, 1) * plan.batch * (problem.d + 10)
        self._long = len(runs) * work >= LONG_JOB if long is None else long
        specialised = self._long and paths is None and bool(np.all(self._needed % (2 * clock.per_epoch) == 1))
        options = {"track": track, "specialised": specialised}
        begun = disturbed.problem if disturbed else problem
        self.machine = machine_for(begun, clock, watched, runs=len(runs), engine=engine, **options)
        if paths is None:
            self._draws = draws_of(plan.order, problem.n, plan.batch, clock.epochs, seed)
        else:
            self._draws = listed_draws(paths, problem.n, plan.batch, clock.epochs)
        floats = len(self._needed) * self._columns.numbers + self.machine.width
        lanes = self.machine.lanes if self.machine.width < PAGE else 1
        self._together = min(len(runs), max(min(PAGE // floats, LONG_JOB // 4 // work) // lanes, 1) * lanes)

    def _needed_times(self) -> Array:
        found = [np.zeros(0, np.int64)]

        def past(slot: str, tick: Float, inner: Float | None, entry: Float | None) -> Float:
            found.append(_times(self._clock, tick, inner).ravel())
            if len(found) > 64:
                found[:] = [_distinct(found)]
            return np.float64(1)

        oracles = _NO_PROBLEM | _of_the_run(self._clock, past, lambda value: value)
        with np.errstate(all="ignore"), values_of_size(1):
            for each in self._prepared:
                if each.slots:
                    self._evaluated(each, self._scope.with_oracles(oracles), 1)
        return _distinct(found) if len(found) > 1 or len(found[0]) else np.ones(1, np.int64)

    def _evaluated(self, prepared: _Prepared, scope: Scope[Float], runs: int) -> Array:
        def shaped(terms: Array) -> Array:
            terms = terms.reshape(len(terms), *[1] * (3 - terms.ndim), *terms.shape[1:])
            return np.broadcast_to(terms, (len(terms), runs, terms.shape[-1])).swapaxes(0, 1)

        if self._over is None:
            return shaped(np.asarray(prepared.value(scope))[None])
        name, values = self._over
        if isinstance(values, range):
            parts = list(terms_along(lambda value: prepared.value(scope | {name: value}), values))
        else:
            parts = [np.asarray(prepared.value(scope | {name: np.float64(value)}))[None] for value in values]
        return np.concatenate([shaped(part) for part in parts], axis=1)

    def _past(self, recording: Recording) -> Oracle:
        problem, method = self._problem, self._clock.plan.method
        shapes = shapes_of(method)

        def past(slot: str, tick: Float, inner: Float | None, entry: Float | None) -> Float:
            times = _times(self._clock, tick, inner)
            values = recording.at(times.ravel(), self._columns.of[slot])
            values = values.reshape(*times.shape[:-2], *values.shape[1:])
            if self._disturbed and slot != PICKED:
                # The pattern neither cancels in a mean over time, nor in a difference of two times.
                pattern = (1 + np.sin(times) / 2) * np.cos(np.arange(values.shape[-1]))
                values = values + pattern * (self._disturbed.share * np.abs(values) + self._disturbed.of_states)
            if entry is not None:
                width = 1 if shapes[slot] is Shape.SCALAR else problem.d
                values = _entries(values.reshape(*values.shape[:-1], problem.n, width), wholes(entry))
            return values[..., block_of(problem, shapes[slot])]

        return past

    def _group(self, runs: range, expect: Oracle) -> Group:
        recording = Recording(self.machine, self._draws, runs, self._needed, self._columns.numbers)
        oracles = problem_oracles(self._problem, FLOATS, batched=True)
        of_the_run = _of_the_run(self._clock, self._past(recording), expect)
        oracles[PAST] = of_the_run.pop(PAST)
        random = np.random.default_rng(runs.start) if self._disturbed else None
        values = []
        with np.errstate(all="ignore"), values_of_size(self._together * self._problem.d):
            for each, own in zip(self._prepared, self._own_oracles, strict=True):
                words = oracles | own
                if self._disturbed and random:
                    words = self._disturbed.oracles(words, random)
                values.append(self._evaluated(each, self._scope.with_oracles(words | of_the_run), len(runs)))
        return Group(runs, values, recording.reach)

    def _each(self, work: Callable[[range], R]) -> Iterator[R]:
        tasks = [self._runs[first : first + self._together] for first in range(0, len(self._runs), self._together)]
        if not self._long:
            return map(work, tasks)
        return in_threads(work, tasks, cores() if self.machine.name == "compiled" else 1)

    def groups(self, weights: Array | None = None) -> Iterator[Group]:
        """In the order of the runs. `weights` are their probabilities, for `Expect`; by default they are equal."""
        shares = np.full(len(self._runs), 1 / len(self._runs)) if weights is None else np.asarray(weights, dtype=float)

        def part_of_mean(runs: range, value: Float) -> Array:
            own = shares[runs.start - self._runs.start :][: len(runs), None]
            return np.asarray((own * value).sum(axis=-2, keepdims=True))

        if self._together == len(self._runs):
            yield from self._each(lambda runs: self._group(runs, lambda value: part_of_mean(runs, value)))
            return

        # Every group meets the same `Expect`s in the same order. Each pass gets one more level of them right.
        means: list[Array] = []

        def parts_of_means(runs: range) -> list[Array]:
            parts: list[Array] = []

            def expect(value: Float) -> Float:
                parts.append(part_of_mean(runs, value))
                return means[len(parts) - 1] if means else value

            self._group(runs, expect)
            return parts

        def final(runs: range) -> Group:
            place = count()
            return self._group(runs, lambda _: means[next(place)])

        for _ in range(max(each.passes for each in self._prepared)):
            totals: list[Array] = []
            for parts in self._each(parts_of_means):
                totals = [total + part for total, part in zip(totals, parts, strict=True)] if totals else parts
            means = totals
        yield from self._each(final)


def _distinct(parts: list[Array]) -> Array:
    times = np.concatenate(parts)
    times.sort(kind="stable")
    return np.asarray(times[np.append(True, times[1:] != times[:-1])])


def _entries(tables: Array, entry: Array) -> Array:
    """Of tables (..., runs, n, width), the entries whose numbers, from 1, are a scalar value."""
    n = tables.shape[-2]
    if entry.min() < 1 or entry.max() > n:
        raise Undefined(f"a table of {n} entries has no entry {entry.max() if entry.max() > n else entry.min()}")
    axes = max(tables.ndim, entry.ndim + 1)
    places = (entry - 1).reshape(*[1] * (axes - entry.ndim - 1), *entry.shape, 1)
    return np.take_along_axis(tables[(None,) * (axes - tables.ndim)], places, axis=-2)[..., 0, :]


@dataclass(frozen=True)
class Sides:
    quantity: Array
    """One value for each run. With `over`, one row for each run."""
    bound: Array
    reach: float
    engine: str


def _without_idle_features(problem: Problem, setting: Setting) -> Problem:
    """Under a built-in method, a feature that never occurs and starts at 0 stays there, and adds to no sum."""
    if setting.claim.method.name not in BUILT_IN or "d" in setting.claim.parameters:
        return problem
    from shufflecheck.engines.compiled import condensed

    small = condensed(problem, setting.plan)
    if small is problem or np.count_nonzero(small.start) != np.count_nonzero(problem.start):
        return problem
    return small


def sides(
    problem: Problem,
    setting: Setting,
    runs: range = range(1),
    *,
    seed: int = 0,
    paths: Array | None = None,
    weights: Array | None = None,
    over: tuple[str, Sequence[int]] | None = None,
    engine: str | None = None,
    track: bool = False,
    long: bool | None = None,
) -> Sides:
    """See `Job`. With `paths`, the runs are all of them. A run that leaves float64's range gives inf or nan."""
    runs = runs if paths is None else range(len(paths))
    formulas = setting.claim.quantity, setting.claim.bound
    problem = _without_idle_features(problem, setting)
    job = Job(
        problem, setting, formulas, runs, seed=seed, paths=paths, over=over, engine=engine, track=track, long=long
    )
    groups = list(job.groups(weights))
    quantity, bound = (np.concatenate([group.values[side][..., 0] for group in groups]) for side in range(2))
    if over is None:
        quantity, bound = quantity[:, 0], bound[:, 0]
    return Sides(quantity, bound, float(np.max([group.reach for group in groups])), job.machine.name)


def points_at(
    problem: Problem, setting: Setting, ticks: Sequence[int], runs: range = range(1), *, seed: int = 0
) -> Array:
    """(runs, ticks, d): the point, x followed by y in a game, after each of these ticks, which must rise."""
    plan = setting.plan
    clock = Clock(plan, problem.n, max(setting.ticks, ticks[-1]))
    machine = machine_for(problem, clock, plan.method.iterates, runs=len(runs), specialised=False)
    draws = draws_of(plan.order, problem.n, plan.batch, clock.epochs, seed)
    times = 2 * clock.per_tick * np.array(ticks, dtype=np.int64) + 1
    if times[0] < 0 or np.any(np.diff(times) <= 0):
        raise InputError("the ticks must rise from 0 or later")
    with np.errstate(all="ignore"):
        return machine.record(machine.start(runs), runs, NEW, times, draws)
