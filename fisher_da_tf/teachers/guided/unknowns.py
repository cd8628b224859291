"""Each target row's chance of belonging to no class, once a few rows have labels."""

import numpy as np

from fisher_da_tf.data.examples import NO_CLASS, UNLABELLED


def guide_unknowns(
    source: np.ndarray,
    source_labels: np.ndarray,
    target: np.ndarray,
    target_labels: np.ndarray,
    unguided: np.ndarray,
) -> np.ndarray:
    """Returns [N], which is 1 or 0 on labelled rows."""
    return np.where(target_labels == UNLABELLED, unguided, target_labels == NO_CLASS)
