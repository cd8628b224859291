"""The tensors of safetensors files, each read only when it is wanted."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import safetensors

FILE = "model.safetensors"
INDEX = "model.safetensors.index.json"


def in_folder(folder: Path) -> dict[str, Path]:
    """Returns the file of each tensor, in a folder with one file, or with shards and an index."""
    if (folder / FILE).is_file():
        with safetensors.safe_open(folder / FILE, "np") as file:
            return dict.fromkeys(file.keys(), folder / FILE)
    if (folder / INDEX).is_file():
        shards = json.loads((folder / INDEX).read_text("utf-8"))["weight_map"]
        return {name: folder / shard for name, shard in shards.items()}
    raise ValueError(f"It has no {FILE}.")


class Tensors:
    """The tensors of one network, which may be part of a larger one.

    Args:
        paths: The file of each tensor.
        prefix: What is put before every name that is looked up, such as `vision_model.`.
    """

    def __init__(self, paths: Mapping[str, Path], prefix: str = "") -> None:
        self._paths = paths
        self._prefix = prefix

    def beside(self, known_name: str) -> "Tensors":
        """Returns the tensors under whichever prefix the files give to `known_name`."""
        for name in self._paths:
            if name.startswith(self._prefix) and name.endswith(known_name):
                return Tensors(self._paths, name.removesuffix(known_name))
        return self

    def __getitem__(self, name: str) -> np.ndarray:
        """Returns a tensor in float32."""
        with self._open(name) as file:
            return file.get_tensor(self._prefix + name).astype("float32", copy=False)

    def rows(self, name: str, indices: Sequence[int]) -> np.ndarray:
        """Returns `self[name][indices]`, and reads no other row."""
        with self._open(name) as file:
            tensor = file.get_slice(self._prefix + name)
            every_row = range(tensor.get_shape()[0])
            starts = [every_row[index] for index in indices]
            return np.concatenate([tensor[row : row + 1] for row in starts]).astype("float32")

    def fill(self, layer: keras.layers.Layer, name: str, has_bias: bool = True) -> None:
        """Gives a built dense, convolution or normalisation layer a PyTorch module's weights."""
        weight = self[f"{name}.weight"]
        # A kernel's axes are outputs, inputs, space in PyTorch, and the other way round in Keras.
        axes = (2, 3, 1, 0) if weight.ndim == 4 else None
        layer.weights[0].assign(keras.ops.transpose(weight, axes))
        if has_bias:
            layer.weights[1].assign(self[f"{name}.bias"])

    def _open(self, name: str) -> safetensors.safe_open:
        name = self._prefix + name
        if name not in self._paths:
            raise ValueError(f"Its weights lack {name}.")
        return safetensors.safe_open(self._paths[name], "np")
