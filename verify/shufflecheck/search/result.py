"""What a search found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shufflecheck.checks.result import shown_parameters
from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.library import Claim
from shufflecheck.search.counterexample import Instance
from shufflecheck.search.describe import describe, instance_lines
from shufflecheck_reports.schema import Block, Text
from shufflecheck_reports.text import blocks_as_text, number


@dataclass(frozen=True, repr=False)
class SearchResult(Displayed):
    claim: Claim
    verdict: Verdict
    ratio: float | None
    """The worst value/bound that was found."""
    instance: Instance | None
    """The counterexample, or the worst instance."""
    searched: str
    trials: int = 0
    path: Path | None = None
    """Where the counterexample was saved."""

    @property
    def counterexample(self) -> str | None:
        """The text of its file."""
        return self.instance.text() if self.instance is not None and self.instance.refutes else None

    def as_json(self) -> dict[str, Any]:
        found = self.instance
        details = found and {
            **found.figures,
            "parameters": {k: float(v) for k, v in shown_parameters(self.claim, found.setting).items()},
            "formulas": instance_lines(self.claim, found.problem, found.setting),
        }
        return {
            "claim": self.claim.name,
            "verdict": self.verdict,
            "ratio": finite(self.ratio),
            "counterexample": self.path and str(self.path),
            "instance": details,
            "searched": self.searched,
            "trials": self.trials,
        }

    def blocks(self, *, plot: bool = True) -> list[Block]:
        blocks: list[Block] = [Text(text=f"{self.verdict}: {self.claim.title}")]
        if self.ratio is not None and self.verdict != "refuted":
            blocks.append(
                Text(text=f"The worst value/bound was {number(self.ratio)}{', on:' if self.instance else '.'}")
            )
        blocks += describe(self.instance, plot=plot) if self.instance else []
        saved = f"Saved to {self.path}; `shufflecheck replay` re-checks it." if self.path else ""
        return blocks + [Text(text=text) for text in (self.searched, saved) if text]

    def __repr__(self) -> str:
        return blocks_as_text(self.blocks(plot=False))
