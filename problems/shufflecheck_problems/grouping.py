"""Putting identical components side by side, so that they form few kinds however they were stored.

The result is the same components in another order. That changes nothing under an order that treats them alike."""

import copy

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Array

_FEW = 200
"""With more distinct components than this, no exact engine gains from their being grouped."""


def grouped(problem: Problem) -> Problem:
    """The problem itself, unless it was read from arrays and has few distinct components, which lie apart."""
    from shufflecheck_problems.linear_models import LinearModel
    from shufflecheck_problems.quadratic import Quadratic

    if isinstance(problem, LinearModel):
        tables = ["X", "y"]
    elif isinstance(problem, Quadratic):
        tables = ["offsets"] if problem.shared else ["hessians", "offsets"]
    else:
        return problem
    random = np.random.default_rng(0)
    keys = np.zeros(problem.n)
    for name in tables:
        rows = getattr(problem, name).reshape(problem.n, -1)
        keys += _row_sums(rows * random.uniform(1, 2, rows.shape[1]))
    if len(np.unique(keys)) > min(_FEW, len(problem.counts) - 1):
        return problem
    order, other = np.argsort(keys, kind="stable"), copy.copy(problem)
    for name in tables:
        setattr(other, name, getattr(problem, name)[order])
    return other


def _row_sums(rows: Array) -> Array:
    """Not a product of matrices, whose rounding may differ between identical rows."""
    return np.asarray(rows.sum(axis=1))
