"""Realistic bugs in the methods, and whether the implementation check catches them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from shufflecheck.conformance import specimens
from shufflecheck.conformance.check import check_implementation
from shufflecheck.conformance.result import Conformance
from shufflecheck.execution import Cell
from shufflecheck_reports.schema import Section, Table, Text

LOOPS: dict[str, tuple[Callable[..., Any], str]] = {
    "smg": (specimens.smg, "rr"),
    "ssmg": (specimens.ssmg, "so"),
    "adam": (specimens.adam, "rr"),
    "sgda": (specimens.sgda, "rr"),
    "alt-sgda": (specimens.alt_sgda, "rr"),
}
"""For each method, a loop and the order that it claims."""


class Bug(NamedTuple):
    method: str
    name: str
    description: str

    def check(self, **options: Any) -> Conformance:
        loop, order = LOOPS[self.method]
        return check_implementation(partial(loop, bug=self.name), self.method, order=order, **options)


BUGS = (
    Bug("smg", "momentum inside the epoch", "The momentum is updated inside the epoch"),
    Bug("smg", "step without 1/n", "The step lacks its 1/n"),
    Bug("smg", "mean without 1/n", "The epoch's mean gradient lacks its 1/n"),
    Bug("smg", "mean never reset", "The epoch's mean gradient is never reset"),
    Bug("smg", "mean of directions", "The momentum is the mean of the directions, not of the gradients"),
    Bug("smg", "buffers aliased", "m and v are one array, so resetting v clears m"),
    Bug("smg", "weights swapped", "β and 1 − β are swapped"),
    Bug("smg", "stale gradient", "The gradient is one step stale"),
    Bug("smg", "schedule late", "The schedule runs one epoch late"),
    Bug(
        "smg", "short batch at full weight", "A short last batch counts as a full one, so the epoch's weights exceed 1"
    ),
    Bug("smg", "last batch dropped", "A short last batch is dropped"),
    Bug("smg", "last component skipped", "Each epoch skips its last component"),
    Bug("smg", "never redrawn", "The permutation is never redrawn"),
    Bug("smg", "shuffled too late", "The shuffle comes after the epoch, so the first is in file order"),
    Bug("smg", "with replacement", "Components are drawn with replacement"),
    Bug("smg", "rotated", "The permutation is rotated, not redrawn"),
    Bug("smg", "fixed batches", "The batches are reshuffled, but their members never change"),
    Bug("smg", "naive shuffle", "The shuffle swaps each place with any place, which is biased"),
    Bug("smg", "cyclic shuffle", "The shuffle is off by one, and draws only cycles"),
    Bug("ssmg", "redrawn", "The single permutation is redrawn"),
    Bug("ssmg", "momentum reset", "The momentum is reset in each epoch"),
    Bug("ssmg", "momentum starts at g", "The momentum starts at the first gradient, not at 0"),
    Bug("ssmg", "undamped", "The gradient lacks its 1 − β"),
    Bug("adam", "no bias correction", "There is no bias correction"),
    Bug("adam", "count restarts", "The bias correction's count restarts in each epoch"),
    Bug("adam", "epsilon under the root", "ε is under the square root"),
    Bug("sgda", "ascent flipped", "The ascent's sign is flipped"),
    Bug("sgda", "timescales swapped", "x takes the large step, and y the small one"),
    Bug("sgda", "alternates", "y's gradient is taken at the new x"),
    Bug("alt-sgda", "old x", "y's gradient is taken at the old x"),
    Bug("alt-sgda", "two components", "x and y use different components in one step"),
)


def bugs_section() -> Section:
    results = [bug.check() for bug in BUGS]
    controls = [Bug(method, "", "").check(draws=2000) for method in LOOPS]
    rows: list[list[str | int | float | None]] = []
    for bug, result in zip(BUGS, results, strict=True):
        found = result.difference
        if found is None:
            rows.append([bug.method, bug.description, "no", None, None])
        else:
            rows.append([bug.method, bug.description, "yes", found.kind, found.place])
    caught = sum(not result for result in results)
    accepted = sum(bool(result) for result in controls)
    summary = (
        f"The implementation check catches {caught} of {len(BUGS)} bugs, each planted in a NumPy training "
        f"loop, and accepts {accepted} of the {len(controls)} loops without them. It compares every step "
        "with the method's definition, and the components visited with the order that the loop claims."
    )
    table = Table(columns=["method", "bug", "caught", "seen in", "first differs"], rows=rows)
    return Section(
        title="Planted bugs, and whether the implementation check catches them", blocks=[Text(text=summary), table]
    )


def bugs_cell() -> Cell[Section]:
    return Cell("bugs in the methods", bugs_section, Section, "bugs in the methods")
