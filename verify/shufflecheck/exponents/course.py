"""A claim's constants and steps, along which its rate is measured."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from shufflecheck.derivations.balance import Rate, rate
from shufflecheck.derivations.settings import defined_names
from shufflecheck.derivations.tuning import Blocked, Tuned, tune
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.formula import Formula
from shufflecheck.library import Claim
from shufflecheck.methods import Order, Plan
from shufflecheck.symbolic import formula_of
from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Real

_CHOICES: dict[str, tuple[Real, ...]] = {
    "sigma": (1, 0),
    "sigma_star": (1, 0),
    "tau": (1, 0),
    "Theta": (1, 0),
    "beta": (Fraction(1, 2), Fraction(1, 10), 0, Fraction(9, 10)),
    "n": (8, 256, 2, 1, 4096),
}
"""The first that the claim allows is taken; the last name gives way first."""
_USUAL: dict[str, Real] = {"L": 1, "Delta": 1, "g0": 2, "G": 4, "R": 1, "V0": 1, "lam": 1, "rho": Fraction(1, 10)}


@dataclass(frozen=True)
class Course:
    claim: Claim
    values: Mapping[str, Real]
    """n, beta, lam, rho and the claim's constants; r if it is set."""

    @cached_property
    def rate(self) -> Rate | None:
        """None where sympy finds none, or where a constant of 0 takes a term of the bound away."""
        if any(self.values[name] == 0 for name in self.claim.bound.names & {*self.claim.constants} - {"Theta"}):
            return None
        try:
            return rate(self.claim)
        except Unsupported:
            return None

    def evaluate(self, formula: Formula, parameters: Mapping[str, Real]) -> float:
        values = {name: FLOATS.number(value) for name, value in {**self.values, **parameters}.items()}
        with np.errstate(all="ignore"):
            return float(formula.floats(Scope(values)))

    def derived_step(self, parameters: Mapping[str, Real]) -> float:
        assert self.rate is not None
        return self.evaluate(formula_of(self.rate.step), parameters)

    def at(self, epochs: int, n: int | None = None, *, scale: float = 1) -> Tuned | Blocked:
        """With the allowed step nearest to `scale` times the derived one, or else the numerical best."""
        parameters = {**self.values, "T": epochs, "n": n or self.values["n"]}
        if self.rate is None:
            return tune(self.claim, parameters)
        return tune(self.claim, parameters, rule=lambda chosen: scale * self.derived_step(chosen))

    def has_floor(self, point: Tuned) -> bool:
        """Whether the bound's floor is enough of it to bend its slope."""
        floor = self.evaluate(formula_of(self.rate.floor), point.parameters) if self.rate else 0.0
        return floor > 1e-3 * point.bound

    def plan(self, point: Tuned) -> Plan:
        """A claim about all permutations is run in file order, which keeps like components together."""
        order = "ig" if self.claim.order.adversarial else self.claim.order.name
        chosen = point.parameters
        return Plan(self.claim.method, Order(order), point.schedule, int(chosen["T"]), chosen["beta"], chosen["r"])


def _candidates(claim: Claim, given: Mapping[str, Real]) -> Iterator[dict[str, Real]]:
    smoothness = Fraction(given.get("L", 1))
    choices = dict.fromkeys(sorted(LOWER_BOUNDS), (smoothness / 2, smoothness / 100, smoothness)) | _CHOICES
    usual = _USUAL | {name: options[0] for name, options in choices.items()}
    required = {name for requirement in claim.require for name in requirement.names} - set(given)
    free = {name: options for name, options in choices.items() if name in required}
    kept = {*claim.constants, "n", "beta", "r", "lam", "rho"} - defined_names(claim, given)
    for choice in product(*free.values()):
        values = usual | dict(zip(free, choice, strict=True)) | dict(given)
        yield {name: value for name, value in values.items() if name in kept}


def choose_course(claim: Claim, given: Mapping[str, Real], epochs: Sequence[int]) -> Course | Blocked:
    """The first usual constants that the claim allows at all of `epochs`, with an n that hides a floor."""
    blocked = []
    for values in _candidates(claim, given):
        if isinstance(first := tune(claim, values | {"T": epochs[0]}), Blocked):
            blocked.append(first)
            continue
        defined = defined_names(claim, values) & {"n", "beta", *claim.constants}
        values |= {name: first.parameters[name] for name in defined}
        course = Course(claim, values)
        points = (course.at(count) for count in epochs)
        if failed := next((point for point in points if isinstance(point, Blocked)), None):
            blocked.append(failed)
            continue
        wider = [] if "n" in given else [Course(claim, values | {"n": n}) for n in (32, 256)]
        for option in (course, *wider):
            if isinstance(last := option.at(epochs[-1]), Tuned) and not option.has_floor(last):
                return option
        return course
    return blocked[0]
