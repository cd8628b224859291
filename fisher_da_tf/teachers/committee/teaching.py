"""Soft labels for the target, from seven teachers that fail in different ways.

Four learn from the source alone, once the shift is told apart from the change of class shares.
Three refit Fisher's discriminant to the target, each under another guess of its shares. A teacher
weighs more if its answers keep to the target's clusters. The result moves back towards the plain
source model where there is no shift to undo, or where the target's clusters are not classes.
"""

import dataclasses

import numpy as np
from scipy import sparse, special
from sklearn.preprocessing import normalize

from fisher_da_tf.teachers.committee import members
from fisher_da_tf.teachers.committee.problem import Problem, pose
from fisher_da_tf.teachers.committee.regression import HeldOut, cross_validate, regression_logits
from fisher_da_tf.teachers.committee.shares import split_difference
from fisher_da_tf.teachers.geometry import (
    as_shares,
    class_means,
    on_one_thread,
    whitening,
)
from fisher_da_tf.teachers.graph import consistency, consistency_beyond_chance, links, smooth
from fisher_da_tf.teachers.memory import remember_last

_WEIGHTS = (2, 1, 1, 1, 1, 1, 1)  # The first teacher is the one that least often does harm.
_CONSISTENCY_WEIGHT = 15.0  # Five points of consistency double a teacher's weight,
_SEPARATION_WEIGHT = 8.0  # and so does a tenth more separation.
_CLEAR_CLUSTERS = 0.5  # Below this coherence, the target's neighbours start to mislead.
_MOST_RETREAT = 0.75  # The source model's part when they mislead entirely.
_NO_SHIFT_PART = 0.8  # Its part without a shift. Clusters still help a little.
_SURPRISE = 2.0  # A shift of twice the sampling noise is as likely real as not.
_SUPPORTERS = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Teaching:
    """The committee's labels for N target rows, and the evidence for them."""

    labels: np.ndarray  # [N, K], soft. Their mean estimates the target's class shares.
    votes: np.ndarray  # [3, N], the answers of three teachers that never refit to the target
    support: np.ndarray  # [N], the share of a row's nearest source rows that have its label
    unshifted: np.ndarray  # [N, K], the probabilities that are right if only shares have changed
    graph: sparse.csr_array  # [N, N], each row's neighbours
    known: np.ndarray  # [K], whether the source has the class
    sameness: float  # From 0 to 1: the belief that only shares have changed
    gap: float  # The shift beyond sampling noise, in units of the classes' spread
    coherence: float  # From about 0 to 1: how far target neighbours look alike to the source
    held_out: HeldOut | None  # None if the source has no examples to spare

    @property
    def learnable(self) -> bool:
        """False if a classifier cannot tell the source's own classes apart."""
        return self.held_out is None or self.held_out.learnable


