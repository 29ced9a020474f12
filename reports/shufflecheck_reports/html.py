"""Results as one HTML page that holds all its files, needs no network and runs no script."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shufflecheck_reports.formulas import mathml
from shufflecheck_reports.schema import ATTACHMENT, Block, Figure, Results, Table, Verdict
from shufflecheck_reports.text import number, slug

_MEDIA = {"svg": "image/svg+xml", "pdf": "application/pdf", "woff": "font/woff", "json": "application/json"}
_TABLE_WIDTHS = (12, 18, 23, 30, 38, 46, 54, 100)
_UNBROKEN = 12
"""A table's cell of up to this many letters stays on one line."""
_KINDS = {"json": "JSON", "toml": "TOML", "tex": "LaTeX", "csv": "CSV", "pdf": "PDF"}


@dataclass(frozen=True)
class Image:
    svg: bytes
    pdf: str = ""
    """The name of its PDF among the report's files."""


def _data_url(content: bytes, suffix: str) -> str:
    return f"data:{_MEDIA.get(suffix, 'application/octet-stream')};base64,{base64.b64encode(content).decode()}"


class _Page:
    """What the templates need besides the results: files to link to, images, and anchors that stay distinct."""

    def __init__(self, files: Mapping[str, bytes], images: Mapping[int, Image]) -> None:
        self.files = files
        self._images = images
        self._anchors: dict[int, str] = {}
        self._taken = Counter(("top", "contents", "terms", "theme", "variants", "other-files"))
        self._linked: set[str] = set()

    def image(self, figure: Figure) -> Image:
        return self._images[id(figure)]

    def anchor(self, part: object, *words: str) -> str:
        """From the part's name, so that a link to it still works in the next run's report."""
        if id(part) not in self._anchors:
            name = slug(" ".join(words)) or "part"
            self._taken[name] += 1
            self._anchors[id(part)] = name if self._taken[name] == 1 else f"{name}_{self._taken[name]}"
        return self._anchors[id(part)]

    def download(self, name: str, label: str = "") -> Markup:
        """A link that holds the file itself, so that it works wherever the page is sent."""
        self._linked.add(name)
        file = name.rpartition("/")[2]
        url = _data_url(self.files[name], name.rpartition(".")[2])
        return Markup('<a class="file" download="{}" title="{}" href="{}">{}</a>').format(
            file, name, url, label or file
        )

    def prose(self, text: str) -> Markup:
        """Text, in which an attachment's name is a link and `this` is code."""
        parts = []
        for part in re.split(f"({ATTACHMENT}|`[^`]+`)", text):
            if part in self.files:
                parts.append(self.download(part))
            elif re.fullmatch("`[^`]+`", part):
                parts.append(Markup("<code>{}</code>").format(part[1:-1]))
            else:
                parts.append(Markup.escape(part))
        return Markup().join(parts)

    def unlinked(self, names: Iterable[str]) -> list[str]:
        """Those that the page has not linked to so far."""
        return [name for name in names if name not in self._linked]


def _needed_width(table: Table) -> int:
    """The least of `_TABLE_WIDTHS`, in ems, at which no number and no word of the table has to be broken."""
    letters = 0
    for column in zip_longest(table.columns, *table.rows, fillvalue=""):
        texts = ["JSON" if re.fullmatch(ATTACHMENT, str(cell)) else number(cell) for cell in column]
        longest_word = max((len(word) for text in texts for word in text.split()), default=0)
        letters += max(min(longest_word, 24), *(min(len(text), _UNBROKEN) for text in texts[1:]), 0) + 2
    return next((width for width in _TABLE_WIDTHS if 0.58 * letters <= width), _TABLE_WIDTHS[-1])


def _kind(name: str) -> str:
    return _KINDS[name.rpartition(".")[2]]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("shufflecheck_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, mathml=mathml, data_url=_data_url, kind=_kind, needed_width=_needed_width)
    environment.globals.update(table_widths=_TABLE_WIDTHS, unbroken=_UNBROKEN)
    environment.globals["verdicts"] = get_args(Verdict)
    environment.globals["math_font"] = _data_url(
        (files("shufflecheck_reports") / "fonts/math.woff").read_bytes(), "woff"
    )
    return environment


def render_page(results: Results, files: Mapping[str, bytes], images: Mapping[int, Image]) -> str:
    """`images` has each figure of `results`, by its `id`."""
    return _templates().get_template("page.html").render(results=results, page=_Page(files, images))


def render_blocks(blocks: Iterable[Block]) -> str:
    """A fragment with styles of its own, for a notebook."""
    from shufflecheck_reports.figures import render

    blocks = list(blocks)
    images = {id(block): Image(render(block, ("svg",))[0]) for block in blocks if isinstance(block, Figure)}
    return _templates().get_template("fragment.html").render(blocks=blocks, page=_Page({}, images))
