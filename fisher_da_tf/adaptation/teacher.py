"""What a teacher is, and what it gives."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows

_MOST_GUESTS = 1000  # Taught rows that join a part. With more, it has enough of its own.

# Turns some rows of stored examples into examples that are vectors.
Pool = Callable[[Examples, np.ndarray], Examples]


@dataclasses.dataclass(frozen=True, eq=False)
class Lesson:
    """What a teacher says of N target examples, without their true labels.

    Attributes:
        soft_labels: [N, K], each example's class probabilities.
        weights: [N], how much each example's label counts, from 0 to 1. All 1 by default.
        unknown: [N], true for examples of none of the classes, which a run leaves out of its
            batches. None by default.
    """

    soft_labels: np.ndarray
    weights: np.ndarray | None = None
    unknown: np.ndarray | None = None

    @property
    def row_weights(self) -> np.ndarray:
        """[N], `weights` with its default filled in."""
        return np.ones(len(self.soft_labels), "float32") if self.weights is None else self.weights

    @property
    def unknown_rows(self) -> np.ndarray:
        """[N], `unknown` with its default filled in."""
        return np.zeros(len(self.soft_labels), bool) if self.unknown is None else self.unknown

    @functools.cached_property
    def pseudo_labels(self) -> np.ndarray:
        """[N, K], the soft labels times their weights, as `pair_domains` takes them."""
        if self.weights is None:
            return self.soft_labels
        return self.soft_labels * self.weights[:, None]

    @functools.cached_property
    def class_shares(self) -> np.ndarray:
        """[K], the estimated share of each class in the target. All 0 if no label counts."""
        mean = self.pseudo_labels.mean(axis=0)
        return mean if self.weights is None else mean / max(self.weights.mean(), 1e-12)

    def first(self, count: int) -> "Lesson":
        """Returns the lesson for the first `count` examples."""
        weights, unknown = (None if x is None else x[:count] for x in (self.weights, self.unknown))
        return Lesson(self.soft_labels[:count], weights, unknown)

    def class_weights(self, source_labels: np.ndarray) -> np.ndarray:
        """Returns [K], each class's share of the target over its share of the source."""
        return class_weights(self.class_shares, source_labels)


def class_weights(class_shares: np.ndarray, source_labels: np.ndarray) -> np.ndarray:
    """Returns [K], the target's `class_shares` over the source's."""
    counts = np.bincount(source_labels, minlength=len(class_shares))
    return class_shares / (np.maximum(counts, 1) / len(source_labels))


class Teacher:
    """The base of all that gives the target its soft labels. A subclass writes `label`.

    Example:

    >>> class NearestMean(Teacher):
    ...     def label(self, source, target, num_classes):
    ...         means = [source.arrays[source.labels == k].mean(0) for k in range(num_classes)]
    ...         distances = np.linalg.norm(target.arrays[:, None] - means, axis=2)
    ...         return Lesson(np.eye(num_classes)[distances.argmin(axis=1)])
    >>> NearestMean().teach(([[0.0], [4.0]], [0, 1]), [[3.0]]).soft_labels
    array([[0., 1.]], dtype=float32)
    """

    least_per_class = LEAST_PER_CLASS  # Of the examples that it sees of a large source.
    reads_vectors = True  # If not, it gets keys and labels alone, and is asked only once.

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        """Labels at most 5,000 target vectors, given about as many of the source's."""
        raise NotImplementedError(
            f"{type(self).__name__} must define `label(source, target, num_classes)`."
        )

    def checked_label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        """Calls `label`, and refuses a lesson of the wrong shape."""
        lesson, shape = self.label(source, target, num_classes), (len(target), num_classes)
        found = (
            np.shape(lesson.soft_labels) if isinstance(lesson, Lesson) else type(lesson).__name__
        )
        if found != shape or np.shape(lesson.row_weights) != shape[:1]:
            raise UserError(
                f"{type(self).__name__}.label must return a Lesson with soft labels of shape "
                f"{shape}, and any weights of shape {shape[:1]}. Received: {found}"
            )
        unknown = lesson.unknown
        if unknown is not None and (np.shape(unknown) != shape[:1] or np.all(unknown)):
            raise UserError(
                f"{type(self).__name__}.label must mark `unknown` in an array of shape "
                f"{shape[:1]}, and leave at least one example to train on."
            )
        return lesson

    def teach(
        self,
        source: tuple[np.ndarray, np.ndarray],
        target: np.ndarray,
        num_classes: int | None = None,
        *,
        target_labels: np.ndarray | None = None,
    ) -> Lesson:
        """Labels a target of any size, in time and memory that grow in proportion.

        Args:
            source: Vectors [Ns, D], such as a backbone's, and their class numbers [Ns].
            target: Vectors [N, D].
            num_classes: K. One more than the highest class number by default.
            target_labels: [N], for `Guided`: a few class numbers, and -1 for all other examples.
        """
        x, y, target = np.asarray(source[0], "float32"), np.asarray(source[1]), np.asarray(target)
        _check_vectors(x, y, target)
        labels = _checked_target_labels(target_labels, len(target))
        highest = int(max(y.max(), labels.max()))
        num_classes = num_classes or highest + 1
        if highest >= num_classes:
            raise ValueError(f"Labels must be below {num_classes=}. Received: {highest}")
        # A large target is labelled in parts, each of which must be a fair sample of it.
        rng = np.random.default_rng(0)
        source_order, order = rng.permutation(len(x)), rng.permutation(len(target))
        sources = Examples("source", x, y.astype("int32"), np.arange(len(x)))
        keys = np.arange(len(target))
        targets = Examples("target", target.astype("float32", copy=False), labels, keys)
        parts = [*lessons_in_parts(self, sources, source_order, targets.take(order), num_classes)]
        soft_labels, weights, unknown = (
            np.concatenate(column)[np.argsort(order)]
            for column in zip(
                *((x.soft_labels, x.row_weights, x.unknown_rows) for x in parts), strict=True
            )
        )
        return Lesson(soft_labels.astype("float32"), weights.astype("float32"), unknown)


