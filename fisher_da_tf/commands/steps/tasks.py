"""Reading a task, and putting all target labels but the taught ones out of training's reach."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.commands.steps.describing import describe
from fisher_da_tf.commands.steps.sources import (
    Source,
    check_summaries,
    class_numbers,
    matched,
    read_sources,
)
from fisher_da_tf.data.classes import check_unknown_name, match_classes, source_classes
from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.readers.answers import NONE_OF_THESE, Answer, read_answers
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.runs import parsers


@dataclasses.dataclass(frozen=True, eq=False)
class Inputs:
    """All that a run reads. Training gets the task alone.

    Attributes:
        sources: Those of the task, as they were read.
        truth: What the target's own labels say, if it has any to score by.
        description: What was read, in a few lines.
        answers: The rows of `--target_labels`.
        checks: Those among them that only measure, if there are any.
    """

    task: Task
    sources: Sequence[Source]
    truth: Truth | None
    description: Sequence[str] = ()
    answers: Sequence[Answer] = ()
    checks: Checks | None = None

    def with_answers(self, answers: Sequence[Answer]) -> "Inputs":
        """Puts the `teach` rows into the task, and keeps the `check` rows apart."""
        ids = {NONE_OF_THESE: NO_CLASS, "": UNLABELLED}
        ids |= {name: index for index, name in enumerate(self.task.class_names)}
        rows = np.array([answer.row for answer in answers], int)
        labels = np.array([ids[answer.label] for answer in answers], int)
        teaches = np.array([answer.use == "teach" for answer in answers], bool)
        taught = np.full(len(self.task.target), UNLABELLED)
        taught[rows[teaches]] = labels[teaches]
        task = self.task.with_taught(taught) if (taught != UNLABELLED).any() else self.task
        truth = self.truth and self.truth.take(self.task.input_order[np.argsort(task.input_order)])
        checks = (
            None if teaches.all() else Checks(task.input_order[rows[~teaches]], labels[~teaches])
        )
        return Inputs(task, self.sources, truth, self.description, answers, checks)


def read_inputs(
    source: str,
    target: str,
    *,
    target_labels: str = "",
    new_classes: Sequence[str] = (),
    unknown: str = "",
    reading: Reading,
    screens: bool,
) -> Inputs:
    """Reads what the settings of the same names give."""
    sources = read_sources(parsers.paths(source), reading)
    check_summaries(sources, reading, screens)
    if len(sources) == 1:  # Its faults come before a long wait for the target.
        source_classes([sources[0].labels])
    domain, labels = read_domain(target, matched(reading, sources, screens))
    inputs = split_off_truth(sources, domain, labels, new_classes, screens)
    check_unknown_name(unknown, inputs.task.class_names)
    if not target_labels:
        return inputs
    path = Path(target_labels).expanduser()
    answers = read_answers(path, domain, inputs.task.class_names, unknown)
    if not any(answer.label for answer in answers):
        raise UserError(
            f"{target_labels} has no answers yet. Fill in its label column, or answer in the page "
            "beside it, and put the file that the page saves in its place."
        )
    inputs = inputs.with_answers(answers)
    task = inputs.task
    if untaught := np.setdiff1d(np.flatnonzero(task.source_counts == 0), task.taught).tolist():
        raise UserError(
            f"--new_classes has {task.class_names[untaught[0]]!r}, but no teach row of "
            f"{target_labels} does. Label an example of it to teach with. Or leave it out, and "
            f"write {NONE_OF_THESE!r} in its check rows."
        )
    return inputs


def split_off_truth(
    sources: Sequence[Source],
    target: Domain,
    target_labels: Labels | None,
    new_classes: Sequence[str] = (),
    screens: bool = False,
) -> Inputs:
    """Does the same for domains that are already read, and have no answers."""
    found, ids = source_classes([source.labels for source in sources])
    # An earlier run's classes keep their numbers, on which the users of its export rely.
    earlier = [name for x in sources if x.run for name in x.run[1].class_names if name in found]
    class_names = [*dict.fromkeys([*earlier, *found, *map(tidy_name, new_classes)])]
    places = {name: index for index, name in enumerate(class_names)}
    ids = np.array([places[name] for name in found], "int32")[ids]
    task = Task.of([source.domain for source in sources], ids, class_names, target, screens)
    read = describe(sources, task, target_labels)
    if target_labels is None:
        return Inputs(task, sources, None, read)
    ids = match_classes(target_labels, class_names, class_numbers(sources))
    truth = Truth(ids[np.argsort(task.input_order)], len(class_names))
    return Inputs(task, sources, truth if (ids >= 0).any() else None, read)
