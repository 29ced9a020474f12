"""Copies of one problem in separate coordinates: f_i(z) = Σ_c s_c·g_i(z_c), for scales s_c > 0.

The Hessian is block diagonal, so L is the largest and each μ the least of the copies' constants, scaled. Gaps add up,
as do squared norms. The variance adds up too, at the same Θ. The solution is made of the copies' solutions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.base import Index, Problem, Region
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.closed_form import ClosedForm
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Array, Numbers, Real, dot, is_exact, lift, sqrt_up
from shufflecheck_problems.reading import numbers, rationals

MAX_DIMENSION = 10_000
MAX_STARTS = 200


def _combined(name: str, values: Sequence[Real], scales: Sequence[Array]) -> Real | None:
    """From the constant of each group of copies that have the same start, and that group's scales."""
    groups = list(zip(values, scales, strict=True))
    combined: Real | None = None
    if name in LOWER_BOUNDS:
        combined = min(value * group.min() for value, group in groups)
    elif name in ("L", "L_F"):
        combined = max(value * group.max() for value, group in groups)
    elif name in ("Delta", "V0"):
        combined = sum(value * group.sum() for value, group in groups)
    elif name in ("G", "g0", "sigma_star", "sigma_star_F"):
        combined = sqrt_up(sum(value * value * (group @ group) for value, group in groups))
    elif name in ("R", "R_F"):
        combined = sqrt_up(sum(value * value * len(group) for value, group in groups))
    return combined


class Copies(ClosedForm):
    """One copy of `base` for each row of `starts`. In a game, x holds the copies' x's and y their y's."""

    def __init__(self, base: Problem, starts: Numbers, scales: Numbers | None = None, *, name: str = "copies") -> None:
        if base.regularised:
            raise InputError("make the copies first, and add the regulariser to them")
        self.name, self.base, self.n = name, base, base.n
        self.rounded, self.rigorous = base.rounded, base.rigorous
        read = rationals if is_exact(base.start) else numbers
        rows = read(starts, "starts", (None, base.d))
        if rows.size > MAX_DIMENSION:
            raise TooLarge(f"copies are limited to {MAX_DIMENSION} coordinates in all")
        given = np.ones(len(rows), dtype=int) if scales is None else scales
        self.scales = rationals(given, "scales", (len(rows),), rounded=self.rounded)
        if self.scales.min() <= 0:
            raise InputError("the scales must be positive")
        self.split = None if base.split is None else base.split * len(rows)
        self.start = self._joined(rows)

    def arguments(self) -> dict[str, object]:
        return {"base": self.base, "starts": self._apart(self.start), "scales": self.scales}

    def _counts(self) -> list[int]:
        return self.base.counts

    def _rows(self, block: Array) -> Array:
        return block.reshape(*block.shape[:-1], len(self.scales), -1)

    def _apart(self, z: Array) -> Array:
        """(..., copies, the base's d)."""
        return np.concatenate([self._rows(z[..., block]) for block in self.blocks], axis=-1)

    def _joined(self, rows: Array) -> Array:
        return np.concatenate([_flat(rows[..., block]) for block in self.base.blocks], axis=-1)

    def _scaled(self, rows: Array) -> Array:
        return np.asarray(rows * lift(self.scales, is_exact(rows))[:, None])

    def _summed(self, values: Array) -> Array:
        return dot(values, lift(self.scales, is_exact(values)))

    @cached_property
    def _groups(self) -> list[tuple[Problem, Array]]:
        """The base from each distinct start, and which copies have that start."""
        starts = self._apart(self.start)
        groups: list[tuple[Problem, Array]] = []
        waiting = np.ones(len(starts), dtype=bool)
        while waiting.any():
            if len(groups) == MAX_STARTS:
                raise TooLarge(f"copies are limited to {MAX_STARTS} distinct starts")
            start = starts[waiting.argmax()]
            same = (starts == start).all(axis=1)
            groups.append((self.base if (start == self.base.start).all() else self.base.with_start(start), same))
            waiting &= ~same
        return groups

    def gradient(self, i: Index, z: Array) -> Array:
        return self._joined(self._scaled(self.base.gradient(np.asarray(i)[..., None], self._apart(z))))

    def value(self, i: Index, z: Array) -> Array:
        return self._summed(self.base.value(np.asarray(i)[..., None], self._apart(z)))

    def mean_gradient(self, z: Array) -> Array:
        return self._joined(self._scaled(self.base.mean_gradient(self._apart(z))))

    def mean_value(self, z: Array) -> Array:
        return self._summed(self.base.mean_value(self._apart(z)))

    def gap(self, z: Array) -> Array:
        return self._summed(self.base.gap(self._apart(z)))

    def best_response(self, x: Array) -> Array:
        return _flat(self.base.best_response(self._rows(x)))

    def dual_gap(self, z: Array) -> Array:
        return self._summed(self.base.dual_gap(self._apart(z)))

    def solution(self, exact: bool) -> Array:
        rows = np.empty((len(self.scales), self.base.d), dtype=object if exact else float)
        for part, copies in self._groups:
            rows[copies] = part.solution(exact)
        return self._joined(rows)

    def least_value(self, exact: bool) -> Array:
        return np.asarray(self.base.least_value(exact) * lift(self.scales, exact).sum())

    @property
    def optimum_known(self) -> bool:  # type: ignore[override]
        return self.base.optimum_known

    def convexity(self) -> dict[str, Real]:
        return {name: mu * self.scales.min() for name, mu in self.base.convexity().items()}

    def _constants(self) -> dict[str, Real]:
        each = [part.best_constants() for part, _ in self._groups]
        scales = [self.scales[copies] for _, copies in self._groups]
        found = {}
        for name in set.intersection(*map(set, each)):
            value = _combined(name, [constants[name] for constants in each], scales)
            if value is not None:
                found[name] = value
        return found

    def least_theta(self) -> Real:
        return self.base.least_theta()

    def noise_sq(self, theta: Real) -> Real:
        each = self.base.noise_sq(theta)
        return math.inf if each == math.inf else each * (self.scales @ self.scales)

    def _certify(self) -> Certificate:
        own, parts = super()._certify(), [part.certificate for part, _ in self._groups]
        reasons = {name: reason for part in parts for name, reason in part.failures.items() if own.failure(name)}
        tolerant = frozenset[str]().union(*(part.tolerant for part in (*parts, self.base.certificate)))
        return replace(own, failures=reasons, declared=parts[0].declared, tolerant=tolerant)

    def mean_hessian(self, exact: bool) -> Array | None:
        hessian = self.base.mean_hessian(exact)
        return None if hessian is None or self.d > 400 else self._block_diagonal(hessian)

    def _block_diagonal(self, hessians: Array) -> Array:
        directions = self._apart(lift(np.eye(self.d), is_exact(hessians)))
        return self._joined(self._scaled(directions @ hessians[..., None, :, :]))

    def regions(self, exact: bool) -> Sequence[Region]:
        """Copies of a quadratic are one quadratic."""
        region, *others = self.base.regions(exact)
        if others or len(region.hessians) * self.d**2 > 10**6:
            return super().regions(exact)
        offsets = self._joined(self._scaled(region.offsets[:, None]))
        return [Region(self._block_diagonal(region.hessians), offsets, region.levels * lift(self.scales, exact).sum())]


def _flat(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:-2], -1)
