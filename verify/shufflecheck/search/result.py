"""What a search found."""

from dataclasses import dataclass
from pathlib import Path

from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text, figures
from shufflecheck.language.claim import Claim
from shufflecheck.search.describe import instance_lines, outcome
from shufflecheck_reports.schema import Block, Code, Text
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
        if self.instance is None or self.verdict != "refuted":
            return None
        return counterexample_text(self.instance)

    def as_json(self) -> dict[str, object]:
        details = None
        if self.instance is not None:
            parameters = {name: float(value) for name, value in self.instance.setting.values.items()}
            details = {**figures(self.instance), "parameters": parameters, "formulas": instance_lines(self.instance)}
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
            ending = ", on:" if self.instance else "."
            blocks.append(Text(text=f"The worst value/bound was {number(self.ratio)}{ending}"))
        if self.instance is not None:
            blocks.append(Code(text="\n".join([*instance_lines(self.instance), outcome(self.instance)])))
        if self.instance is not None and plot:
            from shufflecheck.search.drawing import picture

            blocks += filter(None, [picture(self.instance.problem, self.instance.setting)])
        saved = f"Saved to {self.path}; `shufflecheck replay` re-checks it." if self.path else ""
        return blocks + [Text(text=text) for text in (self.searched, saved) if text]

    def __repr__(self) -> str:
        return blocks_as_text(self.blocks(plot=False))
