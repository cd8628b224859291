"""A run's `suspects.csv`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.assessment.suspects import Suspects
from fisher_da_tf.data.task import Task


class SuspectRow(NamedTuple):
    """One row of the file, whose columns have these names."""

    path: str
    label: str
    suggested: str
    score: float


def suspect_rows(suspects: Suspects, task: Task) -> Iterator[SuspectRow]:
    """Names the suspects. Of several sources, a row's number follows its table's name."""
    sources = task.source
    names = task.class_names
    for row, suggested, score in zip(*suspects, strict=True):
        domain, place = sources.locate(row)
        path = domain.ids[place]
        if len(sources.domains) > 1 and domain.paths is None:
            path = f"{domain.name}:{path}"
        label = names[task.source_labels[row]]
        yield SuspectRow(path, label, names[suggested], round(float(score), 6))


def write_suspects(path: Path, suspects: Suspects, task: Task) -> None:
    """Writes them, the likeliest first."""
    files.write_csv(path, SuspectRow._fields, suspect_rows(suspects, task))
