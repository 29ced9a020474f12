"""A proof, its check, and its file.

The file holds the claim, the values, the layout and the multipliers. It holds no fact: those are made again from the
claim. A multiplier is keyed by the name of its fact, so nothing depends on the order in which facts are made."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Annotated, Literal, NamedTuple

from flint import fmpq
from pydantic import BaseModel, ConfigDict, Field

from shufflecheck.files import validated
from shufflecheck.kernel.stored_method import NamedLines, load_method, store_method
from shufflecheck.kernel.unrolled.check import Multipliers, check_identity, implies_claim
from shufflecheck.kernel.unrolled.identities import goals, identity
from shufflecheck.kernel.unrolled.monomials import exact
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.language.arithmetic import PRECISION
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.language.text import ClaimText
from shufflecheck.library.claims import make_claim
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import from_fmpq, rational, show

VERSION = 2
Number = Annotated[str, Field(max_length=4_000, pattern=r"^-?\d+(/[1-9]\d*|(\.\d+)?(e[-+]\d{1,3})?)$")]


class Step(NamedTuple):
    """The multipliers that prove quantity ≤ ceiling·bound."""

    ceiling: fmpq
    multipliers: Multipliers


@dataclass(frozen=True)
class Proof:
    statement: Statement
    layout: Layout
    cases: Mapping[str, Sequence[Step]]
    """By the name of the goal. One step of each must imply it; another may have a lower ceiling."""

    @property
    def ceiling(self) -> Fraction:
        return from_fmpq(max(min(step.ceiling for step in steps) for steps in self.cases.values()))


def check_proof(proof: Proof) -> None:
    """Raises `InvalidEvidence` or `InputError` unless it proves its statement."""
    if objection := proof.statement.unmet():
        raise InvalidEvidence(objection)
    with working_precision(PRECISION):
        all_goals = goals(proof.statement, proof.layout)
        if proof.cases.keys() != {goal.name for goal in all_goals}:
            raise InvalidEvidence("its cases are not those of the claim")
        for goal in all_goals:
            own = identity(goal, proof.statement)
            for step in proof.cases[goal.name]:
                check_identity(own, step.ceiling, step.multipliers)
            if not any(implies_claim(own, step.ceiling) for step in proof.cases[goal.name]):
                raise InvalidEvidence("its ceiling on value / bound is above 1, or does not imply the claim")


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _StoredLayout(_Keys):
    scheme: Literal["chain", "lemma", "mean", "geometric", "harmonic"]
    span: int = Field(ge=1)
    ratios: list[Number] = Field(max_length=3)
    enumerated: bool
    minimiser: bool
    origin: bool
    jensen: bool
    cases: bool
    descents: int = Field(default=0, ge=0, le=8)


class _StoredStep(_Keys):
    ceiling: Number
    multipliers: dict[str, dict[str, Number]]


class ProofFile(_Keys):
    format: Literal["shufflecheck-proof"]
    version: Literal[2]
    name: str
    claim: ClaimText
    method: NamedLines | None
    """The lines of a method that was written in Python."""
    parameters: dict[str, str]
    """Those that the claim's equations do not define. The value of one that is free is only a stand-in."""
    free: list[str]
    schedule: str
    steps: dict[Literal["lam", "rho"], str] = Field(min_length=2)
    layout: _StoredLayout
    upper: Number
    cases: dict[str, Annotated[list[_StoredStep], Field(min_length=1, max_length=2)]] = Field(min_length=1)
    sha256: str
    """Of the rest. It catches an edit that happens to leave a valid proof; soundness does not rest on it."""


def sealed(data: Mapping[str, object]) -> dict[str, object]:
    content = {key: value for key, value in data.items() if key != "sha256"}
    return content | {"sha256": hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()}


def _written(value: fmpq) -> str:
    return show(from_fmpq(value))


def proof_text(proof: Proof) -> str:
    setting, claim = proof.statement.setting, proof.statement.claim
    method = store_method(claim.method, isinstance(claim.text.method, str))

    def stored(step: Step) -> dict[str, object]:
        groups = {group: {name: _written(x) for name, x in own.items()} for group, own in step.multipliers.items()}
        return {"ceiling": _written(step.ceiling), "multipliers": groups}

    data = {
        "format": "shufflecheck-proof",
        "version": VERSION,
        "name": claim.name,
        "claim": claim.text.model_dump(mode="json"),
        "method": method and method.model_dump(mode="json"),
        "parameters": {name: show(Fraction(value)) for name, value in setting.chosen.items()},
        "free": sorted(proof.statement.free),
        "schedule": setting.shape.kind,
        "steps": {"lam": show(setting.shape.lam), "rho": show(setting.shape.rho)},
        "layout": asdict(proof.layout) | {"ratios": list(map(str, proof.layout.ratios))},
        "upper": show(proof.ceiling),
        "cases": {name: list(map(stored, steps)) for name, steps in proof.cases.items()},
    }
    return json.dumps(sealed(data), indent=1, ensure_ascii=False) + "\n"


def _proof_in(file: ProofFile) -> Proof:
    claim = make_claim(file.claim.model_dump(), file.name, method=load_method(file.method))
    chosen = {name: rational(value, name) for name, value in file.parameters.items()}
    shape = Schedule(file.schedule, Fraction(1), rational(file.steps["lam"], "lam"), rational(file.steps["rho"], "rho"))
    order = Order("ig" if claim.order.adversarial else claim.order.name)
    statement = Statement(Setting(claim, chosen, shape, order), frozenset(file.free))
    layout = replace(Layout(**file.layout.model_dump()), ratios=tuple(map(Fraction, file.layout.ratios)))

    def read(step: _StoredStep) -> Step:
        groups = {group: {n: exact(Fraction(x)) for n, x in own.items()} for group, own in step.multipliers.items()}
        return Step(exact(Fraction(step.ceiling)), groups)

    return Proof(statement, layout, {name: list(map(read, steps)) for name, steps in file.cases.items()})


def checked_proof(data: Mapping[str, object]) -> Proof:
    """The proof in a file of version 2, re-checked with no solver. Raises `InvalidEvidence` unless it is one."""
    try:
        file = validated(ProofFile, data)
        if sealed(data) != data:
            raise InputError("the file was changed after it was written: its sha256 does not match")
        proof = _proof_in(file)
        check_proof(proof)
        if proof.ceiling != Fraction(file.upper):
            raise InputError("it states a ceiling other than the one that its multipliers prove")
    except (InputError, InvalidEvidence, Inapplicable, OverflowError) as error:
        raise InvalidEvidence(f"the proof does not re-check: {error}") from None
    return proof
