"""Reading a list or CSV of image paths or ids, with or without labels."""

import collections
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.images.image_files import (
    IMAGE_SUFFIXES,
    ImageEntry,
    image_domain,
    keep_readable,
)
from fisher_da_tf.data.readers.id_columns import COLUMNS_SEARCHED, first_id, holds_ids
from fisher_da_tf.data.readers.label_columns import find_labels, in_column, is_mark
from fisher_da_tf.data.readers.locating import Ids, Paths, is_file, other_starts
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import (
    DELIMITERS,
    HEADER_WITHIN,
    SAMPLE_SIZE,
    Row,
    TextFile,
    cell_at,
    column_key,
    starts_comment,
)
from fisher_da_tf.errors import UserError
from fisher_da_tf.files import from_inert

# The share of a list's images that must lie in their class's folder for the folder to name it.
_AGREEMENT = 0.9
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_PATH_THEN_LABEL = re.compile(rf"(.*(?:{_SUFFIX})[\"']?)(?:\s+(.*))?", re.IGNORECASE)
_MENTIONS_IMAGE = re.compile(_SUFFIX, re.IGNORECASE)
_BOX_AND_SIZE = 6  # The most columns of numbers that a list of images is likely to have.
_SEVERAL_NUMBERS = re.compile(r"[-\d.]+(\s+[-\d.]+)+")
_NUMBER = re.compile(r"[-+\d.,e]+")
_FOLDERS_OF_LISTS = {"annotations", "csv", "labels", "lists", "meta", "metadata", "splits"}
_OUR_HEADERS = (["path", "label", "confidence"], ["path", "label", "use"])

_Samples = dict[str | None, list[Row]]

logger = logging.getLogger(__name__)


def read_list(
    text: TextFile, folder: Path, reading: Reading
) -> tuple[Domain, Labels | None] | None:
    """Reads the images that `text` names, in its order, unless it names none."""
    entries = list_entries(text, folder, reading)
    if entries is None:
        return None
    if not any(is_file(entry.path) for entry in entries):
        raise UserError(
            f"{entries[0].place}: no such file, nor is any other in the list found. "
            "Write paths that are absolute, or relative to the list's own folder."
        )
    entries = keep_readable(text.name, entries, reading.skip_unreadable)
    paths, cells, places = zip(*entries, strict=True)
    labels = Labels.parse(text.name, cells, places)
    return image_domain(text.name, entries), labels and folder_names(labels, paths)


def list_entries(
    text: TextFile, folder: Path, reading: Reading, guesses: bool = True
) -> list[ImageEntry] | None:
    """Returns what a list in `folder` says, unchecked. `find_labels` explains `guesses`."""
    samples = _samples(text)
    paths = Paths(folder)
    is_ours = any(rows[0].cells[:3] in _OUR_HEADERS for rows in samples.values() if rows)
    is_list = any(_score(rows, paths) for rows in samples.values())
    if is_ours and not is_list and "confidence" in text.lines[0]:
        raise UserError(
            f"{text.name} holds predictions by row number, and not the examples. Give the table "
            "or array that they were made for."
        )
    if is_list and not is_ours and _wants_vectors(reading) and _numeric(samples, reading):
        return None  # Features that were measured on images often come with their names.
    is_apart = folder.name.casefold() in _FOLDERS_OF_LISTS
    ids = Ids(folder.parent if is_apart else folder, text.name)
    if is_list and not _finds_any(samples, paths):
        tried = [*map(Paths, other_starts(folder))]
        tried.insert(len(tried) if is_ours else 0, ids)
        paths = next((other for other in tried if _finds_any(samples, other)), paths)
        if not is_ours and not _finds_any(samples, paths) and _is_table(text, samples, reading):
            return None
        if not (is_ours or isinstance(paths, Ids) or paths.folder == folder):
            logger.warning(f"The paths in {text.name} start at {paths.folder.absolute()}.")
    elif not is_list:
        paths = ids
        if not _holds_ids(samples, paths, reading):
            return None
    return list(_entries(text, samples, paths, reading, guesses, is_ours))


def folder_names(labels: Labels, paths: Sequence[Path]) -> Labels:
    """Gives numbered classes the names of their images' folders, where those agree."""
    if not labels.numbered:
        return labels
    return dataclasses.replace(labels, folder_names=_folder_names(paths, labels.values))


