"""Teachers that learn from the few target examples that have labels."""

import dataclasses

import numpy as np

from fisher_da_tf.adaptation.committee.teacher import Committee
from fisher_da_tf.adaptation.geometry import membership
from fisher_da_tf.adaptation.guided.guidance import guide
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, lesson_without
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples


class Guided(Teacher):
    """Corrects another teacher by a few target labels, as far as cross-validation bears them out.

    Args:
        teacher: The one to correct, which sees no target label. The committee by default.

    Example:

    >>> y = np.arange(90) % 3
    >>> x = np.eye(3, 12)[y] + np.random.default_rng(0).normal(0, 0.1, (90, 12))
    >>> few = np.where(np.arange(90) < 12, y, -1)
    >>> lesson = Guided().teach((x[y < 2], y[y < 2]), x, target_labels=few)
    >>> bool((lesson.soft_labels.argmax(axis=1) == y).all())  # The source lacks class 2.
    True
    """

    def __init__(self, teacher: Teacher | None = None) -> None:
        self.teacher = teacher or Committee()
        self.least_per_class = self.teacher.least_per_class

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        if (of_no_class := target.labels == NO_CLASS).any() and not of_no_class.all():
            return lesson_without(of_no_class, self, source, target, num_classes)
        blind = dataclasses.replace(target, labels=np.full(len(target), UNLABELLED))
        lesson = self.teacher.checked_label(source, blind, num_classes)
        if not (is_taught := target.labels >= 0).any():
            return lesson
        unguided = np.asarray(lesson.pseudo_labels, "float32")
        labels = guide(source.arrays, source.labels, target.arrays, target.labels, unguided).labels
        if not (unknown := lesson.unknown_rows & ~is_taught).any():
            return Lesson(labels)
        return Lesson(labels, (~unknown).astype("float32"), unknown)


class Given(Teacher):
    """Teaches the target's own labels, and nothing about the examples without one."""

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        is_taught, of_no_class = target.labels >= 0, target.labels == NO_CLASS
        labels = membership(np.maximum(target.labels, 0), num_classes).toarray()
        unknown = None if of_no_class.all() else of_no_class
        return Lesson(labels, is_taught.astype("float32"), unknown)
