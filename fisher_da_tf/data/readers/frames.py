"""Tables whose columns have types: Parquet files, and data frames in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import dataset

from fisher_da_tf.data.readers.features import Grid
from fisher_da_tf.errors import UserError

MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000
MAX_UNPACKED_BYTES = 4 * 2**30

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_NO_PARTS = [".", "_", "README", "LICENSE"]


def parquet_grid(name: str, path: Path) -> Grid:
    """Returns the table in a Parquet file, or in a folder of its parts."""
    try:
        files = _open(path, dataset.ParquetFileFormat())
        schema = _checked_schema(name, files)
        parts = files.get_fragments()
        keys = {key for x in parts for key in dataset.get_partition_keys(x.partition_expression)}
        # A text that many rows share is then held once.
        texts = [field.name for field in schema if field.type in _TEXTS and field.name not in keys]
        coded = pa.dictionary(pa.int32(), pa.string())
        schema = pa.schema(x.with_type(coded) if x.name in texts else x for x in schema)
        files = _open(path, dataset.ParquetFileFormat(dictionary_columns=texts), schema)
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
        is_text = is_coded and whole.type.value_type in _TEXTS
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


def _open(path: Path, form: dataset.FileFormat, schema: pa.Schema | None = None) -> dataset.Dataset:
    if path.is_file():  # The folders above it, such as `year=2020`, are not its columns.
        return dataset.dataset(path, schema, form)
    return dataset.dataset(path, schema, form, partitioning="hive", ignore_prefixes=_NO_PARTS)


def _checked_schema(name: str, files: dataset.Dataset) -> pa.Schema:
    """Goes by the files' footers, before any value is read."""
    fragments = list(files.get_fragments())
    # Parts differ where one has only whole numbers in a column, or no values.
    schemas = [files.schema, *(fragment.physical_schema for fragment in fragments)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    parts = [fragment.metadata for fragment in fragments]
    groups = (part.row_group(at) for part in parts for at in range(part.num_row_groups))
    rows = sum(part.num_rows for part in parts)
    if (
        rows > MAX_ROWS
        or rows * len(schema) > MAX_CELLS
        or sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES
    ):
        raise UserError(
            f"{name} is larger than the limit of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells and "
            f"{MAX_UNPACKED_BYTES // 2**30} GiB unpacked. Give fewer rows or columns."
        )
    return schema


def _is_bulky(kind: pa.DataType) -> bool:
    """Lists, records and bytes are never features, so they are not read at all."""
    return bool(
        pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    )
