"""Soft labels for the target, from a teacher's labels and a few true ones."""

import dataclasses

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.committee.problem import pose
from fisher_da_tf.adaptation.committee.regression import regression_logits
from fisher_da_tf.adaptation.geometry import as_shares, membership, on_one_thread
from fisher_da_tf.adaptation.guided.calibration import calibrate_guided, margin_of
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.guided.scoring import score, sharpen
from fisher_da_tf.adaptation.memory import remember_last


@dataclasses.dataclass(frozen=True, eq=False)
class Guidance:
    """What is known of N target rows, T of which have a label.

    Attributes:
        labels: [N, K], soft labels to train on, which are one-hot on labelled rows.
        chances: [N, K], the calibrated chance that each class is right. A labelled row's are what
            they would be without its label.
        held_out: [T], the answer for each labelled row when its own label is withheld.
        margin: The accuracy of answers on the unlabelled rows is this close to their mean chance
            about nine times in ten.
    """

    labels: np.ndarray
    chances: np.ndarray
    held_out: np.ndarray
    margin: float


@remember_last
@on_one_thread
def guide(
    source: np.ndarray,
    source_labels: np.ndarray,
    target: np.ndarray,
    target_labels: np.ndarray,
    unguided: np.ndarray,
) -> Guidance:
    """Corrects a teacher by the target's labels.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D].
        source_labels: [Ns]. A class that they lack is learnt from the target's labels alone.
        target: [N, D].
        target_labels: [N], class numbers or `UNLABELLED`, with at least one class number.
        unguided: [N, K], a teacher's soft labels, made without those. A source model makes up
            what a row lacks of a sum of 1.
    """
    rows, count = np.flatnonzero(target_labels >= 0), unguided.shape[1]
    if not len(rows):
        raise ValueError("The target needs at least one label.")
    truth, kinship = target_labels[rows], Kernel.of(target, count)
    plain = _source_model(source, source_labels, target, count)
    silence = np.maximum(1 - unguided.sum(axis=1, keepdims=True), 0)
    taught = as_shares(unguided + silence * plain).astype("float32", copy=False)
    scores = score(kinship, taught, plain, rows, truth)
    del taught, plain  # With many classes, they are large.
    chances, labels = calibrate_guided(scores, kinship, rows, truth), sharpen(scores)
    labels[rows] = membership(truth, count).toarray()
    return Guidance(labels, chances, scores[rows].argmax(axis=1), margin_of(chances, rows))


def _source_model(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, num_classes: int
) -> np.ndarray:
    """Returns the probabilities [N, K] of a regression that has not adapted."""
    classes, labels = np.unique(source_labels, return_inverse=True)
    wide = np.zeros((len(target), num_classes), "float32")
    if len(classes) == 1:
        wide[:, classes] = 1
    else:
        problem = pose(source, labels, target)
        logits = regression_logits(problem.source, labels, problem.target)
        wide[:, classes] = special.softmax(logits, axis=1)
    return wide
