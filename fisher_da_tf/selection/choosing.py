"""Choosing the target rows whose labels would teach most."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from fisher_da_tf.teachers.geometry import on_one_thread


@on_one_thread
def choose(
    vectors: np.ndarray,
    classes: np.ndarray,
    confidences: np.ndarray,
    taught: np.ndarray,
    barred: np.ndarray,
    count: int,
) -> np.ndarray:
    """Returns up to `count` distinct rows that are neither `taught` nor `barred`."""
    free = np.setdiff1d(np.arange(len(vectors)), np.append(taught, barred))
    if not (count := min(count, len(free))):
        return free[:0]
    first = free[kmeans_plusplus(vectors[free], count, random_state=0)[1]]
    return np.array([*dict.fromkeys([*first, *free])][:count])
