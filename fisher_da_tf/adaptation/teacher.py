"""The base class of pseudo-labellers, and the pseudo-labels that one returns."""

import dataclasses
import functools

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples, Vectors, class_weights
from fisher_da_tf.sampling import target_parts


@dataclasses.dataclass(frozen=True, eq=False)
class Lesson:
    """A teacher's pseudo-labels for N target examples.

    Args:
        soft_labels: [N, K], each example's class probabilities.
        weights: [N], how much each example's label counts, from 0 to 1. All 1 by default.
        unknown: [N], true for examples of none of the classes, which a run leaves out of its
            batches. None by default.

    Example:

    >>> lesson = fda.Lesson(np.array([[1.0, 0.0], [0.5, 0.5]]), weights=np.array([1.0, 0.0]))
    >>> lesson.class_shares
    array([1., 0.])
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

    def class_weights(self, source_labels: np.ndarray) -> np.ndarray:
        """Returns [K], each class's share of the target over its share of the source.

        Args:
            source_labels: [Ns], the source's class numbers.
        """
        return class_weights(self.class_shares, source_labels)


class Teacher:
    """A pseudo-labeller: it gives the target soft labels. A subclass writes `label`.

    Example:

    >>> class NearestMean(fda.Teacher):
    ...     def label(self, source, target, num_classes):
    ...         means = [source.arrays[source.labels == k].mean(0) for k in range(num_classes)]
    ...         distances = np.linalg.norm(target.arrays[:, None] - means, axis=2)
    ...         return fda.Lesson(np.eye(num_classes)[distances.argmin(axis=1)])
    >>> NearestMean().teach(([[0.0], [4.0]], [0, 1]), [[3.0]]).soft_labels
    array([[0., 1.]], dtype=float32)
    """

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        """Labels one part of the target. The same arguments must give the same result.

        Args:
            source: About 5,000 vectors at most, with their class numbers.
            target: As many vectors at most.
            num_classes: K.

        Returns:
            The pseudo-labels for `target`.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define `label(source, target, num_classes)`."
        )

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

        Returns:
            The pseudo-labels for `target`, in its order.
        """
        x = np.asarray(source[0], "float32")
        y = np.asarray(source[1])
        target = np.asarray(target, "float32")
        _check_vectors(x, y, target)
        labels = _checked_target_labels(target_labels, len(target))
        highest = int(max(y.max(), labels.max()))
        num_classes = num_classes or highest + 1
        if highest >= num_classes:
            raise ValueError(f"Labels must be below {num_classes=}. Received: {highest}")

        # A large target is labelled in parts, each of which must be a fair sample of it.
        rng = np.random.default_rng(0)
        source_order = rng.permutation(len(x))
        order = rng.permutation(len(target))
        vectors = Vectors(
            Examples("source", x, y.astype("int32"), np.arange(len(x))),
            source_order,
            Examples("target", target[order], labels[order], order),
        )
        soft_labels = np.empty((len(target), num_classes), "float32")
        weights = np.empty(len(target), "float32")
        unknown = np.empty(len(target), bool)
        for rows, count in target_parts(vectors.target_labels != UNLABELLED):
            lesson = checked_lesson(self, vectors.source, vectors.target(rows), num_classes)
            places = order[rows[:count]]
            soft_labels[places] = lesson.soft_labels[:count]
            weights[places] = lesson.row_weights[:count]
            unknown[places] = lesson.unknown_rows[:count]
        return Lesson(soft_labels, weights, unknown)


def checked_lesson(
    teacher: Teacher, source: Examples, target: Examples, num_classes: int
) -> Lesson:
    """Calls `teacher.label`, and refuses a result that cannot be trained on."""
    lesson = teacher.label(source, target, num_classes)
    method = f"{type(teacher).__name__}.label"
    shape = (len(target), num_classes)
    found = np.shape(lesson.soft_labels) if isinstance(lesson, Lesson) else type(lesson).__name__
    if found != shape or np.shape(lesson.row_weights) != shape[:1]:
        raise UserError(
            f"{method} must return a Lesson with soft labels of shape {shape}, and any weights of "
            f"shape {shape[:1]}. Received: {found}"
        )
    if np.shape(lesson.unknown_rows) != shape[:1] or np.all(lesson.unknown_rows):
        raise UserError(
            f"{method} must mark `unknown` in an array of shape {shape[:1]}, and leave at least "
            "one example to train on."
        )
    if not np.all(np.isfinite(lesson.pseudo_labels) & np.greater_equal(lesson.pseudo_labels, 0)):
        raise UserError(f"{method} must return finite soft labels and weights of at least 0.")
    return lesson


def spread_lesson(lesson: Lesson, rows: np.ndarray, size: int) -> Lesson:
    """Turns a lesson for some `rows` into one for `size` examples, with the others as unknown."""
    if len(rows) == size:
        return lesson
    soft_labels = np.zeros((size, np.shape(lesson.soft_labels)[1]), "float32")
    weights = np.zeros(size, "float32")
    unknown = np.ones(size, bool)
    soft_labels[rows] = lesson.soft_labels
    weights[rows] = lesson.row_weights
    unknown[rows] = lesson.unknown_rows
    return Lesson(soft_labels, weights, unknown)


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
