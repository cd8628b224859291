"""Scores for each class, from a teacher's opinion and a few labels.

The labels correct the teacher around them. A linear classifier is then fitted to the corrected
labels of the whole target, which finds directions that a few rows cannot show, and the labels
correct that in turn.
"""

import dataclasses

import numpy as np
from scipy import linalg

from fisher_da_tf.adaptation.geometry import as_shares, membership
from fisher_da_tf.adaptation.guided.gaussian_process import Process
from fisher_da_tf.adaptation.guided.kernel import Kernel
from fisher_da_tf.adaptation.problem import MANY_CLASSES

_SHARED_ERROR = 0.1  # The variance of an error that all rows share, as of wrong class shares,
_CLASS_ERROR = 0.1  # and of one that rows with the same answer share, as of swapped classes.
_NOISE = (0.25, 0.9)  # With many labels a class and with few, when neighbours are other classes.
_FEW_A_CLASS = 0.25  # The labels a class at which the noise is half way.
_FAITH = 6.0  # The teacher starts as if it had won about two disputes with the source model.
_REFIT_PART = 0.5  # At most. With more, classes that no plane can part would suffer.
_RIDGE = 1.0  # For unit rows: the weight of one of them in every direction.
_POWER = 4  # A class with half the best score gets a sixteenth of its probability.
_LEAST_SCORE = 1e-4  # Scores can be negative, and numbers near underflow are slow to multiply.
_FOLDS = 20  # With fewer, held-out rows would lack too many of the other labels.
_MANY_LABELS = 300  # So many show the directions themselves, and refits to each fold are slow.


def score(
    kernel: Kernel, taught: np.ndarray, plain: np.ndarray, rows: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Returns scores [N, K] from about 0 to 1. A labelled row's owe nothing to its own label.

    Args:
        kernel: Of the target's rows.
        taught: [N, K], a teacher's probabilities.
        plain: [N, K], a source model's, which take over as far as the labels prefer them.
        rows: [T], the labelled rows.
        labels: [T], their classes.
    """
    count = taught.shape[1]
    truth = membership(labels, count).toarray()
    covariance = kernel.between(slice(None), rows)
    covariance += _SHARED_ERROR + _CLASS_ERROR * taught @ taught[rows].T
    scarcity = count / (count + len(rows) / _FEW_A_CLASS)
    noise = float(np.interp(scarcity, (0, 1), _NOISE))
    process = Process.of(rows, covariance, noise)
    if len(rows) > _MANY_LABELS or count > MANY_CLASSES:
        return process.correct(_opinion(process, taught, plain, truth), truth)
    ridge = _Ridge.of(kernel.directions)
    part = _REFIT_PART * (1 - scarcity)

    def learn(process: Process, truth: np.ndarray) -> np.ndarray:
        opinion = _opinion(process, taught, plain, truth)
        guesses = sharpen(process.correct(opinion, truth))
        guesses[process.rows] = truth
        return process.correct(opinion + part * (ridge.predict(guesses) - opinion), truth)

    # A label reaches its own row by way of the other rows' guesses, so it must be left out of all.
    scores = learn(process, truth)
    folds = np.arange(len(rows)) % _FOLDS
    for kept in (folds != fold for fold in np.unique(folds)):
        held = rows[~kept]
        rest = Process.of(rows[kept], covariance[:, kept], noise)
        scores[held] = learn(rest, truth[kept])[held]
    return scores


def sharpen(scores: np.ndarray) -> np.ndarray:
    """Returns soft labels [N, K] that are nearly one-hot, unless two scores are close."""
    return as_shares(np.maximum(scores, _LEAST_SCORE) ** _POWER)


def _opinion(
    process: Process, taught: np.ndarray, plain: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Moves from the teacher to the source model, by generalised least squares on the labels."""
    own = taught[process.rows]
    step = plain[process.rows] - own
    weighed = process.precision @ step
    part = np.sum(weighed * (truth - own)) / (np.sum(weighed * step) + _FAITH)
    return taught + float(np.clip(part, 0, 1)) * (plain - taught)


@dataclasses.dataclass(frozen=True, eq=False)
class _Ridge:
    """A ridge regression that predicts each row from all the others."""

    inputs: np.ndarray  # [N, d]
    solved: np.ndarray  # [N, d], the inputs over their scatter
    leverage: np.ndarray  # [N, 1]

    @classmethod
    def of(cls, inputs: np.ndarray) -> "_Ridge":
        scatter = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1], dtype="float32")
        solved = linalg.solve(scatter, inputs.T, assume_a="pos").T
        return cls(inputs, solved, np.sum(solved * inputs, axis=1, keepdims=True))

    def predict(self, values: np.ndarray) -> np.ndarray:
        mean = values.mean(axis=0)
        fitted = self.solved @ (self.inputs.T @ (values - mean))
        return mean + (fitted - self.leverage * (values - mean)) / (1 - self.leverage)
