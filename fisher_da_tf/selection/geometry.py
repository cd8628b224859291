"""Small pieces of linear algebra on rows of features."""

import numpy as np
import threadpoolctl
from sklearn import cluster  # noqa: F401 (It loads the thread pools that are limited below.)
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

# On matrices this small, more threads mostly wait for each other, and change the rounding.
on_one_thread = threadpoolctl.ThreadpoolController().wrap(limits=1)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scales each row to length 1. A row of zeros stays as it is.

    For what a stored run must repeat to the last bit. Elsewhere, call scikit-learn's `normalize`,
    which rounds differently: the discriminant's refits grow that into other labels.
    """
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def principal_axes(centered: np.ndarray, count: int) -> np.ndarray:
    """Returns up to `count` orthonormal columns [D, count] along which the rows vary most."""
    if centered.shape[1] <= count:
        return np.eye(centered.shape[1], dtype=centered.dtype)
    return randomized_svd(centered, min(count, len(centered)), n_iter=2, random_state=0)[2].T


def nearest_rows(rows: np.ndarray, count: int, queries: np.ndarray | None = None) -> np.ndarray:
    """Returns the `count` nearest rows to each query or, without queries, to each other row."""
    if queries is None and len(rows) == 1:
        return np.zeros((1, 1), int)
    search = NearestNeighbors(
        n_neighbors=min(count, len(rows) - (queries is None)), algorithm="brute"
    )
    return search.fit(rows).kneighbors(queries, return_distance=False)
