"""From a claim to what an induction must show. docs/whole-proofs.md proves each rule.

A `Goal` says that, in expectation and for some W > 0,

    W·(bound − quantity) ≥ factorᵀ·initial + Σ tick + final,

where `initial` speaks of the start, `final` of the state after T ticks, and `tick`, which is summed over the T ticks,
of one tick. Either the factor is 1 or `tick` is 0. So the claim holds if the factor is at least 0 and some potential V
has

    V(start) ≤ initial,    V(after a tick) ≤ factor·V(before it) + tick,    0 ≤ final + V(at the end).

A lemma is the same with one tick in place of T, from any state that the run may reach."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, POSITIVE, STEP, Atom, Symbols
from shufflecheck.kernel.whole.values import Symbolic, Value
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Call, Expr, Name, Past, Series, apply, nodes, number, substitute, words_in
from shufflecheck.language.words import is_static
from shufflecheck_problems.errors import Unsupported

Terms: TypeAlias = dict[Expr, Ratio]
"""Σ coefficient·expression. In a goal, the free name t is the number of ticks that have passed, and `NUMBER` is 1."""

NUMBER = number(1)
CONVEX = frozenset({"convex", "strongly-convex", "mean-convex", "mean-strongly-convex"})
_OF_THE_START = ("Delta", "g0", "R", "V0")


@dataclass(frozen=True)
class Goal:
    rule: str
    """"lemma", "sum", "rate" or "last iterate"."""
    initial: Terms = field(default_factory=dict)
    tick: Terms = field(default_factory=dict)
    final: Terms = field(default_factory=dict)
    factor: Ratio = ONE
    every_step: bool = False
    """Whether the factor applies in each step of an epoch, and so n/b times in a tick."""
    weight: Ratio = field(default=ONE, compare=False)
    """W, for the last iterate."""


def added(left: Terms, right: Terms, factor: Ratio = ONE) -> Terms:
    total = {expr: left.get(expr, ZERO) + right.get(expr, ZERO) * factor for expr in left | right}
    return {expr: coefficient for expr, coefficient in total.items() if coefficient}


def linear_terms(expr: Expr, arithmetic: Symbolic, scope: Scope[Value]) -> Terms:
    """The same in expectation, as a combination of expressions that are not sums, multiples or expectations."""

    def terms(part: Expr, factor: Ratio = ONE) -> Terms:
        return added({}, linear_terms(part, arithmetic, scope), factor)

    if is_static(expr):
        return added({}, {NUMBER: arithmetic.static(expr, scope)})
    match expr:
        case Call(word="+" | "-" as word, arguments=(left, right)):
            return added(terms(left), terms(right), ONE if word == "+" else -ONE)
        case Call(word="neg" | "Expect" as word, arguments=(inside,)):
            return terms(inside, -ONE if word == "neg" else ONE)
        case Call(word="*", arguments=(left, right)) if is_static(left):
            return terms(right, arithmetic.static(left, scope))
        case Call(word="*" | "/" as word, arguments=(left, right)) if is_static(right):
            return terms(left, arithmetic.static(right, scope) ** (1 if word == "*" else -1))
    return {expr: ONE}


def _ticks(expr: Expr) -> set[Expr]:
    return {node.tick for node in nodes(expr) if isinstance(node, Past)}


def read_goal(arithmetic: Symbolic) -> Goal:
    claim, symbols = arithmetic.claim, arithmetic.symbols
    quantity, bound = claim.quantity.expr, claim.bound.expr
    if isinstance(quantity, Call) and quantity.word == "norm":
        quantity, bound = _squared(arithmetic, quantity), _squared(arithmetic, bound)
    slack = linear_terms(apply("-", bound, quantity), arithmetic, arithmetic.scope)
    slack = {expr: symbols.reduced(coefficient) for expr, coefficient in slack.items()}
    if claim.lemma:
        return _rate(arithmetic, slack, ONE) or Goal("lemma", tick=slack)
    slack = _with_sums(arithmetic, slack)
    if any(isinstance(expr, Series) and _over_ticks(expr) for expr in slack):
        return _sum(arithmetic, slack)
    return _rate(arithmetic, slack, symbols.names["T"]) or _last_iterate(arithmetic, slack)


def _is_settled(expr: Expr) -> bool:
    """Whether it is known before anything is drawn."""
    at_start = all(node.tick == number(0) and node.inner is None for node in nodes(expr) if isinstance(node, Past))
    return at_start and "pick" not in words_in(expr)


def _squared(arithmetic: Symbolic, side: Expr) -> Expr:
    """E‖v‖² ≤ c² gives E‖v‖ ≤ c, if c is not random and not negative."""
    match side:
        case Call(word="*" | "/" as word, arguments=(left, right)):
            return apply(word, _squared(arithmetic, left), _squared(arithmetic, right))
        case Call(word="norm") if side is arithmetic.claim.quantity.expr or _is_settled(side):
            return apply("**", side, number(2))
        case Call(word="**", arguments=(base, exponent)) if is_static(side):
            return apply("**", _squared(arithmetic, base), exponent)
    if not is_static(side):
        raise Unsupported("a norm that is bounded by more than numbers and a norm at the start")
    arithmetic.symbols.promises.append(arithmetic.static(side))
    return apply("**", side, number(2))


def _over_ticks(series: Series) -> bool:
    return any(Name(series.index) in nodes(tick) for tick in _ticks(series.body))


def _with_sums(arithmetic: Symbolic, slack: Terms) -> Terms:
    """A function of an average, by Jensen's inequality, and the best iterate are each at most a mean."""
    claim, box, result = arithmetic.claim, arithmetic.symbols.box, dict[Expr, Ratio]()
    convex = {"psi", *(["F"] if CONVEX & set(claim.assume) else [])}
    for expr, coefficient in slack.items():
        mean: Terms | None = None
        match expr:
            case Call(word=word, arguments=(average,)) if word in convex:
                mean = _mean_of(arithmetic, word, average)
            case Series(word="Min", body=body, index=index, first=first, last=last) if _over_ticks(expr):
                step = Call("eta", (apply("+", apply("-", Name(index), first), NUMBER),))
                total = Series("Sum", step, index, first, last)
                weighted = apply("/", Series("Sum", apply("*", step, body), index, first, last), total)
                mean = linear_terms(weighted, arithmetic, arithmetic.scope)
        if mean is not None and not box.nonnegative_where_defined(-coefficient):
            raise Unsupported("an average or a Min on the larger side")
        result = added(result, {expr: ONE} if mean is None else mean, coefficient)
    return result


