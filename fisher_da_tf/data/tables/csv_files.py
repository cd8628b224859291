"""Parsing a CSV with pandas, and setting aside the lines that are no examples."""

import csv
import functools
import io
import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import (
    TextFile,
    cell_at,
    column_key,
    is_blank,
    starts_comment,
)
from fisher_da_tf.data.tables import cells
from fisher_da_tf.data.tables.column_types import names_ids
from fisher_da_tf.data.tables.headers import Layout, find_layout, is_number
from fisher_da_tf.data.tables.table import Table, check_size
from fisher_da_tf.errors import UserError

_TOTALS = "(?:grand )?totals?:?"
_SUMMARIES = f"{_TOTALS}|(?:sum|average|mean):?"
_PADDED_NUMBER = re.compile(r"0[0-9]+")
_TOO_MANY_CELLS = re.compile(r"in line (\d+), saw (\d+)")
_OPEN_QUOTE = re.compile(r"starting at row (\d+)")


def csv_table(text: TextFile, reading: Reading) -> Table:
    """Returns the table in a text file."""
    layout = find_layout(text, [reading.label_column, *(reading.columns or ())])
    body = _Body(text, layout, reading)
    frame = body.frame
    is_empty = body.empty_rows()
    is_comment = body.comments()
    is_example = ~(is_empty | is_comment | body.repeated_headers())
    body.refuse_stray_quotes()
    body.refuse_totals()
    body.refuse_long_rows(is_example)
    body.refuse_short_rows(is_example)

    # A data frame has a row for a line of empty cells, and none for a blank line.
    is_counted = ~is_comment
    for row in np.flatnonzero(is_empty).tolist():
        is_counted[row] = bool(body.written(row).strip())
    frame.index = np.cumsum(is_counted) - 1
    rows = np.flatnonzero(is_example)
    examples = frame.iloc[:, : len(layout.names)]
    return Table(
        name=text.name,
        header=layout.names,
        frame=examples if is_example.all() else examples.iloc[rows],
        header_place=text.place(body.header_line),
        place=lambda row: body.place(rows[row]),
        lines=body.line_numbers(rows),
    )


