"""Reading a run's inputs, with every target label but the teach rows kept away from training."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.commands.steps.answers import (
    class_ids_of,
    read_target_labels,
    warn_if_predictions,
)
from fisher_da_tf.commands.steps.describing import describe, recorded_warnings
from fisher_da_tf.commands.steps.sources import (
    Source,
    check_summaries,
    class_numbers,
    corrected,
    matched,
    read_sources,
)
from fisher_da_tf.data.classes import check_unknown_name, match_classes, source_classes
from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.class_names import read_class_names
from fisher_da_tf.data.readers.options import Preparation, Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.runs import parsers

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Inputs:
    """All that a run reads. Training gets the task alone.

    Attributes:
        task: The examples, the sources' labels, and the labels of the teach rows.
        sources: The task's sources, as they were read.
        truth: The target's own labels, if it has any. They only score the finished run.
        description: What was read, in a few lines.
        warnings: What was left out or changed in reading.
        answers: The rows of `--target_labels`.
        checks: The check rows among them, if there are any.
    """

    task: Task
    sources: Sequence[Source]
    truth: Truth | None
    description: Sequence[str] = ()
    warnings: Sequence[str] = ()
    answers: Sequence[Answer] = ()
    checks: Checks | None = None

    def with_answers(self, answers: Sequence[Answer]) -> "Inputs":
        """Puts the teach rows into the task, and the check rows into `checks`."""
        rows = np.array([answer.row for answer in answers], int)
        labels = class_ids_of(answers, self.task.class_names)
        is_check = np.array([answer.use == "check" for answer in answers], bool)

        taught = np.full(len(self.task.target), UNLABELLED)
        taught[rows[~is_check]] = labels[~is_check]
        task = self.task
        if (taught != UNLABELLED).any():
            task = task.with_taught(taught)

        # `with_taught` may reorder the target, and the truth has to follow.
        truth = self.truth
        if truth is not None:
            truth = truth.take(self.task.input_order[np.argsort(task.input_order)])
        checks = None
        if is_check.any():
            checks = Checks(task.input_order[rows[is_check]], labels[is_check])
            task = task.keeping_out(checks.rows)
        return dataclasses.replace(self, task=task, truth=truth, answers=answers, checks=checks)


def read_inputs(
    source: str,
    target: str,
    *,
    classes: Sequence[str] = (),
    source_labels: str = "",
    target_labels: str = "",
    new_classes: Sequence[str] = (),
    unknown: str = "",
    reading: Reading,
    config_file: str | Path = "",
) -> Inputs:
    """Reads the sources, the target and any answers about it.

    Args:
        source: The setting `--source`.
        target: The setting `--target`.
        classes: The setting `--classes`, which takes the place of the source.
        source_labels: A file of corrections, or "".
        target_labels: An answers file, or "".
        new_classes: Classes that only the answers have.
        unknown: The name for examples of no class, or "".
        reading: How to read the domains.
        config_file: The command's `--config`. If it is an earlier run's, answers without
            fingerprints are checked against the order of that run's target.

    Raises:
        UserError: If an input cannot be read, or does not fit the others.
    """
    with recorded_warnings() as warnings:
        if classes:
            sources = [Source(*read_class_names(classes))]
        else:
            sources = corrected(read_sources(parsers.paths(source), reading), source_labels)
        if source_labels and (classes or all(each.run for each in sources)):
            logger.warning("--source_labels has no effect without the source's own examples.")
        check_summaries(sources, reading)
        if len(sources) == 1:
            source_classes([sources[0].labels])  # Reports its faults before the wait for a target.
        reading = matched(reading, sources)
        domain, labels = read_domain(target, reading)
        if classes and domain.is_vectors:
            raise UserError(f"--classes is for images, and {target} is a table. Give a --source.")
        warn_if_predictions(domain)
        inputs = split_off_truth(sources, domain, labels, new_classes, reading.preparation)
        class_names = inputs.task.class_names
        check_unknown_name(unknown, class_names)
        if target_labels:
            path = Path(target_labels).expanduser()
            answers = read_target_labels(path, domain, reading, class_names, unknown, config_file)
            _check_has_answers(answers, target_labels)
            inputs = inputs.with_answers(answers)
            _check_new_classes_are_taught(inputs.task, target_labels)
    return dataclasses.replace(inputs, warnings=warnings)


def split_off_truth(
    sources: Sequence[Source],
    target: Domain,
    target_labels: Labels | None,
    new_classes: Sequence[str] = (),
    preparation: Preparation = Preparation.NONE,
) -> Inputs:
    """Makes a task of domains that are already read, and keeps the target's labels out of it.

    Args:
        sources: The labelled domains.
        target: The domain to adapt to.
        target_labels: The target's own labels, if it has any.
        new_classes: Classes to add to those of the sources.
        preparation: What becomes of a table's columns.
    """
    source_names, source_ids = source_classes([source.labels for source in sources])
    class_names = _order_classes(sources, source_names, new_classes)
    class_ids = {name: class_id for class_id, name in enumerate(class_names)}
    renumbering = np.array([class_ids[name] for name in source_names], "int32")
    domains = [source.domain for source in sources]
    task = Task.of(domains, renumbering[source_ids], class_names, target, preparation)

    truth = None
    if target_labels is not None:
        target_ids = match_classes(target_labels, class_names, class_numbers(sources))
        if (target_ids >= 0).any():
            truth = Truth(target_ids[np.argsort(task.input_order)], len(class_names))
    return Inputs(task, sources, truth, describe(sources, task, target_labels))


def _order_classes(
    sources: Sequence[Source], source_names: Sequence[str], new_classes: Sequence[str]
) -> list[str]:
    """Puts an earlier run's classes first, as the users of its export rely on their numbers."""
    names = []
    for source in sources:
        if source.run:
            _, summary = source.run
            names += [name for name in summary.class_names if name in source_names]
    names += source_names
    names += [tidy_name(name) for name in new_classes]
    return list(dict.fromkeys(names))


def _check_has_answers(answers: Sequence[Answer], target_labels: str) -> None:
    if not any(answer.label for answer in answers):
        raise UserError(
            f"{target_labels} has no answers yet. Fill in its label column. Or answer in the page "
            "beside it, and replace it with the file that the page saves."
        )


def _check_new_classes_are_taught(task: Task, target_labels: str) -> None:
    for class_id in np.flatnonzero(task.source_counts == 0):
        if class_id not in task.taught:
            raise UserError(
                f"--new_classes has {task.class_names[class_id]!r}, but no teach row of "
                f"{target_labels} does. Label an example of it in a teach row. Or leave the class "
                f"out, and write {NONE_OF_THESE!r} in its check rows."
            )
