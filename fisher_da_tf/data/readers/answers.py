"""The answers file, in which a user labels a few target examples.

Its columns are `path,label,use,fingerprint`. The fingerprint stands for the example's content, so
an answer follows its example when the target is sorted, filtered, extended or renamed. A row
without one, as a user or an earlier release wrote it, is found by its path alone.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.entries import COLUMNS, read_entries
from fisher_da_tf.data.readers.fingerprints import fingerprints
from fisher_da_tf.data.readers.following import Locator
from fisher_da_tf.data.readers.spellings import Spellings
from fisher_da_tf.data.readers.text_files import TextFile
from fisher_da_tf.errors import UserError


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

    locator = Locator(text, target, path.parent, with_ignored_columns)
    spellings = Spellings(class_names, unknown)
    answers_by_line = {}
    for entry, (row, name) in locator.locate(entries).items():
        label = spellings.label(text.place(entry.line), entry.label)
        (fingerprint,) = fingerprints(target, [row])
        answers_by_line[entry.line] = Answer(row, name, label, entry.use, fingerprint)
    return _merge_repeats(text, answers_by_line)


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    """Writes the file, whole or not at all."""
    files.write_csv(path, COLUMNS, (answer.cells for answer in answers))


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
