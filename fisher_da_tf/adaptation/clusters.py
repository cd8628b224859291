"""Repeatable k-means that accepts rows with few distinct values."""

import warnings

import numpy as np
from sklearn import cluster, exceptions

_STEPS = 15  # Later steps move few rows.


def clusters(rows: np.ndarray, count: int, starts: int = 1) -> np.ndarray:
    """Returns each row's cluster [N], numbered without gaps. There may be fewer than `count`."""
    model = cluster.KMeans(count, n_init=starts, max_iter=_STEPS, random_state=0)
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        return np.unique(model.fit_predict(rows), return_inverse=True)[1]
