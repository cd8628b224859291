"""From a label as a user wrote it to the class that it means."""

import difflib
import shlex
from collections.abc import Sequence

from fisher_da_tf.data.domain import class_number, tidy_name
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.errors import UserError

NONE_OF_THESE = "none of these"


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
