"""What a search found."""

from dataclasses import dataclass
from pathlib import Path

from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.kernel.counterexample import Instance
from shufflecheck.kernel.counterexample_file import counterexample_text, figures
from shufflecheck.language.claim import Claim
from shufflecheck.search.describe import Sample, instance_lines, outcome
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
    sample: "Sample | None" = None
    """A counterexample that rests on sampled runs. There is then no `instance`."""

    @property
    def counterexample(self) -> str | None:
        """The text of its file."""
        if self.sample is not None:
            return self.sample.file_text()
        if self.instance is None or self.verdict != "refuted":
            return None
        return counterexample_text(self.instance)

    @property
    def evidence(self) -> str | None:
        """For a refutation: "exact" or "sampled"."""
        if self.verdict != "refuted":
            return None
        return "exact" if self.sample is None else "sampled"

    def _details(self) -> dict[str, object] | None:
        found = self.instance or self.sample
        if found is None:
            return None
        sides = figures(found) if isinstance(found, Instance) else found.figures()
        parameters = {name: float(value) for name, value in found.setting.values.items()}
        return {**sides, "parameters": parameters, "formulas": instance_lines(found.problem, found.setting)}

    def as_json(self) -> dict[str, object]:
        return {
            "claim": self.claim.name,
            "verdict": self.verdict,
            "evidence": self.evidence,
            "ratio": finite(self.ratio),
            "counterexample": self.path and str(self.path),
            "instance": self._details(),
            "searched": self.searched,
            "trials": self.trials,
        }

    def blocks(self, *, plot: bool = True) -> list[Block]:
        found, verdict = self.instance or self.sample, self.verdict + " (sampled)" * (self.sample is not None)
        blocks: list[Block] = [Text(text=f"{verdict}: {self.claim.title}")]
        if self.ratio is not None and self.verdict != "refuted":
            ending = ", on:" if found else "."
            blocks.append(Text(text=f"The worst value/bound was {number(self.ratio)}{ending}"))
        if found is not None:
            last_line = outcome(found) if isinstance(found, Instance) else found.text()
            blocks.append(Code(text="\n".join([*instance_lines(found.problem, found.setting), last_line])))
        if found is not None and plot:
            from shufflecheck.search.drawing import picture

            blocks += filter(None, [picture(found.problem, found.setting)])
        saved = f"Saved to {self.path}; `shufflecheck replay` re-checks it." if self.path else ""
        return blocks + [Text(text=text) for text in (self.searched, saved) if text]

    def __repr__(self) -> str:
        return blocks_as_text(self.blocks(plot=False))
