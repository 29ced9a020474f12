"""How windows are put together, so that their blocks cover a whole run.

Write Uₜ for an entry of the link after t ticks. Each scheme gives blocks, and equations between their links that
hold because a sum telescopes. A proof's multipliers for those equations are the coefficients of a potential function.

chain      One block for each window of one run. Each link is the same in the two windows that meet there.
lemma      One window, from an unknown state. If nothing changes with time, it stands for every t.
mean       With one weight ω: ωU₀ + Σ ω(Uₜ₊₁ − Uₜ) = ωU_T, over t = 0, …, T − 1.
geometric  With a ratio q: qᵀ⁻¹U₁ + Σ qᵀ⁻¹⁻ᵗ(Uₜ₊₁ − qUₜ) = U_T, over t = 1, …, T − 1.
           With two ratios, one potential that falls quickly can be fed by another that falls slowly.
harmonic   U₁/T + Σ (t/T)(Uₜ₊₁ − Uₜ) + Σ Uₜ₊₁/T = U_T and U₁/T + Σ (Uₜ₊₁ − Uₜ)/T = U_T/T, over t = 1, …, T − 1.

The last three hold for every T. The last two start after one tick, since a bound need not hold at T = 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from flint import fmpq

from shufflecheck.kernel.gram.linear import ONE, Form
from shufflecheck.kernel.unrolled.check import Block, Spread
from shufflecheck.kernel.unrolled.expressions import moves_with, steps_of
from shufflecheck.kernel.unrolled.monomials import HORIZON, NO_FACTOR, Monomial, Polynomial, constant, exact, single
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.kernel.unrolled.window import Boundary, Window, weaker
from shufflecheck.language.expr import Expr, Name, Series, apply, free_names, number, substitute
from shufflecheck.language.orders import Law, OrderKind
from shufflecheck_problems.errors import TooLarge, Unsupported

MAX_WINDOWS = 20_000
_WHOLE = single(NO_FACTOR)

_Link: TypeAlias = tuple[Block, fmpq, dict[str, Form]]
"""A block, a factor, and a link of the block's window."""
Placement: TypeAlias = tuple[list[tuple[Block, Form]], Monomial]
"""Forms in blocks, and what a reading must be multiplied by to equal their sum."""


@dataclass
class Scheme:
    blocks: list[Block]
    place: Callable[[Expr], Placement]
    equations: dict[str, Spread] = field(default_factory=dict)
    start: Window | None = None
    """In a scheme for every T, the window that starts the run."""

    def equate(self, name: str, links: Sequence[_Link]) -> None:
        """Σ factor·link = 0, for each entry that all these links have."""
        for entry in links[0][2]:
            if all(entry in link for _, _, link in links):
                pieces = [
                    (block, link[entry] if factor == 1 else link[entry] * factor) for block, factor, link in links
                ]
                self.equations[f"{name}: {entry}"] = Spread(pieces)


