"""Running a SavedModel as TensorFlow Serving does: as one graph in a session."""

import contextlib
import glob
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.versions import versions


class LoadedExport:
    """The newest version in a folder, or the version that the folder is.

    `tf.saved_model.load` would not do: it runs exports that fail in Serving.

    Attributes:
        about: Its names.
        vector_width: The number of its columns, or `None` if the model takes images.
    """

    def __init__(self, export_dir: Path, uses_gpus: bool = True) -> None:
        folder = (versions(export_dir) or [export_dir])[-1]
        if not (folder / "saved_model.pb").is_file():
            raise UserError(
                f"{folder} holds no SavedModel, model.onnx or model.tflite. Check --export_dir, "
                "or write one with `fisher-da export`."
            )
        options = tf.compat.v1.ConfigProto(device_count={} if uses_gpus else {"GPU": 0})
        options.gpu_options.allow_growth = True
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=options)
        try:
            with self._session.graph.as_default(), _without_wildcards(folder) as plain:
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(plain))
            self.about = About.read(folder / "assets")
        except Exception as error:  # Protobuf, TensorFlow and Python each raise their own kinds.
            raise UserError(
                f"{folder} is damaged, or was not written by `fisher-da export`. Export it again."
            ) from error
        self._tensors = {
            name: (_tensor_names(signature.inputs), _tensor_names(signature.outputs))
            for name, signature in graph.signature_def.items()
        }
        inputs = graph.signature_def["serving_default"].inputs
        self.vector_width: int | None = None
        if self.about.encoding:
            self.vector_width = len(inputs)
        elif "features" in inputs:
            self.vector_width = inputs["features"].tensor_shape.dim[1].size

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a signature's outputs by name."""
        inputs, fetches = self._tensors[signature]
        whole = never_alone(batch)
        feeds = {
            tensor: whole[key] if batch.dtype.names else whole for key, tensor in inputs.items()
        }
        outputs = self._session.run(fetches, feeds)
        return {name: x[: len(batch)] for name, x in outputs.items()}


def _tensor_names(tensors: Mapping[str, Any]) -> dict[str, str]:
    return {key: tensor.name for key, tensor in tensors.items()}


@contextlib.contextmanager
def _without_wildcards(folder: Path) -> Iterator[Path]:
    """Yields the folder or a copy. TensorFlow takes the path of the weights for a pattern."""
    if glob.escape(str(folder)) == str(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        yield shutil.copytree(folder, Path(scratch, "version"))
