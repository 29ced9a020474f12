"""A claim at chosen parameters: exactly what a proof is a proof of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from shufflecheck.admissible import boldest, holds
from shufflecheck.first_language import MEASURES, require_first_language
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.formula import Requirement
from shufflecheck.language.plan import validate_epochs
from shufflecheck.language.schedules import PROFILES
from shufflecheck.language.setting import bind
from shufflecheck.library import Claim
from shufflecheck.methods import Schedule
from shufflecheck.methods.formulas import formulas
from shufflecheck.proofs.size import refuse_if_large
from shufflecheck.symbolic import symbolic
from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import Real, from_fmpq, rational, show

Epochs: TypeAlias = int | Literal["all"]
Settings: TypeAlias = Mapping[str, Real | str]

DEGREES = {"Delta": 1, "V0": 1, "g0": 2, "sigma": 2, "tau": 2, "G": 2, "R": 2, "sigma_star": 2}
"""The constants that a proof can leave free, with the power of each that the assumptions are linear in."""

_USUAL_EPOCHS = 100
_GREEK = {"beta": "β", "Theta": "Θ", "eta": "η"}


@dataclass(frozen=True)
class Statement:
    claim: Claim
    n: int
    epochs: Epochs
    schedule: Schedule
    values: Mapping[str, Fraction]
    """beta, r, L, Theta, each mu, and those of `DEGREES` that were set."""
    descent: Mapping[str, str] = field(default_factory=dict)
    """For an epoch inequality, a formula for the weight of each measure of the epoch's first iterate.
    What is bounded is then their weighted sum, plus the rise of the claim's quantity over the epoch."""

    def validate(self) -> None:
        require_first_language(self.claim, "prove")
        if self.n < 1:
            raise InputError("n must be at least 1")
        if self.epochs == "all" and not self.schedule.constant:
            raise InputError(f"the steps of the {self.schedule.kind} schedule vary: give a number of epochs")
        validate_epochs(self.horizon, self.schedule.constant)
        self.schedule.validate(self.horizon)
        if self.schedule.kind not in _schedules(self.claim):
            raise InputError(f"the claim is not about the schedule {self.schedule.kind!r}")
        if self.descent and (self.epochs != 1 or self.claim.text.quantity == "mean-grad-sq"):
            raise InputError("an epoch inequality is about one epoch, and a quantity of its last iterate")
        needed = {"beta", "r", *self.claim.constants} - set(DEGREES)
        if not needed <= set(self.values) <= needed | set(self.claim.constants):
            raise InputError(f"the parameters must be {', '.join(sorted(needed))} and the claim's constants")
        for name, value in self.values.items():
            if name in ("L", "r", *LOWER_BOUNDS) and value <= 0:
                raise InputError(f"{name} must be positive")
            if value < 0:
                raise InputError(f"{name} must not be negative")
        if self.values["beta"] >= 1:
            raise InputError("beta must be at least 0 and less than 1")

    @property
    def horizon(self) -> int:
        """T, or a stand-in for it where nothing depends on it."""
        return _USUAL_EPOCHS if self.epochs == "all" else self.epochs

    @property
    def epochs_run(self) -> int:
        """The mean is over w₀, ..., w_{T-1}, so it does not depend on the last epoch."""
        return self.horizon - (self.claim.text.quantity == "mean-grad-sq")

    @property
    def parameters(self) -> dict[str, Real]:
        return {**self.values, "n": self.n, "T": self.horizon}

    @property
    def keeps_order(self) -> bool:
        """Whether every epoch visits the components in the order of the first."""
        return self.n == 1 or self.claim.order.name in ("ig", "fixed", "so")

    @cached_property
    def variables(self) -> frozenset[str]:
        """The symbols that the statement is about every value of."""
        free = {name for name in self.claim.constants if name not in self.values}
        return frozenset(free | ({"T"} if self.epochs == "all" else set()))

    def unmet(self) -> str | None:
        """Why the claim says nothing at these parameters, if so."""
        if "L" in self.values and self.values.get("mu", 0) > self.values["L"]:
            return "no function has mu > L"
        for requirement in self.claim.require:
            decided = not requirement.names & self.variables
            if decided and not holds(requirement, self.parameters, self.schedule):
                return f"the requirement {requirement.text} is not met"
        return None

    @property
    def shown(self) -> dict[str, Fraction]:
        """The parameters that matter."""
        unused = {"beta", "r"} - formulas(self.claim.method).symbols - self.claim.names
        names = [name for name in ("beta", "r", *self.claim.constants) if name in self.values]
        named = {"eta": Fraction(self.schedule.eta), **{name: self.values[name] for name in names}}
        if self.schedule.kind == "diminishing":
            named["lam"] = Fraction(self.schedule.lam)
        if self.schedule.kind == "exponential":
            named["rho"] = Fraction(self.schedule.rho)
        return {name: value for name, value in named.items() if name not in unused}

    @property
    def covers(self) -> str:
        epochs = "every T" if self.epochs == "all" else f"T = {self.epochs}"
        values = ", ".join(f"{_GREEK.get(name, name)} = {show(value)}" for name, value in self.shown.items())
        free = [name for name in self.claim.constants if name in self.variables]
        steps = "constant steps" if self.schedule.constant else f"{self.schedule.kind} steps from η"
        if self.descent:
            measure = MEASURES[self.claim.text.quantity]
            falls = "".join(f" - ({weight})·{name}" for name, weight in self.descent.items())
            epochs = f"the epoch inequality E {measure}⁺ <= {measure}{falls} + {self.claim.text.bound}"
        return (
            f"n = {self.n}, {epochs}, {values}; {steps}; {self.claim.order.meaning}; "
            f"every {'game' if self.claim.game else 'function'} of the class in every dimension"
            + (f", with any {', '.join(free)}" if free else "")
        )


