"""The answers file, in which a user labels a few target examples.

Its columns are `path,label,use,fingerprint`. The fingerprint stands for the example's content, so
an answer follows its example when the target is sorted, filtered, extended or renamed. A row
without one, as a user or an earlier release wrote it, is found by its path alone.
"""

import difflib
import logging
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain, class_number, tidy_name
from fisher_da_tf.data.readers.finding import Finder, as_written
from fisher_da_tf.data.readers.fingerprints import DIGITS, PREFIX, FingerprintIndex, fingerprints
from fisher_da_tf.data.readers.text_files import DELIMITERS, Row, TextFile, column_key
from fisher_da_tf.errors import UserError

NONE_OF_THESE = "none of these"
COLUMNS_WITHOUT_FINGERPRINT = ("path", "label", "use")
COLUMNS = (*COLUMNS_WITHOUT_FINGERPRINT, "fingerprint")
USES = ("teach", "check")

_FINGERPRINT = re.compile(f"{PREFIX}[0-9a-f]{{{DIGITS}}}")

logger = logging.getLogger(__name__)


class Answer(NamedTuple):
    """One row of the file.

    Attributes:
        row: The example's row in the target as it was given.
        path: The example's file or row number.
        label: The name of a class, `NONE_OF_THESE`, or "" if there is no answer yet.
        use: "teach" or "check".
        fingerprint: That of the example's content.
    """

    row: int
    path: str
    label: str
    use: str
    fingerprint: str = ""

    @property
    def cells(self) -> tuple[str, ...]:
        """What the file holds, in the order of `COLUMNS`."""
        return self.path, self.label, self.use, self.fingerprint


class Entry(NamedTuple):
    """A row as it is written, before its example and its class are looked up."""

    line: int
    path: str
    label: str
    use: str
    fingerprint: str


def read_answers(
    path: Path,
    target: Domain,
    class_names: Sequence[str],
    unknown: str = "",
    *,
    with_ignored_columns: Domain | None = None,
    check_row_numbers: Callable[[], None] | None = None,
) -> list[Answer]:
    """Returns one answer for each example that the file names, in its order, blank ones too.

    Answers whose examples are no longer in the target are left out, with a warning.

    Args:
        path: The file, as the page or a spreadsheet saved it.
        target: The domain that it is about.
        class_names: The labels that it may give.
        unknown: Another way to write `NONE_OF_THESE`.
        with_ignored_columns: The target with the columns of `--ignore_columns` put back, as it
            may have been read when the questions were drawn.
        check_row_numbers: Called if the file knows its examples by row numbers alone. It raises
            if those cannot be trusted.

    Raises:
        UserError: If a row cannot be trusted, or the file holds a model's predictions.
    """
    text, entries = read_entries(path)
    has_fingerprints = any(entry.fingerprint for entry in entries)
    if check_row_numbers and target.paths is None and not has_fingerprints:
        check_row_numbers()

    locator = _Locator(text, target, path.parent, with_ignored_columns)
    spellings = Spellings(class_names, unknown)
    answers_by_line = {}
    for entry, (row, name) in locator.locate(entries).items():
        label = spellings.label(text.place(entry.line), entry.label)
        (fingerprint,) = fingerprints(target, [row])
        answers_by_line[entry.line] = Answer(row, name, label, entry.use, fingerprint)
    return _merge_repeats(text, answers_by_line)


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


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    """Writes the file, whole or not at all."""
    files.write_csv(path, COLUMNS, (answer.cells for answer in answers))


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


def _merge_repeats(text: TextFile, answers_by_line: dict[int, Answer]) -> list[Answer]:
    """Keeps one answer for each example, and refuses lines that contradict each other."""
    line_of_row: dict[int, int] = {}
    for line, answer in answers_by_line.items():
        earlier_line = line_of_row.setdefault(answer.row, line)
        earlier = answers_by_line[earlier_line]
        place = f"{text.name}, lines {earlier_line} and {line}"
        if earlier.use != answer.use:
            raise UserError(
                f"{place} use {answer.path!r} both to teach and to check. A model cannot be "
                "checked on what it was taught, so remove one of them."
            )
        if earlier.label and answer.label and earlier.label != answer.label:
            raise UserError(
                f"{place} give two answers for {answer.path!r}: {earlier.label!r} and "
                f"{answer.label!r}. Remove one of them."
            )
        if answer.label and not earlier.label:
            line_of_row[answer.row] = line
    return [answers_by_line[line] for line in line_of_row.values()]


