"""The tensors of a folder of safetensors files, each read only when it is wanted."""

import json
from pathlib import Path

import keras
import numpy as np
import safetensors


class Tensors:
    """The tensors of one network, which may be part of a larger one.

    Args:
        folder: Holds `model.safetensors`, or shards and their index.
        landmark: The name of a tensor of this network alone. Whatever precedes it in the files
            is taken to precede every name.
    """

    def __init__(self, folder: Path, landmark: str) -> None:
        whole, index = folder / "model.safetensors", folder / "model.safetensors.index.json"
        if whole.is_file():
            with safetensors.safe_open(whole, "np") as file:
                self._paths = dict.fromkeys(file.keys(), whole)
        elif index.is_file():
            shards = json.loads(index.read_text("utf-8"))["weight_map"]
            self._paths = {name: folder / shard for name, shard in shards.items()}
        else:
            raise ValueError(f"It has no {whole.name}.")
        found = next((name for name in self._paths if name.endswith(landmark)), landmark)
        self._prefix = found.removesuffix(landmark)

    def __getitem__(self, name: str) -> np.ndarray:
        """Returns a tensor in float32."""
        name = self._prefix + name
        if name not in self._paths:
            raise ValueError(f"Its weights lack {name}.")
        with safetensors.safe_open(self._paths[name], "np") as file:
            return file.get_tensor(name).astype("float32", copy=False)

    def fill(self, layer: keras.layers.Layer, name: str, has_bias: bool = True) -> None:
        """Gives a built dense, convolution or normalisation layer a PyTorch module's weights."""
        weight = self[f"{name}.weight"]
        # A kernel's axes are outputs, inputs, space in PyTorch, and the other way round in Keras.
        axes = (2, 3, 1, 0) if weight.ndim == 4 else None
        layer.weights[0].assign(np.ascontiguousarray(weight.transpose(axes)))
        if has_bias:
            layer.weights[1].assign(self[f"{name}.bias"])
