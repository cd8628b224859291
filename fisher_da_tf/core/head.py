"""The new layers on top of a backbone."""

from typing import Any

import keras
from keras import ops

from fisher_da_tf.core.checks import check_at_least, check_choice
from fisher_da_tf.core.layers import RunningMean, Shape
from fisher_da_tf.core.losses import Tensor


class Head(keras.layers.Layer):
    """Turns a backbone's vectors [N, D] into features [N, P], and those into logits [N, K].

    It computes in float32 under any policy. `FisherDA` describes the arguments.

    Attributes:
        class_weights: [K], each class's share of the target over its share of the source.
            Centring and the transfer criteria respect it. All ones until it is assigned.
    """

    def __init__(
        self,
        num_classes: int,
        bottleneck: int,
        feature_length: float | None,
        center_domains: bool,
        **kwargs: Any,
    ) -> None:
        check_at_least(2, num_classes=num_classes)
        check_at_least(1, bottleneck=bottleneck)
        check_at_least(0, feature_length=feature_length or 0)
        super().__init__(dtype="float32", **kwargs)
        self.feature_length = feature_length
        self.center_domains = center_domains
        domains = ("source", "target") if center_domains else ()
        self.means = {name: RunningMean(name=f"{name}_mean", dtype="float32") for name in domains}
        self.bottleneck = _linear(bottleneck, 0.005, "bottleneck")
        self.classifier = _linear(num_classes, 0.01, "classifier")

    def build(self, pooled_shape: Shape) -> None:
        for layer in (*self.means.values(), self.bottleneck):
            layer.build(pooled_shape)
        self.classifier.build((None, self.bottleneck.units))
        self.class_weights = self.add_weight(
            shape=(self.classifier.units,),
            initializer="ones",
            trainable=False,
            name="class_weights",
        )

    def call(
        self,
        pooled: Tensor,
        weights: Tensor | None = None,
        domain: str = "target",
        training: bool = False,
    ) -> Tensor:
        check_choice("domain", domain, ("source", "target"))
        if self.center_domains:
            pooled = self.means[domain](pooled, weights, training=training)
        if self.feature_length:
            squared_length = ops.sum(ops.square(pooled), axis=1, keepdims=True)
            pooled *= self.feature_length * ops.rsqrt(squared_length + 1e-8)
        return self.bottleneck(pooled)

    def logits(self, features: Tensor) -> Tensor:
        """Returns the linear classifier's logits [N, K]."""
        return self.classifier(features)


def _linear(units: int, stddev: float, name: str) -> keras.layers.Dense:
    initializer = keras.initializers.RandomNormal(stddev=stddev)
    return keras.layers.Dense(units, kernel_initializer=initializer, dtype="float32", name=name)
