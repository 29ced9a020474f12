"""Every path of components that an order can draw, with its probability.

Each random law draws without replacement from all n components, and puts them back after an epoch (a permutation),
after a batch (subsets) or after every draw. So the paths grow one draw at a time. Two things keep them few.

- A batch is a set: its mean gradient does not depend on the order of its members.
- If the claim treats all components alike, exchanging two identical components changes nothing, as long as neither has
  left a trace under its own number. Only a table keeps such a trace. So of the identical components that have left
  none, one is drawn for all, with their joint probability."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import TypeAlias, assert_never

import numpy as np
from numpy.typing import NDArray

from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.language.deadline import check_time
from shufflecheck.language.orders import Law
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import Array, lift

MAX_DRAWS = 2 * 10**7
"""On all paths together."""

Path: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Paths:
    cycle: tuple[NDArray[np.int64], ...]
    """The epochs go through these again and again. Each has one row of components, counted from 0, for each path."""
    weights: tuple[int, ...] = (1,)
    """The probabilities are proportional to them."""

    def probabilities(self, exact: bool) -> Array:
        total = sum(self.weights)
        return lift([Fraction(weight, total) for weight in self.weights], exact)

    def listed(self, clock: Clock) -> NDArray[np.int64]:
        """(paths, epochs, places). The places after the end of the run hold 0."""
        listed = np.zeros((len(self.weights), len(self.cycle), clock.places(clock.per_epoch).stop), dtype=np.int64)
        for epoch, rows in enumerate(self.cycle):
            listed[:, epoch, : rows.shape[1]] = rows[:, : listed.shape[2]]
        return listed

    def batch(self, clock: Clock, k: int) -> NDArray[np.int64]:
        """The components of step k, one row for each path."""
        places = clock.places(k)
        return self.cycle[(clock.epoch_of(k) - 1) % len(self.cycle)][:, places.start : places.stop]


def all_paths(clock: Clock, counts: Sequence[int], *, tables: bool) -> Paths:
    """`counts` says how many interchangeable components follow one another."""
    order, n = clock.plan.order, clock.n
    if clock.steps * clock.plan.batch > MAX_DRAWS:
        raise TooLarge(f"a run that goes step by step is limited to {MAX_DRAWS:,} draws")
    if not order.random or (len(counts) == 1 and not tables):
        whole_batches = np.arange(clock.per_epoch * clock.plan.batch) % n
        rows = order.permutations(n) if order.kind == "given" else [whole_batches]
        return Paths(tuple(row[None] for row in rows))
    kinds = [range(first, stop) for first, stop in pairwise(accumulate(counts, initial=0))]
    paths: dict[Path, int] = {(): 1}
    ends = [0]
    for epoch in range(1, clock.epochs + 1):
        steps = range((epoch - 1) * clock.per_epoch + 1, min(epoch * clock.per_epoch, clock.steps) + 1)
        paths = _with_epoch(paths, clock.law(epoch), n, [clock.places(k) for k in steps], kinds, tables)
        ends.append(len(next(iter(paths))))
        _require_few(paths)
    components = np.array(list(paths), dtype=np.int64)
    cycle = tuple(components[:, first:stop] for first, stop in pairwise(ends))
    return Paths(cycle or (components,), tuple(paths.values()))


def _with_epoch(
    paths: dict[Path, int], law: Law, n: int, batches: list[range], kinds: list[range], tables: bool
) -> dict[Path, int]:
    match law:
        case Law.FILE | Law.ADVERSARY:
            raise Unsupported("an order cannot be enumerated that mixes random epochs with chosen ones")
        case Law.REPEAT:
            return {path + path[-n:]: weight for path, weight in paths.items()}
        case Law.REVERSE:
            return {path + path[-n:][::-1]: weight for path, weight in paths.items()}
        case Law.SHUFFLE | Law.SUBSETS | Law.REPLACEMENT:
            # A permutation that is reversed is cut into other batches, unless they are all of one size.
            keeps_order = law is Law.SHUFFLE and n % len(batches[0]) != 0
            for batch in batches:
                for place in batch:
                    held = {Law.SHUFFLE: place, Law.SUBSETS: place - batch.start, Law.REPLACEMENT: 0}[law]
                    unordered = 1 if keeps_order else place - batch.start + 1
                    paths = _with_draw(paths, held, unordered, kinds, tables)
            return paths
        case _:
            assert_never(law)


def _with_draw(paths: dict[Path, int], held: int, unordered: int, kinds: list[range], tables: bool) -> dict[Path, int]:
    """The last `held` components of a path have not been put back. The order of the last `unordered` is forgotten."""
    longer = Counter[Path]()
    for path, weight in paths.items():
        check_time()
        for component, ways in _choices(path, set(path[len(path) - held :]), kinds, tables):
            drawn = (*path, component)
            longer[drawn[:-unordered] + tuple(sorted(drawn[-unordered:]))] += weight * ways
        _require_few(longer)
    return longer


def _choices(path: Path, gone: set[int], kinds: list[range], tables: bool) -> Iterator[tuple[int, int]]:
    """Each component that may come next, with the number of components that it stands for."""
    traced = set(path) if tables else gone
    for component in sorted(traced - gone):
        yield component, 1
    for kind in kinds:
        alike = [component for component in kind if component not in traced]
        if alike:
            yield alike[0], len(alike)


def _require_few(paths: dict[Path, int]) -> None:
    if len(paths) * len(next(iter(paths))) > MAX_DRAWS:
        raise TooLarge(f"the paths of this order have more than {MAX_DRAWS:,} draws together")
