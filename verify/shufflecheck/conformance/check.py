"""The implementation check."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from shufflecheck.claims.vocabulary import CLAIM_ORDERS
from shufflecheck.conformance.arguments import ALIASES, Callee, title
from shufflecheck.conformance.loops import Follower, record
from shufflecheck.conformance.orders import wrong_distribution, wrong_visit
from shufflecheck.conformance.result import Conformance, Difference
from shufflecheck.conformance.stepping import compare_steps, function_stepper
from shufflecheck.conformance.trial import Trial, trials
from shufflecheck.methods import Method, get_method
from shufflecheck.methods.registry import BUILT_IN
from shufflecheck_problems.errors import InputError, unknown


@dataclass(frozen=True)
class _Subject:
    """An implementation, and how it is to be driven."""

    callee: Callee
    pinned: dict[str, float]
    order: str | None
    tolerance: float
    seed: int

    def trials(self, method: Method) -> list[Trial]:
        """Each varies only what the implementation can be told."""
        takes, fixed = self.callee.takes, dict[str, Any](self.pinned)
        if _is_optimiser(self.callee) or not takes("batch"):
            fixed["batch"] = 1
        if _is_loop(self.callee) and not takes("etas"):
            fixed["decay"] = 1.0
        if not takes("beta"):
            fixed.setdefault("beta", 0.5)
        if not takes("ratio", "params"):
            fixed.setdefault("ratio", 1.0)
        return [replace(trial, **fixed) for trial in trials(method, self.seed)]

    def difference(self, trial: Trial) -> Difference | None:
        if _is_optimiser(self.callee):
            from shufflecheck.conformance.optimisers import optimiser_stepper

            return compare_steps(optimiser_stepper(self.callee, trial), trial, self.tolerance)
        if not _is_loop(self.callee):
            return compare_steps(function_stepper(self.callee, trial), trial, self.tolerance)
        visited, in_update = Follower(trial, self.tolerance).follow(*record(self.callee, trial))
        found = [wrong_visit(self.order or "given", visited, trial), in_update]
        return min(filter(None, found), key=lambda difference: difference.step or 0, default=None)

    def resembles(self, method: Method) -> str | None:
        # Plain SGD comes last: whatever has a momentum that defaults to 0 agrees with it.
        for other in reversed(BUILT_IN.values()):
            if other.game == method.game and other.name != method.name:
                with suppress(InputError):
                    if not any(map(self.difference, self.trials(other))):
                        return other.name
        return None


def _is_optimiser(callee: Callee) -> bool:
    return callee.takes("params", "x_params")


def _is_loop(callee: Callee) -> bool:
    return callee.takes("epochs", "etas", "permutations") and not _is_optimiser(callee)


def _as_function(implementation: Any) -> Callable[..., Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(implementation, torch.optim.Optimizer):
        from shufflecheck.conformance.optimisers import factory_of

        return factory_of(implementation)
    function: Callable[..., Any] = implementation
    return function


def _pinned(function: Callable[..., Any], beta: float | None, ratio: float | None) -> dict[str, float]:
    """The momentum and ratio that are given, or that `functools.partial` has bound."""
    bound = (
        {ALIASES.get(name, name): value for name, value in function.keywords.items()}
        if isinstance(function, partial)
        else {}
    )
    given = {
        "beta": bound.get("beta") if beta is None else beta,
        "ratio": bound.get("ratio") if ratio is None else ratio,
    }
    pinned = {name: float(value) for name, value in given.items() if value is not None}
    if not 0 <= pinned.get("beta", 0) < 1 or not 0 < pinned.get("ratio", 1) < float("inf"):
        raise InputError("beta must be at least 0 and less than 1, and the ratio must be positive")
    return pinned


def check_implementation(
    implementation: Any,
    method: str | Method,
    *,
    order: str | None = None,
    beta: float | None = None,
    ratio: float | None = None,
    tolerance: float = 1e-10,
    draws: int = 20_000,
    seed: int = 0,
) -> Conformance:
    """Compares `implementation` with `method`, step by step, on several small runs.

    It is one of these, and asks for what it needs by the names of its parameters:
    - a step, such as `step(w, g, state, lr, beta, n, last)`, which returns the new w;
    - a loop, such as `train(grad, w, n, epochs, eta, beta, rng)`, which calls `grad(w, i)` and returns
      the last w. Its components must follow `order` (default "rr"), tested on `draws` epochs;
    - a torch optimiser: a class, an instance, or a function of `params` that returns one.

    Give `beta` or `ratio` if the implementation has them built in."""
    method, function = get_method(method), _as_function(implementation)
    callee = Callee(function)
    if order is not None and order not in CLAIM_ORDERS:
        raise unknown("order", order, CLAIM_ORDERS)
    if _is_loop(callee) and not callee.takes("permutations"):
        order = order or "rr"
    elif order is not None:
        raise InputError("only a loop that draws its own components has an order to check")
    if not 0 <= tolerance <= 1e-3 or not 0 <= draws <= 10**6 or seed < 0:
        raise InputError("tolerance must be from 0 to 0.001, draws from 0 to 1,000,000, and the seed not negative")
    subject = _Subject(callee, _pinned(function, beta, ratio), order, tolerance, seed)
    result = Conformance(title(function), method.name, order, steps=0)
    runs = subject.trials(method)
    for trial in runs:
        if difference := subject.difference(trial):
            other = subject.resembles(method) if difference.kind == "update" else None
            return replace(result, difference=difference, resembles=other)
        result = replace(result, steps=result.steps + len(trial.steps))
    if order is None:
        return result
    calls_per_step = len(record(callee, runs[0])[0]) // len(runs[0].steps)
    return replace(result, difference=wrong_distribution(callee, order, runs[0], draws, calls_per_step))


def assert_implements(
    implementation: Any,
    method: str | Method,
    *,
    order: str | None = None,
    beta: float | None = None,
    ratio: float | None = None,
    tolerance: float = 1e-10,
    draws: int = 20_000,
    seed: int = 0,
) -> Conformance:
    """`check_implementation` for a test: its `AssertionError` names the first step that differs."""
    __tracebackhide__ = True
    result = check_implementation(
        implementation, method, order=order, beta=beta, ratio=ratio, tolerance=tolerance, draws=draws, seed=seed
    )
    if not result:
        raise AssertionError(str(result))
    return result
