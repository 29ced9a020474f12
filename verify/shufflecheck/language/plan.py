"""Everything about a run but the problem."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from shufflecheck.language.arithmetic import Arithmetic, V
from shufflecheck.language.method import Hyper, Method
from shufflecheck.language.orders import Order
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck.language.schedules import Schedule
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Real

MAX_EPOCHS = 10**12
MAX_STEPPED_EPOCHS = 10**7
"""For whatever goes through the epochs one by one."""


@dataclass(frozen=True)
class Plan:
    """An epoch has ⌈n/batch⌉ steps. Its last batch is short if the batch does not divide n, except that under the clock
    "steps" an order that is not a permutation always draws whole batches."""

    method: Method
    order: Order
    schedule: Schedule
    epochs: int
    """T, the ticks of the clock. The schedule has one step for each."""
    beta: Real = Fraction(1, 2)
    ratio: Real = Fraction(1)
    batch: int = 1
    clock: str = "epochs"
    parameters: Mapping[str, Real] = field(default_factory=dict, hash=False)
    """The value of whatever else the method names, apart from n, T, beta and r."""

    def validate(self, n: int, game: bool) -> None:
        if self.method.game != game:
            wanted = "a game" if self.method.game else "a minimisation problem"
            raise InputError(f"method {self.method.name!r} needs {wanted}")
        validate_epochs(self.epochs, self.schedule.constant)
        if "beta" not in self.parameters:
            PARAMETERS["beta"].require(self.beta)
        if self.ratio <= 0:
            raise InputError("the ratio r must be positive")
        if not 1 <= self.batch <= n:
            raise InputError(f"the batch size must be between 1 and n = {n}")
        self.order.validate(n)
        self.schedule.validate(self.epochs)

    def steps_per_epoch(self, n: int) -> int:
        return math.ceil(Fraction(n, self.batch))

    def names(self, n: int) -> dict[str, Real]:
        """The value of each parameter that the method may name."""
        return {"n": n, "T": self.epochs, "beta": self.beta, "r": self.ratio, **self.parameters}

    def hyper(self, arithmetic: Arithmetic[V], eta: V, size: int, n: int, k: int) -> Hyper:
        """The scalars of step `k`, on a batch of `size`, in an epoch whose step is `eta`."""
        number = arithmetic.number
        share = number(Fraction(size, n))
        return Hyper(arithmetic.function("*")(eta, share), share, number(self.beta), number(self.ratio), number(k))


def validate_epochs(epochs: int, constant_steps: bool) -> None:
    if epochs < 1:
        raise InputError("epochs must be at least 1")
    if epochs > (MAX_EPOCHS if constant_steps else MAX_STEPPED_EPOCHS):
        raise TooLarge(f"the limit is {MAX_EPOCHS:,} epochs, and {MAX_STEPPED_EPOCHS:,} with a schedule")
