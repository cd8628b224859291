"""Faster inference for frozen transformer blocks.

The linear parts of layer normalisation, layer scaling and attention's scaling are folded into the
dense layers, so that a block needs four products with weights.
"""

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
    """Replaces each known block by a faster one, which holds a copy of its current weights."""
    rewritten = []
    for index, stage in enumerate(stages):
        block = _fold_block(stage)
        if block is None:
            rewritten.append(stage)
        else:
            first_only = _reads_class_token_only(stages[index + 1 :])
            rewritten.append(_FoldedBlock(block, first_only, stage.compute_dtype))
    return rewritten


def _reads_class_token_only(stages: Sequence[keras.layers.Layer]) -> bool:
    for stage in stages:
        if type(stage) is not keras.layers.LayerNormalization:  # That treats each token alone.
            return type(stage) is ClassToken
    return False


class _Affine(NamedTuple):
    """The map `rows @ kernel + bias`."""

    kernel: Any
    bias: Any

    @classmethod
    def of(cls, layer: keras.layers.Layer) -> "_Affine":
        """Reads a dense layer, whose heads may have an axis of their own."""
        bias = layer.bias.numpy().ravel()
        return cls(layer.kernel.numpy().reshape(-1, len(bias)), bias)

    def after(self, norm: keras.layers.LayerNormalization) -> "_Affine":
        """Folds in the centring, γ and β of the normalisation before it, but not its division."""
        kernel = norm.gamma.numpy()[:, None] * self.kernel
        bias = norm.beta.numpy() @ self.kernel + self.bias
        return _Affine(kernel - kernel.mean(axis=0), bias)

    def times(self, scale: np.ndarray | float) -> "_Affine":
        return _Affine(self.kernel * scale, self.bias * scale)

    def as_tensors(self, dtype: str) -> "_Affine":
        return _Affine(tf.cast(self.kernel, dtype), tf.cast(self.bias, dtype))

    def __call__(self, rows: Tensor) -> Tensor:
        # oneDNN fuses this with a following sum or GELU.
        return tf.nn.bias_add(tf.matmul(rows, self.kernel), self.bias)


@dataclasses.dataclass(frozen=True, eq=False)
class _Block:
    """A block's folded weights. `attention` gives the queries, keys and values side by side."""

    attention: _Affine
    merge: _Affine
    widen: _Affine
    narrow: _Affine
    heads: int
    epsilon: float
    approximate_gelu: bool

    def as_tensors(self, dtype: str) -> "_Block":
        """Returns the block with tensors for weights. Each graph would keep copies of arrays."""
        return dataclasses.replace(
            self,
            attention=self.attention.as_tensors(dtype),
            merge=self.merge.as_tensors(dtype),
            widen=self.widen.as_tensors(dtype),
            narrow=self.narrow.as_tensors(dtype),
        )


def _fold_block(stage: Any) -> _Block | None:
    """Returns a stage's folded weights, or `None` if it is no block of a known kind."""
    if type(stage) is TransformerBlock:
        attention = _join_projections(stage.query, stage.key, stage.value, stage.heads)
        return _Block(
            attention=attention.after(stage.attention_norm),
            merge=_Affine.of(stage.merge),
            widen=_Affine.of(stage.widen).after(stage.perceptron_norm),
            narrow=_Affine.of(stage.narrow),
            heads=stage.heads,
            epsilon=stage.epsilon,
            approximate_gelu=stage.approximate_gelu,
        )
    # By name, as KerasHub takes seconds to import.
    if type(stage).__name__ == "DINOV2Layer" and not stage.use_swiglu_ffn:
        layer = stage.attention.attention
        attention = _join_projections(
            layer.query_dense, layer.key_dense, layer.value_dense, stage.num_heads
        )
        return _Block(
            attention=attention.after(stage.norm1),
            merge=_Affine.of(layer.output_dense).times(stage.layer_scale1.lambda1.numpy()),
            widen=_Affine.of(stage.mlp.fc1).after(stage.norm2),
            narrow=_Affine.of(stage.mlp.fc2).times(stage.layer_scale2.lambda1.numpy()),
            heads=stage.num_heads,
            epsilon=stage.norm1.epsilon,
            approximate_gelu=False,
        )
    return None


def _join_projections(
    query: keras.Layer, key: keras.Layer, value: keras.Layer, heads: int
) -> _Affine:
    """Returns attention's three projections as one, with its scaling folded into the queries."""
    queries = _Affine.of(query)
    depth = len(queries.bias) / heads
    parts = [queries.times(depth**-0.5), _Affine.of(key), _Affine.of(value)]
    kernel = np.concatenate([part.kernel for part in parts], axis=-1)
    bias = np.concatenate([part.bias for part in parts])
    return _Affine(kernel, bias)


class _FoldedBlock(keras.layers.Layer):
    """Runs a block on tokens [N, T, D]. With `first_only`, it gives the class token's [N, 1, D]."""

    def __init__(self, block: _Block, first_only: bool, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.block = block.as_tensors(dtype)
        self.first_only = first_only
        self.built = True

    def call(self, tokens: Tensor) -> Tensor:
        block = self.block
        _, length, width = tokens.shape
        rows = tf.reshape(tokens, (-1, width))

        projected = block.attention(_divide_by_deviation(rows, block.epsilon))
        projected = tf.reshape(projected, (-1, length, 3, block.heads, width // block.heads))
        # Each is [N, heads, T, depth].
        queries, keys, values = tf.unstack(tf.transpose(projected, (2, 0, 3, 1, 4)))
        if self.first_only:
            rows = tokens[:, 0]
            queries = queries[:, :, :1]
            length = 1
        weights = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True))
        attended = tf.transpose(tf.matmul(weights, values), (0, 2, 1, 3))
        rows += block.merge(tf.reshape(attended, (-1, width)))

        hidden = block.widen(_divide_by_deviation(rows, block.epsilon))
        rows += block.narrow(tf.nn.gelu(hidden, block.approximate_gelu))
        return tf.reshape(rows, (-1, length, width))

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        count, length, width = tokens_shape
        if self.first_only:
            length = 1
        return count, length, width


def _divide_by_deviation(rows: Tensor, epsilon: float) -> Tensor:
    # oneDNN's own layer normalisation is faster still, but ignores the graph's epsilon.
    exact = tf.cast(rows, "float32")
    mean = tf.reduce_mean(exact, -1, keepdims=True)
    mean_square = tf.reduce_mean(tf.square(exact), -1, keepdims=True)
    variance = tf.nn.relu(mean_square - mean * mean)
    return rows * tf.cast(tf.math.rsqrt(variance + epsilon), rows.dtype)
