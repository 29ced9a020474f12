"""An order that is chosen against the run, one epoch at a time."""

from contextlib import suppress

import numpy as np

from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.orders import Order
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported


def against_the_run(problem: Problem, setting: Setting, sign: float) -> Order:
    """Each epoch sorts the kinds by how far they push the iterate from the solution. With the sign 1 those that push
    furthest come last, and with −1 first."""
    clock = Clock(setting.plan, problem.n, setting.ticks)
    stepper = Stepper(problem, clock, FLOATS)
    solution = np.zeros(problem.d)
    with suppress(Unsupported):
        solution = problem.solution(False)
    state, cycle = stepper.start(), []
    spans = np.column_stack([problem.kind_starts, problem.kind_ends])
    for epoch in range(clock.epochs):
        point = np.concatenate([np.ravel(state[name]) for name in setting.claim.method.iterates])
        outwards = -problem.gradient(problem.kind_starts, point) @ (point - solution)
        cycle.append(spans[np.argsort(sign * outwards, kind="stable")])
        components = Order("given", (cycle[-1],)).permutations(problem.n)[0]
        last = min((epoch + 1) * clock.per_epoch, clock.steps)
        for k in range(epoch * clock.per_epoch + 1, last + 1):
            state = stepper.step(state, k, components[clock.places(k)])
        state = stepper.end_epoch(state, last)
    return Order("given", tuple(cycle))
