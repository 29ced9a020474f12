"""The search over orders, for claims about any one permutation or any sequence of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.checks.evidence import Question, excess, no_engine
from shufflecheck.engines.choice import Chooser
from shufflecheck.engines.costs import arrangements
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.history import clock_of, interchangeable
from shufflecheck.kernel.runs.paths import all_paths
from shufflecheck.language.orders import Law, Order
from shufflecheck.language.plan import Plan
from shufflecheck.language.setting import Setting
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, lift

_EXHAUSTIVE = 130
_SECONDS = 0.25
_SAMPLED_COMPONENTS = 200


@dataclass(frozen=True)
class OrderSearch:
    orders: list[tuple[str, Order]]
    """All that were tried, each with its description, and the worst first."""
    complete: bool


def _free_epochs(setting: Setting) -> int:
    """How many permutations the adversary chooses."""
    epochs = max(clock_of(setting).epochs, 1)
    return epochs if Law.ADVERSARY in setting.claim.order.cycle else 1


def _every_order(problem: Problem, setting: Setting) -> Iterator[tuple[str, Order]]:
    """Identical components count once where the claim cannot tell them apart."""
    shuffled = replace(setting.plan, order=Order("rr"), clock="epochs")
    paths = all_paths(Clock(shuffled, problem.n, 1), _counts(problem, setting), tables=False)
    for cycle in itertools.product(paths.cycle[0].tolist(), repeat=_free_epochs(setting)):
        yield " then ".join(str([component + 1 for component in epoch]) for epoch in cycle), Order.given(cycle)


def _counts(problem: Problem, setting: Setting) -> list[int]:
    # A table tells identical components apart from the second epoch on.
    if setting.claim.method.tables and _free_epochs(setting) > 1:
        return [1] * problem.n
    return interchangeable(problem, setting.claim)


def _greedy(problem: Problem, plan: Plan, sign: int) -> Order:
    """Each epoch sorts the components by their gradient along the last epoch's move."""
    from shufflecheck.engines.sampling import stepper

    machine, point = stepper(problem, plan), lift(problem.start, False)
    states, direction, cycle = machine.start(range(1)), np.ones(problem.d), []
    for epoch in range(plan.epochs):
        cycle.append(np.argsort(sign * problem.projections(point, direction), kind="stable"))
        moved = machine.advance(states, range(1), range(epoch, epoch + 1), cycle[-1][None])[0][0, 0]
        direction, point = moved - point, moved
    return Order.given(cycle)


def _widest_direction(problem: Problem, random: np.random.Generator) -> Array:
    """By power iteration on a few components: the direction in which the gradients differ most."""
    count = max(2, min(_SAMPLED_COMPONENTS, 10**6 // problem.d))
    start, direction = lift(problem.start, False), random.normal(size=problem.d)
    some = np.array([problem.gradient(i, start) for i in random.permutation(problem.n)[:count]])
    some -= some.mean(axis=0)
    for _ in range(8):
        direction = some.T @ (some @ direction)
        direction /= np.linalg.norm(direction) or 1
    return direction


def _rarity(problem: Problem, random: np.random.Generator) -> Array:
    """How far each component's gradient is from the usual one, at the start and near it, along a few directions."""
    start, rarity = lift(problem.start, False), np.zeros(problem.n)
    for point in (start, start + random.normal(size=problem.d), start - random.normal(size=problem.d)):
        along = problem.projections(point, random.normal(size=problem.d))
        rarity += np.square(along - np.median(along))
    return rarity


def _guesses(problem: Problem, setting: Setting, random: np.random.Generator) -> Iterator[tuple[str, Order]]:
    """An order is bad when gradients that agree come together, or when a rare component comes last or twice running."""
    from shufflecheck.engines.compiled import condensed

    plan, changing, n = setting.plan, _free_epochs(setting) > 1, problem.n
    problem = condensed(problem, plan)
    yield "file order", Order("ig")
    by_gradient = problem.projections(lift(problem.start, False), _widest_direction(problem, random))
    for name, key in (("gradient", by_gradient), ("rarity", _rarity(problem, random))):
        ranked = np.argsort(key, kind="stable")
        yield f"components sorted by {name}", Order.given([ranked])
        yield f"components sorted by {name}, reversed", Order.given([ranked[::-1]])
        if changing:
            yield f"sorted by {name}, reversed in every other epoch", Order.given([ranked, ranked[::-1]])
    if changing and plan.clock == "epochs" and plan.epochs <= 1000 and plan.epochs * n <= 10**6:
        for sign in (1, -1):
            yield "sorted anew in every epoch, along the last move", _greedy(problem, plan, sign)
    yield "file order, reversed", Order.given([np.arange(n)[::-1]])


def worst_order(question: Question, seed: int) -> OrderSearch:
    problem, setting, random = question.problem, question.setting, np.random.default_rng(seed)
    found: list[tuple[tuple[float, float], str, Order]] = []

    def attempt(description: str, order: Order) -> None:
        estimate = Chooser(problem, replace(setting, order=order), question.over).estimate()
        if estimate is None:
            raise no_engine(question)
        above = np.nan_to_num(estimate.values - estimate.bounds, nan=np.inf)
        # A value far below its bound changes the difference too little to see.
        found.append(((float(excess(estimate.values, estimate.bounds).max()), float(above.max())), description, order))

    each = min(offer.seconds for offer in Chooser(problem, setting, question.over).offers("floats"))
    permutations = round(min(arrangements(_counts(problem, setting)), 1e9))
    if permutations == 1:
        return OrderSearch([("the only order", Order("ig"))], complete=True)
    count = float(permutations) ** min(_free_epochs(setting), 30)
    complete = count <= _EXHAUSTIVE and count * each < 20 * _SECONDS
    with np.errstate(all="ignore"):
        for guess in _every_order(problem, setting) if complete else _guesses(problem, setting, random):
            attempt(*guess)
        for _ in range(0 if complete else min(30, int(_SECONDS / each))):
            cycle = max(found, key=lambda entry: entry[0])[2].permutations(problem.n)
            low, high = np.sort(random.choice(problem.n + 1, 2, replace=False))
            cycle[:, low:high] = cycle[:, low:high][:, ::-1].copy()
            attempt("found by reversing stretches of a sorted order", Order.given(list(cycle)))
    ranked = sorted(found, key=lambda entry: entry[0], reverse=True)
    return OrderSearch([(description, order) for _, description, order in ranked], complete)
