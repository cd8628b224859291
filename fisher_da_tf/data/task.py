"""A labelled source and a target whose labels are out of reach."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.errors import UserError


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """All that training may know of the data.

    Examples are ordered by their content. The order in which they were given follows their
    folders or a list, and so could carry the target's labels into training.

    Attributes:
        input_order: [N], the row of `target` for each example in the order it was given.
    """

    source: Domain
    source_keys: np.ndarray
    source_labels: np.ndarray
    class_names: tuple[str, ...]
    target: Domain
    target_keys: np.ndarray
    input_order: np.ndarray

    @classmethod
    def of(
        cls, source: Domain, labels: np.ndarray, class_names: Sequence[str], target: Domain
    ) -> "Task":
        """Orders two domains of one kind by their content."""
        _check_alike(source, target)
        source_keys, target_keys = content_keys(source), content_keys(target)
        order = np.argsort(target_keys, kind="stable")
        given = cls(source, source_keys, labels, tuple(class_names), target, target_keys, order)
        ordered = given.subset(np.lexsort((labels, source_keys)), order)
        return dataclasses.replace(ordered, input_order=np.argsort(order))

    def fingerprint(self) -> str:
        """Returns a digest of the examples, the source's labels and the class names."""
        arrays = (self.source_keys, self.source_labels.astype("<i4"), self.target_keys)
        parts = [repr(self.class_names).encode(), *(array.tobytes() for array in arrays)]
        return hashlib.sha256(b"\n".join(parts)).hexdigest()

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Task":
        """Returns some rows of each domain."""
        return Task(
            self.source.take(source_rows),
            self.source_keys[source_rows],
            self.source_labels[source_rows],
            self.class_names,
            self.target.take(target_rows),
            self.target_keys[target_rows],
            np.arange(len(target_rows)),
        )


def _check_alike(source: Domain, target: Domain) -> None:
    kinds = [
        f"vectors of {domain.array.shape[1]} numbers"
        if domain.array is not None and domain.is_vectors
        else "images"
        for domain in (source, target)
    ]
    if kinds[0] != kinds[1]:
        raise UserError(
            f"{source.name} holds {kinds[0]}, but {target.name} holds {kinds[1]}. "
            "--source and --target must hold the same kind of data."
        )
