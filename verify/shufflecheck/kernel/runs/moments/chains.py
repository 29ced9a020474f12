"""The stretches of a run under each law of the order.

A *position* counts the moves so far. Each epoch has one move for each step and one for the lines that end it. A chain
may put coordinates of its own in front of the state u, so u is always the last part."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np

from shufflecheck.kernel.runs.clock import Time
from shufflecheck.kernel.runs.moments.maps import (
    Affine,
    Draw,
    Map,
    Mixture,
    Outcome,
    chained,
    composed,
    repeated,
    sandwich,
    squared,
    times,
)
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.kernel.runs.paths import all_paths
from shufflecheck.language.deadline import check_time
from shufflecheck.language.orders import ORDER_KINDS, Law
from shufflecheck.language.plan import MAX_STEPPED_EPOCHS
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array, balls, lift

MAX_ENTRIES = 2 * 10**7
"""Of the numbers in one moment, or in one `Mixture`."""

Pack: TypeAlias = Callable[[Array], Array]
"""From the numbers of the steps to those that the moments are computed in."""


class Chain(ABC):
    cycle = 1
    """After so many epochs the order's law repeats."""
    certain = False

    def __init__(self, steps: AffineSteps, pack: Pack = balls) -> None:
        self.steps, self.clock, self.pack = steps, steps.clock, pack
        self.law = self.clock.law(1)
        self.length = self.clock.per_epoch
        """The steps of an epoch. Where nothing marks an epoch's end, each step counts as one."""
        if self.clock.per_tick == 1 and not self.law.permutes and not steps.program.end_epoch and steps.stationary:
            self.length = 1
        if not steps.stationary and (self.clock.epochs if steps.steady else self.clock.steps) > MAX_STEPPED_EPOCHS:
            raise TooLarge(f"steps that differ are limited to {MAX_STEPPED_EPOCHS:,}")
        self._stretches: dict[tuple[int, int, int], list[Map]] = {}
        self._squares: list[Affine | Mixture] = []

    @abstractmethod
    def alike(self, k: int, count: int) -> list[Map]:
        """Of `count` steps from step k, which lie in one epoch and differ only by their batches."""

    def ending(self, k: int) -> Map:
        return Affine(self.pack(self.steps.end(k)))

    def first(self) -> Array:
        """The moment at the start."""
        return self.pack((self.steps.start * self.steps.start.T)[None])

    def identity(self, size: int) -> Array:
        return self.pack(self.steps.identity(size))

    def position(self, time: Time) -> int:
        epochs, inside = divmod(time.steps, self.length)
        return epochs * (self.length + 1) + inside - (not time.settled)

    @property
    def period(self) -> int:
        """The moves after which the stretches repeat, if the steps are stationary."""
        return self.cycle * (self.length + 1)

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        """The moves first, ..., stop − 1 of an epoch. Both count from 0."""
        before, last = epoch * self.length, min(stop, self.length)
        if self.steps.steady and first < last:
            maps = self.alike(before + first + 1, last - first)
        else:
            maps = [stretch for place in range(first, last) for stretch in self.alike(before + place + 1, 1)]
        return [*maps, self.ending(before + self.length)] if stop > self.length else maps

    def _within(self, epoch: int, first: int, stop: int) -> list[Map]:
        if not self.steps.stationary:
            return self.moves(epoch, first, stop)
        key = epoch % self.cycle, first, stop
        if key not in self._stretches:
            self._stretches[key] = self.moves(*key)
        return self._stretches[key]

    def between(self, start: int, stop: int) -> list[Map]:
        """From one position to a later one."""
        maps: list[Map] = []
        while start < stop:
            check_time()
            periods = (stop - start) // self.period
            if self.repeats and periods and start % self.period == 0:
                maps += [self.square(bit) for bit in range(periods.bit_length()) if periods >> bit & 1]
                start += periods * self.period
            else:
                epoch, first = divmod(start, self.length + 1)
                count = min(stop - start, self.length + 1 - first)
                maps += self._within(epoch, first, first + count)
                start += count
        return maps

    @property
    def repeats(self) -> bool:
        """Whether whole periods are taken by squaring."""
        return self.steps.stationary

    def square(self, bit: int) -> Affine | Mixture:
        """Of 2**bit periods."""
        if not self._squares:
            maps = [stretch for epoch in range(self.cycle) for stretch in self._within(epoch, 0, self.length + 1)]
            self._squares.append(composed(maps, self.steps.size, self.identity))
        while len(self._squares) <= bit:
            self._squares.append(squared(self._squares[-1]))
        return self._squares[bit]


