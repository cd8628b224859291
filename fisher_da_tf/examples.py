"""Examples and their pseudo-labels: the plain values that pass between adaptation and training."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fisher_da_tf.row_file import RowFile
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows

# Two marks beside the class numbers.
UNLABELLED = -1  # Nobody has said what the example is.
NO_CLASS = -2  # It is of none of the source's classes.


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """N examples of one domain, as `Teacher.label` gets them.

    Args:
        domain: `"source"` or `"target"`.
        arrays: What an encoder stored for each example. A teacher gets vectors [N, D].
        labels: [N], class numbers, -1 for an example without a label, or -2 for one that is of
            none of the classes. A target has those of its teach rows alone.
        keys: [N]. Equal examples have equal keys.
        kept_out: [N], true for a target's check rows, which nothing adapts to. None by default.

    Example:

    >>> source = fda.Examples("source", np.eye(3), np.array([0, 1, 1]), np.arange(3))
    >>> source.take(source.labels == 1).arrays
    array([[0., 1., 0.],
           [0., 0., 1.]])
    """

    domain: str
    arrays: np.ndarray
    labels: np.ndarray
    keys: np.ndarray
    kept_out: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        """Returns some of the examples.

        Args:
            rows: Their indices, or a mask [N].
        """
        return self.take_as(self.arrays[rows], rows)

    def take_as(self, arrays: np.ndarray, rows: np.ndarray) -> "Examples":
        """Returns some of the examples with other arrays."""
        kept_out = None if self.kept_out is None else self.kept_out[rows]
        return Examples(self.domain, arrays, self.labels[rows], self.keys[rows], kept_out)

    def not_kept_out(self, rows: np.ndarray) -> np.ndarray:
        """Returns those of the indices `rows` that are not kept out, or all if that leaves none."""
        if self.kept_out is None or self.kept_out[rows].all():
            return rows
        return rows[~self.kept_out[rows]]


# Turns some rows of stored examples into examples that are vectors.
Reader: TypeAlias = Callable[[Examples, np.ndarray], Examples]


class Vectors:
    """A sample of the source as vectors, and a target that is read as vectors part by part.

    Args:
        source: As an encoder stored it.
        source_rows: Those to sample from, in an order that owes nothing to their classes.
        target: As an encoder stored it, in such an order too.
        read: Gives the vectors of some stored rows.
    """

    def __init__(
        self,
        source: Examples,
        source_rows: np.ndarray,
        target: Examples,
        read: Reader = Examples.take,
    ) -> None:
        sample = stratified_rows(source.labels[source_rows], SAMPLE_SIZE, LEAST_PER_CLASS)
        self.source = read(source, source_rows[sample])
        self.target_labels = target.labels
        self._target = target
        self._read = read

    def target(self, rows: np.ndarray) -> Examples:
        """Returns some rows of the target."""
        return self._read(self._target, rows)

    def target_sample(self) -> Examples:
        """Returns the first rows of the target, which are a random sample of it."""
        return self.target(np.arange(min(len(self._target), SAMPLE_SIZE)))


class PseudoLabels(NamedTuple):
    """What a stage trains on for N target examples.

    Attributes:
        values: [N, K], soft labels times their weights. On disk if that is large.
        rows: The examples to train on, if some are left out.
        class_shares: [K], the target's estimated class priors, unless nothing is labelled.
    """

    values: np.ndarray | RowFile
    rows: np.ndarray | None = None
    class_shares: np.ndarray | None = None


def class_weights(class_shares: np.ndarray, source_labels: np.ndarray) -> np.ndarray:
    """Returns [K], the target's `class_shares` over the source's."""
    counts = np.bincount(source_labels, minlength=len(class_shares))
    return class_shares / (np.maximum(counts, 1) / len(source_labels))
