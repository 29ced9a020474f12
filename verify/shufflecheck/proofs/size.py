"""Refuses a program that is too large, before anything of it is built."""

from bisect import bisect_right

from shufflecheck.kernel.unrolled.problem import SOLUTION_WORDS
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, nodes
from shufflecheck.language.method import WrittenMethod
from shufflecheck.proofs.statement import Epochs
from shufflecheck_problems.errors import TooLarge

MAX_WINDOWS = 10_000
MAX_WORK = 1.5e11
"""Floating-point operations in one step of the solver. All its steps then take a minute or two of one core."""


def _shape(claim: Claim, n: int, epochs: Epochs) -> tuple[int, int]:
    """About how many windows the cheapest layout has, and how many vectors each has in one block."""
    queries = 1
    if isinstance(claim.method, WrittenMethod):
        calls = [node for expr in claim.method.program.expressions() for node in nodes(expr) if isinstance(node, Call)]
        queries = max(sum(call.word in ("grad", "batch_x") for call in calls), 1)
    solution = bool(claim.words & SOLUTION_WORDS)
    windows = 2 if epochs == "all" or claim.lemma else epochs
    if claim.order.permutes:
        return -(-windows // (n if claim.clock == "steps" else 1)), n * (queries + 2 + solution)
    steps = 1 if claim.clock == "steps" else n
    return windows, 3 + steps * (queries + 1 + solution)


def _fits(claim: Claim, n: int, epochs: Epochs) -> bool:
    windows, order = _shape(claim, n, epochs)
    facts = (1 + claim.game) * (6 * order + order**2 / 12 * claim.order.random)
    work = (1 + claim.game) * (6 * facts * order**3 + facts**2 * order**2 / 2)
    return windows <= MAX_WINDOWS and windows * work <= MAX_WORK


def refuse_if_large(claim: Claim, n: int, epochs: Epochs) -> None:
    if n < 10**6 and _fits(claim, n, epochs):
        return
    sizes, horizons = range(1, 400), range(1, MAX_WINDOWS + 2)
    most = bisect_right(sizes, False, key=lambda n: not _fits(claim, n, epochs))
    options = [f"n up to {most} at these epochs"] if most else []
    if epochs != "all":
        longest = bisect_right(horizons, False, key=lambda epochs: n >= 10**6 or not _fits(claim, n, epochs))
        options += [f"up to {longest:,} epochs at this n"] if longest else []
        most = bisect_right(sizes, False, key=lambda n: not _fits(claim, n, "all"))
        options.append("--epochs all, which covers every T" if n <= most else f"n up to {most} with --epochs all")
    windows, order = _shape(claim, n, epochs)
    raise TooLarge(
        f"the program is too large: {windows * (1 + claim.game):,} Gram matrices of order {order:,}. "
        f"What would fit: {'; or '.join(options)}"
    )
