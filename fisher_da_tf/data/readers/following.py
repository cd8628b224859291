"""Follows each answer to its example, in a target that may have changed since it was asked."""

import logging
from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.entries import Entry
from fisher_da_tf.data.readers.finding import Finder
from fisher_da_tf.data.readers.fingerprints import FingerprintIndex
from fisher_da_tf.data.readers.text_files import TextFile
from fisher_da_tf.errors import UserError

logger = logging.getLogger(__name__)


class Locator:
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
