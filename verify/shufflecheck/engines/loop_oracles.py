"""A problem's oracles, as addresses that the plain loop calls.

An oracle is compiled where `family_functions` has it. Any other calls back into the problem's own Python, which takes
some microseconds a call, so every problem runs."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import shufflecheck_problems
from shufflecheck.engines import family_functions as functions
from shufflecheck.engines.addresses import ORACLE
from shufflecheck.engines.jit import function_address
from shufflecheck_problems.base import Problem
from shufflecheck_problems.copies import Copies
from shufflecheck_problems.coupled_game import CoupledGame
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.hinges import Hinges
from shufflecheck_problems.kinked import Kinked
from shufflecheck_problems.least_squares import LeastSquares
from shufflecheck_problems.logistic import Logistic
from shufflecheck_problems.max_affine import TIE
from shufflecheck_problems.piecewise import OneVariable, Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.quadratic import Quadratic
from shufflecheck_problems.rational import Array, lift
from shufflecheck_problems.rational_quadratic import QuadraticKinds
from shufflecheck_problems.regularised import Regularised
from shufflecheck_problems.regularisers import Penalty
from shufflecheck_problems.separable import Separable

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64, ctypes.c_double, *[ctypes.c_void_p] * 2)


class Oracle:
    """A function and its data. It keeps alive whatever its addresses point to."""

    def __init__(self, function: int, *parts: Any) -> None:
        self._parts = parts
        wholes: list[int] = []
        for part in parts:
            if isinstance(part, Oracle):
                wholes += part.addresses
            elif isinstance(part, np.ndarray):
                wholes.append(part.ctypes.data)
            elif isinstance(part, int):
                wholes.append(part)
        self._data = np.array(wholes, dtype=np.int64)
        self.addresses: tuple[int, int] = (function, self._data.ctypes.data)


@cache
def _address(function: Callable[..., float]) -> int:
    return function_address(function, ORACLE)


_shape_slope = cache(functions.shape_slope)


def _compiled(function: Callable[..., float], *parts: Oracle | Array | int) -> Oracle:
    return Oracle(_address(function), *parts)


def _floats(values: Any) -> Array:
    return np.ascontiguousarray(values, dtype=np.float64)


def _kinds(problem: Problem) -> tuple[int, Array]:
    return len(problem.counts), problem.kind_ends.astype(np.int64)


def is_ours(problem: Problem) -> bool:
    """False for a user's subclass, which may have changed any oracle."""
    return type(problem).__module__.partition(".")[0] == shufflecheck_problems.__name__


def _components(problem: Problem) -> Problem:
    return problem.base if isinstance(problem, Regularised) and is_ours(problem) else problem


def _quadratic_data(problem: Quadratic | QuadraticKinds) -> tuple[Array | int, ...]:
    d, hessians, offsets = problem.d, _floats(lift(problem.hessians, False)), _floats(lift(problem.offsets, False))
    if isinstance(problem, QuadraticKinds):
        return d, *_kinds(problem), hessians, d * d, offsets, _floats(lift(problem.levels, False))
    each_its_own = problem.n, np.arange(1, problem.n + 1, dtype=np.int64)
    return d, *each_its_own, hessians, 0 if problem.shared else d * d, offsets, np.zeros(problem.n)


def _linear_data(problem: Logistic | LeastSquares) -> tuple[Array | int, ...]:
    X, logistic = problem.X, isinstance(problem, Logistic)
    rows = X.indptr.astype(np.int64), X.indices.astype(np.uint32), _floats(X.data)
    penalty = float(problem.penalty) if isinstance(problem, Logistic) else 0.0
    return problem.d, *rows, _floats(problem.y), int(logistic), _floats([penalty]), problem.n


def _ramps(problem: OneVariable) -> Oracle:
    parts = map(_floats, problem.ramps(False))
    return _compiled(functions.ramps_gradient, 1, *_kinds(problem), len(problem.knots), *parts)


def _coupled(primal: Oracle, dual: Oracle, response: Any) -> Oracle:
    return _compiled(functions.coupled_gradient, 2, primal, dual, _floats([float(response)]))


