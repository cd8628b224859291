"""SigLIP's image tower and ViT, from files in the layout of `transformers`.

KerasHub converts no SigLIP from that layout, and a ViT without its preprocessing.
"""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from fisher_da_tf.backbones.tensors import Tensors
from fisher_da_tf.core.pooling import AttentionPooling, ClassToken
from fisher_da_tf.core.transformer import PatchEmbedding, TransformerBlock

_IS_APPROXIMATE = {"gelu": False, "gelu_pytorch_tanh": True, "gelu_new": True}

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
    """The keys of `config.json` that matter here. It leaves out those that have these values."""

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
        given = config.keys() & dataclasses.asdict(self)
        return dataclasses.replace(self, **{key: config[key] for key in given})

    @property
    def attention_options(self) -> tuple[int, int, int, bool, float]:
        """The arguments of an `AttentionLayer`."""
        if self.hidden_act not in _IS_APPROXIMATE:
            raise ValueError(f"Its activation is {self.hidden_act}, and only GELU is supported.")
        sizes = self.hidden_size, self.num_attention_heads, self.intermediate_size
        return *sizes, _IS_APPROXIMATE[self.hidden_act], self.layer_norm_eps


class Tower(NamedTuple):
    """A vision transformer with its weights: `embedding`, then `blocks`, then `pooling`."""

    architecture: Architecture
    embedding: PatchEmbedding
    blocks: list[TransformerBlock]
    pooling: list[keras.layers.Layer]


def _siglip(folder: Path, config: Mapping[str, Any]) -> Tower:
    shape = Architecture("gelu_pytorch_tanh", 1e-6).updated(config.get("vision_config", config))
    tensors = Tensors(folder, "embeddings.patch_embedding.weight")
    embedding = _embedding(shape, has_class_token=False)
    tensors.fill(embedding.projection, "embeddings.patch_embedding")
    embedding.positions.assign(tensors["embeddings.position_embedding.weight"])
    blocks = _blocks(shape, tensors, "encoder.layers", _SIGLIP_BLOCK)
    pooling = [_final_norm(shape, tensors, "post_layernorm"), _siglip_head(shape, tensors)]
    return Tower(shape, embedding, blocks, pooling)


def _vit(folder: Path, config: Mapping[str, Any]) -> Tower:
    shape = Architecture("gelu", 1e-12).updated(config)
    tensors = Tensors(folder, "embeddings.cls_token")
    embedding = _embedding(shape, has_class_token=True)
    tensors.fill(embedding.projection, "embeddings.patch_embeddings.projection")
    embedding.positions.assign(tensors["embeddings.position_embeddings"][0])
    embedding.class_token.assign(tensors["embeddings.cls_token"])
    blocks = _blocks(shape, tensors, "encoder.layer", _VIT_BLOCK)
    return Tower(shape, embedding, blocks, [_final_norm(shape, tensors, "layernorm"), ClassToken()])


# By the `model_type` in `config.json`. SigLIP 2 at a fixed resolution has SigLIP's.
READERS: dict[str, Callable[[Path, Mapping[str, Any]], Tower]] = {
    "siglip": _siglip,
    "siglip_vision_model": _siglip,
    "vit": _vit,
}


def _embedding(shape: Architecture, has_class_token: bool) -> PatchEmbedding:
    embedding = PatchEmbedding(shape.hidden_size, shape.patch_size, has_class_token, name="patches")
    embedding.build((None, shape.image_size, shape.image_size, 3))
    return embedding


def _blocks(
    shape: Architecture, tensors: Tensors, prefix: str, places: Mapping[str, str]
) -> list[TransformerBlock]:
    blocks = []
    for index in range(shape.num_hidden_layers):
        block = TransformerBlock(*shape.attention_options, name=f"block_{index}")
        block.build((None, None, shape.hidden_size))
        for name, place in places.items():
            has_bias = shape.qkv_bias or name not in ("query", "key", "value")
            tensors.fill(getattr(block, name), f"{prefix}.{index}.{place}", has_bias)
        blocks.append(block)
    return blocks


def _final_norm(shape: Architecture, tensors: Tensors, place: str) -> keras.layers.Layer:
    norm = keras.layers.LayerNormalization(epsilon=shape.layer_norm_eps, name="final_norm")
    norm.build((None, None, shape.hidden_size))
    tensors.fill(norm, place)
    return norm


def _siglip_head(shape: Architecture, tensors: Tensors) -> AttentionPooling:
    head = AttentionPooling(*shape.attention_options, name="attention_pooling")
    head.build((None, None, shape.hidden_size))
    head.probe.assign(tensors["head.probe"][0])
    # PyTorch's attention keeps its three projections in one tensor.
    kernels, biases = (
        np.split(tensors[f"head.attention.in_proj_{name}"], 3) for name in ("weight", "bias")
    )
    for layer, kernel, bias in zip(
        (head.query, head.key, head.value), kernels, biases, strict=True
    ):
        layer.set_weights([kernel.T, bias])
    tensors.fill(head.merge, "head.attention.out_proj")
    tensors.fill(head.perceptron_norm, "head.layernorm")
    tensors.fill(head.widen, "head.mlp.fc1")
    tensors.fill(head.narrow, "head.mlp.fc2")
    return head
