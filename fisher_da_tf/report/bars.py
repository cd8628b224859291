"""The page's tables of classes, in which each class has a bar."""

import math
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.truth import Measured
from fisher_da_tf.report.formats import confidence, number, percent
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.report.weakness import answers_by_class

CLASSES_SHOWN = 100
_SCALES = (0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_HEADROOM = 1.25  # Only 100% may fill a bar.


class Bar(NamedTuple):
    """A class, its bar's value, a value to mark with a tick (or NaN), and its figures as text."""

    label: int
    value: float
    reference: float
    figures: list[str]


class Bars(NamedTuple):
    """The figures' headings, the value at the end of the scale, and a bar for each class shown."""

    headings: list[str]
    scale: float
    rows: list[Bar]


def share_bars(summary: RunSummary) -> Bars:
    """Lists the classes from the most answered to the least; of too many, those at either end."""
    answered, source = summary.predicted_shares, summary.source_shares
    _, confidences = answers_by_class(summary)
    order, half = np.argsort(-answered, kind="stable").tolist(), CLASSES_SHOWN // 2
    shown = order if len(order) <= CLASSES_SHOWN else order[:half] + order[-half:]
    longest = max(answered[shown].max(), source[shown].max())
    scale = next((scale for scale in _SCALES if scale >= _HEADROOM * longest), 1)
    rows = []
    for index in shown:
        shares = answered[index], source[index], summary.class_shares[index]
        figures = [percent(share, 1 if scale > 0.01 else 2) for share in shares]
        rows.append(Bar(index, *shares[:2], [*figures, confidence(confidences[index])]))
    return Bars(
        ["Of the answers", "Of the source", "Of the target, estimated", "Mean confidence"],
        scale,
        rows,
    )


def accuracy_bars(measured: Measured) -> Bars:
    """Lists the classes that have labelled examples, worst first."""
    selected, earlier = measured.selected, measured.source_only
    columns = {"Accuracy": selected.by_class}
    if earlier:
        columns["Without adaptation"] = earlier.by_class
    rows = []
    for index in selected.worst_first[:CLASSES_SHOWN]:
        values = [column[index] for column in columns.values()]
        figures = [*map(percent, values), number(selected.counts[index])]
        rows.append(Bar(index, values[0], values[1] if earlier else math.nan, figures))
    return Bars([*columns, "Labelled examples"], 1, rows)
