"""Running a SavedModel as TensorFlow Serving does: as one graph in a session."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import assets
from fisher_da_tf.serving.versions import versions


class LoadedExport:
    """The newest version in a folder, or the version that the folder is.

    `tf.saved_model.load` would not do: it runs exports that fail in Serving.

    Attributes:
        class_names: The K labels.
        unknown_name: The label of an example of none of the classes, if the model has one.
        columns: The names of a vector's D columns, if they are known.
        vector_width: D, or `None` if the model takes images.
    """

    def __init__(self, export_dir: Path) -> None:
        folder = (versions(export_dir) or [export_dir])[-1]
        if not (folder / "saved_model.pb").is_file():
            raise UserError(
                f"{folder} holds no SavedModel. Check --export_dir, or write one with "
                "`fisher-da export --format=saved_model`."
            )
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
            self.class_names = assets.read_names(folder / "assets" / assets.CLASS_NAMES)
        except Exception as error:  # Protobuf, TensorFlow and Python each raise their own kinds.
            raise UserError(
                f"{folder} is damaged, or was not written by `fisher-da export`. Export it again."
            ) from error
        self._tensors = {
            name: ([x.name for x in s.inputs.values()], {k: x.name for k, x in s.outputs.items()})
            for name, s in graph.signature_def.items()
        }
        columns = folder / "assets" / assets.COLUMNS
        self.columns = assets.read_names(columns) if columns.exists() else None
        unknown = folder / "assets" / assets.UNKNOWN_NAME
        self.unknown_name = assets.read_names(unknown)[0] if unknown.exists() else None
        vectors = graph.signature_def["serving_default"].inputs.get("features")
        self.vector_width: int | None = vectors.tensor_shape.dim[1].size if vectors else None

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a signature's outputs by name."""
        (feed,), fetches = self._tensors[signature]
        return self._session.run(fetches, {feed: batch})
