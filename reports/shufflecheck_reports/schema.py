"""The format of results.json: everything that a report shows, as plain data."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Verdict: TypeAlias = Literal["proved", "holds", "survived", "refuted", "inconclusive", "inapplicable"]

DataKind: TypeAlias = Literal["", "real data", "data file"]
ATTACHMENT = r"(?:claims|counterexamples|mutants|proofs|data)/[\w-][\w.-]*\.(?:json|toml|tex|csv)"
"""An attachment's name is its path in the report's folder, which it cannot leave."""


class Record(BaseModel):
    """A number that is not finite is stored as null."""

    model_config = ConfigDict(extra="forbid")


class Text(Record):
    kind: Literal["text"] = "text"
    text: str


class Math(Record):
    kind: Literal["math"] = "math"
    latex: str
    label: str = ""


class Symbols(Record):
    kind: Literal["symbols"] = "symbols"
    meanings: list[tuple[str, str]]
    """Each symbol in LaTeX, and what it is."""


class Code(Record):
    kind: Literal["code"] = "code"
    text: str
    label: str = ""


class Table(Record):
    """A cell that is exactly a verdict is shown as a badge."""

    kind: Literal["table"] = "table"
    columns: list[str]
    rows: list[list[str | int | float | None]]
    caption: str = ""


class Series(Record):
    label: str
    x: list[float]
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None
    style: Literal["line", "dashed", "points", "line-points"] = "line"
    colour: int | None = None
    """Series with the same number have the same colour."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if any(values is not None and len(values) != len(self.x) for values in (self.y, self.low, self.high)):
            raise ValueError("a series needs as many values as it has x")
        return self


class Plot(Record):
    kind: Literal["plot"] = "plot"
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = True
    log_y: bool = True
    caption: str = ""


class Contour(Record):
    """A function of two variables as contour lines, with paths and points drawn on top.

    `z[j][i]` is the value at (`x[i]`, `y[j]`), and both axes increase. A grid of about 40 by 40 is enough. Each of
    `paths` is drawn in order, with its first point marked as the start; one of style "points" marks places, such as
    the minimiser."""

    kind: Literal["contour"] = "contour"
    title: str
    x_label: str
    y_label: str
    z_label: str = ""
    x: list[float] = Field(min_length=2)
    y: list[float] = Field(min_length=2)
    z: list[list[float | None]]
    paths: list[Series] = []
    caption: str = ""

    @model_validator(mode="after")
    def _one_value_a_point(self) -> Self:
        if len(self.z) != len(self.y) or any(len(row) != len(self.x) for row in self.z):
            raise ValueError("z needs a row for each y, with a value for each x")
        return self


Figure: TypeAlias = Plot | Contour
Block: TypeAlias = Annotated[Text | Math | Symbols | Code | Table | Plot | Contour, Field(discriminator="kind")]


class Variant(Record):
    """A theorem with one change, and what became of it."""

    name: str
    change: str
    latex: str = ""
    """The formula that the words of `change` lead up to."""
    verdict: Verdict
    ratio: float | None = None
    blocks: list[Block] = []


class Section(Record):
    title: str
    blocks: list[Block]
    folded: bool = False
    """Closed on screen until it is clicked."""
    variants: list[Variant] = []


class Row(Record):
    """One check of a claim on a problem."""

    problem: str
    about: str = ""
    """What the problem is."""
    data: DataKind = ""
    verdict: Verdict
    evidence: str | None
    value: float | None
    bound: float | None
    ratio: float | None
    interval: tuple[float | None, float | None] | None = None
    note: str = ""
    parameters: dict[str, str] = {}
    shares: list[float | None] = []
    """Each term's part of the bound."""
    certificate: Table | None = None
    plot: Plot | None = None
    command: str = ""


class Bracket(Record):
    """The worst-case ratio lies between a real function's and a proved ceiling."""

    verdict: Verdict
    lower: float | None
    upper: float | None
    covers: str


class Tightness(Record):
    """The largest value/bound that an instance reached, among those that `where` describes."""

    ratio: float | None
    where: str


class Theorem(Record):
    name: str
    title: str
    source: str = ""
    verdict: Verdict
    scope: str = ""
    """What the verdict covers, in words that follow it."""
    evidence: str
    tightness: Tightness | None = None
    ratio: float | None
    """The largest value/bound that was seen."""
    statement: list[Block]
    terms: list[str] = []
    """The bound's terms, in LaTeX."""
    rows: list[Row] = []
    bracket: Bracket | None = None
    sections: list[Section] = []
    files: dict[str, str] = {}
    """The attachments to take away, each with what it is."""
    minor: bool = False
    """A corollary or a variant, listed after the main theorems."""


class Results(Record):
    format: Literal["shufflecheck-results"] = "shufflecheck-results"
    version: Literal[2] = 2
    title: str
    origin: str = ""
    """What wrote it, such as "verify", if its title does not say. A report replaces only one of the same origin."""
    summary: str = ""
    theorems: list[Theorem] = []
    sections: list[Section] = []
    failures: list[str] = []
    """Work that crashed. A report with failures is incomplete, and says so."""
    attachments: dict[Annotated[str, StringConstraints(pattern=f"^{ATTACHMENT}$")], str] = {}
    """The text of each claim, proof and counterexample. Where a text or a table names one, the page links to it."""