class _Locator:
    """Finds each entry's example: by its fingerprint if it has one, and otherwise by its path."""

    def __init__(
        self, text: TextFile, target: Domain, folder: Path, with_ignored_columns: Domain | None
    ) -> None:
        self._text = text
        self._target = target
        self._finder = Finder(target, folder)
        self._index = FingerprintIndex(target, with_ignored_columns)

    def locate(self, entries: Sequence[Entry]) -> dict[Entry, tuple[int, str]]:
        """Returns the row and the present path of each entry that is in the target, in order."""
        located = {}
        displaced = []
        for entry in entries:
            name = self._unescaped(entry.path)
            rows = self._finder.rows(name)
            if entry.fingerprint:
                rows = [row for row in rows if self._index.matches(row, entry.fingerprint)]
            if len(rows) == 1:
                located[entry] = (rows[0], name)
            elif entry.fingerprint:
                displaced.append(entry)
            else:
                raise self._finder.mistake(self._text.place(entry.line), name)

        moved = self._follow(displaced, taken={row for row, _ in located.values()})
        for entry, row in moved.items():
            located[entry] = (row, self._target.ids[row])
        if displaced:
            self._report_missing(entries, [entry for entry in displaced if entry not in moved])
            self._refuse_bare_row_numbers(entries)
        return {entry: located[entry] for entry in entries if entry in located}

    def _unescaped(self, name: str) -> str:
        """Removes the apostrophe that keeps a spreadsheet from running a name as a formula."""
        if self._finder.rows(name):
            return name
        return name.removeprefix("'")

    def _follow(self, entries: Sequence[Entry], taken: set[int]) -> dict[Entry, int]:
        """Returns the new rows of examples that have moved.

        Identical examples share a fingerprint. Answers about different ones get a row each, for
        as long as there are enough.
        """
        moved = {}
        row_of_example: dict[tuple[str, str], int] = {}
        for entry in entries:
            rows = self._index.rows(entry.fingerprint)
            if not rows:
                continue
            first_free = next((row for row in rows if row not in taken), rows[0])
            row = row_of_example.setdefault((entry.path, entry.fingerprint), first_free)
            taken.add(row)
            moved[entry] = row
        return moved

    def _report_missing(self, entries: Sequence[Entry], missing: Sequence[Entry]) -> None:
        """Warns of answers whose examples are gone, and refuses the file if all of them are."""
        lost = [entry for entry in missing if entry.label]
        if not lost:
            return
        answered = [entry for entry in entries if entry.label and entry.fingerprint]
        if len(lost) == len(answered):
            raise UserError(
                f"None of the examples that {self._text.name} answers is in {self._target.name}: "
                "it is another target, or its pictures, values or columns have changed. Give the "
                "target that the questions came from. If every path still names the same "
                "example, delete the column 'fingerprint' instead."
            )
        logger.warning(
            f"{self._text.name}: left out {len(lost):,} of {len(answered):,} answers, whose "
            f"examples were changed or removed from {self._target.name}. The first is "
            f"{lost[0].path!r}, on line {lost[0].line}."
        )

    def _refuse_bare_row_numbers(self, entries: Sequence[Entry]) -> None:
        """Once rows have moved, a number alone could mean the old row or the new one."""
        if self._target.paths is not None:
            return
        for entry in entries:
            if not entry.fingerprint:
                raise UserError(
                    f"{self._text.place(entry.line)} has a row number and no fingerprint, but the "
                    f"rows of {self._target.name} have changed since the other questions were "
                    "drawn. Remove the line, or put the target back as it was."
                )


class Spellings:
    """The ways to write each label: exactly, as a number, or in another case, in that order."""

    def __init__(self, class_names: Sequence[str], unknown: str, may_add: bool = True) -> None:
        self._may_add = may_add
        self._exact = {NONE_OF_THESE: NONE_OF_THESE}
        if unknown:
            self._exact[unknown] = NONE_OF_THESE
        for name in class_names:
            self._exact[tidy_name(as_written(name))] = name
        self._loose: dict[str, set[str]] = {}
        for spelling, label in self._exact.items():
            self._loose.setdefault(_loose_form(spelling), set()).add(label)

    def label(self, place: str, cell: str) -> str:
        """Returns the label that a cell means, or "" for an empty cell."""
        written = tidy_name(cell)
        if not written:
            return ""
        # An apostrophe keeps a spreadsheet from running a name, unless it is part of the name.
        name = written.removeprefix("'")
        for form in (written, name):
            if form in self._exact:
                return self._exact[form]
        for form in (written, name):
            labels = sorted(self._loose.get(_loose_form(form), ()))
            if len(labels) == 1:
                return labels[0]
            if labels:
                raise UserError(
                    f"{place}: {name!r} could be {labels[0]!r} or {labels[1]!r}. Write the class "
                    "exactly as it is named."
                )
        adding = f" To add it as a new class, pass --new_classes={shlex.quote(name)}."
        raise UserError(
            f"{place}: {name!r} is not a class. The nearest is {self._nearest(name)!r}. Correct "
            f"the spelling, or write {NONE_OF_THESE!r}.{adding if self._may_add else ''}"
        )

    def _nearest(self, name: str) -> str:
        spellings = {spelling.casefold(): spelling for spelling in self._exact}
        (nearest,) = difflib.get_close_matches(name.casefold()[:200], spellings, n=1, cutoff=0)
        return spellings[nearest]


def _loose_form(name: str) -> str:
    return class_number(name) or name.casefold()
