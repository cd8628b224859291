"""An estimate of a model's target accuracy, made without target labels.

It is a linear function of three agreements among nearest neighbours in the backbone's space.
`docs/results.md` says what the weights were fitted on, and how far off the estimate is.
"""

import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.selection.geometry import nearest_rows


def estimate_accuracy(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, predictions: np.ndarray
) -> float:
    """Returns the estimated accuracy of `predictions`.

    Args:
        source: The backbone's vectors [Ns, D], for about a thousand examples or all of them.
        source_labels: [Ns].
        target: The same [N, D] of the target.
        predictions: [N] classes.
    """
    source, target = (normalize(rows - rows.mean(axis=0)) for rows in (source, target))
    near_sources = nearest_rows(source, 5, target)
    supported = np.mean(source_labels[near_sources] == predictions[:, None])
    near_targets = nearest_rows(target, 3)
    consistent = np.mean(predictions[near_targets] == predictions[:, None])
    # Of two models with equal support, the one that source examples also find is closer to a copy
    # of the nearest-neighbour rule, whose support is no evidence. So this counts against it.
    found = predictions[nearest_rows(target, 1, source)[:, 0]] == source_labels
    predicted = np.bincount(predictions, minlength=source_labels.max() + 1)
    weights = predicted[source_labels] / np.bincount(source_labels)[source_labels]
    mirrored = np.sum(weights * found) / max(weights.sum(), 1e-9)
    return float(np.clip(0.93 * supported + 0.71 * consistent - 0.55 * mirrored - 0.07, 0, 1))


def estimate_margin(estimate: float) -> float:
    """Returns half the width of the range to show. Low estimates are the less certain."""
    return 0.03 + 0.2 * (1 - estimate)
