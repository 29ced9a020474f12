"""Hypothesis strategies for the search's instances, and the targeted run that opens a search."""

from collections.abc import Callable
from functools import cache
from random import Random
from typing import Any

import hypothesis
from hypothesis import strategies as st

from shufflecheck.library import Claim
from shufflecheck.search.climb import ENOUGH
from shufflecheck.search.genes import Gene, Genome
from shufflecheck.search.trial import Judge, Trial
from shufflecheck.search.witness import genes_for

_GRAIN = 120


@cache
def _values(gene: Gene) -> st.SearchStrategy[Any]:
    """Plain values first, for shrinking; the others in order, so that targeting can climb."""
    random = Random(0)
    drawn = [*gene.plain, *(gene.fresh(random) for _ in range(_GRAIN))]
    return st.sampled_from(sorted(drawn, key=lambda x: (0, gene.plain.index(x)) if x in gene.plain else (1, x)))


@st.composite
def genomes(draw: st.DrawFn, claim: Claim, shapes: list[str]) -> Genome:
    """They shrink towards the first shape, and each gene's simplest value."""
    shape = draw(st.sampled_from(shapes))
    return {"shape": shape, **{name: draw(_values(gene)) for name, gene in genes_for(claim, shape).items()}}


def run_targeted(
    strategy: st.SearchStrategy[Any], score: Callable[[Any], float | None], examples: int, seed: int
) -> None:
    """Calls `score` on that many examples, steering towards high scores."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def explore(example: Any) -> None:
        if (result := score(example)) is not None:
            hypothesis.target(result)

    explore()


def opening(judge: Judge, shape: str, seed: int) -> list[Genome]:
    """The best genomes of a short targeted run, for the first round to start from."""
    found: list[Trial] = []

    def score(genome: Genome) -> float | None:
        trial = None if found and found[-1].score >= ENOUGH else judge(genome)
        found.extend(filter(None, [trial]))
        return None if trial is None else trial.promise

    run_targeted(genomes(judge.claim, [shape]), score, 60, seed)
    return [trial.genome for trial in sorted(found, key=lambda trial: trial.score)[-3:]]
