"""What the free parameters must meet, once the claim's equations have defined the others."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from shufflecheck.language.arithmetic import FLOATS, Undefined
from shufflecheck.language.formula import Requirement
from shufflecheck.language.parameters import Domain
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck_problems.rational import Real

SMALLEST, LARGEST = 1e-140, 1e140
"""They stand for 0 and for no limit."""
_MARGIN = 1e-9


@dataclass(frozen=True)
class Condition:
    text: str
    roots: frozenset[str]
    """The parameters, none of them defined by an equation, that it depends on."""
    measure: Callable[[Setting], float]
    requirement: Requirement | None = None
    """None for a limit on a defined parameter."""

    @property
    def equation(self) -> bool:
        return self.requirement is not None and self.requirement.relation == "=="

    def excess(self, setting: Setting) -> float:
        try:
            excess = self.measure(setting)
        except (Undefined, Inapplicable, OverflowError):
            return math.inf
        return math.inf if math.isnan(excess) else excess


def ends(domain: Domain, limits: tuple[Real, Real] | None) -> tuple[float, float]:
    """The interval that a parameter may be moved in."""
    low = domain.low if domain.has_low else max(domain.low, SMALLEST)
    high = domain.high if domain.has_high else domain.high * (1 - _MARGIN)
    least, most = limits or (0, math.inf)
    return max(low, float(least)), min(high, float(most))


def _beyond(small: float, large: float) -> float:
    return math.log(small / large) if 0 < small < math.inf and 0 < large < math.inf else small - large


def _above(name: str, low: float, setting: Setting) -> float:
    value = float(setting.values[name])
    return 1.0 if value <= 0 < low else _beyond(low, value)


def _below(name: str, high: float, setting: Setting) -> float:
    value = float(setting.values[name])
    return 1.0 if high <= 0 < value else _beyond(value, high)


def _of_requirement(requirement: Requirement, setting: Setting) -> float:
    return requirement.excess(setting.scope(FLOATS), setting.last_step)


def _batch_fits(setting: Setting) -> float:
    return _beyond(setting.batch, setting.n)


def conditions(setting: Setting, limits: Mapping[str, tuple[Real, Real]]) -> list[Condition]:
    """Of any setting of this claim with the same parameters chosen and the same kind of steps."""
    claim, solutions = setting.claim, setting.solutions
    definitions = {definition.name: definition for definition in solutions.definitions}
    of_steps = {name for rule in solutions.step_rules for name in rule.value.names | rule.index.names} - {"t", "eta"}
    of_steps |= {"lam", "rho"} | (set() if setting.shape.kind in ("constant", "diminishing") else {"T"})

    def roots(names: Iterable[str]) -> frozenset[str]:
        found = set[str]()
        for name in names:
            found |= roots(definitions[name].value.names) if name in definitions else {name}
        return frozenset(found & claim.parameters.keys())

    solved = [one.requirement for one in solutions.definitions] + [rule.requirement for rule in solutions.step_rules]
    found = []
    for requirement in setting.requirements:
        if not any(requirement is equation for equation in solved):
            names = requirement.names - ({"t"} if requirement.every_tick else set())
            names |= of_steps if "eta" in names else set()
            found.append(Condition(requirement.text, roots(names), partial(_of_requirement, requirement), requirement))
    for name, definition in definitions.items():
        low, high = ends(claim.parameters[name].domain, limits.get(name))
        text = definition.requirement.text
        found.append(Condition(text, roots([name]), partial(_above, name, low)))
        if high < math.inf:
            found.append(Condition(text, roots([name]), partial(_below, name, high)))
    if claim.text.batch is not None:
        found.append(Condition("b <= n", roots(["n", *(["b"] if claim.text.batch == "b" else [])]), _batch_fits))
    return found
