"""Reading a list or CSV of image paths, with or without labels."""

import collections
import dataclasses
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.images.image_files import (
    IMAGE_SUFFIXES,
    ImageEntry,
    has_image_suffix,
    image_domain,
    keep_readable,
)
from fisher_da_tf.data.readers.tables import (
    DELIMITERS,
    SAMPLE_SIZE,
    Row,
    TextFile,
    column_key,
    names_rows,
)
from fisher_da_tf.errors import UserError

# The share of a list's images that must lie in their class's folder for the folder to name it.
_AGREEMENT = 0.9
_LABEL_HEADERS = ("label", "labels", "class", "class name", "category", "class id", "target")
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_PATH_THEN_LABEL = re.compile(rf"(.*(?:{_SUFFIX})[\"']?)(?:\s+(.*))?", re.IGNORECASE)
_SEVERAL_NUMBERS = re.compile(r"[-\d.]+(\s+[-\d.]+)+")


def is_list(text: TextFile, folder: Path) -> bool:
    """Whether a text file names images, rather than holding vectors."""
    return any(_score(rows, folder) for rows in _samples(text).values())


def read_list(
    text: TextFile, folder: Path, label_column: str, skip_unreadable: bool
) -> tuple[Domain, Labels | None]:
    """Reads the images that `text` names, in its order. Relative paths start from `folder`."""
    entries = list(_entries(text, folder, label_column))
    if not any(_is_file(entry.path) for entry in entries):
        raise UserError(
            f"{entries[0].place}: no such file, nor is any other in the list found. "
            "Write paths that are absolute, or relative to the list's own folder."
        )
    entries = keep_readable(text.name, entries, skip_unreadable)
    paths, cells, places = zip(*entries, strict=True)
    labels = Labels.parse(text.name, cells, places)
    if labels is not None and labels.numbered:
        labels = dataclasses.replace(labels, folder_names=_folder_names(paths, labels.values))
    return image_domain(text.name, entries), labels


def _entries(text: TextFile, folder: Path, label_column: str) -> Iterator[ImageEntry]:
    samples = _samples(text)
    delimiter = max(samples, key=lambda delimiter: _score(samples[delimiter], folder))
    sample = samples[delimiter]
    start = next(index for index, row in enumerate(sample) if _score([row], folder))
    first = sample[start]
    path_at = max(range(len(first.cells)), key=lambda at: _likeness(first.cells[at], folder))
    above = [row.cells for row in sample[:start]]

    label_at: int | None
    if delimiter is None:
        rows, label_at = _spaced_rows(text, first.line), 1
    else:
        rows = text.rows(delimiter, first.line)
        label_at = _label_index(text, sample, start, path_at, label_column)
    width = max(len(row.cells) for row in sample[: start + 1])
    for line, cells in rows:
        path, label = _cell(cells, path_at), _cell(cells, label_at)
        if cells in above or _is_comment(cells, folder):
            continue
        if not path:
            raise UserError(f"{text.place(line)} has no path. Add one, or remove the line.")
        if _SEVERAL_NUMBERS.fullmatch(label) or (delimiter and any(cells[max(width, 2) :])):
            raise UserError(
                f"{text.place(line)} has more values than expected. Give each image one label, "
                "and put quotation marks around a value that holds the separator."
            )
        file = _resolve(path, folder)
        yield ImageEntry(file, label, f"{text.place(line)}: {file}")


def _samples(text: TextFile) -> dict[str | None, list[Row]]:
    """Returns the first rows under each delimiter that splits any, and under spaces (None)."""
    samples: dict[str | None, list[Row]] = {}
    for delimiter in DELIMITERS:
        rows = text.sample(delimiter)
        if any(len(row.cells) > 1 for row in rows):
            samples[delimiter] = rows
    return samples | {None: list(itertools.islice(_spaced_rows(text, 1), SAMPLE_SIZE))}


def _spaced_rows(text: TextFile, first_line: int) -> Iterator[Row]:
    """Splits `path label` lines after the image's suffix, as both parts may hold spaces."""
    for number, line in text.filled_lines():
        if number >= first_line:
            match = _PATH_THEN_LABEL.fullmatch(line)
            cells = match.groups("") if match else line.rsplit(maxsplit=1)
            yield Row(number, [re.sub(r"""^(["'])(.*)\1$""", r"\2", cell) for cell in cells])


def _label_index(
    text: TextFile, sample: Sequence[Row], start: int, path_at: int, label_column: str
) -> int | None:
    """Finds the label column by its name, or else as the only column beside the paths."""
    headers = [row.cells for row in sample[:start] if _cell(row.cells, path_at)]
    for wanted in (column_key(label_column), *(_LABEL_HEADERS if label_column == "label" else ())):
        for cells in reversed(headers):
            keys = list(map(column_key, cells))
            if keys.count(wanted) > 1:
                raise UserError(f"{text.name} has two columns named {wanted!r}. Rename one.")
            if wanted in keys and keys.index(wanted) != path_at:
                return keys.index(wanted)
    others = {at for row in sample[start:] for at, cell in enumerate(row.cells) if cell} - {path_at}
    if headers and any(_cell(headers[-1], at) for at in others):
        others = {at for at in others if not names_rows(_cell(headers[-1], at))}
        return others.pop() if len(others) == 1 and label_column == "label" else None
    if len(others) > 1:
        raise UserError(
            f"{text.place(sample[start].line)} has several values beside the path. Add a header "
            f"row that names the label column {label_column!r}, or as --label_column says."
        )
    return others.pop() if others else path_at + 1


def _folder_names(paths: Sequence[Path], numbers: Sequence[str]) -> dict[str, str]:
    """Names each class number after its folder, at the nearest level where the two agree."""
    labelled = [(path.parts[:-1], n) for path, n in zip(paths, numbers, strict=True) if n]
    counts = collections.Counter(labelled)
    depth = min(len(parts) for parts, _ in counts)
    # Counting from the top as well finds classes whose subfolders vary in depth.
    for level in (*range(-1, -depth - 1, -1), *range(depth)):
        pairs: collections.Counter[tuple[str, str]] = collections.Counter()
        for (parts, number), count in counts.items():
            pairs[number, tidy_name(parts[level])] += count
        names = dict(pair for pair, _ in reversed(pairs.most_common()))
        agreeing = sum(pairs[pair] for pair in names.items())
        if len(set(names.values())) == len(names) and agreeing >= _AGREEMENT * len(labelled):
            return names
    return {}


def _score(rows: Sequence[Row], folder: Path) -> int:
    """Measures how well a way of splitting lines brings out image paths."""
    return sum(
        max(_likeness(cell, folder) for cell in row.cells[:SAMPLE_SIZE])
        for row in rows
        if not _is_comment(row.cells, folder)
    )


def _likeness(cell: str, folder: Path) -> int:
    # Without a suffix, only a path through a folder counts: a label may be some file's name.
    if not has_image_suffix(cell) and "/" not in cell and "\\" not in cell:
        return 0
    return has_image_suffix(cell) + 2 * _is_file(_resolve(cell, folder))


def _is_comment(cells: Sequence[str], folder: Path) -> bool:
    return cells[0].startswith("#") and not any(_is_file(_resolve(c, folder)) for c in cells)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long.)


def _resolve(cell: str, folder: Path) -> Path:
    name = cell.replace("\\", "/")
    if name.isascii():
        return folder / name
    # macOS and other systems store accents differently, so a copied list may not match its files.
    forms = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next(filter(_is_file, (folder / form for form in forms)), folder / name)


def _cell(cells: Sequence[str], index: int | None) -> str:
    return cells[index] if index is not None and index < len(cells) else ""
