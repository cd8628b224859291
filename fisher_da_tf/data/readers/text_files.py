"""The lines of a text file, and the rows of cells in a list of images or of answers."""

import bz2
import csv
import dataclasses
import gzip
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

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

_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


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
        """Reads a UTF-8 file, which may be compressed, with any byte-order mark and line ends."""
        opener = OPENERS.get(path.suffix.lower(), open)
        try:
            with opener(path, "rb") as file:
                _check_size(name, file)
                return cls._of_lines(name, io.TextIOWrapper(file, "utf-8-sig", "replace"))
        except _DAMAGE as error:
            raise UserError(f"{name} cannot be unpacked: {error}. Copy it again.") from error

    @classmethod
    def of(cls, name: str, text: str) -> "TextFile":
        """Takes text that is at hand."""
        return cls._of_lines(name, io.StringIO(text, newline=None))

    @classmethod
    def _of_lines(cls, name: str, file: IO[str]) -> "TextFile":
        lines = []
        for line in iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""):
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
        if all(map(is_blank, lines)):
            raise UserError(f"{name} is empty. Write one example per line.")
        return cls(name, lines)

    def place(self, line: int) -> str:
        """Names a line in a message."""
        return f"{self.name}, line {line}"

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """Yields the number and text of each line that is not blank."""
        return ((n, line.strip()) for n, line in enumerate(self.lines, 1) if not is_blank(line))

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


def is_blank(line: str) -> bool:
    """Whether a line holds nothing but separators."""
    return not _FILLED.search(line)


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


def _check_size(name: str, file: IO[bytes]) -> None:
    file.seek(MAX_TEXT_BYTES)  # A compressed file is unpacked up to there, and nothing is kept.
    if file.read(1):
        raise UserError(
            f"{name} is larger than the limit of {MAX_TEXT_BYTES // 2**30} GiB for a list or CSV. "
            "Save a table as Parquet, or vectors as an .npz file."
        )
    file.seek(0)


def _open_zipped(path: Path, mode: str) -> IO[bytes]:
    del mode
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names):,} files, not one table. Unpack it first.")
        return archive.open(names[0])  # It keeps the archive open.


OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zipped,
}
