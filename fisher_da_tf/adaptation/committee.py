"""The ensemble as a teacher."""

import numpy as np

from fisher_da_tf.adaptation.candidates.label_shift import pull_shares
from fisher_da_tf.adaptation.consensus import Consensus
from fisher_da_tf.adaptation.geometry import as_shares
from fisher_da_tf.adaptation.meta_model import packaged
from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.adaptation.votes import collect_votes
from fisher_da_tf.examples import Examples


class Committee(Teacher):
    """The default teacher: an ensemble of known classifiers, weighed by a fitted meta-model.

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
        votes = collect_votes(source.arrays, source.labels, target.arrays)
        consensus = Consensus.of(votes, packaged().log_weight, num_classes)
        return lesson_from(consensus, source.labels, self.estimate_shares)


def lesson_from(consensus: Consensus, source_labels: np.ndarray, estimate_shares: bool) -> Lesson:
    """Returns the ensemble's pseudo-labels."""
    labels = sharpened(consensus.labels)
    if not estimate_shares:
        shares = as_shares(np.bincount(source_labels, minlength=labels.shape[1]))
        labels = pull_shares(labels + 1e-6, shares, pull=1.0)
    return Lesson(labels)


def sharpened(labels: np.ndarray) -> np.ndarray:
    """Returns soft labels [N, K] to train on. The source's would outweigh flatter ones."""
    return as_shares(np.maximum(labels, 1e-4) ** 4 * (labels > 0))
