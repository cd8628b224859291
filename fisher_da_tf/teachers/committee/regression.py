"""A class-balanced logistic regression on the source, and how well it does on held-out rows."""

import dataclasses
import warnings

import numpy as np
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fisher_da_tf.teachers.committee.problem import Problem

_INVERSE_PENALTY = 10.0  # For rows whose variances sum to 1.
_STEPS = 60  # Later steps hardly change an answer.
_FOLDS = 3
_ENOUGH_PER_FOLD = 50_000  # Rows times classes. A fold this large is slow, and precise enough.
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

    @property
    def skill(self) -> float:
        """The accuracy on a scale from 0 at chance to 1."""
        return max(self.accuracy - self.chance, 0) / (1 - self.chance)

    @property
    def learnable(self) -> bool:
        beats_chance = self.accuracy - 2.5 * self.error > self.chance
        return beats_chance or self.skill + 2 * self.error / (1 - self.chance) > _LEAST_SKILL


def regression_logits(source: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Returns logits [queries, K], as if the classes were equally common."""
    origin, scale = source.mean(axis=0), np.sqrt(source.var(axis=0).sum()) + 1e-6
    model = LogisticRegression(
        C=_INVERSE_PENALTY, class_weight="balanced", max_iter=_STEPS, tol=1e-3
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit((source - origin) / scale, labels)
    logits = model.decision_function((queries - origin) / scale).astype("float32")
    return logits if logits.ndim == 2 else np.outer(logits, np.array([-0.5, 0.5], "float32"))


def cross_validate(problem: Problem) -> HeldOut | None:
    """Returns None if too few classes have an example to spare."""
    source, labels, counts = problem.source, problem.labels, problem.counts
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = np.argsort(by_class) % _FOLDS
    folds[counts[labels] == 1] = -1  # A class's only example always trains.
    if np.sum(folds >= 0) < _FEWEST_HELD_OUT or np.sum(counts > 1) < max(2, len(counts) / 2):
        return None
    parts, truths = [], []
    for held in (folds == fold for fold in np.unique(folds[folds >= 0])):
        parts.append(regression_logits(source[~held], labels[~held], source[held]))
        truths.append(labels[held])
        if parts[-1].size > _ENOUGH_PER_FOLD:
            break
    logits, truth = np.concatenate(parts), np.concatenate(truths)
    weights = 1 / np.bincount(truth)[truth]
    weights /= weights.sum()
    right = logits.argmax(axis=1) == truth
    accuracy, size = weights @ right, 1 / np.sum(weights**2)
    sure = np.argsort(-special.softmax(logits, axis=1).max(axis=1))[: len(truth) // 3]
    surest = np.average(right[sure], weights=weights[sure])
    cautious = (accuracy * size + 1) / (size + 2)  # A perfect score has an error too.

    def loss(sharpness: float) -> float:
        return -weights @ special.log_softmax(sharpness * logits, axis=1)[range(len(truth)), truth]

    best = optimize.minimize_scalar(loss, bounds=(0, 3), method="bounded", options={"xatol": 0.02})
    error = np.sqrt(cautious * (1 - cautious) / size)
    return HeldOut(float(accuracy), float(error), float(surest), 1 / len(counts), float(best.x))
