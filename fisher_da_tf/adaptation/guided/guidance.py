"""Soft labels for the target, from a teacher's labels and a few true ones."""

import dataclasses

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.committee.problem import pose
from fisher_da_tf.adaptation.committee.regression import regression_logits
from fisher_da_tf.adaptation.geometry import as_shares, membership, on_one_thread, widen
from fisher_da_tf.adaptation.guided.calibration import calibrate_guided, margin_of
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.guided.scoring import score, sharpen
from fisher_da_tf.examples import Examples


@dataclasses.dataclass(frozen=True, eq=False)
class Guidance:
    """What is known of N target rows, T of which have a label.

    Attributes:
        labels: [N, K], soft labels to train on, which are one-hot on labelled rows.
        probabilities: [N, K], that each class is right, calibrated. A labelled row's are what
            they would be without its label.
        held_out: [T], the answer for each labelled row when its own label is withheld.
        margin: The accuracy of answers on the unlabelled rows is this close to their mean
            probability about nine times in ten.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    held_out: np.ndarray
    margin: float


@on_one_thread
def guide(source: Examples, target: Examples, unguided: np.ndarray) -> Guidance:
    """Corrects a teacher by the target's labels.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D]. A class that it lacks is
            learnt from the target's labels alone.
        target: [N, D], of which at least one has a class number.
        unguided: [N, K], a teacher's soft labels, made without those. A source model makes up
            what a row lacks of a sum of 1.
    """
    unguided = np.asarray(unguided, "float32")
    count = unguided.shape[1]
    rows = np.flatnonzero(target.labels >= 0)
    if not len(rows):
        raise ValueError("The target needs at least one label.")
    truth = target.labels[rows]
    kernel = Kernel.of(target.arrays, count)
    plain = _source_model(source.arrays, source.labels, target.arrays, count)
    silence = np.maximum(1 - unguided.sum(axis=1, keepdims=True), 0)
    taught = as_shares(unguided + silence * plain).astype("float32", copy=False)
    scores = score(kernel, taught, plain, rows, truth)
    del taught, plain  # With many classes, they are large.
    probabilities = calibrate_guided(scores, kernel, rows, truth)
    labels = sharpen(scores)
    labels[rows] = membership(truth, count).toarray()
    return Guidance(
        labels, probabilities, scores[rows].argmax(axis=1), margin_of(probabilities, rows)
    )


def _source_model(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, num_classes: int
) -> np.ndarray:
    """Returns the probabilities [N, K] of a regression that has not adapted."""
    classes, labels = np.unique(source_labels, return_inverse=True)
    if len(classes) == 1:
        return widen(np.ones((len(target), 1)), classes, num_classes)
    problem = pose(source, labels, target)
    logits = regression_logits(problem.source, labels, problem.target)
    return widen(special.softmax(logits, axis=1), classes, num_classes)
