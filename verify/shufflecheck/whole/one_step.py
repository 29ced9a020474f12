"""The plans for a claim that needs no epoch, and the search for a solution of each."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations, product
from typing import Literal

from shufflecheck.kernel.whole.goal import read_goal
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Condition, Region
from shufflecheck.kernel.whole.step import StepPlan, Steps, grows
from shufflecheck.kernel.whole.system import Solution, System
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import OF_THE_STEP
from shufflecheck.language.method import program_of
from shufflecheck.whole import charts, solving
from shufflecheck.whole.contractions import contractions
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.exact_charts import Chart, exact_chart, factors_of, in_symbols, vanishing_factors
from shufflecheck.whole.pointwise import Infeasible
from shufflecheck.whole.tight import Pole, exact_values
from shufflecheck.whole.trials import Trials
from shufflecheck.whole.tuning import savings
from shufflecheck_problems.errors import Unsupported

log = logging.getLogger(__name__)

SECONDS_PER_PROGRAM = 0.005
ATTEMPTS = ((0, True), (0, False), (1, True), (1, False), (2, True), (3, True), (4, False), (5, True))
"""The number of each, and whether its points may lie on the faces of the box."""


def step_plans(claim: Claim, conditions: tuple[Condition, ...]) -> Iterator[StepPlan]:
    arithmetic = Symbolic(claim)
    symbols = arithmetic.symbols
    known = [condition.value for condition in (*symbols.conditions, *conditions)]
    single = 1 - symbols.names["n"] in known
    quadratic = {"mu", "L"} <= set(claim.constants) and symbols.names["mu"] - symbols.names["L"] in known
    if not single and claim.order.permutes and claim.clock == "epochs":
        return
    goal = read_goal(arithmetic)
    noiseless = "sigma_star" in claim.constants and -symbols.names["sigma_star"] in known
    plan = StepPlan(single=single, quadratic=quadratic and not claim.game, noiseless=noiseless)
    if claim.lemma:
        yield plan
        return
    bases = [atom.arguments[0] for atom in symbols.atoms.values() if atom.word == "power"]
    growth = next((base for base in bases if goal.rule == "sum" and grows(symbols, base)), ONE)
    factor = symbols.atoms.get(repr(goal.factor))
    choices: tuple[Literal[0, 1, 2], ...] = (1, 2) if factor is not None and factor.word in ("Max", "exp") else (0,)
    shifts = _shifts(claim, plan)
    apart = goal.rule != "sum" and symbols.constant_steps and OF_THE_STEP["k"] in program_of(claim.method).names
    degrees: tuple[Literal[0, 1, 2], ...] = (0,) if goal.rule == "rate" else (1, 2)
    if goal.rule == "sum":
        timed = any(symbols.now.variables & coefficient.variables for coefficient in goal.tick.values())
        degrees = (2,) if timed else (0, 1)
    options = product(enumerate(degrees), (False, True), enumerate(shifts), choices)
    plans = []
    for (_, degree), gradients, (_, shift), smaller in sorted(options, key=lambda o: o[0][0] + o[1] + 0.9 * o[2][0]):
        features = Features(gradients=gradients, time_degree=degree, step_power=0)
        plans.append(
            replace(plan, growth=growth, smaller_factor=smaller, first_apart=apart, shift=shift, features=features)
        )
    contracting = [
        replace(plan, first_apart=apart, shift=shift, features=Features(step_power=0), contraction=contraction)
        for contraction in contractions(arithmetic, goal, every_step=claim.clock == "epochs" and not single)
        for shift in shifts
    ]
    for saved in savings(claim, goal):
        yield replace(plan, features=Features(step_power=0, time_degree=degrees[0], savings=saved))
    is_written_as_rate = goal.rule == "rate" and (goal.every_step or single or claim.clock == "steps")
    yield from [*plans, *contracting] if is_written_as_rate else [*contracting, *plans]


def _shifts(claim: Claim, plan: StepPlan) -> list[Ratio]:
    """0, and with constant momentum those that give the point at which the run would come to rest, and the iterate
    before."""
    slots = program_of(claim.method).slots
    if claim.game or len(slots) != 2 or slots[1].table:
        return [ZERO]
    try:
        steps = Steps(claim, plan)
        decay, move = steps.momentum()
    except Unsupported:
        return [ZERO]
    if steps.symbols.depends_on(decay * move) & steps.symbols.varying or decay in (ZERO, ONE):
        return [ZERO]
    return [ZERO, *filter(steps.symbols.box.defined, (move / (1 - decay), -move / decay))]


def search(system: System, may_split: bool) -> solving.Search[Solution]:
    """Raises `charts.Crossing` if the region should be split."""
    if not all(
        c.variables <= system.region.box.intervals.keys() for old in system.inequalities for c in old.coefficients
    ):
        raise Unsupported("a number whose sign is not known")
    changing = frozenset[str]().union(*(unknown.independent_of for unknown in system.unknowns.values()))
    if may_split:
        _split_at(system.region, changing, _ties(system.region))
    chart = exact_chart(system.region, changing, may_cross=False)
    if not chart.exact:
        if may_split:
            _split_at(system.region, changing, chart.splits)
        crossing = exact_chart(system.region, changing, may_cross=True)
        chart = crossing if crossing.exact else _loosened(chart)
    log.debug("chart: %s", chart.region.values)
    if may_split:
        _split_at(system.region, changing, _poles(system, chart))
    expansions = dict.fromkeys(solving.expandable(system), 1)
    boxed = system.on_box(chart.changes, expansions)

    def exactly(boxed: System) -> solving.Search[Solution]:
        trials = {on_faces: Trials(boxed, on_faces) for on_faces in (True, False)}
        failure = NoProof("no attempt was made")
        for attempt, on_faces in ATTEMPTS:
            if on_faces not in trials:
                continue
            programs = trials[on_faces].programs
            try:
                return Solution(chart.changes, expansions, exact_values(trials[on_faces], attempt), {})
            except Infeasible as error:
                if not on_faces:
                    raise solving.located(error, boxed) from None
                del trials[on_faces]
                continue
            except NoProof as error:
                if isinstance(error, Pole) and may_split and not on_faces:
                    faces = vanishing_factors(chart.region.box, error.polynomial)
                    _split_at(system.region, changing, (in_symbols(face, chart.changes) for face in faces))
                failure = error
            yield SECONDS_PER_PROGRAM * (trials[on_faces].programs - programs)
        raise failure

    def rounded() -> solving.Search[Solution]:
        """Where there is slack, polynomials with rounded coefficients may do."""
        trials = Trials(boxed, on_faces=False)
        point = trials.hopeless()
        if point is not None:
            raise solving.located(Infeasible(point), boxed)
        return (yield from solving.search(system))

    anytime = _for_every_horizon(boxed)
    searches = [(0.0, exactly(anytime or boxed)), (1.5, rounded())]
    return (yield from solving.first_to_succeed([*searches, (3.0, exactly(boxed))] if anytime else searches))


def _for_every_horizon(boxed: System) -> System | None:
    """With a potential that does not depend on T, if only the end of the run does. That is easier to find."""
    region = boxed.region
    of_horizon = [old for old in boxed.inequalities if any("T" in region.depends_on(c) for c in old.coefficients)]
    if not of_horizon or not all(old.name.startswith("finish") for old in of_horizon):
        return None
    unknowns = {
        name: replace(unknown, independent_of=unknown.independent_of | {"T"}) if unknown.independent_of else unknown
        for name, unknown in boxed.unknowns.items()
    }
    return replace(boxed, unknowns=unknowns)


def _ties(region: Region) -> Iterator[Ratio]:
    """Where the two sides of a Max or a Min are equal."""
    for first, second in combinations((condition.value for condition in region.conditions), 2):
        atoms = {name for name in first.variables & second.variables if name.startswith(("_Max", "_Min"))}
        difference = first - second
        if atoms and not atoms & difference.variables:
            yield from (factor for factor, _ in factors_of(difference) if not _has_one_sign(region, factor))


def _has_one_sign(region: Region, polynomial: Ratio) -> bool:
    known = [condition.value for condition in region.conditions]
    signed = (polynomial, -polynomial)
    return any(region.box.nonnegative(p) or any(c and ((p / c).number or 0) > 0 for c in known) for p in signed)


def _loosened(chart: Chart) -> Chart:
    """With rational limits a little outside the conditions that are left."""
    region = chart.region
    changes = charts.changes_for(region, charts.ranges(region, set(), may_split=False), {})
    return Chart(reduce(Region.changed, changes, region), (*chart.changes, *changes), exact=False)


def _poles(system: System, chart: Chart) -> Iterator[Ratio]:
    """The faces of the region on which a coefficient has no value."""
    region = chart.region
    for denominator in dict.fromkeys(c.denominator for old in system.inequalities for c in old.coefficients):
        for factor, _ in factors_of(denominator):
            value = region.express(factor)
            if value and not region.box.defined(1 / value):
                yield -factor if region.box.nonnegative(value) else factor


def _split_at(region: Region, changing: frozenset[str], candidates: Iterable[Ratio]) -> None:
    """At the first that is a function of parameters alone, and of none that is `changing`."""
    for candidate in candidates:
        polynomial = candidate.numerator
        if not region.box.nonnegative_where_defined(candidate.denominator):
            polynomial *= candidate.denominator
        for factor, _ in factors_of(polynomial):
            if region.box.positive(factor) or region.box.positive(-factor):
                polynomial /= factor if region.box.positive(factor) else -factor
        if polynomial.variables and not any(name.startswith("_") or name in changing for name in polynomial.variables):
            raise charts.Crossing(polynomial / abs(polynomial.top.leading_coefficient()))
