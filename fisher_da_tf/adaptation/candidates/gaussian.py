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
    """Fits Gaussians with one covariance to the target alone, by EM from `labels` [N, K].

    Their shares are pulled towards the source's.
    """
    target = problem.target - problem.target.mean(axis=0)
    if problem.is_wide:
        target = target @ principal_axes(target, max(_MIXTURE_AXES, 2 * problem.num_classes))
    second_moment = target.T @ target
    for _ in range(_MIXTURE_ROUNDS):
        masses = labels.sum(axis=0) + 1e-3
        means = labels.T @ target / masses[:, None]
        whiten = whitening((second_moment - means.T * masses @ means) / len(target), 0.25)
        centres = means @ whiten
        logits = target @ whiten @ centres.T - np.sum(centres**2, axis=1) / 2 + np.log(masses)
        labels = pull_shares(special.softmax(logits, axis=1) + 1e-9, problem.shares, _PULL)
    return labels


def _by_angle(rows: np.ndarray, means: np.ndarray, whiten: np.ndarray) -> np.ndarray:
    means = means @ whiten
    lift = lift_of(means)
    cosines = on_sphere(rows @ whiten, lift) @ on_sphere(means, lift).T
    return special.softmax(_SHARPNESS * cosines, axis=1)
