"""Scoring answers against a target's true labels."""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

HARM = 0.02  # A smaller loss of accuracy may be the seed's.
_CONFUSIONS_KEPT = 10
_BINS = 10


class Score(NamedTuple):
    """How one model did on the labelled examples. An answer below 0 stands for "unknown".

    Attributes:
        right: [K], each class's examples that were answered correctly.
        counts: [K], each class's examples.
        others: The examples of classes that the source lacks.
        others_right: Those of them that were called unknown.
    """

    right: np.ndarray
    counts: np.ndarray
    others: int
    others_right: int

    @property
    def of_all(self) -> float:
        """The accuracy over all labelled examples, which is what a run's estimate is about."""
        return float(
            (self.right.sum() + self.others_right) / max(self.counts.sum() + self.others, 1)
        )

    @property
    def h_score(self) -> float:
        """The harmonic mean of `class_mean` and the share of the others that was called unknown."""
        return float(stats.hmean([self.class_mean, self.others_right / max(self.others, 1)]))

    @property
    def overall(self) -> float:
        """The accuracy over the examples whose class the source has."""
        return float(self.right.sum() / max(self.counts.sum(), 1))

    @property
    def by_class(self) -> np.ndarray:
        """[K], each class's accuracy, and 0 for a class without examples."""
        return self.right / np.maximum(self.counts, 1)

    @property
    def class_mean(self) -> float:
        """The mean accuracy of the classes that have examples."""
        return float(self.by_class[self.counts > 0].mean())

    @property
    def worst_first(self) -> list[int]:
        """The classes that have examples, by rising accuracy."""
        return sorted(np.flatnonzero(self.counts).tolist(), key=self.by_class.item)


class Measured(NamedTuple):
    """What a target's labels say of a finished run, for its report.

    Attributes:
        selected: The selected model's score.
        source_only: The source-only model's, if that is another model.
        reliability: [B, 3], the mean confidence, the accuracy and the size of bins of answers.
        confusions: The commonest mistakes, as (true class, answer, examples).
        true_classes: [N] class numbers, `UNLABELLED` or `NO_CLASS`, to show beside the answers.
    """

    selected: Score
    source_only: Score | None
    reliability: np.ndarray
    confusions: list[tuple[int, int, int]]
    true_classes: np.ndarray

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy."""
        confidence, accuracy, sizes = self.reliability.T
        return float(np.average(np.abs(confidence - accuracy), weights=sizes))


class Truth:
    """A target's true labels, which only score finished models.

    Args:
        labels: [N], class numbers, `UNLABELLED` or `NO_CLASS`.
        num_classes: K.
    """

    def __init__(self, labels: np.ndarray, num_classes: int) -> None:
        self._labels = labels.astype(np.int64)
        self._num_classes = num_classes

    @property
    def true_classes(self) -> np.ndarray:
        """[N], the labels themselves, for a benchmark."""
        return self._labels

    def score(self, classes: np.ndarray) -> Score:
        """Scores the answers [M] for the first M examples."""
        labels = self._labels[: len(classes)]
        known = labels >= 0
        right = np.bincount(labels[known & (labels == classes)], minlength=self._num_classes)
        counts = np.bincount(labels[known], minlength=self._num_classes)
        others = labels == NO_CLASS
        return Score(right, counts, int(others.sum()), int(np.sum(others & (classes < 0))))

    def reliability(self, classes: np.ndarray, confidences: np.ndarray) -> np.ndarray:
        """Returns [B, 3]: mean confidence, accuracy and size of up to ten bins of equal size."""
        labelled = np.flatnonzero(self._labels != UNLABELLED)
        right = np.where(classes < 0, self._labels == NO_CLASS, self._labels == classes)
        order = labelled[np.argsort(confidences[labelled], kind="stable")]
        bins = np.array_split(order, min(_BINS, len(order)))
        return np.array(
            [(confidences[rows].mean(), right[rows].mean(), len(rows)) for rows in bins]
        )

    def measure(
        self, classes: np.ndarray, confidences: np.ndarray, source_only: np.ndarray | None
    ) -> Measured:
        """Scores a run's answers [N] and, if there are any, its source-only model's."""
        return Measured(
            selected=self.score(classes),
            source_only=None if source_only is None else self.score(source_only),
            reliability=self.reliability(classes, confidences),
            confusions=self._confusions(classes),
            true_classes=self._labels,
        )

    def take(self, rows: np.ndarray) -> "Truth":
        """Returns the truth about the examples at `rows`."""
        return Truth(self._labels[rows], self._num_classes)

    def checks(self, rows: np.ndarray) -> Checks:
        """Returns what a user would answer for `rows`, in a benchmark that plays one."""
        return Checks(rows, self._labels[rows])

    def thinned_rows(self, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns the rows of a skewed target: random classes keep `shares` [K] of theirs."""
        classes = rng.permutation(self._num_classes)
        members = [rng.permutation(np.flatnonzero(self._labels == label)) for label in classes]
        kept = []
        for rows, share in zip(members, shares, strict=True):
            kept.append(rows[: int(np.ceil(len(rows) * share))])
        return np.sort(np.concatenate(kept))

    def fingerprint(self) -> str:
        """Returns a digest of the labels."""
        return hashlib.sha256(self._labels.tobytes()).hexdigest()

    def _confusions(self, classes: np.ndarray) -> list[tuple[int, int, int]]:
        wrong = (self._labels >= 0) & (self._labels != classes)
        # Counting the pairs that occur spares a K × K matrix.
        mistakes = np.stack([self._labels[wrong], classes[wrong]], axis=1)
        pairs, counts = np.unique(mistakes, axis=0, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_CONFUSIONS_KEPT]
        return [(int(pairs[i, 0]), int(pairs[i, 1]), int(counts[i])) for i in commonest]
