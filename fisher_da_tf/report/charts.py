"""The report's charts, which Matplotlib draws as SVG for the page to hold inline.

Every chart takes a `key` that no other chart of the page has. It keeps their ids apart.
A style has one meaning: blue comes from the model, ink is measured on labels, and dashed orange is
what the run chose.
"""

import io
import re
from collections.abc import Sequence

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fisher_da_tf.report.confidence import TradeOff
from fisher_da_tf.report.maps import FeatureMap

# Matplotlib needs real colours. In the SVG, each becomes the page's CSS variable of the same name,
# so that the charts follow the light or dark colour scheme.
COLORS = {
    "blue": "#2a5fcc",
    "orange": "#c2540a",
    "ink": "#1a2130",
    "quiet": "#586273",
    "rule": "#e0e2e7",
    "mark": "#7c8594",
}
POINTS_PER_INCH = 72
MOST_DOTS = 25  # On a longer line, the dots would run into each other.
MAP_MARKERS = {"source": ("o", 5), "target": ("^", 5)}

_STYLE = {
    "svg.fonttype": "none",  # Text stays text, which can be selected and searched.
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 11,
    "text.color": COLORS["quiet"],
    "axes.labelcolor": COLORS["quiet"],
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": COLORS["rule"],
    "grid.color": COLORS["rule"],
    "xtick.color": COLORS["rule"],
    "xtick.labelcolor": COLORS["quiet"],
    "ytick.labelcolor": COLORS["quiet"],
    "ytick.left": False,
    "lines.linewidth": 2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "savefig.transparent": True,
}
# The user's own Matplotlib settings do not reach a chart, and are restored after it.
_in_page_style = matplotlib.style.context(_STYLE, after_reset=True)


@_in_page_style
def threshold_chart(key: str, trade_off: TradeOff) -> Markup:
    """Draws the accuracy of the kept predictions against the share that is rejected."""
    axes = _line_axes("Predictions rejected, least confident first", "Accuracy of the rest")
    rejected = [1 - threshold.kept for threshold in trade_off.curve]
    expected = [threshold.accuracy for threshold in trade_off.curve]
    _line(axes, rejected, expected, label="expected")
    if trade_off.measured:
        measured = [trade_off.measured[threshold] for threshold in trade_off.curve]
        _measured_line(axes, rejected, measured)

    suggested = trade_off.suggested
    label = f"threshold {suggested.confidence:.2f}"
    _highlight(axes, 1 - suggested.kept, suggested.accuracy, label)

    lowest = min(axes.dataLim.ymin, 0.98)
    _percent_scales(axes, left=0, bottom=lowest)
    _legend(axes)
    return _svg(key, axes, "Accuracy as the least confident predictions are rejected")


@_in_page_style
def reliability_chart(key: str, reliability: np.ndarray) -> Markup:
    """Draws a reliability diagram from [B, 3] bins of mean confidence, accuracy and size."""
    axes = _line_axes("Mean confidence", "Measured accuracy")
    bins = reliability[np.isfinite(reliability).all(axis=1), :2]
    lowest = bins.min(initial=0.98)
    _percent_scales(axes, left=lowest, bottom=lowest)
    _line(axes, axes.get_xlim(), axes.get_ylim(), label="expected")
    _measured_line(axes, bins[:, 0], bins[:, 1], marker="o")
    _legend(axes)
    return _svg(key, axes, "Measured accuracy by mean confidence")


@_in_page_style
def training_chart(
    key: str,
    name: str,
    y_label: str,
    steps: Sequence[int],
    values: Sequence[float],
    selected_step: int | None,
) -> Markup:
    """Draws the finite values of the loss term or validator `name`, one for each checkpoint."""
    axes = _line_axes("Training step", y_label, height=190)
    is_finite = np.isfinite(values)
    x = np.asarray(steps)[is_finite]
    y = np.asarray(values, dtype=float)[is_finite]
    _line(axes, x, y, marker="o" if len(x) <= MOST_DOTS else "")
    if selected_step is not None and selected_step in x:
        _highlight(axes, selected_step, y[x == selected_step][0])

    axes.set_xlim(0, max(1, *steps))
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return _svg(key, axes, f"{name} by training step")


