"""Whole training loops. Each call of `grad(w, i)` shows the loop's iterate and the component it visits."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shufflecheck.conformance.arguments import Callee, as_point, from_point, settings, unused_settings
from shufflecheck.conformance.comparison import Point, iterates, mismatch
from shufflecheck.conformance.result import Difference
from shufflecheck.conformance.trial import Step, Trial
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array


class Call(NamedTuple):
    point: Point
    components: Array


class Stop(BaseException):
    """Ends a loop that has shown enough. An `except Exception` in the loop does not catch it."""


def run_loop(callee: Callee, trial: Trial, grad: Callable[..., Any]) -> Any:
    """What the loop returns, the last thing that it yields, or else the start as it left it."""
    start = trial.start()
    offered = settings(trial) | dict(zip(trial.method.iterates, start, strict=True))
    offered |= {"grad": grad, "epochs": trial.epochs, "etas": trial.etas.copy()}
    offered |= {"seed": trial.seed, "rng": np.random.default_rng(trial.seed)}
    if callee.takes("permutations"):
        offered["permutations"] = trial.permutations.copy()
    result = callee(offered, unused_settings(trial))
    if isinstance(result, Iterator):
        result = next(iter(deque(result, maxlen=1)), None)
    if result is None:
        return from_point(trial, start)
    return result


def components_of(trial: Trial, arguments: tuple[Any, ...]) -> Array:
    names = trial.method.iterates
    if len(arguments) != len(names) + 1:
        raise InputError(f"a loop calls grad({', '.join(names)}, i), where i is a component or a batch of them")
    index = arguments[-1]
    if isinstance(index, slice):
        index = np.arange(trial.n)[index]
    components = np.array(index, ndmin=1)
    if components.ndim != 1 or not components.size or components.dtype.kind not in "iu":
        raise InputError(f"grad needs a whole number or a list of them as its component, not {index!r}")
    return components


def record(callee: Callee, trial: Trial) -> tuple[list[Call], Point | None]:
    """The loop's gradient calls, and its last iterate; None if it had to be stopped."""
    calls: list[Call] = []
    limit = 4 * trial.n * trial.epochs * max(1, len(formulas(trial.method).queries)) + 10

    def grad(*arguments: Any) -> Any:
        components = components_of(trial, arguments)
        point = as_point(trial, from_point(trial, arguments[:-1]), "grad's point")
        calls.append(Call(point, components))
        if len(calls) > limit or components.min() < 0 or components.max() >= trial.n:
            raise Stop
        return trial.gradient(point, components)

    with suppress(Stop), np.errstate(all="ignore"):
        result = run_loop(callee, trial, grad)
        return calls, as_point(trial, result, "what a loop returns")
    return calls, None


class _Differs(Exception):
    def __init__(self, difference: Difference) -> None:
        self.difference = difference


@dataclass
class Follower:
    """Runs the method on the components that the loop chose, and compares each point that it showed."""

    trial: Trial
    tolerance: float

    def follow(self, calls: list[Call], end: Point | None) -> tuple[list[int], Difference | None]:
        """The components visited before the first difference, and that difference."""
        trial, method = self.trial, self.trial.method
        self._calls = deque(calls)
        self._visited: list[int] = []
        state = method.init(*trial.start())
        self._previous = self._current = iterates(trial, state)
        try:
            for step in trial.steps:
                self._step = step
                self._batch: list[int] | None = None
                state = method.step(state, self._gradient, step.hyper)
                if step.last:
                    state = method.end_epoch(state, step.hyper)
                self._previous, self._current = self._current, iterates(trial, state)
        except _Differs as found:
            return self._visited, found.difference
        last = len(trial.steps)
        if self._calls or end is None:
            return self._visited, trial.difference("order", last, "it goes on after the last step.")
        detail = mismatch(trial, end, self._current, self._previous, self.tolerance)
        if detail:
            return self._visited, trial.difference("update", last, f"the returned {detail}")
        return self._visited, None

    def _gradient(self, *point: Array) -> Any:
        """The method's `grad`: it takes the loop's next calls, until they make up the step's batch."""
        trial, step, count = self.trial, self._step, int(self._step.hyper.k)
        batch: list[int] = []
        while len(batch) < step.size:
            if not self._calls:
                raise _Differs(trial.difference("order", count, "the loop ends before this step."))
            call = self._calls.popleft()
            self._compare(call.point, point, step, later_part=bool(batch))
            batch += call.components.tolist()
        # A game's loop may well ask twice, once for each player.
        while len(call.components) == step.size and self._calls and self._repeats(call):
            self._calls.popleft()
        if len(batch) != step.size:
            detail = f"its batch has {len(batch)} components, and should have {step.size}."
        elif min(batch) < 0 or max(batch) >= trial.n:
            detail = f"it asks for {batch}, but the components are 0 to {trial.n - 1}."
        elif self._batch is not None and sorted(batch) != sorted(self._batch):
            detail = f"it takes one gradient on {self._batch} and the next on {batch}; a step uses one batch."
        else:
            if self._batch is None:  # the step's first gradient
                self._visited += batch
            self._batch = batch
            return trial.gradient(point, np.array(batch))
        raise _Differs(trial.difference("order", count, detail))

    def _repeats(self, call: Call) -> bool:
        following = self._calls[0]
        same = map(np.array_equal, (following.components, *following.point), (call.components, *call.point))
        return self.trial.method.game and all(same)

    def _compare(self, found: Point, expected: Point, step: Step, *, later_part: bool) -> None:
        at_iterate = self._batch is None and all(map(np.array_equal, expected, self._current))
        before = self._current
        if at_iterate:
            before = self._previous
        detail = mismatch(self.trial, found, expected, before, self.tolerance)
        if not detail:
            return
        count = int(step.hyper.k)
        if later_part:
            short = f"its batch has fewer than {step.size} components at one point."
            raise _Differs(self.trial.difference("order", count, short))
        if at_iterate:
            # This gradient's point is the result of the step before.
            raise _Differs(self.trial.difference("update", count - 1, detail))
        raise _Differs(self.trial.difference("update", count, f"where it takes a gradient, {detail}"))
