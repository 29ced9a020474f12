"""`prove` at given parameters: brackets a claim's worst-case value / bound between a real function and a ceiling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.files import digest, require_folder, safe_name, write_atomically
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.kernel.unrolled.proof import proof_text
from shufflecheck.kernel.unrolled.scope import covers, fixed_text, fixed_values
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import time_limit
from shufflecheck.language.setting import Inapplicable
from shufflecheck.library import ClaimLike, load_claim
from shufflecheck.proofs.bracket import bracket
from shufflecheck.proofs.ceiling import TIGHT, Ceiling
from shufflecheck.proofs.certificate import as_float
from shufflecheck.proofs.floor import Floor
from shufflecheck.proofs.lemmas import epoch_lemma
from shufflecheck.proofs.size import refuse_if_large
from shufflecheck.proofs.statement import Epochs, Settings, check_sizes, make_question
from shufflecheck.replayed import shown
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.rational import Real, round_down, show
from shufflecheck_reports.schema import Block, Text


@dataclass(frozen=True, repr=False)
class ProofResult(Displayed):
    claim: str
    verdict: Verdict
    covers: str
    """All that the verdict and both ends are about."""
    parameters: dict[str, str]
    fixed: str = ""
    """The symbols that have one value, as in "n = 2, η = 1/2"."""
    lower: float | None = None
    """A real function reaches this value / bound."""
    upper: float | None = None
    """No function of the class exceeds this, by a check in exact arithmetic."""
    note: str = ""
    certificate: Path | None = None
    counterexample: Path | None = None
    evidence: str | None = field(default=None)
    """The text of the certificate or the counterexample, whether or not it was written."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """Why each parameter has its value."""

    def as_json(self) -> dict[str, object]:
        return {
            "claim": self.claim,
            "verdict": self.verdict,
            "scope": "part",
            "lower": finite(self.lower),
            "upper": finite(self.upper),
            "certificate": self.certificate and str(self.certificate),
            "counterexample": self.counterexample and str(self.counterexample),
            "covers": self.covers,
            "parameters": self.parameters,
            "origins": dict(self.origins),
            "note": self.note,
        }

    def blocks(self) -> list[Block]:
        where = f" {'only at' if self.verdict == 'proved' else 'at'} {self.fixed}" if self.fixed else ""
        lines = [f"{self.claim}: {self.verdict}{where}"]
        if self.lower is not None:
            lines.append(f"A real function reaches value / bound = {self.lower:.7g}.")
        if self.upper is not None:
            lines.append(f"No function exceeds {self.upper:.9g}, checked in exact arithmetic.")
        lines += [self.note, f"{'Covers' if self.verdict == 'proved' else 'Asked about'}: {self.covers}."]
        lines += [f"Certificate: {self.certificate}"] if self.certificate else []
        lines += [f"Counterexample: {self.counterexample}"] if self.counterexample else []
        return [Text(text=line) for line in lines if line]


def _why_undecided(ceiling: Ceiling) -> str:
    statement = ceiling.statement
    if ceiling.value is None:
        reasons = [f"No proof: {ceiling.obstacle}."]
    elif ceiling.value < 1 - TIGHT:
        reasons = ["The ceiling is below 1, but that implies the claim only if one of its sides is never negative."]
    elif ceiling.value < 1 + TIGHT:
        return "The bound is tight, or too near it to tell: the ceiling is within rounding of 1."
    else:
        reasons = ["The ceiling is above 1, and no counterexample was found."]
    if unused := sorted(ceiling.unused & statement.free - {"T"}):
        reasons.append(f"The proof cannot use a term of the bound. Fixing {' or '.join(unused)} with --set may help.")
    if ceiling.layout is not None and "T" in statement.free and not statement.claim.lemma:
        reasons.append("A number of epochs may be provable where no one potential is.")
    return " ".join([*reasons, "`falsify` searches longer."])


def _if_empty(claim: Claim) -> str:
    found = "No function of the class was found"
    if "bounded-gradient" in claim.assume and {"strongly-convex", "mean-strongly-convex"} & set(claim.assume):
        return f"{found}: it is empty, since a strongly convex function has no bound on its gradient."
    return f"{found}. If the class is empty, the claim is true and says nothing."


def _violation(instance: Instance) -> str:
    figures, setting = instance.comparison, instance.setting
    when = f"At t = {setting.values['t']}" if setting.claim.lemma else f"After {setting.T:,} {setting.claim.clock}"
    return (
        f"{when} a certified function has the value {shown(figures.value)}, against a bound of {shown(figures.bound)}."
    )


def _heading(statement: Statement, verdict: Verdict, note: str = "") -> ProofResult:
    values = {name: show(value) for name, value in fixed_values(statement).items()}
    parameters = {"n": values["n"], "T": values.get("T", "all")} | values
    return ProofResult(statement.claim.name, verdict, covers(statement), parameters, fixed_text(statement), note=note)


def judge(ceiling: Ceiling, floor: Floor | None = None) -> ProofResult:
    """Without a floor, none was looked for."""
    statement, found = ceiling.statement, floor or Floor()
    upper = None if ceiling.value is None else as_float(ceiling.value)
    if upper is not None and ((found.ratio or 0) > upper + 1e-9 or (ceiling.proves and found.refutes)):
        raise RuntimeError(f"a real function reaches {found.ratio}, above the ceiling {upper}: this is a bug")
    lower = found.ratio
    if lower is not None and abs(lower) < 1e300:
        lower = float(round_down(Fraction(lower), 7))
    if found.instance is not None and found.refutes:
        result = _heading(statement, "refuted", _violation(found.instance))
        result = replace(result, evidence=counterexample_text(found.instance))
    elif ceiling.proof is not None:
        note = _if_empty(statement.claim) if floor is not None and floor.instance is None else ""
        result = replace(_heading(statement, "proved", note), evidence=proof_text(ceiling.proof))
    else:
        result = _heading(statement, "inconclusive", _why_undecided(ceiling))
    return replace(result, lower=lower, upper=upper)


def file_stem(result: ProofResult) -> str:
    """Results at different parameters never share a file."""
    sizes = f"n{result.parameters['n']}-T{result.parameters['T']}"
    return f"{safe_name(result.claim)}-{sizes}-{digest(result.evidence or '')[:8]}"


def _written(result: ProofResult, out: Path | None) -> ProofResult:
    if out is None or result.evidence is None:
        return result
    proved = result.verdict == "proved"
    path = out / f"{file_stem(result)}.{'proof' if proved else 'counterexample'}.json"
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
    rounds: int | None = None,
    seconds: float | None = None,
) -> ProofResult:
    """Proves or refutes the claim for n components and `epochs` ticks of its clock, which may be "all".

    By default L = 1, Θ = 0, each μ = L/2, β = 1/2, the step is the largest that the claim allows and r the smallest.
    `set` overrides those, and can fix Δ, σ and the other constants that are otherwise left free. `rounds` are those of
    the falsifier, which searches while the bracket is open. After `seconds`, it reports the ends that it has.
    A file is written only if `out` names a folder."""
    loaded, settings = load_claim(claim), _settings(set, eta=eta, beta=beta)
    folder = None if out is None else require_folder(Path(out))
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError("seconds must be positive")
    check_sizes(n, epochs)
    refuse_if_large(loaded, n, epochs)
    try:
        question = make_question(loaded, n, epochs, settings)
    except Inapplicable as reason:
        sizes = {"n": str(n), "T": str(epochs)}
        asked = f"n = {n}, {'every T' if epochs == 'all' else f'T = {epochs}'}"
        return ProofResult(loaded.name, "inapplicable", asked, sizes, note=f"The claim does not apply: {reason}.")
    if question.obstacle:
        result = _heading(question.statement, "inconclusive", f"No proof: {question.obstacle}.")
    else:
        with time_limit(seconds or math.inf):
            ends = bracket(question.statement, seed=seed, rounds=rounds)
        result = judge(*ends)
    origins = {name: origin for name, origin in question.origins.items() if name not in question.statement.free}
    return _written(replace(result, origins=origins), folder)


def prove_epoch_inequality(
    claim: ClaimLike,
    *,
    n: int,
    falls: Mapping[str, str],
    noise: str,
    eta: Real | str | None = None,
    set: Settings | None = None,
    out: Path | str | None = None,
    rounds: int | None = None,
) -> ProofResult:
    """Proves E V⁺ ≤ V − Σ weight·measure + noise in every epoch, as a lemma under the claim's assumptions.

    V is the potential in a game, and else F − F*. `falls` maps each measure to a formula for its weight.
    `upper` is the part of the noise term that is needed."""
    source = load_claim(claim)
    lemma = epoch_lemma(source, falls, noise, f"{source.name}-epoch")
    return prove(lemma, n=n, epochs="all", eta=eta, set=set, out=out, rounds=rounds)
