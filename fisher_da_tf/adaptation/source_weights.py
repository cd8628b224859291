"""Weighing several sources by their use for one target.

Each source is tried alone, with the classes that it lacks borrowed from the others. It then keeps
fewer of its examples the further it falls behind the best source that has their class.
"""

import numpy as np

from fisher_da_tf.adaptation.consensus import Consensus
from fisher_da_tf.adaptation.meta_model import packaged
from fisher_da_tf.adaptation.votes import collect_votes

# A source keeps 1/e of its examples for each tolerance that it falls behind. The more the best one
# gets wrong, the less sure the ranking is, and the wider the tolerance.
_LEAST_TOLERANCE = 0.02
_TOLERANCE_PER_ERROR = 1 / 3
_LABELS_WORTH = 20  # This many taught rows count as much as the committee's own estimate.


def trial_rows(origin: int, origins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the rows of one source, and the others' rows of the classes that it lacks."""
    own = origins == origin
    return np.flatnonzero(own | ~np.isin(labels, labels[own]))


def usefulness(
    source: np.ndarray, labels: np.ndarray, target: np.ndarray, taught: np.ndarray, num_classes: int
) -> float:
    """Returns the accuracy to expect on the target from this source, by any `taught` rows too."""
    votes = collect_votes(source, labels, target)
    consensus = Consensus.of(votes, packaged().log_weight, num_classes, taught)
    probabilities = consensus.calibrated(packaged().right)
    rows = np.flatnonzero(taught >= 0)
    right = np.sum(probabilities[rows].argmax(axis=1) == taught[rows])
    expected = probabilities.max(axis=1).mean()
    return float((right + _LABELS_WORTH * expected) / (len(rows) + _LABELS_WORTH))


def kept_rows(origins: np.ndarray, labels: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """Returns the rows to train on, given each source's `usefulness`.

    The rows must be in an order that owes nothing to their classes. No class loses all of its.
    """
    kept = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        having = np.unique(origins[rows])
        best = merits[having].max()
        tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_PER_ERROR * (1 - best))
        shares = np.exp((merits[having] - best) / tolerance)
        for origin, share in zip(having, shares, strict=True):
            own = rows[origins[rows] == origin]
            kept.append(own[: round(share * len(own))])
    return np.sort(np.concatenate(kept))
