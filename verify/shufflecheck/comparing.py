"""`compare`: several runs on one problem, as one figure and one table of numbers."""

import csv
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.display import Displayed
from shufflecheck.language.method import Method
from shufflecheck.language.orders import Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.progress import progress_bar
from shufflecheck.reporting import write_report
from shufflecheck.running import RunResult, ignores_momentum, parameters_taken_by, run
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_reports.bundle import named_figures
from shufflecheck_reports.schema import Block, Plot, Results, Section, Series, Table, Text

MAX_RUNS = 24
"""A figure has this many ways to draw a line."""
MAX_CSV_EPOCHS = 10_000
CSV = "data/runs.csv"
_DRAWN_EPOCHS = 200
_BLOWN_UP = 1e6
"""A run diverges if it ends this many times above its start and its first epoch."""
_HEADROOM = 100
"""A run that diverges is drawn up to this many times the highest of the others."""
_VARIED = ("method", "order", "eta", "beta", "ratio", "schedule", "batch")
_SYMBOLS = {"eta": "η = ", "beta": "β = ", "ratio": "r = ", "batch": "batch ", "order": "order ", "schedule": "steps "}
_MEASURES = {
    "potential": "potential V",
    "gap": "gap F − F*",
    "loss": "loss F",
    "grad_sq": "squared gradient",
    "dist_sq": "squared distance to the solution",
    "field_sq": "squared gradient in x and y",
}
"""The first that the problem has is drawn by default."""


def _spelled(value: object) -> str:
    if isinstance(value, Method):
        return value.name
    if isinstance(value, Order | Schedule):
        return value.kind
    return str(value)


def _spread_over(count: int, most: int) -> list[int]:
    """Every place below `count`, or about `most` of them, evenly on a log scale."""
    if count <= most + 1:
        return list(range(count))
    return [0, *np.unique(np.geomspace(1, count - 1, most).round().astype(int)).tolist()]


@dataclass(frozen=True)
class Curve:
    label: str
    """The choices that set it apart from the others."""
    choices: dict[str, str]
    result: RunResult

    def diverges(self, measure: str) -> bool:
        means = self.result.means[measure]
        return not means[-1] / _BLOWN_UP <= np.abs(means[:2]).max() < math.inf

    def series(self, measure: str, ceiling: float) -> Series:
        # A log axis has no place for epoch 0.
        places = _spread_over(len(self.result.epochs), _DRAWN_EPOCHS)[1:]
        label = self.label
        if self.diverges(measure):
            label += " (diverges)"
            places = list(itertools.takewhile(lambda place: self.result.means[measure][place] <= ceiling, places))
        mean = self.result.means[measure][places]
        series = Series(label=label, x=self.result.epochs[places].tolist(), y=mean.tolist())
        if measure in self.result.errors:
            margin = 2 * self.result.errors[measure][places]
            with np.errstate(invalid="ignore"):
                series.low, series.high = (mean - margin).tolist(), (mean + margin).tolist()
        return series

    def evidence(self) -> str:
        how = "exact" if self.result.evidence == "exact" else f"mean of {self.result.seeds} seeds"
        return how if self.result.diverged_at is None else f"{how}; diverged at epoch {self.result.diverged_at}"


