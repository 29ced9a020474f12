"""The search over orders, for claims about any one permutation or any sequence of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.checks.evidence import stepping_seconds, without_sampling
from shufflecheck.engines.enumeration import distinct_permutations, path_count
from shufflecheck.engines.quantity import Quantity
from shufflecheck.methods import Order, Plan
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

_EXHAUSTIVE = 130
_SECONDS = 0.25


@dataclass(frozen=True)
class OrderSearch:
    order: Order
    description: str
    tried: int
    complete: bool
    reach: float


def _greedy(problem: Problem, plan: Plan, sign: int) -> Order:
    """Each epoch sorts the components by their gradient along the last epoch's move."""
    from shufflecheck.engines.sampling import stepper

    machine, point = stepper(problem, plan), problem.start.astype(float)
    states, direction, cycle = machine.start(range(1)), np.ones(problem.d), []
    for epoch in range(plan.epochs):
        cycle.append(np.argsort(sign * problem.projections(point, direction), kind="stable"))
        moved = machine.advance(states, range(1), range(epoch, epoch + 1), cycle[-1][None])[0][0, 0]
        direction, point = moved - point, moved
    return Order.given(cycle)


def _guesses(problem: Problem, plan: Plan, changing: bool, random: np.random.Generator) -> Iterator[tuple[str, Order]]:
    """Likeliest first: an order is bad when gradients that agree come together."""
    from shufflecheck.engines.compiled import condensed

    problem = condensed(problem, plan)
    start, n = problem.start.astype(float), problem.n
    yield "file order", Order("ig")
    direction = random.normal(size=problem.d)
    # Power iteration, on a few components, towards the direction in which the gradients differ most.
    some = np.array([problem.gradient(i, start) for i in random.permutation(n)[: max(2, min(200, 10**6 // problem.d))]])
    some -= some.mean(axis=0)
    for _ in range(8):
        direction = some.T @ (some @ direction)
        direction /= np.linalg.norm(direction) or 1
    ranked: Array = np.argsort(problem.projections(start, direction), kind="stable")
    yield "components sorted by gradient", Order.given([ranked])
    yield "components sorted by gradient, reversed", Order.given([ranked[::-1]])
    if changing:
        yield "sorted by gradient, reversed in every other epoch", Order.given([ranked, ranked[::-1]])
        if plan.epochs <= 1000 and plan.epochs * n <= 10**6:
            for sign in (1, -1):
                yield "sorted anew in every epoch, along the last move", _greedy(problem, plan, sign)
    yield "file order, reversed", Order.given([np.arange(n)[::-1]])


def worst_order(
    problem: Problem, plan: Plan, quantity: Quantity, *, changing: bool, seed: int, track: bool
) -> OrderSearch:
    """With `changing`, each epoch may have its own permutation."""
    random, found = np.random.default_rng(seed), list[tuple[float, str, Order]]()
    reach = 0.0

    def attempt(description: str, order: Order) -> None:
        nonlocal reach
        estimate = without_sampling(problem, replace(plan, order=order), quantity, [plan.epochs], track=track)
        assert estimate is not None
        found.append((estimate.value, description, order))
        reach = max(reach, estimate.reach)

    def worst() -> tuple[float, str, Order]:
        return max(found, key=lambda entry: entry[0])

    each = stepping_seconds(problem, plan) + (0 if plan.schedule.constant else 1e-4 * min(plan.epochs, 500))
    count = path_count(problem, replace(plan, order=Order("rr" if changing else "so")))
    complete = count < 1.5 or (count <= _EXHAUSTIVE and count * each < 20 * _SECONDS)
    with np.errstate(all="ignore"):
        if count < 1.5:
            attempt("the only order", Order("ig"))
        elif complete:
            for cycle in itertools.product(distinct_permutations(problem), repeat=plan.epochs if changing else 1):
                attempt(" then ".join(map(str, cycle)), Order.given(cycle))
        else:
            for guess in _guesses(problem, plan, changing, random):
                attempt(*guess)
            for _ in range(min(40, int(_SECONDS / each))):
                cycle_so_far = worst()[2].permutations(problem.n)
                low, high = np.sort(random.choice(problem.n + 1, 2, replace=False))
                cycle_so_far[:, low:high] = cycle_so_far[:, low:high][:, ::-1].copy()
                attempt("found by reversing stretches of a sorted order", Order.given(list(cycle_so_far)))
    _, description, order = worst()
    return OrderSearch(order, description, len(found), complete, reach)
