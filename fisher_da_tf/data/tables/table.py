"""A table as it was parsed, from whatever file or object."""

import collections
import dataclasses
import difflib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fisher_da_tf.data.domain import tidy_name
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.errors import UserError

MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells, which are not yet understood.

    Attributes:
        name: The table as the user gave it.
        header: The columns' names, which may be empty or repeated.
        frame: The columns in that order. Its index numbers the rows as `pandas.read_csv` would.
        header_place: Where the names are written, for messages.
        place: Says where the row at a position of `frame` is written.
        lines: [N], the line on which each row starts, if the table is a text file.
    """

    name: str
    header: Sequence[str]
    frame: pd.DataFrame
    header_place: str
    place: Callable[[int], str]
    lines: np.ndarray | None = None

    @classmethod
    def of_frame(cls, name: str, data: Any) -> "Table":
        """Takes a data frame of pandas, Polars or Arrow, or a mapping from names to columns.

        A named index counts as a column, and a column of vectors as one column for each number.
        A duration counts as its seconds.
        """
        frame = as_frame(name, data)
        header = []
        columns = []
        for title, column in frame.items():
            vectors = _vectors(name, column)
            if vectors is None:
                header.append(str(title))
                is_duration = column.dtype.kind == "m"
                columns.append(column.dt.total_seconds() if is_duration else column)
            else:
                header += [f"{title}[{index}]" for index in range(vectors.shape[1])]
                columns += list(vectors.T)
        numbered = pd.DataFrame(dict(enumerate(columns)), frame.index, copy=False)
        return cls(name, header, numbered, name, lambda row: f"{name}, row {row}")

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, index: int) -> pd.Series:
        """Returns a column by its place in `header`."""
        return self.frame.iloc[:, index]

    def find(self, name: str) -> int | None:
        """Returns a column's place. Case counts only where it has to, as with `t` and `T`."""
        close = self._by_key.get(column_key(name), [])
        exact = [index for index in close if tidy_name(self.header[index]) == tidy_name(name)]
        matches = exact or close
        if len(matches) > 1:
            raise UserError(f"{self.header_place} names {name!r} twice. Rename one column.")
        return matches[0] if matches else None

    def require(self, name: str, flag: str) -> int:
        """Returns the place of a column that a flag names."""
        index = self.find(name)
        if index is None:
            (nearest,) = difflib.get_close_matches(name, self.header, n=1, cutoff=0)
            raise UserError(
                f"{flag} has {name!r}, but {self.name} has no such column. Did you mean "
                f"{nearest!r}?"
            )
        return index

    @functools.cached_property
    def _by_key(self) -> Mapping[str, list[int]]:
        places = collections.defaultdict(list)
        for index, name in enumerate(self.header):
            places[column_key(name)].append(index)
        return places


def as_frame(name: str, data: Any) -> pd.DataFrame:
    """Returns any table in memory as a frame whose rows are numbered from 0."""
    if isinstance(data, Mapping):
        data = {title: [cells] if _is_cell(cells) else cells for title, cells in data.items()}
    try:
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    except ValueError as error:
        raise UserError(f"{name}: each column must hold one value for each row.") from error
    named = [level for level in frame.index.names if level is not None and level not in frame]
    if named:
        frame = frame.reset_index(named)
    return frame.reset_index(drop=True)


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuses a table that is too large to hold in memory."""
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise UserError(
            f"{name} is larger than the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Give "
            "fewer rows or columns."
        )


def _is_cell(value: object) -> bool:
    return not pd.api.types.is_list_like(value)


def _vectors(name: str, column: pd.Series) -> np.ndarray | None:
    """Returns [N, D] if each cell that is not missing holds D floats, as an embedding's do."""
    if column.dtype != object:
        return None
    known = column.dropna()
    if known.empty or not all(isinstance(cell, list | tuple | np.ndarray) for cell in known):
        return None
    if len(set(map(len, known))) > 1:
        return None
    check_size(name, len(column), len(known.iloc[0]))
    stacked = np.array(known.tolist())
    if stacked.ndim != 2 or stacked.dtype.kind != "f":
        return None
    vectors = np.full((len(column), stacked.shape[1]), np.nan, stacked.dtype)
    vectors[known.index] = stacked
    return vectors
