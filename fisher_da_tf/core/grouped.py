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
    """Has a model's grouped convolutions use TensorFlow's own kernels for a while."""
    kinds = layers.Conv1D, layers.Conv2D
    grouped = [x for x in all_layers(model) if type(x) in kinds and x.groups > 1]
    with contextlib.ExitStack() as stack:
        for layer in grouped:
            layer.convolution_op = functools.partial(_convolve, layer)
            stack.callback(delattr, layer, "convolution_op")
        yield


def _convolve(layer: Any, inputs: Tensor, kernel: Tensor) -> Tensor:
    kernel = ops.convert_to_tensor(kernel)
    *size, depth, _ = kernel.shape
    options = layer.strides, layer.padding, layer.data_format, layer.dilation_rate
    if depth == 1:  # A group for each channel, as in MobileNet and ConvNeXt.
        return ops.depthwise_conv(inputs, ops.reshape(kernel, (*size, layer.groups, -1)), *options)
    axis = -1 if layer.data_format == "channels_last" else 1
    parts = tf.split(inputs, layer.groups, axis), tf.split(kernel, layer.groups, -1)
    return tf.concat([ops.conv(*part, *options) for part in zip(*parts, strict=True)], axis)
