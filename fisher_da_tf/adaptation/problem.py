"""Both domains in one small space, with the statistics that all candidates share."""

import dataclasses

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import as_shares, class_means, principal_axes, whitening
from fisher_da_tf.adaptation.graph import neighbour_graph

MANY_CLASSES = 500  # Beyond this, whatever solves for all classes at once is too slow.
WIDE = 256  # In longer vectors, such as a backbone's, the direction counts and no one column.


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Vectors with the source's mean at 0 and its variances summing to 1.

    Every class from 0 to K - 1 has a source example.
    """

    source: np.ndarray  # [Ns, d]
    labels: np.ndarray  # [Ns]
    target: np.ndarray  # [N, d]
    is_wide: bool  # Whether the columns are the principal components of longer unit vectors.
    counts: np.ndarray  # [K], of the source
    means: np.ndarray  # [K, d], of the source's classes
    covariance: np.ndarray  # [d, d], within the source's classes
    whiten: np.ndarray  # [d, d], which shrinks the directions in which a class varies
    graph: sparse.csr_array  # [N, N], the target's neighbours, with rows that sum to 1

    @property
    def num_classes(self) -> int:
        """K."""
        return len(self.counts)

    @property
    def shares(self) -> np.ndarray:
        """[K], the source's class shares."""
        return as_shares(self.counts)


def pose(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> Problem:
    """Returns the problem for vectors [Ns, D] and [N, D], and labels that skip no class."""
    source = np.asarray(source, "float32")
    target = np.asarray(target, "float32")
    is_wide = source.shape[1] > WIDE
    if is_wide:
        source, target = _principal_components(normalize(source), normalize(target))
    origin = source.mean(axis=0)
    scale = np.sqrt(source.var(axis=0).sum()) + 1e-6
    source = (source - origin) / scale
    target = (target - origin) / scale

    counts = np.bincount(labels).astype("float32")
    means = class_means(source, labels, len(counts))
    residuals = source - means[labels]
    covariance = residuals.T @ residuals / len(source)
    whiten = whitening(covariance, 1.0)
    places = (target - target.mean(axis=0)) @ whiten
    graph = neighbour_graph(normalize(places) if is_wide else places, len(counts))
    return Problem(source, labels, target, is_wide, counts, means, covariance, whiten, graph)


def _principal_components(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the directions in which each domain varies most. Both weigh the same."""
    spreads = [(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in (source, target)]
    axes = principal_axes(np.concatenate(spreads), WIDE)
    return source @ axes, target @ axes
