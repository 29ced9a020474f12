"""Expectations for any method and problem, by running every equally likely sequence of orders."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sympy.utilities.iterables import multiset_permutations

from shufflecheck.engines.costs import arrangements
from shufflecheck.engines.curves import path_curves
from shufflecheck.engines.quantity import Quantity
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.methods import Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import Array


def _counts(problem: Problem) -> Sequence[int] | Array:
    return problem.counts if isinstance(problem, Piecewise) else np.ones(problem.n, dtype=int)


def is_random(problem: Problem, plan: Plan) -> bool:
    return plan.order.random and len(_counts(problem)) > 1


def path_count(problem: Problem, plan: Plan) -> float:
    if not is_random(problem, plan):
        return 1.0
    kind, epochs = plan.order.kind, plan.epochs
    each = problem.n * math.log(problem.n) if kind == "iid" else math.log(arrangements(_counts(problem)))
    draws = {"so": 1, "flip-flop": (epochs + 1) // 2}.get(kind, epochs)
    return math.exp(min(each * draws, 700))


def distinct_permutations(problem: Problem) -> list[list[int]]:
    """One for each order of the kinds of component."""
    kinds = np.repeat(np.arange(len(_counts(problem))), _counts(problem)).tolist()
    return [np.argsort(np.argsort(k, kind="stable")).tolist() for k in multiset_permutations(kinds)]


def paths(problem: Problem, plan: Plan) -> Iterator[Sequence[Any]]:
    """The equally likely cycles of orders."""
    kind, n = plan.order.kind, problem.n
    if not is_random(problem, plan):
        yield list(plan.order.permutations(n))
    elif kind == "iid":
        yield from itertools.product(list(itertools.product(range(n), repeat=n)), repeat=plan.epochs)
    elif kind == "flip-flop":
        for drawn in itertools.product(distinct_permutations(problem), repeat=(plan.epochs + 1) // 2):
            yield [order for forward in drawn for order in (forward, forward[::-1])]
    else:
        yield from itertools.product(distinct_permutations(problem), repeat=1 if kind == "so" else plan.epochs)


class Enumeration:
    def __init__(self, problem: Problem, plan: Plan, mode: Any = "floats") -> None:
        self._problem, self._plan, self._mode = problem, plan, mode

    def values(self, quantity: Quantity, horizons: Sequence[int]) -> Array:
        arithmetic = FLOATS if self._mode == "floats" else RIGOROUS
        step = self._plan.schedule.function(self._plan.epochs, arithmetic)
        steps = [step(arithmetic.number(t)) for t in range(1, self._plan.epochs + 1)]
        curve = path_curves(self._problem, self._plan, self._mode)[quantity.measure]
        return quantity.of(curve, np.array(steps), np.array(horizons))


def enumeration_seconds(problem: Problem, plan: Plan, *, rigorous: bool) -> float:
    """Roughly what it costs, from sizes alone."""
    step = 6e-5 + 8e-6 * problem.d if rigorous else 3e-5 + 1e-8 * problem.d
    return path_count(problem, plan) * (plan.epochs * (problem.n + 1) + 3) * step
