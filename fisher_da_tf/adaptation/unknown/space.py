"""The space in which target rows are compared with the source's classes and with each other."""

import dataclasses

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import (
    class_means,
    lift_of,
    on_sphere,
    principal_axes,
    whitening,
)
from fisher_da_tf.adaptation.graph import neighbour_graph, spread

_DIMENSIONS = 256
_SHRINKAGE = 0.7
# The neighbours' part in a smoothed value, and the steps that it takes to settle.
NEAR = (0.7, 10)  # Reaches a row's neighbours.
FAR = (0.95, 30)  # Reaches its whole cluster.


@dataclasses.dataclass(frozen=True, eq=False)
class Space:
    """Whitened rows. The origin is the mean of the source's class means."""

    source: np.ndarray  # [Ns, d]
    source_labels: np.ndarray  # [Ns], numbered without gaps
    class_means: np.ndarray  # [K, d]
    target: np.ndarray  # [N, d]
    neighbours: sparse.csr_array  # [N, N], with rows that sum to 1


def smooth(
    neighbours: sparse.csr_array, own: np.ndarray, reach: tuple[float, int] = NEAR
) -> np.ndarray:
    """Averages each row's values with those of the rows around it."""
    return spread(neighbours, own, *reach)


def embed(source: np.ndarray, source_labels: np.ndarray, target: np.ndarray) -> Space:
    """Shrinks the directions in which rows vary within a source class or among neighbours."""
    lift = lift_of(source)
    source = on_sphere(source, lift)
    target = on_sphere(target, lift)
    spreads = [(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in (source, target)]
    shift = (source.mean(axis=0) - target.mean(axis=0))[None] / 2
    axes = principal_axes(np.concatenate([*spreads, shift]), _DIMENSIONS)
    source = source @ axes
    target = target @ axes
    classes, labels = np.unique(source_labels, return_inverse=True)
    means = class_means(source, labels, len(classes))
    within = _scatter(source - means[labels])
    neighbours = neighbour_graph(normalize((target - target.mean(axis=0)) @ whitening(within, 1.0)))
    # The target's own scatter needs no labels, and is all there is with one example a class.
    whiten = whitening(within + _scatter(target - smooth(neighbours, target)), _SHRINKAGE)
    source, means, target = ((x - means.mean(axis=0)) @ whiten for x in (source, means, target))
    return Space(source, labels, means, target, neighbours)


def _scatter(residuals: np.ndarray) -> np.ndarray:
    return residuals.T @ residuals / len(residuals)
