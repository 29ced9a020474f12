"""What every problem offers: its oracles, its certificate, and its form where that is quadratic.

A problem is a start and a finite sum F = (1/n) Σ f_i. Its objective is F + ψ, where the regulariser ψ is 0 unless the
problem says otherwise. A point of a game is x followed by y, its primal function is Φ(x) = max_y F(x, y), and its
objective is Φ.

Every oracle takes float64, or object arrays of rationals (`fmpq`) and intervals (`arb`). On those it is exact, or
gives an interval that holds the true value at every point of its argument. A point z has the shape (..., d). A
component i, counted from 0, is an int or an array of ints, whose axes broadcast against the leading axes of z.
What a family cannot give raises `Unsupported`.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from shufflecheck_problems.assumptions import LOWER_BOUNDS, as_assumed, with_implied
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import InputError, TooLarge, Unsupported
from shufflecheck_problems.rational import Array, Numbers, Real, dot, is_exact, lift, upper_bound
from shufflecheck_problems.reading import numbers, rationals

Index: TypeAlias = int | np.integer | Array


@dataclass(frozen=True)
class AffineField:
    """Gradients that are affine, in coordinates centred near the solution: float64, or `fmpq` objects."""

    components: Callable[[], tuple[Array, Array]]
    """Hessians (k, D, D) and offsets (k, D) of the k kinds of component."""
    counts: Array
    """How many of each kind follow one another in file order."""
    mean_hessian: Array
    mean_offset: Array
    covariance: Array | None
    """Of the offsets, if all Hessians are the same."""
    centre: Array
    start: Array
    forms: Mapping[str, Array]
    """Each measure is uᵀ·form·u, where u is the centred point with a 1 appended."""
    valid: tuple[Real, Real] | None = None
    """If given, all this holds only while the first centred coordinate stays in this closed interval."""


@dataclass(frozen=True)
class Region:
    """A set on which kind k is ½zᵀ·hessians[k]·z + offsets[k]ᵀz + levels[k]."""

    hessians: Array
    """(kinds, d, d), or (1, d, d) if all kinds share it."""
    offsets: Array
    levels: Array
    interval: tuple[Real, Real] | None = None
    """The set's first coordinate lies in this closed interval, whose ends may be infinite. None is all of space."""
    cone: Array | None = None
    """If given, zᵀ·cone·z ≥ 0 throughout the set."""


