"""The first layer of a model of tables."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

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
        self.used = np.array(used, "int32")
        self.fills = np.array(fills, "float32")
        self.means = np.array(means, "float32")
        self.deviations = np.array(deviations, "float32")
        self.built = True

    def call(self, vectors: Tensor) -> Tensor:
        values = ops.take(vectors, self.used, axis=1)
        filled = ops.where(ops.isnan(values), self.fills, values)
        return (filled - self.means) / self.deviations

    def compute_output_shape(self, vectors_shape: Shape) -> Shape:
        return (vectors_shape[0], len(self.used))

    def get_config(self) -> dict[str, Any]:
        names = "used", "fills", "means", "deviations"
        return super().get_config() | {name: getattr(self, name).tolist() for name in names}
