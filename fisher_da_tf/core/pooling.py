"""From a network's output to one vector per view."""

from collections.abc import Mapping

import keras
from keras import ops

from fisher_da_tf.core.layers import register
from fisher_da_tf.core.losses import Tensor


@register
class ClassToken(keras.layers.Layer):
    """Takes a vision transformer's first token from [N, T, D]."""

    def call(self, tokens: Tensor) -> Tensor:
        return tokens[:, 0]


@register
class CubicMeanPooling(keras.layers.Layer):
    """The cube root of the mean cube over a feature map [N, H, W, D] (Radenović et al., 2018).

    It favours strong responses, so it depends less than the average on an object's size and
    background.
    """

    def call(self, feature_map: Tensor) -> Tensor:
        mean = ops.mean(feature_map * ops.square(feature_map), axis=(1, 2))
        # The root, with the sign kept and a finite slope at zero.
        return mean * ops.power(ops.abs(mean) + 1e-9, -2 / 3)


def backbone_output(backbone: keras.Model, inputs: Tensor, training: bool = False) -> Tensor:
    """Returns the one output of a backbone, whether or not it names its input and its output."""
    named = getattr(backbone, "input", None)
    if isinstance(named, Mapping) and len(named) == 1:  # As in some of KerasHub's.
        inputs = dict.fromkeys(named, inputs)
    outputs = keras.tree.flatten(backbone(inputs, training=training))
    if len(outputs) != 1:
        raise ValueError(f"`backbone` must have one output. Received: {len(outputs)} outputs")
    return outputs[0]
