"""Both domains in one small space, with the statistics that all teachers share."""

import dataclasses

import numpy as np
from scipy import sparse
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import class_means, principal_axes, whitening
from fisher_da_tf.adaptation.graph import neighbour_graph

MANY_CLASSES = 500  # Beyond this, whatever solves for all classes at once is too slow.
_DIMENSIONS = 256
_FEW_COLUMNS = 8  # So few have too few directions to tell classes apart by direction alone.
_LENGTH_GAIN = 0.05  # The source accuracy that length must add before it is kept.


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Every class from 0 to K - 1 has a source example."""

    source: np.ndarray  # [Ns, d]
    labels: np.ndarray  # [Ns]
    target: np.ndarray  # [N, d]
    counts: np.ndarray  # [K], of the source
    means: np.ndarray  # [K, d], of the source's classes
    covariance: np.ndarray  # [d, d], within the source's classes
    graph: sparse.csr_array  # [N, N], of the target, with rows that sum to 1

    def without(self, direction: np.ndarray) -> "Problem":
        """Returns the problem with `direction` [d] projected out of every vector."""
        unit = normalize(direction[None].astype("float32"))

        def drop(rows: np.ndarray) -> np.ndarray:
            return rows - (rows @ unit.T) * unit

        return dataclasses.replace(
            self,
            source=drop(self.source),
            target=drop(self.target),
            means=drop(self.means),
            covariance=drop(drop(self.covariance).T),
        )


def pose(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> Problem:
    """Returns the problem for vectors [Ns, D] and [N, D], and labels that skip no class."""
    counts = np.bincount(labels).astype("float32")
    source = np.asarray(source, "float32")
    target = np.asarray(target, "float32")
    if _length_matters(source, labels, len(counts)):
        source, target = _length_as_direction(source, labels, target, len(counts))
    source = normalize(source)
    target = normalize(target)
    spreads = [(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in (source, target)]
    axes = principal_axes(np.concatenate(spreads), _DIMENSIONS)
    source = source @ axes
    target = target @ axes
    means = class_means(source, labels, len(counts))
    residuals = source - means[labels]
    covariance = residuals.T @ residuals / len(source)
    directions = normalize((target - target.mean(axis=0)) @ whitening(covariance, 1.0))
    graph = neighbour_graph(directions, len(counts))
    return Problem(source, labels, target, counts, means, covariance, graph)


def _length_matters(source: np.ndarray, labels: np.ndarray, num_classes: int) -> bool:
    """Whether the nearest class mean is right more often by distance than by direction."""
    if source.shape[1] <= _FEW_COLUMNS:
        return True
    means = class_means(source, labels, num_classes)
    weights = 1 / np.bincount(labels)[labels]
    by_distance = pairwise_distances_argmin(source, means)
    units = normalize(source)
    by_direction = pairwise_distances_argmin(units, class_means(units, labels, num_classes))
    gains = 1.0 * (by_distance == labels) - (by_direction == labels)
    return np.average(gains, weights=weights) > _LENGTH_GAIN


def _length_as_direction(
    source: np.ndarray, labels: np.ndarray, target: np.ndarray, num_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Maps rows onto a sphere by random Fourier features, so that near rows point alike."""
    means = class_means(source, labels, num_classes)
    variance = means.var(axis=0).sum() + (source - means[labels]).var(axis=0).sum()
    sampler = RBFSampler(gamma=0.5 / max(variance, 1e-12), n_components=_DIMENSIONS, random_state=0)
    return sampler.fit_transform(source), sampler.transform(target)
