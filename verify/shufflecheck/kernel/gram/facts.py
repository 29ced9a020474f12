"""Facts about two points of a function, each with a name.

A function f has *curvature in [μ, L]* if f − μ‖·‖²/2 and L‖·‖²/2 − f are both convex. Thus an L-smooth function
has curvature in [−L, L], and a convex one in [0, ∞). The mean of functions with curvature in [μ, L] has it too."""

from dataclasses import dataclass
from typing import NamedTuple

from shufflecheck.kernel.gram.linear import Coefficient, Form, Vector, dot, is_zero, square


@dataclass(frozen=True)
class Fact:
    """The form is at least 0 or, if it is an `equation`, equal to 0."""

    name: str
    form: Form
    equation: bool = False


class Curvature(NamedTuple):
    low: Coefficient
    high: Coefficient | None
    """None if the function need not be smooth. Otherwise it is at least `low`."""


class Sample(NamedTuple):
    """A function's gradient and value at a point. Where a convex function has a kink, any subgradient will do."""

    name: str
    point: Vector
    gradient: Vector
    value: Form


def at_most(name: str, small: Form, large: Form) -> Fact:
    return Fact(name, large - small)


def equal(name: str, left: Form, right: Form) -> Fact:
    return Fact(name, left - right, equation=True)


def interpolation(function: str, curvature: Curvature, i: Sample, j: Sample) -> Fact:
    """Holds for every f with curvature in [μ, L], where μ may be negative:

        fᵢ ≥ fⱼ + ⟨gⱼ, Δx⟩ + (μ/2)‖Δx‖² + ‖Δg − μΔx‖² / (2(L − μ)),   with Δx = xᵢ − xⱼ and Δg = gᵢ − gⱼ.

    For h = f − μ‖·‖²/2 is convex and (L − μ)-smooth, and this is hᵢ ≥ hⱼ + ⟨∇hⱼ, Δx⟩ + ‖Δ∇h‖²/(2(L − μ)).
    The last term is left out if L is infinite or equal to μ. With μ = 0 and no L this is the subgradient
    inequality, which a regulariser obeys; gᵢ then plays no part, so xᵢ need not have a subgradient."""
    low, high = curvature
    dx = i.point - j.point
    lower = j.value + dot(j.gradient, dx) + square(dx) * low / 2
    if high is not None and not is_zero(high - low):
        dg = i.gradient - j.gradient
        lower += square(dg - dx * low) / (high - low) / 2
    return at_most(f"interpolation[{function}; {i.name}; {j.name}]", lower, i.value)


def monotonicity(function: str, modulus: Coefficient, i: Sample, j: Sample) -> Fact:
    """The field (∇ₓf, −∇ᵧf) of a game is μ-strongly monotone, where x is block 0 and y is block 1:

    ⟨Δ∇ₓf, Δx⟩ − ⟨Δ∇ᵧf, Δy⟩ ≥ μ(‖Δx‖² + ‖Δy‖²)."""
    dz = i.point - j.point
    dg = i.gradient - j.gradient
    turn = dot(dg.block(0) - dg.block(1), dz)
    return at_most(f"monotonicity[{function}; {i.name}; {j.name}]", square(dz) * modulus, turn)


def convex_concave(function: str, modulus: Coefficient, i: Sample, j: Sample) -> Fact:
    """If the field of a game is μ-strongly monotone, then f is μ-strongly convex in x and concave in y. So

        f(xᵢ, yⱼ) ≥ fⱼ + ⟨∇ₓfⱼ, Δx⟩ + (μ/2)‖Δx‖²   and   f(xᵢ, yⱼ) ≤ fᵢ − ⟨∇ᵧfᵢ, Δy⟩ − (μ/2)‖Δy‖²,

    and this fact is their difference. Added to the same fact for (j, i), it gives `monotonicity`."""
    dz = i.point - j.point
    lower = j.value + dot(j.gradient.block(0) + i.gradient.block(1), dz) + square(dz) * modulus / 2
    return at_most(f"convex-concave[{function}; {i.name}; {j.name}]", lower, i.value)
