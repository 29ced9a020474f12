"""Problems as plain data, for counterexample files. Floats keep every digit, and rationals are text."""

from collections.abc import Callable, Mapping
from typing import Any

import shufflecheck_problems as problems
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import show
from shufflecheck_problems.separable import Separable, SeparableGame

FAMILIES: dict[str, Callable[[], Any]] = {
    "piecewise": lambda: Piecewise,
    "piecewise-game": lambda: PiecewiseGame,
    "separable": lambda: Separable,
    "separable-game": lambda: SeparableGame,
    "quadratic": lambda: problems.Quadratic,
    "quadratic-game": lambda: problems.QuadraticGame,
    "logistic": lambda: problems.Logistic,
    "least-squares": lambda: problems.LeastSquares,
}


def _shown(values: Any) -> Any:
    return [_shown(value) for value in values] if isinstance(values, list) else show(values)


def _arguments(p: Any) -> dict[str, Any]:
    if isinstance(p, Piecewise):
        exact = {"knots": p.knots, "slopes": p.slopes, "offsets": p.offsets, "start": p.point if p.game else p.point[0]}
        if isinstance(p, PiecewiseGame):
            exact |= {"curvature": p.curvature, "response": p.response, "scales": p.scales, "pulls": p.pulls}
        return {"counts": p.counts, **{key: _shown(value) for key, value in exact.items()}}
    if isinstance(p, SeparableGame):
        coupling = {"scale": p.scales[0], "curvature": p.curvature, "response": p.response}
        return {"shape": p.shape_name, **coupling, "tilts": p.tilts, "start": p.start}
    if isinstance(p, Separable):
        return {"shape": p.shape_name, "scales": p.scales, "tilts": p.tilts, "w0": p.start}
    if isinstance(p, problems.Quadratic):
        H, c = p.hessians[0] if p.shared else p.hessians, p.offsets
        if not p.game:
            return {"A": H, "b": c, "w0": p.start}
        x, y = p.blocks
        matrices = {"A": H[..., x, x], "B": H[..., x, y], "C": -H[..., y, y]}
        return {**matrices, "u": c[:, x], "v": -c[:, y], "x0": p.start[x], "y0": p.start[y]}
    penalty = {"penalty": show(p.penalty)} if isinstance(p, problems.Logistic) else {}
    return {"X": p.X.toarray(), "y": p.y, "w0": p.start, **penalty}


def problem_data(problem: Problem) -> dict[str, Any]:
    for family, cls in FAMILIES.items():
        if type(problem) is cls():
            arguments = _arguments(problem).items()
            return {"family": family, **{key: v.tolist() if hasattr(v, "tolist") else v for key, v in arguments}}
    raise InputError(f"a {type(problem).__name__} cannot be stored: its gradient is code")


def problem_from_data(data: Mapping[str, Any]) -> Problem:
    arguments = dict(data)
    family = str(arguments.pop("family", ""))
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    try:
        problem: Problem = FAMILIES[family]()(**arguments, name=family)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"the stored problem is not a valid {family}: {error}") from None
    return problem
