"""Candidates that take each class for one cloud around its mean. They fail where it is several."""

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.candidates.label_shift import pull_shares
from fisher_da_tf.adaptation.geometry import lift_of, on_sphere, principal_axes, whitening
from fisher_da_tf.adaptation.graph import smooth
from fisher_da_tf.adaptation.problem import Problem

_SHARPNESS = 11.0  # Turns cosines into logits.
_PULL = 0.9  # Weaker pulls can collapse into one class.
_REFITS = 6
_TARGET_SCATTER = 0.75  # The target's part in the within-class covariance.
_MIXTURE_ROUNDS = 10
_MIXTURE_AXES = 32  # Or twice the classes. With more, any labelling confirms itself.


def nearest_mean(problem: Problem) -> np.ndarray:
    """Picks the source's class mean at the smallest angle, which is fair to rare classes."""
    origin = problem.means.mean(axis=0)
    own = _by_angle(problem.target - origin, problem.means - origin, problem.whiten)
    return smooth(problem.graph, own)


def discriminant(problem: Problem, shares: np.ndarray, pull: float = _PULL) -> np.ndarray:
    """Refits Fisher's discriminant to the target several times, pulled towards `shares` [K].

    It undoes large shifts, but tears true clusters apart if the shares are wrong.
    """
    origin = problem.means.mean(axis=0)
    target = problem.target - origin
    source_means = problem.means - origin
    second_moment = target.T @ target
    # The source's class means count as this many target examples.
    anchor = 2 * (1 - pull) * len(target) / len(source_means)

    def label(rows: np.ndarray, means: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        own = _by_angle(rows, means, whitening(covariance, 0.5))
        return smooth(problem.graph, pull_shares(own, shares, pull))

    labels = label(target, source_means, problem.covariance)
    for _ in range(_REFITS):
        masses = labels.sum(axis=0)[:, None]
        sums = labels.T @ target
        # The domains' means are compared at the target's class shares.
        shift = target.mean(axis=0) - labels.mean(axis=0) @ source_means
        means = (sums - masses * shift + anchor * source_means) / (masses + anchor)
        scatter = (second_moment - sums.T @ (sums / (masses + 1e-6))) / len(target)
        covariance = _TARGET_SCATTER * scatter + (1 - _TARGET_SCATTER) * problem.covariance
        labels = label(target - shift, means, covariance)
    return labels


def mixture(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Fits Gaussians to the target alone, from `labels` [N, K], at about the source's shares."""
    target = problem.target - problem.target.mean(axis=0)
    if problem.is_wide:
        target = leading_components(problem.target, problem.num_classes)
    return fit_mixture(target, labels, problem.shares)


def leading_components(rows: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns long vectors centred, and as few principal components as a mixture can bear."""
    centred = rows - rows.mean(axis=0)
    return centred @ principal_axes(centred, max(_MIXTURE_AXES, 2 * num_classes))


def fit_mixture(
    rows: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray | None,
    log_prior: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Fits Gaussians with one covariance by EM, and returns each row's probabilities [N, K].

    Args:
        rows: [N, d], centred.
        labels: [N, K], to start from.
        shares: [K], which the classes' own are pulled towards, if any.
        log_prior: [N, K], what else is known of each row's class.
    """
    second_moment = rows.T @ rows
    for _ in range(_MIXTURE_ROUNDS):
        masses = labels.sum(axis=0) + 1e-3
        means = labels.T @ rows / masses[:, None]
        whiten = whitening((second_moment - means.T * masses @ means) / len(rows), 0.25)
        centres = means @ whiten
        logits = rows @ whiten @ centres.T - np.sum(centres**2, axis=1) / 2 + np.log(masses)
        labels = special.softmax(logits + log_prior, axis=1) + 1e-9
        if shares is not None:
            labels = pull_shares(labels, shares, _PULL)
    return labels


def _by_angle(rows: np.ndarray, means: np.ndarray, whiten: np.ndarray) -> np.ndarray:
    means = means @ whiten
    lift = lift_of(means)
    cosines = on_sphere(rows @ whiten, lift) @ on_sphere(means, lift).T
    return special.softmax(_SHARPNESS * cosines, axis=1)
