"""How large a program would be, known before it is built."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import replace
from typing import TYPE_CHECKING

from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import TooLarge

if TYPE_CHECKING:
    from shufflecheck.proofs.statement import Statement

MAX_WINDOWS = 5_000
MAX_WORK = 8e10
"""In the units of `work`: a minute or two of one core."""
MAX_WIDE_ORDER = 26
"""Every two points of a window are tied together, so a wide one is also dense."""


def _order(statement: Statement, span: int) -> int:
    """About how many vectors a window of `span` epochs has in each block."""
    claim, n = statement.claim, statement.n
    queries = len(formulas(claim.method).queries)
    families = 2 if {"convex", "strongly-convex"} & set(claim.assume) else 1
    fresh = 0 if statement.keeps_order else span - 1
    buffers = len(claim.method.slots) - len(claim.method.iterates)
    each_epoch = (queries + 1) * n - 1 + claim.game
    return families * (n + fresh * (n - 1)) + buffers + claim.game + span * each_epoch


def _windows(statement: Statement, span: int) -> int:
    return 2 if statement.epochs == "all" else max(1, -(-statement.epochs_run // span))


def work(statement: Statement, span: int = 1) -> int:
    """The cost of one of the solver's steps: each matrix has m entries, and is factored in about m³."""
    order = _order(statement, span)
    entries = order * (order + 1) // 2
    return _windows(statement, span) * len(statement.claim.method.iterates) * (entries + 150) ** 3


def fits(statement: Statement, span: int = 1) -> bool:
    return _windows(statement, span) <= MAX_WINDOWS and work(statement, span) <= MAX_WORK


def widest_span(statement: Statement, budget: float) -> int:
    """The most epochs that one window can hold within the budget."""
    spans = range(1, 1 if statement.epochs == "all" else min(statement.epochs_run, 40) + 1)
    narrow = (span for span in spans if _order(statement, span) <= MAX_WIDE_ORDER)
    return max((span for span in narrow if work(statement, span) <= budget), default=1)


def refuse_if_large(statement: Statement, span: int = 1) -> None:
    if fits(statement, span):
        return
    n = bisect_right(range(1, 200), False, key=lambda n: not fits(replace(statement, n=n)))
    epochs = range(1, MAX_WINDOWS + 2)
    horizon = bisect_right(epochs, False, key=lambda epochs: not fits(replace(statement, epochs=epochs)))
    options = [f"n up to {n} at these epochs"] if n else []
    options += [f"up to {horizon:,} epochs at this n"] if horizon and statement.epochs != "all" else []
    if fits(replace(statement, epochs="all")):
        options.append("--epochs all, which covers every T")
    elif statement.epochs != "all":
        n = bisect_right(range(1, 200), False, key=lambda n: not fits(replace(statement, n=n, epochs="all")))
        options.append(f"n up to {n} with --epochs all")
    matrices = _windows(statement, span) * len(statement.claim.method.iterates)
    raise TooLarge(
        f"the program is too large: {matrices:,} Gram matrices of order {_order(statement, span):,}. "
        f"What would fit: {'; or '.join(options)}"
    )
