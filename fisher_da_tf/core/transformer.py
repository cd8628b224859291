"""The layers of a vision transformer. Their kernels start at zero: they exist to be loaded.

KerasHub's cannot be stages of their own. Its ViT layers cannot be rebuilt from their configs, and
its SigLIP embedding declares one token more than it gives.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from fisher_da_tf.core.layers import Shape, register
from fisher_da_tf.core.losses import Tensor

_GELU_BEND = 8.0  # Beyond this, GELU is a ReLU.


@register
class PatchEmbedding(layers.Layer):
    """Turns images [N, H, W, 3] into tokens [N, T, width], each with its position added.

    Args:
        width: The length of a token.
        patch: The side of the square of pixels that makes one.
        has_class_token: Whether a learnt token comes before the patches'.
    """

    def __init__(self, width: int, patch: int, has_class_token: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.patch = patch
        self.has_class_token = has_class_token
        self.projection = layers.Conv2D(
            width, patch, patch, data_format="channels_last", **_loaded(self, "projection")
        )

    def build(self, images_shape: Shape) -> None:
        self.projection.build(images_shape)
        _, *shape = self.compute_output_shape(images_shape)
        self.positions = self.add_weight(shape, "zeros", name="positions")
        if self.has_class_token:
            self.class_token = self.add_weight((1, 1, self.width), "zeros", name="class_token")

    def call(self, images: Tensor) -> Tensor:
        patches = self.projection(images)
        tokens = ops.reshape(patches, (-1, patches.shape[1] * patches.shape[2], self.width))
        if self.has_class_token:
            first = ops.tile(self.class_token, (ops.shape(tokens)[0], 1, 1))
            tokens = ops.concatenate([first, tokens], axis=1)
        return tokens + self.positions

    def compute_output_shape(self, images_shape: Shape) -> Shape:
        count, rows, columns, _ = self.projection.compute_output_shape(images_shape)
        return (count, rows * columns + self.has_class_token, self.width)

    def get_config(self) -> dict[str, Any]:
        own = {"width": self.width, "patch": self.patch, "has_class_token": self.has_class_token}
        return super().get_config() | own


class AttentionLayer(layers.Layer):
    """Attention, then a residual two-layer perceptron. A subclass says what attends to what.

    Args:
        width: The length of a token.
        heads: How many heads share it.
        hidden: The width of the perceptron.
        approximate_gelu: Whether its activation is GELU's approximation by tanh.
        epsilon: What layer normalisation adds to the variance.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int,
        approximate_gelu: bool,
        epsilon: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.heads = heads
        self.hidden = hidden
        self.approximate_gelu = approximate_gelu
        self.epsilon = epsilon
        self.query = layers.Dense(width, **_loaded(self, "query"))
        self.key = layers.Dense(width, **_loaded(self, "key"))
        self.value = layers.Dense(width, **_loaded(self, "value"))
        self.merge = layers.Dense(width, **_loaded(self, "merge"))
        self.perceptron_norm = self._norm("perceptron_norm")
        self.widen = layers.Dense(hidden, **_loaded(self, "widen"))
        self.narrow = layers.Dense(width, **_loaded(self, "narrow"))

    def build(self, tokens_shape: Shape) -> None:
        attention = self.query, self.key, self.value, self.merge
        for layer in (*attention, self.perceptron_norm, self.widen):
            layer.build((None, self.width))
        self.narrow.build((None, self.hidden))

    def get_config(self) -> dict[str, Any]:
        names = "width", "heads", "hidden", "approximate_gelu", "epsilon"
        return super().get_config() | {name: getattr(self, name) for name in names}

    def _norm(self, name: str) -> layers.Layer:
        return layers.LayerNormalization(epsilon=self.epsilon, dtype=self.dtype_policy, name=name)

    # Tokens are rows of one matrix here, where a product, its bias and GELU fuse into one kernel.

    def _attend(self, asking: Tensor, asking_count: int, rows: Tensor, count: int) -> Tensor:
        """Returns what each image's `asking_count` rows of `asking` draw from its `count` rows."""
        depth = self.width // self.heads

        def by_head(x: Tensor, length: int) -> Tensor:
            return ops.transpose(ops.reshape(x, (-1, length, self.heads, depth)), (0, 2, 1, 3))

        queries = by_head(self.query(asking) * depth**-0.5, asking_count)
        keys = by_head(self.key(rows), count)
        values = by_head(self.value(rows), count)
        shares = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True))
        drawn = ops.transpose(tf.matmul(shares, values), (0, 2, 1, 3))
        return self.merge(ops.reshape(drawn, (-1, self.width)))

    def _add_perceptron(self, rows: Tensor) -> Tensor:
        hidden = self.widen(self.perceptron_norm(rows))
        return rows + self.narrow(self._gelu(hidden))

    def _gelu(self, x: Tensor) -> Tensor:
        if self.compute_dtype != "float16":
            return ops.gelu(x, self.approximate_gelu)
        # Its gradient overflows from 256 on, and real inputs reach thousands.
        near = ops.gelu(ops.clip(x, -_GELU_BEND, _GELU_BEND), self.approximate_gelu)
        return ops.where(x > _GELU_BEND, x, near)


@register
class TransformerBlock(AttentionLayer):
    """Tokens [N, T, width] attend to each other, normalised first (Dosovitskiy et al., 2021)."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.attention_norm = self._norm("attention_norm")

    def build(self, tokens_shape: Shape) -> None:
        super().build(tokens_shape)
        self.attention_norm.build((None, self.width))

    def call(self, tokens: Tensor) -> Tensor:
        count = tokens.shape[1]
        rows = ops.reshape(tokens, (-1, self.width))
        normal = self.attention_norm(rows)
        rows = self._add_perceptron(rows + self._attend(normal, count, normal, count))
        return ops.reshape(rows, (-1, count, self.width))

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        return tokens_shape


def _loaded(owner: keras.layers.Layer, name: str) -> dict[str, Any]:
    """Returns the options of a layer inside `owner`. Drawing its kernel would only take time."""
    return {"kernel_initializer": "zeros", "dtype": owner.dtype_policy, "name": name}
