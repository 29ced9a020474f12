"""Which layouts to try for a statement, the cheapest first, and what each would cost."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations

from shufflecheck.kernel.gram.linear import Basis, Vector
from shufflecheck.kernel.unrolled.check import Identity
from shufflecheck.kernel.unrolled.expansion import Expander
from shufflecheck.kernel.unrolled.expressions import is_moment, over_components
from shufflecheck.kernel.unrolled.functions import Wanted
from shufflecheck.kernel.unrolled.identities import goals, identity
from shufflecheck.kernel.unrolled.problem import SOLUTION_WORDS
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.expr import Call, Name, Series, free_names, nodes, substitute
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import round_down

_MAX_SINGLE_WINDOW = 130
"""The steps of the longest window that is tried."""


def window_work(facts: float, order: float, blocks: int = 1) -> float:
    """About how many floating-point operations a window takes in one step of the solver."""
    return 1e6 + blocks * (6 * facts * order**3 + facts**2 * order**2 / 2) + facts**3 / 3


@dataclass(frozen=True)
class Candidate:
    layout: Layout
    identities: dict[str, Identity]
    """By the name of the goal."""
    banded: bool = False
    """If so, two samples of a function are tied together only if one follows the other in the run, or is the first or
    the last. Most proofs use no other facts."""

    @property
    def work(self) -> float:
        """About how many floating-point operations one step of the solver takes."""
        total = 0.0
        for own in self.identities.values():
            across = 2 * (len(own.equations) + len(own.inequalities)) / len(own.blocks)
            costs = {window: self._work(window, across) for window in {block.window for block in own.blocks}}
            total += sum(costs[block.window] for block in own.blocks)
        return total

    def _work(self, window: Window, across: float) -> float:
        blocks = len(window.space.blocks)
        order = len(window.space.basis) / blocks
        counts = [len(function.samples) for function in window.problem.functions]
        facts = across + sum(count * (min(count, 6) if self.banded else count) for count in counts)
        facts += sum(len(draw.members) * order * blocks / 3 for draw in window.problem.draws if draw.shuffled)
        return window_work(facts, order, blocks)

    def wanted(self, own: Identity) -> Wanted:
        left_out = set()
        for window in {block.window for block in own.blocks} if self.banded else ():
            for function in window.problem.functions:
                inner = list(enumerate(function.samples))[1:-1]
                pairs = ((a, b) for (i, a), (j, b) in permutations(inner, 2) if abs(i - j) > 1)
                left_out |= {f"[{function.name}; {a}; {b}]" for a, b in pairs}
        return lambda name: name[name.find("[") :] not in left_out


def _needs_minimiser(statement: Statement) -> bool:
    """A solution that nothing is known of only makes the program larger."""
    claim = statement.claim
    if not claim.words & SOLUTION_WORDS:
        return False
    sides = [side for inequality in claim.written_out for side in (inequality.small, inequality.large)]
    words = statement.program.words.union(claim.quantity.words, claim.bound.words, *(side.words for side in sides))
    known = claim.names | (set(claim.constants) - statement.free)
    return bool(words & SOLUTION_WORDS or known & {"R", "sigma_star"} or "mu" in claim.constants)


def _has_origin(vector: Vector) -> bool:
    return any(Basis("w", block) in vector.terms for block in (0, 1))


def _depends_on_origin(own: Identity) -> bool:
    for spread in (own.bound, own.quantity, *own.inequalities.values()):
        if any(_has_origin(vector) for _, form in spread.pieces for pair in form.products for vector in pair):
            return True
    for window in {block.window for block in own.blocks}:
        first = window.problem.points[0].vector.block(0)
        if any(_has_origin(point.vector.block(0) - first) for point in window.problem.points):
            return True
    return False


def candidate(statement: Statement, layout: Layout) -> Candidate:
    """Raises `Unsupported` or `TooLarge` if the layout does not suit the statement."""
    identities = {goal.name: identity(goal, statement) for goal in goals(statement, layout)}
    linked = [own for own in identities.values() if own.equations]
    if not layout.origin and any(map(_depends_on_origin, linked)):
        return candidate(statement, replace(layout, origin=True))
    return Candidate(layout, identities)


def _means(statement: Statement, word: str) -> bool:
    """Whether this function is taken of a mean."""
    calls = (node for node in nodes(statement.claim.quantity.expr) if isinstance(node, Call) and node.word == word)
    return any(isinstance(call.arguments[0], Series | Call) for call in calls)


def _chains(statement: Statement, base: Layout) -> Iterator[Layout]:
    periods = max(-(-statement.setting.ticks * statement.steps_per_tick // statement.period), 1)
    yield replace(base, jensen=True)
    spans = [span for span in (2, 4, 8, 16) if span <= periods / 2 and span * statement.period <= _MAX_SINGLE_WINDOW]
    if (periods > 1 or _means(statement, "F")) and periods * statement.period <= _MAX_SINGLE_WINDOW:
        yield replace(base, span=periods, jensen=_means(statement, "psi"))
    yield from (replace(base, span=span, jensen=True) for span in spans)


def _ratios(statement: Statement) -> list[Fraction]:
    """Each q for which the bound has a term in qᵀ, the least first."""
    bound = substitute(statement.claim.bound.expr, {"t": Name("T")})
    with suppress(Unsupported):
        terms = Expander(statement, statement.free)(bound).terms
        return sorted({monomial.base for monomial in terms} - {1})
    return []


def _inductions(statement: Statement, base: Layout) -> Iterator[Layout]:
    claim, base = statement.claim, replace(base, jensen=True)
    series = [node for side in (claim.quantity, claim.bound) for node in nodes(side.expr) if isinstance(node, Series)]
    if any(free_names(one.last) & {"T", "t"} and any(map(is_moment, nodes(one.body))) for one in series):
        yield replace(base, scheme="mean")
        return
    ratios = _ratios(statement)
    yield from (replace(base, scheme="geometric", ratios=(ratio,)) for ratio in ratios[:3])
    yield from (replace(base, scheme="geometric", ratios=(ratio**2, ratio)) for ratio in ratios[:1] if ratio < 1)
    if ratios:
        return
    yield replace(base, scheme="harmonic")
    yield replace(base, scheme="geometric", ratios=(Fraction(1),))
    # A bound that does not fade can still need a contraction, to keep the noise from piling up.
    values = statement.setting.values
    for name in {"mu", "mu_pl", "mu1"} & set(claim.constants):
        per_tick = float(statement.step_size(1)) * statement.steps_per_tick * float(values[name] / values.get("r", 1))
        yield replace(base, scheme="geometric", ratios=(1 - round_down(min(per_tick, 1) / 2, 3),))


def layouts(statement: Statement) -> Iterator[Layout]:
    claim = statement.claim
    base = Layout(minimiser=_needs_minimiser(statement), cases=True)
    sides = [node for side in (claim.quantity, claim.bound) for node in nodes(side.expr)]
    extremal = any(isinstance(node, Series) and node.word in ("Min", "Max") and over_components(node) for node in sides)
    may_enumerate = extremal or (claim.order.random and statement.setting.n > 1)
    bases = [base, replace(base, enumerated=True)] if may_enumerate else [base]
    if claim.lemma:
        yield from (replace(one, scheme="lemma") for one in bases)
    for one in bases:
        yield from _inductions(statement, one) if "T" in statement.free else _chains(statement, one)
