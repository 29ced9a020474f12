"""Constants of a quadratic that hold only on a ball around its start, by the triangle inequality. They never refute."""

from dataclasses import replace
from fractions import Fraction

from shufflecheck_problems.certificate import Certificate, Constant, VarianceCurve
from shufflecheck_problems.matrices import LINEAR, Matrix, exact, part, value_at
from shufflecheck_problems.quadratic_base import AffineProblem
from shufflecheck_problems.rational import Real, round_up, sqrt_up
from shufflecheck_problems.spectrum import norm_bound


def _noise_on_ball(variance: Matrix, centre: Matrix, radius: Fraction) -> Fraction:
    """σ with Θ = 0."""
    growth = norm_bound([part(variance, LINEAR, LINEAR)], "")
    slope = Fraction(0) if growth.free else sqrt_up(growth.value)
    return round_up(sqrt_up(value_at(variance, centre)) + slope * radius)


def certificate_on_ball(problem: AffineProblem, radius: Real) -> Certificate:
    everywhere, size = problem.certificate, round_up(radius, 3)
    how = f"triangle inequality, on the ball of radius {float(size):g} around the start"
    found, curve = dict(everywhere.established), everywhere.curve
    if not problem.game and "G" not in found:
        found["G"] = Constant(round_up(Fraction(problem.largest_gradient()) + problem.smoothness.value * size), how)
    if curve is None:
        noises = (_noise_on_ball(block.everywhere, exact(problem.start), size) for block in problem.variances)
        curve = VarianceCurve.flat(max(noises), how)
    failures = {k: v for k, v in everywhere.failures.items() if k not in ("variance", "bounded-gradient")}
    return replace(everywhere, established=found, curve=curve, failures=failures, radius=size)
