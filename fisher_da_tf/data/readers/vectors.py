"""Reading a CSV of numbers with named columns."""

import collections
import logging
import re
import statistics
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.readers.tables import DELIMITERS, Row, TextFile, column_key, names_rows
from fisher_da_tf.errors import UserError

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_STARTS_AS_NUMBER = re.compile(r"\W*\d")
_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_FLOAT32_MAX = float(np.finfo(np.float32).max)

logger = logging.getLogger(__name__)


def read_vectors(
    text: TextFile, label_column: str, columns: Sequence[str] | None
) -> tuple[Domain, Labels | None]:
    """Reads a vector per row: the given `columns` in their order, or else all but the labels."""
    samples = {delimiter: text.sample(delimiter) for delimiter in (*DELIMITERS, " ")}
    delimiter = max(samples, key=lambda delimiter: _score(samples[delimiter], delimiter))
    header = _find_header(text, samples[delimiter], [label_column, *(columns or ())])
    label_at, feature_at = _find_columns(text, header, label_column, columns)
    if columns is None and label_at is not None:
        feature_at = _without_text_columns(text, delimiter, header, feature_at)
    names = [tidy_name(header.cells[at]) for at in feature_at]
    decimal_comma = _has_decimal_commas(text, delimiter, header, feature_at)

    vectors, cells_of_labels, lines = [], [], []
    for line, cells in text.rows(delimiter, header.line + 1):
        if cells[0].startswith("#") and not any(map(_NUMBER.fullmatch, cells[1:])):
            continue
        if any(cells[len(header.cells) :]):
            raise UserError(
                f"{text.place(line)} has {len(cells)} values, but the header on line "
                f"{header.line} names {len(header.cells)}. Give every row one value per column."
            )
        cells += [""] * (len(header.cells) - len(cells))
        if cells == header.cells and not _NUMBER.fullmatch(cells[-1]):
            continue
        values = [cells[at] for at in feature_at]
        vectors.append(_parse(values, names, decimal_comma, text.place(line)))
        cells_of_labels.append("" if label_at is None else cells[label_at])
        lines.append(line)
    if not vectors:
        raise UserError(f"{text.name} has no rows below its header. Write one example per line.")
    labels = Labels.parse(text.name, cells_of_labels, map(text.place, lines))
    return Domain.from_array(text.name, np.stack(vectors), columns or names), labels


def _score(rows: Sequence[Row], delimiter: str) -> tuple[int, bool]:
    """Measures how well a delimiter brings out numbers. A single column counts as commas."""
    split = [row for row in rows if len(row.cells) > 1]
    numbers = sum(map(_count_numbers, split))
    return numbers, len(split) == len(rows) or (not numbers and delimiter == ",")


def _count_numbers(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells)


def _find_header(text: TextFile, sample: Sequence[Row], wanted: Sequence[str]) -> Row:
    """Returns the row that names the most wanted columns, or else the one above the numbers."""
    keys = set(map(column_key, wanted))
    typical = statistics.median_high(map(_count_numbers, sample)) if sample else 0
    body = next((i for i, row in enumerate(sample) if _count_numbers(row) >= max(typical, 1)), None)
    if body is None:
        raise UserError(
            f"{text.name} holds neither image paths nor rows of numbers. Write `path label` "
            "lines, or a CSV of numbers with a header row."
        )
    # The first row of numbers is a candidate too, as a data frame's columns may be 0, 1, 2...
    named = max(sample[: body + 1], key=lambda row: len(keys & set(map(column_key, row.cells))))
    if keys & set(map(column_key, named.cells)):
        return named
    above = [row for row in sample[:body] if not row.cells[0].startswith("#")]
    if not above:
        raise UserError(
            f"{text.place(sample[body].line)} holds numbers where column names are expected. "
            f"Add a header row, and name any label column {wanted[0]!r} or pass --label_column."
        )
    return max(reversed(above), key=lambda row: sum(map(bool, row.cells)))