@dataclass(frozen=True)
class ComparisonFiles:
    report: Path
    figure: Path
    csv: Path


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    problem: str
    measure: str
    curves: list[Curve]

    def csv(self) -> str:
        """One line for each run and epoch, with every measure and its standard error."""
        measures = list(self.curves[0].result.means)
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["run", *self.curves[0].choices, "epoch", *measures, *(f"{m}_error" for m in measures)])
        for curve in self.curves:
            result = curve.result
            for place in _spread_over(len(result.epochs), MAX_CSV_EPOCHS):
                means = [float(result.means[name][place]) for name in measures]
                errors = [float(result.errors[name][place]) if name in result.errors else "" for name in measures]
                writer.writerow([curve.label, *curve.choices.values(), int(result.epochs[place]), *means, *errors])
        return text.getvalue()

    def as_json(self) -> dict[str, Any]:
        runs = [{"label": curve.label, **curve.choices, **curve.result.as_json()} for curve in self.curves]
        return {"problem": self.problem, "measure": self.measure, "runs": runs}

    def plot(self) -> Plot:
        """A run that diverges is cut short, since on its scale the others would lie on one line."""
        calm = [curve for curve in self.curves if not curve.diverges(self.measure)]
        ceiling, notes = math.inf, []
        if any(curve.result.errors for curve in self.curves):
            notes.append("A band is two standard errors wide on each side of the mean.")
        if 0 < len(calm) < len(self.curves):
            ceiling = _HEADROOM * max(np.abs(curve.result.means[self.measure]).max() for curve in calm)
            notes.append(f"A run that diverges is drawn until it is {_HEADROOM} times the highest of the others.")
        name = _MEASURES[self.measure]
        return Plot(
            title=f"{self.problem}: {name} in each run",
            x_label="epoch",
            y_label=name,
            series=[curve.series(self.measure, ceiling) for curve in self.curves],
            caption=" ".join(notes),
        )

    def blocks(self) -> list[Block]:
        name, first = _MEASURES[self.measure], self.curves[0]
        same = {k: v for k, v in first.choices.items() if all(curve.choices[k] == v for curve in self.curves)}
        table = Table(
            columns=["run", f"{name} at epoch {first.result.epochs[-1]}", "evidence"],
            rows=[[c.label, float(c.result.means[self.measure][-1]), c.evidence()] for c in self.curves],
        )
        heading = f"{self.problem}: {len(self.curves)} runs"
        return [Text(text=f"{heading}, each with {_label(same)}" if same else heading), self.plot(), table]

    def write(self, out: Path | str) -> ComparisonFiles:
        """Writes the figure as a PDF, the numbers as CSV, and a page that shows both."""
        section = Section(title="Runs", blocks=[*self.blocks(), Text(text=f"The numbers are in {CSV}.")])
        results = Results(
            title=f"Runs on {self.problem}",
            origin=f"run on {self.problem}",
            sections=[section],
            attachments={CSV: self.csv()},
        )
        page = write_report(results, Path(out))
        [figure] = named_figures(results)
        return ComparisonFiles(page, page.parent / figure, page.parent / CSV)


def _label(choices: Mapping[str, str]) -> str:
    return ", ".join(_SYMBOLS.get(name, "") + value for name, value in choices.items() if value)


def _combinations(axes: Mapping[str, Mapping[str, Any]]) -> list[dict[str, str]]:
    """A label from each axis. Beside methods that have a momentum, one without gets no β, and so is run once."""
    methods = axes.get("method", {})
    without = {label for label, method in methods.items() if ignores_momentum(method)}
    combinations = []
    for labels in itertools.product(*axes.values()):
        choices = dict(zip(axes, labels, strict=True))
        if "beta" in choices and choices.get("method") in without and len(without) < len(methods):
            choices["beta"] = ""
        if choices not in combinations:
            combinations.append(choices)
    return combinations


def compare(problem: ProblemLike, *, measure: str | None = None, progress: bool = False, **options: Any) -> Comparison:
    """`run`, with its options, for every combination of those that are lists.

    `method`, `order`, `eta`, `beta`, `ratio`, `schedule` and `batch` may be lists, or dictionaries from a label to a
    value. `measure` is the one that is drawn. All runs have the same seed."""
    problem = load_problem(problem)
    if measure is not None and measure not in _MEASURES:
        raise unknown("measure", measure, _MEASURES)
    axes = {name: _labelled(name, options.pop(name)) for name in _VARIED if options.get(name) is not None}
    count = math.prod(map(len, axes.values()))
    if count > MAX_RUNS:
        raise TooLarge(f"one figure takes up to {MAX_RUNS} runs, and these choices make {count}")
    given = options.pop("set", None) or {}
    taken = {label: parameters_taken_by(method) for label, method in axes.get("method", {}).items()}
    curves = []
    combinations = _combinations(axes)
    with progress_bar("running", len(combinations), progress) as advance:
        for choices in combinations:
            of_others = frozenset[str]().union(*taken.values()) - taken.get(choices.get("method", ""), set())
            options["set"] = {name: value for name, value in given.items() if name not in of_others}
            chosen = {name: axes[name][label] for name, label in choices.items() if label in axes[name]}
            result = run(problem, **options, **chosen)
            measure = measure or next(name for name in _MEASURES if name in result.means)
            if measure not in result.means:
                raise unknown(f"measure of {problem.name}", measure, result.means)
            varied = {name: label for name, label in choices.items() if len(axes[name]) > 1}
            curves.append(Curve(_label(varied or choices), choices, result))
            advance(len(curves))
    assert measure is not None
    return Comparison(problem.name, measure, curves)


def _labelled(name: str, values: object) -> dict[str, Any]:
    if isinstance(values, Mapping):
        labelled = {str(label): value for label, value in values.items()}
    else:
        listed = values if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str) else [values]
        labelled = {_spelled(value): value for value in listed}
        if len(labelled) < len(listed):
            raise InputError(f"two values of {name} have one name: give a dictionary from a label to each value")
    if not labelled:
        raise InputError(f"{name} has no value")
    return labelled
