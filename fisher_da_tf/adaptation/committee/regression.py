"""A class-balanced logistic regression on the source, and how well it does on held-out rows."""

import dataclasses
import warnings

import numpy as np
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.committee.problem import MANY_CLASSES, Problem
from fisher_da_tf.adaptation.geometry import class_means, whitening

_INVERSE_PENALTY = 10.0  # For rows whose variances sum to 1.
_STEPS = 60  # Later steps hardly change an answer.
_FOLDS = 3
_ENOUGH_PER_FOLD = 50_000  # Rows times classes. A fold this large is slow, and precise enough.
_MOST_PER_FOLD = 5_000_000  # Rows times classes. More only takes memory.
_FEWEST_HELD_OUT = 8
_LEAST_SKILL = 0.25  # A source surely below this, and not surely above chance, cannot be learnt.


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """What cross-validation on the source showed. Every class weighs the same."""

    accuracy: float
    error: float  # The accuracy's standard error
    surest: float  # The accuracy on the surest third, whose errors are mostly wrong labels
    chance: float
    sharpness: float  # The factor that calibrates the regression's logits
    tilt: float  # How far they favour large classes all the same, per unit of log count

    @property
    def skill(self) -> float:
        """The accuracy on a scale from 0 at chance to 1."""
        return max(self.accuracy - self.chance, 0) / (1 - self.chance)

    @property
    def learnable(self) -> bool:
        beats_chance = self.accuracy - 2.5 * self.error > self.chance
        return beats_chance or self.skill + 2 * self.error / (1 - self.chance) > _LEAST_SKILL


def regression_logits(source: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Returns logits [queries, K], as if the classes were equally common.

    With very many classes, the angles to the class means stand in for the regression.
    """
    if labels.max() >= MANY_CLASSES:
        return _class_mean_logits(source, labels, queries)
    origin = source.mean(axis=0)
    scale = np.sqrt(source.var(axis=0).sum()) + 1e-6
    model = LogisticRegression(
        C=_INVERSE_PENALTY, class_weight="balanced", max_iter=_STEPS, tol=1e-3
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit((source - origin) / scale, labels)
    logits = model.decision_function((queries - origin) / scale).astype("float32")
    return logits if logits.ndim == 2 else np.outer(logits, np.array([-0.5, 0.5], "float32"))


def _class_mean_logits(source: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    means = class_means(source, labels, labels.max() + 1)
    residuals = source - means[labels]
    whiten = whitening(residuals.T @ residuals / len(source), 1.0)
    origin = means.mean(axis=0)
    examples, classes = (normalize((rows - origin) @ whiten) for rows in (queries, means))
    # A perfect match must outweigh all the other classes together.
    return (2 * float(np.log(len(means))) * examples) @ classes.T


def draw_folds(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Returns each row's fold [N]. The rows of a class are dealt out in turn, in `order`."""
    return np.argsort(order[np.argsort(labels[order], kind="stable")]) % _FOLDS


def cross_validate(problem: Problem) -> HeldOut | None:
    """Returns None if too few classes have an example to spare."""
    source = problem.source
    labels = problem.labels
    counts = problem.counts
    shuffled = np.random.default_rng(0).permutation(len(labels))
    folds = draw_folds(labels, shuffled)
    folds[counts[labels] == 1] = -1  # A class's only example always trains.
    if np.sum(folds >= 0) < _FEWEST_HELD_OUT or np.sum(counts > 1) < max(2, len(counts) / 2):
        return None
    parts = []
    truths = []
    for held in (folds == fold for fold in np.unique(folds[folds >= 0])):
        asked = shuffled[held[shuffled]][: _MOST_PER_FOLD // len(counts)]
        parts.append(regression_logits(source[~held], labels[~held], source[asked]))
        truths.append(labels[asked])
        if parts[-1].size > _ENOUGH_PER_FOLD:
            break
    logits = np.concatenate(parts)
    truth = np.concatenate(truths)
    weights = 1 / np.bincount(truth)[truth]
    weights /= weights.sum()
    right = logits.argmax(axis=1) == truth
    accuracy = weights @ right
    size = 1 / np.sum(weights**2)
    sure = np.argsort(-special.softmax(logits, axis=1).max(axis=1))[: len(truth) // 3]
    surest = np.average(right[sure], weights=weights[sure])
    cautious = (accuracy * size + 1) / (size + 2)  # A perfect score has an error too.
    error = np.sqrt(cautious * (1 - cautious) / size)
    sharpness, tilt = _calibration(logits, truth, weights * size, np.log(counts))
    return HeldOut(float(accuracy), float(error), float(surest), 1 / len(counts), sharpness, tilt)


def _calibration(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, log_counts: np.ndarray
) -> tuple[float, float]:
    """Returns the likeliest sharpness and tilt, which few rows leave near 1 and 0.

    Class weights do not balance a regression that can fit every row: a rare class's few rows
    mark out too small a region. Held-out rows show by how much.
    """
    rows = np.arange(len(truth))
    sizes = log_counts - log_counts.mean()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, tilt = point
        level = logits - tilt * sizes
        logs = special.log_softmax(sharpness * level, axis=1)
        slopes = np.exp(logs)
        slopes[rows, truth] -= 1
        gradient = weights @ np.sum(slopes * level, axis=1), -sharpness * weights @ slopes @ sizes
        offset = point - (1, 0)
        return offset @ offset / 2 - weights @ logs[rows, truth], offset + gradient

    best = optimize.minimize(loss, (1, 0), jac=True, bounds=((0, 3), (0, 2)), tol=1e-4)
    return float(best.x[0]), float(best.x[1])
