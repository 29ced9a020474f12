"""The plans for a claim that needs no epoch, and the search for a solution of each."""

import logging
from collections.abc import Iterable, Iterator

from shufflecheck.kernel.whole.goal import read_goal
from shufflecheck.kernel.whole.induction import Features
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.region import Condition, Region
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.system import Solution, System
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.language.claim import Claim
from shufflecheck.whole import charts, solving
from shufflecheck.whole.exact_charts import Chart, exact_chart, factors_of, vanishing_factors
from shufflecheck.whole.pointwise import Infeasible
from shufflecheck.whole.tight import Pole, exact_values

log = logging.getLogger(__name__)


def step_plans(claim: Claim, conditions: tuple[Condition, ...]) -> Iterator[StepPlan]:
    arithmetic = Symbolic(claim)
    symbols = arithmetic.symbols
    single = any(c.value == 1 - symbols.names["n"] for c in (*symbols.conditions, *conditions))
    if not single and claim.order.permutes:
        return
    goal = read_goal(arithmetic)
    if claim.lemma:
        yield StepPlan(single=single)
        return
    bases = [atom.arguments[0] for atom in symbols.atoms.values() if atom.word == "power"]
    growth = next((base for base in bases if goal.rule == "sum" and symbols.box.nonnegative(base - 1)), ONE)
    degrees = (1, 2) if goal.rule == "last iterate" else (0,) if goal.rule == "rate" else (0, 1)
    for degree in degrees:
        for gradients in (False, True):
            features = Features(gradients=gradients, time_degree=degree, step_power=0)
            yield StepPlan(single=single, growth=growth, features=features)


def search(system: System, may_split: bool) -> solving.Search[Solution]:
    """Raises `charts.Crossing` if the region should be split."""
    changing = frozenset[str]().union(*(unknown.independent_of for unknown in system.unknowns.values()))
    chart = exact_chart(system.region, changing)
    log.debug("chart: %s", chart.region.values)
    splits = [*_poles(system, chart), *chart.splits]
    if may_split:
        _split_at(system.region, splits)
    expansions = dict.fromkeys(solving.expandable(system), 1)
    boxed = system.on_box(chart.changes, expansions)
    yield 0.1
    try:
        values = exact_values(boxed, range(4))
    except Pole as pole:
        if may_split:
            _split_at(system.region, map(chart.in_symbols, vanishing_factors(chart.region.box, pole.polynomial)))
        raise
    except Infeasible as error:
        raise solving.located(error, boxed) from None
    return Solution(chart.changes, expansions, values, {})


def _poles(system: System, chart: Chart) -> Iterator[Ratio]:
    """The faces of the region on which a coefficient has no value."""
    region = chart.region
    for denominator in dict.fromkeys(c.denominator for old in system.inequalities for c in old.coefficients):
        for factor, _ in factors_of(denominator):
            value = region.express(factor)
            if value and not region.box.defined(1 / value):
                yield -factor if region.box.nonnegative(value) else factor


def _split_at(region: Region, candidates: Iterable[Ratio]) -> None:
    """At the first that is a function of parameters alone."""
    for candidate in candidates:
        polynomial = candidate.numerator
        if not region.box.nonnegative_where_defined(candidate.denominator):
            polynomial *= candidate.denominator
        for factor, _ in factors_of(polynomial):
            if region.box.positive(factor) or region.box.positive(-factor):
                polynomial /= factor if region.box.positive(factor) else -factor
        if polynomial.variables and not any(name.startswith("_") for name in polynomial.variables):
            raise charts.Crossing(polynomial / abs(polynomial.top.leading_coefficient()))
