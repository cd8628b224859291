"""The page that asks for labels, as one HTML file that needs no network.

`page.html` holds the markup and this module's data. The files of `scripts/` are its JavaScript.
"""

import base64
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.entries import COLUMNS
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.report.asking.keys import choose_keys
from fisher_da_tf.report.pictures import picture_url

MAX_SUGGESTIONS = 9  # One for each number key.
GENERATOR_TAG = '<meta name="generator" content="fisher-da label">'

_SCRIPTS = ("answers", "saving", "search", "cells", "question", "review", "controls")


class _PictureBudget(NamedTuple):
    """With up to `max_classes` classes, each gets `pictures` source pictures of `side` pixels."""

    max_classes: int
    pictures: int
    side: int


_PICTURE_BUDGETS = (
    _PictureBudget(max_classes=50, pictures=4, side=176),
    _PictureBudget(max_classes=150, pictures=3, side=128),
    _PictureBudget(max_classes=400, pictures=2, side=112),
    _PictureBudget(max_classes=2000, pictures=1, side=96),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Questionnaire:
    """What the page asks, and what it saves.

    Attributes:
        run: The folder of the run that asks.
        file_name: The name of the CSV file that the page saves.
        command: The shell command to run once it is saved.
        command_title: What that does.
        class_names: The classes to choose from.
        answers: Every row of the CSV in order, those of earlier rounds included.
        asked: The indices in `answers` to ask about, in order.
        suggestions: The likeliest classes, by index in `answers`. Only rows that teach use them.
        notes: Why a label is in doubt, by the same index, if it is up for review.
        load_image: Gives the uint8 picture [H, W, 3] of an `Answer.row`. None for a table.
        load_values: Gives the named values of an `Answer.row`. None for images.
        load_source_images: Gives a class's source pictures, and at most as many as its second
            argument says. None for a table, or if the source is gone.
        table_name: What to call the target, if it is a table.
        row_name: Gives the id and the line of an `Answer.row` in that table.
        typical: By column, each class's typical value in the source. The most telling come first.
    """

    run: Path
    file_name: str
    command: str
    command_title: str = "Train with them"
    class_names: Sequence[str]
    answers: Sequence[Answer]
    asked: Sequence[int]
    suggestions: Mapping[int, Sequence[int]]
    notes: Mapping[int, str] = dataclasses.field(default_factory=dict)
    load_image: Callable[[int], np.ndarray] | None = None
    load_values: Callable[[int], Mapping[str, str]] | None = None
    load_source_images: Callable[[int, int], Sequence[np.ndarray]] | None = None
    table_name: str = ""
    row_name: Callable[[int], str] | None = None
    typical: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)


def write_page(path: Path, questionnaire: Questionnaire) -> None:
    """Writes the page, whole or not at all.

    Args:
        path: The HTML file to write.
        questionnaire: What the page asks.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fisher_da_tf.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    scripts = []
    for name in _SCRIPTS:
        scripts.append(environment.get_template(f"asking/scripts/{name}.html").render())
    page = environment.get_template("asking/page.html").render(
        generator_tag=GENERATOR_TAG,
        run=questionnaire.run,
        file_name=questionnaire.file_name,
        command=questionnaire.command,
        command_title=questionnaire.command_title,
        data=_script_data(questionnaire),
        scripts=scripts,
        hashes=[_script_hash(script) for script in scripts],
    )
    files.write_text(path, page)


def _script_data(questionnaire: Questionnaire) -> dict[str, Any]:
    """Returns all that the scripts know. Names are values, never keys, so any name is safe."""
    asked = [int(index) for index in questionnaire.asked]
    columns, values_by_question = _table_values(questionnaire)
    side = 640 if len(asked) <= 200 else 400
    questions = []
    for index, values in zip(asked, values_by_question, strict=True):
        picture = _picture(questionnaire, questionnaire.answers[index].row, side)
        questions.append({"row": index, "values": values, **picture})
    rows = []
    for answer in questionnaire.answers:
        rows.append([as_written(cell) for cell in answer.cells])
    data: dict[str, Any] = {
        "fileName": questionnaire.file_name,
        "header": COLUMNS,
        "none": NONE_OF_THESE,
        "classes": [as_written(name) for name in questionnaire.class_names],
        "rows": rows,
        "columns": columns,
        "questions": questions,
    }
    # The browser stores answers under this id. It covers the questions and not the help that
    # follows, so a page with other suggestions finds the same answers.
    data["id"] = hashlib.sha256(json.dumps(data).encode()).hexdigest()
    data["suggestions"] = [_suggestions(questionnaire, index) for index in asked]
    suggested_classes = set().union(*data["suggestions"])
    data["notes"] = [as_written(questionnaire.notes.get(index, "")) for index in asked]
    data["sources"] = _source_pictures(questionnaire, suggested_classes)
    data["keys"] = choose_keys(questionnaire.class_names)._asdict()
    data["typical"] = list(questionnaire.typical.items())
    data["table"] = as_written(questionnaire.table_name)
    if questionnaire.row_name:
        asked_rows = [questionnaire.answers[index].row for index in asked]
        data["rowNames"] = list(map(questionnaire.row_name, asked_rows))
    return data


def _suggestions(questionnaire: Questionnaire, index: int) -> list[int]:
    """Returns a row's likeliest classes. A check row gets none, as they would bias the answer."""
    if questionnaire.answers[index].use != "teach":
        return []
    classes = questionnaire.suggestions.get(index, ())
    return [int(class_id) for class_id in classes[:MAX_SUGGESTIONS]]


def _table_values(questionnaire: Questionnaire) -> tuple[list[str], Sequence[list[str] | None]]:
    """Returns the names of a table's columns, and the values of each row that is asked about."""
    if questionnaire.load_values is None:
        return [], [None for _ in questionnaire.asked]
    columns: list[str] = []
    rows = []
    for index in questionnaire.asked:
        named_values = questionnaire.load_values(questionnaire.answers[index].row)
        columns = list(named_values)
        rows.append(list(named_values.values()))
    return columns, rows


def _picture(questionnaire: Questionnaire, row: int, side: int) -> dict[str, Any]:
    """Returns an example's picture and its longest side, if it has one."""
    if questionnaire.load_image is None:
        return {}
    try:
        pixels = questionnaire.load_image(row)
        return {"picture": picture_url(pixels, side), "side": max(pixels.shape[:2])}
    except (OSError, ValueError):  # One missing file must not cost the other questions.
        return {}


def _source_pictures(questionnaire: Questionnaire, suggested_classes: set[int]) -> list[list[str]]:
    """Returns each class's source pictures as URLs: the more classes, the fewer and smaller.

    With more classes than the last budget allows, only those that are suggested get one.
    """
    class_count = len(questionnaire.class_names)
    for budget in _PICTURE_BUDGETS:
        if class_count <= budget.max_classes:
            break

    def urls(class_id: int) -> list[str]:
        if questionnaire.load_source_images is None:
            return []
        if class_count > budget.max_classes and class_id not in suggested_classes:
            return []
        try:
            pictures = questionnaire.load_source_images(class_id, budget.pictures)
            return [picture_url(pixels, budget.side) for pixels in pictures[: budget.pictures]]
        except (OSError, ValueError):
            return []

    return [urls(class_id) for class_id in range(class_count)]


def _script_hash(element: str) -> str:
    """Returns the hash by which the page's security policy lets a script run."""
    code = re.sub(r"</?script>", "", element)
    return base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
