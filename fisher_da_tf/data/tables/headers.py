"""Finding a CSV's separator and its header row, below any title."""

import csv
import dataclasses
import itertools
import re
import statistics
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fisher_da_tf.data.readers.text_files import (
    DELIMITERS,
    HEADER_WITHIN,
    SAMPLE_SIZE,
    TextFile,
    column_key,
)
from fisher_da_tf.data.tables.cells import MISSING, NUMBER
from fisher_da_tf.errors import UserError

_NUMBER = re.compile(NUMBER)


class Row(NamedTuple):
    """A row's cells, and the lines that it starts and ends on, counted from 1."""

    line: int
    cells: list[str]
    last_line: int


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a CSV is written.

    Attributes:
        delimiter: What separates its cells. A space stands for any number of them.
        header: Its columns' names, unless it starts with numbers.
        body: Its first rows below the header.
    """

    delimiter: str
    header: Row | None
    body: Sequence[Row]

    @property
    def names(self) -> list[str]:
        """The columns' names, with an empty one for any row names, which R leaves unnamed."""
        names = self.header.cells if self.header else []
        has_row_names = (
            len(names) > 1
            and all(len(row.cells) == len(names) + 1 for row in self.body)
            and any(row.cells[-1] for row in self.body)
            and len({row.cells[0] for row in self.body}) == len(self.body) > 1
            and all(row.cells[0].isdecimal() or not is_number(row.cells[0]) for row in self.body)
        )
        return ["", *names] if has_row_names else names


def find_layout(text: TextFile, wanted: Sequence[str]) -> Layout:
    """Returns the layout that best fits the first lines, and the columns that are `wanted`."""
    keys = set(map(column_key, wanted))
    layouts = [_layout(text, delimiter, keys) for delimiter in (*DELIMITERS, " ")]
    layout = max(layouts, key=lambda layout: _fit(layout, keys))
    if layout.header is None:
        line = layout.body[0].line if layout.body else 1
        raise UserError(
            f"{text.place(line)} holds numbers where column names are expected. Add a header "
            f"row, and name any label column {wanted[0]!r} or pass --label_column."
        )
    return layout


def is_number(cell: str) -> bool:
    """Whether a cell holds a plain number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def _layout(text: TextFile, delimiter: str, keys: Collection[str]) -> Layout:
    rows = _first_rows(text, delimiter)
    top = rows[:HEADER_WITHIN]
    header = max(top, key=lambda row: (_count_wanted(row, keys), _count_names(row)), default=None)
    if header is None or not _count_wanted(header, keys):
        header = max(_above_numbers(rows)[:HEADER_WITHIN], key=_count_names, default=None)
    first_line = header.line if header else 0
    body = [row for row in rows if row.line > first_line and not _is_remark(row)]
    return Layout(delimiter, header, body)


def _fit(layout: Layout, keys: Collection[str]) -> tuple[float, ...]:
    """Ranks layouts. Spaces come last, as they also split sentences, and one column is a CSV."""
    rows = layout.body
    width = len(layout.names) or max((len(row.cells) for row in rows[:1]), default=0)
    agreeing = sum(len(row.cells) == width for row in rows) / len(rows) if rows else 1
    splits = width > 1 and layout.delimiter != " "
    return (
        _count_wanted(layout.header, keys) if layout.header else 0,
        width > 1 and agreeing >= 0.5,
        splits,
        agreeing if splits else 0,
        width if splits else 0,
        layout.delimiter == ",",
    )


def _first_rows(text: TextFile, delimiter: str) -> list[Row]:
    lines = (line.strip(" \r\n") + "\n" for line in text.lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(Row(line, [cell.strip() for cell in cells], reader.line_num))
            if len(rows) == SAMPLE_SIZE:
                break
            line = reader.line_num + 1
    except csv.Error:  # A quotation mark that is never closed, under the wrong delimiter.
        pass
    return rows


def _above_numbers(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows before the first one with as many numbers as is typical."""
    typical = statistics.median_high(map(_count_numbers, rows)) if rows else 0
    above = itertools.takewhile(lambda row: _count_numbers(row) < max(typical, 1), rows)
    return [row for row in above if not (_is_remark(row) or _has_only_gaps(row))]


def _is_remark(row: Row) -> bool:
    return row.cells[0] == "#" or row.cells[0].startswith("# ")


def _count_wanted(row: Row, keys: Collection[str]) -> int:
    return len({column_key(cell) for cell in row.cells}.intersection(keys))


def _count_names(row: Row) -> int:
    """Counts the filled cells, and the first in any case: a data frame's index has no name."""
    return 1 + sum(map(bool, row.cells[1:]))


def _count_numbers(row: Row) -> int:
    return sum(map(is_number, row.cells))


def _has_only_gaps(row: Row) -> bool:
    return all(cell.lower() in MISSING or is_number(cell) for cell in row.cells)
