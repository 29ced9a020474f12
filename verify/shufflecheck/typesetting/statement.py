"""A claim as blocks of a report."""

from collections.abc import Iterator

from shufflecheck.language.claim import Claim
from shufflecheck.typesetting.reading import Line, reading
from shufflecheck_reports import render_blocks
from shufflecheck_reports.schema import Block, Math, Symbols, Text


def _formulas(lines: list[Line], heading: str = "") -> Iterator[Math]:
    """A label that is the same as the one before is left blank."""
    before = None
    for line in lines:
        label = ", ".join(filter(None, [heading, line.label]))
        yield Math(label=" " if label == before else label, latex=line.latex)
        before = label


def statement(claim: Claim) -> list[Block]:
    read = reading(claim)
    blocks: list[Block] = [Text(text=read.setting), *_formulas([read.conclusion], "claim")]
    blocks += [*_formulas(read.requirements, "if"), *_formulas(read.definitions, "where")]
    for heading, lines in (("The assumptions:", read.assumptions), ("The method:", read.method)):
        blocks += [Text(text=heading), *_formulas(lines)] if lines else []
    symbols = Symbols(meanings=[(line.latex, line.label) for line in read.symbols])
    return [*blocks, Text(text="The symbols:"), symbols]


def claim_html(claim: Claim) -> str:
    return render_blocks(statement(claim))
