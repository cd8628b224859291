"""Soft labels for the target, from six classifiers that fail in different ways.

Three learn from the source alone, once the shift is told apart from the change of class shares.
Three refit Fisher's discriminant to the target, each under another guess of its shares. A member
weighs more if its answers keep to the target's clusters and lead back to the source's classes. The
result moves back towards a source model where there is no shift to undo, where the target's
clusters are not classes, and where a shift cannot be told from a change of shares. Among few
classes, the outline of the target's scores first sets that model's boundaries.
"""

import dataclasses

import numpy as np
from scipy import sparse, special
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.committee import members
from fisher_da_tf.adaptation.committee.outline import by_outline, has_outline
from fisher_da_tf.adaptation.committee.problem import MANY_CLASSES, Problem, pose
from fisher_da_tf.adaptation.committee.regression import HeldOut, cross_validate, regression_logits
from fisher_da_tf.adaptation.committee.shares import Split, split_at_prior, split_difference
from fisher_da_tf.adaptation.geometry import (
    as_shares,
    class_means,
    on_one_thread,
    whitening,
    widen,
)
from fisher_da_tf.adaptation.graph import consistency, consistency_beyond_chance, links, smooth

_CONSISTENCY_WEIGHT = 22.0  # Three points of consistency double a member's weight,
_SEPARATION_WEIGHT = 13.0  # and so does a twentieth more separation.
_RETURN_WEIGHT = 3.0  # Per nat that the way back to the source gets right.
_EVENNESS_WEIGHT = 10.0  # With one source example a class. It fades as their number grows.
_CLEAR_CLUSTERS = 0.5  # Below this agreement, the target's neighbours start to mislead.
_LEAST_SHRINKAGE = 0.1  # The source model's part in any case: it settles the committee's ties.
_MOST_SHRINKAGE = 0.75  # Its part when neighbours mislead entirely.
_AMBIGUOUS_SHRINKAGE = 0.4  # Its part per unit of ambiguity, up to a half.
_OUTLINE_SHRINKAGE = 0.8  # The same once the outline has set its boundaries, up to the most.
_NO_SHIFT_PART = 0.8  # Its part without a shift. Clusters still help a little.
_SURPRISE = 2.0  # A shift of twice the sampling noise is as likely real as not.
_SUPPORTERS = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Consensus:
    """The committee's labels for N target rows, and the evidence for them."""

    labels: np.ndarray  # [N, K], soft. Their mean estimates the target's class shares.
    votes: np.ndarray  # [3, N], the answers of three members that never refit to the target
    backing: np.ndarray  # [N], the members' own belief in a row's label, before any shrinkage
    support: np.ndarray  # [N], the share of a row's nearest source rows that have its label
    unshifted: np.ndarray  # [N, K], the probabilities that are right if only shares have changed
    graph: sparse.csr_array  # [N, N], each row's neighbours
    known: np.ndarray  # [K], whether the source has the class
    label_shift_alone: float  # The probability that only shares have changed
    gap: float  # The shift beyond sampling noise, in units of the classes' spread
    neighbour_agreement: float  # From about 0 to 1: how often neighbours get the same class
    held_out: HeldOut | None  # None if the source has no examples to spare
    is_outlined: bool  # Whether the target's outline set the boundaries that it shrinks to
    has_teacher: bool  # Whether `labels` are half a user's teacher's

    @property
    def learnable(self) -> bool:
        """False if a classifier cannot tell the source's own classes apart."""
        return self.held_out is None or self.held_out.learnable

    @property
    def ambiguity(self) -> float:
        """From 0 to about 1: how easily a shift passes for a change of class shares."""
        return _ambiguity(self.gap, int(self.known.sum()))


