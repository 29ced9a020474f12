"""Quadratics in several dimensions, whose Hessians need not commute.

A Hessian is built from its eigenvalues and from rational directions, with no square root. So a component that is meant
to be singular, or to have the curvature L, has that property exactly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shufflecheck.search.coordinates import Coordinate, choice
from shufflecheck.search.demands import Demands
from shufflecheck.search.families.base import ENTRY, NOISE, START, Family, Values, entries
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array, Real
from shufflecheck_problems.rational_quadratic import RationalQuadratic
from shufflecheck_problems.rounded_quadratic import RoundedQuadratic

_TURN = Coordinate("signed", (0.0, 1.0, -1.0), 1e-2, 1e1, 0.3, minor=False)
"""The tangent of an angle."""
_DIGITS = Coordinate("count", (3,), 1, 6, 1.0)
"""Of a direction that is computed in floats."""
_SIZE = Coordinate("log", (0.0, 1.0), 1e-3, 1e2, 0.3, minor=False)


def _with_eigenvalues(values: Values, eigenvalues: Sequence[Real], directions: Sequence[Array], d: int) -> Array:
    """The directions are made orthogonal in turn. The last eigenvalue is that of all that they leave."""
    rest = values.identity(d)
    hessian = 0 * rest
    for eigenvalue, direction in zip(eigenvalues[:-1], directions, strict=True):
        u = rest @ direction
        if u @ u > 1e-20:
            projection = np.outer(u, u) / (u @ u)
            hessian = hessian + eigenvalue * projection
            rest = rest - projection
    return np.asarray(hessian + eigenvalues[-1] * rest)


def _spectral_coordinates(name: str, d: int, curvature: Coordinate, *, turned: bool) -> dict[str, Coordinate]:
    found = entries(f"{name} eigenvalue", d, curvature)
    if d > 1:
        # Equal eigenvalues would leave nothing to turn.
        found[f"{name} eigenvalue 0"] = replace(curvature, plain=curvature.plain[:1], plainness=0.8, minor=True)
        found[f"{name} eigenvalue {d - 1}"] = replace(curvature, plain=(*curvature.plain[1:], *curvature.plain))
    if turned:
        found |= {f"{name} turn {i} {j}": _TURN for i in range(d) for j in range(i + 1, d)}
    return found


def _spectral(values: Values, name: str, d: int) -> Array:
    axes = values.identity(d)
    directions = [axes[i] + values.vector(f"{name} turn {i}", d) for i in range(d - 1)]
    return _with_eigenvalues(values, values.vector(f"{name} eigenvalue", d).tolist(), directions, d)


def _symmetric_coordinates(name: str, d: int) -> dict[str, Coordinate]:
    return {f"{name} {i} {j}": ENTRY for i in range(d) for j in range(i, d)}


def _symmetric(values: Values, name: str, d: int) -> Array:
    return values.array([[values(f"{name} {min(i, j)} {max(i, j)}") for j in range(d)] for i in range(d)])


def _placement(demands: Demands, d: int) -> dict[str, Coordinate]:
    found = {"noise": NOISE, "start": START, **entries("towards", d, replace(ENTRY, plain=(1.0, 0.0, -1.0)))}
    if d > 1:
        found |= {"aim": Coordinate("choice", (0, 0, 1, 1, 2), minor=False), "digits": _DIGITS}
    if not demands.game:
        found["residuals"] = choice(2)
    if demands.values_matter:
        found["level"] = Coordinate("signed", (0.0,), 1e-3, 1e3, 0.6)
    return found


def _rounded_direction(values: Values, direction: Sequence[float]) -> Array:
    """Its largest entry is ±1, and the others are rounded, in floats too."""
    largest, digits = max(map(abs, direction)), values.whole("digits")
    return values.array([values.number(round(entry / largest, digits)) for entry in direction])


def _aimed(values: Values, towards: Array, mean_hessian: Array) -> Array:
    """The direction of the start: a free one, or that in which the mean is flattest, or steepest."""
    if not values.whole("aim"):
        return towards
    curvatures, directions = np.linalg.eigh(mean_hessian.astype(float))
    ranking = np.argsort(np.abs(curvatures))
    direction = directions[:, ranking[0 if values.whole("aim") == 1 else -1]]
    return _rounded_direction(values, (direction * np.copysign(1, direction.sum())).tolist())


def _problem(values: Values, hessians: Array, pushes: Array, counts: list[int], towards: Array, game: bool) -> Problem:
    """With "residuals", kind k is least at pushes[k], as in least squares. Otherwise that is its gradient at the
    minimiser of the mean."""
    d, scale = hessians.shape[-1], values("scale")
    hessians, pushes = scale * hessians, values.length("noise") * pushes
    centre = values.array([values.length("centre")] * d)
    anchors = centre + 0 * pushes
    offsets = scale * values.centred(pushes, counts)
    if values.whole("residuals"):
        anchors, offsets = centre + pushes, 0 * offsets
    pulls = (hessians * anchors[:, None, :]).sum(axis=2)
    levels = ((pulls / 2 - offsets) * anchors).sum(axis=1) + scale * values.length("level") * values("length")
    build = RationalQuadratic if values.exact else RoundedQuadratic
    start = centre + values.length("start") * _aimed(values, towards, values.mean(hessians, counts))
    return build(hessians, offsets - pulls, start, counts=counts, levels=levels, split=d // 2 if game else None)


class _Quadratics(Family):
    @property
    def quadratic(self) -> bool:
        return True


@dataclass(frozen=True)
class FreeQuadratics(_Quadratics):
    """Each kind has its own eigenvalues, eigenvectors and offset."""

    d: int
    kinds: int

    @property
    def description(self) -> str:
        return "quadratics with Hessians of their own"

    @property
    def least_n(self) -> int:
        return self.kinds

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = _placement(demands, self.d)
        for kind in range(self.kinds):
            # The first kind's eigenvectors are the axes, unless it is alone: a method may act on each coordinate.
            turned = kind > 0 or self.kinds == 1
            found |= _spectral_coordinates(f"kind {kind}", self.d, demands.curvature, turned=turned)
            found |= entries(f"push {kind}", self.d)
        return found

    def build(self, demands: Demands, values: Values) -> Problem:
        counts = values.counts(self.kinds)
        hessians = np.array([_spectral(values, f"kind {kind}", self.d) for kind in range(len(counts))])
        pushes = np.array([values.vector(f"push {kind}", self.d) for kind in range(len(counts))])
        return _problem(values, hessians, pushes, counts, values.vector("towards", self.d), game=False)

    def smaller(self) -> Iterator[Family]:
        if self.d > 1:
            yield replace(self, d=self.d - 1)
        if self.kinds > 1:
            yield replace(self, kinds=self.kinds - 1)


@dataclass(frozen=True)
class MeanAndDeviations(_Quadratics):
    """The mean's Hessian is chosen first, and the kinds deviate from it freely. In a game it is [[A, B], [Bᵀ, −C]]."""

    d: int
    kinds: int

    @property
    def description(self) -> str:
        return "quadratics that deviate freely from their mean"

    @property
    def least_n(self) -> int:
        return self.kinds

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        found = _placement(demands, self.d)
        if demands.game:
            half = self.d // 2
            in_x = demands.mean_curvature if demands.mean_convex else demands.curvature
            found |= _spectral_coordinates("A", half, in_x, turned=False)
            found |= _spectral_coordinates("C", half, demands.mean_curvature, turned=False)
            coupling = Coordinate("signed", (1.0, 0.0), 1e-3, 1e1, minor=False)
            found |= {f"B {i} {j}": coupling for i in range(half) for j in range(half)}
        else:
            found |= _spectral_coordinates("mean", self.d, demands.mean_curvature, turned=False)
        if self.kinds > 1:
            found["spread"] = _SIZE
        for kind in range(self.kinds - 1):
            found |= _symmetric_coordinates(f"deviation {kind}", self.d) | entries(f"push {kind}", self.d)
        return found

    def _mean(self, values: Values, game: bool) -> Array:
        if not game:
            return _spectral(values, "mean", self.d)
        half = self.d // 2
        coupling = np.array([values.vector(f"B {i}", half) for i in range(half)])
        return np.block([[_spectral(values, "A", half), coupling], [coupling.T, -_spectral(values, "C", half)]])

    def build(self, demands: Demands, values: Values) -> Problem:
        counts = values.counts(self.kinds)
        deviations = np.array([_symmetric(values, f"deviation {kind}", self.d) for kind in range(len(counts))])
        hessians = self._mean(values, demands.game) + values("spread") * values.centred(deviations, counts)
        pushes = np.array([values.vector(f"push {kind}", self.d) for kind in range(len(counts))])
        return _problem(values, hessians, pushes, counts, values.vector("towards", self.d), demands.game)

    def smaller(self) -> Iterator[Family]:
        if self.d > 2:
            yield replace(self, d=2)
        if self.kinds > 1:
            yield replace(self, kinds=self.kinds - 1)


