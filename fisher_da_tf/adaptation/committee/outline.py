"""Reads the target's class shares from the outline of its scores, which an offset does not change.

A far shift carries the whole target over a plain classifier's boundary, so that it answers one
class. But the cloud of scores keeps its humps and its tails, and they tell how much of each class
it holds. So held-out source scores are mixed in many guesses of the shares, each mix is moved and
scaled onto the target, and the guesses are weighed by how well they fit and how little they
had to change. The latter tells a target of one class, which has one hump, from a blurred mix.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import linalg, special
from scipy.spatial import distance

from fisher_da_tf.adaptation.committee.problem import Problem
from fisher_da_tf.adaptation.committee.regression import draw_folds, regression_logits
from fisher_da_tf.adaptation.committee.shares import FADING, Split
from fisher_da_tf.adaptation.geometry import as_shares, class_means, whitening

_MOST_CLASSES = 3  # Among more, no one class takes all answers, and an outline gained nothing sure.
_LEAST_PER_CLASS = 10  # Fewer source rows draw no outline,
_LEAST_ROWS = 30  # and nor do fewer target rows.
_PER_CLASS = 60  # More only take time,
_COMPARED = 300  # as do more target rows.
_GUESSES = 32  # Anywhere, and as many near each opinion,
_NEAR = 20.0  # which counts as this many rows in them.
_BLURS = (0.2, 0.35, 0.55)  # How much of the scores' spread the shift may have turned into noise.
_TAILS = 8  # The degrees of freedom of that noise.
_WORTH = 60  # An outline counts as no more rows than this, since a shift does bend it a little.
_DRIFT = 0.07  # How far a shift tends to move the mean score, in shares, per root of its gap.
_LEAST_GAP = 0.3
_STRETCH = 0.18  # How far it tends to change the logarithm of the scores' spread.
_PRIOR_ROWS = 2
_KEPT = 24  # The best guesses, which hold nearly all the weight.


@dataclasses.dataclass(frozen=True, eq=False)
class _Outline:
    scores: np.ndarray  # [M, K - 1], of held-out source rows
    members: np.ndarray  # [M, K], each row's part of its class

    def within_reach(self, scores: np.ndarray) -> np.ndarray:
        """Masks out the wild ones among `scores` [N, K - 1], which would squeeze all the others."""
        distances = np.linalg.norm(scores - np.median(scores, axis=0), axis=1)
        return distances <= max(distance.pdist(self.scores).max(), 4 * np.median(distances))

    def mixed(self, shares: np.ndarray) -> tuple[np.ndarray, float]:
        """Returns the scores, standardised as if the classes had `shares` [K], and their spread."""
        weights = self.members @ shares
        centered = self.scores - weights @ self.scores
        spread = np.sqrt(np.mean(weights @ centered**2) + 1e-12)
        return centered / spread, spread

    def densities(self, rows: np.ndarray, shares: np.ndarray, blur: float) -> np.ndarray:
        """Returns each class's part [N, K] of the density at standardised scores [N, K - 1]."""
        points = np.sqrt(1 - blur**2) * self.mixed(shares)[0]
        rank = rows.shape[1]
        squares = distance.cdist(rows, points, "sqeuclidean").astype("float32")
        kernels = (1 + squares / (_TAILS * blur**2)) ** (-(_TAILS + rank) / 2)
        return (kernels @ self.members + 1e-30) * shares / blur**rank


def has_outline(problem: Problem) -> bool:
    """Whether `by_outline` has enough to go on."""
    has_rows = problem.counts.min() >= _LEAST_PER_CLASS and len(problem.target) >= _LEAST_ROWS
    return bool(has_rows) and len(problem.counts) <= _MOST_CLASSES


def by_outline(
    problem: Problem, split: Split, prior: np.ndarray, opinions: Sequence[np.ndarray]
) -> np.ndarray:
    """Returns probabilities [N, K] for the target, which owe nothing to its neighbours.

    Args:
        problem: The domains.
        split: The shift between them.
        prior: [K], the shares to expect.
        opinions: Shares [K] that others found. Most guesses are drawn near them.
    """
    rng = np.random.default_rng(0)
    count = len(prior)
    outline, target = _draw(problem.without(split.shift), rng)
    usual = target[outline.within_reach(target)]
    spread = np.sqrt(usual.var(axis=0).mean() + 1e-12)
    target, usual = ((x - usual.mean(axis=0)) / spread for x in (target, usual))
    counts = [np.full(count, 0.5), *(_NEAR * shares + 0.3 for shares in opinions)]
    guesses = as_shares(np.concatenate([rng.dirichlet(x, _GUESSES) for x in counts]) + 0.002)

    # A guess is the less likely, the further its mix must be moved and scaled.
    drifts = _suggested_shares(problem) - 1 / count - FADING * (guesses - 1 / count)
    drifts /= _DRIFT * np.sqrt(max(split.gap, _LEAST_GAP))
    stretches = np.log([spread / (FADING * outline.mixed(x)[1]) for x in guesses]) / _STRETCH
    beliefs = _PRIOR_ROWS * np.log(guesses) @ prior - (np.sum(drifts**2, axis=1) + stretches**2) / 2

    cases = [*itertools.product(guesses, _BLURS)]
    compared = rng.permutation(usual)[:_COMPARED]
    fits = np.array([np.log(outline.densities(compared, *x).sum(axis=1)).mean() for x in cases])
    logs = np.repeat(beliefs, len(_BLURS)) + fits / (1 / _WORTH + 1 / len(target))
    best = np.argsort(-logs)[:_KEPT]
    answers = [as_shares(outline.densities(target, *cases[at])) for at in best]
    return np.average(answers, axis=0, weights=special.softmax(logs[best])).astype("float32")


def _draw(problem: Problem, rng: np.random.Generator) -> tuple[_Outline, np.ndarray]:
    """Returns the source's outline, and the target's scores [N, K - 1]."""
    source = problem.source
    labels = problem.labels
    count = len(problem.counts)
    order = rng.permutation(len(labels))
    folds = draw_folds(labels, order)
    scores = np.empty((len(labels), count - 1))
    for held in (folds == fold for fold in np.unique(folds)):
        scores[held] = _scores(source[~held], labels[~held], source[held])
    whiten = whitening(np.atleast_2d(np.cov(scores.T)), 0.3)
    kept = np.concatenate([order[labels[order] == k][:_PER_CLASS] for k in range(count)])
    members = np.eye(count)[labels[kept]] / np.bincount(labels[kept])
    target = _scores(source, labels, problem.target) @ whiten
    return _Outline(scores[kept] @ whiten, members.astype("float32")), target


def _scores(source: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Returns Fisher's discriminant's logits, in the K - 1 directions in which they can differ."""
    means = class_means(source, labels, labels.max() + 1)
    residuals = source - means[labels]
    origin = means.mean(axis=0)
    whiten = whitening(residuals.T @ residuals / len(source), 1.0)
    classes = (means - origin) @ whiten
    logits = (queries - origin) @ (whiten @ classes.T) - np.sum(classes**2, axis=1) / 2
    return logits @ linalg.helmert(len(means)).T


def _suggested_shares(problem: Problem) -> np.ndarray:
    """Returns the shares [K] that give the target's mean logits. A shift can make some negative."""
    means = np.vstack([problem.means, problem.target.mean(axis=0)])
    logits = regression_logits(problem.source, problem.labels, means)
    places = np.column_stack([logits @ linalg.helmert(len(problem.means)).T, np.ones(len(means))])
    return linalg.lstsq(places[:-1].T, places[-1])[0]
