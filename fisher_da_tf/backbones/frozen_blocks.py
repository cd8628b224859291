"""A transformer's frozen blocks as four matrix products each, with all that is linear folded in."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core.layers import Shape
from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.pooling import ClassToken
from fisher_da_tf.core.transformer import TransformerBlock


def folded(stages: Sequence[keras.layers.Layer]) -> list[keras.layers.Layer]:
    """Returns stages that give the same output from copies of today's weights, in less time."""
    rewritten = []
    for at, stage in enumerate(stages):
        readers = (x for x in stages[at + 1 :] if type(x) is not keras.layers.LayerNormalization)
        is_last = type(next(readers, None)) is ClassToken
        block = _read(stage)
        rewritten.append(_FoldedBlock(block, is_last, stage.compute_dtype) if block else stage)
    return rewritten


class _Affine(NamedTuple):
    """`rows @ kernel + bias`."""

    kernel: Any
    bias: Any

    @classmethod
    def of(cls, layer: keras.layers.Layer) -> "_Affine":
        """Reads a dense layer, whose heads may have an axis of their own."""
        bias = layer.bias.numpy().ravel()
        return cls(layer.kernel.numpy().reshape(-1, len(bias)), bias)

    def after(self, norm: keras.layers.LayerNormalization) -> "_Affine":
        """Takes over all of the normalisation before it but the division by the deviation."""
        kernel = norm.gamma.numpy()[:, None] * self.kernel
        return _Affine(kernel - kernel.mean(axis=0), norm.beta.numpy() @ self.kernel + self.bias)

    def times(self, scale: np.ndarray | float) -> "_Affine":
        return _Affine(self.kernel * scale, self.bias * scale)

    def __call__(self, rows: Tensor) -> Tensor:
        # oneDNN merges this with a following sum or GELU.
        return tf.nn.bias_add(tf.matmul(rows, self.kernel), self.bias)


@dataclasses.dataclass(frozen=True, eq=False)
class _Block:
    """What a block computes. `attention` gives the queries, keys and values side by side."""

    attention: _Affine
    merge: _Affine
    widen: _Affine
    narrow: _Affine
    heads: int
    epsilon: float
    approximate_gelu: bool

    def held_in(self, dtype: str) -> "_Block":
        """Returns the block with tensors for weights. A graph would keep copies of arrays."""
        products = {name: getattr(self, name) for name in ("attention", "merge", "widen", "narrow")}
        held: dict[str, Any] = {
            name: _Affine(tf.cast(x.kernel, dtype), tf.cast(x.bias, dtype))
            for name, x in products.items()
        }
        return dataclasses.replace(self, **held)


def _read(stage: Any) -> _Block | None:
    if type(stage) is TransformerBlock:
        return _Block(
            _joined(stage.query, stage.key, stage.value, stage.heads).after(stage.attention_norm),
            _Affine.of(stage.merge),
            _Affine.of(stage.widen).after(stage.perceptron_norm),
            _Affine.of(stage.narrow),
            *(stage.heads, stage.epsilon, stage.approximate_gelu),
        )
    # By name, as KerasHub takes seconds to import.
    if type(stage).__name__ == "DINOV2Layer" and not stage.use_swiglu_ffn:
        own, heads = stage.attention.attention, stage.num_heads
        return _Block(
            _joined(own.query_dense, own.key_dense, own.value_dense, heads).after(stage.norm1),
            _Affine.of(own.output_dense).times(stage.layer_scale1.lambda1.numpy()),
            _Affine.of(stage.mlp.fc1).after(stage.norm2),
            _Affine.of(stage.mlp.fc2).times(stage.layer_scale2.lambda1.numpy()),
            *(heads, stage.norm1.epsilon, False),
        )
    return None


def _joined(query: keras.Layer, key: keras.Layer, value: keras.Layer, heads: int) -> _Affine:
    parts = [_Affine.of(layer) for layer in (query, key, value)]
    parts[0] = parts[0].times((len(parts[0].bias) / heads) ** -0.5)
    return _Affine(*(np.concatenate(x, axis=-1) for x in zip(*parts, strict=True)))


class _FoldedBlock(keras.layers.Layer):
    """Runs a block on tokens [N, T, D]. With `first_only`, it gives the class token's [N, 1, D]."""

    def __init__(self, block: _Block, first_only: bool, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.block = block.held_in(dtype)
        self.first_only = first_only
        self.built = True

    def call(self, tokens: Tensor) -> Tensor:
        block, (_, count, width) = self.block, tokens.shape
        rows = tf.reshape(tokens, (-1, width))
        parts = block.attention(_over_deviation(rows, block.epsilon))
        parts = tf.reshape(parts, (-1, count, 3, block.heads, width // block.heads))
        queries, keys, values = tf.unstack(tf.transpose(parts, (2, 0, 3, 1, 4)))
        if self.first_only:
            rows, queries, count = tokens[:, 0], queries[:, :, :1], 1
        drawn = tf.matmul(tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)), values)
        rows += block.merge(tf.reshape(tf.transpose(drawn, (0, 2, 1, 3)), (-1, width)))
        hidden = block.widen(_over_deviation(rows, block.epsilon))
        rows += block.narrow(tf.nn.gelu(hidden, block.approximate_gelu))
        return tf.reshape(rows, (-1, count, width))

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        count, length, width = tokens_shape
        return count, 1 if self.first_only else length, width


def _over_deviation(rows: Tensor, epsilon: float) -> Tensor:
    # oneDNN's own layer normalisation is faster still, but ignores the graph's epsilon.
    exact = tf.cast(rows, "float32")
    mean, square = (tf.reduce_mean(x, -1, keepdims=True) for x in (exact, tf.square(exact)))
    return rows * tf.cast(tf.math.rsqrt(tf.nn.relu(square - mean * mean) + epsilon), rows.dtype)
