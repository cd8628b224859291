"""The first layer of a model of tables."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from fisher_da_tf.core.layers import Shape, register
from fisher_da_tf.core.losses import Tensor


@register
class ColumnScaling(keras.layers.Layer):
    """Takes some columns of [N, D], fills in each NaN, and standardises them in any unit.

    Args:
        used: The indices of those columns. No other has any effect, whatever it holds.
        fills: What stands for a missing value in each of them.
        means: Their means.
        deviations: Their standard deviations, which must be positive.
    """

    def __init__(
        self,
        used: Sequence[int],
        fills: Sequence[float],
        means: Sequence[float],
        deviations: Sequence[float],
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.used = [*map(int, used)]
        self.fills = [*map(float, fills)]
        self.means = [*map(float, means)]
        self.deviations = [*map(float, deviations)]
        self.built = True

    def call(self, vectors: Tensor) -> Tensor:
        fills, means, deviations = (
            tf.constant([*numbers]) for numbers in (self.fills, self.means, self.deviations)
        )
        values = tf.gather(vectors, [*self.used], axis=1)
        return (tf.where(tf.math.is_nan(values), fills, values) - means) / deviations

    def compute_output_shape(self, vectors_shape: Shape) -> Shape:
        return (vectors_shape[0], len(self.used))

    def get_config(self) -> dict[str, Any]:
        names = "used", "fills", "means", "deviations"
        return super().get_config() | {name: [*getattr(self, name)] for name in names}