@on_one_thread
def find_consensus(
    source: np.ndarray,
    source_labels: np.ndarray,
    target: np.ndarray,
    num_classes: int,
    teacher_labels: np.ndarray | None = None,
) -> Consensus:
    """Labels the target.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D].
        source_labels: [Ns], of two or more classes. Their shares are the prior for the target's.
        target: [N, D].
        num_classes: K. A class that the source lacks is never answered.
        teacher_labels: [N, K], those of a user's teacher. They count as much as the committee's
            own, whose members then give the evidence for or against them.
    """
    classes, labels = np.unique(source_labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("The source needs examples of at least two classes.")
    problem = pose(source, labels, target)
    # A source's shares say something of the target's, but not all: go half way to even ones.
    prior = as_shares(np.sqrt(problem.counts))
    many = len(classes) > MANY_CLASSES
    split = (split_at_prior if many else split_difference)(problem, prior)
    taught, votes, neighbour_agreement = _consult(problem, split, prior)

    held_out = cross_validate(problem)
    plain = _logits(problem)
    gap = float(split.gap * np.sqrt(1 - 1 / max(split.surprise, 1)))
    label_shift_alone = 1 / (1 + (split.surprise / _SURPRISE) ** 4)
    ambiguity = _ambiguity(gap, len(classes))
    cautious = special.softmax(plain + np.log(prior), axis=1)
    is_outlined = has_outline(problem)
    if is_outlined:
        answered = as_shares(np.bincount(cautious.argmax(axis=1), minlength=len(classes)))
        cautious = by_outline(problem, split, prior, [taught.mean(axis=0), answered])
        shrinkage = _shrinkage(
            neighbour_agreement, min(_OUTLINE_SHRINKAGE * ambiguity, _MOST_SHRINKAGE)
        )
    else:
        shrinkage = _shrinkage(neighbour_agreement, min(_AMBIGUOUS_SHRINKAGE * ambiguity, 0.5))
    if held_out is None:  # Logits that nothing calibrates cannot find the target's shares.
        shrinkage = max(shrinkage, _NO_SHIFT_PART * label_shift_alone)
        label_shift_alone = 0.0
    mixed = taught + shrinkage * (cautious - taught)
    if held_out:
        plain = held_out.sharpness * (plain - held_out.tilt * np.log(problem.counts))
    unshifted = members.at_own_shares(plain, prior)
    mixed += _NO_SHIFT_PART * label_shift_alone * (unshifted - mixed)
    if teacher_labels is not None:
        mixed = as_shares(mixed + np.asarray(teacher_labels)[:, classes])
    answers = mixed.argmax(axis=1)
    backing = taught[np.arange(len(answers)), answers]
    del taught, plain, cautious  # With many classes, they are large.

    return Consensus(
        labels=widen(mixed, classes, num_classes),
        votes=classes[votes],
        backing=backing,
        support=_support(problem, split.shift, answers),
        unshifted=widen(unshifted, classes, num_classes),
        graph=problem.graph,
        known=np.isin(np.arange(num_classes), classes),
        label_shift_alone=label_shift_alone,
        gap=gap,
        neighbour_agreement=neighbour_agreement,
        held_out=held_out,
        is_outlined=is_outlined,
        has_teacher=teacher_labels is not None,
    )


def _consult(
    problem: Problem, split: Split, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns the members' weighted mean [N, K], their votes [3, N], and neighbour agreement."""
    # This member expects the target to be as skewed, or as even, as the source.
    alike = members.discriminant(problem, as_shares(problem.counts))
    aligned = problem.without(split.shift)
    regression = special.softmax(_logits(aligned), axis=1)
    neighbour_agreement = consistency_beyond_chance(problem.graph, regression.argmax(axis=1))
    regression = smooth(problem.graph, regression)
    voters = [regression, members.nearest_mean(aligned), members.mutual_matches(problem)]
    opinions = [*voters, alike]
    trust = [1.0, 1.0, 2.0, 2.0]
    if len(prior) <= MANY_CLASSES:
        consensus = np.mean(voters, axis=0)
        found = as_shares(as_shares(consensus**2).mean(axis=0) + 1e-3 / len(prior))
        opinions += [
            members.discriminant(problem, as_shares(consensus.mean(axis=0) + 1e-4), consensus),
            members.discriminant(problem, as_shares(np.sqrt(found * prior))),
        ]
        trust += [0.5, 0.5]  # They take their shares from the voters, and so repeat their errors.
    answers = np.stack([opinion.argmax(axis=1) for opinion in opinions])
    weights = special.softmax(np.log(trust) + _merits(problem, answers)).astype("float32")
    mixed = np.zeros_like(alike)
    for weight, opinion in zip(weights, opinions, strict=True):
        mixed += weight * opinion
    return mixed, answers[: len(voters)], neighbour_agreement


def _merits(problem: Problem, answers: np.ndarray) -> np.ndarray:
    """Returns a log weight for each member's row of `answers` [T, N]."""
    count = len(problem.counts)
    centered = problem.target - problem.target.mean(axis=0)
    whiten = whitening((problem.covariance + centered.T @ centered / len(centered)) / 2, 0.5)
    source, target, means = (rows @ whiten for rows in (problem.source, centered, problem.means))

    def measure(own: np.ndarray) -> tuple[float, float, float, float]:
        shares = (np.bincount(own, minlength=count) / len(own)).astype("float32")
        origin = shares @ means
        answered = np.flatnonzero(shares)
        theirs = class_means(target, own, count)
        ours = means - origin
        # Do the target's classes lie apart in the directions that the source's do?
        length = np.sqrt(shares @ np.sum(ours**2, axis=1) + 1e-9)
        separation = shares @ np.sum(theirs * ours, axis=1) / length
        # Do they classify the source? Merged classes please neighbours, but fail at this.
        back = pairwise_distances_argmin(normalize(source - origin), normalize(theirs[answered]))
        recalls = np.bincount(problem.labels, answered[back] == problem.labels) / problem.counts
        evenness = special.entr(shares).sum() / np.log(count)
        return consistency(problem.graph, own), separation, recalls.mean(), evenness

    consistencies, separations, returns, evennesses = np.transpose([measure(x) for x in answers])
    return (
        _CONSISTENCY_WEIGHT * consistencies
        + _SEPARATION_WEIGHT * separations / (np.abs(separations).max() + 1e-6)
        + _RETURN_WEIGHT * np.log(count) * returns
        # A class known from few examples draws too many rows or too few by luck alone.
        + _EVENNESS_WEIGHT * np.mean(1 / problem.counts) * evennesses
    )


def _ambiguity(gap: float, num_classes: int) -> float:
    """Grows with the gap and with chance: among few classes, members agree on wrong answers."""
    return float(np.log1p(gap) / num_classes)


def _shrinkage(neighbour_agreement: float, blind: float) -> float:
    """Returns the source model's part in the labels, given its part for ambiguity alone."""
    misled = _MOST_SHRINKAGE * float(np.clip(1 - neighbour_agreement / _CLEAR_CLUSTERS, 0, 1))
    return 1 - (1 - _LEAST_SHRINKAGE) * (1 - misled) * (1 - blind)


def _support(problem: Problem, shift: np.ndarray, answers: np.ndarray) -> np.ndarray:
    whiten = whitening(problem.covariance, 1.0)
    origin = problem.means.mean(axis=0)
    target, source = (
        normalize((rows - origin) @ whiten) for rows in (problem.target - shift, problem.source)
    )
    nearest = links(target, source, _SUPPORTERS).indices.reshape(len(target), -1)
    agreeing = np.sum(problem.labels[nearest] == answers[:, None], axis=1)
    return agreeing / np.minimum(problem.counts[answers], nearest.shape[1])


def _logits(problem: Problem) -> np.ndarray:
    return regression_logits(problem.source, problem.labels, problem.target)
