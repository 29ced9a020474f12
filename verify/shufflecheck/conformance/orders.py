"""Whether the components that a loop visits are the order that it claims."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc

from shufflecheck.conformance.arguments import Callee
from shufflecheck.conformance.loops import Stop, components_of, run_loop
from shufflecheck.conformance.result import Difference
from shufflecheck.conformance.trial import Trial
from shufflecheck_problems.rational import Array

LEVEL = 1e-9
"""The chance that one test of randomness fails a correct loop."""
_SMALL_N = 4


def _faults(order: str, epochs: list[list[int]], trial: Trial) -> Iterator[tuple[int, int, str]]:
    """(epoch, place, what is wrong), both counted from 0, in the order of the run."""
    # Only with this many components is a coincidence less likely than LEVEL.
    telling = math.factorial(trial.n) > trial.epochs / LEVEL
    for t, visits in enumerate(epochs):
        if telling and order in ("rr", "so", "flip-flop") and t == 0 and visits == list(range(trial.n)):
            yield t, 0, "the first epoch is in file order: it was not shuffled."
        if telling and order in ("rr", "iid") and t > 0 and visits == epochs[t - 1]:
            yield t, 0, "the epoch repeats the order of the one before: it is not redrawn."
        due = {
            "ig": (list(range(trial.n)), "file order has"),
            "given": (trial.permutations[t].tolist(), "the given permutation has"),
            "so": (epochs[0], "the first epoch had"),
            "fixed": (epochs[0], "the first epoch had"),
            "flip-flop": (epochs[t - 1][::-1] if t % 2 else visits, "the epoch before, reversed, has"),
        }.get(order)
        for first in range(0, len(visits), trial.batch):
            stop = first + trial.batch
            batch = visits[first:stop]
            if order != "iid" and len(set(visits[:stop])) < len(visits[:stop]):
                yield t, first, f"the epoch visits a component twice: {visits[:stop]}."
            elif due and sorted(batch) != sorted(due[0][first:stop]):
                yield t, first, f"it visits {batch} where {due[1]} {due[0][first:stop]}."


def wrong_visit(order: str, visited: list[int], trial: Trial) -> Difference | None:
    """The first visit that the order rules out."""
    epochs = [visited[first : first + trial.n] for first in range(0, len(visited), trial.n)]
    for t, place, detail in _faults(order, epochs, trial):
        return trial.difference("order", t * trial.steps_per_epoch + place // trial.batch + 1, detail)
    return None


def _visits(callee: Callee, trial: Trial, calls_per_step: int) -> Array:
    """One row an epoch. All gradients are 0, which makes a long run cheap."""
    visited: list[int] = []
    zeros, wanted = [0 * part for part in trial.start()], trial.epochs * trial.n * calls_per_step

    def grad(*arguments: Any) -> Any:
        index = arguments[-1]
        visited.extend([int(index)] if isinstance(index, int | np.integer) else components_of(trial, arguments))
        if len(visited) >= wanted:
            raise Stop
        return tuple(part.copy() for part in zeros) if trial.method.game else zeros[0].copy()

    with suppress(Stop), np.errstate(all="ignore"):
        run_loop(callee, trial, grad)
    whole_epochs = visited[: len(visited) - len(visited) % (trial.n * calls_per_step)]
    steps = np.array(whole_epochs, dtype=int).reshape(-1, calls_per_step, trial.batch)
    return steps[:, 0].reshape(-1, trial.n)


def _unlikely(rows: Array, outcomes: int, what: str) -> str | None:
    """Rows should be independent and uniform over `outcomes`. Exact binomial tails, with a union bound."""
    seen, counts = np.unique(rows, axis=0, return_counts=True)
    draws, chance = len(rows), 1 / outcomes
    if not draws:
        return None
    most, least = int(counts.max()), int(counts.min()) if len(seen) == outcomes else 0
    expected = f"in {draws} draws; {draws * chance:.0f} are expected."
    if 2 * outcomes * bdtrc(most - 1, draws, chance) < LEVEL:
        return f"{what} is {seen[counts.argmax()].tolist()} {most} times {expected}"
    if 2 * outcomes * bdtr(least, draws, chance) < LEVEL:
        return f"{what} takes one of its {outcomes} values only {least} times {expected}"
    return None


def _nonuniform(order: str, epochs: Array) -> str | None:
    n = epochs.shape[1]
    if order == "iid":
        return _unlikely(epochs, n**n, "an epoch's order") or _unlikely(
            np.diff(epochs, axis=0) % n, n**n, "the change from one epoch's components to the next's"
        )
    drawn = epochs[::2] if order == "flip-flop" else epochs
    # A permutation that is made from the last one can be uniform and yet depend on it.
    places = np.argsort(drawn[:-1], axis=1)
    moves = np.take_along_axis(places, drawn[1:], axis=1)
    renamings = np.take_along_axis(drawn[1:], places, axis=1)
    count = math.factorial(n)
    return (
        _unlikely(drawn, count, "the permutation")
        or _unlikely(moves, count, "the rearrangement from one permutation to the next")
        or _unlikely(renamings, count, "the relabelling from one permutation to the next")
    )


def _nonuniform_pairs(order: str, epochs: Array) -> str | None:
    """The order within a batch does not matter, so neither test looks at it."""
    n = epochs.shape[1]
    if order == "iid":
        return _unlikely(epochs.reshape(-1, 2).sum(axis=1) % n, n, f"the sum of a batch's components mod {n}")
    drawn = epochs[::2] if order == "flip-flop" else epochs
    return _unlikely(np.sort(drawn[:, :2]), math.comb(n, 2), "an epoch's first batch")


def wrong_distribution(callee: Callee, order: str, like: Trial, draws: int, calls_per_step: int) -> Difference | None:
    """Tests a random order's law on `draws` epochs, or on as many seeds if it is shuffled once."""
    if order not in ("rr", "iid", "flip-flop", "so") or (order == "so" and not callee.takes("rng", "seed")):
        return None
    in_pairs = [(min(draws, 2000), 2)] if callee.takes("batch") else []
    # The short runs first: they catch most, and a slow loop then fails fast.
    for count, batch in [(min(draws, 500), 1), *in_pairs, (draws, 1)] if draws else []:
        trial = replace(like, n=_SMALL_N, epochs=count, batch=batch, decay=1.0)
        seeds = range(like.seed, like.seed + count)
        runs = (replace(trial, epochs=1, seed=seed) for seed in seeds) if order == "so" else [trial]
        epochs = np.concatenate([_visits(callee, run, calls_per_step) for run in runs])
        if detail := (_nonuniform if batch == 1 else _nonuniform_pairs)(order, epochs):
            unit = "seeds" if order == "so" else "epochs"
            return Difference("randomness", detail, f"n = {_SMALL_N}, batch = {batch}, {count} {unit}")
    return None
