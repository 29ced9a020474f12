"""Problems as plain data, for counterexample files. Floats keep every digit, and rationals are text.

A stored problem is its family's name and the arguments of its class. Only that family's module is loaded."""

from collections.abc import Mapping
from fractions import Fraction
from importlib import import_module

import numpy as np
from flint import fmpq

from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import from_fmpq, show

# family: (module, class)
FAMILIES = {
    "piecewise": ("piecewise", "Piecewise"),
    "piecewise-game": ("piecewise_game", "PiecewiseGame"),
    "separable": ("separable", "Separable"),
    "separable-game": ("separable", "SeparableGame"),
    "quadratic": ("quadratic", "Quadratic"),
    "quadratic-game": ("game", "QuadraticGame"),
    "logistic": ("logistic", "Logistic"),
    "least-squares": ("least_squares", "LeastSquares"),
    "rational-quadratic": ("rational_quadratic", "RationalQuadratic"),
    "kinked": ("kinked", "Kinked"),
    "envelope": ("envelope", "Envelope"),
    "cone": ("cone", "Cone"),
    "hinges": ("hinges", "Hinges"),
    "coupled-game": ("coupled_game", "CoupledGame"),
    "copies": ("copies", "Copies"),
    "regularised": ("regularised", "Regularised"),
}
_MAX_DEPTH = 4


def _plain(value: object) -> object:
    if isinstance(value, Problem):
        return problem_data(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, fmpq):
        value = from_fmpq(value)
    return show(value) if isinstance(value, Fraction) else value


def problem_data(problem: Problem) -> dict[str, object]:
    cls = type(problem)
    for family, (module, name) in FAMILIES.items():
        if (cls.__module__, cls.__name__) == (f"{__package__}.{module}", name):
            return {"family": family, **{key: _plain(value) for key, value in problem.arguments().items()}}
    raise InputError(f"a {cls.__name__} cannot be stored: its gradient is code")


def problem_from_data(data: Mapping[str, object], depth: int = 0) -> Problem:
    arguments = dict(data)
    family = str(arguments.pop("family", ""))
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    if "rounded" in arguments:
        raise InputError("a stored problem cannot be rounded: that has no certificate")
    if depth > _MAX_DEPTH:
        raise InputError(f"stored problems may be nested at most {_MAX_DEPTH} deep")
    for key, value in arguments.items():
        if isinstance(value, Mapping):
            arguments[key] = problem_from_data(value, depth + 1)
    module, name = FAMILIES[family]
    try:
        problem: Problem = getattr(import_module(f"{__package__}.{module}"), name)(**arguments, name=family)
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"the stored problem is not a valid {family}: {error}") from None
    return problem
