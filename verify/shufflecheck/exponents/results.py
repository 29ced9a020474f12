"""What a study of rates finds, and how it is shown."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from pydantic import BaseModel

from shufflecheck.checks.verdict import Verdict, finite
from shufflecheck.display import Displayed
from shufflecheck.exponents.fitting import TOLERANCE, Finding, Fit, fit, judge
from shufflecheck_problems.rational import Array
from shufflecheck_reports.schema import Block, Math, Plot, Results, Section, Series, Table, Text

COLUMNS = ["what", "in", "derived", "measured", "interval", "finding", "test", "verdict"]
FITTED_POINTS = 4
"""The exponent is fitted to this many points at the far end of a curve."""


class Comparison(BaseModel):
    what: str
    variable: str
    derived: float | None
    """None: below every power."""
    derived_text: str
    measured: Fit | None
    """None: the values vanish or diverge."""
    finding: Finding
    two_sided: bool
    evidence: str
    verdict: Verdict

    def row(self) -> list[str | int | float | None]:
        measured, interval = "vanishes" if self.finding == "below" else "diverges", ""
        if self.measured is not None:
            measured = f"{self.measured.exponent:z.3f}"
            interval = f"[{self.measured.low:z.3f}, {self.measured.high:z.3f}]"
        test = f"{'two' if self.two_sided else 'one'}-sided, {self.evidence}"
        return [self.what, self.variable, self.derived_text, measured, interval, self.finding, test, self.verdict]


class Curve(BaseModel):
    """y against x, with x ordered toward the limit of interest."""

    label: str
    variable: str
    x: list[float]
    y: list[float]
    repeats: list[list[float]] | None = None
    """If y is sampled: one row for each independent repeat."""

    def series(self, colour: int) -> Series:
        y = [finite(value) if value > 0 else None for value in self.y]
        return Series(label=self.label, x=self.x, y=y, style="line-points", colour=colour)

    def guide(self, power: Any, colour: int, logs: Any = 0) -> Series:
        """The derived law, through the last point."""
        x = np.array(self.x)
        y = self.y[-1] * (x / x[-1]) ** float(power) * (np.log(x) / np.log(x[-1])) ** float(logs)
        label = f"derived: {exponent_text(power, logs)}"
        return Series(label=label, x=self.x, y=list(map(finite, y)), style="dashed", colour=colour)

    def compare(self, power: Any, logs: Any = 0, *, two_sided: bool = False) -> Comparison:
        """Against x^power·log(x)^logs. The logarithm is divided out before the fit."""
        x, y = (np.array(values[-FITTED_POINTS:]) for values in (self.x, self.y))
        measured, finding = None, _without_a_fit(y)
        if finding is None:
            slow = np.log(x) ** float(logs)
            repeats = None if self.repeats is None else np.array(self.repeats)[:, -FITTED_POINTS:] / slow
            measured = fit(x, y / slow, repeats=repeats)
            finding = judge(measured, float(power))
        agrees = finding == "attained" or (not two_sided and finding in ("below", "within"))
        return Comparison(
            what=self.label,
            variable=self.variable,
            derived=finite(float(power)),
            derived_text=exponent_text(power, logs),
            measured=measured,
            finding=finding,
            two_sided=two_sided,
            evidence="exact" if self.repeats is None else "sampled",
            verdict="holds" if agrees else "inconclusive",
        )


def _without_a_fit(y: Array) -> Finding | None:
    if not np.isfinite(y).all():
        return "above"
    return "below" if y[-1] <= 0 else "unsettled" if min(y) <= 0 else None


def exponent_text(power: Any, logs: Any = 0) -> str:
    if math.isinf(power):
        return "below every power"
    text = f"{power:z.3f}" if isinstance(power, float) else str(sympy.Rational(power))
    return text + ("" if not logs else ", × log" if logs == 1 else f", × log^{logs}")


class Study(BaseModel):
    title: str
    rate: str | None = None
    step: str | None = None
    """A single claim's derived rate and step, as text."""
    formulas: list[Math] = []
    comparisons: list[Comparison] = []
    notes: list[str] = []
    plots: list[Plot] = []
    objection: Verdict | None = None
    """A verdict that does not come from the comparisons; a note gives its reason."""

    @property
    def verdict(self) -> Verdict:
        return self.objection or overall(comparison.verdict for comparison in self.comparisons)

    def section(self) -> Section:
        blocks: list[Block] = [*self.formulas]
        if self.comparisons:
            blocks.append(Table(columns=COLUMNS, rows=[comparison.row() for comparison in self.comparisons]))
        blocks += [*(Text(text=note) for note in self.notes), *self.plots]
        return Section(title=self.title, blocks=blocks)


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "holds" if found == {"holds"} else "inapplicable" if found == {"inapplicable"} else "inconclusive"


LEGEND = (
    f"A rate is attained if the whole interval lies within {TOLERANCE} of the derived exponent. A one-sided "
    "test also passes below it, since a bound only caps the error; a two-sided test is on an instance built "
    "to attain the rate. A slope never refutes a claim."
)


@dataclass(frozen=True, repr=False)
class Rates(Displayed):
    studies: list[Study]
    failures: list[str] = field(default_factory=list)
    """Studies that crashed."""

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.failures else overall(study.verdict for study in self.studies)

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for study in self.studies for comparison in study.comparisons]

    def sections(self) -> list[Section]:
        return [study.section() for study in self.studies]

    def write(self, out: Path | str) -> Path:
        """Writes a report with the plots, and gives the path of its page."""
        from shufflecheck.reporting import write_report

        sections = self.sections()
        origin = f"rates of {sections[0].title}" if len(sections) == 1 else "Rates"
        results = Results(title="Rates", origin=origin, summary=LEGEND, sections=sections, failures=self.failures)
        return write_report(results, Path(out))

    def as_json(self) -> dict[str, Any]:
        studies = [
            {"verdict": study.verdict} | study.model_dump(mode="json", exclude={"objection", "plots"})
            for study in self.studies
        ]
        return {"verdict": self.verdict, "tolerance": TOLERANCE, "studies": studies, "failures": self.failures}

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for study in self.studies:
            blocks += [Text(text=f"{study.title}: {study.verdict}"), *study.section().blocks]
        return [*blocks, *(Text(text=f"crashed: {failure}") for failure in self.failures), Text(text=LEGEND)]
