"""The file of labels that lies among the images, as Hugging Face and Roboflow publish them."""

import dataclasses
import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import tidy_name
from fisher_da_tf.data.images.image_files import ImageEntry
from fisher_da_tf.data.readers.lists import list_entries
from fisher_da_tf.data.readers.locating import Paths
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import DELIMITERS, TextFile, column_key
from fisher_da_tf.errors import UserError

METADATA_FILES = ("metadata.csv", "metadata.jsonl", "_classes.csv")

logger = logging.getLogger(__name__)


def listed_labels(
    lists: Sequence[Path], images: Sequence[Path], folders: Sequence[str], reading: Reading
) -> dict[Path, ImageEntry]:
    """Returns what `lists` say of `images`, or nothing if their class `folders` say the same."""
    known = {os.path.normpath(path): path for path in images}
    found: dict[Path, ImageEntry] = {}
    for file in lists:
        entries = _labelled_entries(file, reading, has_rivals=len({*folders} - {""}) > 1)
        for entry in entries:
            path = known.get(os.path.normpath(entry.path))
            if path:
                earlier = found.setdefault(path, entry._replace(path=path))
                if earlier.label != entry.label:
                    raise UserError(
                        f"{entry.place} is {entry.label!r} here, and {earlier.label!r} above. "
                        "Give each image one label."
                    )
        absent = [x for x in entries if os.path.normpath(x.path) not in known]
        if absent:
            logger.warning(
                f"{absent[0].place} is not in the folder. {len(absent):,} such rows are left out."
            )
    pairs = {
        (x, tidy_name(found[path].label))
        for path, x in zip(images, folders, strict=True)
        if path in found
    }
    classes = {x for x, _ in pairs}
    labels = {x for _, x in pairs}
    # A file that only repeats the folders, or numbers them, leaves them their names.
    repeats = all(tidy_name(x).casefold() == y.casefold() or y.isdecimal() for x, y in pairs)
    if repeats and len(pairs) == len(classes) == len(labels) and "" not in classes:
        if any(tidy_name(x).casefold() != y.casefold() for x, y in pairs):
            logger.warning(f"{lists[0]} numbers the folders, so the classes keep their names.")
        return {}
    if len({file.parent for file in lists}) > 1 and found:
        logger.warning(
            f"The labels are those of {lists[0]} and {len(lists) - 1} more, and not the folders' "
            "names. If those folders are splits or domains, give one of them."
        )
    elif len(classes) > 1:
        logger.warning(f"The labels are those of {lists[0]}, and not the folders' names.")
    return found


def _labelled_entries(file: Path, reading: Reading, has_rivals: bool) -> list[ImageEntry]:
    """Where it `has_rivals` in class folders, a `category` or 0/1 flags do not outrank those."""
    try:
        text = TextFile.read(str(file), file)
        if file.suffix.casefold() == ".jsonl":
            entries = [*_json_entries(text, Paths(file.parent), reading.label_column)]
        elif (
            has_rivals
            and file.name.casefold() != "_classes.csv"
            and not _names_labels(text, reading)
        ):
            entries = []
        else:
            reading = dataclasses.replace(reading, columns=None, expects_images=True)
            entries = list_entries(text, file.parent, reading, guesses=False) or []
    except UserError as error:
        logger.warning(f"{file} is not used. {error}")
        return []
    if not any(entry.label for entry in entries):
        logger.warning(
            f"{file} is not used, as it gives no image a {reading.label_column!r}. If another "
            "column holds the classes, name it with --label_column."
        )
        return []
    return entries


def _names_labels(text: TextFile, reading: Reading) -> bool:
    wanted = {column_key(reading.label_column), "labels", "class", "class name"}
    rows = (row for delimiter in DELIMITERS for row in text.sample(delimiter))
    return any(column_key(cell) in wanted for row in rows for cell in row.cells)


def _json_entries(text: TextFile, paths: Paths, label_column: str) -> Iterator[ImageEntry]:
    for number, line in text.filled_lines():
        try:
            row = {column_key(name): value for name, value in json.loads(line).items()}
            file = paths.resolve(row["file name"])
        except (ValueError, AttributeError, KeyError, RecursionError):
            raise UserError(f"{text.place(number)} is no JSON object with a file_name.") from None
        label = row.get(column_key(label_column))
        label = str(label) if isinstance(label, str | int | float) else ""
        yield ImageEntry(file, label, f"{text.place(number)}: {file}")
