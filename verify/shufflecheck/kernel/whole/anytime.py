"""A lemma that bounds the run up to t, such as ‖w(t) − w*‖² ≤ qᵗ·‖w(0) − w*‖², is a theorem with t in place of T.

If nothing in the lemma speaks of T, the first t ticks of any of its runs are a run of that theorem. So the theorem for
every T ≥ 0 gives the lemma. T may start from 1 where the lemma says nothing at t = 0. A lemma about
w(t + 1) has t + 1 in place of T."""

from contextlib import suppress
from dataclasses import replace

from shufflecheck.kernel.whole.values import Symbolic, always_evaluated, plain_ticks
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, Expr, Name, Past, Series, apply, nodes, number, substitute
from shufflecheck.language.formula import Formula, tick_shift
from shufflecheck.language.method import parameters_of
from shufflecheck.language.schedules import CLASSES
from shufflecheck_problems.errors import Unsupported


def as_theorem(claim: Claim) -> Claim:
    """The theorem, or else the claim itself."""
    if not _speaks_of_the_run_so_far(claim):
        return claim
    ahead = 1 in map(tick_shift, plain_ticks(claim))

    def renamed(formula: Formula) -> Formula:
        return Formula(substitute(formula.expr, {"t": apply("-", Name("T"), number(1)) if ahead else Name("T")}))

    parameters = {name: parameter for name, parameter in claim.parameters.items() if name != "t"}
    if not ahead and not _silent_at_the_start(claim):
        parameters["T"] = replace(parameters["T"], domain=claim.parameters["t"].domain)
    require = [r if r.every_tick else replace(r, small=renamed(r.small), large=renamed(r.large)) for r in claim.require]
    quantity, bound = renamed(claim.quantity), renamed(claim.bound)
    return replace(claim, parameters=parameters, require=tuple(require), quantity=quantity, bound=bound, _solutions={})


def _speaks_of_the_run_so_far(claim: Claim) -> bool:
    """Otherwise it compares a few ticks in a row, and is proved from any state."""
    if not claim.lemma or "T" in {*claim.names, *claim.quantity.names, *parameters_of(claim.method)}:
        return False
    parts = [*nodes(claim.quantity.expr), *nodes(claim.bound.expr)]
    pasts = [node for node in parts if isinstance(node, Past)]
    # What holds in each tick does so only as far as the lemma looks.
    changes = claim.schedule != "constant" or any(requirement.every_tick for requirement in claim.require)
    if changes and not {0, 1} & set(map(tick_shift, plain_ticks(claim))):
        return False
    # The steps so far may all be 0, and a Min is weighed by them.
    series = [node for node in parts if isinstance(node, Series)]
    sums_steps = any(node.word == "Min" or "eta" in Formula(node).words for node in series)
    if claim.schedule != "constant" and (claim.schedule not in CLASSES or sums_steps):
        return False
    shifts = {tick_shift(past.tick) for past in pasts}
    return all(past.inner is None for past in pasts) and (None in shifts or (len(shifts) == 1 and claim.bound.static))


def _silent_at_the_start(claim: Claim) -> bool:
    """Whether at t = 0 a requirement fails, or a side divides by 0 or has a mean of no terms."""
    arithmetic = Symbolic(claim)

    def at_start(expr: Expr) -> int | None:
        """The sign, if it is a number."""
        with suppress(Unsupported, ZeroDivisionError):
            value = arithmetic.static(substitute(expr, {"t": number(0)})).number
            return None if value is None else int(value > 0) - int(value < 0)
        return None

    for requirement in (r for r in claim.require if not r.every_tick):
        sign = at_start(apply("-", requirement.large.expr, requirement.small.expr))
        if sign == -1 or (sign == 0 and requirement.relation == "<"):
            return True
    for node in (*always_evaluated(claim.quantity.expr), *always_evaluated(claim.bound.expr)):
        if isinstance(node, Call) and node.word == "/" and at_start(node.arguments[1]) == 0:
            return True
        needs_terms = isinstance(node, Series) and node.word not in ("Sum", "Product")
        if isinstance(node, Series) and needs_terms and at_start(apply("-", node.last, node.first)) == -1:
            return True
    return False
