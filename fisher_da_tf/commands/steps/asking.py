"""What every round of `label` writes: a file of questions, and the page that fills it in."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.commands import outputs
from fisher_da_tf.commands.steps.showing import Labelled
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.extraction import class_pictures, load_pixels
from fisher_da_tf.data.readers.answers import Answer, write_answers
from fisher_da_tf.data.readers.fingerprints import fingerprints
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.asking.page import Questionnaire, write_page
from fisher_da_tf.report.asking.typical import typical_values
from fisher_da_tf.runs.shell import command, free_answers


@dataclasses.dataclass(frozen=True)
class Questions:
    """What `label` wrote.

    Attributes:
        table: The CSV file to fill in.
        page: The HTML page that fills it in.
        teach: The number of new teach rows.
        check: The number of new check rows.
        kept: The number of rows from earlier rounds.
        next_command: The shell command that uses the answers.
    """

    table: Path
    page: Path
    teach: int
    check: int
    kept: int
    next_command: str


def check_outputs(
    table: Path, inputs: Iterable[str], flags: Mapping[str, object], may_keep: bool = True
) -> None:
    """Refuses a table, or a page beside it, that would lose something.

    `may_keep` says whether these `flags` of `label` go with `--target_labels`.
    """
    if table.suffix.lower() != ".csv":
        raise UserError(f"--output={table} must be a .csv file, such as ask.csv.")
    flags = {**flags, "output": free_answers(table.parent)}
    write_elsewhere = f"To write to another file:\n  {command('label', flags)}"
    table_fix = write_elsewhere
    if may_keep and outputs.has_answer_columns(table):
        keep_answers = command("label", {**flags, "target_labels": table})
        table_fix = f"To keep its answers and ask about new examples:\n  {keep_answers}"
    outputs.check_output(table, outputs.QUESTIONS, fix=table_fix, inputs=inputs)
    outputs.check_output(table.with_suffix(".html"), outputs.LABELLING_PAGE, fix=write_elsewhere)


def distinct_rows(ids: Sequence[str], keys: np.ndarray) -> np.ndarray:
    """Returns a row for each example, ordered by content. A list may name a file twice."""
    _, first_rows = np.unique(ids, return_index=True)
    return first_rows[np.lexsort((first_rows, keys[first_rows]))]


def blank_answers(examples: Domain, ids: Sequence[str], rows: np.ndarray, use: str) -> list[Answer]:
    """Returns a question about each of some rows."""
    answers = []
    for row, fingerprint in zip(rows.tolist(), fingerprints(examples, rows), strict=True):
        answers.append(Answer(row, ids[row], "", use, fingerprint))
    return answers


def to_ask(answers: Sequence[Answer], kept_count: int) -> list[int]:
    """Returns the indices of the new rows, and then those of earlier check rows that were skipped.

    A skipped check row widens the range of the accuracy for good, so it gets another chance.
    """
    indices = list(range(kept_count, len(answers)))
    for index, answer in enumerate(answers[:kept_count]):
        if answer.use == "check" and not answer.label:
            indices.append(index)
    return indices


def ask(
    table: Path,
    questionnaire: Questionnaire,
    kept: int,
    domains: Sequence[Domain],
    sources: Sequence[Labelled],
) -> Questions:
    """Writes both files.

    Args:
        table: The CSV file.
        questionnaire: The questions, without the examples themselves.
        kept: How many of its first answers are from earlier rounds.
        domains: The examples. An answer's `row` counts through them all.
        sources: What the page shows of each class.
    """
    locate = Sources.of(domains).locate
    known = [source.examples for source in sources]
    labels = [source.labels for source in sources]
    if domains[0].is_vectors:
        questionnaire = dataclasses.replace(
            questionnaire,
            table_name=" or ".join(Path(domain.name).name for domain in domains),
            row_name=lambda row: Domain.row_name(*locate(row)),
            load_values=lambda row: Domain.named_cells(*locate(row)),
            typical=typical_values(known, labels, len(questionnaire.class_names)),
        )
    else:
        of_class = None
        if sources:
            of_class = functools.partial(class_pictures, Sources.of(known), np.concatenate(labels))
        questionnaire = dataclasses.replace(
            questionnaire,
            load_image=lambda row: load_pixels(*locate(row)),
            load_source_images=of_class,
        )
    page = table.with_suffix(".html")
    write_page(page.resolve(), questionnaire)
    write_answers(table.resolve(), questionnaire.answers)
    uses = [answer.use for answer in questionnaire.answers[kept:]]
    counts = uses.count("teach"), uses.count("check"), kept
    return Questions(table, page, *counts, questionnaire.command)
