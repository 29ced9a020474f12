"""A problem with a regulariser: the objective is F + ψ.

L, G and the variance are those of the components, and do not change. If F is convex, z minimises F + ψ when
z = prox(1, z − ∇F(z)), and a given minimiser is verified by that equation, exactly. It is the one nearest the start if
it is the start, or if it is the only one. That is so if F + ψ is strongly convex. Otherwise, a differentiable F has the
same gradient at all minimisers, which pins some coordinates, and it is enough that F is strictly convex in the rest.

Without a minimiser, Δ comes from inf(F + ψ) ≥ inf F + inf ψ.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from shufflecheck_problems.base import Index, Problem, Region
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.closed_form import ClosedForm, at_a_minimiser
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.matrices import exact as exact_matrix
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Array, Numbers, Real, dot, is_exact, lift, sqrt_up, upper_bound
from shufflecheck_problems.reading import rationals
from shufflecheck_problems.regularisers import Penalty, Regulariser

_UNCHANGED: tuple[str, ...] = ("L", "L_F", "G")
_NO_MINIMISER = "it is not convex, or no minimiser of F + ψ is known exactly"


class Regularised(ClosedForm):
    """`base` with the regulariser l1·‖z‖₁ + (ridge/2)‖z‖² on the box [low, high], or else with the maximum of the
    affine functions that `slopes` and `levels` give. `regularise` finds the `minimiser`."""

    regularised = True
    why_not = {  # noqa: RUF012
        "bounded-below": "the start is outside the box, or no lower bound on F + ψ is known",
        **dict.fromkeys(("convex", "strongly-convex", "mean-convex", "mean-strongly-convex"), _NO_MINIMISER),
    }

    def __init__(
        self,
        base: Problem,
        *,
        l1: Real = 0,
        ridge: Real = 0,
        low: Real | None = None,
        high: Real | None = None,
        slopes: Numbers | None = None,
        levels: Numbers | None = None,
        minimiser: Numbers | None = None,
        name: str | None = None,
    ) -> None:
        if base.game or base.regularised:
            raise InputError("a regulariser can be added only to a minimisation problem that has none")
        self.name, self.n, self.start = name or base.name, base.n, base.start
        self.rounded, self.rigorous, self._base = base.rounded, base.rigorous, base
        self.regulariser: Regulariser = Penalty(l1, ridge, low, high)
        if slopes is not None or levels is not None:
            from shufflecheck_problems.polyhedral import Polyhedral

            if slopes is None or levels is None or any(self.regulariser.arguments().values()) or 0 in (low, high):
                raise InputError("a maximum of affine functions needs slopes and levels, and takes no other term")
            self.regulariser = Polyhedral(slopes, levels, d=self.d)
        self.minimiser = None
        if minimiser is not None:
            self.minimiser = rationals(minimiser, "minimiser", (self.d,), rounded=self.rounded)

    @cached_property
    def base(self) -> Problem:
        """The problem without its regulariser, from the same start."""
        return self._base if self._base.start is self.start else self._base.with_start(self.start)

    def arguments(self) -> dict[str, object]:
        return {"base": self.base, **self.regulariser.arguments(), "minimiser": self.minimiser}

    def _counts(self) -> list[int]:
        return self.base.counts

    def gradient(self, i: Index, z: Array) -> Array:
        return self.base.gradient(i, z)

    def value(self, i: Index, z: Array) -> Array:
        return self.base.value(i, z)

    def mean_gradient(self, z: Array) -> Array:
        return self.base.mean_gradient(z)

    def mean_value(self, z: Array) -> Array:
        return self.base.mean_value(z)

    def projections(self, z: Array, direction: Array) -> Array:
        return self.base.projections(z, direction)

    def regions(self, exact: bool) -> Sequence[Region]:
        return self.base.regions(exact)

    @property
    def only_ridge(self) -> Real | None:
        penalty = self.regulariser
        if isinstance(penalty, Penalty) and penalty.l1 == 0 and penalty.low is None and penalty.high is None:
            return penalty.ridge
        return None

    def regulariser_value(self, z: Array) -> Array:
        return self.regulariser.value(z)

    def prox(self, h: Numbers, z: Array) -> Array:
        step = np.asarray(h)
        if not is_exact(z) or not is_exact(step):
            step = lift(step, is_exact(z))
        if np.any(step < 0):
            raise Unsupported("the step of a prox must not be negative")
        return self.regulariser.prox(step, z)

    # The minimiser.

    @cached_property
    def _convexity(self) -> dict[str, Real]:
        return self.base.convexity()

    @cached_property
    def _a_minimiser(self) -> Array | None:
        if self.minimiser is None or "mu_F" not in self._convexity:
            return None
        z = lift(self.minimiser, not self.rounded)
        if self.rounded or (self.prox(1, z - self.mean_gradient(z)) == z).all():
            return z
        return None

    @cached_property
    def _is_nearest(self) -> bool:
        z = self._a_minimiser
        if z is None:
            return False
        if self._convexity["mu_F"] + self.regulariser.convexity > 0 or (z == lift(self.start, is_exact(z))).all():
            return True
        hessian = self.base.mean_hessian(is_exact(z))
        if hessian is None and "L_F" not in self.base.best_constants():
            return False
        movable = self.regulariser.movable(z, self.mean_gradient(z))
        if not movable.any():
            return True
        if hessian is None:
            return False
        block = hessian[movable][:, movable]
        rank = exact_matrix(block).rank() if is_exact(block) else np.linalg.matrix_rank(block)
        return bool(rank == len(block))

    @property
    def optimum_known(self) -> bool:  # type: ignore[override]
        return self._a_minimiser is not None

    def _known_minimiser(self) -> Array:
        if self._a_minimiser is None:
            raise self._lacks(f"a least value: {_NO_MINIMISER}")
        return self._a_minimiser

    def solution(self, exact: bool) -> Array:
        z = self._known_minimiser()
        if not self._is_nearest:
            raise self._lacks("the minimiser nearest the start: F + ψ may have several")
        return lift(z, exact)

    def least_value(self, exact: bool) -> Array:
        least = self.objective(self._known_minimiser())
        return least if exact else lift(least, False)

    @cached_property
    def _expansion(self) -> tuple[Array, Array | None]:
        """∇F at the minimiser, and F's Hessian if it is constant."""
        return self.mean_gradient(self._known_minimiser()), self.base.mean_hessian(not self.rounded)

    def gap(self, z: Array) -> Array:
        gradient, hessian = self._expansion
        if hessian is None:
            return super().gap(z)
        error = z - lift(self._known_minimiser(), is_exact(z))
        excess = self.regulariser.excess(z, self._known_minimiser(), gradient)
        return np.asarray(dot(error @ lift(hessian, is_exact(z)), error) / 2 + excess)

    # Constants.

    def _gap_at_start(self, base: dict[str, Real]) -> Real:
        start = lift(self.start, self.rigorous and not self.rounded)
        if self._a_minimiser is not None:
            return upper_bound(self.gap(start))
        if "Delta" not in base:
            return math.inf
        return base["Delta"] + upper_bound(self.regulariser_value(start)) - self.regulariser.lower_bound

    def _constants(self) -> dict[str, Real]:
        base = self.base.best_constants()
        found: dict[str, Real] = {name: base[name] for name in _UNCHANGED if name in base}
        with suppress(Unsupported), working_precision(128):
            delta = self._gap_at_start(base)
            if delta < math.inf:
                found["g0"] = base["g0"] if "g0" in base else self._gradient_at_start()
                found["Delta"] = delta
        # Any minimiser bounds R, and smooth convex components have the same gradients at all of them.
        z = self._a_minimiser
        if z is None or not (self._is_nearest or ("L" in base and "mu" in self._convexity)):
            return found
        error = lift(self.start, is_exact(z)) - z
        distance, noise = sqrt_up(upper_bound(dot(error, error))), sqrt_up(self.base.second_moment(z))
        return found | at_a_minimiser(self._convexity, distance, noise)

    def _gradient_at_start(self) -> Real:
        gradient = self.mean_gradient(lift(self.start, not self.rounded))
        return sqrt_up(upper_bound(dot(gradient, gradient)))

    def least_theta(self) -> Real:
        return self.base.least_theta()

    def noise_sq(self, theta: Real) -> Real:
        return self.base.noise_sq(theta)

    def _certify(self) -> Certificate:
        own, base = super()._certify(), self.base.certificate
        # The base's own constants keep their exact tests, and its reasons and caveats carry over.
        constants = {**own.established, **{name: base.found[name] for name in _UNCHANGED if name in base.found}}
        unchanged = ["smooth", "mean-smooth", "bounded-gradient", "variance"]
        if "R_F" in own.established and "R_F" in base.found:  # so that a failure is one of curvature, in both
            unchanged += [name for name in ("convex", "strongly-convex", "mean-strongly-convex") if own.failure(name)]
        failures = {**own.failures, **{name: base.failures[name] for name in unchanged if name in base.failures}}
        tolerant = base.tolerant & {"variance"} if self._a_minimiser is not None else base.tolerant
        return replace(base, established=constants, failures=failures, tolerant=tolerant)
