"""How far one target row's label speaks for another's: the kernel of a Gaussian process."""

import dataclasses

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import lift_of, on_sphere, principal_axes, whitening
from fisher_da_tf.adaptation.graph import links, spread, weigh_links
from fisher_da_tf.adaptation.unknown.space import NEAR

_DIMENSIONS = 256
_NEIGHBOURS = (3, 7)  # Of these, as many as half an average class holds, since classes are uneven.
_WALK = (0.9, 20)  # The chance of another step between neighbours, and the most steps.
_PROBES = 256  # Random columns that stand in for one column a row, to within 1 / 16.
_NARROWNESS = 3.0  # Kernel halves at a cosine of about 0.75.
_PARTS = (0.4, 0.4, 0.2)  # Of directions, places and walks.


@dataclasses.dataclass(frozen=True, eq=False)
class Kernel:
    """Three views of N rows, each as unit vectors, which carry a label different distances."""

    directions: np.ndarray  # Their products carry it across the whole target, as a linear model.
    places: np.ndarray  # Directions averaged over neighbours. They carry it to the rows around.
    walks: np.ndarray  # Their products carry it along a cluster, whatever its shape.
    graph: sparse.csr_array  # [N, N], each row's neighbours

    @classmethod
    def of(cls, vectors: np.ndarray, num_classes: int = 1) -> "Kernel":
        """Takes a backbone's vectors, or standardised columns [N, D].

        Directions in which neighbours differ are shrunk, since those seldom change the class.
        """
        count = int(np.clip(len(vectors) // (2 * num_classes) - 1, *_NEIGHBOURS))
        rows = on_sphere(vectors, lift_of(vectors))
        rows -= rows.mean(axis=0)
        rows = rows @ principal_axes(rows, _DIMENSIONS)
        residuals = rows - weigh_links(links(None, on_sphere(rows, lift_of(rows)), count)) @ rows
        rows = rows @ whitening(residuals.T @ residuals, 1.0)
        directions = on_sphere(rows, lift_of(rows))
        graph = weigh_links(links(None, directions, count))
        probes = np.random.default_rng(0).standard_normal((len(rows), _PROBES), "float32")
        places = spread(graph, directions, *NEAR)
        walks = spread(graph, probes, *_WALK)
        return cls(directions, normalize(places), normalize(walks), graph)

    def between(self, rows: np.ndarray | slice, others: np.ndarray | slice) -> np.ndarray:
        """Returns [rows, others], which is 1 between a row and itself."""
        linear, near, linked = (
            view[rows] @ view[others].T for view in (self.directions, self.places, self.walks)
        )
        near = np.exp(_NARROWNESS * (near - 1))
        return _PARTS[0] * linear + _PARTS[1] * near + _PARTS[2] * linked
