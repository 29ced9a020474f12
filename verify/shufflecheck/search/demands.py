"""What a claim demands of an instance, worked out once, so that most instances that are built can meet it.

All of this only guides the search. Whether the claim covers an instance is decided afterwards, and exactly."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, Expr, Shape, nodes
from shufflecheck.language.method import program_of
from shufflecheck.language.parameters import Direction, Role
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable
from shufflecheck.language.words import WORDS
from shufflecheck.library.methods import BUILT_IN
from shufflecheck.resolver import Policy, resolve
from shufflecheck.search.coordinates import Coordinate, safely
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real

_HUGE, _TINY = 1e30, 1e-30
MOST = {"n": 10**7, "T": 10**12, "d": 1000}


@dataclass(frozen=True)
class Pins:
    """What the search may not vary: the `values` of some parameters, and the kind and the weights of the `steps`."""

    values: Mapping[str, Real] = field(default_factory=dict)
    steps: Schedule | None = None


def _acts_on_each_coordinate(node: Expr) -> bool:
    if not isinstance(node, Call) or node.shape is Shape.SCALAR or WORDS[node.word].oracle:
        return False
    vectors = [argument.shape is not Shape.SCALAR for argument in node.arguments]
    match node.word:
        case "+" | "-" | "neg":
            return False
        case "*":
            return all(vectors)
        case "/":
            return vectors[1]
    return True


class Demands:
    def __init__(self, claim: Claim, pins: Pins) -> None:
        self.claim, self.pins = claim, pins
        self.game = claim.game
        self.smooth = self.assumes("smooth", "mean-smooth")
        self.convex = self.assumes("convex", "strongly-convex")
        """Every component must be."""
        self.mean_convex = self.convex or self.assumes(
            "mean-convex", "mean-strongly-convex", "monotone", "strongly-monotone"
        )
        self.strongly_convex = self.assumes("strongly-convex", "mean-strongly-convex", "strongly-monotone")
        """The mean must be."""
        self.one_well = self.mean_convex or self.assumes("pl", "primal-pl")
        self.bounded_gradient = self.assumes("bounded-gradient")

    @cached_property
    def defined(self) -> frozenset[str]:
        """The parameters that the claim's equations give values to."""
        steps = None if self.pins.steps is None else self.pins.steps.kind
        return frozenset(self.claim.solutions(frozenset(self.pins.values), steps).defined)

    def assumes(self, *names: str) -> bool:
        """Whether the claim makes any of these assumptions."""
        return any(name in self.claim.assume for name in names)

    def _resolved(self, names: set[str], preferred: Mapping[str, float]) -> dict[str, float]:
        """The values nearest to those preferred, under the pins and the requirements that name nothing else."""
        require = tuple(requirement for requirement in self.claim.require if requirement.names <= names)
        given = {name: value for name, value in self.pins.values.items() if name in names}
        if require or given:
            part = replace(self.claim, require=require, _solutions={})
            with suppress(Inapplicable, InputError):
                values = resolve(part, Policy(given, preferred, exact=False)).setting.values
                return {name: float(values[name]) for name in preferred}
        return dict(preferred)

    @cached_property
    def satisfiable(self) -> bool:
        """Whether the resolver finds values that meet the requirements, with no instance to limit them."""
        try:
            resolve(self.claim, Policy(self.pins.values, steps=self.pins.steps, exact=False))
        except (Inapplicable, InputError):
            return False
        return True

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The least and the largest n, T and d."""
        sizes = {}
        for name, most in MOST.items():
            sizes[name] = 1, most
            if name in self.claim.parameters and self.claim.parameters[name].role is Role.SIZE:
                low, high = (round(self._resolved({name}, {name: end})[name]) for end in (1, most))
                sizes[name] = low, max(low, high)
        return sizes

    @cached_property
    def caps(self) -> dict[str, float]:
        """The largest value of each constant that bounds something from above, where there is one."""
        caps = {}
        for name in self.claim.constants:
            if self.claim.parameters[name].direction is Direction.UPPER:
                largest = self._resolved({name}, {name: _HUGE})[name]
                if largest < _HUGE / 2:
                    caps[name] = largest
        return caps

    @cached_property
    def unit_curvature(self) -> float:
        """L, if that cannot be larger, and otherwise 1."""
        return self.caps.get("L", self.caps.get("L_F", 1.0))

    @cached_property
    def unit_length(self) -> float:
        return max((self.length_for(name, cap) for name, cap in self.caps.items()), default=0.0) or 1.0

    def length_for(self, name: str, value: float) -> float:
        """The length at which an instance of unit curvature has about this value of a constant; 0 if any will do."""
        parameter = self.claim.parameters[name]
        if parameter.degree is None:
            return 0.0
        return float((value / self.unit_curvature ** (parameter.scaling or 0)) ** (parameter.degree / 2))

    @cached_property
    def least_curvature(self) -> float:
        """The least μ/L that the requirements allow."""
        constants = self.claim.constants
        if "mu" not in constants or "L" not in constants:
            return 0.0
        values = self._resolved({"L", "mu"}, {"L": self.unit_curvature, "mu": _TINY})
        ratio = values["mu"] / values["L"]
        return min(safely(ratio, below=False), 1.0) if ratio > 1e-20 else 0.0

    @cached_property
    def mean_curvature(self) -> Coordinate:
        """A curvature that F may have, as a share of L."""
        least = self.least_curvature
        if least:
            return Coordinate("log", (1.0, least), least, 1.0, 0.7, minor=False)
        if self.strongly_convex:
            return Coordinate("log", (1.0, 0.1, 0.01), 1e-5, 1.0, 0.6, minor=False)
        return Coordinate("log", (1.0, 0.0), 1e-4, 1.0, 0.6, minor=False)

    @cached_property
    def curvature(self) -> Coordinate:
        """A curvature that a component may have, as a share of L."""
        if self.assumes("strongly-convex"):
            return self.mean_curvature
        if self.convex:
            return Coordinate("log", (1.0, 0.0), 1e-4, 1.0, 0.6, minor=False)
        return Coordinate("linear", (1.0, 0.0, -1.0), -1.0, 1.0, 0.6, minor=False)

    @cached_property
    def assumed_parameters(self) -> tuple[str, ...]:
        """The claim's own parameters whose best values the instance decides, through an assumption."""
        off_the_run = [inequality for inequality in self.claim.written_out if not inequality.on_the_run]
        return tuple(name for name in self.claim.own if any(name in inequality.names for inequality in off_the_run))

    def vanishes(self, *names: str) -> bool:
        """Whether any of these constants must be 0."""
        return any(self.caps.get(name, math.inf) < 1e-100 for name in names)

    @cached_property
    def origin_matters(self) -> bool:
        """Whether moving the whole instance might change anything. The built-in methods move with it."""
        claim = self.claim
        if not claim.named_quantity or not claim.bound.static or claim.written_out or self.assumes("regulariser"):
            return True
        return claim.method.name not in BUILT_IN

    @cached_property
    def axes_matter(self) -> bool:
        """Whether turning the whole instance might change anything, as the method acts on each coordinate alone."""
        parts = (node for line in program_of(self.claim.method).expressions() for node in nodes(line))
        return self.assumes("regulariser") or any(map(_acts_on_each_coordinate, parts))

    @cached_property
    def values_matter(self) -> bool:
        """Whether adding a constant to a component might change anything."""
        claim = self.claim
        named = [inequality for inequality in claim.inequalities if inequality.origin]
        rest = replace(claim, inequalities=claim.written_out) if named else claim
        return bool(rest.words & {"f", "f_xy"}) or ("F" in rest.words and "F_star" not in rest.words)
