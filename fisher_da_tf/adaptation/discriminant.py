"""Soft labels for the target, from Fisher's discriminant and the target's own neighbours.

A linear discriminant starts at the source's classes and is refitted to the target several times.
Each time, its predictions are pulled towards even class shares and smoothed over neighbours.

A strong pull undoes a large shift, which crowds the target into a few classes, but it tears
clusters apart when the target really is skewed. So several strengths are tried, and the one whose
labels best agree among neighbours wins.

Runs of format 1 go on with this teacher, so its results must not change by a bit.
"""

import dataclasses

import numpy as np
from scipy import sparse, special

from fisher_da_tf.adaptation.committee.shares import pull_shares
from fisher_da_tf.adaptation.geometry import (
    as_shares,
    on_one_thread,
    principal_axes,
    unit_rows,
    whitening,
)
from fisher_da_tf.adaptation.graph import spread, weigh_links
from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.examples import Examples

_DIMENSIONS = 256
_NEIGHBOURS = 7
_PULLS = (0.3, 0.5, 0.7, 0.9)
_REFITS = 7
_SHARPNESS = 11.0  # Turns cosines into logits.
_SMOOTHING = 0.7  # The neighbours' part in an example's label.
_TARGET_SCATTER = 0.75  # The target's part in the within-class covariance.
_EVEN_SHARES_BONUS = 0.2  # Without it, calling everything one class would agree best.


@dataclasses.dataclass(frozen=True, eq=False)
class _Problem:
    target: np.ndarray  # [N, d]
    class_means: np.ndarray  # [K, d], of the source
    covariance: np.ndarray  # [d, d], within the source's classes
    neighbours: sparse.csr_array  # [N, N], with rows that sum to 1
    prior: np.ndarray  # [K], the shares to pull towards


class Discriminant(Teacher):
    """Labels the target by Fisher's linear discriminant, refitted to it and smoothed over it.

    Args:
        estimate_shares: If false, the target is taken to have the source's class shares.

    Example:

    >>> y = np.arange(60) % 3
    >>> x = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.1, (60, 3))
    >>> lesson = Discriminant().teach((x, y), x + [0.5, 0, 0])
    >>> bool((lesson.soft_labels.argmax(axis=1) == y).all())
    True
    """

    least_per_class = 1

    def __init__(self, estimate_shares: bool = True) -> None:
        self.estimate_shares = estimate_shares

    @on_one_thread
    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        problem = _pose(source, target.arrays, num_classes, self.estimate_shares)
        pulls = _PULLS if self.estimate_shares else _PULLS[-1:]
        labellings = (_refit(problem, pull) for pull in pulls)
        return Lesson(max(labellings, key=lambda labels: _merit(problem, labels)))


def _pose(examples: Examples, target: np.ndarray, num_classes: int, evens_out: bool) -> _Problem:
    source, target = unit_rows(examples.arrays), unit_rows(target)
    spreads = [(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in (source, target)]
    axes = principal_axes(np.concatenate(spreads), _DIMENSIONS)
    source, target = source @ axes, target @ axes
    members = (examples.labels[:, None] == np.arange(num_classes)).astype("float32")
    counts = np.maximum(members.sum(axis=0), 1)
    class_means = members.T @ source / counts[:, None]
    residuals = source - class_means[examples.labels]
    covariance = residuals.T @ residuals / len(source)
    graph = _graph(unit_rows((target - target.mean(axis=0)) @ whitening(covariance, 1.0)))
    # A source's shares say something of the target's, but not all: go half way to even ones.
    prior = np.sqrt(counts) if evens_out else counts
    return _Problem(target, class_means, covariance, graph, prior / prior.sum())


def _refit(problem: _Problem, pull: float) -> np.ndarray:
    target, source_means = problem.target, problem.class_means
    size, origin = len(target), source_means.mean(axis=0)
    second_moment = target.T @ target
    # The source's class means count as this many target examples.
    anchor = 2 * (1 - pull) * size / len(source_means)
    means, covariance, shift = source_means, problem.covariance, np.zeros_like(origin)
    for _ in range(_REFITS):
        whiten = whitening(covariance, 0.5)
        examples, classes = (unit_rows((x - origin) @ whiten) for x in (target - shift, means))
        own = special.softmax(_SHARPNESS * examples @ classes.T, axis=1)
        labels = _smooth(problem.neighbours, pull_shares(own, problem.prior, pull))
        masses, sums = labels.sum(axis=0)[:, None], labels.T @ target
        # The domains' means are compared at the target's class shares.
        shift = target.mean(axis=0) - (masses * source_means).sum(axis=0) / size
        means = (sums - masses * shift + anchor * source_means) / (masses + anchor)
        scatter = (second_moment - sums.T @ (sums / (masses + 1e-6))) / size
        covariance = _TARGET_SCATTER * scatter + (1 - _TARGET_SCATTER) * problem.covariance
    return labels


def _smooth(neighbours: sparse.csr_array, own: np.ndarray) -> np.ndarray:
    labels = spread(neighbours, own, _SMOOTHING, 10)
    # An example keeps a say of its own, or a rare class would be outvoted by its neighbours.
    return as_shares(labels**2 * np.sqrt(own))


def _merit(problem: _Problem, labels: np.ndarray) -> float:
    agreement = (labels * (problem.neighbours @ labels)).sum(axis=1).mean()
    unevenness = special.rel_entr(labels.mean(axis=0), problem.prior).sum()
    return agreement - _EVEN_SHARES_BONUS * unevenness / np.log(len(problem.prior))


def _graph(rows: np.ndarray) -> sparse.csr_array:
    """Links each row to its nearest ones: strongly where that is mutual, and to itself."""
    size, count = len(rows), min(_NEIGHBOURS, len(rows) - 1)
    # scikit-learn's search breaks near ties in another way, which would change stored runs.
    nearest = np.empty((size, count), int)
    for start in range(0, size, 512):
        products = rows[start : start + 512] @ rows.T
        np.fill_diagonal(products[:, start:], -np.inf)
        nearest[start : start + 512] = np.argpartition(-products, count - 1, axis=1)[:, :count]
    parts = np.ones(size * count, "float32"), nearest.ravel(), np.arange(size + 1) * count
    return weigh_links(sparse.csr_array(parts, shape=(size, size)))