def lesson_without(
    unknown: np.ndarray, teacher: Teacher, source: Examples, target: Examples, num_classes: int
) -> Lesson:
    """Has `teacher` label the target but for the rows that the mask `unknown` [N] sets aside."""
    rows, unknown = np.flatnonzero(~unknown), unknown.copy()
    lesson = teacher.checked_label(source, target.take(rows), num_classes)
    soft_labels = np.zeros((len(target), num_classes), "float32")
    weights = np.zeros(len(target), "float32")
    soft_labels[rows], weights[rows] = lesson.soft_labels, lesson.row_weights
    unknown[rows] = lesson.unknown_rows
    return Lesson(soft_labels, weights, unknown)


def lessons_in_parts(
    teacher: Teacher,
    source: Examples,
    source_rows: np.ndarray,
    target: Examples,
    num_classes: int,
    pool: Pool = Examples.take,
) -> Iterator[Lesson]:
    """Has `teacher` label a target part by part, given a sample of `source_rows`.

    Both `source_rows` and the target must be in an order that owes nothing to their classes.
    Each part is joined by the taught rows of the others, so that it learns from them too.
    """
    chosen = stratified_rows(source.labels[source_rows], SAMPLE_SIZE, teacher.least_per_class)
    sample = pool(source, source_rows[chosen])
    taught = np.flatnonzero(target.labels != UNLABELLED)
    for rows in np.array_split(np.arange(len(target)), math.ceil(len(target) / SAMPLE_SIZE)):
        joined = np.append(rows, np.setdiff1d(taught, rows)[:_MOST_GUESTS])
        yield teacher.checked_label(sample, pool(target, joined), num_classes).first(len(rows))


def _checked_target_labels(given: np.ndarray | None, size: int) -> np.ndarray:
    labels = np.full(size, UNLABELLED) if given is None else np.asarray(given)
    if labels.shape != (size,) or labels.dtype.kind not in "iu" or labels.min() < NO_CLASS:
        raise ValueError(
            f"`target_labels` must be {size} class numbers, with -1 for an example without a label "
            f"and -2 for one of no class. Received: {labels.dtype} of shape {labels.shape}"
        )
    return labels.astype("int32")


def _check_vectors(x: np.ndarray, y: np.ndarray, target: np.ndarray) -> None:
    is_shaped = x.ndim == 2 and x.shape[1:] == target.shape[1:] and y.shape == x.shape[:1]
    if not (is_shaped and x.size and target.size):
        raise ValueError(
            "A teacher takes source vectors [Ns, D] with class numbers [Ns], and target vectors "
            f"[N, D]. Received: shapes {x.shape}, {y.shape} and {target.shape}"
        )
    if y.dtype.kind not in "biuf" or not ((y >= 0) & (y == np.floor(y))).all():
        raise ValueError(f"Labels must be class numbers from 0. Received: {np.unique(y)[:5]}")
    if not (np.isfinite(x).all() and np.isfinite(target).all()):
        raise ValueError("A teacher's vectors must be finite. Fill in or remove missing values.")
