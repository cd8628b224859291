"""Reading a domain that a program holds: a data frame, an array, or image paths."""

import os
from collections.abc import Mapping, Sized
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import (
    ImageEntry,
    has_image_suffix,
    image_domain,
    keep_readable,
)
from fisher_da_tf.data.readers.arrays import array_domain, array_labels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.tables import cells
from fisher_da_tf.data.tables.reading import read_table
from fisher_da_tf.data.tables.table import Table, as_frame
from fisher_da_tf.errors import UserError


def read_in_memory(name: str, data: Any, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads examples, or a pair of examples and their labels."""
    examples, y = data if is_pair(data) else (data, None)
    examples = _in_usual_form(name, examples, reading)
    labels = None
    if isinstance(examples, np.ndarray):
        domain = array_domain(name, examples, reading.columns)
    elif isinstance(examples, list):
        entries = [ImageEntry(path, "", f"{name}: {path}") for path in examples]
        domain = image_domain(name, keep_readable(name, entries, reading.skip_unreadable))
    else:
        domain, labels = read_table(Table.of_frame(name, examples), reading)
    if y is None:
        return domain, labels

    y = np.asarray(y)
    if y.dtype == object:
        y = np.where(pd.isna(y), "", y)
    labels = array_labels(name, y, len(examples))
    if labels and isinstance(examples, list):
        readable = set(domain.paths or ())
        labels = labels.take([row for row, path in enumerate(examples) if path in readable])
    return domain, labels


def is_pair(data: object) -> bool:
    """Whether it is `(X, y)`, as opposed to two rows, two images or two domains."""
    if not (isinstance(data, tuple | list) and len(data) == 2):
        return False
    examples, y = data
    if isinstance(y, str | os.PathLike) or is_pair(y) or (is_table(y) and y.shape[1] > 1):
        return False
    if isinstance(examples, str | os.PathLike) or not isinstance(y, Sized):
        return False
    is_row = isinstance(examples, list | tuple) and all(isinstance(x, Number) for x in examples)
    return not is_row and not isinstance(y, Mapping)


def file_name(stem: str, data: Any) -> str:
    """Returns the name of the file that `save` can write these examples to."""
    examples = _in_usual_form(stem, data[0] if is_pair(data) else data, Reading())
    suffixes = {np.ndarray: ".npz", list: ".csv"}
    return stem + suffixes.get(type(examples), ".parquet")


def save(path: Path, data: Any, reading: Reading) -> None:
    """Writes examples, with any labels, so that reading the file gives the same domain."""
    examples, y = data if is_pair(data) else (data, None)
    examples = _in_usual_form(str(path), examples, reading)
    domain, labels = read_in_memory(str(path), data, reading)
    with files.atomic_path(path) as partial:
        if isinstance(examples, np.ndarray):
            arrays = {"x": examples} | ({"y": np.array(labels.values)} if labels else {})
            np.savez(partial, allow_pickle=False, **arrays)
        elif isinstance(examples, list):
            paths = [file.absolute() for file in domain.paths or ()]
            listing = pd.DataFrame({"file": paths, "label": labels.values if labels else ""})
            listing.to_csv(partial, index=False)
        else:
            table = Table.of_frame(str(path), examples)
            columns = {name: table.column(index) for index, name in enumerate(table.header)}
            for name, column in columns.items():
                if column.dtype in (object, "category"):  # Parquet wants one type in a column.
                    columns[name] = cells.as_texts(column)
            if y is not None and labels:
                columns[reading.label_column] = list(labels.values)
            pd.DataFrame(columns).to_parquet(partial)


def _in_usual_form(name: str, examples: Any, reading: Reading) -> Any:
    """Returns a data frame, an array of numbers, or a list of image files."""
    if is_table(examples) or isinstance(examples, Mapping):
        return as_frame(name, examples)
    try:
        array = np.asarray(examples)
    except ValueError as error:
        raise UserError(f"{name} has rows or images of different sizes.") from error
    if array.ndim and len(array) and isinstance(array[0], Mapping):
        return pd.DataFrame(list(array))
    if array.dtype.kind not in "OUST":
        return array
    if array.ndim == 1:
        if all(isinstance(cell, os.PathLike) or has_image_suffix(str(cell)) for cell in array):
            return [Path(cell).expanduser() for cell in array]
        array = array[:, None]  # A column of texts.
    if array.ndim != 2:
        raise UserError(
            f"{name} is a {type(examples).__name__}. Give a path, a data frame, an array, a list "
            "of image files, or a pair `(X, y)`."
        )
    is_in_order = reading.columns and len(reading.columns) == array.shape[1]
    return pd.DataFrame(array, columns=reading.columns if is_in_order else None).infer_objects()


def is_table(value: object) -> bool:
    """Whether it is a data frame of pandas or Polars, or a table of Arrow."""
    return hasattr(value, "columns") and hasattr(value, "shape")
