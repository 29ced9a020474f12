"""How an experiment's instance and steps stand to a theorem."""

from fractions import Fraction

from shufflecheck.admissible import boldest
from shufflecheck.library import Claim
from shufflecheck.methods import Schedule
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
    run: dict[str, Real] = {"n": problem.n, "T": epochs, "beta": rational(beta), "r": 1, "Theta": 0}
    return float(boldest(claim, name, run | constants, Schedule("constant", Fraction(1))) or "nan")
