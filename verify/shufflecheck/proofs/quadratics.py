"""Quadratics and quadratic games near a worst case: fitted to its gradients, and then improved.

A worst case need not belong to any function. Under a random order its numbers are only expectations, and for a game, or
a mean that is more convex than its components, no function of the class need pass through them. The nearest quadratics
are then a start from which sequential quadratic programming raises value / bound, inside the class. All of this is in
floats, and the kernel judges what comes of it."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shufflecheck.kernel.unrolled.problem import curvature_of
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.deadline import check_time
from shufflecheck.language.parameters import Direction
from shufflecheck.language.setting import Inapplicable
from shufflecheck.proofs.instances import can_follow_every_path, fixed_constants, short, starts_at_the_solution
from shufflecheck.proofs.numeric import Floats
from shufflecheck.proofs.worst_case import Picture, Samples
from shufflecheck_problems.assumptions import noise_name
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.precision import ignoring_warnings
from shufflecheck_problems.rational_quadratic import RationalQuadratic
from shufflecheck_problems.reading import rationals
from shufflecheck_problems.rounded_quadratic import RoundedQuadratic

_MOST_KINDS = 4
_MOST_STEPS = 64
_ITERATIONS = 30
_MARGIN = 1e-6
"""By this share each constant stays inside the class, so that rounding leaves it there."""
_OUTSIDE = 50.0
"""The loss where the claim's constants do not exist."""
_DIGITS = 9


