"""The lower end of the bracket. It comes from the falsifier, so always from a real function."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from flint import arb

from shufflecheck.proofs.ceiling import Ceiling, find_ceiling
from shufflecheck.proofs.interpolate import interpolated, steepest_game
from shufflecheck.proofs.size import work
from shufflecheck.proofs.statement import Statement
from shufflecheck.search.falsify import Pins, search
from shufflecheck.search.rounding import best_instance
from shufflecheck.search.summary import refuted
from shufflecheck_problems.piecewise import Piecewise

CLOSED = 0.995
"""A function that comes this near the ceiling ends the search."""
_MAX_START_STEPS = 400
_MAX_PATHS = 64
_LONG_RUNS = (8, 32)


@dataclass(frozen=True)
class Floor:
    ratio: float | None = None
    counterexample: str | None = None
    """The text of its file."""
    note: str = ""

    @property
    def refutes(self) -> bool:
        return self.counterexample is not None

    def higher(self, other: "Floor") -> "Floor":
        return max(self, other, key=lambda floor: (floor.refutes, -1 if floor.ratio is None else floor.ratio))


def _searched(statement: Statement, starts: list[Piecewise], rounds: int, seed: int) -> Floor:
    values, claim = statement.values, statement.claim
    constants = {name: values[name] for name in claim.constants if name in values}
    epochs = None if statement.epochs == "all" else statement.epochs
    pinned = {"n": statement.n, "T": epochs, "eta": statement.schedule.eta, "beta": values["beta"], "r": values["r"]}
    pins = Pins(
        {k: v for k, v in (pinned | constants).items() if v is not None and k in claim.parameters}, statement.schedule
    )
    instances = [best_instance(claim, pins, start) for start in starts]
    instances += [search(claim, pins=pins, rounds=rounds, seed=seed).instance] if rounds else []
    instance = max(filter(None, instances), key=lambda one: (one.refutes, one.comparison.ratio), default=None)
    if instance is None or math.isnan(ratio := instance.comparison.ratio):
        return Floor()
    figures = instance.comparison
    if figures.bound > 0:
        ratio = max(float((arb(figures.value) / figures.bound).lower()), 0.0)
    note = (
        f"After {instance.setting.plan.epochs:,} epochs a certified function has the value "
        f"{float(figures.value):.6g}, against a bound of {float(figures.bound):.6g}."
    )
    return Floor(ratio, refuted(claim, instance, 0).counterexample if instance.refutes else None, note)


def _starts(ceiling: Ceiling) -> Iterator[Piecewise]:
    statement, n = ceiling.statement, ceiling.statement.n
    if statement.claim.game and (game := steepest_game(statement)):
        yield game
    if not (ceiling.program and ceiling.solution) or n * statement.horizon > _MAX_START_STEPS:
        return
    if (start := interpolated(ceiling.program, ceiling.solution)) is None:
        return
    epochs = statement.horizon
    paths = {"so": math.factorial(n), "rr": math.factorial(n) ** epochs, "iid": n ** (n * epochs)}
    paths["flip-flop"] = paths["rr"]
    if paths.get(statement.claim.order.name, 1) <= _MAX_PATHS:
        yield start
    else:
        # An exact expectation would need every path. With equal components there is only one.
        slopes = [sum(column) / n for column in zip(*start.slopes, strict=True)]
        yield Piecewise([slopes], [sum(start.offsets) / n], 0, knots=start.knots, counts=[n], name=start.name)


def find_floor(ceiling: Ceiling, *, seed: int = 0, rounds: int | None = None) -> Floor:
    """Judges the solver's worst case as a function. While a gap is left, the falsifier then searches for
    `rounds`: by default once through its kinds of instance, and twice if the claim may be false."""
    statement, best = ceiling.statement, Floor()
    if statement.epochs == "all":
        runs = [replace(statement, epochs=epochs) for epochs in _LONG_RUNS]
        finite = [find_ceiling(run, 1) for run in runs if work(run) < 5e8 and not run.unmet()]
    else:
        finite = [ceiling]
    for one in finite:
        if starts := list(_starts(one)):
            best = best.higher(_searched(one.statement, starts, 0, seed))
    reach = math.inf if ceiling.value is None else float(ceiling.value)
    if rounds == 0 or best.refutes or ((best.ratio or 0) >= CLOSED * reach and reach < 1.0001):
        return best
    rounds = rounds or 16 * (1 if ceiling.proves else 2)
    return best.higher(_searched(statement, [], rounds, seed))
