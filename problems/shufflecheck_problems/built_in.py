"""The problems that have names."""

import importlib.util
import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Array

# name: (generator, its arguments, what it is)
BUILT_IN: dict[str, tuple[str, dict[str, Any], str]] = {
    "quadratic": ("quadratic", {}, "quadratics with one shared Hessian"),
    "quadratic-at-optimum": ("quadratic", {"n": 64, "distance": 0.0}, "quadratics, started at the minimiser"),
    "quadratic-indefinite": ("quadratic", {"spread": 0.6}, "quadratics whose Hessians differ, some indefinite"),
    "quadratic-singular": (
        "quadratic",
        {"d": 5, "rank": 3, "spread": 0.2, "n": 6},
        "quadratics with a singular mean Hessian",
    ),
    "huber": ("separable", {"shape": "huber", "spread": 0.3}, "Huber's function: convex, with bounded gradients"),
    "cosine": ("separable", {"shape": "cosine", "spread": 0.3}, "1 − cos w: nonconvex, with bounded gradients"),
    "nonconvex-pl": ("separable", {"shape": "wavy", "spread": 0.2}, "w² + 3 sin² w: PŁ but not convex"),
    "piecewise": ("piecewise", {}, "nonconvex piecewise quadratics in one variable"),
    "logistic": ("logistic", {}, "nonconvex logistic regression on dense data"),
    "logistic-sparse": (
        "logistic",
        {"n": 200, "d": 50, "density": 0.1},
        "nonconvex logistic regression on sparse data",
    ),
    "least-squares": ("least_squares", {}, "least squares on dense data"),
    "breast-cancer": ("", {}, "logistic regression on scikit-learn's Wisconsin breast cancer data"),
    "diabetes": ("", {}, "least squares on scikit-learn's diabetes data"),
    "game": ("quadratic_game", {}, "a quadratic game that is not convex in x"),
    "game-at-optimum": ("quadratic_game", {"n": 64, "distance": 0.0}, "a quadratic game, started at its solution"),
    "game-singular": (
        "quadratic_game",
        {"dx": 4, "dy": 4, "rank_x": 3, "rank_y": 3},
        "a quadratic game that is flat in some directions",
    ),
    "game-differing": (
        "quadratic_game",
        {"spread": 0.2},
        "a quadratic game whose Hessians differ, so that its noise is bounded only on a ball",
    ),
    "game-nonconvex": ("nonconvex_game", {}, "a game that is PŁ in y, and whose maximum over y is not PŁ"),
}


def _breast_cancer() -> tuple[Array, Array]:
    """From scikit-learn's file, since importing scikit-learn takes as long as the rest of a command."""
    package = importlib.util.find_spec("sklearn")
    assert package is not None and package.origin is not None
    table = np.loadtxt(Path(package.origin).parent / "datasets/data/breast_cancer.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def _bundled(name: str, loss: str | None) -> Problem:
    from shufflecheck_problems.data_files import from_data

    regression = name == "diabetes"
    if regression:
        from sklearn.datasets import load_diabetes

        X, y = load_diabetes(return_X_y=True)
    else:
        X, y = _breast_cancer()
    # Every feature is scaled to [-1, 1], as in the LIBSVM collection.
    X = 2 * (X - X.min(axis=0)) / (X.max(axis=0) - X.min(axis=0)) - 1
    y = (y - y.mean()) / y.std() if regression else y
    return from_data(X, y, loss=loss or ("squared" if regression else "logistic"), name=name)


def is_built_in(text: str) -> bool:
    return text.partition(":")[0] in BUILT_IN


def built_in_problem(text: str, *, loss: str | None = None) -> Problem:
    """`name`, or `name:key=value,...` with arguments of its generator."""
    name, _, settings = text.partition(":")
    generator, arguments, _ = BUILT_IN[name]
    if not generator and not settings:
        return _bundled(name, loss)
    if not generator or loss is not None:
        raise InputError(f"{name} takes no " + ("--loss" if generator else "arguments"))
    from shufflecheck_problems import generators

    function: Callable[..., Problem] = getattr(generators, generator)
    parameters = inspect.signature(function).parameters
    try:
        given = tomllib.loads(settings.replace(",", "\n"))
    except tomllib.TOMLDecodeError:
        raise InputError(f"write arguments as in {name}:n=100,noise=0.5, not {settings!r}") from None
    for key, value in given.items():
        if key not in parameters or key == "shape":
            raise unknown(f"argument of {name}", key, set(parameters) - {"shape"})
        whole = parameters[key].annotation is not float
        if type(value) not in ((int,) if whole else (int, float)) or not abs(value) < 1e100:
            raise InputError(f"{key} must be a {'whole' if whole else 'finite'} number")
    problem = function(**arguments | given)
    problem.name = text
    return problem
