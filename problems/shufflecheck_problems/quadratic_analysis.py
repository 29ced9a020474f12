"""What the mean of quadratic components implies, in exact arithmetic. Its gradient is Hz + c.

Minimisation. F is bounded below exactly if H ⪰ 0 and c is in its range. The minimisers are then −H⁺c plus the null
space, F − F* = ½(z − w*)ᵀH(z − w*), and the PŁ constant is the least nonzero eigenvalue.

Games, with H = [[A, B], [Bᵀ, −C]]. Φ is finite exactly if C ⪰ 0 and its range holds ∇ᵧF(x, 0) for every x. The best
response is then affine in x, and Φ is the quadratic with the Hessian M = A + BC⁺Bᵀ. The field (∇ₓF, −∇ᵧF) has a
Jacobian whose symmetric part is diag(A, C), so it is μ-strongly monotone exactly if A and C are at least μ.

A form is a symmetric matrix that acts on (z, 1).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from shufflecheck_problems.certificate import Constant, known, root
from shufflecheck_problems.matrices import (
    ALL,
    LAST,
    LINEAR,
    Matrix,
    around,
    entries,
    exact,
    floats,
    identity,
    is_psd,
    part,
    sandwich,
    value_at,
)
from shufflecheck_problems.spectrum import Spectrum, least_eigenvalue

EXACT = "closed form, in exact arithmetic"
_NEED_A_MINIMISER = ("bounded-below", "pl", "convex", "strongly-convex", "mean-convex", "mean-strongly-convex")


@dataclass(frozen=True)
class MeanQuadratic:
    gradient: Matrix
    """[H c]."""
    start: Matrix
    smoothness: Fraction
    spectrum: Callable[[Matrix, float], Spectrum]
    """Of a matrix that was summed from terms of the given size."""
    offset_scale: float
    """The size of the offsets that were averaged. Like the other sizes, it matters only with a rank tolerance."""

    @property
    def hessian(self) -> Matrix:
        return part(self.gradient, ALL, LINEAR)

    @property
    def offset(self) -> Matrix:
        return part(self.gradient, ALL, LAST)


@dataclass
class Analysis:
    forms: dict[str, Matrix] = field(default_factory=dict)
    constants: dict[str, Constant] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    solution: Matrix | None = None
    """The one nearest the start."""
    response: Matrix | None = None
    """In a game, y = response·(x, 1) is a best response."""
    tolerant: bool = False

    def add(self, name: str, constant: Constant | None) -> None:
        if constant is not None:
            self.constants[name] = constant

    def fail(self, assumptions: tuple[str, ...], reason: str) -> None:
        self.failures |= dict.fromkeys(assumptions, reason)


def _nearest_zero(mean: MeanQuadratic, spectrum: Spectrum) -> Matrix | None:
    """The zero of Hz + c that is nearest the start."""
    step = spectrum.solve(mean.offset, mean.offset_scale)
    return None if step is None else spectrum.null_part(mean.start) - step


def _distance_form(solution: Matrix) -> Matrix:
    return around(solution).transpose() * around(solution)


def analyse_minimisation(mean: MeanQuadratic) -> Analysis:
    result = Analysis()
    result.forms["grad_sq"] = mean.gradient.transpose() * mean.gradient
    spectrum = mean.spectrum(mean.hessian, 0.0)
    result.solution = _nearest_zero(mean, spectrum) if spectrum.semidefinite else None
    result.tolerant = spectrum.tolerant
    if result.solution is None:
        reason = "F is linear along a line" if spectrum.semidefinite else "the mean Hessian is indefinite"
        result.fail(_NEED_A_MINIMISER, reason)
        return result
    result.forms["gap"] = sandwich(around(result.solution), spectrum.matrix) / 2
    result.forms["dist_sq"] = _distance_form(result.solution)
    result.add("Delta", known(value_at(result.forms["gap"], mean.start), EXACT))
    result.add("g0", root(value_at(result.forms["grad_sq"], mean.start), EXACT))
    result.add("R_F", root(value_at(result.forms["dist_sq"], mean.start), EXACT))
    result.add("mu_pl", spectrum.pl_constant(mean.smoothness))
    if spectrum.singular:
        result.fail(("mean-strongly-convex",), "the mean Hessian is singular")
    else:
        result.add("mu_F", spectrum.least_nonzero)
    return result


def analyse_game(mean: MeanQuadratic, split: int) -> Analysis:
    result = Analysis()
    _analyse_primal(mean, split, result)
    xs, ys = slice(0, split), slice(split, None)
    convex_parts = [part(mean.hessian, xs, xs), -part(mean.hessian, ys, ys)]
    monotone = all(map(is_psd, convex_parts))
    if monotone or "gap" in result.forms:
        # In either case the saddle points are the zeros of the gradient.
        joint = mean.spectrum(mean.hessian, 0.0) if result.tolerant else Spectrum(mean.hessian)
        result.solution = _nearest_zero(mean, joint)
    if not monotone:
        result.fail(("monotone", "strongly-monotone"), "the mean is not convex in x and concave in y")
    elif result.solution is None:
        result.fail(("monotone", "strongly-monotone"), "the mean's field has no zero")
    else:
        result.add("R", root(value_at(_distance_form(result.solution), mean.start), EXACT))
        result.add("mu", least_eigenvalue(convex_parts, "least eigenvalue of A and C, re-checked exactly"))
        if "mu" not in result.constants:
            result.fail(("strongly-monotone",), "A or C is singular")
    return result


def _analyse_primal(mean: MeanQuadratic, split: int, result: Analysis) -> None:
    """Φ, the potential V = 4(Φ − Φ*) + (Φ − F), and the two PŁ constants."""
    d = mean.gradient.nrows()
    xs, ys, x_and_one = slice(0, split), slice(split, d), [*range(split), d]
    dual = mean.spectrum(-part(mean.gradient, ys, ys), 0.0)
    # The two parts of the best response are judged on their own scales.
    slope = dual.solve(part(mean.gradient, ys, xs)) if dual.semidefinite else None
    level = dual.solve(part(mean.gradient, ys, LAST), mean.offset_scale)
    if slope is None or level is None:
        reason = "f is linear along a line in y" if dual.semidefinite else "C has a negative eigenvalue"
        result.fail(("bounded-below", "dual-pl", "primal-pl"), f"Φ is infinite: {reason}")
        result.forms["field_sq"] = mean.gradient.transpose() * mean.gradient
        return
    result.response = response = exact(np.hstack([entries(slope), entries(level)]))
    pick_x = part(identity(d + 1), x_and_one, ALL)
    pick_y = part(identity(d + 1), ys, ALL)
    coupling = part(mean.gradient, xs, ys)
    primal_gradient = part(mean.gradient, xs, x_and_one) + coupling * response
    result.forms["grad_sq"] = sandwich(primal_gradient * pick_x, identity(split))
    result.add("mu2", dual.pl_constant(mean.smoothness))

    terms = float(np.abs(floats(coupling * slope)).max())
    primal = mean.spectrum(part(primal_gradient, ALL, LINEAR), min(terms, 1e4 * float(mean.smoothness)))
    offset_scale = mean.offset_scale * max(1.0, float(np.abs(floats(slope)).max()))
    step = primal.solve(part(primal_gradient, ALL, LAST), offset_scale) if primal.semidefinite else None
    result.tolerant = dual.tolerant or primal.tolerant
    if step is None:
        reason = "Φ is linear along a line" if primal.semidefinite else "Φ's Hessian M is indefinite"
        result.fail(("bounded-below", "primal-pl"), reason)
        return
    result.forms["gap"] = sandwich(around(-step) * pick_x, primal.matrix) / 2
    dual_gap = sandwich(pick_y - response * pick_x, dual.matrix) / 2
    result.forms["potential"] = 4 * result.forms["gap"] + dual_gap
    result.add("V0", known(value_at(result.forms["potential"], mean.start), EXACT))
    result.add("mu1", primal.pl_constant(mean.smoothness))