def _holds_ids(samples: _Samples, ids: Ids, reading: Reading) -> bool:
    """Whether a column names images. A table of features may have such ids too, and stays one."""
    if _wants_vectors(reading) or (not reading.expects_images and _numeric(samples, reading) > 1):
        return False
    return any(holds_ids(rows, ids, bool(reading.expects_images)) for rows in samples.values())


def _is_table(text: TextFile, samples: _Samples, reading: Reading) -> bool:
    """Whether a file that names images, of which none is found, holds features instead."""
    rows = samples[None]
    mentions = sum(bool(_MENTIONS_IMAGE.search(" ".join(row.cells))) for row in rows)
    if _wants_vectors(reading) or 2 * mentions < len(rows) - HEADER_WITHIN:
        return len(samples) > 1
    if _numeric(samples, reading) <= _BOX_AND_SIZE:
        return False
    logger.warning(f"{text.name} names images that are not found, so it is read as a table.")
    return True


def _wants_vectors(reading: Reading) -> bool:
    return bool(reading.columns) or reading.expects_images is False


def _numeric(samples: _Samples, reading: Reading) -> int:
    """Counts the columns of numbers that are neither labels nor marks."""
    rows = max(samples.values(), key=lambda rows: sum(len(row.cells) for row in rows))
    return sum(
        any(map(_NUMBER.fullmatch, cells))
        and not all(map(is_mark, cells))
        and column_key(name) != column_key(reading.label_column)
        for name, *cells in itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
    )


def _entries(
    text: TextFile, samples: _Samples, paths: Paths, reading: Reading, guesses: bool, is_ours: bool
) -> Iterator[ImageEntry]:
    delimiter = max(samples, key=lambda delimiter: _score(samples[delimiter], paths))
    sample = samples[delimiter]
    start, path_at = _first_image(sample, paths)
    first = sample[start].line
    above = [row.cells for row in sample[:start]]

    def rows() -> Iterator[Row]:
        found = text.rows(delimiter, first) if delimiter else _spaced_rows(text, first)
        return (row for row in found if row.cells not in above and not _is_comment(row, paths))

    label_of = in_column(1)
    if delimiter:
        label_of = find_labels(
            text, sample[:start], rows, sample[start:], path_at, reading, guesses
        )
    width = max(len(row.cells) for row in sample[: start + 1])
    for line, cells in rows():
        path = cell_at(cells, path_at)
        (label, remark) = label_of(cells)
        if not path:
            raise UserError(f"{text.place(line)} has no path. Add one, or remove the line.")
        if _SEVERAL_NUMBERS.fullmatch(label) or (delimiter and any(cells[max(width, 2) :])):
            raise UserError(
                f"{text.place(line)} has more values than expected. Give each image one label, "
                "and put quotation marks around a value that holds the separator."
            )
        file = paths.resolve(path)
        label = from_inert(label) if is_ours else label
        yield ImageEntry(file, label, f"{text.place(line)}: {file}{remark}")


def _first_image(sample: Sequence[Row], paths: Paths) -> tuple[int, int]:
    """Returns the index of the first row that names an image, and of the column where it does."""
    if isinstance(paths, Ids):
        return first_id(sample, paths)
    start = next(index for index, row in enumerate(sample) if _score([row], paths))
    cells = sample[start].cells
    header = sample[start - 1].cells if start else []

    def fit(at: int) -> tuple[int, bool]:
        return paths.likeness(cells[at]), "mask" not in cell_at(header, at).casefold()

    return start, max(range(len(cells)), key=fit)


def _samples(text: TextFile) -> _Samples:
    """Returns the first rows under each delimiter that splits any, and under spaces (None)."""
    samples: _Samples = {}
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


def _finds_any(samples: _Samples, paths: Paths) -> bool:
    named = Paths(paths.folder).likeness  # A label that is some file's stem does not count.
    cells = (x for rows in samples.values() for row in rows for x in row.cells[:COLUMNS_SEARCHED])
    return any(named(cell) and paths.likeness(cell) > 1 for cell in cells)


def _score(rows: Sequence[Row], paths: Paths) -> int:
    """Measures how well a way of splitting lines brings out image paths."""
    return sum(
        max(map(paths.likeness, row.cells[:COLUMNS_SEARCHED]))
        for row in rows
        if not _is_comment(row, paths)
    )


def _is_comment(row: Row, paths: Paths) -> bool:
    return starts_comment(row.cells[0]) and not any(paths.likeness(x) > 1 for x in row.cells)
