"""The file of `--source_labels`: answers that take the place of some of the sources' labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.entries import Entry, read_entries
from fisher_da_tf.data.readers.finding import Finder
from fisher_da_tf.data.readers.fingerprints import FingerprintIndex
from fisher_da_tf.data.readers.spellings import Spellings
from fisher_da_tf.errors import UserError

logger = logging.getLogger(__name__)


def read_corrections(
    path: Path, sources: Sequence[Domain], class_names: Sequence[str]
) -> list[Answer]:
    """Returns the rows that have a label. An answer's `row` counts through all the sources.

    Raises:
        UserError: If a row cannot be trusted, or none is about these sources.
    """
    text, entries = read_entries(path)
    entries = [entry for entry in entries if entry.label]
    if not entries:
        raise UserError(
            f"{path} has no answers yet. Answer in the page beside it, and replace it with the "
            "file that the page saves."
        )
    spellings = Spellings(class_names, unknown="", may_add=False)
    starts = np.cumsum([0, *map(len, sources)]).tolist()
    lookups = [(Finder(source, path.parent), FingerprintIndex(source)) for source in sources]
    corrections: dict[int, Answer] = {}
    lost = []
    for entry in entries:
        place = text.place(entry.line)
        if not entry.fingerprint and any(source.paths is None for source in sources):
            raise UserError(
                f"{place} has no fingerprint, and a row's number alone could mean another row by "
                "now. Use the file that `fisher-da label --suspects` writes, or correct the source."
            )
        label = spellings.label(place, entry.label)
        found = _find(entry, lookups)
        if len(found) > 1 and not entry.fingerprint:
            raise UserError(f"{place}: {entry.path!r} fits several files. Write its whole path.")
        if not found:
            lost.append(entry)
        for index, row in found:
            name = sources[index].ids[row]
            answer = Answer(starts[index] + row, name, label, "teach", entry.fingerprint)
            if corrections.setdefault(answer.row, answer).label != label:
                raise UserError(f"{place} contradicts an earlier answer for {name!r}. Remove one.")
    if not corrections:
        raise UserError(
            f"None of the examples that {path} answers is in --source. Give the source that the "
            "questions came from, or add --source_labels= to leave them out."
        )
    if lost:
        logger.warning(
            f"{path}: left out {len(lost):,} of {len(entries):,} answers, whose examples are not "
            f"in --source. The first is {lost[0].path!r}, on line {lost[0].line}."
        )
    return list(corrections.values())


def _find(
    entry: Entry, lookups: Sequence[tuple[Finder, FingerprintIndex]]
) -> list[tuple[int, int]]:
    """Returns the source and the row at an entry's path, or else of every copy of its content."""
    found = [
        (at, row)
        for at, (finder, index) in enumerate(lookups)
        for row in finder.rows(files.from_inert(entry.path))
        if not entry.fingerprint or index.matches(row, entry.fingerprint)
    ]
    if found or not entry.fingerprint:
        return found
    indices = (index for _, index in lookups)
    return [(at, row) for at, index in enumerate(indices) for row in index.rows(entry.fingerprint)]
