"""Random orders of components that differ only by their offsets. They cost the same for any n."""

from fractions import Fraction
from functools import cached_property
from typing import cast

import numpy as np

from shufflecheck.kernel.runs.moments.chains import Chain, require_small
from shufflecheck.kernel.runs.moments.maps import Affine, Map, composed, repeated, sandwich, times
from shufflecheck.language.orders import Law
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, lift


class SharedHessian(Chain):
    """Independent epochs, on components that differ only by offsets δ with mean 0 and covariance Σ.

    A step is u ↦ Cδ + Mu, so only the covariances of the δ count. The mean of b independent draws has Σ/b, and that of
    a subset Σ(n − b)/(b(n − 1)). Within a permutation, two draws have −Σ/(n − 1). The same covariances come from
    δ = ξ + ζ, where each draw has its own ξ with Σn/(n − 1), and the epoch has one ζ with −Σ/(n − 1). That this is
    negative does no harm, since every moment is linear in it. So ζ joins the state for the length of an epoch."""

    def covariance(self, top: int, bottom: int) -> Array:
        assert self.steps.field.covariance is not None
        return np.asarray(self.steps.field.covariance * lift(Fraction(top, bottom), self.steps.exact))

    def extended(self, k: int) -> Array:
        """The step on (ζ, u)."""
        step, d = self.steps.with_offset(k), self.steps.problem.d
        kept = self.steps.identity(step.shape[-1])[:d]
        return np.concatenate([np.broadcast_to(kept, step.shape[:-2] + kept.shape), step], axis=-2)

    def alike(self, k: int, count: int) -> list[Map]:
        n, b, d = self.clock.n, self.clock.plan.batch, self.steps.problem.d
        own = {Law.REPLACEMENT: (1, b), Law.SUBSETS: (n - b, b * (n - 1)), Law.SHUFFLE: (n, b * (n - 1))}[self.law]
        matrix = self.extended(k)
        response = matrix[..., :d].copy()
        response[..., :d, :] *= 0
        step = Affine(self.pack(matrix), sandwich(self.pack(response), self.pack(self.covariance(*own))))
        assert step.noise is not None
        if self.law is not Law.SHUFFLE:
            return [repeated(Affine(step.matrix[..., d:, d:], step.noise[..., d:, d:]), count, Affine.then)]
        stretch = repeated(step, count, Affine.then)
        if (k - 1) % self.length:
            return [stretch]
        identity = self.identity(d + self.steps.size)
        return [Affine(identity[:, d:], sandwich(identity[:, :d], self.pack(self.covariance(-1, n - 1)))).then(stretch)]

    def ending(self, k: int) -> Map:
        end = self.pack(self.steps.end(k))
        if self.law is not Law.SHUFFLE:
            return Affine(end)
        return Affine(times(end, self.identity(self.steps.problem.d + self.steps.size)[-self.steps.size :]))


class SharedHessianOnce(SharedHessian):
    """The same components, in one random permutation for all epochs. It goes by whole epochs.

    With stationary steps, every epoch adds the same random shift, which joins the state. Otherwise the state is a fixed
    vector plus one response for each of the uncorrelated ξ and ζ, so each of these is a case: it is kept in front of u,
    and acts in its own step, or for ζ in all."""

    @cached_property
    def _shuffled(self) -> tuple[Array, Array]:
        epoch = composed(super().moves(0, 0, self.length + 1), self.steps.size, self.identity)
        assert isinstance(epoch, Affine) and epoch.noise is not None
        return epoch.matrix, epoch.noise

    def first(self) -> Array:
        size, n = self.steps.size, self.clock.n
        extra = size if self.steps.stationary else self.steps.problem.d
        identity = self.identity(extra + size)
        start = sandwich(identity[:, extra:], super().first())
        if self.steps.stationary:
            return cast(Array, start + sandwich(identity[:, :extra], self._shuffled[1]))
        require_small(self.length * identity.size)
        cases = np.zeros_like(start, shape=(self.length + 1, *identity.shape))
        cases[:-1] = sandwich(identity[:, :extra], self.pack(self.covariance(n, self.clock.plan.batch * (n - 1))))
        cases[-1:] = start + sandwich(identity[:, :extra], self.pack(self.covariance(-1, n - 1)))
        return cases

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        if (first, stop) != (0, self.length + 1) or not self.steps.steady:
            raise Unsupported("with one permutation of many components, moments go by whole epochs")
        size, d, k = self.steps.size, self.steps.problem.d, epoch * self.length + 1
        if self.steps.stationary:
            # (shift, u) ↦ (shift, shift + Mu).
            matrix = self.identity(2 * size).copy()
            matrix[size:, :size], matrix[size:, size:] = self.identity(size), self._shuffled[0]
            return [Affine(matrix)]
        acting, end = self.pack(self.extended(k)), self.identity(d + size).copy()
        end[d:, d:] = self.pack(self.steps.end(k + self.length - 1))
        resting = acting.copy()
        resting[d:, :d] = np.zeros_like(resting[d:, :d])
        powers = np.zeros_like(acting, shape=(self.length, *acting.shape))
        powers[0] = self.identity(d + size)
        for place in range(1, self.length):
            powers[place] = times(resting, powers[place - 1])
        cases = np.zeros_like(acting, shape=(self.length + 1, *acting.shape))
        # The ξ of step s rests before and after that step, and ζ acts in every step.
        cases[:-1] = times(powers[::-1], times(acting, powers))
        cases[-1] = repeated(acting, self.length, times)
        return [Affine(times(end, cases))]
