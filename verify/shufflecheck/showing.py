"""`show`: a claim as it was read, with every symbol defined."""

from dataclasses import dataclass

from shufflecheck.display import Displayed
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.typesetting import claim_html, theorem_latex
from shufflecheck.typesetting.reading import Line, reading
from shufflecheck_reports.schema import Block, Code, Table, Text


def _listed(heading: str, lines: list[Line]) -> list[Block]:
    texts = [f"{line.typed}    ({line.label})" if line.label else line.typed for line in lines]
    return [Code(label=heading, text="\n".join(texts))] if lines else []


@dataclass(frozen=True, repr=False)
class Shown(Displayed):
    claim: Claim

    @property
    def latex(self) -> str:
        return theorem_latex(self.claim)

    def as_json(self) -> dict[str, object]:
        claim, read = self.claim, reading(self.claim)
        parts = {name: getattr(read, name) for name in ("assumptions", "requirements", "definitions", "method")}
        return {
            "claim": claim.name,
            "title": claim.title,
            "source": claim.text.source,
            "about": claim.text.about,
            "setting": read.setting,
            "statement": read.conclusion.typed,
            "lemma": claim.lemma,
            **{name: [line.typed for line in lines] for name, lines in parts.items()},
            "symbols": {line.typed: line.label for line in read.symbols},
            "latex": self.latex,
        }

    def blocks(self) -> list[Block]:
        claim, read = self.claim, reading(self.claim)
        source = claim.text.source and f"Source: {claim.text.source}"
        blocks: list[Block] = [
            Text(text=text) for text in (claim.title, source, claim.text.about, read.setting) if text
        ]
        blocks += _listed("Claim:", [read.conclusion]) + _listed("Requirements:", read.requirements)
        blocks += _listed("Where:", read.definitions) + _listed("Assumptions:", read.assumptions)
        blocks += _listed("Method:", read.method)
        symbols = Table(columns=["", ""], rows=[[line.typed, line.label] for line in read.symbols])
        return [*blocks, Text(text="Symbols:"), symbols]

    def _repr_html_(self) -> str:
        return claim_html(self.claim)


def show(claim: ClaimLike) -> Shown:
    """It prints as text, and its `latex` is a theorem environment."""
    return Shown(load_claim(claim))
