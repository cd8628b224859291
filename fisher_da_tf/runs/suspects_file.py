"""A run's `suspects.csv`."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.assessment.suspects import Suspects
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import command


class SuspectRow(NamedTuple):
    """One row of the file, whose columns have these names."""

    path: str
    label: str
    suggested: str
    score: float


def source_path(source: Domain, row: int, is_one_of_several: bool) -> str:
    """Names an example. Of several sources, a row's number follows its table's name."""
    is_ambiguous = is_one_of_several and source.paths is None
    return f"{source.name}:{source.ids[row]}" if is_ambiguous else source.ids[row]


def suspect_rows(suspects: Suspects, task: Task) -> Iterator[SuspectRow]:
    """Names the suspects."""
    sources = task.source
    names = task.class_names
    for row, suggested, score in zip(*suspects, strict=True):
        domain, place = sources.locate(row)
        path = source_path(domain, place, len(sources.domains) > 1)
        label = names[task.source_labels[row]]
        yield SuspectRow(path, label, names[suggested], round(float(score), 6))


def write_suspects(path: Path, suspects: Suspects, task: Task) -> None:
    """Writes them, the likeliest first."""
    files.write_csv(path, SuspectRow._fields, suspect_rows(suspects, task))


def read_suspects(folder: RunFolder) -> list[SuspectRow]:
    """Returns the rows that a run wrote."""
    try:
        with folder.suspects.open(encoding="utf-8-sig", newline="") as file:
            _, *rows = csv.reader(file)
        cells = (map(files.from_inert, row) for row in rows)
        return [SuspectRow(path, old, new, float(score)) for path, old, new, score in cells]
    except (OSError, ValueError, csv.Error) as error:
        resume = command("train", {"config": folder.config, "workdir": folder.path})
        raise UserError(f"{folder.suspects} cannot be read. `{resume}` writes it again.") from error
