"""The lower end of the bracket. It always comes from a real function, which the kernel has confirmed."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from flint import arb

from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.proofs.ceiling import Ceiling
from shufflecheck.proofs.instances import judged, problems_from, steepest_game
from shufflecheck.proofs.worst_case import picture
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

_MAX_STEPS = 400


@dataclass(frozen=True)
class Floor:
    ratio: float | None = None
    """Certainly not above the value / bound of a real function."""
    counterexample: str | None = None
    """The text of its file."""
    note: str = ""
    inhabited: bool = False
    """Whether any function of the class was found."""

    @property
    def refutes(self) -> bool:
        return self.counterexample is not None

    def higher(self, other: "Floor") -> "Floor":
        def rank(floor: Floor) -> tuple[bool, bool, float]:
            return floor.refutes, floor.inhabited, -math.inf if floor.ratio is None else floor.ratio

        return max(self, other, key=rank)

    def reaches(self, ceiling: Ceiling, share: float) -> bool:
        """Whether the verdict is known, and a real function comes within this share of the ceiling, if there is one."""
        if ceiling.value is None:
            return self.refutes
        return (self.refutes or ceiling.proves) and (self.ratio or 0) >= share * float(ceiling.value)


def floor_of(instance: Instance) -> Floor:
    figures, setting = instance.comparison, instance.setting
    ratio = None
    if figures.bound > 0:
        ratio = math.nextafter(float((arb(figures.value) / figures.bound).lower()), -math.inf)
        ratio = max(ratio, 0.0) if ratio > -1e-30 else None
    when = f"At t = {setting.values['t']}" if setting.claim.lemma else f"After {setting.T:,} {setting.claim.clock}"
    note = (
        f"{when} a certified function has the value {float(figures.value):.6g}, "
        f"against a bound of {float(figures.bound):.6g}."
    )
    return Floor(ratio, counterexample_text(instance) if instance.refutes else None, note, inhabited=True)


def worst_problems(ceiling: Ceiling) -> Iterator[Problem]:
    """Real problems near the solver's worst case."""
    statement, attempt, setting = ceiling.statement, ceiling.attempt, ceiling.statement.setting
    if statement.claim.game:
        yield from filter(None, [steepest_game(statement)])
        return
    if attempt is None or ceiling.layout is None or ceiling.layout.scheme not in ("chain", "lemma"):
        return
    if ceiling.layout.scheme == "chain" and setting.ticks * statement.steps_per_tick > _MAX_STEPS:
        return
    solution = attempt.solution
    yield from problems_from(picture(attempt, solution.worst), statement, roomy=False)
    if solution.roomy is not None and len(attempt.numeric.identity.blocks) == 1:
        yield from problems_from(picture(attempt, solution.roomy), statement, roomy=True)


def best_of(problems: Iterable[Problem], statement: Statement, enough: float) -> Floor:
    """Stops at a counterexample, or at a value / bound of `enough`."""
    best = Floor()
    for problem in problems:
        for instance in judged(problem, statement):
            best = best.higher(floor_of(instance))
        if best.refutes or (best.ratio or 0) >= enough:
            break
    return best


def searched(statement: Statement, rounds: int, seed: int) -> Floor:
    """What the falsifier finds with the statement's values pinned."""
    from shufflecheck.search.falsify import Pins, search

    setting, claim = statement.setting, statement.claim
    values = {name: value for name, value in setting.values.items() if name not in statement.free}
    constants = {name: values[name] for name in claim.constants if name in values}
    epochs = None if "T" in statement.free else setting.T
    pins = Pins(setting.n, epochs, setting.schedule, setting.plan.beta, setting.plan.ratio, constants)
    with suppress(Unsupported):
        found = search(claim, pins=pins, rounds=rounds, seed=seed)
        if found.instance is not None and not math.isnan(ratio := found.instance.comparison.ratio):
            return Floor(ratio * (1 - 1e-9), found.counterexample, "", True)
    return Floor()
