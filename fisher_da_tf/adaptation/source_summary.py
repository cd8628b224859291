"""A labelled domain in a few statistics, and synthetic examples drawn from them."""

import dataclasses

import numpy as np
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from fisher_da_tf.adaptation.clusters import clusters
from fisher_da_tf.adaptation.geometry import class_means, on_one_thread, principal_axes
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows

LEAST_PER_PROTOTYPE = 5  # Examples. A mean of fewer would tell much about each of them.
_PROTOTYPES_PER_CLASS = 16
_AXES = 256  # As many as the teachers keep.
_CLUSTER_AXES = 32  # Finds much the same clusters as all columns, faster.


@dataclasses.dataclass(frozen=True, eq=False)
class SourceSummary:
    """One source's vectors as M prototypes, and the scatter around them, which they share.

    Attributes:
        prototypes: [M, D], each the mean of some like examples of one class.
        labels: [M], their classes.
        counts: [M], their examples, in a sample of about 5,000.
        axes: [R, D], the main directions of the scatter, each as long as its deviation.
        rest: [D], the deviation that those leave in each column.
    """

    prototypes: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    axes: np.ndarray
    rest: np.ndarray

    @classmethod
    @on_one_thread
    def of(cls, vectors: np.ndarray, labels: np.ndarray, spare: np.ndarray) -> "SourceSummary":
        """Summarises a domain.

        Args:
            vectors: [N, D], in an order that owes nothing to their classes.
            labels: [N].
            spare: Unlabelled vectors [M, D], among which a class of very few examples hides.
        """
        rows = stratified_rows(labels, SAMPLE_SIZE, LEAST_PER_CLASS)
        vectors, labels = _topped_up(np.asarray(vectors[rows], "float64"), labels[rows], spare)
        origin = vectors.mean(axis=0)
        scale = vectors.std(axis=0)
        # No column's unit counts, and a constant one stays exactly so.
        standard = ((vectors - origin) / np.where(scale > 0, scale, 1)).astype("float32")
        groups = _groups(standard @ principal_axes(standard, _CLUSTER_AXES), labels)
        _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
        means = class_means(standard, groups, len(counts))
        residuals = (standard - means[groups]) / np.float32(
            max(len(labels) - len(counts), 1) ** 0.5
        )
        basis = principal_axes(residuals, _AXES)
        parts = residuals @ basis
        _, deviations, turn = np.linalg.svd(parts, full_matrices=False)
        return cls(
            prototypes=(origin + scale * means).astype("float32"),
            labels=labels[firsts],
            counts=counts,
            axes=(deviations[:, None] * turn @ basis.T * scale).astype("float32"),
            rest=(np.linalg.norm(residuals - parts @ basis.T, axis=0) * scale).astype("float32"),
        )

    @on_one_thread
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns synthetic vectors [N, D] with the same counts, means and scatter, and labels."""
        rng = np.random.default_rng(0)
        groups = np.repeat(np.arange(len(self.counts)), self.counts)
        noise = rng.standard_normal((len(groups), len(self.axes)), "float32") @ self.axes
        noise += rng.standard_normal(noise.shape, "float32") * self.rest
        noise += (self.prototypes - class_means(noise, groups, len(self.counts)))[groups]
        return noise, self.labels[groups]


def _topped_up(
    vectors: np.ndarray, labels: np.ndarray, spare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Adds the nearest `spare` vectors to each class that has too few for a prototype."""
    counts = np.bincount(labels)
    small = np.flatnonzero((counts > 0) & (counts < LEAST_PER_PROTOTYPE))
    if not (len(small) and len(spare)):
        return vectors, labels
    scale = np.concatenate([vectors, spare]).std(axis=0) + 1e-12
    means = class_means(vectors, labels, len(counts))[small]
    distances = euclidean_distances(means / scale, spare / scale)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : LEAST_PER_PROTOTYPE - 1]
    is_needed = np.arange(nearest.shape[1]) < LEAST_PER_PROTOTYPE - counts[small, None]
    added_labels = np.repeat(small, is_needed.sum(axis=1)).astype(labels.dtype)
    return np.concatenate([vectors, spare[nearest[is_needed]]]), np.append(labels, added_labels)


def _groups(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns each row's group [N] of like rows of its class, numbered without gaps."""
    groups = labels.astype("int64") * _PROTOTYPES_PER_CLASS
    for label in np.flatnonzero(np.bincount(labels) >= 2 * LEAST_PER_PROTOTYPE):
        members = labels == label
        own = rows[members]
        ids = clusters(own, min(len(own) // LEAST_PER_PROTOTYPE, _PROTOTYPES_PER_CLASS))
        # There is one large cluster at least, and the rows of the small ones join the nearest.
        large = np.flatnonzero(np.bincount(ids) >= LEAST_PER_PROTOTYPE)
        nearest = large[pairwise_distances_argmin(own, class_means(own, ids, ids.max() + 1)[large])]
        groups[members] += np.where(np.isin(ids, large), ids, nearest)
    return np.unique(groups, return_inverse=True)[1]
