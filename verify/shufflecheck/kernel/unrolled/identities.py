"""From a statement to the inequalities that together prove it, and from each to its `Identity`.

A statement is first cut into *goals*, and holds if they all do.

- A theorem is one goal.
- A lemma at a fixed T has a goal for each t at which it speaks only of this run. It is refused unless those end.
- A lemma for every T that says the same at every t has a goal for each place of t in a period.
- Another lemma for every T is a theorem for every T ≥ 1, with T written for t, and has one more goal at t = 0.
- A Max or a Min that is not random is equal to one of its terms, so a goal may be cut into a case for each.

The two sides of a goal are then expanded into polynomials, and a scheme places each reading in its blocks. Besides the
facts of each window, a proof may use these, which are all at least 0 in expectation:

- an assumption or a requirement that holds once, times a weight of a block, which is at least 0 and not random;
- a fact about a slack, times whatever else stands in a monomial with that slack, if that is not random;
- for every T, a monomial less a multiple of one that it dominates.

Whatever cannot be placed is left out, which only makes a proof harder to find."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, permutations, product
from typing import assert_never

from shufflecheck.kernel.gram.linear import ONE
from shufflecheck.kernel.unrolled import schemes
from shufflecheck.kernel.unrolled.assumptions import (
    Condition,
    assumed_conditions,
    conditions_of,
    facts_at_ticks,
    facts_read,
    local_polynomial,
    required_conditions,
)
from shufflecheck.kernel.unrolled.check import Identity, Spread
from shufflecheck.kernel.unrolled.expansion import Expander, terms_of
from shufflecheck.kernel.unrolled.expressions import is_moment, is_random, moves_with, over_components, steps_of
from shufflecheck.kernel.unrolled.last_tick import ends_before
from shufflecheck.kernel.unrolled.monomials import (
    LEAST_VALUE,
    NO_FACTOR,
    Monomial,
    Polynomial,
    collected,
    dominance,
    single,
    spelled,
)
from shufflecheck.kernel.unrolled.signs import evidently_nonnegative
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.expr import (
    EVERY_COMPONENT,
    EVERY_POINT,
    Call,
    Expr,
    Name,
    Number,
    Past,
    Series,
    Shape,
    apply,
    free_names,
    nodes,
    number,
    substitute,
    with_children,
)
from shufflecheck.language.formula import Comparison, Formula
from shufflecheck.language.words import WORDS, is_static
from shufflecheck_problems.errors import TooLarge, Unsupported

MAX_CASES = 200
MAX_STEPS = 1_000
_QUANTIFIED = frozenset({"t", EVERY_COMPONENT, *EVERY_POINT.values()})


@dataclass(frozen=True)
class Goal:
    """E quantity ≤ E bound, under a scheme."""

    name: str
    quantity: Expr
    bound: Expr
    layout: Layout
    case: Mapping[Expr, Expr] = field(default_factory=dict)
    """For some extrema, the term that is taken to attain them."""
    anywhere: bool = False
    """Whether its ticks stand for the same ones in any later period."""
    tick: int | None = None
    """The t of a lemma, if it is a number. What is assumed of every tick is used only up to there: whoever assumes
    something of w(t), and claims it of w(t + 1), means the step of an induction."""


def goals(statement: Statement, layout: Layout) -> list[Goal]:
    """The statement holds if they all do."""
    statement.validate()
    if layout.span * statement.period > MAX_STEPS:
        raise TooLarge(f"the program is too large: a window has more than {MAX_STEPS:,} steps")
    claim = statement.claim
    sides = [_with_constant_steps(side.expr, statement) for side in (claim.quantity, claim.bound)]
    whole = Goal("the claim", sides[0], sides[1], layout)
    if not claim.lemma and (layout.scheme == "lemma" or (layout.scheme == "chain") == ("T" in statement.free)):
        raise Unsupported(f"the scheme {layout.scheme!r} is not for this claim and these epochs")
    at_ticks = _at_ticks(whole, statement) if claim.lemma else [whole]
    found = list(islice((case for goal in at_ticks for case in _cases(goal, statement)), MAX_CASES + 1))
    if len(found) > MAX_CASES:
        raise TooLarge(f"the program is too large: it has more than {MAX_CASES} cases")
    if not found:
        raise Unsupported("at no t does the lemma speak only of this run")
    return found


def _with_constant_steps(expr: Expr, statement: Statement) -> Expr:
    if isinstance(expr, Call) and expr.word == "eta" and statement.setting.schedule.constant:
        return Name("eta")
    return with_children(expr, partial(_with_constant_steps, statement=statement))


def _at_ticks(lemma: Goal, statement: Statement) -> Iterator[Goal]:
    """A lemma holds for every t at which it speaks only of ticks from 0 to T."""
    layout, both = lemma.layout, apply("-", lemma.bound, lemma.quantity)

    def at(t: Expr, name: str, layout: Layout = layout) -> Goal:
        tick = int(t.value) if isinstance(t, Number) else None
        return Goal(name, substitute(lemma.quantity, {"t": t}), substitute(lemma.bound, {"t": t}), layout, tick=tick)

    def steps_at(t: int) -> tuple[int, int]:
        return steps_of(substitute(both, {"t": number(t)}), statement) or (0, 0)

    def applies(t: int) -> bool:
        earliest, latest = steps_at(t)
        run = statement.setting.T * statement.steps_per_tick
        return earliest >= 0 and latest <= run and not _excluded(t, statement)

    if layout.scheme == "lemma" and "T" in statement.free:
        if not moves_with(both, "t", statement):
            raise Unsupported("the lemma does not say the same at every t")
        # These values of t put its earliest step at each place of the first period.
        first = -(steps_at(0)[0] // statement.steps_per_tick)
        for place in range(statement.period // statement.steps_per_tick):
            yield replace(at(number(first + place), f"every t, at place {place}"), anywhere=True)
    elif layout.scheme in ("chain", "lemma") and "T" not in statement.free:
        # A lemma that looks back lies within the run at some t after T.
        last = statement.setting.T + max(-steps_at(0)[0], 0)
        if not ends_before(last + 1, statement):
            raise Unsupported(f"the lemma may still speak only of this run after t = {last}: require a limit on t")
        for t in filter(applies, range(last + 1)):
            yield at(number(t), f"t = {t}")
    elif layout.scheme != "chain" and "T" in statement.free and "T" not in free_names(both):
        yield at(Name("T"), "every t from 1")
        if steps_at(0)[0] >= 0 and not _excluded(0, statement):
            yield at(number(0), "t = 0", replace(layout, scheme="chain"))
    else:
        raise Unsupported(f"the scheme {layout.scheme!r} is not for this lemma and these epochs")


def _excluded(t: int, statement: Statement) -> bool:
    """Whether a requirement certainly fails at this t."""
    for requirement in statement.claim.require:
        if requirement.every_tick or requirement.names & statement.free != {"t"}:
            continue
        excesses = [apply("-", requirement.small.expr, requirement.large.expr)]
        if requirement.relation == "==":
            excesses.append(apply("-", requirement.large.expr, requirement.small.expr))
        for excess in excesses:
            value = statement.number(substitute(excess, {"t": number(t)}))
            if value > 0 or (requirement.relation == "<" and value >= 0):
                return True
    return False


def _cases(goal: Goal, statement: Statement) -> Iterator[Goal]:
    """An extremum that is not random is equal to one of its terms."""
    extrema = [*_outermost(goal.quantity, "Max", statement), *_outermost(goal.bound, "Min", statement)]
    extrema = list(dict.fromkeys(extrema)) if goal.layout.cases else []
    options = [list(enumerate(terms_of(extremum, statement), 1)) for extremum in extrema]
    for chosen in product(*options):
        name = goal.name + "".join(f", term {count}" for count, _ in chosen)
        yield replace(
            goal, name=name, case={extremum: term for extremum, (_, term) in zip(extrema, chosen, strict=True)}
        )


def _outermost(expr: Expr, word: str, statement: Statement) -> Iterator[Expr]:
    """The extrema of one kind that stand outside every series and oracle, with those of their terms."""
    if isinstance(expr, Call | Series) and expr.word == word:
        varies = not is_static(expr) or free_names(expr) & statement.free
        random = statement.claim.order.random and statement.setting.n > 1 and (is_random(expr) or over_components(expr))
        if varies and not random and not (isinstance(expr, Series) and over_components(expr)):
            yield expr
    if isinstance(expr, Call) and not WORDS[expr.word].oracle:
        for argument in expr.arguments:
            yield from _outermost(argument, word, statement)


def _with_constants_named(expr: Expr, statement: Statement, named: dict[str, Expr]) -> Expr:
    """What does not depend on the order and is not negative, such as ‖w(0) − w*‖², becomes one more free constant."""
    if is_static(expr) or expr.shape is not Shape.SCALAR:
        return expr
    iterates = [slot.name for slot in statement.program.slots[: 1 + statement.claim.game]]
    starts = [Past(name, shape, number(0)) for name, shape in zip(iterates, (Shape.PRIMAL, Shape.DUAL), strict=False)]
    fixed = free_names(expr) <= statement.scope.names.keys() and all(n in starts for n in nodes(expr) if is_moment(n))
    extremal = any(isinstance(node, Call | Series) and node.word in ("Min", "Max") for node in nodes(expr))
    regularised = "regulariser" in statement.claim.assume
    if fixed and not extremal and statement.claim.symmetric and evidently_nonnegative(expr, regularised=regularised):
        name = f"[{spelled(expr)}]"
        # Two expressions are spelled alike if a list of the claim hides a function.
        if named.setdefault(name, expr) == expr:
            return Name(name)
    if isinstance(expr, Call) and not WORDS[expr.word].oracle:
        return with_children(expr, lambda child: _with_constants_named(child, statement, named))
    return expr


def _fits(statement: Statement, layout: Layout) -> Callable[[Expr], bool]:
    length = layout.span * statement.period

    def in_one_window(expr: Expr) -> bool:
        earliest, latest = steps_of(expr, statement) or (0, 0)
        return latest <= (earliest // length + 1) * length

    def at_one_end(expr: Expr) -> bool:
        return "T" not in free_names(expr) or moves_with(expr, "T", statement)

    return {"chain": in_one_window, "lemma": lambda _: True}.get(layout.scheme, at_one_end)


def identity(goal: Goal, statement: Statement) -> Identity:
    layout = goal.layout
    named: dict[str, Expr] = {}
    case = {_with_constants_named(e, statement, named): term for e, term in goal.case.items()} | dict(goal.case)
    bound_expr = goal.bound if layout.scheme == "lemma" else _with_constants_named(goal.bound, statement, named)
    free = (statement.free - {"t"}) | named.keys()
    expander = Expander(statement, free, _fits(statement, layout), layout.enumerated, layout.jensen, case)
    quantity, bound = expander(goal.quantity), expander(bound_expr)

    conditions = [*assumed_conditions(statement), *required_conditions(statement)]
    for name, expr in named.items():
        conditions += conditions_of(name, Comparison(name, Formula(expr), "==", Formula(Name(name))), statement)
    if statement.claim.lemma:
        # T may stand for the lemma's t here.
        conditions = [condition for condition in conditions if "T" not in free_names(condition.expr) & free]
    pointwise, at_ticks, spanning = _sorted_conditions(conditions, expander, on_the_run=layout.scheme != "lemma")

    if layout.scheme == "chain" and _looks_past_its_tick(goal, statement):
        # One window of a chain may stand for ticks both before and after t.
        at_ticks = []

    slack_facts = [fact for facts in expander.slack_facts.values() for fact in facts]
    scheme = _scheme(statement, goal, [quantity, bound, *slack_facts], list(spanning.values()))
    sides = _placed(quantity, scheme), _placed(bound, scheme)
    weights = dict.fromkeys(monomial for block in scheme.blocks for monomial in block.weight.terms)
    at_start = {name: fact for name, fact in spanning.items() if scheme.start is not None and _is_of_the_start(fact)}
    others = {name: fact for name, fact in spanning.items() if name not in at_start}
    candidates = {f"{name} × {weight}": fact * single(weight) for name, fact in others.items() for weight in weights}
    candidates |= _slack_facts(expander, [quantity, bound])
    inequalities = {}
    for name, polynomial in candidates.items():
        with suppress(Unsupported, Undefined):
            inequalities[name] = _placed(polynomial, scheme)

    constants = [monomial for spread in (*sides, *inequalities.values()) for monomial in spread.constants.terms]
    local = [*at_start.values(), *(fact for _, fact in pointwise + at_ticks)]
    in_windows = [monomial for fact in local for monomial in fact.terms]
    constants += [monomial * weight for monomial in (NO_FACTOR, *in_windows) for weight in weights]
    if "T" in statement.free:
        inequalities |= _dominance_facts(list(dict.fromkeys(constants)))
    windows = dict.fromkeys(block.window for block in scheme.blocks)
    tick_facts = {window: list(facts_at_ticks(window, at_ticks, goal.tick)) for window in windows}
    if scheme.start is not None:
        tick_facts[scheme.start] += facts_read(scheme.start, at_start)
    for window in windows:
        window.problem.add_descents(layout.descents)
        window.problem.close()
    regularised = "regulariser" in statement.claim.assume
    monotone = bound.nonnegative or any(
        evidently_nonnegative(side, regularised=regularised) for side in (goal.quantity, goal.bound)
    )
    return Identity(scheme.blocks, sides[1], sides[0], inequalities, scheme.equations, pointwise, tick_facts, monotone)


def _looks_past_its_tick(goal: Goal, statement: Statement) -> bool:
    if goal.tick is None:
        return False
    steps = steps_of(apply("-", goal.bound, goal.quantity), statement) or ()
    return any(step > goal.tick * statement.steps_per_tick for step in steps)


Conditions = list[tuple[Condition, Polynomial]]


def _sorted_conditions(
    conditions: list[Condition], expander: Expander, *, on_the_run: bool
) -> tuple[Conditions, Conditions, dict[str, Polynomial]]:
    """Those that hold at every point, those that hold at every tick, and the rest, which hold once.

    Without `on_the_run` the windows do not know where they lie, so nothing that names a fixed tick is kept."""
    pointwise, at_ticks, spanning = [], [], {}
    for condition in conditions:
        condition = replace(condition, expr=_with_constant_steps(condition.expr, expander.statement))
        quantified = free_names(condition.expr) & _QUANTIFIED
        with suppress(Unsupported, Undefined):
            if is_static(condition.expr) or (condition.on_the_run and on_the_run and not quantified):
                spanning[condition.name] = replace(expander, jensen=False)(condition.expr)
            elif not condition.on_the_run and "t" not in quantified:
                pointwise.append((condition, local_polynomial(condition, expander)))
            elif quantified == {"t"}:
                at_ticks.append((condition, local_polynomial(condition, expander)))
    return pointwise, at_ticks, spanning


def _readings(polynomials: list[Polynomial]) -> list[tuple[Monomial, Expr]]:
    monomials = [monomial for polynomial in polynomials for monomial in polynomial.terms]
    return [(monomial.factor, monomial.reading) for monomial in monomials if monomial.reading is not None]


def _is_of_the_start(fact: Polynomial) -> bool:
    readings = [reading for _, reading in _readings([fact])]
    return bool(readings) and not any("T" in free_names(reading) for reading in readings)


def _scheme(statement: Statement, goal: Goal, needed: list[Polynomial], usable: list[Polynomial]) -> schemes.Scheme:
    """The run is as long as the readings that are `needed`, or merely `usable`, ask for."""
    layout = goal.layout
    match layout.scheme:
        case "chain":
            return schemes.chain(statement, layout, max(_steps_in(needed + usable, statement), default=0))
        case "lemma":
            steps = _steps_in(needed, statement) or [0]
            return schemes.lemma(statement, layout, None if goal.anywhere else min(steps), max(steps))
        case "mean":
            sums = [(factor, reading) for factor, reading in _readings(needed) if isinstance(reading, Series)]
            weights = [factor for factor, reading in sums if "T" in free_names(reading.last)]
            return schemes.mean(statement, layout, weights[0] if weights else NO_FACTOR)
        case "geometric":
            return schemes.geometric(statement, layout)
        case "harmonic":
            return schemes.harmonic(statement, layout)
        case _:
            assert_never(layout.scheme)


def _steps_in(polynomials: list[Polynomial], statement: Statement) -> list[int]:
    return [step for _, reading in _readings(polynomials) for step in steps_of(reading, statement) or ()]


def _placed(polynomial: Polynomial, scheme: schemes.Scheme) -> Spread:
    pieces, constants = [], []
    for monomial, value in polynomial.terms.items():
        if monomial.reading in (None, LEAST_VALUE.reading):
            constants.append((monomial, value))
            continue
        assert monomial.reading is not None
        forms, factor = scheme.place(monomial.reading)
        if monomial.factor != factor:
            raise Unsupported(f"what the run gives is multiplied by {monomial.factor}, which is left free")
        pieces += [(block, form * value) for block, form in forms]
    return Spread(pieces, collected(constants))


def _slack_facts(expander: Expander, polynomials: list[Polynomial]) -> dict[str, Polynomial]:
    """The facts about each slack, times whatever it is multiplied by."""
    found: dict[str, Polynomial] = {}
    waiting = [monomial for polynomial in polynomials for monomial in polynomial.terms]
    seen: set[Monomial] = set()
    while waiting:
        monomial = waiting.pop()
        if monomial in seen or monomial.reading is not None:
            continue
        seen.add(monomial)
        for slack, facts in expander.slack_facts.items():
            if slack.powers <= monomial.powers:
                rest = Monomial(monomial.powers - slack.powers, monomial.base)
                for count, fact in enumerate([] if rest.random else facts, 1):
                    found[f"{slack}, term {count} × {rest}"] = fact * single(rest)
                    waiting += found[f"{slack}, term {count} × {rest}"].terms
    return found


def _dominance_facts(monomials: list[Monomial]) -> dict[str, Spread]:
    found = {}
    for large, small in permutations(monomials, 2):
        if (factor := dominance(large, small)) is not None:
            found[f"{large} dominates {small}"] = Spread(constants=Polynomial({large: ONE, small: -factor}))
    return found
