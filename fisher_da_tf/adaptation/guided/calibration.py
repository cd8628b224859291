"""The probability that a guided label is right.

Chosen rows are no random sample, so their held-out accuracy is not the target's. They only correct
a model of it, which allows for how clear a prediction is and how near it lies to a label.
"""

import numpy as np
from scipy import optimize, special

from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.signals import Signals

MOST_LABELS = 100  # The meta-model has seen no more.
_LEEWAY = np.array([0.5, 0.2])  # How far a task's log-odds stray from the fit: in level and slope.


def measure(scores: np.ndarray, kernel: Kernel, rows: np.ndarray) -> tuple[Signals, Signals]:
    """Returns signals of each row and of the task, from `scores` [N, K] and the teach `rows`."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    to_labelled = kernel.between(slice(None), rows)
    to_labelled[rows, np.arange(len(rows))] = 0
    of_rows: Signals = {
        "lead": np.minimum(best - second, 1),
        "score": np.minimum(best, 1),
        "nearest label": to_labelled.max(axis=1),
    }
    of_task: Signals = {
        "labels": np.log(min(len(rows), MOST_LABELS)),
        "neighbour agreement": consistency(kernel.graph, scores.argmax(axis=1)),
        "chance": 1 / scores.shape[1],
    }
    return of_rows, of_task


def corrected(odds: np.ndarray, rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Fits the level and slope of log-odds [N] to the teach `rows`' held-out answers."""
    columns = np.stack([np.ones_like(odds), odds - odds.mean()], axis=1) * _LEEWAY

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        moved = odds[rows] + columns[rows] @ point
        surprise = np.sum(np.logaddexp(0, moved) - right * moved)
        return surprise + point @ point / 2, (special.expit(moved) - right) @ columns[rows] + point

    return odds + columns @ optimize.minimize(loss, (0, 0), jac=True).x
