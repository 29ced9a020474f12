"""Presses the solver's worst case into few dimensions, where the families of real functions are richest.

The solver returns a worst case of the highest rank, and to cut directions off it spoils it. One of low rank is often
nearly as bad. Let the rows of A be a window's points and gradients in terms of its basis, so that AXAᵀ is their Gram
matrix, and let P project away from the r leading eigenvectors of that matrix. Then tr(PAXAᵀP) is linear in X, and is 0
only at rank r or less. It is subtracted from the value, with a growing weight, and the program is solved again with the
P of the answer before. That finds a local optimum. It is only a guess, as any worst case is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shufflecheck.proofs import interior
from shufflecheck.proofs.ceiling import Attempt
from shufflecheck.proofs.interior import Start, WorstCase
from shufflecheck.proofs.numeric import Cone, Floats

_WEIGHTS = (1, 2, 4, 8, 16)
"""Of the penalty in each solve, as multiples of the worst case's value."""
_START = Start(1e3, 1e3)
_FLAT = 1e-5
"""A worst case has its rank when only this share of its squared lengths lies in other directions."""


class _Excess(NamedTuple):
    """What one cone has beyond the rank, as a share of its squared lengths."""

    share: float
    form: Floats
    """Its inner product with the cone's Gram matrix is that share."""


def _points_and_gradients(attempt: Attempt, cone: Cone, vectors: Floats) -> Floats:
    """As rows, in terms of the cone's basis. Both kinds are scaled to the same size at these basis `vectors`."""
    window = attempt.numeric.identity.blocks[cone.block].window
    coordinates = attempt.numeric.coordinates[window]
    own = [coordinates.basis.index(key) for key in cone.basis]
    samples = [sample for function in window.problem.functions for sample in function.samples.values()]
    points = np.array([coordinates.vector(sample.point)[own] for sample in samples])
    gradients = np.array([coordinates.vector(sample.gradient)[own] for sample in samples])
    kinds = points - points.mean(axis=0), gradients
    return np.vstack([rows / (np.linalg.norm(rows @ vectors) or 1.0) for rows in kinds])


def _excess(rows: Floats, vectors: Floats, rank: int) -> _Excess:
    directions, lengths, _ = np.linalg.svd(rows @ vectors, full_matrices=False)
    leading = directions[:, :rank]
    beyond = rows - leading @ (leading.T @ rows)
    total = float(lengths @ lengths) or 1.0
    return _Excess(float(lengths[rank:] @ lengths[rank:]) / total, beyond.T @ beyond / total)


def of_low_rank(attempt: Attempt, rank: int) -> WorstCase:
    """One that is near the attempt's own, and has this rank in each window and block if the penalty succeeds."""
    problem, worst = attempt.problem, attempt.solution.worst
    value, first = abs(worst.value), worst.vectors()
    places = [place for place, cone in enumerate(problem.cones) if len(cone.basis) > rank]
    rows = {place: _points_and_gradients(attempt, problem.cones[place], first[place]) for place in places}
    for weight in _WEIGHTS:
        vectors = worst.vectors()
        excesses = {place: _excess(rows[place], vectors[place], rank) for place in places}
        if all(excess.share < _FLAT for excess in excesses.values()):
            break
        cones = list(problem.cones)
        for place, excess in excesses.items():
            penalty = weight * value / len(places) * excess.form
            cones[place] = replace(cones[place], target=cones[place].target - penalty)
        worst = interior.solve(replace(problem, cones=cones), attempt.sizes, _START, tolerance=1e-6).worst
    return worst
