"""That no path leaves the piece on which a piecewise quadratic is affine.

Write |·| for the entrywise size. If the Hessian is shared, every step is u ↦ Mu + s with |s| ≤ shake, so that j steps
give |u| ≤ |Mʲ||u₀| + Σ_{i<j} |Mⁱ|·shake. Otherwise |u| grows by at most the entrywise largest |M| of any component,
with no shake. The same holds from epoch to epoch. That bounds every state, and with it every point at which the method
or the claim asks about the problem. Until a path first leaves the piece it is the affine run, so if those bounds are
inside the piece, none ever does."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from shufflecheck.kernel.runs.moments.forms import Linear
from shufflecheck.kernel.runs.moments.maps import repeated, times
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.deadline import check_time
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, balls


class _Powers(NamedTuple):
    """Of a matrix M and a count c."""

    last: Array
    """Mᶜ."""
    peak: Array
    """At least |Mʲ| for every j < c."""
    total: Array
    """At least the sum of those."""


class Reach:
    def __init__(self, steps: AffineSteps) -> None:
        """`steps` must be its own: their model records the points that the method asks about."""
        self._steps = steps
        shared = steps.field.covariance is not None and not steps.names_components
        if not steps.steady or (steps.clock.plan.batch > 1 and not shared):
            raise Unsupported("the iterates are not followed on a piece, with these steps or batches")
        self._shared = shared
        self._state = self._bound()

    def _larger(self, a: Array, b: Array) -> Array:
        return cast(Array, self._steps.arithmetic.function("Max")(a, b))

    def _largest(self, stack: Array) -> Array:
        largest = abs(stack[0])
        for matrix in stack[1:]:
            largest = self._larger(largest, abs(matrix))
        return cast(Array, largest)

    def _powers(self, matrix: Array, count: int) -> _Powers:
        def then(early: _Powers, late: _Powers) -> _Powers:
            size = abs(early.last)
            peak = self._larger(early.peak, times(size, late.peak))
            return _Powers(times(early.last, late.last), peak, early.total + times(size, late.total))

        identity = self._steps.identity(len(matrix))
        return repeated(_Powers(matrix, identity, identity), count, then)

    def _step(self, k: int) -> tuple[Array, Array]:
        """M and the shake. A batch's step lies between those of its components, being affine in the offset."""
        steps = self._steps
        matrices = balls(steps.of_batches(k, np.arange(len(steps.counts))[:, None]))
        if not self._shared:
            return self._largest(matrices), 0 * matrices[0, :, -1:]
        mean = (matrices * np.array(steps.counts, dtype=matrices.dtype)[:, None, None]).sum(axis=0) / steps.clock.n
        return mean, self._largest((matrices - mean)[..., -1:])

    def _bound(self) -> Array:
        """On |u| at every time."""
        steps, length = self._steps, self._steps.clock.per_epoch
        state = bound = abs(balls(steps.start))
        for epoch in range(1 if steps.stationary else steps.clock.epochs):
            check_time()
            step, shake = self._step(epoch * length + 1)
            end = balls(steps.end((epoch + 1) * length))
            within = self._powers(step, length)
            shaken = times(within.total, shake)
            whole = times(end if self._shared else abs(end), within.last)
            added = times(abs(end), shaken)
            if steps.stationary:
                across = self._powers(whole, steps.clock.epochs + 1)
                before = state = times(across.peak, state) + times(across.total, added)
            else:
                before, state = state, times(abs(whole), state) + added
            inside = times(self._larger(within.peak, abs(within.last)), before) + shaken
            bound = self._larger(bound, self._larger(inside, state))
        return bound

    def require_inside(self, points: Sequence[Linear]) -> None:
        """These centred points, and the method's own."""
        steps = self._steps
        assert steps.field.valid is not None
        ends = [steps.arithmetic.number(end) for end in (-steps.field.valid[0], steps.field.valid[1]) if end < math.inf]
        for point in (*steps.model.points, *points):
            size = sum(abs(term[..., :1, :]) @ self._state for term in point.terms.values())
            if not all(np.all(size <= end) for end in ends):
                raise Unsupported("the iterates may leave the piece on which the gradients are affine")
