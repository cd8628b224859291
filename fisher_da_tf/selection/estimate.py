"""An estimate of a model's target accuracy, made without target labels."""

import numpy as np

from fisher_da_tf.selection.geometry import nearest_rows, unit_rows

MARGIN = 0.05


def estimate_accuracy(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, predictions: np.ndarray
) -> float:
    """Returns the share of `predictions` [N] that the nearest source example supports."""
    source, target = (unit_rows(rows - rows.mean(axis=0)) for rows in (source, target))
    return float(np.mean(source_labels[nearest_rows(target, source, 1)[:, 0]] == predictions))
