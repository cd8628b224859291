"""Source examples whose label looks wrong, by classifiers that never saw them.

As in confident learning (Northcutt et al., 2021), each example is judged out of fold. A second
round then learns without the first round's likeliest suspects, whose labels had misled it.
"""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.candidates.source_only import extra_trees, logistic_regression
from fisher_da_tf.adaptation.geometry import on_one_thread, principal_axes, widen
from fisher_da_tf.adaptation.problem import MANY_CLASSES, WIDE
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows

_FOLDS = 4
_TREES = 25
_COMPONENTS = 64  # The principal components that vectors of over `WIDE` columns are cut to.
_LIKELY = 0.6  # The second round leaves out suspects with a higher score.
_FEWEST_IN_CLASS = 3  # A smaller class has no classmates to vouch for its examples.


class Suspects(NamedTuple):
    """Examples that another class suits better, the likeliest first.

    Attributes:
        rows: [S], their places in the source.
        suggested: [S], that class.
        scores: [S], from 0.5 to 1: its probability over the sum of its and the label's.
    """

    rows: np.ndarray
    suggested: np.ndarray
    scores: np.ndarray


@on_one_thread
def find_suspects(vectors: np.ndarray, labels: np.ndarray, keys: np.ndarray) -> Suspects:
    """Judges a source.

    Args:
        vectors: [N, D], in a random order. The classifiers learn from the first few thousand.
        labels: [N].
        keys: [N], equal for copies of one example, which must not vouch for each other.
    """
    points = _points(vectors)
    folds = np.unique(keys, return_inverse=True)[1] % _FOLDS
    is_judged = np.bincount(labels)[labels] >= _FEWEST_IN_CLASS
    _, scores = _out_of_fold(points, labels, folds, is_trusted=np.ones(len(labels), bool))
    suggested, scores = _out_of_fold(points, labels, folds, (scores < _LIKELY) | ~is_judged)
    rows = np.flatnonzero((scores > 0.5) & is_judged)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return Suspects(rows, suggested[rows], scores[rows])


def _points(vectors: np.ndarray) -> np.ndarray:
    """Returns few columns, whose variances sum to 1."""
    is_wide = vectors.shape[1] > WIDE
    scaled = normalize if is_wide else np.asarray
    sample = scaled(vectors[:SAMPLE_SIZE])
    origin = sample.mean(axis=0)
    axes = principal_axes(sample - origin, _COMPONENTS if is_wide else WIDE)
    axes = axes / (np.sqrt((sample @ axes).var(axis=0).sum()) + 1e-6)
    starts = range(0, len(vectors), SAMPLE_SIZE)
    return np.concatenate(
        [(scaled(vectors[at : at + SAMPLE_SIZE]) - origin) @ axes for at in starts]
    )


def _out_of_fold(
    points: np.ndarray, labels: np.ndarray, folds: np.ndarray, is_trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each example's likeliest other class and its score, which is 0 if unjudged."""
    num_classes = labels.max() + 1
    suggested = labels.copy()
    scores = np.zeros(len(labels))
    for fold in np.unique(folds):
        rows = np.flatnonzero((folds != fold) & is_trusted)
        if len(np.unique(labels[rows])) < 2:
            continue
        rows = rows[stratified_rows(labels[rows], SAMPLE_SIZE, LEAST_PER_CLASS)]
        classes, known = np.unique(labels[rows], return_inverse=True)
        classifiers = [logistic_regression(points[rows], known)]
        if len(classes) <= MANY_CLASSES:
            classifiers.append(extra_trees(points[rows], known, _TREES))

        held = np.flatnonzero(folds == fold)
        for part in np.split(held, range(SAMPLE_SIZE, len(held), SAMPLE_SIZE)):
            mean = np.mean([classify(points[part]) for classify in classifiers], axis=0)
            others = widen(mean, classes, num_classes)
            at_label = np.arange(len(part)), labels[part]
            own = others[at_label]
            others[at_label] = 0
            suggested[part] = others.argmax(axis=1)
            scores[part] = others.max(axis=1) / (others.max(axis=1) + own + 1e-9)
    return suggested, scores
