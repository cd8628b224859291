"""Reading a task, and putting the target's labels out of training's reach."""

import numpy as np

from fisher_da_tf.data.classes import match_classes, source_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.evaluation.truth import Truth


def read_task(
    source: str, target: str, *, label_column: str, skip_unreadable: bool
) -> tuple[Task, Truth | None]:
    """Returns the task and, apart, what its target's labels say, if it has any to score by."""
    sources, source_labels = read_domain(
        source, label_column=label_column, skip_unreadable=skip_unreadable
    )
    source_classes(
        source_labels, sources.name
    )  # Its faults come before a long wait for the target.
    targets, target_labels = read_domain(
        target, label_column=label_column, skip_unreadable=skip_unreadable, columns=sources.columns
    )
    return split_off_truth(sources, source_labels, targets, target_labels)


def split_off_truth(
    source: Domain, source_labels: Labels | None, target: Domain, target_labels: Labels | None
) -> tuple[Task, Truth | None]:
    """Does the same for domains that are already read."""
    class_names, source_ids = source_classes(source_labels, source.name)
    task = Task.of(source, source_ids, class_names, target)
    if target_labels is None:
        return task, None
    ids = match_classes(target_labels, class_names, source_labels)[np.argsort(task.input_order)]
    return task, Truth(ids, len(class_names)) if (ids >= 0).any() else None
