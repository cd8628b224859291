"""Finding the header and the cells of a CSV of numbers."""

import array
import collections
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from fisher_da_tf.data.readers.cells import MISSING, NUMBER
from fisher_da_tf.data.readers.features import Grid
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.tables import (
    DELIMITERS,
    HEADER_WITHIN,
    Row,
    TextFile,
    column_key,
    starts_comment,
)
from fisher_da_tf.errors import UserError

_NUMBER = re.compile(NUMBER)
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}
_CELLS_AT_ONCE = 100_000


def csv_grid(text: TextFile, reading: Reading) -> Grid:
    """Returns the table in a text file."""
    samples = {delimiter: text.sample(delimiter) for delimiter in (*DELIMITERS, " ")}
    wanted = [reading.label_column, *(reading.columns or ())]
    keys = set(map(column_key, wanted))
    delimiter = max(samples, key=lambda delimiter: _score(samples[delimiter], delimiter, keys))
    header = _find_header(text, samples[delimiter], wanted)
    lines = array.array("i")
    width = len(header.cells)

    def all_cells() -> Iterator[str]:
        for line, cells in _body(text, delimiter, header, wanted[0]):
            lines.append(line)
            yield from cells

    rest = all_cells()
    chunks = iter(lambda: [*itertools.islice(rest, _CELLS_AT_ONCE)], [])
    parts = [pa.array(chunk, pa.large_string()) for chunk in chunks]
    flat = pa.chunked_array(parts, pa.large_string()).combine_chunks()
    return Grid(
        *(text.name, header.cells, text.place(header.line), len(lines)),
        column=lambda at: flat.take(np.arange(at, len(flat), width)),
        place=lambda row: text.place(lines[row]),
    )


def _body(text: TextFile, delimiter: str, header: Row, label_column: str) -> Iterator[Row]:
    """Yields the rows below the header, each with one cell for each of its names."""
    names = header.cells
    label = column_key(label_column)
    # A row may end before its label or a remark. One that ends before a number may be cut short.
    sample = [row.cells for row in text.sample(delimiter) if row.line > header.line]
    numeric = {at for row in sample for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)}
    least = max(numeric - {at for at, x in enumerate(names) if column_key(x) == label}, default=0)
    for line, cells in text.rows(delimiter, header.line + 1):
        if starts_comment(cells[0]) and not any(map(_NUMBER.fullmatch, cells[1:])):
            continue
        if cells[0].lower() in _TOTALS and 0 in numeric:
            raise UserError(f"{text.place(line)} holds totals, and no example. Remove it.")
        # Trailing tabs are trimmed.
        is_short = len(cells) <= min(least, len(names) - 1) and delimiter != "\t"
        if any(cells[len(names) :]) or is_short:
            raise UserError(
                f"{text.place(line)} has {len(cells)} values, but the header on line "
                f"{header.line} names {len(names)}. Give every row one value per column."
            )
        cells = cells[: len(names)] + [""] * (len(names) - len(cells))
        if cells != names or _NUMBER.fullmatch(cells[-1]):  # Joined files repeat the header.
            yield Row(line, cells)


def _score(rows: Sequence[Row], delimiter: str, keys: set[str]) -> tuple[bool, int, bool]:
    """Measures how well a delimiter brings out a header, and numbers. One column counts as commas.

    Numbers alone would mislead: spaces bring them out of a date such as 1 Feb 2024.
    """
    split = [row for row in rows if len(row.cells) > 1]
    numbers = sum(map(_count_numbers, split))
    widths = collections.Counter(len(row.cells) for row in split if _count_numbers(row))
    has_header = any(
        2 * widths[len(row.cells)] >= widths.total() > 0 and keys & set(map(column_key, row.cells))
        for row in split[:HEADER_WITHIN]
    )
    return has_header, numbers, len(split) == len(rows) or (not numbers and delimiter == ",")


def _count_numbers(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells)


def _has_gaps(row: Row) -> bool:
    """Whether a row would be one of numbers, but for its missing values."""
    return all(cell.lower() in MISSING or _NUMBER.fullmatch(cell) for cell in row.cells)


def _find_header(text: TextFile, sample: Sequence[Row], wanted: Sequence[str]) -> Row:
    """Returns the row that names the most wanted columns, or else the one above the numbers."""
    keys = set(map(column_key, wanted))
    typical = statistics.median_high(map(_count_numbers, sample)) if sample else 0
    body = next((i for i, row in enumerate(sample) if _count_numbers(row) >= max(typical, 1)), None)
    if body is None:
        if sample and keys & set(map(column_key, sample[0].cells)):  # Values may be missing.
            return sample[0]
        raise UserError(
            f"{text.name} holds neither image paths nor rows of numbers. Write `path label` "
            "lines, or a CSV of numbers with a header row. If it holds ids, keep it beside the "
            "folder of their images."
        )
    # The first row of numbers is a candidate too, as a data frame's columns may be 0, 1, 2...
    # Rows of words below it are as well, as a title may hold a number.
    later = [row for row in sample[body + 1 : HEADER_WITHIN] if not _count_numbers(row)]

    def fit(row: Row) -> tuple[int, int]:
        return len(keys & set(map(column_key, row.cells))), sum(map(bool, row.cells))

    named = max([*sample[: body + 1], *later], key=fit)
    if fit(named)[0]:
        return named
    above = [row for row in sample[:body] if not (row.cells[0].startswith("#") or _has_gaps(row))]
    if not above:
        raise UserError(
            f"{text.place(sample[body].line)} holds numbers where column names are expected. "
            f"Add a header row, and name any label column {wanted[0]!r} or pass --label_column."
        )
    return max(reversed(above), key=lambda row: sum(map(bool, row.cells)))
