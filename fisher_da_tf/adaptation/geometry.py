"""Small pieces of linear algebra on rows of features."""

import numpy as np
import threadpoolctl
from scipy import linalg, sparse
from sklearn import cluster  # noqa: F401 (It loads the thread pools that are limited below.)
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


def whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """Returns the matrix that whitens `covariance`, with a share of its mean variance added."""
    identity = np.eye(len(covariance))
    ridge = shrinkage * max(np.trace(covariance) / len(covariance), 0) + 1e-6
    lower = np.linalg.cholesky(covariance + ridge * identity)
    return linalg.solve_triangular(lower, identity, lower=True).T.astype("float32")


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Scales weights to sum to 1 along the last axis."""
    return weights / weights.sum(axis=-1, keepdims=True)


def class_means(rows: np.ndarray, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns [K, D]. A class without rows gets zeros."""
    counts = np.bincount(labels, minlength=num_classes).astype("float32")
    return (membership(labels, num_classes).T @ rows) / np.maximum(counts, 1)[:, None]


def membership(labels: np.ndarray, num_classes: int) -> sparse.csr_array:
    """Returns one-hot rows [N, K]."""
    parts = np.ones(len(labels), "float32"), labels, np.arange(len(labels) + 1)
    return sparse.csr_array(parts, shape=(len(labels), num_classes))
