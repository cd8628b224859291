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
        known_name: The name of a tensor that only this network has. The prefix that it has in
            the files, such as `vision_model.`, is put before every name that is looked up.
    """

    def __init__(self, folder: Path, known_name: str) -> None:
        whole = folder / "model.safetensors"
        index = folder / "model.safetensors.index.json"
        if whole.is_file():
            with safetensors.safe_open(whole, "np") as file:
                self._paths = dict.fromkeys(file.keys(), whole)
        elif index.is_file():
            shards = json.loads(index.read_text("utf-8"))["weight_map"]
            self._paths = {name: folder / shard for name, shard in shards.items()}
        else:
            raise ValueError(f"It has no {whole.name}.")
        self._prefix = ""
        for name in self._paths:
            if name.endswith(known_name):
                self._prefix = name.removesuffix(known_name)
                break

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