@_in_page_style
def map_chart(key: str, feature_map: FeatureMap) -> Markup:
    """Draws a t-SNE map. Its marks have CSS classes such as `marks source c3`, for class 3."""
    axes = _figure(400, 400).add_axes((0, 0, 1, 1), xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.set_axis_off()
    for group, marks in feature_map.marks.items():
        marker, size = MAP_MARKERS[group]
        for label in np.unique(marks.labels):
            x, y = marks.points[marks.labels == label].T
            axes.plot(
                x,
                y,
                linestyle="",
                marker=marker,
                markersize=size,
                color=COLORS["mark"],
                clip_on=False,
                gid=f"marks {group} c{label}",
            )
    return _svg(key, axes, f"{feature_map.title}: a t-SNE map of source and target features")


def _figure(width: int, height: int) -> Figure:
    """Returns a figure whose size is in points, which the page shows at about a pixel each."""
    return Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))


def _line_axes(x_label: str, y_label: str, height: int = 220) -> Axes:
    # It is as wide as a phone, so the text is never scaled down much.
    figure = _figure(340, height)
    # Fixed margins take half the time of Matplotlib's automatic layout.
    figure.subplots_adjust(left=0.18, right=0.94, bottom=40 / height, top=1 - 16 / height)
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return axes


def _percent_scales(axes: Axes, left: float, bottom: float) -> None:
    """Runs each axis from a round percentage at or below the given share to 100%."""
    for axis, lowest in ((axes.xaxis, left), (axes.yaxis, bottom)):
        locator = ticker.MaxNLocator(nbins=5, steps=[1, 2, 5, 10], integer=True)
        ticks = np.asarray(locator.tick_values(100 * lowest, 100)) / 100
        axis.set_ticks(ticks, [f"{tick:.0%}" for tick in ticks])
        axis.set_view_interval(ticks[0], 1, ignore=True)
    axes.autoscale(False)


def _line(axes: Axes, x: ArrayLike, y: ArrayLike, marker: str = "", label: str = "") -> None:
    axes.plot(x, y, color=COLORS["blue"], marker=marker, label=label, clip_on=False, gid="main")


def _measured_line(axes: Axes, x: ArrayLike, y: ArrayLike, marker: str = "") -> None:
    color = COLORS["ink"]
    (line,) = axes.plot(x, y, color=color, linewidth=1.3, marker=marker, clip_on=False)
    line.set(label="measured", gid="measured")


def _legend(axes: Axes) -> None:
    axes.figure.legend(loc="upper center", ncols=3, borderaxespad=0)
    axes.figure.subplots_adjust(top=0.86)


def _highlight(axes: Axes, x: float, y: float, label: str = "") -> None:
    color = COLORS["orange"]
    axes.axvline(x, color=color, linewidth=1, linestyle="--", clip_on=False)
    axes.plot(x, y, "o", color=color, markersize=8, label=label, clip_on=False, gid="chosen")


def _svg(key: str, axes: Axes, description: str) -> Markup:
    """Returns the figure of `axes` as an `<svg>` element that scales with its container."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    file = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with matplotlib.rc_context({"svg.hashsalt": key}):  # Without a salt, the ids are random.
        figure.savefig(file, format="svg", metadata=no_metadata)

    # Matplotlib's header has a fixed size, and a style sheet that would apply to the whole page.
    content = file.getvalue().partition("</defs>")[2]
    # Its groups have the same ids in every chart, such as `axes_1`. They become classes.
    content = re.sub(r'<g id="(.*?)(_\d+)?"', r'<g class="\1"', content)
    content = re.sub(r">\s+<", "><", content)
    for name, color in COLORS.items():
        content = content.replace(color, f"var(--{name})")

    width, height = figure.get_size_inches() * POINTS_PER_INCH
    header = Markup('<svg class="chart" viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    return header.format(width, height, description) + Markup(content)