class _Body:
    """Every line below the header, as a row of `frame`."""

    def __init__(self, text: TextFile, layout: Layout, reading: Reading) -> None:
        assert layout.header
        self.header_line = layout.header.line
        self._start = layout.header.last_line
        self._text = text
        self._layout = layout
        self._names = layout.names
        self._label = [
            index
            for index, name in enumerate(self._names)
            if column_key(name) == column_key(reading.label_column)
        ]
        self._numeric = self._columns_with(is_number) - set(self._label)
        as_text = self._kept_as_text(reading)
        self.frame = self._parse(as_text)
        floats = self.frame.select_dtypes("float").dropna(axis=1, how="all").columns
        if len(floats) and self._has_commas():  # Then 1.200 may be no fraction.
            self.frame = self._parse({*as_text, *floats})

    def place(self, row: int) -> str:
        """Names a row's first line in a message."""
        return self._text.place(self._lines[row] + 1)

    def line_numbers(self, rows: np.ndarray) -> np.ndarray:
        """Returns each row's first line, counted from 1."""
        return self._lines[rows] + 1

    def written(self, row: int) -> str:
        """Returns a row as the file has it."""
        return "".join(self._text.lines[self._lines[row] : self._lines[row + 1]])

    def empty_rows(self) -> np.ndarray:
        """Marks the rows in which nothing is written, not even a word for a missing value."""
        marked = self.frame.isna().all(axis=1).to_numpy(copy=True)
        for row in np.flatnonzero(marked).tolist():
            marked[row] = is_blank(self.written(row))
        return marked

    def comments(self) -> np.ndarray:
        """Marks the rows that start with #, and lack the cells that an example would have."""
        marked = np.zeros(len(self.frame), bool)
        for row in self._rows_starting(lambda first: first.str.startswith("#")):
            first, *others = self._cells(row)
            lacks_numbers = bool(self._numeric) and not any(map(is_number, others))
            is_alone = len(self._names) > 1 and not any(others)
            marked[row] = starts_comment(first) and (lacks_numbers or is_alone)
        return marked

    def repeated_headers(self) -> np.ndarray:
        """Marks the header's copies, which files have that were joined."""
        marked = np.zeros(len(self.frame), bool)
        last = len(self._names) - 1
        if last and not is_number(self._names[last]):
            column = max(range(last + 1), key=lambda index: len(self._names[index]))
            for row in np.flatnonzero(self.frame[column] == self._names[column]).tolist():
                marked[row] = self._cells(row)[: last + 1] == self._names
        return marked

    def refuse_stray_quotes(self) -> None:
        """Refuses a quotation mark that takes the lines up to the next one for a single cell."""
        delimiter = self._layout.delimiter
        for row in np.flatnonzero(np.diff(self._lines) > 1).tolist():
            lines = [self.written(row).rstrip()]
            try:
                next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                if "field limit" not in str(error):  # pandas has no such limit.
                    raise UserError(
                        f"{self.place(row)} opens a quotation mark that runs into the next rows. "
                        "Put quotation marks around the whole cell, and double those within it."
                    ) from error

    def refuse_totals(self) -> None:
        """Refuses a row that sums up the others. Among words, only one last `Total` is such."""
        among_numbers = 0 in self._numeric
        pattern = _SUMMARIES if among_numbers else _TOTALS
        rows = self._rows_starting(lambda first: first.str.fullmatch(pattern, case=False))
        if not (len(rows) and self._numeric) or 0 in self._label:
            return
        if among_numbers or 1 < rows[0] == self.frame[0].last_valid_index():
            raise UserError(f"{self.place(rows[0])} holds totals, and no example. Remove it.")

    def refuse_long_rows(self, is_example: np.ndarray) -> None:
        """Refuses a value that no column is named for."""
        is_filled = self.frame.iloc[:, len(self._names) :].notna().to_numpy()
        for row in np.flatnonzero(is_example & is_filled.any(axis=1)).tolist():
            count = len(self._names) + np.flatnonzero(is_filled[row])[-1] + 1
            raise self._wrong_length(self.place(row), count)

    def refuse_short_rows(self, is_example: np.ndarray) -> None:
        """Refuses a row that ends before a number. One may end before its label or a remark."""
        last = max(self._numeric, default=0)
        delimiter = self._layout.delimiter
        if delimiter == "\t":  # Editors trim trailing tabs.
            return
        is_doubtful = self.frame.iloc[:, last:].isna().all(axis=1).to_numpy()
        for row in np.flatnonzero(is_example & is_doubtful).tolist():
            count = len(self.written(row).split(delimiter.strip() or None))
            if count <= last:
                raise self._wrong_length(self.place(row), count)

    def _parse(self, as_text: Collection[int]) -> pd.DataFrame:
        lines = self._text.lines[self._start :]
        delimiter = self._layout.delimiter
        widths = [len(self._names) + 1, *(len(row.cells) for row in self._layout.body)]
        widths += [line.count(delimiter) + 1 for line in lines if line.startswith("# ")]
        columns = range(max(widths))
        check_size(self._text.name, len(lines), len(columns))
        missing = {index: [""] if index in as_text else cells.MISSING_CASES for index in columns}
        try:
            return pd.read_csv(
                io.BytesIO("".join(lines).encode()),
                sep=delimiter.strip(" ") or r"\s+",
                names=columns,
                dtype=dict.fromkeys(as_text, "str"),
                na_values=missing,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise self._unparsable(str(error)) from error

    def _kept_as_text(self, reading: Reading) -> set[int]:
        """Returns the columns in which 007 is not 7, nor `NA` simply missing."""
        typed = {column_key(name) for name, kind in reading.column_types if kind != "number"}
        named = {
            index
            for index, name in enumerate(self._names)
            if column_key(name) in typed or names_ids(name)
        }
        return {*self._label, *named, *self._columns_with(_PADDED_NUMBER.fullmatch)}

    def _has_commas(self) -> bool:
        texts = self.frame.select_dtypes("str")
        return any(column.str.match(r"\D?\d*,\d").any() for _, column in texts.items())

    def _columns_with(self, test: Callable[[str], object]) -> set[int]:
        rows = self._layout.body
        places = range(len(self._names))
        return {index for index in places if any(test(cell_at(row.cells, index)) for row in rows)}

    def _rows_starting(self, test: Callable[[pd.Series], pd.Series]) -> np.ndarray:
        first = self.frame[0]
        if not pd.api.types.is_string_dtype(first.dtype):
            return np.empty(0, int)
        return np.flatnonzero(test(first.astype("str")))

    def _cells(self, row: int) -> list[str]:
        return [str(cell).strip() for cell in self.frame.iloc[row].astype(object).fillna("")]

    @functools.cached_property
    def _lines(self) -> np.ndarray:
        """[N + 1], the index of each row's first line. A quoted cell may hold line breaks."""
        heights = np.ones(len(self.frame), int)
        if self._start + len(self.frame) < len(self._text.lines):
            for _, column in self.frame.select_dtypes("str").items():
                heights += column.str.count("\n").fillna(0).to_numpy(int)
        return self._start + np.append(0, np.cumsum(heights))

    def _wrong_length(self, place: str, count: int) -> UserError:
        return UserError(
            f"{place} has {count} values, but the header on line {self.header_line} names "
            f"{len(self._names)}. Give every row one value per column, and put quotation marks "
            "around a value that holds the separator."
        )

    def _unparsable(self, message: str) -> UserError:
        too_many = _TOO_MANY_CELLS.search(message)
        if too_many:
            line = self._start + int(too_many[1])
            return self._wrong_length(self._text.place(line), int(too_many[2]))
        open_quote = _OPEN_QUOTE.search(message)
        place = self._text.name
        if open_quote:
            place = self._text.place(self._start + int(open_quote[1]) + 1)
        return UserError(f"{place} is not valid CSV. Check its quotation marks.")
