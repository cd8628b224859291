"""Grouped convolutions without XLA, which Keras demands for them and TensorFlow Serving lacks."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.workarounds import all_layers


@contextlib.contextmanager
def in_plain_ops(model: keras.Model) -> Iterator[None]:
    """Has a model's grouped convolutions use TensorFlow's own kernels for a while.

    A subclass that convolves in its own way is left as it is.
    """
    replacements = (
        (layers.Conv1D, "call", _call_1d),  # Keras's never calls `convolution_op`.
        (layers.Conv2D, "convolution_op", _convolve),
        (layers.Conv3D, "convolution_op", _convolve),
    )
    with contextlib.ExitStack() as stack:
        for layer in all_layers(model):
            for kind, method, replacement in replacements:
                is_grouped = isinstance(layer, kind) and layer.groups > 1
                if is_grouped and getattr(type(layer), method) is getattr(kind, method):
                    setattr(layer, method, functools.partial(replacement, layer))
                    stack.callback(delattr, layer, method)
        yield


def _call_1d(layer: Any, inputs: Tensor) -> Tensor:
    is_channels_last = layer.data_format == "channels_last"
    if layer.padding == "causal":
        steps = (layer.dilation_rate[0] * (layer.kernel_size[0] - 1), 0)
        padding = [(0, 0), steps, (0, 0)] if is_channels_last else [(0, 0), (0, 0), steps]
        inputs = ops.pad(inputs, padding)
    outputs = _convolve(layer, inputs, layer.kernel)
    if layer.use_bias:
        outputs += layer.bias if is_channels_last else layer.bias[:, None]
    return layer.activation(outputs)


def _convolve(layer: Any, inputs: Tensor, kernel: Tensor) -> Tensor:
    kernel = ops.convert_to_tensor(kernel)
    *size, depth, _ = kernel.shape
    padding = "valid" if layer.padding == "causal" else layer.padding
    options = layer.strides, padding, layer.data_format, layer.dilation_rate
    # A group for each channel, as in MobileNet and ConvNeXt. Its kernel takes one stride only.
    if depth == 1 and len(size) == 2 and len(set(layer.strides)) == 1:
        return ops.depthwise_conv(inputs, ops.reshape(kernel, (*size, layer.groups, -1)), *options)
    axis = -1 if layer.data_format == "channels_last" else 1
    parts = tf.split(inputs, layer.groups, axis), tf.split(kernel, layer.groups, -1)
    return tf.concat([ops.conv(*part, *options) for part in zip(*parts, strict=True)], axis)
