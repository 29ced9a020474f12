"""One round of the search: fresh genomes in a niche, then numerical optimisation from the best."""

import math
from collections.abc import Iterable
from random import Random

import numpy as np

from shufflecheck.search.genes import Gene, Genome
from shufflecheck.search.guide import Niche
from shufflecheck.search.trial import WORST_SCORE, Judge, Trial
from shufflecheck.search.witness import genes_for

ENOUGH = math.log(1.5)
"""A score that needs no more improving."""
_POLISH_FROM = math.log(0.5)


def fresh(genes: dict[str, Gene], niche: Niche, random: Random) -> Genome:
    """Most counterexamples are plain in all but a few genes, so how plain a genome is varies too."""
    restraint = random.choice((0.0, 0.5, 0.9))
    genome = {
        name: gene.plain[0] if gene.minor and random.random() < restraint else gene.fresh(random)
        for name, gene in genes.items()
    }
    if niche.held["shape"] != "quadratic":
        genome["epochs"] = genes["epochs"].at(random.uniform(0, 7))
    for name in niche.far:
        if random.random() < 0.7:
            genome[name] = genes[name].at(random.uniform(0.4, 1) * genes[name].position(genes[name].high))
    if niche.few_steps:
        genome |= {"n": random.choice((1, 1, 2, 2, 3)), "epochs": random.randint(1, 6)}
    return genome | {name: value for name, value in niche.held.items() if name in genes or name == "shape"}


def _mutated(genome: Genome, genes: dict[str, Gene], random: Random, finest: float) -> Genome:
    """Genes often have to move together, as a step and a horizon do, so several share one distance."""
    child, names = dict(genome), list(genes)
    distance = math.exp(random.uniform(math.log(finest), math.log(6)))
    # A gene at a plain value is usually right; one that is not is usually being tuned.
    weights = [1 if genome[name] in genes[name].plain and name not in ("n", "epochs", "step") else 3 for name in names]
    for name in random.choices(names, weights, k=random.choice((1, 1, 2, 2, 3, 4))):
        if random.random() < 0.2:
            child[name] = genes[name].fresh(random)
        else:
            child[name] = genes[name].moved(child[name], distance * random.choice((-2, -1, -1, 1, 1, 2)), random)
    return child


def _at_its_peak(judge: Judge, genome: Genome) -> Trial | None:
    trial = judge(genome)
    earlier = trial and trial.peak and judge(trial.genome | {"epochs": trial.peak})
    return earlier if trial and earlier and earlier.score > trial.score else trial


def _ascend(judge: Judge, trial: Trial, genes: dict[str, Gene], random: Random, steps: int, finest: float) -> Trial:
    def merit(trial: Trial) -> float:
        # Without a small price on every odd value, genes that do not matter drift.
        return trial.promise - 1e-4 * sum(trial.genome[name] not in gene.plain for name, gene in genes.items())

    for _ in range(steps):
        if trial.score >= ENOUGH:
            break
        genome = _mutated(trial.genome, genes, random, finest)
        child = None if genome == trial.genome else _at_its_peak(judge, genome)
        if child is not None and merit(child) >= merit(trial):
            trial = child
    return trial


def _polish(judge: Judge, trial: Trial, genes: dict[str, Gene], steps: int) -> Trial:
    """Nelder-Mead on the genes that are being tuned: it follows the ridges that kinks make."""
    from scipy.optimize import minimize

    start, best = trial.genome, trial
    names = [
        name for name, gene in genes.items() if gene.scale not in ("choice", "count") and start[name] not in gene.plain
    ]

    def loss(positions: Iterable[float]) -> float:
        nonlocal best
        moved = {name: genes[name].at(x, start[name]) for name, x in zip(names, positions, strict=True)}
        result = judge(start | moved)
        if result is not None and result.promise > best.promise:
            best = result
        return -(WORST_SCORE if result is None else result.promise)

    if names:
        origin = np.array([genes[name].position(start[name]) for name in names])
        simplex = np.vstack([origin, origin - 0.1 * np.eye(len(names))])
        minimize(
            loss, origin, method="Nelder-Mead", options={"maxfev": steps, "initial_simplex": simplex, "fatol": 1e-6}
        )
    return best


def climb(judge: Judge, niche: Niche, random: Random, trials: int, starts: Iterable[Genome] = ()) -> Trial | None:
    """The best of about `trials` trials."""
    genes = genes_for(judge.claim, niche.held["shape"])
    free = {name: gene for name, gene in genes.items() if name not in niche.held}
    found = [trial for genome in starts if (trial := judge(genome))]
    for _ in range(trials // 5):
        if found and found[-1].score >= ENOUGH:
            break
        if trial := _at_its_peak(judge, fresh(genes, niche, random)):
            found.append(trial)
    if not found:
        return None
    found.sort(key=lambda trial: -trial.promise)
    if found[0].score < ENOUGH:
        found = [_ascend(judge, trial, free, random, trials // 10, 0.2) for trial in found[:3]]
    best = _ascend(judge, max(found, key=lambda trial: trial.promise), free, random, trials * 3 // 10, 0.05)
    best = _ascend(judge, best, genes, random, trials // 5, 0.01)
    if _POLISH_FROM < best.score < ENOUGH:
        best = _polish(judge, best, genes, trials // 3)
    return best
