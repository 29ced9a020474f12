"""What every problem offers to the engines and the checks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Array, Real

MAX_ENTRY = 1e100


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
    """Each measure is uᵀ·form·u, where u is the point with a 1 appended."""
    valid: tuple[Real, Real] | None = None
    """If given, all this holds only while the first coordinate stays in this interval."""


class Problem(ABC):
    """A finite sum and a start. A point of a game is x followed by y, and `split` is x's length."""

    name: str
    n: int
    start: Array
    split: int | None = None
    optimum_known = True
    """If not, the measure "gap" is taken to a lower bound on F*, so it can support but never refute."""
    rigorous = True
    """Whether `gradient` and `measures` also take object arrays of `fmpq` and `arb`."""

    @property
    def game(self) -> bool:
        return self.split is not None

    @property
    def d(self) -> int:
        return len(self.start)

    @property
    def blocks(self) -> tuple[slice, ...]:
        return (slice(0, self.d),) if self.split is None else (slice(0, self.split), slice(self.split, self.d))

    @abstractmethod
    def gradient(self, i: int, z: Array) -> Array:
        """∇f_i(z)."""

    @abstractmethod
    def measures(self, points: Array) -> dict[str, Array]:
        """At each row of `points`, those of loss, grad_sq, gap, dist_sq and potential that it has.
        In a game, grad_sq and gap are Φ's."""

    @abstractmethod
    def _certify(self) -> Certificate: ...

    @cached_property
    def certificate(self) -> Certificate:
        return self._certify()

    def on_ball(self, radius: Real) -> Certificate:
        """The certificate, plus constants that hold only within `radius` of the start."""
        return self.certificate

    def affine(self, exact: bool) -> AffineField | None:
        return None

    def gradients(self, z: Array) -> Array:
        """Every component's gradient, one a row."""
        return np.array([self.gradient(i, z) for i in range(self.n)])

    def projections(self, z: Array, direction: Array) -> Array:
        """⟨∇f_i(z), direction⟩ for every i, up to a common constant."""
        return np.asarray(self.gradients(z) @ direction)

    def with_start(self, start: Any) -> Self:
        """The same problem from another start: a point, or one number for every coordinate."""
        point = np.full(self.d, start) if np.ndim(start) == 0 else np.asarray(start)
        checked = numbers(point, "the start", (self.d,))
        other = copy.copy(self)
        other.start = point if self.start.dtype == object else checked
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or another process, works out afresh all that was derived."""
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(type(self), k, None), cached_property)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: n = {self.n}, d = {self.d}>"


def numbers(values: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """`values` as finite float64 of that shape, where None is any positive length."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError
        array = np.ascontiguousarray(array, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}, but ({wanted}) is needed")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    bad = ~(np.abs(array) <= MAX_ENTRY)
    if bad.any():
        place = np.argwhere(bad)[0].tolist()
        raise InputError(f"{name}{place} is {array[tuple(place)]}: NaN and sizes over {MAX_ENTRY:g} are refused")
    return array
