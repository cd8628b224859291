"""Finding the labels beside a list's paths: in one column, or in a 0/1 column for each class."""

import logging
from collections.abc import Callable, Iterable, Sequence

from fisher_da_tf.data.domain import class_number
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import Row, TextFile, cell_at, column_key, names_rows
from fisher_da_tf.errors import UserError

LABEL_HEADERS = ("label", "labels", "class", "class name", "category", "class id", "target")
_MARKS = dict.fromkeys(("", "0", "false", "na", "nan", "null"), False) | {"1": True, "true": True}

# Gives a row's label and, if it has none for a reason, that reason.
LabelOf = Callable[[Sequence[str]], tuple[str, str]]

logger = logging.getLogger(__name__)


def in_column(at: int | None) -> LabelOf:
    """Reads the label from one column, or from none."""
    return lambda cells: (cell_at(cells, at), "")


def find_labels(
    text: TextFile,
    above: Sequence[Row],
    rows: Callable[[], Iterable[Row]],
    sample: Sequence[Row],
    path_at: int,
    reading: Reading,
    guesses: bool,
) -> LabelOf:
    """Finds the labels by their column's name, by their marks, or as the only other column.

    Args:
        text: The list.
        above: The rows above its first image, among which any header is.
        rows: Yields all from there on.
        sample: The first of those.
        path_at: The column of the images.
        reading: The options.
        guesses: Whether a column of any name will do. In `metadata.csv` it may hold captions.
    """
    headers = [row.cells for row in above if cell_at(row.cells, path_at)]
    ignored = set(map(column_key, reading.ignore_columns))
    is_default = reading.label_column == "label"
    for wanted in (column_key(reading.label_column), *(LABEL_HEADERS if is_default else ())):
        for cells in reversed(headers):
            keys = list(map(column_key, cells))
            if keys.count(wanted) > 1:
                raise UserError(f"{text.name} has two columns named {wanted!r}. Rename one.")
            if wanted in keys and wanted not in ignored and keys.index(wanted) != path_at:
                return in_column(keys.index(wanted))
    others = {at for row in sample for at, cell in enumerate(row.cells) if cell} - {path_at}
    if headers and any(cell_at(headers[-1], at) for at in others):
        names = {
            at: name
            for at, name in enumerate(headers[-1])
            if at != path_at and not names_rows(name) and column_key(name) not in ignored
        }
        body = (row for row in rows() if row.cells != headers[-1])
        marked = _by_marks(text, names, body) if is_default and len(names) > 1 else None
        if marked:
            return marked
        others &= names.keys()
        return in_column(others.pop() if len(others) == 1 and is_default and guesses else None)
    if len(others) > 1:
        raise UserError(
            f"{text.place(sample[0].line)} has several values beside the path. Add a header "
            f"row that names the label column {reading.label_column!r}, or as --label_column says."
        )
    return in_column(others.pop() if others else path_at + 1)


def is_mark(cell: str) -> bool:
    """Whether a cell could say that an image is of its column's class, or is not."""
    return _mark(cell) is not None


def _by_marks(text: TextFile, names: dict[int, str], rows: Iterable[Row]) -> LabelOf | None:
    marks = []
    for _, cells in rows:
        found = {at: _mark(cell_at(cells, at)) for at in names}
        names = {at: name for at, name in names.items() if found[at] is not None}
        if len(names) < 2:
            return None
        marks.append([at for at in names if found[at]])
    counts = [sum(at in names for at in row) for row in marks]
    if 2 * counts.count(1) <= len(counts):
        if any(counts):
            logger.warning(
                f"{text.name} has 0/1 columns, but most rows do not mark exactly one. They are "
                "not read as classes. Name any that are no class in --ignore_columns, or add one "
                "for the rows that mark none."
            )
        return None

    def label_of(cells: Sequence[str]) -> tuple[str, str]:
        classes = [name for at, name in names.items() if _mark(cell_at(cells, at))]
        if len(classes) > 1:
            return "", f", which is marked as both {classes[0]!r} and {classes[1]!r} and so"
        return (classes[0] if classes else ""), ""

    return label_of


def _mark(cell: str) -> bool | None:
    return _MARKS.get(cell if cell in _MARKS else class_number(cell) or cell.casefold())
