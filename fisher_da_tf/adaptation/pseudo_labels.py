"""Labelling a target of any size part by part, in bounded memory."""

from collections.abc import Callable

import numpy as np

from fisher_da_tf.adaptation.teacher import Lesson
from fisher_da_tf.examples import UNLABELLED, PseudoLabels
from fisher_da_tf.row_file import RowFile
from fisher_da_tf.sampling import target_parts

_CELLS_IN_MEMORY = 2**24  # Rows times classes.


def label_in_parts(
    label: Callable[[np.ndarray], Lesson], taught: np.ndarray, num_classes: int
) -> PseudoLabels:
    """Joins the pseudo-labels of a target's parts.

    Args:
        label: Labels some rows of the target.
        taught: [N], the labels of its teach rows, and `UNLABELLED` elsewhere.
        num_classes: K.
    """
    size = len(taught)
    values: RowFile | list[np.ndarray] = []
    if size * num_classes > _CELLS_IN_MEMORY:
        values = RowFile(num_classes)
    class_sums = np.zeros(num_classes, "float32")
    total_weight = 0.0
    unknown = np.zeros(size, bool)
    for rows, count in target_parts(taught != UNLABELLED):
        lesson = label(rows)
        part = np.asarray(lesson.pseudo_labels[:count], "float32")
        values.append(part)
        class_sums += part.sum(axis=0)
        total_weight += float(np.sum(lesson.row_weights[:count]))
        unknown[rows[:count]] = lesson.unknown_rows[:count]
        del lesson, part  # With many classes they are large, and the next are yet to be made.
    return PseudoLabels(
        values if isinstance(values, RowFile) else np.concatenate(values),
        np.flatnonzero(~unknown) if unknown.any() and not unknown.all() else None,
        class_sums / max(total_weight, 1e-12),
    )
