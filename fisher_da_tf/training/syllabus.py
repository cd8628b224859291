"""A whole target's lessons, in the form that a stage trains on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.teacher import Lesson
from fisher_da_tf.row_file import RowFile

_CELLS_IN_MEMORY = 2**24  # Rows times classes.


class Syllabus(NamedTuple):
    """What N target examples are taught.

    Attributes:
        pseudo_labels: [N, K], on disk if it is large.
        rows: The examples to train on, if some are of no class.
        class_shares: [K], unless nothing is taught.
    """

    pseudo_labels: np.ndarray | RowFile
    rows: np.ndarray | None = None
    class_shares: np.ndarray | None = None

    @classmethod
    def of(cls, lessons: Iterable[Lesson], size: int, num_classes: int) -> "Syllabus":
        """Joins the lessons for the parts of a target of `size` examples."""
        file = RowFile(num_classes) if size * num_classes > _CELLS_IN_MEMORY else None
        parts: list[np.ndarray] = []
        weights, unknown = [], []
        for lesson in lessons:
            (file.extend if file else parts.append)(np.asarray(lesson.pseudo_labels, "float32"))
            weights.append(lesson.row_weights)
            unknown.append(lesson.unknown_rows)
            del lesson  # With many classes it is large, and the next is yet to be drawn.
        labels = file or np.concatenate(parts)
        mean = labels.mean() if isinstance(labels, RowFile) else labels.mean(axis=0)
        known = np.flatnonzero(np.logical_not(np.concatenate(unknown)))
        weight = max(float(np.concatenate(weights).mean()), 1e-12)
        return cls(labels, None if len(known) == size else known, mean / weight)
