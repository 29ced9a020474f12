"""Plots as SVG and PDF."""

import io
import threading

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from shufflecheck_problems.precision import ignoring_warnings
from shufflecheck_reports.schema import Contour, Plot

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#999933")
_STYLES = {"line": "-", "dashed": "--", "points": "o", "line-points": "o-"}
_SETTINGS = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "shufflecheck",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# matplotlib's settings are the whole process's.
_DRAWING = threading.Lock()
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _tick(value: float, _: int) -> str:
    if 1e-3 <= value < 1e4:
        return f"{value:.4g}"
    digit, exponent = f"{value:.0e}".split("e")
    return ("" if digit == "1" else f"{digit}·") + "10" + str(int(exponent)).translate(_RAISED)


def _log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(_tick))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())


def _drawable(values: object, log: bool) -> "np.typing.NDArray[np.float64]":
    array = np.array(values, dtype=float)
    return np.where((np.abs(array) < 1e100) & ((array > 1e-100) | (not log)), array, np.nan)


def _spread(plot: Plot, axis: str) -> float:
    values = np.concatenate([[np.nan], *(_drawable(getattr(s, axis), True) for s in plot.series)])
    return float(np.nanmax(values) / np.nanmin(values)) if np.isfinite(values).any() else 0.0


def _draw(plot: Plot) -> Figure:
    labelled = [series for series in plot.series if series.label]
    columns = 1 if max((len(series.label) for series in labelled), default=0) > 27 else 2
    legend_height = 0.21 * -(-len(labelled) // columns)
    height = 3.2 + legend_height
    figure = Figure(figsize=(5.2, height))
    # A fixed layout draws once; a fitted one draws everything twice.
    axes = figure.add_axes((0.155, (0.6 + legend_height) / height, 0.81, 2.5 / height))
    # A log axis over a narrow range would have no ticks.
    log_x, log_y = plot.log_x and _spread(plot, "x") > 4, plot.log_y and _spread(plot, "y") > 4
    for index, series in enumerate(plot.series):
        colour = _COLOURS[(index if series.colour is None else series.colour) % len(_COLOURS)]
        x, style = _drawable(series.x, log_x), _STYLES["points" if len(series.x) == 1 else series.style]
        axes.plot(x, _drawable(series.y, log_y), style, color=colour, label=series.label, linewidth=1.6, markersize=4)
        if series.low is not None and series.high is not None:
            band = _drawable(series.low, log_y), _drawable(series.high, log_y)
            axes.fill_between(x, *band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    for log, axis, set_scale in ((log_x, axes.xaxis, axes.set_xscale), (log_y, axes.yaxis, axes.set_yscale)):
        if log:
            set_scale("log")
            _log_ticks(axis)
    if not log_x and all(float(x).is_integer() for series in plot.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if not log_y:
        axes.yaxis.set_major_formatter("{x:.4g}")
    axes.grid(color="#e4e4e4", linewidth=0.6)
    if labelled:
        figure.legend(loc="lower center", ncols=columns, frameon=False, fontsize=9, borderaxespad=0.1)
    return figure


def _draw_contour(contour: Contour) -> Figure:
    figure = Figure(figsize=(5.2, 4.2), layout="constrained")
    axes = figure.add_subplot()
    values = _drawable(contour.z, False)
    if np.isfinite(values).any() and np.nanmin(values) < np.nanmax(values):
        filled = axes.contourf(contour.x, contour.y, values, levels=14, cmap="Greys", alpha=0.45)
        axes.contour(contour.x, contour.y, values, levels=filled.levels, colors="#777777", linewidths=0.5)
        figure.colorbar(filled, label=contour.z_label)
    for index, path in enumerate(contour.paths):
        colour = _COLOURS[(index if path.colour is None else path.colour) % len(_COLOURS)]
        x, y = _drawable(path.x, False), _drawable(path.y, False)
        axes.plot(x, y, _STYLES[path.style], color=colour, label=path.label, linewidth=1.4, markersize=4)
        if path.style != "points":
            axes.plot(x[:1], y[:1], "s", color=colour, markerfacecolor="white", markersize=7)
    axes.set(xlabel=contour.x_label, ylabel=contour.y_label)
    if any(path.label for path in contour.paths):
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def render(plot: Plot | Contour, formats: tuple[str, ...]) -> list[bytes]:
    """The same bytes for the same plot."""
    files = []
    with _DRAWING, mpl.rc_context(_SETTINGS), ignoring_warnings():  # type: ignore[arg-type]
        figure = _draw(plot) if isinstance(plot, Plot) else _draw_contour(plot)
        for format in formats:
            buffer = io.BytesIO()
            undated = {"Date": None} if format == "svg" else {"CreationDate": None}
            figure.savefig(buffer, format=format, metadata=undated)
            files.append(buffer.getvalue())
    return files