def _find_columns(
    text: TextFile, header: Row, label_column: str, columns: Sequence[str] | None
) -> tuple[int | None, list[int]]:
    """Returns the index of the label column, if any, and those of the features."""
    found = collections.defaultdict(list)
    for at, cell in enumerate(header.cells):
        found[column_key(cell)].append(at)

    def find(name: str) -> int | None:
        # Case tells columns apart only where it has to, as with `t` and `T`.
        close = found.get(column_key(name), [])
        matches = [at for at in close if tidy_name(header.cells[at]) == tidy_name(name)] or close
        if len(matches) > 1:
            raise UserError(f"{text.place(header.line)} names {name!r} twice. Rename one column.")
        return matches[0] if matches else None

    label_at = find(label_column)
    if columns is None:
        others = [cell for at, cell in enumerate(header.cells) if cell and at != label_at]
        columns = [name for name in others if not names_rows(name)]
        for name in filter(names_rows, others):
            logger.warning(f"{text.name}: column {name!r} identifies rows, and is not a feature.")
    if not columns:
        raise UserError(f"{text.place(header.line)} names no features. Add columns of numbers.")
    indices = {name: find(name) for name in columns}
    if missing := [repr(name) for name, at in indices.items() if at is None]:
        raise UserError(
            f"{text.place(header.line)} lacks the source's columns {', '.join(missing[:20])}. "
            "Columns are matched by name: name them as in --source, and name the source's "
            "labels with --label_column."
        )
    return label_at, [at for at in indices.values() if at is not None]


def _without_text_columns(
    text: TextFile, delimiter: str, header: Row, feature_at: list[int]
) -> list[int]:
    """Leaves out, with a warning, the columns in which no row has a number, such as remarks."""
    textual = set(feature_at)
    for _, cells in text.rows(delimiter, header.line + 1):
        textual -= {at for at, cell in enumerate(cells) if _STARTS_AS_NUMBER.match(cell)}
        if not textual:
            break
    if textual == set(feature_at):
        return feature_at
    for at in sorted(textual):
        logger.warning(f"{text.name}: column {header.cells[at]!r} has no numbers, and is left out.")
    return [at for at in feature_at if at not in textual]


def _has_decimal_commas(text: TextFile, delimiter: str, header: Row, at: Sequence[int]) -> bool:
    """Whether commas in numbers are decimal marks. Refuses to guess at 1,234."""
    if delimiter == "," and not any('"' in line for line in text.lines[header.line :]):
        return False
    doubt = None
    for line, cells in text.rows(delimiter, header.line + 1):
        for cell in (cells[index] for index in at if index < len(cells)):
            if _MAY_BE_THOUSANDS.fullmatch(cell):
                doubt = doubt or f"{text.place(line)}: {cell!r}"
            elif ("," in cell or "." in cell) and _NUMBER.fullmatch(cell):
                return "," in cell
    if doubt:
        raise UserError(
            f"{doubt} may hold a decimal comma or a thousands separator. "
            "Write numbers with a decimal point and no thousands separator."
        )
    return False


def _parse(
    cells: Sequence[str], names: Sequence[str], decimal_comma: bool, place: str
) -> np.ndarray:
    vector = np.array([_to_float(cell, decimal_comma) for cell in cells])
    if (usable := np.abs(vector) <= _FLOAT32_MAX).all():
        return vector.astype(np.float32)
    at = int(usable.argmin())
    cell = cells[at]
    if not re.search(r"\d", cell) and cell.lower() not in ("", "na", "n/a", "nan", "inf", "-inf"):
        fix = "If the column holds classes, name it with --label_column; else write a number."
    elif "," in cell or "." in cell:
        fix = "Write plain numbers, with one kind of decimal mark and no thousands separator."
    else:
        fix = "Write a plain number there, or remove the row."
    raise UserError(f"{place}, column {names[at]!r}: {cell!r} is not a finite number. {fix}")


def _to_float(cell: str, decimal_comma: bool) -> float:
    if decimal_comma:
        cell = "nan" if "." in cell else cell.replace(",", ".")
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return np.nan
