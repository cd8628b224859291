"""One of the candidates as a teacher of its own."""

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.candidates.gaussian import discriminant
from fisher_da_tf.adaptation.geometry import as_shares, on_one_thread, widen
from fisher_da_tf.adaptation.problem import Problem, pose
from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.examples import Examples

_PULLS = (0.3, 0.5, 0.7, 0.9)
_EVEN_SHARES_BONUS = 0.2  # Without it, calling everything one class would agree best.


class Discriminant(Teacher):
    """Labels the target by Fisher's linear discriminant, refitted to it and smoothed over it.

    Its answers are pulled towards even class shares. A strong pull undoes a large shift, which
    crowds the target into a few classes, but splits clusters when the target really is skewed. So
    several strengths are tried, and the one whose labels agree best among neighbours wins.

    Args:
        estimate_shares: If false, the target is taken to have the source's class shares.

    Example:

    >>> y = np.arange(60) % 3
    >>> x = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.1, (60, 3))
    >>> lesson = fda.Discriminant().teach((x, y), x + [0.5, 0, 0])
    >>> bool((lesson.soft_labels.argmax(axis=1) == y).all())
    True
    """

    def __init__(self, estimate_shares: bool = True) -> None:
        self.estimate_shares = estimate_shares

    @on_one_thread
    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        classes, labels = np.unique(source.labels, return_inverse=True)
        problem = pose(source.arrays, labels, target.arrays)
        if self.estimate_shares:
            prior = as_shares(np.sqrt(problem.counts))  # Half way from the source's to even ones.
            pulls = list(_PULLS)
        else:
            prior = as_shares(problem.counts)
            pulls = [max(_PULLS)]
        tried = (discriminant(problem, prior, pull=pull) for pull in pulls)
        best = max(tried, key=lambda labels: _score(problem, prior, labels))
        return Lesson(widen(best, classes, num_classes))


def _score(problem: Problem, prior: np.ndarray, labels: np.ndarray) -> float:
    agreement = (labels * (problem.graph @ labels)).sum(axis=1).mean()
    unevenness = special.rel_entr(labels.mean(axis=0), prior).sum()
    return agreement - _EVEN_SHARES_BONUS * unevenness / np.log(max(len(prior), 2))