def _mean_of(arithmetic: Symbolic, word: str, average: Expr) -> Terms | None:
    """The mean of a function's values at the points that `average` averages, or None if it is no average.

    Its weights must add up to 1 and be nonnegative. With one weight for each tick, their sign is left to the proof."""
    symbols, parts = arithmetic.symbols, linear_terms(average, arithmetic, arithmetic.scope)
    series, scale = next(iter(parts.items()), (None, ZERO))
    if len(parts) != 1 or not isinstance(series, Series) or series.word not in ("Sum", "Mean"):
        return None
    weight, point = _weight_and_point(series.body)
    first, count = arithmetic.extent(series, arithmetic.scope)
    if symbols.reduced(scale * arithmetic.static(replace(series, body=weight))) != 1:
        return None
    each = arithmetic.static(weight, arithmetic.scope | {series.index: symbols.now + first})
    if not symbols.box.nonnegative(each):
        if count != symbols.names["T"]:
            return None
        symbols.promises.append(each)
    return {replace(series, body=apply("*", weight, Call(word, (point,)))): scale}


def _weight_and_point(term: Expr) -> tuple[Expr, Expr]:
    match term:
        case Call(word="*", arguments=(factor, rest)) if is_static(factor):
            weight, point = _weight_and_point(rest)
            return apply("*", factor, weight), point
        case Call(word="*" | "/" as word, arguments=(rest, factor)) if is_static(factor):
            weight, point = _weight_and_point(rest)
            return apply(word, weight, factor), point
    return NUMBER, term


