"""A domain's examples, and the labels that are kept apart from them."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,18})(?:\.0*|,00?)?")
_EXPONENT_FORM = re.compile(r"-?[0-9]\.[0-9]+e\+0[0-9]")
_MISSING_NUMBER = {"", "?", "na", "n/a", "#n/a", "nan", "none", "null"}


@dataclasses.dataclass(frozen=True, eq=False)
class Domain:
    """The examples of one domain, as image files or as one array. It holds no labels.

    Attributes:
        name: The domain as the user gave it.
        ids: What identifies each example to the user: its file, or its row counted from 0.
        paths: The image files, or None if the examples are in `array`.
        array: uint8 images [N, H, W, 3] or float32 vectors [N, D], or None. NaN is a missing value.
        columns: The names of the vectors' D columns, if they have any.
        idle: The columns that look like ids or dates, by name, each with that reason in words.
    """

    name: str
    ids: Sequence[str]
    paths: Sequence[Path] | None = None
    array: np.ndarray | None = None
    columns: tuple[str, ...] | None = None
    idle: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_array(
        cls,
        name: str,
        array: np.ndarray,
        columns: Sequence[str] | None = None,
        idle: Mapping[str, str] | None = None,
    ) -> "Domain":
        """Returns a domain whose examples are identified by their rows."""
        ids = tuple(str(row) for row in range(len(array)))
        names = None if columns is None else tuple(columns)
        return cls(name, ids, array=array, columns=names, idle=idle or {})

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_vectors(self) -> bool:
        """Whether the examples are vectors rather than images."""
        return self.array is not None and self.array.ndim == 2

    def take(self, indices: Sequence[int] | np.ndarray) -> "Domain":
        """Returns the examples at `indices`, in that order."""
        rows = np.asarray(indices, dtype=np.intp)
        return dataclasses.replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            paths=None if self.paths is None else tuple(self.paths[row] for row in rows),
            array=None if self.array is None else self.array[rows],
        )


@dataclasses.dataclass(frozen=True, eq=False)
class SyntheticSource(Domain):
    """Vectors that were sampled from a source's summary, for when its examples are not at hand.

    Their ids name the summary and a row, and so are the same on every machine.

    Attributes:
        encoded: Whether they imitate a backbone's outputs for images, rather than a table's rows.
    """

    encoded: bool = False

    @property
    def is_vectors(self) -> bool:
        return not self.encoded


@dataclasses.dataclass(frozen=True)
class Labels:
    """A domain's labels as its files give them. `classes.py` turns them into class ids.

    Attributes:
        domain_name: The domain as the user gave it.
        values: Each example's label, or "" where it has none.
        numbered: Whether the labels are class numbers rather than class names.
        folder_names: The folder that stands for each class number, if a list has such folders.
        first_gap: Where the first example without a label is, for messages.
        named: Whether the labels are known to be names, as those of class folders are.
    """

    domain_name: str
    values: tuple[str, ...]
    numbered: bool = False
    folder_names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    first_gap: str | None = None
    named: bool = False

    @classmethod
    def parse(
        cls, domain_name: str, cells: Sequence[str], places: Iterable[str], *, named: bool = False
    ) -> "Labels | None":
        """Returns the labels written in `cells`, or None if there are none.

        Args:
            domain_name: The domain as the user gave it.
            cells: Each example's label as written.
            places: Where each example is written.
            named: Whether the cells are names even if they look like numbers.
        """
        value_of = {cell: tidy_name(cell) for cell in set(cells)}
        numbered = not named and all(map(_is_number_or_missing, value_of.values()))
        if numbered:
            value_of = {cell: class_number(name) for cell, name in value_of.items()}
        if not any(value_of.values()):
            return None
        values = tuple(value_of[cell] for cell in cells)
        gaps = (place for place, value in zip(places, values, strict=False) if not value)
        return cls(domain_name, values, numbered, first_gap=next(gaps, None), named=named)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        """Each example's label, with a class number replaced by its folder's name if it has one."""
        return [self.folder_names.get(value, value) for value in self.values]


def tidy_name(name: str) -> str:
    """Normalises whitespace and Unicode accents, so that names which look equal are equal."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def class_number(name: str) -> str:
    """Returns "3" for "3", "03" or "3.0", and "" for anything but a whole number."""
    if _EXPONENT_FORM.fullmatch(name):  # As np.savetxt writes by default.
        name = str(float(name))
    match = _WHOLE_NUMBER.fullmatch(name)
    return str(int(match[1])) if match else ""


def listed(names: Sequence[str], most: int = 20) -> str:
    """Quotes up to `most` names for a message, as in "'a', 'b' and 3 more"."""
    text = ", ".join(repr(name) for name in names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def _is_number_or_missing(name: str) -> bool:
    return bool(class_number(name)) or name.casefold() in _MISSING_NUMBER
