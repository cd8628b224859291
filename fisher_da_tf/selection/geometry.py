"""Small pieces of linear algebra on rows of features."""

import numpy as np
import threadpoolctl
from sklearn import cluster  # noqa: F401 (It loads the thread pools that are limited below.)
from sklearn.utils.extmath import randomized_svd

# On matrices this small, more threads mostly wait for each other, and change the rounding.
on_one_thread = threadpoolctl.ThreadpoolController().wrap(limits=1)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scales each row to length 1. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def principal_axes(centered: np.ndarray, count: int) -> np.ndarray:
    """Returns up to `count` orthonormal columns [D, count] along which the rows vary most."""
    if centered.shape[1] <= count:
        return np.eye(centered.shape[1], dtype=centered.dtype)
    return randomized_svd(centered, min(count, len(centered)), n_iter=2, random_state=0)[2].T


def nearest_rows(
    queries: np.ndarray, rows: np.ndarray, count: int, skip_self: bool = False
) -> np.ndarray:
    """Returns, for each query, the `count` rows with the largest dot products, in no order."""
    nearest = []
    for start in range(0, len(queries), 512):
        products = queries[start : start + 512] @ rows.T
        if skip_self:
            np.fill_diagonal(products[:, start:], -np.inf)
        nearest.append(np.argpartition(-products, count - 1, axis=1)[:, :count].copy())
    return np.concatenate(nearest)
