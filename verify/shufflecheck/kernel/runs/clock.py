"""Time in a run.

Steps are numbered k = 1, 2, ... through all epochs. An epoch has ⌈n/b⌉ of them, and the method's lines for the end of
an epoch follow its last. A tick is an epoch or a step, as the plan's clock says, and each tick has its own η."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from shufflecheck.language.arithmetic import Arithmetic, Undefined, V
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.orders import ORDER_KINDS, Law
from shufflecheck.language.plan import Plan
from shufflecheck.language.program import Tick
from shufflecheck.language.setting import bind


class OutsideRun(Undefined):
    """An expression speaks of a time before the start of the run, or after its end."""


class Time(NamedTuple):
    """A state of the run. Times compare in the order in which they happen."""

    steps: int
    settled: bool = True
    """False only between an epoch's last step and the lines that end that epoch."""


@dataclass(frozen=True)
class Clock:
    plan: Plan
    n: int
    ticks: int
    """How long the run is."""

    @property
    def per_epoch(self) -> int:
        return -(-self.n // self.plan.batch)

    @property
    def per_tick(self) -> int:
        return 1 if self.plan.clock == "steps" else self.per_epoch

    @property
    def steps(self) -> int:
        return self.ticks * self.per_tick

    @property
    def epochs(self) -> int:
        """The last may be unfinished."""
        return self.epoch_of(self.steps)

    def epoch_of(self, k: int) -> int:
        return -(-k // self.per_epoch)

    def law(self, epoch: int) -> Law:
        if self.plan.order.kind == "given":
            return Law.ADVERSARY
        return ORDER_KINDS[self.plan.order.kind].law(epoch)

    def places(self, k: int) -> range:
        """Which of its epoch's draws, counted from 0, make the batch of step k."""
        first = (k - 1) % self.per_epoch * self.plan.batch
        if self.plan.clock == "steps" and not self.law(self.epoch_of(k)).permutes:
            return range(first, first + self.plan.batch)
        return range(first, min(first + self.plan.batch, self.n))

    def time(self, tick: int, inner: int | None = None) -> Time:
        """That of w(tick), or of w(tick, inner)."""
        steps = tick * self.per_tick if inner is None else tick * self.per_epoch + inner
        if inner is not None and inner < 0:
            raise Undefined(f"the steps inside an epoch count from 0, not from {inner}")
        if tick < 0 or steps > self.steps:
            raise OutsideRun(f"a run of {self.steps} steps has no state after {steps}")
        return Time(steps, settled=not inner or steps % self.per_epoch != 0)

    def scope(self, arithmetic: Arithmetic[V]) -> Scope[V]:
        """The parameters and the steps that the method sees."""
        return bind(self.plan.names(self.n), self.plan.schedule, arithmetic)

    def tick(self, k: int, scope: Scope[V], arithmetic: Arithmetic[V], component: V | None = None) -> Tick[V]:
        """What the method knows of step k."""
        number, epoch = arithmetic.number, self.epoch_of(k)
        eta = scope.oracle("eta")(number(k if self.plan.clock == "steps" else epoch))
        share = number(Fraction(len(self.places(k)), self.n))
        return Tick(arithmetic.function("*")(eta, share), share, number(k), number(epoch), component)
