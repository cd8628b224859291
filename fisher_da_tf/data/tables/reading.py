"""From a parsed table to a domain and its labels."""

import dataclasses
import logging
import zlib
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fisher_da_tf.data.domain import Domain, IdColumn, Labels, class_number, listed, tidy_name
from fisher_da_tf.data.readers.options import Preparation, Reading
from fisher_da_tf.data.tables import cells, column_types, dates
from fisher_da_tf.data.tables.table import Table
from fisher_da_tf.errors import UserError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# What R, pandas, spreadsheets and databases write for no label. `None` and `Na` may be classes.
_NO_LABEL = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "null", "?", "\\N")

logger = logging.getLogger(__name__)


def read_table(table: Table, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads the `columns` that are asked for, or else all that could be features."""
    if not len(table):
        raise UserError(f"{table.name} has no rows below its header. Write one example per line.")
    types = _matched_types(table, reading) if reading.columns else _inferred_types(table, reading)
    places = {name: table.find(name) for name in types}
    numeric = [places[name] for name in types if types[name] == "number"]
    unused = {places[name] for name in types if name in reading.unused}
    decimal_comma = _has_decimal_commas(table, set(numeric) - unused - {None})

    array = np.full((len(table), len(types)), np.nan, "float32")
    texts = {}
    idle = {}
    for position, (name, index) in enumerate(places.items()):
        is_needed = name not in reading.unused
        if index is None:
            continue
        if types[name] == "number":
            numbers = _numbers(table, index, decimal_comma, is_needed)
            idle[name] = _why_idle(name, numbers, reading)
            array[:, position] = numbers
            continue
        distinct, rows = cells.distinct_texts(table.column(index))
        distinct = distinct.mask(cells.is_missing(distinct), "")
        if types[name] in dates.TYPES:
            types[name] = _date_type(table, name, distinct, types[name])
            distinct = _dates(table, index, distinct, rows, types[name])
        texts[name] = distinct.to_numpy(object)[rows]
        array[:, position] = _digests(distinct)[rows]

    domain = Domain(
        name=table.name,
        ids=table.frame.index.astype(str).tolist(),
        array=array,
        columns=tuple(types),
        idle={name: reason for name, reason in idle.items() if reason},
        types={name: kind for name, kind in types.items() if kind != "number"},
        cells=texts,
        header=table.header,
        lines=table.lines,
    )
    id_column = _id_column(table, domain, reading)
    return dataclasses.replace(domain, id_column=id_column), table_labels(table, reading)


def table_labels(table: Table, reading: Reading) -> Labels | None:
    """Returns the labels in the column that `reading` names, if there are any."""
    index = table.find(reading.label_column)
    if index is None:
        return None
    column = table.column(index)
    if (
        column.dtype == object
        and not column_types.infer_type("label", column)
        and column.notna().any()
    ):
        raise UserError(
            f"{table.name}: column {table.header[index]!r} holds lists, records or bytes. Save one "
            "number or string for each row's class, or name another --label_column."
        )
    distinct, rows = cells.distinct_texts(column)
    if reading.preparation is not Preparation.NUMBERS:
        distinct = distinct.mask(distinct.isin(_NO_LABEL), "")
    texts = distinct.to_numpy(object)[rows].tolist()
    labels = Labels.parse(table.name, texts, map(table.place, range(len(table))))
    if labels and labels.numbered and cells.matches(distinct, "0[0-9]+").any():
        # 007 is still the class 7 of another file, and keeps its spelling.
        spellings = {class_number(text): text for text in sorted(distinct, key=len)}
        spellings.pop("", None)
        labels = dataclasses.replace(labels, folder_names=spellings)
    return labels


def _inferred_types(table: Table, reading: Reading) -> dict[str, str]:
    """Returns the type of each column that could be a feature, and warns of the others."""
    ignored = {table.find(reading.label_column)}
    ignored.update(table.require(name, "--ignore_columns") for name in reading.ignore_columns)
    given = {table.require(name, "--column_types"): kind for name, kind in reading.column_types}
    types = {}
    for index, name in enumerate(map(tidy_name, table.header)):
        if not name or index in ignored:
            continue
        column = table.column(index)
        kind = given.get(index) or column_types.infer_type(name, column)
        reason = _why_left_out(name, column, kind, reading)
        if not reason:
            table.find(name)  # It refuses a name that is there twice.
            types[name] = kind
        elif kind != "id" or not (index in given or column_types.names_ids(name)):
            logger.warning(f"{table.name}: column {name!r} is left out, as it {reason}.")
    if not types:
        raise UserError(
            f"{table.header_place} names no features, only {listed(table.header)}. If it is a "
            "list of images, keep it beside their folder. If a column was taken for ids, give "
            "its type, as in --column_types=name:text."
        )
    return types


def _why_left_out(name: str, column: pd.Series, kind: str, reading: Reading) -> str | None:
    if kind == "number":
        return None
    if kind == "id":
        return column_types.IDENTIFIES_ROWS
    if not kind:
        return "is empty, or holds lists, records or bytes"
    if reading.preparation is not Preparation.ALL:
        return "holds no numbers, and this backbone takes nothing else"
    texts, _ = cells.distinct_texts(column)
    if len(texts) == 1 < len(column):
        return "is constant"
    if kind == "date" and len(dates.fitting_types(texts[~cells.is_missing(texts)])) > 1:
        return f"holds dates whose day and month cannot be told apart. {_order_advice(name)}"
    return None


def _matched_types(table: Table, reading: Reading) -> dict[str, str]:
    assert reading.columns
    needed = [name for name in reading.columns if name not in reading.unused]
    missing = [name for name in needed if table.find(name) is None]
    if missing:
        raise UserError(
            f"{table.header_place} lacks the source's columns {listed(missing)}. Columns are "
            "matched by name: name them as the source does, or train without them by "
            "--ignore_columns. If one holds the source's labels, name it with --label_column."
        )
    given = dict(reading.column_types)
    return {name: given.get(name, "number") for name in reading.columns}


def _numbers(table: Table, index: int, decimal_comma: bool, is_needed: bool) -> np.ndarray:
    numbers = cells.as_numbers(table.column(index), decimal_comma)
    is_wrong = np.abs(numbers) > _FLOAT32_MAX
    if is_wrong.any() and is_needed:
        row = int(is_wrong.argmax())
        cell = str(table.column(index).iloc[row])[:80]
        fix = "Write a number, or leave the cell empty"
        if any(map(str.isdigit, cell)):
            fix = (
                "Write plain numbers such as -1234.5, with one kind of decimal mark, and no unit "
                "or thousands separator"
            )
        raise _bad_cell(table, index, row, f"{cell!r} is not a finite number. {fix}")
    return np.where(is_wrong, np.nan, numbers)


def _why_idle(name: str, numbers: np.ndarray, reading: Reading) -> str | None:
    if reading.says(name, "number"):
        return None
    sorted_are_ids = reading.preparation is Preparation.NUMBERS
    return column_types.why_no_feature(name, numbers, sorted_are_ids)


def _has_decimal_commas(table: Table, indices: Iterable[int | None]) -> bool:
    """Whether commas in numbers are decimal marks. Refuses to guess at 1,234."""
    doubts = []
    for index in indices:
        assert index is not None
        sure, doubtful = cells.comma_rows(table.column(index))
        if len(sure):
            return True
        doubts += [(int(row), index) for row in doubtful[:1]]
    if doubts:
        row, index = min(doubts)
        raise UserError(
            f"{table.place(row)}: {table.column(index).iloc[row]!r} may hold a decimal comma or a "
            "thousands separator. Write numbers with a decimal point and no thousands separator."
        )
    return False


def _date_type(table: Table, name: str, distinct: pd.Series, expected: str) -> str:
    """Returns the order of day and month that this table shows, or else the `expected` one."""
    fitting = dates.fitting_types(distinct[distinct != ""])
    if len(fitting) < 2:
        return fitting[0] if fitting and fitting != ["date"] else expected
    if expected in fitting:
        return expected
    raise UserError(
        f"{table.name}: column {name!r} holds dates whose day and month cannot be told apart. "
        f"{_order_advice(name)}."
    )


def _order_advice(name: str) -> str:
    return f"Write them as 2024-01-31, or train with --column_types={name}:date_dmy or date_mdy"


def _dates(table: Table, index: int, distinct: pd.Series, rows: np.ndarray, kind: str) -> pd.Series:
    """Returns the distinct cells in ISO's form. A few that are no dates count as missing."""
    iso = dates.as_iso(distinct, kind)
    is_wrong = ((iso == "") & (distinct != "")).to_numpy()[rows]
    if is_wrong.any():
        row = int(is_wrong.argmax())
        problem = f"{distinct[rows[row]][:80]!r} is no date"
        if is_wrong.mean() > 0.5:
            raise _bad_cell(table, index, row, f"{problem}. Write dates as 2024-01-31")
        logger.warning(
            f"{table.place(row)}, column {table.header[index]!r}: {problem}. The "
            f"{is_wrong.sum():,} such cells count as missing."
        )
    return iso


def _digests(texts: pd.Series) -> np.ndarray:
    """Returns a float32 that stands for each text in `Domain.array`, or NaN for "".

    Stored runs and answers files depend on these values, so they must never change.
    """
    sums = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], "uint32")
    digests = (sums % 2**30 + 2**29).view("float32")  # Any such bits are an ordinary number.
    return np.where(texts == "", np.float32(np.nan), digests)


