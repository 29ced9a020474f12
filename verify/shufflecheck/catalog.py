"""From what a user types as PROBLEM to a problem."""

import warnings
from pathlib import Path
from typing import TypeAlias

from shufflecheck.files import naming
from shufflecheck.plugins import is_reference, load_reference
from shufflecheck_problems.base import Problem
from shufflecheck_problems.built_in import BUILT_IN, built_in_problem, is_built_in
from shufflecheck_problems.data_files import read_problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, rational

ProblemLike: TypeAlias = Problem | str | Path


def load_problem(
    problem: ProblemLike, *, loss: str | None = None, start: Real | str | None = None, regulariser: str | None = None
) -> Problem:
    """A built-in name, `file.py:name`, or a LIBSVM or .npz file. `start` fills the starting point, and `regulariser`
    adds one, as in "l1=0.1,ridge=0.01,box=-1:1"."""
    if not isinstance(problem, Problem):
        problem = _resolve(problem, loss)
    if start is not None:
        problem = problem.with_start(rational(start, "start"))
    if regulariser is None:
        return problem
    from shufflecheck_problems.regularising import regularise_as_written

    return regularise_as_written(problem, regulariser)


def _resolve(text: str | Path, loss: str | None) -> Problem:
    if isinstance(text, str) and is_built_in(text):
        if Path(text).is_file():
            warnings.warn(f"{text} is the built-in problem; for the file of that name, write ./{text}", stacklevel=3)
        return built_in_problem(text, loss=loss)
    if is_reference(text):
        named = load_reference(str(text))
        problem = named() if callable(named) else named
        if not isinstance(problem, Problem):
            raise InputError(f"{text} must be a Problem, or a function that returns one")
        return problem
    path = Path(text)
    if text == path.name and not path.exists() and not path.suffix:
        raise unknown("problem (and no such file)", str(text).partition(":")[0], BUILT_IN)
    with naming(path):
        return read_problem(path, loss=loss)
