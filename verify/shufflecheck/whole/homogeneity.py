"""Finds that a system keeps its form when one symbol, such as L, is scaled. The search then sets that symbol to 1.

Nothing is trusted here: the powers that are found go into the solution, and the kernel checks it for every L."""

from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq

from shufflecheck.kernel.whole.ratio import Ratio, polynomial_terms
from shufflecheck.kernel.whole.system import KNOWN, System
from shufflecheck.whole.elimination import Elimination

Key: TypeAlias = tuple[str, ...]
_ONE: Key = ()


@dataclass(frozen=True)
class Weights:
    """Powers of the pivot. Entry (a, b) of an inequality has the power `factors` + `rows`[a] + `rows`[b]."""

    symbols: dict[str, int]
    unknowns: dict[str, int]
    rows: dict[str, list[int]]
    factors: dict[str, int]


def weights(system: System, pivot: str, scalable: set[str]) -> Weights | None:
    """Where the symbols that are not `scalable` stay as they are."""
    elimination: Elimination[Key, fmpq] = Elimination(_ONE)
    equations: list[dict[Key, fmpq]] = [{("symbol", pivot): fmpq(1), _ONE: fmpq(-1)}, {("unknown", KNOWN): fmpq(1)}]
    known: dict[Ratio, dict[Key, fmpq]] = {}

    def difference(first: dict[str, int], second: dict[str, int]) -> dict[Key, fmpq]:
        return {("symbol", name): fmpq(first.get(name, 0) - second.get(name, 0)) for name in scalable | {pivot}}

    def power(ratio: Ratio) -> dict[Key, fmpq]:
        if ratio not in known:
            top, bottom = ([powers for powers, _ in polynomial_terms(part)] for part in (ratio.top, ratio.bottom))
            equations.extend(difference(other, terms[0]) for terms in (top, bottom) for other in terms[1:])
            known[ratio] = difference(top[0], bottom[0])
        return known[ratio]

    for condition in system.region.conditions if scalable else ():
        if condition.value:
            power(condition.value)
    for inequality in system.inequalities:
        equations.append({("row", inequality.name, "0"): fmpq(1)})
        for (row, column), entry in inequality.entries.items():
            sides: dict[Key, fmpq] = {("factor", inequality.name): fmpq(-1)}
            sides["row", inequality.name, str(row)] = fmpq(-1)
            sides["row", inequality.name, str(column)] = fmpq(-1 - (row == column))
            equations += [{**power(c), **sides, ("unknown", name): fmpq(1)} for name, c in entry.items() if c]
    for equation in equations:
        if not elimination.add(equation, lambda keys: max(keys, key=lambda key: (key[0] != "symbol", key))):
            return None
    values = {key: combination.get(_ONE, fmpq(0)) for key, combination in elimination.solved.items()}
    # With scalable symbols only a choice of units is asked for, and there a fractional power may be rounded.
    if not scalable and any(value.q != 1 for value in values.values()):
        return None

    def value(*key: str) -> int:
        return int(values.get(key, fmpq(0)).floor())

    return Weights(
        {name: value("symbol", name) for name in scalable},
        {name: value("unknown", name) for name in system.unknowns},
        {old.name: [value("row", old.name, str(row)) for row in range(len(old.rows))] for old in system.inequalities},
        {old.name: value("factor", old.name) for old in system.inequalities},
    )
