"""Whether two iterates are the same, and if not, how they differ."""

import numpy as np

from shufflecheck.conformance.trial import Trial
from shufflecheck.methods import State
from shufflecheck_problems.rational import Array

Point = tuple[Array, ...]


def iterates(trial: Trial, state: State) -> Point:
    return tuple(getattr(state, name) for name in trial.method.iterates)


def _shown(vector: Array) -> str:
    return "[" + ", ".join(f"{value:.10g}" for value in vector) + "]"


def _hint(found: Array, expected: Array, before: Array, error: float) -> str:
    if not np.isfinite(found).all():
        return "It is not finite."
    move, wanted = found - before, expected - before
    if not move.any():
        return "It did not move."
    if error < 1e-6 and np.array_equal(found, found.astype(np.float32)):
        return "It is rounded to float32: compute in float64, or pass tolerance=1e-4."
    if not wanted.any():
        return "It should not have moved."
    factor = float(move @ wanted / (wanted @ wanted))  # the multiple of `wanted` that is nearest to `move`
    if np.linalg.norm(move - factor * wanted) < 1e-4 * np.linalg.norm(move - wanted):
        return f"It moved {factor:.6g} times as far as it should."
    return f"The relative error is {error:.1e}."


def mismatch(trial: Trial, found: Point, expected: Point, before: Point, tolerance: float) -> str | None:
    """None if they agree to `tolerance`, relative to the iterate's size or 1."""
    for name, theirs, ours, old in zip(trial.method.iterates, found, expected, before, strict=True):
        size = max(1.0, np.max(np.abs(ours)))
        error = float(np.max(np.abs(theirs - ours)) / size)
        if not error <= tolerance:  # NaN fails too
            hint = _hint(theirs, ours, old, error)
            return f"{name} is wrong. {hint}\nfound:    {_shown(theirs)}\nexpected: {_shown(ours)}"
    return None
