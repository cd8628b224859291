"""A teacher that first sets the examples of unknown classes aside."""

import numpy as np

from fisher_da_tf.data.examples import Examples
from fisher_da_tf.teachers.teacher import Lesson, Teacher
from fisher_da_tf.teachers.unknown.finding import find_unknowns


class Screened(Teacher):
    """Has `teacher` label the examples that seem to be of the source's classes, and no others."""

    def __init__(self, teacher: Teacher) -> None:
        self.teacher = teacher
        self.least_per_class = teacher.least_per_class

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        unknown = find_unknowns(source.arrays, source.labels, target.arrays).called_unknown
        rows = np.flatnonzero(~unknown)
        lesson = self.teacher.checked_label(source, target.take(rows), num_classes)
        soft_labels = np.zeros((len(target), num_classes), "float32")
        weights = np.zeros(len(target), "float32")
        soft_labels[rows], weights[rows] = lesson.soft_labels, lesson.row_weights
        unknown[rows] = lesson.unknown_rows
        return Lesson(soft_labels, weights, unknown)
