"""The committee as a teacher."""

import numpy as np

from fisher_da_tf.adaptation.committee.consensus import Consensus, find_consensus
from fisher_da_tf.adaptation.committee.shares import pull_shares
from fisher_da_tf.adaptation.geometry import as_shares
from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.examples import Examples


class Committee(Teacher):
    """The default teacher: an ensemble of six classifiers, shrunk towards a source-only one.

    Args:
        estimate_shares: If false, the target is taken to have the source's class shares.

    Example:

    >>> y = np.arange(60) % 3
    >>> x = np.eye(3, 12)[y] + np.random.default_rng(0).normal(0, 0.1, (60, 12))
    >>> lesson = fda.Committee().teach((x, y), x[y < 2] + 0.2)
    >>> lesson.class_shares.round(1)
    array([0.5, 0.5, 0. ], dtype=float32)
    """

    def __init__(self, estimate_shares: bool = True) -> None:
        self.estimate_shares = estimate_shares

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        consensus = find_consensus(source.arrays, source.labels, target.arrays, num_classes)
        return lesson_from(consensus, source.labels, self.estimate_shares)


def lesson_from(consensus: Consensus, source_labels: np.ndarray, estimate_shares: bool) -> Lesson:
    """Returns the committee's pseudo-labels."""
    labels = as_shares(consensus.labels**2)  # The source's examples would outweigh flatter ones.
    if not estimate_shares:
        shares = as_shares(np.bincount(source_labels, minlength=labels.shape[1]))
        labels = pull_shares(labels + 1e-6, shares, pull=1.0)
    return Lesson(labels)