@dataclass(frozen=True)
class Fan(_Quadratics):
    """One component in the plane, turned a little further for each kind, through `sweep` half turns in all."""

    @property
    def description(self) -> str:
        return "one quadratic in the plane at many angles"

    @property
    def least_n(self) -> int:
        return 2

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        second = demands.curvature
        if not demands.convex:
            # As the mean of the two eigenvalues, which must be small for a component to be nearly a pure saddle.
            second = Coordinate("log", (0.5, 0.1, 0.01), 1e-4, 1.0, minor=False)
        return {
            "kinds": Coordinate("count", (3, 4, 8), 2, 64, 0.4, minor=False),
            "sweep": Coordinate("log", (1.0, 2.0, 0.5), 1e-2, 1e1, 0.7),
            "second": second,
            **_placement(demands, 2),
            **entries("push", 2),
        }

    def build(self, demands: Demands, values: Values) -> Problem:
        counts = values.counts(values.whole("kinds"))
        second = values("second") if demands.convex else 2 * values("second") - 1
        hessians, pushes = [], []
        for kind in range(len(counts)):
            angle = math.pi * values.candidate["sweep"] * kind / len(counts)
            u = _rounded_direction(values, [math.cos(angle), math.sin(angle)])
            hessians.append(_with_eigenvalues(values, [values.number(1), second], [u], 2))
            pushes.append(values("push 0") * u + values("push 1") * values.array([-u[1], u[0]]))
        towards = values.vector("towards", 2)
        return _problem(values, np.array(hessians), np.array(pushes), counts, towards, game=False)


