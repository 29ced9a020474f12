"""What a claim promises for a number of epochs, and how many it needs for an accuracy."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from shufflecheck.checks.verdict import finite
from shufflecheck.derivations.accuracy import complexity
from shufflecheck.derivations.balance import rate
from shufflecheck.derivations.corollaries import corollary
from shufflecheck.derivations.scope import require_derivable
from shufflecheck.derivations.settings import Settings, certified_constants, read_settings, stated_constants
from shufflecheck.derivations.terms import schedule_of
from shufflecheck.derivations.tuning import Blocked, Tuned, fewest_epochs, largest_budget, tune
from shufflecheck.display import Displayed
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import InputError, TooLarge, Unsupported
from shufflecheck_problems.rational import Real, rational, show
from shufflecheck_reports.schema import Block, Text

if TYPE_CHECKING:
    from shufflecheck.catalog import ProblemLike


@dataclass(frozen=True)
class Advice:
    """A number of epochs and its best step. Without `epochs` there is none, and `reason` says why."""

    epochs: int | None = None
    eta: Real | None = None
    bound: float | None = None
    parameters: Mapping[str, Real] | None = None
    reason: str | None = None

    def as_json(self) -> dict[str, Any]:
        parameters = self.parameters or {}
        return {
            "epochs": self.epochs,
            "gradient_evaluations": self.evaluations,
            "eta": None if self.eta is None else float(self.eta),
            "ratio": float(parameters["r"]) if "r" in parameters else None,
            "bound": finite(self.bound),
            "parameters": {name: float(value) for name, value in parameters.items()},
            "reason": self.reason,
        }

    @property
    def evaluations(self) -> int | None:
        n = (self.parameters or {}).get("n")
        return None if n is None or self.epochs is None else int(n) * self.epochs

    def __str__(self) -> str:
        if self.epochs is None or self.eta is None or self.parameters is None:
            return f"none: {self.reason}"
        cost = "" if self.evaluations is None else f" ({self.evaluations:,} gradient evaluations)"
        values = ", ".join(f"{name} = {show(value)}" for name, value in self.parameters.items())
        promise = f"eta = {show(self.eta)}, bound {self.bound:.6g}"
        return f"T = {self.epochs:,}{cost}, {promise}\n  with {values}"


@dataclass(frozen=True, repr=False)
class Budget(Displayed):
    claim: str
    quantity: str
    for_epochs: Advice | None
    for_epsilon: Advice | None
    epsilon: float | None
    derived: Mapping[str, str]
    """Formulas, where sympy finds them: `rate`, `step` and `epochs`."""
    caveat: str | None = None

    @property
    def answered(self) -> bool:
        return all(advice is None or advice.epochs is not None for advice in (self.for_epochs, self.for_epsilon))

    def as_json(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "quantity": self.quantity,
            "epsilon": self.epsilon,
            "for_epochs": self.for_epochs and self.for_epochs.as_json(),
            "for_epsilon": self.for_epsilon and self.for_epsilon.as_json(),
            "derived": dict(self.derived),
            "caveat": self.caveat,
        }

    def blocks(self) -> list[Block]:
        lines = [f"{self.claim}, a bound on {self.quantity}"]
        if self.for_epochs is not None:
            lines.append(f"best step: {self.for_epochs}")
        if self.for_epsilon is not None and self.epsilon is not None:
            lines.append(f"to reach epsilon² = {self.epsilon**2:.6g}: {self.for_epsilon}")
        names = {"rate": "rate", "step": "step for large T", "epochs": "enough for any epsilon"}
        lines += [f"{names[key]}: {formula}" for key, formula in self.derived.items()]
        return [Text(text=line) for line in (*lines, self.caveat) if line]


def _advice(claim: Claim, found: Tuned | Blocked) -> Advice:
    if isinstance(found, Blocked):
        return Advice(reason=found.reason)
    if not math.isfinite(found.bound):
        return Advice(reason="the bound is not finite at these constants")
    values = found.parameters | {"lam": found.schedule.lam, "rho": found.schedule.rho}
    shape = {"diminishing": "lam", "exponential": "rho"}.get(found.schedule.kind)
    used = {"n", shape, *claim.names, *formulas(claim.method).symbols} - {"T"}
    parameters = {name: value for name, value in values.items() if name in used}
    return Advice(int(values["T"]), found.schedule.eta, found.bound, parameters)


def _for_accuracy(claim: Claim, constants: Callable[[int], Settings], target: float) -> Advice:
    found = fewest_epochs(claim, chosen := constants(1000), target)
    # The best point of the (Θ, σ) curve depends on T, and T on it.
    for _ in range(4):
        if isinstance(found, Blocked) or (better := constants(int(found.parameters["T"]))) == chosen:
            break
        found = fewest_epochs(claim, chosen := better, target)
    if isinstance(found, Tuned) and target < found.bound < math.inf:
        searched = f"for an allowed T up to {largest_budget(claim):.0e}"
        return Advice(reason=f"the smallest bound found {searched} is {found.bound:.6g}")
    return _advice(claim, found)


def _derived(claim: Claim) -> dict[str, str]:
    derived: dict[str, str] = {}
    with suppress(Unsupported):
        found = rate(claim)
        derived |= {"rate": str(found), "step": str(found.step)}
    with suppress(Unsupported):
        enough = complexity(claim)
        derived["epochs"] = str(enough) + ("" if enough.floor == 0 else ", apart from the floor")
    return derived


def budget(
    claim: ClaimLike,
    problem: "ProblemLike | None" = None,
    *,
    epochs: int | None = None,
    epsilon: Real | str | None = None,
    schedule: str | None = None,
    set: Mapping[str, Real | str] | None = None,
) -> Budget:
    """The step with the smallest bound after `epochs`, and the fewest epochs that bring it to `epsilon`².

    The constants are `problem`'s certified ones, or else from `set`, which also takes n, beta, r, lam, rho.
    With neither `epochs` nor `epsilon`, `epochs` is 100. The claim is taken on trust."""
    claim = load_claim(claim)
    require_derivable(claim, "budget")
    if schedule not in (None, schedule_of(claim)):
        claim = corollary(claim, str(schedule))
    given: Settings = read_settings(claim, set or {})
    accuracy = None if epsilon is None else rational(epsilon, "epsilon")
    if accuracy is not None and not 1e-100 <= accuracy <= 1e100:
        raise InputError("epsilon must be between 1e-100 and 1e100")
    epochs = 100 if epochs is None and accuracy is None else epochs
    if epochs is not None and not 1 <= epochs <= largest_budget(claim):
        error = InputError if epochs < 1 else TooLarge
        raise error(f"epochs must be between 1 and {largest_budget(claim):.0e} for this claim")

    result = Budget(
        claim.name, claim.text.quantity, None, None, None if accuracy is None else float(accuracy), _derived(claim)
    )
    if problem is None:
        constants = partial(stated_constants, claim, given)
    else:
        from shufflecheck.catalog import load_problem

        problem = load_problem(problem)
        if problem.game != claim.game:
            raise InputError(f"{claim.name} needs {'a game' if claim.game else 'a minimisation problem'}")
        if given.setdefault("n", problem.n) != problem.n:
            raise InputError(f"{problem.name} has n = {problem.n}")
        certificate = problem.certificate
        if failed := next((name for name in claim.assume if certificate.failure(name)), None):
            none = Advice(reason=f"{problem.name} does not meet {failed!r}: {certificate.failure(failed)}")
            return replace(result, for_epochs=none if epochs else None, for_epsilon=none if accuracy else None)
        constants = partial(certified_constants, claim, certificate, given)
        result = replace(result, caveat=certificate.caveat(claim.assume))
    if epochs is not None:
        result = replace(result, for_epochs=_advice(claim, tune(claim, constants(epochs) | {"T": epochs})))
    if accuracy is not None:
        result = replace(result, for_epsilon=_for_accuracy(claim, constants, float(accuracy**2)))
    return result