class InOrder(Chain):
    """An order that is not random, or one kind of component."""

    certain = True

    def __init__(self, steps: AffineSteps, pack: Pack = balls) -> None:
        super().__init__(steps, pack)
        self._spans = self.clock.plan.order.spans(self.clock.n)
        self.cycle = len(self._spans)

    def batches(self, epoch: int, first: int, stop: int) -> tuple[Array, Array]:
        """The steps first, ..., stop − 1, as runs of equal batches: the kinds (runs, cases, batch) and the lengths."""
        spans, size = self._spans[epoch % self.cycle], self.clock.plan.batch
        kind_ends, span_ends = np.cumsum(self.steps.counts), np.cumsum(spans[:, 1] - spans[:, 0])
        shifts = span_ends - spans[:, 1]  # from the components of each span to their places in the epoch
        # The batch can change only at the end of a span, or where a kind ends inside one.
        in_file_order = np.argsort(spans[:, 0])
        holding = in_file_order[spans[in_file_order, 1].searchsorted(kind_ends)]
        changes = np.concatenate([span_ends, kind_ends + shifts[holding]])
        cuts = np.unique(np.concatenate([[first, stop], changes // size, -(-changes // size)]).clip(first, stop))
        places = (cuts[:-1, None] * size + np.arange(size)) % self.clock.n
        components = places - shifts[span_ends.searchsorted(places, side="right")]
        return kind_ends.searchsorted(components, side="right")[:, None], np.diff(cuts)

    def alike(self, k: int, count: int) -> list[Map]:
        epoch, first = divmod(k - 1, self.length)
        kinds, lengths = self.batches(epoch, first, first + count)
        at_once = max(1, 2**18 // (kinds[0].size * self.steps.size**2))
        maps: list[Map] = []
        for at in range(0, len(kinds), at_once):
            matrices = self.pack(self.steps.of_batches(k, kinds[at : at + at_once])).copy()
            for run in np.flatnonzero(lengths[at : at + at_once] > 1):
                matrices[run] = repeated(matrices[run], int(lengths[at + run]), times)
            maps.append(Affine(chained(matrices)))
        return maps


class EachPermutation(InOrder):
    """One random permutation for all epochs. Each order of the kinds is a case."""

    certain = False

    def __init__(self, steps: AffineSteps, pack: Pack = balls) -> None:
        super().__init__(steps, pack)
        one_epoch = replace(self.clock, plan=replace(self.clock.plan, clock="epochs"), ticks=1)
        self._paths = all_paths(one_epoch, steps.counts, tables=False)
        _require_small(len(self._paths.weights) * steps.size**2)

    def first(self) -> Array:
        probabilities = self._paths.probabilities(self.steps.exact)
        return self.pack(probabilities[:, None, None] * (self.steps.start * self.steps.start.T))

    def batches(self, epoch: int, first: int, stop: int) -> tuple[Array, Array]:
        components = self._paths.cycle[0].reshape(len(self._paths.weights), self.length, -1)[:, first:stop]
        kinds = np.cumsum(self.steps.counts).searchsorted(components, side="right")
        return kinds.swapaxes(0, 1), np.ones(stop - first, dtype=int)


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
        _require_small(self.length * identity.size)
        cases = np.zeros_like(start, shape=(self.length + 1, *identity.shape))
        cases[:-1] = sandwich(identity[:, :extra], self.pack(self.covariance(n, self.clock.plan.batch * (n - 1))))
        cases[-1:] = start + sandwich(identity[:, :extra], self.pack(self.covariance(-1, n - 1)))
        return cases

    def moves(self, epoch: int, first: int, stop: int) -> list[Map]:
        if (first, stop) != (0, self.length + 1) or not self.steps.steady:
            raise Unsupported("with one permutation of many components, moments go by whole epochs")
        size, d, k = self.steps.size, self.steps.problem.d, epoch * self.length + 1
        if self.steps.stationary:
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
        cases[:-1] = times(powers[::-1], times(acting, powers))
        cases[-1] = repeated(acting, self.length, times)
        return [Affine(times(end, cases))]


Counts: TypeAlias = tuple[int, ...]


class EachBatch(Chain):
    """Independent epochs, on any affine components. In a permutation, the case is how many of each kind are left."""

    def __init__(self, steps: AffineSteps, pack: Pack = balls) -> None:
        super().__init__(steps, pack)
        self._left: list[Counts] = [tuple(steps.counts)]
        self._draws: list[tuple[dict[Counts, list[tuple[int, int, Fraction]]], int]] = []

    @property
    def repeats(self) -> bool:
        return self.steps.stationary and self.clock.steps // self.length > self.steps.size and self._composable

    @property
    def _composable(self) -> bool:
        return self.steps.size**4 <= 2 * MAX_ENTRIES

    def _batches(self, left: Counts) -> dict[Counts, Fraction]:
        """The kinds in a batch that is drawn from these, with their probabilities."""
        batches = {tuple[int, ...](): Fraction(1)}
        for drawn in range(self.clock.plan.batch):
            check_time()
            longer: dict[Counts, Fraction] = defaultdict(Fraction)
            for batch, probability in batches.items():
                gone = Counter(() if self.law is Law.REPLACEMENT else batch)
                pool = sum(left) - (0 if self.law is Law.REPLACEMENT else drawn)
                for kind, count in enumerate(left):
                    if count > gone[kind]:
                        longer[tuple(sorted((*batch, kind)))] += probability * (count - gone[kind]) / pool
                _require_small(len(longer) * (drawn + self.steps.size**2))
            batches = longer
        return batches

    def _draw(self, place: int) -> tuple[dict[Counts, list[tuple[int, int, Fraction]]], int]:
        """For each batch, its sources, targets and probabilities; and the number of cases afterwards."""
        while len(self._draws) <= place:
            targets: dict[Counts, int] = {}
            edges = defaultdict(list)
            for source, left in enumerate(self._left):
                for batch, probability in self._batches(left).items():
                    after = list(left)
                    for kind in batch if self.law is Law.SHUFFLE else ():
                        after[kind] -= 1
                    edges[batch].append((source, targets.setdefault(tuple(after), len(targets)), probability))
                _require_small(len(targets) * (len(left) + self.steps.size**2))
            self._left = list(targets)
            self._draws.append((edges, len(targets)))
        return self._draws[place]

    def alike(self, k: int, count: int) -> list[Map]:
        first = (k - 1) % self.length
        draws = [self._draw(place) for place in (range(first, first + count) if self.law is Law.SHUFFLE else [0])]
        batches = list(dict.fromkeys(batch for edges, _ in draws for batch in edges))
        matrices = dict(zip(batches, self.pack(self.steps.of_batches(k, np.array(batches))), strict=True))
        maps: list[Map] = []
        for edges, cases in draws:
            outcomes = []
            for batch, listed in edges.items():
                sources, targets, probabilities = zip(*listed, strict=True)
                weights = self.pack(lift(probabilities, self.steps.exact))
                outcomes.append(Outcome(matrices[batch], np.array(sources), np.array(targets), weights))
            maps.append(Draw(outcomes, cases))
        if self.law is Law.SHUFFLE:
            return maps
        if count <= self.steps.size or not self._composable:
            return maps * count
        step = composed(maps, self.steps.size, self.identity)
        assert isinstance(step, Mixture)
        return [repeated(step, count, Mixture.then)]


def _require_small(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise TooLarge("its moments have too many cases")


def chain_for(steps: AffineSteps, *, whole_epochs: bool) -> type[Chain]:
    """`whole_epochs` says that no time inside an epoch will be asked for."""
    order = steps.clock.plan.order
    if not order.random or len(steps.counts) == 1:
        return InOrder
    kind = ORDER_KINDS[order.kind]
    shared = steps.field.covariance is not None and not steps.names_components
    if (kind.opening, kind.cycle) == ((Law.SHUFFLE,), (Law.REPEAT,)):
        return SharedHessianOnce if shared and whole_epochs and steps.steady else EachPermutation
    if kind.laws in ({Law.SHUFFLE}, {Law.REPLACEMENT}, {Law.SUBSETS}):
        return SharedHessian if shared else EachBatch
    raise Unsupported(f"moments are not propagated in the order {order.kind}")