@dataclass(frozen=True)
class Exchangeable(_Quadratics):
    """One kind for each coordinate, such that permuting the coordinates permutes the kinds.

    Kind k then has two eigenvalues in the plane of e_k and (1, ..., 1), and one more for all the rest."""

    @property
    def description(self) -> str:
        return "one quadratic for each coordinate, all alike"

    @property
    def least_n(self) -> int:
        return 3

    def coordinates(self, demands: Demands) -> dict[str, Coordinate]:
        return {
            "kinds": Coordinate("count", (3, 4, 5), 2, 8, 0.6, minor=False),
            **entries("eigenvalue", 3, replace(demands.curvature, plainness=0.5)),
            "turn": Coordinate("linear", (0.0, -1.0, 1.0), -1.0, 1.0, 0.2, minor=False),
            **_placement(demands, 2),
        }

    def build(self, demands: Demands, values: Values) -> Problem:
        counts = values.counts(values.whole("kinds"))
        d = len(counts)
        axes, ones = values.identity(d), values.array([1] * d)
        eigenvalues = values.vector("eigenvalue", 3).tolist()
        hessians = [_with_eigenvalues(values, eigenvalues, [axis + values("turn") * ones, ones], d) for axis in axes]
        towards = values("towards 0") * ones + values("towards 1") * axes[0]
        return _problem(values, np.array(hessians), axes, counts, towards, game=False)