@remember_last
@on_one_thread
def deliberate(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, num_classes: int
) -> Teaching:
    """Labels the target.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D].
        source_labels: [Ns], of two or more classes. Their shares are the prior for the target's.
        target: [N, D].
        num_classes: K. A class that the source lacks is never answered.
    """
    classes, labels = np.unique(source_labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("The source needs examples of at least two classes.")
    problem = pose(source, labels, target)
    # A source's shares say something of the target's, but not all: go half way to even ones.
    prior = as_shares(np.sqrt(problem.counts))
    split = split_difference(problem, prior)
    aligned = problem.without(split.shift)
    logits, plain = _logits(aligned), _logits(problem)
    opinions = _opinions(problem, aligned, logits, prior)
    mixed = np.zeros_like(plain)
    for weight, opinion in zip(_weigh(problem, opinions), opinions, strict=True):
        mixed += weight * opinion
    votes = classes[np.stack([opinion.argmax(axis=1) for opinion in opinions[:3]])]
    del opinions  # With many classes, they are large.

    held_out = cross_validate(problem)
    sameness = 1 / (1 + (split.surprise / _SURPRISE) ** 4)
    coherence = consistency_beyond_chance(problem.graph, logits.argmax(axis=1))
    retreat = _MOST_RETREAT * np.clip(1 - coherence / _CLEAR_CLUSTERS, 0, 1)
    if held_out is None:  # Logits that nothing calibrates cannot find the target's shares.
        retreat, sameness = max(retreat, _NO_SHIFT_PART * sameness), 0.0
    mixed += retreat * (_smoothed(problem, plain + np.log(prior)) - mixed)
    unshifted = members.at_own_shares(plain * (held_out.sharpness if held_out else 1), prior)
    mixed += _NO_SHIFT_PART * sameness * (unshifted - mixed)

    def widen(columns: np.ndarray) -> np.ndarray:
        wide = np.zeros((len(columns), num_classes), "float32")
        wide[:, classes] = columns
        return wide

    return Teaching(
        labels=widen(mixed),
        votes=votes,
        support=_support(problem, split.shift, mixed.argmax(axis=1)),
        unshifted=widen(unshifted),
        graph=problem.graph,
        known=np.isin(np.arange(num_classes), classes),
        sameness=sameness,
        gap=float(split.gap * np.sqrt(1 - 1 / max(split.surprise, 1))),
        coherence=coherence,
        held_out=held_out,
    )


def _opinions(
    problem: Problem, aligned: Problem, logits: np.ndarray, prior: np.ndarray
) -> list[np.ndarray]:
    voters = [
        _smoothed(problem, logits),
        members.nearest_mean(aligned),
        members.mutual_matches(problem),
    ]
    consensus = np.mean(voters, axis=0)
    found = as_shares(as_shares(consensus**2).mean(axis=0) + 1e-3 / len(prior))
    # One teacher expects the target to be as skewed as the source.
    alike = split_difference(problem, as_shares(problem.counts))
    if np.ptp(problem.counts):
        logits = _logits(problem.without(alike.shift))
    return [
        *voters,
        _smoothed(problem, logits + 0.5 * np.log(alike.shares)),
        members.discriminant(problem, as_shares(consensus.mean(axis=0) + 1e-4), consensus),
        members.discriminant(problem, as_shares(np.sqrt(found * prior))),
        members.discriminant(problem, prior),
    ]


def _weigh(problem: Problem, opinions: list[np.ndarray]) -> np.ndarray:
    """Favours answers that neighbours share, and whose classes lie apart as the source's do."""
    centered = problem.target - problem.target.mean(axis=0)
    whiten = whitening((problem.covariance + centered.T @ centered / len(centered)) / 2, 0.5)
    target, means = centered @ whiten, problem.means @ whiten

    def separation(answers: np.ndarray) -> float:
        shares = np.bincount(answers, minlength=len(means)) / len(answers)
        theirs, ours = class_means(target, answers, len(means)), means - shares @ means
        length = np.sqrt(shares @ np.sum(ours**2, axis=1) + 1e-9)
        return shares @ np.sum(theirs * ours, axis=1) / length

    answers = [opinion.argmax(axis=1) for opinion in opinions]
    separations = np.array([separation(own) for own in answers])
    scores = _CONSISTENCY_WEIGHT * np.array([consistency(problem.graph, own) for own in answers])
    scores += _SEPARATION_WEIGHT * separations / (np.abs(separations).max() + 1e-6)
    return special.softmax(np.log(_WEIGHTS) + scores).astype("float32")


def _support(problem: Problem, shift: np.ndarray, answers: np.ndarray) -> np.ndarray:
    whiten, origin = whitening(problem.covariance, 1.0), problem.means.mean(axis=0)
    target, source = (
        normalize((rows - origin) @ whiten) for rows in (problem.target - shift, problem.source)
    )
    nearest = links(target, source, _SUPPORTERS).indices.reshape(len(target), -1)
    agreeing = np.sum(problem.labels[nearest] == answers[:, None], axis=1)
    return agreeing / np.minimum(problem.counts[answers], nearest.shape[1])


def _logits(problem: Problem) -> np.ndarray:
    return regression_logits(problem.source, problem.labels, problem.target)


def _smoothed(problem: Problem, logits: np.ndarray) -> np.ndarray:
    return smooth(problem.graph, special.softmax(logits, axis=1))
