"""The benchmark's figures, as PNG files."""

import colorsys
import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fisher_da_tf import files
from fisher_da_tf.report.projection import project, sample_rows

POINTS_PER_DOMAIN = 600
PANELS_PER_ROW = 3
MARKERS = {"source": "o", "target": "^"}


def plot_gains(path: Path, gains: Mapping[str, Mapping[str, float]]) -> None:
    """Draws a group of bars per task from `gains[method][task]`, in points of accuracy."""
    all_tasks = itertools.chain.from_iterable(gains.values())
    tasks = list(dict.fromkeys(all_tasks))
    width = 0.8 / max(len(gains), 1)
    with _figure(path, max(7, 2.5 + len(tasks)), 4) as figure:
        axes = figure.subplots()
        for index, (method, by_task) in enumerate(gains.items()):
            offset = (index + 0.5) * width - 0.4
            positions = [tasks.index(task) + offset for task in by_task]
            axes.bar(positions, list(by_task.values()), width, label=method)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xticks(range(len(tasks)), tasks)
        axes.set_ylabel("Gain in accuracy (points)")
        figure.legend(loc="outside right upper")


def plot_curves(
    path: Path, curves: Mapping[str, Mapping[float, float]], x_label: str, log_x: bool = False
) -> None:
    """Draws a line per name from `curves[name][x]`, an accuracy in percent."""
    with _figure(path, 7, 4) as figure:
        axes = figure.subplots()
        for name, curve in curves.items():
            xs = sorted(curve)
            axes.plot(xs, [curve[x] for x in xs], marker="o", label=name)
        if log_x:
            values = {x for curve in curves.values() for x in curve}
            if 0 in values:  # A weight of zero is a common baseline, which a log axis would drop.
                axes.set_xscale("symlog", linthresh=min(values - {0}, default=1))
            else:
                axes.set_xscale("log")
            axes.set_xticks(sorted(values), [f"{x:g}" for x in sorted(values)])
            axes.minorticks_off()
        axes.set(xlabel=x_label, ylabel="Accuracy (%)")
        figure.legend(loc="outside right upper")


def plot_embeddings(
    path: Path, panels: Mapping[str, tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]
) -> None:
    """Draws a grid of t-SNE plots, coloured by class, with a marker for each domain.

    Args:
        path: The PNG file to write.
        panels: By title, the source's [Ns, P] features and [Ns] labels, then the target's.
    """
    rows = math.ceil(len(panels) / PANELS_PER_ROW)
    columns = math.ceil(len(panels) / rows)
    with _figure(path, 4 * columns, 4 * rows + 0.4) as figure:
        for index, (title, panel) in enumerate(panels.items()):
            sampled = [array[sample_rows(len(array), POINTS_PER_DOMAIN)] for array in panel]
            source, source_labels, target, target_labels = sampled
            source_points, target_points = project(source, target)
            axes = figure.add_subplot(rows, columns, index + 1, title=title, aspect="equal")
            _scatter(axes, source_points, source_labels, MARKERS["source"])
            _scatter(axes, target_points, target_labels, MARKERS["target"])
            axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
            axes.set_axis_off()
        keys = [
            Line2D([], [], color="grey", marker=marker, linestyle="", label=domain)
            for domain, marker in MARKERS.items()
        ]
        figure.legend(handles=keys, loc="outside lower center", ncols=2)


def _scatter(axes: Axes, points: np.ndarray, labels: np.ndarray, marker: str) -> None:
    colors = [_class_color(int(label)) for label in labels]
    x, y = points.T
    axes.scatter(x, y, s=14, c=colors, marker=marker, alpha=0.75, linewidths=0)


def _class_color(label: int) -> tuple[float, float, float]:
    """Returns an RGB colour, far in hue from those of neighbouring classes, or grey for -1."""
    if label < 0:
        return (0.54, 0.56, 0.6)
    hue = (0.6 + label * 0.381966) % 1  # Steps of the golden angle never repeat a hue.
    lightness = (0.5, 0.38, 0.64)[label % 3]
    return colorsys.hls_to_rgb(hue, lightness, 0.68)


@contextlib.contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yields a figure of the given size in inches, and saves it when the block ends."""
    with matplotlib.rc_context(
        {
            "text.parse_math": False,  # A name such as `$x$` is text.
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.grid.axis": "y",
            "axes.axisbelow": True,
            "grid.color": "#e3e5e9",
            "legend.frameon": False,
        }
    ):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with files.atomic_path(path) as partial:
            figure.savefig(partial, format="png", dpi=150)
