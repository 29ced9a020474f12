"""Proof files: a claim, its parameters and multipliers. The constraints are rebuilt from the claim."""

import hashlib
import json
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from shufflecheck.checks.verdict import Verdict
from shufflecheck.display import Displayed
from shufflecheck.files import validated
from shufflecheck.kernel.stored_method import StoredMethod, load_method, store_method
from shufflecheck.language.text import ClaimText
from shufflecheck.library import make_claim
from shufflecheck.methods import Schedule
from shufflecheck.proofs.exact import Multipliers, checked_ceiling
from shufflecheck.proofs.program import BOUND, Program, build
from shufflecheck.proofs.size import refuse_if_large
from shufflecheck.proofs.statement import Statement
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_problems.rational import rational, round_up, show
from shufflecheck_reports.schema import Block, Text

VERSION = 1

Number = Annotated[str, Field(max_length=4_000, pattern=r"^-?\d+(/[1-9]\d*|(\.\d+)?(e[-+]\d{1,3})?)$")]


class ProofFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["shufflecheck-proof"]
    version: Literal[1]
    name: str
    claim: ClaimText
    method: StoredMethod | None = None
    """The formulas of a method that is not built in."""
    n: StrictInt
    epochs: StrictInt | Literal["all"]
    schedule: str
    steps: dict[Literal["eta", "lam", "rho"], str] = Field(min_length=3)
    parameters: dict[str, str]
    descent: dict[str, str] = {}
    covers: str
    upper: Number
    span: StrictInt = Field(ge=1)
    multipliers: dict[str, list[Number]]
    sha256: str
    """Of the rest. It catches an edit that happens to leave a valid proof; soundness does not rest on it."""


@dataclass(frozen=True, repr=False)
class ReplayedProof(Displayed):
    claim: str
    upper: float
    covers: str
    verdict: Verdict = "proved"

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "claim": self.claim, "upper": self.upper, "covers": self.covers}

    def blocks(self) -> list[Block]:
        found = f"The certificate re-checks in exact arithmetic: value / bound is at most {self.upper:.9g}."
        return [Text(text=line) for line in (f"{self.claim}: proved", found, f"Covers: {self.covers}.")]


def as_float(ceiling: Fraction) -> float:
    """A short number that is not below the ceiling."""
    return float(round_up(ceiling, 9))


def sealed(data: dict[str, Any]) -> dict[str, Any]:
    content = {key: value for key, value in data.items() if key != "sha256"}
    return content | {"sha256": hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()}


def certificate_text(program: Program, multipliers: Multipliers) -> str:
    statement = program.statement
    claim, schedule = statement.claim, statement.schedule
    file = ProofFile(
        format="shufflecheck-proof",
        version=1,
        name=claim.name,
        claim=claim.text,
        method=store_method(claim.method),
        n=statement.n,
        epochs=statement.epochs,
        schedule=schedule.kind,
        steps={"eta": show(schedule.eta), "lam": show(schedule.lam), "rho": show(schedule.rho)},
        parameters={name: show(value) for name, value in statement.values.items()},
        descent=dict(statement.descent),
        covers=statement.covers,
        upper=show(sum(multipliers[BOUND], Fraction(0))),
        span=program.span,
        multipliers={group: list(map(show, numbers)) for group, numbers in multipliers.items()},
        sha256="",
    )
    return json.dumps(sealed(file.model_dump(mode="json")), indent=1) + "\n"


def _rebuilt(file: ProofFile) -> Program:
    claim = make_claim(file.claim.model_dump(), file.name, method=load_method(file.method))
    eta, lam, rho = (rational(file.steps[name], name) for name in ("eta", "lam", "rho"))
    values = {name: rational(value, name) for name, value in file.parameters.items()}
    statement = Statement(claim, file.n, file.epochs, Schedule(file.schedule, eta, lam, rho), values, file.descent)
    statement.validate()
    refuse_if_large(statement, file.span)
    if unmet := statement.unmet():
        raise InputError(unmet)
    return build(statement, file.span)


def replay_proof(data: dict[str, Any]) -> ReplayedProof:
    """Re-checks a proof file with no solver. Raises `InvalidEvidence` unless it proves its claim."""
    if data.get("version") != VERSION:
        raise InvalidEvidence(f"the proof has version {data.get('version')!r}; this release reads {VERSION}")
    try:
        file = validated(ProofFile, data)
        if sealed(data) != data:
            raise InputError("the file was changed after it was written: its sha256 does not match")
        program = _rebuilt(file)
        multipliers = {group: list(map(Fraction, numbers)) for group, numbers in file.multipliers.items()}
        ceiling = checked_ceiling(program, multipliers)
        if ceiling != Fraction(file.upper) or program.statement.covers != file.covers:
            raise InputError("it states a result other than the one that its multipliers prove")
        if ceiling > 1:
            raise InputError("its ceiling on value / bound is above 1")
    except (InputError, InvalidEvidence, OverflowError) as error:
        raise InvalidEvidence(f"the proof does not re-check: {error}") from None
    return ReplayedProof(file.name, as_float(ceiling), file.covers)
