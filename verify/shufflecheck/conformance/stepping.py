"""Implementations of one step: the check runs the loop around them."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from shufflecheck.conformance.arguments import Callee, as_point, from_point, settings, unused_settings
from shufflecheck.conformance.comparison import Point, iterates, mismatch
from shufflecheck.conformance.result import Difference
from shufflecheck.conformance.trial import Step, Trial
from shufflecheck.methods import Gradient
from shufflecheck_problems.rational import Array

Stepper: TypeAlias = Callable[[Step, Gradient], Point]
"""Takes one step, given the batch's gradient function, and returns the new iterate."""


def function_stepper(callee: Callee, trial: Trial) -> Stepper:
    """The function keeps its buffers in `state`, or takes them as arguments and returns them after w."""
    method, point = trial.method, trial.start()
    state: dict[str, Any] = {}
    # A function may ask for m and v whatever the method calls its buffers.
    first = {"m": 0 * point[0], "v": 0 * point[0]}
    initial = method.init(*trial.start())
    for name, block in method.slots.items():
        if name not in method.iterates:
            first[name] = 0 * point[block] + getattr(initial, name)
    buffers = {name: first[name] for name in callee.among(first)}

    def advance(step: Step, grad: Gradient) -> Point:
        nonlocal point
        gradient = grad(*point)
        offered = settings(trial) | buffers | dict(zip(method.iterates, point, strict=True))
        if method.game:
            offered["gx"], offered["gy"] = gradient
        else:
            offered["g"] = gradient
        offered |= {"grad": grad, "state": state, "batch": step.size, "k": int(step.hyper.k), "last": step.last}
        offered |= {"lr": float(step.hyper.lr), "eta": float(trial.etas[step.epoch - 1])}
        new = callee(offered, unused_settings(trial))
        if buffers and isinstance(new, tuple) and len(new) == len(point) + len(buffers):
            buffers.update(zip(list(buffers), new[len(point) :], strict=True))
            new = from_point(trial, new[: len(point)])
        elif new is None:  # it worked in place
            new = from_point(trial, point)
        point = as_point(trial, new, "the iterate that a step returns")
        return point

    return advance


def batch_gradient(trial: Trial, components: Array, *point: Array) -> Any:
    return trial.gradient(point, components)


def compare_steps(advance: Stepper, trial: Trial, tolerance: float) -> Difference | None:
    method = trial.method
    state = method.init(*trial.start())
    for count, step in enumerate(trial.steps, 1):
        grad = partial(batch_gradient, trial, trial.permutations[step.epoch - 1, step.places])
        before = iterates(trial, state)
        state = method.step(state, grad, step.hyper)
        if step.last:
            state = method.end_epoch(state, step.hyper)
        detail = mismatch(trial, advance(step, grad), iterates(trial, state), before, tolerance)
        if detail:
            return trial.difference("update", count, detail)
    return None
