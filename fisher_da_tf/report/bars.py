"""The rows of the report's per-class tables.

They are HTML tables with a bar in one cell, and no charts, so that long class names can wrap and
a long table can fold.
"""

import math
from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.formats import confidence, number, percent
from fisher_da_tf.report.summary import RunSummary

CLASSES_SHOWN = 100
SCALES = (0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
HEADROOM = 1.25  # A full bar would be read as 100%.


class Bar(NamedTuple):
    """A class, the value of its bar, a value to mark with a tick (or NaN), and its other cells."""

    label: int
    value: float
    reference: float
    cells: list[str]


class BarTable(NamedTuple):
    """The headings of the cells, the value of a full bar, and a row for each class shown."""

    headings: list[str]
    scale: float
    rows: list[Bar]


def scale_for(longest: float) -> float:
    """Returns the share that a full bar stands for."""
    return min((scale for scale in SCALES if scale >= HEADROOM * longest), default=1)


def share_table(summary: RunSummary) -> BarTable:
    """Lists the classes from the most to the least predicted. Of too many, it keeps both ends."""
    predicted = summary.predicted_shares
    source = summary.source_shares
    labels = np.argsort(-predicted, kind="stable").tolist()
    if len(labels) > CLASSES_SHOWN:
        half = CLASSES_SHOWN // 2
        labels = labels[:half] + labels[-half:]

    scale = scale_for(max(predicted[labels].max(), source[labels].max()))
    decimals = 1 if scale > 0.01 else 2

    target = summary.class_shares
    target_heading = "Of the target, estimated"
    if summary.measured and summary.has_enough_labels:
        target = summary.measured.selected.counts / summary.labelled_count
        target_heading = "Of the target’s labels"

    rows = []
    for label in labels:
        cells = [
            percent(predicted[label], decimals),
            percent(source[label], decimals),
            percent(target[label], decimals),
            confidence(summary.mean_confidences[label]),
        ]
        rows.append(Bar(label, predicted[label], source[label], cells))
    headings = ["Of the predictions", "Of the source", target_heading, "Mean confidence"]
    return BarTable(headings, scale, rows)


def accuracy_table(summary: RunSummary) -> BarTable:
    """Lists the classes that have labelled examples, worst first."""
    measured = summary.measured
    assert measured
    headings = ["Recall", "Precision", "Labelled examples"]
    if measured.source_only:
        headings.insert(1, "Recall without adaptation")

    rows = []
    for label in measured.selected.worst_first[:CLASSES_SHOWN]:
        accuracy = measured.selected.by_class[label]
        count = measured.selected.counts[label]
        cells = [percent(accuracy), percent(summary.precisions[label]), number(count)]
        baseline = math.nan
        if measured.source_only:
            baseline = measured.source_only.by_class[label]
            cells.insert(1, percent(baseline))
        rows.append(Bar(label, accuracy, baseline, cells))
    return BarTable(headings, 1, rows)
