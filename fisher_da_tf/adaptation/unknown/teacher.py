"""A teacher that first sets the examples of unknown classes aside."""

import numpy as np

from fisher_da_tf.adaptation.guided.unknowns import guide_unknowns
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, lesson_without
from fisher_da_tf.adaptation.unknown.finding import Unknowns, find_unknowns
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples


class Screened(Teacher):
    """Has `teacher` label the examples that seem to be of the source's classes, and no others."""

    def __init__(self, teacher: Teacher) -> None:
        self.teacher = teacher
        self.least_per_class = teacher.least_per_class

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        unknown = screen(source.arrays, source.labels, target.arrays, target.labels).called_unknown
        return lesson_without(unknown, self.teacher, source, target, num_classes)


def screen(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, taught: np.ndarray
) -> Unknowns:
    """Does what `find_unknowns` does, and corrects it by the target's `taught` labels [N]."""
    found = find_unknowns(source, source_labels, target)
    if (taught == UNLABELLED).all():
        return found
    guided = guide_unknowns(target, taught, found.if_expected)
    return Unknowns(guided, 1.0 if (taught == NO_CLASS).any() else found.presence)
