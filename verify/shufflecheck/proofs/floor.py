"""The lower end of the bracket. It always comes from a real function, which the kernel has confirmed."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from flint import arb

from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.proofs.ceiling import Ceiling
from shufflecheck.proofs.instances import judged, problems_from
from shufflecheck.proofs.worst_case import picture
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported

_MAX_STEPS = 400
_MAX_STEPS_IN_FULL = 16
_FEW_STEPS = 8


@dataclass(frozen=True)
class Floor:
    ratio: float | None = None
    """Certainly not above the value / bound of a real function."""
    instance: Instance | None = None
    """None if no function of the class was found."""

    @property
    def refutes(self) -> bool:
        return self.instance is not None and self.instance.refutes

    def higher(self, other: "Floor") -> "Floor":
        def rank(floor: Floor) -> tuple[bool, bool, float]:
            return floor.refutes, floor.instance is not None, -math.inf if floor.ratio is None else floor.ratio

        return max(self, other, key=rank)

    def reaches(self, ceiling: Ceiling, share: float) -> bool:
        """Whether the verdict is known, and a real function comes within this share of the ceiling, if there is one."""
        if ceiling.value is None:
            return self.refutes
        return (self.refutes or ceiling.proves) and (self.ratio or 0) >= share * float(ceiling.value)


def floor_of(instance: Instance) -> Floor:
    figures = instance.comparison
    ratio = None
    if figures.bound > 0:
        ratio = math.nextafter(float((arb(figures.value) / figures.bound).lower()), -math.inf)
        ratio = max(ratio, 0.0) if ratio > -1e-30 else None
    return Floor(ratio, instance)


def has_picture(ceiling: Ceiling) -> bool:
    """Whether its worst case is that of a run, and one short enough to follow."""
    statement, layout = ceiling.statement, ceiling.layout
    if layout is None or layout.scheme not in ("chain", "lemma"):
        return False
    return layout.scheme == "lemma" or statement.setting.ticks * statement.steps_per_tick <= _MAX_STEPS


def worst_problems(ceiling: Ceiling, *, proved: bool) -> Iterator[Problem]:
    """Real problems near the solver's worst case."""
    statement, attempt, setting = ceiling.statement, ceiling.attempt, ceiling.statement.setting
    if statement.claim.game or attempt is None or ceiling.layout is None or not has_picture(ceiling):
        return
    solution, one_window = attempt.solution, len(attempt.numeric.identity.blocks) == 1
    problems = problems_from(picture(attempt, solution.worst), statement, roomy=False)
    # In a long run, functions of several variables are slow to confirm. They are worth it only if they may refute.
    short = setting.ticks * statement.steps_per_tick <= _MAX_STEPS_IN_FULL or ceiling.layout.scheme == "lemma"
    # With one component, a window with all facts comes next, and its worst case is that of a real function.
    superseded = ceiling.banded or (setting.n == 1 and setting.ticks > _FEW_STEPS and not one_window)
    if (superseded and not proved) or (not short and (proved or not one_window)):
        yield from islice(problems, 1)
        return
    yield from problems
    if solution.roomy is not None and one_window:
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

    setting = statement.setting
    pins = Pins({name: value for name, value in setting.chosen.items() if name not in statement.free}, setting.shape)
    with suppress(Unsupported):
        found = search(statement.claim, pins=pins, rounds=rounds, seed=seed)
        if found.instance is not None:
            return floor_of(found.instance)
    return Floor()
