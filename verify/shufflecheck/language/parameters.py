"""The symbols that a claim quantifies over."""

import math
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction

from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real


class Role(Enum):
    SIZE = "a size"
    STEP = "part of the steps"
    METHOD = "part of the method"
    CONSTANT = "a constant of an assumption"
    OWN = "the claim's own"


class Direction(Enum):
    """The side on which a constant stays valid."""

    UPPER = "may grow"
    LOWER = "may shrink"


@dataclass(frozen=True)
class Domain:
    words: str
    low: int = 0
    high: float = math.inf
    has_low: bool = True
    has_high: bool = False
    whole: bool = False

    def __contains__(self, value: Real) -> bool:
        above = value > self.low or (self.has_low and value == self.low)
        below = value < self.high or (self.has_high and value == self.high)
        return above and below and (not self.whole or value == int(value))


COUNT = Domain("a whole number from 1", low=1, whole=True)
POSITIVE = Domain("positive", has_low=False)
NONNEGATIVE = Domain("at least 0")


@dataclass(frozen=True)
class Parameter:
    name: str
    meaning: str
    latex: str
    role: Role
    domain: Domain
    default: Fraction | None = None
    """In units of L**scaling. A constant without one is left free by a proof."""
    scaling: int | None = 0
    """It grows by c**scaling when the functions are multiplied by c and the step is divided by c. None if unknown."""
    direction: Direction | None = None
    degree: int | None = None
    """The power of it in which the assumptions are linear, if a proof can leave it free."""

    def require(self, value: Real) -> None:
        if value not in self.domain:
            raise InputError(f"{self.name} must be {self.domain.words}")


def own_parameter(name: str) -> Parameter:
    return Parameter(name, "a parameter of this claim", name, Role.OWN, NONNEGATIVE, scaling=None)


def _size(name: str, meaning: str, default: int, domain: Domain = COUNT) -> Parameter:
    return Parameter(name, meaning, name, Role.SIZE, domain, Fraction(default))


def _smoothness(name: str, meaning: str, latex: str) -> Parameter:
    return Parameter(name, meaning, latex, Role.CONSTANT, POSITIVE, Fraction(1), 1, Direction.UPPER)


def _growth(name: str, meaning: str, latex: str) -> Parameter:
    return Parameter(name, meaning, latex, Role.CONSTANT, POSITIVE, Fraction(1, 2), 1, Direction.LOWER)


def _magnitude(name: str, meaning: str, latex: str, degree: int, scaling: int = 1) -> Parameter:
    return Parameter(name, meaning, latex, Role.CONSTANT, NONNEGATIVE, None, scaling, Direction.UPPER, degree)


_BELOW_ONE = Domain("at least 0 and less than 1", high=1)
_UP_TO_ONE = Domain("positive and at most 1", high=1, has_low=False, has_high=True)

_ALL = (
    _size("n", "the number of components", 2),
    _size("b", "the number of components in a batch", 1),
    _size("d", "the dimension", 1),
    _smoothness("L", "the smoothness of every component", "L"),
    _smoothness("L_F", "the smoothness of F", "L_F"),
    _growth("mu", "the modulus of strong convexity or strong monotonicity", r"\mu"),
    _growth("mu_pl", "the Polyak–Łojasiewicz (PŁ) constant of F", r"\mu_{PL}"),
    _growth("mu2", "the PŁ constant in y", r"\mu_2"),
    _growth("mu1", "the PŁ constant of Φ", r"\mu_1"),
    Parameter(
        "Theta",
        "how fast the variance may grow with the squared gradient",
        r"\Theta",
        Role.CONSTANT,
        NONNEGATIVE,
        Fraction(0),
        direction=Direction.UPPER,
    ),
    _magnitude("Delta", "a bound on the start's gap to the least value", r"\Delta", 1),
    _magnitude("V0", "a bound on the start's potential", "V_0", 1),
    _magnitude("g0", "a bound on the norm of the gradient at the start", "g_0", 2),
    _magnitude("R", "a bound on the distance from the start to the solution", "R", 2, scaling=0),
    _magnitude("G", "a bound on the norm of every component's gradient", "G", 2),
    _magnitude("sigma", "the noise of the gradients", r"\sigma", 2),
    _magnitude("tau", "the noise of each block of the gradients", r"\tau", 2),
    _magnitude("sigma_star", "the noise of the gradients at the solution", r"\sigma_\star", 2),
    Parameter("beta", "the momentum", r"\beta", Role.METHOD, _BELOW_ONE, Fraction(1, 2)),
    Parameter("lam", "the offset of the diminishing schedule", r"\lambda", Role.STEP, NONNEGATIVE, Fraction(1)),
    Parameter("rho", "the total decay of the exponential schedule", r"\rho", Role.STEP, _UP_TO_ONE, Fraction(1, 10)),
    _size("T", "the number of ticks of the clock", 100),
    _size("t", "the tick that a lemma speaks of", 0, Domain("a whole number from 0", whole=True)),
    Parameter("r", "y's step over x's", "r", Role.METHOD, POSITIVE, Fraction(1)),
    Parameter("eta", "the epoch step, or the first of them", r"\eta", Role.STEP, POSITIVE, Fraction(1), -1),
)
PARAMETERS = {parameter.name: parameter for parameter in _ALL}
"""In the order in which values are chosen: what a requirement usually limits comes after what limits it."""
