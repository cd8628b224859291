"""Reading `--target_labels`, with what the run that asked the questions knows of its target."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.commands.steps.describing import without_warnings
from fisher_da_tf.data.cache import content_keys, digest_of
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.answers import Answer, read_answers
from fisher_da_tf.data.readers.entries import holds_predictions
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.predictions import read_prediction_rows

logger = logging.getLogger(__name__)


def read_target_labels(
    path: Path,
    target: Domain,
    reading: Reading,
    class_names: Sequence[str],
    unknown: str,
    config_file: str | Path = "",
) -> list[Answer]:
    """Reads an answers file, and refuses row numbers that are known to mean other rows by now.

    Args:
        path: The answers file.
        target: The domain that it is about.
        reading: How that domain was read.
        class_names: The labels that the file may give.
        unknown: Another way to write "none of these".
        config_file: The command's `--config`. If it is a run's, that run may have asked.
    """

    def check_row_numbers() -> None:
        beside_answers = RunFolder(path.resolve().parent)
        if _has_run(beside_answers):
            _check_order(path, target, beside_answers)
        beside_config = RunFolder(Path(config_file).expanduser().parent)
        is_config_of_run = Path(config_file).name == beside_config.config.name
        if is_config_of_run and _has_run(beside_config) and _is_target_of(beside_config, target):
            _check_order(path, target, beside_config)

    return read_answers(
        path,
        target,
        class_names,
        unknown,
        with_ignored_columns=_with_ignored_columns(target, reading),
        check_row_numbers=check_row_numbers,
    )


def class_ids_of(answers: Sequence[Answer], class_names: Sequence[str]) -> np.ndarray:
    """Returns each answer's class number, `NO_CLASS`, or `UNLABELLED` if it is blank."""
    class_ids = {NONE_OF_THESE: NO_CLASS, "": UNLABELLED}
    class_ids |= {name: class_id for class_id, name in enumerate(class_names)}
    return np.array([class_ids[answer.label] for answer in answers], int)


def warn_if_predictions(domain: Domain) -> None:
    """Warns if a list of images takes its labels from a model, as predictions.csv would."""
    if domain.paths is not None and holds_predictions(Path(domain.name).expanduser()):
        logger.warning(
            f"The labels in {domain.name} are a model's predictions. A score against them "
            "measures agreement with that model, not accuracy."
        )


def _has_run(folder: RunFolder) -> bool:
    return folder.marker.is_file() and folder.config.is_file() and folder.predictions.is_file()


def _is_target_of(run: RunFolder, target: Domain) -> bool:
    """Whether `target` is the file that the run read, or another that shares rows with it."""
    run_target = Path(run.read_config().target).expanduser()
    if run_target.resolve() == Path(target.name).expanduser().resolve():
        return True
    try:
        reading = Reading().matched_to(target.columns, target.types, unused=())
        original, _ = read_domain(str(run_target), reading)
    except UserError:
        return False
    return bool(set(content_keys(original)) & set(content_keys(target)))


def _check_order(path: Path, target: Domain, run: RunFolder) -> None:
    """Refuses a target that does not start with the run's rows, in the run's order."""
    marker = run.read_marker()
    run_columns = marker.get("columns")
    if "target_rows" not in marker:  # Format 1 does not record it.
        return
    if target.types and run_columns and tuple(run_columns) == target.numbers_only().columns:
        target = target.numbers_only()
    if run_columns and tuple(run_columns) != target.columns:  # The digests cannot be compared.
        return
    run_size = len(read_prediction_rows(run.predictions))
    keys = content_keys(target)
    if marker["target_rows"] not in (digest_of(keys), digest_of(keys[:run_size])):
        raise UserError(
            f"{path} names its examples by row number alone, and {target.name} has been sorted "
            f"or changed since the run in {run.path}, so the numbers would mean other rows. Put "
            "the target back as it was. If the numbers are those of the present target, train on "
            "it once without labels, and use that run's config.yaml and folder."
        )


def _with_ignored_columns(target: Domain, reading: Reading) -> Domain | None:
    """Reads a table again with its ignored columns, which the questions may have been drawn on."""
    if not (target.columns and reading.ignore_columns):
        return None
    keys = set(map(column_key, reading.ignore_columns))
    try:
        # Without the flag, they would have been read as a source's columns are.
        with without_warnings():
            inferred, _ = read_domain(target.name, reading, columns=None, ignore_columns=())
        types = {name: kind for name, kind in inferred.types.items() if name not in target.columns}
        columns = [*target.columns, *(x for x in inferred.columns or () if column_key(x) in keys)]
        return read_domain(target.name, reading.matched_to(columns, types, unused=columns))[0]
    except UserError:  # An array has no names, and so no such columns.
        return None
