"""The teacher that learns from the few target examples that have labels."""

import dataclasses

import numpy as np

from fisher_da_tf.adaptation.committee import Committee
from fisher_da_tf.adaptation.guided.guidance import Guidance, guide
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, checked_lesson, spread_lesson
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples


class Guided(Teacher):
    """A semi-supervised teacher: it corrects another one by a few target labels.

    Args:
        teacher: The one to correct, which sees no target label. The committee by default.

    Example:

    >>> y = np.arange(90) % 3
    >>> x = np.eye(3, 12)[y] + np.random.default_rng(0).normal(0, 0.1, (90, 12))
    >>> few = np.where(np.arange(90) < 12, y, -1)
    >>> lesson = fda.Guided().teach((x[y < 2], y[y < 2]), x, target_labels=few)
    >>> bool((lesson.soft_labels.argmax(axis=1) == y).all())  # The source lacks class 2.
    True
    """

    def __init__(self, teacher: Teacher | None = None) -> None:
        self.teacher = teacher or Committee()

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        rows = rows_of_a_class(target)
        known = target.take(rows)
        lesson = checked_lesson(self.teacher, source, unlabelled(known), num_classes)
        if (known.labels >= 0).any():
            guidance = guide(source, known, lesson.pseudo_labels)
            lesson = corrected_lesson(lesson, guidance, known.labels)
        return spread_lesson(lesson, rows, len(target))


def rows_of_a_class(target: Examples) -> np.ndarray:
    """Returns the rows that are not labelled as of no class, or all if that leaves none."""
    of_no_class = target.labels == NO_CLASS
    return np.flatnonzero(~of_no_class | of_no_class.all())


def unlabelled(target: Examples) -> Examples:
    """Returns the same examples without their labels."""
    return dataclasses.replace(target, labels=np.full(len(target), UNLABELLED))


def corrected_lesson(lesson: Lesson, guidance: Guidance, labels: np.ndarray) -> Lesson:
    """Returns the guided labels, without the unlabelled rows that `lesson` calls unknown."""
    unknown = lesson.unknown_rows & (labels < 0)
    if not unknown.any():
        return Lesson(guidance.labels)
    return Lesson(guidance.labels, (~unknown).astype("float32"), unknown)
