"""The file of `path,label,use` in which a user labels a few target examples."""

import codecs
import difflib
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain, class_number, tidy_name
from fisher_da_tf.data.readers.finding import Finder, as_written
from fisher_da_tf.data.readers.tables import DELIMITERS, Row, TextFile, column_key
from fisher_da_tf.errors import UserError

NONE_OF_THESE = "none of these"
COLUMNS = ("path", "label", "use")
USES = ("teach", "check")


class Answer(NamedTuple):
    """One row of the file.

    Attributes:
        row: The example's row in the target as it was given.
        path: The example's file or row number, as the file writes it.
        label: The name of a class, `NONE_OF_THESE`, or "" if there is no answer yet.
        use: "teach" or "check".
    """

    row: int
    path: str
    label: str
    use: str


def read_answers(
    path: Path, target: Domain, class_names: Sequence[str], unknown: str = ""
) -> list[Answer]:
    """Returns one answer for each example that the file names, in its order, blank ones too.

    Args:
        path: The file, as the page or a spreadsheet saved it.
        target: The domain that its paths point into.
        class_names: The labels that it may give.
        unknown: Another way to write `NONE_OF_THESE`.

    Raises:
        UserError: If a row cannot be trusted, with the file, the line and the fix.
    """
    try:
        text = TextFile.read(str(path), path)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    finder, spellings = Finder(target, path.parent), _Spellings(class_names, unknown)
    found: dict[int, tuple[int, Answer]] = {}
    for line, (name, label, use) in _entries(text):
        place = text.place(line)
        name = name if finder.rows(name) else name.removeprefix("'")
        if len(rows := finder.rows(name)) != 1:
            raise finder.mistake(place, name)
        answer = Answer(rows[0], name, spellings.label(place, label), _use(place, use))
        earlier_line, earlier = found.setdefault(answer.row, (line, answer))
        _check_agreement(f"{text.name}, lines {earlier_line} and {line}", earlier, answer)
        if answer.label and not earlier.label:
            found[answer.row] = line, answer
    return [answer for _, answer in found.values()]


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    """Writes the file, whole or not at all."""
    files.write_csv(path, COLUMNS, ((x.path, x.label, x.use) for x in answers))


def holds_answers(path: Path) -> bool:
    """Whether overwriting a file could lose something.

    It cannot if the file is missing or empty, or holds nothing but unanswered questions.
    """
    try:
        if path.stat().st_size < 16 and not path.read_bytes().removeprefix(codecs.BOM_UTF8).strip():
            return False
        text = TextFile.read(str(path), path)
        delimiter, header = _header(text)
        rows = list(text.rows(delimiter, 1))
    except FileNotFoundError:
        return False
    except (OSError, UserError):
        return True
    return rows[0].line != header.line or any(
        cell and key != "path" and (key != "use" or cell.casefold() not in USES)
        for row in rows[1:]
        for key, cell in zip(header.cells + [""] * len(row.cells), row.cells, strict=False)
    )


def _header(text: TextFile) -> tuple[str, Row]:
    """Returns the delimiter, and the row that names the columns as they are compared."""
    for delimiter in DELIMITERS:
        for line, cells in text.sample(delimiter):
            keys = list(map(column_key, cells))
            if "path" in keys and "label" in keys:
                if twice := [name for name in COLUMNS if keys.count(name) > 1]:
                    raise UserError(f"{text.name} has two columns named {twice[0]!r}. Rename one.")
                return delimiter, Row(line, keys)
    raise UserError(
        f"{text.name} has no header that names the columns 'path' and 'label'. Start it with the "
        "line path,label,use."
    )


def _entries(text: TextFile) -> Iterator[Row]:
    """Yields the path, label and use of each row below the header."""
    delimiter, (header_line, keys) = _header(text)
    for line, cells in text.rows(delimiter, header_line + 1):
        if list(map(column_key, cells)) == keys:  # Files that were joined repeat the header.
            continue
        if any(cells[len(keys) :]):
            raise UserError(
                f"{text.place(line)} has more values than the header has names. Name every "
                "column, and put quotation marks around a value that holds the separator."
            )
        named = dict(zip(keys, cells + [""] * len(keys), strict=False))
        if not named["path"]:
            raise UserError(f"{text.place(line)} has no path. Add one, or remove the line.")
        if "use" not in named and any(
            cell.casefold() == "check" and key not in COLUMNS
            for key, cell in zip(keys, cells, strict=False)
        ):
            raise UserError(
                f"{text.place(line)} says 'check', but no column is named 'use', so the row would "
                "teach. Name that column 'use', or remove it."
            )
        yield Row(line, [named["path"], named["label"], named.get("use", "teach")])


def _use(place: str, cell: str) -> str:
    if cell.casefold() not in USES:
        found = f"{cell!r} as its use" if cell else "no use"
        raise UserError(f"{place} has {found}. Write 'teach' or 'check' in the column 'use'.")
    return cell.casefold()


def _check_agreement(place: str, first: Answer, second: Answer) -> None:
    if first.use != second.use:
        raise UserError(
            f"{place} use {second.path!r} both to teach and to check. A model cannot be checked "
            "on what it was taught, so remove one of them."
        )
    if first.label and second.label and first.label != second.label:
        raise UserError(
            f"{place} give two answers for {second.path!r}: {first.label!r} and "
            f"{second.label!r}. Remove one of them."
        )


class _Spellings:
    """The ways to write each label: exactly, as a number, or in another case, in that order."""

    def __init__(self, class_names: Sequence[str], unknown: str) -> None:
        self._exact = dict.fromkeys(filter(None, (NONE_OF_THESE, unknown)), NONE_OF_THESE)
        self._exact |= {tidy_name(as_written(name)): name for name in class_names}
        self._loose: dict[str, set[str]] = {}
        for spelling, label in self._exact.items():
            self._loose.setdefault(_loosely(spelling), set()).add(label)

    def label(self, place: str, cell: str) -> str:
        """Returns the label that a cell means."""
        if not (written := tidy_name(cell)):
            return ""
        # An apostrophe keeps a spreadsheet from running a name, unless it is part of the name.
        name = written.removeprefix("'")
        for form in (written, name):
            if form in self._exact:
                return self._exact[form]
        loose = self._loose.get(_loosely(written)) or self._loose.get(_loosely(name))
        labels = sorted(loose or ())
        if len(labels) == 1:
            return labels[0]
        if labels:
            raise UserError(
                f"{place}: {name!r} could be {labels[0]!r} or {labels[1]!r}. Write the class "
                "exactly as it is named."
            )
        folded = {spelling.casefold(): spelling for spelling in self._exact}
        (nearest,) = difflib.get_close_matches(name.casefold()[:200], folded, n=1, cutoff=0)
        raise UserError(
            f"{place}: {name!r} is not a class. The nearest is {folded[nearest]!r}. Mend the "
            f"spelling, or write {NONE_OF_THESE!r}. A class that is truly new must be named in "
            f"--new_classes={shlex.quote(name)}."
        )


def _loosely(name: str) -> str:
    return class_number(name) or name.casefold()
