"""The method's layers. Each works in any Keras model."""

from typing import Any, TypeAlias

import keras
from keras import ops

from fisher_da_tf.core import losses
from fisher_da_tf.core.checks import check_at_least, check_choice
from fisher_da_tf.core.losses import Tensor

Shape: TypeAlias = tuple[int | None, ...]

FISHER_FORMS = ("trace_ratio", "trace_difference")
register = keras.saving.register_keras_serializable("fisher_da_tf")


@register
class FisherCenters(keras.layers.Layer):
    """Trainable class centres. Called on features [B, P] and labels [B], gives the Fisher loss.

    A third argument, a mask [B], names the only rows to count.

    Args:
        num_classes: The number of centres, K.
        form: `"trace_ratio"` or `"trace_difference"`.
        between_weight: λ_b, the weight of tr(S_b) in the trace difference.

    Example:

    >>> centers = FisherCenters(num_classes=3)
    >>> tuple(centers(keras.ops.ones((4, 8)), keras.ops.array([0, 1, 2, 0])).shape)
    ()
    """

    def __init__(
        self,
        num_classes: int,
        form: str = "trace_ratio",
        between_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        check_at_least(2, num_classes=num_classes)
        check_at_least(0, between_weight=between_weight)
        check_choice("form", form, FISHER_FORMS)
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_classes = num_classes
        self.form = form
        self.between_weight = between_weight

    def build(self, features_shape: Shape) -> None:
        self.centers = self.add_weight(
            shape=(self.num_classes, features_shape[-1]),
            initializer=keras.initializers.RandomNormal(stddev=1.0),
            autocast=False,  # `nearest_logits` runs under its caller's precision.
            name="centers",
        )

    def call(self, features: Tensor, labels: Tensor, counted: Tensor | None = None) -> Tensor:
        labels = ops.cast(ops.reshape(labels, (-1,)), "int32")
        if counted is not None:  # At its own centre, a row adds nothing to the scatter.
            features = ops.where(counted[:, None], features, ops.take(self.centers, labels, axis=0))
        if self.form == "trace_ratio":
            return losses.trace_ratio(features, labels, self.centers)
        return losses.trace_difference(features, labels, self.centers, self.between_weight)

    def nearest_logits(self, features: Tensor) -> Tensor:
        """Returns logits [B, K] that rank the classes by the distance to their centres."""
        half_lengths = ops.sum(ops.square(self.centers), axis=1) / 2
        return ops.matmul(features, ops.transpose(self.centers)) - half_lengths

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_classes": self.num_classes,
            "form": self.form,
            "between_weight": self.between_weight,
        }


@register
class GradientReversal(keras.layers.Layer):
    """Passes values through, and multiplies their gradient by −λ.

    λ = 2u / (1 + e^(−γp)) − u, where p is the number of earlier training calls over `ramp_steps`.

    Args:
        strength: u, the value that λ rises to.
        gamma: γ, how steeply it rises.
        ramp_steps: The number of steps at which p is 1. With 0, λ is u from the start.

    Example:

    >>> import tensorflow as tf
    >>> x = tf.Variable([1.0])
    >>> with tf.GradientTape() as tape:
    ...     y = fda.GradientReversal(strength=0.5, ramp_steps=0)(x, training=True)
    >>> float(tape.gradient(y, x)[0])
    -0.5
    """

    def __init__(
        self, strength: float = 1.0, gamma: float = 10.0, ramp_steps: int = 10_000, **kwargs: Any
    ) -> None:
        check_at_least(0, strength=strength, gamma=gamma, ramp_steps=ramp_steps)
        super().__init__(**kwargs)
        self.strength = strength
        self.gamma = gamma
        self.ramp_steps = ramp_steps
        self.step = _add_state(self, "step", (), "int64")
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        factor = self.strength
        if self.ramp_steps:
            factor *= ops.tanh(self.gamma / 2 * ops.cast(self.step, "float32") / self.ramp_steps)
        if training:
            self.step.assign_add(1)
        value = ops.stop_gradient(inputs)
        return value - ops.cast(factor, inputs.dtype) * (inputs - value)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "strength": self.strength,
            "gamma": self.gamma,
            "ramp_steps": self.ramp_steps,
        }


@register
class RunningMean(keras.layers.Layer):
    """Subtracts the mean of the features [B, D] that it has seen in training.

    Each batch counts 0.99 times as much as the next, so the mean follows a changing backbone.
    """

    def build(self, features_shape: Shape) -> None:
        self.mean = _add_state(self, "mean", features_shape[-1:], "float32")
        self.mass = _add_state(self, "mass", (), "float32")

    def call(
        self, features: Tensor, weights: Tensor | None = None, training: bool = False
    ) -> Tensor:
        if not training:
            return features - self.mean
        weights = ops.ones_like(features[:, :1]) if weights is None else weights[:, None]
        mass = 0.99 * self.mass + ops.sum(weights)
        change = ops.sum(weights * (features - self.mean), axis=0) / ops.maximum(mass, 1e-6)
        mean = ops.stop_gradient(self.mean + change)
        self.mean.assign(mean)
        self.mass.assign(mass)
        return features - mean

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape


@register
class Squash(keras.layers.Layer):
    """Draws standardised values in to at most ±`limit`. Those near 0 stay as they are."""

    def __init__(self, limit: float = 5.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.limit = limit

    def call(self, inputs: Tensor) -> Tensor:
        return self.limit * ops.tanh(inputs / self.limit)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"limit": self.limit}


def _add_state(layer: keras.layers.Layer, name: str, shape: Shape, dtype: str) -> keras.Variable:
    """Adds a weight that each replica updates its own copy of, with the same value."""
    return layer.add_weight(
        shape, "zeros", dtype=dtype, trainable=False, aggregation="none", name=name
    )
