"""Asking a user about a few target examples of a finished run."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.questions import pick_questions
from fisher_da_tf.commands.steps.sources import is_at_hand, read_sources
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.data.cache import content_keys, digest_of
from fisher_da_tf.data.domain import Domain, tidy_name
from fisher_da_tf.data.images.extraction import class_pictures, load_pixels
from fisher_da_tf.data.readers.answers import Answer, holds_answers, read_answers, write_answers
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.asking.page import Questionnaire, is_page, write_page
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.predictions import read_predictions
from fisher_da_tf.runs.shell import (
    CHECK_COUNT,
    TEACH_COUNT,
    command,
    free_answers,
    free_path,
)
from fisher_da_tf.runs.summary_file import SummaryFile
from fisher_da_tf.training import devices
from fisher_da_tf.training.store import encode

MAX_QUESTIONS = 1000  # Of each kind. The page holds a picture for each.
_SUGGESTIONS = 9  # One for each number key.

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Questions:
    """What `label` wrote.

    Attributes:
        table: The CSV to fill in.
        page: The page that does so.
        teach: The new rows that will teach.
        check: The new rows that will measure.
        kept: The rows of earlier rounds.
        next_command: Trains with the answers.
    """

    table: Path
    page: Path
    teach: int
    check: int
    kept: int
    next_command: str


def label(
    workdir: str | Path,
    output: str | Path = "",
    *,
    count: int = TEACH_COUNT,
    check: int = CHECK_COUNT,
    target_labels: str | Path = "",
    new_classes: Sequence[str] = (),
    **code: type,
) -> Questions:
    """Does what `fisher-da label` does: writes a CSV of examples to label, and a page to do it in.

    Args:
        workdir: A finished run.
        output: The CSV. By default `ask.csv` in the run's folder.
        count: How many examples to choose for teaching.
        check: How many to draw at random for measuring.
        target_labels: Earlier answers to keep. By default those that the run trained with.
        new_classes: Any classes among those answers that the run lacks.
        **code: The run's `model_class`, `criterion` and `teacher_class`, if it has any.

    Raises:
        UserError: If the run cannot be read, or a file with answers would be overwritten.
    """
    if not (min(count, check) >= 0 and 0 < max(count, check) <= MAX_QUESTIONS):
        raise UserError(f"--count and --check must be from 0 to {MAX_QUESTIONS:,}, and not both 0.")
    folder, extensions = RunFolder(workdir), Extensions(**code)  # type: ignore[arg-type]
    marker = folder.read_marker()
    table = Path(output).expanduser() if output else folder.path / "ask.csv"
    asking = {"workdir": folder.path, "count": count, "check": check, **extensions.flags}
    _check_output(table, folder, asking)
    model, about = load_run(str(workdir), **extensions.classes)
    config = load_config(str(folder.config))
    target, _ = read_domain(config.target, about.matched(config.reading))
    ids, decision = read_predictions(folder, target, model.class_names)
    keys = content_keys(target)
    if target.ids[0].isdecimal() and marker.get("target_rows") not in (None, digest_of(keys)):
        raise UserError(
            f"{config.target} has changed or been sorted since the run, so its row numbers mean "
            "other examples. Put it back as it was, or train on it again."
        )
    added = [name for name in map(tidy_name, new_classes) if name not in model.class_names]
    class_names, earlier = [*model.class_names, *added], []
    if target_labels or config.target_labels:
        given = Path(target_labels).expanduser() if target_labels else folder.answers
        earlier = read_answers(given, target, class_names, config.unknown)

    firsts = np.unique(ids, return_index=True)[1]  # A list may name a file twice.
    offered = firsts[np.lexsort((firsts, keys[firsts]))]
    vectors_of = functools.partial(_vectors, model, folder, config, target, keys)
    teach, sampled = pick_questions(
        offered, vectors_of, decision, earlier, count, check, config.seed
    )
    earlier = [answer for answer in earlier if answer.row not in sampled]
    # A skipped check row widens the range for good, so it gets another chance.
    skipped = [at for at, x in enumerate(earlier) if x.use == "check" and not x.label]
    if not len(teach) + len(sampled) + len(skipped):
        raise UserError(f"Every example of {config.target} has been asked about already.")
    new = [Answer(int(row), ids[row], "", "teach") for row in teach]
    new += [Answer(int(row), ids[row], "", "check") for row in sampled]
    answers = [*earlier, *new]
    again = {"config": folder.config, **extensions.flags, "target_labels": table}
    again |= {"new_classes": [*config.new_classes, *added]} if added else {}
    if not all(map(is_at_hand, parsers.paths(config.source))):
        again["source"] = folder.path  # Its summary holds all its sources.
    next_command = command("train", again | {"workdir": free_path(folder.path)})
    questionnaire = Questionnaire(
        file_name=table.name,
        command=next_command,
        class_names=class_names,
        answers=answers,
        asked=[*range(len(earlier), len(answers)), *skipped],
        suggestions={
            at: _likeliest(model, target, row) for at, row in enumerate(teach, len(earlier))
        },
        load_image=None if target.is_vectors else functools.partial(load_pixels, target),
        load_values=functools.partial(_values, target) if target.is_vectors else None,
        load_source_images=None if target.is_vectors else _source_pictures(config, model),
    )
    write_page(page := table.with_suffix(".html"), questionnaire)
    write_answers(table, answers)
    return Questions(table, page, len(teach), len(sampled), len(earlier), next_command)


def _check_output(table: Path, folder: RunFolder, flags: dict[str, object]) -> None:
    if table.suffix.lower() != ".csv" or table.is_dir():
        raise UserError(f"--output={table} must be a .csv file, such as ask.csv.")
    elsewhere = {"output": free_answers(table.parent)}
    if table.resolve() in {path.resolve() for path in folder.outputs}:
        raise UserError(f"--output={table} is one of the run's own files. Give another name.")
    if holds_answers(table):
        raise UserError(
            f"{table} is not empty, and may hold answers. To keep them and ask about new examples:"
            f"\n  {command('label', flags | {'target_labels': table} | elsewhere)}"
        )
    if (page := table.with_suffix(".html")).exists() and not is_page(page):
        raise UserError(
            f"{page} exists, and the page would overwrite it. To write beside it:"
            f"\n  {command('label', flags | elsewhere)}"
        )


def _vectors(
    model: FisherDA,
    folder: RunFolder,
    config: Config,
    target: Domain,
    keys: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Returns some rows as the run's teachers saw them: from its cache, if that is still there."""
    network = SummaryFile.read(folder.summary).network if folder.summary.is_file() else None
    backbone = stored_backbone(model.backbone, *(network[:2] if network else ()))
    precision = "float32" if target.is_vectors else devices.resolve_precision(config.precision)
    views = "center" if target.is_vectors else config.views
    encoder = Encoder(backbone, len(backbone.stages), views, precision).untrained()
    how = encoder, tf.distribute.get_strategy(), config.cache_dir
    return encode(target.take(rows), keys[rows], *how).mean(axis=1)


def _likeliest(model: FisherDA, target: Domain, row: int) -> list[int]:
    is_vector = target.array is not None and target.is_vectors
    example = target.array[row] if is_vector else load_pixels(target, row)  # type: ignore[index]
    probabilities = model(never_alone(example[None].astype("float32")))[0]
    return np.argsort(-probabilities, kind="stable")[:_SUGGESTIONS].tolist()


def _values(table: Domain, row: int) -> dict[str, float]:
    assert table.array is not None
    names = table.columns or [f"column {at}" for at in range(table.array.shape[1])]
    return dict(zip(names, table.array[row].tolist(), strict=True))


def _source_pictures(
    config: Config, model: FisherDA
) -> Callable[[int, int], Sequence[np.ndarray]] | None:
    try:
        sources = read_sources(
            parsers.paths(config.source), dataclasses.replace(config.reading, skip_unreadable=True)
        )
    except UserError as error:
        logger.warning(f"The page shows no pictures of the source. {error}")
        return None
    ids = {name: index for index, name in enumerate(model.class_names)}
    labels = np.array([ids.get(name, -1) for x in sources for name in x.labels.names])
    return functools.partial(class_pictures, Sources.of([x.domain for x in sources]), labels)
