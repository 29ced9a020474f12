"""Brackets a claim's worst-case value / bound between a real function and a proved ceiling."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.files import safe_name, write_atomically
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.proofs.ceiling import TIGHT, Ceiling, find_ceiling
from shufflecheck.proofs.certificate import as_float, certificate_text
from shufflecheck.proofs.floor import Floor, find_floor
from shufflecheck.proofs.statement import Epochs, Settings, Statement, make_statement
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, show
from shufflecheck_reports.schema import Block, Text


@dataclass(frozen=True, repr=False)
class ProofResult(Displayed):
    claim: str
    verdict: Verdict
    covers: str
    """The parameters that the verdict and both ends are about."""
    parameters: dict[str, str]
    lower: float | None = None
    """A real function reaches this value / bound."""
    upper: float | None = None
    """No function of the class exceeds this, by a check in exact arithmetic."""
    note: str = ""
    certificate: Path | None = None
    counterexample: Path | None = None
    evidence: str | None = field(default=None)
    """The text of the certificate or the counterexample, whether or not it was written."""

    def as_json(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "verdict": self.verdict,
            "lower": finite(self.lower),
            "upper": finite(self.upper),
            "certificate": self.certificate and str(self.certificate),
            "counterexample": self.counterexample and str(self.counterexample),
            "covers": self.covers,
            "parameters": self.parameters,
            "note": self.note,
        }

    def blocks(self) -> list[Block]:
        lines = [f"{self.claim}: {self.verdict}"]
        if self.lower is not None:
            lines.append(f"A real function reaches value / bound = {self.lower:.7g}.")
        if self.upper is not None:
            lines.append(f"No function exceeds {self.upper:.9g}, checked in exact arithmetic.")
        lines += [self.note, f"{'Covers' if self.verdict == 'proved' else 'Asked about'}: {self.covers}."]
        lines += [f"Certificate: {self.certificate}"] if self.certificate else []
        lines += [f"Counterexample: {self.counterexample}"] if self.counterexample else []
        return [Text(text=line) for line in lines if line]


def _why_undecided(ceiling: Ceiling) -> str:
    statement, program = ceiling.statement, ceiling.program
    if ceiling.value is None:
        reasons = [f"No proof: {ceiling.obstacle}."]
    elif ceiling.value < 1 + TIGHT:
        return "The bound is tight, or too near it to tell: with 1.001 times the bound it is proved."
    else:
        reasons = ["The ceiling is above 1, and no counterexample was found."]
    if program and not program.bounds.lossless:
        fixed = " or ".join(sorted((statement.variables - {"T"}) & statement.claim.names))
        reasons.append("The proof had to leave out or weaken part of the bound or of the requirements.")
        reasons += [f"Fixing {fixed} with --set may help."] if fixed else []
    if program and statement.epochs == "all":
        reasons.append("A number of epochs may be provable where no one potential is.")
    return " ".join([*reasons, "`falsify` searches longer."])


def _heading(statement: Statement, verdict: Verdict, note: str = "") -> ProofResult:
    sizes = {"n": str(statement.n), "T": str(statement.epochs)}
    parameters = sizes | {name: show(value) for name, value in statement.shown.items()}
    return ProofResult(statement.claim.name, verdict, statement.covers, parameters, note=note)


def judge(ceiling: Ceiling, floor: Floor) -> ProofResult:
    upper = None if ceiling.value is None else as_float(ceiling.value)
    if upper is not None and ((floor.ratio or 0) > upper * (1 + 1e-6) + 1e-9 or (ceiling.proves and floor.refutes)):
        raise RuntimeError(f"a real function reaches {floor.ratio}, above the ceiling {upper}: this is a bug")
    lower = floor.ratio if upper is None or floor.ratio is None else min(floor.ratio, upper)
    if floor.refutes:
        result = replace(_heading(ceiling.statement, "refuted", floor.note), evidence=floor.counterexample)
    elif ceiling.proves and ceiling.program and ceiling.multipliers:
        text = certificate_text(ceiling.program, ceiling.multipliers)
        result = replace(_heading(ceiling.statement, "proved"), evidence=text)
    else:
        result = _heading(ceiling.statement, "inconclusive", _why_undecided(ceiling))
    return replace(result, lower=lower, upper=upper)


def file_stem(result: ProofResult) -> str:
    """Results at different parameters never share a file."""
    name = safe_name(result.claim)
    digest = sha256((result.evidence or "").encode()).hexdigest()[:8]
    return f"{name}-n{result.parameters['n']}-T{result.parameters['T']}-{digest}"


def _written(result: ProofResult, out: Path | str | None) -> ProofResult:
    if out is None or result.evidence is None:
        return result
    proved = result.verdict == "proved"
    path = Path(out) / f"{file_stem(result)}.{'proof' if proved else 'counterexample'}.json"
    write_atomically(path, result.evidence)
    return replace(result, certificate=path) if proved else replace(result, counterexample=path)


def _settings(others: Settings | None, **named: Real | str | None) -> Settings:
    given = {name: value for name, value in named.items() if value is not None}
    for name in given.keys() & (others or {}).keys():
        raise InputError(f"{name} is given twice")
    return {**given, **(others or {})}


def prove(
    claim: ClaimLike,
    *,
    n: int,
    epochs: Epochs,
    eta: Real | str | None = None,
    beta: Real | str | None = None,
    set: Settings | None = None,
    out: Path | str | None = None,
    seed: int = 0,
) -> ProofResult:
    """Proves or refutes the claim for n components and `epochs` epochs, which may be "all".

    By default L = 1, Θ = 0, each μ = L/2, β = 1/2, and the step and r are the boldest that the claim
    allows. `set` overrides those, and can fix Δ, σ and the other constants that are otherwise left free.
    A certificate or counterexample is written only if `out` names a folder."""
    statement = make_statement(load_claim(claim), n, epochs, _settings(set, eta=eta, beta=beta))
    if unmet := statement.unmet():
        return _heading(statement, "inapplicable", f"The claim does not apply: {unmet}.")
    ceiling = find_ceiling(statement)
    return _written(judge(ceiling, find_floor(ceiling, seed=seed)), out)


def prove_epoch_inequality(
    claim: ClaimLike,
    *,
    n: int,
    falls: Mapping[str, str],
    noise: str,
    eta: Real | str | None = None,
    set: Settings | None = None,
    out: Path | str | None = None,
) -> ProofResult:
    """Proves E V⁺ <= V - Σ weight·measure + noise for one epoch, under the claim's assumptions.

    V is the potential in a game, and else F - F*. `falls` maps each measure to a formula for its weight.
    `upper` is the part of the noise term that is needed. There is no lower end."""
    source = load_claim(claim)
    quantity = "last-potential" if source.game else "last-gap"
    edited = source.edited(f"{source.name}-epoch", quantity=quantity, bound=noise, title="An epoch inequality")
    statement = replace(make_statement(edited, n, 1, _settings(set, eta=eta)), descent={"grad_sq": "0", **falls})
    if unmet := statement.unmet():
        return _heading(statement, "inapplicable", f"The claim does not apply: {unmet}.")
    return _written(judge(find_ceiling(statement), Floor()), out)
