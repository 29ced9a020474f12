"""A hypothesis strategy for the search's trials."""

from functools import cache
from random import Random

import hypothesis
from hypothesis import strategies as st

from shufflecheck.search import space
from shufflecheck.search.coordinates import Coordinate
from shufflecheck.search.proposals import fresh, held
from shufflecheck.search.regions import Run, regions
from shufflecheck.search.trial import Judge, Trial

_GRAIN = 120
_REDRAWS = 40


@cache
def _values(coordinate: Coordinate) -> st.SearchStrategy[float]:
    """Plain values first, for shrinking; the others in order, so that targeting can climb."""
    random = Random(0)
    others = {coordinate.fresh(random) for _ in range(_GRAIN)} - set(coordinate.plain)
    return st.sampled_from([*dict.fromkeys(coordinate.plain), *sorted(others)])


def trials(judge: Judge) -> st.SearchStrategy[Trial]:
    """They shrink towards the first region, and each coordinate's simplest value."""
    everywhere = [region for region in regions(judge.demands) if region.regime.run is not Run.SAMPLED]

    @st.composite
    def drawn(draw: st.DrawFn) -> Trial:
        region = draw(st.sampled_from(everywhere))
        coordinates = space.coordinates(judge.demands, region.family)
        candidate = {name: draw(_values(coordinate)) for name, coordinate in coordinates.items()}
        trial = judge(region.family, candidate | held(coordinates, region.regime))
        # Few candidates meet a narrow claim, and hypothesis gives up on a strategy that rejects many.
        random = Random(repr(candidate))
        for _ in range(_REDRAWS):
            if trial is not None:
                break
            region = random.choice(everywhere)
            trial = judge(region.family, fresh(space.coordinates(judge.demands, region.family), region, random))
        if trial is None:
            hypothesis.reject()
        return trial

    return drawn()
