"""The gradient complexities of SGDA that Cho and Yun compare: reshuffling against replacement."""

import math
from dataclasses import replace
from fractions import Fraction

from shufflecheck.derivations.accuracy import complexity
from shufflecheck.derivations.tuning import minimiser
from shufflecheck.engines.exact import expectation
from shufflecheck.exponents.probes import Workshop
from shufflecheck.exponents.results import Curve, Study
from shufflecheck.exponents.sweeps import LONG, Sweep, exact_value
from shufflecheck.methods import Order, Plan
from shufflecheck.studies.gallery import Gallery, course_of
from shufflecheck.symbolic import SYMBOLS, latex
from shufflecheck_problems.base import Problem
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.rational import round_near
from shufflecheck_reports.schema import Math

_INSTANCE = "One game throughout: two components of uneven curvature, from far away, at the least r allowed."


def _game(shop: Workshop) -> Piecewise:
    return shop.build(shop.curvature, None, uneven=True)


def _tuned(sweep: Sweep, problem: Problem, plan: Plan) -> float:
    """The error at the best constant step for this very game."""

    def with_step(eta: float) -> Plan:
        return replace(plan, schedule=plan.schedule.with_eta(round_near(eta)))

    def error(eta: float) -> float:
        return expectation(problem, with_step(eta), sweep.quantity.measure, mean=sweep.quantity.mean)

    return exact_value(problem, with_step(minimiser(error, 1 / plan.epochs, 1, points=10)), sweep.quantity)


def _cost(sweep: Sweep, label: str, order: str, *, tuned: bool) -> Curve:
    """Gradient evaluations against 1/ε, where ε² is the error."""
    runs = sweep.runs(_game)
    assert runs is not None
    plans = [(problem, replace(plan, order=Order(order))) for problem, plan in runs]
    errors = [_tuned(sweep, *run) if tuned else exact_value(*run, sweep.quantity) for run in plans]
    evaluations = [float(problem.n * plan.epochs) for problem, plan in plans]
    return Curve(label=label, variable="1/ε", x=[1 / math.sqrt(error) for error in errors], y=evaluations)


def _study(title: str, theorem: int, with_replacement: tuple[int, int], note: str) -> Study:
    gallery = Gallery(title, "1/ε", "gradient evaluations to reach ε²")
    sweeps = {}
    for method in ("sgda", "alt-sgda"):
        course, _ = course_of(f"{method}-{theorem}", n=2, mu2=Fraction(1))
        sweeps[method] = Sweep.over(course, "T", LONG[2:])
        curve = _cost(sweeps[method], f"{method}, reshuffled, derived step", "rr", tuned=False)
        gallery.add(curve, *complexity(course.claim).order)
    derived = complexity(f"sgda-{theorem}")
    gallery.add(_cost(sweeps["sgda"], "sgda, reshuffled, best step", "rr", tuned=True), *derived.order)
    gallery.add(_cost(sweeps["sgda"], "sgda, with replacement, best step", "iid", tuned=True), *with_replacement)
    formula = Math(label=f"gradient evaluations, from sgda-{theorem}", latex=latex(SYMBOLS["n"] * derived.epochs))
    return gallery.study(f"{_INSTANCE} The best step is tuned on that game, for each budget.", note, formulas=[formula])


def nonconvex() -> Study:
    note = "Cho and Yun quote the exponent 4 for sampling with replacement; it is not derived here."
    return _study("SGDA, nonconvex-PŁ: ε⁻³ against ε⁻⁴", 1, (4, 0), note)


def primal_pl() -> Study:
    note = (
        "Cho and Yun quote the exponent 2 for sampling with replacement; it is not derived here. "
        "A constant step adds a factor of log(1/ε) to it."
    )
    return _study("SGDA, primal-PŁ-PŁ: ε⁻¹ against ε⁻²", 2, (2, 1), note)
