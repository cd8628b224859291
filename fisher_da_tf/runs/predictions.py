"""The table of predictions that `train` and `predict` write."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.core.decision import UNKNOWN, Decision
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import command, free_path


class PredictionRow(NamedTuple):
    """One row of the table, whose columns have these names."""

    path: str
    label: str
    confidence: float


def write_predictions(
    path: Path,
    examples: Domain,
    batches: Iterable[Decision],
    names: Sequence[str],
    accept_above: float | None = None,
) -> None:
    """Streams a row of `path,label,confidence` for each example, whole or not at all.

    Args:
        path: The file to write.
        examples: What was predicted. A table's id column is added to the rows.
        batches: The examples' classes and confidences, in their order.
        names: The name of each class, and last the name of the class -1, "unknown".
        accept_above: With it, a last column says whether the confidence is higher.
    """

    def cells(place: int, row: PredictionRow) -> list[str]:
        found = [row.path, row.label, f"{row.confidence:.6f}"]
        if examples.id_column:
            found.append(examples.id_column.cells[place])
        if accept_above is not None:
            found.append("true" if row.confidence > accept_above else "false")
        return found

    rows = enumerate(prediction_rows(examples.ids, batches, names))
    header = predictions_header(examples, accept_above)
    files.write_csv(path, header, itertools.starmap(cells, rows))


def write_changes(
    path: Path, examples: Domain, before: np.ndarray, now: Decision, names: Sequence[str]
) -> None:
    """Writes the rows of `write_predictions`, with the classes [N] of an earlier model."""
    columns = [examples.ids, *([names[x] for x in each] for each in (before, now.classes))]
    columns.append([f"{confidence:.6f}" for confidence in now.confidences])
    if examples.id_column:
        columns.append(examples.id_column.cells.tolist())
    first, *others = predictions_header(examples)
    files.write_csv(path, [first, "before", *others], zip(*columns, strict=True))


def predictions_header(examples: Domain, accept_above: float | None = None) -> list[str]:
    """Returns the columns that `write_predictions` writes for the same arguments."""
    header = list(PredictionRow._fields)
    if examples.id_column:
        name = examples.id_column.name
        header.append("id" if name.casefold() in (*header, "accept") else name)
    return header if accept_above is None else [*header, "accept"]


def prediction_rows(
    ids: Iterable[str], batches: Iterable[Decision], names: Sequence[str]
) -> Iterator[PredictionRow]:
    """Yields the rows that `write_predictions` writes for the same arguments."""
    for example, (class_id, confidence) in zip(ids, _unbatched(batches), strict=True):
        yield PredictionRow(example, names[class_id], confidence)


def read_prediction_rows(path: Path) -> list[PredictionRow]:
    """Returns the rows of a file that `write_predictions` wrote."""
    rows = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        next(reader, None)  # The header.
        for example, label, confidence, *_ in reader:
            example = files.from_inert(example)
            label = files.from_inert(label)
            rows.append(PredictionRow(example, label, float(confidence)))
    return rows


def read_predictions(
    folder: RunFolder, target: Domain, class_names: Sequence[str]
) -> tuple[list[str], Decision]:
    """Returns the ids and the predictions that a run wrote for `target`.

    Raises:
        UserError: If the file is damaged, or `target` holds other examples than it did.
    """
    try:
        rows = read_prediction_rows(folder.predictions)
    except (OSError, ValueError, csv.Error) as error:
        resume = command("train", {"config": folder.config, "workdir": folder.path})
        raise UserError(
            f"{folder.predictions} cannot be read. `{resume}` writes it again."
        ) from error
    ids = [row.path for row in rows]
    if target.is_vectors and len(ids) == len(target):
        ids = list(target.ids)  # A table's rows are known by their content, in the run's marker.
    if _file_names(ids) != _file_names(target.ids):
        new_run = command("train", {"config": folder.config, "workdir": free_path(folder.path)})
        raise UserError(
            f"{target.name} no longer holds the examples of {folder.predictions}, in their order. "
            f"Train on it as it is now: `{new_run}`."
        )
    class_ids = {name: class_id for class_id, name in enumerate(class_names)}
    classes = np.array([class_ids.get(row.label, UNKNOWN) for row in rows])
    confidences = np.array([row.confidence for row in rows], "float32")
    return ids, Decision(classes, confidences)


def _unbatched(batches: Iterable[Decision]) -> Iterator[tuple[int, float]]:
    for classes, confidences in batches:
        yield from zip(classes, confidences, strict=True)


def _file_names(ids: Iterable[str]) -> list[str]:
    """Drops the folders, which depend on where a command was run."""
    return [Path(example).name for example in ids]
