"""What can be measured without a target label: of a task, and of a candidate's answers."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import optimize, special
from sklearn.metrics import pairwise_distances_argmin

from fisher_da_tf.adaptation.candidates import source_only
from fisher_da_tf.adaptation.geometry import class_means, lift_of, on_sphere, whitening
from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.problem import MANY_CLASSES, Problem

# Each is one number for the task, or one for each candidate or row.
Signals: TypeAlias = dict[str, np.ndarray | float]

_FEWEST_HELD_OUT = 8
_LEAST_SKILL = 0.25  # A source surely below this, and not surely above chance, cannot be learnt.
_HELD_OUT_TREES = 30
_SUM_WEIGHT = 1e3  # Holds the shares' sum at 1 in a least-squares fit.


class HeldOut(NamedTuple):
    """An accuracy on held-out source rows, as they come and with all classes weighed alike."""

    plain: float
    balanced: float
    error: float  # The balanced one's standard error
    chance: float

    @property
    def is_learnable(self) -> bool:
        """False if it cannot tell the source's own classes apart."""
        best_skill = (self.balanced + 2 * self.error - self.chance) / (1 - self.chance)
        return self.balanced - 2.5 * self.error > self.chance or best_skill > _LEAST_SKILL


def hold_out(problem: Problem) -> list[HeldOut]:
    """Cross-validates the regression and then the trees. Empty if too few rows can be spared."""
    can_spare = problem.counts > 1
    if problem.counts[can_spare].sum() < _FEWEST_HELD_OUT or can_spare.mean() <= 0.5:
        return []
    fits: list[Callable[..., source_only.Classifier]] = [source_only.logistic_regression]
    if problem.num_classes <= MANY_CLASSES:
        fits.append(functools.partial(source_only.extra_trees, count=_HELD_OUT_TREES))
    found = []
    for fit in fits:
        truth, right = source_only.cross_validate(fit, problem.source, problem.labels)
        weights = 1 / np.bincount(truth)[truth]
        balanced = np.average(right, weights=weights)
        size = weights.sum() ** 2 / np.sum(weights**2)
        cautious = (balanced * size + 1) / (size + 2)  # A perfect score has an error too.
        error = np.sqrt(cautious * (1 - cautious) / size)
        found.append(HeldOut(*map(float, (right.mean(), balanced, error, 1 / len(can_spare)))))
    return found


def of_task(problem: Problem, held_out: list[HeldOut]) -> Signals:
    """Returns the signals that all candidates share, each from about 0 to 1."""
    gap, surprise = _shift(problem)
    return {
        "wide": float(problem.is_wide),
        "source accuracy": max((each.plain for each in held_out), default=1.0),
        "source skew": 1 - special.entr(problem.shares).sum() / np.log(problem.num_classes),
        "few examples": float(np.mean(1 / problem.counts)),
        "chance": 1 / problem.num_classes,
        "gap": gap / (1 + gap),
        "shifted": 1 - max(surprise, 1) ** -0.5,
    }


def of_candidates(problem: Problem, answers: np.ndarray, plain: np.ndarray) -> Signals:
    """Scores C candidates' `answers` [C, N], given source-only probabilities `plain` [N, K]."""
    centred = problem.target - problem.target.mean(axis=0)
    whiten = whitening((problem.covariance + centred.T @ centred / len(centred)) / 2, 0.5)
    source, target, means = (rows @ whiten for rows in (problem.source, centred, problem.means))
    target_mean = problem.target.mean(axis=0) @ whiten
    spread = problem.shares @ np.sum(means**2, axis=1) + 1e-9
    lift = lift_of(source)
    # Along the lines between the classes, their shares set the variance, and an offset does not.
    axes = means - means.mean(axis=0)
    metric = axes.T @ axes
    within = np.sum(whiten.T @ problem.covariance @ whiten * metric) + 1e-9
    variance = np.sum(target @ metric * target) / len(target) + 1e-9

    def measure(own: np.ndarray) -> dict[str, float]:
        shares = np.bincount(own, minlength=problem.num_classes).astype("float32") / len(own)
        origin = shares @ means
        # Merged classes please neighbours, but their means cannot classify the source.
        answered = np.flatnonzero(shares)
        theirs = class_means(target, own, problem.num_classes)[answered]
        ours = on_sphere(source - origin, lift)
        nearest = pairwise_distances_argmin(ours, on_sphere(theirs, lift))
        recalls = np.bincount(problem.labels, answered[nearest] == problem.labels) / problem.counts
        unexplained = np.sum((target_mean - origin) ** 2) / spread
        between = shares @ np.sum((means - origin) @ metric * (means - origin), axis=1)
        return {
            "neighbour agreement": consistency(problem.graph, own),
            "reverse accuracy": recalls.mean(),
            "source support": plain[np.arange(len(own)), own].mean(),
            "unexplained shift": np.log(unexplained + 0.05),
            "unexplained spread": np.tanh(abs(np.log(variance / (within + between)))),
        }

    scores = [measure(own) for own in answers]
    return {name: np.array([each[name] for each in scores], float) for name in scores[0]}


def log_odds(share: np.ndarray | float) -> np.ndarray:
    """Returns the logit, clipped where a share is no further evidence."""
    return special.logit(np.clip(share, 0.02, 0.98))


def _shift(problem: Problem) -> tuple[float, float]:
    """Measures how far the target's mean lies from every mix of the source's class means.

    No change of class shares explains that part. Returns its length in units of the classes'
    spread, and its square over what sampling alone would give, which is about 1 without a shift.
    """
    covariance = problem.covariance
    if problem.counts.max() == 1:  # Single examples do not show how a class varies.
        covariance = np.atleast_2d(np.cov(problem.target.T, ddof=0))
    whiten = whitening(covariance, 0.5)
    classes = problem.means @ whiten
    mean = problem.target.mean(axis=0) @ whiten
    shares = problem.shares
    if problem.num_classes <= MANY_CLASSES:  # Changes in more shares mostly cancel.
        matrix = np.vstack([classes.T, np.full(len(classes), _SUM_WEIGHT)])
        shares = optimize.nnls(matrix, np.append(mean, _SUM_WEIGHT), maxiter=100 * len(classes))[0]
    squared = np.sum((mean - shares @ classes) ** 2)
    noise = np.trace(whiten.T @ covariance @ whiten)
    sampling = noise * (1 / len(problem.target) + np.sum(shares**2 / problem.counts))
    spread = np.mean(np.sum(classes**2, axis=1))
    return float(np.sqrt(squared / (spread + 1e-9))), float(squared / (sampling + 1e-9))
