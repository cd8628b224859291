"""Links between nearest rows, and labels that spread along them."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from fisher_da_tf.adaptation.geometry import as_shares

_NEIGHBOURS = 7
_SMOOTHING = 0.7  # The neighbours' part in an example's label.


def links(queries: np.ndarray | None, rows: np.ndarray, count: int) -> sparse.csr_array:
    """Returns [queries, rows], with a 1 for each of a query's `count` nearest rows, or fewer.

    Without queries, each row is one, and is not its own neighbour.
    """
    count = min(count, len(rows) - 1 if queries is None else len(rows))
    if not count:
        return sparse.csr_array((len(rows), len(rows)), dtype="float32")
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(rows)
    return sparse.csr_array(search.kneighbors_graph(queries), dtype="float32")


def neighbour_graph(rows: np.ndarray, num_classes: int = 1) -> sparse.csr_array:
    """Links each row to its nearest ones, of which a small target has few in its own class."""
    classmates = max(len(rows) // num_classes - 1, 0)
    return weigh_links(links(None, rows, min(_NEIGHBOURS, classmates)))


def weigh_links(near: sparse.csr_array) -> sparse.csr_array:
    """Returns rows that sum to 1: a link is strong where it is mutual, and each row has its own."""
    near = 0.9 * near * near.T + 0.1 * near + 0.5 * sparse.eye_array(near.shape[0], dtype="float32")
    return sparse.csr_array(near / near.sum(axis=1)[:, None])


def spread(graph: sparse.csr_array, own: np.ndarray, part: float, steps: int) -> np.ndarray:
    """Mixes each row of `own` with its neighbours' rows, which make up `part` of the result."""
    kept = (1 - part) * own
    mixed = own
    for _ in range(steps):
        mixed = kept + part * (graph @ mixed)
    return mixed


def smooth(graph: sparse.csr_array, own: np.ndarray) -> np.ndarray:
    """Returns probabilities [N, K] that agree more among neighbours than `own` does."""
    own = own.astype("float32") + 1e-9  # Numbers near underflow are slow to multiply.
    # An example keeps a say of its own, or a rare class would be outvoted by its neighbours.
    return as_shares(spread(graph, own, _SMOOTHING, 10) ** 2 * np.sqrt(own))


def consistency(graph: sparse.csr_array, answers: np.ndarray) -> float:
    """Returns the share of links whose ends have the same answer, or 1 if there are no links."""
    pairs = graph.tocoo()
    weights = pairs.data * (pairs.row != pairs.col)
    weights /= np.maximum(np.bincount(pairs.row, weights), 1e-9)[pairs.row]
    same = answers[pairs.row] == answers[pairs.col]
    return float(np.average(same, weights=weights)) if weights.any() else 1.0
