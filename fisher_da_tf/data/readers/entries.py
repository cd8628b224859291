"""The rows of an answers file, as they are written."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf.data.readers.fingerprints import DIGITS, PREFIX
from fisher_da_tf.data.readers.text_files import DELIMITERS, Row, TextFile, column_key
from fisher_da_tf.errors import UserError

COLUMNS_WITHOUT_FINGERPRINT = ("path", "label", "use")
COLUMNS = (*COLUMNS_WITHOUT_FINGERPRINT, "fingerprint")
USES = ("teach", "check")

_FINGERPRINT = re.compile(f"{PREFIX}[0-9a-f]{{{DIGITS}}}")


class Entry(NamedTuple):
    """A row as it is written, before its example and its class are looked up."""

    line: int
    path: str
    label: str
    use: str
    fingerprint: str


def read_entries(path: Path) -> tuple[TextFile, list[Entry]]:
    """Returns a file and its rows, as they are written."""
    try:
        text = TextFile.read(str(path), path)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if _has_model_confidences(text):
        raise UserError(
            f"{path} holds a model's predictions, as its column 'confidence' shows, and a model "
            "cannot be taught or checked by its own guesses. To give corrections, copy only the "
            "rows that you have looked at into a file with the columns path,label. To measure "
            "the accuracy, answer the questions of `fisher-da label`."
        )
    return text, list(_entries(text))


def holds_predictions(path: Path) -> bool:
    """Whether a file is a table of a model's predictions, under any name and however saved."""
    try:
        return _has_model_confidences(TextFile.read(str(path), path))
    except (OSError, UserError):
        return False


def _has_model_confidences(text: TextFile) -> bool:
    """Whether a column `confidence` holds probabilities, unlike a person's "sure" or 1 to 5."""
    delimiter, header = _header(text)
    if "confidence" not in header.cells:
        return False
    column = header.cells.index("confidence")
    are_probabilities = []
    for row in text.rows(delimiter, header.line + 1):
        if column < len(row.cells) and row.cells[column]:
            are_probabilities.append(_is_probability(row.cells[column]))
    return 2 * sum(are_probabilities) > len(are_probabilities)


def _is_probability(cell: str) -> bool:
    try:
        number = float(cell.replace(",", ".").strip("'%"))
    except ValueError:
        return False
    # Where the decimal mark is a comma, a spreadsheet reads 0.951234 as 951,234.
    return cell.endswith("%") or number <= 1 or number > 100


def _header(text: TextFile) -> tuple[str, Row]:
    """Returns the delimiter, and the header with its names as `column_key` gives them."""
    for delimiter in DELIMITERS:
        for line, cells in text.sample(delimiter):
            keys = [column_key(cell) for cell in cells]
            if "path" not in keys or "label" not in keys:
                continue
            for name in COLUMNS:
                if keys.count(name) > 1:
                    raise UserError(f"{text.name} has two columns named {name!r}. Rename one.")
            return delimiter, Row(line, keys)
    raise UserError(
        f"{text.name} has no header that names the columns 'path' and 'label'. Start it with the "
        "line path,label,use."
    )


def _entries(text: TextFile) -> Iterator[Entry]:
    """Yields each row below the header."""
    delimiter, header = _header(text)
    keys = header.cells
    for line, cells in text.rows(delimiter, header.line + 1):
        row_as_keys = [column_key(cell) for cell in cells]
        if row_as_keys in (keys, [*COLUMNS_WITHOUT_FINGERPRINT]):
            continue  # Files that were joined repeat the header.
        place = text.place(line)
        if any(cells[len(keys) :]):
            raise UserError(
                f"{place} has more values than the header has names. Name every column, and put "
                "quotation marks around a value that holds the separator."
            )
        named = dict.fromkeys(keys, "")
        named.update(zip(keys, cells, strict=False))
        if not named["path"]:
            raise UserError(f"{place} has no path. Add one, or remove the line.")
        other_cells = [cell for key, cell in zip(keys, cells, strict=False) if key not in COLUMNS]
        use = _use(place, named.get("use"), other_cells)
        fingerprint = _fingerprint(place, named.get("fingerprint"), other_cells)
        yield Entry(line, named["path"], named["label"], use, fingerprint)


def _use(place: str, cell: str | None, other_cells: Sequence[str]) -> str:
    """Returns a row's use. `cell` is None if the file has no such column."""
    if cell is None:
        if any(other.casefold() == "check" for other in other_cells):
            raise UserError(
                f"{place} says 'check', but no column is named 'use', so the row would teach. "
                "Name that column 'use', or remove it."
            )
        return "teach"
    if cell.casefold() not in USES:
        found = f"{cell!r} as its use" if cell else "no use"
        raise UserError(f"{place} has {found}. Write 'teach' or 'check' in the column 'use'.")
    return cell.casefold()


def _fingerprint(place: str, cell: str | None, other_cells: Sequence[str]) -> str:
    """Returns a row's fingerprint, or "". `cell` is None if the file has no such column."""
    if cell is None:
        if any(_FINGERPRINT.fullmatch(other) for other in other_cells):
            raise UserError(
                f"{place} has a fingerprint, but no column is named 'fingerprint'. Give that "
                "column its name back."
            )
        return ""
    fingerprint = cell.removeprefix("'").casefold()
    if fingerprint and not _FINGERPRINT.fullmatch(fingerprint):
        raise UserError(
            f"{place} has {cell!r} as its fingerprint, which `fisher-da label` did not write. "
            "Restore it, or empty the cell to find the example by its path."
        )
    return fingerprint
