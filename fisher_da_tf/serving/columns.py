"""A table's rows as the named inputs of a signature.

A batch of rows is a NumPy array of records, with float32 for numbers and objects for text.
"""

import json
import keyword
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from fisher_da_tf.core.table_encoder import TableEncoder
from fisher_da_tf.data.domain import Domain

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_ .-]*")


def as_records(table: Domain, names: Sequence[str]) -> np.ndarray:
    """Returns a table's rows, with the columns of these names."""
    assert table.columns
    columns = {}
    for name in names:
        is_text = name in table.types
        columns[name] = (
            table.cells[name] if is_text else table.vectors[:, table.columns.index(name)]
        )
    return _records(columns)


def sample_records(encoding: str) -> np.ndarray:
    """Returns two made-up rows, of cells that the encoder knows."""
    columns = {}
    for column in json.loads(encoding)["features"]:
        if column["type"] == "number":
            columns[column["name"]] = np.array([0.25, 0.75], "float32")
        else:
            known = column.get("vocabulary", ["2024-01-31 10:00"])
            columns[column["name"]] = np.array([known[0], known[-1]], object)
    return _records(columns)


def as_inputs(batch: np.ndarray) -> Any:
    """Returns records as a dictionary of columns, and any other batch as it is."""
    if batch.dtype.names is None:
        return batch
    return {name: np.ascontiguousarray(batch[name]) for name in batch.dtype.names}


def column_specs(encoder: TableEncoder) -> dict[str, tf.TensorSpec]:
    """Returns a spec for each column. Its name differs if TensorFlow cannot take the column's."""
    specs = {}
    taken = {"self"}
    for index, (name, dtype) in enumerate(encoder.dtypes.items()):
        identifier = re.sub(r"\W", "_", name)
        is_plain = _PLAIN_NAME.fullmatch(name) and not keyword.iskeyword(name)
        spec_name = name if is_plain and identifier not in taken else f"input{index}_"
        taken.add(identifier)
        specs[name] = tf.TensorSpec((None,), dtype, spec_name)
    return specs


def name_inputs(folder: Path, specs: dict[str, tf.TensorSpec]) -> None:
    """Gives the inputs that TensorFlow Serving sees their columns' names, whatever those hold."""
    renamed = {spec.name: name for name, spec in specs.items() if spec.name != name}
    if not renamed:
        return
    path = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    for signature in saved.meta_graphs[0].signature_def.values():
        for old in renamed.keys() & signature.inputs.keys():
            signature.inputs[renamed[old]].CopyFrom(signature.inputs[old])
            del signature.inputs[old]
    path.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and no longer true.


def _records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    size = len(next(iter(columns.values())))
    records = np.empty(size, [(name, cells.dtype) for name, cells in columns.items()])
    for name, cells in columns.items():
        records[name] = cells
    return records