def _bad_cell(table: Table, index: int, row: int, problem: str) -> UserError:
    name = table.header[index]
    return UserError(
        f"{table.place(row)}, column {name!r}: {problem}. To train on the column in another way, "
        f"add --column_types={name}:category, or name it in --ignore_columns."
    )


def _id_column(table: Table, domain: Domain, reading: Reading) -> IdColumn | None:
    """Returns the column that the user knows the rows by: one that is no feature, and differs."""
    idle: Mapping[str, str] = domain.idle
    features = {table.find(name) for name in domain.columns or () if name not in idle}
    features.add(table.find(reading.label_column))
    found = []
    for index, name in enumerate(map(tidy_name, table.header)):
        if index in features or not name:
            continue
        column = table.column(index)
        is_given = reading.says(name, "id")
        if is_given or _identifies_rows(name, column):
            found.append((not is_given, not column_types.names_ids(name), index))
    if not found:
        return None
    *_, index = min(found)
    return IdColumn(tidy_name(table.header[index]), cells.as_texts(table.column(index)))


def _identifies_rows(name: str, column: pd.Series) -> bool:
    kind = column_types.infer_type(name, column)
    if kind == "number":
        reason = column_types.why_no_feature(name, cells.as_numbers(column), sorted_are_ids=True)
        kind = "id" if reason == column_types.IDENTIFIES_ROWS else kind
    return kind == "id" and column.nunique() > len(column) / 2
