"""A finished experiment."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from shufflecheck.checks.verdict import finite
from shufflecheck.display import Displayed
from shufflecheck.experiments.findings import CONFIDENCE, Finding
from shufflecheck.experiments.request import Account
from shufflecheck_reports.schema import Block, Results, Section, Table, Text


def _extent(account: Account) -> str:
    size, tried = account.size, len(account.outcomes[0].tried)
    return f"On {account.data}: {size.epochs} epochs, {size.seeds} seeds, the best of {tried} settings each."


def _headline(account: Account) -> list[Block]:
    table = Table(
        columns=["claim", "result", f"measured ratio ({CONFIDENCE:.0%} interval)"],
        rows=[[finding.claim, finding.result, finding.evidence] for finding in account.findings],
    )
    return [table, Text(text=account.theory)]


def as_results(account: Account) -> Results:
    claims = Section(title="Claim against result", blocks=_headline(account))
    return Results(title=account.title, summary=_extent(account), sections=[claims, *account.sections])


@dataclass(frozen=True, repr=False)
class Experiment(Displayed):
    name: str
    account: Account
    report: Path

    @property
    def findings(self) -> list[Finding]:
        return self.account.findings

    def __str__(self) -> str:
        lines = [self.account.title, _extent(self.account), ""]
        for finding in self.findings:
            lines += [f"{finding.result:<15} {finding.claim}", f"{'':<15}   {finding.evidence}"]
        return "\n".join([*lines, "", self.account.theory, f"report: {self.report}"])

    def as_json(self) -> dict[str, Any]:
        account = self.account
        runs = [
            {
                "label": outcome.arm.label,
                **outcome.setting._asdict(),
                "confined": outcome.arm.confined,
                "at_edge": outcome.at_edge,
                "trials": len(outcome.tried),
                "scores": [finite(score) for score in outcome.scores],
            }
            for outcome in account.outcomes
        ]
        return {
            "experiment": self.name,
            "data": account.data,
            "size": asdict(account.size),
            "theory": account.theory,
            "claims": [asdict(finding) for finding in self.findings],
            "runs": runs,
            "report": str(self.report),
        }

    def blocks(self) -> list[Block]:
        return [Text(text=_extent(self.account)), *_headline(self.account), *self.account.sections[0].blocks]