class Problem(ABC):
    name: str
    n: int
    start: Array
    split: int | None = None
    """In a game, the length of x."""
    optimum_known = True
    """If not, the measure "gap" is taken to a lower bound on F*, so it can support but never refute."""
    rigorous = True
    """Whether the oracles also take rationals and intervals."""
    regularised = False
    """Whether ψ is anything but 0."""
    rounded = False
    """Whether its numbers are floats that are taken on trust. That is for searching, and gives no certificate."""

    @property
    def game(self) -> bool:
        return self.split is not None

    @property
    def d(self) -> int:
        return len(self.start)

    @property
    def blocks(self) -> tuple[slice, ...]:
        if self.split is None:
            return (slice(0, self.d),)
        return (slice(0, self.split), slice(self.split, self.d))

    # Kinds: runs of identical components.

    def _counts(self) -> list[int]:
        return [1] * self.n

    @cached_property
    def counts(self) -> list[int]:
        """How many identical components of each kind follow one another."""
        return self._counts()

    @cached_property
    def kind_ends(self) -> Array:
        return np.cumsum(self.counts)

    @cached_property
    def kind_starts(self) -> Array:
        """The first component of each kind."""
        return np.asarray(self.kind_ends - self.counts)

    def kind(self, i: Index) -> Index:
        return self.kind_ends.searchsorted(i, side="right")

    def shares(self, exact: bool) -> Array:
        """Each kind's share of the n components."""
        return np.asarray(lift(self.counts, exact) / self.n)

    # Oracles.

    @abstractmethod
    def gradient(self, i: Index, z: Array) -> Array:
        """∇f_i(z)."""

    def value(self, i: Index, z: Array) -> Array:
        """f_i(z)."""
        raise self._lacks("the values of its components")

    def mean_gradient(self, z: Array) -> Array:
        """∇F(z)."""
        gradients = self.gradient(self.kind_starts, z[..., None, :])
        return dot(gradients.swapaxes(-1, -2), self.shares(is_exact(z)))

    def mean_value(self, z: Array) -> Array:
        """F(z), without the regulariser."""
        return dot(self.value(self.kind_starts, z[..., None, :]), self.shares(is_exact(z)))

    @property
    def only_ridge(self) -> Real | None:
        """λ, if ψ is (λ/2)‖z‖² and nothing else."""
        return None if self.regularised else 0

    def regulariser_value(self, z: Array) -> Array:
        """ψ(z)."""
        return lift(np.zeros(z.shape[:-1]), is_exact(z))

    def prox(self, h: Numbers, z: Array) -> Array:
        """The u that minimises h·ψ(u) + ‖u − z‖²/2, for h > 0. The axes of h are the leading axes of z."""
        return z

    def solution(self, exact: bool) -> Array:
        """The minimiser of the objective, or the saddle point, that is nearest the start."""
        raise self._lacks("the solution nearest the start")

    def least_value(self, exact: bool) -> Array:
        """The infimum of the objective, as an array with no axes."""
        return self.objective(self.solution(exact))

    def objective(self, z: Array) -> Array:
        if self.game:
            return self.primal_value(z[..., : self.split])
        return np.asarray(self.mean_value(z) + self.regulariser_value(z))

    def gap(self, z: Array) -> Array:
        """The objective less its infimum. A family computes it in a form that does not cancel, where it has one."""
        return np.asarray(self.objective(z) - self.least_value(is_exact(z)))

    def best_response(self, x: Array) -> Array:
        """In a game, a y that maximises F(x, ·)."""
        raise self._lacks("the primal function Φ")

    def primal_value(self, x: Array) -> Array:
        """Φ(x)."""
        return self.mean_value(np.concatenate([x, self.best_response(x)], axis=-1))

    def primal_gradient(self, x: Array) -> Array:
        """∇Φ(x), which is ∇ₓF at a best response."""
        return self.mean_gradient(np.concatenate([x, self.best_response(x)], axis=-1))[..., : self.split]

    def dual_gap(self, z: Array) -> Array:
        """Φ(x) − F(x, y)."""
        return np.asarray(self.primal_value(z[..., : self.split]) - self.mean_value(z))

    def _lacks(self, what: str) -> Unsupported:
        return Unsupported(f"{self.name} does not give {what}")

    def measures(self, points: Array) -> dict[str, Array]:
        """At each row of `points`, those of loss, grad_sq, gap, dist_sq and potential that it has.
        In a game, grad_sq and gap are Φ's."""
        found = {}
        if self.game:
            with suppress(Unsupported):
                gradient = self.primal_gradient(points[..., : self.split])
                found["grad_sq"] = dot(gradient, gradient)
                found["gap"] = self.gap(points)
                found["potential"] = 4 * found["gap"] + self.dual_gap(points)
            return found
        gradient = self.mean_gradient(points)
        found["loss"] = self.objective(points)
        found["grad_sq"] = dot(gradient, gradient)
        with suppress(Unsupported):
            found["gap"] = self.gap(points)
        with suppress(Unsupported):
            error = points - self.solution(is_exact(points))
            found["dist_sq"] = dot(error, error)
        return found

    def gradients(self, z: Array) -> Array:
        """Every component's gradient at one point, one a row."""
        return self.gradient(np.arange(self.n), z)

    def projections(self, z: Array, direction: Array) -> Array:
        """⟨∇f_i(z), direction⟩ for every i, up to a common constant."""
        return np.asarray(self.gradients(z) @ direction)

    # Constants.

    @abstractmethod
    def _certify(self) -> Certificate: ...

    @cached_property
    def certificate(self) -> Certificate:
        if self.rounded:
            raise InputError("a rounded instance has no certificate")
        try:
            with np.errstate(all="ignore"):
                return self._certify()
        except (OverflowError, ZeroDivisionError, np.linalg.LinAlgError):
            raise TooLarge(f"the numbers of {self.name} differ too much in size to propose its constants") from None

    def on_ball(self, radius: Real) -> Certificate:
        """The certificate, plus constants that hold only within `radius` of the start."""
        return self.certificate

    def best_constants(self, assumed: Collection[str] = ()) -> dict[str, Real]:
        """All that are known but Θ and σ, with their meaning under these assumptions. In floats, if it is rounded.

        A μ that is inf, or an L that is 0, may be any positive number."""
        return as_assumed(with_implied(self._constants(), self.game), assumed, self.game)

    def _constants(self) -> dict[str, Real]:
        """Under the keys of `assumptions.py`."""
        found: dict[str, Real] = {}
        for name, constant in self.certificate.established.items():
            if not constant.free:
                found[name] = constant.best
            elif name in LOWER_BOUNDS:
                found[name] = math.inf
            else:
                found[name] = Fraction(0)
        return found

    def convexity(self) -> dict[str, Real]:
        """Lower bounds on curvature that are not negative: "mu" if every component is convex, and "mu_F" if F is.

        Unlike the constants, they do not ask for a minimiser. They never rest on a tolerance."""
        found = self.best_constants()
        return {f"mu{suffix}": found.get(f"mu{suffix}", 0) for suffix in ("", "_F") if f"R{suffix}" in found}

    def second_moment(self, z: Array) -> Real:
        """An upper bound on the mean of ‖∇f_i(z)‖² at one point."""
        gradients = self.gradient(self.kind_starts, z)
        return upper_bound(dot(dot(gradients, gradients), self.shares(is_exact(z))))

    def least_theta(self) -> Real:
        """Below this Θ no σ is finite."""
        curve = self.certificate.curve
        return math.inf if curve is None else curve.least_theta

    def noise_sq(self, theta: Real) -> Real:
        """A σ², or τ², that is valid with this Θ; inf if none is known."""
        curve = self.certificate.curve
        sigma = None if curve is None else curve.sigma(Fraction(theta))
        return math.inf if sigma is None else sigma**2

    # Quadratic forms.

    def affine_piece(self, exact: bool) -> AffineField | None:
        """The gradients as affine maps, everywhere or on the piece that holds the start."""
        return None

    def mean_hessian(self, exact: bool) -> Array | None:
        """That of F, if F is quadratic."""
        field = self.affine_piece(exact)
        return None if field is None or field.valid else field.mean_hessian

    def regions(self, exact: bool) -> Sequence[Region]:
        """Sets that cover all of space, on each of which every component is quadratic.

        In a game that has them, `best_response` is affine."""
        raise Unsupported(f"{self.name} is neither quadratic nor piecewise quadratic in one variable")

    def arguments(self) -> dict[str, object]:
        """What its class needs to build it again, as arrays, rationals, texts and problems."""
        raise InputError(f"a {type(self).__name__} cannot be stored: its gradient is code")

    def with_start(self, start: Numbers) -> Self:
        """The same problem from another start: a point, or one number for every coordinate."""
        point = np.asarray(start)
        if point.ndim == 0:
            point = np.full(self.d, point)
        checked = numbers(point, "the start", (self.d,))
        other = copy.copy(self)
        other.start = rationals(point, "the start", (self.d,)) if is_exact(self.start) else checked
        return other

    def __getstate__(self) -> dict[str, object]:
        """A copy, or another process, works out afresh all that was derived."""
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(type(self), k, None), cached_property)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: n = {self.n}, d = {self.d}>"


def each_point(function: Callable[[int, Array], Numbers], i: Index, z: Array, shape: tuple[int, ...]) -> Array:
    """Applies a function of one component and one point, whose result has this shape, along all leading axes."""
    leading = np.broadcast_shapes(np.shape(i), z.shape[:-1])
    components = np.broadcast_to(i, leading)
    points = np.broadcast_to(z, leading + z.shape[-1:])
    result = np.empty(leading + shape, dtype=object if is_exact(z) else float)
    for place in np.ndindex(leading):
        result[(*place, ...)] = function(int(components[place]), points[place])
    return result


def run_lengths(changes: Array) -> list[int]:
    """The counts of the kinds, given for each component after the first whether it differs from the one before."""
    ends = np.append(np.flatnonzero(changes) + 1, len(changes) + 1)
    return [int(count) for count in np.diff(ends, prepend=0)]
