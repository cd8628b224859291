"""Splits the difference between the domains' means into a change of class shares and a shift.

Shares can only move the target's mean between the class means. What lies outside their span is
shift for certain, and its size tells how much shift to expect inside the span too. So near domains
are believed about their shares, and far ones fall back on a prior.
"""

import dataclasses

import numpy as np
from scipy import optimize

from fisher_da_tf.adaptation.committee.problem import Problem
from fisher_da_tf.adaptation.geometry import as_shares, whitening

FADING = 0.8  # Classes lie closer together in the target than where their means were measured.
_FAR = 2.0  # The gap from which a shift is more than a translation, and means say ever less.
_PRIOR_FLOOR = 0.05  # No class is ruled out by means alone.
_SUM_WEIGHT = 1e3  # Holds the shares' sum at 1 in a least-squares fit.


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    shares: np.ndarray  # [K], of the target
    shift: np.ndarray  # [d], from the source's mean at those shares to the target's
    gap: float  # The certain shift's length, in units of the classes' spread
    surprise: float  # Its square over what sampling alone would give: about 1 without a shift


def split_difference(problem: Problem, prior: np.ndarray) -> Split:
    """Returns the likeliest split, given shares [K] to expect."""
    target = problem.target
    prior = prior.astype("float64")
    covariance = problem.covariance
    if problem.counts.max() == 1:
        spread = target - target.mean(axis=0)
        covariance = spread.T @ spread / len(target)
    whiten = whitening(covariance, 0.5)
    origin = prior @ problem.means
    classes = (problem.means - origin) @ whiten
    mean = (target.mean(axis=0) - origin) @ whiten
    noise = whiten.T @ covariance @ whiten
    directions = max(np.trace(noise) ** 2 / (np.sum(noise**2) + 1e-12), 1)

    free = _fit_shares(classes.T, mean)
    sampling = np.trace(noise) * (1 / len(target) + np.sum(free**2 / problem.counts))
    surprise = np.sum((mean - free @ classes) ** 2) / (sampling + 1e-9)

    classes = FADING * classes
    certain = np.sum((mean - _fit_shares(classes.T, mean) @ classes) ** 2)
    gap = np.sqrt(certain / (np.mean(np.sum(classes**2, axis=1)) + 1e-9))
    error = np.sqrt((1 + (gap / _FAR) ** 2) * certain / directions + 1e-6)
    leeway = np.sqrt(prior / len(prior))  # A share may be off by about its own size.
    shares = _fit_shares(
        np.vstack([classes.T / error, np.diag(1 / leeway)]), np.append(mean / error, prior / leeway)
    )
    shares = as_shares((1 - _PRIOR_FLOOR) * shares + _PRIOR_FLOOR * prior).astype("float32")
    return Split(shares, target.mean(axis=0) - shares @ problem.means, float(gap), float(surprise))


def split_at_prior(problem: Problem, prior: np.ndarray) -> Split:
    """Takes the whole difference for a shift: the means of very many classes span every direction.

    Changes in so many shares mostly cancel, so that they hardly move the target's mean.
    """
    source = problem.source
    target = problem.target
    centered = source - source.mean(axis=0)
    covariance = centered.T @ centered / len(source)
    whiten = whitening(covariance, 0.5)
    origin = prior @ problem.means
    shift = target.mean(axis=0) - origin
    squared = np.sum((shift @ whiten) ** 2)
    spread = prior @ np.sum(((problem.means - origin) @ whiten) ** 2, axis=1)
    sampling = np.trace(whiten.T @ covariance @ whiten) * (1 / len(source) + 1 / len(target))
    gap = np.sqrt(squared / (spread + 1e-9))
    surprise = squared / (sampling + 1e-9)
    return Split(prior, shift, float(gap), float(surprise))


def pull_shares(probabilities: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """Sinkhorn's scaling of classes towards `prior`: not at all at 0, and all the way at 1."""
    factors = np.ones_like(prior)
    for _ in range(10):
        shares = probabilities.T @ (1 / (probabilities @ factors)) / len(probabilities)
        factors = (prior / np.maximum(shares, 1e-12)) ** pull
    return as_shares(probabilities * factors)


def _fit_shares(matrix: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Least squares over shares that are not negative and sum to 1."""
    count = matrix.shape[1]
    matrix = np.vstack([matrix, np.full(count, _SUM_WEIGHT)])
    return optimize.nnls(matrix, np.append(wanted, _SUM_WEIGHT), maxiter=100 * count)[0]
