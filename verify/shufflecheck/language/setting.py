"""A claim at values of its parameters, and the exact test that it covers them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
from flint import arb, fmpq

from shufflecheck.language.arithmetic import FLOATS, PRECISION, RIGOROUS, Arithmetic, Exact, Irrational, Undefined, V
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.equations import Definition, Solutions
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Call, Expr, Name, Number, apply, number, substitute
from shufflecheck.language.formula import Formula, Requirement
from shufflecheck.language.horizon import furthest_tick
from shufflecheck.language.method import parameters_of
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import Role
from shufflecheck.language.plan import Plan, validate_epochs
from shufflecheck.language.schedules import PROFILES, Schedule, SpelledSteps
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Real, from_fmpq, show

_STEP, _STEP_BEFORE = Call("eta", (Name("t"),)), Call("eta", (apply("-", Name("t"), number(1)),))
_NOT_NEGATIVE = Requirement("eta(t) >= 0", Formula(number(0)), "<=", Formula(_STEP), every_tick=True)
_NEVER_RISES = Requirement("eta(t) <= eta(t - 1)", Formula(_STEP), "<=", Formula(_STEP_BEFORE), True, from_tick=2)


class Inapplicable(Exception):
    """An assumption or a requirement is not met. The message names it."""


def bind(parameters: Mapping[str, Real], schedule: Schedule, arithmetic: Arithmetic[V]) -> Scope[V]:
    """The scope of these parameters, T among them, and these steps."""
    named = {"lam": schedule.lam, "rho": schedule.rho, **parameters, "eta": schedule.eta}
    names = {name: arithmetic.number(value) for name, value in named.items()}
    steps = schedule.function(int(parameters["T"]), arithmetic)
    return Scope(names, {"eta": steps}, constant_steps=schedule.constant)


def _enclosure(formula: Formula) -> Exact:
    return formula.rigorous(Scope({}))


def exact_value(formula: Formula, values: Mapping[str, Real]) -> Real:
    """Of a formula in parameters alone: a Fraction if that is what it is, and otherwise an `Irrational`."""
    closed: dict[str, Expr] = {}
    for name in formula.names:
        value = values[name]
        closed[name] = value.expr if isinstance(value, Irrational) else Number(Fraction(value))
    expr = substitute(formula.expr, closed)
    with working_precision(PRECISION):
        result = _enclosure(Formula(expr))
    if isinstance(result, fmpq):
        return from_fmpq(result)
    return Irrational(float(result), expr, partial(_enclosure, Formula(expr)))


@dataclass(frozen=True, eq=False)
class Setting:
    claim: Claim
    chosen: Mapping[str, Real]
    """A value for each parameter that the claim's equations are not left to define. If one is a float, the setting is
    only for searching: the others are then computed in floats too, and `unmet` refuses it."""
    shape: Schedule
    """The kind of the steps and their weights. Its eta is not used, nor its lam and rho if the claim has those."""
    order: Order

    @cached_property
    def exact(self) -> bool:
        return all(isinstance(value, Fraction | int) for value in self.chosen.values())

    @cached_property
    def solutions(self) -> Solutions:
        return self.claim.solutions(frozenset(self.chosen), self.shape.kind)

    @cached_property
    def values(self) -> dict[str, Real]:
        """Of every parameter."""
        values = dict(self.chosen)
        if missing := self.claim.parameters.keys() - values.keys() - self.solutions.defined:
            raise Inapplicable(f"no value is given for {', '.join(sorted(missing))}")
        for definition in self.solutions.definitions:
            values[definition.name] = self._defined(definition, values)
        return {name: values[name] for name in self.claim.parameters}

    def _defined(self, definition: Definition, values: Mapping[str, Real]) -> Real:
        if self.exact:
            return exact_value(definition.value, values)
        with np.errstate(all="ignore"):
            value = float(definition.value.floats(Scope({name: FLOATS.number(v) for name, v in values.items()})))
        whole = self.claim.parameters[definition.name].domain.whole
        return round(value) if whole and math.isfinite(value) and abs(value - round(value)) < 1e-9 else value

    def _size(self, name: str) -> int:
        value = self.values[name]
        if isinstance(value, Irrational) or not math.isfinite(value) or value != int(value):
            raise Inapplicable(f"{name} = {show(value)} is not a whole number")
        return int(value)

    @property
    def n(self) -> int:
        return self._size("n")

    @property
    def T(self) -> int:
        return self._size("T")

    @property
    def batch(self) -> int:
        batch = self.claim.batch
        return int(batch.value) if isinstance(batch, Number) else self._size("b")

    @property
    def dimension(self) -> int | None:
        """That of the problems that it covers, if the claim speaks of it."""
        parameter = self.claim.parameters.get("d")
        return self._size("d") if parameter is not None and parameter.role is Role.SIZE else None

    @property
    def constants(self) -> dict[str, Real]:
        """Those of the named assumptions."""
        return {name: self.values[name] for name in self.claim.constants}

    @cached_property
    def schedule(self) -> Schedule:
        values, shape = self.values, self.shape
        of_steps = {name: values[name] for name, p in self.claim.parameters.items() if p.role is Role.STEP}
        steps = Schedule(
            shape.kind, values["eta"], of_steps.get("lam", shape.lam), of_steps.get("rho", shape.rho), shape.weights
        )
        return replace(steps, rules=self.solutions.step_rules, values=values) if shape.kind == "spelled" else steps

    @cached_property
    def plan(self) -> Plan:
        values, claim = self.values, self.claim
        further = (set(parameters_of(claim.method)) - {"n", "T", "beta", "r"}) | ({"beta"} & set(claim.own))
        beta, ratio = values.get("beta", Fraction(0)), values.get("r", Fraction(1))
        parameters = {name: values[name] for name in sorted(further)}
        return Plan(claim.method, self.order, self.schedule, self.T, beta, ratio, self.batch, claim.clock, parameters)

    def scope(self, arithmetic: Arithmetic[V]) -> Scope[V]:
        """The parameters and the steps. The bound, the requirements and the method all get their values from here."""
        return bind({**self.values, "T": self.T}, self.schedule, arithmetic)

    def with_values(self, **values: Real) -> "Setting":
        return replace(self, chosen={**self.chosen, **values})

    @cached_property
    def reach(self) -> int:
        """The last tick that the quantity and the bound speak of."""
        claim = self.claim
        if claim.named_quantity and claim.bound.static:
            return self.T
        with np.errstate(all="ignore"):
            where = self.scope(FLOATS), self.plan.steps_per_epoch(self.n), claim.clock
            return max(furthest_tick(side.expr, *where) for side in (claim.quantity, claim.bound))

    @property
    def ticks(self) -> int:
        """How long the run is: T, unless the claim speaks of a later iterate. Its steps meet the requirements."""
        return self.T if self.claim.lemma else max(self.T, self.reach)

    @cached_property
    def last_step(self) -> int:
        """T, or the latest step that the claim speaks of, such as eta(T + 1). It meets the requirements too."""
        with np.errstate(all="ignore"):
            indices = [float(index.floats(self.scope(FLOATS))) for index in self.claim.latest_steps]
        return max([self.T, *(round(index) for index in indices if math.isfinite(index))])

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """The claim's, and what every schedule of its class meets."""
        if self.shape.kind != "spelled":
            return self.claim.require
        return (*self.claim.require, _NOT_NEGATIVE, *([_NEVER_RISES] if self.claim.schedule == "nonincreasing" else []))

    def unmet(self, ignoring: frozenset[str] = frozenset(), *, runs: bool = True) -> str | None:
        """Why the claim says nothing at these values, this order and these steps; None if it certainly covers them.

        The requirements that name one of `ignoring` are not tested. If it `runs`, a T past the limit raises."""
        try:
            with working_precision(PRECISION):
                return next(self._objections(ignoring, runs), None)
        except (Inapplicable, Undefined) as reason:
            return str(reason)

    def _objections(self, ignoring: frozenset[str], runs: bool) -> Iterator[str]:
        claim = self.claim
        if not self.exact or not self.chosen.keys() <= claim.parameters.keys():
            yield f"the values must be rationals, and only for {', '.join(claim.parameters)}"
        yield from self._outside_domains()
        if self.batch > self.n or (self.n % self.batch and (claim.order.permutes or claim.clock == "epochs")):
            yield f"the batch size {self.batch} does not divide n = {self.n}"
        if runs:
            validate_epochs(self.ticks, self.schedule.constant)
        self.order.validate(self.n)
        self.schedule.validate(self.T)
        if not self.order.is_of(claim.order, self.n, self.ticks) or not self._steps_are_covered():
            yield "its order or its steps are not of the claim's kind"
        if claim.lemma and self.reach > self.T:
            yield f"at t = {self.values['t']} the lemma looks beyond T = {self.T}"
        spelled = self.shape.kind == "spelled"
        if spelled and not any(self._spelled.step(tick) > 0 for tick in range(1, self.T + 1)):
            yield "every step is 0"
        for requirement in self.requirements:
            if not requirement.names & ignoring and not self.meets(requirement):
                named = [f"{name} = {float(v):.7g}" for name, v in self.values.items() if name in requirement.names]
                yield f"the requirement {requirement.text} is not met" + (f" ({', '.join(named)})" if named else "")

    def _outside_domains(self) -> Iterator[str]:
        for name, parameter in self.claim.parameters.items():
            value, domain = self.values[name], parameter.domain
            if isinstance(value, Irrational):
                ball = arb(value.enclose())
                inside = not domain.whole and ball > domain.low and (domain.high == math.inf or ball < domain.high)
            else:
                inside = value in domain
            if not inside:
                yield f"{name} = {show(value)} is not {domain.words}"

    def _steps_are_covered(self) -> bool:
        schedule, shape = self.claim.schedule, self.shape
        if schedule in PROFILES:
            return shape.kind == schedule
        if schedule == "nonincreasing" and shape.kind == "cosine":
            return self.ticks == self.last_step == self.T
        if schedule == "nonincreasing" and shape.kind == "given":
            return list(shape.weights) == sorted(shape.weights, reverse=True)
        return True

    @cached_property
    def _spelled(self) -> SpelledSteps[Exact]:
        return SpelledSteps(self.schedule, RIGOROUS)

    def meets(self, requirement: Requirement) -> bool:
        """Whether a requirement certainly holds, at every tick if it speaks of every tick."""
        with working_precision(PRECISION):
            scope = self.scope(RIGOROUS)
            if self.schedule.rules:
                scope = scope.with_oracles({"eta": lambda tick: self._spelled.step(RIGOROUS.whole(tick))})
            if not requirement.every_tick:
                return self._holds(requirement, scope, None)
            ticks = requirement.ticks(max(self.ticks, self.last_step), scope.constant_steps)
            return all(self._holds(requirement, scope.with_indices({"t": RIGOROUS.number(t)}), t) for t in ticks)

    def _holds(self, requirement: Requirement, scope: Scope[Exact], t: int | None) -> bool:
        """An equation that defined a value holds by that, if both its sides exist. Balls could never show it."""
        check_time()
        small, large = requirement.small.rigorous(scope), requirement.large.rigorous(scope)
        if requirement.certainly(small, large):
            return True
        defined = any(definition.requirement is requirement for definition in self.solutions.definitions)
        difference = arb(small - large)
        solved = defined or (id(requirement), t) in self._spelled.used
        return solved and difference.is_finite() and difference.contains(0)
