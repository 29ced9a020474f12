"""Measuring a claim's quantity on one probe, over a range of T or of n."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from shufflecheck.derivations.tuning import Tuned
from shufflecheck.engines.curves import is_random
from shufflecheck.engines.exact import Exact, expectation
from shufflecheck.engines.quantity import Quantity, named_measure
from shufflecheck.exponents.course import Course
from shufflecheck.exponents.probes import Probe, Workshop
from shufflecheck.exponents.results import FITTED_POINTS, Curve
from shufflecheck.methods import Plan
from shufflecheck.symbolic import T
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, to_arb

LONG = tuple(10**k for k in range(4, 13))
"""Budgets for a constant step, which the exact engine reaches by squaring."""
MEDIUM = tuple(2**k for k in range(10, 19))
"""Budgets for one compiled run."""
SHORT = tuple(2**k for k in range(8, 13))
"""Budgets for whatever else goes through the epochs one by one."""
SAMPLED_STEPS = 2**22
"""Of all the runs at a sweep's last point, unless that leaves fewer than 8 runs."""
_BOLD = 1e9


@dataclass(frozen=True)
class Sweep:
    course: Course
    variable: str
    points: Sequence[Tuned]

    @classmethod
    def over(
        cls, course: Course, variable: str, sizes: Sequence[int], *, epochs: int = 0, bold: bool = False
    ) -> "Sweep":
        """Over T, or over n at `epochs`. With `bold`, γ is the largest that every point allows."""

        def points(scale: float) -> list[Tuned]:
            places = [(size, None) if variable == "T" else (epochs, size) for size in sizes]
            return [p for place in places if isinstance(p := course.at(*place, scale=scale), Tuned)]

        found = points(_BOLD if bold else 1)
        if course.rate is not None and not course.rate.step.has(sympy.log(T)):
            # A limit that cut only some steps would bend the curve, so γ gives way for all of them.
            kept = found if bold else found[-FITTED_POINTS:]
            shares = [float(p.schedule.eta) / course.derived_step(p.parameters) for p in kept]
            if shares and (bold or min(shares) < 0.999):
                found = points(min(shares))
        return cls(course, variable, found)

    @property
    def quantity(self) -> Quantity:
        measure = named_measure(self.course.claim)
        assert measure is not None
        return measure

    def curve(self, label: str, y: Sequence[float] | Array, repeats: Array | None = None) -> Curve:
        x = [float(point.parameters[self.variable]) for point in self.points]
        rows = None if repeats is None else repeats.tolist()
        return Curve(label=label, variable=self.variable, x=x, y=list(map(float, y)), repeats=rows)

    def bound(self, label: str = "bound") -> Curve:
        return self.curve(label, [point.bound for point in self.points])

    def runs(self, probe: Probe) -> list[tuple[Problem, Plan]] | None:
        """None unless the probe meets the claim's assumptions, with its constants, at every point."""
        runs: list[tuple[Problem, Plan]] = []
        for point in self.points:
            shop = Workshop(self.course.claim, point.parameters, self.course.plan(point))
            if (problem := probe(shop)) is None or not shop.fits(problem):
                return None
            runs.append((problem, shop.plan))
        return runs

    def measure(self, label: str, probe: Probe, *, seed: int = 0) -> Curve | None:
        """None if the probe does not fit. Raises `Unsupported` if it would take too long a run."""
        if len(self.points) < 3 or (runs := self.runs(probe)) is None:
            return None
        random, longest = is_random(*runs[-1]), runs[-1][1]
        if random or longest.schedule.constant:
            try:
                return self.curve(label, [exact_value(*run, self.quantity) for run in runs])
            except (Unsupported, TooLarge):
                if longest.epochs > (SHORT if random else MEDIUM)[-1]:
                    raise Unsupported("too long to run") from None

        from shufflecheck.engines.sampling import sample

        # One run in an order that is not random is exact, and far quicker than moments.
        count = max(8, SAMPLED_STEPS // (runs[-1][0].n * longest.epochs)) if random else 1
        columns = [sample(*run, range(count), seed=seed, quantity=self.quantity).values[:, 0] for run in runs]
        repeats = np.transpose(columns)
        return self.curve(label, repeats.mean(axis=0), repeats if random else None)


def exact_value(problem: Problem, plan: Plan, quantity: Quantity) -> float:
    """In intervals where that is cheap: at T = 10¹², a step can shrink by less than float64 resolves."""
    if plan.schedule.constant and Exact(problem, plan, "balls").seconds() < 0.5:
        with working_precision(256):
            ball = to_arb(Exact(problem, plan, "balls").values(quantity, [plan.epochs])[0])
            if ball.rel_accuracy_bits() > 30 or abs(ball) < 1e-50:
                return float(ball) if ball.rel_accuracy_bits() > 30 else 0.0
    return expectation(problem, plan, quantity.measure, mean=quantity.mean)
