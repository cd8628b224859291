"""Soft labels for the target, from a teacher's labels and a few true ones."""

import dataclasses

import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.teachers.committee.problem import pose
from fisher_da_tf.teachers.geometry import as_shares, membership, on_one_thread, whitening
from fisher_da_tf.teachers.memory import remember_last


@dataclasses.dataclass(frozen=True, eq=False)
class Guidance:
    """What is known of N target rows, T of which have a label."""

    labels: np.ndarray  # [N, K], soft, and one-hot on labelled rows
    chances: np.ndarray  # [N, K], calibrated. A labelled row's are made without its label.
    held_out: np.ndarray  # [T], each labelled row's answer when its own label is withheld
    margin: float  # How far an accuracy may lie from the mean chance of the answers


@remember_last
@on_one_thread
def guide(
    source: np.ndarray,
    source_labels: np.ndarray,
    target: np.ndarray,
    target_labels: np.ndarray,
    unguided: np.ndarray,
) -> Guidance:
    """Corrects `unguided` [N, K] by a Gaussian process on its errors at the labelled rows."""
    problem = pose(source, np.unique(source_labels, return_inverse=True)[1], target)
    centred = problem.target - problem.target.mean(axis=0)
    rows = normalize(centred @ whitening(problem.covariance, 1.0))
    taught = np.flatnonzero(target_labels >= 0)
    truth = membership(target_labels[taught], unguided.shape[1]).toarray()
    kernel = np.exp(2 * (rows @ rows[taught].T - 1))
    inverse = np.linalg.inv(kernel[taught] + 0.1 * np.eye(len(taught)))
    weights = inverse @ (truth - unguided[taught] / 2)
    scores = unguided / 2 + kernel @ weights
    scores[taught] = truth - weights / inverse.diagonal()[:, None]
    chances = as_shares(np.maximum(scores, 1e-3) ** 2).astype("float32")
    labels = as_shares(chances**2)
    labels[taught] = truth
    return Guidance(labels, chances, chances[taught].argmax(axis=1), 0.1)
