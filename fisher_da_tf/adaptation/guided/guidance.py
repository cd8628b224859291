"""Soft labels for the target, from a teacher's labels and a few true ones."""

import dataclasses

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.candidates.source_only import logistic_regression
from fisher_da_tf.adaptation.consensus import with_chances
from fisher_da_tf.adaptation.geometry import as_shares, membership, on_one_thread, widen
from fisher_da_tf.adaptation.guided.calibration import corrected, measure
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.guided.scoring import score, sharpen
from fisher_da_tf.adaptation.meta_model import Linear, apply
from fisher_da_tf.adaptation.problem import pose
from fisher_da_tf.adaptation.signals import Signals
from fisher_da_tf.examples import Examples

_MOST_ANCHORS = 250
_SHARPNESS = 9.0  # Turns the other classes' scores into logits.


@dataclasses.dataclass(frozen=True, eq=False)
class Guidance:
    """What is known of N target rows, T of which have a label.

    Attributes:
        scores: [N, K], from about 0 to 1. A labelled row's owe nothing to its own label.
        rows: [T], the labelled rows.
        truth: [T], their classes.
    """

    scores: np.ndarray
    rows: np.ndarray
    truth: np.ndarray
    row_signals: Signals
    task_signals: Signals

    @property
    def labels(self) -> np.ndarray:
        """[N, K], soft labels to train on, which are one-hot on labelled rows."""
        labels = sharpen(self.scores)
        labels[self.rows] = membership(self.truth, labels.shape[1]).toarray()
        return labels

    @property
    def held_out(self) -> np.ndarray:
        """[T], the answer for each labelled row when its own label is withheld."""
        return self.scores[self.rows].argmax(axis=1)

    def calibrated(self, right: Linear) -> np.ndarray:
        """Returns [N, K], the probability that each class is the right answer for each row."""
        odds = apply(right, self.row_signals | self.task_signals)
        chances = special.expit(corrected(odds, self.rows, self.held_out == self.truth))
        others = special.softmax(_SHARPNESS * self.scores, axis=1) + 1e-12
        return with_chances(self.scores.argmax(axis=1), chances, others)


@on_one_thread
def guide(source: Examples, target: Examples, unguided: np.ndarray) -> Guidance:
    """Corrects a teacher by the target's labels.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D]. A class that it lacks is
            learnt from the target's labels alone.
        target: [N, D], of which at least one has a class number.
        unguided: [N, K], a teacher's soft labels. A source model makes up what a row lacks of a
            sum of 1.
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
    anchors = rows[:0] if np.isin(truth, source.labels).any() else _anchors(kernel, rows)
    with_anchors = np.append(rows, anchors), np.append(truth, taught[anchors].argmax(axis=1))
    scores = score(kernel, taught, plain, *with_anchors)
    return Guidance(scores, rows, truth, *measure(scores, kernel, rows))


def _anchors(kernel: Kernel, rows: np.ndarray) -> np.ndarray:
    """Returns rows that are unlike the labelled `rows`, and so keep the teacher's answer.

    Labels of new classes alone were picked for being new. With nothing on the other side, they
    would claim the whole target.
    """
    likeness = kernel.between(slice(None), rows).mean(axis=1)
    half_way = (np.median(likeness) + np.median(likeness[rows])) / 2
    return np.setdiff1d(np.flatnonzero(likeness < half_way), rows)[:_MOST_ANCHORS]


def _source_model(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, num_classes: int
) -> np.ndarray:
    """Returns the probabilities [N, K] of a regression that has not adapted."""
    classes, labels = np.unique(source_labels, return_inverse=True)
    if len(classes) == 1:
        return widen(np.ones((len(target), 1)), classes, num_classes)
    problem = pose(source, labels, target)
    return widen(logistic_regression(problem.source, labels)(problem.target), classes, num_classes)