def _gradient(problem: Problem) -> Oracle | None:
    if not is_ours(problem):
        return None
    match problem:
        case Quadratic() | QuadraticKinds():
            return _compiled(functions.quadratic_gradient, *_quadratic_data(problem))
        case Logistic() | LeastSquares():
            return _compiled(functions.linear_gradient, *_linear_data(problem))
        case PiecewiseGame():
            springs = _floats([scale * problem.curvature for scale in problem.scales])
            no_knots = [np.zeros(1)] * 3
            dual = _compiled(
                functions.ramps_gradient, 1, *_kinds(problem), 0, _floats(problem.pulls), springs, *no_knots
            )
            # −v·y is −v·(y − kx) − v·k·x, and the last term moves into h.
            ramps = problem.ramps(False)
            offsets = ramps.offsets[:-1] - float(problem.response) * _floats(problem.pulls)
            parts = map(_floats, (offsets, *ramps[1:]))
            primal = _compiled(functions.ramps_gradient, 1, *_kinds(problem), len(problem.knots), *parts)
            return _coupled(primal, dual, problem.response)
        case Piecewise():
            return _ramps(problem)
        case Kinked():
            jumps = map(_floats, (problem.knots, problem.jumps, problem.mixtures))
            smooth = _ramps(problem)
            return _compiled(functions.kinked_gradient, 1, *_kinds(problem), smooth, len(problem.knots), *jumps)
        case Hinges():
            limits = [math.inf if limit is None else limit for limit in (problem.below, problem.above)]
            parts = map(_floats, (problem.rows, problem.targets, problem.weights, problem.tilt, [problem.mu, *limits]))
            return _compiled(functions.hinges_gradient, problem.d, *_kinds(problem), *parts)
        case Envelope() if problem.plain_maximum:
            slopes, levels = problem.maxima[0].tables(False)
            parts = map(_floats, (slopes, levels, problem.tilts, [problem.mu, TIE]))
            return _compiled(functions.maximum_gradient, problem.d, *_kinds(problem), len(levels), *parts)
        case CoupledGame():
            return _coupled(_ramps(problem.primal), _ramps(problem.dual), problem.response)
        case Separable():
            slope = _compiled(_shape_slope(problem.shape_name), 1)
            coupling = _floats([getattr(problem, name, 0.0) for name in ("curvature", "response")])
            tables = _floats(problem.scales), _floats(problem.tilts), coupling
            return _compiled(functions.separable_gradient, problem.d, slope, problem.blocks[0].stop, *tables)
        case Copies() if not problem.game and (one := _gradient(problem.base)):
            scales = _floats(lift(problem.scales, False))
            return _compiled(functions.copies_gradient, problem.d, one, problem.base.d, scales)
    return None


def _value(problem: Problem) -> Oracle | None:
    if is_ours(problem) and isinstance(problem, Quadratic | QuadraticKinds):
        return _compiled(functions.quadratic_value, *_quadratic_data(problem))
    return _of_linear_model(functions.linear_value, problem)


def _of_linear_model(function: Callable[..., float], problem: Problem) -> Oracle | None:
    if is_ours(problem) and isinstance(problem, Logistic | LeastSquares):
        return _compiled(function, *_linear_data(problem))
    return None


def _mean(function: Callable[..., float], one: Oracle | None, problem: Problem) -> Oracle | None:
    if one is None:
        return None
    kinds = len(problem.counts), problem.kind_starts.astype(np.int64), _floats(problem.shares(False))
    return _compiled(function, problem.d, one, *kinds)


def _prox(problem: Problem) -> Oracle | None:
    if not is_ours(problem) or not isinstance(problem, Regularised) or type(problem.regulariser) is not Penalty:
        return None
    psi = problem.regulariser
    walls = -math.inf if psi.low is None else psi.low, math.inf if psi.high is None else psi.high
    return _compiled(functions.penalty_prox, problem.d, _floats([psi.l1, psi.ridge, *walls]))


def gradients_are_rows(problem: Problem) -> bool:
    """Whether each component's gradient is a multiple of its own row of the data, at every point."""
    base = _components(problem)
    return is_ours(base) and (isinstance(base, LeastSquares) or (isinstance(base, Logistic) and base.penalty == 0))


def compiled_oracle(problem: Problem, name: str) -> Oracle | None:
    base = _components(problem)
    match name:
        case "gradient":
            return _gradient(base)
        case "value":
            return _value(base)
        case "mean_gradient":
            of_rows = _of_linear_model(functions.linear_mean_gradient, base)
            return of_rows or _mean(functions.mean_of_gradients, _gradient(base), base)
        case "mean_value":
            return _mean(functions.mean_of_values, _value(base), base)
        case "prox":
            return _prox(problem)
        case "slope":
            return _of_linear_model(functions.linear_slope, base)
        case "row":
            return _of_linear_model(functions.linear_row, base)
    return None


def python_oracle(problem: Problem, name: str) -> Callable[[int, float, Array], Any]:
    """The problem's own function of this name, as one of a component, a scalar and a point."""
    function = getattr(problem, name)
    if name in ("gradient", "value"):
        return lambda i, h, z: function(i, z)
    if name == "prox":
        return lambda i, h, z: function(h, z)
    if name in ("primal_value", "primal_gradient"):
        return lambda i, h, z: function(z[: problem.split])
    return lambda i, h, z: function(z)


class Failure:
    """An exception cannot pass through compiled code. It waits here, and the flag makes the loop return."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)
        self.error: BaseException | None = None


def called_back(function: Callable[[int, float, Array], Any], d: int, failure: Failure) -> Oracle:
    vector = ctypes.c_double * d

    def at(address: int) -> Array:
        return np.frombuffer(memoryview(vector.from_address(address)))

    def oracle(data: int, i: int, h: float, z: int, out: int) -> float:
        try:
            result = np.asarray(function(i, h, at(z).copy()), dtype=np.float64)
            if result.ndim == 0:
                return float(result)
            at(out)[: len(result)] = result
        except BaseException as error:
            failure.error = failure.error or error
            failure.flag[0] = 1
        return math.nan

    callback = _CALLBACK(oracle)
    return Oracle(ctypes.cast(callback, ctypes.c_void_p).value or 0, callback)
