"""The table of predictions that `train` and `predict` write."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.core.decision import UNKNOWN, Decision
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import command, free_path


def write_predictions(
    path: Path, ids: Iterable[str], batches: Iterable[Decision], names: Sequence[str]
) -> None:
    """Streams a row of `path,label,confidence` for each answer. The last name is for -1."""
    answers = (answer for batch in batches for answer in zip(*batch, strict=True))
    rows = (
        (name, names[label], f"{confidence:.6f}")
        for name, (label, confidence) in zip(ids, answers, strict=True)
    )
    files.write_csv(path, ("path", "label", "confidence"), rows)


def read_predictions(
    folder: RunFolder, target: Domain, class_names: Sequence[str]
) -> tuple[list[str], Decision]:
    """Returns the ids and the answers that a run wrote for `target`, if that is unchanged."""
    try:
        with folder.predictions.open(encoding="utf-8-sig", newline="") as file:
            paths, labels, numbers = zip(*[*csv.reader(file)][1:], strict=True)
        confidences = np.array(numbers, "float32")
    except (OSError, ValueError, csv.Error) as error:
        again = command("train", {"config": folder.config, "workdir": folder.path})
        raise UserError(
            f"{folder.predictions} cannot be read. `{again}` writes it again."
        ) from error
    ids = [*map(files.from_inert, paths)]
    if [Path(name).name for name in ids] != [Path(name).name for name in target.ids]:
        anew = command("train", {"config": folder.config, "workdir": free_path(folder.path)})
        raise UserError(
            f"{target.name} no longer holds the examples of {folder.predictions}, in their order. "
            f"Train on it as it is now: `{anew}`."
        )
    known = {name: index for index, name in enumerate(class_names)}
    classes = np.array([known.get(files.from_inert(name), UNKNOWN) for name in labels])
    return ids, Decision(classes, confidences)