def _at_the_ends(arithmetic: Symbolic, terms: Terms) -> tuple[Terms, Terms, Terms]:
    """The terms that speak of the start, of no tick, and of the end. The method sees that their ticks are right."""
    start, last = (Name("t"), apply("+", Name("t"), NUMBER)) if arithmetic.claim.lemma else (number(0), Name("T"))
    parts: tuple[Terms, Terms, Terms] = ({}, {}, {})
    for expr, coefficient in terms.items():
        ticks = {arithmetic.static(tick) for tick in _ticks(expr)}
        if ticks and ticks not in ({arithmetic.static(start)}, {arithmetic.static(last)}):
            raise Unsupported("a term that speaks of an iterate other than the first or the last, or of both")
        parts[1 if not ticks else 0 if ticks == {arithmetic.static(start)} else 2][expr] = coefficient
    return parts


def _rate(arithmetic: Symbolic, slack: Terms, ticks: Ratio) -> Goal | None:
    """For a slack A·qᵉ + B, where the exponent e is a whole multiple of the number of ticks or of steps.

    The slack is a function of the atom z = qᵀ, or of 1/z, which is the same atom for 1/q. B is its value at z = 0, and
    the rest must be one power zᵏ times an A without z. The factor is then qᵏ."""
    symbols = arithmetic.symbols
    steps = ticks * symbols.names["n"] / arithmetic.batch
    used = frozenset[str]().union(*(coefficient.variables for coefficient in slack.values()))
    exponents = [ticks, steps] if arithmetic.claim.clock == "epochs" else [ticks]
    rates = [name for name in used if name in symbols.atoms and symbols.atoms[name].word == "power"]
    rates = [name for name in rates if symbols.atoms[name].arguments[1] in exponents]
    if len(rates) != 1:
        return None
    (name,), atom = rates, Ratio.symbol(rates[0])
    base, exponent = symbols.atoms[name].arguments
    if symbols.depends_on(base) & symbols.varying:
        return None
    power = max(coefficient.degrees.get(name, 0) for coefficient in slack.values())
    if any(name in coefficient.denominator.variables for coefficient in slack.values()):
        slack, base = {expr: coefficient.at(name, 1 / atom) for expr, coefficient in slack.items()}, 1 / base
    lasting = {expr: coefficient.at(name, 0) for expr, coefficient in slack.items()}
    fading = added({}, added(slack, lasting, -ONE), atom**-power)
    if any(name in coefficient.variables for coefficient in fading.values()):
        raise Unsupported("a bound with two different rates")
    if _at_the_ends(arithmetic, fading)[2] or _at_the_ends(arithmetic, added({}, lasting))[0]:
        raise Unsupported("a rate that multiplies the last iterate, or a term of the start that does not fade")
    return Goal("rate", initial=fading, final=added({}, lasting), factor=base**power, every_step=exponent != ticks)


def logarithm(symbols: Symbols, factor: Ratio) -> Ratio | None:
    """x, if the factor is written as exp(x), or as a whole power of an exponential."""
    for name, degree in factor.degrees.items():
        atom = symbols.atoms.get(name)
        for power in (degree, -degree):
            if atom is not None and atom.word == "exp" and factor == Ratio.symbol(name) ** power:
                return atom.arguments[0] * power
    return None


def _without_start(symbols: Symbols, ratio: Ratio) -> Ratio:
    """Any function would be sound here. This one leaves what the start does not pay for."""
    for name in _OF_THE_START:
        if name not in ratio.denominator.variables:
            ratio = ratio.at(name, 0)
    return ratio


