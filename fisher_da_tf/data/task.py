"""The labelled sources and the target of one run, in an order that depends on content alone."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain, class_number
from fisher_da_tf.data.images.extraction import refuse_blank
from fisher_da_tf.data.images.survey import with_windows
from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.data.readers.options import Preparation
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.data.tables.preparing import prepare
from fisher_da_tf.data.tables.screening import refuse_missing
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.sampling import SAMPLE_SIZE


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """All that training may know of the data: M source examples and N target examples.

    Examples are sorted by a hash of their content. The order in which they were given follows
    their folders or a list, and so could leak the target's labels into training.

    Attributes:
        source: The source examples.
        source_keys: [M], their `content_keys`.
        source_labels: [M], their class ids.
        class_names: The sources' classes, and then any that only the target's labels have.
        target: The target examples.
        target_keys: [N], their `content_keys`.
        taught: [N], the target labels that training may use, which are those of the `teach` rows
            of `--target_labels`. All other examples have `UNLABELLED`.
        input_order: [N], the row of `target` for each example in the order it was given.
        kept_out: [N], true for the examples that nothing adapts to, if there are any.
    """

    source: Sources
    source_keys: np.ndarray
    source_labels: np.ndarray
    class_names: tuple[str, ...]
    target: Domain
    target_keys: np.ndarray
    taught: np.ndarray
    input_order: np.ndarray
    kept_out: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        sources: Sequence[Domain],
        labels: np.ndarray,
        class_names: Sequence[str],
        target: Domain,
        preparation: Preparation = Preparation.NONE,
    ) -> "Task":
        """Builds a task without target labels.

        Args:
            sources: The source domains.
            labels: The class ids of their examples, concatenated.
            class_names: The name of each class id.
            target: The target domain.
            preparation: What becomes of a table's columns.

        Raises:
            UserError: If the domains hold different kinds of data, missing values remain, or a
                domain's pictures are blank.
        """
        for source in sources:
            _check_same_kind(source, target)
        keys = [content_keys(domain) for domain in (*sources, target)]
        source_keys = np.concatenate(keys[:-1])
        target_keys = keys[-1]
        sources, target = with_windows(sources, target, keys)

        features = None
        source_sort_keys = source_keys
        target_sort_keys = target_keys
        if preparation is not Preparation.NONE and target.is_vectors:
            prepared = prepare(sources, labels, target, preparation)
            sources, target, features, source_sort_keys, target_sort_keys = prepared
        for domain in (*sources, target):
            refuse_missing(domain, "Fill them in, or start a run with --backbone=mlp, which does.")
            refuse_blank(domain)

        unsorted = cls(
            source=Sources.of(sources, features),
            source_keys=source_keys,
            source_labels=labels,
            class_names=tuple(class_names),
            target=target,
            target_keys=target_keys,
            taught=np.full(len(target), UNLABELLED, "int32"),
            input_order=np.arange(len(target)),
        )
        # `lexsort` sorts by its last key, and breaks ties with the earlier ones.
        source_order = np.lexsort((source_keys, labels, source_sort_keys))
        target_order = np.lexsort((target_keys, target_sort_keys))
        return unsorted.with_source_rows(source_order)._with_target_order(target_order)

    @property
    def is_taught(self) -> bool:
        """Whether any target example has a label for training."""
        return bool((self.taught != UNLABELLED).any())

    @property
    def window(self) -> Window | None:
        """The model's window for deep pictures: the target's, or else the widest of a source."""
        windows = [domain.window for domain in self.source.domains if domain.window]
        return self.target.window or max(windows, key=lambda x: (x.width, x), default=None)

    @property
    def source_counts(self) -> np.ndarray:
        """[K], the number of source examples in each class."""
        return np.bincount(self.source_labels, minlength=len(self.class_names))

    def fingerprint(self) -> str:
        """Returns a hash of the examples, the training labels and the class names.

        Stored runs hold it to recognise their data, so its value must never change.
        """
        arrays = [self.source_keys, self.source_labels.astype("<i4"), self.target_keys]
        if self.is_taught:
            arrays.append(self.taught.astype("<i4"))
        if len(self.source.domains) > 1:
            # Each domain is known by its first example, so the order of the sources has no effect.
            _, first_examples, domain_of = np.unique(
                self.source.origins, return_index=True, return_inverse=True
            )
            arrays.append(first_examples[domain_of].astype("<i4"))
        names = self.class_names
        if self.target.is_vectors and all(map(class_number, names)):
            names = tuple(map(class_number, names))  # 007 and 7 are one class.
        parts = [repr(names).encode()]
        parts += [array.tobytes() for array in arrays]
        return hashlib.sha256(b"\n".join(parts)).hexdigest()

    def with_taught(self, labels: np.ndarray) -> "Task":
        """Returns the task with target labels for training.

        A large target is assessed on its first `SAMPLE_SIZE` rows, so labelled rows move to the
        end of those. They take at most half of them, and the rows before them stay a random sample.

        Args:
            labels: [N], class ids or `UNLABELLED`, in the order that the target was given in.
        """
        taught = labels[np.argsort(self.input_order)].astype("int32")
        order = np.arange(len(taught))
        if len(taught) > SAMPLE_SIZE:
            moved = np.flatnonzero(taught != UNLABELLED)[: SAMPLE_SIZE // 2]
            others = np.delete(order, moved)
            order = np.insert(others, SAMPLE_SIZE - len(moved), moved)
        return dataclasses.replace(self, taught=taught)._with_target_order(order)

    def keeping_out(self, rows: np.ndarray) -> "Task":
        """Returns the task with target rows that are predicted but not adapted to.

        They then show how the model does on new examples. If they are most of the target, too
        little would be left, and none is kept out.
        """
        if 2 * len(rows) > len(self.target):
            return self
        return dataclasses.replace(self, kept_out=np.isin(np.arange(len(self.target)), rows))

    def with_source_rows(self, rows: np.ndarray) -> "Task":
        """Returns the task with only these source examples, in this order."""
        return dataclasses.replace(
            self,
            source=self.source.take(rows),
            source_keys=self.source_keys[rows],
            source_labels=self.source_labels[rows],
        )

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Task":
        """Returns the task with only these rows of each domain."""
        return dataclasses.replace(
            self.with_source_rows(source_rows),
            target=self.target.take(target_rows),
            target_keys=self.target_keys[target_rows],
            taught=self.taught[target_rows],
            input_order=np.arange(len(target_rows)),
            kept_out=None if self.kept_out is None else self.kept_out[target_rows],
        )

    def _with_target_order(self, order: np.ndarray) -> "Task":
        """Permutes the target, and keeps track of the order that it was given in."""
        permuted = self.subset(np.arange(len(self.source)), order)
        new_rows = np.argsort(order)
        return dataclasses.replace(permuted, input_order=new_rows[self.input_order])


def _check_same_kind(source: Domain, target: Domain) -> None:
    if _kind(source) != _kind(target):
        raise UserError(
            f"{source.name} holds {_kind(source)}, but {target.name} holds {_kind(target)}. "
            "--source and --target must hold the same kind of data."
        )
    if source.types.keys() != target.types.keys():
        raise UserError(
            f"Only one of {source.name} and {target.name} has columns of text. Give both as tables."
        )


def _kind(domain: Domain) -> str:
    if not domain.is_vectors:
        return "images"
    width = len(domain.columns) if domain.columns else domain.vectors.shape[1]
    return f"a table of {width} feature columns"
