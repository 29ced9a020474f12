"""The plain compiled loop: any method that has lines, on any problem, under either clock."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from shufflecheck.engines.jit import generated
from shufflecheck.engines.loop_oracles import Failure, called_back, compiled_oracle, gradients_are_rows, python_oracle
from shufflecheck.engines.loop_source import FAULTS, Source, loop_source
from shufflecheck.engines.machine import PICKED, places_in_an_epoch
from shufflecheck.engines.permutations import Draws
from shufflecheck.engines.rewriting import Lines, rewritten
from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.arithmetic import FLOATS, Float, Undefined
from shufflecheck.language.deadline import check_time
from shufflecheck.language.evaluate import MAX_SEQUENCE_TERMS, Evaluator, Scope, evaluator
from shufflecheck.language.expr import Call, Name, Shape, Term
from shufflecheck.language.method import Method, program_of
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array, lift

MAX_STATE = 2**28
"""Floats, in one run."""
_WORK_AT_ONCE = 10**8
"""Coordinates times steps, between two looks at the time limit."""
_END = np.iinfo(np.int64).max
_INDEX = "#index"
_LINE = 8
"""Floats in a cache line. A vector that starts on one is faster to read and write."""


def _whole_lines(floats: int) -> int:
    return -(-floats // _LINE) * _LINE


def _aligned_zeros(count: int) -> Array:
    room = np.zeros(count + _LINE)
    first = -room.ctypes.data // room.itemsize % _LINE
    return room[first : first + count]


class _Form:
    """All that depends on the method alone."""

    def __init__(self, lines: Lines, source: Source) -> None:
        self.lines, self.source = lines, source
        self.advance = generated(source.text)
        self.constants = [evaluator(expr, FLOATS) for expr in source.constants]
        self.lookups = [evaluator(_at_any_index(expr), FLOATS) for expr in source.lookups]


def _at_any_index(expr: Call | Term) -> Call | Term:
    if isinstance(expr, Term):
        return replace(expr, index=Name(_INDEX))
    return replace(expr, arguments=(Name(_INDEX),))


@lru_cache(maxsize=256)
def _form(method: Method, watched: frozenset[str], batched: bool, by_rows: bool, track: bool) -> _Form:
    lines = rewritten(program_of(method), watched, batched=batched, by_rows=by_rows)
    return _Form(lines, loop_source(lines, batched=batched, track=track))


def _term_at(term: Evaluator[Float], scope: Scope[Float]) -> Callable[[int, float, Array], Float]:
    return lambda i, index, z: term(scope.with_indices({_INDEX: np.float64(index)}))


class Loop:
    """It records the `watched` slots. With `track`, it also keeps how far from the start an oracle was asked."""

    name = "compiled"
    lanes = 1

    def __init__(self, problem: Problem, clock: Clock, watched: tuple[str, ...], *, track: bool = False) -> None:
        if numba.config.DISABLE_JIT:
            raise Unsupported("NUMBA_DISABLE_JIT has turned the compiled engine off")
        method = clock.plan.method
        by_rows = bool(method.tables) and gradients_are_rows(problem)
        form = _form(method, frozenset(watched) & set(method.tables), clock.plan.batch > 1, by_rows, track)
        self._problem, self._clock, self._form, self._failure = problem, clock, form, Failure()
        self._start = lift(problem.start, False)
        self._places = places_in_an_epoch(clock)
        offsets = self._lay_out(watched)

        scope = clock.scope(FLOATS)
        ticks = np.arange(1.0, 2 if scope.constant_steps else max(clock.ticks, 1) + 1)
        etas = np.full(len(ticks), scope.oracle("eta")(ticks))
        if form.constants or form.lookups:
            scope = replace(scope, names={"d": np.float64(problem.d), **scope.names})
            scope = scope.with_oracles(problem_oracles(problem, FLOATS))
        with np.errstate(divide="ignore"):  # a power of a β that is 0 goes through its logarithm
            constants = np.array([constant(scope) for constant in form.constants], dtype=float)
        self._oracles = [
            compiled_oracle(problem, name) or called_back(python_oracle(problem, name), problem.d, self._failure)
            for name in form.source.oracles
        ]
        self._oracles += [called_back(_term_at(term, scope), 1, self._failure) for term in form.lookups]
        addresses = np.array([oracle.addresses for oracle in self._oracles], dtype=np.int64).reshape(-1, 2)
        terms = np.full((len(form.lookups), min(max(clock.steps, problem.n), MAX_SEQUENCE_TERMS) + 3), np.nan)
        points = np.concatenate([problem.solution(False) if form.source.needs_solution else self._start, self._start])
        sizes = clock.plan.clock == "steps", problem.blocks[0].stop, problem.d
        self._arguments = addresses, constants, terms, points, offsets, self._failure.flag, etas, *sizes

    def _lay_out(self, watched: tuple[str, ...]) -> Array:
        """A state is the latest component, the squared reach, the point, and then each other slot."""
        n, d = self._problem.n, self._problem.d
        spans = {PICKED: (0, 1)}
        self.width = _LINE + _whole_lines(d)
        for slot in self._form.lines.slots:
            if slot.name in self._clock.plan.method.iterates:
                spans[slot.name] = (_LINE, d)
            else:
                spans[slot.name] = (self.width, (1 if slot.shape is Shape.SCALAR else d) * (n if slot.table else 1))
                self.width += _whole_lines(spans[slot.name][1])
        if self.width > MAX_STATE:
            raise TooLarge(f"the method's state has {self.width:,} numbers; the limit is {MAX_STATE:,}")
        recorded = list(dict.fromkeys(spans[name] for name in watched))
        self._spans = np.array(recorded, dtype=np.int64).reshape(-1, 2)
        self._recorded = sum(length for _, length in recorded)
        return np.array([spans[slot.name][0] for slot in self._form.lines.slots], dtype=np.int64)

    def start(self, runs: range) -> Array:
        states = _aligned_zeros(len(runs) * self.width).reshape(len(runs), -1)
        states[:, _LINE : _LINE + len(self._start)] = self._start
        return states

    def reach(self, states: Array) -> float:
        return float(np.sqrt(states[:, 1].max()))

    def record(self, states: Array, runs: range, done: int, times: Array, draws: Draws) -> Array:
        problem, last = self._problem, int(times[-1]) // 2
        work = _aligned_zeros((self._form.source.rows + 1) * _whole_lines(problem.d))
        scratch = work, np.zeros(self._places, np.uint32), np.zeros(problem.n, bool)
        stride = 1 + max(self._clock.per_epoch // 8, _WORK_AT_ONCE // (len(runs) * (problem.d + 10) * draws.batch))
        parts = []
        while done < last:
            check_time()
            end = min(max(done, 0) + stride, last)
            now = times if done < 0 and end == last else times[slice(*times.searchsorted([2 * done + 2, 2 * end + 2]))]
            records = np.empty((len(runs), len(now) * self._recorded))
            which: tuple[Any, ...] = (*draws, runs.start, states)
            marks = self._spans, np.concatenate([now, [_END]]), records
            fault = self._form.advance(*self._arguments, *which, *scratch, *marks, done, end)
            if self._failure.error is not None:
                raise self._failure.error
            if fault:
                raise Undefined(FAULTS[fault])
            parts.append(records.reshape(len(runs), len(now), self._recorded))
            done = end
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
