"""Adding a regulariser to a problem, and finding the minimiser that `Regularised` verifies. It is not trusted."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, Unsupported, unknown
from shufflecheck_problems.matrices import entries, exact
from shufflecheck_problems.rational import Array, Real, is_exact, lift, rational, show
from shufflecheck_problems.regularised import Regularised
from shufflecheck_problems.regularisers import Penalty
from shufflecheck_problems.spectrum import Spectrum

_MOST_ROUNDS = 12
"""Round k makes 2**k sweeps of coordinate descent."""
_EXAMPLE = "l1=0.1,ridge=0.01,box=-1:1"


def regularise(
    problem: Problem, *, l1: Real = 0, ridge: Real = 0, low: Real | None = None, high: Real | None = None
) -> Regularised:
    """The problem with ψ(z) = l1·‖z‖₁ + (ridge/2)‖z‖², and with every coordinate kept between `low` and `high`.

    The minimiser is found if F is convex, and either quadratic or piecewise quadratic in one variable."""
    penalty, minimiser = Penalty(l1, ridge, low, high), None
    if not problem.game and not problem.regularised and "mu_F" in problem.convexity():
        hessian = problem.mean_hessian(not problem.rounded)
        with suppress(Unsupported):
            if problem.d == 1:
                minimiser = _on_a_line(problem, penalty)
            elif hessian is not None:
                minimiser = _of_a_quadratic(problem, hessian, penalty)
    terms = {"l1": penalty.l1 or None, "ridge": penalty.ridge or None, "low": penalty.low, "high": penalty.high}
    shown = ",".join(f"{key}={show(value)}" for key, value in terms.items() if value is not None)
    name = f"{problem.name} with {shown or 'ψ = 0'}"
    return Regularised(problem, l1=l1, ridge=ridge, low=low, high=high, minimiser=minimiser, name=name)


def regularise_as_written(problem: Problem, text: str) -> Regularised:
    """`text` is as in "l1=0.1,ridge=0.01,box=-1:1". An end of the box may be left out, as in "box=0:"."""
    terms: dict[str, str] = {}
    for term in text.split(","):
        key, equals, value = (part.strip() for part in term.partition("="))
        if key not in ("l1", "ridge", "box"):
            raise unknown("regulariser", key, ("l1", "ridge", "box"))
        if not equals or key in terms or (key == "box") != (":" in value):
            raise InputError(f"write each term of a regulariser once, as in {_EXAMPLE}, not {text!r}")
        terms[key] = value
    low, _, high = terms.get("box", ":").partition(":")
    return regularise(
        problem,
        l1=rational(terms.get("l1", "0"), "l1"),
        ridge=rational(terms.get("ridge", "0"), "ridge"),
        low=rational(low, "the box's lower end") if low.strip() else None,
        high=rational(high, "the box's upper end") if high.strip() else None,
    )


def _ends(penalty: Penalty) -> tuple[Real, Real]:
    return -math.inf if penalty.low is None else penalty.low, math.inf if penalty.high is None else penalty.high


def _on_a_line(problem: Problem, penalty: Penalty) -> Array | None:
    """The lowest of the points where a piece ends or is stationary; of equal ones, the nearest to the start."""
    is_rational = not problem.rounded
    l1, ridge = lift([penalty.l1, penalty.ridge], is_rational)
    start, shares = lift(problem.start, is_rational), problem.shares(is_rational)
    candidates = [start[0], *lift([0, *(end for end in _ends(penalty) if abs(end) < math.inf)], is_rational)]
    for region in problem.regions(is_rational):
        slope, offset = (shares * region.hessians[:, 0, 0]).sum() + ridge, shares @ region.offsets[:, 0]
        candidates += list(lift([end for end in region.interval or () if abs(end) < math.inf], is_rational))
        if slope > 0:
            candidates += [(l1 - offset) / slope, (-l1 - offset) / slope]
    points = penalty.prox(lift(0, is_rational), np.array(candidates, dtype=start.dtype)[:, None])
    values = problem.mean_value(points) + penalty.value(points)
    best = points[min(range(len(points)), key=lambda k: (values[k], abs(points[k, 0] - start[0])))]
    return best if _is_minimiser(problem, penalty, best) else None


def _is_minimiser(problem: Problem, penalty: Penalty, z: Array) -> bool:
    gradient = problem.mean_gradient(z)
    residual = penalty.prox(lift(1, is_exact(z)), z - gradient) - z
    if is_exact(z):
        return not residual.any()
    scale = np.abs(z).max() + np.abs(problem.mean_gradient(0 * z)).max()
    return bool(np.abs(residual).max() <= 1e-10 * scale)


def _coordinate_descent(hessian: Array, offset: Array, start: Array, penalty: Penalty) -> Iterator[Array]:
    """In floats, the point after each round. The Hessian holds the ridge."""
    l1, (low, high) = float(penalty.l1), map(float, _ends(penalty))
    curvatures = np.maximum(hessian.diagonal(), 1e-9 * (hessian.diagonal().max() or 1)).tolist()
    z = np.clip(start, low, high)
    for round_ in range(_MOST_ROUNDS):
        for _ in range(2**round_):
            for j, curvature in enumerate(curvatures):
                pull = curvature * z[j] - (hessian[j] @ z + offset[j])
                z[j] = min(max(math.copysign(max(abs(pull) - l1, 0), pull) / curvature, low), high)
        yield z


def _on_face(hessian: Array, offset: Array, near: Array, penalty: Penalty) -> Array | None:
    """The stationary point among those that have the signs of `near`, and its coordinates that are at a kink."""
    is_rational = is_exact(hessian)
    z, free = lift(near, is_rational), np.ones(len(near), dtype=bool)
    for kink in (penalty.low, penalty.high, Fraction(0) if penalty.l1 else None):
        if kink is not None:
            there = near == float(kink)
            z[there], free[there] = lift(kink, is_rational), False
    if not free.any():
        return z
    slopes = (hessian @ z + offset + lift(np.sign(near), is_rational) * lift(penalty.l1, is_rational))[free]
    block = hessian[free][:, free]
    if not is_rational:
        z[free] -= np.linalg.lstsq(block, slopes)[0]
        return z
    step = Spectrum(exact(block)).solve(exact(slopes))
    if step is None:
        return None
    z[free] -= entries(step)[:, 0]
    return z


def _of_a_quadratic(problem: Problem, mean_hessian: Array, penalty: Penalty) -> Array | None:
    """Floats find the face on which the minimiser lies, and the minimiser is then solved for."""
    is_rational = is_exact(mean_hessian)
    hessian = mean_hessian + lift(np.eye(problem.d), is_rational) * lift(penalty.ridge, is_rational)
    offset = problem.mean_gradient(lift(np.zeros(problem.d), is_rational))
    rounded = lift(hessian, False), lift(offset, False)
    for near in _coordinate_descent(*rounded, lift(problem.start, False), penalty):
        z = _on_face(*rounded, near, penalty)
        if z is None or not _is_minimiser(problem, penalty, z):
            continue
        if is_rational:
            z = _on_face(hessian, offset, near, penalty)
        if z is not None and _is_minimiser(problem, penalty, z):
            return z
    return None
