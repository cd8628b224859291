"""Each class's recall and precision, where one accuracy would hide the rare ones."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.geometry import membership
from fisher_da_tf.assessment.checks import Checks

_UNEVEN = 3  # The commonest class is this many times as common as the rarest.


class ClassScore(NamedTuple):
    """One class's figures, each None if there is no example to divide by.

    Attributes:
        share: Its share of the target.
        recall: The share of its examples that the model finds.
        precision: The share of the model's answers with this class that are right.
    """

    share: float
    recall: float | None
    precision: float | None


def score_classes(
    classes: np.ndarray, ensemble: Ensemble | None, checks: Checks | None, source_counts: np.ndarray
) -> list[ClassScore]:
    """Scores answers [N] on any check rows, or else by the ensemble. Empty if classes are even."""
    num_classes = len(source_counts)
    answered = np.bincount(classes[classes >= 0], minlength=num_classes)
    if all(counts.max() < _UNEVEN * counts.min() for counts in (source_counts, answered)):
        return []
    if checks is None:
        assert ensemble
        answers = classes[: ensemble.size]
        truth = ensemble.probabilities * (1 - ensemble.unknown[:, None])
    else:
        labels = checks.labels[~checks.skipped]
        answers = classes[checks.rows[~checks.skipped]]
        truth = membership(np.maximum(labels, 0), num_classes).toarray() * (labels >= 0)[:, None]

    rows = np.flatnonzero(answers >= 0)
    right = np.bincount(answers[rows], truth[rows, answers[rows]], num_classes)
    given = np.bincount(answers[rows], minlength=num_classes)
    return [
        ClassScore(float(present / len(answers)), _ratio(hits, present), _ratio(hits, count))
        for hits, present, count in zip(right, truth.sum(axis=0), given, strict=True)
    ]


def _ratio(part: float, whole: float) -> float | None:
    return min(float(part / whole), 1.0) if whole else None
