"""Faster equivalents of a network, which share its weights.

Only plain convolutions and batch normalisation in functional models are touched. Anything else
runs as it is.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from fisher_da_tf.backbones.convolving import convolve_by_products, prefers_products
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.layers import Shape, Squash
from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.pooling import CubicMeanPooling
from fisher_da_tf.core.views import ViewAverage
from fisher_da_tf.core.workarounds import all_layers

# These cost little, and rounding in them would reach every feature.
_KEPT_IN_FLOAT32 = (
    keras.Model,
    layers.InputLayer,
    layers.Rescaling,
    layers.Normalization,
    layers.GlobalAveragePooling1D,
    layers.GlobalAveragePooling2D,
    CubicMeanPooling,
    ColumnScaling,
    Squash,
)


def set_precision(network: keras.layers.Layer, policy: str) -> None:
    """Changes, in place, what `network` computes in. Its weights stay in float32."""
    for layer in all_layers(network):
        if not isinstance(layer, _KEPT_IN_FLOAT32):
            layer.dtype_policy = policy


def for_inference(
    network: keras.layers.Layer, hold: Callable[[Tensor], Tensor] = tf.convert_to_tensor
) -> keras.layers.Layer:
    """Returns a network with batch normalisation folded into a copy of the current weights.

    Args:
        network: The original network.
        hold: Turns each folded weight into what the result keeps. A graph would make a dozen
            copies of an array.
    """
    return _rewrite(network, fold=functools.partial(_FoldedConv, hold=hold), fuse=None)


def for_training(network: keras.layers.Layer, batch_norm: str) -> keras.layers.Layer:
    """Returns a network that trains the weights of `network`.

    Args:
        network: The original network.
        batch_norm: `"batch"` normalises by the batch, in TensorFlow's fused kernel. `"frozen"`
            keeps the statistics and folds them into the convolutions, which halves the
            activations that a step must hold. A normalisation that cannot be folded is then
            made untrainable, which is how Keras keeps its statistics.
    """
    if batch_norm == "batch":
        return _rewrite(network, fold=None, fuse=_FusedBatchNorm)
    rewritten = _rewrite(network, fold=_FoldedConv, fuse=None)
    everything = all_layers(rewritten)
    folded = {id(layer.norm) for layer in everything if isinstance(layer, _FoldedConv)}
    for layer in everything:
        if isinstance(layer, layers.BatchNormalization) and id(layer) not in folded:
            layer.trainable = False
    return rewritten


def _rewrite(
    network: keras.layers.Layer,
    fold: Callable[[layers.Conv2D, layers.BatchNormalization], layers.Layer] | None,
    fuse: Callable[[layers.BatchNormalization], layers.Layer] | None,
) -> keras.layers.Layer:
    """Clones a network's graph around the same layers.

    `fold` replaces a convolution and the normalisation after it. `fuse` replaces a normalisation.
    """
    if type(network) is ViewAverage:
        return ViewAverage(_rewrite(network.body, fold, fuse))
    if not _is_plain_graph(network):
        return network
    if not any(_is_plain_norm(layer) for layer in all_layers(network)):
        return network
    if any(map(_is_leaky, all_layers(network))):
        fold = None  # oneDNN miscomputes a bias, a residual sum and a leaky ReLU that it has fused.
    if isinstance(network, keras.Sequential):
        network = keras.Model(network.inputs[0], network.outputs[0])
    # Each convolution with its input and its output, by the `id` of that output.
    convolved: dict[int, tuple[layers.Conv2D, Tensor, Tensor]] = {}

    def call(layer: Any, *args: Any, **kwargs: Any) -> Tensor:
        if _is_plain_norm(layer) and args:
            if fold and id(args[0]) in convolved:
                conv, conv_inputs, _ = convolved[id(args[0])]
                return fold(conv, layer)(conv_inputs)
            if fuse and layer.trainable:
                return fuse(layer)(args[0])
        if fuse and _is_plain_conv(layer) and args and prefers_products(layer, args[0].shape):
            return _ProductConv(layer)(args[0])
        outputs = _rewrite(layer, fold, fuse)(*args, **kwargs)
        if _is_plain_conv(layer) and args:
            convolved[id(outputs)] = (layer, args[0], outputs)
        return outputs

    return keras.models.clone_model(network, clone_function=lambda x: x, call_function=call)


def _is_plain_graph(network: Any) -> bool:
    """Whether its graph is all that `network` computes. A subclass's own `call` may do more."""
    if type(network) is keras.Sequential:
        return hasattr(network, "inputs")
    if not isinstance(network, keras.Model):
        return False
    return getattr(network.call, "__func__", None) is _functional_class().call


