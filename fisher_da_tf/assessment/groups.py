"""Sorts the examples called unknown into a few groups of like ones, for the report."""

import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.clusters import clusters
from fisher_da_tf.adaptation.geometry import on_one_thread, principal_axes

_DIMENSIONS = 32  # Enough to tell a dozen kinds apart, and few enough to drop the noise.
_LEAST_MEAN_SIZE = 8  # A row of thumbnails.


@on_one_thread
def group_unknowns(vectors: np.ndarray, most: int = 8) -> list[np.ndarray]:
    """Returns up to `most` groups of row numbers: largest first, each from its most typical row."""
    count = min(most, len(vectors) // _LEAST_MEAN_SIZE)
    if count < 2:
        return [np.arange(len(vectors))] if len(vectors) else []
    rows = vectors - vectors.mean(axis=0)
    rows = normalize(rows @ principal_axes(rows, _DIMENSIONS))
    ids = clusters(rows, count, starts=5)
    groups = [np.flatnonzero(ids == group) for group in range(ids.max() + 1)]
    groups = [g[np.argsort(-rows[g] @ rows[g].mean(axis=0), kind="stable")] for g in groups]
    return sorted(groups, key=len, reverse=True)
