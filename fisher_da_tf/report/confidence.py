"""What is gained by rejecting the least confident predictions."""

import math
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.threshold import Threshold, thresholds
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report.summary import RunSummary

SHARES_LISTED = (1, 0.9, 0.75, 0.5, 0.25)


class TradeOff(NamedTuple):
    """Accuracy against the share of the predictions that a confidence threshold keeps.

    Attributes:
        curve: Every threshold, in rising order.
        listed: A few of them for a table, the suggested one included.
        suggested: The run's own threshold.
        measured: By threshold, the accuracy of the labelled predictions that reach it, or NaN.
            Empty if the target has no labels.
    """

    curve: list[Threshold]
    listed: list[Threshold]
    suggested: Threshold
    measured: dict[Threshold, float]


def trade_off(summary: RunSummary) -> TradeOff | None:
    """Returns what each threshold keeps and gains, if the run has a threshold."""
    curve = thresholds(summary.confidences)
    suggested = summary.threshold
    if suggested is None or not curve:
        return None

    listed = {}
    for share in SHARES_LISTED:
        nearest = min(curve, key=lambda threshold: abs(threshold.kept - share))
        listed[nearest.confidence] = nearest
    listed[suggested.confidence] = suggested

    measured = _measured_accuracies(summary, [*curve, suggested])
    return TradeOff(curve, sorted(listed.values()), suggested, measured)


def _measured_accuracies(summary: RunSummary, options: list[Threshold]) -> dict[Threshold, float]:
    if summary.measured is None:
        return {}
    labels = summary.measured.true_classes
    is_scored = (labels != UNLABELLED) & np.isfinite(summary.confidences)
    is_correct = summary.is_right(summary.predictions)[is_scored]
    confidences = summary.confidences[is_scored].astype("float64")

    accuracies = {}
    for threshold in options:
        # The tolerance is that of `thresholds`, so both keep the same predictions.
        kept = is_correct[confidences >= threshold.confidence - 1e-12]
        accuracies[threshold] = float(kept.mean()) if len(kept) else math.nan
    return accuracies
