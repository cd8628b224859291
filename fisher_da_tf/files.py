"""Files that are written whole or not at all, and tables whose text stays text."""

import contextlib
import csv
import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

PARTIAL_PREFIX = ".partial-"
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)[-=+@\t\r]")  # A negative number is none.


@contextlib.contextmanager
def naming_errors(path: Path | str) -> Iterator[None]:
    """Gives `path` to a failed write that names no file of its own, as on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextlib.contextmanager
def atomic_path(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` if the block ends without an error.

    A `durable` file reaches the disk first, so that a power cut cannot leave it half written.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        with naming_errors(path):
            yield partial
            if durable:
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """Returns the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text, whole or not at all."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Streams rows to a CSV file, whole or not at all.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def from_inert(cell: str) -> str:
    """Returns the text that `write_csv` wrote as `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell
