"""Accuracy and confusions, for a target that has labels."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.summary import RunSummary

CONFUSIONS_SHOWN = 10


class Accuracy(NamedTuple):
    """One model's accuracy: over all rows, and [K] by class (0 for a class without rows)."""

    overall: float
    by_class: np.ndarray


class Measured(NamedTuple):
    """A run's results on the target rows whose class the source has.

    Args:
        selected: The selected model's accuracy.
        source_only: The source-only model's, if that is another model.
        counts: [K] rows of each class.
        worst_first: The classes that have rows, by rising accuracy.
        confusions: The commonest mistakes, as (true class, predicted class, rows).
    """

    selected: Accuracy
    source_only: Accuracy | None
    counts: np.ndarray
    worst_first: list[int]
    confusions: list[tuple[int, int, int]]


def measure(summary: RunSummary) -> Measured | None:
    """Scores the predictions against the target's labels, if there are any to score."""
    if summary.target_labels is None or not (known := summary.target_labels >= 0).any():
        return None
    labels, classes = summary.target_labels[known].astype(np.int64), len(summary.class_names)
    counts = np.bincount(labels, minlength=classes)

    def score(predictions: np.ndarray) -> Accuracy:
        hits = np.bincount(labels[predictions[known] == labels], minlength=classes)
        return Accuracy(hits.sum() / len(labels), hits / np.maximum(counts, 1))

    selected, earlier = score(summary.predictions), summary.source_only_predictions
    return Measured(
        selected=selected,
        source_only=None if earlier is None else score(earlier),
        counts=counts,
        worst_first=sorted(np.flatnonzero(counts).tolist(), key=selected.by_class.item),
        confusions=_confusions(labels, summary.predictions[known], classes),
    )


def _confusions(
    labels: np.ndarray, predictions: np.ndarray, classes: int
) -> list[tuple[int, int, int]]:
    # Counting the pairs that occur spares a K × K matrix.
    mistakes = (labels * classes + predictions)[labels != predictions]
    pairs, counts = np.unique(mistakes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:CONFUSIONS_SHOWN]
    return [(*divmod(int(pairs[index]), classes), int(counts[index])) for index in commonest]
