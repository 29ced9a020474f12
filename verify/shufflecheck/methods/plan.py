"""Everything about a run but the problem."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from shufflecheck.arithmetic import Arithmetic
from shufflecheck.methods.base import Hyper, Method
from shufflecheck.methods.orders import Order
from shufflecheck.methods.schedules import Schedule
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Real

MAX_EPOCHS = 10**12
MAX_STEPPED_EPOCHS = 10**7
"""For whatever goes through the epochs one by one."""


@dataclass(frozen=True)
class Plan:
    method: Method
    order: Order
    schedule: Schedule
    epochs: int
    beta: Real = Fraction(1, 2)
    ratio: Real = Fraction(1)
    batch: int = 1

    def validate(self, n: int, game: bool) -> None:
        if self.method.game != game:
            wanted = "a game" if self.method.game else "a minimisation problem"
            raise InputError(f"method {self.method.name!r} needs {wanted}")
        validate_epochs(self.epochs, self.schedule.constant)
        if not 0 <= self.beta < 1:
            raise InputError("beta must be at least 0 and less than 1")
        if self.ratio <= 0:
            raise InputError("the ratio r must be positive")
        if not 1 <= self.batch <= n:
            raise InputError(f"the batch size must be between 1 and n = {n}")
        self.order.validate(n)
        self.schedule.validate(self.epochs)

    def hyper(self, arithmetic: Arithmetic, eta: Any, size: int, n: int, k: int) -> Hyper:
        """The scalars of step `k`, on a batch of `size`, in an epoch whose step is `eta`."""
        number = arithmetic.number
        share = number(size) / number(n)
        return Hyper(eta * share, share, number(self.beta), number(self.ratio), number(k))


def validate_epochs(epochs: int, constant_steps: bool) -> None:
    if epochs < 1:
        raise InputError("epochs must be at least 1")
    if epochs > (MAX_EPOCHS if constant_steps else MAX_STEPPED_EPOCHS):
        raise TooLarge(f"the limit is {MAX_EPOCHS:,} epochs, and {MAX_STEPPED_EPOCHS:,} with a schedule")
