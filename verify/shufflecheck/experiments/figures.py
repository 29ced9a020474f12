"""Outcomes as report blocks."""

from collections.abc import Mapping, Sequence

import numpy as np

from shufflecheck.checks.verdict import finite
from shufflecheck.experiments.findings import CONFIDENCE, bounded
from shufflecheck.experiments.study import Outcome, Size
from shufflecheck_problems.rational import Array
from shufflecheck_reports.schema import Plot, Section, Series, Table, Text

BAND = "Lines are medians over the reported seeds, and bands hold the middle half."
_MAX_POINTS = 300


def _listed(values: Array) -> list[float | None]:
    return [finite(value) for value in values]


def series(label: str, x: Array, runs: Array) -> Series:
    """`runs` has one row a seed."""
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).round().astype(int))
    quartiles = np.quantile(bounded(runs[:, kept]), [0.25, 0.5, 0.75], axis=0)
    low, middle, high = np.where(quartiles < bounded(np.array(np.inf)), quartiles, np.nan)
    return Series(label=label, x=x[kept].tolist(), y=_listed(middle), low=_listed(low), high=_listed(high))


def by_epoch(title: str, y_label: str, curves: Mapping[str, Array], caption: str = BAND) -> Plot:
    """From the first epoch on: the start is the same for all, and would flatten the rest."""
    lines = [series(label, np.arange(1.0, runs.shape[1]), runs[:, 1:]) for label, runs in curves.items()]
    return Plot(title=title, x_label="epoch", y_label=y_label, series=lines, log_x=False, caption=caption)


def outcome_table(outcomes: Sequence[Outcome], score: str, last_values: Mapping[str, str]) -> Table:
    """`last_values` names further measures to show, with their headings."""
    game = any(len(outcome.arm.ratios) > 1 for outcome in outcomes)
    rows: list[list[str | int | float | None]] = []
    for outcome in outcomes:
        diverged = int(np.sum(outcome.scores >= bounded(np.array(np.inf))))
        notes = ["at the end of the range tried"] * outcome.at_edge + [f"{diverged} diverged"] * (diverged > 0)
        lasts = [finite(np.median(outcome.measures[name][:, -1])) for name in last_values]
        ratio = [outcome.setting.ratio] * game
        median = f"{np.median(outcome.scores):.6g}"
        rows.append([outcome.arm.label, outcome.setting.lr, *ratio, median, *lasts, "; ".join(notes)])
    columns = ["", "tuned step", *["tuned r"] * game, score, *last_values.values(), "note"]
    return Table(columns=columns, rows=rows, caption="Medians over the reported seeds.")


def tuning_section(groups: Mapping[str, Sequence[Outcome]], size: Size, score: str) -> Section:
    first = next(iter(groups.values()))[0]
    protocol = (
        f"Every line in a figure tried {len(first.tried)} settings, each for the full number of epochs on "
        f"{size.tuning_seeds} tuning seed{'s' * (size.tuning_seeds > 1)}. The best was then run on "
        f"{size.seeds} other seeds, and only those runs are reported. A step is η₁·b/n, the factor of a "
        f"batch's mean gradient. A run's score is its {score}, averaged over the last tenth of its epochs. "
        f"A claim is judged by a {CONFIDENCE:.0%} t-interval on the log ratio of scores, paired by seed. It "
        "covers the noise of the reported runs, not that of tuning, and is not corrected for the number of "
        "claims."
    )
    plots = []
    for title, outcomes in groups.items():
        lines = []
        for outcome in outcomes:
            tried = {s.lr: value for s, value in outcome.tried.items() if s.ratio == outcome.setting.ratio}
            # A step that diverges would flatten all the others.
            scores = np.array(list(tried.values()))
            shown = _listed(np.where(scores < 1e3 * np.median(scores), bounded(scores), np.nan))
            lines.append(Series(label=outcome.arm.label, x=list(tried), y=shown, style="line-points"))
        plots.append(Plot(title=title, x_label="step", y_label=f"{score} on the tuning seeds", series=lines))
    return Section(title="Tuning", blocks=[Text(text=protocol), *plots])
