"""Classifiers that learn from the source alone, and how well they do on rows held out of it."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import as_shares, class_means, whitening
from fisher_da_tf.adaptation.problem import MANY_CLASSES

# From vectors [N, d] to probabilities [N, K].
Classifier: TypeAlias = Callable[[np.ndarray], np.ndarray]

_INVERSE_PENALTY = 10.0  # For rows whose variances sum to 1.
_LEAVES_TIMES_CLASSES = 100_000  # Keeps a forest under 200 MB.
_FOLDS = 3
_ENOUGH_PER_FOLD = 1000  # Rows. One fold this large is precise enough.


def logistic_regression(source: np.ndarray, labels: np.ndarray) -> Classifier:
    """Fits one. With very many classes, the angles to the class means stand in for it."""
    if labels.max() >= MANY_CLASSES:
        return _by_angles(source, labels)
    with warnings.catch_warnings(action="ignore"):  # Of few rows a class, and of the last step.
        model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-3).fit(source, labels)
    return lambda rows: model.predict_proba(rows).astype("float32")


def extra_trees(source: np.ndarray, labels: np.ndarray, count: int = 100) -> Classifier:
    """Fits extremely randomised trees (Geurts et al., 2006)."""
    leaves = _LEAVES_TIMES_CLASSES // (labels.max() + 1)
    most = int(leaves) if leaves < len(labels) else None
    with warnings.catch_warnings(action="ignore"):  # Of few rows a class.
        model = ExtraTreesClassifier(count, max_leaf_nodes=most, random_state=0, n_jobs=2)
        model.fit(source, labels)
    model.n_jobs = 1  # Threads would add up the votes in any order.
    # A forest's votes are flatter than other candidates' probabilities, and would be outvoted.
    return lambda rows: as_shares(model.predict_proba(rows) ** 2 + 1e-6).astype("float32")


def cross_validate(
    fit: Callable[[np.ndarray, np.ndarray], Classifier], source: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the true classes of held-out rows, and whether each was answered rightly."""
    order = np.random.default_rng(0).permutation(len(labels))
    folds = np.argsort(order[np.argsort(labels[order], kind="stable")]) % _FOLDS
    folds[np.bincount(labels)[labels] == 1] = -1  # A class's only example always trains.
    answers = np.full(len(labels), -1)
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        answers[held] = fit(source[~held], labels[~held])(source[held]).argmax(axis=1)
        if held.sum() >= _ENOUGH_PER_FOLD:
            break
    return labels[answers >= 0], (answers == labels)[answers >= 0]


def _by_angles(source: np.ndarray, labels: np.ndarray) -> Classifier:
    means = class_means(source, labels, labels.max() + 1)
    residuals = source - means[labels]
    whiten = whitening(residuals.T @ residuals / len(source), 1.0)
    # A perfect match must outweigh all the other classes together.
    classes = 2 * float(np.log(len(means))) * normalize(means @ whiten)
    return lambda rows: special.softmax(normalize(rows @ whiten) @ classes.T, axis=1)
