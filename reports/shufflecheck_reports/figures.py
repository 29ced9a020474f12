"""Plots as SVG and PDF."""

import io
import textwrap
import threading
from functools import partial
from pathlib import Path
from typing import TypeAlias

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator
from numpy.typing import NDArray

from shufflecheck_problems.precision import ignoring_warnings
from shufflecheck_reports.schema import Contour, Plot, Series

Floats: TypeAlias = NDArray[np.float64]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#999933")
_LINES = {"line": "-", "dashed": "--", "points": "none", "line-points": "-"}
_MARKERS = "osD^v<>p"
_MOST_MARKS = 30
_WIDTH = 5.2
"""In inches."""
_COINCIDE = 0.01
"""Two points closer than this share of the axis look like one."""
_FONT = FontEntry(
    fname=str(Path(__file__).with_name("fonts") / "figures.ttf"), name="Shufflecheck Sans", size="scalable"
)
fontManager.ttflist.append(_FONT)
_SETTINGS = {
    "font.family": [_FONT.name, "sans-serif"],
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    # Many venues refuse matplotlib's default, Type 3.
    "pdf.fonttype": 42,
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


def _spaced_ticks(axes: Axes) -> None:
    """matplotlib leaves room for short numbers only, and those such as −0.0075 would run into each other."""
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))


def _drawable(values: object, log: bool) -> Floats:
    array = np.array(values, dtype=float)
    return np.where((np.abs(array) < 1e100) & ((array > 1e-100) | (not log)), array, np.nan)


def _spread(plot: Plot, axis: str) -> float:
    values = np.concatenate([[np.nan], *(_drawable(getattr(s, axis), True) for s in plot.series)])
    return float(np.nanmax(values) / np.nanmin(values)) if np.isfinite(values).any() else 0.0


def _on_axis(values: object, log: bool) -> Floats:
    drawable = _drawable(values, log)
    return np.log(drawable) if log else drawable


def _covered(plot: Plot, log_x: bool, log_y: bool) -> list[int]:
    """For each series, how many later ones of its style lie on most of it, and so would hide it."""
    curves = [(_on_axis(series.x, log_x), _on_axis(series.y, log_y)) for series in plot.series]
    heights = np.concatenate([[np.nan], *(y for _, y in curves)])
    if not np.isfinite(heights).any():
        return [0] * len(curves)
    close = _COINCIDE * (np.nanmax(heights) - np.nanmin(heights))
    counts = []
    for index, (x, y) in enumerate(curves):
        count = 0
        for later, (other_x, other_y) in zip(plot.series[index + 1 :], curves[index + 1 :], strict=True):
            if len(x) and len(other_x) and (later.style == "points") == (plot.series[index].style == "points"):
                other = np.interp(x, other_x, other_y, left=np.nan, right=np.nan)
                count += bool(np.mean(np.abs(other - y) <= close) > 0.5)
        counts.append(count)
    return counts


