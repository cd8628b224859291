"""What is gained by setting aside the least confident answers."""

import math
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.threshold import Threshold, thresholds
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.report.curves import Curve, percent_axis, plot
from fisher_da_tf.report.summary import RunSummary

SHARES_LISTED = (1, 0.9, 0.75, 0.5, 0.25)


class TradeOff(NamedTuple):
    """Accuracy against the share of the answers that is set aside.

    Attributes:
        chart: The expected accuracy, with the measured one as its reference.
        options: A few thresholds in rising order, the run's own among them.
        measured: By threshold, the accuracy of the labelled answers that reach it, or NaN.
    """

    chart: Curve
    options: list[Threshold]
    measured: dict[Threshold, float]


def trade_off(summary: RunSummary) -> TradeOff | None:
    """Returns what each threshold keeps and gains, if the run has a threshold."""
    every, chosen = thresholds(summary.confidences), summary.threshold
    if chosen is None or not every:
        return None
    measured = _measured(summary, [*every, chosen])
    expected = [(1 - option.kept, option.accuracy) for option in every]
    found = [(1 - option.kept, measured[option]) for option in every if measured]
    lowest = min(accuracy for _, accuracy in expected + found if math.isfinite(accuracy))
    marked = 1 - chosen.kept, chosen.accuracy
    listed = [min(every, key=lambda option: abs(option.kept - kept)) for kept in SHARES_LISTED]
    options = {option.confidence: option for option in [*listed, chosen]}
    chart = plot(percent_axis(), percent_axis(lowest), expected, marked, found)
    return TradeOff(chart, sorted(options.values()), measured)


def reliability_chart(reliability: np.ndarray) -> Curve:
    """Plots accuracy by confidence from bins [B, 3], beside the line on which the two agree."""
    bins = reliability[np.isfinite(reliability).all(axis=1), :2]
    axis = percent_axis(bins.min(initial=1))
    return plot(axis, axis, bins.tolist(), reference=[(axis.low, axis.low), (1, 1)])


def _measured(summary: RunSummary, options: list[Threshold]) -> dict[Threshold, float]:
    if summary.measured is None:
        return {}
    truth, answers = summary.measured.true_classes, summary.predictions
    rows = np.flatnonzero((truth != UNLABELLED) & np.isfinite(summary.confidences))
    rows = rows[np.argsort(summary.confidences[rows])]
    right = np.where(answers < 0, truth == NO_CLASS, truth == answers)[rows]
    cuts = [option.confidence - 1e-12 for option in options]
    starts = np.searchsorted(summary.confidences[rows].astype("float64"), cuts)
    return {
        option: float(right[start:].mean()) if start < len(rows) else math.nan
        for option, start in zip(options, starts, strict=True)
    }
