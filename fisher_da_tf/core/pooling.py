"""From a network's output to one vector per view."""

from collections.abc import Mapping

import keras
from keras import ops

from fisher_da_tf.core.layers import Shape, register
from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.transformer import AttentionLayer


@register
class ClassToken(keras.layers.Layer):
    """Takes a vision transformer's first token from [N, T, D]."""

    def call(self, tokens: Tensor) -> Tensor:
        return tokens[:, 0]


@register
class AttentionPooling(AttentionLayer):
    """Turns tokens [N, T, D] into what a learnt probe draws from them (Zhai et al., 2022)."""

    def build(self, tokens_shape: Shape) -> None:
        super().build(tokens_shape)
        self.probe = self.add_weight((1, self.width), "zeros", name="probe")

    def call(self, tokens: Tensor) -> Tensor:
        probes = ops.tile(self.probe, (ops.shape(tokens)[0], 1))
        rows = ops.reshape(tokens, (-1, self.width))
        return self._add_perceptron(self._attend(probes, 1, rows, tokens.shape[1]))

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        return (tokens_shape[0], self.width)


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
