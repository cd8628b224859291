"""`label --input`: drawing check rows from a new batch, for `monitor`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fisher_da_tf.commands.steps import asking
from fisher_da_tf.commands.steps.answers import read_target_labels
from fisher_da_tf.commands.steps.showing import labelled_sources
from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.asking.page import Questionnaire
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import MAX_QUESTIONS, command, free_answers
from fisher_da_tf.serving.classifier import Classifier


def label_batch(
    classifier: Classifier,
    spec: str,
    reading: Reading,
    output: str,
    *,
    flags: Mapping[str, object],
    check: int,
    target_labels: str = "",
    min_accuracy: float | None = None,
) -> asking.Questions:
    """Writes questions about a random sample of a batch, without running the model.

    Args:
        classifier: The model, whose classes are on offer.
        spec: The batch, as `--input` gives it.
        reading: How to read it.
        output: The CSV file. By default, a new one in the run's folder, or else in the working one.
        flags: Those that named the model and said how to read, for the next command.
        check: How many rows to draw.
        target_labels: Earlier answers about this batch, which are kept.
        min_accuracy: The user's bar, for the next command.
    """
    if not 0 < check <= MAX_QUESTIONS:
        raise UserError(f"With --input, --check must be from 1 to {MAX_QUESTIONS:,}.")
    run = RunFolder(str(flags["workdir"])) if "workdir" in flags else None
    table = Path(output or free_answers(run.path if run else Path())).expanduser()
    flags = {**flags, "input": spec, **({"min_accuracy": min_accuracy} if min_accuracy else {})}
    asking.check_outputs(table, [spec], {**flags, "check": check})
    batch, _ = classifier.read(spec, reading)
    names = classifier.class_names
    earlier: list[Answer] = []
    if target_labels:
        path = Path(target_labels).expanduser()
        unknown = classifier.unknown_name or ""
        earlier = read_target_labels(path, batch, classifier.reading(reading), names, unknown)

    offered = asking.distinct_rows(batch.ids, content_keys(batch))
    offered = offered[~np.isin(offered, [answer.row for answer in earlier])]
    rows = np.random.default_rng(len(earlier)).permutation(offered)[:check]
    answers = [*earlier, *asking.blank_answers(batch, batch.ids, rows, "check")]
    asked = asking.to_ask(answers, len(earlier))
    if not asked:
        raise UserError(f"Every example of {spec} has been asked about already.")
    questionnaire = Questionnaire(
        run=Path(str(flags.get("workdir") or flags["export_dir"])).expanduser().resolve(),
        file_name=table.name,
        command=command("monitor", {**flags, "target_labels": table, "output": table.parent}),
        command_title="Measure with them",
        class_names=names,
        answers=answers,
        asked=asked,
        suggestions={},
    )
    about = classifier.runtime.about
    sources = labelled_sources(run.read_config(), about) if run and run.config.is_file() else []
    return asking.ask(table, questionnaire, len(earlier), [batch], sources)
