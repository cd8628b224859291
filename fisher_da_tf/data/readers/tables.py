"""Splitting a text file into rows of cells, for the readers of lists and of vectors."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf.data.domain import tidy_name
from fisher_da_tf.errors import UserError

MAX_TEXT_BYTES = 2**30
MAX_LINE_LENGTH = 2**22
DELIMITERS = ("\t", ";", ",", "|")
HEADER_WITHIN = 50  # Lines that are not blank.
SAMPLE_SIZE = 2 * HEADER_WITHIN  # The layout of a file is told from this many of its first lines.

_ROW_NAMES = re.compile(r"|id|idx|index|row|unnamed: \d+| *index level \d+ *")
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)
_FILLED = re.compile(r'[^\s,;|"]')


class Row(NamedTuple):
    """A row's cells, and the line that it starts on, counted from 1."""

    line: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class TextFile:
    """The lines of a list or CSV file."""

    name: str
    lines: Sequence[str]

    @classmethod
    def read(cls, name: str, path: Path) -> "TextFile":
        """Reads a UTF-8 file, with or without a byte-order mark, and with any line ends."""
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(
                f"{name} is larger than the limit of {MAX_TEXT_BYTES // 2**30} GiB for a list "
                "or CSV. Save a table as Parquet, or vectors as an .npz file."
            )
        lines = []
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while line := file.readline(MAX_LINE_LENGTH + 1):
                lines.append(line)
                if "\ufffd" in line or "\0" in line:
                    raise UserError(
                        f"{name}, line {len(lines)} is not UTF-8 text. Save a list or table in "
                        'the UTF-8 encoding ("CSV UTF-8" in a spreadsheet).'
                    )
                if len(line) > MAX_LINE_LENGTH:
                    raise UserError(
                        f"{name}, line {len(lines)} is longer than the limit of "
                        f"{MAX_LINE_LENGTH:,} characters. Write one example per line."
                    )
        if not any(map(_FILLED.search, lines)):
            raise UserError(f"{name} is empty. Write one example per line.")
        return cls(name, lines)

    def place(self, line: int) -> str:
        """Names a line in a message."""
        return f"{self.name}, line {line}"

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """Yields the number and text of each line that is not blank."""
        return ((n, line.strip()) for n, line in enumerate(self.lines, 1) if _FILLED.search(line))

    def sample(self, delimiter: str) -> list[Row]:
        """Returns the first rows under a delimiter that may be the wrong one."""
        rows = []
        for number, _ in itertools.islice(self.filled_lines(), SAMPLE_SIZE):
            try:
                (cells,) = csv.reader(
                    [self.lines[number - 1]], delimiter=delimiter, skipinitialspace=True
                )
            except csv.Error:
                continue
            rows.append(Row(number, [cell.strip() for cell in cells]))
        return rows

    def rows(self, delimiter: str, first_line: int) -> Iterator[Row]:
        """Yields the rows that are not blank, from `first_line` on."""
        lines = (line.rstrip() + "\n" for line in self.lines[first_line - 1 :])
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = first_line
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if any(cells):
                    yield Row(line, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise UserError(
                f"{self.place(line)} is not valid CSV ({error}). Check its quotation marks."
            ) from None


def column_key(name: str) -> str:
    """Returns the form in which column names are compared."""
    return tidy_name(name).lstrip("# ").casefold().replace("_", " ").replace("-", " ")


def names_rows(name: str) -> bool:
    """Whether a column's name says that it only tells rows apart, as a data frame's index does."""
    return bool(_ROW_NAMES.fullmatch(column_key(name)))


def starts_comment(cell: str) -> bool:
    """Whether a row's first cell does. A spreadsheet's #N/A or #REF! does not."""
    return cell.startswith("#") and not _ERROR_CELL.fullmatch(cell)


def cell_at(cells: Sequence[str], index: int | None) -> str:
    """Returns a cell, or "" where the row has none."""
    return cells[index] if index is not None and index < len(cells) else ""
