"""The probability that a guided label is right, and how far their mean may be off.

Chosen rows are no random sample, so their held-out accuracy is not the target's. They only correct
a model of it, which allows for how clear a prediction is and how near it lies to a label.
"""

import numpy as np
from scipy import optimize, special

from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.guided.kernel import Kernel

# A logistic regression on `signals`, fitted to eighteen tasks with 3 to 100 labels.
_WEIGHTS = (1.7, 3.1, 1.9, 0.12, 2.45, -5.0)
_MOST_LABELS = 100  # The fit saw no more.
_LEEWAY = np.array([0.5, 0.2])  # How far a task's log-odds stray from the fit: in level and slope.
_SHARPNESS = 9.0  # Turns the other classes' scores into logits.
# The margin per unit of each term in `margin_of`, chosen by the interval score on the same tasks.
_MARGINS = (0.027, 1.4, 1.25)


def signals(scores: np.ndarray, kernel: Kernel, rows: np.ndarray) -> np.ndarray:
    """Returns [N, 6]: three signals of each row, two of the whole task, and a constant."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    to_labelled = kernel.between(slice(None), rows)
    to_labelled[rows, np.arange(len(rows))] = 0
    columns = (
        np.minimum(best - second, 1),
        np.minimum(best, 1),
        to_labelled.max(axis=1),
        np.log(min(len(rows), _MOST_LABELS)),
        consistency(kernel.graph, scores.argmax(axis=1)),
        1.0,
    )
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def calibrate_guided(
    scores: np.ndarray, kernel: Kernel, rows: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Returns probabilities [N, K], from scores in which `rows` have their `labels` withheld."""
    answers = scores.argmax(axis=1)
    odds = _corrected(signals(scores, kernel, rows) @ _WEIGHTS, rows, answers[rows] == labels)
    best = (np.arange(len(scores)), answers)
    others = _SHARPNESS * scores
    others[best] = -np.inf
    others = special.softmax(others, axis=1)
    rival = others.max(axis=1)
    right = np.maximum(special.expit(odds), rival / (1 + rival) + 1e-4)  # It stays the likeliest.
    others *= 1 - right[:, None]
    others[best] = right
    return others


def margin_of(probabilities: np.ndarray, rows: np.ndarray) -> float:
    """Returns the half-width of a range that holds the other rows' accuracy nine times in ten."""
    best = probabilities.max(axis=1)
    variances = best * (1 - best)
    others = np.delete(variances, rows)
    if not len(others):
        return 0.0
    level = (_LEEWAY[0] ** -2 + variances[rows].sum()) ** -0.5  # What the labels leave unknown
    variance = others.mean()
    terms = (
        1.0,  # A cluster without a label can be confidently wrong,
        level * variance,  # rows in doubt go wrong together,
        np.sqrt(variance / len(others)),  # and a small target has its luck.
    )
    return float(np.dot(_MARGINS, terms))


def _corrected(odds: np.ndarray, rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Fits the level and slope of log-odds [N] to the held-out answers, within `_LEEWAY`."""
    columns = np.stack([np.ones_like(odds), odds - odds.mean()], axis=1) * _LEEWAY

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        moved = odds[rows] + columns[rows] @ point
        surprise = np.sum(np.logaddexp(0, moved) - right * moved)
        return surprise + point @ point / 2, (special.expit(moved) - right) @ columns[rows] + point

    return odds + columns @ optimize.minimize(loss, (0, 0), jac=True).x
