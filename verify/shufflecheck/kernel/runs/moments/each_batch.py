"""Random orders of any affine components: each step is the mean over every batch that it can draw.

A batch B moves the state by its matrix M_B, which depends only on the kinds in B. Given the kinds that the epoch has
left, the next batch is independent of the past. So if p(B | c) is its probability in the case c, and it leads to the
case c′, the step adds p(B | c)·M_B·P_c·M_Bᵀ to the moment P of c′. With replacement or with subsets, nothing is
used up, and there is only one case."""

from collections import Counter, defaultdict
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from shufflecheck.kernel.runs.moments.chains import MAX_ENTRIES, Chain, Pack, require_small
from shufflecheck.kernel.runs.moments.maps import Draw, Map, Mixture, Outcome, composed, repeated
from shufflecheck.kernel.runs.moments.steps import AffineSteps
from shufflecheck.language.deadline import check_time
from shufflecheck.language.orders import Law
from shufflecheck_problems.rational import balls, lift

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
                require_small(len(longer) * (drawn + self.steps.size**2))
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
                require_small(len(targets) * (len(left) + self.steps.size**2))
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
