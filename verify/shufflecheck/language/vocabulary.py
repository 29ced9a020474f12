"""What the names of one claim mean."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from shufflecheck.language.expr import Expr, Shape
from shufflecheck.language.lets import Let, takes_arguments
from shufflecheck.language.syntax import Known
from shufflecheck.language.words import FUNCTIONS, ORACLES, SERIES, Place


class Part(Enum):
    """The part of a claim that is being read."""

    REQUIRE = "a requirement"
    CLAIM = "the quantity or the bound"
    ASSUME = "an assumption"
    START = "a method's start"
    STEP = "a method's step"
    END_EPOCH = "the end of a method's epoch"

    @property
    def in_method(self) -> bool:
        return self in (Part.START, Part.STEP, Part.END_EPOCH)

    def admits(self, place: Place) -> bool:
        match place:
            case Place.ANYWHERE:
                return True
            case Place.PROBLEM:
                return self is not Part.REQUIRE
            case Place.RUN:
                return self in (Part.CLAIM, Part.ASSUME)
            case Place.STEP:
                return self is Part.STEP


@dataclass(frozen=True)
class Slot:
    """Part of a method's state: an iterate, a buffer, or a table with one entry for each component."""

    name: str
    shape: Shape
    table: bool = False


def iterates(game: bool) -> tuple[Slot, ...]:
    if game:
        return Slot("x", Shape.PRIMAL), Slot("y", Shape.DUAL)
    return (Slot("w", Shape.PRIMAL),)


@dataclass(frozen=True)
class Vocabulary:
    game: bool
    symbols: frozenset[str] | None
    """The parameters that may be named. None admits any name, for a method that no claim holds yet."""
    slots: tuple[Slot, ...] = ()
    lets: Mapping[str, Let] = field(default_factory=dict)
    assumed: frozenset[str] = frozenset()
    schedule: str = "constant"
    clock: str = "epochs"
    batch: Expr | None = None
    version: int = 2
    used: set[str] = field(default_factory=set)
    """The lets that have been read so far."""
    step_indices: set[Expr] = field(default_factory=set)
    """Those of each eta(...) and lr(...) that has been read so far. With a constant schedule they leave no trace."""

    @property
    def known(self) -> Known:
        return known_names(
            self.symbols or frozenset(),
            {name: takes_arguments(let) for name, let in self.lets.items()},
            [slot.name for slot in self.slots],
        )


def known_names(symbols: frozenset[str], lets: Mapping[str, bool], slots: Iterable[str]) -> Known:
    """`lets` tells for each let whether it takes arguments."""
    words = {word.typed: bool(word.arguments) for word in (*FUNCTIONS, *ORACLES)}
    words |= dict.fromkeys((*SERIES, "lr", "max", "min", "ln", "abs", "cbrt"), True) | dict.fromkeys("tdb", False)
    takes = words | dict.fromkeys(symbols, False) | dict(lets)
    functions = {name for name in takes if takes[name]} | (set(slots) - set(lets))
    return Known(frozenset(name for name in takes if not takes[name]), frozenset(functions))


NOT_IN_THE_LANGUAGE = {
    "randomness inside a method is not supported: only the order is random": (
        ["random", "rand", "randn", "normal", "uniform", "bernoulli", "Bernoulli", "coin", "sample"]
    ),
    "high-probability bounds are not supported: a claim bounds an expectation": (
        ["P", "Pr", "Prob", "Probability", "probability", "confidence", "high_probability"]
    ),
    "lower bounds are not supported: a claim says that every function of its class stays below a bound": (
        ["lower", "lower_bound", "lower-bound", "at_least"]
    ),
    "several workers are not supported": ["workers", "clients", "nodes", "machines", "local_steps"],
    "a different L for each component is not supported: use the largest, L": [
        "L_i",
        "L_j",
        "Li",
        "Lj",
        "L_bar",
        "L_mean",
    ],
}
"""Why some things that papers speak of cannot be stated, with the names that users try for them."""


def refusal(name: str) -> str | None:
    return next((reason for reason, names in NOT_IN_THE_LANGUAGE.items() if name in names), None)
