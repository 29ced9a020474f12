"""Whether the components that a loop visits are the order that it claims."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc

from shufflecheck.conformance.arguments import Callee, from_point
from shufflecheck.conformance.loops import Stop, components_of, run_loop
from shufflecheck.conformance.result import Difference
from shufflecheck.conformance.trial import Trial
from shufflecheck_problems.rational import Array

LEVEL = 1e-9
"""The chance that one test of randomness fails a correct loop."""
_SMALL_N = 4


def _due(order: str, epochs: list[list[int]], t: int, trial: Trial) -> tuple[list[int], str] | None:
    """The visits that the order prescribes for epoch `t`, and their source. None if they are drawn afresh."""
    if order == "ig":
        return list(range(trial.n)), "file order has"
    if order == "given":
        return trial.permutations[t].tolist(), "the given permutation has"
    if order in ("so", "fixed"):
        return epochs[0], "the first epoch had"
    if order == "flip-flop" and t % 2 == 1:
        return epochs[t - 1][::-1], "the epoch before, reversed, has"
    return None


def _faults(order: str, epochs: list[list[int]], trial: Trial) -> Iterator[tuple[int, int, str]]:
    """(epoch, place, what is wrong), both counted from 0, in the order of the run."""
    # Only with this many components is a coincidence less likely than LEVEL.
    telling = math.factorial(trial.n) > trial.epochs / LEVEL
    for t, visits in enumerate(epochs):
        if telling and order in ("rr", "so", "flip-flop") and t == 0 and visits == list(range(trial.n)):
            yield t, 0, "the first epoch is in file order: it was not shuffled."
        if telling and order in ("rr", "iid") and t > 0 and visits == epochs[t - 1]:
            yield t, 0, "the epoch repeats the order of the one before: it is not redrawn."
        due = _due(order, epochs, t, trial)
        for first in range(0, len(visits), trial.batch):
            stop = first + trial.batch
            batch = visits[first:stop]
            if order != "iid" and len(set(visits[:stop])) < len(visits[:stop]):
                yield t, first, f"the epoch visits a component twice: {visits[:stop]}."
            elif due is not None:
                prescribed, source = due
                if sorted(batch) != sorted(prescribed[first:stop]):
                    yield t, first, f"it visits {batch} where {source} {prescribed[first:stop]}."


def wrong_visit(order: str, visited: list[int], trial: Trial) -> Difference | None:
    """The first visit that the order rules out."""
    epochs = [visited[first : first + trial.n] for first in range(0, len(visited), trial.n)]
    for t, place, detail in _faults(order, epochs, trial):
        return trial.difference("order", t * trial.steps_per_epoch + place // trial.batch + 1, detail)
    return None


def _visits(callee: Callee, trial: Trial, calls_per_step: int) -> Array:
    """One row an epoch. All gradients are 0, which makes a long run cheap."""
    visited: list[int] = []
    zeros = [0 * part for part in trial.start()]
    wanted = trial.epochs * trial.n * calls_per_step

    def grad(*arguments: Any) -> Any:
        index = arguments[-1]
        if isinstance(index, int | np.integer):
            visited.append(int(index))
        else:
            visited.extend(components_of(trial, arguments))
        if len(visited) >= wanted:
            raise Stop
        return from_point(trial, tuple(part.copy() for part in zeros))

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
    most = int(counts.max())
    least = 0
    if len(seen) == outcomes:
        least = int(counts.min())
    expected = f"in {draws} draws; {draws * chance:.0f} are expected."
    if 2 * outcomes * bdtrc(most - 1, draws, chance) < LEVEL:
        return f"{what} is {seen[counts.argmax()].tolist()} {most} times {expected}"
    if 2 * outcomes * bdtr(least, draws, chance) < LEVEL:
        return f"{what} takes one of its {outcomes} values only {least} times {expected}"
    return None


def _drawn(order: str, epochs: Array) -> Array:
    """The epochs whose permutation is drawn afresh."""
    if order == "flip-flop":
        return epochs[::2]
    return epochs


def _nonuniform(order: str, epochs: Array) -> str | None:
    n = epochs.shape[1]
    if order == "iid":
        return _unlikely(epochs, n**n, "an epoch's order") or _unlikely(
            np.diff(epochs, axis=0) % n, n**n, "the change from one epoch's components to the next's"
        )
    drawn = _drawn(order, epochs)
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
    drawn = _drawn(order, epochs)
    return _unlikely(np.sort(drawn[:, :2]), math.comb(n, 2), "an epoch's first batch")


def wrong_distribution(callee: Callee, order: str, like: Trial, draws: int, calls_per_step: int) -> Difference | None:
    """Tests a random order's law on `draws` epochs, or on as many seeds if it is shuffled once."""
    if order not in ("rr", "iid", "flip-flop", "so") or draws == 0:
        return None
    if order == "so" and not callee.takes("rng", "seed"):
        return None
    # The short runs first: they catch most, and a slow loop then fails fast.
    tests = [(min(draws, 500), 1, _nonuniform)]
    if callee.takes("batch"):
        tests.append((min(draws, 2000), 2, _nonuniform_pairs))
    tests.append((draws, 1, _nonuniform))
    for count, batch, test in tests:
        trial = replace(like, n=_SMALL_N, epochs=count, batch=batch, decay=1.0)
        if order == "so":
            unit = "seeds"
            runs = (replace(trial, epochs=1, seed=like.seed + offset) for offset in range(count))
            epochs = np.concatenate([_visits(callee, run, calls_per_step) for run in runs])
        else:
            unit = "epochs"
            epochs = _visits(callee, trial, calls_per_step)
        detail = test(order, epochs)
        if detail:
            return Difference("randomness", detail, f"n = {_SMALL_N}, batch = {batch}, {count} {unit}")
    return None
