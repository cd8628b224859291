"""Tables whose columns have types: Parquet files, and data frames in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import dataset

from fisher_da_tf.data.readers.features import Grid
from fisher_da_tf.errors import UserError

MAX_CELLS = 250_000_000
MAX_UNPACKED_BYTES = 4 * 2**30


def parquet_grid(name: str, path: Path) -> Grid:
    """Returns the table in a Parquet file, or in a folder of its parts."""
    try:
        files = dataset.dataset(path, format="parquet", partitioning="hive")
        _check_size(name, files)
        # A text that many rows share is then held once.
        texts = [x.name for x in files.schema if x.type in (pa.string(), pa.large_string())]
        form = dataset.ParquetFileFormat(dictionary_columns=texts)
        files = dataset.dataset(path, format=form, partitioning="hive")
        flat = [field.name for field in files.schema if not _is_bulky(field.type)]
        table = files.to_table(flat)
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{name} cannot be read as Parquet: {' '.join(str(error).split())[:200]} Save it again."
        ) from error
    header = files.schema.names

    def column(at: int) -> pa.Array:
        if header[at] not in flat:
            return pa.repeat(b"", len(table))
        whole = table[header[at]].combine_chunks()
        is_coded = pa.types.is_dictionary(whole.type)
        is_text = is_coded and whole.type.value_type in (pa.string(), pa.large_string())
        return whole.dictionary_decode() if is_coded and not is_text else whole

    return Grid(name, header, name, len(table), column, lambda row: f"{name}, row {row}")


def is_frame(value: object) -> bool:
    """Whether it is a data frame of pandas or Polars, or a table of Arrow."""
    return hasattr(value, "columns") and hasattr(value, "shape")


def frame_grid(name: str, frame: Any) -> Grid:
    """Returns the table in a data frame, or in a mapping from names to columns."""
    keys = list(getattr(frame, "column_names", None) or getattr(frame, "columns", frame))

    def column(at: int) -> pa.Array:
        values = np.atleast_1d(frame[keys[at]])
        if len(values) != size or values.ndim > 1:
            raise UserError(f"{name}: column {keys[at]!r} must hold one value for each row.")
        return (
            pa.array(map(str, values), pa.string()) if values.dtype == object else pa.array(values)
        )

    size = len(np.atleast_1d(frame[keys[0]])) if keys else 0
    return Grid(name, [*map(str, keys)], name, size, column, lambda row: f"{name}, row {row}")


def _check_size(name: str, files: dataset.Dataset) -> None:
    """Goes by the files' footers, before any value is read."""
    parts = [fragment.metadata for fragment in files.get_fragments()]
    groups = (part.row_group(at) for part in parts for at in range(part.num_row_groups))
    if (
        sum(part.num_rows for part in parts) * len(files.schema) > MAX_CELLS
        or sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES
    ):
        raise UserError(
            f"{name} is larger than the limit of {MAX_CELLS:,} cells and "
            f"{MAX_UNPACKED_BYTES // 2**30} GiB unpacked. Give fewer rows or columns."
        )


def _is_bulky(kind: pa.DataType) -> bool:
    """Lists, records and bytes are never features, so they are not read at all."""
    return bool(pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()))