def _last_iterate(arithmetic: Symbolic, slack: Terms) -> Goal:
    """For a bound such as R²/T. It is scaled so that the start's share does not depend on T."""
    symbols = arithmetic.symbols
    start, timeless, end = _at_the_ends(arithmetic, slack)
    constant = timeless.get(NUMBER, ZERO)
    initial = added(start, {NUMBER: constant - _without_start(symbols, constant)})
    weight = next(iter(initial.values()), ONE).denominator
    weight = next((w for w in (weight, -weight) if symbols.box.positive(w)), ONE)
    final = added(added(timeless, end), {NUMBER: initial.get(NUMBER, ZERO)}, -ONE)
    return Goal("last iterate", initial=added({}, initial, weight), final=added({}, final, weight), weight=weight)


def _sum(arithmetic: Symbolic, slack: Terms) -> Goal:
    """For a slack with sums over the run. It is scaled so that the first of them has the coefficient ±1.

    Each tick takes one term of each sum. If a sum has T + 1 terms, its last one speaks of the end."""
    symbols, ticks = arithmetic.symbols, arithmetic.symbols.names["T"]
    sums = {expr: c for expr, c in slack.items() if isinstance(expr, Series) and _over_ticks(expr)}
    others = {expr: coefficient for expr, coefficient in slack.items() if expr not in sums}
    tick: Terms = {}
    weight = None
    for series, coefficient in sums.items():
        first, count = arithmetic.extent(series, arithmetic.scope)
        if series.word not in ("Sum", "Mean") or count not in (ticks, ticks + 1) or first.number is None:
            raise Unsupported(f"a {series.word} over the run, other than a sum or a mean over all its ticks")
        coefficient /= count if series.word == "Mean" else 1
        _note_divisors(symbols, coefficient)
        weight = weight or next((1 / c for c in (coefficient, -coefficient) if symbols.box.positive(c)), ONE)
        body = substitute(series.body, {series.index: apply("+", Name("t"), series.first)})
        tick = added(tick, linear_terms(body, arithmetic, arithmetic.scope | {"t": symbols.now}), coefficient * weight)
        if count != ticks:
            last = substitute(series.body, {series.index: series.last})
            others = added(others, linear_terms(last, arithmetic, arithmetic.scope), coefficient)
    initial, timeless, final = _at_the_ends(arithmetic, added({}, others, weight or ONE))
    for expr, coefficient in timeless.items():
        total = symbols.reduced(coefficient)
        named = _for_named_schedule(arithmetic, total) if expr == NUMBER else None
        once, each = named or _spread_over_ticks(symbols, total)
        initial, tick = added(initial, {expr: once}), added(tick, {expr: each})
    return Goal("sum", initial, tick, final)


def _note_divisors(symbols: Symbols, coefficient: Ratio) -> None:
    """A sum that the claim divides by is not 0. So it is positive, if the proof shows that no term is negative."""
    for name in coefficient.denominator.variables & symbols.atoms.keys():
        atom = symbols.atoms[name]
        is_divisor = atom.word == "sum" and not coefficient.denominator.at(name, 0)
        if is_divisor and not symbols.box.positive(Ratio.symbol(name)):
            symbols.intervals[name] = POSITIVE
            symbols.promises.append(atom.arguments[0])
            symbols.presumed.add(name)


