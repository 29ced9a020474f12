"""The implementation check."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from shufflecheck.conformance.arguments import ALIASES, Callee, title
from shufflecheck.conformance.loops import Follower, record
from shufflecheck.conformance.orders import wrong_distribution, wrong_visit
from shufflecheck.conformance.result import Conformance, Difference
from shufflecheck.conformance.stepping import compare_steps, function_stepper
from shufflecheck.conformance.trial import SHORT_BATCHES, Trial, trials
from shufflecheck.language.orders import ORDER_KINDS
from shufflecheck.library.methods import BUILT_IN
from shufflecheck.methods import Method, get_method
from shufflecheck_problems.errors import InputError, unknown


@dataclass(frozen=True)
class _Subject:
    """An implementation, and how it is to be driven."""

    callee: Callee
    pinned: dict[str, float]
    order: str | None
    tolerance: float
    seed: int
    short_batches: tuple[str, ...]
    """The conventions that it may follow."""

    def trials(self, method: Method) -> list[Trial]:
        """Each varies only what the implementation can be told."""
        takes = self.callee.takes
        fixed: dict[str, Any] = dict(self.pinned)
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

    def compare(self, method: Method) -> Conformance:
        """Runs the trials, up to the first difference."""
        result = Conformance(title(self.callee.function), method.name, self.order, steps=0)
        for trial in self.trials(method):
            if trial.has_short_batch:
                result = self._compare_conventions(trial, result)
            else:
                result = replace(result, difference=self.difference(trial))
            if not result:
                return result
            result = replace(result, steps=result.steps + len(trial.steps))
        return result

    def _compare_conventions(self, trial: Trial, result: Conformance) -> Conformance:
        """Accepts any of `short_batches`, and names the convention that fits best."""
        found = {name: self.difference(replace(trial, short_batch=name)) for name in SHORT_BATCHES}
        for name in self.short_batches:
            if found[name] is None:
                if name == "proportional":
                    return replace(result, short_batch=name)
                return replace(result, short_batch=name, note=_follows(name))
        reached = {name: _steps_agreed(difference) for name, difference in found.items()}
        asked = self.short_batches[0]
        best = max(reached, key=reached.__getitem__)
        result = replace(result, difference=found[asked])
        if reached[best] == reached[asked]:
            return result
        later = found[best]
        if later is None:
            return replace(result, note=_follows(best))
        note = f"If a short last batch gets {SHORT_BATCHES[best]}, it differs first {later.place}."
        return replace(result, note=note)

    def resembles(self, method: Method) -> str | None:
        # Plain SGD comes last: whatever has a momentum that defaults to 0 agrees with it.
        for other in map(get_method, reversed(BUILT_IN)):
            if other.game == method.game and other.name != method.name:
                with suppress(InputError):
                    if self.compare(other):
                        return other.name
        return None


def _follows(convention: str) -> str:
    return f'It gives a short last batch {SHORT_BATCHES[convention]}: the convention short_batch="{convention}".'


def _steps_agreed(difference: Difference | None) -> float:
    if difference is None:
        return math.inf
    return (difference.step or 0) - 1


def _is_optimiser(callee: Callee) -> bool:
    return callee.takes("params", "x_params")


def _is_loop(callee: Callee) -> bool:
    return callee.takes("epochs", "etas", "permutations") and not _is_optimiser(callee)


def _as_function(implementation: Any, method: Method) -> Callable[..., Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(implementation, torch.optim.Optimizer):
        from shufflecheck.conformance.instances import Rebuilt

        return Rebuilt(implementation, method)
    function: Callable[..., Any] = implementation
    return function


def _pinned(function: Callable[..., Any], beta: float | None, ratio: float | None) -> dict[str, float]:
    """The momentum and ratio that are given, or else that a `functools.partial` or an instance has."""
    pinned = {}
    for keyword, value in getattr(function, "keywords", {}).items():
        name = ALIASES.get(keyword, keyword)
        if name in ("beta", "ratio") and value is not None:
            pinned[name] = float(value)
    if beta is not None:
        pinned["beta"] = float(beta)
    if ratio is not None:
        pinned["ratio"] = float(ratio)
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
    short_batch: str | None = None,
) -> Conformance:
    """Compares `implementation` with `method`, step by step, on several small runs.

    It is one of these, and asks for what it needs by the names of its parameters:
    - a step, such as `step(w, g, state, lr, beta, n, last)`, which returns the new w;
    - a loop, such as `train(grad, w, n, epochs, eta, beta, rng)`, which calls `grad(w, i)` and returns
      the last w. Its components must follow `order` (default "rr"), tested on `draws` epochs;
    - a torch optimiser: a class, an instance, or a function of `params` that returns one.

    Give `beta` or `ratio` if the implementation has them built in. A short last batch may follow any
    convention in `SHORT_BATCHES`, which the result names; `short_batch` insists on one."""
    method = get_method(method)
    function = _as_function(implementation, method)
    callee = Callee(function)
    if order is not None and order not in ORDER_KINDS:
        raise unknown("order", order, ORDER_KINDS)
    if _is_loop(callee) and not callee.takes("permutations"):
        order = order or "rr"
    elif order is not None:
        raise InputError("only a loop that draws its own components has an order to check")
    if not 0 <= tolerance <= 1e-3 or not 0 <= draws <= 10**6 or seed < 0:
        raise InputError("tolerance must be from 0 to 0.001, draws from 0 to 1,000,000, and the seed not negative")
    short_batches = tuple(SHORT_BATCHES)
    if short_batch is not None:
        if short_batch not in SHORT_BATCHES:
            raise unknown("short_batch", short_batch, SHORT_BATCHES)
        short_batches = (short_batch,)
    subject = _Subject(callee, _pinned(function, beta, ratio), order, tolerance, seed, short_batches)

    result = subject.compare(method)
    if result.difference is not None and result.difference.kind == "update":
        return replace(result, resembles=subject.resembles(method))
    if not result or order is None:
        return result
    plain = subject.trials(method)[0]
    calls, _ = record(callee, plain)
    calls_per_step = len(calls) // len(plain.steps)
    return replace(result, difference=wrong_distribution(callee, order, plain, draws, calls_per_step))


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
    short_batch: str | None = None,
) -> Conformance:
    """`check_implementation` for a test: its `AssertionError` names the first step that differs."""
    __tracebackhide__ = True
    result = check_implementation(
        implementation,
        method,
        order=order,
        beta=beta,
        ratio=ratio,
        tolerance=tolerance,
        draws=draws,
        seed=seed,
        short_batch=short_batch,
    )
    if not result:
        raise AssertionError(str(result))
    return result
