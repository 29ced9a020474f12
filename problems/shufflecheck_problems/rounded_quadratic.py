"""`RationalQuadratic` in float64, for searching. Nothing here is trusted, and it gives no certificate.

What is below `_NEGLIGIBLE` of its scale counts as 0, so that an instance that is singular by construction is seen as
singular. Its exact counterpart must then be built to be singular exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import AffineField, Region
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.closed_form import at_a_minimiser
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array, Real, dot
from shufflecheck_problems.rational_quadratic import QuadraticKinds
from shufflecheck_problems.variance import NoiseEstimate, gradient_coordinates

_NEGLIGIBLE = 1e-12


def _cleaned(values: Array, scale: float) -> Array:
    return np.where(np.abs(values) > _NEGLIGIBLE * scale, values, 0.0)


class _Eigen:
    """Of a symmetric matrix whose entries were summed from terms of size `scale`."""

    def __init__(self, matrix: Array, scale: float) -> None:
        values, vectors = np.linalg.eigh(matrix)
        self.values = _cleaned(values, scale)
        kept = self.values != 0
        self.null = vectors[:, ~kept]
        self.inverse = vectors[:, kept] / values[kept] @ vectors[:, kept].T
        self.least = float(self.values[0])
        self.least_nonzero = float(self.values[kept].min(initial=math.inf))

    def solve(self, columns: Array, scale: float) -> Array | None:
        if self.null.size and _cleaned(self.null.T @ columns, 100 * scale).any():
            return None
        return np.asarray(self.inverse @ columns)


@dataclass
class _Facts:
    constants: dict[str, Real] = field(default_factory=dict)
    solution: Array | None = None
    response: Array | None = None
    """y = response·(x, 1)."""
    primal_hessian: Array | None = None


class RoundedQuadratic(QuadraticKinds):
    """It takes the arguments of `RationalQuadratic`."""

    rounded = True
    rigorous = False

    def _certify(self) -> Certificate:
        raise InputError("a rounded instance has no certificate")

    @cached_property
    def _mean(self) -> Array:
        return np.einsum("k,kij->ij", self.shares(False), self._rows(False))  # type: ignore[no-any-return]

    @cached_property
    def _eigenvalues(self) -> Array:
        return np.asarray(np.linalg.eigvalsh(self.components(False)[0]))

    @cached_property
    def _scale(self) -> float:
        return float(np.abs(self._eigenvalues).max())

    @cached_property
    def _spectrum(self) -> _Eigen:
        return _Eigen(self._mean[:, :-1], self._scale)

    def _nearest_zero(self) -> Array | None:
        step = self._spectrum.solve(self._mean[:, -1], float(np.abs(self.offsets).max()))
        if step is None:
            return None
        return np.asarray(self._spectrum.null @ (self._spectrum.null.T @ self.start) - step)

    def _at_solution(self, solution: Array) -> tuple[float, float]:
        """R and σ*."""
        gradients = self.hessians @ solution + self.offsets
        gradients = _cleaned(gradients, float(np.abs(self.offsets).max() + self._scale * np.abs(solution).max()))
        return math.dist(self.start, solution), math.sqrt(self.shares(False) @ dot(gradients, gradients))

    def convexity(self) -> dict[str, Real]:
        least = float(_cleaned(self._eigenvalues[:, 0].min(), self._scale))
        return {name: mu for name, mu in (("mu", least), ("mu_F", self._spectrum.least)) if mu >= 0}

    @cached_property
    def _facts(self) -> _Facts:
        facts = _Facts({"L": self._scale, "L_F": float(np.abs(self._spectrum.values).max())})
        if self.game:
            self._analyse_game(facts)
        else:
            self._analyse_minimisation(facts)
        return facts

    def _analyse_minimisation(self, facts: _Facts) -> None:
        found = facts.constants
        if not self._scale:
            found["G"] = math.sqrt(dot(self.offsets, self.offsets).max())
        facts.solution = self._nearest_zero() if self._spectrum.least >= 0 else None
        if facts.solution is None:
            return
        facts.primal_hessian = self._mean[:, :-1]
        error = self.start - facts.solution
        gradient = facts.primal_hessian @ error
        found["Delta"] = max(float(gradient @ error) / 2, 0.0)
        found["g0"] = math.sqrt(gradient @ gradient)
        found["mu_pl"] = self._spectrum.least_nonzero
        found |= at_a_minimiser(self.convexity(), *self._at_solution(facts.solution))

    def _analyse_game(self, facts: _Facts) -> None:
        (xs, ys), mean, found = self.blocks, self._mean, facts.constants
        dual = _Eigen(-mean[ys, ys], self._scale)
        monotonicity = min(dual.least, _Eigen(mean[xs, xs], self._scale).least)
        zero = self._nearest_zero()
        if monotonicity >= 0 and zero is not None:
            facts.solution = zero
            found["R"], found["sigma_star"] = self._at_solution(zero)
            if monotonicity > 0:
                found["mu"] = monotonicity
        pull = np.delete(mean[ys], ys, axis=1)
        facts.response = dual.solve(pull, float(np.abs(pull).max())) if dual.least >= 0 else None
        if facts.response is None:
            return
        found["mu2"] = dual.least_nonzero
        through_y = mean[xs, ys] @ facts.response[:, :-1]
        primal = _Eigen(mean[xs, xs] + through_y, self._scale + float(np.abs(through_y).max()))
        if primal.least < 0 or zero is None:
            return
        facts.solution, facts.primal_hessian = zero, mean[xs, xs] + through_y
        found["mu1"] = primal.least_nonzero
        error = self.start - zero
        found["V0"] = max(float(error @ self._potential(facts) @ error), 0.0)

    def _gap_form(self, facts: _Facts) -> Array:
        assert facts.primal_hessian is not None
        form = np.zeros((self.d, self.d))
        form[self.blocks[0], self.blocks[0]] = facts.primal_hessian / 2
        return form

    def _dual_gap_form(self, facts: _Facts) -> Array:
        """On the distance from any point at which y is a best response."""
        assert facts.response is not None
        ys = self.blocks[1]
        miss = np.hstack([-facts.response[:, :-1], np.eye(len(facts.response))])
        return np.asarray(-miss.T @ self._mean[ys, ys] @ miss / 2)

    def _potential(self, facts: _Facts) -> Array:
        return np.asarray(4 * self._gap_form(facts) + self._dual_gap_form(facts))

    def _constants(self) -> dict[str, Real]:
        return dict(self._facts.constants)

    @cached_property
    def _noise(self) -> list[NoiseEstimate] | None:
        estimates = []
        for block in self.blocks:
            mean = self._mean[block]
            spread = self._rows(False)[:, block] - mean
            spread[..., :-1] = _cleaned(spread[..., :-1], self._scale)
            change, idle = gradient_coordinates(mean)
            if idle.size and _cleaned(spread[..., :-1] @ idle, 100 * self._scale).any():
                return None
            moved = (spread @ change * np.sqrt(self.shares(False))[:, None, None]).reshape(-1, change.shape[1])
            estimates.append(NoiseEstimate(moved.T @ moved, mean @ change))
        return estimates

    def least_theta(self) -> Real:
        return math.inf if self._noise is None else max(estimate.least_theta for estimate in self._noise)

    def noise_sq(self, theta: Real) -> Real:
        return math.inf if self._noise is None else max(estimate(float(theta)) for estimate in self._noise)

    def mean_gradient(self, z: Array) -> Array:
        return np.asarray(z @ self._mean[:, :-1] + self._mean[:, -1])

    def solution(self, exact: bool) -> Array:
        if exact or self._facts.solution is None:
            raise self._lacks("a solution")
        return self._facts.solution

    def gap(self, z: Array) -> Array:
        if self._facts.primal_hessian is None:
            raise self._lacks("a least value")
        error = z - self.solution(False)
        return np.asarray(np.maximum(dot(error @ self._gap_form(self._facts), error), 0))

    def best_response(self, x: Array) -> Array:
        response = self._facts.response
        if response is None:
            raise self._lacks("the primal function Φ: it is infinite")
        return np.asarray(x @ response[:, :-1].T + response[:, -1])

    def mean_hessian(self, exact: bool) -> Array | None:
        return None if exact else self._mean[:, :-1]

    def regions(self, exact: bool) -> Sequence[Region]:
        return [Region(*self.components(exact), self._tables(exact)[2])]

    def _forms(self, centre: Array) -> dict[str, Array]:
        facts, forms = self._facts, {}
        hessian, slope = self._mean[:, :-1], self.mean_gradient(centre)
        if facts.solution is not None:
            slope = np.zeros(self.d)
        if not self.game:
            gradient = np.column_stack([hessian, slope])
            forms["loss"] = np.vstack([gradient, np.append(slope, 2 * self.mean_value(centre))]) / 2
            forms["grad_sq"] = gradient.T @ gradient
        elif facts.response is not None:
            xs, ys = self.blocks
            gradient = np.zeros((xs.stop, self.d + 1))
            gradient[:, xs] = hessian[xs, xs] + hessian[xs, ys] @ facts.response[:, :-1]
            if facts.solution is None:
                gradient[:, -1] = self.primal_gradient(centre[xs])
            forms["grad_sq"] = gradient.T @ gradient
        if facts.primal_hessian is not None:
            other = {"potential": self._potential(facts)} if self.game else {"dist_sq": np.eye(self.d)}
            for name, form in {"gap": self._gap_form(facts), **other}.items():
                forms[name] = np.zeros((self.d + 1, self.d + 1))
                forms[name][:-1, :-1] = form
        return forms

    def affine_piece(self, exact: bool) -> AffineField | None:
        if exact:
            return None
        centre = np.zeros(self.d) if self._facts.solution is None else self._facts.solution
        offsets = self.hessians @ centre + self.offsets
        return AffineField(
            components=lambda: (self.hessians, offsets),
            counts=np.array(self.counts),
            mean_hessian=self._mean[:, :-1],
            mean_offset=self.shares(False) @ offsets,
            covariance=self._offset_covariance(False) if self.shared else None,
            centre=centre,
            start=self.start - centre,
            forms=self._forms(centre),
        )
