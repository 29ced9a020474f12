"""How an experiment's instance and steps stand to a theorem."""

import math

from shufflecheck.language.setting import Inapplicable
from shufflecheck.library import Claim
from shufflecheck.resolver import Policy, resolve
from shufflecheck_problems.assumptions import assumptions
from shufflecheck_problems.base import Problem
from shufflecheck_problems.rational import Real, rational
from shufflecheck_reports.schema import Table


def failed_assumptions(claim: Claim, problem: Problem) -> dict[str, str]:
    return {name: reason for name in claim.assume if (reason := problem.certificate.failure(name))}


def assumption_table(claim: Claim, problem: Problem) -> Table:
    constants, failed = problem.certificate.constants(), failed_assumptions(claim, problem)
    rows: list[list[str | int | float | None]] = []
    for name in claim.assume:
        known = [c for c in assumptions(claim.game)[name] if c in constants]
        values = ", ".join(f"{c} = {float(constants[c].value):.4g}" for c in known)
        rows.append([name, "no" if name in failed else "yes", failed.get(name, values)])
    return Table(columns=[f"assumption of {claim.name}", "certified", "constants, or why not"], rows=rows)


def allowed(claim: Claim, problem: Problem, name: str, epochs: int, beta: Real = 0.5) -> float:
    """The largest "eta" or least "r" that the claim allows. An unknown Θ is 0, its most lenient value."""
    constants = {symbol: constant.value for symbol, constant in problem.certificate.constants().items()}
    given: dict[str, Real] = {"n": problem.n, "T": epochs, "beta": rational(beta), "Theta": 0, **constants}
    # Only the requirements on this one parameter count: the experiment asks how far it is from them.
    lines = [r.text for r in claim.require if name in r.names and (name == "eta" or "eta" not in r.names)]
    try:
        return float(resolve(claim.edited(require=lines), Policy(given, runs=False)).setting.values[name])
    except Inapplicable:
        return math.nan