def _draw_series(axes: Axes, series: Series, index: int, x: Floats, y: Floats, covered: int = 0) -> str:
    """A series that others would hide gets marks that show around them. Gives its colour."""
    number = index if series.colour is None else series.colour
    colour = _COLOURS[number % len(_COLOURS)]
    line = _LINES[series.style]
    if series.style == "line":
        # Past the last colour, the line's pattern tells series apart.
        line = ("-", "-.", ":")[number // len(_COLOURS) % 3]
    marked = series.style in ("points", "line-points") or len(x) == 1
    covered = min(covered, 3)
    spacing: int | tuple[float, float] = (0.04 * covered, 0.16)
    if marked:
        spacing = 1 if series.style == "points" else 1 + len(x) // _MOST_MARKS
    axes.plot(
        x,
        y,
        color=colour,
        label=textwrap.fill(series.label, 62),
        linestyle=line,
        linewidth=2.6 if covered else 1.4,
        marker=_MARKERS[number % len(_MARKERS)] if marked or covered else "",
        markevery=spacing,
        markersize=4.5 + 3 * covered if marked else 7,
        markerfacecolor="none",
    )
    return colour


def _legend(figure: Figure, series: list[Series]) -> float:
    """Gives its height in inches."""
    if not any(one.label for one in series):
        return 0.0
    place = partial(figure.legend, loc="lower center", frameon=False, fontsize=9, borderaxespad=0.1)
    legend = place(ncols=2)
    if legend.get_window_extent().width > figure.bbox.width:
        legend.remove()
        legend = place(ncols=1)
    return float(legend.get_window_extent().height / figure.dpi)


def _draw(plot: Plot) -> Figure:
    figure = Figure(figsize=(_WIDTH, 3.2))
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 0.8, 0.8))
    # A log axis over a narrow range would have no ticks.
    log_x, log_y = plot.log_x and _spread(plot, "x") > 4, plot.log_y and _spread(plot, "y") > 4
    for index, (series, covered) in enumerate(zip(plot.series, _covered(plot, log_x, log_y), strict=True)):
        x = _drawable(series.x, log_x)
        colour = _draw_series(axes, series, index, x, _drawable(series.y, log_y), covered)
        if series.low is not None and series.high is not None:
            band = _drawable(series.low, log_y), _drawable(series.high, log_y)
            axes.fill_between(x, *band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=textwrap.fill(plot.x_label, 50), ylabel=textwrap.fill(plot.y_label, 30))
    for log, axis, set_scale in ((log_x, axes.xaxis, axes.set_xscale), (log_y, axes.yaxis, axes.set_yscale)):
        if log:
            set_scale("log")
            _log_ticks(axis)
    if not log_x and all(float(x).is_integer() for series in plot.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    elif not log_x:
        _spaced_ticks(axes)
    axes.grid(color="#e4e4e4", linewidth=0.6)
    _fit(figure, axes, _legend(figure, plot.series))
    return figure


def _fit(figure: Figure, axes: Axes, legend_height: float) -> None:
    """Measures the labels once, and leaves them room. A layout engine would measure again for each format."""
    inner = axes.get_window_extent()
    outer = axes.get_tightbbox() or inner
    pad, plot_height = 0.08, 2.5
    left = pad + (inner.x0 - outer.x0) / figure.dpi
    right = pad + max((outer.x1 - inner.x1) / figure.dpi, 0.15)
    below = pad + (inner.y0 - outer.y0) / figure.dpi + legend_height
    above = pad + (outer.y1 - inner.y1) / figure.dpi
    height = below + plot_height + above
    figure.set_size_inches(_WIDTH, height)
    axes.set_position((left / _WIDTH, below / height, 1 - (left + right) / _WIDTH, plot_height / height))


def _draw_contour(contour: Contour) -> Figure:
    figure = Figure(figsize=(_WIDTH, 4.2), layout="constrained")
    axes = figure.add_subplot()
    values = _drawable(contour.z, False)
    if np.isfinite(values).any() and np.nanmin(values) < np.nanmax(values):
        filled = axes.contourf(contour.x, contour.y, values, levels=14, cmap="Greys", alpha=0.45)
        axes.contour(contour.x, contour.y, values, levels=filled.levels, colors="#777777", linewidths=0.5)
        figure.colorbar(filled, label=contour.z_label)
    for index, path in enumerate(contour.paths):
        x, y = _drawable(path.x, False), _drawable(path.y, False)
        colour = _draw_series(axes, path, index, x, y)
        if path.style != "points":
            axes.plot(x[:1], y[:1], "s", color=colour, markerfacecolor="white", markersize=7)
    axes.set(xlabel=contour.x_label, ylabel=contour.y_label)
    _spaced_ticks(axes)
    if any(path.label for path in contour.paths):
        figure.legend(loc="outside lower center", ncols=1, frameon=False, fontsize=9)
    return figure


def render(plot: Plot | Contour, formats: tuple[str, ...]) -> list[bytes]:
    """The same bytes for the same plot."""
    files = []
    # A user's matplotlibrc, which may ask for LaTeX, must not change the report.
    with _DRAWING, matplotlib.style.context(["default", _SETTINGS]), ignoring_warnings():
        figure = _draw(plot) if isinstance(plot, Plot) else _draw_contour(plot)
        for format in formats:
            buffer = io.BytesIO()
            undated = {"Date": None} if format == "svg" else {"CreationDate": None}
            figure.savefig(buffer, format=format, metadata=undated)
            files.append(buffer.getvalue())
            # Laying it out takes a quarter of the time, and once is enough.
            figure.set_layout_engine(None)
    return files
