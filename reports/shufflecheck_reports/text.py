"""Blocks as plain text."""

import math
import re
import unicodedata
from collections.abc import Iterable
from textwrap import indent

from shufflecheck_reports.schema import Block, Code, Table, Text


def number(value: str | float | None) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float):
        # Which side of 1 a ratio is on must not be rounded away.
        texts = (f"{value:.{digits}g}" for digits in (4, 7, 10, 17))
        return next((text for text in texts if text != "1"), "1").replace("inf", "∞")
    return value if isinstance(value, str) else f"{value:,}"


def _in_ascii(character: str) -> str:
    """Δ is delta, and Ł is L."""
    if character.isascii():
        return character
    letter = re.fullmatch(r"(GREEK|LATIN) \w+ LETTER (\w+).*", unicodedata.name(character, ""))
    if letter is None:
        return "" if unicodedata.combining(character) else " "
    return f" {letter[2]} " if letter[1] == "GREEK" else letter[2]


def slug(words: str) -> str:
    """Words as the name of a file or an anchor. The caller tells equal ones apart."""
    plain = "".join(map(_in_ascii, unicodedata.normalize("NFKD", words)))
    return re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:80]


def _table(table: Table) -> str:
    cells = [table.columns, *([number(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=False)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells if any(row))
    return "\n".join(filter(None, [indent("\n".join(lines), "  "), table.caption]))


def blocks_as_text(blocks: Iterable[Block]) -> str:
    """Plots and typeset formulas are left out."""
    parts = []
    for block in blocks:
        if isinstance(block, Text):
            parts.append(block.text)
        elif isinstance(block, Code):
            parts.append("\n".join(filter(None, [block.label, indent(block.text, "  ")])))
        elif isinstance(block, Table):
            parts.append(_table(block))
    return "\n".join(parts)
