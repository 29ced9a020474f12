"""An instance written out as formulas that a person can check by hand. No verdict rests on this text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, Real, as_real, lift, show, size

if TYPE_CHECKING:
    from shufflecheck_problems.cone import Cone
    from shufflecheck_problems.copies import Copies
    from shufflecheck_problems.coupled_game import CoupledGame
    from shufflecheck_problems.envelope import Envelope
    from shufflecheck_problems.hinges import Hinges
    from shufflecheck_problems.kinked import Kinked
    from shufflecheck_problems.max_affine import MaxAffine
    from shufflecheck_problems.piecewise import OneVariable
    from shufflecheck_problems.piecewise_game import PiecewiseGame
    from shufflecheck_problems.regularised import Regularised
    from shufflecheck_problems.separable import Separable

_MOST_NUMBERS = 10_000
_SHAPES = {"huber": "w^2/2 for |w| <= 1, and else |w| - 1/2", "cosine": "1 - cos(w)", "wavy": "w^2 + 3*sin(w)^2"}

Term = tuple[Real, str]


def formulas(problem: Problem) -> list[str]:
    """The components, numbered from 1, and then the start."""
    blocks = zip("xy" if problem.game else "w", problem.blocks, strict=True)
    start = ", ".join(f"{name} = {_point(problem.start[block])}" for name, block in blocks)
    return [*_components(problem), f"start: {start}"]


def sum_of(terms: Iterable[Term]) -> str:
    """Each term is a coefficient and what it multiplies."""
    text = ""
    for coefficient, name in terms:
        if not coefficient:
            continue
        if text:
            text += " - " if coefficient < 0 else " + "
        elif coefficient < 0:
            text = "-"
        factors = [] if name and size(coefficient) == 1 else [show(size(coefficient))]
        text += "*".join(filter(None, [*factors, name]))
    return text or "0"


def _point(coordinates: Array) -> str:
    shown = [show(value) for value in coordinates.tolist()]
    return shown[0] if len(shown) == 1 else f"({', '.join(shown)})"


def _names(problem: Problem) -> list[str]:
    """Of the coordinates."""
    names = []
    for letter, block in zip("xy" if problem.game else "w", problem.blocks, strict=True):
        length = block.stop - block.start
        names += [letter] if length == 1 else [f"{letter}{k}" for k in range(1, length + 1)]
    return names


def _labels(problem: Problem) -> list[str]:
    ranges = zip(problem.kind_starts.tolist(), problem.kind_ends.tolist(), strict=True)
    return [f"i = {end}" if end == first + 1 else f"i = {first + 1}..{end}" for first, end in ranges]


def _component(problem: Problem) -> str:
    return "f_i(x, y)" if problem.game else "f_i(w)"


def _linear(coefficients: Array, names: Sequence[str]) -> list[Term]:
    return list(zip(coefficients.tolist(), names, strict=True))


def _quadratic(hessian: Array, names: Sequence[str]) -> Iterator[Term]:
    for j, name in enumerate(names):
        yield as_real(hessian[j, j]) / 2, f"{name}^2"
        for k in range(j + 1, len(names)):
            yield as_real(hessian[j, k]), f"{name}*{names[k]}"


def _components(problem: Problem) -> Iterator[str]:
    """By the writer of the nearest family. They are known by name, so that a replay loads only its own family."""
    for family in type(problem).__mro__:
        if family.__name__ in _WRITERS:
            return _WRITERS[family.__name__](problem)
    return iter([repr(problem)])


def _of_quadratics(problem: Problem) -> Iterator[str]:
    if len(problem.counts) * problem.d**2 > _MOST_NUMBERS:
        yield repr(problem)
        return
    (region,), names = problem.regions(exact=not problem.rounded), _names(problem)
    hessians = np.broadcast_to(region.hessians, (len(region.offsets), problem.d, problem.d))
    for label, hessian, offset, level in zip(_labels(problem), hessians, region.offsets, region.levels, strict=True):
        terms = [*_quadratic(hessian, names), *zip(map(as_real, offset), names, strict=True), (as_real(level), "")]
        yield f"{label}: {_component(problem)} = {sum_of(terms)}"


def _one_variable(problem: OneVariable, kind: int, function: str, w: str) -> Iterator[str]:
    label = _labels(problem)[kind]
    if not problem.knots:
        terms = [(problem.slopes[kind][0] / 2, f"{w}^2"), (problem.offsets[kind], w)]
        yield f"{label}: {function}({w}) = {sum_of(terms)}"
        return
    yield f"{label}: {function}(0) = 0, with the derivative"
    for piece in problem.pieces.pieces:
        ends = [show(end) if end in problem.knots else "" for end in (piece.low, piece.high)]
        where = (" < " if problem.jumps else " <= ").join(filter(None, [ends[0], w, ends[1]]))
        yield f"    {sum_of([(piece.slopes[kind], w), (piece.intercepts[kind], '')])}   for {where}"
        if problem.jumps and ends[1]:
            yield f"    {show(cast('Kinked', problem).gradients_at(piece.high)[kind])}   at {w} = {ends[1]}"


def _of_one_variable(problem: OneVariable) -> Iterator[str]:
    for kind in range(len(problem.counts)):
        yield from _one_variable(problem, kind, "f_i", "w")


def _miss(response: Real) -> str:
    return sum_of([(1, "y"), (-response, "x")])


def _of_a_piecewise_game(problem: PiecewiseGame) -> Iterator[str]:
    square = "y^2" if problem.response == 0 else f"({_miss(problem.response)})^2"
    for kind, (scale, pull) in enumerate(zip(problem.scales, problem.pulls, strict=True)):
        yield from _one_variable(problem, kind, "h_i", "x")
        terms = [(1, "h_i(x)"), (-scale * problem.curvature / 2, square), (-pull, "y")]
        yield f"    f_i(x, y) = {sum_of(terms)}"


def _of_a_coupled_game(problem: CoupledGame) -> Iterator[str]:
    yield f"f_i(x, y) = h_i(x) - q_i({_miss(problem.response)})"
    for kind in range(len(problem.counts)):
        yield from _one_variable(problem.primal, kind, "h_i", "x")
        yield from _one_variable(problem.dual, kind, "q_i", "s")


def _maximum(name: str, maximum: MaxAffine, names: Sequence[str], *, ties: bool) -> Iterator[str]:
    yield f"{name}(w) is the largest of these" + (", and has the gradient of the first that is:" if ties else ":")
    for k, (slope, level) in enumerate(zip(maximum.slopes, maximum.levels.tolist(), strict=True)):
        own = f"   (preferred at w = {_point(maximum.points[k])})" if ties and maximum.points is not None else ""
        yield f"    {sum_of([*_linear(slope, names), (level, '')])}{own}"


def _of_an_envelope(problem: Envelope) -> Iterator[str]:
    names, smoothness = _names(problem), problem.M
    suffixes = [""] if problem.shared else [f"_{kind + 1}" for kind in range(len(problem.maxima))]
    letter = "m" if smoothness is None else "e"
    for kind, label in enumerate(_labels(problem)):
        envelope = (-1 if problem.upper else 1, f"{letter}{suffixes[0 if problem.shared else kind]}(w)")
        terms = [(problem.curvature / 2, "|w|^2"), envelope, *_linear(problem.tilts[kind], names)]
        yield f"{label}: f_i(w) = {sum_of(terms)}"
    for suffix, maximum in zip(suffixes, problem.maxima, strict=True):
        if smoothness is not None:
            smoothed = sum_of([(1, f"m{suffix}(p)"), (smoothness / 2, "|w - p|^2")])
            yield f"e{suffix}(w) is the least value over p of {smoothed}"
        yield from _maximum(f"m{suffix}", maximum, names, ties=smoothness is None)


def _of_a_cone(problem: Cone) -> Iterator[str]:
    yield f"{_labels(problem)[0]}: f_i(w) is the largest of these, and has the gradient of the first that is:"
    for hessian in lift(problem.hessians, True):
        yield f"    {sum_of(_quadratic(hessian, _names(problem)))}"


def _of_hinges(problem: Hinges) -> Iterator[str]:
    names = _names(problem)
    common = [(problem.mu / 2, "|w|^2"), *_linear(problem.tilt, names)]
    kinds = zip(_labels(problem), problem.rows, problem.targets.tolist(), problem.weights.tolist(), strict=True)
    for label, row, target, weight in kinds:
        residual = sum_of([*_linear(row, names), (-target, "")])
        yield f"{label}: f_i(w) = {sum_of([(weight, f'phi({residual})'), *common])}"
    slope = "r" if problem.below is None else f"max(r, {show(-problem.below)})"
    if problem.above is not None:
        slope = f"min({slope}, {show(problem.above)})"
    yield f"phi(0) = 0, and phi(r) has the derivative {slope}"


def _of_a_regularised(problem: Regularised) -> Iterator[str]:
    from shufflecheck_problems.polyhedral import Polyhedral
    from shufflecheck_problems.regularisers import Penalty

    yield from _components(problem.base)
    psi = problem.regulariser
    if isinstance(psi, Polyhedral):
        yield from _maximum("psi", psi.maximum, _names(problem), ties=False)
    if isinstance(psi, Penalty):
        line = f"psi(w) = {sum_of([(psi.l1, '|w|_1'), (psi.ridge / 2, '|w|^2')])}"
        ends = ["" if end is None else show(end) for end in (psi.low, psi.high)]
        if any(ends):
            line += f" for {' <= '.join(filter(None, [ends[0], 'each coordinate', ends[1]]))}, and else infinite"
        yield line
    if problem.minimiser is not None:
        yield f"F + psi is least at w = {_point(problem.minimiser)}"


def _of_copies(problem: Copies) -> Iterator[str]:
    scales = "" if (problem.scales == 1).all() else f", scaled by {_point(problem.scales)}"
    yield f"f_i is the sum of {len(problem.scales)} copies of the following, each in its own coordinates{scales}:"
    for line in _components(problem.base):
        yield f"    {line}"


def _of_a_separable(problem: Separable) -> Iterator[str]:
    from shufflecheck_problems.separable import SeparableGame

    if len(problem.counts) * problem.d > _MOST_NUMBERS:
        yield repr(problem)
        return
    names = _names(problem)
    shapes = " + ".join(f"phi({name})" for name in names[problem.blocks[0]])
    for label, first in zip(_labels(problem), problem.kind_starts, strict=True):
        terms = [(float(problem.scales[first]), f"({shapes})"), *_linear(problem.tilts[first], names)]
        if isinstance(problem, SeparableGame):
            terms.append((-Fraction(problem.curvature) / 2, f"|{_miss(problem.response)}|^2"))
        yield f"{label}: {_component(problem)} = {sum_of(terms)}"
    yield f"phi(w) = {_SHAPES[problem.shape_name]}"


_WRITERS: dict[str, Callable[..., Iterator[str]]] = {
    "AffineProblem": _of_quadratics,
    "QuadraticKinds": _of_quadratics,
    "OneVariable": _of_one_variable,
    "PiecewiseGame": _of_a_piecewise_game,
    "CoupledGame": _of_a_coupled_game,
    "Envelope": _of_an_envelope,
    "Cone": _of_a_cone,
    "Hinges": _of_hinges,
    "Regularised": _of_a_regularised,
    "Copies": _of_copies,
    "Separable": _of_a_separable,
}
