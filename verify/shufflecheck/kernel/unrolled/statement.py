"""What a proof at given parameters is a proof of, and the choices that fix how it is laid out."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, cast

from flint import fmpq

from shufflecheck.kernel.gram.interpret import GramArithmetic, Value, as_number
from shufflecheck.kernel.gram.semidefinite import Real, real
from shufflecheck.kernel.unrolled.positions import Weights, with_positions
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import Scope, evaluator
from shufflecheck.language.expr import OF_THE_STEP, Expr
from shufflecheck.language.method import program_of
from shufflecheck.language.parameters import Role
from shufflecheck.language.program import Interpreter, Program
from shufflecheck.language.setting import Setting
from shufflecheck_problems.errors import Unsupported

GRAM = GramArithmetic(RIGOROUS)


@dataclass(frozen=True)
class Layout:
    """Every choice here is sound. A poor one only leaves a program that has no solution."""

    scheme: Literal["chain", "lemma", "mean", "geometric", "harmonic"] = "chain"
    """How windows of the run are put together: see `schemes`."""
    span: int = 1
    """The periods in one window of a chain."""
    ratios: tuple[Fraction, ...] = ()
    """What each potential of the geometric scheme is multiplied by in a tick."""
    enumerated: bool = False
    """Whether each path of a random order is written out. Otherwise the components are numbered as they are drawn."""
    minimiser: bool = False
    """Whether the solution is among the points."""
    origin: bool = False
    """Whether windows share the iterate itself, and not only its differences from other points."""
    jensen: bool = False
    """Whether a convex function of a mean is replaced by the mean of its values."""
    cases: bool = False
    """Whether a Max in the quantity, or a Min in the bound, is proved for each of its terms in turn."""
    descents: int = 0
    """How many further points lie on the step of −∇F/L from each point of F. The assumptions hold there too."""


@dataclass(frozen=True, eq=False)
class Statement:
    """The claim at the values of `setting`, but for every value of the `free` symbols.

    The setting's values for those are stand-ins, which nothing here can read."""

    setting: Setting
    free: frozenset[str]

    @property
    def claim(self) -> Claim:
        return self.setting.claim

    @property
    def program(self) -> Program:
        return program_of(self.claim.method)

    @cached_property
    def _with_positions(self) -> tuple[Program, Weights]:
        return with_positions(self.program)

    @cached_property
    def interpreter(self) -> Interpreter[Value]:
        return Interpreter(self._with_positions[0], GRAM)

    @property
    def weights(self) -> Weights:
        return self._with_positions[1]

    def validate(self) -> None:
        """Raises `Unsupported` if a value that is fixed was computed from a stand-in."""
        claim, solutions = self.claim, self.setting.solutions
        for name in sorted(self.free):
            role = claim.parameters[name].role if name in claim.parameters else None
            if role not in (Role.CONSTANT, Role.OWN) and name not in {"T", "t", "d"} & set(claim.parameters):
                raise Unsupported(f"{name} needs a value")
        if claim.lemma and "t" not in self.free:
            raise Unsupported("a lemma is proved for every t")
        if "T" in self.free and not self.setting.schedule.constant:
            raise Unsupported("the steps vary, so no one inequality covers every T: give a number of epochs")
        equations = [requirement for requirement in claim.require if requirement.relation == "=="]
        for equation in equations:
            if "T" in equation.names & self.free:
                raise Unsupported(f"the requirement {equation.text} does not hold at every T: give a number of epochs")
        for definition in solutions.definitions:
            if definition.name not in self.free and definition.value.names & self.free:
                raise Unsupported(f"{definition.name} is defined by {definition.requirement.text}, in a free symbol")
        for rule in solutions.step_rules:
            if (rule.value.names - {"t"}) & self.free:
                raise Unsupported(f"the steps are defined by {rule.requirement.text}, in a free symbol")

    def unmet(self) -> str | None:
        """Why the claim says nothing at these values, if so. Requirements on free symbols are not tested."""
        return self.setting.unmet(self.free - {"t"})

    @cached_property
    def scope(self) -> Scope[Value]:
        """The values that are fixed, and the steps."""
        whole = self.setting.scope(RIGOROUS)
        names = {name: value for name, value in whole.names.items() if name not in self.free}
        return cast(Scope[Value], Scope(names, whole.oracles, constant_steps=whole.constant_steps))

    def number(self, expr: Expr) -> Real:
        """The value of an expression in the fixed parameters."""
        return real(as_number(evaluator(expr, GRAM)(self.scope)))

    def constant(self, name: str) -> Real:
        if name not in self.scope.names:
            raise Unsupported(f"{name} needs a value")
        return real(as_number(self.scope[name]))

    @property
    def steps_per_epoch(self) -> int:
        return self.setting.plan.steps_per_epoch(self.setting.n)

    @property
    def steps_per_tick(self) -> int:
        return 1 if self.claim.clock == "steps" else self.steps_per_epoch

    @property
    def period(self) -> int:
        """The steps after which the order and the method are as they were at the start. Windows begin only there."""
        if self.claim.order.permutes or self.program.end_epoch:
            return self.steps_per_epoch
        return self.steps_per_tick

    @property
    def autonomous(self) -> bool:
        """Whether the method does the same in every period."""
        counters = {OF_THE_STEP["k"], OF_THE_STEP["t"]}
        return self.setting.schedule.constant and not self.program.names & counters

    def step_size(self, step: int) -> Real:
        """lr in the step with this number, from 1."""
        tick = (step - 1) // self.steps_per_tick + 1
        eta = real(as_number(self.scope.oracle("eta")(fmpq(tick))))
        return eta * fmpq(self.setting.batch, self.setting.n)