@dataclass(frozen=True)
class _Quadratics:
    """Those of one size whose solution is 0. The unknowns are the upper triangles of the Hessians and the offsets of
    all kinds but the last, and then the start, each in its own unit."""

    statement: Statement
    dimension: int
    kinds: int
    offset_unit: float
    start_unit: float

    @cached_property
    def fixed(self) -> dict[str, float]:
        return fixed_constants(self.statement)

    @cached_property
    def _starts_at_the_solution(self) -> bool:
        return starts_at_the_solution(self.statement)

    @cached_property
    def unit(self) -> float:
        return self.fixed.get("L") or self.fixed["L_F"]

    @property
    def split(self) -> int | None:
        return self.dimension // 2 if self.statement.claim.game else None

    @property
    def _hessian_count(self) -> int:
        """With Θ = 0, the variance is bounded only if all have the same."""
        return 1 if self.fixed.get("Theta") == 0 else self.kinds

    @property
    def _offset_count(self) -> int:
        quiet = any(self.fixed.get(name) == 0 for name in ("sigma_star", "sigma", "tau"))
        return 0 if quiet else self.kinds - 1

    def packed(self, hessians: Floats, offsets: Floats, start: Floats) -> Floats:
        if self._hessian_count == 1:
            hessians = hessians.mean(axis=0)[None]
        rows, columns = np.triu_indices(self.dimension)
        centred = (offsets - offsets.mean(axis=0))[: self._offset_count]
        triangles = hessians[:, rows, columns].ravel()
        return np.concatenate([triangles / self.unit, centred.ravel() / self.offset_unit, start / self.start_unit])

    def unpacked(self, unknowns: Floats) -> tuple[Floats, Floats, Floats]:
        """The Hessians, the offsets of all kinds but the last, and the start."""
        rows, columns = np.triu_indices(self.dimension)
        triangles, given, start = np.split(unknowns, [self._hessian_count * len(rows), -self.dimension])
        hessians = np.zeros((self.kinds, self.dimension, self.dimension))
        hessians[:, rows, columns] = hessians[:, columns, rows] = triangles.reshape(-1, len(rows)) * self.unit
        offsets = np.zeros((self.kinds - 1, self.dimension))
        offsets[: self._offset_count] = given.reshape(-1, self.dimension) * self.offset_unit
        if self._starts_at_the_solution:
            return hessians, offsets, 0 * start
        return hessians, offsets, start * self.start_unit

    def problem(self, unknowns: Floats, *, exact: bool) -> RationalQuadratic | RoundedQuadratic:
        hessians, offsets, start = self.unpacked(unknowns)
        counts = [self.statement.setting.n // self.kinds] * self.kinds
        if not exact:
            offsets = np.vstack([offsets, -offsets.sum(axis=0)])
            return RoundedQuadratic(hessians, offsets, start, counts=counts, split=self.split)
        table = rationals(short(np.vstack([offsets, 0 * start]), _DIGITS), "offsets", (self.kinds, self.dimension))
        table[-1] = -table.sum(axis=0)
        hessians, start = short(hessians, _DIGITS), short(start, _DIGITS)
        return RationalQuadratic(hessians, table, start, counts=counts, split=self.split, name="fitted quadratics")

    def _constants(self, problem: Problem) -> dict[str, float]:
        claim = self.statement.claim
        best = {name: float(value) for name, value in problem.best_constants(claim.assume).items()}
        if "Theta" in self.fixed:
            best["Theta"] = float(problem.least_theta())
            best[noise_name(claim.game)] = math.sqrt(problem.noise_sq(self.fixed["Theta"]))
        return best

    def loss(self, unknowns: Floats) -> float:
        """−log(value / bound), with each free constant at its best value."""
        from shufflecheck.search.estimates import interpreted

        check_time()
        setting, problem = self.statement.setting, self.problem(unknowns, exact=False)
        with suppress(Inapplicable, InputError, Undefined):
            best, names = self._constants(problem), setting.constants.keys() & self.statement.free
            if names <= best.keys():
                values = {name: best[name] for name in names & setting.chosen.keys()}
                sides = interpreted(problem, setting.with_values(**values), 0.0)
                if 0 < sides.value < math.inf and 0 < sides.bound < math.inf:
                    return math.log(sides.bound / sides.value)
        return _OUTSIDE

    def _least_curvatures(self, hessians: Floats) -> Iterator[tuple[Floats, float]]:
        """Symmetric matrices, each with the least eigenvalue that the class allows it."""
        fixed, assumed, mean = self.fixed, self.statement.claim.assume, hessians.mean(axis=0)
        for of_the_mean, own in ((False, hessians[: self._hessian_count]), (True, mean[None])):
            curvature = curvature_of(self.statement, mean=of_the_mean)
            if curvature is not None:
                yield from ((hessian, float(curvature.low)) for hessian in own)  # type: ignore[arg-type]
            if curvature is not None and curvature.high is not None:
                yield from ((-hessian, -float(curvature.high)) for hessian in own)  # type: ignore[arg-type]
        if self.split is None:
            yield mean, fixed.get("mu_pl", 0)
            return
        x, y = slice(self.split), slice(self.split, None)
        concavity = max(fixed.get("mu2", 0), fixed.get("mu", 0))
        yield -mean[y, y], concavity
        if {"monotone", "strongly-monotone"} & set(assumed):
            yield mean[x, x], fixed.get("mu", 0)
        if {"bounded-below", "primal-pl"} & set(assumed):
            # This is the Hessian of Φ inside the class, and stays finite outside it.
            curvatures, axes = np.linalg.eigh(-mean[y, y])
            coupling = mean[x, y] @ axes
            through_y = coupling / np.maximum(curvatures, concavity or _MARGIN * self.unit) @ coupling.T
            yield mean[x, x] + through_y, fixed.get("mu1", 0)

    @cached_property
    def _limits(self) -> dict[str, float]:
        """The fixed constants that bound something other than a curvature."""
        parameters = self.statement.claim.parameters
        upper = {name: value for name, value in self.fixed.items() if parameters[name].direction is Direction.UPPER}
        return {name: value for name, value in upper.items() if value > 0 and name not in ("L", "L_F")}

    def room(self, unknowns: Floats) -> Floats:
        """Numbers that are all at least 0 inside the class."""
        pairs = self._least_curvatures(self.unpacked(unknowns)[0])
        rooms = [(np.linalg.eigvalsh(matrix) - least) / self.unit for matrix, least in pairs]
        if self._limits:
            # Where a constant does not exist, some curvature is outside the class already.
            best = self._constants(self.problem(unknowns, exact=False))
            shares = np.array([best.get(name, 0) / most for name, most in self._limits.items()])
            rooms.append(1 - np.where(np.isfinite(shares), shares, 0))
        return np.concatenate(rooms) - _MARGIN


def _fitted(samples: Samples) -> tuple[Floats, Floats]:
    """The Hessian H and the offset b for which Hz + b is nearest the gradients."""
    points, gradients = samples.points - samples.points.mean(axis=0), samples.gradients - samples.gradients.mean(axis=0)
    slope = np.linalg.lstsq(points, gradients, rcond=1e-4)[0]
    hessian = (slope + slope.T) / 2
    return hessian, samples.gradients.mean(axis=0) - hessian @ samples.points.mean(axis=0)


def _near(picture: Picture, statement: Statement, kinds: int) -> tuple[_Quadratics, Floats]:
    """The quadratics of the picture's size, and the unknowns of those that are nearest to it."""
    functions = picture.components
    if len(functions) != kinds:
        functions = [picture.objective] * kinds
    hessians, offsets = map(np.array, zip(*map(_fitted, functions), strict=True))
    solution = picture.solution
    if solution is None:
        solution = -np.linalg.pinv(hessians.mean(axis=0), rcond=1e-3) @ offsets.mean(axis=0)
    points = np.vstack([picture.start, picture.objective.points]) - solution
    gradients = np.vstack([samples.gradients for samples in functions])
    offset_unit, start_unit = (float(np.abs(vectors).max()) or 1.0 for vectors in (gradients, points))
    quadratics = _Quadratics(statement, len(solution), kinds, offset_unit, start_unit)
    return quadratics, quadratics.packed(hessians, offsets + hessians @ solution, points[0])


def _improved(quadratics: _Quadratics, unknowns: Floats) -> Floats:
    from scipy.optimize import NonlinearConstraint, minimize

    inside = NonlinearConstraint(quadratics.room, 0, np.inf)

    def least(loss: Callable[[Floats], float], start: Floats) -> Floats:
        found = minimize(loss, start, method="SLSQP", constraints=inside, tol=1e-7, options={"maxiter": _ITERATIONS})
        return np.asarray(found.x)

    def nearest_inside(point: Floats) -> Floats:
        return least(lambda other: float((other - point) @ (other - point)), point)

    return nearest_inside(least(quadratics.loss, nearest_inside(unknowns)))


def _suits(statement: Statement) -> bool:
    """Whether quadratics are in the class, their constants are all that it asks for, and a run is short."""
    claim, setting = statement.claim, statement.setting
    assumed = set(claim.assume)
    smooth = bool(assumed & {"smooth", "mean-smooth"})
    plain = not (claim.written_out or assumed & {"bounded-gradient", "regulariser"})
    return smooth and plain and setting.ticks * statement.steps_per_tick <= _MOST_STEPS


def quadratics_near(picture: Picture, statement: Statement, dimension: int) -> Iterator[Problem]:
    """With this dimension in each block, unless the picture has fewer."""
    if not _suits(statement) or dimension > picture.rank(1e-3):
        return
    n = statement.setting.n
    distinct = n <= _MOST_KINDS and can_follow_every_path(statement)
    with suppress(InputError, np.linalg.LinAlgError):
        with np.errstate(all="ignore"), ignoring_warnings():
            quadratics, start = _near(picture.projected(dimension), statement, n if distinct else 1)
            # A start with a symmetry is often a saddle point of value / bound.
            start += 0.05 * np.random.default_rng(0).standard_normal(len(start))
            unknowns = _improved(quadratics, start)
        if np.isfinite(unknowns).all():
            yield quadratics.problem(unknowns, exact=True)