def _spread_over_ticks(symbols: Symbols, total: Ratio) -> tuple[Ratio, Ratio]:
    """a and c, with total = a + Σ c over the ticks.

    A multiple of a sum gives that multiple of its term. A polynomial p(T) is p(0) + Σ (p(t + 1) − p(t)). Of anything
    else, T·c is taken out. That is an identity for every c, so the choice of c cannot make a proof wrong."""
    each = ZERO
    for name, atom in list(symbols.atoms.items()):
        slope = total.derivative(name)
        if atom.word == "sum" and name not in slope.variables:
            total, each = total - slope * Ratio.symbol(name), each + slope * atom.arguments[0]
    powers = [] if "T" in total.denominator.variables else total.coefficients("T")
    if len(powers) > 2 and not any("T" in symbols.depends_on(coefficient) for coefficient in powers):
        return powers[0], each + total.at("T", symbols.now + 1) - total.at("T", symbols.now)
    slope = total.derivative("T")
    if "T" in symbols.depends_on(slope):
        slope = _without_start(symbols, total) / symbols.names["T"]
    return total - slope * symbols.names["T"], each + slope


def without_earlier_step(symbols: Symbols, goal: Goal) -> Goal:
    """If a tick's constant rises with an atom that is at least η_t, such as η_{t−1}, then η_t can stand in for it."""
    step, cost = Ratio.symbol(STEP), goal.tick.get(NUMBER, ZERO)
    for name, atom in reversed(symbols.atoms.items()):
        rising = name not in cost.denominator.variables and symbols.box.nonnegative(cost.derivative(name))
        if name != FIRST and step in atom.below and rising:
            cost = cost.at(name, step)
    return replace(goal, tick=added({}, goal.tick | {NUMBER: cost}))


def _for_named_schedule(arithmetic: Symbolic, total: Ratio) -> tuple[Ratio, Ratio] | None:
    """a and c with total ≥ a + Σ c, where the total is Σ η_t times a bound in closed form.

    A term of the bound that does not depend on T is spread over the ticks. Each other term is nonnegative, so it can
    only lose when Σ η_t is replaced by less. What then depends on T must pay for Σ η_{t−1}³."""
    symbols, enclosures = arithmetic.symbols, step_sums(arithmetic.symbols)
    if enclosures is None or not arithmetic.claim.bound.static:
        return None
    least_sum, most_cubes = enclosures
    terms = [symbols.reduced(arithmetic.static(term.expr)) for term in arithmetic.claim.terms]
    all_steps = symbols.atom(Atom("sum", (Ratio.symbol(STEP),)), POSITIVE)
    if any(all_steps.variables & term.variables for term in terms) or symbols.reduced(
        total - all_steps * sum(terms, ZERO)
    ):
        return None
    once, each = ZERO, ZERO
    for term in terms:
        least = symbols.reduced(term * least_sum)
        if "T" not in symbols.depends_on(term):
            each += term * Ratio.symbol(STEP)
            continue
        noise = _without_start(symbols, least) if "T" in symbols.depends_on(least) else ZERO
        first, cubic = symbols.reduced(least - noise), symbols.reduced(noise / most_cubes)
        if not (symbols.box.nonnegative(first) and symbols.box.nonnegative(cubic)):
            return None
        once, each = once + first, each + cubic * Ratio.symbol(BEFORE) ** 3
    return once, each


def step_sums(symbols: Symbols) -> tuple[Ratio, Ratio] | None:
    """For a named schedule, a positive number that is at most Σ η_t, and one that is at least Σ η_{t−1}³."""
    first, ticks = Ratio.symbol(FIRST), symbols.names["T"]
    match symbols.claim.schedule:
        case "diminishing":
            offset = symbols.names["lam"]
            root, last_root = symbols.root(offset + 1, 3), symbols.root(ticks + offset + 1, 3)
            least_sum = first * root * (last_root**2 - root**2) * 3 / 2
            return least_sum, first**3 * (2 + (offset + 1) * symbols.log((ticks + offset) / (offset + 1)))
        case "exponential":
            decay = -symbols.log(symbols.names["rho"])
            return first * ticks / (1 + decay), first**3 * (2 + 2 * ticks / (2 + 3 * decay))
        case "cosine":
            height = first / (1 + symbols.wave("cos", symbols.pi() / ticks))
            return height * (ticks - 1), height**3 * (5 * ticks / 2 + 4)
    return None
