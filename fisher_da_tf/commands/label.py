"""Asking a user about a few target examples of a finished run."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.commands.steps import asking
from fisher_da_tf.commands.steps.answers import read_target_labels
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.questions import pick_questions
from fisher_da_tf.commands.steps.showing import labelled_sources
from fisher_da_tf.commands.steps.sources import is_at_hand
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.commands.steps.stored_vectors import stored_vectors
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.data.cache import content_keys, digest_of
from fisher_da_tf.data.domain import Domain, tidy_name
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.tables.encoding import for_model
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.asking.page import MAX_SUGGESTIONS, Questionnaire
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.predictions import read_predictions
from fisher_da_tf.runs.shell import (
    CHECK_COUNT,
    MAX_QUESTIONS,
    TEACH_COUNT,
    command,
    free_path,
)


def label(
    workdir: str | Path,
    output: str | Path = "",
    *,
    count: int = TEACH_COUNT,
    check: int = CHECK_COUNT,
    target_labels: str | Path = "",
    new_classes: Sequence[str] = (),
    **code: type,
) -> asking.Questions:
    """Chooses target examples for you to label, as `fisher-da label` does.

    It writes a CSV file with a row for each example, and beside it an HTML page in which to
    answer. Teach rows are the examples that the model should learn most from. Check rows are a
    random sample, and only measure the accuracy. Give the answered file to `train` as
    `target_labels`.

    Args:
        workdir: The folder of a finished run.
        output: The CSV file to write. By default `ask.csv` in the run's folder. It may replace
            only an earlier file of questions that has no answers.
        count: How many teach rows to choose, up to 1,000.
        check: How many check rows to draw, up to 1,000.
        target_labels: A file of earlier answers, which are kept and not asked about again. By
            default the answers that the run trained with.
        new_classes: Any classes among those answers that the run lacks.
        **code: The run's `model_class`, `criterion` and `teacher_class`, if it has any.

    Returns:
        An object with the paths `table` and `page`, the numbers of `teach`, `check` and `kept`
        rows, and the `next_command`, which trains with the answers.

    Raises:
        UserError: If the run cannot be read, its target has changed, or writing the output would
            lose something.

    Example:

    >>> workdir = tempfile.mkdtemp()
    >>> results = fda.train("demo", workdir=workdir, steps=20)
    >>> questions = fda.label(workdir, count=10, check=20)
    >>> questions.page.name, questions.teach, questions.check
    ('ask.html', 10, 20)
    """
    if min(count, check) < 0 or max(count, check) > MAX_QUESTIONS or count + check == 0:
        raise UserError(f"--count and --check must be from 0 to {MAX_QUESTIONS:,}, and not both 0.")
    folder = RunFolder(workdir)
    folder.read_marker()  # Refuses a folder that holds no run.
    config = folder.read_config()
    extensions = Extensions(**code)  # type: ignore[arg-type]
    table = Path(output or folder.path / "ask.csv").expanduser()
    flags = {"workdir": folder.path, "count": count, "check": check, **extensions.flags}
    asking.check_outputs(table, [config.target, *parsers.paths(config.source)], flags)

    model, about = load_run(str(workdir), **extensions.classes)
    reading = about.matched(config.reading)
    target, _ = read_domain(config.target, reading)
    ids, decision = read_predictions(folder, target, model.class_names)
    keys = content_keys(target)
    _check_rows_are_unchanged(folder, target, keys)

    added_classes = [name for name in map(tidy_name, new_classes) if name not in model.class_names]
    class_names = [*model.class_names, *added_classes]
    earlier: list[Answer] = []
    if target_labels or config.target_labels:
        earlier_file = Path(target_labels or folder.answers).expanduser()
        earlier = read_target_labels(earlier_file, target, reading, class_names, config.unknown)

    examples = for_model(target, about.encoding)
    vectors_of = functools.partial(stored_vectors, model, folder, config, examples, keys)
    teach_rows, check_rows = pick_questions(
        asking.distinct_rows(ids, keys), vectors_of, decision, earlier, count, check, config.seed
    )
    kept = [answer for answer in earlier if answer.row not in check_rows]
    answers = [
        *kept,
        *asking.blank_answers(target, ids, teach_rows, "teach"),
        *asking.blank_answers(target, ids, check_rows, "check"),
    ]
    asked = asking.to_ask(answers, len(kept))
    if not asked:
        raise UserError(f"Every example of {config.target} has been asked about already.")

    suggestions = {}
    for index, row in enumerate(teach_rows, start=len(kept)):
        suggestions[index] = _likeliest_classes(model, examples, row)
    next_command = _train_command(folder, config, extensions.flags, table, added_classes)
    questionnaire = Questionnaire(
        run=folder.path.resolve(),
        file_name=table.name,
        command=next_command,
        class_names=class_names,
        answers=answers,
        asked=asked,
        suggestions=suggestions,
    )
    return asking.ask(table, questionnaire, len(kept), [target], labelled_sources(config, about))


def _check_rows_are_unchanged(folder: RunFolder, target: Domain, keys: np.ndarray) -> None:
    """Refuses a table or an array whose rows are not those that the run's predictions are for."""
    run_digest = folder.read_marker().get("target_rows")
    if target.paths is None and run_digest and run_digest != digest_of(keys):
        raise UserError(
            f"{target.name} has changed or been sorted since the run, so its row numbers mean "
            "other examples. Put it back as it was, or train on it again."
        )


def _train_command(
    folder: RunFolder,
    config: Config,
    code_flags: Mapping[str, object],
    table: Path,
    added_classes: Sequence[str],
) -> str:
    """Returns the command that repeats the run in a new folder, with the answers."""
    flags = {"config": folder.config, **code_flags, "target_labels": table}
    if added_classes:
        flags["new_classes"] = [*config.new_classes, *added_classes]
    if not all(is_at_hand(source) for source in parsers.paths(config.source)):
        flags["source"] = folder.path  # The run holds a summary of all its sources.
        if config.source_labels:
            flags["source_labels"] = ""  # They are in that summary.
    flags["workdir"] = free_path(folder.path)
    return command("train", flags)


def _likeliest_classes(model: FisherDA, target: Domain, row: int) -> list[int]:
    if target.is_vectors:
        assert target.array is not None
        example = target.array[row]
    else:
        example = load_pixels(target, row)
    batch = never_alone(example[None].astype("float32"))
    probabilities = model(batch)[0]
    return np.argsort(-probabilities, kind="stable")[:MAX_SUGGESTIONS].tolist()
