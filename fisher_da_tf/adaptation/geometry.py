"""Small pieces of linear algebra on rows of features."""

import functools

import numpy as np
import threadpoolctl
from scipy import linalg, sparse
from sklearn import cluster  # noqa: F401 (It loads the thread pools that are limited below.)
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

# On matrices this small, more threads mostly wait for each other, and change the rounding.
_THREAD_POOLS = threadpoolctl.ThreadpoolController()
on_one_thread = _THREAD_POOLS.wrap(limits=1)  # A decorator.
one_thread = functools.partial(_THREAD_POOLS.limit, limits=1)  # A context manager.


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


def lift_of(rows: np.ndarray) -> float:
    """Returns the constant for `on_sphere`: decisive with 2 columns, and nothing with 2,048."""
    return 2 * float(np.linalg.norm(rows)) / rows.size**0.5 or 1.0


def on_sphere(rows: np.ndarray, lift: float) -> np.ndarray:
    """Returns unit rows [N, D + 1]. A constant column keeps a row's length in its direction."""
    return normalize(np.pad(rows.astype("float32"), ((0, 0), (0, 1)), constant_values=lift))


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Scales weights to sum to 1 along the last axis."""
    return weights / weights.sum(axis=-1, keepdims=True)


def class_means(rows: np.ndarray, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns [K, D]. A class without rows gets zeros."""
    counts = np.bincount(labels, minlength=num_classes).astype("float32")
    return (membership(labels, num_classes).T @ rows) / np.maximum(counts, 1)[:, None]


def widen(columns: np.ndarray, classes: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns [N, K] with `columns` at `classes`, and zeros for all other classes."""
    wide = np.zeros((len(columns), num_classes), "float32")
    wide[:, classes] = columns
    return wide


def membership(labels: np.ndarray, num_classes: int) -> sparse.csr_array:
    """Returns one-hot rows [N, K]."""
    parts = np.ones(len(labels), "float32"), labels, np.arange(len(labels) + 1)
    return sparse.csr_array(parts, shape=(len(labels), num_classes))
