"""The plans that are worth trying for a claim, the likeliest first."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from shufflecheck.kernel.whole import windows
from shufflecheck.kernel.whole.certificate import Plan
from shufflecheck.kernel.whole.epoch import EpochPlan
from shufflecheck.kernel.whole.goal import Goal, read_goal
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.claim import Claim
from shufflecheck.language.method import program_of
from shufflecheck.language.orders import Law
from shufflecheck.whole.contractions import contractions
from shufflecheck.whole.one_step import step_plans
from shufflecheck.whole.tuning import savings


def plans_for(claim: Claim, conditions: tuple[Condition, ...] = ()) -> Iterator[Plan]:
    yield from step_plans(claim, conditions)
    if windows.applies_to(claim):
        yield windows.WindowsPlan()
    yield from _epoch_plans(claim)


def _epoch_plans(claim: Claim) -> Iterator[EpochPlan]:
    """Those for the bound as it is written, and those with another factor where they are likely to do better."""
    if claim.clock != "epochs" or not claim.order.permutes:
        return
    arithmetic = Symbolic(claim)
    goal = read_goal(arithmetic)

    def contracting(every_step: bool) -> Iterator[EpochPlan]:
        for contraction in contractions(arithmetic, goal, every_step):
            plans = _plans_for_goal(claim, replace(goal, rule="rate", every_step=every_step))
            yield from (replace(plan, contraction=contraction) for plan in islice(plans, 1 if every_step else 2))

    # Only a strongly convex component contracts in a single step.
    stepwise = list(contracting(every_step=True)) if "strongly-convex" in claim.assume else []
    written = list(_plans_for_goal(claim, goal))
    for saved in savings(claim, goal):
        yield replace(written[0], features=replace(written[0].features, savings=saved))
    lead = 0
    if goal.rule == "rate":
        lead = 1 if stepwise else 3
        lead -= bool(stepwise) and not goal.every_step and "exp" in claim.bound.words
    yield from (*written[:lead], *stepwise, *contracting(every_step=False), *written[lead:])


def _plans_for_goal(claim: Claim, goal: Goal) -> Iterator[EpochPlan]:
    has_buffers = len(program_of(claim.method).slots) > (2 if claim.game else 1)
    features = Features(gradients=has_buffers, time_degree=1 if goal.rule == "last iterate" else 0)
    plans = []
    if claim.words & {"w_star", "x_star"}:
        at_solution = EpochPlan(anchor="solution", features=features)
        lean = replace(at_solution, moving="slots less noise", features=replace(features, values=False))
        if "regulariser" in claim.assume and goal.rule == "rate" and not goal.every_step:
            yield replace(lean, degree=1, frozen_path=True)
        if goal.every_step:
            yield from (replace(lean, degree=0, frozen_path=True), lean, replace(lean, features=features))
            return
        plans += [replace(at_solution, compare_with=others) for others in (("end",), ("start",), ("start", "end"))]
        plans += [replace(at_solution, moving="slots", compare_with=(other,)) for other in ("start", "end")]
        # A method that keeps a gradient, or a bound on all of them, speaks of the epoch's start.
        at_start = EpochPlan(compare_with=("solution",), features=features)
        plans.insert(0 if has_buffers or "bounded-gradient" in claim.assume else 2, at_start)
    has_convex_components = bool({"convex", "strongly-convex"} & set(claim.assume))
    plans.insert(len(plans) if has_convex_components else 0, EpochPlan(features=features))
    if goal.rule == "sum" and any("T" in requirement.names for requirement in claim.require):
        plans.insert(1, EpochPlan(features=replace(features, time_degree=1)))
    yield from plans[:2]
    yield replace(plans[0], jensen=True)
    yield from plans[2:]
    if "exp" in claim.bound.words:
        yield from (replace(plan, linear_rate=False) for plan in plans[:1])
    if claim.order.laws != {Law.SHUFFLE}:
        yield from (replace(plan, noise=True) for plan in plans)
    yield from (replace(plan, degree=3, features=replace(features, gradients=True)) for plan in plans)
