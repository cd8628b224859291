"""From the columns of a table, in whatever file or frame, to vectors and labels."""

import collections
import difflib
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fisher_da_tf.data.domain import Domain, Labels, tidy_name
from fisher_da_tf.data.readers import cells
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.tables import column_key, names_rows
from fisher_da_tf.errors import UserError

_FLOAT32_MAX = float(np.finfo(np.float32).max)

logger = logging.getLogger(__name__)


class Grid(NamedTuple):
    """A table of `size` rows, whose columns are read one at a time.

    Attributes:
        header: The columns' names.
        header_place: Where those are written.
        column: Returns a column by its index.
        place: Says where a row is.
    """

    name: str
    header: Sequence[str]
    header_place: str
    size: int
    column: Callable[[int], cells.Cells]
    place: Callable[[int], str]


def read_features(grid: Grid, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads a vector per row: the `columns` that are asked for, or else all that hold numbers.

    A missing value is NaN.
    """
    if not grid.size:
        raise UserError(f"{grid.name} has no rows below its header. Write one example per line.")
    find = _finder(grid)
    label_at = find(reading.label_column)
    names = reading.columns or _feature_names(grid, reading, label_at)
    found = {name: find(name) for name in names}
    used = {name: at for name, at in found.items() if name not in reading.unused}
    missing = [repr(name) for name, at in used.items() if at is None]
    if missing:
        raise UserError(
            f"{grid.header_place} lacks the source's columns {', '.join(missing[:20])}. "
            "Columns are matched by name: name them as in --source, and name the source's "
            "labels with --label_column."
        )
    decimal_comma = _has_decimal_commas(grid, [at for at in used.values() if at is not None])
    vectors = np.full((grid.size, len(names)), np.nan, "float32")
    idle = {}
    for index, (name, at) in enumerate(found.items()):
        if at is None:
            continue
        numbers = cells.to_numbers(grid.column(at), decimal_comma)
        wrong = np.abs(numbers) > _FLOAT32_MAX
        if wrong.any() and name in used:
            raise _no_number(grid, at, int(wrong.argmax()), label_at is not None)
        vectors[:, index] = np.where(wrong, np.nan, numbers)
        reason = cells.why_no_feature(name, numbers)
        if reason:
            idle[name] = reason
    domain = Domain.from_array(grid.name, vectors, names, idle)
    if label_at is None:
        return domain, None
    texts = _label_texts(grid, label_at)
    return domain, Labels.parse(grid.name, texts, map(grid.place, range(grid.size)))


def _finder(grid: Grid) -> Callable[[str], int | None]:
    found = collections.defaultdict(list)
    for at, cell in enumerate(grid.header):
        found[column_key(cell)].append(at)

    def find(name: str) -> int | None:
        # Case tells columns apart only where it has to, as with `t` and `T`.
        close = found.get(column_key(name), [])
        matches = [at for at in close if tidy_name(grid.header[at]) == tidy_name(name)] or close
        if len(matches) > 1:
            raise UserError(f"{grid.header_place} names {name!r} twice. Rename one column.")
        return matches[0] if matches else None

    return find


def _feature_names(grid: Grid, reading: Reading, label_at: int | None) -> list[str]:
    """Leaves out, with a warning, the columns that a model could not take as numbers."""
    find = _finder(grid)
    names = []
    for name in reading.ignore_columns:
        if find(name) is None:
            (nearest,) = difflib.get_close_matches(name, grid.header, n=1, cutoff=0)
            raise UserError(
                f"--ignore_columns has {name!r}, but {grid.name} has no such column. Did you mean "
                f"{nearest!r}?"
            )
    ignored = {label_at, *map(find, reading.ignore_columns)}
    for at, name in enumerate(grid.header):
        if not name or at in ignored:
            continue
        reason = "identifies rows" if names_rows(name) else None
        if not reason:
            column = grid.column(at)
            reason = cells.why_not_numbers(column)
            # Where no column has the labels' name, text is more likely they than a remark.
            if label_at is None and reason != "holds dates":
                reason = None
            reason = reason or cells.why_not_to_mend(name, column)
        if reason:
            logger.warning(f"{grid.name}: column {name!r} {reason}, and is left out.")
        else:
            find(name)  # It refuses a name that is there twice.
            names.append(tidy_name(name))
    if not names:
        raise UserError(
            f"{grid.header_place} names no features, nor images that are found beside it. Add "
            "columns of numbers, or keep the file beside the folder of its images."
        )
    return names


def _has_decimal_commas(grid: Grid, indices: Sequence[int]) -> bool:
    """Whether commas in numbers are decimal marks. Refuses to guess at 1,234."""
    doubts = []
    for at in indices:
        sure, doubtful = cells.comma_rows(grid.column(at))
        if len(sure):
            return True
        doubts += [(int(row), at) for row in doubtful[:1]]
    if doubts:
        row, at = min(doubts)
        raise UserError(
            f"{grid.place(row)}: {grid.column(at)[row].as_py()!r} may hold a decimal comma or a "
            "thousands separator. Write numbers with a decimal point and no thousands separator."
        )
    return False


def _no_number(grid: Grid, at: int, row: int, has_labels: bool) -> UserError:
    cell = str(grid.column(at)[row].as_py())[:80]
    if any(map(str.isdigit, cell)):
        fix = "Write plain numbers, with one kind of decimal mark and no thousands separator"
    else:
        fix = "Write a number, or leave the cell empty"
    if not has_labels:
        fix += ". If the column holds classes, name it with --label_column"
    return UserError(
        f"{grid.place(row)}, column {grid.header[at]!r}: {cell!r} is not a finite number. {fix}. "
        "To train without the column, name it in --ignore_columns."
    )


def _label_texts(grid: Grid, at: int) -> list[str]:
    column = grid.column(at)
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise UserError(
            f"{grid.name}: column {grid.header[at]!r} holds lists, records or bytes. Save one "
            "number or string for each row's class, or name another --label_column."
        )
    encoded = column.dictionary_encode()
    is_float = pa.types.is_floating(column.type)  # NumPy writes a float32's 0.1 as 0.1.
    values = np.asarray(encoded.dictionary) if is_float else encoded.dictionary.to_pylist()
    texts = [*map(str, values), ""]
    return [texts[at] for at in np.asarray(encoded.indices.cast("int32").fill_null(-1))]