def _schedules(claim: Claim) -> list[str]:
    return [claim.schedule] if claim.schedule in PROFILES else list(PROFILES)


def _dictated(name: str, claim: Claim, known: Mapping[str, Real]) -> Fraction | None:
    """The value that a requirement such as beta == 1/2 leaves."""

    def solved(requirement: Requirement) -> Fraction | None:
        for one, other in ((requirement.small, requirement.large), (requirement.large, requirement.small)):
            if symbolic(one).is_Symbol and one.names == {name} and other.names <= set(known):
                value = other.rigorous(bind({"T": 1, **known}, Schedule("constant", 1), RIGOROUS))
                return from_fmpq(value) if hasattr(value, "q") else None
        return None

    found = (solved(requirement) for requirement in claim.require if requirement.relation == "==")
    return next((value for value in found if value is not None), None)


def make_statement(claim: Claim, n: int, epochs: Epochs, settings: Settings) -> Statement:
    """Fills in what `settings` leaves open: L = 1, Θ = 0, each μ = L/2, β = 1/2, the boldest r and step."""
    if isinstance(n, bool) or not isinstance(n, int):
        raise InputError(f"n must be a whole number, not {n!r}")
    if epochs != "all" and (isinstance(epochs, bool) or not isinstance(epochs, int)):
        raise InputError(f"epochs must be a whole number or 'all', not {epochs!r}")
    choices = ("eta", "beta", "r", *claim.constants, "schedule", "lam", "rho")
    for name in settings:
        if name not in choices:
            raise unknown("parameter of this claim", name, choices)
    given = {name: rational(value, name) for name, value in settings.items() if name != "schedule"}
    kind = str(settings.get("schedule", _schedules(claim)[0]))
    schedule = Schedule(kind, given.get("eta", 1), **{k: given[k] for k in ("lam", "rho") if k in given})  # type: ignore[arg-type]

    has_beta = "beta" in formulas(claim.method).symbols | claim.names
    usual = {"L": Fraction(1), "Theta": Fraction(0), "beta": Fraction(has_beta, 2), "r": Fraction(1)}
    values = {name: given[name] for name in ("beta", "r", *claim.constants) if name in given}
    for name in sorted(["beta", *claim.constants], key=lambda name: name != "L"):
        known: dict[str, Real] = {**values, "n": n, **({} if epochs == "all" else {"T": epochs})}
        default = values.get("L", Fraction(1)) / 2 if name in LOWER_BOUNDS else usual.get(name)
        value = next((v for v in (given.get(name), _dictated(name, claim, known), default) if v is not None), None)
        if value is not None:
            values[name] = value
    draft = Statement(claim, n, epochs, schedule, {"r": usual["r"], **values})
    draft.validate()
    refuse_if_large(draft)

    # A step that is tied to a free constant is chosen for the value 1.
    parameters = dict.fromkeys(claim.constants, Fraction(1)) | draft.parameters
    with np.errstate(all="ignore"):
        if "r" not in given:
            parameters["r"] = values["r"] = boldest(claim, "r", parameters, schedule) or usual["r"]
        if "eta" not in given:
            step = boldest(claim, "eta", parameters, schedule)
            schedule = schedule.with_eta(step or 1 / values.get("L", Fraction(1)))
    return Statement(claim, n, epochs, schedule, values)
