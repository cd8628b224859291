"""Parsing Parquet: a table, or the images of a data set on the Hugging Face Hub."""

import atexit
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import ImageEntry, keep_readable
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.tables.reading import read_table, table_labels
from fisher_da_tf.data.tables.table import Table, check_size
from fisher_da_tf.errors import UserError

MAX_UNPACKED_BYTES = 4 * 2**30

_NO_PARTS = [".", "_", "README", "LICENSE"]


def read_parquet(name: str, path: Path, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads a Parquet file, or a folder of its parts."""
    try:
        schema = _checked_schema(name, _open(path))
        frame = _open(path, schema).to_table().to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{name} cannot be read as Parquet: {' '.join(str(error).split())[:200]} Save it again."
        ) from error
    _name_classes(frame, schema)
    table = Table.of_frame(name, frame)
    images = [field.name for field in schema if _holds_files(field.type)]
    if images and reading.expects_images is not False and not reading.columns:
        return _read_images(table, frame[images[0]], reading)
    return read_table(table, reading)


def _open(path: Path, schema: pa.Schema | None = None) -> dataset.Dataset:
    if path.is_file():  # The folders above it, such as `year=2020`, are not its columns.
        return dataset.dataset(path, schema, "parquet")
    return dataset.dataset(path, schema, "parquet", partitioning="hive", ignore_prefixes=_NO_PARTS)


def _checked_schema(name: str, files: dataset.Dataset) -> pa.Schema:
    """Goes by the files' footers, before any value is read."""
    fragments = list(files.get_fragments())
    # Parts differ where one has only whole numbers in a column, or no values.
    schemas = [files.schema, *(fragment.physical_schema for fragment in fragments)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    parts = [fragment.metadata for fragment in fragments]
    check_size(name, sum(part.num_rows for part in parts), len(schema))
    groups = [part.row_group(index) for part in parts for index in range(part.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_size(name, 1, sum(chunk.num_values for chunk in chunks))  # Each number of a list counts.
    if sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{name} is larger than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB unpacked. Give "
            "fewer rows or columns."
        )
    # A text that many rows share is then held once.
    coded = pa.dictionary(pa.int32(), pa.string())
    stored = {field.name for fragment in fragments for field in fragment.physical_schema}
    for index, field in enumerate(schema):
        if field.name in stored and field.type in (pa.string(), pa.large_string()):
            schema = schema.set(index, field.with_type(coded))
    return schema


def _name_classes(frame: pd.DataFrame, schema: pa.Schema) -> None:
    """Replaces the Hub's class numbers by the names in the file's metadata. -1 is no label."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    for column, feature in metadata.get("info", {}).get("features", {}).items():
        if column in frame and isinstance(feature, dict) and "names" in feature:
            frame[column] = frame[column].map(dict(enumerate(feature["names"])))


def _holds_files(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def _read_images(table: Table, files: pd.Series, reading: Reading) -> tuple[Domain, Labels | None]:
    """Unpacks the images for as long as the program runs. They go by their row numbers."""
    folder = Path(tempfile.mkdtemp(prefix="fisher-da-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    entries = []
    for row, file in enumerate(files):
        path = folder / str(row)
        path.write_bytes((file and file["bytes"]) or b"")
        entries.append(ImageEntry(path, "", table.place(row)))
    paths = [entry.path for entry in keep_readable(table.name, entries, reading.skip_unreadable)]
    ids = [path.name for path in paths]
    labels = table_labels(table, reading)
    return Domain(table.name, ids, paths), labels and labels.take(list(map(int, ids)))
