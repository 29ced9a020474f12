"""Orders in which every step's batch is known: a chain is then a product of the steps' matrices.

Identical components in a row give one matrix again and again, which is raised to a power. If one random permutation
serves for all epochs, the run is such a product given that permutation, so each is a case with its own probability."""

from dataclasses import replace

import numpy as np

from shufflecheck.kernel.runs.moments.chains import Chain, Pack, require_small
from shufflecheck.kernel.runs.moments.maps import Affine, Map, chained, repeated, times
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.kernel.runs.paths import all_paths
from shufflecheck_problems.rational import Array, balls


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
        require_small(len(self._paths.weights) * steps.size**2)

    def first(self) -> Array:
        probabilities = self._paths.probabilities(self.steps.exact)
        return self.pack(probabilities[:, None, None] * (self.steps.start * self.steps.start.T))

    def batches(self, epoch: int, first: int, stop: int) -> tuple[Array, Array]:
        components = self._paths.cycle[0].reshape(len(self._paths.weights), self.length, -1)[:, first:stop]
        kinds = np.cumsum(self.steps.counts).searchsorted(components, side="right")
        return kinds.swapaxes(0, 1), np.ones(stop - first, dtype=int)
