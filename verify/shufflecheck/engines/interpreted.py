"""The reference run in float64, one run at a time, as a `Machine`. It takes methods that could not be traced too."""

import numpy as np

from shufflecheck.engines.machine import PICKED, States, block_of, columns_for, places_in_an_epoch, shapes_of
from shufflecheck.engines.permutations import Draws, drawn_epoch
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS, Float
from shufflecheck.language.deadline import check_time
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.program import State
from shufflecheck.methods.on_arrays import PythonInterpreter
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, lift


class Interpreted:
    """A state is the method's own, and the reach. That is measured at the iterates."""

    name = "reference"
    lanes = 1

    def __init__(self, problem: Problem, clock: Clock, watched: tuple[str, ...], *, track: bool = False) -> None:
        method = clock.plan.method
        lines = None if isinstance(method, WrittenMethod) else PythonInterpreter(method)
        self._stepper = Stepper(problem, clock, FLOATS, lines=lines)
        self._problem, self._clock, self._track = problem, clock, track
        self._columns, self._shapes = columns_for(problem, method, watched), shapes_of(method)
        self.width = columns_for(problem, method, tuple(self._shapes)).numbers

    def start(self, runs: range) -> States:
        states = np.zeros((len(runs), 2), dtype=object)
        states[:, 0] = [self._stepper.start() for _ in runs]
        return states

    def reach(self, states: States) -> float:
        return float(np.max(states[:, 1].astype(float)))

    def record(self, states: States, runs: range, done: int, times: Array, draws: Draws) -> Array:
        clock, stepper = self._clock, self._stepper
        records = np.zeros((len(runs), len(times), self._columns.numbers))
        for held, run, own in zip(states, runs, records, strict=True):
            rows = dict(zip(times.tolist(), own, strict=True))
            state, epoch, indices = held[0], 0, np.zeros(0, np.int64)
            self._write(rows.get(1), state, 0)
            for k in range(max(done, 0) + 1, times[-1] // 2 + 1):
                check_time()
                if clock.epoch_of(k) != epoch:
                    epoch = clock.epoch_of(k)
                    indices = drawn_epoch(draws, run, epoch - 1, places_in_an_epoch(clock))
                batch = indices[clock.places(k).start : clock.places(k).stop]
                state = stepper.step(state, k, batch)
                held[1] = self._farther(held[1], state)
                if k % clock.per_epoch == 0:
                    self._write(rows.get(2 * k), state, batch[0] + 1)
                    state = stepper.end_epoch(state, k)
                    held[1] = self._farther(held[1], state)
                self._write(rows.get(2 * k + 1), state, batch[0] + 1)
            held[0] = state
        return records

    def _farther(self, reach: float, state: State[Float]) -> float:
        if not self._track:
            return reach
        point = np.concatenate([np.ravel(state[name]) for name in self._clock.plan.method.iterates])
        return float(np.maximum(reach, np.linalg.norm(point - lift(self._problem.start, False))))

    def _write(self, row: Array | None, state: State[Float], picked: int) -> None:
        if row is None:
            return
        for name, columns in self._columns.of.items():
            value = np.float64(picked) if name == PICKED else state[name]
            entries = value if isinstance(value, tuple) else (value,)
            for place, entry in zip(row[columns].reshape(len(entries), -1), entries, strict=True):
                place[block_of(self._problem, self._shapes[name])] = entry
