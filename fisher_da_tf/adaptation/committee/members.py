"""Teachers that fail in different ways. Each returns probabilities [N, K] for the target."""

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.committee.problem import Problem
from fisher_da_tf.adaptation.committee.shares import pull_shares
from fisher_da_tf.adaptation.geometry import as_shares, membership, whitening
from fisher_da_tf.adaptation.graph import links, smooth, spread

_SHARPNESS = 11.0  # Turns cosines into logits.
_MATCHES = 10  # The nearest rows of the other domain that a row looks at.
_ALIGNMENTS = 3
_ONE_SIDED = 0.1  # The weight of a match that is not mutual.
_PULL = 0.9  # Weaker pulls can collapse into one class.
_REFITS = 6
_REFITS_FROM_LABELS = 4
_TARGET_SCATTER = 0.75  # The target's part in the within-class covariance.
_PRIOR_ROWS = 5  # The prior shares count as this many target rows a class.


def nearest_mean(problem: Problem) -> np.ndarray:
    """Picks the class mean at the smallest angle. Unlike a regression, it is fair to rare classes.

    It fails where a class is made of several clusters.
    """
    whiten = whitening(problem.covariance, 1.0)
    counts = problem.counts
    count = len(problem.counts)
    # Angles are measured from the middle of the classes, where a noisy mean counts for less.
    noise = np.trace(whiten.T @ problem.covariance @ whiten)
    between = (problem.means @ whiten).var(axis=0).sum()
    signal = max(between - (1 - 1 / count) * np.mean(noise / counts), 1e-3 * between, 1e-9)
    origin = as_shares(counts / (counts + noise / signal)) @ problem.means
    examples, classes = (normalize((x - origin) @ whiten) for x in (problem.target, problem.means))
    return smooth(problem.graph, special.softmax(_SHARPNESS * examples @ classes.T, axis=1))


def mutual_matches(problem: Problem) -> np.ndarray:
    """Spreads labels from source and target rows that are among each other's nearest.

    The domains are aligned on those pairs alone, so a class that one of them lacks does not count.
    It fails where the shift reorders neighbours.
    """
    whiten = whitening(problem.covariance, 1.0)
    source = problem.source @ whiten
    target = problem.target @ whiten
    source_weights = np.ones(len(source))
    target_weights = np.ones(len(target))
    for _ in range(_ALIGNMENTS):
        ours = normalize(source - as_shares(source_weights).astype("float32") @ source)
        theirs = normalize(target - as_shares(target_weights).astype("float32") @ target)
        found = links(theirs, ours, _MATCHES)
        mutual = found * links(ours, theirs, _MATCHES).T
        source_weights = mutual.sum(axis=0) + 1e-6
        target_weights = mutual.sum(axis=1) + 1e-6
    ballots = membership(problem.labels, len(problem.counts)) * problem.counts**-0.5
    votes = as_shares(
        spread(problem.graph, ((mutual + _ONE_SIDED * found) @ ballots).toarray(), 0.9, 20)
    )
    return as_shares((votes + 0.01 / len(problem.counts)) ** 2)


def discriminant(
    problem: Problem, shares: np.ndarray, start: np.ndarray | None = None, pull: float = _PULL
) -> np.ndarray:
    """Refits Fisher's discriminant to the target several times, pulled towards `shares` [K].

    It undoes large shifts, but tears true clusters apart if the shares are wrong. It starts at
    the source's classes, or else at the labels `start` [N, K], and then needs fewer refits.
    """
    target = problem.target
    source_means = problem.means
    size = len(target)
    origin = source_means.mean(axis=0)
    second_moment = target.T @ target
    # The source's class means count as this many target examples.
    anchor = 2 * (1 - pull) * size / len(source_means)

    def label(means: np.ndarray, covariance: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
        whiten = whitening(covariance, 0.5)
        examples, classes = (normalize((x - origin) @ whiten) for x in (target - shift, means))
        own = special.softmax(_SHARPNESS * examples @ classes.T, axis=1)
        own = pull_shares(own, shares, pull)
        return smooth(problem.graph, own)

    labels = label(source_means, problem.covariance, 0.0) if start is None else start
    for _ in range(_REFITS if start is None else _REFITS_FROM_LABELS):
        masses = labels.sum(axis=0)[:, None]
        sums = labels.T @ target
        # The domains' means are compared at the target's class shares.
        shift = target.mean(axis=0) - (masses * source_means).sum(axis=0) / size
        means = (sums - masses * shift + anchor * source_means) / (masses + anchor)
        scatter = (second_moment - sums.T @ (sums / (masses + 1e-6))) / size
        covariance = _TARGET_SCATTER * scatter + (1 - _TARGET_SCATTER) * problem.covariance
        del labels  # With many classes, they are large.
        labels = label(means, covariance, shift)
    return labels


def at_own_shares(logits: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Weighs class-balanced `logits` by the shares that they find (Saerens et al., 2002).

    Nothing is better if only the shares have changed, and little is worse under a real shift.
    """
    likelihoods = special.softmax(logits, axis=1)
    shares = prior
    likelihoods += 1e-12  # Numbers near underflow are slow to multiply.
    for _ in range(30):
        masses = shares * (likelihoods.T @ (1 / (likelihoods @ shares)))
        shares = as_shares(masses + _PRIOR_ROWS * len(prior) * prior)
    return as_shares(likelihoods * shares)
