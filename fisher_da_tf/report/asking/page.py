"""The page that asks for labels, as one HTML file that needs no network.

`page.html` holds the markup and this module's data. The files of `scripts/` bring it to life.
"""

import base64
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.data.readers.answers import COLUMNS, NONE_OF_THESE, Answer
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.report.asking.keys import choose_keys
from fisher_da_tf.report.pictures import picture_url

MOST_SUGGESTIONS = 9

_MARK = '<meta name="generator" content="fisher-da label">'
_SCRIPTS = ("answers", "saving", "search", "question", "review", "controls")
# Up to how many classes each gets how many source pictures, and of what size. With more classes
# than the last row allows, only those that are suggested get one.
_SOURCE_PICTURES = ((50, 4, 176), (150, 3, 128), (400, 2, 112), (2000, 1, 96))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Questionnaire:
    """What the page asks, and what it saves.

    Attributes:
        file_name: The name of the CSV file that the page saves.
        command: The shell command to run once it is saved.
        class_names: The classes to choose from.
        answers: Every row of the CSV in order, those of earlier rounds included.
        asked: The indices in `answers` to ask about, in order.
        suggestions: The likeliest classes, by index in `answers`. Only rows that teach use them.
        load_image: Gives the uint8 picture [H, W, 3] of an `Answer.row`. None for a table.
        load_values: Gives the named values of an `Answer.row`. None for images.
        load_source_images: Gives a class's source pictures, and at most as many as its second
            argument says. None for a table, or if the source is gone.
    """

    file_name: str
    command: str
    class_names: Sequence[str]
    answers: Sequence[Answer]
    asked: Sequence[int]
    suggestions: Mapping[int, Sequence[int]]
    load_image: Callable[[int], np.ndarray] | None
    load_values: Callable[[int], Mapping[str, float]] | None
    load_source_images: Callable[[int, int], Sequence[np.ndarray]] | None


def write_page(path: Path, questionnaire: Questionnaire) -> None:
    """Writes the page to `path`, whole or not at all."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fisher_da_tf.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    scripts = [environment.get_template(f"asking/scripts/{x}.html").render() for x in _SCRIPTS]
    page = environment.get_template("asking/page.html").render(
        mark=_MARK,
        file_name=questionnaire.file_name,
        command=questionnaire.command,
        data=_data(questionnaire),
        scripts=scripts,
        hashes=map(_script_hash, scripts),
    )
    files.write_text(path, page)


def is_page(path: Path) -> bool:
    """Whether a file is a page that `write_page` wrote."""
    try:
        with path.open("rb") as file:
            return _MARK.encode() in file.read(256)
    except OSError:
        return False


def _data(questionnaire: Questionnaire) -> dict[str, Any]:
    """Returns all that the scripts know. Names are values, never keys, so any name is safe."""
    answers, asked = questionnaire.answers, list(map(int, questionnaire.asked))
    columns, values = _table(questionnaire)
    side = 640 if len(asked) <= 200 else 400
    questions = [
        {"row": index, "values": row_values} | _picture(questionnaire, answers[index].row, side)
        for index, row_values in zip(asked, values, strict=True)
    ]
    data: dict[str, Any] = {
        "fileName": questionnaire.file_name,
        "header": COLUMNS,
        "none": NONE_OF_THESE,
        "classes": list(map(as_written, questionnaire.class_names)),
        "rows": [list(map(as_written, (x.path, x.label, x.use))) for x in answers],
        "columns": columns,
        "questions": questions,
    }
    # Stored answers belong to the questions, whatever help comes with them.
    data["id"] = hashlib.sha256(json.dumps(data).encode()).hexdigest()
    data["suggestions"] = [_suggestions(questionnaire, index) for index in asked]
    data["sources"] = _sources(questionnaire, set().union(*data["suggestions"]))
    data["keys"] = choose_keys(questionnaire.class_names)._asdict()
    return data


def _suggestions(questionnaire: Questionnaire, index: int) -> list[int]:
    if questionnaire.answers[index].use != "teach":
        return []
    return list(map(int, questionnaire.suggestions.get(index, ())))[:MOST_SUGGESTIONS]


def _table(questionnaire: Questionnaire) -> tuple[list[str], Sequence[list[str] | None]]:
    """Returns the names of a table's columns, and the values of each row that is asked about."""
    if (load := questionnaire.load_values) is None:
        return [], [None] * len(questionnaire.asked)
    rows = [load(questionnaire.answers[index].row) for index in questionnaire.asked]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # Seven digits are what a float32 holds.
    return columns, [[f"{row[x]:.7g}" if x in row else "" for x in columns] for row in rows]


def _picture(questionnaire: Questionnaire, row: int, side: int) -> dict[str, Any]:
    """Returns an example's picture and its longest side, if it has one."""
    if questionnaire.load_image is None:
        return {}
    try:
        pixels = questionnaire.load_image(row)
        return {"picture": picture_url(pixels, side), "side": max(pixels.shape[:2])}
    except (OSError, ValueError):  # One file that went missing must not cost the other questions.
        return {}


def _sources(questionnaire: Questionnaire, suggested: set[int]) -> list[list[str]]:
    """Returns each class's source pictures: the more classes, the fewer and smaller."""
    load, classes = questionnaire.load_source_images, len(questionnaire.class_names)
    most, count, side = next((x for x in _SOURCE_PICTURES if classes <= x[0]), _SOURCE_PICTURES[-1])

    def urls(label: int) -> list[str]:
        if load is None or (classes > most and label not in suggested):
            return []
        try:
            return [picture_url(pixels, side) for pixels in load(label, count)[:count]]
        except (OSError, ValueError):
            return []

    return list(map(urls, range(classes)))


def _script_hash(element: str) -> str:
    """Returns the hash by which the page's security policy lets a script run."""
    code = re.sub(r"</?script>", "", element)
    return base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
