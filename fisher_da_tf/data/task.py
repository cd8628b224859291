"""Labelled sources, and a target of whose labels only those that a user taught are in reach."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.screening import Screening, refuse_missing
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.sampling import SAMPLE_SIZE


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """All that training may know of the data.

    Examples are ordered by their content. The order in which they were given follows their
    folders or a list, and so could carry the target's labels into training.

    Attributes:
        class_names: The sources' classes, and then any that only `taught` shows.
        taught: [N], the answer of each `teach` row, and `UNLABELLED` for all other examples.
        input_order: [N], the row of `target` for each example in the order it was given.
    """

    source: Sources
    source_keys: np.ndarray
    source_labels: np.ndarray
    class_names: tuple[str, ...]
    target: Domain
    target_keys: np.ndarray
    taught: np.ndarray
    input_order: np.ndarray

    @classmethod
    def of(
        cls,
        sources: Sequence[Domain],
        labels: np.ndarray,
        class_names: Sequence[str],
        target: Domain,
        screens: bool = False,
    ) -> "Task":
        """Orders domains of one kind by their content. `labels` are the sources', end to end.

        If it `screens` a table, its idle columns and missing values are dealt with.
        """
        for source in sources:
            _check_alike(source, target)
        keys, target_keys = np.concatenate([*map(content_keys, sources)]), content_keys(target)
        screening, order, target_order = None, keys, target_keys
        if screens and target.is_vectors:
            screening = Screening.of(sources, target)
            sources, target = [*map(screening.cleaned, sources)], screening.cleaned(target)
            order = np.concatenate([*map(screening.shuffling_keys, sources)])
            target_order = screening.shuffling_keys(target)
        for domain in (*sources, target):
            refuse_missing(
                domain, "Fill them in, or use --backbone=mlp --screen_columns, which does."
            )
        given = cls(
            *(
                Sources.of(sources, screening),
                keys,
                labels,
                tuple(class_names),
                target,
                target_keys,
            ),
            *(np.full(len(target), UNLABELLED, "int32"), np.arange(len(target))),
        )
        return given.with_source_rows(np.lexsort((keys, labels, order)))._reordered(
            np.lexsort((target_keys, target_order))
        )

    @property
    def is_taught(self) -> bool:
        """Whether any target example has a label."""
        return bool((self.taught != UNLABELLED).any())

    @property
    def source_counts(self) -> np.ndarray:
        """[K], each class's source examples."""
        return np.bincount(self.source_labels, minlength=len(self.class_names))

    def fingerprint(self) -> str:
        """Returns a digest of the examples, the labels in reach and the class names."""
        arrays = [self.source_keys, self.source_labels.astype("<i4"), self.target_keys]
        arrays += [self.taught.astype("<i4")] if self.is_taught else []
        if len(self.source.domains) > 1:  # Which examples belong together, in any order given.
            _, firsts, origins = np.unique(self.source.origins, True, True)
            arrays.append(firsts[origins].astype("<i4"))
        parts = [repr(self.class_names).encode(), *(array.tobytes() for array in arrays)]
        return hashlib.sha256(b"\n".join(parts)).hexdigest()

    def with_taught(self, labels: np.ndarray) -> "Task":
        """Returns the task with `labels` [N], in the order that the target was given in.

        A run is judged by the first rows of a large target, so taught ones move up to the end of
        those. They take no more than half, which leaves the very first a random sample.
        """
        taught = labels[np.argsort(self.input_order)].astype("int32")
        moved = np.flatnonzero(taught != UNLABELLED)[: SAMPLE_SIZE // 2]
        order = np.arange(len(taught))
        if len(taught) > SAMPLE_SIZE:
            order = np.insert(np.delete(order, moved), SAMPLE_SIZE - len(moved), moved)
        return dataclasses.replace(self, taught=taught)._reordered(order)

    def with_source_rows(self, rows: np.ndarray) -> "Task":
        """Returns the task with some of its source examples."""
        return dataclasses.replace(
            self,
            source=self.source.take(rows),
            source_keys=self.source_keys[rows],
            source_labels=self.source_labels[rows],
        )

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Task":
        """Returns some rows of each domain."""
        return dataclasses.replace(
            self.with_source_rows(source_rows),
            target=self.target.take(target_rows),
            target_keys=self.target_keys[target_rows],
            taught=self.taught[target_rows],
            input_order=np.arange(len(target_rows)),
        )

    def _reordered(self, target_rows: np.ndarray) -> "Task":
        moved = self.subset(np.arange(len(self.source)), target_rows)
        return dataclasses.replace(moved, input_order=np.argsort(target_rows)[self.input_order])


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