@functools.cache
def _functional_class() -> Any:
    """Returns the class of a model that is made from inputs and outputs."""
    # With names, so that Keras's numbering of other layers and models does not shift.
    inputs = keras.Input((1,), name="inputs")
    return type(keras.Model(inputs, layers.Identity(name="identity")(inputs), name="graph"))


def _is_plain_conv(layer: Any) -> bool:
    return (
        type(layer) is layers.Conv2D
        and layer.activation is keras.activations.linear
        and layer.data_format == "channels_last"
        and layer.groups == 1
        and layer.activity_regularizer is None
    )


def _is_leaky(layer: Any) -> bool:
    has_slope = bool(getattr(layer, "negative_slope", 0))
    return has_slope or "leaky" in getattr(getattr(layer, "activation", None), "__name__", "")


def _is_plain_norm(layer: Any) -> bool:
    return (
        type(layer) is layers.BatchNormalization
        and layer.input_spec is not None
        and layer.input_spec.ndim == 4
        and layer.axis in (-1, 3)
        and layer.scale
        and layer.center
        and not layer.synchronized
        and not getattr(layer, "renorm", False)
    )


class _FoldedConv(layers.Layer):
    """A convolution and the frozen normalisation after it, as one convolution with a bias."""

    def __init__(
        self,
        conv: layers.Conv2D,
        norm: layers.BatchNormalization,
        hold: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.conv = conv
        self.norm = norm
        self.held = None
        if hold:
            kernel, bias = self._fold()
            self.held = (hold(kernel), hold(bias))
        self.built = True

    def _fold(self) -> tuple[Tensor, Tensor]:
        conv = self.conv
        norm = self.norm
        scale = norm.gamma * ops.rsqrt(norm.moving_variance + norm.epsilon)
        conv_bias = conv.bias if conv.use_bias else 0.0
        kernel = conv.kernel * scale
        bias = norm.beta + scale * (conv_bias - norm.moving_mean)
        return ops.cast(kernel, conv.compute_dtype), ops.cast(bias, conv.compute_dtype)

    def call(self, inputs: Tensor) -> Tensor:
        conv = self.conv
        kernel, bias = self.held or self._fold()
        inputs = ops.cast(inputs, conv.compute_dtype)
        padding = conv.padding.upper()
        if not self.held and prefers_products(conv, inputs.shape):
            outputs = convolve_by_products(inputs, kernel, conv.strides, padding)
        else:
            outputs = tf.nn.conv2d(
                inputs, kernel, conv.strides, padding, dilations=conv.dilation_rate
            )
        # oneDNN merges this op, a following sum and a ReLU into the convolution.
        return tf.nn.bias_add(outputs, bias)

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        shape = self.conv.compute_output_shape(inputs.shape)
        return keras.KerasTensor(shape, self.conv.compute_dtype)


class _ProductConv(layers.Layer):
    """A convolution that trains by `convolve_by_products`."""

    def __init__(self, conv: layers.Conv2D) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.conv = conv
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        conv = self.conv
        inputs = ops.cast(inputs, conv.compute_dtype)
        kernel = ops.cast(conv.kernel, conv.compute_dtype)
        outputs = convolve_by_products(inputs, kernel, conv.strides, conv.padding.upper())
        if conv.use_bias:
            outputs += ops.cast(conv.bias, conv.compute_dtype)
        return outputs

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        shape = self.conv.compute_output_shape(inputs.shape)
        return keras.KerasTensor(shape, self.conv.compute_dtype)


class _FusedBatchNorm(layers.Layer):
    """Batch normalisation in one kernel, where Keras runs a dozen ops over the activations."""

    def __init__(self, norm: layers.BatchNormalization) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.norm = norm
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        norm = self.norm
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            ops.cast(inputs, norm.compute_dtype),
            norm.gamma,
            norm.beta,
            mean=None if training else norm.moving_mean,
            variance=None if training else norm.moving_variance,
            epsilon=norm.epsilon,
            is_training=bool(training),
        )
        if training:
            # The kernel returns the unbiased variance; Keras keeps the biased one.
            count = tf.cast(tf.size(inputs) // inputs.shape[-1], "float32")
            variance *= 1 - 1 / count
            for moving, value in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
                moving.assign(norm.momentum * moving + (1 - norm.momentum) * value)
        return outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
