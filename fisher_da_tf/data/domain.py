"""A domain's examples, and the labels that are kept apart from them."""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisher_da_tf.data.images.windows import Window

_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,18})(?:\.0*|,00?)?")
_EXPONENT_FORM = re.compile(r"-?[0-9]\.[0-9]+e\+0[0-9]")
_MISSING_NUMBER = {"", "?", "na", "n/a", "#n/a", "nan", "none", "null"}


class IdColumn(NamedTuple):
    """The column by which a user knows a table's rows: its name, and its cells [N] as text."""

    name: str
    cells: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Domain:
    """The examples of one domain, as image files or as one array. It holds no labels.

    Attributes:
        name: The domain as the user gave it.
        ids: What identifies each example to the user: its file, or its row counted from 0.
        paths: The image files, or None if the examples are in `array`.
        array: uint8 images [N, H, W, 3] or float32 vectors [N, D], or None. NaN is a missing value.
            A column of text holds a digest of each cell, so that rows that differ still do.
        columns: The names of the vectors' D columns, if they have any.
        idle: The columns that look like ids or dates, by name, each with that reason in words.
        types: The type of each column that holds no numbers, such as `"category"`.
        cells: Those columns' cells [N] as text, with "" for a missing one.
        header: All columns of the table, features or not.
        id_column: The one that identifies its rows, if there is one.
        lines: [N], the line on which each row starts, counted from 1, if it is from a text file.
        as_read: The table before its cells were encoded or filled in, and [N] each example's row
            in it.
        encoding: The JSON of the `TableEncoder` whose outputs `array` holds, if an earlier run's
            summary stands in for the table.
        window: What brings its deep pictures to 8 bits, once a task or a model has settled that.
    """

    name: str
    ids: Sequence[str]
    paths: Sequence[Path] | None = None
    array: np.ndarray | None = None
    columns: tuple[str, ...] | None = None
    idle: Mapping[str, str] = dataclasses.field(default_factory=dict)
    types: Mapping[str, str] = dataclasses.field(default_factory=dict)
    cells: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    header: Sequence[str] = ()
    id_column: IdColumn | None = None
    lines: np.ndarray | None = None
    as_read: "tuple[Domain, np.ndarray] | None" = None
    encoding: str | None = None
    window: Window | None = None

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

    @property
    def vectors(self) -> np.ndarray:
        """`array`, where that is known to hold vectors."""
        assert self.array is not None
        return self.array

    def row_name(self, row: int) -> str:
        """Returns what a user finds an example by: its file, or else its id and its line."""
        if self.paths is not None or not self.ids[row].isdigit():
            return self.ids[row]
        place = f"row {self.ids[row]} (from 0)"
        if self.lines is not None:
            place = f"line {self.lines[row]}"
        if self.id_column and self.id_column.cells[row]:
            return f"{self.id_column.name} {self.id_column.cells[row]}, {place}"
        return place

    def named_cells(self, row: int) -> dict[str, str]:
        """Returns a table's row as it was read, by column. A missing cell is ""."""
        if self.as_read:
            table, rows = self.as_read
            return table.named_cells(rows[row])
        named = {}
        for index, number in enumerate(self.vectors[row]):
            name = self.columns[index] if self.columns else f"column {index}"
            if name in self.cells:
                named[name] = self.cells[name][row]
            else:  # The shortest text that gives this float32.
                named[name] = "" if np.isnan(number) else f"{float(str(number)):.12g}"
        return named

    def original(self) -> "Domain":
        """Returns the same examples before any of their cells were encoded or filled in."""
        return self.as_read[0].take(self.as_read[1]) if self.as_read else self

    def numbers_only(self) -> "Domain":
        """Returns the table without its columns of text."""
        names = [name for name in self.columns or () if name not in self.types]
        array = self.vectors[:, np.isin(self.columns or (), names)]
        return dataclasses.replace(self, array=array, columns=tuple(names), types={}, cells={})

    def take(self, indices: Sequence[int] | np.ndarray) -> "Domain":
        """Returns the examples at `indices`, in that order."""
        rows = np.asarray(indices, dtype=np.intp)
        id_column = self.id_column and IdColumn(self.id_column.name, self.id_column.cells[rows])
        return dataclasses.replace(
            self,
            cells={name: cells[rows] for name, cells in self.cells.items()},
            id_column=id_column,
            lines=None if self.lines is None else self.lines[rows],
            as_read=self.as_read and (self.as_read[0], self.as_read[1][rows]),
            ids=tuple(self.ids[row] for row in rows),
            paths=None if self.paths is None else tuple(self.paths[row] for row in rows),
            array=None if self.array is None else self.array[rows],
        )


@dataclasses.dataclass(frozen=True, eq=False)
class SyntheticSource(Domain):
    """Vectors that were sampled from a source's summary, for when its examples are not at hand.

    Their ids name the summary and a row, and so are the same on every machine.

    Attributes:
        of_images: Whether they imitate a backbone's outputs for images, rather than a table's rows.
    """

    of_images: bool = False

    @property
    def is_vectors(self) -> bool:
        return not self.of_images


@dataclasses.dataclass(frozen=True)
class Labels:
    """A domain's labels as its files give them. `classes.py` turns them into class ids.

    Attributes:
        domain_name: The domain as the user gave it.
        values: Each example's label, or "" where it has none.
        numbered: Whether the labels are class numbers rather than class names.
        folder_names: The name of each class number: its folder in a list, or its spelling as 007.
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
        first_gap = next(itertools.islice(places, values.index(""), None)) if "" in values else None
        return cls(domain_name, values, numbered, first_gap=first_gap, named=named)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Iterable[int]) -> "Labels":
        """Returns the labels of some examples."""
        values = tuple(self.values[row] for row in rows)
        first_gap = self.first_gap if "" in values else None
        return dataclasses.replace(self, values=values, first_gap=first_gap)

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
