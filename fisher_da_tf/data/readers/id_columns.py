"""Finding the column of a list that holds its images' ids, among others of small numbers."""

import collections
import re
import statistics
from collections.abc import Sequence

from fisher_da_tf.data.readers.label_columns import LABEL_HEADERS
from fisher_da_tf.data.readers.locating import Ids
from fisher_da_tf.data.readers.text_files import (
    Row,
    cell_at,
    column_key,
    names_rows,
    starts_comment,
)

COLUMNS_SEARCHED = 50

_NAMES_IMAGES = re.compile(r"(image|img|photo|picture|file|f(?=name)|path) ?(id|name|path|no)?s?")
_NAMES_IDS = re.compile(r"id|id .*|.* id")


def holds_ids(rows: Sequence[Row], ids: Ids, expects_images: bool) -> bool:
    """Whether most of a column is found, or some of one that is named and expected to be."""
    found = _found_by_column(rows, ids)
    header = _header(rows, ids)
    names = [] if header is None or not expects_images else rows[header].cells
    return any(
        2 * count >= len(rows) - 3 or (count > 1 and _fitness(cell_at(names, at)) > 0)
        for at, count in found.items()
    )


def first_id(rows: Sequence[Row], ids: Ids) -> tuple[int, int]:
    """Returns the index of the first row below any header, and of the ids' column."""
    found = _found_by_column(rows, ids)
    header = _header(rows, ids)
    names = [] if header is None else rows[header].cells
    # A class number or a row's number may be some image's id too.
    likely = [at for at in found if 2 * found[at] >= max(found.values())]
    at = max(likely, key=lambda at: (_fitness(cell_at(names, at)), found[at]))
    # An id whose file is missing is no title.
    if header is not None:
        below = (i for i, row in enumerate(rows) if i > header and not starts_comment(row.cells[0]))
        return next(below, len(rows) - 1), at
    start = next(i for i, row in enumerate(rows) if ids.likeness(cell_at(row.cells, at)))
    top = 0 if _shape(rows[start], at)[1] else 1  # A word may be a header of any name.
    while start > top and _shape(rows[start - 1], at) == _shape(rows[start], at):
        start -= 1
    return start, at


def _header(rows: Sequence[Row], ids: Ids) -> int | None:
    """Returns the last row above the first image that has a usual name for ids or labels."""
    header = None
    width = statistics.mode(len(row.cells) for row in rows) if rows else 0
    for index, (_, cells) in enumerate(rows):
        if len(cells) != width:
            continue
        if not any(ids.likeness(cell) > 1 for cell in cells[:COLUMNS_SEARCHED]):
            if any(_fitness(cell) > 0 or column_key(cell) == "label" for cell in cells):
                header = index
        elif index:  # The first row may be a title with a number.
            break
    return header


def _fitness(name: str) -> int:
    """How likely a column of this name is to hold the ids."""
    key = column_key(name)
    if _NAMES_IMAGES.fullmatch(key):
        return 2
    if key in LABEL_HEADERS or (names_rows(name) and key != "id"):
        return -1
    return int(bool(_NAMES_IDS.fullmatch(key)))


def _shape(row: Row, at: int) -> tuple[int, bool]:
    return len(row.cells), any(map(str.isdigit, cell_at(row.cells, at)))


def _found_by_column(rows: Sequence[Row], ids: Ids) -> collections.Counter[int]:
    """Counts the distinct images that each column names."""
    cells = {pair for row in rows for pair in enumerate(row.cells[:COLUMNS_SEARCHED])}
    return collections.Counter(at for at, cell in sorted(cells) if ids.likeness(cell) > 1)
