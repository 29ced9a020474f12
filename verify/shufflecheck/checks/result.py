"""What a check found."""

from dataclasses import dataclass, field
from typing import Any

from shufflecheck.checks.certify import certificate_table
from shufflecheck.checks.setting import Setting
from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.library import Claim
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.rational import Real
from shufflecheck_reports.schema import Block, Plot, Row, Table, Text
from shufflecheck_reports.text import number


def shown_parameters(claim: Claim, setting: Setting) -> dict[str, Real]:
    """Those that matter to this claim."""
    plan = setting.plan
    shown: dict[str, Real] = {"n": setting.n, "T": plan.epochs, "eta": plan.schedule.eta}
    shown |= {"beta": plan.beta} if claim.has_momentum or "beta" in claim.names else {}
    shown |= {"r": plan.ratio} if claim.game or "r" in claim.names else {}
    shown |= {"diminishing": {"lam": plan.schedule.lam}, "exponential": {"rho": plan.schedule.rho}}.get(
        plan.schedule.kind, {}
    )
    return shown | dict(setting.constants)


@dataclass(frozen=True, repr=False)
class CheckResult(Displayed):
    claim: Claim
    problem: str
    verdict: Verdict
    note: str = ""
    value: float | None = None
    bound: float | None = None
    ratio: float | None = None
    evidence: str | None = None
    """"exact" or "sampled"."""
    engine: str | None = None
    seeds: int = 0
    interval: tuple[float, float] | None = None
    setting: Setting | None = None
    certificate: Certificate | None = None
    shares: list[float] = field(default_factory=list)
    plot: Plot | None = None

    @property
    def parameters(self) -> dict[str, Real]:
        return {} if self.setting is None else shown_parameters(self.claim, self.setting)

    def as_json(self) -> dict[str, Any]:
        return {
            "claim": self.claim.name,
            "problem": self.problem,
            "verdict": self.verdict,
            "value": finite(self.value),
            "bound": finite(self.bound),
            "ratio": finite(self.ratio),
            "evidence": self.evidence,
            "interval": self.interval and [finite(end) for end in self.interval],
            "seeds": self.seeds,
            "engine": self.engine,
            "note": self.note,
            "parameters": {name: float(value) for name, value in self.parameters.items()},
            "shares": [finite(share) for share in self.shares],
        }

    def row(self, command: str = "") -> Row:
        constants = self.setting and self.certificate and certificate_table(self.certificate, self.setting.constants)
        steps = {"schedule": self.setting.plan.schedule.kind} if self.setting else {}
        return Row(
            problem=self.problem,
            verdict=self.verdict,
            evidence=f"sampled, {self.seeds:,} seeds" if self.seeds else self.evidence,
            value=self.value,
            bound=self.bound,
            ratio=self.ratio,
            interval=self.interval,
            note=self.note,
            parameters={k: f"{float(v):.7g}" for k, v in self.parameters.items() if k not in self.claim.constants}
            | steps,
            shares=list(self.shares),
            certificate=constants or None,
            plot=self.plot,
            command=command,
        )

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Text(text=f"{self.verdict}: {self.claim.title}, on {self.problem}")]
        if self.evidence:
            spread = "" if self.interval is None else " ({} to {})".format(*map(number, self.interval))
            rows: list[list[Any]] = [
                ["value", number(self.value) + spread],
                ["bound", self.bound],
                ["ratio", self.ratio],
                ["evidence", f"{self.row().evidence} ({self.engine})"],
                ["at", ", ".join(f"{name} = {float(value):.7g}" for name, value in self.parameters.items())],
            ]
            blocks.append(Table(columns=["", ""], rows=rows))
        return blocks + ([Text(text=self.note)] if self.note else []) + ([self.plot] if self.plot else [])
