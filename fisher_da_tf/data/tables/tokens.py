"""Giving each token of a column a vector: a category is one token, and a text has its words."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fisher_da_tf.core.table_encoder import tokens
from fisher_da_tf.data.tables import cells

_MAX_TOKENS = {"category": 50_000, "text": 20_000}
_MAX_WIDTH = 32  # Of each block of features: one-hot categories, class scores, or topics.
_ONE_HOT = 2.0  # The standard deviation of a category that half the rows have is then 1.
_TOPIC_WEIGHT = 0.1  # Topics mostly tell domains apart, so they count for less than class scores.
_PENALTY = 4.0
_FOLDS = 5
_DIGITS = 4

# The patterns mean the same to RE2, which TensorFlow uses, and to Python's `re`.
_MISSING = (f"^(?:{'|'.join(map(re.escape, filter(None, cells.MISSING)))})$", "")
_PUNCTUATION = (
    r"[\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf"  # Up to Latin-1's letters.
    "\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff20]"
)
REWRITES = {
    "category": [
        _MISSING,
        (r"^(-?[0-9]+)\.0+$", r"\1"),
        ("[\\x09-\\x0d _\\xa0]+", "_"),
        ("^$", "?"),
    ],
    "boolean": [
        (rf"^(?:{'|'.join(cells.TRUE)}|1\.0+)$", "true"),
        (rf"^(?:{'|'.join(cells.FALSE)}|0\.0+)$", "false"),
    ],
    "text": [
        _MISSING,
        ("['\u2019]", ""),
        (_PUNCTUATION, " "),
        ("([\u3040-\u9fff])", r" \1 "),  # Chinese and Japanese leave no spaces.
        ("([a-z]{5})([a-z]*)", r"\1\2 \1~"),  # A long word also counts by its start, as a stem.
    ],
}


class Fitted(NamedTuple):
    """One column's encoding.

    Attributes:
        described: Its entry in the JSON of a `TableEncoder`.
        scores: [M, S], the first S features of the source's rows, each from a regression that did
            not see the row's own label. Those that the entry gives would seem too good there.
    """

    described: dict[str, Any]
    scores: np.ndarray | None = None


def fit_boolean() -> Fitted:
    """Returns 1 for true, -1 for false, and 0 for anything else."""
    return Fitted(_describe("boolean", ["false", "true"], np.ones(2), np.array([[-1.0], [1.0]])))


def fit_category(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> Fitted:
    """Makes the commonest categories one-hot. If there are more, all also get class scores."""
    vocabulary, present = _count("category", source, target)
    weights = np.ones(len(vocabulary))
    one_hot = _ONE_HOT * np.eye(len(vocabulary), min(len(vocabulary), _MAX_WIDTH))
    if len(vocabulary) <= _MAX_WIDTH:
        return Fitted(_describe("category", vocabulary, weights, one_hot))
    coefficients, scores = _class_scores(present[: len(source)], labels)
    vectors = np.hstack([coefficients, one_hot])
    return Fitted(_describe("category", vocabulary, weights, vectors), scores)


def fit_text(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> Fitted:
    """Weighs words by TF-IDF, and gives each its class scores and its topics in both domains."""
    vocabulary, present = _count("text", source, target)
    weights = 1 + np.log((1 + present.shape[0]) / (1 + present.sum(axis=0)))
    weighted = normalize(present @ sparse.diags_array(weights))
    coefficients, scores = _class_scores(weighted[: len(source)], labels)
    *_, topics = randomized_svd(weighted, min(_MAX_WIDTH, *weighted.shape), random_state=0)
    topics = _TOPIC_WEIGHT * topics.T / _deviations(weighted @ topics.T)
    vectors = np.hstack([coefficients, topics])
    return Fitted(_describe("text", vocabulary, weights, vectors), scores)


def _count(kind: str, source: np.ndarray, target: np.ndarray) -> tuple[list[str], sparse.csr_array]:
    """Returns the V tokens that recur, the commonest first, and which each row has [M + N, V]."""
    rows, texts = pd.factorize(np.concatenate([source, target]))
    ragged = tokens(texts, REWRITES[kind])
    places, words = pd.factorize(ragged.flat_values.numpy(), sort=True)
    pairs = (ragged.value_rowids().numpy(), places)
    counts = sparse.csr_array((np.ones(len(places)), pairs), (len(texts), max(len(words), 1)))
    present = counts.sign()[rows]
    # Each domain has an equal say, so a small target's own categories are not crowded out.
    shares = present[: len(source)].mean(axis=0) + present[len(source) :].mean(axis=0)
    order = np.argsort(-shares.round(12), kind="stable")
    recurring = order[present.sum(axis=0)[order] > 1]
    kept = recurring[: _MAX_TOKENS[kind]] if len(recurring) else order[:1]
    vocabulary = [words[place].decode() for place in kept] if len(words) else ["?"]
    return vocabulary, present[:, kept]


def _class_scores(rows: sparse.csr_array, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a ridge regression's coefficients [V, S], and its cross-fitted scores [M, S]."""
    wanted = _class_codes(labels)

    def fit(chosen: np.ndarray) -> np.ndarray:
        if not chosen.any():
            return np.zeros((rows.shape[1], wanted.shape[1]))
        ratios = _log_count_ratios(rows[chosen], labels[chosen])
        ridge = Ridge(_PENALTY, fit_intercept=False, solver="lsqr")
        ridge.fit(rows[chosen] @ sparse.diags_array(ratios), wanted[chosen])
        return (ridge.coef_.reshape(wanted.shape[1], -1) * ratios).T

    folds = np.arange(len(labels)) % _FOLDS
    scores = np.zeros_like(wanted)
    for fold in np.unique(folds):
        scores[folds == fold] = rows[folds == fold] @ fit(folds != fold)
    deviations = _deviations(scores)
    return fit(folds >= 0) / deviations, scores / deviations


def _log_count_ratios(rows: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Returns [V], how unevenly classes use each token, as in NBSVM (Wang and Manning, 2012)."""
    groups = labels % _MAX_WIDTH
    counts = 1 + np.stack([rows[groups == group].sign().sum(axis=0) for group in set(groups)])
    return np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0)


def _class_codes(labels: np.ndarray) -> np.ndarray:
    """Returns centred one-hot labels. Those of very many classes are projected to fewer columns."""
    count = labels.max() + 1
    if count <= _MAX_WIDTH:
        codes = np.eye(count, 1 if count == 2 else count)
    else:
        codes = np.random.default_rng(0).normal(size=(count, _MAX_WIDTH))
    return codes[labels] - codes[labels].mean(axis=0)


def _deviations(values: np.ndarray) -> np.ndarray:
    deviations = values.std(axis=0)
    return np.where(deviations > 1e-6, deviations, 1.0)


def _describe(
    kind: str, vocabulary: Sequence[str], weights: np.ndarray, vectors: np.ndarray
) -> dict[str, Any]:
    return {
        "rewrites": REWRITES[kind],
        "vocabulary": vocabulary,
        "weights": weights.round(_DIGITS).tolist(),
        "vectors": vectors.round(_DIGITS).tolist(),
    }
