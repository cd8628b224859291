"""Reads SigLIP's image encoder (its "vision tower") and ViT from the files of `transformers`.

KerasHub converts no SigLIP from those files, and a ViT without its preprocessing.
"""

import dataclasses
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import keras
import numpy as np

from fisher_da_tf.backbones import hub
from fisher_da_tf.backbones.tensors import Tensors
from fisher_da_tf.core.pooling import AttentionPooling, ClassToken
from fisher_da_tf.core.transformer import PatchEmbedding, TransformerBlock

_GELU_IS_APPROXIMATE = {"gelu": False, "gelu_pytorch_tanh": True, "gelu_new": True}

# Where each layer of a block is in the files.
_SIGLIP_BLOCK = {
    "attention_norm": "layer_norm1",
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "merge": "self_attn.out_proj",
    "perceptron_norm": "layer_norm2",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}
_VIT_BLOCK = {
    "attention_norm": "layernorm_before",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "merge": "attention.output.dense",
    "perceptron_norm": "layernorm_after",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The keys of `config.json` that matter here, with the defaults that the file omits."""

    hidden_act: str
    layer_norm_eps: float
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    image_size: int = 224
    patch_size: int = 16
    qkv_bias: bool = True

    def updated(self, config: Mapping[str, Any]) -> "Architecture":
        """Returns this with the values that `config` gives."""
        names = config.keys() & dataclasses.asdict(self)
        return dataclasses.replace(self, **{name: config[name] for name in names})

    @property
    def attention_options(self) -> dict[str, Any]:
        """The arguments of an `AttentionLayer`."""
        if self.hidden_act not in _GELU_IS_APPROXIMATE:
            raise ValueError(f"Its activation is {self.hidden_act}, and only GELU is supported.")
        return {
            "width": self.hidden_size,
            "heads": self.num_attention_heads,
            "hidden": self.intermediate_size,
            "approximate_gelu": _GELU_IS_APPROXIMATE[self.hidden_act],
            "epsilon": self.layer_norm_eps,
        }


_SIGLIP_DEFAULTS = Architecture(hidden_act="gelu_pytorch_tanh", layer_norm_eps=1e-6)


class Tower(NamedTuple):
    """A vision transformer with its weights: `embedding`, then `blocks`, then `pooling`."""

    architecture: Architecture
    embedding: PatchEmbedding
    blocks: list[TransformerBlock]
    pooling: list[keras.layers.Layer]

    def at_side(self, side: int) -> "Tower":
        """Returns the tower for smaller images. It must have no class token.

        Each patch takes the nearest of the learnt positions. The usual interpolation makes
        positions that the network has never seen, and moves its vectors further.
        """
        architecture = dataclasses.replace(self.architecture, image_size=side)
        before = self.architecture.image_size // architecture.patch_size
        after = side // architecture.patch_size
        nearest = ((np.arange(after) + 0.5) * before / after).astype(int)
        grid = self.embedding.positions.numpy().reshape(before, before, -1)
        embedding = _embedding(architecture, has_class_token=False)
        embedding.projection.set_weights(self.embedding.projection.get_weights())
        embedding.positions.assign(grid[np.ix_(nearest, nearest)].reshape(after**2, -1))
        return self._replace(architecture=architecture, embedding=embedding)


def _siglip(handle: str, config: Mapping[str, Any]) -> Tower:
    architecture = _SIGLIP_DEFAULTS.updated(config.get("vision_config", config))
    # The text encoder is the larger part of a whole SigLIP.
    prefix = "vision_model." if config["model_type"] == "siglip" else ""
    tensors = hub.load_tensors(handle, prefix).beside("embeddings.patch_embedding.weight")
    embedding = _embedding(architecture, has_class_token=False)
    tensors.fill(embedding.projection, "embeddings.patch_embedding")
    embedding.positions.assign(tensors["embeddings.position_embedding.weight"])
    blocks = _blocks(architecture, tensors, "encoder.layers", _SIGLIP_BLOCK)
    pooling = [
        _final_norm(architecture, tensors, "post_layernorm"),
        _siglip_head(architecture, tensors),
    ]
    return Tower(architecture, embedding, blocks, pooling)


def text_stages(tensors: Tensors, config: Mapping[str, Any]) -> list[keras.layers.Layer]:
    """Returns the blocks and the last normalisation of SigLIP's text encoder."""
    architecture = _SIGLIP_DEFAULTS.updated(config["text_config"])
    blocks = _blocks(architecture, tensors, "encoder.layers", _SIGLIP_BLOCK)
    return [*blocks, _final_norm(architecture, tensors, "final_layer_norm")]


def _vit(handle: str, config: Mapping[str, Any]) -> Tower:
    architecture = Architecture(hidden_act="gelu", layer_norm_eps=1e-12).updated(config)
    tensors = hub.load_tensors(handle).beside("embeddings.cls_token")
    embedding = _embedding(architecture, has_class_token=True)
    tensors.fill(embedding.projection, "embeddings.patch_embeddings.projection")
    embedding.positions.assign(tensors["embeddings.position_embeddings"][0])
    embedding.class_token.assign(tensors["embeddings.cls_token"])
    blocks = _blocks(architecture, tensors, "encoder.layer", _VIT_BLOCK)
    pooling = [_final_norm(architecture, tensors, "layernorm"), ClassToken()]
    return Tower(architecture, embedding, blocks, pooling)


# By the `model_type` in `config.json`. SigLIP 2 at a fixed resolution has SigLIP's.
READERS: dict[str, Callable[[str, Mapping[str, Any]], Tower]] = {
    "siglip": _siglip,
    "siglip_vision_model": _siglip,
    "vit": _vit,
}


def _embedding(architecture: Architecture, has_class_token: bool) -> PatchEmbedding:
    embedding = PatchEmbedding(
        architecture.hidden_size, architecture.patch_size, has_class_token, name="patches"
    )
    embedding.build((None, architecture.image_size, architecture.image_size, 3))
    return embedding


def _blocks(
    architecture: Architecture, tensors: Tensors, prefix: str, module_names: Mapping[str, str]
) -> list[TransformerBlock]:
    def build(index: int) -> TransformerBlock:
        block = TransformerBlock(**architecture.attention_options, name=f"block_{index}")
        block.build((None, None, architecture.hidden_size))
        return block

    def fill(index: int, block: TransformerBlock) -> TransformerBlock:
        for name, module_name in module_names.items():
            has_bias = architecture.qkv_bias or name not in ("query", "key", "value")
            tensors.fill(getattr(block, name), f"{prefix}.{index}.{module_name}", has_bias)
        return block

    indices = range(architecture.num_hidden_layers)
    with ThreadPoolExecutor(2) as pool:  # Building stays here: Keras keeps its settings by thread.
        return list(pool.map(fill, indices, map(build, indices)))


def _final_norm(
    architecture: Architecture, tensors: Tensors, module_name: str
) -> keras.layers.Layer:
    norm = keras.layers.LayerNormalization(epsilon=architecture.layer_norm_eps, name="final_norm")
    norm.build((None, None, architecture.hidden_size))
    tensors.fill(norm, module_name)
    return norm


def _siglip_head(architecture: Architecture, tensors: Tensors) -> AttentionPooling:
    head = AttentionPooling(**architecture.attention_options, name="attention_pooling")
    head.build((None, None, architecture.hidden_size))
    head.probe.assign(tensors["head.probe"][0])
    # PyTorch's attention keeps its three projections in one tensor.
    kernels = np.split(tensors["head.attention.in_proj_weight"], 3)
    biases = np.split(tensors["head.attention.in_proj_bias"], 3)
    for index, layer in enumerate([head.query, head.key, head.value]):
        layer.set_weights([kernels[index].T, biases[index]])
    tensors.fill(head.merge, "head.attention.out_proj")
    tensors.fill(head.perceptron_norm, "head.layernorm")
    tensors.fill(head.widen, "head.mlp.fc1")
    tensors.fill(head.narrow, "head.mlp.fc2")
    return head
