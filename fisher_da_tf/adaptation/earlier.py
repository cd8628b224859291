"""A finished model as the teacher of another."""

from collections.abc import Callable

import numpy as np

from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.examples import Examples


class Earlier(Teacher):
    """Repeats a model's soft answers for the target, which it knows by their keys.

    Args:
        keys: [N], those of the whole target.
        answer: Gives the class probabilities of some of its rows.
        withheld: [N], true for the rows that must not be trained on.
    """

    reads_vectors = False

    def __init__(
        self, keys: np.ndarray, answer: Callable[[np.ndarray], np.ndarray], withheld: np.ndarray
    ) -> None:
        self._order = np.argsort(keys)
        self._keys = keys[self._order]
        self._answer = answer
        self._withheld = withheld

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        rows = self._order[np.searchsorted(self._keys, target.keys)]
        labels, taught = np.array(self._answer(rows), "float32"), np.flatnonzero(target.labels >= 0)
        labels[taught] = 0
        labels[taught, target.labels[taught]] = 1
        withheld = self._withheld[rows] & (target.labels < 0)
        return Lesson(labels, (~withheld).astype("float32"), None if withheld.all() else withheld)