def chain(statement: Statement, layout: Layout, last: int) -> Scheme:
    """The first `last` steps."""
    length, law, per_epoch = layout.span * statement.period, statement.claim.order.law, statement.steps_per_epoch
    starts = range(0, max(last, 1), length)
    if len(starts) > MAX_WINDOWS:
        raise TooLarge(f"the program is too large: it has more than {MAX_WINDOWS:,} windows")
    blocks: list[Block] = []
    scheme = Scheme(blocks, lambda reading: _in_chain(reading, blocks, length, statement))
    boundary: Boundary | None = None
    kind: tuple[Boundary | None, list[Law]] | None = None
    first_link: dict[str, Form] = {}
    link_before: dict[str, Form] = {}
    for start in starts:
        steps = range(start, min(start + length, last))
        laws = [law(step // per_epoch + 1) for step in steps]
        # A window that is like the one before has the same unknowns and the same facts, and is not run again.
        if not statement.autonomous or kind != (boundary, laws):
            kind, window = (boundary, laws), Window(statement, layout, steps, law, boundary)
            first_link = {} if boundary is None else {name: -form for name, form in window.first_link(boundary).items()}
            last_link = None
        blocks.append(Block(f"from step {start}", window, _WHOLE))
        if start:
            scheme.equate(f"after step {start}", [(blocks[-1], ONE, first_link), (blocks[-2], ONE, link_before)])
        if steps.stop < last:
            boundary = window.boundary
            link_before = last_link = last_link or window.last_link(boundary)
    return scheme


def _in_chain(reading: Expr, blocks: list[Block], length: int, statement: Statement) -> Placement:
    earliest, _ = steps_of(reading, statement) or (0, 0)
    index = min(max(earliest, 0) // length, len(blocks) - 1)
    window = blocks[index].window
    return [(blocks[index], window.read(reading, index * length - window.steps.start))], NO_FACTOR


def _steady_law(order: OrderKind) -> Callable[[int], Law]:
    """A law that covers every epoch, wherever it lies in the run."""
    if order.cycle == (Law.REPEAT,) and len(order.opening) == 1:
        return lambda _: Law.REPEAT
    if len(order.laws) == 1:
        return order.law
    if order.permutes:
        return lambda _: Law.ADVERSARY
    raise Unsupported(f"no one law covers every epoch of the order {order.name!r}")


def _steady_boundary(statement: Statement, layout: Layout, start: Window) -> Boundary:
    """What is known at the end of `start`, and after any number of periods more."""
    if not statement.autonomous:
        raise Unsupported("the method or its steps change with time, so no one inequality covers every tick")
    period, law, boundary = range(statement.period), _steady_law(statement.claim.order), start.boundary
    for _ in range(3 * len(boundary) + 1):
        following = weaker(boundary, Window(statement, layout, period, law, boundary).boundary)
        if following == boundary:
            return boundary
        boundary = following
    raise Unsupported("the buffers of the method grow apart from its iterate")


def lemma(statement: Statement, layout: Layout, first: int | None, last: int) -> Scheme:
    """Up to the step `last`, from the period that holds the step `first`. If that is None, from any period."""
    order, period = statement.claim.order, statement.period
    start = Window(statement, layout, range(0), order.law, None)
    if first is None:
        window = Window(statement, layout, range(last), _steady_law(order), _steady_boundary(statement, layout, start))
    else:
        boundary, begin = start.boundary, first // period * period
        for step in range(0, begin, period):
            boundary = Window(statement, layout, range(step, step + period), order.law, boundary).boundary
        window = Window(statement, layout, range(begin, last), order.law, boundary)
    block = Block("from any state", window, _WHOLE)
    return Scheme([block], lambda reading: ([(block, window.read(reading))], NO_FACTOR))


class _Induction:
    """Three windows: the start of the run, a tick from any state, and the end, which has no steps."""

    def __init__(self, statement: Statement, layout: Layout) -> None:
        if statement.period != statement.steps_per_tick:
            raise Unsupported("with the clock 'steps', T may end inside an epoch: give a number of steps")
        self._statement, order, tick = statement, statement.claim.order, range(statement.period)
        self.first = Window(statement, layout, range(0) if layout.scheme == "mean" else tick, order.law, None)
        boundary = _steady_boundary(statement, layout, self.first)
        self.middle = Window(statement, layout, tick, _steady_law(order), boundary)
        self.last = Window(statement, layout, range(0), _steady_law(order), boundary)
        self._opening, self._closing = self.first.last_link(boundary), self.last.first_link(boundary)
        self.before, self.after = self.middle.first_link(boundary), self.middle.last_link(boundary)

    def telescope(self, starts: list[Block], ticks: list[Block], end: Block, ratio: fmpq = ONE) -> list[_Link]:
        """The start, plus the rise in each tick, less the end. Blocks in one list are added up."""
        links = [(block, -ratio, self.before) for block in ticks] + [(block, ONE, self.after) for block in ticks]
        return [*links, *((block, ONE, self._opening) for block in starts), (end, -ONE, self._closing)]

    def scheme(
        self, starts: list[Block], ticks: list[Block], ends: list[Block], mean_weight: Monomial | None
    ) -> Scheme:
        """The weights of `starts` add up to one term, and the first of `ends` has one."""
        [(at_start, size)] = sum((block.weight for block in starts), Polynomial()).terms.items()
        [at_end] = ends[0].weight.terms

        def place(reading: Expr) -> Placement:
            if "T" not in free_names(reading):
                form = self.first.read(reading) / size
                return [(block, form) for block in starts], at_start
            if moves_with(reading, "T", self._statement):
                return [(ends[0], self.last.read(substitute(reading, {"T": number(0)})))], at_end
            if mean_weight is not None and (term := _first_of_every_tick(reading, self._statement)) is not None:
                return [(ticks[0], self.middle.read(term))], mean_weight
            raise Unsupported(
                "for every T, a term must speak of the start, of the end, or of each tick in the same way"
            )

        return Scheme([*starts, *ticks, *ends], place, start=self.first)


def mean(statement: Statement, layout: Layout, weight: Monomial) -> Scheme:
    run = _Induction(statement, layout)
    start, end = Block("start", run.first, single(weight)), Block("end", run.last, single(weight))
    ticks = Block("ticks", run.middle, single(weight * HORIZON))
    scheme = run.scheme([start], [ticks], [end], weight)
    scheme.equate("potential", run.telescope([start], [ticks], end))
    return scheme


def geometric(statement: Statement, layout: Layout) -> Scheme:
    """The blocks of each ratio have the weights of that ratio, less those of the ratio before."""
    if not layout.ratios or layout.ratios[0] <= 0 or list(layout.ratios) != sorted(set(layout.ratios)):
        raise Unsupported("the ratios of a geometric scheme must be positive and increasing")
    run = _Induction(statement, layout)
    starts, ticks, end = list[Block](), list[Block](), Block("end", run.last, _WHOLE)
    equations, at_start, in_ticks = {}, Polynomial(), Polynomial()
    for ratio in layout.ratios:
        power = Polynomial({Monomial(base=ratio): exact(1 / ratio)})
        total = single(HORIZON) - _WHOLE if ratio == 1 else (_WHOLE - power) * constant(exact(1 / (1 - ratio)))
        starts.append(Block(f"start at the ratio {ratio}", run.first, power - at_start))
        ticks.append(Block(f"ticks at the ratio {ratio}", run.middle, total - in_ticks))
        equations[f"potential at the ratio {ratio}"] = run.telescope(starts, ticks, end, exact(ratio))
        at_start, in_ticks = power, total
    scheme = run.scheme(starts, ticks, [end], None)
    for name, links in equations.items():
        scheme.equate(name, links)
    return scheme


def harmonic(statement: Statement, layout: Layout) -> Scheme:
    run = _Induction(statement, layout)
    over_horizon, later = single(HORIZON.raised(Fraction(-1))), single(HORIZON) - _WHOLE
    start = Block("start", run.first, over_horizon)
    rising = Block("ticks, times t/T", run.middle, later * constant(fmpq(1, 2)))
    evenly = Block("ticks, over T", run.middle, later * over_horizon)
    end, faded = Block("end", run.last, _WHOLE), Block("end, over T", run.last, over_horizon)
    scheme = run.scheme([start], [rising, evenly], [end, faded], None)
    scheme.equate("potential", [*run.telescope([start], [rising], end), (evenly, ONE, run.after)])
    scheme.equate("second potential", run.telescope([start], [evenly], faded))
    return scheme


def _first_of_every_tick(reading: Expr, statement: Statement) -> Expr | None:
    """The first term, if the reading is a sum of T terms of which each is the one before, a tick later."""
    if not (isinstance(reading, Series) and reading.word == "Sum" and "T" not in free_names(reading.body)):
        return None
    if "T" in free_names(reading.first) or not moves_with(reading.body, reading.index, statement):
        return None
    before_first = statement.number(reading.first) - 1
    if not isinstance(before_first, fmpq) or reading.last != apply("+", Name("T"), number(int(before_first))):
        return None
    return substitute(reading.body, {reading.index: reading.first})
